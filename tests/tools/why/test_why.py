"""haggle why on files. Each expected figure is worked out from the case, not taken from a run."""

import json
import re
import unittest

from placement import FOUR_CORES, PlacementTest, cluster, machine, quoted

FASTEST = "NEGOTIATOR_PRE_JOB_RANK = Mips\n"


def whole(name, **attributes):
    return machine(name, 1, PartitionableSlot=False, **attributes)


class WhyTest(PlacementTest):
    def why(self, *words):
        """The JSON, whose sentence must be the first line of the text."""
        printed = self.report("why", *words)
        self.text = self.haggle("why", *self.snapshot(), *words).stdout
        self.assertEqual(self.text.splitlines()[0], printed["sentence"])
        return printed

    def assertSays(self, job, reason, sentence):
        printed = self.why(job)
        self.assertEqual((printed["reason"], printed["sentence"]), (reason, f"Job {job} {sentence}"))
        return printed

    def leftovers(self):
        """Ten jobs of 6144 leave 4096 of 65536, which is four jobs of 1024."""
        self.slots = [machine("big", 32)]
        self.jobs = cluster(1, 50, "ana", RequestMemory=6144) + cluster(2, 50, "bo", RequestMemory=1024)
        self.prioritise(ana=1, bo=500)


class Copies(WhyTest):
    def test_a_job_with_a_copy_on_every_machine_is_told_of_at_its_last_copy(self):
        for count in (1, 3, 4, 9):
            self.slots = [whole(f"m{number}", Mips=100 - number) for number in range(count)]
            self.jobs = cluster(1, OnePerMachine=True)
            self.config = FASTEST
            printed = self.why("1.0")
            self.assertRegex(printed["sentence"], rf"starts a copy on \S*m{count - 1}\b")
            self.assertRegex(self.text, rf"m{count - 1} .*chosen")

    def test_its_cluster_is_told_of_the_better_priorities_that_wait(self):
        self.slots = [whole("a"), whole("b")]
        self.jobs = cluster(1, 1, "ana", Requirements="false") + cluster(2, 1, "bo", OnePerMachine=True)
        self.prioritise(ana=1, bo=500)
        of_job = self.why("2.0")
        self.assertIn("better priority", self.text)
        self.assertEqual(self.report("why", "2")["first_waiting"], of_job)


class Gangs(WhyTest):
    def test_a_gang_that_starts_after_many_tries_is_told_of_at_the_last(self):
        """Each faster machine takes the first member, and then refuses the second."""
        self.slots = [machine(f"m{number}", 2, Mips=100 - number, Takes=1 + (number == 8)) for number in range(9)]
        self.jobs = cluster(1, 2, GangName='"g"', GangKey='"Machine"', Requirements="TARGET.Takes > ProcId")
        self.config = FASTEST
        self.assertRegex(self.why("1.0")["sentence"], r"starts on \S*m8\b")
        self.assertRegex(self.text, r"m8 .*chosen")


class Waiting(WhyTest):
    def test_a_request_that_no_machine_meets_gets_the_nearest_value(self):
        self.slots = [whole("a", Disk=2000), whole("b", Disk=5000)]
        self.jobs = cluster(1, Requirements="TARGET.Disk >= 8000", RequestDisk=1)
        printed = self.assertSays("1.0", "no-machine", "can never run here: the largest Disk on offer is 5000, and "
                                  "the job needs 8000.")
        self.assertTrue(printed["can_never_run"])

    def test_an_expression_that_is_too_much_work_is_named(self):
        self.slots = [whole(f"m{n}", Serial=n) for n in range(2000)]
        doubling = {f"A{n}": f"A{n + 1} + A{n + 1}" for n in range(40)} | {"A40": "TARGET.Serial"}
        self.jobs = cluster(1, Requirements="A0 > 0", **doubling)
        self.assertSays("1.0", "set-aside",
                        "is set aside in each cycle: its Requirements is too much work to evaluate.")
        self.jobs = cluster(1, Rank="A0", **doubling)
        self.assertSays("1.0", "set-aside", "is set aside in each cycle: its Rank is too much work to evaluate.")

    def test_the_nearest_value_is_named_through_a_default(self):
        self.slots, self.jobs = [machine("a")], cluster(1, RequestMemory=131072)
        self.assertIn("the largest Memory on offer is 65536, and the job needs 131072", self.why("1.0")["sentence"])

    def test_clauses_are_counted_on_both_sides_and_the_conflict_is_smallest(self):
        self.slots = [whole("a", Gpu=True, Site='"east"'), whole("b", Gpu=False, Site='"west"'),
                      whole("c", Gpu=False, Site='"west"', Requirements='TARGET.Owner == "bo"')]
        self.jobs = cluster(1, Requirements='TARGET.Cpus > 0 && TARGET.Gpu && TARGET.Site == "west"')
        clauses = {each["clause"]: (each["side"], each["passed"], each["applies"], each["conflicts"])
                   for each in self.why("1.0")["requirements"]["clauses"]}
        self.assertEqual(clauses["TARGET.Cpus > 0"], ("job", 3, 3, False))
        self.assertEqual(clauses["TARGET.Gpu"], ("job", 1, 3, True))
        self.assertEqual(clauses['TARGET.Site == "west"'], ("job", 2, 3, True))
        self.assertEqual(clauses['TARGET.Owner == "bo"'], ("machine", 0, 1, False))
        self.assertRegex(self.text, r"\* +job +1 of 3 +TARGET.Gpu")

    def test_a_job_without_gpus_is_not_told_that_it_mistyped_cpus(self):
        self.slots, self.jobs = [whole("a", Requirements="TARGET.RequestGPUs > 0")], cluster(1)
        self.assertRegex(self.why("1.0")["sentence"], r"\(the job has no RequestGPUs\)\.$")

    def test_a_large_conflict_is_left_to_the_evidence(self):
        self.slots = [whole(name, A=name != "a", B=name != "b", C=name != "c") for name in "abc"]
        self.jobs = cluster(1, Requirements="TARGET.A && TARGET.B && TARGET.C")
        self.assertSays("1.0", "no-machine", "can never run here: 3 clauses of Requirements conflict, and no machine "
                        "passes them all.")

    def test_a_mistyped_attribute(self):
        self.slots, self.jobs = [whole("a", HasDocker=True)], cluster(1, Requirements="TARGET.HasDokcer")
        self.assertSays("1.0", "no-machine", "can never run here: no slot has HasDokcer; did you mean HasDocker?")

    def test_an_empty_pool(self):
        self.jobs = cluster(1)
        self.assertSays("1.0", "no-machine", "can never run here: the pool has no slots.")

    def test_busy_is_not_never(self):
        self.slots = [machine("a"), machine("b"), machine("small", 2)]
        self.occupy("a", cluster(8, owner="bo", cpus=7)[0])
        self.occupy("b", cluster(9, owner="bo", cpus=5)[0])
        self.jobs += cluster(1, cpus=4)
        printed = self.assertSays("1.0", "no-slot", "fits 2 machines, but they are busy: the nearest, slot1@b, has 3 "
                                  "Cpus left, and the job needs 4.")
        self.assertEqual((printed["can_never_run"], printed["machines"]["too-little"]), (False, 2))

    def test_leftovers_from_both_sides(self):
        self.leftovers()
        cause = "the 4096 Memory left on the slot was too little for job 1.10, which needs 6144"
        for job, key, rival in [("1.10", "overtaken_by", ("bo@localhost", 500, 4)),
                                ("2.0", "overtakes", ("ana@localhost", 1, 40))]:
            [row] = self.why(job)[key]
            self.assertEqual((row["submitter"], row["priority"], row["jobs"], row["detail"]), (*rival, cause))
            self.assertIn(cause, self.text)
        self.assertEqual(self.why("1.49")["jobs_ahead"], 39)

    def test_share(self):
        self.slots, self.jobs = [machine("a")], cluster(1, 8) + cluster(2, 8, "bo")
        self.prioritise(ana=1000, bo=3000)
        self.assertSays("1.6", "share", "waits because it would put its submitter over its share: the submitter's fair "
                        "share is 6, with 6 in use, and the job needs 1.")

    def test_ceiling(self):
        self.slots, self.jobs = [machine("a")], cluster(1, 4) + cluster(2, cpus=4)
        self.accounts = [{"Name": '"ana@localhost"', "Priority": 500, "Ceiling": 3}]
        self.assertSays("1.3", "ceiling", "waits at a ceiling: the submitter's ceiling is 3, with 3 in use, and the "
                        "job needs 1.")
        printed = self.assertSays("2.0", "ceiling", "can never run: it needs 4, and the submitter's ceiling is 3.")
        self.assertTrue(printed["can_never_run"])

    def test_group_cap(self):
        self.slots, self.jobs = [machine("a")], cluster(1, 4, AccountingGroup='"bio.ana"')
        self.config = "GROUP_NAMES = bio\nGROUP_QUOTA_bio = 2\n"
        self.assertSays("1.2", "group-cap", "waits at a group cap: the cap of bio is 2, with 2 in use, and the job "
                        "needs 1.")

    def test_limit(self):
        self.slots, self.jobs = [machine("a")], cluster(1, 3, ConcurrencyLimits='"db:2"')
        self.config = "DB_LIMIT = 5\n"
        self.assertSays("1.2", "concurrency-limit", "waits because a limit is reached: the limit db is 5, with 4 in "
                        "use, and the job needs 2.")

    def test_each_placement_rule_has_its_reason(self):
        start_limit = "START_LIMIT_NAMES = all\nSTART_LIMIT_all_COUNT = 1\n"
        for rule, slot, jobs, self.config in [
            ("start-limit", {}, cluster(1, 2), start_limit),
            ("load-adjustment", {"Start": "AdjustedLoadAvg < 1"}, cluster(1, 2), "JOB_LOAD_ADJUSTMENT = 1\n"),
            ("max-jobs", {"MaxJobs": 1}, cluster(1, 2), ""),
            ("affinity", {}, cluster(1, 2, AntiAffinity=True), ""),
            ("gang", {}, cluster(1, 2, cpus=5, GangName='"g"', GangSize=2), ""),
            ("cpu-placement", {"CpuTopology": FOUR_CORES}, cluster(1, 2, cpus=3, CpuPlacement='"scatter"')[:1]
             + cluster(1, 2, cpus=4, CpuPlacement='"pack"')[1:], ""),
        ]:
            with self.subTest(rule):
                self.slots, self.jobs = [machine("a", **slot)], jobs
                detail = self.negotiate().texts["1.1"]
                self.assertSays("1.1", rule, f"is held back by the {rule} rule: {detail}.")
                self.assertEqual(self.report("why")["reasons"][0]["reason"], rule)

    def test_a_busy_machine_that_reads_adjusted_load_is_not_ruled_out(self):
        self.slots, self.config = [machine("a", Start="AdjustedLoadAvg < 99")], "JOB_LOAD_ADJUSTMENT = 1\n"
        self.jobs = cluster(1, 9)
        self.assertEqual(self.why("1.8")["reason"], "no-slot")

    def test_jobs_that_are_not_in_line(self):
        self.slots, self.config = [machine("a")], 'NEGOTIATOR_JOB_CONSTRAINT = Owner != "bo"\n'
        for job, reason, sentence in [
            ({"JobStatus": 5, "HoldReason": '"no input"'}, "held",
             "is held, and gets no slot until it is released: no input."),
            ({"JobStatus": 2, "RemoteHost": '"slot1_1@a"', "JobCurrentStartDate": 1799996400}, "running",
             "is running on slot1_1@a, where it started 1h ago."),
            ({"JobStatus": 4, "ExitCode": 3}, "completed", "has completed, with exit code 3."),
            ({"JobUniverse": 7}, "not-negotiated", "is not negotiated: jobs of the scheduler universe take no slot."),
            ({"Owner": '"bo"'}, "not-negotiated", "is not negotiated: NEGOTIATOR_JOB_CONSTRAINT leaves it out."),
            ({"JobStatus": 99}, "not-negotiated", "is not negotiated: its JobStatus is not 1 (idle)."),
        ]:
            self.jobs = [cluster(1)[0] | job]
            self.assertSays("1.0", reason, sentence)


class Matched(WhyTest):
    def setUp(self):
        super().setUp()
        self.slots = [machine("a", Mips=100, Score=9), machine("b", Mips=300, Score=1), machine("c", Mips=200, Score=5)]
        self.jobs = cluster(1, Rank="TARGET.Score")

    def test_the_pre_job_rank_overrules_the_job(self):
        self.config = FASTEST
        printed = self.assertSays("1.0", "matched", "starts on slot1@b in the next cycle: the pre-job rank puts that "
                                  "slot ahead of slot1@c, 300 against 200.")
        self.assertEqual((printed["decided_by"], printed["own_favourite"]["slot"]), ("pre_job_rank", "slot1@a"))
        self.assertIn("Its own Rank prefers slot1@a, 9 against 1", self.text)

    def test_each_rank_can_decide(self):
        self.assertEqual(self.why("1.0")["decided_by"], "job_rank")
        self.jobs, self.config = cluster(1), "NEGOTIATOR_POST_JOB_RANK = Mips\n"
        self.assertEqual(self.why("1.0")["decided_by"], "post_job_rank")
        self.config = ""
        self.assertSays("1.0", "matched", "starts on slot1@a in the next cycle: that slot ties with slot1@b on every "
                        "rank, and comes first by name.")

    def test_the_second_is_that_of_its_moment(self):
        self.jobs, self.config = cluster(1, 2, cpus=8), FASTEST
        printed = self.why("1.1")
        self.assertEqual((printed["chosen"]["slot"], printed["second"]["slot"]), ("slot1@c", "slot1@a"))

    def test_a_better_slot_that_a_rule_refuses(self):
        self.slots[1]["MaxJobs"], self.config = 0, FASTEST
        printed = self.why("1.0")
        self.assertEqual([printed[key]["slot"] for key in ("forgone", "chosen", "second")],
                         ["slot1@b", "slot1@c", "slot1@a"])

    def test_preemption(self):
        self.slots = [whole("a", RemoteUser='"bo@localhost"', State='"Claimed"', Rank='TARGET.Owner == "ana"')]
        self.assertSays("1.0", "matched", "starts on slot1@a in the next cycle, preempting bo@localhost by rank: no "
                        "other slot is open to it.")


class Slots(WhyTest):
    def test_causes_are_counted(self):
        self.slots = [machine("a", Start='TARGET.Owner != "bo"', Site='"east"'), machine("b", 0)]
        self.jobs = (cluster(1, 4, cpus=16) + cluster(2, 1, cpus=12) + cluster(3, 3, "bo")
                     + cluster(4, 2, Requirements='TARGET.Site == "west"') + cluster(5, ConcurrencyLimits='"db"'))
        self.config = "DB_LIMIT = 0\n"
        printed = self.why("--slot", "a")
        self.assertEqual([(each["cause"], each["jobs"], each["example"]) for each in printed["causes"]],
                         [("concurrency-limit", 1, "5.0"), ("too-little", 5, "2.0"), ("slot-requirements", 3, "3.0"),
                          ("job-requirements", 2, "4.0")])
        self.assertIn('refuse job 3.0, at TARGET.Owner != "bo"', self.text)
        self.assertIn("stands idle because none of the 11 waiting jobs can start there", printed["sentence"])

    def test_the_reason_is_this_slot_s_own(self):
        self.slots = [machine("a", MaxJobs=0), machine("b", Site='"west"')]
        self.jobs = cluster(1, CpuPlacement='"any"', ConcurrencyLimits='ifThenElse(TARGET.Site =?= "west", "db", "")')
        self.config = "DB_LIMIT = 0\n"
        self.assertEqual([self.why("--slot", name)["reason"] for name in "ab"], ["max-jobs", "concurrency-limit"])

    def test_states(self):
        self.slots = [whole("a", Mips=2), whole("b", Mips=1), whole("c", State='"Owner"'),
                      whole("d", RemoteUser='"bo@localhost"', State='"Claimed"')]
        self.assertEqual(self.why("--slot", "slot1@b")["sentence"],
                         "Slot slot1@b stands idle because no job is waiting.")
        self.jobs, self.config = cluster(1), FASTEST
        self.assertEqual([self.why("--slot", name)["reason"] for name in "abcd"],
                         ["matched", "outranked", "closed", "occupied"])

    def test_a_machine_is_judged_by_its_idle_cores_if_it_has_any(self):
        self.slots = [machine("a", Draining=True, Requirements=False), machine("b", 2, State='"Owner"')]
        self.jobs = cluster(9, cpus=4)
        for number, (name, owner) in enumerate([("a", "ana"), ("b", "ana"), ("b", "bo")]):
            self.occupy(name, cluster(number + 1, 1, owner)[0])
        draining = self.why("--slot", "a")
        self.assertEqual(draining["sentence"], "Machine a takes no jobs: it is draining.")
        self.assertEqual([row["cause"] for row in draining["causes"]], ["closed"])
        self.assertRegex(self.why("--slot", "b")["sentence"], r"is not idle: it is in use by \S+ and 1 other\.")


class Queue(WhyTest):
    def setUp(self):
        super().setUp()
        self.slots = [machine("a", 4)]
        self.jobs = (cluster(1, 7) + cluster(2, 2, "bo", cpus=64) + cluster(3, 2, "cy", cpus=64)
                     + cluster(4, 1, JobStatus=5))

    def test_the_queue_by_reason(self):
        printed = self.why()
        self.assertEqual(printed["sentence"], "Of 12 jobs, 4 start in the next cycle, 7 wait and 1 is held.")
        self.assertEqual([(each["reason"], each["jobs"], each["submitters"]) for each in printed["reasons"]],
                         [("no-machine", 4, 2), ("no-slot", 3, 1)])

    def test_a_cluster_an_owner_or_a_constraint(self):
        for words in (["2"], ["bo"], ["-constraint", 'Owner == "bo"']):
            printed = self.why(*words)
            self.assertEqual((printed["jobs"], printed["first_waiting"]["job"]), (2, "2.0"))

    def test_several_jobs(self):
        self.assertEqual([each["reason"] for each in self.report("why", "1.0", "2.1", "4.0")],
                         ["matched", "no-machine", "held"])

    def test_better_analyze_is_why(self):
        expected = self.haggle("why", "2.0", *self.snapshot()).stdout
        for option in ("-better-analyze", "-better", "-analyze", "-better-analyze:summary"):
            self.assertEqual(self.haggle("q", "2.0", option, *self.snapshot()).stdout, expected)
        printed = self.haggle("q", "-better-analyze", "-reverse", "-machine", "a", "-jobads", "jobs",
                              "-slotads", "slots", "-json")
        self.assertEqual(json.loads(printed.stdout)["slots"], ["slot1@a"])

    def test_a_slip_gets_the_nearest(self):
        self.slots.append(machine("node17.example.org"))
        self.jobs += cluster(1234, 2, "chloe")
        for words, nearest in [(["1.9"], "1.6"), (["1243.1"], "1234.1"), (["123"], "1234"), (["chleo"], "chloe"),
                               (["--slot", "node71"], "node17"), (["--slot", "slot2@node17"], "slot1@node17")]:
            self.assertIn(f"did you mean {nearest}?", self.haggle("why", *self.snapshot(), *words, status=1).stderr)
        self.haggle("why", *self.snapshot(), "1.x", status=2)
        self.haggle("why", *self.snapshot(), "1.0", "--slot", "a", status=2)


class Terminal(WhyTest):
    def test_every_report_fits_and_has_colour_only_there(self):
        self.leftovers()
        self.config = "GROUP_NAMES = biology\nGROUP_QUOTA_biology = 2\n"
        self.jobs += cluster(3, Requirements=" && ".join(f"TARGET.SomeLongName{i} > {i}" for i in range(3)),
                             AccountingGroup='"biology.cy"')
        for words in ("why", "why 1.10", "why 2.0", "why 3.0", "why --slot big", "rank", "quota", "userprio",
                      "userprio -all", "userprio -shares"):
            with self.subTest(words):
                self.assertNotIn("\x1b", self.haggle(*words.split(), *self.snapshot()).stdout)
                shown = self.on_terminal(*words.split(), *self.snapshot(), columns=80)
                self.assertIn("\x1b[", shown)
                self.assertLessEqual(max(map(len, re.sub("\x1b.*?m", "", shown).splitlines())), 80, shown)

    def test_users_text_stays_text(self):
        self.slots = [machine("a\x1b[2J")]
        self.jobs = cluster(1, 9, "an\x1b[2Ja") + cluster(2, JobStatus=5, HoldReason=quoted("\x1b[2J"))
        for words in ("why 1.0", "why 1.8", "why 2.0", "rank", "userprio", "userprio -shares"):
            self.assertNotIn("\x1b", self.haggle(*words.split(), *self.snapshot()).stdout)


if __name__ == "__main__":
    unittest.main()
