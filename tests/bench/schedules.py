#!/usr/bin/env python3
"""Mean waits on the five pools of trace_cases.py, under the default configuration and others, and what each costs.

Run by itself, it compares any configurations with the default:

    schedules.py 'use POLICY : Pack' 'RESERVATION_DELAY = 0; use POLICY : Spread' --trace sites --seeds 3
"""

import argparse
import json
import math
import statistics
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from bench import HERE, Bench, duration, measure, note, print_table, snapshot_options
from trace_cases import RECIPES, TRACES
from workloads import STANDARD

# One seed alone is too noisy.
SEEDS = 6
COMMON = ["NEGOTIATOR_CYCLE_DELAY = 60"]
# What the benchmark compares with the default: a title, and lines of configuration.
CONFIGURATIONS = {
    "Pack": ["use POLICY : Pack"],
    "Best_Fit": ["use POLICY : Best_Fit"],
    "Scarce_Last": ["use POLICY : Scarce_Last"],
    "Batch": ["NEGOTIATOR_OPTIMIZE_BATCH = true"],
    "No debts": ["RESERVATION_DEBT_DELAY = -1"],
}


class Simulation(NamedTuple):
    mean_wait: float  # in seconds, over all of the case's jobs. It is infinite if some never start.
    cycle_seconds: float  # the whole process's CPU time, over its cycles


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


def simulate(haggle: Path, case: Path, lines: Sequence[str]) -> Simulation:
    with tempfile.NamedTemporaryFile() as output:
        process = measure([haggle, "simulate", "--slots", case / "slots.ads", "--jobs", case / "jobs.ads", "--config",
                           case / "config", *(f"--set={line}" for line in [*COMMON, *lines]), "--format", "json"],
                          output.name)
        result = json.load(output)
    return Simulation(result["wait_seconds"]["mean"] if result["jobs"]["waiting"] == 0 else math.inf,
                      process.cpu_seconds / result["cycles"])


def mean_wait(haggle: Path, case: Path, lines: Sequence[str]) -> float:
    return simulate(haggle, case, lines).mean_wait


def print_ratios(title: str, figure: Callable[[Simulation], float], default: Mapping[str, Sequence[Simulation]],
                 others: Mapping[str, Mapping[str, Sequence[Simulation]]]) -> None:
    rows = [["Default", *(duration(statistics.geometric_mean(map(figure, runs))) for runs in default.values())]]
    for name, runs in others.items():
        rows.append([name])
        for trace in default:
            ratios = [figure(run) / figure(base) for run, base in zip(runs[trace], default[trace])]
            spread = f" ({min(ratios):.2f}-{max(ratios):.2f})" if len(ratios) > 1 else ""
            rows[-1].append(f"{statistics.geometric_mean(ratios):.2f}{spread}")
    print_table(f"{title}, and each configuration's over the default's (least and most of the seeds)",
                ("Configuration", *default), rows)


def compare(haggle: Path, cases: Mapping[str, Sequence[Path]], configurations: Mapping[str, Sequence[str]],
            baseline: Path | None = None) -> None:
    """Prints geometric means over each trace's cases. `baseline` is another program to run the default on."""
    default: dict[str, list[Simulation]] = {trace: [] for trace in cases}
    others: dict[str, dict[str, list[Simulation]]] = {name: {trace: [] for trace in cases} for name in configurations}
    # A case's runs follow one another, so that they meet the same load on this machine.
    for trace in cases:
        for case in cases[trace]:
            default[trace].append(simulate(baseline or haggle, case, []))
            for name, lines in configurations.items():
                others[name][trace].append(simulate(haggle, case, lines))
    print_ratios("Mean wait", lambda run: run.mean_wait, default, others)
    print_ratios("CPU time for a simulated cycle", lambda run: run.cycle_seconds, default, others)


def cycle_seconds(haggle: Path, case: Path, lines: Sequence[str]) -> float:
    process = measure([haggle, "negotiate", *snapshot_options(case), *(f"--set={line}" for line in lines),
                       "--format", "tsv", "--stats"])
    return json.loads(process.stderr.splitlines()[-1])["cycle_seconds"]


def compare_cycles(bench: Bench, cases: Mapping[str, Path]) -> None:
    rows = []
    for name, case in cases.items():
        runs = [[cycle_seconds(bench.haggle, case, lines) for lines in ([], *CONFIGURATIONS.values())]
                for _ in range(bench.repeats)]
        default, *others = map(min, zip(*runs))
        rows.append([name, duration(default), *(f"{seconds / default:.2f}" for seconds in others)])
    print_table("One cycle on files, and each configuration's over the default's",
                ("Workload", "Default", *CONFIGURATIONS), rows)


def run(bench: Bench) -> None:
    seeds = max(1, min(SEEDS, round(SEEDS * bench.scale)))
    cases = {trace: cases_of(bench.folder / "traces", trace, seeds) for trace in available_traces()}
    compare(bench.haggle, cases, CONFIGURATIONS)
    compare_cycles(bench, {trace: cases[trace][0] for trace in cases}
                   | {name: bench.workload(name) for name in bench.chosen(STANDARD)})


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
