"""What HTCondor's negotiator and schedd read beyond the usual attributes, on small pools, under both engines."""

import json
import unittest

from test_negotiate import Negotiate, account, jobs, machine, static

NOW = 1800000000
BY_PRIORITY = "PREEMPTION_REQUIREMENTS = RemoteUserPrio > 1.2 * SubmitterUserPrio\n"
PEOPLE = account("ana", 5000) + account("bo", 90000) + account("cy", 500) + account("dee", 70000)


def order(result):
    return [match["job"] for match in result["matches"]]


def reasons(result):
    return {job["reason"] for job in result["unmatched"]}


class PendingClaims(Negotiate):
    def displaces(self, claims, config=BY_PRIORITY):
        result = self.cycle(static(1, f'RemoteUser = "bo"; {claims}'), jobs(1, "ana"), config, PEOPLE)
        return bool(result["matches"])

    def test_the_pending_claim_is_what_a_job_must_outrank(self):
        self.assertTrue(self.displaces(""))
        self.assertFalse(self.displaces('PreemptingUser = "cy"'))
        self.assertTrue(self.displaces('PreemptingUser = "cy"; PreemptingAccountingGroup = "dee"'))
        self.assertFalse(self.displaces('PreemptingUser = "ana"', "PREEMPTION_REQUIREMENTS = true"))

    def test_its_rank_is_the_one_to_beat(self):
        for pending, expected in ((4, True), (5, False), (6, False)):
            with self.subTest(pending):
                claims = f'Rank = 5; CurrentRank = 0; PreemptingUser = "cy"; PreemptingRank = {pending}'
                self.assertEqual(self.displaces(claims), expected)

    def test_the_occupant_is_charged_and_the_claim_takes_no_share(self):
        slots = static(1, 'RemoteUser = "bo"; PreemptingUser = "dee"')
        result = self.cycle(slots, jobs(1, "ana"), BY_PRIORITY, PEOPLE)
        self.assertEqual({each["name"]: each["lost"] for each in result["submitters"] if each["lost"]},
                         {"bo@localhost": 1})
        slots = static(1, 'RemoteUser = "bo"; PreemptingUser = "cy"', "busy") + static(4)
        result = self.cycle(slots, jobs(4, "ana") + jobs(4, "dee"), "", PEOPLE)
        self.assertEqual(order(result), order(self.cycle(static(1, 'RemoteUser = "bo"', "busy") + static(4),
                                                         jobs(4, "ana") + jobs(4, "dee"), "", PEOPLE)))

    def test_its_limits_are_in_use_beside_the_occupants(self):
        claims = 'RemoteUser = "bo"; ConcurrencyLimits = "db"; PreemptingConcurrencyLimits = "DB:2"'
        result = self.cycle(static(1, claims, "busy") + static(3), jobs(3, "ana", 'ConcurrencyLimits = "db"'),
                            "DB_LIMIT = 4")
        self.assert_starts(result, {"ana": 1})

    def test_the_old_name_of_the_priority_and_the_floor(self):
        self.assertTrue(self.displaces("", "PREEMPTION_REQUIREMENTS = SubmittorPrio == 5000 && RemoteUserFloor == 0"))
        slots, config = static(2, 'RemoteUser = "bo"'), "PREEMPTION_REQUIREMENTS = RemoteUserFloor < 2"
        self.assert_starts(self.cycle(slots, jobs(1, "ana"), config, account("bo", 9000, "Floor = 2")), {})


class QueueOrder(Negotiate):
    def test_each_priority_decides_before_those_after_it(self):
        keys = ["PreJobPrio1", "PreJobPrio2", "JobPrio", "PostJobPrio1", "PostJobPrio2"]
        queue = [f'Owner = "ana"; ClusterId = {9 - i}; ProcId = 0; {key} = {i + 1}' for i, key in enumerate(keys)]
        queue += jobs(1, "ana", "ClusterId = 2; ProcId = 0")
        queue += jobs(1, "ana", "ClusterId = 1; ProcId = 0; PreJobPrio2 = -1")
        self.assertEqual(order(self.cycle(static(7), queue[::-1])), ["9.0", "8.0", "7.0", "6.0", "5.0", "2.0", "1.0"])

    def test_global_priorities_go_by_jobprio_and_then_by_the_queue(self):
        queue = [f'Owner = "{owner}"; ClusterId = {i}; ProcId = 0; {more}' for i, (owner, more) in enumerate([
            ("ana", "JobPrio = 9"), ("ana", "JobPrio = 8; PreJobPrio1 = 1"), ("ana", "JobPrio = 1; PreJobPrio1 = 5"),
            ("bo", "JobPrio = 5")], 1)]
        result = self.cycle(static(8), queue, "USE_GLOBAL_JOB_PRIOS = true")
        self.assertEqual(order(result), ["2.0", "1.0", "4.0", "3.0"])


class WithheldJobs(Negotiate):
    def test_one_ad_for_a_parallel_job_takes_no_slot_and_no_share(self):
        for parallel in ("JobUniverse = 11; MinHosts = 2", "WantParallelScheduling = true"):
            for slots in (static(3), static(3, 'RemoteUser = "bo"')):
                with self.subTest(parallel=parallel, slots=slots[0]):
                    result = self.cycle(slots, jobs(1, "ana", parallel))
                    self.assertEqual((order(result), reasons(result)), ([], {"parallel-universe"}))
        self.assert_starts(self.cycle(static(3), jobs(1, "ana", "JobUniverse = 11") + jobs(2, "ana")), {"ana": 2})

    def test_a_gang_of_its_nodes_starts(self):
        self.assert_starts(self.cycle(static(3), jobs(2, "ana", 'JobUniverse = 11; GangName = "g"')), {"ana": 2})

    def test_a_job_waits_out_its_cool_down(self):
        queue = [f'Owner = "ana"; ClusterId = 1; ProcId = {i}; JobCoolDownExpiration = {NOW + 5 - 10 * i}'
                 for i in range(2)]
        result = self.cycle(static(2), queue)
        self.assertEqual((order(result), reasons(result)), (["1.1"], {"cool-down"}))


class Slots(Negotiate):
    def test_match_expressions_are_seen_by_both_sides(self):
        config = 'Pool = "main"\nNegotiatorMatchExprBig = Cpus > 1\n'
        config += 'NEGOTIATOR_MATCH_EXPRS = Pool NegotiatorMatchExprBig'
        slots = machine(3, 'Start = NegotiatorMatchExprPool == "main"')
        queue = jobs(3, "ana", "Requirements = TARGET.NegotiatorMatchExprBig")
        self.assert_starts(self.cycle(slots, queue, config), {"ana": 2})
        self.assert_starts(self.cycle(slots, queue), {})

    def test_negotiator_requirements_stand_in(self):
        slots = static(2, 'Requirements = false; NegotiatorRequirements = TARGET.Owner == "ana"')
        self.assert_starts(self.cycle(slots, jobs(1, "ana") + jobs(1, "bo")), {"ana": 1})

    def test_a_startds_drained_slot_takes_the_jobs_that_it_asks_for(self):
        queue = jobs(1, "ana") + jobs(1, "bo", "Filler = true")
        drained = 'State = "Drained"; Draining = true; '
        self.assert_starts(self.cycle(machine(4, drained + "Requirements = TARGET.Filler"), queue), {"bo": 1})
        for closed in ("Requirements = false", 'Requirements = true; DrainedBy = "root"', ""):
            with self.subTest(closed):
                self.assert_starts(self.cycle(machine(4, drained + closed), queue), {})

    def test_a_machine_that_is_about_to_shut_down_is_closed(self):
        slots = static(1, f"DaemonShutdown = CurrentTime > {NOW + 600}")
        self.assert_starts(self.cycle(slots, jobs(1, "ana"), "NEGOTIATOR_TRIM_SHUTDOWN_THRESHOLD = 600"), {"ana": 1})
        result = self.cycle(slots, jobs(1, "ana"), "NEGOTIATOR_TRIM_SHUTDOWN_THRESHOLD = 601")
        self.assertIn("about to shut down", json.dumps(result["unmatched"]))

    def test_suspended_slots_can_be_left_out_of_usage(self):
        slots = static(2, 'RemoteUser = "ana"; State = "Claimed"; Activity = "Suspended"', "busy") + static(2)
        arguments = {"accounts": account("ana", 500, "Ceiling = 2")}
        self.assert_starts(self.cycle(slots, jobs(2, "ana"), **arguments), {})
        config = "NEGOTIATOR_DISCOUNT_SUSPENDED_RESOURCES = true"
        self.assert_starts(self.cycle(slots, jobs(2, "ana"), config, **arguments), {"ana": 2})


if __name__ == "__main__":
    unittest.main()
