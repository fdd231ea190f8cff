"""haggle status and haggle q on model-written ads and on a live pool.

listings.txt holds commands and their output. Up to `status -claimed`, that is also what HTCondor 25.7.2 prints,
but for the widths of some columns, the S after a static machine's slots and the column FreGpu.
"""

import json
import os
import pty
import re
import shlex
import subprocess
import unittest

from harness import HAGGLE, SOURCE, HaggleTest
from pool import PoolTest, ad, machine

HERE = SOURCE / "tests/tools/listing"
FILES = {"status": ("--slots", "slots.ads"), "q": ("--jobs", "jobs.ads")}
TIMES = re.compile(r"-- .*|\d\+\d\d:\d\d:\d\d")


class Listings(HaggleTest):
    def run_on_files(self, command, *options, **expected):
        return self.haggle(command, *FILES[command], *options, cwd=HERE, **expected)

    def test_recorded_listings(self):
        _, *parts = re.split(r"^\$ (.*)\n", (HERE / "listings.txt").read_text(), flags=re.MULTILINE)
        for command, expected in zip(parts[::2], parts[1::2]):
            with self.subTest(command=command):
                self.assertEqual(self.run_on_files(*shlex.split(command)).stdout, expected)

    def test_htcondor_spellings(self):
        self.assertEqual(self.haggle("status", "-ads:long", HERE / "slots.ads", "-const", "GPUs > 0", "-l").stdout,
                         self.run_on_files("status", "--constraint=GPUs > 0", "--long").stdout)
        result = self.haggle("q", "-global", "-allusers", "-jobads", HERE / "jobs.ads", "8", "-autoformat:j", "Owner")
        self.assertEqual(result.stdout, "8.0 bo\n")

    def test_sorting(self):
        result = self.run_on_files("status", "-sort", "no", "-af", "Cpus")
        self.assertEqual(result.stdout.split(), ["4", "16", "10", "2"])
        result = self.run_on_files("q", "-sort=-JobPrio", "-sort=-ProcId", "-limit", "2", "-af:j", "Owner")
        self.assertEqual(result.stdout, "9.0 bo\n7.3 ana\n")

    def test_the_clock_follows_now(self):
        self.assertEqual(self.run_on_files("q", "9", "--now", 5, "-af", "time()").stdout, "5\n")

    def test_wrong_calls(self):
        for call, cause in {
            "status -constraint 'Cpus >'": "column 7: syntax error",
            "status -af:x Name": "the letters may be",
            "status -json -xml": "choose one of",
            "status -long:yaml": "takes one of",
            "status -format %n Name": "at most one conversion",
            "status -format %s%s Name": "at most one conversion",
            "status -format %99999999s Name": "at most one conversion",
            "status -format %s": "takes a format and an expression",
            "status -limit -1": "cannot be negative",
            "q 7.x": "is not a job id",
            "q -run -hold": "choose one of",
        }.items():
            with self.subTest(call=call):
                self.assertIn(cause, self.run_on_files(*shlex.split(call), status=2).stderr)

    def test_tables_show_defaults_and_whole_ads_do_not(self):
        jobs = self.write("jobs.ads", 'Owner = "ana"\n\nOwner = "bo"\n')
        self.assertRegex(self.haggle("q", "--jobs", jobs).stdout, r"\nbo +ID: 2 +_ +_ +1 +_ 2\.0\n")
        self.assertEqual(self.haggle("q", "--jobs", jobs, "-long").stdout, jobs.read_text() + "\n")

    def test_nodes_are_listed_under_their_dag(self):
        nodes = {5: (3, "sub"), 6: (3, "B"), 7: (5, "inner"), 8: (1, "orphan"), 9: (9, "itself")}
        ads = ["ClusterId = 3", "ClusterId = 4", *(f'ClusterId = {cluster}; DAGManJobId = {dag}; DAGNodeName = "{name}"'
                                                   for cluster, (dag, name) in nodes.items())]
        jobs = self.write("jobs.ads", "".join(f'[{each}; ProcId = 0; Owner = "ana"]\n' for each in ads))
        table = self.haggle("q", "-dag", "--jobs", jobs).stdout
        self.assertIn(" OWNER/NODENAME ", table)
        self.assertEqual(re.findall(r"(?m)^ +(\d)\.0   ( *\S+)", table),
                         [("3", "ana"), ("5", " |-sub"), ("7", "  |-inner"), ("6", " |-B"), ("4", "ana"),
                          ("8", "|-orphan"), ("9", "|-itself")])

    def test_a_dag_is_one_batch(self):
        dag = "JobUniverse = 7; DAG_NodesTotal = 10; DAG_NodesDone = 6; JobStatus = 2"
        ads = [f"ClusterId = 3; {dag}", "ClusterId = 4; DAGManJobId = 3",
               "ClusterId = 6; DAGManJobId = 3; JobStatus = 2"]
        jobs = self.write("jobs.ads", "".join(f'[ Owner = "ana"; ProcId = 0; {ad} ]' for ad in ads))
        self.assertRegex(self.haggle("q", "--jobs", jobs).stdout, r"\nana +DAG: 3 +6 +1 +1 +10 4\.0 \.\.\. 6\.0\n\n")

    def test_a_machine_is_added_up_from_its_slots(self):
        slots = self.write("slots.ads", """
            [ Name = "slot1@m"; PartitionableSlot = true; Cpus = 6; Memory = 6144 ]
            [ Name = "slot1_1@m"; DynamicSlot = true; Cpus = 2; Memory = 2048; RemoteUser = "ana" ]""")
        row = self.haggle("status", "--slots", slots, "-compact").stdout.splitlines()[2]
        self.assertEqual(row.split(), "m -/- 1 8 8.00 6 6.00 - ** _ 2.00".split())

    def test_text_stays_text(self):
        slots = self.write("slots.json", json.dumps({"Name": "a\x1b[2J\nCpus = 99"}))
        self.assertIn("a\\x1b[2J\\nCpus = 99", self.haggle("status", "--slots", slots).stdout)
        self.assertEqual(self.haggle("status", "--slots", slots, "-long").stdout, 'Name = "a\x1b[2J\\nCpus = 99"\n\n')
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        subprocess.run([HAGGLE, "status", "--slots", slots, "-af", "Name"], stdout=terminal, check=True)
        self.assertIn(b"a\\x1b[2J", os.read(screen, 100))


class LiveListings(PoolTest):
    def test_a_live_pool_lists_as_its_files_do(self):
        self.start_server()
        self.haggle("advertise", self.write("slots", machine("b", Big="Cpus > 2") + machine("a", 2, Big="Cpus > 2")))
        self.haggle("submit", self.write("jobs", ad(RequestCpus=4, Cmd='"/bin/true"') * 3))
        self.haggle("cycle")
        saved = {"status": ("--slots", self.write("saved-slots", self.haggle("status", "-long").stdout)),
                 "q": ("--jobs", self.write("saved-jobs", self.haggle("q", "-long").stdout))}
        self.assertEqual(self.haggle("q", "-af", "JobStatus").stdout.split(), ["2", "1", "1"])
        for call in ("status", "status -compact", "status -claimed", "status -constraint Big -af Name MY.Cpus",
                     "status a -af size(MY)>9 eval(\"Cpus\")", "status -sort Cpus -attributes Name,Memory -json",
                     "q", "q -nobatch", "q -run", "q -idle", "q -constraint ProcId>=0 -af:j RequestCpus"):
            command, *options = call.split()
            with self.subTest(call=call):
                live, from_file = (TIMES.sub("", self.haggle(command, *source, *options).stdout)
                                   for source in ((), saved[command]))
                self.assertEqual(live, from_file)


if __name__ == "__main__":
    unittest.main()
