"""What the pool takes to be one autocluster, and what the matcher does with ads that are too much work."""

import json
import unittest

from harness import HaggleTest

DOUBLING = "".join(f"A{n} = A{n + 1} + A{n + 1}; " for n in range(40))


class Matching(HaggleTest):
    def negotiate(self, slots, jobs, config=""):
        """The (job, slot) pairs that both engines make, and the number of autoclusters."""
        files = ["--now", 1800000000,  # random() is seeded with the cycle's time
                 "--slots", self.write("slots", "".join(f'[Name = "s{n:03}"; {ad}]' for n, ad in enumerate(slots))),
                 "--jobs", self.write("jobs", "".join(f'[Owner = "ana"; ClusterId = 1; ProcId = {n}; {ad}]'
                                                      for n, ad in enumerate(jobs))),
                 "--config", self.write("config", config)]
        indexed, reference = (self.haggle("negotiate", *files, "--format", "tsv", "--stats", "--engine", engine)
                              for engine in ("indexed", "reference"))
        self.assertEqual(indexed.stdout, reference.stdout)
        pairs = [tuple(line.split("\t")[:2]) for line in indexed.stdout.splitlines()]
        return pairs, json.loads(indexed.stderr.splitlines()[-1])["shapes"]

    def test_attributes_that_nothing_reads_make_no_autoclusters(self):
        jobs = [f'Out = "out.{n}"; Size = {n % 2}' for n in range(6)]
        self.assertEqual(self.negotiate(["Requirements = TARGET.Size == 1"], jobs), ([("1.1", "s000")], 2))

    def test_an_attribute_read_through_the_other_ad_counts(self):
        jobs = [f"Requirements = TARGET.Welcome; Size = {n}" for n in range(3)]
        self.assertEqual(self.negotiate(["Welcome = TARGET.Size == 2"], jobs), ([("1.2", "s000")], 3))

    def test_a_guarded_attribute_counts_only_for_jobs_with_the_guard(self):
        slot = "Requirements = Catalogs =?= undefined ? false : TARGET[Catalogs] == 4"
        jobs = [f"Serial = {n}" for n in range(3)] + [f'Catalogs = "Serial"; Serial = {n}' for n in (3, 4)]
        self.assertEqual(self.negotiate([slot], jobs), ([("1.4", "s000")], 3))

    def test_eval_of_constant_text_reads_only_what_it_names(self):
        jobs = [f'Out = "out.{n}"; Size = {n % 2}' for n in range(6)]
        self.assertEqual(self.negotiate(['Requirements = eval("Size") == 1'], jobs), ([("1.1", "s000")], 2))

    def test_eval_of_computed_text_may_read_anything(self):
        slots = [f'Wanted = "{name}"; Requirements = eval(Wanted) == 1' for name in ("Size", "Level")]
        pairs, _ = self.negotiate(slots, ["Size = 0; Level = 0", "Size = 0; Level = 1", "Size = 1; Level = 0"])
        self.assertEqual(pairs, [("1.1", "s001"), ("1.2", "s000")])

    def test_an_attribute_that_hides_a_scope_counts(self):
        slots, jobs = ["Mips = 1", "Mips = 2", "Mips = 3"], ["Requirements = true", "Requirements = true; Target = 1"]
        pairs, _ = self.negotiate(slots, jobs, "NEGOTIATOR_PRE_JOB_RANK = TARGET.Mips")
        self.assertEqual(pairs, [("1.0", "s002"), ("1.1", "s000")])

    def test_preemption_sees_the_request_and_not_the_cut(self):
        slot = ('PartitionableSlot = true; Cpus = 4; Memory = 4096; RemoteUser = "bo@localhost"; '
                "Rank = TARGET.RequestMemory == 100")
        self.assertEqual(self.negotiate([slot], ["RequestMemory = 100"])[0], [("1.0", "s000")])

    def test_a_job_that_runs_away_on_a_few_slots_takes_another(self):
        slots = [f"Deep = {str(n < 3).lower()}" for n in range(4)]
        job = f"{DOUBLING} A40 = 1; Requirements = !TARGET.Deep || A0 > 0"
        self.assertEqual(self.negotiate(slots, [job])[0], [("1.0", "s003")])

    def test_a_job_that_keeps_running_away_is_set_aside(self):
        slots = [f"Deep = {str(n < 30).lower()}; Serial = {n}" for n in range(31)]
        job = f"{DOUBLING} A40 = TARGET.Serial; Requirements = !TARGET.Deep || A0 > 0"
        self.assertEqual(self.negotiate(slots, [job, ""])[0], [("1.1", "s000")])

    def test_slots_that_run_away_cost_no_job_its_match(self):
        slots = [f"{DOUBLING} A40 = 1; Welcome = A0 > 0"] * 20 + ["Welcome = true"]
        self.assertEqual(self.negotiate(slots, ["Requirements = TARGET.Welcome"])[0], [("1.0", "s020")])

    def test_random_ranks_spread_jobs_alike_in_both_engines(self):
        pairs, _ = self.negotiate([""] * 40, [""] * 10, "NEGOTIATOR_PRE_JOB_RANK = random()")
        self.assertEqual(len(pairs), 10)
        self.assertNotEqual([slot for _, slot in pairs], sorted(slot for _, slot in pairs))


if __name__ == "__main__":
    unittest.main()
