"""Advertised slots, claims, and an executor's stream."""

import unittest

from pool import COMPLETED, HELD, IDLE, REMOVED, RUNNING, SUSPENDED, PoolTest, ad, machine
from wire import Refused, ads_of


class Claims(PoolTest):
    def slots(self, *names):
        return sorted(self.query("SLOTS", "Name", *names))

    def test_advertising_again_never_overcommits(self):
        self.start_server()
        self.submit(5, RequestCpus=2)
        for load in range(3):
            self.advertise(machine("a", 5, LoadAvg=load))
            self.cycle()
            self.assertEqual(self.slots("Cpus", "LoadAvg"),
                             [("slot1@a", 1, load), ("slot1_1@a", 2, load), ("slot1_2@a", 2, load)])
        self.advertise(machine("a", 2))
        self.haggle("finish", "1.0")
        self.cycle()
        self.assertEqual(self.slots("Cpus"), [("slot1@a", 0), ("slot1_2@a", 2)])
        self.advertise(machine("a", 4))
        self.wait_until(lambda: self.query("JOBS", "RemoteHost"), ["slot1_2@a", "slot1_1@a", None, None])

    def test_a_static_slot_is_taken_whole_and_gpus_by_id(self):
        self.start_server()
        self.advertise(ad(Name='"static"', Cpus=8, Memory=1024), machine("g", GPUs=3, AssignedGPUs='"a,b,c"',
                                                                         Start="TARGET.RequestGPUs > 0"))
        self.submit(2)
        self.submit(2, RequestGPUs=2)
        self.submit(2, RequestGPUs=1)
        self.cycle()
        self.assertEqual(self.query("JOBS", "RemoteHost", "AssignedGPUs", constraint="JobStatus == 2"),
                         [("static", None), ("slot1_1@g", "a,b"), ("slot1_2@g", "c")])
        self.assertIn(("static", "Claimed", 8), self.slots("State", "Cpus"))

    def test_expiry_and_withdrawal_send_jobs_back_to_idle(self):
        self.start_server()
        self.advertise(machine("a", 1), machine("b", 1))
        self.submit(2)
        self.wait_until(self.statuses, [RUNNING] * 2)
        self.assertEqual(self.advertise(machine("a", 1, ClassAdLifetime=0.05))["lifetime"], 0.05)
        self.wait_until(self.statuses, [IDLE, RUNNING])
        self.assertEqual(self.slots(), ["slot1@b", "slot1_1@b"])
        self.haggle("advertise", "--withdraw", "slot1@b")
        self.assertEqual((self.statuses(), self.slots()), ([IDLE] * 2, []))

    def test_ads_are_keyed_by_type_and_name(self):
        self.start_server("CLASSAD_LIFETIME = 500")
        ads = [ad(MyType=f'"{kind}"', Name='"x"', N=n) for n,
               kind in enumerate(["Machine", "Storage", "License", "storage"])]
        self.assertEqual(self.advertise(*ads)["lifetime"], 500)
        for kind, numbers in ("", [0]), ("STORAGE", [3]), ("License", [2]), ("Other", []):
            self.assertEqual([ad["N"] for ad in self.connect().query(source="ADVERTISED", type=kind)], numbers)
        self.assertEqual(self.call(withdraw={"type": "License", "names": ["x", "y"]})["count"], 1)

    def test_a_bad_ad_fails_the_whole_advertisement(self):
        self.start_server()
        path = self.write("slots.ads", machine("a") + ad(Cpus=1))
        self.assertIn("slots.ads:6: an ad to advertise needs a Name", self.haggle("advertise", path, status=1).stderr)
        with self.assertRaisesRegex(Refused, "ad 2: its ClassAdLifetime"):
            self.advertise(machine("a"), machine("b", ClassAdLifetime=-1))
        self.assertEqual(self.slots(), [])

    def test_drain_outlasts_a_restart_and_can_be_cancelled(self):
        self.start_server()
        self.advertise(machine("a"))
        self.submit()
        self.wait_until(self.statuses, [RUNNING])
        self.assertIn("no machine", self.haggle("drain", "b", status=1).stderr)
        self.haggle("drain", "a")
        self.kill_server()
        self.start_server()
        self.advertise(machine("a"))
        self.submit()
        self.cycle()
        self.assertEqual(self.statuses(), [RUNNING, IDLE])
        self.assertEqual(self.slots("State", "Activity"),
                         [("slot1@a", "Drained", "Retiring"), ("slot1_1@a", "Claimed", "Retiring")])
        self.haggle("drain", "--evict", "a")
        self.assertEqual((self.statuses(), self.slots("State", "Activity")),
                         ([IDLE] * 2, [("slot1@a", "Drained", "Idle")]))
        self.haggle("drain", "-cancel", "a")
        self.wait_until(self.statuses, [RUNNING] * 2)

    def test_preemption_takes_effect_at_once_without_an_executor(self):
        self.start_server()
        self.advertise(machine("a", 1, Rank="TARGET.Urgency ?: 0"))
        self.submit(Owner='"ana"')
        self.wait_until(self.statuses, [RUNNING])
        self.submit(Owner='"bo"', Urgency=1)
        self.wait_until(self.statuses, [IDLE, RUNNING])
        self.assertEqual(self.slots("RemoteUser", "Cpus"), [("slot1@a", None, 0), ("slot1_1@a", "bo@localhost", 1)])
        self.assertEqual(self.query("JOBS", "MatchKind")[1], "rank-preemption")

    def test_an_advertised_occupant_is_charged_and_can_be_preempted(self):
        self.start_server()
        self.advertise(ad(Name='"s"', Cpus=2, RemoteUser='"ana"', Rank="TARGET.Urgency", CurrentRank=0))

        def use():
            return self.query("ACCOUNTS", "Name", "WeightedResourcesUsed", constraint="!IsAccountingGroup")

        self.assertEqual(use(), [("ana@localhost", 2)])
        self.submit(Owner='"bo"', Urgency=1)
        self.wait_until(use, [("ana@localhost", 0), ("bo@localhost", 2)])


class Executor(PoolTest):
    def setUp(self):
        super().setUp()
        self.start_server("ALLOW_PSLOT_PREEMPTION = true")
        self.advertise(machine("a", 2, Rank="TARGET.Urgency ?: 0"), confirms_stops=True)
        self.ids = {}
        self.assertEqual(self.subscribe(), [])

    def subscribe(self):
        self.stream = self.connect()
        return self.read(self.stream.call(subscribe={"machines": ["a"]}))

    def read(self, reply):
        for claim in reply["claims"]:
            if claim["ads"]:
                self.ids[ads_of(claim["ads"])[0]["JobId"]] = claim["id"]
        jobs = {number: job for job, number in self.ids.items()}
        return [(jobs.get(claim["id"]), claim["state"]) for claim in reply["claims"]]

    def expect(self, *notices):
        seen = []
        while len(seen) < len(notices):
            seen += self.read(self.stream.receive())
        self.assertEqual(seen, list(notices))

    def finish(self, job, outcome, **rest):
        return self.call(finish={"claim": self.ids[job], "outcome": outcome} | rest)["count"]

    def test_each_outcome(self):
        self.submit(2)
        self.expect(("1.0", "RUN"), ("1.1", "RUN"))
        usage = {"text": ad(MemoryUsage=12, Owner=5, JobStatus=1, Cmd='"/other"')}
        self.assertEqual([self.finish("1.0", "SIGNALED", code=9, usage=usage) for _ in range(2)], [1, 0])
        self.finish("1.1", "FAILED", code=34, reason="too much memory")
        self.assertEqual(self.query("HISTORY", "JobStatus", "ExitBySignal", "ExitSignal", "MemoryUsage", "Cmd"),
                         [(COMPLETED, True, 9, 12, "/bin/true")])
        self.assertEqual(self.query("JOBS", "JobStatus", "HoldReason", "HoldReasonCode", "RemoteHost"),
                         [(HELD, "too much memory", 34, None)])

    def test_a_removed_job_keeps_its_slot_until_it_is_gone(self):
        self.submit(2, RequestCpus=2)
        self.expect(("1.0", "RUN"))
        self.haggle("rm", "1.0")
        self.expect(("1.0", "STOP"))
        self.cycle()
        self.assertEqual(self.statuses(), [REMOVED, IDLE])
        self.finish("1.0", "STOPPED")
        self.expect(("1.0", "ENDED"), ("1.1", "RUN"))
        self.assertEqual(self.query("HISTORY", "JobStatus"), [REMOVED])

    def test_a_job_released_while_it_stops_does_not_run_twice(self):
        self.submit()
        self.expect(("1.0", "RUN"))
        self.haggle("hold", 1)
        self.haggle("release", 1)
        self.cycle()
        self.expect(("1.0", "STOP"))
        self.assertEqual(self.query("JOBS", "JobStatus", "NumJobStarts"), [(IDLE, 1)])
        self.finish("1.0", "STOPPED")
        self.wait_until(lambda: self.query("JOBS", "JobStatus", "NumJobStarts"), [(RUNNING, 2)])

    def test_suspend_continue_and_vacate(self):
        self.submit()
        self.expect(("1.0", "RUN"))
        self.assertIn("already running", self.haggle("continue", "1.0", status=1).stderr)
        for command, notice, status in [("suspend", "SUSPEND", SUSPENDED), ("continue", "RUN", RUNNING),
                                        ("suspend", "SUSPEND", SUSPENDED), ("vacate", "RETIRE", RUNNING)]:
            self.haggle(command, "1.0")
            self.expect(("1.0", notice))
            self.assertEqual(self.statuses(), [status])

    def preempt_two(self):
        self.submit(2, Owner='"ana"')
        self.expect(("1.0", "RUN"), ("1.1", "RUN"))
        self.submit(Owner='"bo"', Urgency=1, RequestCpus=2, WantPslotPreemption=True)
        self.expect(("1.0", "RETIRE"), ("1.1", "RETIRE"))

    def test_an_heir_waits_for_all_its_victims_across_a_restart(self):
        self.preempt_two()
        self.finish("1.0", "STOPPED")
        self.kill_server()
        self.start_server()
        self.cycle()
        self.assertEqual(self.subscribe(), [("1.1", "RETIRE")])
        self.assertEqual(self.statuses(), [IDLE, RUNNING, IDLE])
        self.finish("1.1", "EXITED")
        self.expect(("1.1", "ENDED"), ("2.0", "RUN"))
        self.assertEqual(self.query("JOBS", "JobStatus", "RemoteHost"), [(IDLE, None), (RUNNING, "slot1_3@a")])

    def test_an_heir_can_be_removed_while_it_waits(self):
        self.preempt_two()
        self.haggle("rm", 2)
        self.assertEqual(self.query("HISTORY", "JobStatus", "NumJobStarts"), [(REMOVED, None)])
        self.finish("1.0", "STOPPED")
        self.wait_until(lambda: self.query("JOBS", "NumJobStarts"), [2, 1])

    def test_an_heir_takes_over_a_dynamic_slot(self):
        self.submit(Owner='"ana"', RequestCpus=2)
        self.expect(("1.0", "RUN"))
        self.submit(2, Owner='"bo"', Urgency=1, RequestCpus=2, WantPslotPreemption=False)
        self.expect(("1.0", "RETIRE"))
        self.assertEqual(self.cycle(), 0)
        self.finish("1.0", "STOPPED")
        self.expect(("1.0", "ENDED"), ("2.0", "RUN"))
        self.assertEqual(sorted(self.query("SLOTS", "Name", "Cpus", "JobId")),
                         [("slot1@a", 0, None), ("slot1_1@a", 2, "2.0")])

    def test_a_stream_resumes_and_has_one_reader(self):
        with self.assertRaisesRegex(Refused, "CONFLICT"):
            self.connect().call(subscribe={"machines": ["b", "a"]})
        self.stream.close()
        self.submit(2)
        self.cycle()
        self.haggle("rm", "1.0")
        self.assertEqual(self.subscribe(), [("1.0", "STOP"), ("1.1", "RUN")])


if __name__ == "__main__":
    unittest.main()
