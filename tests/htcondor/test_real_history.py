"""haggle simulate --pool replays the schedds' history, under the knobs of the pool's own daemons."""

import json
import subprocess
import time
import unittest

from real_pool import PATIENCE, RealPool, eventually

SETTINGS = """
STARTD.CLAIM_WORKLIFE = 0
STARTD.CLAIM_PARTITIONABLE_LEFTOVERS = false
NEGOTIATOR_MIN_INTERVAL = 1
"""


class OnePool(unittest.TestCase):
    control = True

    @classmethod
    def setUpClass(cls):
        cls.pool = RealPool(SETTINGS, control=cls.control)
        cls.addClassCleanup(cls.pool.close)
        cls.pool.boot()
        cls.cluster = cls.pool.submit(3, "ana", seconds=1)
        eventually(lambda: len(cls.history("ProcId")) == 3, "the history")
        cls.queued = int(cls.history("QDate")[0])

    @classmethod
    def history(cls, attribute):
        return cls.pool.run("condor_history", "-af", attribute).split()

    def simulate(self, *options, **settings):
        return self.pool.run("haggle", "simulate", "--pool", self.pool.address, *options, **settings)

    def warnings(self, *options):
        return subprocess.run([self.pool.haggle, "simulate", "--pool", self.pool.address, *options], check=True,
                              capture_output=True, text=True, timeout=PATIENCE, **self.pool.options({})).stderr


class UnderHTCondor(OnePool):
    # When three jobs that come at once start on the one machine, with a cycle every 100 seconds.
    starts = [0, 100, 200]

    def start_times(self, *options):
        lines = self.simulate("--format", "tsv", "--set", "NEGOTIATOR_INTERVAL=100", *options).splitlines()
        self.assertEqual([line.split()[1] for line in lines], [f"{self.cluster}.{proc}" for proc in range(3)])
        return [int(line.split()[0]) - self.queued for line in lines]

    def test_it_replays_the_jobs_that_have_left_the_queue(self):
        result = json.loads(self.simulate("--json"))
        self.assertEqual(result["jobs"]["completed"], 3)
        self.assertAlmostEqual(result["core_hours"] * 3600, sum(map(float, self.history("RemoteWallClockTime"))),
                               delta=0.1)

    def test_the_model_is_the_default_and_has_the_daemons_knobs(self):
        self.assertEqual(self.start_times(), self.starts)
        self.assertEqual(self.start_times("--set", "CLAIM_PARTITIONABLE_LEFTOVERS=true"), [0, 0, 0])
        self.assertEqual(self.start_times("--no-htcondor"), [0, 0, 0])

    def test_compare(self):
        runs = json.loads(self.simulate("--compare", "--json", "--set", "NEGOTIATOR_INTERVAL=100"))["runs"]
        self.assertEqual([run["wait_seconds"]["max"] for run in runs], [200, 2, 0])

    def test_without_the_model_the_daemons_knobs_are_named(self):
        self.assertRegex(self.warnings("--no-htcondor"), "without --htcondor, the run ignores .*CLAIM_WORKLIFE")

    def test_older_jobs_are_left_out(self):
        eventually(lambda: time.time() > self.queued + 3)
        for options in ["--history", "1s"], ["--now", self.queued + 3]:
            self.assertEqual(json.loads(self.simulate("--json", *options))["jobs"]["submitted"], 0)


class Reach(OnePool):
    def test_a_running_job_counts_and_a_short_history_is_named(self):
        self.assertIn("reaches back only", self.warnings())
        since = max(map(int, self.history("EnteredCurrentStatus"))) + 1
        eventually(lambda: time.time() > since + 1)
        self.pool.submit(1, "ben", seconds=1)
        self.pool.submit(1, "cy", seconds=3600)
        eventually(lambda: len(self.history("ProcId")) == 4
                   and self.pool.run("condor_q", "-allusers", "-af", "JobStatus").split() == ["2"], "one to end")
        self.assertEqual(json.loads(self.simulate("--json", "--now", since))["jobs"]["completed"], 2)
        self.assertNotIn("reaches back", self.warnings("--now", str(since)))


class UnderHaggle(UnderHTCondor):
    control = False
    starts = [0, 1, 2]


if __name__ == "__main__":
    unittest.main()
