"""Reservations where a rule keeps the job off a machine that has room for it."""

import random
import unittest

from placement import FOUR_CORES, NOW, PlacementTest, cluster, machine, quoted

DEVICES = {"GPUs": 2, "MachineResources": '"Cpus Memory GPUs"', "AssignedGPUs": '"old,new"',
           "GPUs_old": '[Id = "old"; Capability = 6]', "GPUs_new": '[Id = "new"; Capability = 8]'}
NEW_GPU = {"RequestGPUs": 1, "RequireGPUs": "Capability >= 8"}
ALOOF = {"AntiAffinity": 'TARGET.Owner == "ana"'}


class OneCycle(PlacementTest):
    def setUp(self):
        super().setUp()
        self.config = "RESERVATION_DELAY = 3600\n"
        self.prioritise(ana=1000, bo=900)

    def held(self):
        return {row["slot"].removeprefix("slot1@"): row["jobs"] for row in self.report("reservations")["reservations"]}

    def test_a_machine_that_a_rule_closes_to_the_job_is_passed_over(self):
        """Machine a is empty, and b is the one to wait for."""
        old_gpus = DEVICES | {"GPUs_new": '[Id = "new"; Capability = 7]'}
        for a, b, job, config in (
                ({"MaxJobs": 0}, {}, {}, ""),
                ({}, {"CpuTopology": FOUR_CORES}, {"CpuPlacement": '"pack"'}, ""),
                ({}, {"CpuTopology": FOUR_CORES}, {"CpuPlacement": '"exclusive"'}, ""),
                (old_gpus, DEVICES, NEW_GPU, ""),
                ({}, {}, {"Affinity": 'TARGET.Owner == "bo"'}, ""),
                ({"Net": '"shut"'}, {"Net": '"open"'}, {"ConcurrencyLimits": "TARGET.Net"}, "SHUT_LIMIT = 0\n"),
                ({"Shut": True}, {}, {},
                 "START_LIMIT_NAMES = s\nSTART_LIMIT_s_COUNT = 0\nSTART_LIMIT_s_CONSTRAINT = TARGET.Shut\n")):
            with self.subTest(a=a, job=job):
                self.config = "RESERVATION_DELAY = 3600\n" + config
                self.slots, self.jobs = [machine("a", **a), machine("b", **b)], cluster(2, cpus=4, QDate=0, **job)
                self.occupy("b", cluster(1, 1, "bo", cpus=6)[0], AssignedCpus='"0,1,2,4,5,6"',
                            GPUs=0, AssignedGPUs='""')
                self.assertEqual(self.negotiate().jobs, [])
                self.assertEqual(self.held(), {"b": 1})

    def test_a_machine_at_its_max_jobs_stays_held_and_costs_nothing(self):
        self.slots, self.jobs = [machine("a", MaxJobs=2)], cluster(2, cpus=4, QDate=0)
        for job in cluster(1, 2, "bo"):
            self.occupy("a", job)
        self.assertEqual(self.negotiate().reasons, {"2.0": "max-jobs"})
        self.assertEqual([(row["slot"], row["idle_cpus"]) for row in self.report("reservations")["reservations"]],
                         [("slot1@a", 0)])

    def test_a_gang_holds_no_more_places_than_a_machine_has(self):
        self.config += "RESERVATION_MAX_FRACTION = 1\n"
        for slot, job in ({"MaxJobs": 2}, {}), ({"CpuTopology": FOUR_CORES}, {"CpuPlacement": '"exclusive"'}):
            self.slots = [machine(name, **slot) for name in "ab"]
            self.jobs = cluster(2, 4, cpus=2, QDate=0, GangName='"g"', **job)
            for name, running in zip("ab", cluster(1, 2, "bo", cpus=7)):
                self.occupy(name, running, AssignedCpus='"0,1,2,3,4,5,6"')
            self.assertEqual(self.held(), {"a": 2, "b": 2})

    def test_a_large_job_reserves_behind_small_ones_that_a_rule_keeps_waiting(self):
        self.slots = [machine("a", MaxJobs=1)]
        self.jobs = [cluster(n, QDate=n, RequestMemory=n)[0] for n in range(2, 30)] + cluster(30, cpus=4, QDate=30)
        self.occupy("a", cluster(1, 1, "bo")[0])
        self.assertEqual([row["job"] for row in self.report("reservations")["reservations"]], ["30.0"])


class OverTime(PlacementTest):
    def test_a_large_job_starts_once_the_jobs_that_were_there_have_ended(self):
        """Bo comes first in each cycle, and has jobs for whatever is spare. They run for up to 3000 s."""
        for slot, small, large in (({"MaxJobs": 3}, {}, {}),
                                   ({}, ALOOF, {}),
                                   (DEVICES, NEW_GPU, NEW_GPU),
                                   ({}, {}, {"Requirements": "TARGET.Cpus >= 15"})):
            for seed in range(3):
                with self.subTest(slot=slot, small=small, large=large, seed=seed):
                    draw = random.Random(seed)
                    self.slots = [machine("a", 16, **slot)]
                    self.jobs = [job | {"RemoteWallClockTime": draw.randrange(1000, 3000)}
                                 for job in cluster(1, 16, "bo", QDate=NOW, JobStatus=4, **small)
                                 + cluster(3, 200, "bo", QDate=NOW + 20, JobStatus=4, **small)]
                    self.jobs += cluster(2, cpus=4, QDate=NOW + 10, JobStatus=4, RemoteWallClockTime=100, **large)
                    self.accounts = [{"Name": quoted(f"{name}@localhost"), "PriorityFactor": factor}
                                     for name, factor in (("ana", 2), ("bo", 1))]
                    self.config = "RESERVATION_DELAY = 100\nPRIORITY_HALFLIFE = 1e9\n"
                    starts = self.haggle("simulate", *self.snapshot(), "--duration", "2h", "--format", "tsv").stdout
                    times = [int(line.split()[0]) - NOW for line in starts.splitlines() if "\tana@" in line]
                    self.assertLessEqual(min(times, default=7200), 3200)


if __name__ == "__main__":
    unittest.main()
