"""Workloads that each change one side of a pool's policy, to show that the speed is not particular to a few."""

from collections.abc import Iterator

from workload_base import BASICS, NOW, Ad, Workload, quoted
from workload_standard import Campus


class Varied(Workload):
    """A pool of large machines. A subclass adds attributes to each machine and cluster."""

    machines = 1200
    clusters = 1200
    busy = 0.75

    def host(self, number: int) -> str:
        return f"{('cpu', 'mem', 'hpc')[number % 3]}{number:05}.rack{number % 40:02}.example.org"

    def machine_policy(self, number: int) -> Ad:
        return {}

    def job_policy(self, number: int) -> Ad:
        return {}

    def slots(self) -> Iterator[Ad]:
        for number in self.scaled(self.machines):
            cpus = self.pick(32, 64, 64, 128)
            attributes: Ad = {"Mips": self.random.randrange(20000, 40000), "TotalCpus": cpus,
                              "TotalMemory": cpus * 4096, "Rack": number % 40, "OpSysMajorVer": self.pick(7, 8, 9, 9)}
            yield from self.machine(self.host(number), cpus, cpus * 4096, self.busy,
                                    **attributes | self.machine_policy(number))

    def jobs(self) -> Iterator[Ad]:
        for number in self.scaled(self.clusters):
            cpus = self.pick(1, 1, 1, 2, 4, 8, 16)
            requests: Ad = {"RequestCpus": cpus, "RequestMemory": cpus * 256 * self.random.randrange(2, 24)}
            yield from self.cluster(number, self.cluster_size(30), **requests | self.job_policy(number))


class Branches(Varied):
    """Disjunctions and ifThenElse in START and in the jobs' Requirements."""

    starts = (
        "TARGET.Owner == Sponsor || TARGET.Hours <= 4 || (TARGET.IsCheckpointing =?= true && Cpus > 8)",
        "ifThenElse(TARGET.RequestCpus >= 8, TARGET.Hours < 48, Cpus < TotalCpus / 4 || TARGET.Hours < 12)",
        "TARGET.Hours =?= undefined ? false : (time() + TARGET.Hours * 3600 < NextReboot || TARGET.Owner == Sponsor)",
        "!(TARGET.RequestMemory > 4096 * TARGET.RequestCpus && Memory < TotalMemory / 4)")

    def machine_policy(self, number: int) -> Ad:
        return {"Start": self.pick(*self.starts), "Sponsor": quoted(self.owner()[0]),
                "HasAvx512": self.pick("true", "false"), "NextReboot": NOW + self.random.randrange(400000)}

    def job_policy(self, number: int) -> Ad:
        wish = self.pick("OpSysMajorVer == 8 || OpSysMajorVer == 9", "HasAvx512 || Mips > 30000",
                         "ifThenElse(HasAvx512, Memory >= RequestMemory, Memory >= 2 * RequestMemory)",
                         f"(Rack == {number % 40} && OpSysMajorVer > 7) || Mips > {25000 + number % 50 * 200}")
        return {"Hours": self.pick(1, 2, 4, 8, 24, 72), "IsCheckpointing": self.pick("true", "undefined"),
                "Requirements": f"({wish}) && {BASICS}"}


class Names(Varied):
    """Jobs that choose machines by regular expressions on their names, and avoid those that they failed on."""

    def job_policy(self, number: int) -> Ad:
        failed = [self.host(self.random.choice(self.scaled(self.machines))) for _ in range(3)]
        wish = self.pick(f'regexp("^(cpu|hpc)[0-9]*{number % 10}[.]", TARGET.Machine)',
                         f'!regexp("RACK({number % 40:02}|{number % 17:02})", TARGET.Name, "i")',
                         f'substr(TARGET.Machine, 0, 3) == "{self.pick("cpu", "mem")}"',
                         " && ".join(f'TARGET.Machine != "{host}"' for host in failed),
                         f'!stringListMember(TARGET.Machine, "{",".join(failed)}")',
                         'split(TARGET.Name, "@")[1] =!= MachineAttrMachine0')
        return {"MachineAttrMachine0": quoted(failed[0]), "Requirements": f"({wish}) && {BASICS}"}


class Gpus(Varied):
    """A nested ad for each GPU, which jobs test with countMatches."""

    models = (("T4", 7.5, 15000), ("A100", 8.0, 40000), ("A100", 8.0, 80000), ("L40", 8.9, 45000), ("H100", 9.0, 80000))

    def machine_policy(self, number: int) -> Ad:
        name, capability, memory = self.pick(*self.models)
        devices = {f"GPUs_GPU_{self.random.getrandbits(32):08x}":
                   f'[ Id = "GPU-{number}-{n}"; DeviceName = "{name}"; Capability = {capability};'
                   f" GlobalMemoryMb = {memory}; DriverVersion = 12.{number % 5} ]" for n in range(self.pick(2, 4, 8))}
        return {**devices, "GPUs": len(devices), "AvailableGPUs": f"{{ {','.join(devices)} }}"}

    def job_policy(self, number: int) -> Ad:
        if number % 3 == 0:
            return {}
        return {"RequestGPUs": self.pick(1, 1, 1, 2, 4),
                "RequireGPUs": f"Capability >= {self.pick(7.0, 8.0, 9.0)} && GlobalMemoryMb >= {number % 16 * 5000}",
                "Requirements": f"(countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) >= RequestGPUs) && {BASICS}"}


class Requests(Varied):
    """Requests that are expressions, some of which read the slot."""

    def job_policy(self, number: int) -> Ad:
        return {"ImageSize": 1024 * self.random.randrange(200, 6000), "DiskUsage": self.random.randrange(10**7),
                "MemoryUsage": self.pick("undefined", "(ImageSize + 1023) / 1024"), "NumJobStarts": self.pick(0, 1, 2),
                "RequestDisk": self.pick("DiskUsage", "max({DiskUsage * 5 / 4, 1000000})"),
                "RequestMemory": self.pick("ifThenElse(MemoryUsage =!= undefined, MemoryUsage * 3 / 2, 2048)",
                                           "1024 * RequestCpus * (NumJobStarts + 1)", "max({2048, ImageSize / 512})",
                                           "RequestCpus * TARGET.TotalMemory / TARGET.TotalCpus")}


class Ranks(Varied):
    """Rank knobs that read the job, so that no one order of the slots serves every job."""

    def config(self) -> Ad:
        return super().config() | {
            "NEGOTIATOR_PRE_JOB_RANK": "(MY.Rack =?= TARGET.DataRack) * 1000 - (MY.Cpus - TARGET.RequestCpus) / 8",
            # Small enough to survive HTCondor's 32-bit ranks.
            "NEGOTIATOR_POST_JOB_RANK": "(TARGET.RequestMemory - MY.Memory) / 4096 * 32768 + MY.Serial"}

    def job_policy(self, number: int) -> Ad:
        return {"DataRack": self.pick("undefined", str(number % 40)),
                "Rank": self.pick("0.0", "TARGET.Mips / 5000", "TARGET.OpSysMajorVer == 9")}


class Limits(Varied):
    """Licences and databases under concurrency limits, and machines with their own consumption policy."""

    def config(self) -> Ad:
        return super().config() | {f"LICENCE{n}_LIMIT": 10 + 5 * n for n in range(50)} | {
            "CONCURRENCY_LIMIT_DEFAULT_DB": 150}

    def machine_policy(self, number: int) -> Ad:
        return {"ConsumptionCpus": "TARGET.RequestCpus", "ConsumptionGPUs": "0",
                "ConsumptionMemory": "quantize(TARGET.RequestMemory, {1024, 2048, 4096})",
                "ConsumptionDisk": "quantize(TARGET.RequestDisk, {1024})"}

    def job_policy(self, number: int) -> Ad:
        licence, database = f"licence{number % 50}", f"db.shard{number % 12}"
        return {"ConcurrencyLimits": quoted(self.pick(licence, database, f"{database},{licence}:2"))}


class Burst(Varied):
    """An empty pool and a few large clusters: nearly all of the work is in making matches."""

    machines = 300
    busy = 0.0

    def jobs(self) -> Iterator[Ad]:
        for number in range(8):
            yield from self.cluster(number, len(self.scaled(3000)), RequestMemory=1024 + 256 * number)


class Desktops(Workload):
    """Static slots under a desktop policy that reads the keyboard, the load and the clock."""

    start = ("((KeyboardIdle > 15 * 60 && LoadAvg - CondorLoadAvg <= 0.3) || ClockMin < 8 * 60 || ClockDay == 0)"
             ' && (State != "Owner" || time() - EnteredCurrentState > 600) && TARGET.ImageSize <= (Memory - 15) * 1024')

    def slots(self) -> Iterator[Ad]:
        for number in self.scaled(2500):
            shared: Ad = {"KeyboardIdle": self.random.randrange(7200), "ClockMin": self.pick(420, 780), "ClockDay": 3,
                          "KFlops": self.random.randrange(10**6, 3 * 10**6), "Department": quoted(f"d{number % 12}")}
            for core in range(1, 5):
                yield self.slot(f"desk{number:05}.example.org", f"slot{core}", Cpus=1, Disk=5 * 10**7, Start=self.start,
                                Memory=self.pick(2048, 4096, 8192), LoadAvg=round(self.random.random() / 2, 2),
                                CondorLoadAvg=0.0, EnteredCurrentState=NOW - self.random.randrange(9000),
                                Rank="TARGET.Department =?= MY.Department", **shared)

    def jobs(self) -> Iterator[Ad]:
        for number in self.scaled(800):
            size = 1024 * self.random.randrange(100, 6000)
            yield from self.cluster(number, self.cluster_size(25), ImageSize=size, RequestMemory=size // 1024,
                                    Department=quoted(f"d{number % 12}"),
                                    Rank=self.pick("KFlops", "Memory * 1000 + KeyboardIdle"))


class Shuffled(Campus):
    """The campus pool with the attributes of every ad in an order of their own."""

    def shuffled(self, ad: Ad) -> Ad:
        return dict(self.random.sample(list(ad.items()), len(ad)))

    def slots(self) -> Iterator[Ad]:
        return map(self.shuffled, super().slots())

    def jobs(self) -> Iterator[Ad]:
        return map(self.shuffled, super().jobs())


class Submitters(Varied):
    """Thousands of submitters with a few jobs each."""

    users = 4000
    clusters = 6000

    def owner(self) -> tuple[str, str]:
        return self.random.choice(self.people)

    def cluster_size(self, mean: int) -> int:
        return super().cluster_size(6)


class Groups(Submitters):
    """Hundreds of groups on three levels, which accept surplus."""

    users = 1500
    clusters = 3000
    groups = [f"group_f{faculty}{department}{lab}" for faculty in range(10)
              for department in ("", *(f".d{n}" for n in range(8)))
              for lab in (("", *(f".l{n}" for n in range(5))) if department else ("",))]

    def config(self) -> Ad:
        quotas = {f"GROUP_QUOTA_DYNAMIC_{group}": (0.099, 0.12, 0.19)[group.count(".")] for group in self.groups}
        # HTCondor orders ties arbitrarily, so the digits of a group's name settle them.
        digits = ", ".join(f"substr(AccountingGroup, {place}, 1)" for place in (7, 10, 13))
        order = ('ifThenElse(AccountingGroup =?= "<none>", 1e9, (GroupQuota > 0 ?'
                 f' int(GroupResourcesInUse / GroupQuota + 0.001) : 0) * 10000 + int(strcat("1", {digits})))')
        return super().config() | quotas | {"GROUP_NAMES": ", ".join(self.groups), "GROUP_ACCEPT_SURPLUS": "true",
                                            "GROUP_SORT_EXPR": order,
                                            "NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION": "false"}


class RoundRobin(Campus):
    """The campus pool with its groups taking turns, one core at a time."""

    machines = 500
    clusters = 500

    def config(self) -> Ad:
        return super().config() | {"GROUP_QUOTA_ROUND_ROBIN_RATE": 1}
