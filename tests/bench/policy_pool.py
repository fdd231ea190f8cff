"""A plain pool that policies change: at scale 1, 2,000 machines that are three quarters busy, and 50,000 idle jobs."""

import random
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from workload_base import NOW, Ad, quoted, write_ads

BASICS = ('(TARGET.Arch == "X86_64") && (TARGET.OpSys == "LINUX") && (TARGET.Disk >= RequestDisk)'
          " && (TARGET.Memory >= RequestMemory) && (TARGET.Cpus >= RequestCpus)")
DAY = 86400
CORES, MEMORY = 32, 131072
FIRST_RUNNING_CLUSTER = 10**6


def changed(ad: Ad, changes: Sequence[Callable[..., Ad]], *numbers: int) -> Ad:
    """A change's Requirements are added to the ad's, so that policies combine."""
    for change in changes:
        more = change(*numbers)
        if "Requirements" in more:
            more = more | {"Requirements": f"({more['Requirements']}) && {ad['Requirements']}"}
        ad = ad | more
    return ad


class PolicyPool:
    def __init__(self, scale: float) -> None:
        self.random = random.Random(1)
        self.below, self.choice = self.random.randrange, self.random.choice
        self.scale = scale
        self.machines, self.clusters = max(2, self.scaled(2000)), self.scaled(2000)
        self.cluster_size, self.users, self.busy = 25, 150, 0.75
        self.is_static = self.lists_running_jobs = False
        self.groups: list[str] = []
        self.config: Ad = {}
        self.more_config = ""
        # Each gives attributes to add, by the number of the machine, of the cluster, or of the cluster and job.
        self.to_machine: list[Callable[[int], Ad]] = []
        self.to_cluster: list[Callable[[int], Ad]] = []
        self.to_job: list[Callable[[int, int], Ad]] = []
        self.to_running_job: list[Callable[[], Ad]] = []
        self.running: list[Ad] = []

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def host(self, number: int | None = None) -> str:
        return f"node{self.below(self.machines) if number is None else number:05}.example.org"

    def hosts(self, count: int) -> str:
        return quoted(",".join(self.host() for _ in range(count)))

    def account(self, user: int) -> str:
        return f"{self.groups[user % len(self.groups)]}.u{user}" if self.groups else f"u{user}"

    def claimed_slot(self, machine: Ad, name: str, cpus: int) -> Ad:
        user, cluster = self.below(self.users), FIRST_RUNNING_CLUSTER + len(self.running)
        self.running.append(changed({
            "MyType": '"Job"', "ClusterId": cluster, "ProcId": 0, "Owner": quoted(f"u{user}"),
            "User": quoted(f"u{user}@x.org"), "JobStatus": 2, "RemoteHost": quoted(name), "RequestCpus": cpus,
            "RequestMemory": 2048 * cpus, "RequestDisk": 10**6, "Requirements": BASICS, "QDate": NOW - 9000,
            "RemoteWallClockTime": 3600}, self.to_running_job))
        return machine | {
            "Name": quoted(name), "Cpus": cpus, "Memory": 2048 * cpus, "Disk": 2**21, "State": '"Claimed"',
            "Activity": '"Busy"', "JobId": quoted(f"{cluster}.0"), "RemoteUser": quoted(f"u{user}@x.org"),
            "RemoteOwner": quoted(f"u{user}@x.org"), "TotalJobRunTime": self.below(DAY),
            "JobStart": NOW - self.below(DAY), "EnteredCurrentState": NOW - self.below(DAY),
            **({} if self.is_static else {"DynamicSlot": "true"}),
            **({"AccountingGroup": quoted(f"{self.account(user)}@x.org")} if self.groups else {})}

    def slots_of(self, number: int) -> Iterator[Ad]:
        host = self.host(number)
        machine = changed({
            "MyType": '"Machine"', "Machine": quoted(host), "Arch": '"X86_64"', "OpSys": '"LINUX"', "SlotID": 1,
            "Rack": quoted(f"r{number // 40}"), "KFlops": self.below(10**6, 3 * 10**6),
            "Mips": self.below(20000, 40000), "LoadAvg": round(self.random.random() * 30, 2), "TotalCpus": CORES,
            "TotalMemory": MEMORY, "Rank": 0.0, "CurrentRank": 0.0, "SlotWeight": "Cpus", "Start": "true",
            "Requirements": "START"}, self.to_machine, number)
        busy = min(CORES, round(CORES * self.random.uniform(2 * self.busy - 1, 1))) if self.busy else 0
        used = children = 0
        while used < busy:
            cpus = 1 if self.is_static else min(self.choice((1, 1, 2, 4, 8)), busy - used)
            used, children = used + cpus, children + 1
            yield self.claimed_slot(machine, f"slot{'' if self.is_static else '1_'}{children}@{host}", cpus)
        free = machine | {"State": '"Unclaimed"', "Activity": '"Idle"', "Disk": self.below(10**8, 10**9),
                          "EnteredCurrentState": NOW - self.below(DAY)}
        if self.is_static:
            for core in range(used, CORES):
                yield free | {"Name": quoted(f"slot{core + 1}@{host}"), "Cpus": 1, "Memory": 4096}
        else:
            yield free | {"Name": quoted(f"slot1@{host}"), "PartitionableSlot": "true", "Cpus": CORES - used,
                          "Memory": MEMORY - 2048 * used, "MachineResources": '"Cpus Memory Disk Swap"',
                          "TotalSlotCpus": CORES, "TotalSlotMemory": MEMORY}

    def jobs(self) -> Iterator[Ad]:
        if self.lists_running_jobs:
            yield from self.running
        for number in range(self.clusters):
            user, cpus = self.below(self.users), 1 if self.is_static else self.choice((1, 1, 1, 2, 4, 8))
            cluster = changed({
                "MyType": '"Job"', "ClusterId": number + 1, "Owner": quoted(f"u{user}"),
                "User": quoted(f"u{user}@x.org"), "JobStatus": 1, "QDate": NOW - self.below(DAY), "RequestCpus": cpus,
                "RequestMemory": cpus * 256 * self.below(2, 8 if self.is_static else 20), "RequestDisk": 10**6,
                "Rank": 0.0, "Requirements": BASICS, "RemoteWallClockTime": self.below(600, 7200),
                **({"AccountingGroup": quoted(self.account(user))} if self.groups else {})}, self.to_cluster, number)
            for proc in range(self.cluster_size):
                yield changed(cluster | {"ProcId": proc}, self.to_job, number, proc)

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        write_ads(folder / "slots.ads", (slot for number in range(self.machines) for slot in self.slots_of(number)))
        write_ads(folder / "jobs.ads", self.jobs())
        write_ads(folder / "userprio.ads", (
            {"Name": quoted(f"{self.account(user)}@x.org"), "PriorityFactor": 1000.0,
             "Priority": round(500 + self.random.lognormvariate(10, 1.5), 3)} for user in range(self.users)))
        (folder / "config").write_text("".join(f"{knob} = {value}\n" for knob, value in self.config.items())
                                       + self.more_config)
        (folder / "now").write_text(f"{NOW}\n")
