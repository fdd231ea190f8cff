"""Many clients at once beside running cycles, which is also what ThreadSanitizer is shown."""

import random
import unittest
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from pool import IDLE, PoolTest, machine
from wire import Refused

MACHINES = [f"m{number}" for number in range(4)]
SOURCES = "SLOTS JOBS HISTORY ACCOUNTS ADVERTISED NEGOTIATOR RULE_MEMORY USAGE LAST_CYCLE".split()
ACTIONS = "REMOVE HOLD RELEASE RELEASE SUSPEND CONTINUE EVICT ADD_PRIORITY COMPLETE COMPLETE".split()


class Threads(PoolTest):
    def offer(self, name, dice):
        self.advertise(machine(name, 6, Rank="TARGET.Urgency", LoadAvg=dice.random()), confirms_stops=name < "m2")

    def step(self, dice):
        some = {"constraint": f"(ClusterId + ProcId) % 7 == {dice.randrange(7)}"}
        name = dice.choice(MACHINES)
        dice.choices(*zip(
            (lambda: self.submit(dice.randint(1, 3), Owner=f'"u{dice.randrange(3)}"', RequestCpus=dice.randint(1, 4),
                                 Urgency=dice.randrange(3), WantPslotPreemption=True, Environment='"A=1"'), 5),
            (lambda: self.offer(name, dice), 5),
            (lambda: self.call(act={"action": dice.choice(ACTIONS), "selection": some, "amount": 1}), 6),
            (lambda: self.query(dice.choice(SOURCES), "Name"), 3),
            (lambda: self.call(withdraw={"names": [f"slot1@{name}"]}), 0.5),
            (lambda: self.call(drain={"name": name, "cancel": dice.random() < 0.8, "evict": True}), 1),
            (lambda: self.call(wait={"selection": some, "timeout": 0.001}), 1),
            (lambda: self.call(reconfigure={}), 0.3),
            (self.check_slots, 2),
            (self.cycle, 1)))[0]()

    def check_slots(self):
        slots = self.query("SLOTS", "Machine", "Cpus", "JobId", "ClaimState", constraint="DynamicSlot")
        used = Counter()
        for name, cpus, _, state in slots:
            used[name] += cpus if state != "Wait" else 0
        self.assertLessEqual(max(used.values(), default=0), 6)
        self.assertEqual(len({slot[2] for slot in slots}), len(slots))

    def act_at_random(self, seed):
        dice = random.Random(seed)
        for _ in range(120):
            try:
                self.step(dice)
            except Refused as refusal:
                self.assertRegex(str(refusal), "^NOT_FOUND")

    def confirm_stops(self, stream):
        with self.assertRaises(OSError):
            reply = stream.call(subscribe={"machines": MACHINES})
            while True:
                for claim in reply["claims"]:
                    if claim["state"] in ("RETIRE", "STOP"):
                        self.call(finish={"claim": claim["id"], "outcome": "STOPPED"})
                reply = stream.receive()

    def settled(self):
        self.cycle()
        return not self.query("SLOTS", "Name", constraint='State == "Preempting"') and self.cycle() == 0

    def state(self):
        return (self.query("JOBS", "ClusterId", "ProcId", "JobStatus", "RemoteHost"),
                sorted(self.query("SLOTS", "Name", "JobId", "Cpus", constraint="DynamicSlot")),
                self.query("ACCOUNTS", "Name", "WeightedResourcesUsed", constraint="ResourcesUsed > 0"))

    def test_jobs_slots_and_accounts_agree_in_the_end(self):
        self.start_server("ALLOW_PSLOT_PREEMPTION = true")
        with ThreadPoolExecutor(5) as threads:
            executor = threads.submit(self.confirm_stops, self.connect())
            try:
                list(threads.map(self.act_at_random, range(4)))
                self.call(act={"action": "EDIT", "edits": {"text": "Urgency = 0"}})
                self.wait_until(self.settled)
                jobs, slots, accounts = before = self.state()
                self.assertEqual(self.haggle("negotiate", "--format", "tsv").stdout, "")
            finally:
                self.stop_server()
            executor.result()
        self.assertEqual(sorted((host, f"{cluster}.{proc}") for cluster, proc, _, host in jobs if host),
                         [slot[:2] for slot in slots])
        self.assertEqual([job for job in jobs if job[2] == IDLE and job[3]], [])
        self.assertEqual(sum(weight for _, weight in accounts), 2 * sum(slot[2] for slot in slots))
        self.start_server("NEGOTIATOR_CYCLE_DELAY = 100000")
        self.assertEqual(self.state(), before)


if __name__ == "__main__":
    unittest.main()
