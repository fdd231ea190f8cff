"""The workloads of the headline figures."""

from collections.abc import Iterator

from ad_files import OSPOOL_SAMPLES, read_ads
from workload_base import BASICS, NOW, Ad, Workload, quoted


class Campus(Workload):
    """Large machines, some with GPUs, shared by a two-level tree of groups that accept surplus."""

    busy = 0.75
    machines = 1500
    clusters = 1500
    groups = [f"group_dept{d}{team}" for d in range(6) for team in ("", ".a", ".b", ".c")]

    def config(self) -> Ad:
        quotas = {f"GROUP_QUOTA_DYNAMIC_{group}": 0.3 if "." in group else 0.16 for group in self.groups}
        return super().config() | quotas | {
            "GROUP_NAMES": ", ".join(self.groups), "GROUP_ACCEPT_SURPLUS": "true", "MATLAB_LIMIT": 200,
            "NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION": "false"}

    def slots(self) -> Iterator[Ad]:
        for number in self.scaled(self.machines):
            cpus, gpus = self.pick(32, 64, 64, 128), self.pick(*[0] * 9, 4)
            yield from self.machine(f"node{number:05}.example.org", cpus, cpus * 4096, self.busy, GPUs=gpus,
                                    OpSysMajorVer=self.pick(8, 9, 9), Mips=self.random.randrange(20000, 40000),
                                    Start="TARGET.RequestGPUs > 0 || TARGET.IsShort =?= true" if gpus else "true")

    def jobs(self) -> Iterator[Ad]:
        for number in self.scaled(self.clusters):
            cpus = self.pick(1, 1, 1, 2, 4, 8, 16)
            extra = self.pick({}, {}, {}, {}, {"IsShort": "true"}, {"RequestGPUs": 1}, {"Rank": "TARGET.Mips"},
                              {"Requirements": f"(TARGET.OpSysMajorVer == 9) && {BASICS}"},
                              {"ConcurrencyLimits": '"matlab"'})
            yield from self.cluster(number, self.cluster_size(35), RequestCpus=cpus,
                                    RequestMemory=cpus * 256 * self.random.randrange(2, 24), **extra)


class Full(Campus):
    """The campus pool on an ordinary day: nearly full, with most idle jobs fitting nowhere."""

    busy = 0.98


class Million(Campus):
    """The campus pool with a million slots and a million jobs."""

    machines = 76000
    clusters = 29500


class Grid(Workload):
    """Eight-core pilots at 80 sites, with site lists, a regular expression and a time budget in START."""

    users = 300
    sites = [f"T{n % 3 + 1}_{('US', 'DE', 'IT', 'UK', 'FR')[n % 5]}_Site{n}" for n in range(80)]
    start = ("(TARGET.DESIRED_Sites =?= undefined || stringListMember(GLIDEIN_Site, TARGET.DESIRED_Sites))"
             " && (MyCurrentTime + TARGET.MaxWallTimeMins * 60 < GLIDEIN_ToDie)"
             ' && (TARGET.REQUIRED_OS == "any" || regexp(TARGET.REQUIRED_OS, GLIDEIN_OS))')

    def slots(self) -> Iterator[Ad]:
        for number in self.scaled(8000):
            site = self.pick(*self.sites)
            host = f"wn{number:06}.{site.lower()}.example.org"
            yield from self.machine(host, 8, self.pick(20000, 24000, 32000), 0.7,
                                    GLIDEIN_Site=quoted(site), GLIDEIN_OS=self.pick('"rhel8"', '"rhel9"', '"rhel9"'),
                                    GLIDEIN_ToDie=NOW + self.random.randrange(172800), Start=self.start)

    def jobs(self) -> Iterator[Ad]:
        for number in self.scaled(2500):
            cpus, sites = self.pick(1, 1, 1, 4, 8), self.random.sample(self.sites, self.pick(1, 2, 5, 12, 40))
            yield from self.cluster(number, self.cluster_size(40), RequestCpus=cpus,
                                    DESIRED_Sites=quoted(",".join(sites)),
                                    RequestMemory=cpus * self.pick(1500, 2000, 2500, 4000),
                                    MaxWallTimeMins=self.random.randrange(30, 2400, 10),
                                    REQUIRED_OS=self.pick('"any"', '"rhel8"', '"rhel9"', '"rhel[89]"'))


class Preempt(Workload):
    """Static one-core slots, nine in ten busy, with priority and machine-rank preemption."""

    def config(self) -> Ad:
        return {"NEGOTIATOR_PRE_JOB_RANK": "RemoteOwner =?= undefined",
                "NEGOTIATOR_POST_JOB_RANK": "ifThenElse(RemoteOwner =?= undefined, Serial, 0)",
                "PREEMPTION_REQUIREMENTS": "TotalJobRunTime > 3600 && RemoteUserPrio > TARGET.SubmitterUserPrio * 1.2",
                "PREEMPTION_RANK": "Serial"}

    def slots(self) -> Iterator[Ad]:
        for number in self.scaled(1000):
            rank = self.pick("0.0", "0.0", "0.0", f"TARGET.Owner == {quoted(self.pick(*self.people)[0])}")
            for core in range(1, 9):
                yield self.slot(f"desk{number:05}.example.org", f"slot{core}", Cpus=1,
                                Memory=self.pick(2048, 4096, 8192), Disk=5 * 10**7, Rank=rank,
                                **(self.claim() if self.random.random() < 0.9 else {}))

    def jobs(self) -> Iterator[Ad]:
        for number in self.scaled(800):
            yield from self.cluster(number, self.cluster_size(50), RequestMemory=256 * self.random.randrange(1, 30))


class Distinct(Workload):
    """No two slots and no two jobs alike, and a Rank that reads both: grouping equal ads cannot help."""

    users = 40

    def slots(self) -> Iterator[Ad]:
        for number in self.scaled(6000):
            yield self.slot(f"host{number:05}.example.org", "slot1", Cpus=1, Memory=self.random.randrange(2000, 64000),
                            Disk=self.random.randrange(10**7, 10**9), Mips=self.random.randrange(5000, 40000),
                            LoadAvg=round(self.random.random(), 4),
                            Start="LoadAvg < 0.95 || TARGET.RequestMemory < 4000")

    def jobs(self) -> Iterator[Ad]:
        for number in self.scaled(6000):
            yield from self.cluster(number, 1, RequestMemory=self.random.randrange(500, 48000),
                                    MinMips=self.random.randrange(30000),
                                    Requirements=f"TARGET.Mips >= MinMips && {BASICS}",
                                    Rank=f"TARGET.Mips * {self.random.random():.4f} - (TARGET.Memory - RequestMemory)")

    def config(self) -> Ad:
        return super().config() | {"NEGOTIATOR_PRE_JOB_RANK": "0"}


class Ospool(Workload):
    """Real Open Science Pool slot ads (about 570 attributes each), copied with new names and free resources."""

    users = 126
    groups = ["group_opportunistic"]
    samples = OSPOOL_SAMPLES
    now = 1783286400
    wishes = ("true", "HAS_SINGULARITY =?= true", 'OSGVO_OS_STRING == "RHEL 9"', 'Microarch >= "x86_64-v3"',
              "HAS_CVMFS_oasis_opensciencegrid_org =?= true", 'versioncmp(split(CondorVersion)[1], "24.0.0") >= 0')

    def config(self) -> Ad:
        return super().config() | {"GROUP_NAMES": self.groups[0], "GROUP_QUOTA_DYNAMIC_group_opportunistic": 0.9,
                                   "GROUP_ACCEPT_SURPLUS": "true", "NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION": "false"}

    def sample_slots(self) -> list[Ad]:
        return [dict(ad) for path in self.samples for ad in read_ads(path) if ad["MyType"] == '"Machine"']

    def copy(self, sample: Ad, changes: Ad) -> Ad:
        self.serial += 1
        left = self.random.randrange(-3600, 200000)
        return sample | changes | {
            "Name": quoted(f"slot1@glidein{self.serial}.example.org"), "Serial": self.serial,
            "Machine": quoted(f"glidein{self.serial}.example.org"), "Disk": self.random.randrange(10**6, 10**8),
            "GLIDEIN_ToRetire": self.now + left, "GLIDEIN_ToDie": self.now + left + 7200,
            "LastHeardFrom": self.now - self.random.randrange(600)}

    def slots(self) -> Iterator[Ad]:
        samples = self.sample_slots()
        parents = [ad for ad in samples if ad.get("PartitionableSlot") == "true"]
        claimed = [ad for ad in samples if ad["State"] == '"Claimed"']
        for _ in self.scaled(3500):
            yield self.copy(self.pick(*parents), {"Cpus": self.pick(0, 0, 0, 0, 1, 1, 2, 8),
                                                  "Memory": self.random.randrange(100, 24000)})
        for _ in self.scaled(12000):
            yield self.copy(self.pick(*claimed), self.claim())

    def jobs(self) -> Iterator[Ad]:
        sites = sorted({str(ad["GLIDEIN_Site"]).strip('"') for ad in self.sample_slots()})
        for number in self.scaled(2700):
            wishes = " && ".join(f"({wish})" for wish in self.random.sample(self.wishes, 2))
            extra = self.pick({}, {}, {"JobDurationCategory": '"Long"'}, {"SingularityImage": '"docker://debian:13"'},
                              {"SingularityImage": quoted(f"osdf:///images/{number % 90}.sif")},
                              {"UNDESIRED_Sites": quoted(",".join(self.random.sample(sites, 3)))})
            yield from self.cluster(number, self.cluster_size(30), RequestCpus=self.pick(1, 1, 1, 1, 2, 4, 8),
                                    RequestMemory=256 * self.random.randrange(2, 48),
                                    Requirements=f"{wishes} && {BASICS}",
                                    ProjectName=quoted(f"Proj_{number % 60:02}"), **extra)
