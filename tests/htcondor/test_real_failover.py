"""Two central managers under condor_had and condor_replication. The active one is killed."""

import contextlib
import os
import socket
import unittest

from real_pool import RealPool, eventually, peer_version

ANN = "ann@example.org"
FAILOVER = """
DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR HAD REPLICATION
HAD_USE_REPLICATION = true
MASTER_NEGOTIATOR_CONTROLLER = HAD
STATE_FILE = $(SPOOL)/Accountantnew.log
HAD_CONTROLLEE = NEGOTIATOR
HAD_USE_PRIMARY = true
HAD_CONNECTION_TIMEOUT = 1
REPLICATION_INTERVAL = 1
NEGOTIATOR_MIN_INTERVAL = 1
PRIORITY_HALFLIFE = 10000000
"""
# Two of these that start a handshake with each other in the same second both wait until they time out.
for daemon in "HAD", "REPLICATION", "TRANSFERER", "MASTER":
    FAILOVER += "".join(f"{daemon}.SEC_DEFAULT_{feature} = OPTIONAL\n"
                        for feature in ("AUTHENTICATION", "ENCRYPTION", "INTEGRITY"))
    FAILOVER += f"{daemon}.ALLOW_DAEMON = 127.0.0.1\n{daemon}.ALLOW_ADMINISTRATOR = 127.0.0.1\n"
for daemon in "HAD", "REPLICATION":
    FAILOVER += f"{daemon}.SEC_CLIENT_NEGOTIATION = NEVER\n{daemon}.SEC_USE_FAMILY_SESSION = false\n"


def free_addresses(count):
    with contextlib.ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{probe.getsockname()[1]}" for probe in probes]


class Failover(unittest.TestCase):
    def boot(self, primary_program):
        """The standby is Haggle, and its machine also runs the jobs."""
        self.primary = RealPool(FAILOVER, control=primary_program != "haggle")
        self.standby = RealPool(FAILOVER + "DAEMON_LIST = $(DAEMON_LIST) SCHEDD STARTD\n")
        managers, addresses = (self.primary, self.standby), free_addresses(4)
        for manager, other, had, replication in zip(managers, reversed(managers), addresses[:2], addresses[2:]):
            self.addCleanup(manager.close)
            manager.write("config.d/65-addresses", f"""
COLLECTOR_HOST = {manager.address}, {other.address}
HAD_LIST = {", ".join(addresses[:2])}
REPLICATION_LIST = {", ".join(addresses[2:])}
HAD_ARGS = -f -p {had.split(":")[1]}
REPLICATION_ARGS = -p {replication.split(":")[1]}
""")
        for manager in managers:
            manager.master = manager.start("condor_master", "-f")
        self.await_active(self.primary)

    def await_active(self, manager):
        port = manager.address.split(":")[1]
        eventually(lambda: f":{port}?" in self.standby.run("condor_status", "-pool", self.standby.address,
                                                           "-negotiator", "-af", "MyAddress")
                   and self.userprio("-negotiator", "-allusers"), "a negotiator to take over")

    def userprio(self, *arguments):
        return self.standby.run("condor_userprio", "-pool", self.standby.address, *arguments)

    def figures(self, *names):
        shown = self.userprio("-negotiator", "-allusers", "-constraint", f'Name == "{ANN}"', "-af", *names)
        return [float(word) for word in shown.split()]

    def assert_figures(self, names, expected):
        for name, wanted, found in zip(names, expected, self.figures(*names), strict=True):
            self.assertAlmostEqual(found, wanted, delta=0.001, msg=name)

    def check_takeover(self):
        self.standby.await_completion(eventually(lambda: self.standby.submit(1, "ann", seconds=3)), 1)
        eventually(lambda: self.figures("WeightedAccumulatedUsage")[0] > 0 == self.figures("ResourcesUsed")[0])
        names = ["PriorityFactor", "Ceiling", "Floor", "WeightedAccumulatedUsage", "BeginUsageTime"]
        for option, value in ("-setfactor", 42), ("-setprio", 50), ("-setceiling", 9), ("-setfloor", 2):
            self.userprio(option, ANN, value)
        eventually(lambda: self.figures(*names[:3]) == [42, 9, 2])
        if peer_version() >= (25, 14):
            self.userprio("-setceiling", ANN, 5, "-duration", 1000)
            names += ["CeilingLeaseExpiration", "CeilingPreLeaseValue"]
        before = self.figures(*names)
        # The replicas go by the second in which the file last changed, so one edit may wait for the next.
        eventually(lambda: self.userprio("-setfloor", "last@example.org", 1)
                   and "last@" in (self.standby.folder / "spool/Accountantnew.log").read_text(), "the replica")

        self.primary.kill_all()
        self.await_active(self.standby)
        self.assert_figures(names, before)
        self.assertAlmostEqual(self.figures("Priority")[0], 42 * 50, delta=1)
        self.standby.await_completion(self.standby.submit(1, "bob"), 1)
        return names, before

    def test_haggle_takes_over_from_haggle(self):
        self.boot("haggle")
        self.check_takeover()

    def test_haggle_takes_over_from_htcondor_and_hands_back(self):
        self.boot("condor_negotiator")
        names, before = self.check_takeover()
        self.userprio("-setfactor", ANN, 43)
        self.primary.start("condor_master", "-f")
        self.await_active(self.primary)
        self.assert_figures(names, [43, *before[1:]])
        haggle = self.standby.pid_of("haggle")
        eventually(lambda: not os.path.exists(f"/proc/{haggle}"), "the standby to stop its negotiator")


if __name__ == "__main__":
    unittest.main(verbosity=2)
