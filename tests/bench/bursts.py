"""What NEGOTIATOR_OPTIMIZE_BATCH gains when a burst of jobs meets an empty pool, and what it costs. Needs SciPy."""

import importlib.util
import statistics
import sys
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from ad_files import Ad, read_ads, text
from bench import HERE, Bench, duration, measure, print_table, snapshot_options
from trace_cases import TRACES
from workloads import ALL

SEEDS = 6
OPTIMIZE = "--set=NEGOTIATOR_OPTIMIZE_BATCH = true"
RESOURCES = ("Cpus", "Memory", "GPUs")
LARGE_POOLS = ("campus", "full", "grid", "preempt", "distinct")


class Burst(NamedTuple):
    title: str
    trace: str
    resource: str
    load: float
    every: int = 16


BURSTS = [
    Burst("sites", "sites", "Cpus", 1),
    Burst("hetero", "hetero", "Cpus", 1),
    Burst("openb, 96 nodes", "openb", "GPUs", 1.3),
    Burst("openb, 1,523 nodes", "openb", "GPUs", 1.3, every=1),
]


class Started(NamedTuple):
    jobs: set[str]
    cpu_seconds: float


class Shape(NamedTuple):
    needs: tuple[int, ...]
    requirements: str

    def copies(self, kind: str, room: Sequence[int]) -> int:
        if self.requirements != "true" and kind not in self.requirements.split('"')[1].split(","):
            return 0
        return min(has // need for has, need in zip(room, self.needs) if need > 0)


def shape_of(job: Ad) -> Shape:
    return Shape(tuple(int(job[f"Request{name}"]) for name in RESOURCES), job["Requirements"])


def upper_bound(slots: Sequence[Ad], jobs: Sequence[Ad], required: Collection[Ad], resource: str) -> int:
    """The most that could be in use if the required jobs start, and a job could be split among the slots it fits."""
    from scipy.optimize import linprog

    types = Counter((text(slot, "Kind"), tuple(int(slot[name]) for name in RESOURCES)) for slot in slots)
    queued, least = Counter(map(shape_of, jobs)), Counter(map(shape_of, required))
    columns = [(shape, kind) for shape in queued for kind in types if shape.copies(*kind) > 0]
    rows = [([shape.needs[n] * (kind == own) for shape, kind in columns], count * own[1][n])
            for own, count in types.items() for n in range(len(RESOURCES))]
    for own in queued:
        rows.append(([int(shape == own) for shape, _ in columns], queued[own]))
        rows.append(([-(shape == own) for shape, _ in columns], -least[own]))
    best = linprog([-shape.needs[RESOURCES.index(resource)] for shape, _ in columns], *zip(*rows),
                   bounds=[(0, shape.copies(*kind) * types[kind]) for shape, kind in columns])
    return int(1e-6 - best.fun)


def negotiate(bench: Bench, case: Path, *options: str) -> Started:
    output = bench.folder / "matches.tsv"
    command = [bench.haggle, "negotiate", *snapshot_options(case), "--format", "tsv", *options]
    seconds = min(measure(command, output).cpu_seconds for _ in range(bench.repeats))
    return Started({line.split("\t")[0] for line in output.read_text().splitlines()}, seconds)


class Gain(NamedTuple):
    plain: int
    batch: int
    bound: int
    cpu_seconds: float


def gain_of(bench: Bench, burst: Burst, seed: int) -> Gain:
    case = bench.folder / "bursts" / f"{burst.trace}-{burst.every}-{seed}"
    if not (case / "now").exists():
        measure([sys.executable, "-B", HERE / "trace_cases.py", burst.trace, case, f"--seed={seed}", "--days=0",
                 f"--load={burst.load}", f"--every={burst.every}"])
    jobs = {f"{job['ClusterId']}.{job['ProcId']}": job for job in read_ads(case / "jobs.ads")}
    plain, batch = negotiate(bench, case), negotiate(bench, case, OPTIMIZE)
    assert plain.jobs <= batch.jobs
    before, after = (sum(int(jobs[name][f"Request{burst.resource}"]) for name in run.jobs) for run in (plain, batch))
    bound = upper_bound(list(read_ads(case / "slots.ads")), list(jobs.values()), [jobs[name] for name in plain.jobs],
                        burst.resource)
    return Gain(before, after, bound, batch.cpu_seconds)


def gain_row(bench: Bench, burst: Burst) -> list[object]:
    gains = [gain_of(bench, burst, seed) for seed in range(1, max(1, round(SEEDS * min(bench.scale, 1))) + 1)]
    plain, batch, bound, _ = map(statistics.mean, zip(*gains))
    closed = [(gain.batch - gain.plain) / (gain.bound - gain.plain) for gain in gains if gain.bound > gain.plain]
    return [burst.title, burst.resource, round(plain), round(batch), round(bound),
            *([f"{(batch - plain) / (bound - plain):.0%}", f"{min(closed):.0%}"] if closed else ["-", "-"]),
            duration(max(gain.cpu_seconds for gain in gains))]


def cost_row(bench: Bench, name: str) -> list[object]:
    plain, batch = (negotiate(bench, bench.workload(name), *options) for options in ([], [OPTIMIZE]))
    return [name, len(plain.jobs), len(batch.jobs), duration(plain.cpu_seconds), duration(batch.cpu_seconds)]


def run(bench: Bench) -> None:
    if importlib.util.find_spec("scipy") is None:
        print("\nThe gains on bursts are left out: their bound needs SciPy.")
    elif not bench.only:
        print_table("A burst into an empty pool: what is in use after one cycle",
                    ("Pool", "Of", "Plain", "Batch", "Bound", "Gap closed", "Worst seed", "Most CPU"),
                    [gain_row(bench, burst) for burst in BURSTS if TRACES.is_dir() or burst.trace != "openb"])
    print_table("Large pools: jobs started, and the whole process's CPU time",
                ("Workload", "Plain", "Batch", "Plain CPU", "Batch CPU"),
                [cost_row(bench, name) for name in bench.chosen(LARGE_POOLS) if name in ALL])
