"""The scheduler and local universes, whose jobs run on the server's machine and take no slot."""

import json
import os
import pwd
import unittest

from pool import COMPLETED, HELD, IDLE, OTHER_USER, REMOVED, RUNNING, USER, PoolTest, needs_root
from test_event_log import ABORTED, EVICTED, EXECUTE, LOG, SUBMIT, TERMINATED, LogTest
from test_job_policy import COUNTED
from test_worker import GATED, state_of

LOCAL, SCHEDULER = "universe = local\n", "universe = scheduler\n"
REMOVES_NODES = SCHEDULER + '+OtherJobRemoveRequirements = "DAGManJobId =?= $(Cluster)"\n'
NODE = "+DAGManJobId = 1\n"


class LocalTest(LogTest):
    def start_pool(self, config="", *knobs):
        self.start_server(config)
        return self.start_worker("NUM_CPUS=1", *knobs)

    def why(self, job):
        return json.loads(self.haggle("why", "-json", job).stdout)["sentence"]


class Running(LocalTest):
    def test_they_take_no_core_and_are_not_charged(self):
        self.start_pool("MAX_JOBS_RUNNING = 1")
        slots = self.query("SLOTS", "Name", "Cpus", "Memory")
        for universe in LOCAL, SCHEDULER:
            self.assertEqual(self.submit(GATED, universe).stderr, "")
        self.wait_until(self.statuses, [RUNNING] * 2)
        self.assertEqual(self.query("SLOTS", "Name", "Cpus", "Memory"), slots)
        self.assertFalse(any(self.query("ACCOUNTS", "WeightedResourcesUsed")))
        self.assertIn("is running on local-2.0@", self.why("2.0"))
        self.submit(GATED)
        self.wait_until(self.statuses, [RUNNING] * 3)
        self.assertRegex(self.query("JOBS", "RemoteHost")[2], "^slot1_1@")
        self.submit("true", LOCAL)
        self.wait_until(lambda: self.query("HISTORY", "ClusterId"), [4])
        self.write("gate", "")
        self.assertEqual(self.ends("JobStatus", "ExitCode"), [(COMPLETED, 0)] * 4)

    def test_a_closed_machine_runs_them_in_their_folder(self):
        self.start_pool("", "START=false")
        commands = SCHEDULER + "should_transfer_files = YES"
        self.assertEqual(self.submit('echo "$CONDOR_ID $HAGGLE_HOME $PWD"', commands).stderr, "")
        self.assertEqual(self.text_of("out.1.0"), f"1.0 {self.home} {self.folder}")

    def test_only_dagman_gets_its_settings_and_may_override_them(self):
        self.start_pool()
        script = 'echo "[$_CONDOR_DAGMAN_USE_DIRECT_SUBMIT] [$_CONDOR_NETWORK_INTERFACE]"'
        self.submit(script, SCHEDULER)
        self.submit(script, SCHEDULER + 'environment = "_CONDOR_DAGMAN_LOG=d _CONDOR_NETWORK_INTERFACE=lo"')
        self.assertEqual([self.text_of("out.1.0"), self.text_of("out.2.0")], ["[] []", "[false] [lo]"])
        self.submit('$_CONDOR_DAGMAN_CONDOR_RM_EXE 9 2>&1', SCHEDULER + "environment = _CONDOR_DAGMAN_LOG=d")
        self.assertIn("cluster 9", self.text_of("out.3.0"))

    def test_policy_and_events(self):
        self.start_pool()
        self.submit(COUNTED, SCHEDULER + LOG + "on_exit_remove = ExitCode == 2")
        self.submit(GATED, LOCAL + "periodic_hold = JobStatus == 2")
        self.wait_until(self.events, {"1.0": [SUBMIT, EXECUTE, EVICTED, EXECUTE, TERMINATED]})
        self.wait_for_jobs("JobStatus HoldReasonCode RemoteHost", [(HELD, 3, None)])

    def test_memory_is_limited_only_if_requested(self):
        self.start_pool("", "MEMORY=200")
        script = "python3 -c 'import time; kept = b\"x\" * (300 << 20); time.sleep(%d)'"
        self.submit(script % 1, LOCAL)
        self.assertEqual(self.ends("JobStatus", "ExitCode"), [(COMPLETED, 0)])
        self.submit(script % 600, LOCAL + "request_memory = 100")
        self.wait_for_jobs("JobStatus HoldReasonCode", [(HELD, 34)])

    def test_a_folder_that_has_gone_holds_the_job(self):
        self.start_pool()
        self.start_worker("STARTD_NAME=other")
        self.wait_until(lambda: len(self.query("ADVERTISED", "Name")), 2)
        (self.folder / "gone").mkdir()
        self.submit("true", LOCAL + "initialdir = gone\nhold = true")
        for path in (self.folder / "gone").iterdir():
            path.unlink()
        (self.folder / "gone").rmdir()
        self.haggle("release", "1")
        self.wait_for_jobs("JobStatus HoldReasonCode", [(HELD, 14)])

    @needs_root
    def test_they_run_as_their_owner(self):
        self.folder.chmod(0o1777)
        self.start_pool()
        self.submit("id -un", SCHEDULER, user=USER)
        self.assertEqual(self.text_of("out.1.0"), USER)


class Limits(LocalTest):
    def test_each_limit_and_what_why_says(self):
        self.start_pool("START_LOCAL_UNIVERSE = TotalLocalJobsRunning < 2\nMAX_RUNNING_SCHEDULER_JOBS_PER_OWNER = 1\n"
                        "START_SCHEDULER_UNIVERSE = TARGET.Barred =!= true")
        self.submit(GATED, SCHEDULER + "+Barred = true")
        self.submit(GATED, LOCAL + "requirements = TARGET.Cpus > 5")
        self.assertIn("START_SCHEDULER_UNIVERSE is not true for it", self.why("1.0"))
        self.assertIn("its Requirements are not true of", self.why("2.0"))
        self.haggle("rm", "1", "2")
        self.submit(GATED, LOCAL, count=3)
        self.submit(GATED, SCHEDULER, count=2)
        self.cycle()
        self.assertEqual(self.statuses(), [RUNNING, RUNNING, IDLE, RUNNING, IDLE])
        self.assertIn("START_LOCAL_UNIVERSE is not true for it, with 2 of", self.why("3.2"))
        self.assertIn("MAX_RUNNING_SCHEDULER_JOBS_PER_OWNER of 1", self.why("4.1"))
        self.write("gate", "")
        self.drain_queue()

    def test_a_scheduler_job_that_keeps_exiting_pauses(self):
        self.start_pool("JOB_RESTART_DELAY = 500")
        self.submit("exit 4", SCHEDULER + "on_exit_remove = false")
        self.wait_for_jobs("JobStatus NumJobCompletions", [(IDLE, 2)])
        self.assertIn("restarts in", self.why("1.0"))

    def test_it_starts_again_when_the_pause_is_over(self):
        self.start_pool("JOB_RESTART_DELAY = 1\nNEGOTIATOR_INTERVAL = 3600")
        self.submit(COUNTED, SCHEDULER + "on_exit_remove = ExitCode == 3")
        self.assertEqual(self.ends("JobStatus", "ExitCode"), [(COMPLETED, 3)])

    def test_max_materialize(self):
        self.start_pool()
        self.submit(GATED, LOCAL + "max_materialize = 1", count=2)
        self.wait_until(self.statuses, [RUNNING, IDLE])
        self.assertIn("max_materialize", self.why("1.1"))
        self.write("gate", "")
        self.drain_queue()

    def test_why_foresees_a_start(self):
        self.start_pool("NEGOTIATOR_CYCLE_DELAY = 3600\nSTART_LOCAL_UNIVERSE = TotalLocalJobsRunning < 1")
        self.submit("true", LOCAL, count=2)
        self.assertIn("in the next cycle, and takes no slot", self.why("1.0"))
        self.assertIn("START_LOCAL_UNIVERSE", self.why("1.1"))


class Refusals(LocalTest):
    def test_without_a_worker(self):
        self.start_server()
        self.assertIn("no worker runs on the server's machine", self.submit("true", LOCAL, status=1).stderr)
        self.assertEqual(self.statuses(), [])

    def test_gpus_and_edits_of_the_universe(self):
        self.start_pool()
        self.assertIn("gets no GPU", self.submit("true", LOCAL + "request_gpus = 1", status=1).stderr)
        self.submit("true", "hold = true")
        self.assertIn("local universe", self.haggle("qedit", "1", "JobUniverse", "12", status=1).stderr)

    def test_attributes_in_a_form_that_would_have_no_effect(self):
        self.start_pool()
        self.submit("true", "hold = true")
        for name, value, words in (("JobUniverse", "6 + 6", "plain integer"), ("JobUniverse", "7.0", "plain integer"),
                                   ("OtherJobRemoveRequirements", "DAGManJobId == 1", "in double quotes"),
                                   ("OtherJobRemoveRequirements", '"DAGManJobId =="', "syntax error")):
            self.assertIn(words, self.submit("true", f"+{name} = {value}", status=1).stderr)
            self.assertIn(words, self.haggle("qedit", "1", name, value, status=1).stderr)

    def test_a_job_too_large_for_the_machine_gets_a_warning(self):
        self.start_pool("", "START=false")
        self.assertRegex(self.submit("true", LOCAL + "request_cpus = 64").stderr,
                         "the server's machine cannot run job 1.0: .*Cpus")

    @needs_root
    def test_a_worker_that_cannot_become_the_owner(self):
        self.folder.chmod(0o1777)
        self.start_server(f"POOL_MACHINES = {USER}")
        self.haggle_as(USER, "ping")
        self.environment["XDG_STATE_HOME"] = str(self.folder / "state")
        self.start_worker(executable=self.folder / "haggle", user=USER, group="nogroup", extra_groups=[])
        self.assertIn(f"cannot become {OTHER_USER}", self.submit("true", LOCAL, user=OTHER_USER, status=1).stderr)


class Stopping(LocalTest):
    def test_each_way_to_stop_has_its_signal(self):
        self.start_pool()
        script = "".join(f"trap 'echo {name} > got.$1; exit' {name}\n" for name in ("USR1", "USR2", "INT")) + GATED
        self.submit(script, SCHEDULER + "remove_kill_sig = SIGUSR1\nhold_kill_sig = SIGUSR2\nkill_sig = SIGINT", 3)
        for proc, (command, name) in enumerate({"rm": "USR1", "hold": "USR2", "vacate": "INT"}.items()):
            self.process_of(f"1.{proc}")
            self.haggle(command, f"1.{proc}")
            self.assertEqual(self.text_of(f"got.1.{proc}"), name)

    def test_removing_a_job_removes_its_others(self):
        self.start_pool()
        self.submit(GATED, REMOVES_NODES + LOG)
        self.submit(GATED, NODE, count=600)
        self.submit(GATED, NODE + REMOVES_NODES + "hold = true")
        self.submit(GATED, "+DAGManJobId = 3")
        self.submit(GATED, "+DAGManJobId = 9\nhold = true")
        PoolTest.submit(self, Owner=f'"not-{pwd.getpwuid(os.getuid()).pw_name}"', DAGManJobId=1, JobStatus=HELD)
        node = self.process_of("2.0")
        self.wait_for_execution("1.0")
        self.haggle("rm", "1")
        self.wait_for_jobs("ClusterId", [5, 6])
        self.assertEqual(state_of(node), "")
        self.assertEqual(set(self.query("HISTORY", "JobStatus")), {REMOVED})
        self.wait_until(self.events, {"1.0": [SUBMIT, EXECUTE, EVICTED, ABORTED]})

    def test_the_others_are_removed_after_a_crash(self):
        self.start_pool("NEGOTIATOR_CYCLE_DELAY = 3600")
        self.submit("true", REMOVES_NODES + LOG)
        self.submit("true", NODE)
        self.haggle("rm", "1")
        self.haggle("rm", "-forcex", "1")
        self.assertEqual(self.statuses(), [REMOVED, IDLE])
        self.kill_server()
        self.start_server("")
        self.assertEqual(self.ends("JobStatus", "NumJobStarts"), [(REMOVED, 0)] * 2)
        self.wait_until(self.events, {"1.0": [SUBMIT, ABORTED]})

    def test_a_job_that_completes_removes_nothing(self):
        self.start_pool()
        self.submit("true", "+DAGManJobId = 2\nhold = true")
        self.submit("true", REMOVES_NODES)
        self.wait_until(lambda: self.query("HISTORY", "ClusterId"), [2])
        self.cycle()
        self.assertEqual(self.statuses(), [HELD])

    def test_a_job_outlasts_its_server(self):
        self.start_pool()
        self.submit(GATED, SCHEDULER + LOG)
        self.submit("true")
        self.wait_until(lambda: self.query("HISTORY", "ClusterId"), [2])
        process = self.process_of("1.0")
        self.crash()
        self.assertNotEqual(state_of(process), "")
        self.assertEqual(self.query("SLOTS", "Cpus"), [1])
        self.write("gate", "")
        self.assertEqual(self.ends("JobStatus", "NumJobStarts"), [(COMPLETED, 1)] * 2)
        self.wait_until(self.events, {"1.0": [SUBMIT, EXECUTE, TERMINATED]})

    def test_a_job_waits_for_its_worker_to_come_back(self):
        worker = self.start_pool()
        self.submit(GATED, LOCAL)
        self.process_of("1.0")
        self.stop_server(worker)
        self.assertIn("no worker runs on the server's machine", self.why("1.0"))
        self.write("gate", "")
        self.start_worker()
        self.assertEqual(self.ends("JobStatus", "NumJobStarts"), [(COMPLETED, 2)])

    def test_a_lost_machine_gives_the_job_back(self):
        worker = self.start_pool()
        self.submit(GATED, LOCAL)
        self.process_of("1.0")
        worker.kill()
        worker.wait()
        self.call(withdraw={"names": self.query("ADVERTISED", "Name")})
        self.assertEqual(self.query("JOBS", "JobStatus", "RemoteHost"), [(IDLE, None)])


if __name__ == "__main__":
    unittest.main()
