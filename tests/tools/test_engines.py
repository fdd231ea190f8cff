"""Both engines give the same matches and reasons under each policy of the benchmark, and under pairs of them."""

import random
import sys
import unittest

from harness import SOURCE, HaggleTest

sys.path.append(str(SOURCE / "tests" / "bench"))
from bench import snapshot_options  # noqa: E402
from policy_kinds import POLICIES, SIZES, write_pool  # noqa: E402

# Enough slots for several leaves of the index.
SCALE = 0.01
# The engines draw their random numbers in different orders.
CERTAIN = [name for name in POLICIES if not name.startswith("random_")]


class Engines(HaggleTest):
    def assert_same(self, policies):
        for names in policies:
            with self.subTest(names):
                write_pool(names, self.folder, SCALE)
                indexed, reference = (
                    self.haggle("negotiate", *snapshot_options(self.folder), "--json", "--engine", engine).stdout
                    for engine in ("indexed", "reference"))
                self.assertIn('"matches"', indexed)
                self.assertTrue(indexed == reference)

    def test_each_policy(self):
        self.assert_same(CERTAIN)

    def test_each_policy_with_jobs_that_all_differ(self):
        self.assert_same(f"{name}+{SIZES[number % 2]}" for number, name in enumerate(CERTAIN))

    def test_pairs_of_policies(self):
        rng = random.Random(1)
        self.assert_same("+".join(rng.sample(CERTAIN, 2)) for _ in range(40))


if __name__ == "__main__":
    unittest.main()
