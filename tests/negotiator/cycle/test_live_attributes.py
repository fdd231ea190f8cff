"""What HTCondor's negotiator and schedd read beyond the usual attributes, in the live pool and the simulator."""

import json
import unittest

from pool import IDLE, RUNNING, PoolTest, machine


class LivePool(PoolTest):
    def test_pre_and_post_priorities_order_the_queue(self):
        self.start_server()
        self.submit(JobPrio=5)
        self.submit(JobPrio=5, PostJobPrio2=1)
        self.submit(PreJobPrio1=1)
        self.advertise(machine("a", 2))
        self.wait_until(self.statuses, [IDLE, RUNNING, RUNNING])

    def test_the_job_gets_the_match_expressions(self):
        self.start_server('Pool = "main"\nNEGOTIATOR_MATCH_EXPRS = Pool')
        self.advertise(machine("a", Start='NegotiatorMatchExprPool == "main"'))
        self.submit(2)
        self.wait_until(lambda: self.query("JOBS", "NegotiatorMatchExprPool", "MATCH_EXP_NegotiatorMatchExprPool"),
                        [("main", "main")] * 2)

    def test_one_ad_for_a_parallel_job_waits(self):
        self.start_server()
        self.advertise(machine("a"))
        self.submit(JobUniverse=11, MinHosts=2, MaxHosts=2)
        self.submit()
        self.wait_until(self.statuses, [IDLE, RUNNING])
        self.assertIn("dedicated scheduler", self.haggle("why", "1.0").stdout)

    def test_a_drained_machine_takes_nothing_whatever_it_advertises(self):
        self.start_server()
        self.advertise(machine("a", Requirements=True, NegotiatorRequirements=True, Rank="TARGET.Urgency"))
        self.submit()
        self.wait_until(self.statuses, [RUNNING])
        self.haggle("drain", "slot1@a")
        self.submit(Urgency=1)
        self.assertEqual((self.cycle(), self.statuses()), (0, [RUNNING, IDLE]))

    def test_a_suspended_job_can_be_left_out_of_usage(self):
        self.start_server("NEGOTIATOR_DISCOUNT_SUSPENDED_RESOURCES = true")
        self.advertise(machine("a"))
        self.submit(2)
        self.wait_until(self.statuses, [RUNNING] * 2)
        self.haggle("suspend", "1.0")
        self.cycle()
        self.assertEqual(self.haggle("userprio", "-constraint", "!IsAccountingGroup", "-af",
                                     "WeightedResourcesUsed == 1").stdout, "true\n")

    def test_the_simulator_follows_the_order(self):
        self.write("slots", machine("a", 1))
        self.write("jobs", "".join(
            f'Owner = "ana"\nClusterId = {cluster}\nProcId = 0\nQDate = 1800000000\nRemoteWallClockTime = {seconds}\n'
            f"PostJobPrio1 = {cluster}\n\n" for cluster, seconds in ((1, 100), (2, 3000))))
        outcome = json.loads(self.haggle("simulate", "--slots", "slots", "--jobs", "jobs", "--json").stdout)
        self.assertEqual(outcome["wait_seconds"]["max"], 3000)


if __name__ == "__main__":
    unittest.main()
