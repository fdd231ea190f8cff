"""Shares and quotas where GPUs add to a slot's weight, as they do in the live pool."""

import os
import random
import unittest
from collections import Counter

from placement import PlacementTest, cluster, lines, machine, quoted

BATCHES = int(os.environ.get("HAGGLE_TEST_BATCHES", 1))
GROUPS = "GROUP_NAMES = bio, ml\nGROUP_QUOTA_DYNAMIC_bio = 0.4\nGROUP_QUOTA_DYNAMIC_ml = 0.6\n"
HALVES = "GROUP_NAMES = bio, ml\nGROUP_QUOTA_DYNAMIC_bio = 0.5\nGROUP_QUOTA_DYNAMIC_ml = 0.5\n"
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
        for others in of("bio", 2, 100), of("bio", 2, 1, RequestGPUs=8), []:
            self.jobs = of("ml", 1, 2, cpus=4, RequestGPUs=1) + others
            outcome = self.negotiate()
            self.assertEqual((outcome.by_owner["ml.ml"], outcome.json["pool_size"]), (1, 60))
        self.assertIn("the cap of ml is 15", outcome.texts["1.1"])

    def test_a_static_quota_for_the_gpus_leaves_the_cores_to_others(self):
        self.config = "GROUP_NAMES = bio, ml\nGROUP_QUOTA_DYNAMIC_bio = 1\nGROUP_QUOTA_ml = 32\n"
        self.jobs = of("bio", 1, 50)
        self.assertEqual(self.negotiate().by_owner, {"bio.bio": 28})
        self.jobs += cluster(2, 50)
        self.assertEqual(self.negotiate().by_owner, {"bio.bio": 28, "ana": 4})

    def test_groups_share_the_cores_by_their_quotas(self):
        for surplus in "", SURPLUS:
            self.config, self.jobs = HALVES + surplus, of("bio", 1, 50) + of("ml", 2, 50)
            self.assertEqual(self.negotiate().by_owner, {"bio.bio": 16, "ml.ml": 16})
            self.assertEqual([row["Entitled"] for row in self.report("userprio", "-shares")], [16, 16])

    def test_a_group_does_not_evict_another_for_the_weight_of_free_gpus(self):
        self.config = HALVES + SURPLUS + "PREEMPTION_REQUIREMENTS = true\n"
        for number, group in enumerate(("bio", "ml"), 1):
            for job in of(group, number, 16):
                self.occupy("a", job, GPUs=0, AccountingGroup=quoted(f"{group}.{group}@localhost"))
            self.jobs += of(group, number + 2, 40)
        self.prioritise(**{"bio.bio": 1500, "ml.ml": 1000})
        self.assertEqual(self.negotiate().matches, [])

    def cores_started_in_a_day(self, config, *streams):
        """A stream is a group, or None, and its jobs' cores and GPUs."""
        ads = [gpu_machine("a", MyType='"Machine"')]
        ads += [{"MyType": '"JobStream"', "Owner": f'"u{number}"', "Backlog": 40, "RequestCpus": cpus,
                 "RequestGPUs": gpus, "RunTime": "1800 * (0.5 + Exponential)"}
                | ({"AccountingGroup": f'"{group}.u{number}"'} if group else {})
                for number, (group, cpus, gpus) in enumerate(streams)]
        starts = self.haggle("simulate", "--scenario", self.write("scenario", lines(ads)), "--config",
                             self.write("config", config), "--duration", "1d", "--format", "tsv").stdout
        return [starts.count(f"u{number}@") * cpus for number, (_, cpus, _) in enumerate(streams)]

    def test_large_jobs_reserve_no_more_than_their_half_of_the_cores(self):
        for config, groups in (HALVES, ("bio", "ml")), (HALVES + SURPLUS, ("bio", "ml")), ("", (None, None)):
            large, small = self.cores_started_in_a_day(config, (groups[0], 4, 0), (groups[1], 1, 0))
            self.assertAlmostEqual(large / (large + small), 0.5, delta=0.08, msg=config)

    def test_gpu_jobs_start_though_static_quotas_cover_the_cores(self):
        config = "GROUP_NAMES = bio, geo, ml\nGROUP_QUOTA_bio = 16\nGROUP_QUOTA_geo = 16\nGROUP_QUOTA_DYNAMIC_ml = 1\n"
        # Three GPUs fit the quota of 28, and a job takes 45 minutes on average.
        self.assertGreater(self.cores_started_in_a_day(config, ("bio", 1, 0), ("geo", 1, 0), ("ml", 1, 1))[2], 75)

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

    def with_and_without_gpu_weight(self, chance, groups, most_cpus):
        """The matches of a random pool in which no job wants a GPU."""
        self.slots = [gpu_machine(f"n{number}", chance.choice([8, 16, 32]), chance.choice([1, 2, 4]))
                      for number in range(chance.randint(1, 4))]
        self.jobs = [job for number in range(1, chance.randint(2, 7))
                     for job in cluster(number, chance.randint(1, 60), f"u{number}", chance.randint(1, most_cpus),
                                        AccountingGroup=quoted(f"{chance.choice(groups)}.u{number}"))]
        weighed = self.negotiate().matches
        for slot in self.slots:
            del slot["WeightPerGPU"], slot["SlotWeight"]
        return weighed, self.negotiate().matches

    def test_without_gpu_jobs_users_get_the_matches_of_a_pool_that_weighs_cores(self):
        for seed in range(15 * BATCHES):
            self.assertEqual(*self.with_and_without_gpu_weight(random.Random(seed), ["none"], 4), f"seed {seed}")

    def test_without_gpu_jobs_groups_get_the_cores_of_a_pool_that_weighs_cores(self):
        self.config = GROUPS + SURPLUS
        for seed in range(15 * BATCHES):
            weighed, plain = (Counter(match["submitter"].partition(".")[0] for match in matches)
                              for matches in self.with_and_without_gpu_weight(random.Random(seed), ["bio", "ml"], 1))
            self.assertEqual(weighed.total(), plain.total(), f"seed {seed}")
            # Allowances are rounded down, and either group may get the odd core.
            self.assertAlmostEqual(weighed["ml"], plain["ml"], delta=1, msg=f"seed {seed}")

    def test_caps_and_ceilings_hold_and_no_job_that_could_start_waits(self):
        for seed in range(30 * BATCHES):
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
