"""What the generated pools share. Their ads are as wide as a real pool's."""

import random
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

Ad = dict[str, object]
T = TypeVar("T")

NOW = 1798790000
FITS = ("(MY.Cpus > 0 && TARGET.RequestCpus <= MY.Cpus && MY.Memory > 0 && TARGET.RequestMemory <= MY.Memory"
        " && MY.Disk > 0 && TARGET.RequestDisk <= MY.Disk && (TARGET.RequestGPUs =?= undefined"
        " || MY.GPUs >= TARGET.RequestGPUs))")
BASICS = ('(TARGET.Arch == "X86_64") && (TARGET.OpSys == "LINUX") && (TARGET.Disk >= RequestDisk)'
          " && (TARGET.Memory >= RequestMemory) && (TARGET.Cpus >= RequestCpus) && (TARGET.HasFileTransfer)")


def quoted(text: object) -> str:
    return f'"{text}"'


class Workload:
    """Shared parts. A subclass gives config(), slots() and jobs()."""

    users = 150
    now = NOW
    groups: list[str] = []

    def __init__(self, seed: int, scale: float) -> None:
        self.random = random.Random(seed)
        self.scale = scale
        self.serial = 0
        self.people = [(f"user{n:03}", self.pick(*self.groups) if self.groups else "") for n in range(self.users)]

    def scaled(self, count: int) -> range:
        return range(max(1, round(count * self.scale)))

    def pick(self, *choices: T) -> T:
        return self.random.choice(choices)

    def padding(self, constant: int, shared: int, unique: int, key: object) -> Ad:
        """Attributes no policy reads: the same everywhere, the same per machine or cluster, and unique."""
        return {**{f"PlatformFeature{n}": ("true", '"x86_64-v3"', "0", "10 * 60")[n % 4] for n in range(constant)},
                **{f"Detail{n}": quoted(f"/var/lib/pool/{key}/{n}") for n in range(shared)},
                **{f"RecentCounter{n}": NOW - self.random.randrange(10**6) for n in range(unique)}}

    def slot(self, host: str, name: str, **attributes: object) -> Ad:
        self.serial += 1
        return {"MyType": '"Machine"', "Name": quoted(f"{name}@{host}"), "Machine": quoted(host), "SlotID": 1,
                "Serial": self.serial, "Arch": '"X86_64"', "OpSys": '"LINUX"', "HasFileTransfer": "true",
                "State": '"Unclaimed"', "Activity": '"Idle"', "GPUs": 0, "Rank": 0.0, "CurrentRank": 0.0,
                "SlotWeight": "Cpus", "MyCurrentTime": NOW, "Start": "true", "WithinResourceLimits": FITS,
                "Requirements": "START && (WithinResourceLimits)", **attributes, **self.padding(100, 15, 20, host)}

    def claim(self) -> Ad:
        user, group = self.random.choice(self.people)
        return {"State": '"Claimed"', "Activity": '"Busy"', "RemoteUser": quoted(f"{user}@example.org"),
                "RemoteOwner": quoted(f"{user}@example.org"), "TotalJobRunTime": self.random.randrange(86400),
                **({"AccountingGroup": quoted(f"{group}.{user}@example.org")} if group else {})}

    def machine(self, host: str, cpus: int, memory: int, busy: float, **attributes: object) -> Iterator[Ad]:
        """A partitionable slot and the dynamic slots already cut from it."""
        disk, child = self.random.randrange(10**8, 10**9), 0
        keep = cpus - min(cpus, round(cpus * self.random.uniform(2 * busy - 1, 1.0)))
        while cpus > keep:
            size = min(self.pick(1, 2, 4, 8, 8), cpus - keep)
            cpus, memory, child = cpus - size, memory - 2048 * size, child + 1
            yield self.slot(host, f"slot1_{child}", DynamicSlot="true", Cpus=size, Memory=2048 * size, Disk=2**21,
                            **attributes | {"GPUs": 0} | self.claim())
        yield self.slot(host, "slot1", PartitionableSlot="true", Cpus=cpus, Memory=memory, Disk=disk,
                        MachineResources='"Cpus Memory Disk Swap GPUs"', **attributes)

    def owner(self) -> tuple[str, str]:
        """A user and group. A few users submit most of the clusters."""
        return self.people[int(self.random.paretovariate(0.4)) % self.users]

    def cluster(self, number: int, size: int, **attributes: object) -> Iterator[Ad]:
        user, group = self.owner()
        common = {"MyType": '"Job"', "ClusterId": number + 1, "Owner": quoted(user), "JobStatus": 1, "JobPrio": 0,
                  "User": quoted(f"{user}@example.org"), "RequestCpus": 1, "Rank": 0.0, "Requirements": BASICS,
                  "RequestDisk": self.pick(10**5, 10**6, 5 * 10**6, 2 * 10**7),
                  **({"AccountingGroup": quoted(f"{group}.{user}")} if group else {}),
                  **attributes, **self.padding(45, 12, 2, number)}
        for proc in range(size):
            yield common | {"ProcId": proc, "Args": quoted(f"--part {proc}"), "Out": quoted(f"out/{number}.{proc}")}

    def cluster_size(self, mean: int) -> int:
        return 1 + int(self.random.expovariate(1 / (mean - 1)))

    def accounts(self) -> Iterator[Ad]:
        for user, group in self.people:
            yield {"Name": quoted(f"{group}.{user}@example.org".lstrip(".")), "PriorityFactor": 1000.0,
                   "Priority": round(500 + self.random.lognormvariate(10, 1.5), 3)}

    def config(self) -> Ad:
        return {"NEGOTIATOR_POST_JOB_RANK": "Serial", "NEGOTIATOR_CONSIDER_PREEMPTION": "false"}

    def slots(self) -> Iterator[Ad]:
        raise NotImplementedError

    def jobs(self) -> Iterator[Ad]:
        raise NotImplementedError

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        write_ads(folder / "config", [self.config()])
        write_ads(folder / "userprio.ads", self.accounts())
        write_ads(folder / "slots.ads", self.slots())
        write_ads(folder / "jobs.ads", self.jobs())
        # Last, so that it marks a complete folder.
        (folder / "now").write_text(f"{self.now}\n")


def write_ads(path: Path, ads: Iterable[Ad]) -> None:
    with path.open("w") as file:
        for ad in ads:
            file.write("".join([f"{name} = {value}\n" for name, value in ad.items()]) + "\n")
