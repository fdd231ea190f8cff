"""Runs one scenario on a real pool or the simulator's model of one, and prints what its users got as JSON.

docs/performance.md has the method.
"""

import argparse
import json
import os
import random
import signal
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from many_hosts import CORES, EXACT, MACHINES, descendants, process_figures, running_pool
from outcome_pools import DaemonPool, ModelPool, Pool
from outcomes import JOB_SECONDS, NEGOTIATORS, WORKLIVES, Figures

ALL_CORES, FEW_CORES = MACHINES * CORES, 8
SHORT_TIMERS = """
NEGOTIATOR_INTERVAL = 1
NEGOTIATOR_CYCLE_DELAY = 0
NEGOTIATOR_MIN_INTERVAL = 1
SCHEDD_MIN_INTERVAL = 1
SCHEDD_INTERVAL = 2
"""
# Drains machines, and kills no job, until half of them are empty or run only 8-core jobs. Ballast is left out.
# A machine refuses to drain if the cost has grown much since its last ad, so ads must be fresh. And a schedd of
# 25.14 would not advertise the new submitter in time to use a drained machine.
DEFRAG = """
SCHEDD_INTERVAL = 10
UPDATE_INTERVAL = 10
MAXJOBRETIREMENTTIME = 3600
DEFRAG_INTERVAL = 10
DEFRAG_DRAINING_MACHINES_PER_HOUR = 720
DEFRAG_MAX_CONCURRENT_DRAINING = 2
DEFRAG_MAX_WHOLE_MACHINES = 2
IS_REAL_MACHINE = (PartitionableSlot =?= true && substr(Machine, 0, 3) != "far")
DEFRAG_REQUIREMENTS = $(IS_REAL_MACHINE)
DEFRAG_WHOLE_MACHINE_EXPR = $(IS_REAL_MACHINE) && (Cpus == TotalSlotCpus || min(ChildCpus) >= 8)
"""
SETTINGS = {"htcondor": "", "htcondor-exact": EXACT + SHORT_TIMERS, "htcondor-defrag": DEFRAG, "drop-in": "",
            "exact": EXACT}
HALVES = """
GROUP_NAMES = narrow, wide
GROUP_QUOTA_DYNAMIC_narrow = 0.5
GROUP_QUOTA_DYNAMIC_wide = 0.5
GROUP_ACCEPT_SURPLUS = true
"""


def lengths(rng: random.Random, count: int) -> list[int]:
    return [rng.randint(20, 60) for _ in range(count)]


def latency(pool: Pool, rng: random.Random) -> Figures:
    pool.submit("ana", 1, [1], "requirements = TARGET.Memory > 10000000")
    waits = []
    for number in range(5):
        pool.sleep(rng.uniform(3, 12))
        began = pool.submit("ana", 1, [600], f"+Trial = {number}")
        started = pool.until(lambda: len(pool.starts()) > number, 90)
        waits.append(pool.starts()[number].at - began if started else 90)
    return {"median_seconds": statistics.median(waits), "worst_seconds": max(waits)}


def quota(pool: Pool, _: random.Random) -> Figures:
    pool.submit("small.ana", 1, [900])
    pool.until(pool.starts, 90)
    pool.sleep(10)
    pool.submit("mid.cy", 1, [900] * 40)
    pool.submit("small.ben", 1, [900] * 20)
    pool.sleep(100)
    return {"small_cores": pool.cores_now("small"), "mid_cores": pool.cores_now("mid")}


def newcomer(pool: Pool, rng: random.Random) -> Figures:
    pool.submit("ana", 1, lengths(rng, 900))
    pool.until(lambda: pool.cores_now("ana") > 0.8 * ALL_CORES, 120)
    began = pool.submit("ben", 1, lengths(rng, 400))
    pool.until(lambda: pool.cores_now("ben") >= ALL_CORES / 4, 200)
    waited = pool.now() - began
    pool.sleep(max(0, 100 - waited))
    return {"seconds": waited, "gave_up": waited >= 200, "utilisation": pool.cores("", began, pool.now()) / ALL_CORES}


def multicore(pool: Pool, rng: random.Random, begin: float = 90, end: float = 240) -> Figures:
    pool.submit("narrow.ana", 1, lengths(rng, 1200))
    pool.until(lambda: pool.cores_now("narrow") > 0.8 * ALL_CORES, 120)
    began = pool.submit("wide.ben", 8, lengths(rng, 100))
    pool.sleep(end)
    wide, everyone = (pool.cores(prefix, began + begin, began + end) for prefix in ("wide", ""))
    first = min((start.at - began for start in pool.starts("wide")), default=None)
    return {"wide_share": wide / everyone if everyone else 0, "first_wide_seconds": first,
            "utilisation": everyone / ALL_CORES}


def cpu_seconds(pid: int) -> float:
    """With that of its children, running or ended."""
    ticks = sum(int(field) for each in {pid} | descendants({pid}) for field in process_figures(each)[11:15])
    return ticks / os.sysconf("SC_CLK_TCK")


def core_shares(pids: dict[str, int], seconds: float) -> dict[str, float]:
    before = {name: cpu_seconds(pid) for name, pid in pids.items()}
    time.sleep(seconds)
    return {name: (cpu_seconds(pid) - before[name]) / seconds for name, pid in pids.items()}


def idle(pool: Pool, _: random.Random) -> Figures:
    assert isinstance(pool, DaemonPool)
    programs = {"negotiator": pool.manager.negotiator, "collector": "condor_collector", "schedd": "condor_schedd"}
    pids = {name: pool.manager.pid_of(program) for name, program in programs.items()}
    time.sleep(60)
    working = core_shares(pids, 120)
    os.kill(pids["negotiator"], signal.SIGSTOP)
    time.sleep(5)
    alone = core_shares(pids, 60)
    return {name: working[name] - alone[name] for name in pids}


def host_ticks() -> tuple[int, int]:
    """Idle, and all."""
    ticks = list(map(int, Path("/proc/stat").read_text().split()[1:9]))
    return ticks[3] + ticks[4], sum(ticks)


def short_jobs(pool: Pool, _: random.Random, seconds: int) -> Figures:
    """On one small machine, since the host could not start enough jobs to fill them all."""
    pool.submit("ana", 1, [seconds] * (FEW_CORES * 120 // seconds), 'requirements = Machine == "node0.example.org"')
    pool.until(pool.starts, 90)
    pool.sleep(15)
    began, (idle_before, all_before) = pool.now(), host_ticks()
    pool.sleep(70)
    idle_after, all_after = host_ticks()
    return {"utilisation": pool.cores("", began, pool.now()) / FEW_CORES,
            "host_busy": 1 - (idle_after - idle_before) / max(1, all_after - all_before)}


SCENARIOS: dict[str, tuple[Callable[[Pool, random.Random], Figures], str]] = {
    "latency": (latency, ""),
    "quota": (quota, "GROUP_NAMES = small, mid\nGROUP_QUOTA_small = 12\nGROUP_QUOTA_mid = 28\n"),
    "newcomer": (newcomer, ""),
    "multicore": (multicore, HALVES),
    "reserving": (partial(multicore, begin=300, end=600), f"{HALVES}CLAIM_WORKLIFE = 60\nRESERVATION_DELAY = 0\n"),
    "idle": (idle, ""),
    **{f"short-{seconds}-{worklife}": (partial(short_jobs, seconds=seconds),
                                       f"NUM_CPUS = {FEW_CORES}\nCLAIM_WORKLIFE = {worklife}\n")
       for seconds in JOB_SECONDS for worklife in WORKLIVES},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", choices=SCENARIOS)
    parser.add_argument("negotiator", choices=NEGOTIATORS)
    parser.add_argument("--ballast", action="store_true")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", action="store_true", help="leave the pool's logs")
    parser.add_argument("--model", metavar="VERSION", help="simulate a pool of this version of HTCondor")
    options = parser.parse_args()
    scenario, settings = SCENARIOS[options.scenario]
    settings, haggle = SETTINGS[options.negotiator] + settings, not options.negotiator.startswith("htcondor")
    if options.model:
        with tempfile.TemporaryDirectory() as folder:
            model = ModelPool(Path(folder), settings, haggle, options.model)
            print(json.dumps(scenario(model, random.Random(options.seed))))
        return
    with running_pool(settings, haggle, "DEFRAG" * (options.negotiator == "htcondor-defrag"), options.keep) as manager:
        pool = DaemonPool(manager)
        if options.ballast:
            pool.add_ballast()
        print(json.dumps(scenario(pool, random.Random(options.seed))))


if __name__ == "__main__":
    main()
