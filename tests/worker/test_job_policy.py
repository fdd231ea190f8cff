"""What jobs' own expressions and the pool's do to real jobs."""

import os
import time
import unittest

from pool import COMPLETED, HELD, IDLE, REMOVED, RUNNING, SUSPENDED
from test_worker import GATED, WorkerTest, state_of

# Exits with the number of its run.
COUNTED = "echo run >> runs.$1; exit $(wc -l < runs.$1)"
GROWING = "exec python3 -c 'import time; kept = b\"x\" * ({} << 20); time.sleep(600)'"


class PolicyTest(WorkerTest):
    def start_pool(self, config=""):
        self.start_server(config)
        self.start_worker("NUM_CPUS=8")

    def crash(self):
        self.kill_server()
        self.start_server()

    def wait_for_jobs(self, names, expected):
        self.wait_until(lambda: self.query("JOBS", *names.split()), expected)

    def ends(self, *names):
        self.drain_queue()
        return [end[2:] for end in sorted(self.query("HISTORY", "ClusterId", "ProcId", *names))]


class AtExit(PolicyTest):
    def test_retries(self):
        self.start_pool()
        cases = {"max_retries = 3": 4, "max_retries = 0": 1, "max_retries = 9\nretry_until = 2": 2,
                 "max_retries = 9\nretry_until = ExitCode > 2": 3, "max_retries = 9\nsuccess_exit_code = 5": 5,
                 "success_exit_code = 9": 3, "on_exit_remove = ExitCode == 2": 2}
        for commands in cases:
            self.assertEqual(self.submit(COUNTED, commands).stderr, "")
        self.assertEqual(self.ends("JobStatus", "ExitCode"), [(COMPLETED, runs) for runs in cases.values()])

    def test_retries_are_counted_across_a_crash(self):
        self.start_pool()
        self.submit(f"echo run >> runs; [ $(wc -l < runs) = 2 ] && {{ {GATED}; }}; exit 1", "max_retries = 2")
        self.process_of("1.0")
        self.crash()
        self.write("gate", "")
        self.assertEqual(self.ends("NumJobCompletions"), [(3,)])
        self.assertEqual(self.text_of("runs").split(), ["run"] * 3)

    def test_hold(self):
        self.start_pool()
        self.submit(COUNTED, 'on_exit_hold = ExitCode == 1\non_exit_hold_reason = "bad"\non_exit_hold_subcode = 7')
        self.wait_for_jobs("JobStatus HoldReason HoldReasonCode HoldReasonSubCode", [(HELD, "bad", 3, 7)])
        self.haggle("release", "1")
        self.assertEqual(self.ends("ExitCode"), [(2,)])

    def test_leave_in_queue(self):
        self.start_pool()
        self.submit("true", "leave_in_queue = true", count=2)
        self.haggle("wait", "1")
        self.crash()
        self.assertEqual(self.statuses(), [COMPLETED] * 2)
        self.haggle("rm", "1.0")
        self.haggle("qedit", "1.1", "LeaveJobInQueue", "false")
        self.assertEqual(self.ends("JobStatus"), [(COMPLETED,)] * 2)

    def test_more_memory(self):
        self.start_pool()
        self.submit(GROWING.format(150), "request_memory = 32\nretry_request_memory = 48, 64")
        self.wait_for_jobs("JobStatus HoldReasonCode RequestMemory NumJobStarts", [(HELD, 34, 64, 3)])

    def test_an_expression_gives_more_memory_each_time(self):
        self.start_pool()
        cases = {"RequestMemory * 3": (288, 3), "40, max({1, RequestMemory * 5.01})": (201, 3)}
        for sizes in cases:
            self.submit(GROWING.format(120), f"request_memory = 32\nretry_request_memory = {sizes}")
        self.wait_for_jobs("JobStatus RequestMemory NumJobStarts", [(RUNNING, *end) for end in cases.values()])

    def test_memory_grows_up_to_a_bound(self):
        self.start_pool()
        increase, most = "retry_request_memory_increase = ", "retry_request_memory_max = 70MB\n"
        cases = {most + increase + "16MB": (70, 4), most + increase + "RequestMemory * 2": (70, 3), most: (70, 2),
                 increase + "16": (48, 2), increase + "RequestMemory * 1.5": (48, 2),
                 most + "retry_request_memory = RequestMemory * 2": (70, 3)}
        for commands in cases:
            self.assertEqual(self.submit(GROWING.format(150), f"request_memory = 32\n{commands}").stderr, "")
        self.wait_for_jobs("HoldReasonCode RequestMemory NumJobStarts", [(34, *end) for end in cases.values()])


class Periodic(PolicyTest):
    def test_a_running_job_is_stopped(self):
        self.start_pool()
        for commands in "periodic_hold = Stop =?= true", "periodic_remove = Stop =?= true":
            self.submit(GATED, commands)
        processes = [self.process_of(job) for job in ("1.0", "2.0")]
        self.haggle("qedit", "-all", "Stop", "true")
        self.wait_for_jobs("ClusterId JobStatus HoldReasonCode", [(1, HELD, 3)])
        self.wait_until(lambda: list(map(state_of, processes)), ["", ""])
        self.assertEqual(self.query("HISTORY", "JobStatus"), [REMOVED])

    def test_what_the_present_run_has_used_is_seen(self):
        self.start_pool("SYSTEM_PERIODIC_HOLD = ResidentSetSize > 60 * 1024")
        self.submit(GROWING.format(70))
        for figure in "MemoryUsage", "ImageSize / 1024":
            self.submit(GROWING.format(30), f"periodic_hold = {figure} > 30")
        self.submit("while :; do :; done", "periodic_hold = RemoteUserCpu + RemoteSysCpu >= 1")
        self.submit(GATED, "periodic_hold = MemoryUsage > 30")
        self.wait_for_jobs("HoldReasonCode", [26, 3, 3, 3, None])

    def test_a_small_growth_of_memory_is_seen(self):
        self.start_pool()
        os.mkfifo(self.folder / "more")
        self.submit("exec python3 -c 'import time; a = b\"x\" * (100 << 20); open(\"more\"); b = b\"x\" * (4 << 20); "
                    "time.sleep(600)'", "request_memory = 200\nperiodic_hold = MemoryUsage > Most")
        self.wait_until(lambda: (self.query("JOBS", "MemoryUsage")[0] or 0) >= 100)
        self.haggle("qedit", "1", "Most", self.query("JOBS", "MemoryUsage")[0] + 2)
        (self.folder / "more").write_text("")
        self.wait_for_jobs("HoldReasonCode", [3])

    def test_an_attribute_that_is_not_kept_is_warned_of(self):
        self.start_server("SYSTEM_PERIODIC_REMOVE = NumShadowExceptions > 3")
        self.assertIn("SYSTEM_PERIODIC_REMOVE: reads NumShadowExceptions", self.log.read_text())
        cases = {"periodic_hold = DiskUsage > 9": "periodic_hold: reads DiskUsage, which a Haggle pool",
                 "+PeriodicRemove = MY.cpususage > BytesSent": "PeriodicRemove: reads cpususage, BytesSent,",
                 "on_exit_remove = CommittedTime > 9": "on_exit_remove: reads CommittedTime",
                 "retry_until = ExitReason == 1": "retry_until: reads ExitReason",
                 "+Big = Big || DiskUsage > 9\nleave_in_queue = Big": "leave_in_queue: reads DiskUsage"}
        for commands, said in cases.items():
            self.assertIn(said, self.submit("true", commands).stderr)
        self.assertIn(":1: PeriodicHold: reads CpusUsage",
                      self.haggle("submit", "-", input='Cmd = "a"\nPeriodicHold = CpusUsage > 2\n').stderr)

    def test_holds_are_counted_by_reason_across_a_crash(self):
        self.start_pool()
        self.submit("true", "hold = true\non_exit_hold = true\nperiodic_release = NumHoldsByReason.JobPolicy < Most")
        self.haggle("release", "1")
        self.wait_for_jobs("HoldReasonCode NumHolds", [(3, 2)])
        self.crash()
        self.haggle("qedit", "1", "Most", "2")
        self.wait_for_jobs("HoldReasonCode NumJobStarts NumHolds", [(3, 2, 3)])
        counts = self.haggle("q", "-af", "NumHoldsByReason.JobPolicy", "NumHoldsByReason.SubmittedOnHold")
        self.assertEqual(counts.stdout, "2 1\n")

    def test_a_request_grows_with_the_holds_for_memory(self):
        self.start_pool()
        holds = "(NumHoldsByReason.JobOutOfResources ?: 0)"
        self.submit(GROWING.format(150), f"request_memory = 32 + 200 * {holds}\nperiodic_release = {holds} == 1")
        self.wait_for_jobs("JobStatus NumJobStarts LastHoldReasonCode", [(RUNNING, 2, 34)])
        self.assertIn(256, self.query("SLOTS", "Memory"))

    def test_counts_that_htcondor_keeps_in_every_job(self):
        self.start_pool()
        tests = ["NumSystemHolds < 1 && NumJobStarts < 2", "NumJobMatches < 2 && LastMatchTime >= QDate",
                 "TotalSuspensions + LastSuspensionTime + NumRestarts == 0 && NumHolds < 2",
                 "LastHoldReasonSubCode =!= 7"]
        for test in tests:
            commands = f"on_exit_hold = true\non_exit_hold_subcode = 7\nperiodic_release = {test}"
            self.assertEqual(self.submit("true", commands).stderr, "")
        self.wait_for_jobs("JobStatus NumJobStarts", [(HELD, 2)] * len(tests))

    def test_time_suspended_adds_up(self):
        self.start_pool()
        self.submit(GATED, "periodic_hold = CumulativeSuspensionTime >= 1 && TotalSuspensions == 1")
        self.process_of("1.0")
        self.haggle("suspend", "1")
        self.wait_until(lambda: self.query("JOBS", "JobStatus", constraint="time() > EnteredCurrentStatus"),
                        [SUSPENDED])
        self.haggle("continue", "1")
        self.wait_for_jobs("HoldReasonCode", [3])

    def test_vacate(self):
        self.start_pool()
        self.submit(f"[ -e pid.$1 ] && exit; {GATED}", "periodic_vacate = Stop =?= NumJobStarts")
        self.process_of("1.0")
        self.haggle("qedit", "1", "Stop", "1")
        self.assertEqual(self.ends("JobStatus", "NumJobStarts"), [(COMPLETED, 2)])

    def test_a_job_that_retires_is_still_held_or_removed(self):
        self.start_pool()
        for cluster, command in enumerate(("periodic_hold = Stop", "periodic_remove = time() > Stop"), 1):
            self.submit(GATED, f"periodic_vacate = Leave\nmax_job_retirement_time = 600\n{command}")
            self.process_of(f"{cluster}.0")
            self.haggle("qedit", cluster, "Leave", "true")
        self.haggle("qedit", "1", "Stop", "true")
        self.haggle("qedit", "2", "Stop", int(time.time()) + 2)
        self.wait_until(self.statuses, [HELD])

    def test_release_passes_over_a_users_hold(self):
        self.start_pool()
        self.submit("true", "requirements = false\nperiodic_release = true")
        self.haggle("hold", "1")
        self.submit(COUNTED, "on_exit_hold = ExitCode == 1\nperiodic_release = true")
        self.haggle("wait", "2")
        self.assertEqual(self.query("HISTORY", "ExitCode"), [2])
        self.assertEqual(self.statuses(), [HELD])

    def test_a_time_comes_after_a_crash(self):
        self.start_server()
        self.submit("true", "periodic_remove = time() - QDate >= 2")
        self.crash()
        [(status, queued, removed)] = self.ends("JobStatus", "QDate", "EnteredCurrentStatus")
        self.assertEqual(status, REMOVED)
        self.assertGreaterEqual(removed, queued + 2)

    def test_allowed_job_duration(self):
        self.start_pool()
        self.submit(GATED, "allowed_job_duration = 1")
        self.wait_for_jobs("JobStatus HoldReasonCode", [(HELD, 46)])

    def test_deferral_time(self):
        self.start_pool()
        start = int(time.time()) + 2
        self.submit("date +%s", f"deferral_time = {start}\ndeferral_window = 600")
        self.assertGreaterEqual(int(self.text_of("out.1.0")), start)


class OfThePool(PolicyTest):
    def test_periodic_expressions_follow_a_reconfig(self):
        self.start_server()
        self.submit("true", count=3)
        self.write("config", "SYSTEM_PERIODIC_REMOVE = ProcId == 0\nSYSTEM_PERIODIC_HOLD_NAMES = odd\n"
                   'SYSTEM_PERIODIC_HOLD_odd = ProcId == 1\nSYSTEM_PERIODIC_HOLD_odd_REASON = "odd"\n')
        self.haggle("reconfig")
        self.wait_for_jobs("ProcId HoldReasonCode HoldReason", [(1, 26, "odd"), (2, None, None)])
        self.write("config", "SYSTEM_PERIODIC_RELEASE = true\n")
        self.haggle("reconfig")
        self.wait_until(self.statuses, [IDLE, IDLE])

    def test_submit_requirements(self):
        self.start_server("SUBMIT_REQUIREMENT_NAMES = small\nSUBMIT_REQUIREMENT_small = RequestCpus < 3\n"
                          'SUBMIT_REQUIREMENT_small_REASON = "too many cores"\n')
        refusal = self.submit("true", "request_cpus = $(Process) + 1", count=3, status=1).stderr
        self.assertIn("job 3 of 3: too many cores", refusal)
        self.submit("true")
        self.assertEqual(self.statuses(), [IDLE])

    def test_a_submit_requirement_that_only_warns(self):
        self.start_server("SUBMIT_REQUIREMENT_NAMES = small, sane\nSUBMIT_REQUIREMENT_small = RequestCpus < 2\n"
                          "SUBMIT_REQUIREMENT_small_IS_WARNING = true\nSUBMIT_REQUIREMENT_sane = RequestCpus < 9\n")
        warned = self.submit("true", "request_cpus = $(Process) + 1", count=3).stderr
        words = "warning: the pool asks for jobs with RequestCpus < 2 (SUBMIT_REQUIREMENT_small)"
        self.assertEqual(warned.count(words), 1)
        self.assertEqual(self.submit("true").stderr, "")
        self.submit("true", "request_cpus = 9", status=1)
        self.assertEqual(self.statuses(), [IDLE] * 4)

    def test_max_jobs_running(self):
        self.start_pool("MAX_JOBS_RUNNING = 2\n")
        self.submit(GATED, count=4)
        self.process_of("1.1")
        self.assertEqual((self.cycle(), self.statuses()), (0, [RUNNING, RUNNING, IDLE, IDLE]))
        self.assertIn("MAX_JOBS_RUNNING is 2", " ".join(self.haggle("why", "1.2").stdout.split()))
        self.write("gate.1.0", "")
        self.wait_until(self.statuses, [RUNNING, RUNNING, IDLE])


class Materializing(PolicyTest):
    def test_max_materialize(self):
        self.start_pool()
        self.assertEqual(self.submit(GATED, "max_materialize = 2", count=5).stderr, "")
        self.process_of("1.1")
        self.crash()
        self.assertEqual((self.cycle(), self.statuses()), (0, [RUNNING, RUNNING, IDLE, IDLE, IDLE]))
        self.assertIn("max_materialize", self.haggle("why", "1.2").stdout)
        self.write("gate.1.0", "")
        self.wait_until(self.statuses, [RUNNING, RUNNING, IDLE, IDLE])
        self.haggle("qedit", "1", "JobMaterializeLimit", "9")
        self.wait_until(self.statuses, [RUNNING] * 4)

    def test_max_idle_does_not_bound_running_jobs(self):
        self.start_pool()
        self.submit(GATED, "max_idle = 1", count=5)
        self.wait_until(self.statuses, [RUNNING] * 5)

    def test_held_jobs_count_as_idle(self):
        self.start_server()
        self.submit("true", "max_idle = 2", count=4)
        self.haggle("hold", "1.0", "1.1")
        self.start_worker()
        self.assertEqual((self.cycle(), self.statuses()), (0, [HELD, HELD, IDLE, IDLE]))
        self.haggle("rm", "1.0")
        self.wait_until(self.statuses, [HELD])

    def test_a_bulk_submit(self):
        self.start_server()
        self.submit("true", "max_idle = 1200", count=2500)
        self.wait_until(lambda: self.query("JOBS", "ProcId", constraint="!JobMaterializePending"), list(range(1200)))
        self.haggle("rm", "1")
        self.assertEqual(self.statuses(), [])


if __name__ == "__main__":
    unittest.main()
