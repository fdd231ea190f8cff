"""Each placement rule in the live pool."""

import json
import os
import unittest

from placement import FOUR_CORES
from pool import COMPLETED, HELD, IDLE, RUNNING, SUSPENDED, PoolTest, machine


class Live(PoolTest):
    def running(self, *names):
        self.cycle()
        return self.query("JOBS", *names, constraint="JobStatus == 2")

    def machines(self):
        return "".join(host.split("@")[1] for host in self.running("RemoteHost"))

    def limit(self, window):
        self.start_server(f"START_LIMIT_NAMES = all\nSTART_LIMIT_all_COUNT = 2\nSTART_LIMIT_all_WINDOW = {window}\n"
                          "NEGOTIATOR_INTERVAL = 9999\n")
        self.advertise(machine("a", 8))
        self.submit(5)

    def test_a_window_survives_a_crash(self):
        self.limit(3600)
        self.assertEqual(self.machines(), "aa")
        self.kill_server()
        self.start_server()
        self.advertise(machine("a", 8))
        self.assertEqual(self.machines(), "aa")

    def test_a_cycle_runs_when_a_window_reopens(self):
        self.limit(1)
        self.wait_until(self.statuses, [RUNNING] * 5)

    def test_a_slot_that_is_set_aside_is_logged_once(self):
        self.start_server()
        self.advertise(machine("odd", Start="Start && true"), machine("good", 1))
        self.submit(2)
        for _ in range(3):
            self.assertEqual(self.machines(), "good")
        self.assertEqual(self.log.read_text().count("slot slot1@odd is set aside: its Start refers to itself"), 1)

    def test_load_adjustment_is_remembered(self):
        self.start_server("JOB_LOAD_ADJUSTMENT = 1\nLOAD_ADJUSTMENT_DECAY_TIME = 1e6\n")
        for load in (0.5, 0.6):
            self.advertise(machine("a", 8, LoadAvg=load, Start="AdjustedLoadAvg < 3"))
            self.submit(4)
            self.assertEqual(self.machines(), "aaa")

    def test_threads_stay_taken_until_the_job_ends(self):
        self.start_server()
        self.advertise(machine("a", 8, CpuTopology=FOUR_CORES))
        self.submit(RequestCpus=4, CpuPlacement='"scatter"')
        self.assertEqual(self.running("AssignedCpus"), ["0,1,2,3"])
        self.submit(RequestCpus=2, CpuPlacement='"pack"')
        self.haggle("suspend", "1.0")
        self.cycle()
        self.assertEqual(self.statuses(), [SUSPENDED, IDLE])
        self.haggle("continue", "1.0")
        self.assertEqual(self.running("AssignedCpus"), ["0,1,2,3"])
        self.haggle("finish", "1.0")
        self.assertEqual(self.running("AssignedCpus"), ["0,4"])

    def test_gpus_are_chosen_by_their_properties(self):
        self.start_server()
        self.advertise(machine("a", GPUs=2, AssignedGPUs='"old,new"', AvailableGPUs="{GPUs_old, GPUs_new}",
                               GPUs_old="[Capability = 6]", GPUs_new="[Capability = 9]"))
        for _ in range(2):
            self.submit(RequestGPUs=1, RequireGPUs="Capability > 8")
            self.assertEqual(self.running("AssignedGPUs"), ["new"])
        self.submit(RequestGPUs=1)
        self.assertEqual(self.running("AssignedGPUs"), ["new", "old"])

    def test_a_job_alone_on_its_machine_keeps_later_jobs_out_and_pays(self):
        self.start_server()
        self.advertise(machine("a"))
        self.submit(Owner='"ana"', AntiAffinity="TARGET.Owner != MY.Owner")
        self.cycle()
        self.submit(Owner='"bo"')
        self.assertEqual(self.running("Owner"), ["ana"])
        self.assertIn(3, self.query("ACCOUNTS", "Surcharge"))
        self.haggle("finish", "1.0")
        self.assertEqual(self.running("Owner"), ["bo"])

    def test_max_jobs(self):
        self.start_server()
        self.advertise(machine("a", MaxJobs=2))
        for expected in ("a", "aa", "aa"):
            self.submit()
            self.assertEqual(self.machines(), expected)

    def test_one_per_machine_follows_new_machines_and_restarts_within_a_limit(self):
        self.start_server()
        self.advertise(machine("a"), machine("b"))
        self.submit(OnePerMachine=True)
        self.assertEqual(self.machines(), "ab")
        self.advertise(machine("c"))
        self.assertEqual(self.machines(), "abc")
        for job, expected in [("1.3", "abc"), ("1.4", "abc"), ("1.5", "ab")]:
            self.haggle("finish", job)
            self.assertEqual(self.machines(), expected)
        self.haggle("hold", "1.2")
        self.assertEqual(self.machines(), "a")
        self.assertEqual(self.statuses(), [IDLE, RUNNING, HELD])

    def test_a_parallel_job_starts_whole_and_is_preempted_whole(self):
        self.start_server()
        traits = {"Rank": "TARGET.Urgent =?= true", "Disk": 10**7, "HasFileTransfer": True, "OpSys": '"LINUX"',
                  "Arch": f'"{os.uname().machine.upper()}"'}
        self.advertise(machine("a", 1, **traits), machine("b", 1, **traits))
        self.haggle("submit", self.write("mpi.sub", "executable = /bin/true\nuniverse = parallel\nmachine_count = 3\n"
                                                    "request_memory = 128\nqueue\n"))
        self.assertEqual(self.machines(), "")
        self.advertise(machine("c", 1, **traits))
        self.assertEqual(self.machines(), "abc")
        self.submit(Urgent=True)
        self.wait_until(self.statuses, [IDLE, IDLE, IDLE, RUNNING])

    def test_a_large_job_starts_amid_a_stream_of_small_ones(self):
        self.start_server("RESERVATION_DELAY = 0\n")
        self.advertise(machine("a"))
        self.submit(20, Owner='"bo"')
        self.cycle()
        self.submit(Owner='"ana"', RequestCpus=4)
        for proc in range(3):
            self.haggle("finish", f"1.{proc}")
            self.assertEqual(self.running("Owner"), ["bo"] * (3 - proc))
        held, = json.loads(self.haggle("reservations", "--json").stdout)["reservations"]
        self.assertEqual((held["slot"], held["job"], held["idle_cpus"]), ("slot1@a", "2.0", 3))
        self.haggle("finish", "1.3")
        self.assertEqual(self.running("Owner"), ["ana"])

    def test_by_default_a_group_takes_back_its_quota_and_then_lets_go(self):
        config = "GROUP_NAMES = p, c\nGROUP_QUOTA_p = 4\nGROUP_QUOTA_c = 8\nGROUP_ACCEPT_SURPLUS = true\n"
        self.start_server(config)
        self.advertise(machine("a"), machine("b"), machine("c"))
        self.submit(30, Owner='"bo"', AccountingGroup='"p.bo"')
        self.cycle()
        self.submit(5, Owner='"ana"', AccountingGroup='"c.ana"', RequestCpus=4)
        self.cycle()
        report = json.loads(self.haggle("reservations", "--json").stdout)
        self.assertEqual(report["debts"], [{"owed_to": "c", "promise": "quota", "owed": 8, "reserved": 8}])
        self.assertIn("group c is still owed 8 of its quota", " ".join(self.haggle("why", "2.0").stdout.split()))
        for proc in range(12):
            self.haggle("finish", f"1.{proc}")
        self.assertEqual(sorted(self.running("Owner")), ["ana"] * 2 + ["bo"] * 4)
        self.assertEqual(json.loads(self.haggle("reservations", "--json").stdout)["reservations"], [])

    def test_rebalance_evicts_only_when_told_and_only_what_fits(self):
        self.start_server()
        self.advertise(machine("a", 2, Healthy=True))
        self.submit(2, Requirements="TARGET.Healthy")
        self.cycle()
        self.advertise(machine("a", 2, Healthy=False), machine("b", 1, Healthy=True))
        self.assertIn("1 of 2 fit elsewhere", self.haggle("rebalance").stdout)
        self.assertEqual(self.machines(), "aa")
        self.assertIn("Evicted 1 of 2", self.haggle("rebalance", "--apply").stdout)
        self.assertEqual(self.machines(), "ba")
        self.assertIn("Evicted 0 of 1", self.haggle("rebalance", "--apply").stdout)
        self.assertEqual(self.machines(), "ba")

    def test_the_worker_pins_a_job_to_its_threads(self):
        self.start_server("WORKER_CGROUP = none\n", "--with-worker")
        self.haggle("submit", self.write("pin.sub", "executable = /bin/grep\noutput = out\ncpu_placement = pack\n"
                                                    "arguments = Cpus_allowed_list /proc/self/status\nqueue\n"))
        self.wait_until(lambda: self.query("HISTORY", "JobStatus"), [COMPLETED])
        self.assertIn(int((self.folder / "out").read_text().split()[1]), os.sched_getaffinity(0))


if __name__ == "__main__":
    unittest.main()
