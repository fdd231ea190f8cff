"""The file that `log =` names."""

import fcntl
import os
import pwd
import re
import unittest
from pathlib import Path

import wire
from pool import OTHER_USER, PoolTest, needs_root
from test_job_policy import COUNTED, PolicyTest
from test_worker import GATED, state_of

LOG = "log = events\n"
SUBMIT, EXECUTE, EVICTED, TERMINATED, ABORTED, SUSPENDED, UNSUSPENDED, HELD, RELEASED = 0, 1, 4, 5, 9, 10, 11, 12, 13
REMOTE_ERROR = 21


def take(connection, request):
    connection.call(take_events=request)
    batches = wire.ads_of(connection.receive()["ads"])
    connection.receive()
    return batches


class LogTest(PolicyTest):
    def events(self, name="events"):
        """The types of each job's events."""
        found = {}
        path = self.folder / name
        heads = r"(?m)^(\d{3}) \((\d+)\.(\d+)\.000\) \d{4}-\d\d-\d\d \d\d:\d\d:\d\d "
        for kind, cluster, proc in re.findall(heads, path.read_text() if path.exists() else ""):
            found.setdefault(f"{int(cluster)}.{int(proc)}", []).append(int(kind))
        return found

    def wait_for_execution(self, job):
        self.wait_until(lambda: self.events().get(job, [])[-1:], [EXECUTE])

    def meet_every_event(self):
        self.start_pool()
        self.submit(COUNTED, LOG + 'max_retries = 1\nsubmit_event_notes = DAG Node: a')
        self.submit("kill -9 $$", LOG)
        self.submit(GATED, LOG + "job_max_vacate_time = 0")
        self.process_of("3.0")
        for command in "suspend", "continue", "hold":
            self.haggle(command, "3")
        self.wait_until(lambda: self.query("JOBS", "RemoteHost"), [None])
        self.haggle("release", "3")
        self.wait_for_execution("3.0")
        self.haggle("rm", "3")
        self.submit("true", LOG + "output = absent/out")
        self.wait_until(self.events, {
            "1.0": [SUBMIT, EXECUTE, EVICTED, EXECUTE, TERMINATED], "2.0": [SUBMIT, EXECUTE, TERMINATED],
            "3.0": [SUBMIT, EXECUTE, SUSPENDED, UNSUSPENDED, EVICTED, HELD, RELEASED, EXECUTE, EVICTED, ABORTED],
            "4.0": [SUBMIT, REMOTE_ERROR, EVICTED, HELD]})


class Writing(LogTest):
    def test_every_event(self):
        self.meet_every_event()
        text = self.text_of("events")
        for words in "(return value 2)", "(signal 9)", "\tCode 1 Subcode 0\n", "\n    DAG Node: a\n":
            self.assertIn(words, text)

    def test_a_forced_removal_is_one_abort(self):
        self.start_server()
        self.start_worker("MACHINEMAXVACATETIME=600")
        self.submit("trap '' TERM; " + GATED, LOG)
        process = self.process_of("1.0")
        self.wait_for_execution("1.0")
        self.haggle("rm", "1")
        self.haggle("rm", "-forcex", "1")
        self.wait_until(lambda: state_of(process), "")
        self.submit("true", LOG)
        self.wait_until(self.events, {"1.0": [SUBMIT, EXECUTE, EVICTED, ABORTED], "2.0": [SUBMIT, EXECUTE, TERMINATED]})

    def test_events_wait_for_a_worker_and_outlast_a_crash(self):
        self.start_server()
        self.submit("true", LOG + "requirements = false", count=1200)
        self.assertEqual((self.folder / "events").read_text(), "")
        self.haggle("rm", "1")
        self.crash()
        self.start_worker()
        self.wait_until(self.events, {f"1.{proc}": [SUBMIT, ABORTED] for proc in range(1200)})

    def test_a_batch_that_was_cut_short_is_written_once(self):
        self.start_server()
        for cluster in 1, 2, 3:
            self.submit("true", f"log = events.{cluster}\nrequirements = false", count=2)
        [domain] = set(self.query("JOBS", "FileSystemDomain"))
        connection = self.connect()
        request = {"machine": "gone", "file_system_domain": domain}
        batches = take(connection, request)
        reports = [{"batch": batch["Batch"], "result": "MEASURED", "size": 0} for batch in batches]
        batches = take(connection, request | {"reports": reports})
        for batch, share in zip(batches, (0, 0.5, 1), strict=True):
            Path(batch["Path"]).write_text(batch["Text"][:int(share * len(batch["Text"]))])
        self.crash()
        self.haggle("rm", "-all")
        self.start_worker()
        for cluster, batch in enumerate(batches, 1):
            self.wait_until(lambda: self.events(batch["Path"]),
                            {f"{cluster}.{proc}": [SUBMIT, ABORTED] for proc in (0, 1)})
            self.assertTrue(self.text_of(batch["Path"]).startswith(batch["Text"] + "009 "))

    def test_events_wait_while_another_writer_has_the_file(self):
        self.start_pool()
        with self.write("events", "").open() as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            self.submit("true", LOG)
            self.wait_until(lambda: "busy; trying again" in self.log.read_text())
            self.assertEqual(self.events(), {})
        self.wait_until(self.events, {"1.0": [SUBMIT, EXECUTE, TERMINATED]})

    def test_each_event_comes_once_while_the_server_and_the_worker_are_killed(self):
        self.start_server("MAX_JOB_FAILURES = 0\nJOB_RESTART_DELAY = 0")
        worker = self.start_worker("NUM_CPUS=8")
        self.submit("true", LOG, count=600)
        for turn in range(1, 9):
            self.wait_until(lambda: len(self.query("HISTORY", "ProcId")) >= 60 * turn)
            if turn % 2:
                self.crash()
            else:
                worker.kill()
                worker.wait()
                worker = self.start_worker("NUM_CPUS=8")
        starts = self.ends("NumJobStarts")
        self.assertEqual(len(starts), 600)
        self.wait_until(lambda: [events[-1] for events in self.events().values()], [TERMINATED] * 600)
        found = self.events()
        for proc, (count,) in enumerate(starts):
            # A start that was cut short before the command leaves no event.
            self.assertIn(found[f"1.{proc}"],
                          [[SUBMIT, *[EXECUTE, EVICTED] * lost, EXECUTE, TERMINATED] for lost in range(count)])

    def test_a_job_that_waits_for_its_input_is_not_yet_executing(self):
        self.start_pool()
        os.mkfifo(self.folder / "pipe")
        self.submit(GATED, LOG + "input = pipe\nskip_filechecks = true")
        self.submit(GATED, LOG)
        self.wait_until(self.events, {"1.0": [SUBMIT], "2.0": [SUBMIT, EXECUTE]})
        self.kill_server()
        (self.folder / "pipe").write_text("")
        self.process_of("1.0")
        self.start_server("")
        self.wait_for_execution("1.0")
        self.write("gate", "")
        self.wait_until(self.events, {job: [SUBMIT, EXECUTE, TERMINATED] for job in ("1.0", "2.0")})

    def test_a_worker_that_does_not_know_the_owner_loses_no_event(self):
        self.start_server()
        self.submit("true", LOG + "requirements = false")
        [domain] = self.query("JOBS", "FileSystemDomain")
        request = {"machine": "preferred", "file_system_domain": domain, "hosts_server": True}
        connection = self.connect()
        [batch] = take(connection, request)
        connection.call(take_events=request | {"reports": [{"batch": batch["Batch"], "result": "UNKNOWN_OWNER"}]})
        self.assertEqual(take(self.connect(), {"machine": "other", "file_system_domain": domain}), [batch])

    @needs_root
    def test_events_of_an_owner_without_an_account_wait(self):
        self.start_server()
        PoolTest.submit(self, Owner='"no-such-user"', UserLog=f'"{self.folder}/events"', JobStatus=5)
        worker = self.start_worker()
        self.wait_until(lambda: "no-such-user, who has no account here, wait" in self.log.read_text())
        self.stop_server(worker)
        [batch] = take(self.connect(), {"machine": "other", "hosts_server": True})
        self.assertEqual(batch["Owner"], "no-such-user")

    def test_a_command_that_takes_too_long_is_only_held(self):
        """No described job, since HTCondor 23 may never hold one that begins in its shadow's first second."""
        self.start_pool()
        self.submit(GATED, LOG + "allowed_execute_duration = 1")
        self.wait_until(self.events, {"1.0": [SUBMIT, EXECUTE, HELD]})

    def test_a_reason_cannot_end_its_event(self):
        self.start_pool()
        self.submit("true", LOG + "requirements = false")
        self.haggle("hold", "-reason", "a\n...\nb", "1")
        self.wait_until(self.events, {"1.0": [SUBMIT, HELD]})
        self.assertIn("\ta ... b", self.text_of("events"))

    def test_a_log_that_cannot_be_made_is_refused(self):
        self.start_server()
        self.assertIn("absent/events: No such file", self.submit("true", "log = absent/events", status=1).stderr)

    @needs_root
    def test_it_is_written_as_the_user(self):
        self.start_pool()
        self.write("closed", "")
        (self.folder / "open").mkdir()
        (self.folder / "open").chmod(0o777)
        for name in "closed", "open/events":
            self.submit("true", f'+UserLog = "{name}"\noutput = /dev/null', user=OTHER_USER)
        self.wait_until(lambda: self.events("open/events"), {"2.0": [SUBMIT, EXECUTE, TERMINATED]})
        self.assertEqual((self.folder / "open/events").stat().st_uid, pwd.getpwnam(OTHER_USER).pw_uid)
        self.wait_until(lambda: f"closed as {OTHER_USER}: Permission denied" in self.log.read_text())
        self.assertEqual((self.folder / "closed").read_text(), "")

    @needs_root
    def test_a_user_may_not_take_events(self):
        self.start_server()
        with self.assertRaisesRegex(wire.Refused, "write event logs"):
            self.call(OTHER_USER, take_events={"machine": "mine"})


if __name__ == "__main__":
    unittest.main()
