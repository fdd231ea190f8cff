"""haggle why names the true cause: never, busy, closed, a passing condition, or a share that others go ahead of."""

import unittest

from placement import NOW, PlacementTest, cluster, machine, quoted

LIMITS = {"WithinResourceLimits": "TARGET.RequestCpus <= MY.Cpus"}


def static(name, cpus=1, **attributes):
    return machine(name, cpus, PartitionableSlot=False, **attributes)


class CauseTest(PlacementTest):
    def assertCause(self, job, reason, words, *options, never=False):
        """The job's own report, the queue's and the cycle's must agree."""
        printed = self.report("why", job, *options)
        self.assertEqual((printed["reason"], printed["can_never_run"]), (reason, never), printed["sentence"])
        self.assertIn(words, printed["sentence"])
        self.assertEqual("busy" in printed["sentence"], "busy" in words)
        self.assertEqual("never" in printed["sentence"], never)
        outcome = self.negotiate(*options)
        self.assertEqual((outcome.reasons[job], "never" in outcome.texts[job] or "even when" in outcome.texts[job]),
                         (reason, never))
        self.assertIn((reason, never), [(row["reason"], row["can_never_run"])
                                        for row in self.report("why", *options)["reasons"]])
        return printed


class ClosedMachines(CauseTest):
    def test_each_way_that_a_startd_closes(self):
        self.jobs = cluster(1)
        for words, attributes in [
            ("is draining", {"State": '"Drained"', "Draining": True, "Requirements": False}),
            ("is draining", {"State": '"Drained"', "Draining": True, "Start": "TARGET.IsFiller"}),
            ("is draining", {"RemoteUser": '"bo"', "Draining": True, "Requirements": False}),
            ("is in the Owner state", {"State": '"Owner"', "Start": False}),
            ("is in the Matched state", {"State": '"Matched"', "Requirements": False}),
            ("is in the Owner state, and would refuse the job at its own KeyboardIdle > 900 (KeyboardIdle is 5)",
             {"State": '"Owner"', "Start": "KeyboardIdle > 900", "KeyboardIdle": 5}),
        ]:
            with self.subTest(attributes):
                self.slots = [static("a", **LIMITS, **attributes)]
                self.assertCause("1.0", "no-slot", f"fits 1 machine, but it is closed to new jobs: slot1@a {words}.")

    def test_a_draining_machine_that_is_too_small_is_no_hope(self):
        self.slots = [static("a", State='"Drained"', Draining=True, Requirements=False, **LIMITS)]
        self.jobs = cluster(1, cpus=2, Requirements=True)
        self.assertCause("1.0", "no-machine", "the largest Cpus on offer is 1", never=True)

    def test_a_slot_that_is_being_preempted_is_busy(self):
        self.slots = [static("a", State='"Preempting"', RemoteUser='"bo"', Requirements=False)]
        self.jobs = cluster(1)
        self.assertCause("1.0", "no-slot", "it is busy")

    def test_a_slot_constraint_that_hides_busy_machines(self):
        self.slots, self.jobs = [machine("a", 4)], cluster(1)
        self.occupy("a", cluster(9, owner="bo", cpus=4)[0])
        self.config = 'NEGOTIATOR_SLOT_CONSTRAINT = Cpus > 0 && State == "Unclaimed"\n'
        self.assertCause("1.0", "no-slot", "it is busy")
        self.config = "NEGOTIATOR_SLOT_CONSTRAINT = Cpus > 99\n"
        self.assertCause("1.0", "no-machine", "leaves every slot out", never=True)


class PassingConditions(CauseTest):
    def test_of_the_machine(self):
        self.jobs = cluster(1)
        for start, attributes, figures in [
            ("KeyboardIdle > 900", {"KeyboardIdle": 12}, " (KeyboardIdle is 12)"),
            ("LoadAvg - CondorLoadAvg < 1", {"LoadAvg": 2.5, "CondorLoadAvg": 0},
             " (LoadAvg is 2.5, CondorLoadAvg is 0)"),
            ('ClockMin > 1080 || TARGET.Owner == "bo"', {"ClockMin": 600}, " (ClockMin is 600)"),
            ("!Typing", {"Typing": "ConsoleIdle < 60", "ConsoleIdle": 1}, " (ConsoleIdle is 1)"),
            ('slot2_State != "Claimed"', {"slot2_State": '"Claimed"'}, ' (slot2_State is "Claimed")'),
            (f"time() > {NOW + 5}", {}, ""),
            ("NODE_IS_HEALTHY is true", {"NODE_IS_HEALTHY": False}, " (NODE_IS_HEALTHY is false)"),
            ("StartJobs", {"StartJobs": False}, " (StartJobs is false)"),
        ]:
            with self.subTest(start):
                self.slots = [static("a", Start=start, **attributes)]
                self.assertCause("1.0", "condition", f"slot1@a would take the job but for its own {start}{figures}.")

    def test_of_the_job(self):
        self.slots = [machine("a", LoadAvg=3, Quiet="LoadAvg < 1")]
        for requirements in ("TARGET.LoadAvg < 1", "TARGET.Quiet", f"CurrentTime > {NOW + 5}"):
            self.jobs = cluster(1, Requirements=requirements)
            self.assertCause("1.0", "condition", f"but for the job's {requirements}")

    def test_a_rule_on_usage_on_either_side(self):
        clause = "SubmitterUserResourcesInUse < 3"
        for self.slots, self.jobs in [([machine("a")], cluster(1, 5, Requirements=clause)),
                                      ([machine("a", Start=clause)], cluster(1, 5))]:
            self.assertCause("1.4", "condition", f"{clause} (SubmitterUserResourcesInUse is 3)")

    def test_a_request_that_shrinks_with_time(self):
        self.slots = [machine("a")]
        self.jobs = cluster(1, RequestMemory=f"time() > {NOW + 5} ? 1024 : 999999")
        self.assertCause("1.0", "condition", "RequestMemory")

    def test_what_changes_in_one_job_gives_no_hope_to_another(self):
        self.slots = [machine("a", Start="TARGET.Hours < 5 && TARGET.Age > 60")]
        self.jobs = (cluster(1, Hours=f"{NOW + 9} - time()", Age=99) + cluster(2, Hours=9, Age=99)
                     + cluster(3, Hours=1, Age=f"time() - {NOW}") + cluster(4, Hours=9, Age=f"time() - {NOW}"))
        for job, clause in ("1.0", "TARGET.Hours < 5"), ("3.0", "TARGET.Age > 60"):
            self.assertCause(job, "condition", clause)
        for job in "2.0", "4.0":
            self.assertCause(job, "no-machine", "Hours", never=True)

    def test_a_lasting_clause_beside_a_passing_one_still_means_never(self):
        self.jobs = cluster(1)
        for start in ('KeyboardIdle > 900 && TARGET.Owner == "bo"', '!(KeyboardIdle < 900 || TARGET.Owner != "bo")',
                      'TARGET.Owner == "bo" ? KeyboardIdle > 900 : false',
                      'KeyboardIdle == 1 && TARGET.Owner == "bo"'):
            with self.subTest(start):
                self.slots = [static("a", Start=start, KeyboardIdle=12)]
                self.assertCause("1.0", "no-machine", "Owner", never=True)

    def test_a_load_that_no_machine_publishes_does_not_pass(self):
        self.slots, self.jobs = [machine("a")], cluster(1, Requirements="TARGET.LoadAvg < 1")
        self.assertCause("1.0", "no-machine", "no slot has LoadAvg", never=True)

    def test_an_open_machine_is_named_before_a_closed_one(self):
        self.slots = [static("a", State='"Drained"'), static("b", Start="KeyboardIdle > 900", KeyboardIdle=1)]
        self.jobs = cluster(1)
        self.assertCause("1.0", "condition", "slot1@b")


class Room(CauseTest):
    def test_an_empty_machine_is_not_busy(self):
        self.slots, self.jobs = [machine("a", 2)], cluster(1, 3)
        self.assertCause("1.2", "no-slot", "fits 1 machine, but jobs ahead of it take the room in this cycle")

    def test_each_way_that_a_dynamic_slot_names_its_parent(self):
        self.jobs = cluster(1, cpus=4)
        for parent, child in [("slot1@n", "slot1_1@n"), ("n", "slot1_1@n"), ("main@n", "slot1_1@n"), ("n", "job7")]:
            with self.subTest(parent=parent, child=child):
                common = {"Machine": '"n"', "Memory": 4096}
                self.slots = [{"Name": quoted(parent), "PartitionableSlot": True, "Cpus": 2} | common,
                              {"Name": quoted(child), "DynamicSlot": True, "Cpus": 2, "RemoteUser": '"bo"'} | common]
                self.assertCause("1.0", "no-slot", "fits 1 machine, but it is busy")

    def test_a_parent_without_its_dynamic_slots(self):
        self.slots, self.jobs = [machine("a", 0, ChildCpus="{2, 2}")], cluster(1, cpus=4)
        self.assertCause("1.0", "no-slot", "it is busy")

    def test_a_machine_that_never_starts_jobs(self):
        self.slots, self.jobs = [static("a", Start=False)], cluster(1)
        self.assertCause("1.0", "no-machine", "its own START", never=True)
        self.slots.append(static("b", Start=True, State='"Owner"'))
        self.assertCause("1.0", "no-slot", "slot1@b is in the Owner state")

    def test_a_dynamic_slot_without_its_parent(self):
        self.slots, self.jobs = [static("a", DynamicSlot=True, RemoteUser='"bo"')], cluster(1)
        self.assertCause("1.0", "no-slot", "it is busy")

    def test_amounts_are_compared_as_the_cycle_compares_them(self):
        self.slots = [machine("a", MachineResources='"Cpus Share"', Share=0.3, Requirements=True)]
        self.jobs = cluster(1, 2, RequestShare="0.1 * 3", Requirements=True)
        printed = self.assertCause("1.1", "no-slot", "fits 1 machine")
        self.assertEqual((printed["requirements"]["fit"], self.negotiate().jobs), (1, ["1.0"]))

    def test_amounts_that_differ_do_not_look_the_same(self):
        self.slots = [machine("a", Share=0.3)]
        self.jobs = cluster(1, Need="0.1 * 3", Requirements="TARGET.Share >= Need")
        self.assertCause("1.0", "no-machine", "is 0.3, and the job needs 0.30000000000000004", never=True)

    def test_a_whole_slot_is_not_cut_in_the_evidence_either(self):
        self.slots, self.jobs = [machine("a", 2, Requirements=True)], cluster(1, 2, cpus=4, Requirements=True)
        self.assertEqual(self.assertCause("1.1", "no-slot", "fits 1", "--whole-slots")["requirements"]["fit"], 1)

    def test_a_whole_slot_with_too_little_left_is_busy(self):
        self.slots, self.jobs = [machine("a", 2, TotalSlotCpus=8)], cluster(1, cpus=4)
        self.assertCause("1.0", "no-slot", "busy: slot1@a has 2 Cpus left, and the job needs 4", "--whole-slots")

    def test_a_slot_that_fits_only_after_the_turn(self):
        self.slots = [machine("a", 8)]
        self.jobs = cluster(1, Requirements="TARGET.Cpus < 8") + cluster(2, owner="bo")
        self.prioritise(ana=1, bo=2)
        self.assertCause("1.0", "after-turn", "slot1@a came to fit the job only after its submitter's last turn")


class Shares(CauseTest):
    def test_a_submitter_that_begins_over_its_share(self):
        self.slots = [machine("a", 8)]
        self.occupy("a", cluster(9, cpus=6)[0])
        self.jobs += cluster(1) + cluster(2, 4, "bo")
        self.prioritise(ana=600, bo=500)
        self.assertCause("1.0", "share", "with 6 in use")

    def test_a_group_that_begins_over_its_share(self):
        self.config = ("GROUP_NAMES = big, little\nGROUP_QUOTA_big = 6\nGROUP_QUOTA_little = 2\n"
                       "GROUP_ACCEPT_SURPLUS = true\n")
        self.slots = [machine("a", 8)]
        self.occupy("a", cluster(9, cpus=4)[0], AccountingGroup='"little.ana"')
        self.jobs += cluster(1, AccountingGroup='"little.ana"') + cluster(2, 9, "bo", AccountingGroup='"big.bo"')
        self.assertCause("1.0", "group-share", "the allowance of little is 2, with 4 in use")

    def test_a_group_that_is_not_listed(self):
        self.config = "GROUP_NAMES = physics, biology\nGROUP_QUOTA_physics = 1\nGROUP_QUOTA_biology = 1\n"
        self.slots = [machine("a", 2)]
        for group, words in [("phisics.ana", "phisics is not in GROUP_NAMES, so it counts as <none>; did you mean ph"),
                             ("ana", "It is in no group of GROUP_NAMES")]:
            self.jobs = (cluster(1, AccountingGroup=quoted(group)) + cluster(2, AccountingGroup='"physics.bo"')
                         + cluster(3, AccountingGroup='"biology.cy"'))
            self.assertCause("1.0", "group-share", words)


class Limits(CauseTest):
    def test_a_cheaper_machine_that_is_busy_keeps_a_ceiling_from_meaning_never(self):
        self.accounts = [{"Name": '"ana@localhost"', "Priority": 500, "Ceiling": 3}]
        self.slots, self.jobs = [static("big", 4)], cluster(1)
        self.assertCause("1.0", "ceiling", "it needs 4", never=True)
        self.slots.append(static("small", RemoteUser='"bo"'))
        self.assertCause("1.0", "ceiling", "the job needs 4")

    def test_a_cap_that_a_constraint_has_shrunk_does_not_mean_never(self):
        self.slots = [machine("a", 4), machine("b", 60, State='"Owner"', Requirements=False)]
        self.jobs = cluster(1, cpus=4, AccountingGroup='"lab.ana"')
        for knob in "NEGOTIATOR_SLOT_CONSTRAINT", "NEGOTIATOR_SLOT_POOLSIZE_CONSTRAINT":
            self.config = f'GROUP_NAMES = lab\nGROUP_QUOTA_DYNAMIC_lab = 0.25\n{knob} = State != "Owner"\n'
            self.assertCause("1.0", "group-cap", "the cap of lab is 1")

    def test_a_whole_slot_is_not_what_the_job_needs(self):
        self.config = "GROUP_NAMES = lab\nGROUP_QUOTA_lab = 4\n"
        self.slots, self.jobs = [machine("a", 32), machine("b", 32)], cluster(1, 2, AccountingGroup='"lab.ana"')
        self.assertCause("1.1", "group-cap", "a match counts for the whole slot, 32", "--whole-slots")

    def test_a_limit_that_depends_on_the_slot(self):
        self.config = "EAST_LIMIT = 0\n"
        self.slots = [static("a", Site='"east"'), static("b", Site='"west"', RemoteUser='"bo"')]
        self.jobs = cluster(1, ConcurrencyLimits="TARGET.Site")
        self.assertCause("1.0", "concurrency-limit", "the limit east is 0")
        self.jobs = cluster(1, ConcurrencyLimits='"east"')
        self.assertCause("1.0", "concurrency-limit", "the limit east is 0", never=True)


class Blame(CauseTest):
    def test_a_request_with_no_value_is_the_job_s_fault(self):
        for self.slots in ([machine("a")], [static("a")]):
            for request, words in [("MemoryUsage * 2", ", because the job has no MemoryUsage."),
                                   ("MY.Usage + 1", ", because the job has no Usage."), ('1 + "x"', ".")]:
                self.jobs = cluster(1, RequestMemory=request, Requirements="TARGET.Memory >= RequestMemory")
                self.assertCause("1.0", "no-machine", f"the job's RequestMemory has no value{words}", never=True)

    def test_a_request_that_reads_the_slot_blames_the_slot(self):
        self.slots = [static("a")]
        self.jobs = cluster(1, RequestMemory="TARGET.Quota", Requirements="TARGET.Memory >= RequestMemory")
        self.assertCause("1.0", "no-machine", "no slot has Quota", never=True)


class Counts(PlacementTest):
    def test_a_job_that_a_rule_explains_counts_once_for_a_slot(self):
        self.config = "RESERVATION_DELAY = 60\n"
        self.slots, self.jobs = [machine("a")], cluster(1, 3, cpus=8, QDate=NOW - 3600)
        self.occupy("a", cluster(2, owner="bo", cpus=4)[0])
        self.assertEqual({wait["reason"] for wait in self.report("negotiate")["unmatched"]}, {"reservation"})
        answer = self.report("why", "--slot", "a")
        self.assertEqual((answer["waiting"], [row["jobs"] for row in answer["causes"]]), (3, [3]))


class Schedds(PlacementTest):
    def setUp(self):
        super().setUp()
        self.slots = [machine("a")]
        self.jobs = (cluster(1, cpus=99, GlobalJobId='"ap1#1.0#7"') + cluster(1, GlobalJobId='"ap2#1.0#7"')
                     + cluster(2, cpus=99, GlobalJobId='"ap1#2.0#7"'))

    def test_jobs_with_one_id_are_told_apart(self):
        self.assertEqual([(each["job"], each["schedd"], each["sentence"].split()[1:3])
                          for each in self.report("why", "1.0")],
                         [("1.0", "ap1", ["ap1#1.0", "can"]), ("1.0", "ap2", ["ap2#1.0", "starts"])])
        self.assertIn("haggle why ap1#1.0", self.haggle("why", *self.snapshot()).stdout)
        self.assertIn("ap2#1.0", self.report("why", "--slot", "a")["sentence"])

    def test_one_can_be_asked_for(self):
        self.assertEqual(self.report("why", "ap2#1.0")["reason"], "matched")

    def test_an_id_of_its_own_needs_no_schedd(self):
        self.assertRegex(self.report("why", "2.0")["sentence"], r"^Job 2\.0 ")


if __name__ == "__main__":
    unittest.main()
