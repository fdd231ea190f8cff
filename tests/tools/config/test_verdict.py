"""The last line of `haggle config check --htcondor` says whether the pool can switch."""

import json
import subprocess
import unittest

from harness import HAGGLE, SHARED, HaggleTest, needs_shared

CAN, CANNOT = "This pool can switch to Haggle.", "This pool cannot switch to Haggle as it is: "
REPLICATION = "HAD_USE_REPLICATION = true\nMASTER_NEGOTIATOR_CONTROLLER = HAD\nSPOOL = /spool\n"
REQUIRED = "SEC_DEFAULT_AUTHENTICATION = REQUIRED\n"


class Verdict(HaggleTest):
    def check(self, path, *options):
        result = subprocess.run([HAGGLE, "config", "check", "--config", path, *options], env=self.environment,
                                capture_output=True, text=True)
        self.assertIn(result.returncode, (0, 1), result.stderr)
        return result.stdout

    def verdict_on(self, path):
        line = self.check(path, "--htcondor").splitlines()[-1]
        report = json.loads(self.check(path, "--htcondor", "--json"))
        self.assertEqual((report["verdict"], report["can_switch"]), (line, line.startswith(CAN)))
        return line

    def verdict(self, text):
        return self.verdict_on(self.write("config", text))

    def failover(self, text):
        report = json.loads(self.check(self.write("config", text), "--htcondor", "--json"))
        return [(each["severity"], each["problem"]) for each in report["findings"] if each["kind"] == "failover"]

    def test_what_is_no_worse_than_under_htcondor_is_no_reason(self):
        for text in "", "NEGOTIATOR_NUM_THREADS = 4", "GROUP_NAMES = a", "PRIORITY_HALFLIVE = 5", REPLICATION, \
                "NEGOTIATOR.SECOND.NEGOTIATOR_LOG = log", "CCB_ADDRESS = cm", "STARTD.OUTBOUND_CCB_ADDRESS = cm", \
                "USE_SHARED_PORT = false\nSCHEDD.CCB_ADDRESS = cm", "NEVER_USE_KILL_FOR_DC_SIGNALS = false", \
                "OUTBOUND_CCB_ADDRESS = cm\nNEGOTIATOR.OUTBOUND_CCB_ADDRESS =", \
                REQUIRED + "SEC_DEFAULT_AUTHENTICATION_METHODS = FS, idtokens":
            with self.subTest(text):
                self.assertEqual(self.verdict(text), CAN)

    def test_what_stops_the_switch_is_named(self):
        for text, reason in [
            (REQUIRED + "SEC_DEFAULT_AUTHENTICATION_METHODS = GSI", "GSI"),
            (REQUIRED + "SEC_ADMINISTRATOR_AUTHENTICATION_METHODS = GSI", "ADMINISTRATOR.*GSI"),
            ("SEC_DEFAULT_ENCRYPTION = REQUIRED\nSEC_DEFAULT_CRYPTO_METHODS = BLOWFISH", "AES"),
            ("use POLICY : Pack", "Pack"),
            ("OUTBOUND_CCB_ADDRESS = cm", "not follow OUTBOUND_CCB_ADDRESS"),
            ("USE_OUTBOUND_CCB = true", "not follow USE_OUTBOUND_CCB"),
            ("NEVER_USE_KILL_FOR_DC_SIGNALS = true", "not follow NEVER_USE_KILL"),
            ("MASTER.NEVER_USE_KILL_FOR_DC_SIGNALS = true", "not follow MASTER.NEVER_USE_KILL"),
            ("PRIORITY_HALFLIFE = 1 +\nNEGOTIATOR_PRE_JOB_RANK = (", r"PRIORITY_HALFLIFE.*\(and 1 more above\)\.$"),
            ("REMOVE_SIGNIFICANT_ATTRIBUTES_REGEX = (", "REMOVE_SIGNIFICANT_ATTRIBUTES_REGEX"),
            (REPLICATION + "NEGOTIATOR_ACCOUNTS_FILE = /accounts", "copies /spool/Accountantnew.log.* /accounts"),
        ]:
            with self.subTest(text):
                self.assertRegex(self.verdict(text), f"^{CANNOT}.*{reason}")

    def test_reservations_follow_a_yes(self):
        for text, reservation in [
            ("NEGOTIATOR_CROSS_SLOT_PRIOS = true", "matches may change.*NEGOTIATOR_CROSS_SLOT_PRIOS"),
            ("SEC_DEFAULT_AUTHENTICATION_METHODS = FS, GSI, NTSSPI", "GSI: Haggle lacks.*NTSSPI"),
            ("USE_SHARED_PORT = false\nCCB_ADDRESS = cm", "no peer depends.*not follow CCB_ADDRESS"),
            ("LOCAL_CONFIG_FILE = /nonexistent/local", "Not all of its configuration was read"),
        ]:
            with self.subTest(text):
                self.assertRegex(self.verdict(text), f"^{CAN} .*{reservation}")

    def test_further_negotiators_count_too(self):
        further = "BIG = $(NEGOTIATOR)\nDAEMON_LIST = MASTER NEGOTIATOR BIG\nGROUP_NAMES = a\nGROUP_QUOTA_a = 1\n"
        self.assertEqual(self.verdict(further + "BIG.GROUP_NAMES ="), CAN)
        for text, verdict in [
            ("BIG.PREEMPTION_RANK = (", CANNOT + "for the negotiator BIG, PREEMPTION_RANK"),
            ("BIG_ARGS = -f -local-name large\nLARGE.NEGOTIATOR_DEPTH_FIRST = true",
             "may change: for the negotiator large"),
        ]:
            with self.subTest(text):
                self.assertIn(verdict, self.verdict(further + text))
        self.assertNotIn("more above", self.verdict(further + "PREEMPTION_RANK = ("))

    def test_only_an_htcondor_pool_gets_one(self):
        self.assertNotIn("switch", self.check(self.write("config", REPLICATION)))

    def test_failover_says_where_a_standby_gets_the_accounts(self):
        self.assertEqual(self.failover("SPOOL = /spool"), [])
        for text, expected in [
            (REPLICATION, "gets the accounts from /spool/Accountantnew.log"),
            (REPLICATION + "STATE_FILE = /spool//Accountant.log", "gets the accounts from /spool/Accountant.log"),
            (REPLICATION + "REPLICATION.STATE_FILE = /other", "does not copy"),
            (REPLICATION + "NEGOTIATOR_STATE_FILE = /a\nACCOUNTANT_DATABASE_FILE = /a", "gets the accounts from /a,"),
            ("SPOOL = /spool\nMASTER_HA_LIST = SCHEDD, negotiator", "does not copy"),
        ]:
            with self.subTest(text):
                ((severity, problem),) = self.failover(text)
                self.assertEqual(severity, "note")
                self.assertIn(expected, problem)

    @needs_shared
    def test_each_real_site_can_switch(self):
        paths = sorted((SHARED / "real/config").iterdir())
        self.assertTrue(paths)
        for path in paths:
            with self.subTest(path.name):
                self.assertTrue((line := self.verdict_on(path)).startswith(CAN), line)


if __name__ == "__main__":
    unittest.main()
