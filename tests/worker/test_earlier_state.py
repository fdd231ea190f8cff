"""Jobs that an earlier release queued, with commands that it stored and did not act on."""

import getpass
import sqlite3
import unittest
from contextlib import closing

from harness import SOURCE
from pool import COMPLETED, HELD, IDLE, REMOVED, RUNNING
from test_event_log import EVICTED, EXECUTE, TERMINATED, LogTest

# What each cluster was submitted with. The first runs, and exits with 7.
RETRY_UNTIL, MAX_RETRIES, TRANSFER, PERIODIC_REMOVE, PERIODIC_RELEASE, USER_HOLD, GRID, CONTAINER, LEAVE = range(1, 10)


class EarlierState(LogTest):
    def open_and_run(self, dump):
        self.home.mkdir()
        with closing(sqlite3.connect(self.home / "state.db")) as database:
            database.executescript((SOURCE / "tests/worker" / dump).read_text())
        self.start_server("FILESYSTEM_DOMAIN = example.org")
        self.wait_for_jobs("ClusterId JobStatus", [
            (RETRY_UNTIL, RUNNING), (MAX_RETRIES, IDLE), (TRANSFER, IDLE), (PERIODIC_RELEASE, IDLE), (USER_HOLD, HELD),
            (GRID, IDLE), (CONTAINER, IDLE), (LEAVE, IDLE)])

        self.write("in", "one\n")
        self.haggle("qedit", "-all", "Iwd", f'"{self.folder}"', "Owner", f'"{getpass.getuser()}"', "IwdOrigin", '""')
        self.haggle("qedit", RETRY_UNTIL, "UserLog", '"events"', "RequestCpus", "2")
        [claim] = self.connect().call(subscribe={"machines": ["a"]})["claims"]
        self.call(finish={"claim": claim["id"], "outcome": "EXITED", "code": 1})
        self.start_worker("NUM_CPUS=8", "FILESYSTEM_DOMAIN=example.org")

        self.wait_for_jobs("ClusterId JobStatus",
                           [(USER_HOLD, HELD), (GRID, IDLE), (CONTAINER, IDLE), (LEAVE, COMPLETED)])
        self.assertEqual(sorted(self.query("HISTORY", "ClusterId", "JobStatus", "ExitCode", "NumJobStarts")), [
            (RETRY_UNTIL, COMPLETED, 7, 2), (MAX_RETRIES, COMPLETED, 1, 3), (TRANSFER, COMPLETED, 0, 1),
            (PERIODIC_REMOVE, REMOVED, None, 0), (PERIODIC_RELEASE, COMPLETED, 0, 1)])
        self.assertEqual(self.text_of("runs/made"), "one")
        self.wait_until(self.events, {"1.0": [EVICTED, EXECUTE, TERMINATED]})

    def test_of_the_first_release(self):
        self.open_and_run("state-7a6053f.sql")

    def test_of_the_last_release(self):
        self.open_and_run("state-bed9044.sql")


if __name__ == "__main__":
    unittest.main()
