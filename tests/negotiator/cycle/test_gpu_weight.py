"""Shares and quotas where GPUs add to a slot's weight, as they do in the live pool."""

import os
import random
import unittest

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

    def test_gpus_that_no_job_wants_change_no_share(self):
        self.jobs = [job for number, owner in enumerate("abcd", 1) for job in cluster(number, 50, owner)]
        outcome = self.negotiate()
        self.assertEqual(outcome.by_owner, dict.fromkeys("abcd", 8))
        self.assertEqual(outcome.json["pool_size"], 32)

    def test_the_pool_counts_the_gpus_that_are_used_or_wanted(self):
        self.occupy("a", cluster(1, RequestGPUs=1)[0], GPUs=1)
        self.slots[0]["GPUs"] = 3
        for count, size in (0, 39), (1, 46), (3, 60), (50, 60):
            self.jobs[1:] = cluster(2, count, RequestGPUs=1)
            self.assertEqual(self.negotiate().json["pool_size"], size)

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

    def test_gpus_that_go_with_the_cores_stay_in_the_pool(self):
        self.jobs = cluster(1)
        self.assertEqual(self.negotiate("--whole-slots").json["pool_size"], 60)
        self.slots[0]["PartitionableSlot"] = False
        self.assertEqual(self.negotiate().json["pool_size"], 60)

    def test_it_is_ignored_with_the_slots_own_weight(self):
        self.jobs = of("ml", 1, 2, RequestGPUs=1)
        for knob in "FORCE_NEGOTIATOR_SLOT_WEIGHT = true", "NEGOTIATOR_USE_SLOT_WEIGHTS = false":
            self.config = f"{GROUPS}{knob}\n"
            self.assertEqual((self.negotiate().json["pool_size"], self.demands()), (32, {"ml": 2}))

    def test_without_gpu_jobs_the_matches_are_those_of_a_pool_that_weighs_cores(self):
        for seed in range(20 * int(os.environ.get("HAGGLE_TEST_BATCHES", 1))):
            chance = random.Random(seed)
            self.config = chance.choice(["", GROUPS, GROUPS + SURPLUS])
            self.slots = [gpu_machine(f"n{number}", chance.choice([8, 16, 32]), chance.choice([1, 2, 4]))
                          for number in range(chance.randint(1, 4))]
            self.jobs = [job for number in range(1, chance.randint(2, 7))
                         for job in cluster(number, chance.randint(1, 40), f"u{number}", chance.randint(1, 4),
                                            AccountingGroup=quoted(f"{chance.choice(['bio', 'ml'])}.u{number}"))]
            weighed = self.negotiate()
            for slot in self.slots:
                del slot["WeightPerGPU"], slot["SlotWeight"]
            self.assertEqual(weighed.matches, self.negotiate().matches, f"seed {seed}")


if __name__ == "__main__":
    unittest.main()
