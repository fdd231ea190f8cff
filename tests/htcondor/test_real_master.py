"""Haggle as a daemon of HTCondor's real master, alone and beside others. `make check-htcondor` runs this."""

import os
import re
import socket
import unittest

from real_pool import PEER, RealPool, eventually

# As sites write it.
SECOND = """
NEGOTIATOR_BIG = $(NEGOTIATOR)
NEGOTIATOR_BIG_ARGS = -f -local-name NEGOTIATOR_BIG -sock negotiator_big
NEGOTIATOR_BIG.NEGOTIATOR_NAME = "NEGOTIATOR_BIG"
NEGOTIATOR_BIG.NEGOTIATOR_LOG = $(LOG)/Negotiator_BIG.Log
NEGOTIATOR_BIG.SPOOL = $(SPOOL)/negotiator_big
DAEMON_LIST = $(DAEMON_LIST), NEGOTIATOR_BIG
DC_DAEMON_LIST =+ NEGOTIATOR_BIG
NEGOTIATOR_SLOT_CONSTRAINT = SlotID == 1
NEGOTIATOR_BIG.NEGOTIATOR_SLOT_CONSTRAINT = SlotID == 2
NEGOTIATOR_BIG.DEFAULT_PRIO_FACTOR = 77
NUM_SLOTS = 2
NUM_SLOTS_TYPE_1 = 2
SLOT_TYPE_1 = cpus=1
SLOT_TYPE_1_PARTITIONABLE = false
"""
# Release 0.1.0 had the master take Haggle for a program that is none of HTCondor's.
RELEASED_SWITCH = "DC_DAEMON_LIST = MASTER STARTD SCHEDD COLLECTOR SHARED_PORT\n"
CONTROL = f"NEGOTIATOR = {PEER}/bin/condor_negotiator\nNEGOTIATOR_ARGS =\n"
MONITORED = ["DaemonCoreDutyCycle", "RecentDaemonCoreDutyCycle", *("MonitorSelf" + name for name in (
    "Age", "CPUUsage", "ImageSize", "RegisteredSocketCount", "ResidentSetSize", "SecuritySessions", "Time"))]


class MasterTest(unittest.TestCase):
    settings = ""

    @classmethod
    def setUpClass(cls):
        cls.pool = RealPool(cls.settings)
        cls.addClassCleanup(cls.pool.close)
        # HTCondor's second negotiator needs its folder made for it.
        if CONTROL in cls.settings:
            cls.pool.write("spool/negotiator_big/made", "")
        cls.pool.boot()

    def tearDown(self):
        # unittest shows this only for a test that fails.
        print(self.pool.log()[-1000:], self.pool.log("MasterLog")[-1000:])

    def negotiators(self, *attributes):
        lines = self.pool.run("condor_status", "-negotiator", "-af", *attributes).splitlines()
        return [line.split() for line in lines]

    def daemons(self):
        """What the master says of them."""
        return dict(re.findall(r'(?m)^(\w+) = "?(.*?)"?$', self.pool.run("condor_who", "-quick")))

    def await_life(self, name="NEGOTIATOR", after=None):
        """Gives the process id."""
        def look():
            shown = self.daemons()
            return shown.get(name) == "Alive" and shown[f"{name}_PID"] != after and shown[f"{name}_PID"]

        return eventually(look, f"{name} to be alive")


class Commands:
    """What HTCondor's own negotiator does too."""

    def test_the_master_calls_the_pool_ready(self):
        self.await_life()
        eventually(lambda: self.daemons()["IsReady"] == "true")

    def test_the_ad_has_the_figures_of_the_process(self):
        figures = dict(zip(MONITORED, map(float, eventually(lambda: self.negotiators(*MONITORED))[0])))
        self.assertLessEqual(figures["DaemonCoreDutyCycle"], 1)
        self.assertGreaterEqual(min(figures.values()), 0)
        eventually(lambda: 1000 < int(self.negotiators("MonitorSelfResidentSetSize")[0][0]) < 2000000)

    def fetch(self, log, **options):
        address = eventually(lambda: self.negotiators("MyAddress"))[0][0]
        return self.pool.run("condor_fetchlog", "-negotiator", address, log, **options)

    def test_logs_are_fetched(self):
        self.assertIn(self.pool.log()[:200], eventually(lambda: self.fetch("NEGOTIATOR")))
        for size in 0, 1, 65536, 300001:
            text = ("0123456789" * size)[:size]
            self.pool.write("log/NegotiatorLog.kept", text)
            self.assertTrue(self.fetch("NEGOTIATOR.kept") == text, size)
        self.assertIn("unable to access", self.fetch("NEGOTIATOR.absent", fails=True))
        self.fetch("NONSENSE", fails=True)


class Restarts:
    def test_restart_and_off(self):
        for manner in "-graceful", "-fast", "-peaceful":
            before = self.await_life()
            # Its ad must be the present one.
            eventually(lambda: self.pool.run("condor_userprio", "-negotiator") is not None)
            self.pool.run("condor_restart", manner, "-daemon", "negotiator")
            self.await_life(after=before)
        pid = self.await_life()
        self.pool.run("condor_off", "-daemon", "negotiator")
        eventually(lambda: not os.path.exists(f"/proc/{pid}") and not self.negotiators("Name"))
        self.pool.run("condor_on", "-daemon", "negotiator")
        self.await_life(after=pid)
        eventually(lambda: self.negotiators("Name"))


class Shipped(Commands, Restarts, MasterTest):
    settings = "NEGOTIATOR.DENY_ADMINISTRATOR = guest@*\n"

    def test_only_logs_are_fetched_and_only_by_administrators(self):
        self.pool.write("log/NegotiatorLog.d/file", "")
        for name in "JOB_QUEUE", "HISTORY", "NEGOTIATOR.d", "NEGOTIATOR.d/../../config":
            self.assertIn("Couldn't fetch", self.fetch(name, fails=True))
        token = self.pool.write("guest/token", self.pool.run("condor_token_create", "-identity", "guest@example.org"))
        guest = {"SEC_TOKEN_DIRECTORY": token.parent, "SEC_CLIENT_AUTHENTICATION_METHODS": "IDTOKENS"}
        pid = self.await_life()
        self.fetch("NEGOTIATOR", fails=True, **guest)
        self.pool.run("condor_restart", "-daemon", "negotiator", fails=True, **guest)
        for command in 60013, 60005:
            eventually(lambda: re.search(f"guest@example.org.*command {command} is refused", self.pool.log()))
        self.assertEqual(self.await_life(), pid)

    def test_the_duty_cycle_is_the_share_of_time_in_cycles(self):
        eventually(lambda: 0 < float(self.negotiators("DaemonCoreDutyCycle")[0][0]) < 0.5)
        self.assertEqual(self.daemons()["NEGOTIATOR_State"], "Ready")

    def test_the_arguments_of_htcondors_daemons(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        logs = self.pool.write("elsewhere/made", "").parent
        for arguments, address in (["-p", port], f":{port}?"), (["-sock", "by_hand"], "sock=by_hand>"):
            process = self.pool.start("haggle", *map(str, [
                "-f", "-q", "-local-name", "X", "-n", "third", "-c", self.pool.folder / "config", "-l", logs, "-a", "x",
                "-pidfile", logs / "pid", "-r", 10, *arguments]))
            eventually(lambda: any(name.startswith("third@") and address in shown
                                   for name, shown in self.negotiators("Name", "MyAddress")))
            self.assertEqual((logs / "pid").read_text(), f"{process.pid}\n")
            self.assertIn("is the negotiator third@", (logs / "NegotiatorLog.x").read_text())
            process.terminate()
            self.assertEqual(process.wait(), 0)
            self.assertFalse((logs / "pid").exists())
            eventually(lambda: len(self.negotiators("Name")) == 1)


class Released(Commands, MasterTest):
    settings = RELEASED_SWITCH + """
        SEC_ENABLE_MATCH_PASSWORD_AUTHENTICATION = false
        MASTER.DENY_DAEMON = $(POOL_USER)@*
    """


class PlainAndUnshared(Commands, MasterTest):
    settings = """
        USE_SHARED_PORT = false
        SEC_USE_FAMILY_SESSION = false
        SEC_DEFAULT_NEGOTIATION = OPTIONAL
        SEC_DEFAULT_AUTHENTICATION = OPTIONAL
        SEC_DEFAULT_ENCRYPTION = OPTIONAL
        SEC_DEFAULT_INTEGRITY = OPTIONAL
        ALLOW_ADMINISTRATOR = *
        ALLOW_DAEMON = *
        ALLOW_WRITE = *
    """


class Control(Commands, MasterTest):
    settings = CONTROL


class SeveralNegotiators:
    def haggle(self, *arguments, **options):
        return self.pool.run("haggle", *arguments, "--pool", self.pool.address, **options)

    def test_each_matches_its_own_slots_and_reports_can_choose(self):
        eventually(lambda: any("sock=negotiator_big" in address for address, in self.negotiators("MyAddress")))
        self.await_life("NEGOTIATOR_BIG")
        for slot in 1, 2:
            self.pool.await_completion(self.pool.submit(1, f"user{slot}", f"requirements = TARGET.SlotID == {slot}"), 1)
        main, = (name for name, in self.negotiators("Name") if "BIG" not in name)
        for choice, slot, factor in (main, 1, 1000), ("negotiator_big", 2, 77):
            chosen = "--pool-negotiator", choice
            self.assertIn(f"SlotID == {slot}", self.haggle("config", "NEGOTIATOR_SLOT_CONSTRAINT", *chosen))
            self.assertEqual(float(self.haggle("userprio", "-allusers", "-af", "PriorityFactor", "-constraint",
                                               f'Name == "user{slot}@example.org"', *chosen)), factor)
        # Only a failure shows what went to standard error.
        self.assertRegex(self.haggle("why", "99.0", fails=True), "has 2 negotiators; this is the view of .* can choose")
        self.assertRegex(self.haggle("why", "99.0", "--pool-negotiator", "NEGOTIATOR_BIG", fails=True),
                         'view of the negotiator "?NEGOTIATOR_BIG')
        self.assertRegex(self.haggle("quota", "--pool-negotiator", "BIG", fails=True), "the pool has .*NEGOTIATOR_BIG")


class SeveralControls(SeveralNegotiators, MasterTest):
    settings = CONTROL + SECOND


class SeveralHaggles(SeveralNegotiators, MasterTest):
    settings = SECOND

    def test_the_name_has_no_quotes_and_the_accounts_a_folder(self):
        eventually(lambda: any(name.startswith("NEGOTIATOR_BIG@") for name, in self.negotiators("Name")))
        self.assertTrue(list(self.pool.folder.glob("spool/negotiator_big/*")))
        self.assertNotIn("warning", self.pool.log("Negotiator_BIG.Log"))
        self.assertIn("SlotID == 1", self.haggle("config", "NEGOTIATOR_SLOT_CONSTRAINT"))


if __name__ == "__main__":
    unittest.main(buffer=True, verbosity=2)
