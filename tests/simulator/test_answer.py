"""The answer that leads a comparison: which configuration is better, for whom and by how much."""

import html
import json
import re
import unittest

from scenario import HOUR, SimulationTest, job, machines, stream

QUOTAS = "GROUP_NAMES = a b\nGROUP_QUOTA_a = 4\nGROUP_QUOTA_b = 4\n"
LENDING = QUOTAS + "GROUP_ACCEPT_SURPLUS = true\n"
ONE_BUSY_GROUP = [machines(1, 8), stream("ana", "a", Backlog=20, RunTime=HOUR)]


class Answer(SimulationTest):
    def compare(self, ads, first, *others, options=("--duration", "4h")):
        """The lines above the first table, which are also above the report's plots, and the JSON's best."""
        for number, text in enumerate(others):
            options += ("--config", self.write(f"{'bcd'[number]}.config", text).name)
        printed = self.run_scenario(ads, *options, "--report", "out.html", config=first).stdout
        lines = printed.partition("\n\n")[0].splitlines()
        top = (self.folder / "out.html").read_text().partition("<svg")[0]
        self.assertEqual([html.unescape(text) for text in re.findall("<p[^>]*>(.*?)</p>", top)][:len(lines)], lines)
        return lines, json.loads(self.run_scenario(ads, *options, "--json", config=first).stdout)["best"]

    def test_more_work_done_is_better(self):
        lines, best = self.compare(ONE_BUSY_GROUP, QUOTAS, LENDING)
        self.assertEqual((lines[0], best, len(lines)), ("B (b.config) is better for the pool as a whole.", 1, 3))
        self.assertRegex(lines[1], r"^B \(b.config\) against A: 100% more work done, .* 100.0% of the cores in use "
                                   r"instead of 50.0%\.$")
        self.assertRegex(lines[2], r"^Better off under B: a \(100% more work done, mean wait \w+ instead of \w+\)\.$")

    def test_the_first_may_be_better(self):
        lines, best = self.compare(ONE_BUSY_GROUP, LENDING, QUOTAS)
        self.assertEqual((lines[0], best), ("A (sim.config) is better for the pool as a whole.", 0))
        self.assertIn("Worse off under B: a (50% less work done", lines[2])

    def test_the_best_of_several(self):
        lines, best = self.compare(ONE_BUSY_GROUP, QUOTAS, QUOTAS + "GROUP_QUOTA_a = 2", LENDING, QUOTAS)
        self.assertEqual((lines[0], best), ("C (c.config) is best for the pool as a whole.", 2))

    def test_no_difference(self):
        lines, best = self.compare(ONE_BUSY_GROUP, QUOTAS, QUOTAS)
        self.assertEqual((lines[0], best, len(lines)),
                         ("B is no better than A (sim.config) for the pool as a whole.", 0, 2))

    def test_those_who_pay_for_a_gain_are_named(self):
        ads = [machines(1, 8), *(job(1, "ana", 0, 2 * HOUR, proc, AccountingGroup='"a.ana"') for proc in range(8)),
               job(2, "<b>", HOUR, 60, AccountingGroup='"b.ben"')]
        lines, best = self.compare(ads, QUOTAS, LENDING, options=())
        self.assertEqual((lines[0], best), ("B (b.config) is better for the pool as a whole, but not for everyone.", 1))
        self.assertEqual(lines[2:], ["Better off under B: a (as much work done, mean wait 0s instead of 1h).",
                                     "Worse off under B: b (as much work done, mean wait 1h instead of 0s)."])

    def test_work_that_preemption_throws_away_is_no_gain(self):
        ads = [machines(1, 1, PartitionableSlot="false", Rank='TARGET.Owner == "<b>"'),
               job(1, "ana", 0, 2 * HOUR), job(2, "<b>", HOUR, HOUR)]
        lines, _ = self.compare(ads, "NEGOTIATOR_CONSIDER_PREEMPTION = false", "", options=())
        self.assertEqual(lines[2:],
                         ["Better off under B: <b>@localhost (as much work done, mean wait 0s instead of 1h)."])
        self.assertNotIn("<b>", (self.folder / "out.html").read_text())

    def test_one_configuration(self):
        self.run_scenario([machines(1, 1), job(1, "ana", 0, HOUR), job(2, "ben", 1, HOUR)], "--report", "out.html")
        self.assertEqual(re.findall("<p[^>]*>(.*?)</p>", (self.folder / "out.html").read_text())[:2],
                         ["100.0% of the cores were in use, and the mean wait was 30m.",
                          "The longest mean wait was 59m59s, for ben@localhost."])


if __name__ == "__main__":
    unittest.main()
