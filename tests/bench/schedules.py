#!/usr/bin/env python3
"""Mean waits on the five pools of trace_cases.py, under the default configuration and under others.

Run by itself, it compares any configurations with the default:

    schedules.py 'use POLICY : Pack' 'RESERVATION_DELAY = 0; use POLICY : Spread' --trace sites --seeds 3
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from bench import HERE, Bench, duration, measure, note, print_table
from trace_cases import RECIPES, TRACES

# One seed alone is too noisy.
SEEDS = 6
COMMON = ["NEGOTIATOR_CYCLE_DELAY = 60"]
# What the benchmark compares with the default: a title, and lines of configuration.
CONFIGURATIONS = {
    "Pack": ["use POLICY : Pack"],
}


def available_traces() -> list[str]:
    return [name for name, recipe in RECIPES.items() if TRACES.is_dir() or not recipe.needs_traces]


def cases_of(folder: Path, trace: str, seeds: int) -> list[Path]:
    """Makes those that the folder lacks."""
    cases = []
    for seed in range(1, (seeds if RECIPES[trace].has_seed else 1) + 1):
        cases.append(folder / f"{trace}-{seed}")
        if not (cases[-1] / "now").exists():
            note(f"Generating {cases[-1].name}")
            measure([sys.executable, "-B", HERE / "trace_cases.py", trace, cases[-1], "--seed", str(seed)])
    return cases


def mean_wait(haggle: Path, case: Path, lines: Sequence[str]) -> float:
    """In seconds, over all of the case's jobs. It is infinite if some never start."""
    result = json.loads(subprocess.run(
        [haggle, "simulate", "--slots", case / "slots.ads", "--jobs", case / "jobs.ads", "--config", case / "config",
         *(f"--set={line}" for line in [*COMMON, *lines]), "--format", "json"],
        check=True, capture_output=True, text=True).stdout)
    return result["wait_seconds"]["mean"] if result["jobs"]["waiting"] == 0 else math.inf


def compare(haggle: Path, cases: Mapping[str, Sequence[Path]], configurations: Mapping[str, Sequence[str]],
            baseline: Path | None = None) -> None:
    """Prints geometric means over each trace's cases. `baseline` is another program to run the default on."""
    default = {trace: [mean_wait(baseline or haggle, case, []) for case in cases[trace]] for trace in cases}
    rows = [["Default", *(duration(statistics.geometric_mean(default[trace])) for trace in cases)]]
    for title, lines in configurations.items():
        rows.append([title])
        for trace in cases:
            ratios = [mean_wait(haggle, case, lines) / wait for case, wait in zip(cases[trace], default[trace])]
            spread = f" ({min(ratios):.2f}-{max(ratios):.2f})" if len(ratios) > 1 else ""
            rows[-1].append(f"{statistics.geometric_mean(ratios):.2f}{spread}")
    print_table("Mean wait, and each configuration's over the default's (least and most of the seeds)",
                ("Configuration", *cases), rows)


def run(bench: Bench) -> None:
    seeds = max(1, min(SEEDS, round(SEEDS * bench.scale)))
    cases = {trace: cases_of(bench.folder / "traces", trace, seeds) for trace in available_traces()}
    compare(bench.haggle, cases, CONFIGURATIONS)


def main() -> None:
    build = HERE.parents[1] / "build"
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("configurations", nargs="*", metavar="LINES", help="separated by ';'; else the benchmark's")
    parser.add_argument("--trace", action="append", choices=RECIPES, help="leave out the others; may be repeated")
    parser.add_argument("--seeds", type=int, default=SEEDS)
    parser.add_argument("--haggle", type=Path, default=build / "haggle")
    parser.add_argument("--baseline", type=Path, help="another build, whose default to compare with")
    parser.add_argument("--folder", type=Path, default=build / "bench" / "traces", help="keeps the cases, as NAME-SEED")
    options = parser.parse_args()
    configurations = {text or "Default": [line for line in text.split(";") if line] for text in options.configurations}
    cases = {trace: cases_of(options.folder, trace, options.seeds) for trace in options.trace or available_traces()}
    compare(options.haggle, cases, configurations or CONFIGURATIONS, options.baseline)


if __name__ == "__main__":
    main()
