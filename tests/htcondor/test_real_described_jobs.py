"""HTCondor's own daemons run the cases that Haggle's pool runs in tests/worker/test_transfer.py."""

import unittest

from described_jobs import STATE, end_of, events_in, read_cases
from real_pool import RealPool, eventually, peer_version

# An unpacked starter does not tell its startd what it can do.
SETTINGS = """
NUM_CPUS = 8
PERIODIC_EXPR_INTERVAL = 1
HasFileTransfer = true
STARTD_ATTRS = HasFileTransfer
"""


class UnderHTCondor(unittest.TestCase):
    maxDiff = None

    def test_each_case(self):
        pool = RealPool(SETTINGS, control=True)
        self.addCleanup(pool.close)
        pool.boot()
        cases = dict(enumerate((case for case in read_cases() if case.since <= peer_version()), 1))
        for cluster, case in cases.items():
            case.lay_out(pool.folder / "jobs" / str(cluster), pool.own)
            pool.run("condor_submit", "job.sub", folder=f"jobs/{cluster}")

        def ends(cluster):
            shown = pool.run("condor_q", cluster, "-af", *STATE) or \
                pool.run("condor_history", cluster, "-af", "ProcId", *STATE)
            return [end_of(" ".join(line.split()[-len(STATE):])) for line in sorted(shown.splitlines())]

        for cluster, case in cases.items():
            with self.subTest(case.name):
                eventually(lambda: set(pool.run("condor_q", cluster, "-af", "JobStatus").split()) <= {"5"}, "its end")
                eventually(lambda: len(ends(cluster)) == len(case.ends), "its history")
                self.assertEqual((ends(cluster), case.files_changed(pool.folder / "jobs" / str(cluster))),
                                 (case.ends, case.after))
                folder = pool.folder / "jobs" / str(cluster)
                eventually(lambda: events_in(folder)[-1:] == case.events[-1:], "its last event")
                self.assertEqual(events_in(folder), case.events)


if __name__ == "__main__":
    unittest.main()
