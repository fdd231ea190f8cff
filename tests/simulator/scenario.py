"""What the simulator's tests share."""

import json

import harness
from pool import ad

START = 1_700_000_000
HOUR, DAY = 3600, 86400


def machines(count=1, cpus=4, name="node", **attributes):
    return ad(MyType='"MachineType"', Name=f'"{name}"', Count=count, Cpus=cpus, Memory=1024 * cpus, **attributes)


def stream(owner, group=None, **attributes):
    charged = {"AccountingGroup": f'"{group}.{owner}"'} if group else {}
    return ad(MyType='"JobStream"', Owner=json.dumps(owner, ensure_ascii=False), **charged, **attributes)


def job(cluster, owner, at, seconds, proc=0, **attributes):
    usual = {"MyType": '"Job"', "ClusterId": cluster, "ProcId": proc, "Owner": f'"{owner}"', "QDate": START + at,
             "RemoteWallClockTime": float(seconds), "JobStatus": 4}
    return ad(**{name: value for name, value in (usual | attributes).items() if value is not None})


def account(owner, **attributes):
    return ad(MyType='"Accounting"', Name=f'"{owner}@localhost"', **attributes)


def by_name(parties):
    return {party["name"].removesuffix("@localhost"): party for party in parties}


class SimulationTest(harness.HaggleTest):
    def run_scenario(self, ads, *options, config="", **settings):
        self.write("scenario.ads", "".join(ads))
        self.write("sim.config", config)
        return self.haggle("simulate", "--scenario", "scenario.ads", "--config", "sim.config", "--now", START,
                           *options, **settings)

    def simulate(self, ads, *options, config=""):
        return json.loads(self.run_scenario(ads, "--format", "json", *options, config=config).stdout)

    def starts(self, ads, *options, config=""):
        """For each start: seconds into the run, job, slot, submitter and preempted submitter."""
        output = self.run_scenario(ads, "--format", "tsv", *options, config=config).stdout
        rows = [line.replace("@localhost", "").split("\t") for line in output.splitlines()]
        return [(int(time) - START, *rest) for time, *rest in rows]
