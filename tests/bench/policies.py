"""Every policy of policy_kinds.py, alone and with jobs that all differ, against the plain pool. Prints the worst."""

import argparse
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench import HERE, Bench, duration, measure, note, print_table, ratio, snapshot_options
from policy_kinds import POLICIES, SIZES

SHOWN = 10


@dataclass
class Timing:
    name: str
    seconds: float
    against_base: float
    growth: float
    slowest_report: str
    report_seconds: float


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--policy", action="append", metavar="NAME[+NAME]",
                        help="for policies and simulate: time this one and not all; may be repeated")


def write(bench: Bench, name: str, scale: float) -> Path:
    """Each pool but the plain ones replaces the last, since together they would take gigabytes."""
    case = bench.folder / "workloads" / (f"policy-{name}-{scale:g}" if name.startswith("base") else "policy")
    measure([sys.executable, "-B", HERE / "policy_kinds.py", name, case, "--scale", str(scale)])
    return case


def cpu_seconds(bench: Bench, repeats: int, *arguments: str | Path) -> float:
    return median(measure([bench.haggle, *arguments]).cpu_seconds for _ in range(repeats))


def reports_on(bench: Bench, case: Path) -> list[str]:
    """About the first job, and the last, which is likelier to wait."""
    jobs = subprocess.check_output([bench.haggle, "q", "--jobs", case / "jobs.ads", "-constraint", "JobStatus == 1",
                                    "-af:j", "JobStatus"], text=True).split()[::2]
    return ["why", f"why {jobs[0]}", f"why {jobs[-1]}", f"rank {jobs[-1]}", "quota", "userprio -all", "rebalance"]


def time_policy(bench: Bench, name: str, base: Path) -> Timing:
    """Each run of the policy is followed by one of `base`, since a machine's speed drifts during a sweep."""
    note(f"Timing {name}")
    small = cpu_seconds(bench, bench.repeats, "negotiate", *snapshot_options(write(bench, name, bench.scale / 10)))
    case = write(bench, name, bench.scale)
    snapshot = snapshot_options(case)
    runs = [[cpu_seconds(bench, 1, "negotiate", *snapshot_options(pool)) for pool in (case, base)]
            for _ in range(bench.repeats)]
    seconds, plain = map(median, zip(*runs))
    reports = {report: cpu_seconds(bench, 1, *report.split(), *snapshot) for report in reports_on(bench, case)}
    slowest = max(reports, key=reports.__getitem__)
    return Timing(name, seconds, seconds / plain, seconds / small, slowest, reports[slowest])


def run(bench: Bench) -> None:
    names = bench.options.policy or [
        *POLICIES, *(f"{name}+{size}" for size in SIZES for name in POLICIES if name not in ("base", *SIZES))]
    base = write(bench, "base", bench.scale)
    timings = [time_policy(bench, name, base) for name in names]
    plain = median(timing.seconds / timing.against_base for timing in timings)
    orders = {"The slowest": lambda timing: timing.against_base, "Those that grow most": lambda timing: timing.growth,
              "The slowest reports": lambda timing: timing.report_seconds / timing.seconds}
    for title, key in orders.items():
        print_table(f"Policies: {title.lower()}",
                    ("Policy", "CPU", "Against base", "Ten times the size", "Slowest report", "Against negotiate"),
                    [(f"`{timing.name}`", duration(timing.seconds), ratio(timing.against_base), ratio(timing.growth),
                      f"`{timing.slowest_report}`", ratio(timing.report_seconds / timing.seconds))
                     for timing in sorted(timings, key=key, reverse=True)[:SHOWN]])
    print(f"\n`base` takes {duration(plain)}. Of {len(timings)} policies, the median takes "
          f"{ratio(median(timing.against_base for timing in timings))} that, "
          f"{sum(timing.against_base > 5 for timing in timings)} take over 5x, and "
          f"{sum(timing.growth > 15 for timing in timings)} grow over 15x.")
