"""A model-written pool that has something of every kind for the pages to show. Usage: campus.py FOLDER"""

import random
import sys
from pathlib import Path

from placement import NOW, cluster, lines, machine, quoted

CONFIG = """UID_DOMAIN = example.org
NEGOTIATOR_PRE_JOB_RANK = Mips
GROUP_NAMES = physics, physics.theory, physics.detector, biology, chemistry, visitors
GROUP_QUOTA_DYNAMIC_physics = 0.45
GROUP_QUOTA_DYNAMIC_physics.theory = 0.4
GROUP_QUOTA_DYNAMIC_physics.detector = 0.6
GROUP_QUOTA_DYNAMIC_biology = 0.3
GROUP_QUOTA_DYNAMIC_chemistry = 0.25
GROUP_QUOTA_visitors = 16
GROUP_ACCEPT_SURPLUS = true
GROUP_ACCEPT_SURPLUS_visitors = false
RESERVATION_DELAY = 3600
MATLAB_LIMIT = 4
"""
USERS = {"ana": "physics.theory", "ben": "physics.detector", "chen": "physics.detector", "dana": "biology",
         "eli": "biology", "farah": "chemistry", "gus": "visitors"}
HOUR = 3600


def jobs_of(user, number, count, cpus, **attributes):
    usual = {"AccountingGroup": quoted(f"{USERS[user]}.{user}"), "RequestMemory": 2048 * cpus, "QDate": NOW - 600}
    return cluster(number, count, user, cpus, **usual | attributes)


def fill(slot, name, free, chance):
    """The dynamic slots and running jobs that leave at most so many cores of the slot free."""
    users = chance.sample(sorted(set(USERS) - {"gus"}), 2)
    while slot["Cpus"] > free:
        user, cpus = chance.choice(users), min(chance.choice([2, 4, 4, 8]), slot["Cpus"] - free)
        host, start = quoted(f"slot1_{slot['Cpus']}@{name}"), NOW - chance.randrange(HOUR, 40 * HOUR)
        job, = jobs_of(user, 0, 1, cpus, JobStatus=2, RemoteHost=host, JobCurrentStartDate=start, QDate=start - HOUR)
        yield slot | {"Name": host, "PartitionableSlot": False, "DynamicSlot": True, "Cpus": cpus,
                      "Memory": 2048 * cpus, "RemoteUser": quoted(f"{user}@example.org"),
                      "AccountingGroup": quoted(f"{USERS[user]}.{user}@example.org")}, job
        slot["Cpus"] -= cpus
        slot["Memory"] -= 2048 * cpus


def history(chance):
    for user in USERS:
        for _ in range(12 if user == "gus" else 150):
            start = NOW - chance.randrange(12 * HOUR, 160 * HOUR)
            yield from jobs_of(user, 0, 1, chance.choice([4, 8, 16]), JobStatus=4, JobCurrentStartDate=start,
                               QDate=start - chance.randrange(6 * HOUR), CompletionDate=start + 11 * HOUR)


def write(folder):
    """Gives the options that name the files."""
    chance = random.Random(1)
    slots, others = [], []
    for number in range(1, 21):
        name = f"node{number:02}.example.org"
        slot = machine(name, 32, Machine=quoted(name), Mips=30000 if number > 12 else 20000, Memory=65536,
                       TotalSlotCpus=32, TotalSlotMemory=65536)
        if number == 7:
            slot |= {"Draining": True, "Requirements": False}
        for child, job in fill(slot, name, {4: 8, 7: 20, 11: 12, 14: 6, 18: 16, 19: 4}.get(number, 0), chance):
            slots.append(child)
            others.append(job)
        slots.append(slot | ({"Memory": 512} if number == 14 else {}))
    others += history(chance)
    jobs = (jobs_of("ana", 101, 3, 4) + jobs_of("dana", 102, 6, 32, QDate=NOW - 3 * HOUR)
            + jobs_of("eli", 103, 30, 1, ConcurrencyLimits='"matlab"') + jobs_of("gus", 104, 40, 4)
            + jobs_of("ben", 105, 2, 2, RequestMemory=262144) + jobs_of("farah", 106, 1, 1, JobStatus=5,
                                                                        HoldReason='"the input file is missing"')
            + [job | {"ClusterId": 200 + place} for place, job in enumerate(others)])
    accounts = [{"Name": quoted(f"{group}.{user}@example.org"), "Priority": chance.randrange(20000, 120000),
                 "PriorityFactor": 1000, "WeightedAccumulatedUsage": chance.randrange(10**7, 10**8)}
                for user, group in USERS.items()]
    options = []
    texts = {"slots": lines(slots), "jobs": lines(jobs), "userprio": lines(accounts), "config": CONFIG}
    for option, text in texts.items():
        (folder / option).write_text(text)
        options += [f"--{option}", str(folder / option)]
    return options + ["--now", str(NOW)]


if __name__ == "__main__":
    print(*write(Path(sys.argv[1])))
