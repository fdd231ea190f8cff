"""Attributes of the wrong type, files of the wrong kind, and strings that are not UTF-8."""

import json
import re
import subprocess
import unittest
from xml.etree import ElementTree

from harness import HAGGLE, SHARED, SOURCE, HaggleTest, needs_shared
from pool import PoolTest, ad

SLOT = {
    "Name": '"slot1@n"',
    "State": '"Unclaimed"',
    "Requirements": "true",
    "PartitionableSlot": "true",
    "Cpus": 4,
    "Memory": 4096,
    "Licence": '"db"',
}
JOB = {"Owner": '"ana"', "ClusterId": 1, "ProcId": 0, "JobStatus": 1, "Requirements": "true"}
ACCOUNT = {"Name": '"ana@localhost"', "Priority": 500}
ENDED = JOB | {"JobStatus": 4, "QDate": 1700000000, "RemoteWallClockTime": 60}
MACHINES = ad(MyType='"MachineType"', Cpus=4)
STREAM = {"MyType": '"JobStream"', "Owner": '"ana"', "Count": 1, "RunTime": 60}

WRONG_IN_JOBS = [
    'AntiAffinity = "TARGET.ClusterId == MY.ClusterId"',
    "AntiAffinity = web",
    "ConcurrencyLimits = lic",
    "ConcurrencyLimits = (sw.matlab)",
    "ConcurrencyLimits = my-lic",
    'ConcurrencyLimits = {"a", "b"}',
    'ConcurrencyLimits = "a:two"',
    'ConcurrencyLimits = "a; b"',
    "ConcurrencyLimits = 2",
    "AccountingGroup = physics.ana",
    "GangKey = Machine",
    'GangSize = "4"',
    "OnePerMachine = yes",
    'CpuPlacement = "packed"',
    'AllowedExecuteDuration = "1h"',
    "RequestGPUs = one",
    "RequestMemory = -1",
    "RequestCpus = undefined",
    'RequestLicences = "2"',
    'Rank = ("Mips")',
    'KillSig = "SIGNONE"',
]
WRONG_IN_SLOTS = [
    "CpuTopology = {{0,1},{1,2}}",
    'CpuTopology = "{{0,1},{2,3}}"',
    "CpuTopology = {}",
    "CpuTopology = Threads",
    'MaxJobs = "2"',
    "MaxJobs = TotalCpu / 2",
    "PartitionableSlot = yes",
    "State = Owner",
    'State = "Onwer"',
    "RemoteUser = ben",
    'Tokens = "4"\nMachineResources = "Cpus Memory Tokens"',
    'ConsumptionCpus = "1"',
    "Start = no",
    "Cpus = undefined",
]
RIGHT_IN_JOBS = [
    "ConcurrencyLimits = Licence",
    'ConcurrencyLimits = strcat(TARGET.Licence, ":2")',
    'ConcurrencyLimits = "a.b:0.5, C :2 d"',
    "ConcurrencyLimits = undefined",
    'AccountingGroup = strcat("physics.", Owner)',
    'AccountingGroup = userMap("groups", Owner)',
    'GangName = Big =?= true ? "g" : undefined',
    "RequestCpus = Cpus",
    "RequestMemory = ifThenElse(MemoryUsage =!= undefined, MemoryUsage, 1)",
    'RequestedChroot = "el9"',
    "Rank = Mips",
    "OnePerMachine = 0",
]


class Files(HaggleTest):
    def setUp(self):
        super().setUp()
        self.write("slots", ad(**SLOT))
        self.write("jobs", ad(**JOB))
        self.write("accounts", ad(**ACCOUNT))

    def said(self, *arguments):
        """Standard error, whatever the status."""
        options = {"cwd": self.folder, "env": self.environment, "capture_output": True, "text": True}
        return subprocess.run([HAGGLE, *map(str, arguments)], **options).stderr

    def negotiate(self):
        return self.haggle("negotiate", "--slots", "slots", "--jobs", "jobs", "--userprio", "accounts").stderr


class WrongTypes(Files):
    def test_each_is_named_once_with_its_place_and_consequence(self):
        kinds = ("jobs", JOB, "job 1.0", WRONG_IN_JOBS), ("slots", SLOT, "slot slot1@n", WRONG_IN_SLOTS)
        for path, usual, subject, lines in kinds:
            for line in lines:
                with self.subTest(line):
                    self.write(path, "\n" + ad(**usual).strip() + f"\n{line}\n")
                    name = line.split()[0]
                    expected = rf"\Ahaggle: {path}:2: {subject}: {name} = .* is not .*, so .*\n\Z"
                    self.assertRegex(self.negotiate(), expected)
            self.write(path, ad(**usual))

    def test_right_ones_pass(self):
        for line in RIGHT_IN_JOBS:
            with self.subTest(line):
                self.write("jobs", ad(**JOB).strip() + f"\n{line}\n")
                self.assertEqual(self.negotiate(), "")

    def test_every_row_of_the_manual_is_checked(self):
        page = self.haggle("config", "--attribute-types").stdout
        self.assertEqual(page, (SOURCE / "docs/attributes.md").read_text())
        commands = [("status", "-long", "--slots"), ("q", "-long", "--jobs"), ("userprio", "--userprio")]
        for section, command in zip(page.split("\n## ")[1:], commands):
            names = re.findall(r"^\| `(\w+)`", section, re.MULTILINE)
            self.assertGreater(len(names), 10)
            self.write("odd", ad(**dict.fromkeys(names, "[a = 1]")))
            if command[0] == "userprio":
                names.remove("Name")
            self.assertLessEqual(set(names), set(re.findall(r": (\w+) = \[", self.said(*command, "odd"))))

    def test_repeats_are_one_line(self):
        jobs = (JOB | {"ProcId": i} | ({"ConcurrencyLimits": f"lic{i}"} if i % 3 else {}) for i in range(30000))
        self.write("jobs", "".join(ad(**job) for job in jobs))
        self.assertRegex(self.negotiate(), r"\Ahaggle: jobs:7: job 1.1: Conc.* \(20000 ads in all\)\n\Z")

    def test_every_command_that_reads_files(self):
        self.write("jobs", ad(**JOB, GangName="g") + ad(**ENDED | {"ProcId": 1}))
        both = ("--slots", "slots", "--jobs", "jobs")
        for command in ("q", "why", "rank 1.0", "quota", "rebalance", "reservations", "config check", "simulate"):
            with self.subTest(command):
                self.assertIn("jobs:1: job 1.0: GangName = g is not a string", self.said(*command.split(), *both))
        self.assertIn("GangName", self.said("history", "--file", "jobs"))

    def test_scenarios(self):
        drawn = STREAM | {"JobPrio": "int(Normal)", "RunTime": "Exponential"}
        self.write("scenario", ad(MyType='"MachineType"', Cpus="4 + Index", Name='strcat("r", Index)') + ad(**drawn))
        self.assertEqual(self.haggle("simulate", "--scenario", "scenario").stderr, "")
        self.write("scenario", ad(MyType='"MachineType"', Name="node", MaxJobs="two") + ad(**STREAM, GangName="g"))
        said = self.haggle("simulate", "--scenario", "scenario").stderr
        found = re.findall(r"scenario:(\d+): .*?(\w+) = ", said)
        self.assertEqual(found, [("1", "Name"), ("1", "MaxJobs"), ("5", "GangName")])

    @needs_shared
    def test_real_ads_pass(self):
        for command, option, folder in ("status", "--slots", "slots"), ("q", "--jobs", "jobs"):
            for path in (SHARED / "real" / folder).iterdir():
                self.assertNotIn(" is not ", self.haggle(command, option, path).stderr)


class WrongFiles(Files):
    NOT_ADS = {
        "Name      OpSys  Arch\nslot1@n   LINUX  X86_64\n": "a table",
        "\n-- Schedd: ap : <127.0.0.1:9618?a=b>\nOWNER BATCH_NAME SUBMITTED\n\nTotal: 0 jobs\n": "a table",
        "\n-- Failed to fetch ads from: <127.0.0.1:9618> : ap\n": "error message",
        "Error: communication error\nCEDAR:6001:Failed to connect\n": "error message",
        "bash: condor_q: command not found\n": "error message",
        "<!DOCTYPE html>\n<html><body>403</body></html>\n": "a web page",
        "000 (001.000.000) 2024-01-01 00:00:00 Job submitted\n...\n": "event log",
        "executable = a\nOwner = \"ana\"\nName = \"a\"\nqueue\n": "a submit description",
        "use ROLE : CentralManager\n": "a configuration",
        "NEGOTIATOR_PRE_JOB_RANK = Mips\n": "a configuration",
    }
    READERS = {
        "slots": ["negotiate --jobs jobs --slots", "status --slots", "simulate --jobs history --slots"],
        "jobs": ["negotiate --slots slots --jobs", "q --jobs", "simulate --slots slots --jobs", "history --file"],
        "accounts": ["negotiate --slots slots --jobs jobs --userprio", "userprio --userprio"],
        "scenario": ["simulate --scenario"],
    }

    def assert_named(self, text, cause, kinds):
        self.write("history", ad(**ENDED))
        self.write("wrong", text)
        for command in (command for kind in kinds for command in self.READERS[kind]):
            with self.subTest(text=text, command=command):
                self.assertRegex(self.said(*command.split(), "wrong"), f"haggle: wrong:.*({cause})")

    def test_other_text(self):
        for text, cause in self.NOT_ADS.items():
            self.assert_named(text, cause, self.READERS)

    def test_empty(self):
        for text in "", "\n# nothing\n", "[]\n":
            self.assert_named(text, "no ad in it", set(self.READERS) - {"accounts"})
            self.assertEqual(self.haggle("userprio", "--userprio", "wrong").stderr, "")

    def test_ads_of_another_kind(self):
        for kind, usual, name in ("slots", SLOT, "Machine"), ("jobs", JOB, "Job"), ("accounts", ACCOUNT, "Accounting"):
            others = {"slots", "jobs", "accounts"} - {kind}
            self.assert_named(ad(**usual), "looks like", others)
            self.assert_named(ad(**usual, MyType=f'"{name}"'), name, others)
        self.assert_named(MACHINES, "MachineType", ["slots", "accounts"])

    def test_slots_as_a_scenario(self):
        self.write("slots", ad(**SLOT, MyType='"Machine"'))
        self.assertIn("no jobs to run in slots", self.said("simulate", "--scenario", "slots"))

    def test_history_and_queue(self):
        self.assertIn("jobs: no job here has ended", self.said("history", "--file", "jobs"))
        self.write("jobs", ad(**ENDED))
        self.assertIn("jobs: every job here has ended", self.negotiate())

    def test_an_empty_queue_is_no_failure(self):
        self.write("jobs", "")
        self.assertIn("jobs: no jobs here", self.negotiate())
        self.assertEqual(self.haggle("negotiate", "--slots", "slots", "--jobs", "/dev/null").stderr, "")

    def test_a_dump_lacks_one_part(self):
        self.write("dump", ad(**SLOT) + ad(**JOB))
        said = self.haggle("negotiate", "--slots", "dump", "--jobs", "dump", "--userprio", "dump").stderr
        self.assertRegex(said, r"\Ahaggle: dump: no accounts here.*\n\Z")


class Live(PoolTest):
    def test_submit_qedit_and_advertise(self):
        self.start_server()
        self.write("slots", ad(**SLOT, CpuTopology="{0,0}"))
        self.assertIn("slots:1: slot slot1@n: CpuTopology", self.haggle("advertise", "slots").stderr)
        self.write("jobs", ad(Cmd='"/bin/true"', ConcurrencyLimits="lic") * 2)
        self.assertRegex(self.haggle("submit", "jobs").stderr, r"jobs:1: ConcurrencyLimits = lic .*2 ads")
        self.write("job.sub", 'executable = /bin/true\n+AllowedExecuteDuration = "1h"\nqueue 3\n')
        self.assertRegex(self.haggle("submit", "job.sub").stderr, r"job.sub: .*AllowedExecuteDuration = .*3 ads")
        self.assertIn("GangName = g is not a string", self.haggle("qedit", "2", "GangName", "g").stderr)
        self.assertEqual(self.haggle("qedit", "2", "JobPrio", "NumJobStarts + 1").stderr, "")
        self.write("scenario", ad(**STREAM))
        self.assertIn("scenario:1: this is no job", self.haggle("submit", "scenario", status=1).stderr)


class Encodings(Files):
    def test_any_bytes_give_valid_documents(self):
        for odd in r"Ren\351e", r"\001\033\177", r"\355\240\200", r"\357\277\276", r"\360\237", r"\300\200<&]]>\"":
            more = f"'a{odd}' = {{\"{odd}\", [b = \"{odd}\"]}}; Rank = Site == \"{odd}\"; Owner = \"{odd}\""
            self.write("slots", f'[Name = "{odd}"; Cpus = 1; {more}]')
            job = f'{more}; AccountingGroup = "{odd}"; ClusterId = 1; QDate = 1700000000; RemoteWallClockTime = 9'
            self.write("jobs", f"[{job}; ProcId = 0] [{job}; ProcId = 1]")
            files = ("--slots", "slots", "--jobs", "jobs")
            for command in "status", "q", "negotiate", "why", "why 1.1", "rank 1.0", "quota", "userprio", "simulate":
                with self.subTest(odd=odd, command=command):
                    json.loads(self.haggle(*command.split(), "-json", *files).stdout)
            self.haggle("simulate", *files, "--report", "page", "--plot", "plot")
            (self.folder / "page").read_bytes().decode()
            ElementTree.parse(self.folder / "plot")
            for command in "status", "q":
                ElementTree.fromstring(self.haggle(command, "-xml", *files).stdout)
                json.loads(self.haggle(command, "-jsonl", *files).stdout.split("\n")[0])
        self.write("slots", b'Name = "Ren\xe9e \xc3\xa9"\n')
        written = json.loads(self.haggle("status", "--slots", "slots", "-json").stdout)
        self.assertEqual(written[0]["Name"], "Ren\ufffde é")


class Traces(Files):
    def simulate(self, text, *arguments):
        self.write("trace", text)
        return json.loads(self.haggle("simulate", "--slots", "slots", "--jobs", "trace", "-json", *arguments).stdout)

    def test_a_log_with_no_start_time_starts_with_its_first_job(self):
        for first in 0, 5000000, 1700000000:
            log = "".join(f"{i} {first + 3600 * i} 0 3600 4 -1 -1 4 -1 -1 1 1 1 -1 -1 -1 -1 -1\n" for i in (1, 0, 2))
            result = self.simulate(log, "--now", "1000")
            self.assertEqual((result["start"], result["end"]), (1000, 1000 + 3 * 3600))

    def test_a_date_of_zero_among_real_ones_is_unknown(self):
        result = self.simulate(ad(**ENDED | {"QDate": 0}) + ad(**ENDED | {"ProcId": 1}))
        self.assertEqual((result["start"], result["end"]), (1700000000, 1700000060))
        self.assertIn("no-qdate", json.dumps(result["not_replayed"]))
        self.assertEqual(self.simulate(ad(**ENDED | {"QDate": 0}) + ad(**ENDED | {"QDate": 90}))["start"], 0)


if __name__ == "__main__":
    unittest.main()
