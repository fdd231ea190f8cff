#!/usr/bin/env python3
"""Writes the plain pool under one policy, or under several joined by +, into a folder."""

import argparse
from collections.abc import Callable
from pathlib import Path

from policy_pool import DAY, PolicyPool
from workload_base import NOW, quoted

Policy = Callable[[PolicyPool], None]
POLICIES: dict[str, Policy] = {}
# These make every job differ from every other, whatever else the policy is.
SIZES = ("permem", "memusage")
NO_PRE_RANK = {"NEGOTIATOR_PRE_JOB_RANK": 0}


def policy(apply: Policy) -> Policy:
    POLICIES[apply.__name__] = apply
    return apply


def every_machine(pool: PolicyPool, **attributes: object) -> None:
    pool.to_machine.append(lambda _: attributes)


def every_cluster(pool: PolicyPool, **attributes: object) -> None:
    pool.to_cluster.append(lambda _: attributes)


def add_groups(pool: PolicyPool, count: int) -> None:
    parents = [f"g{number}" for number in range(max(1, count // 20))]
    pool.groups = [f"{parents[number % len(parents)]}.s{number}" for number in range(count)]
    pool.users = 3 * count
    pool.config |= {"GROUP_NAMES": ", ".join(parents + pool.groups), "GROUP_ACCEPT_SURPLUS": "true"}
    pool.config |= {f"GROUP_QUOTA_DYNAMIC_{name}": round(0.999 / len(parents), 6) for name in parents}
    pool.config |= {f"GROUP_QUOTA_DYNAMIC_{name}": 0.049 for name in pool.groups}


def resize_clusters(pool: PolicyPool, size: int) -> None:
    pool.clusters, pool.cluster_size = max(1, pool.clusters * pool.cluster_size // size), size


def make_gangs(pool: PolicyPool, **attributes: object) -> None:
    pool.to_cluster.append(lambda cluster: {"GangName": quoted(f"g{cluster}")} | attributes)


def limit_starts(pool: PolicyPool, count: int, per: str) -> None:
    pool.config |= {"START_LIMIT_NAMES": "a", "START_LIMIT_a_COUNT": count, "START_LIMIT_a_WINDOW": 60,
                    "START_LIMIT_a_PER": per}


@policy
def base(pool: PolicyPool) -> None:
    """No policy."""


@policy
def permem(pool: PolicyPool) -> None:
    """Each job asks for its own memory and disk."""
    pool.to_job.append(lambda *_: {"RequestMemory": pool.below(500, 30000), "RequestDisk": pool.below(10**5, 10**7)})


@policy
def memusage(pool: PolicyPool) -> None:
    """HTCondor's stock RequestMemory, which follows what each job has used."""
    pool.to_job.append(lambda *_: {
        "ResidentSetSize": pool.below(10**5, 10**7), "MemoryUsage": "((ResidentSetSize + 1023) / 1024)",
        "ImageSize": pool.below(10**6), "DiskUsage": pool.below(10**6), "RequestDisk": "DiskUsage",
        "RequestMemory": "ifThenElse(MemoryUsage =!= undefined, MemoryUsage, (ImageSize + 1023) / 1024)"})


@policy
def lasthost(pool: PolicyPool) -> None:
    """Each job avoids its last slot."""
    pool.to_job.append(lambda *_: {"LastRemoteHost": quoted(f"slot1@{pool.host()}"),
                                   "Requirements": "TARGET.Name =!= LastRemoteHost"})


@policy
def lastmachines(pool: PolicyPool) -> None:
    """Each job avoids its last three machines."""
    names = [f"MachineAttrMachine{number}" for number in range(3)]
    pool.to_job.append(lambda *_: {name: pool.hosts(1) for name in names}
                       | {"Requirements": " && ".join(f"TARGET.Machine =!= {name}" for name in names)})


@policy
def lastsplit(pool: PolicyPool) -> None:
    """Each job avoids the machine of its last slot."""
    pool.to_job.append(lambda *_: {"LastRemoteHost": quoted(f"slot1@{pool.host()}"),
                                   "Requirements": "TARGET.Machine =!= splitSlotName(LastRemoteHost)[1]"})


@policy
def blacklist(pool: PolicyPool) -> None:
    """Each cluster avoids 20 machines."""
    pool.to_cluster.append(lambda _: {"Bad": pool.hosts(20), "Requirements": "!stringListMember(TARGET.Machine, Bad)"})


@policy
def whitelist(pool: PolicyPool) -> None:
    """Each cluster needs one of 20 machines."""
    pool.to_cluster.append(lambda _: {"Good": pool.hosts(20), "Requirements": "stringListMember(TARGET.Machine, Good)"})


@policy
def whitelist_job(pool: PolicyPool) -> None:
    """Each job needs one of three machines."""
    pool.to_job.append(lambda *_: {"DataHosts": pool.hosts(3),
                                   "Requirements": "stringListMember(TARGET.Machine, DataHosts)"})


@policy
def pinned(pool: PolicyPool) -> None:
    """Each job names its machine."""
    pool.to_job.append(lambda *_: {"Requirements": f"TARGET.Machine == {pool.hosts(1)}"})


@policy
def hostregexp(pool: PolicyPool) -> None:
    """Each cluster has a pattern for its machines' names."""
    tens = max(1, pool.machines // 10)
    pool.to_cluster.append(lambda _: {"Requirements": f'regexp("^node0*{pool.below(tens)}[0-9][.]", TARGET.Machine)'})


@policy
def locality(pool: PolicyPool) -> None:
    """Each job prefers three machines."""
    pool.config |= NO_PRE_RANK
    pool.to_job.append(lambda *_: {"DataHosts": pool.hosts(3), "Rank": "stringListMember(TARGET.Machine, DataHosts)"})


@policy
def ranklast(pool: PolicyPool) -> None:
    """Each job prefers its last machine."""
    pool.config |= NO_PRE_RANK
    pool.to_job.append(lambda *_: {"LastHost": pool.hosts(1), "Rank": "TARGET.Machine =?= LastHost"})


@policy
def datasets(pool: PolicyPool) -> None:
    """Each cluster needs a data set, and each machine lists 100."""
    def some(count: int) -> str:
        return quoted(",".join(f"ds{pool.below(5 * pool.clusters)}" for _ in range(count)))

    pool.to_machine.append(lambda _: {"Cached": some(100)})
    pool.to_cluster.append(lambda _: {"Dataset": some(1), "Requirements": "stringListMember(Dataset, TARGET.Cached)"})


@policy
def evalname(pool: PolicyPool) -> None:
    """Each cluster needs an application, and works out the attribute's name with eval()."""
    pool.to_machine.append(lambda _: {f"HasApp{pool.below(20)}": "true" for _ in range(5)})
    pool.to_cluster.append(lambda _: {"App": quoted(f"App{pool.below(20)}"),
                                      "Requirements": 'eval(strcat("TARGET.Has", App)) =?= true'})


@policy
def evaltext(pool: PolicyPool) -> None:
    """Each cluster has a clause as text, which few machines meet."""
    pool.to_cluster.append(lambda _: {"Wish": quoted(f"TARGET.KFlops > {pool.below(2900000, 3000000)}"),
                                      "Requirements": "eval(Wish)"})


@policy
def kflops(pool: PolicyPool) -> None:
    """Unlike jobs rank by speed and free memory."""
    permem(pool)
    pool.config |= NO_PRE_RANK
    every_cluster(pool, Rank="TARGET.KFlops / 1000 + TARGET.Memory")


@policy
def bestfit(pool: PolicyPool) -> None:
    """Unlike jobs go where they leave the least memory."""
    permem(pool)
    pool.config["NEGOTIATOR_PRE_JOB_RANK"] = "-(MY.Memory - TARGET.RequestMemory)"


@policy
def timestart(pool: PolicyPool) -> None:
    """START compares each job's run time with the machine's time left."""
    pool.to_machine.append(lambda _: {
        "Retire": NOW + pool.below(2 * DAY),
        "Start": "time() + TARGET.MaxRuntime < Retire && (time() - TARGET.QDate > 600 || LoadAvg < 10)"})
    pool.to_job.append(lambda *_: {"MaxRuntime": pool.below(2 * DAY), "QDate": NOW - pool.below(DAY)})


@policy
def random_post(pool: PolicyPool) -> None:
    """The pool's only rank is random."""
    pool.config |= NO_PRE_RANK
    random_post_only(pool)


@policy
def random_post_only(pool: PolicyPool) -> None:
    """Ties are broken at random."""
    pool.config["NEGOTIATOR_POST_JOB_RANK"] = "random(1000)"


@policy
def random_rank(pool: PolicyPool) -> None:
    """Jobs rank at random."""
    every_cluster(pool, Rank="random()")


@policy
def random_start(pool: PolicyPool) -> None:
    """START refuses one job in ten."""
    every_machine(pool, Start="random(100) < 90")


@policy
def usermap(pool: PolicyPool) -> None:
    """START looks 3,000 users up in a map."""
    pool.users = max(20, pool.scaled(3000))
    pool.config["NEGOTIATOR_CLASSAD_USER_MAP_NAMES"] = "G"
    lines = "".join(f"* u{user} lab{user % 50},lab{pool.below(50)}\n" for user in range(pool.users))
    pool.more_config += f"CLASSAD_USER_MAPDATA_G @=end\n{lines}@end\n"
    pool.to_machine.append(lambda machine: {"Lab": quoted(f"lab{machine % 50}"),
                                            "Start": 'userMap("G", TARGET.Owner, MY.Lab) =?= MY.Lab'})


@policy
def jobregexp(pool: PolicyPool) -> None:
    """START has patterns for each job's folder and arguments."""
    pool.to_machine.append(lambda machine: {
        "Start": f'regexp("^/home/u{machine % 15}", TARGET.Iwd) || regexp("short", TARGET.Args)'})
    pool.to_job.append(lambda cluster, proc: {"Iwd": quoted(f"/home/u{cluster % 150}/run{cluster}/{proc}"),
                                              "Args": quoted(f"--part {proc} {pool.choice(('short', 'long'))}")})


@policy
def slotregexp(pool: PolicyPool) -> None:
    """One machine's START has a pattern that backtracks on ordinary arguments."""
    pool.to_machine.append(lambda machine: {} if machine else {"Start": 'regexp("^([a-z0-9-]+ ?)*$", TARGET.Args)',
                                                               "Rank": 1})
    pool.to_job.append(lambda cluster, proc: {
        "Args": quoted(f"--input run{cluster} --part {proc} --output results/{proc}.txt")})


@policy
def slotcycle(pool: PolicyPool) -> None:
    """A tenth of the machines have a START that refers to itself."""
    permem(pool)
    pool.to_machine.append(lambda machine: {} if machine % 10 else {"Start": "Start && TARGET.RequestCpus > 0"})


@policy
def jobcycle(pool: PolicyPool) -> None:
    """A tenth of the clusters have a request that refers to itself."""
    pool.to_cluster.append(lambda cluster: {} if cluster % 10 else {"RequestMemory": "RequestMemory * 2"})


@policy
def hetero(pool: PolicyPool) -> None:
    """Each machine has its own START, and an attribute of its own."""
    pool.to_machine.append(lambda machine: {
        f"HasThing{pool.below(pool.machines)}": "true",
        "Start": f'TARGET.Owner == "u{pool.below(150)}" || TARGET.Project{machine} =?= true'
                 f" || TARGET.RequestMemory < {pool.below(500, 9000)}"})


@policy
def owners(pool: PolicyPool) -> None:
    """Each machine prefers three users, who may preempt on it."""
    pool.to_machine.append(lambda _: {"Rank": f'(TARGET.Owner == "u{pool.below(150)}") * 10 + stringListMember('
                                              f'TARGET.Owner, "u{pool.below(150)},u{pool.below(150)}")'})


@policy
def wholenode(pool: PolicyPool) -> None:
    """Requests depend on the machine."""
    pool.to_cluster.append(lambda _: {"RequestCpus": "ifThenElse(TARGET.Cpus > 8, 8, TARGET.Cpus)",
                                      "RequestMemory": f"RequestCpus * {pool.below(500, 4000)}"})


@policy
def jobprio(pool: PolicyPool) -> None:
    """Each job has its own priority."""
    pool.to_job.append(lambda *_: {"JobPrio": pool.below(1000)})


@policy
def static(pool: PolicyPool) -> None:
    """Static slots of one core."""
    pool.is_static, pool.machines = True, max(1, pool.machines // 3)


@policy
def halfempty(pool: PolicyPool) -> None:
    """Few jobs wait, and the pool is half empty."""
    pool.lists_running_jobs, pool.busy, pool.clusters = True, 0.5, max(1, pool.clusters // 100)


@policy
def queued(pool: PolicyPool) -> None:
    """A backlog: a small empty pool, and many times the jobs that it holds."""
    pool.machines, pool.busy = max(1, pool.machines // 20), 0
    pool.to_job.append(lambda *_: {"RemoteWallClockTime": pool.below(600, 7200), "QDate": NOW})


@policy
def preempt(pool: PolicyPool) -> None:
    """A full pool, with preemption by priority after an hour."""
    pool.busy = 0.98
    pool.config["PREEMPTION_REQUIREMENTS"] = ("time() - EnteredCurrentState > 3600"
                                              " && RemoteUserPrio > TARGET.SubmitterUserPrio * 1.2")


@policy
def preempt_inuse(pool: PolicyPool) -> None:
    """Preemption by what the two users hold."""
    pool.busy = 0.98
    pool.config["PREEMPTION_REQUIREMENTS"] = "RemoteUserResourcesInUse > SubmitterUserResourcesInUse + 10"


@policy
def preempt_groups(pool: PolicyPool) -> None:
    """Preemption by what the two groups hold."""
    pool.busy = 0.98
    add_groups(pool, 40)
    pool.config["PREEMPTION_REQUIREMENTS"] = ("(SubmitterGroupResourcesInUse < SubmitterGroupQuota)"
                                              " && (RemoteGroupResourcesInUse > RemoteGroupQuota)")


@policy
def pslot_knob(pool: PolicyPool) -> None:
    """Preemption within partitionable slots is allowed, and nothing satisfies it."""
    pool.busy = 0.98
    pool.config["ALLOW_PSLOT_PREEMPTION"] = "true"
    every_cluster(pool, WantPslotPreemption="true")


@policy
def pslot(pool: PolicyPool) -> None:
    """Preemption by priority within partitionable slots."""
    preempt(pool)
    pslot_knob(pool)


@policy
def submitters(pool: PolicyPool) -> None:
    """5,000 submitters."""
    pool.users = pool.scaled(5000)
    resize_clusters(pool, 5)


@policy
def groups1000(pool: PolicyPool) -> None:
    """1,000 groups that take surplus."""
    add_groups(pool, pool.scaled(1000))
    resize_clusters(pool, 5)


@policy
def groups_regroup(pool: PolicyPool) -> None:
    """1,000 groups with GROUP_AUTOREGROUP."""
    groups1000(pool)
    pool.config["GROUP_AUTOREGROUP"] = "true"


@policy
def groups_rr(pool: PolicyPool) -> None:
    """1,000 groups that take one core each in turn."""
    groups1000(pool)
    pool.config["GROUP_QUOTA_ROUND_ROBIN_RATE"] = 1


@policy
def biggang(pool: PolicyPool) -> None:
    """Two gangs of 25,000 jobs, on an empty pool."""
    pool.busy, pool.clusters, pool.cluster_size = 0, 2, pool.scaled(25000)
    make_gangs(pool, RequestCpus=2, RequestMemory=1000)


@policy
def gang_toobig(pool: PolicyPool) -> None:
    """Ten gangs that the pool has no room for."""
    pool.clusters, pool.cluster_size = 10, pool.scaled(5000)
    make_gangs(pool, RequestCpus=4)


@policy
def gangs_full(pool: PolicyPool) -> None:
    """Gangs of 250, on a nearly full pool."""
    pool.busy = 0.9
    resize_clusters(pool, 250)
    make_gangs(pool)


@policy
def gangs_rack(pool: PolicyPool) -> None:
    """Gangs of 100, each within a rack."""
    resize_clusters(pool, 100)
    make_gangs(pool, GangKey='"Rack"')


@policy
def gangs_machine(pool: PolicyPool) -> None:
    """Gangs of 25, each within a machine."""
    make_gangs(pool, GangKey='"Machine"', RequestCpus=1, RequestMemory=1000)


@policy
def gangs_reserve(pool: PolicyPool) -> None:
    """Gangs within racks, with reservations."""
    gangs_rack(pool)
    pool.lists_running_jobs = True
    pool.config["RESERVATION_DELAY"] = 3600


@policy
def reserve(pool: PolicyPool) -> None:
    """Reservations for large jobs."""
    pool.lists_running_jobs, pool.busy = True, 0.95
    pool.config["RESERVATION_DELAY"] = 3600
    pool.to_cluster.append(lambda _: {"RequestCpus": pool.choice((1, 8, 16, 32))})


@policy
def anti_cluster(pool: PolicyPool) -> None:
    """No two jobs of a cluster share a machine."""
    pool.lists_running_jobs = True
    every_cluster(pool, AntiAffinity="TARGET.ClusterId == MY.ClusterId")


@policy
def anti_app(pool: PolicyPool) -> None:
    """No two jobs of an application share a machine, running jobs included."""
    def app(number: int) -> dict[str, object]:
        return {"App": quoted(f"a{number}"), "AntiAffinity": f'TARGET.App == "a{number}"'}

    pool.lists_running_jobs = True
    pool.to_running_job.append(lambda: app(pool.below(pool.clusters)))
    pool.to_cluster.append(app)


@policy
def anti_shard(pool: PolicyPool) -> None:
    """Each three jobs keep apart."""
    pool.lists_running_jobs = True
    pool.to_job.append(lambda cluster, proc: {"Shard": 10 * cluster + proc // 3,
                                              "AntiAffinity": "TARGET.Shard == MY.Shard"})


@policy
def anti_owner(pool: PolicyPool) -> None:
    """A quarter of the clusters share a machine with no other owner."""
    pool.lists_running_jobs = True
    pool.to_cluster.append(lambda cluster: {} if cluster % 4 else {"AntiAffinity": "TARGET.Owner != MY.Owner"})


@policy
def anti_mem(pool: PolicyPool) -> None:
    """No two large jobs share a machine."""
    pool.lists_running_jobs = True
    permem(pool)
    every_cluster(pool, AntiAffinity="TARGET.RequestMemory + MY.RequestMemory > 50000")


@policy
def affinity_app(pool: PolicyPool) -> None:
    """Jobs go where their application runs."""
    pool.lists_running_jobs = True
    pool.to_running_job.append(lambda: {"App": quoted(f"a{pool.below(pool.clusters)}")})
    pool.to_cluster.append(lambda cluster: {"Affinity": f'TARGET.App == "a{cluster}"'})


@policy
def limits(pool: PolicyPool) -> None:
    """Each job has two of 12,000 concurrency limits."""
    pool.config["CONCURRENCY_LIMIT_DEFAULT"] = 5
    pool.to_job.append(lambda cluster, _: {
        "ConcurrencyLimits": quoted(f"file{pool.below(5 * pool.clusters)}, user{cluster}:0.2")})


@policy
def limits_expr(pool: PolicyPool) -> None:
    """A concurrency limit for each rack."""
    pool.config["CONCURRENCY_LIMIT_DEFAULT"] = 100
    every_cluster(pool, ConcurrencyLimits='strcat("switch_", TARGET.Rack)')


@policy
def startlimit_machine(pool: PolicyPool) -> None:
    """Two starts a minute on each machine."""
    limit_starts(pool, 2, "TARGET.Machine")


@policy
def startlimit_site(pool: PolicyPool) -> None:
    """20 starts a minute in each rack."""
    limit_starts(pool, 20, "TARGET.Rack")


@policy
def maxjobs(pool: PolicyPool) -> None:
    """Eight jobs on each machine."""
    every_machine(pool, MaxJobs=8)


@policy
def loadadjust(pool: PolicyPool) -> None:
    """Each start adds to the load that START and the rank read."""
    pool.config |= {"JOB_LOAD_ADJUSTMENT": "0.5 * MY.RequestCpus", "NEGOTIATOR_PRE_JOB_RANK": "-AdjustedLoadAvg"}
    every_machine(pool, Start="AdjustedLoadAvg < 20")


@policy
def oneper_many(pool: PolicyPool) -> None:
    """20 jobs that each run once on every machine."""
    pool.busy, pool.clusters, pool.cluster_size = 0, 20, 1
    every_cluster(pool, OnePerMachine="true", RequestCpus=1, RequestMemory=100)


@policy
def threads(pool: PolicyPool) -> None:
    """Thread placement, on an empty pool."""
    pool.busy = 0
    every_machine(pool, CpuTopology="{" + ",".join(f"{{{core},{core + 16}}}" for core in range(16)) + "}")
    pool.to_cluster.append(lambda _: {"CpuPlacement": quoted(pool.choice(("pack", "scatter", "exclusive")))})


def write_pool(names: str, folder: Path, scale: float) -> None:
    pool = PolicyPool(scale)
    for name in names.split("+"):
        POLICIES[name](pool)
    pool.write(folder)


def main() -> None:
    summaries = "\n".join(f"  {name:19} {apply.__doc__}" for name, apply in POLICIES.items())
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"policies:\n{summaries}",
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", metavar="NAME[+NAME]")
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the numbers of machines and clusters")
    options = parser.parse_args()
    for name in set(options.names.split("+")) - set(POLICIES):
        parser.error(f"no policy '{name}'")
    write_pool(options.names, options.folder, options.scale)


if __name__ == "__main__":
    main()
