"""Whether the two engines and HTCondor make the same matches, on every workload at a twentieth of its size."""

from dataclasses import replace

from bench import Bench, print_table
from workloads import BREADTH, STANDARD

SCALE = 0.05


def difference(ours: list[str], theirs: list[str]) -> str:
    if ours == theirs:
        return "identical"
    first = next((n for n, (a, b) in enumerate(zip(ours, theirs)) if a != b), min(len(ours), len(theirs)))
    return f"differs from match {first + 1}; {len(set(ours) & set(theirs))} of its {len(theirs)} are shared"


def run(bench: Bench) -> None:
    once = replace(bench, repeats=1)
    rows = []
    for name in bench.chosen(STANDARD | BREADTH):
        case = bench.workload(name, min(SCALE, bench.scale))
        indexed = once.cycle(case).matches
        reference = once.cycle(case, "--engine", "reference").matches
        peer = bench.peer_cycle(case, "--set", "NEGOTIATOR_MATCHLIST_CACHING=false").matches
        rows.append((name, len(indexed), difference(indexed, reference), difference(indexed, peer)))
    print_table("The same answers", ("Workload", "Matches", "Reference engine", "HTCondor without its cache"), rows)
