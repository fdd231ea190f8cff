"""Haggle among HTCondor's real daemons, where the way to a daemon is not plain. `make check-htcondor` runs this."""

import contextlib
import socket
import unittest

from real_pool import RealPool, eventually


class NetworkTest(unittest.TestCase):
    def boot(self, settings):
        self.pool = RealPool(settings)
        self.addCleanup(self.pool.close)
        # unittest shows this only for a test that fails.
        self.addCleanup(lambda: print(self.pool.log()[-1500:]))
        self.pool.boot()

    def run_job(self):
        self.pool.await_completion(self.pool.submit(1, "ann"), 1)


class SilentCollector:
    """Takes connections and never answers."""

    def __init__(self, test, host):
        self.socket = test.enterContext(socket.create_server((host, 0), backlog=500))
        self.socket.setblocking(False)
        self.address = f"{host}:{self.socket.getsockname()[1]}"
        self.test, self.calls = test, []

    def queries(self):
        """How often it was asked for submitters, which each cycle begins with."""
        with contextlib.suppress(BlockingIOError):
            while True:
                self.calls.append(self.test.enterContext(self.socket.accept()[0]))
        return sum(b"Command = 12\0" in call.recv(65536, socket.MSG_PEEK) for call in self.calls)


class SeveralCollectors(NetworkTest):
    def boot_behind(self, silent):
        """A wait of QUERY_TIMEOUT would outlast the test's patience."""
        self.boot(f"NEGOTIATOR.COLLECTOR_HOST = {silent.address}, 127.0.0.1:$(PORT)\nQUERY_TIMEOUT = 1000\n")

    def test_the_one_on_this_machine_is_asked_first(self):
        silent = SilentCollector(self, "127.0.0.2")
        self.boot_behind(silent)
        self.run_job()
        self.assertEqual(silent.queries(), 0)

    def test_one_that_hangs_is_asked_once_and_holds_up_no_update(self):
        silent = SilentCollector(self, "127.0.0.1")
        self.boot_behind(silent)
        self.run_job()
        for factor in range(2, 10):
            self.pool.run("condor_userprio", "-setfactor", "bob@example.org", factor)
            eventually(lambda: self.pool.run("condor_userprio", "-allusers", "-constraint",
                                             f"PriorityFactor == {factor}", "-af", "Name"), "an update")
        self.assertEqual(silent.queries(), 1)
        self.assertLess(len(silent.calls), 8, "each update waited for the silent collector")
        self.assertIn("slot1@", self.pool.run("haggle", "status", "--pool", f"{silent.address},{self.pool.address}"))


if __name__ == "__main__":
    unittest.main(buffer=True, verbosity=2)
