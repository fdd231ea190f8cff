"""Where `haggle htcondor` keeps its accounts, with and without a standby, and what it reads from there."""

import base64
import os
import re
import shutil
import signal
import subprocess
import time
import unittest

from harness import HAGGLE
from mock_pool import ANN, BOB, NegotiatorTest, request

STANDBY = "HAD_USE_REPLICATION = true", "MASTER_NEGOTIATOR_CONTROLLER = HAD"
# As release 0.1.0 writes it.
RELEASED = """{
[ AccumulatedUsage = 0.0; BeginUsageTime = 0; Ceiling = 9; Floor = 0; IsAccountingGroup = false; LastUpdate = NOW; \
LastUsageTime = 0; MyType = "Accounting"; Name = "ann@example.org"; Priority = 5.000000000000000E+02; \
PriorityFactor = 4.000000000000000E+01; RealPriority = 1.250000000000000E+01; ResourcesUsed = 0; \
WeightedAccumulatedUsage = 7.200000000000000E+03; WeightedResourcesUsed = 0.0 ]
,
[ AccumulatedUsage = 0.0; BeginUsageTime = NOW; Ceiling = -1; Floor = 0; IsAccountingGroup = false; LastUpdate = NOW; \
LastUsageTime = NOW; MyType = "Accounting"; Name = "bob smith@example.org"; Priority = 5.000000000000000E+02; \
PriorityFactor = 1.000000000000000E+03; PriorityFactorIsDefault = true; RealPriority = 5.000000000000000E-01; \
ResourcesUsed = 1; WeightedAccumulatedUsage = 0.0; WeightedResourcesUsed = 1.000000000000000E+00 ]
,
[ Charge = 1; Cost = 1; Digest = "11f6f9df2f8857dc1284d13327764a7419d3c3728a4749b5d04b40c51f7c992d"; Heard = NOW; \
Limits = ""; MyType = "Handout"; Slot = "a"; Submitter = "bob smith@example.org"; Time = NOW ]
}
"""


class AccountFiles(NegotiatorTest):
    def setUp(self):
        super().setUp()
        self.own, self.replica = self.folder / "Accountant.log", self.folder / "Accountantnew.log"
        self.configure(*STANDBY)

    def store_released(self, age=0, factor=4):
        text = RELEASED.replace("NOW", str(int(time.time()) - age)).replace("Factor = 4.", f"Factor = {factor}.")
        os.utime(self.write(self.own.name, text), (time.time() - age,) * 2)

    def start_and_kill(self, *arguments):
        self.start(*arguments)
        self.stop(signal.SIGKILL)

    def factor(self):
        exported = self.haggle("htcondor", "--export-accounts", "-").stdout
        return float(re.search(r"Customer.ann@example.org PriorityFactor (\S+)", exported)[1])

    def enclosed(self):
        return b"".join(map(base64.b64decode, re.findall(r'Haggle Text "(.*)"', self.replica.read_text()))).decode()

    def test_without_a_standby_htcondors_file_is_left_alone(self):
        self.configure()
        self.store_released()
        self.start_and_kill()
        self.assertEqual((self.factor(), self.own.exists(), self.replica.exists()), (40, True, False))

    def test_the_last_releases_accounts_reach_the_standby(self):
        self.store_released()
        self.write(self.replica.name, "")
        self.start_and_kill()
        self.assertFalse(self.own.exists())
        self.assertEqual(self.replica.stat().st_mode & 0o777, 0o600)
        self.assertRegex(self.haggle("userprio", "--userprio", self.replica, "-allusers").stdout, r"ann@.* 40\.00")

        # The standby has older accounts of its own, and gets nothing but the replica.
        self.store_released(age=1000, factor=2)
        self.start_and_kill()
        self.assertEqual(self.factor(), 40)
        for kept in "bob smith@example.org", "PriorityFactorIsDefault":
            self.assertIn(kept, self.enclosed())

        self.configure()
        self.start_and_kill()
        self.assertIn("bob smith@example.org", self.own.read_text())

    def test_the_standby_does_not_issue_a_claim_id_again(self):
        self.add_slot("a")
        first = self.add_schedd({ANN: [request(1)]})
        self.start()
        self.matches(first, 1)
        self.stop(signal.SIGKILL)
        (self.folder / "standby").mkdir()
        shutil.copy(self.replica, self.folder / "standby")
        self.configure(*STANDBY, "SPOOL = $(LOG)/standby")
        self.add_slot("b")
        second = self.add_schedd({BOB: [request(1, 2)]})
        self.start()
        self.assertEqual([claim for _, claim, _ in self.matches(second, 1)], ["b#0#SECRET"])
        self.assertEqual(float(self.account(ANN)["WeightedResourcesUsed"]), 1)

    def test_many_accounts_come_back_whole(self):
        self.write(self.own.name, "".join(f'[ Name = "user {n}@x"; PriorityFactor = {n + 1} ]\n' for n in range(999)))
        self.start_and_kill()
        self.start_and_kill()
        found = re.findall(r'Name = "user (\d+)@x".*? PriorityFactor = ([^;]+)', self.enclosed())
        self.assertEqual({int(n): float(factor) for n, factor in found}, {n: n + 1 for n in range(999)})

    def test_a_change_to_the_log_counts_and_not_the_enclosure(self):
        self.store_released()
        self.start_and_kill()
        text = self.replica.read_text()
        for changed in text + "103 Customer.ann@example.org PriorityFactor 7\n", \
                re.sub(r"(ann@example.org PriorityFactor) \S+", r"\1 7", text):
            self.replica.write_text(changed)
            self.assertEqual(self.factor(), 7)

    def test_a_damaged_replica_stops_the_start_and_stays(self):
        self.store_released(age=1000)
        damaged = "101 Customer.a * *\n103 Customer.a Priority (\n101 x * *\n"
        self.write(self.replica.name, damaged)
        self.assertRegex(self.haggle("htcondor", status=1).stderr, r"Accountantnew.log:2")
        self.assertEqual(self.replica.read_text(), damaged)

    def test_a_further_negotiator_writes_only_a_log_of_its_own(self):
        self.start_and_kill("-local-name", "second")
        self.assertFalse(self.replica.exists())
        (self.folder / "second").mkdir()
        self.configure(*STANDBY, "SECOND.SPOOL = $(LOG)/second")
        self.start_and_kill("-local-name", "second")
        self.assertEqual(os.listdir(self.folder / "second"), ["Accountantnew.log"])

    def test_a_further_negotiator_keeps_its_accounts_while_the_first_writes_the_log(self):
        self.store_released(age=1000, factor=2)
        second = self.own.rename(self.folder / "job_queue.log.accounts-second")
        self.store_released()
        self.start_and_kill()
        self.start_and_kill("-local-name", "second")
        self.assertIn("PriorityFactor = 2.0", second.read_text())

    def test_a_file_that_the_pool_chose_stays_in_use(self):
        for line in "STATE_FILE = $(SPOOL)/Accountant.log", "NEGOTIATOR_ACCOUNTS_FILE = $(SPOOL)/Accountant.log":
            self.configure(*STANDBY, line)
            self.start_and_kill()
            self.assertEqual((self.own.exists(), self.replica.exists()), (True, False))

    @unittest.skipUnless(os.getuid() == 0 and shutil.which("setpriv"), "only root gives a file away")
    def test_export_says_why_it_cannot_hand_the_file_over(self):
        self.store_released()
        (self.folder / "spool").mkdir()
        os.chown(self.folder / "spool", 1, 1)
        result = subprocess.run(["setpriv", "--bounding-set=-chown", HAGGLE, "htcondor", "--export-accounts",
                                 self.folder / "spool/log"], env=self.environment, capture_output=True, text=True)
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, "spool/log is written, but cannot be given to .*: Operation not permitted")


if __name__ == "__main__":
    unittest.main()
