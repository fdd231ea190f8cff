"""Small seeded pools on which Haggle must make exactly the matches of HTCondor's negotiator.

No two slots and no two turns tie, and no pool meets a deliberate difference (see docs/htcondor.md).
"""

import random

import case_file
from placement import NOW, quoted

USERS = ("ana", "bo", "cy", "dee", "eli")
DOMAIN = "example.org"
FITS = "Start && TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory"


class Scenario:
    """`whole_slots` and `caching` say how the negotiators are run. Where there are groups, Haggle also sweeps."""

    def __init__(self, family, seed):
        self.dice = random.Random(f"{family}-{seed}")
        self.slots, self.jobs, self.accounts = [], [], []
        self.whole_slots = self.caching = False
        self.clusters = 0
        self.config = {"NEGOTIATOR_PRE_JOB_RANK": "RemoteUser =?= undefined", "NEGOTIATOR_POST_JOB_RANK": "Serial"}
        self.submitters = [f"{user}@{DOMAIN}" for user in self.dice.sample(USERS, self.dice.randint(2, 4))]
        FAMILIES[family](self)

    def pick(self, *choices):
        return self.dice.choice(choices)

    def chance(self, probability):
        return self.dice.random() < probability

    def sometimes(self, probability, **attributes):
        return attributes if self.chance(probability) else {}

    def claim(self, submitter=None):
        return {"State": '"Claimed"', "RemoteUser": quoted(submitter or self.pick(*self.submitters))}

    def add_slot(self, **attributes):
        number = len(self.slots) + 1
        self.slots.append({"MyType": '"Machine"', "Name": quoted(f"slot1@n{number}"), "Serial": number * 37 % 101,
                           "State": '"Unclaimed"', "Cpus": 1, "Memory": 4096, "SlotWeight": "Cpus", "Rank": 0.0,
                           "CurrentRank": 0.0, "Start": "true", "Requirements": FITS} | attributes)

    def add_plain_slots(self):
        for _ in range(self.dice.randint(6, 16)):
            self.add_slot(Memory=self.pick(1024, 4096), **(self.claim() if self.chance(0.25) else {}))

    def add_cluster(self, submitter, **attributes):
        self.clusters += 1
        account, domain = submitter.split("@")
        owner = account.rpartition(".")[2]
        ad = {"ClusterId": self.clusters, "Owner": quoted(owner), "User": quoted(f"{owner}@{domain}"), "JobStatus": 1,
              "JobPrio": 0, "RequestCpus": 1, "RequestMemory": self.pick(1024, 1024, 2048), "Requirements": "true",
              "Rank": 0.0}
        ad |= {"AccountingGroup": quoted(account)} if account != owner else {}
        self.jobs += [ad | attributes | {"ProcId": proc} for proc in range(self.dice.randint(1, 4))]

    def add_account(self, submitter, priority=None, **attributes):
        self.accounts.append({"Name": quoted(submitter), "PriorityFactor": 1000.0,
                              "Priority": priority or round(self.dice.uniform(500, 9000), 1)} | attributes)

    def maybe_without_preemption(self):
        self.config |= self.sometimes(0.4, NEGOTIATOR_CONSIDER_PREEMPTION="false")

    def as_case(self):
        return {"now": f"{NOW}\n", "config": case_file.long_form([self.config]), "slots": self.slots,
                "jobs": self.jobs, "userprio": self.accounts}

    def write(self, folder):
        case_file.unpack(self.as_case(), folder)
        (folder / "now").write_text(f"{NOW}\n")


def global_job_prios(pool):
    pool.config["USE_GLOBAL_JOB_PRIOS"] = "true"
    pool.maybe_without_preemption()
    pool.add_plain_slots()
    priorities = pool.dice.sample(range(-20, 20), 20)
    for submitter in pool.submitters:
        pool.add_account(submitter, pool.pick(500.0, 500.0, 500.0, 2000.0))
        for _ in range(pool.dice.randint(1, 4)):
            pool.add_cluster(submitter, JobPrio=priorities.pop(), **pool.sometimes(0.3, PreJobPrio1=pool.pick(-1, 1)))


def job_constraint(pool):
    pool.config["NEGOTIATOR_JOB_CONSTRAINT"] = "Stage < 2"
    pool.maybe_without_preemption()
    if pool.chance(0.4):
        pool.config |= {"GROUP_NAMES": "red, blue", "GROUP_QUOTA_DYNAMIC_red": 0.5, "GROUP_QUOTA_DYNAMIC_blue": 0.25,
                        "GROUP_ACCEPT_SURPLUS": "true", "GROUP_SORT_EXPR": "-GroupQuota"}
        pool.submitters = [f"{pool.pick('red', 'blue')}.{submitter}" for submitter in pool.submitters]
    pool.add_plain_slots()
    for submitter in pool.submitters:
        pool.add_account(submitter)
        for _ in range(pool.dice.randint(1, 3)):
            pool.add_cluster(submitter, RequestMemory=1024, **pool.sometimes(0.9, Stage=pool.pick(0, 1, 2)))


def factors(pool):
    """Newcomers, one for each way to come by a factor."""
    nice, remote, default = pool.dice.sample((300, 700, 1100, 1900, 4300), 3)
    pool.config |= {"DEFAULT_PRIO_FACTOR": default} | pool.sometimes(0.8, NICE_USER_PRIO_FACTOR=nice)
    pool.config |= {"ACCOUNTANT_LOCAL_DOMAIN": DOMAIN} | pool.sometimes(0.8, REMOTE_PRIO_FACTOR=remote)
    pool.submitters = [f"ana@{DOMAIN}", f"bo@{pool.pick('far.net', 'sub.example.org', 'Example.org')}",
                       pool.pick(f"nice-user.cy@{DOMAIN}", "nice-user.cy@far.net", f"nice-users.cy@{DOMAIN}")]
    pool.maybe_without_preemption()
    pool.add_plain_slots()
    for submitter in pool.submitters:
        for _ in range(pool.dice.randint(1, 3)):
            pool.add_cluster(submitter)


def pending_claims(pool):
    pool.config |= {"NEGOTIATOR_CONSIDER_EARLY_PREEMPTION": "true", "DB_LIMIT": pool.dice.randint(1, 5),
                    "PREEMPTION_REQUIREMENTS": pool.pick("RemoteUserPrio > 1.2 * SubmittorPrio", "true"),
                    "Shift": pool.pick('"day"', '"night"'), "NEGOTIATOR_MATCH_EXPRS": "Shift"}
    # The occupants have no idle jobs, since versions of HTCondor differ on when a victim's usage falls.
    occupants = [f"{user}@{DOMAIN}" for user in ("fay", "gus")]
    for _ in range(pool.dice.randint(6, 12)):
        pending = {"PreemptingUser": quoted(pool.pick(*pool.submitters, f"hal@{DOMAIN}")),
                   "PreemptingRank": pool.pick(0.0, 0.0, 5.0)} | pool.sometimes(0.3, PreemptingConcurrencyLimits='"db"')
        state = pool.claim(pool.pick(*occupants)) | pool.sometimes(0.6, **pending) if pool.chance(0.8) else {
            "State": pool.pick('"Unclaimed"', '"Drained"')}
        pool.add_slot(Rank=pool.pick(0.0, f'5 * (TARGET.Owner == "{pool.pick(*USERS)}")'),
                      Start=pool.pick("true", "true", 'NegotiatorMatchExprShift =?= "day"'), **state)
    for submitter in [*pool.submitters, *occupants, f"hal@{DOMAIN}"]:
        pool.add_account(submitter)
    for submitter in pool.submitters:
        for _ in range(2):
            pool.add_cluster(submitter, **pool.sometimes(0.4, ConcurrencyLimits='"db"'),
                             **pool.sometimes(0.5, **{pool.pick("PreJobPrio2", "PostJobPrio1"): pool.pick(-1, 1)}))


def add_full_machine(pool, occupants):
    """A partitionable slot and its dynamic slots, as a startd advertises them."""
    host = f"m{len(pool.slots)}"
    rank = pool.pick(0.0, 0.0, 5.0)
    for number in range(1, pool.dice.randint(2, 6)):
        pool.add_slot(Name=quoted(f"slot1_{number}@{host}"), DynamicSlot="true", PslotRollupInformation="true",
                      Cpus=pool.pick(1, 1, 2, 4), Memory=pool.pick(1024, 4096), Rank=rank,
                      CurrentRank=pool.pick(0.0, 0.0, 5.0, 9.0), RetirementTimeRemaining=pool.pick(0, 0, 0, 0, 600),
                      **pool.claim(pool.pick(*occupants)))
    children = [slot for slot in pool.slots if slot["Name"].endswith(f'@{host}"')]
    lists = {f"Child{name}": "{" + ", ".join(str(child[name]) for child in children) + "}"
             for name in ("Name", "Cpus", "Memory", "CurrentRank", "State", "RetirementTimeRemaining")}
    pool.add_slot(Name=quoted(f"slot1@{host}"), PartitionableSlot="true", MachineResources='"Cpus Memory"',
                  Cpus=pool.pick(0, 0, 1), Rank=rank, NumDynamicSlots=len(children), **lists)


def pslot_preemption(pool):
    """One kind of job, since HTCondor spends the victims of every machine that it considers on the first kind."""
    pool.whole_slots = pool.caching = True
    pool.config |= {"ALLOW_PSLOT_PREEMPTION": "true",
                    "PREEMPTION_REQUIREMENTS": pool.pick("RemoteUserPrio > 1.2 * SubmitterUserPrio", "true", "false")}
    pool.config |= pool.sometimes(0.3, NEGOTIATOR_CONSIDER_EARLY_PREEMPTION="true")
    for submitter in pool.submitters:
        pool.add_account(submitter)
    for _ in range(pool.dice.randint(2, 5)):
        add_full_machine(pool, pool.submitters[pool.pick(0, 1, 1):])
        if pool.chance(0.3):
            pool.add_slot(Cpus=4, **pool.claim())
    # A share this large lets the job start all it can in one spin, and so in one look at the machines.
    pool.add_slot(Cpus=1000, Start="false")
    pool.add_cluster(pool.submitters[0], RequestCpus=pool.pick(1, 2, 2, 3, 4))


def small_limits(pool):
    """Whole slots, each of which is larger than most caps and ceilings."""
    pool.whole_slots = True
    pool.maybe_without_preemption()
    quotas = dict(zip(("red", "blue", "green"), pool.dice.sample(range(1, 24), 3)))
    pool.config |= {"GROUP_NAMES": ", ".join(quotas), "GROUP_SORT_EXPR": "-GroupQuota"}
    pool.config |= {f"GROUP_QUOTA_{group}": quota for group, quota in quotas.items()}
    # The peer's pool always has a slot that is used up.
    pool.add_slot(Cpus=0, PartitionableSlot="true", MachineResources='"Cpus Memory"')
    for _ in range(pool.dice.randint(3, 7)):
        pool.add_slot(Cpus=pool.pick(8, 16, 32), PartitionableSlot="true", MachineResources='"Cpus Memory"')
    for submitter in [f"{pool.pick(*quotas)}.{user}" for user in pool.submitters]:
        pool.add_account(submitter, **pool.sometimes(0.4, Ceiling=pool.dice.randint(1, 20)))
        pool.add_cluster(submitter, RequestCpus=pool.pick(1, 4))


FAMILIES = {each.__name__.replace("_", "-"): each
            for each in (global_job_prios, job_constraint, factors, pending_claims, pslot_preemption, small_limits)}
