"""Shares and quotas where GPUs add to a slot's weight, as they do in the live pool."""

import os
import random
import unittest
from collections import Counter

from placement import PlacementTest, cluster, machine, quoted

GROUPS = "GROUP_NAMES = bio, ml\nGROUP_QUOTA_DYNAMIC_bio = 0.4\nGROUP_QUOTA_DYNAMIC_ml = 0.6\n"
SURPLUS = "GROUP_ACCEPT_SURPLUS = true\n"


def gpu_machine(name, cpus=32, gpus=4, **attributes):
    extra = cpus // gpus - 1
    return machine(name, cpus, GPUs=gpus, MachineResources='"Cpus Memory GPUs"', WeightPerGPU=extra,
                   SlotWeight=f"MY.Cpus + {extra} * MY.GPUs", **attributes)


def of(group, number, count, **attributes):
    return cluster(number, count, group, AccountingGroup=quoted(f"{group}.{group}"), **attributes)


class GpuWeight(PlacementTest):
    def setUp(self):
        super().setUp()
        self.slots = [gpu_machine("a")]

    def demands(self):
        return {row["Name"]: row["Demand"] for row in self.report("quota") if row["Demand"]}

    def test_free_gpus_change_no_share_of_the_cores(self):
        on_cores = [job for number, owner in enumerate("abcd", 1) for job in cluster(number, 50, owner)]
        for hopeless in [], cluster(9, 1, "z", RequestGPUs=8), cluster(9, 4, "z", RequestGPUs=1, Requirements=False):
            self.jobs = on_cores + hopeless
            self.assertEqual(self.negotiate().by_owner, dict.fromkeys("abcd", 8))
        self.jobs = on_cores
        self.assertEqual([row["Entitled"] for row in self.report("userprio", "-shares")], [8] * 4)

    def test_the_last_in_line_gets_a_gpu(self):
        self.jobs = [job for number, owner in enumerate("abcd", 1) for job in cluster(number, 50, owner)]
        self.jobs += cluster(9, 4, "z", RequestGPUs=1)
        self.assertEqual(set(self.negotiate().by_owner), set("abcdz"))

    def test_one_user_can_have_it_all(self):
        self.jobs = cluster(1, 5, RequestGPUs=1) + cluster(2, 50)
        self.assertEqual(len(self.negotiate().matches), 32)

    def test_free_gpus_are_no_ground_for_preemption(self):
        self.config = "PREEMPTION_REQUIREMENTS = true\n"
        for job in cluster(1, 32, "bo"):
            self.occupy("a", job, GPUs=0, RemoteUser='"bo@localhost"')
        self.prioritise(ana=1000, bo=3000)
        self.jobs += cluster(2, 40) + cluster(3, 40, "bo")
        self.assertEqual(self.negotiate().by_owner, {"ana": 24})

    def test_a_cap_is_a_part_of_the_whole_weight_whatever_waits(self):
        self.config = "GROUP_NAMES = bio, ml\nGROUP_QUOTA_DYNAMIC_bio = 0.75\nGROUP_QUOTA_DYNAMIC_ml = 0.25\n"
        for others in [], of("bio", 2, 100), of("bio", 2, 1, RequestGPUs=8):
            self.jobs = of("ml", 1, 2, cpus=4, RequestGPUs=1) + others
            outcome = self.negotiate()
            self.assertEqual((outcome.by_owner["ml.ml"], outcome.json["pool_size"]), (1, 60))
            self.assertIn("15", outcome.texts["1.1"])

    def test_a_static_quota_for_the_gpus_leaves_the_cores_to_others(self):
        self.config = "GROUP_NAMES = bio, ml\nGROUP_QUOTA_DYNAMIC_bio = 1\nGROUP_QUOTA_ml = 32\n"
        self.jobs = of("bio", 1, 50)
        self.assertEqual(self.negotiate().by_owner, {"bio.bio": 28})

    def test_a_group_does_not_lend_what_its_gpu_jobs_need(self):
        self.config, self.jobs = GROUPS + SURPLUS, of("bio", 1, 100) + of("ml", 2, 4, RequestGPUs=1)
        self.assertEqual(self.demands(), {"bio": 100, "ml": 32})
        self.assertEqual(self.negotiate().by_owner, {"bio.bio": 28, "ml.ml": 4})

    def test_a_wanted_gpu_counts_as_the_heaviest(self):
        self.slots.append(gpu_machine("b", 32, 2))
        self.config, self.jobs = GROUPS, of("ml", 1, 2, RequestGPUs=1)
        self.assertEqual(self.demands(), {"ml": 32})

    def test_a_request_that_is_no_amount_or_is_vast(self):
        self.config = GROUPS
        for request, demand in ("Missing", 1), ("0 - Two", 1), ('real("NaN")', 1), ("1e308", 61):
            self.jobs = of("ml", 1, 1, RequestGPUs=request, Two=2)
            self.assertEqual(self.demands(), {"ml": demand}, request)

    def test_gpus_that_go_with_the_cores_are_shared_with_them(self):
        self.slots[0]["PartitionableSlot"], self.jobs = False, cluster(1)
        self.assertEqual([row["Entitled"] for row in self.report("userprio", "-shares")], [60])

    def test_it_is_ignored_with_the_slots_own_weight(self):
        self.jobs = of("ml", 1, 2, RequestGPUs=1)
        for knob in "FORCE_NEGOTIATOR_SLOT_WEIGHT = true", "NEGOTIATOR_USE_SLOT_WEIGHTS = false":
            self.config = f"{GROUPS}{knob}\n"
            self.assertEqual((self.negotiate().json["pool_size"], self.demands()), (32, {"ml": 2}))

    def test_without_gpu_jobs_the_matches_are_those_of_a_pool_that_weighs_cores(self):
        for seed in range(20 * int(os.environ.get("HAGGLE_TEST_BATCHES", 1))):
            chance = random.Random(seed)
            self.config = chance.choice(["", GROUPS + SURPLUS])
            self.slots = [gpu_machine(f"n{number}", chance.choice([8, 16, 32]), chance.choice([1, 2, 4]))
                          for number in range(chance.randint(1, 4))]
            self.jobs = [job for number in range(1, chance.randint(2, 7))
                         for job in cluster(number, chance.randint(1, 40), f"u{number}", chance.randint(1, 4),
                                            AccountingGroup=quoted(f"{chance.choice(['bio', 'ml'])}.u{number}"))]
            weighed = self.negotiate()
            for slot in self.slots:
                del slot["WeightPerGPU"], slot["SlotWeight"]
            plain = self.negotiate().matches
            # What a sweep would give out goes to the groups by their whole quotas.
            swept = sum(row["Swept"] for row in self.report("quota"))
            while swept > 0:
                swept -= plain.pop()["cost"]
            self.assertEqual(weighed.matches[:len(plain) if self.config else None], plain, f"seed {seed}")

    def test_caps_and_ceilings_hold_and_no_job_that_could_start_waits(self):
        for seed in range(30 * int(os.environ.get("HAGGLE_TEST_BATCHES", 1))):
            chance = random.Random(seed)
            self.config = chance.choice(["", GROUPS, GROUPS + SURPLUS, GROUPS + "GROUP_AUTOREGROUP_ml = true\n"])
            has_caps = self.config == GROUPS
            self.config += chance.choice(["", "GROUP_QUOTA_ROUND_ROBIN_RATE = 2", "NEGOTIATOR_OPTIMIZE_BATCH = true"])
            self.slots = [gpu_machine(f"n{number}", chance.choice([8, 32]), chance.choice([1, 4]))
                          for number in range(chance.randint(1, 3))]
            self.jobs = [job for number in range(1, chance.randint(2, 7))
                         for job in of(chance.choice(["bio", "ml"]), number, chance.randint(1, 20),
                                       cpus=chance.randint(1, 4), RequestGPUs=chance.choice([0, 0, 1, 2]))]
            self.accounts = [{"Name": '"ml.ml@localhost"', "Ceiling": (ceiling := chance.choice([20, 1000]))}]
            outcome, costs = self.negotiate(), Counter()
            free = {slot["Name"].strip('"'): Counter(Cpus=slot["Cpus"], GPUs=slot["GPUs"]) for slot in self.slots}
            for match in outcome.matches:
                costs[match["submitter"].partition(".")[0]] += match["cost"]
                free[match["slot"]].subtract(match["resources"])
            size = outcome.json["pool_size"]
            limits = {"bio": 0.4 * size if has_caps else size, "ml": min(ceiling, 0.6 * size if has_caps else size)}
            self.assertTrue(all(costs[group] <= limits[group] for group in limits), f"seed {seed}")
            if "AUTOREGROUP" in self.config:
                continue
            for job in self.jobs:
                group = job["Owner"].strip('"')
                for slot, left in zip(self.slots, free.values()):
                    cost = job["RequestCpus"] + slot["WeightPerGPU"] * job["RequestGPUs"]
                    self.assertFalse(f"{job['ClusterId']}.{job['ProcId']}" not in outcome.jobs
                                     and job["RequestCpus"] <= left["Cpus"] and job["RequestGPUs"] <= left["GPUs"]
                                     and costs[group] + cost <= limits[group], f"seed {seed}")


if __name__ == "__main__":
    unittest.main()
