"""haggle quota on files."""

import unittest

from placement import PlacementTest, cluster, machine

FIGURES = ("SubtreeQuota", "Demand", "SurplusGiven", "SurplusReceived", "Allocated", "Usage", "Bound")


class Quota(PlacementTest):
    def setUp(self):
        """Of 100 cores, chem has 20. The fractions sum to 4/3, so bio has 60 of the other 80 and phys has 20."""
        super().setUp()
        self.slots = [machine("a", 100)]
        self.config = ("GROUP_NAMES = phys, chem, bio\nGROUP_QUOTA_chem = 20\nGROUP_QUOTA_DYNAMIC_bio = 1\n"
                       "GROUP_QUOTA_DYNAMIC_phys = 0.333333333333333333\nGROUP_ACCEPT_SURPLUS_phys = true\n")
        self.jobs = [job for number, (group, count) in enumerate([("bio", 10), ("chem", 30), ("phys", 90)], 1)
                     for job in cluster(number, count, AccountingGroup=f'"{group}.ana"')]

    def groups(self, *words):
        return {ad["Name"]: tuple(ad[name] for name in FIGURES) for ad in self.report("quota", *words)}

    def test_the_arithmetic(self):
        groups = self.groups()
        self.assertEqual(groups["bio"], (60, 10, 50, 0, 10, 10, "demand"))
        self.assertEqual(groups["chem"], (20, 30, 0, 0, 20, 20, "cap"))
        self.assertEqual(groups["phys"], (20, 90, 0, 50, 70, 70, "allocation"))

    def test_the_table(self):
        rows = [line.split() for line in self.haggle("quota", *self.snapshot()).stdout.splitlines()]
        self.assertEqual(rows[0], "Group Config Scaled Own Demand Gave Got Alloc Used Bound".split())
        self.assertEqual(rows[2:5], [line.split() for line in ("bio 100% 60 60 10 50 0 10 10 demand",
                                                               "chem 20 20 20 30 0 0 20 20 cap",
                                                               "phys 33.33% 20 20 90 0 50 70 70 allocation")])

    def test_an_allocation_that_no_slot_fits_goes_to_others(self):
        for job in self.jobs[:10]:
            job["Requirements"] = False
        self.assertEqual([self.groups()[name][-2:] for name in ("bio", "phys")], [(0, "slots"), (80, "allocation")])
        self.assertIn("Wanted", self.haggle("quota", *self.snapshot()).stdout)

    def test_subtrees_in_order(self):
        self.config += "GROUP_NAMES = $(GROUP_NAMES), bio-2, bio.cells\nGROUP_QUOTA_DYNAMIC_bio.cells = 0.5\n"
        self.assertEqual(list(self.groups()), ["<none>", "bio", "bio.cells", "bio-2", "chem", "phys"])
        self.assertEqual({name: figures[0] for name, figures in self.groups("BIO").items()},
                         {"bio": 60, "bio.cells": 30})
        self.assertIn("did you mean chem?", self.haggle("quota", "chen", *self.snapshot(), status=1).stderr)


if __name__ == "__main__":
    unittest.main()
