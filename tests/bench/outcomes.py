"""What the users of a real HTCondor pool get, under HTCondor's negotiator and under Haggle.

Each trial is a process of outcome_scenarios.py with a pool of its own, and leaves its figures in a file. The tables
show all such files, so that several runs add up. The last table sets the simulator's model beside them.
"""

import argparse
import json
import os
import statistics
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
SEEDS = range(1, 10)
WORKLIVES = (0, 10, 20, 60)
FRACTIONS = {"wide_share": 1, "utilisation": 1, "small_cores": 64, "mid_cores": 64}  # Each figure's whole.
AGREEING_POINTS = 5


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
    "quota": Row("cores under caps of 12 and 28", lambda got: f"{got['small_cores']:g} and {got['mid_cores']:g}"),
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
    group.add_argument("--seed", type=int, default=1, choices=SEEDS, help="each has figures of its own")
    group.add_argument("--keep", action="store_true", help="leave the pools' logs")


@dataclass(frozen=True)
class Trial:
    bench: Bench
    scenario: str
    negotiator: str
    ballast: bool
    seed: int
    model: bool = False

    @property
    def path(self) -> Path:
        name = f"{self.bench.peer_version}-{self.scenario}-{self.negotiator}{'-ballast' * self.ballast}"
        name += f"-seed{self.seed}.json" if self.seed != 1 else ".json"
        return self.bench.folder / ("outcomes-model" if self.model else "outcomes") / name

    def is_wanted(self) -> bool:
        options = self.bench.options
        return (bool({self.scenario, self.scenario.partition("-")[0]} & set(options.scenario or [self.scenario]))
                and self.negotiator in (options.negotiator or NEGOTIATORS)
                and options.ballast in (None, self.ballast)
                and not (self.bench.reuse and self.negotiator.startswith("htcondor") and self.path.exists()))

    def run(self) -> subprocess.CompletedProcess[str]:
        bench = self.bench
        command = [sys.executable, "-B", str(HERE / "outcome_scenarios.py"), self.scenario, self.negotiator,
                   f"--seed={self.seed}", *["--ballast"] * self.ballast, *["--keep"] * bench.options.keep,
                   *[f"--model={bench.peer_version}"] * self.model]
        environment = {"HAGGLE": str(bench.haggle), "HAGGLE_PEER": str(bench.peer),
                       "PYTHONPATH": f"{HERE.parent}/support:{HERE.parent}/htcondor"}
        result = subprocess.run(command, env=os.environ | environment, stdout=subprocess.PIPE, text=True)
        if result.returncode == 0:
            self.path.parent.mkdir(exist_ok=True)
            self.path.write_text(result.stdout)
        else:
            self.path.unlink(missing_ok=True)
        note(f"{self.path.stem}{', in the model' * self.model}: {result.stdout.strip() or 'failed'}")
        return result

    def figures(self) -> Figures:
        return json.loads(self.path.read_text())

    def shown(self, cell: Callable[[Figures], str]) -> str:
        return cell(self.figures()) if self.path.exists() else ""


def trials(peer: Bench) -> Iterator[Trial]:
    for name, row in reversed(ROWS.items()):  # The longest first.
        for negotiator, ballast in product(row.negotiators, row.ballasts):
            yield Trial(peer, name, negotiator, ballast, peer.options.seed)
    for name in SHORT:
        yield Trial(peer, name, "exact", False, peer.options.seed)


def print_tables(peer: Bench) -> None:
    def print_filled(title: str, headings: list[str], rows: list[list[str]]) -> None:
        if filled := [row for row in rows if any(row[1:])]:
            print_table(title, headings, filled)

    def use_and_load(got: Figures) -> str:
        return f"{got['utilisation']:.0%} ({got['host_busy']:.0%})"

    seed = peer.options.seed
    for ballast in False, True:
        print_filled(f"A real pool of HTCondor {peer.peer_version}{', with ballast' * ballast}",
                     ["Scenario", *NEGOTIATORS.values()],
                     [[f"`{name}`: {row.title}", *(Trial(peer, name, negotiator, ballast, seed).shown(row.cell)
                                                   for negotiator in NEGOTIATORS)] for name, row in ROWS.items()])
    print_filled(f"Short jobs in exact mode on HTCondor {peer.peer_version}: the pool's use (and the host's CPU)",
                 ["CLAIM_WORKLIFE", *(f"{seconds}-second jobs" for seconds in JOB_SECONDS)],
                 [[str(worklife), *(Trial(peer, f"short-{seconds}-{worklife}", "exact", False, seed).shown(use_and_load)
                                    for seconds in JOB_SECONDS)] for worklife in WORKLIVES])


def points_apart(real: Figures, model: Figures) -> float | None:
    """The largest difference in a share or in the pool's use. A group's cores count as a share of the pool."""
    return max((100 * abs(real[name] - model[name]) / whole for name, whole in FRACTIONS.items() if name in real),
               default=None)


def mean_figures(runs: list[Figures]) -> Figures:
    return {name: statistics.fmean(got[name] for got in runs) for name in runs[0]
            if all(got[name] is not None for got in runs)}


def simulated(trial: Trial) -> Figures:
    in_model = replace(trial, model=True)
    in_model.run().check_returncode()
    return in_model.figures()


def range_over_seeds(trial: Trial) -> str:
    """Shows how much of a difference may be chance."""
    runs = [simulated(replace(trial, seed=seed)) for seed in SEEDS]
    ranges = []
    for name, whole in FRACTIONS.items():
        if name in runs[0]:
            ends = (choose(got[name] for got in runs) for choose in (min, max))
            ranges.append(" to ".join(dict.fromkeys(f"{end:.0%}" if whole == 1 else f"{end:g}" for end in ends)))
    return ", ".join(ranges)


def print_model(peer: Bench) -> None:
    """Each row is the mean over the seeds that the real pool was run with."""
    rows = []
    for trial in sorted(trials(peer), key=lambda trial: [*ROWS, *SHORT].index(trial.scenario)):
        runs = [each for each in (replace(trial, seed=seed) for seed in SEEDS) if each.path.exists()]
        if trial.ballast or not runs:
            continue
        real, model = mean_figures([each.figures() for each in runs]), mean_figures(list(map(simulated, runs)))
        cell = ROWS[trial.scenario].cell if trial.scenario in ROWS else lambda got: f"{got['utilisation']:.0%} use"
        apart = points_apart(real, model)
        rows.append([f"`{trial.scenario}`", f"`{trial.negotiator}`", str(len(runs)), cell(real), cell(model),
                     "" if apart is None else f"{apart:.0f}",
                     range_over_seeds(trial) if (apart or 0) > AGREEING_POINTS else ""])
    if rows:
        print_table(f"`haggle simulate --htcondor` beside a real pool of HTCondor {peer.peer_version}",
                    ["Scenario", "Negotiator", "Runs", "Real", "Model", "Points apart",
                     f"The model over {len(SEEDS)} seeds"], rows)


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
        print_model(peer)
    for result in results:
        result.check_returncode()
