"""haggle negotiate on small pools whose answers are worked out here."""

import json
import unittest
from collections import Counter

from harness import HaggleTest


def ads(items):
    return "".join(f"[ {item} ]\n" for item in items)


def static(count, more="", name="n"):
    return [f'Name = "{name}{i}"; Cpus = 1; Memory = 1024; {more}' for i in range(count)]


def machine(cpus, more="", name="m"):
    return [f'Name = "slot1@{name}"; PartitionableSlot = true; Cpus = {cpus}; Memory = 65536; {more}']


def jobs(count, owner, more=""):
    return [f'Owner = "{owner}"; {more}'] * count


def account(name, priority, more=""):
    return [f'Name = "{name}@localhost"; Priority = {priority}; {more}']


class Negotiate(HaggleTest):
    def run_on(self, slots, queue, config="", accounts=(), options=(), status=0):
        return self.haggle("negotiate", "--slots", self.write("slots", ads(slots)),
                           "--jobs", self.write("jobs", ads(queue)), "--config", self.write("config", config),
                           "--userprio", self.write("userprio", ads(accounts)), "--now", 1800000000, *options,
                           status=status)

    def cycle(self, *arguments, **named):
        outputs = [self.run_on(*arguments, **named, options=["--format", "json", "--engine", engine]).stdout
                   for engine in ("indexed", "reference")]
        self.assertEqual(*outputs)
        return json.loads(outputs[0])

    def assert_starts(self, result, expected):
        self.assertEqual(Counter(match["submitter"].split("@")[0] for match in result["matches"]), expected)

    def assert_waits(self, result, *expected):
        keys = ("reason", "subject", "used", "limit", "needed")
        found = {tuple(job[key] for key in keys if key in job) for job in result["unmatched"]}
        self.assertEqual(found, set(expected))


class Defaults(Negotiate):
    def test_bare_ads_work(self):
        self.write("s", 'Name = "small"\nCpus = 2\nMemory = 1024\n\nName = "big"\nCpus = 8\nMemory = 4096\n')
        self.write("j", 'Owner = "ana"\nRequestCpus = 4\n\nOwner = "ana"\nRequestCpus = 4\n\nOwner = "ana"\n')
        self.assertEqual(self.haggle("negotiate", "--slots", "s", "--jobs", "j", "--format", "tsv").stdout,
                         "1.0\tbig\tana@localhost\t-\n3.0\tsmall\tana@localhost\t-\n")

    def test_a_request_must_fit_whichever_side_has_requirements(self):
        for slot, job in [("Requirements = true", ""), ("", "Requirements = true")]:
            for request in ("RequestCpus = 2", "RequestMemory = 2048", "RequestGPUs = 1"):
                self.assert_waits(self.cycle(static(1, slot), jobs(1, "ana", f"{request}; {job}")), ("no-machine",))
        self.assert_starts(self.cycle(static(1), jobs(1, "ana", "RequestDisk = 5000")), {"ana": 1})
        self.assert_waits(self.cycle(static(1), jobs(1, "ana", "RequestFPGAs = 1")), ("no-machine",))

    def test_a_custom_resource_is_cut_without_being_listed(self):
        result = self.cycle(machine(8, "Licenses = 2; Mips = 1"), jobs(3, "ana", "requestlicenses = 1") + jobs(2, "bo"))
        self.assert_starts(result, {"ana": 2, "bo": 2})

    def test_a_slot_with_too_many_resources_is_named(self):
        for count, started in (32, 1), (33, 0):
            names = [f"R{i}" for i in range(count - 1)]
            slot = machine(8, f'MachineResources = "Cpus, {", ".join(names)}"; ' + "".join(f"{n} = 1;" for n in names))
            result = self.run_on(slot, jobs(1, "ana"), options=["--format", "tsv"])
            self.assertEqual(len(result.stdout.splitlines()), started)
            self.assertEqual("slots:1: slot slot1@m, like any with more than 32" in result.stderr, not started)

    def test_what_would_be_misread_is_refused(self):
        for slot, job, message in [('Disk = "4"', "", "slots:1: Disk is a string"),
                                   ("", 'JobStatus = "1"; Requirements = true', "jobs:1: JobStatus is a string"),
                                   ("", 'RequestMemory = "2GB"', "jobs:1: RequestMemory is a string"),
                                   ("", 'AntiAffinity = "true"', "jobs:1: AntiAffinity is a string"),
                                   ("", "request_cpus = 16", "in an ad, write RequestCpus")]:
            self.assertIn(message, self.run_on(machine(8, slot), jobs(1, "ana", job), status=1).stderr)

    def test_one_odd_job_from_htcondor_does_not_stop_the_cycle(self):
        odd = jobs(1, "bo", 'JobStatus = 1; Requirements = false; RequestMemory = "2GB"')
        self.assert_starts(self.cycle(machine(8), odd + jobs(1, "ana")), {"ana": 1})

    def test_a_running_job_is_found_by_its_slots_job_id(self):
        slots = machine(7) + ['Name = "slot1_1@m"; RemoteUser = "bo"; JobId = "9.0"']
        running = jobs(1, "bo", "ClusterId = 9; ProcId = 0; JobStatus = 2; AntiAffinity = true")
        result = self.cycle(slots, running + jobs(1, "ana"))
        self.assertEqual([job["reason"] for job in result["unmatched"]], ["affinity"])

    def test_start_is_honoured(self):
        result = self.cycle(static(2, 'START = TARGET.Owner == "bo"'), jobs(1, "ana") + jobs(1, "bo"))
        self.assert_starts(result, {"bo": 1})

    def test_ids_keep_clear_of_those_in_use(self):
        queue = jobs(1, "a") + jobs(2, "a", "ClusterId = 7") + jobs(1, "a", "ClusterId = 7; ProcId = 1")
        self.assertEqual([match["job"] for match in self.cycle(static(4), queue)["matches"]],
                         ["7.1", "7.2", "7.3", "8.0"])

    def test_occupants_and_accounts_need_no_domain(self):
        result = self.cycle(static(1, 'RemoteUser = "ana"'), jobs(1, "ana"), "UID_DOMAIN = example.org",
                            ['Name = "ana"; Priority = 42'])
        self.assertEqual([(each["name"], each["priority"], each["had"]) for each in result["submitters"]],
                         [("ana@example.org", 42, 1)])

    def test_an_ad_without_its_identity_is_refused(self):
        self.assertRegex(self.run_on(["Cpus = 1"], jobs(1, "a"), status=1).stderr, "slots:1.*needs a Name")
        self.assertRegex(self.run_on(static(1), ["Owner = ana"], status=1).stderr, "jobs:1.*needs an Owner")


class Knobs(Negotiate):
    two = jobs(8, "ana") + jobs(8, "bo")

    def test_slot_and_job_constraints(self):
        self.assert_starts(self.cycle(static(4), self.two, 'NEGOTIATOR_SLOT_CONSTRAINT = Name < "n2"'),
                           {"ana": 1, "bo": 1})
        self.assert_starts(self.cycle(static(4), self.two, 'NEGOTIATOR_JOB_CONSTRAINT = Owner == "bo"'), {"bo": 4})

    def test_submitter_constraint(self):
        result = self.cycle(static(8), self.two, 'NEGOTIATOR_SUBMITTER_CONSTRAINT = regexp("^bo@", Name)')
        self.assert_starts(result, {"bo": 8})
        self.assert_waits(result, ("excluded",))

    def test_pool_size_constraint_scales_quotas(self):
        config = 'GROUP_NAMES = g\nGROUP_QUOTA_DYNAMIC_g = 0.5\nNEGOTIATOR_SLOT_POOLSIZE_CONSTRAINT = Name < "n4"'
        self.assert_starts(self.cycle(static(8), jobs(8, "a", 'AccountingGroup = "g.a"'), config), {"g.a": 2})

    def test_slot_weights_can_be_off(self):
        slots = static(4, "SlotWeight = 3")
        self.assertEqual(self.cycle(slots, self.two)["pool_size"], 12)
        self.assertEqual(self.cycle(slots, self.two, "NEGOTIATOR_USE_SLOT_WEIGHTS = false")["pool_size"], 4)
        self.assert_starts(self.cycle(machine(6), self.two, "NEGOTIATOR_USE_SLOT_WEIGHTS = false"), {"ana": 3, "bo": 3})

    def test_demand_counts_cores_or_jobs(self):
        queue = jobs(3, "a", 'AccountingGroup = "g.a"; RequestCpus = 4')
        for weighted, demand in [(True, 12), (False, 3)]:
            result = self.cycle(machine(16), queue, f"GROUP_NAMES = g\nNEGOTIATOR_USE_WEIGHTED_DEMAND = {weighted}")
            self.assertEqual(result["groups"][1]["demand"], demand)

    def test_priorities_can_be_ignored(self):
        self.assert_starts(self.cycle(static(10), self.two, "NEGOTIATOR_IGNORE_USER_PRIORITIES = true"),
                           {"ana": 8, "bo": 2})

    def test_job_priorities_can_order_equal_submitters(self):
        queue = jobs(1, "ana", "JobPrio = 5") + jobs(1, "ana") + jobs(1, "bo", "JobPrio = 9")
        queue += jobs(1, "bo", "JobPrio = 1")
        for setting, order in [(False, ["1.0", "2.0", "3.0", "4.0"]), (True, ["3.0", "1.0", "4.0", "2.0"])]:
            result = self.cycle(static(4), queue, f"USE_GLOBAL_JOB_PRIOS = {setting}")
            self.assertEqual([match["job"] for match in result["matches"]], order)

    def test_nice_and_remote_factors(self):
        queue = jobs(1, "ana") + jobs(1, "bo@far.org") + jobs(1, "cy", 'AccountingGroup = "nice-user.cy"')
        result = self.cycle(static(1), queue, "ACCOUNTANT_LOCAL_DOMAIN = localhost\nREMOTE_PRIO_FACTOR = 4000")
        self.assertEqual([each["priority"] for each in result["submitters"]], [500, 2000, 5e9])

    def test_a_huge_quota_at_a_rate_of_one_ends(self):
        config = "GROUP_NAMES = g, h\nGROUP_QUOTA_g = 1e15\nGROUP_QUOTA_h = 3\nGROUP_QUOTA_ROUND_ROBIN_RATE = 1"
        queue = jobs(2, "a", 'AccountingGroup = "g.a"') + jobs(5, "b", 'AccountingGroup = "h.b"')
        self.assert_starts(self.cycle(machine(16), queue, config), {"g.a": 2, "h.b": 3})

    def test_round_robin_serves_a_small_group_at_its_rate(self):
        config = "GROUP_NAMES = g, h\nGROUP_QUOTA_g = 60\nGROUP_QUOTA_h = 3\nGROUP_QUOTA_ROUND_ROBIN_RATE = 1\n"
        config += "GROUP_ACCEPT_SURPLUS = true\n"
        queue = jobs(70, "a", 'AccountingGroup = "g.a"') + jobs(5, "b", 'AccountingGroup = "h.b"')
        for preemption in (True, False):
            result = self.cycle(machine(63), queue, f"{config}NEGOTIATOR_CONSIDER_PREEMPTION = {preemption}")
            self.assertEqual([i for i, match in enumerate(result["matches"]) if match["submitter"][0] == "h"],
                             [20, 41, 62])

    def test_bad_settings_name_their_line(self):
        for line in ["PRIORITY_HALFLIFE = 0", "GROUP_QUOTA_g = -1", "PREEMPTION_RANK = 1 +",
                     "GROUP_ACCEPT_SURPLUS_g = perhaps", "GROUP_QUOTA_MAX_ALLOCATION_ROUNDS = 1e9"]:
            result = self.run_on(static(1), self.two, f"GROUP_NAMES = g\n{line}", status=1)
            self.assertRegex(result.stderr, f"config:2.*{line.split()[0]}")
        self.assertIn("a.b is ignored", self.run_on(static(1), self.two, "GROUP_NAMES = a.b").stderr)


class PartitionablePreemption(Negotiate):
    config = "ALLOW_PSLOT_PREEMPTION = true\n"
    wide = "RequestCpus = 3; WantPslotPreemption = true"

    def pool(self, rank, ranks=(0, 0, 0, 0), name="m"):
        return machine(0, f"Rank = {rank}", name) + [
            f'Name = "slot1_{i}@{name}"; DynamicSlot = true; Cpus = 1; Memory = 128; RemoteUser = "bo"; '
            f"Rank = {rank}; CurrentRank = {current}" for i, current in enumerate(ranks, 1)]

    def test_the_lowest_ranked_slots_make_room(self):
        result = self.cycle(self.pool(5, (1, 4, 0, 2)), jobs(2, "ana", self.wide), self.config)
        self.assertEqual([(match["slot"], match["preemption"], match["victims"]) for match in result["matches"]],
                         [("slot1@m", "rank", ["slot1_3@m", "slot1_1@m", "slot1_4@m"])])
        self.assertEqual([(each["got"], each["lost"]) for each in result["submitters"]], [(3, 0), (0, 3)])

    def test_equal_rank_needs_preemption_requirements(self):
        slots = self.pool(0) + self.pool(0, name="k")
        arguments = {"accounts": account("bo", 1e6)}
        self.assert_starts(self.cycle(slots, jobs(3, "ana", self.wide), self.config, **arguments), {})
        config = self.config + "PREEMPTION_REQUIREMENTS = RemoteUserPrio > 2 * SubmitterUserPrio"
        self.assert_starts(self.cycle(slots, jobs(3, "ana", self.wide), config, **arguments), {"ana": 2})

    def test_a_machine_is_ranked_as_earlier_matches_left_it(self):
        config = self.config + "NEGOTIATOR_PRE_JOB_RANK = 0\nPREEMPTION_RANK = -CurrentRank"
        slots = self.pool(5, (0, 2)) + self.pool(5, (1, 3), name="k")
        result = self.cycle(slots, jobs(4, "ana", "WantPslotPreemption = true; Requirements = PartitionableSlot"),
                            config)
        self.assertEqual([match["victims"] for match in result["matches"]],
                         [["slot1_1@m"], ["slot1_1@k"], ["slot1_2@m"], ["slot1_2@k"]])

    def test_the_pool_must_allow_it_and_a_job_may_decline(self):
        self.assert_starts(self.cycle(self.pool(5), jobs(1, "ana", self.wide)), {})
        self.assert_starts(self.cycle(self.pool(5), jobs(1, "ana", "RequestCpus = 3"), self.config), {"ana": 1})
        declining = jobs(1, "ana", "RequestCpus = 3; WantPslotPreemption = false")
        self.assert_starts(self.cycle(self.pool(5), declining, self.config), {})


class Copies(Negotiate):
    def test_each_copy_counts_as_a_start(self):
        result = self.cycle(machine(8) + machine(8, name="k"), jobs(1, "ana", "OnePerMachine = true"))
        self.assertEqual([(each["matched"], each["waiting"]) for each in result["submitters"]], [(2, 1)])


class Reasons(Negotiate):
    def test_busy_or_never(self):
        result = self.cycle(static(1, 'RemoteUser = "bo"'), jobs(1, "ana") + jobs(1, "ana", "RequestCpus = 2"))
        self.assertEqual([job["reason"] for job in result["unmatched"]], ["no-slot", "no-machine"])

    def test_share(self):
        result = self.cycle(static(8), jobs(9, "ana") + jobs(9, "bo"), "", account("bo", 1500))
        self.assert_starts(result, {"ana": 6, "bo": 2})
        self.assert_waits(result, ("share", 6, 6, 1), ("no-slot",))

    def test_ceiling(self):
        result = self.cycle(machine(16), jobs(3, "a", "RequestCpus = 2") + jobs(1, "a", "RequestCpus = 8"), "",
                            account("a", 500, "Ceiling = 5"))
        self.assert_waits(result, ("ceiling", 4, 5, 2), ("ceiling", 4, 5, 8))
        self.assertEqual(["can never run" in job["detail"] for job in result["unmatched"]], [False, True])

    def test_the_tightest_cap_is_named(self):
        config = "GROUP_NAMES = g, g.h\nGROUP_QUOTA_g = 3\nGROUP_QUOTA_g.h = 10"
        result = self.cycle(machine(16), jobs(5, "a", 'AccountingGroup = "G.H.a"'), config)
        self.assert_waits(result, ("group-cap", "g", 3, 3, 1))

    def test_group_share(self):
        config = "GROUP_NAMES = g, h\nGROUP_QUOTA_g = 3\nGROUP_QUOTA_h = 5\nGROUP_ACCEPT_SURPLUS = true"
        queue = jobs(9, "a", 'AccountingGroup = "g.a"') + jobs(5, "b", 'AccountingGroup = "h.b"')
        self.assert_waits(self.cycle(static(8), queue, config), ("group-share", "g", 3, 3, 1))

    def test_concurrency_limits(self):
        slots = static(9) + static(1, 'RemoteUser = "bo"; ConcurrencyLimits = "db"', "busy")
        for spelling in ("DB:2", "db, db", " x,db : 2 "):
            result = self.cycle(slots, jobs(4, "a", f'ConcurrencyLimits = "{spelling}"'), "Db_Limit = 6")
            self.assert_waits(result, ("concurrency-limit", "db", 5, 6, 2))

    def test_a_limit_for_each_site(self):
        slots = static(3, 'Site = "east"', "e") + static(3, 'Site = "west"', "w")
        result = self.cycle(slots, jobs(6, "a", 'ConcurrencyLimits = strcat("io.", TARGET.Site)'),
                            "CONCURRENCY_LIMIT_DEFAULT_io = 1\nio.west_LIMIT = 2")
        self.assertEqual([match["slot"] for match in result["matches"]], ["e0", "w0", "w1"])
        self.assert_waits(result, ("concurrency-limit", "io.east", 1, 1, 1))

    def test_a_limit_that_is_no_number_holds_only_its_jobs(self):
        result = self.cycle(static(2), jobs(1, "a", 'ConcurrencyLimits = "db"') + jobs(1, "b"), "DB_LIMIT = ten")
        self.assert_starts(result, {"b": 1})
        self.assertRegex(result["unmatched"][0]["detail"], "config:1.*not a number")


class Output(Negotiate):
    def test_table(self):
        result = self.run_on(machine(4), jobs(3, "ana", "RequestCpus = 2; RequestMemory = 200"))
        self.assertEqual([" ".join(line.split()) for line in result.stdout.splitlines()], [
            "Submitters, in slot weight and jobs",
            "Submitter Priority Had Entitled Got Lost Started Waiting",
            "ana@localhost 500.00 0 4 4 0 2 1", "",
            "Matches", "Job Submitter Slot Takes",
            "1.0 ana@localhost slot1@m 2 Cpus, 256 Memory",
            "2.0 ana@localhost slot1@m 2 Cpus, 256 Memory", "",
            "Waiting", "Jobs First Submitter Reason",
            "1 3.0 ana@localhost no slot that fits the job is available", "",
            "2 matched, 1 waiting. Slot weight in use: 4 of 4."])

    def test_json_gives_the_cut(self):
        self.assertEqual(self.cycle(machine(4, "GPUs = 1"), jobs(1, "ana", "RequestGPUs = 1"))["matches"], [
            {"job": "1.0", "slot": "slot1@m", "submitter": "ana@localhost", "preempted": None, "cost": 1,
             "resources": {"Cpus": 1, "Memory": 128, "GPUs": 1}}])

    def test_names_stay_text(self):
        for form in ("table", "tsv"):
            output = self.run_on(static(1, name=r"a\tb\033[2J"), jobs(1, "a"), options=["--format", form]).stdout
            self.assertIn(r"a\tb\x1b[2J0", output)

    def test_stats_come_last(self):
        result = self.run_on(static(1), jobs(2, "a"), "GROUP_NAMES = a.b", options=["--stats"])
        stats = json.loads(result.stderr.splitlines()[-1])
        self.assertEqual((stats["jobs"], stats["matches"]), (2, 1))
        self.assertLessEqual({"load_seconds", "cycle_seconds"}, set(stats))

    def test_an_empty_pool_and_a_wrong_call(self):
        self.assertEqual(self.cycle([], [])["matches"], [])
        self.assert_waits(self.cycle([], jobs(1, "a")), ("no-machine",))
        self.run_on([], [], options=["--format", "yaml"], status=2)
        self.run_on([], [], options=["--engine", "fast"], status=2)


if __name__ == "__main__":
    unittest.main()
