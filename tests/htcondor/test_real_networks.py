"""Haggle among HTCondor's real daemons, where the way to a daemon is not plain. `make check-htcondor` runs this."""

import contextlib
import re
import signal
import socket
import unittest

from real_pool import PEER, RealPool, eventually, peer_version, send

STAND_IN = """MyType = "Machine"
Name = "{0}@elsewhere"
Machine = "elsewhere"
MyAddress = "{1}"
StartdIpAddr = "{1}"
Kind = "{0}"
State = "Unclaimed"
Activity = "Idle"
WantClaiming = false
Requirements = true
Rank = 0
Cpus = 1
Memory = 1000
Disk = 1000000
Arch = "{2}"
OpSys = "LINUX"
HasFileTransfer = true
CondorVersion = "$CondorVersion: 23.9.6 2024-08-08 $"
"""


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

    def advertise(self, kind, address, more=""):
        """A slot that is only an ad."""
        arch = self.pool.run("condor_status", "-af", "Arch").split()[0]
        self.pool.run("condor_advertise", "UPDATE_STARTD_AD",
                      self.pool.write("slot.ad", STAND_IN.format(kind, address, arch) + more))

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
        """How many of its calls were not updates."""
        with contextlib.suppress(BlockingIOError):
            while True:
                self.calls.append(self.test.enterContext(self.socket.accept()[0]))
        return sum(b"Command = 49\0" not in call.recv(65536, socket.MSG_PEEK) for call in self.calls)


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
        self.advertise("asleep", "<127.0.0.1:9>", "Offline = true\n")
        self.pool.submit(1, "cy", 'requirements = TARGET.Kind == "asleep"')
        eventually(lambda: self.pool.run("condor_status", "-constraint", "MachineLastMatchTime > 0", "-af", "Name"))
        self.assertEqual(silent.queries(), 1)
        self.assertLess(len(silent.calls), 8, "each update waited for the silent collector")
        self.assertIn("slot1@", self.pool.run("haggle", "status", "--pool", f"{silent.address},{self.pool.address}"))

    def test_those_that_are_only_slow_get_the_whole_timeout(self):
        self.boot("")
        silent, collector = SilentCollector(self, "127.0.0.1"), self.pool.pid_of("condor_collector")
        send([collector], signal.SIGSTOP)
        report = self.pool.start("haggle", "status", "-total", "--pool", f"{self.pool.address},{silent.address}")
        eventually(lambda: silent.queries() is not None and silent.calls, "the first collector to be passed over")
        send([collector], signal.SIGCONT)
        self.assertEqual(report.wait(), 0)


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

        # The same schedd under a second name, and with a broker that is down before the real one.
        address = self.address_of("-schedd").replace("CCBID=", f"CCBID={self.pool.address.replace('.1:', '.2:')}#1%20")
        self.pool.run("condor_advertise", "UPDATE_SCHEDD_AD", self.pool.write(
            "schedd.ad", f'MyType = "Scheduler"\nName = "again"\nMyAddress = "{address}"\n'))
        eventually(lambda: self.queue() == 2 * f"{cluster}\n")

        unreachable = {"USE_SHARED_PORT": False, "TCP_FORWARDING_HOST": "127.0.0.2"}
        self.assertRegex(self.pool.run("haggle", "q", "--pool", self.pool.address, fails=True, **unreachable),
                         f"through CCB at {self.pool.address}: .*(?i:connect)")
        if peer_version() >= (25, 12):
            self.assertEqual(self.queue(TOOLS_ASSUME_FIREWALLS=True, **unreachable), 2 * f"{cluster}\n")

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


ONLY_IPV6 = "ENABLE_IPV4 = false\nENABLE_IPV6 = true\nNETWORK_INTERFACE = ::1\nCOLLECTOR_HOST = [::1]:$(PORT)\n"


class IpVersions(NetworkTest):
    """The slots are only ads, and want no claiming, so nothing connects to them."""

    def check(self, settings, unreachable):
        """Gives the cluster that can run only on a slot which its schedd cannot reach."""
        self.boot(settings)
        for kind, address in {"IPv4": "<127.0.0.1:9?addrs=127.0.0.1-9>", "IPv6": "<[::1]:9?addrs=[--1]-9&noUDP>",
                              "both": "<127.0.0.1:9?addrs=127.0.0.1-9+[--1]-9>"}.items():
            self.advertise(kind, address)
        eventually(lambda: self.pool.run("condor_status", "-af", "Machine").count("elsewhere") == 3)
        clusters = {kind: self.pool.submit(1, kind.lower(), f'requirements = TARGET.Kind == "{kind}"')
                    for kind in ("IPv4", "IPv6", "both")}
        for kind in clusters.keys() - {unreachable}:
            eventually(lambda: f" {kind}@elsewhere" in self.pool.log("MatchLog"), f"a match to the {kind} slot")
        eventually(lambda: "no match found" in self.rejection(clusters[unreachable]))
        self.assertNotIn(f"{unreachable}@elsewhere", self.pool.log("MatchLog"))
        return clusters[unreachable]

    def rejection(self, cluster):
        return self.pool.run("condor_q", cluster, "-af", "LastRejMatchReason")

    def haggle(self, command, cluster):
        return self.pool.run("haggle", command, f"{cluster}.0", "--pool",
                             self.pool.run("condor_config_val", "COLLECTOR_HOST").strip())

    def test_htcondor_as_the_control(self):
        cluster = self.check(f"NEGOTIATOR = {PEER}/bin/condor_negotiator\nNEGOTIATOR_ARGS =\n", "IPv6")
        self.assertIn("HaggleHasIPv6", self.haggle("why", cluster))

    def test_a_schedd_with_only_ipv4(self):
        cluster = self.check("", "IPv6")
        eventually(lambda: "1 slot has only IPv6, which the schedd lacks" in self.rejection(cluster))

    def test_a_pool_with_only_ipv6(self):
        try:
            socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        except OSError:
            self.skipTest("this machine has no IPv6")
        cluster = self.check(ONLY_IPV6, "IPv4")
        eventually(lambda: "1 slot has only IPv4, which the schedd lacks" in self.rejection(cluster))
        self.assertIn("HaggleHasIPv6", self.haggle("why", cluster))
        held = self.pool.submit(1, "ann", "hold = true")
        self.assertIn("slot1@", self.haggle("rank", held))
        self.pool.await_completion(self.pool.submit(1, "ann", "requirements = TARGET.Kind is undefined"), 1)


if __name__ == "__main__":
    unittest.main(buffer=True, verbosity=2)
