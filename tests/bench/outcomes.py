"""What the users of a real HTCondor pool get, under HTCondor's negotiator and under Haggle.

Each trial is a process of outcome_scenarios.py with a pool of its own, and leaves its figures in a file. The tables
show all such files, so that several runs add up.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from bench import HERE, Bench, note, print_table

Figures = dict[str, Any]
NEGOTIATORS = {"htcondor": "HTCondor", "htcondor-exact": "With the exact settings",
               "htcondor-defrag": "With condor_defrag", "drop-in": "Haggle drop-in", "exact": "Haggle exact"}
JOB_SECONDS = (2, 5, 10)
WORKLIVES = (0, 10, 20, 60)


def share_and_use(got: Figures) -> str:
    return f"{got['wide_share']:.0%}, {got['utilisation']:.0%} use"


@dataclass(frozen=True)
class Row:
    title: str
    cell: Callable[[Figures], str]
    negotiators: tuple[str, ...] = tuple(NEGOTIATORS)
    ballasts: tuple[bool, ...] = (False, True)


ROWS = {
    "latency": Row("median wait", lambda got: f"{got['median_seconds']:.1f} s"),
    "quota": Row("cores under caps of 12 and 28", lambda got: f"{got['small_cores']} and {got['mid_cores']}"),
    "newcomer": Row("time to a quarter of the pool", lambda got: (
        f"{'over 200' if got['gave_up'] else round(got['seconds'])} s, {got['utilisation']:.0%} use")),
    "multicore": Row("share of a group that is due 50%", share_and_use),
    "reserving": Row("the same later, with claims of 60 s", share_and_use, ("htcondor", "drop-in")),
    "idle": Row("share of a core for negotiator + collector + schedd",
                lambda got: " + ".join(f"{got[name]:.1%}" for name in ("negotiator", "collector", "schedd")),
                ("htcondor", "drop-in", "exact"), (True,)),
}
SHORT = [f"short-{seconds}-{worklife}" for seconds in JOB_SECONDS for worklife in WORKLIVES]


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the outcomes section")
    group.add_argument("--pools", type=int, default=4,
                       help="how many run at once, at about 1 GB each with ballast; 0 only prints the stored figures")
    group.add_argument("--scenario", action="append", choices=[*ROWS, "short", *SHORT], metavar="NAME",
                       help=f"{', '.join(ROWS)}, short, or short-SECONDS-WORKLIFE; may be repeated")
    group.add_argument("--negotiator", action="append", choices=NEGOTIATORS, help="may be repeated")
    group.add_argument("--ballast", action=argparse.BooleanOptionalAction, help="by default both with and without")
    group.add_argument("--seed", type=int, default=1)
    group.add_argument("--keep", action="store_true", help="leave the pools' logs")


@dataclass(frozen=True)
class Trial:
    bench: Bench
    scenario: str
    negotiator: str
    ballast: bool

    @property
    def path(self) -> Path:
        name = f"{self.bench.peer_version}-{self.scenario}-{self.negotiator}{'-ballast' * self.ballast}.json"
        return self.bench.folder / "outcomes" / name

    def is_wanted(self) -> bool:
        options = self.bench.options
        return (bool({self.scenario, self.scenario.partition("-")[0]} & set(options.scenario or [self.scenario]))
                and self.negotiator in (options.negotiator or NEGOTIATORS)
                and options.ballast in (None, self.ballast)
                and not (self.bench.reuse and self.negotiator.startswith("htcondor") and self.path.exists()))

    def run(self) -> subprocess.CompletedProcess[str]:
        bench = self.bench
        command = [sys.executable, "-B", str(HERE / "outcome_scenarios.py"), self.scenario, self.negotiator,
                   f"--seed={bench.options.seed}", *["--ballast"] * self.ballast, *["--keep"] * bench.options.keep]
        environment = {"HAGGLE": str(bench.haggle), "HAGGLE_PEER": str(bench.peer),
                       "PYTHONPATH": f"{HERE.parent}/support:{HERE.parent}/htcondor"}
        result = subprocess.run(command, env=os.environ | environment, stdout=subprocess.PIPE, text=True)
        if result.returncode == 0:
            self.path.parent.mkdir(exist_ok=True)
            self.path.write_text(result.stdout)
        else:
            self.path.unlink(missing_ok=True)
        note(f"{self.path.stem}: {result.stdout.strip() or 'failed'}")
        return result

    def shown(self, cell: Callable[[Figures], str]) -> str:
        return cell(json.loads(self.path.read_text())) if self.path.exists() else ""


def trials(peer: Bench) -> Iterator[Trial]:
    for name, row in reversed(ROWS.items()):  # The longest first.
        for negotiator, ballast in product(row.negotiators, row.ballasts):
            yield Trial(peer, name, negotiator, ballast)
    for name in SHORT:
        yield Trial(peer, name, "exact", False)


def print_tables(peer: Bench) -> None:
    def print_filled(title: str, headings: list[str], rows: list[list[str]]) -> None:
        if filled := [row for row in rows if any(row[1:])]:
            print_table(title, headings, filled)

    def use_and_load(got: Figures) -> str:
        return f"{got['utilisation']:.0%} ({got['host_busy']:.0%})"

    for ballast in False, True:
        print_filled(f"A real pool of HTCondor {peer.peer_version}{', with ballast' * ballast}",
                     ["Scenario", *NEGOTIATORS.values()],
                     [[f"`{name}`: {row.title}", *(Trial(peer, name, negotiator, ballast).shown(row.cell)
                                                   for negotiator in NEGOTIATORS)] for name, row in ROWS.items()])
    print_filled(f"Short jobs in exact mode on HTCondor {peer.peer_version}: the pool's use (and the host's CPU)",
                 ["CLAIM_WORKLIFE", *(f"{seconds}-second jobs" for seconds in JOB_SECONDS)],
                 [[str(worklife), *(Trial(peer, f"short-{seconds}-{worklife}", "exact", False).shown(use_and_load)
                                    for seconds in JOB_SECONDS)] for worklife in WORKLIVES])


def run(bench: Bench) -> None:
    peers = [replace(bench, peer=folder.resolve()) for folder in bench.options.peer]
    # This installs each peer before any thread asks for it.
    note(f"Real pools of HTCondor {', '.join(peer.peer_version for peer in peers)}")
    wanted = [trial for peer in peers for trial in trials(peer) if bench.options.pools and trial.is_wanted()]
    with ThreadPoolExecutor(bench.options.pools or 1) as threads:
        results = list(threads.map(Trial.run, [trial for trial in wanted if trial.scenario not in SHORT]))
    # Starting short jobs keeps the host busy, so these run alone.
    results += [trial.run() for trial in wanted if trial.scenario in SHORT]
    for peer in peers:
        print_tables(peer)
    for result in results:
        result.check_returncode()
