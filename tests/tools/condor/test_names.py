"""The program under the names of HTCondor's tools, called as scripts and workflow tools call those."""

import os
import subprocess
import sys
import unittest

from condor_links import NAMES, LinksTest
from pool import IDLE, OTHER_USER, REMOVED, RUNNING, USER, machine, needs_root
from wire import PATIENCE, Refused

JOB = "executable = /bin/true\n"


class NamesTest(LinksTest):
    def setUp(self):
        super().setUp()
        self.start_server()

    def rows(self, line, **options):
        return [row.split() for row in self.shell(line, **options).splitlines() if row.strip()]

    def run_jobs(self, count, confirms_stops=False, **attributes):
        self.advertise(machine("a", cpus=2), confirms_stops=confirms_stops)
        self.submit(count, **attributes)
        self.cycle()


class EveryName(NamesTest):
    def test_help_version_and_wrong_calls(self):
        for name in NAMES:
            with self.subTest(name):
                self.assertIn(f"Usage: condor_{name} ", self.shell(f"condor_{name} -help"))
                self.assertRegex(self.shell(f"condor_{name} -version"), r"^\$CondorVersion: \d+\.\d+\.\d+ .*Haggle")
                self.assertEqual(self.shell(f"condor_{name} -zzz", status=1), "")
        self.haggle("q", "-zzz", status=2)

    def test_another_name_is_haggle(self):
        (self.folder / "bin/condor_negotiator").symlink_to("../haggle")
        self.assertEqual(self.shell("condor_negotiator eval 1+1"), "2\n")


class Submit(NamesTest):
    def test_standard_input(self):
        self.assertEqual(self.shell("condor_submit", input=JOB + "queue 3\n"),
                         "Submitting job(s)...\n3 job(s) submitted to cluster 1.\n")
        self.assertEqual(self.shell("condor_submit -terse", input=JOB + "queue 2\n"), "2.0 - 2.1\n")
        self.shell("condor_submit", input="executable = /no/such\nqueue\n", status=1)
        self.haggle("submit", input=JOB + "queue\n", status=2)
        self.assertEqual(len(self.statuses()), 5)

    def test_dry_run_is_followed_by_its_output(self):
        self.shell("condor_submit -dry-run ads", input=JOB + "queue\n")
        self.assertIn('Cmd = "/bin/true"', (self.folder / "ads").read_text())
        self.assertEqual(self.statuses(), [])

    def test_queue_takes_the_rest_of_the_line(self):
        self.write("job.sub", JOB + "+Item = $(x:0)\n")
        self.shell("condor_submit job.sub -queue x in 4 5")
        self.shell("condor_submit -queue 1 job.sub")
        self.shell("condor_submit -file job.sub -queue 1 -terse")
        self.assertEqual(self.shell("condor_q -af:j Item"), "1.0 4\n1.1 5\n2.0 0\n3.0 0\n")

    def test_a_node_of_a_dag(self):
        self.write("job.sub", JOB + "queue\n")
        self.shell("condor_submit -batch-name d.dag+7 -batch-id 7.0 JOB=A -a +DAGManJobId=7 job.sub")
        self.assertEqual(self.shell("condor_q -af JobBatchName JobBatchId"), "d.dag+7 7.0\n")
        self.shell("condor_rm -const 'DAGManJobId =?= 7' -reason 'the DAG was removed'")
        self.assertEqual(self.statuses(), [])


class Queue(NamesTest):
    def test_statuses_by_id(self):
        self.run_jobs(3)
        self.assertEqual(self.shell("condor_q 1.0 1.2 9.0 -af:jr JobStatus"), "1.0 2\n1.2 1\n")

    def test_json_of_no_jobs(self):
        self.assertEqual(self.shell("condor_q -json"), "")
        self.assertEqual(self.shell("condor_history -json").split(), ["[", "]"])
        self.assertEqual(self.haggle("q", "-json").stdout.split(), ["[", "]"])

    @needs_root
    def test_whose_jobs(self):
        self.submit(user=USER)
        self.submit(user=OTHER_USER)
        for words, clusters in {"": "1", "-allusers": "12", "2": "2", OTHER_USER: "2",
                                f"-submitter {OTHER_USER}": "2", "-constraint true": "1"}.items():
            with self.subTest(words):
                self.assertEqual(self.shell(f"condor_q {words} -af ClusterId", user=USER).split(), list(clusters))
        self.assertEqual(self.shell("condor_q -af ClusterId"), "1\n2\n")
        self.assertEqual(self.haggle_as(USER, "q", "-af", "ClusterId").stdout, "1\n2\n")

    def test_done_and_total(self):
        self.run_jobs(5, TotalSubmitProcs=99)
        self.haggle("finish", "1.0")
        self.cycle()
        self.assertEqual(self.rows("condor_q")[2][-5:], ["1", "2", "2", "5", "1.1-4"])

    def test_each_cluster_of_a_submit_has_its_size(self):
        self.call(submit={"jobs": {"text": 'Cmd = "/bin/true"\n\n' * 4}, "cluster_sizes": [1, 2, 1]})
        self.assertEqual(self.query("JOBS", "TotalSubmitProcs"), [1, 2, 2, 1])

    def test_memory_of_a_running_job(self):
        self.environment["_CONDOR_WORKER_CGROUP"] = "none"
        self.addCleanup(self.stop_server, self.start("worker", "--set", "MEMORY=2048"))
        self.write("big.py", "import signal\nheld = b'x' * (64 << 20)\nsignal.pause()\n")
        self.shell("condor_submit",
                   input=f"executable = {sys.executable}\narguments = big.py\nrequest_memory = 256\nqueue\n")
        self.wait_until(lambda: (self.query("JOBS", "MemoryUsage")[0] or 0) >= 64)
        status, _, size = self.rows("condor_q -nobatch")[2][5:8]
        self.assertEqual(status, "R")
        self.assertGreaterEqual(float(size), 64)

    @needs_root
    def test_only_a_machine_reports_progress(self):
        self.run_jobs(1)
        with self.assertRaises(Refused):
            self.call(USER, progress={"jobs": [{"claim": 1, "memory_usage": 5}]})
        self.assertEqual(self.call(progress={"jobs": [{"claim": 999, "memory_usage": 5}]})["count"], 0)
        self.assertEqual(self.query("JOBS", "MemoryUsage"), [None])


class Remove(NamesTest):
    def test_forcex_does_not_wait_for_the_machine(self):
        self.run_jobs(2, confirms_stops=True)
        self.shell("condor_rm -forcex 1.0", status=1)
        self.shell("condor_rm 1.0")
        self.assertEqual(self.statuses(), [REMOVED, RUNNING])
        self.assertEqual(self.shell("condor_rm -forcex 1.0"), "Job 1.0 removed locally\n")
        self.assertEqual((self.statuses(), self.query("HISTORY", "JobStatus")), ([RUNNING], [REMOVED]))

    def test_nobody_reads_the_output(self):
        self.submit()
        self.shell("condor_q >/dev/full", status=1)
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        self.assertEqual(subprocess.call(["condor_rm", "1"], stdout=writer, env=self.environment), 0)
        self.assertEqual(self.statuses(), [])

    def test_forcex_of_a_job_that_has_left(self):
        self.submit(2, LeaveJobInQueue=True)
        self.shell("condor_rm 1.0; condor_rm -forcex 1.0")
        self.shell("condor_rm -forcex 1", status=1)
        self.shell("condor_rm -forcex 7.0", status=1)
        self.assertEqual(self.statuses(), [IDLE])


class History(NamesTest):
    def test_since(self):
        self.submit(4)
        for proc in (2, 0, 3, 1):
            self.haggle("rm", f"1.{proc}")
        for words, procs in {"1.0": "13", "1.0 -forwards": "31", "'ProcId == 2' -limit 2": "13", "9.0": "1302",
                             "1.0 -constraint 'ProcId > 1'": "3", "1": ""}.items():
            with self.subTest(words):
                self.assertEqual(self.shell(f"condor_history -since {words} -af ProcId").split(), list(procs))
        self.shell("condor_history -since '1 +'", status=1)


class Status(NamesTest):
    def test_state(self):
        self.run_jobs(1)
        heading, *slots = self.rows("condor_status -state")[:3]
        self.assertEqual(heading, "Name Cpu Mem LoadAv KbdIdle State StateTime Activ ActvtyTime".split())
        self.assertEqual([(slot[0], slot[1], slot[5]) for slot in slots],
                         [("slot1@a", "1", "Unclaimed"), ("slot1_1@a", "1", "Claimed")])

    def test_submitters(self):
        self.run_jobs(3, Owner='"ana"')
        self.submit(JobStatus=5, Owner='"ben"', AccountingGroup='"lab.ben"')
        rows = self.rows("condor_status -submitters")
        self.assertEqual([[row[0].partition("@")[0], *row[-3:]] for row in (rows[1], rows[2], rows[-1])],
                         [["ana", "2", "1", "0"], ["lab.ben", "0", "0", "1"], ["Total", "2", "1", "1"]])
        name = self.shell("condor_status -submitters -constraint 'HeldJobs > 0' -af Name").strip()
        self.assertEqual(self.shell(f"condor_q -submitter {name} -af ClusterId"), "2\n")


class Wait(NamesTest):
    def test_require_success(self):
        self.run_jobs(2)
        waiting = self.start("wait", "1", "--require-success")
        self.haggle("finish", "1.0")
        self.haggle("finish", "1.1", "--exit-code", 3)
        self.assertEqual(waiting.wait(PATIENCE), 1)
        self.assertIn("job 1.1 exited with status 3", self.log.read_text())
        self.haggle("wait", "1")
        self.haggle("wait", "1.0", "--require-success")
        self.haggle("wait", "--require-success", status=2)

    def test_what_counts_as_success(self):
        self.run_jobs(2, JobSuccessExitCode=3)
        self.haggle("finish", "1.0", "--exit-code", 3)
        self.haggle("rm", "1.1")
        self.haggle("wait", "1.0", "--require-success")
        self.assertIn("was removed", self.haggle("wait", "1.1", "--require-success", status=1).stderr)

    def test_a_forgotten_job_is_no_success(self):
        self.stop_server()
        self.start_server("MAX_HISTORY_JOBS = 1")
        self.run_jobs(2)
        self.haggle("finish", "1.0", "--exit-code", 3)
        self.haggle("finish", "1.1")
        self.assertIn("no longer tells", self.haggle("wait", "1", "--require-success", status=1).stderr)

    def test_an_event_log(self):
        def events(*pairs):
            return "".join(f"{event:03} (012.{proc:03}.000) 2026-01-01 00:00:00 Text\n...\n" for event, proc in pairs)

        path = self.write("events", events((0, 0), (0, 1), (1, 0), (5, 0)))
        self.assertEqual(self.shell("condor_wait -wait 0 events", status=1), "Time expired.\n")
        self.assertEqual(self.shell("condor_wait events 12.0"), "All jobs done.\n")
        self.shell("condor_wait -num 1 events")
        self.shell("condor_wait missing", status=1)
        with subprocess.Popen(["condor_wait", path], env=self.environment, stdout=subprocess.DEVNULL) as waiting:
            with path.open("a") as log:
                log.write(events((9, 1)))
            self.assertEqual(waiting.wait(PATIENCE), 0)
        self.assertEqual(self.shell("condor_wait -echo events 12.1"), events((0, 1), (9, 1)) + "All jobs done.\n")
        self.shell("condor_wait -num 0 events", status=1)

    def test_a_log_without_the_job(self):
        self.write("empty", "")
        self.write("job.sub", JOB)
        self.assertEqual(self.shell("condor_wait empty 9"), "All jobs done.\n")
        self.assertIn("job.sub:1: this is not an event log", self.shell("condor_wait job.sub 2>&1", status=1))
        self.stop_server()
        self.shell("condor_wait -wait 0 empty", status=1)

    def test_a_log_that_is_used_again_while_no_worker_writes(self):
        self.environment["_CONDOR_WORKER_CGROUP"] = "none"
        job = JOB + "log = events\nrequest_memory = 64\nqueue\n"
        worker = self.start("worker")
        self.shell("condor_submit && condor_wait events", input=job)
        self.assertEqual(self.query("HISTORY", "ClusterId"), [1])
        self.stop_server(worker)
        self.shell("condor_submit && ln -s events link", input=job)
        self.assertEqual(self.shell("condor_wait -wait 0 link", status=1), "Time expired.\n")
        self.shell("condor_wait events 1")
        self.addCleanup(self.stop_server, self.start("worker"))
        self.shell("condor_wait events")
        self.assertEqual(sorted(self.query("HISTORY", "ClusterId")), [1, 2])


if __name__ == "__main__":
    unittest.main()
