"""`haggle q -watch`."""

import os
import pty
import select
import signal
import subprocess
import termios
import unittest

from pool import PoolTest, ad
from wire import PATIENCE

CLEAR = "\033[H\033[J"


class Watch(PoolTest):
    def read_until(self, descriptor, text, count=1):
        shown = b""
        while shown.count(text.encode()) < count:
            self.assertTrue(select.select([descriptor], [], [], PATIENCE)[0], shown)
            self.assertTrue(chunk := os.read(descriptor, 65536), shown)
            shown += chunk
            self.assertLess(shown.count(b"Total for"), 5 * PATIENCE, f"{text} never came")
        return shown.decode()

    def test_a_pipe_gets_plain_listings_that_follow_the_pool(self):
        self.start_server()
        self.submit()
        listings = self.start("q", "-watch:1s", stdout=subprocess.PIPE).stdout.fileno()
        shown = self.read_until(listings, "ID: 1")
        self.submit()
        self.assertNotIn("\033", shown + self.read_until(listings, "ID: 2"))

    def test_a_terminal_is_cleared_for_each_listing_until_an_interrupt(self):
        jobs = self.write("jobs", ad(ClusterId=7, ProcId=0, Owner='"ana"', JobStatus=1))
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        termios.tcsetwinsize(terminal, (24, 100))
        watch = self.start("q", "-watch:1s", "--jobs", jobs, stdout=terminal, env=self.environment | {"TERM": "xterm"},
                           preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        os.close(terminal)
        before, *listings = self.read_until(screen, "ID: 7", 2).split(CLEAR)
        self.assertEqual(before, "")
        for listing in listings[:2]:
            self.assertRegex(listing, r"(?s)Every 1 ?s\. Ctrl-C ends it.*ID: 7")
        watch.send_signal(signal.SIGINT)
        self.assertEqual(watch.wait(PATIENCE), -signal.SIGINT)

    def test_it_outlasts_a_stopped_server(self):
        self.start_server()
        self.submit()
        watch = self.start("q", "-watch:1s", stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.read_until(watch.stdout.fileno(), "ID: 1")
        self.stop_server()
        self.read_until(watch.stdout.fileno(), "no pool answers")
        self.start_server()
        self.submit()
        self.read_until(watch.stdout.fileno(), "ID: 2")

    def test_it_ends_when_its_reader_goes(self):
        self.start_server()
        self.submit()
        reading, writing = os.pipe()
        watch = self.start("q", "-watch:1s", stdout=writing)
        os.close(writing)
        self.read_until(reading, "ID: 1")
        os.close(reading)
        self.assertEqual(watch.wait(PATIENCE), -signal.SIGPIPE)

    def test_a_first_listing_that_fails_ends_it(self):
        self.assertIn("no pool answers", self.haggle("q", "-watch", status=1).stderr)
        self.assertIn("from 1s to 1d", self.haggle("q", "-watch:0s", status=2).stderr)
        self.assertIn("pipe", self.haggle("q", "-watch", "--jobs", "/dev/stdin", input="", status=2).stderr)

    def test_mistakes_are_explained(self):
        for words, said in {"-watch 1s": "-watch:1s", "-watch=5": "-watch:5", "-watch 1.5m": "-watch:1.5m",
                            "-watch -better-analyze": "-watch does not go with -better-analyze",
                            "-analyze -watch:1s": "-watch does not go", "-analyze -hold": "-hold does not go",
                            "-analyze -af Owner": "-af does not go"}.items():
            self.assertIn(said, self.haggle("q", *words.split(), status=2).stderr)
        self.assertIn("no pool answers", self.haggle("q", "-watch", "5", "5.1", status=1).stderr)

    def test_wide_takes_a_width(self):
        self.start_server()
        for command in "q", "status", "history":
            self.haggle(command, "-wide:200")
        jobs = self.write("jobs", ad(ClusterId=7, ProcId=0, Owner='"ana"', JobStatus=1, Cmd=f'"{"x" * 90}"'))
        for option, is_whole in {"-wide:200": True, "-wide:0": True, "-wide:90": False, "-w:90": False}.items():
            [row] = [line for line in self.haggle("q", "-nobatch", "--jobs", jobs, option).stdout.splitlines()
                     if "xxx" in line]
            self.assertEqual(("x" * 90 in row, len(row) <= 90), (is_whole, not is_whole))

    def test_w_is_still_wide(self):
        jobs = self.write("jobs", ad(ClusterId=7, ProcId=0, Owner='"ana"', JobStatus=1, Cmd=f'"{"x" * 90}"'))
        narrow, short, wide = (self.on_terminal("q", "-nobatch", "--jobs", jobs, "--now", 1, *option, columns=80)
                               for option in ([], ["-w"], ["-wide"]))
        self.assertEqual(short, wide)
        self.assertNotEqual(short, narrow)


if __name__ == "__main__":
    unittest.main()
