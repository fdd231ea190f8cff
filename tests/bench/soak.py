"""Keeps a real pool busy under Haggle while its daemons are restarted, and fails if a limit is ever passed.

docs/testing.md has the method. $HAGGLE_PEER is the HTCondor to run.
"""

import argparse
import contextlib
import itertools
import os
import random
import re
import signal
import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from bench import note, print_table
from many_hosts import EXACT, Host, kill_families, process_figures, running_pool
from real_pool import PATIENCE, eventually, send

SMALL_QUOTA, MID_QUOTA, CEILING, LICENCES = 10, 18, 9, 7
SETTINGS = f"""
GROUP_NAMES = small, mid
GROUP_QUOTA_small = {SMALL_QUOTA}
GROUP_QUOTA_mid = {MID_QUOTA}
LICENCE_LIMIT = {LICENCES}
MAX_DEFAULT_LOG = 0
"""
# With claims of the default 20 minutes, the negotiator would have little to decide.
MODES = {"drop-in": "CLAIM_WORKLIFE = 60\n", "exact": EXACT}
ACCOUNTS = ("small.ana", "small.ben", "mid.cy", "mid.dee", "solo", "licensed_eve", "licensed_fay")
SIZES, SECONDS = (1, 1, 2, 4), (2, 5, 10, 20, 30, 60)
LEAST_WAITING = 20
LONGEST_PAUSE_SECONDS, LONGEST_GAP_SECONDS, LEAST_USE = 40, 120, 0.25
WARM_SECONDS, GROWTH, GROWTH_MIB = 30, 1.25, 2
# SIGKILL leaves no time for a record, so Watcher sees to those ends.
JOB = """record() {{ echo "$1 $$ $(date +%s.%N) $2" >>{record}; }}
trap 'record end; kill $!; exit 1' TERM
record start "$1 $2 $job"
sleep "$3" &
wait
record end
"""


@dataclass
class Job:
    name: str
    account: str
    cores: int
    start: float
    end: float  # for a job that has recorded none, when it was last seen alive


@dataclass
class Limit:
    name: str
    prefix: str  # of the accounts; a licensed job takes a licence for each core
    most: int


LIMITS = (Limit("quota of small", "small.", SMALL_QUOTA), Limit("quota of mid", "mid.", MID_QUOTA),
          Limit("ceiling of solo", "solo", CEILING), Limit("concurrency limit", "licensed", LICENCES))


def is_alive(pid: int) -> bool:
    return process_figures(pid)[:1] not in ([], ["Z"])


def clock(seconds: float) -> str:
    return time.strftime("%H:%M:%S", time.gmtime(seconds)) + f"{seconds % 1:.3f}"[1:]


class Watcher(threading.Thread):
    """Follows the jobs' records and processes, and Haggle's memory."""

    def __init__(self, manager: Host) -> None:
        super().__init__(daemon=True)
        self.manager = manager
        self.record = manager.write("jobs", "")
        self.jobs: list[Job] = []
        self.memory: dict[int, list[float]] = defaultdict(list)  # MiB, about each second, by process
        self.stopping = threading.Event()

    def run(self) -> None:
        by_pid: dict[str, Job] = {}
        running: set[str] = set()
        with self.record.open() as record:
            for step in itertools.count():
                now = time.time()
                # Before the records are read, so that a recorded end stands.
                running = {pid for pid in running if is_alive(int(pid))}
                for pid in running:
                    by_pid[pid].end = now
                for event, pid, at, *rest in map(str.split, record.readlines()):
                    if event == "start":
                        by_pid[pid] = Job(rest[2], rest[0], int(rest[1]), float(at), float(at))
                        self.jobs.append(by_pid[pid])
                        running.add(pid)
                    elif pid in by_pid:
                        by_pid[pid].end = float(at)
                        running.discard(pid)
                if step % 10 == 0:
                    self.sample_memory()
                if self.stopping.wait(0.1):
                    return

    def sample_memory(self) -> None:
        pid = self.manager.pid_of("haggle")
        if pages := sum(map(int, process_figures(pid)[21:22])):
            self.memory[pid].append(pages * os.sysconf("SC_PAGE_SIZE") / 2**20)


class Soak:
    def __init__(self, manager: Host, seed: int) -> None:
        self.manager = manager
        self.schedds = {"manager": manager, "access": manager.add_host("access", "SCHEDD")}
        self.job_rng, self.rng = random.Random(seed), random.Random(seed)
        self.submitted: Counter[tuple[str, str]] = Counter()
        self.ended_haggles: set[int] = set()
        eventually(lambda: len(manager.run("condor_status", "-schedd", "-af", "Name").split()) == 2, "two schedds")
        eventually(lambda: manager.run("condor_userprio", "-setceil", "solo@example.org", CEILING), "the ceiling")
        self.watcher = Watcher(manager)
        self.script = manager.write_script("job.sh", JOB.format(record=self.watcher.record))

    def top_up_queues(self) -> None:
        started = Counter((name.partition("#")[0], account)
                          for name, account in {(job.name, job.account) for job in list(self.watcher.jobs)})
        for key in itertools.product(self.schedds, ACCOUNTS):
            if self.submitted[key] - started[key] >= LEAST_WAITING:
                continue
            schedd, account = key
            for cores in self.job_rng.sample(SIZES, len(SIZES)):
                more = f"environment = job={schedd}#$(Cluster).$(Process)\n"
                more += f"concurrency_limits = licence:{cores}" if account.startswith("licensed") else ""
                seconds = self.job_rng.choices(SECONDS, k=8)
                with contextlib.suppress(AssertionError):  # The schedd may be down.
                    self.schedds[schedd].submit_script(self.script, account, cores, seconds, more)
                    self.submitted[key] += len(seconds)

    def restart(self, host: Host, program: str, number: signal.Signals) -> None:
        victim = eventually(lambda: is_alive(pid := host.pid_of(program)) and pid, f"{program} to run")
        if program == "haggle":
            self.ended_haggles.add(victim)
        send({victim}, number)
        eventually(lambda: host.pid_of(program) != victim, f"the master to restart {program}")

    def restart_manager(self, number: signal.Signals) -> None:
        """SIGKILL is for the master and all that it has started, as when the machine fails."""
        self.ended_haggles.add(self.manager.pid_of("haggle"))
        master = self.manager.master
        if number == signal.SIGKILL:
            kill_families({master.pid})
        else:
            master.terminate()
        master.wait(PATIENCE)
        self.manager.start_master()
        eventually(lambda: self.manager.pid_of("haggle") not in self.ended_haggles, "the central manager")

    def pause_collector(self, seconds: float) -> None:
        collector = {self.manager.pid_of("condor_collector")}
        send(collector, signal.SIGSTOP)
        time.sleep(seconds)
        send(collector, signal.SIGCONT)

    def disturbances(self, pause: float) -> Iterator[tuple[str, Callable[[], None]]]:
        """Round after round. Those that end Haggle come together, so that it then lives long enough to show a leak."""
        while True:
            of_haggle: dict[str, Callable[[], None]] = {}
            others: dict[str, Callable[[], None]] = {"SIGSTOP to the collector": partial(self.pause_collector, pause)}
            for number in signal.SIGTERM, signal.SIGKILL:
                of_haggle[f"{number.name} to Haggle"] = partial(self.restart, self.manager, "haggle", number)
                of_haggle[f"{number.name} to the central manager"] = partial(self.restart_manager, number)
                daemons = [(self.manager, "condor_collector"), (self.manager, "condor_shared_port"),
                           (self.rng.choice(self.manager.machines), "condor_startd"),
                           *((host, "condor_schedd") for host in self.schedds.values())]
                for host, program in daemons:
                    others[f"{number.name} to {program} of {host.folder.name}"] = partial(
                        self.restart, host, program, number)
            for group in of_haggle, others:
                yield from self.rng.sample(list(group.items()), len(group))

    def run(self, seconds: float) -> None:
        self.watcher.start()
        self.top_up_queues()
        eventually(lambda: self.watcher.jobs, "the first job")
        began = time.monotonic()
        # A short run still has time for a round of 15.
        pause = min(LONGEST_PAUSE_SECONDS, seconds / 17)
        for turn, (what, disturb) in enumerate(self.disturbances(pause), 1):
            if (turn + 1) * pause > seconds or time.monotonic() + pause > began + seconds:
                break
            time.sleep(max(2, began + turn * pause - time.monotonic()))
            self.top_up_queues()
            note(f"{clock(time.time())} {what}; {len(self.watcher.jobs)} jobs have started")
            disturb()
        time.sleep(max(0, began + seconds - time.monotonic()))
        assert self.watcher.is_alive()
        self.watcher.stopping.set()
        self.watcher.join()


def levels(jobs: list[Job]) -> Iterator[tuple[float, int]]:
    """The cores in use after each start and end."""
    level = 0
    for at, change in sorted(step for job in jobs for step in ((job.start, job.cores), (job.end, -job.cores))):
        level += change
        yield at, level


def mean_cores(jobs: list[Job], begin: float, end: float) -> float:
    return sum(job.cores * max(0, min(end, job.end) - max(begin, job.start)) for job in jobs) / (end - begin)


def longest_gap(jobs: list[Job], begin: float, end: float) -> float:
    return max(after - before for before, after in itertools.pairwise(sorted([begin, end, *(j.start for j in jobs)])))


def check_limits(all_jobs: list[Job], end: float) -> Iterator[str]:
    begin = min(job.start for job in all_jobs)
    rows = []
    for limit in LIMITS:
        jobs = [job for job in all_jobs if job.account.startswith(limit.prefix)]
        passed = [at for (_, before), (at, level) in itertools.pairwise([(begin, 0), *levels(jobs)])
                  if before <= limit.most < level]
        if passed:
            running = "".join(f"\n  {job.name} of {job.account}, {job.cores} cores from {clock(job.start)}"
                              for job in jobs if job.start <= passed[0] < job.end)
            yield f"the {limit.name} was passed at {', '.join(map(clock, passed))}. The first time, these ran:{running}"
        use, late_use = (mean_cores(jobs, since, end) / limit.most for since in (begin, (begin + end) / 2))
        if late_use < LEAST_USE:
            yield f"only {late_use:.0%} of the {limit.name} was used in the second half"
        rows.append((limit.name, limit.most, max((level for _, level in levels(jobs)), default=0), f"{use:.0%}",
                     f"{late_use:.0%}", len(jobs), f"{longest_gap(jobs, begin, end):.0f} s"))
    print_table("Use of each limit", ("Limit", "Allowed", "Peak", "Mean use", "In the second half", "Starts",
                                      "Longest without a start"), rows)
    if (gap := longest_gap(all_jobs, begin, end)) > LONGEST_GAP_SECONDS:
        yield f"no job started for {gap:.0f} s"


def check_memory(memory: dict[int, list[float]]) -> Iterator[str]:
    rows = []
    for pid, samples in memory.items():
        if len(samples) >= 2 * WARM_SECONDS:
            warm, last = max(samples[:WARM_SECONDS]), min(samples[-10:])
            rows.append((str(pid), len(samples), f"{warm:.1f}", f"{last:.1f}"))
            if last > warm * GROWTH + GROWTH_MIB:
                yield f"Haggle ({pid}) grew from {warm:.1f} to {last:.1f} MiB"
    print_table("Haggle's memory", ("Process", "Samples", "MiB at first", "At the end"), rows)


def check_exits(master_log: str, ended: set[int]) -> Iterator[str]:
    for line, pid, how in re.findall(r"(?m)^(.*The NEGOTIATOR \(pid (\d+)\) (.*))$", master_log):
        if int(pid) not in ended or not re.match(r"exited with status 0\b|died due to signal (9|15)\b", how):
            yield f"Haggle ended by itself: {line}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=MODES)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", action="store_true", help="leave the pool's logs after a success too")
    options = parser.parse_args()
    with running_pool(SETTINGS + MODES[options.mode], keep=options.keep) as manager:
        soak = Soak(manager, options.seed)
        soak.run(options.minutes * 60)
        faults = [*check_limits(soak.watcher.jobs, time.time()), *check_memory(soak.watcher.memory),
                  *check_exits(manager.log("MasterLog"), soak.ended_haggles)]
        if faults:
            sys.exit("\n".join(f"FAILED: {fault}" for fault in faults))
    print("\nThe soak passed.")


if __name__ == "__main__":
    main()
