"""haggle userprio on files. userprio-groups/htcondor.txt is what condor_userprio 25.7.2 prints."""

import json
import unittest

from harness import SHARED, SOURCE, needs_shared
from placement import NOW, PlacementTest, cluster, lines, machine

CASE = SOURCE / "tests/tools/userprio/groups"
ACCOUNTS = ["--userprio", CASE / "userprio.ads", "--now", (CASE / "now").read_text().strip()]
HOUR = 3600


class Layout(PlacementTest):
    def names(self, *words):
        table = self.haggle("userprio", *ACCOUNTS, *words).stdout.splitlines()
        return [line.split()[0].split("@")[0] for line in table[4:-2]]

    def test_every_table_is_htcondor_s(self):
        numbered = self.write("numbered", self.haggle("userprio", *ACCOUNTS, "-long", "-legacy").stdout)
        sources = [ACCOUNTS, [*ACCOUNTS, "--slots", CASE / "slots.ads", "--jobs", CASE / "jobs.ads", "--config",
                              CASE / "config"], ["-inputfile", numbered]]
        tables = (CASE / "htcondor.txt").read_text().split("$ condor_userprio ")[1:]
        self.assertEqual(len(tables), 7)
        for table in tables:
            options, expected = table.split("\n", 1)
            for source in sources:
                with self.subTest(options, source=source):
                    self.assertEqual(self.haggle("userprio", *options.split(), *source).stdout + "\n", expected)

    def test_the_day_before_is_the_default(self):
        # User 6 was last active 2 minutes before the case's time, user 3 five, and the others at least seven.
        self.assertEqual(self.names("-priority", "--now", 1798792342 + 24 * HOUR - 360),
                         ["group_pseudo_operational_processing.user3", "user6"])
        self.assertEqual(len(self.names("-priority", "--now", 1900000000)), 6)

    def test_activefrom(self):
        for date, count in [("1 1 2027", 6), ("1 1 27", 6), ("2027-01-01", 6), ("1 2 2027", 0)]:
            self.assertEqual(len(self.names("-priority", "-activefrom", *date.split())), count)
        for date in ("13 1 2027", "1 1", "yesterday"):
            self.haggle("userprio", *ACCOUNTS, "-activefrom", *date.split(), status=2)

    def test_names_and_constraints(self):
        self.assertEqual(self.names("user5", "user6@example.org"), ["user5", "user6"])
        self.assertEqual(self.names("-constraint", "Priority == 5"), ["user5"])
        self.assertIn("did you mean group_integrator_request.user2@example.org?",
                      self.haggle("userprio", *ACCOUNTS, "user2", status=1).stderr)

    def test_ads_are_printed_as_read(self):
        printed = self.haggle("userprio", *ACCOUNTS, "-long").stdout
        self.assertEqual(printed.strip(), (CASE / "userprio.ads").read_text().strip())
        self.assertEqual(self.haggle("userprio", *ACCOUNTS, "user5", "-af", "Name", "Priority").stdout,
                         "user5@example.org 5.0\n")
        self.assertEqual(len(json.loads(self.haggle("userprio", *ACCOUNTS, "-json").stdout)), 10)

    def test_a_roll_up_reaches_every_ancestor(self):
        self.config = "GROUP_NAMES = a, a.b, a.b.c, d\n"
        self.accounts = [{"Name": f'"{name}"', "WeightedAccumulatedUsage": usage}
                         for name, usage in [("a", 1), ("a.b", 2), ("a.b.c", 4), ("d", 8)]]
        self.assertEqual({ad["Name"]: ad["WeightedAccumulatedUsage"] for ad in self.report("userprio", "-grouprollup")},
                         {"<none>": 15, "a": 7, "a.b": 6, "a.b.c": 4, "d": 8})

    def test_written_accounts_show_with_the_use_of_the_slots(self):
        self.slots = [machine("a")]
        self.occupy("a", cluster(1, owner="bo", cpus=3)[0])
        self.prioritise(ana=700, bo=900)
        rows = [line.split() for line in self.haggle("userprio", *self.snapshot()).stdout.splitlines()[4:-2]]
        self.assertEqual([row[:4] for row in rows],
                         [["ana@localhost", "700.00", "1000.00", "0"], ["bo@localhost", "900.00", "1000.00", "3"]])

    @needs_shared
    def test_a_real_pool_in_each_form(self):
        for name in ("userprio.ads", "userprio-flat.ads", "Accountantnew.log"):
            table = self.haggle("userprio", "--userprio", SHARED / "real/one-pool" / name, "-priority").stdout
            self.assertRegex(table, r"bob@example.org +501.32 +0.50 +1000.00\n.*alice@example.org +502.0")


class Edits(PlacementTest):
    def edited(self, *words):
        self.write("edited", self.haggle("userprio", *ACCOUNTS, *words).stdout)
        return {ad["Name"]: ad for ad in json.loads(self.haggle("userprio", "--userprio", "edited", "-json").stdout)}

    def test_an_edit_of_a_file_prints_the_new_accounts(self):
        user = "user5@example.org"
        for words, name, value in [("-setfactor U 40", "Priority", 20), ("-setprio U 3", "Priority", 30),
                                   ("-setceiling U 7", "Ceiling", 7), ("-setceiling U -1", "Ceiling", -1),
                                   ("-setfloor U 2", "Floor", 2), ("-setaccum U 60", "WeightedAccumulatedUsage", 60),
                                   ("-setbegin U 5", "BeginUsageTime", 5), ("-setlast U 6", "LastUsageTime", 6),
                                   ("-resetusage U", "WeightedAccumulatedUsage", 0),
                                   ("-resetall", "WeightedAccumulatedUsage", 0)]:
            self.assertEqual(self.edited(*words.replace("U", user).split())[user][name], value, words)
        self.assertNotIn(user, self.edited("-delete", user))

    def test_wrong_edits(self):
        for words, status, message in [("-setfactor user5 10", 1, "did you mean user5@example.org?"),
                                       ("-delete usr5@example.org", 1, "did you mean user5@example.org?"),
                                       ("-setfactor user5@example.org 0.5", 1, "must be from 1"),
                                       ("-setfactor user5@example.org ten", 2, "'ten' is not a number"),
                                       ("-setfactor user5@example.org", 2, "a number must follow"),
                                       ("-resetall user5@example.org", 2, "unexpected argument"),
                                       ("-resetall -delete user5@example.org", 2, "one edit at a time")]:
            result = self.haggle("userprio", *ACCOUNTS, *words.split(), status=status)
            self.assertIn(message, result.stderr)
            self.assertEqual(result.stdout, "")


class Shares(PlacementTest):
    def setUp(self):
        """Priorities of 1 to 3 divide 40 cores as 30 to 10."""
        super().setUp()
        self.slots = [machine("a", 40)]
        self.occupy("a", cluster(1, cpus=6, JobCurrentStartDate=NOW - HOUR)[0], JobStart=NOW - HOUR)
        self.occupy("a", cluster(2, owner="bo", cpus=15, JobCurrentStartDate=NOW - 10 * HOUR)[0])
        self.jobs += cluster(3, 30)
        self.prioritise(bo=3000, ana=1000)

    def test_shares(self):
        self.assertEqual([(ad["Place"], ad["Name"], ad["Entitled"], ad["UsageBefore"], ad["Usage"])
                          for ad in self.report("userprio", "-shares")],
                         [(1, "ana@localhost", 30, 6, 25), (2, "bo@localhost", 10, 15, 15)])
        rows = self.haggle("userprio", "-shares", *self.snapshot()).stdout.splitlines()[1:3]
        self.assertEqual([row.split()[-1] for row in rows], ["####" + 16 * "-", "#######+++"])

    def test_getreslist(self):
        self.assertEqual(self.haggle("userprio", "-getreslist", "ana@localhost", *self.snapshot()).stdout,
                         "Resource Name                    Start Time   Match Time\n"
                         "-------------                    ----------   ----------\n"
                         "slot1_1@a                        1/15 07:00   0+01:00:00\n"
                         "-------------                   ------------  ------------\n"
                         "Number of Resources Used: 1\n")
        self.assertIn("did you mean ana@localhost?",
                      self.haggle("userprio", "-getreslist", "ana", *self.snapshot(), status=1).stderr)

    def test_since_counts_the_part_of_each_run_that_falls_in_the_time(self):
        done = {"JobStatus": 4, "JobCurrentStartDate": NOW - 5 * HOUR, "RequestGPUs": 2, "RequestMemory": 2048}
        self.jobs += cluster(4, cpus=7, CompletionDate=NOW - 2 * HOUR, **done)
        self.jobs += cluster(5, CompletionDate=NOW - 4 * HOUR - 1, **done)
        ana, = self.report("userprio", "-since", "4h", "ana")
        # Ana: 6 cores for 1 h and 7 for 2 h. Bo: 15 for 4 h.
        self.assertEqual([ana[name] for name in ("CoreHours", "GpuHours", "Share")], [20, 4, 0.25])
        self.assertAlmostEqual(ana["MemoryGiBHours"], 4, delta=0.13)
        self.assertIn("delivered 80 core-hours", self.haggle("userprio", "-since", "4h", *self.snapshot()).stdout)
        self.haggle("userprio", "-since", "4h", *ACCOUNTS, status=2)


class Targets(PlacementTest):
    """Ten cores for four hours, and equal priorities."""

    def setUp(self):
        super().setUp()
        self.slots = [machine("a", 10)]

    def ran(self, owner, cpus, queued, start, end, **more):
        """The times are hours ago."""
        self.jobs += cluster(len(self.jobs) + 1, 1, owner, cpus, JobStatus=4, QDate=NOW - queued * HOUR,
                             JobCurrentStartDate=NOW - start * HOUR, CompletionDate=NOW - end * HOUR, **more)

    def targets(self):
        return {ad["Name"].split("@")[0]: (round(ad["Share"], 6), round(ad["TargetShare"], 6))
                for ad in self.report("userprio", "-since", "4h")}

    def test_no_one_is_short_of_what_it_never_asked_for(self):
        self.ran("ana", 1, 4, 4, 0)
        self.ran("bo", 9, 4, 4, 0)
        self.jobs += cluster(9, 50, "bo", QDate=NOW - 4 * HOUR)
        self.assertEqual(self.targets(), {"ana": (0.1, 0.1), "bo": (0.9, 0.9)})

    def test_a_share_is_owed_only_while_jobs_wait(self):
        self.ran("bo", 10, 4, 4, 0)
        self.jobs += cluster(9, 50, "ana", QDate=NOW - HOUR)
        self.assertEqual(self.targets(), {"ana": (0, 0.125), "bo": (1, 0.875)})
        self.assertRegex(self.haggle("userprio", "-since", "4h", *self.snapshot()).stdout, r"ana@localhost .* -12\.5")

    def test_a_submitter_who_has_left_had_a_share_too(self):
        self.ran("ana", 10, 4, 4, 2)
        self.ran("bo", 10, 4, 2, 0)
        self.assertEqual(self.targets(), {"ana": (0.5, 0.25), "bo": (0.5, 0.75)})

    def test_a_hard_quota_is_all_that_is_owed(self):
        self.config = ("GROUP_NAMES = g, h\nGROUP_QUOTA_g = 2\nGROUP_QUOTA_h = 4\nGROUP_ACCEPT_SURPLUS_h = true\n")
        self.ran("x", 2, 4, 4, 0, AccountingGroup='"g.ana"')
        self.ran("x", 8, 4, 4, 0, AccountingGroup='"h.bo"')
        self.jobs += cluster(9, 50, QDate=NOW - 4 * HOUR, AccountingGroup='"g.ana"')
        self.assertEqual(self.targets(), {"g.ana": (0.2, 0.2), "h.bo": (0.8, 0.8)})

    def test_expressions_see_the_configuration_s_maps(self):
        self.config = "NEGOTIATOR_CLASSAD_USER_MAP_NAMES = m\nCLASSAD_USER_MAPDATA_m = * ana@localhost yes\n"
        self.ran("ana", 1, 4, 4, 0)
        printed = self.haggle("userprio", "-since", "4h", *self.snapshot(), "-af", 'userMap("m", Name)')
        self.assertEqual(printed.stdout, "yes\n")

    def test_it_says_what_it_could_not_see(self):
        self.ran("ana", 1, 3, 1, 0, NumJobStarts=2)
        blind_spots = ["still in the queue are not counted", "no use in the first 3h", "only the latest run",
                       "The wait of 1 job is not known", "as they are now"]
        table = self.haggle("userprio", "-since", "4h", *self.snapshot()).stdout
        warnings = self.haggle("userprio", "-since", "4h", "-json", *self.snapshot()).stderr
        for words in blind_spots:
            self.assertIn(words, table)
            self.assertIn(words, warnings)
        queue = self.write("queue", lines(cluster(1, JobStatus=2, JobCurrentStartDate=NOW - HOUR)))
        text = self.haggle("userprio", "-since", "1h", "--jobs", queue, "--now", NOW).stdout
        self.assertRegex(text, "have left the queue are not counted(.|\n)*Without --slots there are no targets")
        self.assertNotIn("Target ", text)


if __name__ == "__main__":
    unittest.main()
