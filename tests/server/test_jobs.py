"""The job queue and its commands."""

import json
import sqlite3
import subprocess
import unittest
from pathlib import Path

from pool import COMPLETED, HELD, IDLE, PATIENCE, REMOVED, RUNNING, PoolTest, ad, machine
from wire import Refused


class Jobs(PoolTest):
    def setUp(self):
        super().setUp()
        self.start_server("MAX_HISTORY_JOBS = 5")

    def test_a_job_from_submit_to_history(self):
        self.haggle("advertise", self.write("slots.ads", machine("a")))
        self.haggle("submit", self.write("job.ad", ad(Cmd='"/bin/true"', Owner='"ana"', RequestCpus=3)))
        self.wait_until(self.statuses, [RUNNING])
        self.assertEqual(self.haggle("q", "-af", "RemoteHost", "NumJobStarts").stdout, "slot1_1@a 1\n")
        self.assertEqual(self.haggle("status", "-af", "Name", "Cpus", "State", "RemoteUser").stdout,
                         "slot1@a 1 Unclaimed undefined\nslot1_1@a 3 Claimed ana@localhost\n")
        self.assertEqual(self.haggle("finish", "1.0", "--exit-code", 3).stdout, "Job 1.0 finished\n")
        self.assertEqual(self.haggle("wait", 1).stdout, "All jobs done.\n")
        self.assertEqual(self.haggle("history", "-af", "JobStatus", "ExitCode", "LastRemoteHost").stdout,
                         "4 3 slot1_1@a\n")
        ended = int(self.haggle("history", "-af", "CompletionDate").stdout)
        self.assertEqual([self.haggle("history", "-completedsince", since, "-af", "ProcId").stdout
                          for since in (ended - 1, ended)], ["0\n", ""])
        self.assertEqual(self.haggle("status", "-negotiator", "-af", "MyType").stdout, "Negotiator\n")
        heading, row = self.haggle("history").stdout.splitlines()
        self.assertEqual(heading.split(), "ID OWNER SUBMITTED RUN_TIME ST COMPLETED CMD".split())
        self.assertRegex(row, r"^ +1\.0 +ana .* C .* true$")
        self.assertEqual(self.query("SLOTS", "Name", "Cpus"), [("slot1@a", 4)])

    def test_hold_release_and_rm(self):
        self.submit(3, Owner='"ana"')
        self.submit(1, Owner='"bo"')
        self.assertEqual(self.haggle("hold", "1.1", "bo", "-reason", "wrong input").stdout,
                         'Job 1.1 held\nAll jobs of user "bo" have been held\n')
        self.assertEqual(self.statuses(), [IDLE, HELD, IDLE, HELD])
        self.assertRegex(self.query("JOBS", "HoldReason")[1], r"^wrong input \(by user \S+\)$")
        self.assertIn("Job 1.0 not held", self.haggle("release", "1.0", status=1).stderr)
        self.assertEqual(self.statuses(), [IDLE, HELD, IDLE, HELD])
        self.assertEqual(self.haggle("release", 1).stdout, "All jobs in cluster 1 have been released\n")
        self.haggle("rm", 1, "-constraint", "ProcId != 1")
        self.assertEqual(self.query("JOBS", "ClusterId", "ProcId", "JobStatus"), [(1, 1, IDLE), (2, 0, HELD)])
        self.assertEqual(self.haggle("rm", "-all").stdout, "All jobs have been marked for removal\n")
        self.assertEqual(self.query("HISTORY", "JobStatus"), [REMOVED] * 4)

    def test_a_slip_changes_nothing(self):
        for _ in range(12):
            self.submit(2)
        for words in [], ["-constraint", ""], ["-constraint", "ProcId =="], ["1.x.", "-all"], ["1.0.0"], [""], ["1."]:
            self.haggle("rm", *words, status=2)
        for words in ["12.2"], [99], ["stranger"], ["-constraint", "false"]:
            self.haggle("rm", *words, status=1)
        self.assertEqual(self.statuses(), [IDLE] * 24)

    def test_prio_orders_a_users_jobs(self):
        self.submit(3)
        self.haggle("prio", "-p", 5, "1.1")
        self.haggle("prio", "+7", "1.2")
        self.haggle("prio", "-1", 1)
        self.assertEqual(self.query("JOBS", "JobPrio"), [-1, 4, 6])
        self.advertise(machine("a", 1))
        self.wait_until(self.statuses, [IDLE, IDLE, RUNNING])

    def test_qedit_lets_a_job_match(self):
        self.advertise(machine("a"))
        self.submit(2, RequestCpus=8)
        self.assertEqual(self.cycle(), 0)
        self.assertEqual(self.haggle("qedit", "1.1", "RequestCpus", 2).stdout,
                         'Set attribute "RequestCpus" for 1 matching jobs.\n')
        self.wait_until(self.statuses, [IDLE, RUNNING])
        self.haggle("qedit", "-constraint", "JobStatus == 1", 'Note="two words"', "Third", "1.0 / 3")
        self.assertEqual(self.query("JOBS", "Note", "Third"), [("two words", "1.0 / 3"), (None, None)])
        self.assertIn("double quotes", self.haggle("qedit", 1, "Note", "two words", status=2).stderr)
        for name in "JobStatus", "procid", "RemoteHost", "QDate":
            self.assertIn("cannot be edited", self.haggle("qedit", 1, name, 4, status=1).stderr)

    def test_a_submit_is_all_or_nothing(self):
        with self.assertRaisesRegex(Refused, "INVALID: job 3 of 3: Owner must be a name"):
            self.call(submit={"jobs": {"text": ad(A=1) * 2 + ad(Owner='strcat("a", "b")')}})
        with self.assertRaisesRegex(Refused, "INVALID: .* do not divide"):
            self.call(submit={"jobs": {"text": ad(A=1) * 2}, "cluster_sizes": [1, 2]})
        self.assertEqual(self.statuses(), [])
        self.assertEqual(self.submit(), 1)

    def test_jobs_keep_their_own_attributes_and_lose_an_earlier_lifes(self):
        common = {f"Common{i}": i for i in range(40)}
        jobs = [common | {"A": 1, "ClusterId": 70, "JobStatus": 2, "RemoteHost": '"old"'}, common | {"B": 0.1 + 0.2},
                common | {"A": 3, "JobStatus": 5}, {"C": '"x"', "ProcId": 9}]
        self.call(submit={"jobs": {"text": "".join(ad(**job) for job in jobs)}, "cluster_sizes": [2, 1, 1]})
        for _ in "before", "after a restart":
            self.assertEqual(self.query("JOBS", "ClusterId", "ProcId", "JobStatus", "A", "B", "C", "Common7",
                                        "RemoteHost"),
                             [(1, 0, IDLE, 1, None, None, 7, None), (1, 1, IDLE, None, 0.1 + 0.2, None, 7, None),
                              (2, 0, HELD, 3, None, None, 7, None), (3, 0, IDLE, None, None, "x", None, None)])
            self.kill_server()
            self.start_server()

    def test_a_clusters_common_attributes_are_stored_once(self):
        self.submit(50, Environment='"A=' + "common" * 100 + '"')
        self.haggle("hold", 1)
        self.stop_server()
        self.assertEqual((self.home / "state.db").read_bytes().count(b"A=commoncommon"), 1)

    def test_reserved_ids_are_the_ones_given(self):
        first, second = self.connect(), self.connect()
        self.assertEqual(first.call(reserve={"clusters": 2})["first_cluster"], 1)
        self.assertEqual(second.call(submit={"jobs": {"text": ad(A=1)}})["first_cluster"], 3)
        self.assertEqual(first.call(submit={"jobs": {"text": ad(A=1) * 2}, "cluster_sizes": [1, 1]})["first_cluster"],
                         1)
        self.assertEqual(self.submit(), 4)

    def test_history_is_bounded_and_latest_first(self):
        self.submit(9)
        self.haggle("rm", "1.8")
        self.haggle("rm", "-constraint", "ProcId < 7")
        self.haggle("rm", "1.7")
        self.assertEqual(self.haggle("history", "-af", "ProcId").stdout.split(), list("76543"))
        self.assertEqual(self.haggle("history", "-forwards", "-limit", 2, "-af", "ProcId").stdout.split(), list("34"))
        self.assertEqual([job["ProcId"] for job in json.loads(self.haggle("history", "1.5", "-json").stdout)], [5])
        self.stop_server()
        with sqlite3.connect(self.home / "state.db") as database:
            self.assertEqual(database.execute("SELECT count(*) FROM history").fetchone(), (5,))

    def test_history_reads_a_file_as_htcondor_writes_it(self):
        path = self.write("history",
                          "".join(f"ClusterId = 4\nProcId = {proc}\n*** ProcId = {proc}\n" for proc in range(3)))
        self.assertEqual(self.haggle("history", "-file", path, "-match", 2, "-af", "ProcId").stdout, "2\n1\n")

    def test_names_and_strings_reach_any_client(self):
        self.haggle("submit", self.write("job.ad", b"""[Cmd = "/bin/true"; 'caf\xe9' = "caf\xe9"]"""))
        self.assertEqual(self.query("JOBS", "caf\ufffd"), [r'"caf\351"'])

    def test_wait_times_out_and_outlasts_a_restart(self):
        self.advertise(machine("a"))
        self.submit(2)
        self.assertIn("2 jobs still in the queue", self.haggle("wait", 1, "-wait", 0.01, status=1).stderr)
        self.assertIn("never been a job 7", self.haggle("wait", 7, status=1).stderr)
        waiter = self.start("wait", stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
        # One that finds no server at its start fails at once.
        self.wait_until(lambda: any(file.is_socket() for file in Path(f"/proc/{waiter.pid}/fd").iterdir()))
        self.wait_until(self.statuses, [RUNNING] * 2)
        self.haggle("finish", "1.0")
        self.haggle("wait", "1.0")
        self.assertIsNone(waiter.poll())
        self.kill_server()
        self.start_server()
        self.haggle("finish", "1.1")
        self.assertEqual(waiter.wait(PATIENCE), 0)
        self.assertEqual(self.query("HISTORY", "JobStatus"), [COMPLETED] * 2)

    def test_a_projection_brings_what_its_attributes_refer_to(self):
        self.submit(A="B + MY.C", B="[x = D].x", C=1, D=2, E=3, Any='eval("E")')
        self.assertEqual(self.connect().query(source="JOBS", projection=["a"])[0].keys(), set("ABCD"))
        self.assertEqual(self.haggle("q", "-af", "A", "Any").stdout, "3 3\n")


if __name__ == "__main__":
    unittest.main()
