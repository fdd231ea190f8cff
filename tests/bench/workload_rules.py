"""One pool of 5,000 machines and 10,000 jobs, with and without each placement rule."""

from collections.abc import Iterator

from workload_base import Ad, Workload, quoted


class Unplaced(Workload):
    """Empty 16-thread machines in racks of 40, and clusters of 8 jobs that use no rule."""

    size = 8

    def machine_policy(self) -> Ad:
        return {}

    def job_policy(self, number: int) -> Ad:
        return {}

    def config(self) -> Ad:
        return super().config() | {"AFFINITY_KEYS": "Machine, Rack"}

    def slots(self) -> Iterator[Ad]:
        for number in self.scaled(5000):
            yield self.slot(f"node{number:05}", "slot1", PartitionableSlot="true", Cpus=16, Memory=65536, Disk=10**9,
                            MachineResources='"Cpus Memory Disk"', Rack=number // 40, **self.machine_policy())

    def jobs(self) -> Iterator[Ad]:
        for number in self.scaled(10000 // self.size):
            yield from self.cluster(number, self.size, RequestCpus=self.pick(1, 1, 2, 4), App=quoted(f"app{number}"),
                                    RequestMemory=self.pick(1024, 2048, 4096), **self.job_policy(number))


class Spread(Unplaced):
    """Anti-affinity: no two jobs of a cluster share a machine."""

    def job_policy(self, number: int) -> Ad:
        return {"AntiAffinity": "TARGET.App == MY.App"}


class Tenancy(Unplaced):
    """Anti-affinity: no two owners share a machine."""

    def job_policy(self, number: int) -> Ad:
        return {"AntiAffinity": "TARGET.Owner != MY.Owner"}


class Alone(Unplaced):
    """Anti-affinity: each job wants a machine to itself."""

    def job_policy(self, number: int) -> Ad:
        return {"AntiAffinity": "true"}


class Near(Unplaced):
    """Affinity: each cluster stays within a rack."""

    def job_policy(self, number: int) -> Ad:
        return {"Affinity": "TARGET.App == MY.App", "AffinityKey": '"Rack"'}


class Threads(Unplaced):
    """Thread placement: pack, scatter and exclusive in turn."""

    def machine_policy(self) -> Ad:
        return {"CpuTopology": "{ " + ",".join(f"{{ {core},{core + 8} }}" for core in range(8)) + " }"}

    def job_policy(self, number: int) -> Ad:
        return {"CpuPlacement": quoted(("pack", "scatter", "exclusive")[number % 3])}


class Gangs(Unplaced):
    """Gangs: each cluster is one."""

    def job_policy(self, number: int) -> Ad:
        return {"GangName": quoted(f"gang{number}"), "GangSize": self.size}


class Racks(Gangs):
    """Gangs: each within a rack."""

    def job_policy(self, number: int) -> Ad:
        return super().job_policy(number) | {"GangKey": '"Rack"'}
