"""The CPU time that job policy, event logs and file transfer cost a live pool."""

import contextlib
import ctypes
import os
import resource
import statistics
import time
from pathlib import Path

from bench import Bench, duration, print_table
from live_pools import haggle_pool, wait_until

QUEUED, SHORT_JOBS = 500_000, 2000
INTERVAL_SECONDS = 60
PR_SET_CHILD_SUBREAPER = 36
A_WEEK_OLD = "time() - QDate > 7 * 86400"
OF_STATE = ("periodic_hold = MemoryUsage > 4000\n"
            "periodic_remove = JobStatus == 5 && time() - EnteredCurrentStatus > 3600")
QUEUES = [
    ("no policy", "", []),
    ("`log`", "log = events", []),
    ("expressions that wait for a change", OF_STATE, []),
    ("those, and two that read the clock", f"{OF_STATE}\nperiodic_hold = {A_WEEK_OLD}",
     ["--set", f"SYSTEM_PERIODIC_REMOVE={A_WEEK_OLD}"]),
]
RUNS = [("in place", ""), ("`log`", "log = events"), ("a `log` each", "log = events.$(Process)"),
        ("transfer", "should_transfer_files = YES")]


def cpu_seconds(pid: int) -> float:
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) / 100


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def queue_costs(bench: Bench, commands: str, options: list[str], count: int) -> tuple[float, float]:
    """The server's, for the submit with what follows from it, and then for one interval of waiting."""
    with haggle_pool(bench, *options) as pool:
        pool.run("submit", pool.write("jobs.sub", f"executable = /bin/true\n{commands}\nqueue {count}\n"))
        time.sleep(10 * bench.scale)
        submitted = cpu_seconds(pool.pid)
        time.sleep(INTERVAL_SECONDS * min(1, bench.scale))
        return submitted, cpu_seconds(pool.pid) - submitted


def run_cost(bench: Bench, commands: str, count: int) -> float:
    """Of all the pool's processes, for each job."""
    before = cpu_of_children()
    # Starters outlive their worker, and count only for whoever waits for them.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    with haggle_pool(bench, "--with-worker", "--set", "NUM_CPUS=8", "--set", "MEMORY=32768") as pool:
        wait_until(lambda: pool.run("status", "-af", "Name"))
        description = f"executable = /bin/true\nrequest_disk = 1M\n{commands}\nqueue {count}\n"
        pool.run("submit", pool.write("jobs.sub", description))
        pool.run("wait")
        wait_until(lambda: all("005 (" in log.read_text() for log in pool.folder.glob("events*")))
    with contextlib.suppress(ChildProcessError):
        while os.wait():
            continue
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 0)
    return (cpu_of_children() - before) / count


def run(bench: Bench) -> None:
    count = max(1, round(SHORT_JOBS * bench.scale))
    print_table(f"{count:,} jobs of /bin/true", ("Jobs", "CPU for each"), [
        (name, duration(statistics.median(run_cost(bench, commands, count) for _ in range(bench.repeats))))
        for name, commands in RUNS])
    count = max(1, round(QUEUED * bench.scale))
    print_table(f"{count:,} idle jobs", ("Jobs", "Server's CPU for the submit", "For a minute of waiting"), [
        (name, *map(duration, queue_costs(bench, commands, options, count))) for name, commands, options in QUEUES])
