"""Haggle among HTCondor's real daemons, where the way to a daemon is not plain. `make check-htcondor` runs this."""

import contextlib
import re
import socket
import unittest

from real_pool import RealPool, eventually, peer_version


class NetworkTest(unittest.TestCase):
    def prepare(self, settings):
        self.pool = RealPool(settings)
        self.addCleanup(self.pool.close)
        # unittest shows this only for a test that fails.
        self.addCleanup(lambda: print(self.pool.log()[-1500:]))

    def boot(self, settings):
        self.prepare(settings)
        self.pool.boot()

    def address_of(self, kind):
        return self.pool.run("condor_status", kind, "-af", "MyAddress").strip()

    def queue(self, **knobs):
        return self.pool.run("haggle", "q", "--pool", self.pool.address, "-af", "ClusterId", **knobs)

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


# The schedd has a port of its own, and its public address leads nowhere: to 127.0.0.2, where nothing listens.
BEHIND_CCB = """
SCHEDD.USE_SHARED_PORT = false
SCHEDD.CCB_ADDRESS = $(COLLECTOR_HOST)
SCHEDD.TCP_FORWARDING_HOST = 127.0.0.2
SCHEDD.PRIVATE_NETWORK_NAME = inside
"""


class Brokers(NetworkTest):
    def idle_job(self):
        return eventually(lambda: self.pool.submit(1, "bob", "requirements = false"))

    def test_a_schedd_calls_back_through_the_shared_port_or_to_a_port_of_haggles_own(self):
        self.boot(BEHIND_CCB)
        eventually(lambda: re.match(r"<127.0.0.2:.*CCBID=", self.address_of("-schedd")))
        cluster = self.idle_job()
        self.run_job()
        for shared in True, False:
            self.assertEqual(self.queue(USE_SHARED_PORT=shared), f"{cluster}\n")
        self.assertEqual(list(self.pool.folder.glob("lock/daemon_sock/haggle_*_*"))[1:], [], "sockets are left behind")

        unreachable = {"USE_SHARED_PORT": False, "TCP_FORWARDING_HOST": "127.0.0.2"}
        self.assertRegex(self.pool.run("haggle", "q", "--pool", self.pool.address, fails=True, **unreachable),
                         f"through CCB at {self.pool.address}: .*(?i:connect)")
        if peer_version() >= (25, 12):
            self.assertEqual(self.queue(TOOLS_ASSUME_FIREWALLS=True, **unreachable), f"{cluster}\n")

    def test_a_schedd_behind_a_shared_port_that_is_behind_a_broker(self):
        self.prepare("DAEMON_LIST = MASTER COLLECTOR STARTD NEGOTIATOR\n")
        self.pool.start("condor_master", "-f")
        eventually(lambda: self.address_of("-negotiator"))
        knobs = {"DAEMON_LIST": "MASTER SCHEDD", "SHARED_PORT_PORT": 0, "MASTER_NAME": "inside",
                 "CCB_ADDRESS": self.pool.address, "PRIVATE_NETWORK_NAME": "inside",
                 "PRIVATE_NETWORK_INTERFACE": "127.0.0.1", "TCP_FORWARDING_HOST": "127.0.0.2"}
        for folder in "LOG", "LOCK", "RUN":
            knobs[folder] = self.pool.write(f"inside-{folder}/made", "").parent
        self.pool.start("condor_master", "-f", **knobs)
        eventually(lambda: re.match(r"<127.0.0.2:.*CCBID=.*sock=schedd", self.address_of("-schedd")))
        cluster = self.idle_job()
        self.run_job()
        self.assertEqual(self.queue(), f"{cluster}\n")


class PrivateNetwork(NetworkTest):
    def check(self, settings):
        self.boot(settings + "PRIVATE_NETWORK_NAME = site\nPRIVATE_NETWORK_INTERFACE = 127.0.0.1\n"
                  "TCP_FORWARDING_HOST = 127.0.0.2\n")
        for kind in "-schedd", "-negotiator":
            self.assertRegex(self.address_of(kind), r"^<127.0.0.2:.*PrivAddr=.*PrivNet=site")
        cluster = self.pool.submit(1, "bob", "requirements = false")
        self.run_job()
        self.assertEqual(self.queue(), f"{cluster}\n")
        self.assertIn("ann@", self.pool.run("condor_userprio", "-negotiator", "-allusers"))
        self.assertIn("refused", self.pool.run("haggle", "q", "--pool", self.pool.address, fails=True,
                                               PRIVATE_NETWORK_NAME="elsewhere"))

    def test_behind_the_shared_port(self):
        self.check("")

    def test_on_ports_of_their_own(self):
        self.check("USE_SHARED_PORT = false\n")


if __name__ == "__main__":
    unittest.main(buffer=True, verbosity=2)
