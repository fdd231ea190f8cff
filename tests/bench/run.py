#!/usr/bin/env python3
"""Measures Haggle beside HTCondor, and prints Markdown tables.

Each section is a module in this folder with a function `run(bench: Bench) -> None`.
"""

import argparse
import importlib
import os
import subprocess
import sys
from pathlib import Path

import outcomes
import policies
from bench import HERE, Bench, note
from workloads import ALL

SECTIONS = [
    "cycle",
    "breadth",
    "policies",
    "rules",
    "growth",
    "interfaces",
    "reports",
    "web",
    "agreement",
    "negotiator",
    "live",
    "live_queue",
    "short_jobs",
    "job_policy",
    "simulate",
    "schedules",
    "bursts",
    "outcomes",
]


def parse_options() -> argparse.Namespace:
    build = HERE.parents[1] / "build"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; by default all")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the size of every workload")
    parser.add_argument("--only", action="append", default=[], choices=ALL, metavar="WORKLOAD",
                        help="leave out the other workloads; may be repeated")
    parser.add_argument("--repeats", type=int, default=3, help="runs of Haggle to take the median of")
    parser.add_argument("--reuse", action="store_true", help="take HTCondor's figures from an earlier run")
    parser.add_argument("--haggle", type=Path, default=build / "haggle")
    parser.add_argument("--folder", type=Path, default=build / "bench", help="for workloads and stored figures")
    parser.add_argument("--peer", type=Path, action="append",
                        help="where HTCondor is, or is to be unpacked; by default $HAGGLE_PEER, else in the folder. "
                             "If it is repeated, outcomes runs on each, and the other sections on the first")
    outcomes.add_options(parser)
    policies.add_options(parser)
    options = parser.parse_args()
    options.peer = options.peer or [Path(os.environ.get("HAGGLE_PEER") or options.folder / "forky")]
    for section in set(options.sections) - set(SECTIONS):
        parser.error(f"no section '{section}'; there are {', '.join(SECTIONS)}")
    return options


def main() -> int:
    options = parse_options()
    folder = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    bench = Bench(options.haggle.resolve(), folder, options.peer[0].resolve(), options.scale, options.repeats,
                  options.reuse, options.only, options)
    print(f"# Haggle at scale {bench.scale:g} on {len(os.sched_getaffinity(0))} cores")
    if bench.reuse:
        print("\nHTCondor's figures come from an earlier run where there was one.")
    if "ospool" not in ALL:
        print("\nThe ospool workload is left out: its sample ads are not at hand.")

    status = 0
    for section in options.sections or SECTIONS:
        try:
            importlib.import_module(section).run(bench)
        except subprocess.CalledProcessError as error:
            note(f"{section}: {error}\n{error.stderr or ''}")
            status = 1
    if "peer_bin" in vars(bench):
        print(f"\nHTCondor is {bench.peer_version}.")
    return status


if __name__ == "__main__":
    sys.exit(main())
