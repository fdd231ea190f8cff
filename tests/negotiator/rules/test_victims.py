"""What the placement rules make of the jobs that a match itself preempts."""

import unittest

from placement import FOUR_CORES, PlacementTest, cluster, machine, quoted

AVOIDS_WEB = {"AntiAffinity": 'TARGET.App == "web"'}
WEB = {"App": '"web"'}


class Preemption(PlacementTest):
    def setUp(self):
        super().setUp()
        self.config = 'PREEMPTION_REQUIREMENTS = TARGET.Owner == "ana"\nALLOW_PSLOT_PREEMPTION = true\n'
        self.prioritise(ana=500, bo=900000)

    def run_on(self, name, slot=None, **job):
        self.occupy(name, cluster(100 + len(self.jobs), owner="bo", **job)[0], **(slot or {}))

    def run_static(self, name, slot=None, **job):
        host = quoted(f"slot{len(self.slots) + 1}@{name}")
        self.slots.append({"Name": host, "RemoteUser": '"bo"'} | (slot or {}))
        self.jobs += cluster(100 + len(self.jobs), owner="bo", JobStatus=2, RemoteHost=host, **job)

    def submit(self, cpus=2, count=1, **job):
        self.jobs += cluster(1, count, cpus=cpus, WantPslotPreemption=True, **job)
        return self.negotiate()


class Affinity(Preemption):
    def full_machine(self, *jobs):
        self.slots = [machine("a", len(jobs))]
        for job in jobs:
            self.run_on("a", **job)

    def test_a_job_may_avoid_its_victims(self):
        self.full_machine(WEB, {})
        self.assertEqual(self.submit(**AVOIDS_WEB).jobs, ["1.0"])

    def test_so_it_may_by_rank(self):
        self.config = "ALLOW_PSLOT_PREEMPTION = true\n"
        self.slots = [machine("a", 2, Rank='TARGET.Owner == "ana"')]
        self.run_on("a", **WEB)
        self.run_on("a")
        self.assertEqual(self.submit(**AVOIDS_WEB).jobs, ["1.0"])

    def test_its_victims_may_avoid_it(self):
        self.full_machine(AVOIDS_WEB, {})
        self.assertEqual(self.submit(**WEB).jobs, ["1.0"])

    def test_sole_tenancy_by_preempting_all(self):
        self.full_machine({}, {})
        self.assertEqual(self.submit(AntiAffinity="TARGET.Owner != MY.Owner").jobs, ["1.0"])

    def test_a_job_that_stays_still_keeps_it_out(self):
        self.full_machine(WEB, WEB, WEB)
        self.assertEqual(self.submit(**AVOIDS_WEB).texts,
                         {"1.0": "Machine a has 1 job that this job's AntiAffinity avoids"})

    def test_a_victim_is_no_partner(self):
        self.full_machine(WEB, {}, {})
        self.assertEqual(self.submit(Affinity='TARGET.App == "web"').reasons, {"1.0": "affinity"})

    def test_a_job_that_stays_is_one(self):
        self.full_machine({}, {}, WEB)
        self.assertEqual(self.submit(Affinity='TARGET.App == "web"').jobs, ["1.0"])

    def test_a_job_that_preempts_all_of_its_kind_starts_alone(self):
        self.full_machine(WEB, WEB)
        self.assertEqual(self.submit(Affinity="TARGET.App == MY.App", **WEB).jobs, ["1.0"])

    def test_the_rest_of_a_victims_gang_keeps_no_one_out(self):
        for _ in range(2):
            self.run_static("a", GangName='"g"', **WEB)
        self.assertEqual(self.submit(1, **AVOIDS_WEB).jobs, ["1.0"])

    def test_nor_is_it_a_partner(self):
        for _ in range(2):
            self.run_static("a", GangName='"g"', **WEB)
        self.assertEqual(self.submit(1, Affinity='TARGET.App == "web"').reasons, {"1.0": "affinity"})


class Gangs(Preemption):
    def test_a_reason_from_before_a_preemption_does_not_blame_it(self):
        for _ in range(2):
            self.run_static("a", GangName='"g"')
        self.slots.append({"Name": '"slot1@b"'})
        self.jobs += cluster(200, owner="bo", GangName='"g"', GangSize=2)
        result = self.submit(1, count=2)
        self.assertEqual(result.jobs, ["1.0", "1.1"])
        self.assertEqual(result.reasons, {"200.0": "share"})


class JobCounts(Preemption):
    def test_each_victim_frees_a_place(self):
        for limit, started in [(2, ["1.0"]), (1, [])]:
            self.slots, self.jobs = [machine("a", 3, MaxJobs=limit)], []
            for _ in range(3):
                self.run_on("a")
            self.assertEqual(self.submit().jobs, started)

    def test_a_copy_does_not_replace_a_copy(self):
        self.slots = [machine("a", 1, Rank="TARGET.JobStatus == 1")]
        self.occupy("a", cluster(1, ProcId=1, OnePerMachine=True)[0])
        self.assertEqual(self.submit(1, OnePerMachine=True).reasons, {"1.0": "one-per-machine"})


class Threads(Preemption):
    def test_a_placement_may_use_the_victims_threads(self):
        for placement, cpus, threads in [("pack", 4, [0, 1, 4, 5]), ("scatter", 3, [0, 1, 2])]:
            self.slots, self.jobs = [machine("a", CpuTopology=FOUR_CORES)], []
            for core in range(4):
                self.run_on("a", cpus=2 if placement == "pack" else 1, AssignedCpus=f'"{core},{core + 4}"')
            self.slots[0]["Cpus"] = 0
            self.assertEqual(self.submit(cpus, CpuPlacement=quoted(placement)).threads, [threads])

    def test_a_static_slot_is_not_held_to_its_victims_threads(self):
        self.run_static("a", {"Cpus": 4, "CpuTopology": FOUR_CORES}, AssignedCpus='"0"')
        self.assertEqual(self.submit(4, CpuPlacement='"pack"').threads, [[0, 1, 4, 5]])


class Gpus(Preemption):
    def setUp(self):
        super().setUp()
        devices = {f"GPUs_g{n}": f'[Id = "g{n}"; Capability = {n}]' for n in range(4)}
        self.slots = [machine("a", 1, GPUs=2, AssignedGPUs='"g0,g1,g2,g3"', **devices)]

    def assigned(self, outcome):
        return [device for match in outcome.matches for device in match["assigned_gpus"]]

    def test_the_victims_devices_may_meet_the_requirement(self):
        self.run_on("a", {"GPUs": 2, "AssignedGPUs": '"g2,g3"', "Requirements": False})
        self.assertEqual(self.assigned(self.submit(1, RequestGPUs=1, RequireGPUs="Capability == 3")), ["g3"])

    def test_no_other_job_gets_them(self):
        self.slots[0] |= {"Cpus": 3, "Seats": 0}
        self.run_on("a", {"GPUs": 2, "Seats": 1, "AssignedGPUs": '"g0,g1"', "Requirements": False})
        self.jobs += cluster(2, RequestGPUs=1)
        self.assertEqual(self.assigned(self.submit(1, RequestGPUs=1, RequestSeats=1)), ["g0", "g2"])


if __name__ == "__main__":
    unittest.main()
