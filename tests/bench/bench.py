"""What the sections of the benchmark share: workloads, timed runs, HTCondor and tables."""

import argparse
import hashlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
CommandLine = Sequence[str | Path]


@dataclass
class Run:
    wall_seconds: float
    cpu_seconds: float
    peak_mib: float
    stderr: str


@dataclass
class Cycle:
    matches: list[str]
    cycle_seconds: float
    process: Run


@dataclass
class PeerCycle:
    matches: list[str]
    victims: list[list[str]]
    negotiator_seconds: float
    main_thread_seconds: float
    collector_seconds: float
    peak_mib: float


def measure(command: CommandLine, output: Path | str = os.devnull, environment: Mapping[str, str] | None = None) -> Run:
    """Runs a command once. Its peak is never below this script's own, so keep large data out of this process."""
    with open(output, "wb") as stdout, tempfile.TemporaryFile("w+", errors="replace") as stderr:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        stderr.seek(0)
        if process.returncode != 0:
            raise subprocess.CalledProcessError(process.returncode, command, stderr=stderr.read())
        return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, stderr.read())


def median_run(runs: Iterable[Run]) -> Run:
    ordered = sorted(runs, key=lambda run: run.wall_seconds)
    return ordered[len(ordered) // 2]


def snapshot_options(case: Path) -> list[str | Path]:
    return ["--slots", case / "slots.ads", "--jobs", case / "jobs.ads", "--userprio", case / "userprio.ads",
            "--config", case / "config", "--now", (case / "now").read_text().strip()]


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    return f"{figure(seconds * 1000)} ms" if seconds < 1 else f"{figure(seconds)} s"


def figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def ratio(times: float) -> str:
    return f"{figure(times)}x"


def print_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints Markdown, with every column but the first set to the right."""
    lines = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in [headings, *rows]]
    widths = [max(3, *map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    print(f"\n## {title}\n")
    for line in lines:
        print("|", " | ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]), "|", flush=True)


@dataclass
class Bench:
    haggle: Path
    folder: Path  # keeps the workloads and HTCondor's figures between runs
    peer: Path
    scale: float
    repeats: int
    reuse: bool
    only: Sequence[str]
    options: argparse.Namespace  # for those that a section adds

    def chosen(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if not self.only or name in self.only]

    def workload(self, name: str, scale: float | None = None) -> Path:
        """The folder of a generated pool, at the run's scale unless another is given."""
        scale = scale or self.scale
        generators = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(HERE.glob("workload_*.py"))))
        case = self.folder / "workloads" / f"{name}-{scale:g}-{generators.hexdigest()[:8]}"
        if not (case / "now").exists():
            note(f"Generating {name} at scale {scale:g}")
            measure([sys.executable, HERE / "workloads.py", name, case, "--scale", str(scale)])
        return case

    def time_haggle(self, *arguments: str | Path, repeats: int | None = None) -> Run:
        return median_run(measure([self.haggle, *arguments]) for _ in range(repeats or self.repeats))

    def cycle(self, case: Path, *options: str) -> Cycle:
        output = self.folder / "matches.tsv"
        command = [self.haggle, "negotiate", *snapshot_options(case), "--format", "tsv", "--stats", *options]
        runs = [measure(command, output) for _ in range(self.repeats)]
        seconds = statistics.median(json.loads(run.stderr.splitlines()[-1])["cycle_seconds"] for run in runs)
        return Cycle(output.read_text().splitlines(), seconds, median_run(runs))

    @cached_property
    def peer_bin(self) -> Path:
        """The folder of HTCondor's programs, which are installed on first use."""
        subprocess.run([HERE / "install-peer.sh", self.peer], stdout=sys.stderr, check=True)
        return self.peer / "bin"

    @cached_property
    def peer_version(self) -> str:
        return subprocess.check_output([self.peer_bin / "condor_version"], env={"CONDOR_CONFIG": "ONLY_ENV"},
                                       text=True).split()[1]

    def remembered(self, key: object, produce: Callable[[], Any]) -> Any:
        """Stores a slow figure of HTCondor's as JSON, and with --reuse gives the stored one."""
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        path = self.folder / "figures" / f"{self.peer_version}-{digest}.json"
        if not (self.reuse and path.exists()):
            path.parent.mkdir(exist_ok=True)
            path.write_text(json.dumps(produce()))
        return json.loads(path.read_text())

    def peer_cycle(self, case: Path, *options: str) -> PeerCycle:
        def produce() -> Any:
            note(" ".join(["Running HTCondor on", case.name, *options]))
            output = self.folder / "peer.json"
            measure([sys.executable, HERE / "peer_negotiate.py", case, "--bin", self.peer_bin, *options], output)
            return json.loads(output.read_text())

        return PeerCycle(**self.remembered((case.name, options), produce))

    def time_peer(self, program: str, *arguments: str | Path, repeats: int = 1) -> Run:
        """Times one of HTCondor's tools, with no configuration but its defaults."""
        def produce() -> Any:
            command = [self.peer_bin / program, *arguments]
            environment = os.environ | {"CONDOR_CONFIG": "ONLY_ENV"}
            return asdict(median_run(measure(command, environment=environment) for _ in range(repeats)))

        return Run(**self.remembered((program, arguments), produce))
