"""Commands that name several jobs, and `wait` on held ones. The words and statuses are those of HTCondor 25."""

import subprocess
import unittest

from pool import HELD, IDLE, PATIENCE, RUNNING, SUSPENDED, PoolTest, machine
from wire import Refused


class Misses(PoolTest):
    def setUp(self):
        super().setUp()
        self.start_server()
        self.advertise(machine("a", 2))
        self.submit(3)
        self.wait_until(self.statuses, [RUNNING, RUNNING, IDLE])
        self.haggle("finish", "1.0")
        self.wait_until(self.statuses, [RUNNING, RUNNING])

    def told(self, *words, status=0):
        result = self.haggle(*words, status=status)
        return result.stdout, result.stderr

    def test_a_finished_job_does_not_shield_the_others(self):
        for command, done, status in (("suspend", "suspended", SUSPENDED), ("continue", "continued", RUNNING),
                                      ("hold", "held", HELD), ("release", "released", RUNNING),
                                      ("vacate", "vacated", RUNNING)):
            self.assertEqual(self.told(command, "1.0", "1.2"), (f"Job 1.2 {done}\n", "Job 1.0 not found\n"))
            self.wait_until(self.statuses, [RUNNING, status])
        self.haggle("prio", "+2", "1.0", "1.1")
        self.haggle("prio", "-p", 5, "1.0", "1.2")
        self.assertEqual(self.told("qedit", "1.0", "1.2", "Size", 7, status=1),
                         ('Set attribute "Size" for 1 matching jobs.\n', "Job 1.0 not found\n"))
        self.assertEqual(self.query("JOBS", "JobPrio", "Size"), [(2, None), (5, 7)])
        self.haggle("finish", "1.0", "1.1")
        self.assertEqual(self.told("rm", "1.0", "1.2", "1.0", 9, "stranger"), (
            "Job 1.2 marked for removal\n",
            "Job 1.0 not found\nCouldn't find/remove all jobs in cluster 9\n"
            "Couldn't find/remove all jobs of user \"stranger\"\n"))
        self.assertEqual(self.statuses(), [])

    def test_a_job_in_another_state_does_not_either(self):
        self.assertEqual(self.told("continue", "1.1", status=1), ("", "Job 1.1 already running\n"))
        self.haggle("hold", "1.1")
        self.assertEqual(self.told("release", "1.2", status=1), ("", "Job 1.2 not held to be released\n"))
        self.assertEqual(self.told("hold", "1.1", "1.2"), ("Job 1.2 held\n", "Job 1.1 already held\n"))
        self.assertEqual(self.told("vacate", 1, status=1), ("", "Couldn't find/vacate all jobs in cluster 1\n"))

    def test_no_other_job_is_suggested(self):
        for call in ("rm", "hold", "release", "suspend", "continue", "vacate", "finish", "prio +1"):
            self.assertEqual(self.told(*call.split(), "1.0", status=1), ("", "Job 1.0 not found\n"))
        self.assertEqual(self.told("wait", "1.7", status=1), ("", "haggle: there has never been a job 1.7\n"))

    def test_a_request_can_still_be_all_or_nothing(self):
        for action, cluster, proc, status in ("HOLD", 1, 0, "NOT_FOUND"), ("HOLD", 9, -1, "NOT_FOUND"), \
                ("RELEASE", 1, 2, "CONFLICT"):
            ids = [{"cluster": 1, "proc": 1}, {"cluster": cluster, "proc": proc}]
            with self.assertRaisesRegex(Refused, status):
                self.call(act={"action": action, "selection": {"ids": ids}})
        self.assertEqual(self.statuses(), [RUNNING, RUNNING])


class Wait(PoolTest):
    def setUp(self):
        super().setUp()
        self.start_server()
        self.advertise(machine("a"))
        self.submit(2)
        self.wait_until(self.statuses, [RUNNING] * 2)

    def start_waiter(self, *words):
        return self.start("wait", *words, stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def fail_job(self, job):
        claim, = self.query("SLOTS", "ClaimNumber", constraint=f'JobId == "{job}"')
        self.call(finish={"claim": claim, "outcome": "FAILED", "code": 6, "reason": "no such file"})

    def release_and_finish(self):
        self.haggle("release", 1)
        self.wait_until(self.statuses, [RUNNING] * 2)
        self.haggle("finish", 1)

    def test_it_fails_once_only_failed_jobs_are_left(self):
        waiter = self.start_waiter()
        self.fail_job("1.0")
        self.assertEqual(waiter.stderr.readline(), "haggle: job 1.0 is held: no such file\n")
        self.assertIsNone(waiter.poll())
        self.haggle("finish", "1.1")
        self.assertEqual(waiter.wait(PATIENCE), 1)
        self.assertIn("1 job is held", waiter.stderr.read())
        self.assertIn("job 1.0 is held: no such file", self.haggle("wait", status=1).stderr)

    def test_it_outlasts_a_users_hold(self):
        self.haggle("hold", 1, "-reason", "lunch")
        waiter = self.start_waiter()
        self.assertIn("job 1.0 is held: lunch", waiter.stderr.readline())
        self.release_and_finish()
        self.assertEqual(waiter.wait(PATIENCE), 0)

    def test_it_can_outlast_any_hold(self):
        self.fail_job("1.0")
        self.fail_job("1.1")
        waiter = self.start_waiter("--through-holds")
        self.assertIn("job 1.0 is held", waiter.stderr.readline())
        self.release_and_finish()
        self.assertEqual(waiter.wait(PATIENCE), 0)

    def test_many_holds_take_few_lines(self):
        self.submit(50, JobStatus=HELD, HoldReason='"not yet"')
        lines = self.haggle("wait", 2, "-wait", 0.01, status=1).stderr.splitlines()
        self.assertEqual(len(lines), 12)
        self.assertIn("the time expired", lines[-1])

    def test_an_unknown_job_does_not_end_the_wait_for_the_others(self):
        waiter = self.start_waiter(7, 1)
        self.assertIn("never been a job 7", waiter.stderr.readline())
        self.assertIsNone(waiter.poll())
        self.haggle("finish", 1)
        self.assertEqual(waiter.wait(PATIENCE), 1)


if __name__ == "__main__":
    unittest.main()
