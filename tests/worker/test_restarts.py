"""Jobs that lose their slots back off, and those that keep failing are held."""

import os
import signal
import unittest

from pool import HELD, IDLE, RUNNING, PoolTest, machine
from test_worker import GATED, WorkerTest, parent_of

SLOW = "JOB_RESTART_DELAY = 1000\nJOB_RESTART_MAX_DELAY = 3000\n"
NO_WAIT = "JOB_RESTART_DELAY = 0\nMAX_JOB_FAILURES = 3\n"


class Restarts(PoolTest):
    def start_job(self, config):
        self.start_server(config)
        self.submit(Owner='"ana"')
        self.offer()

    def offer(self, **attributes):
        self.advertise(machine("a", 1, **attributes), confirms_stops=True)
        self.cycle()

    def stopped(self, **more):
        for claim in self.query("SLOTS", "ClaimNumber", constraint='ClaimState =!= undefined'):
            self.call(finish={"claim": claim, "outcome": "STOPPED"} | more)

    def job(self, *names):
        return self.query("JOBS", *names)[0]

    def innocent_causes(self):
        def expire():
            self.offer(ClassAdLifetime=0.001)
            self.wait_until(lambda: self.query("SLOTS", "Name"), [])

        def drain():
            self.haggle("drain", "--evict", "a")
            self.stopped()
            self.haggle("drain", "--cancel", "a")

        return [("vacated by user", lambda: (self.haggle("vacate", 1), self.stopped())),
                ("drained", drain),
                ("left the pool", lambda: self.call(withdraw={"names": ["slot1@a"]})),
                ("left the pool", expire),
                ("owner came back", lambda: self.stopped(blameless=True, reason="the owner came back"))]

    def test_every_cause_backs_off(self):
        self.start_job(SLOW)
        for words, interrupt in [*self.innocent_causes(), ("executor stopped it", self.stopped)]:
            with self.subTest(words):
                for status in RUNNING, IDLE:
                    interrupt()
                    self.offer()
                    self.assertEqual(self.statuses(), [status])
                self.assertRegex(self.haggle("why", "1.0").stdout.replace("\n", " "), f"cooling down .*{words}")
                self.assertRegex(self.haggle("q", "-nobatch").stdout, r"1\.0 .* Ic ")
                self.assertIn("1 idle job is cooling down", self.haggle("q").stdout)
                self.haggle("hold", 1)
                self.haggle("release", 1)
                self.wait_until(self.statuses, [RUNNING])

    def test_the_wait_doubles_up_to_its_limit_and_ends_by_itself(self):
        self.start_job("JOB_RESTART_DELAY = 0.5\nJOB_RESTART_MAX_DELAY = 1000\nNEGOTIATOR_INTERVAL = 3600")
        waits = []
        for _ in range(4):
            self.wait_until(self.statuses, [RUNNING])
            self.call(withdraw={"names": ["slot1@a"]})
            entered, expiration = self.job("EnteredCurrentStatus", "JobCoolDownExpiration")
            waits.append(expiration and expiration - entered - 1)
            self.offer()
        self.assertEqual(waits, [None, 1, 1, 2])
        self.wait_until(lambda: self.job("JobStatus", "JobCoolDownExpiration"), (RUNNING, None))
        self.write("config", "JOB_RESTART_DELAY = 1000\nJOB_RESTART_MAX_DELAY = 1500")
        self.haggle("reconfig")
        self.stopped()
        self.assertEqual(self.job("JobCoolDownExpiration") - self.job("EnteredCurrentStatus") - 1, 1500)

    def test_a_long_run_starts_the_counts_again(self):
        self.start_job("JOB_RESTART_MAX_DELAY = 0")
        self.stopped()
        self.cycle()
        self.stopped()
        self.cycle()
        self.assertEqual(self.job("NumRecentVacates", "NumRecentFailures"), (1, 2))
        self.stopped(blameless=True)
        self.assertEqual(self.job("NumVacates", "NumRecentVacates", "NumRecentFailures"), (3, 1, None))

    def test_innocent_causes_never_hold(self):
        self.start_job(NO_WAIT)
        for _, interrupt in self.innocent_causes() * 4:
            interrupt()
            self.offer()
            self.assertEqual(self.statuses(), [RUNNING])

    def test_failures_hold_across_restarts_of_the_server(self):
        self.start_job(NO_WAIT)
        for status in RUNNING, RUNNING, HELD:
            self.stopped(reason="the disk caught fire")
            self.kill_server()
            self.start_server()
            self.offer()
            self.assertEqual(self.statuses(), [status])
        self.assertRegex(self.job("HoldReason"), "failed 3 times .* slot1_1@a: the disk caught fire")
        self.haggle("release", 1)
        self.cycle()
        self.stopped()
        self.wait_until(self.statuses, [RUNNING])

    def test_a_wait_outlasts_the_server_and_its_user_and_delays_no_other_job(self):
        self.start_job(SLOW)
        for _ in range(2):
            self.stopped()
            self.cycle()
        self.assertIn("cannot be edited", self.haggle("qedit", 1, "JobCoolDownExpiration", 0, status=1).stderr)
        self.kill_server()
        self.start_server()
        self.submit(Owner='"ana"', JobCoolDownExpiration=self.job("JobCoolDownExpiration"))
        self.offer()
        self.assertEqual(self.statuses(), [IDLE, RUNNING])

    def test_two_jobs_do_not_preempt_each_other_for_ever(self):
        self.start_job(SLOW + "PREEMPTION_REQUIREMENTS = true")
        self.advertise(machine("a", 1))
        self.submit(Owner='"bo"')
        for factor, user in enumerate(["ana", "bo"] * 4, 2):
            self.haggle("userprio", "-setfactor", f"{user}@localhost", 100 ** factor)
            self.cycle()
        self.assertEqual(self.query("JOBS", "JobStatus", "NumJobStarts", "VacateReason"),
                         [(IDLE, 2, "it was preempted"), (RUNNING, 2, "it was preempted")])


class OnAWorker(WorkerTest):
    def test_a_job_that_signals_its_starter_is_held(self):
        self.start_server(NO_WAIT)
        self.start_worker()
        for name in "KILL", "TERM", "USR1":
            self.submit(f"kill -{name} $PPID; sleep 600")
        self.wait_for_queue("JobStatus NumJobStarts", [f"{HELD} 3"] * 3)
        for reason in self.query("JOBS", "HoldReason"):
            self.assertIn("its starter was", reason)

    def test_a_job_whose_worker_or_machine_goes_is_not(self):
        self.start_server("JOB_RESTART_DELAY = 0\nMAX_JOB_FAILURES = 1")
        self.submit(GATED)
        for end, with_starter in (signal.SIGTERM, False), (signal.SIGKILL, False), (signal.SIGKILL, True):
            worker = self.start_worker()
            starter = parent_of(self.process_of("1.0"))
            (self.folder / "pid.1.0").unlink()
            if with_starter:
                os.kill(starter, signal.SIGSTOP)
            worker.send_signal(end)
            worker.wait()
            if with_starter:
                os.kill(starter, signal.SIGKILL)
        self.start_worker()
        self.wait_for_queue("JobStatus NumJobStarts", [f"{RUNNING} 4"])


if __name__ == "__main__":
    unittest.main()
