"""haggle rank on files."""

import unittest

from placement import PlacementTest, cluster, lines, machine


class Rank(PlacementTest):
    def setUp(self):
        super().setUp()
        self.slots = [machine("a", 8, Mips=100), machine("b", 4, Mips=300), machine("c", 8, Mips=200),
                      machine("d", 1, Mips=900)]
        self.jobs = cluster(1, cpus=2, Rank="TARGET.Mips") + cluster(2, 20, "bo")

    def order(self, *words):
        return "".join(each["slot"][-1] for each in self.report("rank", *words)["slots"])

    def test_the_default_ranks_and_their_values(self):
        # 1000000 - 100000 * Cpus - Memory, then the job's Rank, then 1000 - SlotID.
        self.assertEqual([(each["slot"], each["pre_job_rank"], each["job_rank"], each["post_job_rank"])
                          for each in self.report("rank", "1.0")["slots"]],
                         [("slot1@b", 534464, 300, 999), ("slot1@c", 134464, 200, 999), ("slot1@a", 134464, 100, 999)])
        text = self.haggle("rank", "1.0", *self.snapshot()).stdout
        self.assertEqual(text.splitlines()[0], "Of 3 slots that would take job 1.0, it prefers slot1@b.")
        self.assertRegex(text, r"1 +slot1@b +534464 +300 +999 +pre-job\n2 +slot1@c +134464 +200 +999 +job\n")

    def test_set_tries_an_expression(self):
        self.assertEqual(self.order("1.0", "--set", "NEGOTIATOR_PRE_JOB_RANK=-Mips"), "acb")
        self.assertEqual(self.order("1.0", "-limit", 1), "b")

    def test_a_rank_that_is_no_number_comes_last(self):
        del self.slots[1]["Mips"]
        last = self.report("rank", "1.0", "--set", "NEGOTIATOR_PRE_JOB_RANK=Mips")["slots"][-1]
        self.assertEqual((last["slot"], last["pre_job_rank"]), ("slot1@b", None))

    def test_a_typed_job_or_none_needs_only_slots(self):
        options = ["--slots", self.write("slots", lines(self.slots)), "--set", "NEGOTIATOR_PRE_JOB_RANK=Mips"]
        self.assertIn("it prefers slot1@d", self.haggle("rank", *options).stdout)
        self.assertIn("it prefers slot1@c", self.haggle("rank", *options, "[RequestCpus = 8]").stdout)
        self.assertIn("the job:1:", self.haggle("rank", *options, "[RequestCpus = ]", status=1).stderr)

    def test_busy_machines_are_ranked_when_emptied(self):
        self.occupy("b", cluster(9, cpus=4)[0])
        self.assertEqual((self.order("1.0"), self.order("1.0", "--empty")), ("ca", "bca"))
        self.assertEqual(self.order("9.0"), "ac")

    def test_kinds_and_rules(self):
        self.config = "NEGOTIATOR_PRE_JOB_RANK = 0\nNEGOTIATOR_POST_JOB_RANK = 0\nPREEMPTION_REQUIREMENTS = true\n"
        used = {"PartitionableSlot": False, "RemoteUser": '"bo@localhost"', "State": '"Claimed"'}
        self.slots = [machine("a", **used), machine("b", Rank=1, CurrentRank=0, **used), machine("c"),
                      machine("d", MaxJobs=0)]
        self.assertEqual([(each["slot"][-1], each["kind"], each["barred_by"]) for each in self.report("rank")["slots"]],
                         [("c", "free", None), ("d", "free", "rule"), ("b", "rank-preemption", None),
                          ("a", "priority-preemption", None)])

    def test_a_slip_gets_the_nearest(self):
        self.assertIn("did you mean 2.19?", self.haggle("rank", "2.20", *self.snapshot(), status=1).stderr)


if __name__ == "__main__":
    unittest.main()
