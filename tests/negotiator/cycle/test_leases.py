"""A lease in a file of accounts holds until its expiration."""

import unittest

from harness import HaggleTest


class Leases(HaggleTest):
    def test_the_ceiling_comes_back_at_the_expiration(self):
        self.write("slots", "\n".join(f'Name = "s{n}"\nState = "Unclaimed"\nCpus = 1\nRequirements = true\n'
                                      for n in range(4)))
        self.write("jobs", "\n".join(f'User = "ann@x"\nClusterId = 1\nProcId = {n}\nJobStatus = 1\n'
                                     "Requirements = true\n" for n in range(4)))
        self.write("accounts", 'Name = "ann@x"\nCeiling = 1\nCeilingLeaseExpiration = 2000\nCeilingPreLeaseValue = 3\n')
        for now, count in (1999, 1), (2000, 3):
            matches = self.haggle("negotiate", "--slots", "slots", "--jobs", "jobs", "--userprio", "accounts",
                                  "--now", now, "--format", "tsv").stdout
            self.assertEqual(len(matches.splitlines()), count)


if __name__ == "__main__":
    unittest.main()
