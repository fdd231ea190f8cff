"""A live pool with 500,000 jobs: what queries cost, how long a bulk change holds up others, and 200 clients."""

import statistics
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import Bench, duration, note, print_table
from live_pools import LivePool, haggle_pool

Command = Sequence[str | Path]

JOBS, USERS, CLIENTS = 500_000, 5, 200
MACHINES, CPUS = 500, 32
PATIENCE = 30
PAUSE = 0.02
# So that no cycle runs unasked, and no job starts but where that is measured.
KNOBS = ("--set", "NEGOTIATOR_CYCLE_DELAY=1e6")
QUERIES: list[Command] = [("ping",), ("q", "1.3"), ("q", "2"), ("q", "rare"), ("q", "-limit", "1"), ("q", "-totals"),
                          ("q", "user1", "-totals"), ("q", "9999999"), ("q",)]


def jobs_text(jobs: int, cluster_size: int) -> str:
    return "".join(f'ClusterId = {1 + job // cluster_size}\nOwner = "user{job // cluster_size % USERS}"\n'
                   f'Cmd = "/bin/true"\nArgs = "{job}"\n\n' for job in range(jobs))


def longest_wait(pool: LivePool, change: Command, others: Sequence[Command]) -> str:
    """The time of a bulk change, and that of the slowest of the small commands that run meanwhile."""
    with ThreadPoolExecutor(1) as background:
        seconds, waits = background.submit(pool.time, *change), [0.0]
        while not seconds.done():
            waits.append(pool.time(*others[len(waits) % len(others)]))
            time.sleep(PAUSE)
    return f"{duration(seconds.result())}; others {duration(max(waits))}"


def crowd(pool: LivePool, commands: Sequence[Command]) -> str:
    def succeeds(number: int) -> bool:
        command, *arguments = commands[number % len(commands)]
        try:
            return subprocess.run([*pool.program(str(command)), *arguments], stdout=subprocess.DEVNULL,
                                  stderr=subprocess.DEVNULL, timeout=PATIENCE, **pool.process_options).returncode == 0
        except subprocess.TimeoutExpired:
            return False

    started = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as clients:
        failures = list(clients.map(succeeds, range(CLIENTS))).count(False)
    return f"{duration(time.perf_counter() - started)}; {failures} failed"


def measure_queue(bench: Bench, jobs: int, cluster_size: int) -> dict[str, str]:
    note(f"Queueing {jobs:,} jobs in clusters of {cluster_size:,}")
    with haggle_pool(bench, *KNOBS) as pool:
        submit = ("submit", pool.write("one.ads", 'Owner = "other"\nCmd = "/bin/true"\nRequirements = false\n'))
        pool.run("submit", pool.write("rare.ads", 'Owner = "rare"\nCmd = "/bin/true"\n\n' * 5))
        others: list[Command] = [("ping",), ("q", "1.3"), ("q", "-totals"), submit]
        figures = {"submit": longest_wait(pool, ("submit", pool.write("jobs.ads", jobs_text(jobs, cluster_size))),
                                          [*others[:3], ("prio", "+1", "1.3")])}
        for query in QUERIES:
            seconds = statistics.median(pool.time(*query) for _ in range(bench.repeats))
            figures[" ".join(map(str, query))] = duration(seconds)
        figures[f"{CLIENTS} clients: q by id, user and limit, -totals, submit"] = crowd(pool, [*QUERIES[1:-1], submit])
        pool.run("advertise", pool.write("slots.ads", "".join(
            f'Name = "slot1@m{number}"\nPartitionableSlot = true\nCpus = {CPUS}\nMemory = 1000000\n\n'
            for number in range(round(MACHINES * bench.scale)))))
        figures[f"a cycle that starts {CPUS * round(MACHINES * bench.scale):,}"] = longest_wait(pool, ["cycle"], others)
        for change in ("hold", "-all"), ("release", "-all"), ("qedit", "-all", "Tag", "1"), ("rm", "-all"):
            figures[" ".join(change)] = longest_wait(pool, change, others)
    return figures


def run(bench: Bench) -> None:
    jobs = round(JOBS * bench.scale)
    large, small = measure_queue(bench, jobs, jobs // USERS), measure_queue(bench, jobs, 5)
    print_table(f"A live queue of {jobs:,} jobs", ("Command", f"{USERS} clusters", f"{jobs // 5:,} clusters"),
                [(task, large[task], small[task]) for task in large])
