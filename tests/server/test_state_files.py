"""The state's files under other hands than the server's, and backups."""

import os
import resource
import shutil
import sqlite3
import threading
import unittest
from contextlib import closing

from pool import IDLE, RUNNING, USER, PoolTest, ad, machine, needs_root
from wire import Refused


class StateTest(PoolTest):
    def setUp(self):
        super().setUp()
        self.state = self.home / "state.db"
        self.copy = self.folder / "copy.db"
        self.start_server()
        self.advertise(machine("a", 1))
        self.submit(2, Environment='"SECRET=1"')
        self.cycle()

    def jobs_after_a_crash(self):
        self.kill_server()
        self.start_server()
        return self.query("JOBS", "ClusterId", "JobStatus", "Environment")

    FIRST = [(1, RUNNING, "SECRET=1"), (1, IDLE, "SECRET=1")]


class Loss(StateTest):
    def test_what_is_acknowledged_is_on_disk(self):
        self.haggle("backup", self.copy)
        log = self.home / "state.db-wal"
        harms = {
            "deleted": self.state.unlink,
            "log deleted": log.unlink,
            "index deleted": (self.home / "state.db-shm").unlink,
            "all deleted": lambda: [path.unlink() for path in self.home.glob("state.db*")],
            "moved": lambda: self.state.rename(self.folder / "moved"),
            "replaced": lambda: os.replace(shutil.copy(self.copy, self.folder / "other"), self.state),
            "overwritten": lambda: self.state.write_bytes(self.copy.read_bytes() + bytes(4096)),
            "emptied": lambda: self.state.write_bytes(b""),
            "log emptied": lambda: log.write_bytes(b""),
        }
        expected = [*self.FIRST]
        for name, harm in harms.items():
            with self.subTest(name):
                for _ in range(2):
                    expected.append((self.submit(), IDLE, None))
                    harm()
                    expected.append((self.submit(), IDLE, None))
                self.assertEqual(self.jobs_after_a_crash(), expected)
                self.assertEqual(self.state.stat().st_mode & 0o777, 0o600)

    def test_a_refused_request_is_not_written_with_the_rest(self):
        self.state.unlink()
        with self.assertRaisesRegex(Refused, "LIMIT"):
            self.submit(Large='"' + "x" * (5 << 20) + '"')
        self.assertEqual(self.jobs_after_a_crash(), self.FIRST)

    def test_a_file_that_was_put_there_is_kept(self):
        os.replace(self.write("notes", "someone's"), self.state)
        self.assertIn("another server", self.haggle("serve", status=1).stderr)
        self.submit()
        self.assertEqual([path.read_text() for path in self.home.glob("displaced-*.db")], ["someone's"])

    def test_a_stop_writes_it_again(self):
        self.state.unlink()
        self.stop_server()
        self.assertEqual(self.jobs_after_a_crash(), self.FIRST)

    def test_with_no_room_to_write_it_again_changes_fail(self):
        self.state.unlink()
        resource.prlimit(self.server.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
        with self.assertRaisesRegex(Refused, "STORAGE"):
            self.submit()
        resource.prlimit(self.server.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        self.submit()
        self.assertEqual(self.jobs_after_a_crash(), [*self.FIRST, (2, IDLE, None)])

    def test_without_the_folder_changes_fail(self):
        connection = self.connect()
        away = self.home.rename(self.folder / "away")
        for then in lambda: None, lambda: shutil.copytree(away, self.home, ignore=shutil.ignore_patterns("socket")):
            then()
            with self.assertRaisesRegex(Refused, "STORAGE: .* has been deleted, moved or replaced"):
                connection.call(submit={"jobs": {"text": ad(A=1)}})
        shutil.rmtree(self.home)
        away.rename(self.home)
        self.submit()
        self.assertEqual(self.jobs_after_a_crash(), [*self.FIRST, (2, IDLE, None)])


class Backup(StateTest):
    def restored_jobs(self):
        self.stop_server()
        for path in self.home.glob("state.db*"):
            path.unlink()
        shutil.copyfile(self.copy, self.state)
        jobs = self.jobs_after_a_crash()
        self.assertEqual(self.state.stat().st_mode & 0o777, 0o600)
        return jobs

    def test_a_running_stopped_or_crashed_pool_is_restored(self):
        self.write("copy.db", "an older copy").chmod(0o644)
        expected = [*self.FIRST]
        for end in lambda: None, self.stop_server, self.kill_server:
            expected.append((self.submit(), IDLE, None))
            end()
            self.haggle("backup", "copy.db", umask=0)
            self.assertEqual(self.copy.stat().st_mode & 0o777, 0o600)
            self.assertEqual([*self.folder.glob("copy*")], [self.copy])
            if self.server.poll() is not None:
                self.start_server()
            self.submit()
            self.assertEqual(self.restored_jobs(), expected)
        self.assertNotIn("afresh", self.log.read_text())

    def test_a_busy_pool_is_copied_as_of_one_moment(self):
        submitter = threading.Thread(target=lambda: [self.submit(50) for _ in range(60)])
        submitter.start()
        self.addCleanup(submitter.join)
        for _ in range(10):
            self.haggle("backup", self.copy)
            with closing(sqlite3.connect(self.copy)) as database:
                self.assertEqual(database.execute("SELECT count(*) % 50 FROM jobs").fetchone(), (2,))
        self.assertNotIn("afresh", self.log.read_text())

    def test_a_failure_leaves_the_earlier_copy(self):
        self.write("copy.db", "an older copy")
        self.haggle("backup", self.copy, status=1,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
        self.write("empty/state.db", "")
        for home in "empty", "absent":
            self.assertIn(f"{home}/state.db", self.haggle("backup", "--home", home, self.copy, status=1).stderr)
        self.assertEqual([path.read_text() for path in self.folder.glob("copy*")], ["an older copy"])

    def test_bad_targets_are_refused(self):
        os.mkfifo(self.folder / "pipe")
        for target in "home", "pipe", "home/state.db", "home/../home/state.db-wal", "absent/copy.db":
            self.haggle("backup", target, status=1)
        self.haggle("backup", status=2)
        self.assertEqual(self.jobs_after_a_crash(), self.FIRST)

    @needs_root
    def test_other_users_get_no_copy(self):
        self.folder.chmod(0o777)
        self.assertIn("only root and the server's user", self.haggle_as(USER, "backup", self.copy, status=1).stderr)
        self.assertEqual([*self.folder.glob("copy*")], [])


if __name__ == "__main__":
    unittest.main()
