"""Steps of the server's wall clock."""

import sqlite3
import time
import unittest
from contextlib import closing

from clock import YEAR, Clock
from pool import IDLE, RUNNING, PoolTest, machine

STEPS = YEAR, 0, -YEAR, 5000, 0


class Steps(PoolTest):
    def setUp(self):
        super().setUp()
        self.clock = Clock(self.folder)
        self.environment = self.clock.applied_to(self.environment)
        self.began = time.monotonic()

    def elapsed(self):
        """No duration in the test can be longer, though each step and each reading may round by a second."""
        return time.monotonic() - self.began + 2

    def account(self, *names):
        return self.query("ACCOUNTS", *names, constraint='Name == "ana@localhost"')[0]

    def assert_usage_grows_truly(self):
        before = self.account("WeightedAccumulatedUsage")
        self.wait_until(lambda: self.account("WeightedAccumulatedUsage") > before)
        self.assertLessEqual(self.account("WeightedAccumulatedUsage"), 4 * self.elapsed())

    def run_a_job(self, config=""):
        self.start_server(config)
        self.advertise(machine("a"))
        self.submit(Owner='"ana"', RequestCpus=4)
        self.cycle()
        self.haggle("userprio", "-setprio", "ana@localhost", 100)

    def assert_totals_agree(self):
        self.haggle("finish", 1)
        seconds, = self.query("HISTORY", "RemoteWallClockTime")
        self.assertTrue(0 < seconds <= self.elapsed(), seconds)
        self.assertEqual(self.account("WeightedAccumulatedUsage"), 4 * seconds)
        self.assertEqual(sum(self.query("USAGE", "CpuSeconds")), 4 * seconds)
        self.assertTrue(90 < self.account("RealPriority") < 100)

    def test_a_step_is_not_charged_and_freezes_nothing(self):
        self.run_a_job()
        for shift in STEPS:
            self.clock.set(shift)
            self.cycle()
            self.assert_usage_grows_truly()
            now = self.call(ping={})["now"]
            for date in *self.query("JOBS", "QDate", "EnteredCurrentStatus")[0], self.account("LastUpdate"):
                self.assertAlmostEqual(date, now, delta=self.elapsed())
            self.assertAlmostEqual(max(self.query("USAGE", "Hour")), now, delta=7200)
        self.assertEqual(self.query("JOBS", "JobStatus", "NumJobStarts"), [(RUNNING, 1)])
        self.assert_totals_agree()

    def test_a_step_while_no_server_runs(self):
        self.run_a_job()
        for shift in YEAR, -YEAR:
            self.kill_server()
            self.clock.set(shift)
            self.start_server()
            self.assert_usage_grows_truly()
        self.assert_totals_agree()

    def test_a_state_that_is_ahead_is_repaired(self):
        self.clock.set(YEAR)
        self.run_a_job()
        self.assert_usage_grows_truly()
        self.query("USAGE", "Name")
        self.stop_server()
        with closing(sqlite3.connect(self.home / "state.db")) as database, database:
            database.execute("DELETE FROM counters WHERE key LIKE 'boot%'")
        self.clock.set(0)
        self.start_server()
        self.assertIn("ahead of the clock", self.log.read_text())
        self.assert_usage_grows_truly()
        self.assertLessEqual(max(self.query("USAGE", "Hour")), time.time())
        self.assert_totals_agree()

    def test_windows_reservations_and_cool_downs_last_as_long(self):
        self.start_server('START_LIMIT_NAMES = few\nSTART_LIMIT_few_CONSTRAINT = Owner == "ana"\n'
                          "START_LIMIT_few_COUNT = 1\nSTART_LIMIT_few_WINDOW = 3000\n"
                          "JOB_RESTART_DELAY = 3000\nJOB_RESTART_MAX_DELAY = 3000\n")
        self.advertise(machine("a"))
        self.submit(2, Owner='"ana"')
        self.submit(Owner='"bo"')
        for _ in range(2):
            self.cycle()
            self.haggle("vacate", 2)
        self.submit(Owner='"cy"', RequestCpus=4)
        for shift in STEPS:
            self.clock.set(shift)
            self.cycle()
            self.assertEqual(self.statuses(), [RUNNING, IDLE, IDLE, IDLE])
            self.assertEqual(self.query("RULE_MEMORY", "Slot", constraint="Slot =!= undefined"), [])
            end = self.call(ping={})["now"] + 3000
            self.assertAlmostEqual(self.query("JOBS", "JobCoolDownExpiration")[2], end, delta=self.elapsed())
            entries, = self.query("RULE_MEMORY", "Entries", constraint='Rule == "start-limit"')
            self.assertAlmostEqual(int(entries.strip("{ }").split(",")[0]) + 3000, end, delta=self.elapsed())

    def test_jobs_keep_their_order(self):
        self.start_server()
        for shift in STEPS:
            self.clock.set(shift)
            self.submit()
        dates = self.query("JOBS", "QDate")
        self.assertEqual(dates, sorted(dates))


if __name__ == "__main__":
    unittest.main()
