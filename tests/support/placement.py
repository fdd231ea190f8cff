"""What the tests of placement rules and reports on files share."""

import json
from collections import Counter

import harness

NOW = 1800000000
FOUR_CORES = "{ {0,4}, {1,5}, {2,6}, {3,7} }"


def quoted(text):
    return f'"{text}"'


def machine(name, cpus=8, **attributes):
    return {"Name": quoted(f"slot1@{name}"), "PartitionableSlot": True, "Cpus": cpus, "Memory": 65536} | attributes


def cluster(number, count=1, owner="ana", cpus=1, **attributes):
    return [{"ClusterId": number, "ProcId": proc, "Owner": quoted(owner), "RequestCpus": cpus} | attributes
            for proc in range(count)]


def lines(ads):
    return "".join("".join(f"{name} = {value}\n" for name, value in ad.items()) + "\n" for ad in ads)


class Outcome:
    def __init__(self, printed):
        self.json = printed
        self.matches = printed["matches"]
        self.jobs = [match["job"] for match in self.matches]
        self.machines = [match["slot"].split("@")[-1] for match in self.matches]
        self.by_owner = Counter(match["submitter"].split("@")[0] for match in self.matches)
        self.threads = [match.get("assigned_cpus") for match in self.matches]
        self.reasons = {wait["job"]: wait["reason"] for wait in printed["unmatched"]}
        self.texts = {wait["job"]: wait["detail"] for wait in printed["unmatched"]}


class PlacementTest(harness.HaggleTest):
    def setUp(self):
        super().setUp()
        self.slots, self.jobs, self.accounts, self.config = [], [], [], ""

    def occupy(self, name, job, **slot):
        """Has the job run on a dynamic slot that is cut from that machine."""
        parent = next(ad for ad in self.slots if ad["Name"] == quoted(f"slot1@{name}"))
        host = quoted(f"slot1_{len(self.slots)}@{name}")
        memory = job.get("RequestMemory", 128)
        self.slots.append(parent | {"Name": host, "PartitionableSlot": False, "DynamicSlot": True, "Memory": memory,
                                    "Cpus": job["RequestCpus"], "RemoteUser": job["Owner"]} | slot)
        parent["Cpus"] -= job["RequestCpus"]
        parent["Memory"] -= memory
        self.jobs.append(job | {"JobStatus": 2, "RemoteHost": host})

    def prioritise(self, **priorities):
        self.accounts += [{"Name": quoted(f"{name}@localhost"), "Priority": n} for name, n in priorities.items()]

    def snapshot(self):
        return ["--slots", self.write("slots", lines(self.slots)), "--jobs", self.write("jobs", lines(self.jobs)),
                "--userprio", self.write("accounts", lines(self.accounts)), "--config",
                self.write("config", self.config), "--now", NOW]

    def report(self, command, *options):
        return json.loads(self.haggle(command, *self.snapshot(), "--json", *options).stdout)

    def negotiate(self, *options):
        """Under both engines, which must agree."""
        printed = self.report("negotiate", *options)
        self.assertEqual(printed, self.report("negotiate", "--engine", "reference", *options))
        return Outcome(printed)
