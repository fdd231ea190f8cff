"""One cycle under each further policy."""

from bench import Bench
from cycle import compare, print_cycles, print_processes
from workloads import BREADTH


def run(bench: Bench) -> None:
    results = compare(bench, bench.chosen(BREADTH))
    print_cycles("Other policies: one cycle, the same work", results)
    print_processes("Other policies: the whole process", results)
