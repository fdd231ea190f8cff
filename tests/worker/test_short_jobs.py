"""One starter serves job after job, and ends share their commits: neither may cost a job anything."""

import collections
import contextlib
import os
import pwd
import random
import resource
import signal
import time
import unittest
from pathlib import Path

from pool import COMPLETED, IDLE, OTHER_USER, RUNNING, USER, PoolTest, machine, needs_root
from test_isolation import IsolationTest
from test_worker import GATED, state_of
from wire import Refused


def signal_starters(worker, number, most=None):
    """Gives those that it reached."""
    reached = []
    for child in map(int, Path(f"/proc/{worker.pid}/task/{worker.pid}/children").read_text().split()):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if len(reached) != most and b"--starter" in Path(f"/proc/{child}/cmdline").read_bytes():
                os.kill(child, number)
                reached.append(child)
    return reached


class Starters(IsolationTest):
    def run_in_a_row(self, *jobs):
        """Each is a script, commands and a user. They are queued before the first can start."""
        self.start_server()
        for script, commands, user in jobs:
            self.submit(f"echo $PPID >> starters; {script}", commands, user=user)
        self.write("starters", "").chmod(0o666)
        self.start_worker("NUM_CPUS=1")
        self.drain_queue()
        self.assertLess(len(set(self.text_of("starters").split())), len(jobs))

    def test_nothing_of_a_job_bears_on_the_next(self):
        look = ('cat /proc/self/oom_score_adj; echo "[$A]"; ls /proc/self/fd | xargs; ls $TMPDIR; '
                'echo $TMPDIR; grep locks /proc/self/limits')
        self.run_in_a_row(
            ("touch $TMPDIR/left; (ulimit -t 1; while :; do :; done); " + look, "environment = A=1", None),
            (look, "request_memory = 100", None), ("exit 3", "", None), ("true", "", None))
        first, second = (self.text_of(f"out.{cluster}.0").splitlines() for cluster in (1, 2))
        self.assertEqual(first[:4], ["1000", "[1]", "0 1 2 3", "left"])
        own_score = max(0, int(Path("/proc/self/oom_score_adj").read_text()))
        self.assertEqual(second[:-2], [str(own_score), "[]", "0 1 2 3"])
        self.assertEqual(len({*first[-2:], *second[-2:]}), 4)
        ends = sorted(self.query("HISTORY", "ClusterId", "ExitCode", "RemoteUserCpu", "RemoteSysCpu"))
        self.assertEqual([(code, user + system > 0.5) for _, code, user, system in ends],
                         [(0, True), (0, False), (3, False), (0, False)])

    @needs_root
    def test_each_job_is_wholly_its_user(self):
        users = [USER, OTHER_USER, USER]
        look = "grep -E '^([UG]id|Groups|Cap(Prm|Eff|Amb)):' /proc/$$/status | cut -f 2- | xargs"
        self.run_in_a_row(*((look, "", user) for user in users))
        for cluster, user in enumerate(map(pwd.getpwnam, users), 1):
            groups = sorted(os.getgrouplist(user.pw_name, user.pw_gid))
            self.assertEqual(list(map(int, self.text_of(f"out.{cluster}.0").split())),
                             [user.pw_uid] * 4 + [user.pw_gid] * 4 + groups + [0] * 3)

    def test_a_starter_without_work_leaves_with_its_file(self):
        self.start_pool()
        self.submit("echo $PPID")
        starter = int(self.text_of("out.1.0"))
        self.wait_until(lambda: not Path(f"/proc/{starter}").exists())
        self.assertEqual(list(self.home.glob("worker-*/*")), [])

    def test_a_dead_starter_gets_no_job(self):
        worker = self.start_pool()
        for number in signal.SIGKILL, signal.SIGTERM, 0:
            self.submit("true")
            self.drain_queue()
            for starter in signal_starters(worker, number):
                self.wait_until(lambda: state_of(starter), "")
        self.assertEqual(self.query("HISTORY", "NumJobStarts"), [1] * 3)

    def test_a_new_place_for_scratch_folders_applies_to_the_next_job(self):
        del self.environment["_CONDOR_EXECUTE"]
        self.start_server()
        self.write("worker.config", f"NUM_CPUS = 1\nEXECUTE = {self.execute}")
        worker = self.start("worker", "--config", "worker.config")
        self.addCleanup(self.stop_server, worker)
        self.submit("dirname $TMPDIR; " + GATED, count=2)
        self.process_of("1.0")
        self.write("worker.config", f"NUM_CPUS = 1\nEXECUTE = {self.folder}/other\nMEMORY = 777")
        worker.send_signal(signal.SIGHUP)
        self.wait_until(lambda: self.query("ADVERTISED", "Memory"), [777])
        self.write("gate", "")
        self.assertEqual([self.text_of(f"out.1.{job}") for job in (0, 1)], [str(self.execute), f"{self.folder}/other"])

    def test_a_job_that_cannot_get_to_its_command_still_obeys(self):
        self.start_pool("NUM_CPUS=1")
        os.mkfifo(self.folder / "silent")
        stuck = 'Cmd = "/bin/true"\nIn = "silent"\nRequestMemory = 2\n'
        self.haggle("submit", "-", input=stuck + "AllowedExecuteDuration = 0.5\n\n" + stuck)
        self.wait_for_queue("JobStatus HoldReasonCode", ["5 47", "2 undefined"])
        self.haggle("suspend", "-constraint", "JobStatus == 2")
        self.haggle("rm", "-all")
        self.submit("echo next")
        self.drain_queue()

    def test_a_deferred_job_adds_nothing_to_the_load(self):
        worker = self.start_pool()
        self.haggle("submit", "-", input=f'Cmd = "/bin/true"\nDeferralTime = {int(time.time()) + 1000}\n')
        self.wait_until(lambda: len(signal_starters(worker, 0)), 1)
        threads = Path(f"/proc/{signal_starters(worker, 0)[0]}/task")
        self.wait_until(lambda: any(path.read_text() for path in threads.glob("*/children")))
        self.wait_until(lambda: {state_of(thread.name) for thread in threads.iterdir()}, {"S"})
        self.haggle("rm", "-all")
        self.drain_queue()

    def test_a_bare_name_is_sought_in_the_folder_and_then_on_the_path(self):
        self.start_pool()
        for name in "both", "b/both", "a/late", "b/late", "a/closed":
            self.write(name, f"echo {name}\n").chmod(0o755 if not name.startswith("a/") else 0o644)
        (self.folder / "late").mkdir()
        self.haggle("submit", "-", input="".join(
            f'Cmd = "{name}"\nOut = "out.{name}"\nEnv = "PATH=/none:{self.folder}/a:b"\n\n'
            for name in ("both", "late", "closed", "absent")))
        self.wait_for_queue("HoldReason", ["cannot run closed: Permission denied",
                                           "cannot run absent: No such file or directory"])
        self.assertEqual([self.text_of("out.both"), self.text_of("out.late")], ["both", "b/late"])


class Kills(IsolationTest):
    JOBS = 150

    def run_under(self, kill):
        """Gives each job's runs and its starts."""
        self.submit("echo $1 >> runs", count=self.JOBS)
        generator = random.Random(1)
        for _ in range(12):
            time.sleep(generator.uniform(0, 0.04))
            kill()
        self.drain_queue()
        runs = collections.Counter(self.text_of("runs").split())
        ends = self.query("HISTORY", "ProcId", "JobStatus", "ExitCode", "NumJobStarts")
        self.assertEqual(sorted(end[:3] for end in ends), [(job, COMPLETED, 0) for job in range(self.JOBS)])
        self.wait_for_no_scratch()
        return {(runs[f"1.{job}"], starts) for job, _, _, starts in ends}

    def test_no_job_runs_twice_for_the_server(self):
        def kill():
            self.kill_server()
            self.start_server()
            self.wait_until(lambda: bool(self.query("ADVERTISED", "Name")))

        self.start_pool("NUM_CPUS=3")
        self.assertEqual(self.run_under(kill), {(1, 1)})

    def test_no_job_is_lost_with_a_worker_or_its_starters(self):
        workers, generator = [], random.Random(2)

        def kill():
            signal_starters(workers[-1], signal.SIGKILL, generator.randrange(3))
            if generator.randrange(2):
                workers[-1].kill()
                workers[-1].wait()
                workers.append(self.start_worker("NUM_CPUS=3"))

        self.start_server("JOB_RESTART_DELAY = 0\nMAX_JOB_FAILURES = 100")
        workers.append(self.start_worker("NUM_CPUS=3"))
        for runs, starts in self.run_under(kill):
            self.assertTrue(1 <= runs <= starts, (runs, starts))
        # It may be too young to handle the signal that ends a test.
        workers[-1].kill()


class Ends(PoolTest):
    def start_jobs(self, config=""):
        self.start_server(config)
        self.advertise(machine("a", 2), confirms_stops=True)
        self.submit(6, Owner='"ana"')
        self.cycle()

    def claims(self):
        return self.query("SLOTS", "ClaimNumber", constraint="ClaimState =!= undefined")

    def finish(self, claims):
        return self.call(finish_many={"ends": [{"claim": claim} for claim in claims]})["count"]

    def test_acknowledged_ends_are_on_disk(self):
        self.start_jobs()
        for done in 2, 4, 6:
            claims = self.claims()
            self.assertEqual(self.finish([*claims, claims[0], 1]), 2)
            self.kill_server()
            self.start_server()
            self.assertEqual(self.query("HISTORY", "JobStatus", "NumJobStarts"), [(COMPLETED, 1)] * done)
            self.advertise(machine("a", 2), confirms_stops=True)
            self.cycle()

    def test_an_end_does_not_wait_for_a_delayed_cycle(self):
        self.start_jobs("NEGOTIATOR_CYCLE_DELAY = 1000")
        self.assertEqual(self.finish(self.claims()), 2)
        self.assertEqual(self.statuses(), [IDLE] * 4)

    def test_one_bad_end_refuses_all(self):
        self.start_jobs()
        first, second = self.claims()
        with self.assertRaisesRegex(Refused, "INVALID"):
            self.call(finish_many={"ends": [{"claim": first}, {"claim": second, "outcome": 9}]})
        self.assertEqual(self.claims(), [first, second])

    def test_an_end_that_cannot_be_written_frees_no_slot(self):
        self.start_jobs()
        claims = self.claims()
        resource.prlimit(self.server.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
        with self.assertRaisesRegex(Refused, "STORAGE"):
            self.finish(claims)
        resource.prlimit(self.server.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        self.assertEqual(self.cycle(), 0)
        self.assertEqual(self.statuses(), [RUNNING] * 2 + [IDLE] * 4)
        self.assertEqual(self.finish(claims), 2)
        self.wait_until(self.statuses, [RUNNING] * 2 + [IDLE] * 2)


if __name__ == "__main__":
    unittest.main()
