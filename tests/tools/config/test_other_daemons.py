"""A configuration that HTCondor's daemons were meant to read, or must read too."""

import json
import os
import re
import subprocess
import unittest
from pathlib import Path

from harness import HAGGLE, HaggleTest
from pool import PoolTest, ad

CONFIG_VAL = Path(os.environ.get("HAGGLE_PEER", "/nonexistent")) / "bin/condor_config_val"

UNFOLLOWED = [
    "SYSTEM_ON_EXIT_HOLD = ExitCode != 0",
    "SUBMIT_REQUEST_MISSING_UNITS = error",
    "JOB_TRANSFORM_NAMES = group",
    "START_VANILLA_UNIVERSE = false",
    "max_jobs_submitted = 10",
    "SCHEDD.MAX_JOBS_PER_OWNER = 5",
    "STARTD.START = false",
    "PREEMPT = KeyboardIdle < 60",
    "SUSPEND = $(KeyboardBusy)",
    "KILL = true",
    "WANT_VACATE = false",
    "WANT_HOLD = true",
    "CLAIM_WORKLIFE = 1200",
    "SLOT_TYPE_1 = cpus=2",
    "NUM_SLOTS_TYPE_1 = 4",
    "SLOT1_START = false",
    "CGROUP_LOW_MEMORY_LIMIT = 5",
    "MACHINE_RESOURCE_INVENTORY_GPUs = /bin/discover",
    "STARTD_CRON_JOBLIST = health",
    "use POLICY : Hold_If_Memory_Exceeded",
    "use POLICY : UWCS_Desktop",
    "use FEATURE : StaticSlots",
]
FOLLOWED = "MAX_JOBS_PER_OWNER = 5\nMAXJOBRETIREMENTTIME = 9\nMACHINE_RESOURCE_Tokens = 2\nuse ROLE : Submit\n"
FOLLOWED += "MAX_JOBS_RUNNING = 5\nSYSTEM_PERIODIC_REMOVE = JobStatus == 5\n"

# HTCondor refuses each, and Haggle reads it.
HAGGLE_ONLY = [
    "use POLICY : Pack",
    "use POLICY : Always_Run_Jobs, GPU_Machines_Last",
    "use POLICY : Pakc",
    "use NOTHING : Known",
    "if 2 > 1\nendif",
    "if (true)\nendif",
    "if version >= 8\nendif",
    "if defined a b\nendif",
    "if defined use POLICY : Pack\nendif",
    "A-B = 1",
    "A\xa0= 1",
    "A@=end\n1\n@end",
    "[a] b",
    "\ufeffA = 1",
    "include : beside",
    "A = 1".encode("utf-16"),
]
COMMON = [
    "use POLICY : Desktop\nuse FEATURE : GPUs\nuse ROLE : Personal",
    "if defined use POLICY:Pack\nuse POLICY : Pack\nendif",
    "X = 2 > 1\nif $INT(X)\nelif ! defined Y\nelif version >= 9.0\nelif $(Z)\nendif",
    "[heading]\nA @=end\n1\n@end\r\nB : 1",
    "include : $(CONFIG_ROOT)/beside",
]


class Check(HaggleTest):
    def findings(self, text, *arguments):
        self.write("etc/beside", "B = 1\n")
        self.write("etc/config", text + (b"" if isinstance(text, bytes) else "\n"))
        command = [HAGGLE, "config", "check", "-json", "--config", "etc/config", *arguments]
        result = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        return [finding for finding in json.loads(result.stdout)["findings"] if finding["line"] > 0]

    def kinds(self, *arguments):
        return [(finding["line"], finding["severity"], finding["kind"]) for finding in self.findings(*arguments)]

    def htcondor_reads_it(self):
        environment = {"CONDOR_CONFIG": str(self.folder / "etc/config")}
        result = subprocess.run([CONFIG_VAL, "HOUR"], cwd=self.folder, env=environment, capture_output=True)
        return result.returncode == 0

    def test_policy_that_the_live_pool_lacks(self):
        for line in UNFOLLOWED:
            with self.subTest(line):
                self.assertIn((2, "note", "not-followed"), self.kinds("\n" + line))
                self.assertNotIn("not-followed", str(self.kinds(line, "--htcondor")))
        self.assertEqual(self.kinds(FOLLOWED), [])
        self.assertEqual(self.kinds("PREEMPT = false"), [(1, "note", "not-followed")])

    def test_what_only_haggle_reads(self):
        for text in HAGGLE_ONLY + COMMON:
            with self.subTest(text):
                errors = [line for line, severity, _ in self.kinds(text, "--htcondor") if severity == "error"]
                self.assertEqual(errors, [] if text in COMMON else [1])
                self.assertNotIn("haggle-only", str(self.kinds(text)))
                if CONFIG_VAL.exists():
                    self.assertEqual(self.htcondor_reads_it(), text in COMMON)
        self.assertEqual(self.kinds("A = 1", "--htcondor", "--set", "use POLICY : Pack"), [])

    def test_identities_that_the_negotiator_cannot_follow(self):
        self.write("etc/map", "SSL (.*) \\1\n")
        self.write("etc/bad-map", "\nSSL ( ann\n")
        for text, expected in [
            ("CERTIFICATE_MAPFILE = etc/map\nSEC_DEFAULT_AUTHENTICATION_METHODS = SSL, PASSWORD", []),
            ("CERTIFICATE_MAPFILE = etc/bad-map", [(1, "warning", "identity-map")]),
            ("CERTIFICATE_MAPFILE = etc/absent", [(1, "note", "identity-map")]),
            ("AUTH_SSL_ALLOW_CLIENT_PROXY = true\nUSE_VOMS_ATTRIBUTES = true", [(2, "warning", "security")]),
            ("use SECURITY : Strong\nSEC_DEFAULT_AUTHENTICATION_METHODS = KERBEROS, MUNGE", []),
            ("KERBEROS_MAP_FILE = etc/absent", [(1, "warning", "security")]),
            ("KERBEROS_MAP_FILE = etc/absent\nSEC_DEFAULT_AUTHENTICATION_METHODS = FS", []),
            ("KERBEROS_MAP_FILE = etc/bad-map", [(1, "note", "security")]),
            ("SEC_WRITE_AUTHENTICATION_METHODS = FS, SCITOKENS", [(1, "note", "security")]),
            ("USE_COLLECTOR_HOST_CNAME = false", [(1, "warning", "security")]),
        ]:
            with self.subTest(text):
                self.assertEqual(self.kinds(text, "--htcondor"), expected)
        self.assertIn("etc/bad-map:2:", str(self.findings("CERTIFICATE_MAPFILE = etc/bad-map", "--htcondor")))

    def test_advice_suits_htcondor(self):
        findings = self.findings("NEGOTIATOR_DEPTH_FIRST = true\nuse POLICY : Pakc", "--htcondor")
        remedies = [finding["remedy"] for finding in findings]
        self.assertEqual(len(remedies), 2)
        self.assertNotRegex(str(remedies), r"use POLICY|mean Pack")
        written_out = re.sub(r"(?m)^use .*", "", self.haggle("config", "--policies").stdout)
        self.assertNotIn("error", str(self.kinds(written_out, "--htcondor")))
        self.assertTrue(not CONFIG_VAL.exists() or self.htcondor_reads_it())

    def test_a_file_of_another_kind(self):
        for text, status, cause in [
            (ad(MyType='"Machine"', Cpus=4), 0, "a file of ads"),
            (ad(Owner='"ana"'), 0, "a file of ads"),
            ('[\n{\n"Name": "n"\n}\n]\n', 1, "a file of ads"),
            ("bash: condor_config_val: command not found\n", 0, "error message"),
            ("Name OpSys\nslot1 LINUX\n", 1, "a table"),
        ]:
            self.write("wrong", text)
            self.assertRegex(self.haggle("config", "--config", "wrong", status=status).stderr, f"wrong:.*{cause}")
        for text in "", 'Owner = "ana"\nSTARTD_ATTRS = Owner\n':
            self.write("right", text)
            self.assertEqual(self.haggle("config", "--config", "right").stderr, "")

    def test_text_that_is_not_what_it_seems(self):
        self.write("pasted", "GROUP_NAMES =\xa0a,\xa0b\n\xa0\n\xa0# c\n")
        self.assertEqual(self.haggle("config", "--config", "pasted", "--value").stdout, "a, b\n")
        self.write("typed", 'UID_DOMAIN = a # checked\nGROUP_NAMES = "a, b"\nMACHINE_RESOURCE_GPUs = "a, b"\n')
        said = self.haggle("config", "--config", "typed").stderr
        self.assertEqual(re.findall(r"typed:(\d): the (\S+)", said), [("1", "#"), ("2", "quotes")])


class Daemons(PoolTest):
    def test_the_server_names_it_at_the_start_and_at_each_reconfig(self):
        self.start_server("\nMAX_JOBS_SUBMITTED = 5\nSUSPEND = false\n")
        self.write("config", "PREEMPT = true\nuse POLICY : Limit_Job_Runtimes\n")
        self.haggle("reconfig")
        named = re.findall(r"config:(\d): the live pool does not follow (\w+)", self.log.read_text())
        self.assertEqual(named, [("2", "MAX_JOBS_SUBMITTED"), ("1", "PREEMPT"), ("2", "what")])

    def test_it_fails_the_check_of_a_live_pool_only(self):
        self.start_server("PREEMPT = true\n")
        self.assertRegex(self.haggle("config", "check", "--home", self.home, status=1).stdout, "warning: .*PREEMPT")
        self.assertRegex(self.haggle("config", "check", "--config", "config").stdout, "note: .*PREEMPT")

    def test_the_worker_names_it(self):
        self.start_server()
        self.write("own", 'WORKER_CGROUP = none\nSLOT_TYPE_1 = cpus=1\nSTARTD_ATTRS = MaxJobs\nMaxJobs = two\n')
        worker = self.start("worker", "--config", "own", stderr=subprocess.PIPE, text=True)
        self.assertIn("own:2: the live pool does not follow SLOT_TYPE_1", worker.stderr.readline())
        self.assertIn("MaxJobs = two is not a number", worker.stderr.readline())


if __name__ == "__main__":
    unittest.main()
