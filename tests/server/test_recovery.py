"""What the state on disk outlasts."""

import itertools
import random
import resource
import sqlite3
import threading
import time
import unittest
from contextlib import closing

from harness import SOURCE
from pool import COMPLETED, HELD, IDLE, RUNNING, PoolTest, ad, machine
from wire import Refused, ads_of


class Kills(PoolTest):
    def keep_submitting(self):
        for tag in self.tags:
            self.submit(3, Tag=tag, Owner=f'"user{tag % 3}"')
            self.acknowledged.add(tag)

    def keep_executing(self):
        """Runs a job by noting its claim, and reports it again after a break, as an executor must."""
        self.advertise(machine("a", 4), machine("b", 3), confirms_stops=True)
        stream = self.connect()
        reply = stream.call(subscribe={"machines": ["a", "b"]})
        while True:
            for claim in reply["claims"]:
                if claim["state"] == "RUN":
                    self.runs.setdefault(ads_of(claim["ads"])[0]["JobId"], set()).add(claim["id"])
                    self.call(finish={"claim": claim["id"], "outcome": "EXITED"})
            reply = stream.receive()

    def in_background(self, work):
        def until_the_server_dies():
            try:
                work()
            except OSError:
                pass

        thread = threading.Thread(target=until_the_server_dies)
        thread.start()
        return thread

    def test_no_job_is_lost_or_run_twice(self):
        moments = random.Random(1)
        self.tags, self.acknowledged, self.runs = itertools.count(), set(), {}
        for _ in range(15):
            self.start_server()
            threads = [self.in_background(self.keep_submitting), self.in_background(self.keep_executing)]
            time.sleep(moments.uniform(0, 0.05))
            self.kill_server()
            for thread in threads:
                thread.join()
        self.start_server()
        self.submit(3, Tag=-1)
        executor = self.in_background(self.keep_executing)
        self.haggle("wait")
        history = self.query("HISTORY", "ClusterId", "ProcId", "Tag", "JobStatus", "NumJobStarts")
        self.assertEqual(set(self.query("ACCOUNTS", "WeightedResourcesUsed", "ResourcesUsed")), {(0, 0)})
        self.stop_server()
        executor.join()

        tags = [job[2] for job in history]
        self.assertLessEqual(self.acknowledged, set(tags))
        self.assertEqual(sorted(tags), sorted([*set(tags)] * 3))
        self.assertEqual({job[3:] for job in history}, {(COMPLETED, 1)})
        self.assertEqual({job: len(claims) for job, claims in self.runs.items()},
                         {f"{job[0]}.{job[1]}": 1 for job in history})

    def test_usage_is_charged_once(self):
        self.start_server()
        self.advertise(machine("a", 8, GPUs=2))
        self.submit(Owner='"ana"', RequestCpus=3, RequestMemory=256, RequestGPUs=2)
        self.cycle()
        for _ in range(3):
            time.sleep(0.4)
            self.query("USAGE", "Name")
            self.kill_server()
            self.start_server()
        self.haggle("finish", 1)
        self.kill_server()
        self.start_server()
        seconds = self.query("HISTORY", "RemoteWallClockTime")[0]
        self.assertGreater(seconds, 0)
        self.assertEqual(self.query("ACCOUNTS", "Name", "WeightedAccumulatedUsage"),
                         [("<none>", 3 * seconds), ("ana@localhost", 3 * seconds)])
        hours = self.query("USAGE", "CpuSeconds", "GpuSeconds", "MemorySeconds")
        self.assertEqual([*map(sum, zip(*hours))], [3 * seconds, 2 * seconds, 256 * seconds])

    def test_an_outage_is_charged_only_until_the_slot_would_have_expired(self):
        self.start_server()
        self.submit(Owner='"ana"')
        while self.statuses() != [RUNNING]:
            self.advertise(machine("a", ClassAdLifetime=0.5))
        self.kill_server()
        time.sleep(2)
        self.start_server()
        self.wait_until(self.statuses, [IDLE])
        charged = self.query("ACCOUNTS", "WeightedAccumulatedUsage")[1]
        self.assertLess(charged, self.query("JOBS", "RemoteWallClockTime")[0])
        self.assertEqual(sum(self.query("USAGE", "CpuSeconds")), charged)


class Disk(PoolTest):
    def limit_files(self, size):
        resource.prlimit(self.server.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def test_a_full_disk_fails_the_request_and_leaves_the_state_sound(self):
        self.start_server()
        self.advertise(machine("a", 1))
        self.submit(2, Owner='"ana"')
        self.cycle()
        self.limit_files(4096)
        for request in [{"submit": {"jobs": {"text": ad(A=1)}}}, {"act": {"action": "REMOVE"}},
                        {"act": {"action": "COMPLETE"}}, {"withdraw": {"names": ["slot1@a"]}}, {"drain": {"name": "a"}},
                        {"edit_account": {"edit": "SET_FACTOR", "name": "ana@localhost", "value": 7}}]:
            with self.assertRaisesRegex(Refused, "STORAGE: the pool's state cannot be written"):
                self.call(**request)
        self.advertise(machine("b", 1))
        self.assertIn("cannot be written", self.haggle("cycle", status=1).stderr)

        def state():
            return (self.statuses(), self.query("HISTORY", "ProcId"), sorted(self.query("SLOTS", "Name", "State")),
                    self.query("ACCOUNTS", "PriorityFactor", "ResourcesUsed")[1])

        slots = [("slot1@a", "Unclaimed"), ("slot1@b", "Unclaimed"), ("slot1_1@a", "Claimed")]
        self.assertEqual(state(), ([RUNNING, IDLE], [], slots, (1000, 1)))
        self.limit_files(resource.RLIM_INFINITY)
        self.cycle()
        self.assertEqual(self.submit(), 2)
        self.kill_server()
        self.start_server()
        self.assertEqual(state(), ([RUNNING, RUNNING, IDLE], [], [*slots, ("slot1_1@b", "Claimed")], (1000, 2)))

    def test_a_disk_that_fills_within_a_submit_keeps_none_of_it(self):
        self.start_server()
        self.submit()
        self.limit_files(200_000)
        with self.assertRaisesRegex(Refused, "STORAGE"):
            self.submit(10_000)
        self.assertEqual(self.submit(), 2)
        self.kill_server()
        self.start_server()
        self.assertEqual(self.query("JOBS", "ClusterId"), [1, 2])

    def test_a_second_server_is_refused(self):
        self.start_server()
        self.assertIn("another server is already running", self.haggle("serve", status=1).stderr)
        self.haggle("ping")


class Formats(PoolTest):
    def restore(self, then=""):
        self.home.mkdir()
        with closing(sqlite3.connect(self.home / "state.db")) as database:
            database.executescript((SOURCE / "tests/server/state-1.sql").read_text() + then)

    def files(self):
        return {path.name: (path.read_bytes(), path.stat().st_mode) for path in self.home.iterdir()}

    def test_the_first_releases_state_opens(self):
        self.restore()
        self.start_server()
        self.assertEqual(self.query("JOBS", "ClusterId", "ProcId", "Owner", "JobStatus", "RemoteHost", "Environment"),
                         [(1, 1, "ana", RUNNING, "slot1_2@a", "A=1"), (1, 2, "ana", HELD, None, "A=1"),
                          (2, 0, "bo", IDLE, None, None)])
        self.assertEqual(self.query("HISTORY", "ProcId", "ExitCode"), [(0, 3)])
        self.assertEqual(sorted(self.query("SLOTS", "Name", "Cpus", "Draining")),
                         [("slot1@a", 2, True), ("slot1_2@a", 2, True)])
        self.assertIn(("bo@localhost", 20, 5), self.query("ACCOUNTS", "Name", "PriorityFactor", "Ceiling"))
        self.assertEqual(self.submit(), 3)
        self.assertEqual([claim["state"] for claim in self.connect().call(subscribe={"machines": ["a"]})["claims"]],
                         ["RUN"])

    def test_a_newer_format_is_refused_untouched(self):
        self.restore("PRAGMA user_version = 1000; PRAGMA journal_mode = WAL")
        before = self.files()
        self.assertIn("format version 1000", self.haggle("serve", status=1).stderr)
        self.assertEqual(self.files(), before)

    def test_a_newer_format_that_is_only_in_the_log_is_refused_untouched(self):
        self.restore("PRAGMA journal_mode = WAL")
        with closing(sqlite3.connect(self.home / "state.db")) as database:
            database.execute("PRAGMA user_version = 1000")
            before = {name: (self.home / name).read_bytes() for name in ("state.db", "state.db-wal")}
        for name, content in before.items():
            self.write(f"home/{name}", content)
        self.assertIn("format version 1000", self.haggle("serve", status=1).stderr)
        self.assertEqual({name: (self.home / name).read_bytes() for name in before}, before)

    def test_what_is_no_state_is_refused_untouched(self):
        self.write("home/state.db", "These are someone's notes.\n" * 100)
        before = self.files()
        self.assertIn("state.db: file is not a database", self.haggle("serve", status=1).stderr)
        self.assertEqual(self.files(), before)

    def test_a_damaged_row_is_named(self):
        self.restore("UPDATE jobs SET ad = x'ffff' WHERE key = '2.0'")
        self.assertIn("state.db: jobs 2.0: ", self.haggle("serve", status=1).stderr)


if __name__ == "__main__":
    unittest.main()
