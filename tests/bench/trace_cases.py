#!/usr/bin/env python3
"""Writes the five pools, with their histories, on which schedules are compared.

openb, gpuspec  One node in 16 of an Alibaba GPU cluster, with its pods resampled. In gpuspec a third of the pods that
                use GPUs name the models that they accept. The trace is from Weng et al., "Beware of Fragmentation",
                USENIX ATC 2023.
cerit           The machines and jobs of CERIT-SC in 2013, from the Alea simulator's data. It has no seed.
sites           Made up: twelve sites, and half of the users bound to a few of them.
hetero          Made up: standard, high-memory and GPU nodes.

The first three need the traces, which are no part of the project, in $HAGGLE_SHARED/traces.
"""

import argparse
import csv
import math
import random
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ad_files import SHARED

TRACES = SHARED / "traces"
NOW, DAY, GIB = 1704067200, 86400, 1024
LONGEST_RUN = 43200


class Machine(NamedTuple):
    kind: str  # its site, cluster or model of GPU
    cpus: int
    memory: int
    gpus: int


class Job(NamedTuple):
    run: float
    user: str
    cpus: int
    memory: int
    gpus: int
    kinds: tuple[str, ...]  # of the machines that it accepts; all, if there is none

    def fits(self, machines: Iterable[Machine]) -> bool:
        return any(self.cpus <= machine.cpus and self.memory <= machine.memory and self.gpus <= machine.gpus
                   and (not self.kinds or machine.kind in self.kinds) for machine in machines)


History = list[tuple[float, Job]]  # each with the time of its arrival
Case = tuple[list[Machine], History]


def arrivals(rng: random.Random, draw: Callable[[], list[Job]], resource: str, machines: Sequence[Machine], load: float,
             days: float) -> History:
    """Draws clusters until they ask for that part of the pool's resource: over those days, or at once if none."""
    clusters, wanted = [], load * sum(getattr(machine, resource) for machine in machines) * (days * DAY or 1)
    while wanted > 0:
        cluster = draw()
        wanted -= sum(getattr(job, resource) * (job.run if days else 1) for job in cluster)
        clusters.append((rng.uniform(0, days * DAY), cluster))
    return [(time, job) for time, cluster in sorted(clusters, key=lambda pair: pair[0]) for job in cluster]


def read_table(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader((TRACES / name).read_text().splitlines()))


def alibaba(pod_list: str, rng: random.Random, load: float, days: float, every: int = 16) -> Case:
    """As recorded the pods use 1% of the GPUs. Shares of a GPU or core are rounded up, and a shape has one user."""
    machines = sorted(Machine(node["model"] or "cpu", int(node["cpu_milli"]) // 1000, int(node["memory_mib"]),
                              int(node["gpu"])) for node in read_table("openb_node_list_all_node.csv"))[::every]
    kinds, pods = set(machines), []
    for pod in read_table(f"openb_pod_list_{pod_list}.csv"):
        shape = (max(1, math.ceil(int(pod["cpu_milli"]) / 1000)), max(128, int(pod["memory_mib"])), int(pod["num_gpu"]),
                 tuple(sorted(set(filter(None, pod.get("gpu_spec", "").split("|"))))))
        run = min(LONGEST_RUN, max(1, int(pod.get("deletion_time", 1)) - int(pod.get("creation_time", 0))))
        pods.append(Job(run, f"u{zlib.crc32(repr(shape).encode()) % 20}", *shape))
    pods = [pod for pod in pods if pod.fits(kinds)]
    return machines, arrivals(rng, lambda: [rng.choice(pods)], "gpus", machines, load, days)


def cerit(_rng: random.Random, speed: float, _days: float) -> Case:
    """A job of N nodes becomes N jobs. One that fits nowhere, or has a negative run time, is dropped."""
    clusters = map(str.split, (TRACES / "wagap-2013.swf.machines").read_text().splitlines())
    machines = [Machine(row[1], int(row[3]), int(row[5]) // 1024, 0) for row in clusters for _ in range(int(row[2]))]
    usable = {machine._replace(memory=machine.memory - 128) for machine in machines}
    rows = [line.split() for line in (TRACES / "wagap-2013.swf").read_text().splitlines()]
    history: History = []
    for row in rows:
        head = row[-1].split(":")[0]
        nodes = int(head) if head.isdigit() else 1
        job = Job(int(row[3]), f"u{row[11]}", max(1, int(row[4]) // nodes), max(128, int(row[9]) // 2**20 // nodes), 0,
                  tuple(kind for kind in ("zewura", "zegox") if f"cl_{kind}" in row[-1]))
        if job.run >= 0 and job.fits(usable):
            history += [((int(row[1]) - int(rows[0][1])) / speed, job)] * nodes
    return machines, history


def cluster_of(rng: random.Random, job: Job, mean_size: int) -> list[Job]:
    typical = min(LONGEST_RUN, 7200 * rng.lognormvariate(0, 0.8))
    return [job._replace(run=typical * rng.uniform(0.5, 1.5)) for _ in range(rng.randint(1, 2 * mean_size - 1))]


def hetero(rng: random.Random, load: float, days: float) -> Case:
    machines = ([Machine("std", 64, 256 * GIB, 0)] * 48 + [Machine("himem", 64, 1024 * GIB, 0)] * 6
                + [Machine("gpu", 64, 512 * GIB, 4)] * 10)
    # Cores, GiB, GPUs, jobs in a cluster, and share of the clusters.
    shapes = [(1, 2, 0, 40, 16), (1, 4, 0, 40, 8), (2, 12, 0, 15, 6), (4, 8, 0, 12, 10), (8, 16, 0, 8, 12),
              (16, 64, 0, 3, 8), (64, 200, 0, 1, 5), (4, 96, 0, 3, 4), (16, 400, 0, 1, 2), (8, 48, 1, 3, 7),
              (16, 96, 1, 1, 4), (48, 256, 4, 1, 2)]

    def draw() -> list[Job]:
        number = rng.choices(range(len(shapes)), [shape[4] for shape in shapes])[0]
        cpus, memory, gpus, size, _ = shapes[number]
        return cluster_of(rng, Job(0, f"u{number * 2 + rng.randrange(3)}", cpus, memory * GIB, gpus, ()), size)

    return machines, arrivals(rng, draw, "cpus", machines, load, days)


def sites(rng: random.Random, load: float, days: float) -> Case:
    sizes = dict(zip("abcdefghijkl", (24, 16, 12, 12, 8, 8, 6, 6, 4, 4, 2, 2)))
    machines = []
    for site, count in sizes.items():
        machines += [Machine(site, *rng.choice([(32, 80 * GIB, 0), (32, 128 * GIB, 0), (48, 128 * GIB, 0)]))] * count
    rng.shuffle(machines)
    # Half of the users run anywhere. The others' data is at one to three sites, more often large ones.
    homes = [tuple(sorted(set(rng.choices(list(sizes), list(sizes.values()), k=rng.randint(1, 3))))) if user % 2 else ()
             for user in range(40)]

    def draw() -> list[Job]:
        user = rng.randrange(40)
        cpus, memory, size = rng.choice([(1, 2, 40), (1, 4, 25), (4, 8, 12), (8, 16, 8), (8, 24, 8)])
        return cluster_of(rng, Job(0, f"u{user}", cpus, memory * GIB, 0, homes[user]), size)

    return machines, arrivals(rng, draw, "cpus", machines, load, days)


class Recipe(NamedTuple):
    make: Callable[[random.Random, float, float], Case]
    load: float  # for cerit, how much faster than recorded the jobs arrive
    days: float
    needs_traces: bool
    has_seed: bool = True


RECIPES = {
    "openb": Recipe(partial(alibaba, "default"), 0.93, 2, needs_traces=True),
    "gpuspec": Recipe(partial(alibaba, "gpuspec33"), 0.8, 2, needs_traces=True),
    "sites": Recipe(sites, 0.9, 4, needs_traces=False),
    "hetero": Recipe(hetero, 0.9, 5, needs_traces=False),
    "cerit": Recipe(cerit, 1.15, 0, needs_traces=True, has_seed=False),
}


def slot_ad(number: int, machine: Machine) -> Mapping[str, object]:
    return dict(MyType='"Machine"', Name=f'"slot1@n{number:04}"', Machine=f'"n{number:04}"', SlotID=1, Rank=0,
                State='"Unclaimed"', Activity='"Idle"', PartitionableSlot="true", Kind=f'"{machine.kind}"',
                MachineResources='"Cpus Memory Disk GPUs"', Cpus=machine.cpus, Memory=machine.memory, GPUs=machine.gpus,
                Disk=10**10, TotalCpus=machine.cpus, TotalMemory=machine.memory, TotalGPUs=machine.gpus,
                Requirements="TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory && "
                             "TARGET.RequestGPUs <= MY.GPUs")


def job_ad(number: int, arrival: float, job: Job) -> Mapping[str, object]:
    """It serves both `haggle negotiate` and `haggle simulate`."""
    return dict(MyType='"Job"', ClusterId=number + 1, ProcId=0, JobStatus=1, Owner=f'"{job.user}"',
                User=f'"{job.user}@example.org"', QDate=NOW + int(arrival), RemoteWallClockTime=max(1, int(job.run)),
                RequestCpus=job.cpus, RequestMemory=math.ceil(job.memory / 128) * 128, RequestGPUs=job.gpus,
                RequestDisk=1024,
                Requirements=f'stringListMember(TARGET.Kind, "{",".join(job.kinds)}")' if job.kinds else "true")


def write_ads(path: Path, ads: Iterable[Mapping[str, object]]) -> None:
    with path.open("w") as file:
        file.writelines("".join(f"{name} = {value}\n" for name, value in ad.items()) + "\n" for ad in ads)


def write_case(folder: Path, machines: list[Machine], history: History) -> None:
    """`now` comes last, and so marks a folder that is whole."""
    folder.mkdir(parents=True, exist_ok=True)
    write_ads(folder / "slots.ads", (slot_ad(number, machine) for number, machine in enumerate(machines)))
    write_ads(folder / "jobs.ads", (job_ad(number, *entry) for number, entry in enumerate(history)))
    write_ads(folder / "userprio.ads", ({"Name": f'"{user}@example.org"', "Priority": 500.0, "PriorityFactor": 1000.0}
                                        for user in sorted({job.user for _, job in history})))
    (folder / "config").write_text("NEGOTIATOR_CONSIDER_PREEMPTION = false\nUID_DOMAIN = example.org\n")
    (folder / "now").write_text(f"{NOW}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", choices=RECIPES)
    parser.add_argument("case", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--load", type=float, help="the cores or GPUs that are asked for, over those of the pool")
    parser.add_argument("--days", type=float, help="the length of the history; 0 queues all jobs at once")
    parser.add_argument("--every", type=int, default=16, help="openb and gpuspec keep one node in so many")
    options = parser.parse_args()
    recipe = RECIPES[options.name]
    make = partial(recipe.make, every=options.every) if options.name in ("openb", "gpuspec") else recipe.make
    write_case(options.case, *make(random.Random(options.seed), options.load or recipe.load,
                                   recipe.days if options.days is None else options.days))


if __name__ == "__main__":
    main()
