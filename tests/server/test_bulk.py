"""Changes that are made in steps: others are answered meanwhile, and each is whole or absent in the end."""

import contextlib
import resource
import sqlite3
import time
import unittest
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from pool import HELD, IDLE, OTHER_USER, RUNNING, USER, PoolTest, ad, machine, needs_root
from wire import Refused

JOBS = 6000
ATTEMPTS = 50


class BulkTest(PoolTest):
    def setUp(self):
        super().setUp()
        self.start_server("NEGOTIATOR_CYCLE_DELAY = 100000")
        self.threads = ThreadPoolExecutor(3)
        self.addCleanup(self.threads.shutdown)

    def count(self, constraint=""):
        reply = self.call(query={"source": "JOBS", "detail": "TOTALS", "selection": {"constraint": constraint}})
        return sum(reply["totals"]["in_status"])

    def values(self, name):
        return Counter(self.haggle("q", "-af", name).stdout.splitlines())

    def noted(self, key):
        with contextlib.closing(sqlite3.connect(f"file:{self.home}/state.db?mode=ro", uri=True)) as database:
            return database.execute("SELECT 1 FROM counters WHERE key = ?", [key]).fetchone() is not None

    def caught(self, is_under_way, **request):
        """Sends the request, and gives its future and whether it was seen under way."""
        future = self.threads.submit(self.call, **request)
        while not future.done():
            if is_under_way():
                return future, True
        return future, False

    def limit_files(self, size):
        resource.prlimit(self.server.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def restart(self):
        self.kill_server()
        self.start_server()


class Actions(BulkTest):
    def setUp(self):
        super().setUp()
        self.submit(JOBS, JobPrio=0)

    def raise_priorities(self, harm):
        """Raises each priority by one, with the harm in the middle, until that has struck before the last step."""
        for times in range(1, ATTEMPTS):
            future, seen = self.caught(lambda: self.count(f"ClusterId == 1 && ProcId == 0 && JobPrio == {times}"),
                                       act={"action": "ADD_PRIORITY", "amount": 1})
            struck = seen and harm(future)
            future.exception()
            self.assertEqual(self.values("JobPrio"), {str(times): JOBS})
            self.restart()
            self.assertEqual(self.values("JobPrio"), {str(times): JOBS})
            if struck:
                return
        self.fail("no attempt was caught under way")

    def test_reads_and_small_writes_are_answered_meanwhile(self):
        def use_the_pool(_):
            self.call(ping={})
            self.call(act={"action": "EDIT", "edits": {"text": "Tag = 1"},
                           "selection": {"ids": [{"cluster": 1, "proc": JOBS - 1}]}})
            return self.noted("unfinished action")

        self.raise_priorities(use_the_pool)
        self.assertEqual(self.count("Tag == 1"), 1)

    def test_after_a_kill_the_next_server_finishes_it(self):
        def kill(_):
            self.restart()
            return "finishing an action" in self.log.read_text()

        self.raise_priorities(kill)

    def fill_the_disk(self, future):
        self.limit_files(4096)
        self.assertEqual(future.result()["count"], JOBS)
        with self.assertRaisesRegex(Refused, "STORAGE"):
            self.submit()
        return self.noted("unfinished action")

    def test_a_disk_that_fills_meanwhile_does_not_stop_it(self):
        self.raise_priorities(self.fill_the_disk)

    def test_the_rest_is_written_before_the_next_change(self):
        def fill_and_clear(future):
            struck = self.fill_the_disk(future)
            self.limit_files(resource.RLIM_INFINITY)
            self.call(edit_account={"edit": "SET_FACTOR", "name": "ana@localhost", "value": 7})
            self.assertFalse(self.noted("unfinished action"))
            return struck

        self.raise_priorities(fill_and_clear)

    def test_a_refusal_changes_no_job(self):
        self.haggle("prio", "-p", 2**63 - 1, f"1.{JOBS - 1}")
        self.assertIn("out of range", self.haggle("prio", "+1", "-all", status=1).stderr)
        with self.assertRaisesRegex(Refused, "NOT_FOUND"):
            self.call(act={"action": "HOLD", "selection": {"ids": [{"cluster": 1, "proc": -1}, {"cluster": 2}]}})
        self.limit_files((self.home / "state.db").stat().st_size + 100_000)
        self.assertIn("nothing was changed", self.haggle("hold", "-all", status=1).stderr)
        self.assertEqual(self.count("JobPrio == 0 && JobStatus == 1"), JOBS - 1)

    def test_two_at_once_are_made_one_after_the_other(self):
        edits = [self.threads.submit(self.haggle, "qedit", "-all", "Tag", tag) for tag in (1, 2)]
        for edit in edits:
            self.assertIn(f"for {JOBS} matching", edit.result().stdout)
        self.assertIn(self.values("Tag"), [{"1": JOBS}, {"2": JOBS}])

    def test_the_second_of_two_takes_the_jobs_that_the_first_made_fit(self):
        slow = {"constraint": " && ".join(["ProcId >= 0"] * 20)}
        for _ in range(5):
            self.call(act={"action": "RELEASE"})
            self.call(act={"action": "HOLD", "selection": {"constraint": "ProcId % 2 == 0"}})
            # Both wait for this one, and so go on together.
            ahead, _ = self.caught(lambda: self.noted("unfinished action"), act={"action": "ADD_PRIORITY", "amount": 1})
            for future in [ahead, *(self.threads.submit(self.call, act={"action": action, "selection": slow})
                                    for action in ("HOLD", "RELEASE"))]:
                future.result()
            self.assertIn(self.count(f"JobStatus == {HELD}"), [0, JOBS])

    def test_one_that_finds_few_of_its_many_jobs_fit_waits_too(self):
        for _ in range(5):
            self.call(act={"action": "RELEASE"})
            future, _ = self.caught(lambda: self.count(f"JobStatus == {HELD}"), act={"action": "HOLD"})
            self.call(act={"action": "RELEASE", "selection": {"constraint": "ProcId % 5 == 0"}})
            future.result()
            self.assertEqual(self.count(f"JobStatus == {HELD}"), JOBS - JOBS // 5)

    def test_the_next_server_spares_a_job_that_had_left_the_constraint(self):
        last = {"ids": [{"cluster": 1, "proc": JOBS - 1}]}
        for _ in range(ATTEMPTS):
            self.call(act={"action": "EDIT", "edits": {"text": "JobPrio = 0\nSpared = false"}})
            future, _ = self.caught(lambda: self.count("ClusterId == 1 && ProcId == 0 && JobPrio == 1"),
                                    act={"action": "ADD_PRIORITY", "amount": 1, "selection": {"constraint": "!Spared"}})
            self.call(act={"action": "EDIT", "edits": {"text": "JobPrio = 7\nSpared = true"}, "selection": last})
            self.restart()
            future.exception()
            self.assertEqual(self.values("JobPrio"), {"1": JOBS - 1, "7": 1})
            if "finishing an action" in self.log.read_text():
                return
        self.fail("no attempt was caught under way")

    def test_the_next_server_judges_a_constraint_as_of_its_time(self):
        for times in range(1, ATTEMPTS):
            end = int(time.time()) + 2
            future, _ = self.caught(lambda: self.noted("unfinished action"), act={
                "action": "EDIT", "edits": {"text": f"Tag = {times}"}, "selection": {"constraint": f"time() < {end}"}})
            self.kill_server()
            future.exception()
            if self.noted("unfinished action"):
                self.wait_until(lambda: time.time() > end)
                self.start_server()
                self.assertEqual(self.count(f"Tag == {times}"), JOBS)
                return
            self.start_server()
        self.fail("no attempt was caught under way")

    def test_a_constraint_too_long_to_note_is_refused(self):
        with self.assertRaisesRegex(Refused, "LIMIT"):
            self.call(act={"action": "HOLD", "selection": {"constraint": "true" + " " * (4 << 20)}})
        self.assertEqual(self.count(f"JobStatus == {HELD}"), 0)

    def test_no_job_starts_that_a_removal_has_yet_to_reach(self):
        self.stop_server()
        self.start_server("MAX_HISTORY_JOBS = 700")
        self.advertise(machine("a", 4))
        self.cycle()
        self.haggle("rm", "-all")
        self.cycle()
        self.assertEqual(self.query("NEGOTIATOR", "JobsStarted"), [4])
        self.assertEqual(self.query("HISTORY", "ProcId"), [*range(JOBS - 1, JOBS - 701, -1)])

    @needs_root
    def test_a_user_changes_only_their_own(self):
        self.submit(1500, user=USER)
        self.haggle_as(OTHER_USER, "hold", "-all", status=1)
        self.haggle_as(USER, "hold", "-all")
        self.assertEqual(self.values("JobStatus"), {str(IDLE): JOBS, str(HELD): 1500})


class Submits(BulkTest):
    def submit_with(self, harm):
        """Submits, with the harm in the middle, until that has struck. Each time, all the jobs are queued or none."""
        for tag in range(ATTEMPTS):
            future, seen = self.caught(lambda: self.noted("last arriving cluster"),
                                       submit={"jobs": {"text": ad(Tag=tag) * JOBS}})
            struck = seen and harm(future, f"Tag == {tag}")
            possible = {type(None): [JOBS], Refused: [0]}.get(type(future.exception()), [0, JOBS])
            self.assertIn(queued := self.count(f"Tag == {tag}"), possible)
            self.restart()
            self.assertEqual(self.count(f"Tag == {tag}"), queued)
            if struck:
                return
        self.fail("no attempt was caught under way")

    def test_others_are_answered_meanwhile_and_see_none_of_it(self):
        def use_the_pool(_, its_jobs):
            self.acknowledged.append(self.submit(Small=True))
            seen = self.count(its_jobs)
            unfinished = self.noted("last arriving cluster")
            self.assertFalse(seen and unfinished)
            return unfinished

        self.acknowledged = []
        self.submit_with(use_the_pool)
        self.assertEqual(self.query("JOBS", "ClusterId", constraint="Small"), self.acknowledged)

    def test_a_kill_leaves_none_of_it_and_all_of_a_later_one(self):
        def kill(*_):
            later = self.submit(Small=True)
            self.restart()
            self.assertEqual(self.count(f"ClusterId == {later}"), 1)
            return "dropped a submit" in self.log.read_text()

        self.submit_with(kill)

    def test_a_disk_that_fills_meanwhile_leaves_none_of_it(self):
        def fill_the_disk(future, _):
            self.limit_files(4096)
            return future.exception() is not None

        self.submit_with(fill_the_disk)

    def test_files_that_are_lost_meanwhile_are_written_again(self):
        def delete(future, _):
            (self.home / "state.db").unlink()
            struck = not future.done()
            self.assertEqual(future.result()["count"], JOBS)
            self.submit()
            return struck

        self.submit_with(delete)

    def test_one_job_too_many_leaves_none_of_it(self):
        self.stop_server()
        self.start_server(f"MAX_JOBS_PER_OWNER = {JOBS - 1}")
        with self.assertRaisesRegex(Refused, "MAX_JOBS_PER_OWNER"):
            self.submit(JOBS)
        self.assertEqual(self.submit(JOBS - 1), 1)
        self.restart()
        self.assertEqual(self.count(), JOBS - 1)


class Starts(BulkTest):
    def test_a_large_cycle_starts_all_its_matches(self):
        # Only a cycle knows SubmitterUserPrio, so a match that is checked again would be dropped.
        self.advertise(*(machine(f"m{number}", 100, Start="SubmitterUserPrio > 0") for number in range(9)))
        self.submit(190)
        self.submit(20, GangName='"g"', GangSize=20)
        self.submit(750)
        foreseen = self.haggle("negotiate", "--format", "tsv").stdout.splitlines()
        self.assertEqual((self.cycle(), len(foreseen)), (900, 900))
        self.restart()
        self.assertEqual(self.values("JobStatus"), {str(RUNNING): 900, str(IDLE): 60})
        self.assertEqual(len(self.values("RemoteHost")), 901)
        self.assertEqual(set(self.query("ACCOUNTS", "ResourcesUsed")), {900})


if __name__ == "__main__":
    unittest.main()
