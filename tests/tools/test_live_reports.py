"""Each report on a live pool."""

import json
import unittest

from pool import IDLE, RUNNING, USER, PoolTest, machine, needs_root

CONFIG = "UID_DOMAIN = example.org\nNEGOTIATOR_PRE_JOB_RANK = Mips\n"


class Live(PoolTest):
    def report(self, *words):
        return json.loads(self.haggle(*words, "-json").stdout)

    def fill(self, config="", **job):
        """Three jobs for two machines of one core."""
        self.start_server(CONFIG + config)
        self.advertise(machine("fast", 1, Mips=9), machine("slow", 1, Mips=2))
        self.submit(3, **job)
        self.cycle()
        return self.query("JOBS", "User")[0]

    def test_why_and_rank(self):
        self.fill()
        self.assertEqual(self.report("why")["sentence"], "Of 3 jobs, 1 waits and 2 are running.")
        self.assertIn("fits 2 machines, but they are busy", self.haggle("q", "-better-analyze", "1.2").stdout)
        self.assertEqual(self.report("why", "--slot", "fast")["reason"], "occupied")
        self.assertEqual([each["slot"] for each in self.report("rank", "1.2", "--empty")["slots"]],
                         ["slot1@fast", "slot1@slow"])

        self.haggle("rm", "1.1", "1.2")
        printed = self.report("why", "1.0")
        self.assertEqual((printed["reason"], printed["chosen"]["pre_job_rank"], printed["best_other_now"]["slot"],
                          printed["decided_by"]), ("running", 9, "slot1@slow", "pre_job_rank"))
        self.assertIn("slot1@slow, comes second by the pre-job rank", self.haggle("why", "1.0").stdout)
        self.assertEqual(self.report("why", "1.2")["reason"], "removed")
        self.assertIn("did you mean 1.0?", self.haggle("why", "1.3", status=1).stderr)

    def test_a_job_that_waits_for_its_victim_takes_no_second_slot(self):
        self.start_server(CONFIG)
        self.advertise(machine("a", 1, PartitionableSlot=False, Rank="TARGET.ClusterId"), confirms_stops=True)
        for _ in range(2):
            self.submit()
            self.cycle()
        self.advertise(machine("b", 1))
        self.assertEqual(self.statuses(), [RUNNING, IDLE])
        self.assertEqual(self.report("why", "2.0")["reason"], "starting")
        self.assertEqual(self.report("negotiate")["matches"], [])

    def test_quota_is_of_the_last_cycle_unless_a_knob_is_tried(self):
        self.fill("GROUP_NAMES = bio\nGROUP_QUOTA_bio = 1\n", AccountingGroup='"bio.ana"')
        self.assertEqual([(ad["Demand"], ad["Usage"], ad["Bound"]) for ad in self.report("quota", "bio")],
                         [(3, 1, "cap")])
        self.assertEqual(self.report("quota", "bio", "--set", "GROUP_QUOTA_bio=2")[0]["Usage"], 2)
        self.assertRegex(self.haggle("userprio").stdout,
                         r"\nbio +1.00 no +1 .* 3 +\n  ana@example.org +50\d.\d\d +1000.00 ")

    def test_quota_names_a_cap_though_no_slot_is_left(self):
        self.start_server(CONFIG + "GROUP_NAMES = bio, geo\nGROUP_QUOTA_bio = 1\nGROUP_QUOTA_geo = 1\n")
        self.advertise(machine("a", 2))
        for group in ("bio", "geo"):
            self.submit(2, AccountingGroup=f'"{group}.ana"')
        self.cycle()
        self.assertEqual([(ad["Usage"], ad["Bound"]) for ad in self.report("quota", "bio", "geo")], [(1, "cap")] * 2)

    def test_edits(self):
        user = self.fill()
        for option, value, name, subject, shown in [("-setfactor", 2, "PriorityFactor", "priority factor", "2.000000"),
                                                    ("-setceiling", 1, "Ceiling", "ceiling", "1"),
                                                    ("-setfloor", 1, "Floor", "floor", "1"),
                                                    ("-setbegin", 5, "BeginUsageTime", "Begin Usage Time", "5")]:
            said = self.haggle("userprio", option, user, value).stdout
            self.assertEqual(said, f"The {subject} of {user} was set to {shown}\n")
            self.assertEqual(self.report("userprio", user)[0][name], value)

        other = "bo@example.org"
        self.assertIn("had no account", self.haggle("userprio", "-setprio", other, 8).stderr)
        self.haggle("userprio", "-setlast", other, 7)
        for reset in (["-resetusage", other], ["-resetall"]):
            self.haggle("userprio", "-setaccum", other, 7200)
            [account] = self.report("userprio", other)
            self.assertEqual((round(account["RealPriority"]), account["LastUsageTime"],
                              account["WeightedAccumulatedUsage"]), (8, 7, 7200))
            self.haggle("userprio", *reset)
            self.assertEqual(self.report("userprio", other)[0]["WeightedAccumulatedUsage"], 0)
        self.haggle("userprio", "-delete", other)
        self.haggle("userprio", other, status=1)

    @needs_root
    def test_anyone_reads_and_only_administrators_edit(self):
        user = self.fill()
        self.assertIn(user, self.haggle_as(USER, "userprio").stdout)
        self.assertIn("busy", self.haggle_as(USER, "why", "1.2").stdout)
        self.haggle_as(USER, "userprio", "-setfactor", user, 1, status=1)

    def test_shares_resources_and_hours(self):
        user = self.fill()
        self.assertEqual([(ad["Entitled"], ad["UsageBefore"], ad["IdleJobs"])
                          for ad in self.report("userprio", "-shares")], [(2, 2, 1)])
        self.assertIn("Number of Resources Used: 2", self.haggle("userprio", "-getreslist", user).stdout)
        self.wait_until(lambda: [(ad["Name"], ad.get("Share"), ad.get("TargetShare"))
                                 for ad in self.report("userprio", "-since", "7d")], [(user, 1, 1)])
        seconds = 3600 * self.report("userprio", "-since", "7d")[0]["CoreHours"]
        self.assertAlmostEqual(seconds / 2, round(seconds / 2))
        self.assertGreater(seconds, 1)

    def test_a_target_is_limited_to_what_was_asked_for(self):
        """Each is entitled to a third of 12 cores. Ana asks for 1, Bo takes 11, and Cy's job finds no slot."""
        self.start_server(CONFIG)
        self.submit(1, AccountingGroup='"ana"')
        self.submit(30, AccountingGroup='"bo"')
        self.submit(1, AccountingGroup='"cy"', RequestCpus=99)
        self.advertise(machine("big", 12))
        self.cycle()

        def shares():
            return {ad["Name"].split("@")[0]: (round(12 * ad.get("Share", 0), 3), round(12 * ad["TargetShare"], 3))
                    for ad in self.report("userprio", "-since", "7d") if "TargetShare" in ad}

        self.wait_until(lambda: sorted(shares()), ["ana", "bo", "cy"])
        found = shares()
        self.assertEqual((found["ana"], found["bo"][0], found["cy"][0]), ((1, 1), 11, 0))
        self.assertGreater(found["cy"][1], 1)


if __name__ == "__main__":
    unittest.main()
