#!/usr/bin/env python3
"""Writes a generated pool into a folder: slots.ads, jobs.ads, userprio.ads, config and now."""

import argparse
from pathlib import Path

import workload_breadth as breadth
import workload_rules as rules
import workload_standard as standard
from ad_files import OSPOOL_SAMPLES
from workload_base import Workload


def by_name(*kinds: type[Workload]) -> dict[str, type[Workload]]:
    return {kind.__name__.lower(): kind for kind in kinds}


STANDARD = by_name(standard.Campus, standard.Full, standard.Grid, *([standard.Ospool] if OSPOOL_SAMPLES else []),
                   standard.Preempt, standard.Distinct)
BREADTH = by_name(breadth.Branches, breadth.Names, breadth.Gpus, breadth.Requests, breadth.Ranks, breadth.Limits,
                  breadth.Burst, breadth.Desktops, breadth.Shuffled, breadth.Submitters, breadth.Groups,
                  breadth.RoundRobin)
RULES = by_name(rules.Unplaced, rules.Spread, rules.Tenancy, rules.Alone, rules.Near, rules.Threads, rules.Gangs,
                rules.Racks)
ALL = STANDARD | BREADTH | RULES | by_name(standard.Million)


def main() -> None:
    summaries = "\n".join(f"  {name:11} {kind.__doc__}" for name, kind in ALL.items())
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"workloads:\n{summaries}",
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", choices=ALL, metavar="NAME")
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the numbers of machines and clusters")
    options = parser.parse_args()
    ALL[options.name](options.seed, options.scale).write(options.folder)


if __name__ == "__main__":
    main()
