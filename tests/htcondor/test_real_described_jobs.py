"""HTCondor's own daemons run the cases that Haggle's pool runs in tests/worker/test_transfer.py."""

import unittest

from described_jobs import check_cases, read_cases
from real_pool import RealPool, peer_version

# An unpacked starter does not tell its startd what it can do.
SETTINGS = """
NUM_CPUS = 16
PERIODIC_EXPR_INTERVAL = 1
STARTER_UPDATE_INTERVAL = 2
HasFileTransfer = true
STARTD_ATTRS = HasFileTransfer
"""


class UnderHTCondor(unittest.TestCase):
    maxDiff = None

    def test_each_case(self):
        pool = RealPool(SETTINGS, control=True)
        self.addCleanup(pool.close)
        pool.boot()

        def tool(command, *arguments, folder=""):
            return pool.run(f"condor_{command}", *arguments, folder=folder)

        cases = [case for case in read_cases() if case.since <= peer_version()]
        self.assertGreaterEqual(len(cases), 25)
        check_cases(self, cases, pool.folder / "jobs", tool, pool.own)


if __name__ == "__main__":
    unittest.main()
