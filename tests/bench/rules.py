"""What each placement rule adds to a cycle."""

from bench import Bench, duration, print_table, ratio
from workloads import RULES


def run(bench: Bench) -> None:
    plain = bench.cycle(bench.workload("unplaced"))
    rows = []
    for name in bench.chosen(RULES):
        cycle = plain if name == "unplaced" else bench.cycle(bench.workload(name))
        rows.append([RULES[name].__doc__, len(cycle.matches), duration(cycle.cycle_seconds),
                     ratio(cycle.cycle_seconds / plain.cycle_seconds)])
    print_table("Placement rules: one cycle", ("Workload", "Matches", "Cycle", "Against no rule"), rows)
