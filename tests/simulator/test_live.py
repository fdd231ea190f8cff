"""The simulator and a live server, fed the same events, make the same matches."""

import json
import unittest

from pool import RUNNING, PoolTest, machine
from scenario import START, SimulationTest, account, job

# Each step has one cycle. Priorities stand still, since the two clocks run at different speeds.
STEP = 100_000
CONFIG = f"""UID_DOMAIN = localhost
NEGOTIATOR_CYCLE_DELAY = {STEP}
PRIORITY_HALFLIFE = 1e18
RESERVATION_DELAY = -1
PREEMPTION_REQUIREMENTS = RemoteUserPrio > 3 * SubmitterUserPrio
NEGOTIATOR_POST_JOB_RANK = 0
PREEMPTION_RANK = RemoteUserPrio
GROUP_NAMES = lab
GROUP_QUOTA_lab = 5
DB_LIMIT = 2
"""
FACTORS = {"ana": 1000, "ben": 4000, "dev": 200}
# The step at which it joins, its name and its cores.
MACHINES = [(0, "a", 8), (0, "b", 4), (3, "c", 4)]
# The step at which it is submitted, its owner, its jobs, the steps for which they run, and their attributes.
CLUSTERS = [
    (0, "ben", 9, 3, {}),
    (0, "ana", 3, 2, {"RequestCpus": 2}),
    (1, "chen", 4, 1, {"AccountingGroup": '"lab.chen"', "RequestCpus": 2}),
    (1, "dev", 5, 2, {"ConcurrencyLimits": '"db"'}),
    (2, "ana", 2, 1, {"RequestCpus": 4, "RequestMemory": 2048}),
    (4, "dev", 6, 1, {"Rank": 'TARGET.Machine == "b"'}),
]
STEPS = 9


class Agreement(PoolTest, SimulationTest):
    def live_starts(self):
        self.start_server(CONFIG)
        for owner, factor in FACTORS.items():
            self.haggle("userprio", "-setfactor", f"{owner}@localhost", factor)
        starts, running = [], {}
        for step in range(STEPS):
            for id, (_, _, end) in list(running.items()):
                if end == step:
                    self.haggle("finish", id)
            for _, name, cpus in (each for each in MACHINES if each[0] == step):
                self.advertise(machine(name, cpus))
            for _, owner, count, _, attributes in (each for each in CLUSTERS if each[0] == step):
                self.submit(count, Owner=f'"{owner}"', **attributes)
            self.cycle()
            before, running = running, {}
            for cluster, proc, status, slot, count in self.query("JOBS", "ClusterId", "ProcId", "JobStatus",
                                                                 "RemoteHost", "NumJobStarts"):
                id = f"{cluster}.{proc}"
                if status == RUNNING and before.get(id, ())[:2] == (slot, count):
                    running[id] = before[id]
                elif status == RUNNING:
                    running[id] = (slot, count, step + CLUSTERS[cluster - 1][3])
                    starts.append((step * STEP, id, slot))
        return starts

    def test_the_same_events_give_the_same_matches(self):
        ads = [machine(name, cpus, MyType='"Machine"', JoinAfter=step * STEP) for step, name, cpus in MACHINES]
        ads += [account(owner, PriorityFactor=factor) for owner, factor in FACTORS.items()]
        for cluster, (step, owner, count, steps, attributes) in enumerate(CLUSTERS, 1):
            ads += [job(cluster, owner, step * STEP, steps * STEP, proc, **attributes) for proc in range(count)]
        simulated = self.starts(ads, "--duration", STEPS * STEP, config=CONFIG)
        self.assertGreater(len(simulated), 25)
        self.assertTrue(any(start[4] != "-" for start in simulated), "the scenario must preempt")
        self.assertEqual(sorted(start[:3] for start in simulated), sorted(self.live_starts()))

        history = self.haggle("history", "-long").stdout
        self.assertGreater(history.count("QDate"), 20)
        replayed = json.loads(self.haggle("simulate", "--home", self.home, "--jobs", "-", "--now", START, "--json",
                                          input=history).stdout)
        self.assertEqual((replayed["jobs"]["completed"], replayed["not_replayed"]), (history.count("QDate"), []))


if __name__ == "__main__":
    unittest.main()
