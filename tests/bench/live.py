"""The live pool beside a whole HTCondor pool, and its cycles and memory under churn."""

import itertools
import random
import statistics
import time
from collections.abc import Iterable
from pathlib import Path

from ad_files import Ad, read_ads
from bench import Bench, duration, figure, note, print_table, ratio
from live_pools import LivePool, haggle_pool, peer_pool, wait_until

STARTS = 5
CHURN_SECONDS = 600
WHOLE_POOL = "MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD"
JOB = "should_transfer_files = no\nrequest_memory = 16\nrequest_disk = 16\n"


def ads_text(ads: Iterable[Ad]) -> str:
    return "".join("".join(f"{name} = {value}\n" for name, value in ad.items()) + "\n" for ad in ads)


def start_latency(pool: LivePool, number: int) -> float:
    """From the start of the submit command to the job's own first look at the clock."""
    wait_until(lambda: set(pool.run("status", "-af", "State", check=False).split()) == {"Unclaimed"})
    output = pool.folder / f"started-{number}"
    job = pool.write("job.sub", f"executable = /bin/date\narguments = +%s.%N\noutput = {output}\n{JOB}queue\n")
    submitted = time.time()
    pool.run("submit", job)
    wait_until(lambda: output.exists() and output.read_text())
    wait_until(lambda: not pool.run("q", "-af", "ProcId"))
    return float(output.read_text()) - submitted


def time_jobs(pool: LivePool, count: int) -> list[float]:
    # The first start also waits for daemons to find each other.
    latencies = [start_latency(pool, number) for number in range(1 + STARTS)][1:]
    many = pool.write("many.sub",
                      f"executable = /bin/true\narguments = $(Process)\nrequirements = false\n{JOB}queue {count}\n")
    return [statistics.median(latencies), pool.time("submit", many)]


def time_slots(pool: LivePool, slots: Path, repeats: int) -> list[float]:
    """Each round changes every ad, and ends when the last change can be seen."""
    def update(number: int) -> float:
        path = pool.folder / "slots.ads"
        with path.open("w") as file:
            for slot in read_ads(slots):
                file.write(ads_text([slot | {"MyAddress": '"<127.0.0.1:9>"', "Round": str(number)}]))
        last = f"Round == {number} && Name == {slot['Name']}"
        started = time.perf_counter()
        pool.run("advertise", "-multiple", "UPDATE_STARTD_AD", path)
        wait_until(lambda: pool.run("status", "-constraint", last, "-af", "Name"))
        return time.perf_counter() - started

    updates = [update(number) for number in range(1 + repeats)][1:]
    listings = [pool.time("status", "-af", "Name", "Cpus", "Memory") for _ in range(repeats)]
    return [statistics.median(updates), statistics.median(listings)]


def compare(bench: Bench, case: Path) -> None:
    jobs, slots = round(100_000 * bench.scale), case / "slots.ads"

    def theirs() -> list[float]:
        note("Running an HTCondor pool")
        with peer_pool(bench, WHOLE_POOL) as pool:
            seconds = time_jobs(pool, jobs)
        with peer_pool(bench, "MASTER COLLECTOR") as pool:
            return seconds + time_slots(pool, slots, bench.repeats)

    with haggle_pool(bench, "--with-worker") as pool:
        ours = time_jobs(pool, jobs)
    with haggle_pool(bench) as pool:
        ours += time_slots(pool, slots, bench.repeats)
    count = sum(1 for _ in read_ads(slots))
    tasks = ["submit to running, on an idle pool", f"submit {jobs:,} jobs", f"update {count:,} slots",
             f"status -af on {count:,} slots"]
    rows = zip(tasks, ours, bench.remembered(("live", case.name), theirs))
    print_table("A live pool", ("Task", "Haggle", "HTCondor", "Faster"),
                [(task, duration(own), duration(peer), ratio(peer / own)) for task, own, peer in rows])


class Churn:
    """Each step changes 1% of the ads: slots' free disk moves, running jobs end, and as many others arrive."""

    def __init__(self, pool: LivePool, case: Path):
        self.pool, self.dice = pool, random.Random(1)
        self.slots = list(itertools.islice(read_ads(case / "slots.ads"), 0, None, 10))
        # Whole clusters, so that the queue stays like the one that was loaded.
        self.jobs = [job for job in read_ads(case / "jobs.ads") if int(job["ClusterId"]) % 20 == 0]
        pool.run("advertise", case / "slots.ads")
        pool.run("submit", case / "jobs.ads")

    def step(self) -> None:
        slots = self.dice.sample(self.slots, max(1, len(self.slots) // 10))
        changed = (slot | {"Disk": str(int(slot["Disk"]) + self.dice.randrange(10**6))} for slot in slots)
        self.pool.run("advertise", self.pool.write("changed.ads", ads_text(changed)))
        running = self.pool.run("q", "-allusers", "-constraint", "JobStatus == 2", "-af", "ClusterId",
                                "ProcId").splitlines()
        ended = self.dice.sample(running, min(len(running), max(1, len(self.jobs) // 10)))
        if ended:
            self.pool.run("finish", *(job.replace(" ", ".") for job in ended))
            first = self.dice.randrange(len(self.jobs) - len(ended) + 1)
            self.pool.run("submit", self.pool.write("new.ads", ads_text(self.jobs[first:first + len(ended)])))

    def cycle(self) -> float:
        self.pool.run("cycle")
        return float(self.pool.run("metrics", "-af", "LastNegotiationCycleDuration0"))


def resident_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0]) / 1024


def time_cycles(bench: Bench, case: Path, options: list[str | Path]) -> None:
    with haggle_pool(bench, *options, "--set", "NEGOTIATOR_CYCLE_DELAY=1e6") as pool:
        churn = Churn(pool, case)
        cold, warm = churn.cycle(), []
        for _ in range(2 * bench.repeats + 1):
            churn.cycle()
            churn.step()
            warm.append(churn.cycle())
    middle = statistics.median(warm)
    print_table("Live cycles on campus", ("Workload", "Cold", "After 1% of the ads change", "Faster"),
                [("campus", duration(cold), duration(middle), ratio(cold / middle))])


def watch_memory(bench: Bench, case: Path, options: list[str | Path]) -> None:
    seconds, rows, steps = CHURN_SECONDS * min(bench.scale, 1), [], 0
    note(f"Churning for {seconds:g} s")
    with haggle_pool(bench, *options) as pool:
        churn, started = Churn(pool, case), time.monotonic()
        for fifth in range(1, 6):
            while time.monotonic() < started + seconds * fifth / 5:
                churn.step()
                steps += 1
            rows.append((duration(time.monotonic() - started), steps, figure(resident_mib(pool.pid))))
    print_table("The server's memory under churn", ("After", "Changes of 1%", "Resident MiB"), rows)


def run(bench: Bench) -> None:
    case = bench.workload("campus")
    compare(bench, case)
    options: list[str | Path] = ["--config", case / "config", "--set", "CLASSAD_LIFETIME=1e6"]
    time_cycles(bench, case, options)
    watch_memory(bench, case, options)
