"""Gangs whose members' Affinity keeps them together."""

import random
import unittest
from collections import Counter

from placement import PlacementTest, cluster, machine, quoted

TOGETHER = {"GangName": '"g"', "Affinity": "TARGET.ClusterId == MY.ClusterId"}


class GangAffinity(PlacementTest):
    def setUp(self):
        super().setUp()
        self.slots = [machine("a", 2), machine("b", 3), machine("c", 8)]

    def test_the_machine_that_holds_them_all_is_found(self):
        self.jobs = cluster(1, 4, **TOGETHER)
        self.assertEqual(self.negotiate().machines, list("cccc"))

    def test_whatever_the_others_lack(self):
        self.slots = [machine("a", GPUs=2), machine("b", GPUs=4, MaxJobs=3), machine("c", 16, GPUs=4)]
        self.jobs = cluster(1, 4, RequestGPUs=1, **TOGETHER)
        self.assertEqual(self.negotiate().machines, list("cccc"))

    def test_however_many_rank_higher(self):
        self.slots = [machine(f"m{n}", 8 + n, GPUs=4 if n in (50, 55) else 3) for n in range(60)]
        self.jobs = cluster(1, 2, RequestGPUs=1, **TOGETHER) + cluster(1, cpus=2, RequestGPUs=2, ProcId=2, **TOGETHER)
        self.assertEqual(self.negotiate().machines, ["m50"] * 3)

    def test_members_may_follow_a_leader_that_comes_first_or_last(self):
        for leader in (1, 3):
            self.jobs = (cluster(2, 3, GangName='"g"', Affinity='TARGET.Role == "leader"') +
                         cluster(leader, GangName='"g"', Role='"leader"'))
            self.assertEqual(self.negotiate().machines, list("cccc"))

    def test_each_part_of_a_gang_finds_its_machine(self):
        self.jobs = cluster(1, 3, **TOGETHER) + cluster(2, 5, **TOGETHER)
        self.assertEqual(self.negotiate().machines, list("bbbccccc"))

    def test_a_machine_is_sought_within_each_rack(self):
        self.slots = [machine(name, cpus, Rack=rack) for name, cpus, rack in [("a", 2, 1), ("b", 3, 2), ("c", 8, 1)]]
        self.jobs = cluster(1, 4, GangKey='"Rack"', **TOGETHER)
        self.assertEqual(self.negotiate().machines, list("cccc"))

    def test_one_rack_and_one_to_a_machine(self):
        self.config = "AFFINITY_KEYS = Machine, Rack\n"
        self.slots = [machine(name, Rack=rack) for name, rack in zip("abcde", (1, 1, 2, 2, 2))]
        self.jobs = cluster(1, 3, AffinityKey='"Rack"', AntiAffinity=TOGETHER["Affinity"], **TOGETHER)
        self.assertEqual(self.negotiate().machines, list("cde"))

    def test_the_reason_tells_affinity_from_a_full_pool(self):
        self.jobs = cluster(1, 9, **TOGETHER)
        self.assertIn("no place has room for those that their Affinity keeps together", self.negotiate().texts["1.0"])
        self.jobs = cluster(1, 14, **TOGETHER)
        self.assertIn("at most 13 could", self.negotiate().texts["1.0"])

    def test_it_starts_exactly_if_a_domain_holds_it(self):
        self.config = "AFFINITY_KEYS = Machine, Rack\n"
        for seed in range(25):
            draw = random.Random(seed)
            key, cpus, size = draw.choice(["Machine", "Rack"]), draw.randint(1, 2), draw.randint(2, 7)
            self.slots = [machine(f"m{n}", draw.randint(1, 10), Machine=quoted(f"m{n}"), Rack=draw.randint(1, 4),
                                  GPUs=draw.randint(0, 8)) for n in range(draw.randint(2, 8))]
            self.jobs = cluster(1, size, cpus=cpus, RequestGPUs=1, AffinityKey=quoted(key), **TOGETHER)
            room = Counter()
            for slot in self.slots:
                room[slot[key]] += min(slot["Cpus"] // cpus, slot["GPUs"])
            used = [self.slots[int(name[1:])][key] for name in self.negotiate().machines]
            self.assertEqual((len(used), len(set(used))), (size, 1) if max(room.values()) >= size else (0, 0), seed)


if __name__ == "__main__":
    unittest.main()
