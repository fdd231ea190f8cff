"""Jobs, slots and knobs whose expressions are too much work: who is set aside, and who is named."""

import unittest

from placement import PlacementTest, cluster, machine, quoted

BACKTRACKS = 'regexp("^([a-z0-9-]+ ?)*$", TARGET.Args)'
TOO_MUCH = "is too much work to evaluate"


def doubling(leaf):
    """Attributes with which A0 is too much work."""
    return {f"A{n}": f"A{n + 1} + A{n + 1}" for n in range(30)} | {"A30": leaf}


def long_args(number, count, **attributes):
    return [job | {"Args": quoted(f"--input run1 --part {n} --output results/{n}.txt")}
            for n, job in enumerate(cluster(number, count, **attributes))]


class Runaways(PlacementTest):
    def warnings(self):
        told = [self.haggle("negotiate", *self.snapshot(), "--engine", engine).stderr
                for engine in ("indexed", "reference")]
        self.assertEqual(*told)
        return [line.removeprefix("haggle: ") for line in told[0].splitlines() if "set aside" in line]


class Jobs(Runaways):
    def setUp(self):
        super().setUp()
        self.slots = [machine("a", Slow=False)] + [machine(f"z{n}", Slow=True) for n in range(20)]

    def test_one_is_set_aside_whether_or_not_a_search_would_meet_the_work(self):
        self.jobs = cluster(1, 2, Requirements="!TARGET.Slow || A0 > 0", **doubling("TARGET.Cpus")) + cluster(2)
        for first in ("Slow", "!Slow"):
            self.config = f"NEGOTIATOR_PRE_JOB_RANK = {first}\n"
            outcome = self.negotiate()
            self.assertEqual(outcome.reasons, {"1.0": "set-aside", "1.1": "set-aside"})
            self.assertEqual(outcome.texts["1.0"], f"its Requirements {TOO_MUCH}")
            self.assertEqual(self.warnings(),
                             [f"job 1.0 is set aside, with those like it: its Requirements {TOO_MUCH}"])

    def test_its_rank_counts_too(self):
        self.jobs = cluster(1, Rank="A0", **doubling("TARGET.Cpus"))
        self.assertEqual(self.negotiate().texts, {"1.0": f"its Rank {TOO_MUCH}"})

    def test_and_what_slots_read_of_it(self):
        self.jobs = cluster(1, RequestMemory="A0", Requirements=True, **doubling("1")) + cluster(2)
        self.assertEqual(self.warnings(), [f"job 1.0 is set aside: its RequestMemory {TOO_MUCH}"])

    def test_and_a_pattern_that_it_gives_them(self):
        self.slots = [slot | {"Start": "regexp(TARGET.Wanted, Label)", "Label": quoted("a" * 60 + "!")}
                      for slot in self.slots]
        self.jobs = cluster(1, Wanted='"^(a|aa)+$"') + cluster(2, Wanted='"a"')
        self.assertEqual(self.negotiate().reasons, {"1.0": "set-aside"})
        self.assertEqual([line[:7] for line in self.warnings()], ["job 1.0"])

    def test_requirements_that_refer_to_themselves_are_named(self):
        for requirements in ("Requirements && TARGET.Slow", "TARGET.Cpus > 0 && Requirements"):
            self.jobs = cluster(1, Requirements=requirements)
            self.assertIn("its Requirements refers to itself", self.negotiate().texts["1.0"])

    def test_a_cycle_on_most_slots_leaves_it_the_others(self):
        self.jobs = cluster(1, Requirements="!TARGET.Slow || Requirements")
        self.assertEqual(self.negotiate().machines, ["a"])

    def test_a_rank_that_refers_to_itself_only_gives_no_number(self):
        self.slots[0]["Rank"] = "Rank + 1"
        self.jobs = cluster(1, Rank="TARGET.Cpus + Rank")
        self.assertEqual((self.negotiate().jobs, self.warnings()), (["1.0"], []))


class Slots(Runaways):
    def test_one_is_set_aside_only_from_the_jobs_that_are_too_much_for_it(self):
        self.slots = [machine("odd", 1, Start=BACKTRACKS), machine("good", 40)]
        self.jobs = long_args(1, 300) + cluster(2, Args='"short"')
        outcome = self.negotiate()
        self.assertEqual((outcome.machines, outcome.jobs[-1]), (["good"] * 40 + ["odd"], "2.0"))
        self.assertEqual(self.warnings(), [f"slot slot1@odd is set aside from each job for which its Start {TOO_MUCH}"])
        self.assertIn(f"set aside from it: slot1@odd, whose Start {TOO_MUCH}", self.report("why", "1.200")["sentence"])

    def test_a_job_with_no_other_slot_is_told(self):
        self.slots, self.jobs = [machine("odd", Start=BACKTRACKS)], long_args(1, 1)
        self.assertIn(f"slot1@odd, whose Start {TOO_MUCH}", self.haggle("why", *self.snapshot(), "1.0").stdout)

    def test_a_guard_is_respected(self):
        self.slots = [machine("a", Start=f"size(TARGET.Args) < 10 && {BACKTRACKS}")]
        self.jobs = long_args(1, 20)
        self.assertEqual(self.warnings(), [])

    def test_an_odd_job_is_named_and_not_the_whole_pool(self):
        self.slots = [machine(f"m{n}", Start=BACKTRACKS) for n in range(200)]
        self.jobs = long_args(1, 1) + cluster(2, Args='"one"') + cluster(3, Args='"two"')
        self.assertEqual(self.negotiate().reasons, {"1.0": "set-aside"})
        self.assertEqual([line[:7] for line in self.warnings()], ["job 1.0"])

    def test_whatever_a_match_reads_of_it_counts(self):
        self.jobs = cluster(1, 3, Requirements="TARGET.Welcome > 0")
        for name in ("Start", "Rank", "ConsumptionCpus", "Welcome"):
            for leaf in ("1", "TARGET.RequestCpus"):
                self.slots = [machine("good", Welcome=1)] + [
                    machine(f"odd{n}", 1, **{"Welcome": 1, name: "A0"}, **doubling(leaf)) for n in range(17)]
                self.assertEqual(self.negotiate().machines, ["good"] * 3, name)
                warnings = self.warnings()
                self.assertEqual(len(warnings), 17, name)
                self.assertTrue(all(line.startswith("slot slot1@odd") for line in warnings), warnings)

    def test_a_start_that_refers_to_itself(self):
        self.slots = [machine(f"m{n:03}", **({"Start": "Start && TARGET.RequestCpus < 4"} if n % 10 == 0 else {}))
                      for n in range(300)]
        self.jobs = cluster(1, 20)
        self.assertEqual(len(self.negotiate().jobs), 20)
        warnings = self.warnings()
        self.assertIn("slot slot1@m000 is set aside: its Start refers to itself", warnings[0])
        self.assertEqual(warnings[20:], ["and 10 more set aside"])


class Rules(Runaways):
    def setUp(self):
        super().setUp()
        self.slots = [machine(f"m{n}", GPUs=1, AvailableGPUs=f'{{ [Id = "{"a" * 60}!"] }}') for n in range(20)]
        self.config = "X_LIMIT = 5\n"

    def test_a_job_does_not_slip_past_the_rule(self):
        for name, value in [("Affinity", "A0 > 0"), ("AntiAffinity", "A0 > 0"), ("AntiAffinity", BACKTRACKS),
                            ("RequireGPUs", "A0 > 0"), ("RequireGPUs", 'regexp("^(a|aa)+$", Id)'),
                            ("ConcurrencyLimits", 'strcat("x:", A0)')]:
            with self.subTest(name=name, value=value):
                self.jobs = cluster(1, RequestGPUs=1, Requirements=True, **{name: value}, **doubling("1"))
                self.jobs += long_args(2, 5)
                outcome = self.negotiate()
                self.assertEqual(outcome.reasons, {"1.0": "set-aside"})
                self.assertEqual(outcome.texts["1.0"], f"its {name} {TOO_MUCH}")

    def test_the_clause_that_submit_adds_is_the_fault_of_the_job_and_not_of_the_device(self):
        self.jobs = cluster(1, RequestGPUs=1, RequireGPUs='regexp("^(a|aa)+$", Id)',
                            Requirements="countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) >= RequestGPUs")
        self.assertEqual(self.warnings(), [f"job 1.0 is set aside: its Requirements {TOO_MUCH}"])

    def test_one_odd_job_of_another_does_not_stop_it(self):
        self.jobs = cluster(1, AntiAffinity=BACKTRACKS, Args='"a"') + long_args(2, 1, owner="bo")
        self.jobs += [job for n in range(3, 9) for job in cluster(n, Args=f'"{n}"')]
        self.assertIn("1.0", self.negotiate().jobs)

    def test_a_start_limit(self):
        self.jobs = long_args(1, 30)
        for part in ("CONSTRAINT", "PER"):
            self.config = ("START_LIMIT_NAMES = a\nSTART_LIMIT_a_COUNT = 1\n"
                           f"START_LIMIT_a_{part} = {BACKTRACKS.replace('TARGET', 'MY')}\n")
            self.assertEqual(len(self.negotiate().jobs), 30)
            self.assertEqual(self.warnings(), [f"START_LIMIT_a is set aside: it {TOO_MUCH}"])


class Knobs(Runaways):
    def test_a_rank_is_left_out(self):
        self.slots, self.jobs = [machine(f"m{n}") for n in range(50)], long_args(1, 100)
        for knob in ("NEGOTIATOR_PRE_JOB_RANK", "NEGOTIATOR_POST_JOB_RANK"):
            self.config = f"{knob} = {BACKTRACKS}\n"
            self.assertEqual(len(self.negotiate().jobs), 100)
            self.assertEqual(self.warnings(), [f"{knob} is set aside: it {TOO_MUCH}"])

    def test_preemption_requirements_then_allow_nothing(self):
        self.slots = [machine("a", 1)]
        self.occupy("a", cluster(9, owner="bo")[0])
        self.jobs += long_args(1, 1)
        self.config = f"PREEMPTION_REQUIREMENTS = {BACKTRACKS} || true\nALLOW_PSLOT_PREEMPTION = true\n"
        self.assertEqual(self.negotiate().jobs, [])
        self.assertEqual(self.warnings(), [f"PREEMPTION_REQUIREMENTS is set aside: it {TOO_MUCH}"])


if __name__ == "__main__":
    unittest.main()
