"""`haggle config check`, on model-written configurations with known mistakes."""

import json
import re
import unittest

from harness import SOURCE, HaggleTest

PRE, POST = "NEGOTIATOR_PRE_JOB_RANK", "NEGOTIATOR_POST_JOB_RANK"
GROUPS = "GROUP_NAMES = a, b\nGROUP_QUOTA_DYNAMIC_a = 0.5\nGROUP_QUOTA_DYNAMIC_b = 0.5\n"

# A configuration, then each finding as "line severity kind", then a part of what is said.
WITHOUT_POOL = [
    ("", [], ""),
    (GROUPS + "SCHEDD_DEBUG = D_PID\nNEGOTIATOR_ARGS = -f\nGROUP_SIZE = 2\nX = $(GROUP_SIZE)", [], ""),
    ("STARTD = /usr/sbin/condor_startd\nSTARTD_ENFORCE_DISK_LIMITS = true", ["2 note not-followed"], ""),
    (f"\n{PRE} = (Mips +", ["2 error syntax"], "at character 8"),
    ("PRIORITY_HALFLIFE = 1 day\nGROUP_AUTOREGROUP = ja", ["1 error bad-value", "2 error bad-value"], "true or false"),
    ("\nPRIORITY_HALFLIFE = -1", ["2 error bad-value"], "PRIORITY_HALFLIFE"),
    (f"{POST} = $(SPEED)", ["1 warning undefined-macro"], "$(SPEED)"),
    ("PRIORITY_HALFLIVE = 1", ["1 warning typo"], "PRIORITY_HALFLIFE?"),
    ("NEGOTIATOR_PREJOB_RANK = Mips", ["1 warning typo"], PRE),
    ("NEGOTATOR.PRIORITY_HALFLIFE = 1", ["1 warning typo"], "NEGOTIATOR.PRIORITY_HALFLIFE?"),
    ("matlab_LIMT = 5", ["1 warning typo"], "matlab_LIMIT?"),
    (GROUPS + "GROUP_QOUTA_a = 5", ["4 warning typo"], "GROUP_QUOTA_a?"),
    (GROUPS + "GROUP_QUOTA_DYNAMC_a = 1", ["4 warning typo"], "GROUP_QUOTA_DYNAMIC_a?"),
    (GROUPS + "GROUP_QUOTA_a = -5", ["4 error bad-value"], "at least 0"),
    (GROUPS + "group_quota_a = many", ["4 error bad-value"], "not a number"),
    (GROUPS + "GROUP_QUOTA_c = 5", ["4 warning unknown-group"], "GROUP_NAMES has no c"),
    (GROUPS + "GROUP_QUOTA_DYNAMIC_b = 0.7", ["4 warning quota-sum"], "sum to 1.2"),
    (GROUPS + "GROUP_QUOTA_b = 7", ["3 warning two-quotas"], "overridden by GROUP_QUOTA_b"),
    (GROUPS + "GROUP_NAMES = a b c", ["4 warning no-quota"], "group c has no quota"),
    (GROUPS + "GROUP_NAMES = a b c.d\nGROUP_QUOTA_c.d = 1", ["4 warning no-parent"], "List c,"),
    ("GROUP_NAMES = a a.b\nGROUP_QUOTA_a = 5\nGROUP_QUOTA_a.b = 6", ["3 note quota-sum"], "above its own 5"),
    (GROUPS + "GROUP_ACCEPT_SURPLUS = true\nGROUP_AUTOREGROUP_b = true", ["5 warning surplus-and-autoregroup"], ""),
    ("NEGOTIATOR_DEPTH_FIRST = true", ["1 warning not-acted-on"], "Pack"),
    ("NEGOTIATOR_DEPTH_FIRST = false\nNEGOTIATOR_NUM_THREADS = 8", ["1 note not-acted-on", "2 note not-acted-on"], ""),
    ("NEGOTIATOR.B.SLOT_WEIGHT = 1\nB.SLOT_WEIGHT = 2", ["1 warning not-acted-on"], "Write B.SLOT_WEIGHT"),
    ("NEGOTIATOR_BE_KIND = true", ["1 warning not-acted-on"], ""),
    (f"{PRE} = TARGET.Mips + TARGET.Mips", ["1 warning scopes-exchanged"], "Write MY.Mips"),
    ("PREEMPTION_REQUIREMENTS = MY.SubmitterUserPrio < 5", ["1 warning scopes-exchanged"], "Write TARGET."),
    (f"{PRE} = 5\n{POST} = 0", ["1 warning rank-constant", "2 note rank-constant"], ""),
    ("use POLICY : Fastest_Frist\nuse FEATURE : Ganglia", ["1 warning unknown-template"], "Fastest_First?"),
    ("NEGOTIATOR_ARGS = htcondor\nuse SECURITY : Lax", ["0 note cannot-hold", "2 error unknown-template"], ""),
]

ON_POOL = [
    ("", [], ""),
    (f"{POST} = Mips", [], ""),
    (f"{PRE} = Mips > 1025", [], ""),
    (f"{POST} = ifThenElse(TARGET.Project =?= \"rare\", Mips, 0)", [], ""),
    (f"{PRE} = RemoteOwner =?= undefined", [], ""),
    (f"{PRE} = Mips", ["1 warning rank-no-say"], "6 free slots"),
    (f"{POST} = Mipz", ["1 warning rank-undefined"], "did you mean Mips?"),
    (f"{POST} = OpSys", ["1 warning rank-undefined"], "on 6 of 6 slots"),
    (f"{POST} = Rack", ["1 note rank-undefined"], "on 4 of 6 slots"),
    (f"{POST} = Shelf", ["1 warning rank-undefined"], "lacks Shelf."),
    (f"{POST} = Cpus * TARGET.RequestMemory", ["1 warning rank-constant"], "over all 6 slots"),
    (f"{POST} = MY.Project =?= \"rare\"", ["1 warning scopes-exchanged", "1 warning rank-constant"], "TARGET.Project"),
]


class CheckTest(HaggleTest):
    def pool(self):
        self.write("slots", "".join(
            f'Name = "s{i}"\nCpus = 4\nMemory = {1000 * (1 + i % 2)}\nMips = {1000 + 10 * i}\nOpSys = "LINUX"\n'
            f'PartitionableSlot = false\n{f"Rack = {i}" if i < 2 else ""}\n\n' for i in range(6)))
        job = 'Owner = "ada"\nRequestCpus = 1\nRequestMemory = 100\nRank = TARGET.Memory\n'
        self.write("jobs", (job + "\n") * 300 + job + 'Project = "rare"\n')
        return ["--slots", "slots", "--jobs", "jobs"]

    def assert_findings(self, text, expected, said, *options):
        self.write("main", text)
        status = int(any("note" not in finding for finding in expected))
        result = self.haggle("config", "check", "--config", "main", "-json", *options, status=status)
        findings = json.loads(result.stdout)["findings"]
        self.assertEqual([f"{f['line']} {f['severity']} {f['kind']}" for f in findings], expected, findings)
        self.assertTrue(all(f["file"] == ("main" if f["line"] else "configuration") and f["remedy"] for f in findings))
        self.assertIn(said, " ".join(f["problem"] + f["remedy"] for f in findings))

    def test_without_pool(self):
        for case in WITHOUT_POOL:
            with self.subTest(case[0]):
                self.assert_findings(*case)

    def test_on_pool(self):
        options = self.pool()
        for case in ON_POOL:
            with self.subTest(case[0]):
                self.assert_findings(*case, *options)

    def test_rank_that_reads_jobs_is_not_judged_without_them(self):
        self.assert_findings(f"{POST} = Mips / TARGET.RequestCpus", [], "", *self.pool()[:2])

    def test_many_kinds_of_job_hide_nothing(self):
        self.write("slots", "".join(f'Name = "s{i}"\nCpus = 1\nMemory = 1000\nMips = {i}\n\n' for i in range(1000)))
        self.write("jobs", "".join(f'Owner = "ada"\nSize = {i}\n\n' for i in range(600)))
        options = ["--slots", "slots", "--jobs", "jobs"]
        self.assert_findings(f"{POST} = TARGET.Size * Mipz", ["1 warning rank-undefined"], "", *options)
        self.assert_findings(f"{POST} = TARGET.Size", ["1 warning rank-constant"], "", *options)
        self.assert_findings(f"{POST} = (TARGET.Size == 599) * Mips", [], "", *options)

    def test_recipes_are_clean(self):
        recipes = re.findall(r"`(\w+_RANK = .*)` \|", (SOURCE / "docs/ranks.md").read_text())
        self.assertGreater(len(recipes), 5)
        for recipe in recipes:
            with self.subTest(recipe):
                self.assert_findings(recipe, [], "")

    def test_text(self):
        self.write("main", "PRIORITY_HALFLIVE = 1\n")
        self.assertEqual(self.haggle("config", "check", "--config", "main", *self.pool(), status=1).stdout,
                         "main:1: warning: PRIORITY_HALFLIVE is no knob, and has no effect\n"
                         "    Did you mean PRIORITY_HALFLIFE?\n0 errors, 1 warning, 0 notes.\n")

    def test_defaults_written_out_are_clean(self):
        self.assert_findings(f"{PRE} = $({PRE})\n{POST} = $({POST})", [], "", *self.pool())


if __name__ == "__main__":
    unittest.main()
