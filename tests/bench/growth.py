"""Haggle alone on ten times each workload, and on a million slots and jobs."""

import shutil
from pathlib import Path

from bench import Bench, Cycle, duration, figure, print_table, ratio
from workloads import STANDARD

HEADINGS = ("Workload", "Slots", "Jobs", "Matches", "Cycle", "Whole process", "Peak MiB")


def count_ads(path: Path) -> int:
    with path.open("rb") as lines:
        return sum(line == b"\n" for line in lines)


def run_large(bench: Bench, name: str, scale: float) -> tuple[Cycle, list[object]]:
    """Removes the workload afterwards, since it takes gigabytes."""
    case = bench.workload(name, scale)
    try:
        cycle = bench.cycle(case)
        return cycle, [name, count_ads(case / "slots.ads"), count_ads(case / "jobs.ads"), len(cycle.matches),
                       duration(cycle.cycle_seconds), duration(cycle.process.wall_seconds),
                       figure(cycle.process.peak_mib)]
    finally:
        shutil.rmtree(case)


def run(bench: Bench) -> None:
    rows = []
    # Where every job ranks every slot its own way, the work itself grows as their product.
    for name in bench.chosen(name for name in STANDARD if name != "distinct"):
        small = bench.cycle(bench.workload(name))
        large, row = run_large(bench, name, 10 * bench.scale)
        rows.append([*row, ratio(large.cycle_seconds / small.cycle_seconds),
                     ratio(large.process.wall_seconds / small.process.wall_seconds),
                     ratio(large.process.peak_mib / small.process.peak_mib)])
    print_table("Ten times the machines and jobs", (*HEADINGS, "Cycle grew", "Process grew", "Memory grew"), rows)
    for name in bench.chosen(["million"]):
        print_table("The largest pool", HEADINGS, [run_large(bench, name, bench.scale)[1]])
