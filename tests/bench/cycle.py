"""One cycle on each standard workload, against HTCondor in both of its modes."""

from collections.abc import Sequence
from statistics import geometric_mean

from bench import Bench, Cycle, PeerCycle, duration, figure, print_table, ratio
from workloads import STANDARD

THREADS = (1, 2)
# Haggle's cycle, and HTCondor's with each number of threads.
Results = dict[str, tuple[Cycle, list[PeerCycle]]]


def compare(bench: Bench, names: Sequence[str], *options: str) -> Results:
    cases = {name: bench.workload(name) for name in names}
    return {name: (bench.cycle(case, *options),
                   [bench.peer_cycle(case, *options, f"--set=NEGOTIATOR_NUM_THREADS={count}") for count in THREADS])
            for name, case in cases.items()}


def fastest(peers: Sequence[PeerCycle]) -> PeerCycle:
    """By the main thread's CPU time, which a cycle cannot take less than, however quick the schedd is."""
    return min(peers, key=lambda peer: peer.main_thread_seconds)


def print_cycles(title: str, results: Results) -> None:
    ratios = {name: fastest(peers).main_thread_seconds / ours.cycle_seconds for name, (ours, peers) in results.items()}
    rows: list[Sequence[object]] = [
        (name, len(ours.matches), len(fastest(peers).matches), duration(ours.cycle_seconds),
         *(duration(peer.main_thread_seconds) for peer in peers), ratio(ratios[name]))
        for name, (ours, peers) in results.items()]
    # HTCondor's time reads as zero below one clock tick.
    if ratios and all(ratios.values()):
        rows.append(("geometric mean", *[""] * (3 + len(THREADS)), ratio(geometric_mean(ratios.values()))))
    print_table(title, ("Workload", "Matches", "HTCondor's", "Cycle", "HTCondor's", "With 2 threads", "Faster"), rows)


def print_processes(title: str, results: Results) -> None:
    rows = []
    for name, (ours, peers) in results.items():
        peer = fastest(peers)
        process, peer_seconds = ours.process, peer.main_thread_seconds + peer.collector_seconds
        rows.append((name, duration(process.wall_seconds), duration(process.cpu_seconds), duration(peer_seconds),
                     ratio(peer_seconds / process.wall_seconds), figure(process.peak_mib), figure(peer.peak_mib),
                     ratio(peer.peak_mib / process.peak_mib)))
    print_table(title, ("Workload", "Elapsed", "CPU", "HTCondor's CPU", "Faster", "Peak MiB", "HTCondor's", "Smaller"),
                rows)


def run(bench: Bench) -> None:
    names = bench.chosen(STANDARD)
    same_work = compare(bench, names)
    print_cycles("One cycle, the same work", same_work)
    print_processes("The whole process, against collector and negotiator", same_work)
    print_cycles("One cycle with whole slots, HTCondor's default", compare(bench, names, "--whole-slots"))
