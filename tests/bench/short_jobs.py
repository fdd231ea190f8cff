"""How many /bin/true jobs a live pool runs in a second, beside how many the same cores can merely spawn."""

import contextlib
import os
import statistics
import time
from collections.abc import Iterator

from bench import Bench, figure, print_table, ratio
from live_pools import haggle_pool, wait_until

COMMAND = "/bin/true"
JOBS = 2000
MANY_SLOTS = 32


@contextlib.contextmanager
def pinned(cpus: set[int]) -> Iterator[None]:
    """This process, and all that it starts meanwhile."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cpus)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def spawn_rate(count: int) -> float:
    started = time.perf_counter()
    for _ in range(count):
        os.waitpid(os.posix_spawn(COMMAND, [COMMAND], {}), 0)
    return count / (time.perf_counter() - started)


def pool_rate(bench: Bench, slots: int, count: int) -> float:
    """From the start of the submit command until the last job's end is on disk."""
    with haggle_pool(bench, "--with-worker", "--set", f"NUM_CPUS={slots}", "--set", f"MEMORY={1024 * slots}") as pool:
        wait_until(lambda: pool.run("status", "-af", "Name"))
        jobs = pool.write("jobs.sub", f"executable = {COMMAND}\nqueue {count}\n")
        seconds = pool.time("submit", jobs) + pool.time("wait")
        ends = pool.run("history", "-af", "ExitCode", "NumJobStarts").splitlines()
        assert set(ends) == {"0 1"}, "a job failed or ran twice"
    return count / seconds


def run(bench: Bench) -> None:
    count = max(1, round(JOBS * bench.scale))
    every = os.sched_getaffinity(0)
    one = {max(every)}
    rows = []
    for name, cpus, slots in [("all on one core", one, 1), ("all on one core", one, MANY_SLOTS),
                              (f"on {len(every)} cores", every, 1), (f"on {len(every)} cores", every, MANY_SLOTS)]:
        spawns, jobs = [], []
        for _ in range(bench.repeats):
            with pinned(one):
                spawns.append(spawn_rate(count // 2 + 1))
            with pinned(cpus):
                jobs.append(pool_rate(bench, slots, count))
        bare, pool = statistics.median(spawns), statistics.median(jobs)
        rows.append((name, slots, figure(bare), figure(pool), ratio(bare / pool)))
    print_table(f"{count:,} jobs of {COMMAND}",
                ("Server, worker and jobs", "Jobs at once", "Bare spawns/s on one core", "Jobs/s", "Slower"), rows)
