"""Each placement rule in one cycle on files."""

import json
import unittest

import harness
from placement import FOUR_CORES, NOW, Outcome, PlacementTest, cluster, machine, quoted

SPREAD = "NEGOTIATOR_PRE_JOB_RANK = Cpus\n"
ANA_PREEMPTS = 'PREEMPTION_REQUIREMENTS = TARGET.Owner == "ana"\n'


def window(rule, title, key, *entries):
    return {"MyType": '"RuleNote"', "Rule": quoted(rule), "Name": quoted(f"{title}/{key}"), "Window": quoted(title),
            "Key": quoted(key), "Entries": "{" + ", ".join(map(str, entries)) + "}"}


class StartLimits(PlacementTest):
    def setUp(self):
        super().setUp()
        self.slots = [machine("a", Site='"east"'), machine("b", Site='"west"')]
        self.config = "START_LIMIT_NAMES = nfs\nSTART_LIMIT_nfs_COUNT = 3\nSTART_LIMIT_nfs_WINDOW = 60\n"

    def test_other_jobs_are_untouched(self):
        self.config += "START_LIMIT_nfs_CONSTRAINT = MY.ReadsNfs\n"
        self.jobs = cluster(1, 5, ReadsNfs=True) + cluster(2, 5)
        outcome = self.negotiate()
        self.assertEqual(outcome.reasons, {"1.3": "start-limit", "1.4": "start-limit"})
        self.assertEqual(outcome.texts["1.3"],
                         "start limit nfs has let 3 of 3 jobs start in the last 60 s, and reopens in 60 s")

    def test_fair_share_decides_who_starts(self):
        self.jobs = cluster(1, 5) + cluster(2, 5, "bo")
        self.prioritise(ana=5000, bo=500)
        self.assertEqual(self.negotiate().by_owner, {"bo": 3})

    def test_each_owner_has_a_count(self):
        self.config += "START_LIMIT_nfs_PER = MY.Owner\n"
        self.jobs = cluster(1, 5) + cluster(2, 5, "bo")
        self.assertEqual(self.negotiate().by_owner, {"ana": 3, "bo": 3})

    def test_each_site_has_a_count(self):
        self.config += "START_LIMIT_nfs_PER = TARGET.Site\n"
        self.jobs = cluster(1, 9)
        self.assertEqual(self.negotiate().machines, list("aaabbb"))

    def test_a_job_goes_round_a_limited_site(self):
        self.config += 'START_LIMIT_nfs_CONSTRAINT = TARGET.Site == "east"\n'
        self.jobs = cluster(1, 9)
        self.assertEqual(self.negotiate().machines, list("aaabbbbbb"))

    def test_earlier_starts_count_until_the_window_has_passed(self):
        self.jobs = cluster(1, 5)
        self.accounts = [window("start-limit", "START_LIMIT_nfs", "", NOW - 60, 1, NOW - 59, 2)]
        outcome = self.negotiate()
        self.assertEqual(outcome.jobs, ["1.0"])
        self.assertIn("reopens in 1 s", outcome.texts["1.1"])

    def test_a_window_of_0_is_one_cycle(self):
        self.config += "START_LIMIT_nfs_WINDOW = 0\n"
        self.jobs = cluster(1, 5)
        self.assertEqual(self.negotiate().texts["1.3"], "start limit nfs has let 3 of 3 jobs start in this cycle")

    def test_a_count_of_0_stops_all(self):
        self.config += "START_LIMIT_nfs_COUNT = 0\n"
        self.jobs = cluster(1)
        self.assertEqual(self.negotiate().reasons, {"1.0": "start-limit"})

    def test_a_bad_limit_is_refused_with_its_line(self):
        self.jobs = cluster(1)
        for text, message in [("START_LIMIT_NAMES = nfs, db", "config:4: START_LIMIT_NAMES lists db, but"),
                              ("START_LIMIT_nfs_WINDOW = -1", "config:4"), ("START_LIMIT_nfs_PER = (", "config:4")]:
            options = self.snapshot()
            self.write("config", self.config + text)
            self.assertIn(message, self.haggle("negotiate", *options, status=1).stderr)


class LoadAdjustment(PlacementTest):
    def setUp(self):
        super().setUp()
        self.slots = [machine("a", LoadAvg=0.5, Start="AdjustedLoadAvg < 2")]
        self.jobs = cluster(1, 8)
        self.config = "JOB_LOAD_ADJUSTMENT = 0.5\nLOAD_ADJUSTMENT_DECAY_TIME = 100\n"

    def test_each_start_adds_load(self):
        outcome = self.negotiate()
        self.assertEqual(len(outcome.jobs), 3)
        self.assertEqual(outcome.texts["1.3"],
                         "slot1@a would fit at its LoadAvg of 0.5, but recent starts make its AdjustedLoadAvg 2")

    def test_the_load_fades(self):
        for age, starts in [(0, 0), (50, 1), (75, 2), (100, 3)]:
            self.accounts = [window("load-adjustment", "JOB_LOAD_ADJUSTMENT", "slot1@a", NOW - age, 2)]
            self.assertEqual(len(self.negotiate().jobs), starts, age)

    def test_a_rank_sends_jobs_to_the_least_loaded(self):
        self.slots = [machine("a", LoadAvg=1.1), machine("b", LoadAvg=0)]
        self.config += "NEGOTIATOR_PRE_JOB_RANK = -AdjustedLoadAvg\n"
        self.assertEqual(self.negotiate().machines, list("bbbababa"))


class Threads(PlacementTest):
    def setUp(self):
        super().setUp()
        self.slots = [machine("a", CpuTopology=FOUR_CORES)]

    def place(self, *requests):
        self.jobs += [job for number, (cpus, placement) in enumerate(requests, 1)
                      for job in cluster(number, cpus=cpus, CpuPlacement=quoted(placement))]
        return self.negotiate()

    def test_a_pack_job_waits_beside_a_scatter_job(self):
        outcome = self.place((4, "scatter"), (2, "pack"))
        self.assertEqual(outcome.threads, [[0, 1, 2, 3]])
        self.assertEqual(outcome.reasons, {"2.0": "cpu-placement"})
        self.assertEqual(outcome.texts["2.0"], 'CpuPlacement "pack" needs 2 threads on 1 core, '
                                               "and slot1@a has 4 free threads on 4 cores, 0 of them whole")

    def test_so_it_does_when_that_job_is_already_running(self):
        self.occupy("a", cluster(9, cpus=4)[0], AssignedCpus='"0,1,2,3"')
        self.assertEqual(self.place((2, "pack"), (2, "any")).threads, [[4, 5]])

    def test_the_running_job_alone_may_name_its_threads(self):
        self.occupy("a", cluster(9, cpus=4, AssignedCpus="{0, 1, 2, 3}")[0])
        self.assertEqual(self.place((2, "pack"), (4, "scatter")).threads, [[4, 5, 6, 7]])

    def test_any_fills_part_used_cores_first(self):
        self.jobs = cluster(9, 3, JobPrio=1)
        self.assertEqual(self.place((3, "ANY")).threads, [[0], [4], [1], [2, 5, 6]])

    def test_pack_takes_the_fewest_cores(self):
        self.assertEqual(self.place((1, "any"), (2, "pack"), (3, "pack")).threads, [[0], [1, 5], [2, 4, 6]])

    def test_pack_knows_cores_of_different_widths(self):
        self.slots = [machine("a", 6, CpuTopology="{ {0}, 1, {2,3}, {4,5} }")]
        outcome = self.place((2, "pack"), (3, "pack"), (1, "pack"))
        self.assertEqual(outcome.threads, [[2, 3], [0, 4, 5], [1]])

    def test_scatter_needs_a_core_for_each_thread(self):
        self.assertEqual(self.place((5, "scatter")).reasons, {"1.0": "cpu-placement"})

    def test_exclusive_takes_whole_cores_and_pays_for_them(self):
        outcome = self.place((1, "any"), (2, "exclusive"), (2, "exclusive"), (4, "any"), (3, "any"))
        self.assertEqual(outcome.threads, [[0], [1, 2, 5, 6], [3, 4, 7]])
        self.assertEqual([match["cost"] for match in outcome.matches], [1, 4, 3])

    def test_the_full_charge_counts_against_a_ceiling(self):
        self.accounts = [{"Name": '"ana@localhost"', "Priority": 500, "Ceiling": 3}]
        self.assertEqual(self.place((2, "exclusive")).reasons, {"1.0": "ceiling"})

    def test_static_slots_share_their_machines_threads(self):
        self.slots = [{"Name": quoted(f"slot{n}@a"), "Cpus": 4, "CpuTopology": FOUR_CORES} for n in (1, 2)]
        self.assertEqual(self.place((4, "pack"), (1, "any")).threads, [[0, 1, 4, 5], [2, 3, 6, 7]])

    def test_a_preemption_takes_over_the_slots_threads(self):
        self.occupy("a", cluster(9, owner="bo", cpus=6)[0], AssignedCpus='"0,1,2,4,5,6"', Rank=1, CurrentRank=1)
        self.occupy("a", cluster(8, owner="bo", cpus=2)[0], AssignedCpus='"3,7"', Rank=1)
        self.assertEqual(self.place((2, "scatter"), (2, "pack")).threads, [[3, 7]])

    def test_a_placement_needs_a_sound_topology(self):
        for attributes, ending in [({}, "has none"), ({"CpuTopology": "{ {0,1}, {1,2} }"}, "distinct thread ids")]:
            self.slots, self.jobs = [machine("a", **attributes)], []
            outcome = self.place((1, "pack"), (1, "any"))
            self.assertEqual(outcome.threads, [None])
            self.assertTrue(outcome.texts["1.0"].endswith(ending), outcome.texts)

    def test_an_unknown_placement_is_named(self):
        self.assertIn('CpuPlacement is "spread", and must be', self.place((1, "spread")).texts["1.0"])


class Gpus(PlacementTest):
    def setUp(self):
        super().setUp()
        devices = {f"GPUs_GPU_{n}": f'[Id = "GPU-{n}"; Capability = {level}]' for n, level in enumerate((6, 8, 6, 9))}
        self.slots = [machine("a", GPUs=4, AssignedGPUs='"GPU-0,GPU-1,GPU-2,GPU-3"', **devices)]
        self.jobs = cluster(1, 3, RequestGPUs=1, RequireGPUs="Capability >= Least", Least=8) + cluster(2, RequestGPUs=2)

    def assigned(self):
        return {match["job"]: match.get("assigned_gpus") for match in self.negotiate().matches}

    def test_ids_honour_the_requirement(self):
        self.assertEqual(self.assigned(), {"1.0": ["GPU-1"], "1.1": ["GPU-3"], "2.0": ["GPU-0", "GPU-2"]})
        self.assertEqual(self.negotiate().reasons, {"1.2": "no-slot"})

    def test_the_reason_counts_the_devices(self):
        del self.jobs[3]
        self.assertEqual(self.negotiate().texts["1.2"],
                         "the job needs 1 GPU meeting RequireGPUs, and slot1@a has 2, of which 0 free")

    def test_devices_of_one_kind_differ_in_all_that_is_read(self):
        for requirement in ('Capability == 6 && Id != "GPU-0"', "Wanted", 'eval(strcat("I", Last)) == "GPU-2"'):
            self.jobs = cluster(1, RequestGPUs=1, RequireGPUs=requirement, Wanted='Id == "GPU-2"', Last='"d"')
            self.slots[0]["GPUs_GPU_0"] = '[Id = "GPU-0"; Capability = 6; Wanted = Id == "GPU-2"]'
            self.slots[0]["GPUs_GPU_2"] = '[Id = "GPU-2"; Capability = 6; Wanted = Id == "GPU-2"]'
            self.assertEqual(self.assigned(), {"1.0": ["GPU-2"]}, requirement)

    def test_only_available_ones_are_given(self):
        self.slots[0] |= {"GPUs": 3, "AvailableGPUs": "{ GPUs_GPU_0, GPUs_GPU_2, GPUs_GPU_3 }"}
        self.assertEqual(self.assigned(), {"1.0": ["GPU-3"], "2.0": ["GPU-0", "GPU-2"]})

    def test_a_dynamic_slots_are_taken(self):
        self.occupy("a", cluster(9)[0], GPUs=1, AssignedGPUs='"GPU-1"')
        self.slots[0]["GPUs"] = 3
        self.assertEqual(self.assigned(), {"1.0": ["GPU-3"], "2.0": ["GPU-0", "GPU-2"]})

    def test_properties_may_be_the_slots(self):
        self.slots = [machine("a", GPUs=2, GPUs_Capability=6), machine("b", GPUs=2, GPUs_Capability=8)]
        self.assertEqual(self.negotiate().machines, list("bba"))


class Affinity(PlacementTest):
    def setUp(self):
        super().setUp()
        self.slots = [machine(name, 4, Rack=rack) for name, rack in zip("abcd", (1, 1, 2, 2))]

    def test_replicas_spread(self):
        self.jobs = cluster(1, 5, App='"web"', AntiAffinity="TARGET.App == MY.App") + cluster(2, 2, App='"db"')
        outcome = self.negotiate()
        self.assertEqual(outcome.machines, list("abcdaa"))
        self.assertEqual(outcome.texts, {"1.4": "Machine a has 1 job that this job's AntiAffinity avoids"})

    def test_a_key_must_be_listed(self):
        self.jobs = cluster(1, 3, AntiAffinity="TARGET.ClusterId == MY.ClusterId", AntiAffinityKey='"rack"')
        self.assertEqual(self.negotiate().texts["1.0"], 'AntiAffinityKey is "rack", which AFFINITY_KEYS does not list')
        self.config = "AFFINITY_KEYS = Machine, Rack"
        self.assertEqual(self.negotiate().machines, list("ac"))

    def test_sole_tenancy_keeps_out_later_jobs_that_declare_nothing(self):
        self.jobs = cluster(1, 2, AntiAffinity="TARGET.Owner != MY.Owner") + cluster(2, 13, "bo")
        outcome = self.negotiate()
        self.assertEqual(outcome.machines, list("aabbbbccccdddd"))
        self.assertEqual(outcome.texts, {"2.12": "Machine a has 2 jobs whose AntiAffinity keeps this job out"})

    def test_a_running_job_keeps_them_out_too(self):
        self.occupy("a", cluster(1, AntiAffinity='TARGET.Noisy')[0])
        self.jobs += cluster(2, 1, "bo", Noisy=True) + cluster(3, 1, "bo", Noisy=False)
        self.assertEqual(self.negotiate().machines, list("ba"))

    def test_an_occupied_slot_stands_in_for_a_job_that_is_not_given(self):
        self.occupy("a", cluster(1, owner="bo")[0])
        self.jobs = cluster(2, AntiAffinity="TARGET.Owner != MY.Owner")
        self.assertEqual(self.negotiate().machines, ["b"])

    def usage(self):
        return {record["name"][:-len("@localhost")]: record["usage"] for record in self.negotiate().json["submitters"]}

    def test_cores_that_others_are_kept_off_are_charged(self):
        self.occupy("a", cluster(1, AntiAffinity="TARGET.Owner != MY.Owner")[0])
        running = self.jobs
        for waiting, expected in [(cluster(2, 13, "bo"), 4), (cluster(2, 12, "bo"), 1), (cluster(2, 4, "bo", 4), 1)]:
            self.jobs = running + waiting
            self.assertEqual(self.usage()["ana"], expected)

    def test_one_turn_cannot_lock_the_pool(self):
        self.jobs = cluster(1, 4, AntiAffinity=True) + cluster(2, 16, "bo")
        self.assertEqual(self.negotiate().by_owner, {"ana": 2, "bo": 8})
        self.assertEqual(self.usage(), {"ana": 8, "bo": 8})

    def test_a_job_joins_its_partner(self):
        self.config = SPREAD
        self.occupy("c", cluster(1, App='"db"')[0])
        self.jobs += cluster(2, 4, Affinity='TARGET.App == "db"')
        outcome = self.negotiate()
        self.assertEqual(outcome.machines, list("ccc"))
        self.assertEqual(outcome.reasons, {"2.3": "affinity"})

    def test_a_partner_may_be_matched_in_the_same_cycle(self):
        self.config = SPREAD
        self.jobs = cluster(1, App='"db"') + cluster(2, 2, Affinity='TARGET.App == "db"')
        self.assertEqual(self.negotiate().machines, list("aaa"))

    def test_without_a_partner_a_job_waits(self):
        self.jobs = cluster(2, Affinity='TARGET.App == "db"')
        self.assertEqual(self.negotiate().reasons, {"2.0": "affinity"})

    def test_the_first_of_a_kind_starts_alone(self):
        self.config = SPREAD + "AFFINITY_KEYS = Rack"
        self.jobs = cluster(1, 9, App='"mesh"', Affinity="TARGET.App == MY.App", AffinityKey='"Rack"')
        self.assertEqual(self.negotiate().machines, list("abababab"))

    def test_a_job_may_preempt_the_one_that_it_avoids(self):
        self.slots = [machine("a", 1, Rank='TARGET.Owner == "ana"')]
        self.occupy("a", cluster(1, owner="bo")[0])
        self.jobs += cluster(2, AntiAffinity=True)
        self.assertEqual(self.negotiate().jobs, ["2.0"])


class JobCounts(PlacementTest):
    def test_max_jobs_counts_running_and_new_jobs(self):
        self.slots = [machine("a", MaxJobs=3), machine("b", MaxJobs=0), machine("c", 1)]
        self.occupy("a", cluster(1)[0])
        self.jobs += cluster(2, 4)
        outcome = self.negotiate()
        self.assertEqual(outcome.machines, list("caa"))
        self.assertEqual(outcome.texts, {"2.3": "slot1@a has 3 jobs, and its MaxJobs is 3"})

    def test_one_per_machine_copies_a_job_to_each_that_matches(self):
        self.slots = [machine(name, Good=name != "b") for name in "abcd"]
        attributes = {"OnePerMachine": True, "Requirements": "TARGET.Good"}
        self.occupy("a", cluster(1, ProcId=1, **attributes)[0])
        self.jobs += cluster(1, **attributes) + cluster(2, **attributes)
        outcome = self.negotiate()
        self.assertEqual(sorted(zip(outcome.jobs, outcome.machines)),
                         [("1.0", "c"), ("1.0", "d"), ("2.0", "a"), ("2.0", "c"), ("2.0", "d")])
        self.assertEqual(outcome.texts["1.0"],
                         "OnePerMachine: it has a copy on 3 machines, and waits for another")

    def test_a_clusters_jobs_are_used_before_copies_are_made(self):
        self.slots = [{"Name": quoted(f"slot{n}@{name}")} for name in "abc" for n in (1, 2)]
        self.jobs = cluster(1, 2, OnePerMachine=True)
        outcome = self.negotiate()
        self.assertEqual((outcome.jobs, outcome.machines), (["1.0", "1.1", "1.1"], list("abc")))


class Gangs(PlacementTest):
    def setUp(self):
        super().setUp()
        self.slots = [machine(name, cpus, Rack=rack) for name, cpus, rack in zip("abcd", (2, 2, 4, 4), (1, 1, 2, 2))]

    def gang(self, number, count, size=None, **attributes):
        return cluster(number, count, GangName=quoted(f"g{number}"), GangSize=size or count, **attributes)

    def test_a_gang_that_does_not_fit_leaves_no_trace(self):
        self.config = "DB_LIMIT = 7\nSTART_LIMIT_NAMES = all\nSTART_LIMIT_all_COUNT = 7\n"
        self.jobs = cluster(2, 8, ConcurrencyLimits='"db"')
        without = self.negotiate()
        self.jobs += self.gang(1, 7, cpus=2, ConcurrencyLimits='"db"')
        outcome = self.negotiate()
        self.assertEqual(outcome.matches, without.matches)

    def test_the_reason_says_how_many_fitted(self):
        self.jobs = self.gang(1, 7, cpus=2)
        self.assertEqual(self.negotiate().texts["1.6"], "gang g1 needs 7 jobs to start at once, and at most 6 could")

    def test_at_least_gang_size_start(self):
        self.jobs = self.gang(1, 8, 5, cpus=2)
        self.assertEqual(len(self.negotiate().jobs), 6)

    def test_a_gang_waits_for_its_members(self):
        self.jobs = self.gang(1, 2, 3) + cluster(2, 1, "bo", GangName='"g1"', GangSize=3)
        outcome = self.negotiate()
        self.assertEqual(outcome.jobs, [])
        self.assertEqual(outcome.texts["1.0"], "gang g1 needs 3 jobs, and only 2 are idle or running")

    def test_a_member_rejoins_in_the_gangs_rack(self):
        members = self.gang(1, 2, GangKey='"Rack"')
        self.occupy("d", members[0])
        self.jobs.append(members[1])
        self.assertEqual(self.negotiate().machines, ["d"])

    def test_a_member_does_not_rejoin_a_gang_that_is_being_stopped(self):
        members = self.gang(1, 2)
        self.occupy("d", members[0], State='"Preempting"')
        self.jobs.append(members[1])
        self.assertEqual(self.negotiate().texts, {"1.1": "gang g1 waits for preemption to finish on 1 slot"})

    def test_a_key_keeps_the_gang_within_one_value(self):
        self.jobs = self.gang(1, 5, GangKey='"Rack"') + self.gang(2, 5, GangKey='"Rack"')
        outcome = self.negotiate()
        self.assertEqual(outcome.machines, list("ccccd"))
        self.assertEqual(outcome.texts["2.0"],
                         "gang g2 needs 5 jobs to start at once within one Rack, and at most 4 could")

    def test_members_that_differ_are_tried_in_another_order(self):
        self.slots = [machine("a", 4), machine("b", 1)]
        self.jobs = (cluster(1, GangName='"x"', Rank="TARGET.Cpus") + cluster(2, cpus=4, GangName='"X"'))
        self.config = "NEGOTIATOR_PRE_JOB_RANK = 0"
        self.assertEqual(self.negotiate().jobs, ["2.0", "1.0"])

    def test_the_largest_members_go_first_if_all_else_fails(self):
        self.slots, self.config = [machine("a", 4), machine("b", 2), machine("c", 1)], SPREAD
        self.jobs = [job for cpus in (1, 2, 4) for job in cluster(cpus, cpus=cpus, GangName='"x"')]
        self.assertEqual(self.negotiate().jobs, ["4.0", "2.0", "1.0"])

    def test_a_gang_is_one_job_for_the_round_up(self):
        self.jobs = self.gang(1, 8) + self.gang(2, 2) + cluster(3, 12, "bo")
        self.assertEqual(self.negotiate().by_owner, {"ana": 8, "bo": 4})

    def test_a_ceiling_is_not_rounded_up(self):
        self.accounts = [{"Name": '"ana@localhost"', "Priority": 500, "Ceiling": 3}]
        self.jobs = self.gang(1, 4)
        self.assertEqual(self.negotiate().jobs, [])

    def running_gang(self):
        self.slots = [machine(name, 1) for name in "abc"]
        self.config = ANA_PREEMPTS
        self.prioritise(ana=1, bo=1e6)
        for name, job in zip("abc", self.gang(1, 3, owner="bo")):
            self.occupy(name, job)

    def test_a_gang_is_preempted_whole(self):
        self.running_gang()
        self.jobs += cluster(2)
        self.assertEqual([match["victims"] for match in self.negotiate().matches],
                         [["slot1_3@a", "slot1_4@b", "slot1_5@c"]])

    def test_a_gang_can_preempt_a_gang(self):
        self.running_gang()
        self.jobs += self.gang(2, 2)
        self.assertEqual([match["victims"] for match in self.negotiate().matches],
                         [["slot1_3@a", "slot1_5@c"], ["slot1_4@b"]])

    def test_mistakes_are_named(self):
        self.jobs = (cluster(1, GangSize=2) + cluster(2, GangName="mpi") + cluster(3, GangName='"x"', GangKey="Rack")
                     + cluster(4, GangName='"y"', GangSize='"2"'))
        self.assertEqual([text.split(" must")[0] for text in self.negotiate().texts.values()],
                         ["the job has a GangSize but no GangName", "GangName", "GangKey", "GangSize"])


class Reservations(PlacementTest):
    def setUp(self):
        """Of bo's jobs, 5 are on machine a and 6 on b, and each has 1000 s left."""
        super().setUp()
        self.slots = [machine("a"), machine("b")]
        limited = {"AllowedExecuteDuration": 3000, "JobCurrentStartDate": NOW - 2000}
        for name, job in zip("aaaaabbbbbb", cluster(1, 11, "bo", **limited)):
            self.occupy(name, job)
        self.large = cluster(2, cpus=8, QDate=NOW - 3600)
        self.config = "RESERVATION_DELAY = 3600\nRESERVATION_DEBT_DELAY = -1\n"

    def negotiate_with(self, *jobs):
        self.jobs = self.jobs[:11] + self.large + [job for more in jobs for job in more]
        return self.negotiate()

    def small_jobs_go_to(self, **attributes):
        return "".join(self.negotiate_with(cluster(3, 5, "bo", **attributes)).machines)

    def held(self):
        return [row["slot"] for row in self.report("reservations")["reservations"]]

    def test_the_closest_machine_is_held(self):
        outcome = self.negotiate_with(cluster(3, 5, "bo"))
        self.assertEqual(outcome.machines, list("bb"))
        self.assertEqual(outcome.texts["3.2"], "slot1@a is held for job 2.0 of ana@localhost, which has waited 3600 s; "
                                               "a job whose AllowedExecuteDuration is at most 1000 s may backfill")
        self.assertEqual(outcome.texts["2.0"],
                         "no slot fits yet, so slot1@a is reserved for it, with 3 of the 8 Cpus that it needs free")

    def test_a_machine_is_not_held_if_only_the_end_of_an_own_job_as_large_makes_room(self):
        self.accounts = [{"MyType": '"RuleNote"', "Rule": '"reservation"', "Name": '"reservation/slot1@c"',
                          "Slot": '"slot1@c"', "Submitter": '"ana@localhost"'}]
        self.large = cluster(2, cpus=4, QDate=NOW - 3600)
        slots, jobs = self.slots, self.jobs
        for owner, sizes, held in ("ana", [4], "a"), ("ana", [2, 2], "c"), ("bo", [4], "c"), ("ana", [4, 1], "a"):
            self.slots, self.jobs = [*slots, machine("c", 7)], list(jobs)
            for number, cpus in enumerate(sizes):
                self.occupy("c", cluster(7 + number, 1, owner, cpus=cpus)[0], RemoteUser=f'"{owner}@localhost"')
            self.jobs += self.large
            self.assertIn(f"slot1@{held} is reserved", self.negotiate().texts["2.0"], (owner, sizes))

    def test_a_machine_with_an_own_job_as_large_is_chosen_last(self):
        self.slots.append(machine("c", 16))
        self.occupy("c", cluster(7, cpus=4)[0], RemoteUser='"ana@localhost"')
        self.occupy("c", cluster(8, 1, "bo", cpus=9)[0])
        running = self.jobs
        for requirements, held in ('TARGET.Machine != "a"', "b"), ('TARGET.Machine == "c"', "c"):
            self.jobs = running + cluster(2, cpus=4, QDate=0, Requirements=requirements)
            self.assertIn(f"slot1@{held} is reserved", self.negotiate().texts["2.0"])

    def test_a_matched_machine_stays_held_and_is_not_chosen_anew(self):
        self.slots[0]["State"] = '"Matched"'
        self.assertIn("slot1@b is reserved", self.negotiate_with().texts["2.0"])
        self.accounts = [{"MyType": '"RuleNote"', "Rule": '"reservation"', "Name": '"reservation/slot1@a"',
                          "Slot": '"slot1@a"', "Submitter": '"ana@localhost"'}]
        self.assertIn("slot1@a is reserved", self.negotiate_with().texts["2.0"])

    def test_nothing_is_held_unless_the_delay_is_set_and_has_passed(self):
        for self.config in ["", "RESERVATION_DELAY = -1", "RESERVATION_DELAY = 3601"]:
            self.assertEqual(self.small_jobs_go_to(), "bbaaa")

    def test_nothing_is_held_for_a_job_that_could_not_start_anyway(self):
        self.config += "DB_LIMIT = 0"
        for attributes in [{"RequestCpus": 9}, {"Requirements": "TARGET.Fast"}, {"ConcurrencyLimits": '"db"'}]:
            self.large = [cluster(2, cpus=8, QDate=0)[0] | attributes]
            self.assertEqual(self.small_jobs_go_to(), "bbaaa", attributes)

    def test_nothing_is_held_for_a_submitter_over_its_share(self):
        self.large[0]["Owner"] = '"bo"'
        self.assertEqual(self.negotiate_with(cluster(3, 5)).machines, list("bbaaa"))

    def test_a_crumb_of_a_share_reserves_nothing(self):
        group = {"AccountingGroup": '"g.ana@localhost"'}
        self.slots.append(machine("c"))
        self.occupy("c", cluster(9, cpus=8, **group)[0], **group)
        self.jobs += [self.large[0] | group, *cluster(3, 50, "bo")]
        self.config = "RESERVATION_DELAY = 0\nGROUP_NAMES = g\nGROUP_ACCEPT_SURPLUS = true\n"
        for quota, reserves in (8.1, False), (9, True):
            self.config += f"GROUP_QUOTA_g = {quota}\n"
            self.assertEqual("is reserved" in self.negotiate().texts["2.0"], reserves, quota)

    def test_short_jobs_backfill(self):
        self.assertEqual(self.small_jobs_go_to(AllowedExecuteDuration=1000), "bbaaa")
        self.assertEqual(self.small_jobs_go_to(AllowedExecuteDuration=1001), "bb")

    def test_the_horizon_stands_in_for_an_unknown_end(self):
        for job in self.jobs:
            del job["AllowedExecuteDuration"]
        self.assertEqual(self.small_jobs_go_to(AllowedExecuteDuration=600), "bbaaa")
        self.assertEqual(self.small_jobs_go_to(AllowedExecuteDuration=601), "bb")

    def test_the_job_gets_an_emptied_machine_ahead_of_a_better_priority(self):
        self.slots.append(machine("c"))
        self.prioritise(ana=1000, bo=500)
        outcome = self.negotiate_with(cluster(3, 20, "bo"))
        self.assertEqual(outcome.machines[outcome.jobs.index("2.0")], "c")

    def test_what_the_job_does_not_need_is_left_to_others(self):
        self.slots.append(machine("c", 10))
        self.prioritise(ana=1000, bo=100)
        self.assertEqual(self.negotiate_with(cluster(3, 20, "bo")).by_owner, {"ana": 1, "bo": 7})

    def test_no_more_than_the_fraction_is_held(self):
        self.large = cluster(2, 2, cpus=8, QDate=0)
        self.prioritise(ana=1)
        self.negotiate_with()
        self.assertEqual(self.held(), ["slot1@a"])
        self.config += "RESERVATION_MAX_FRACTION = 1"
        self.assertEqual(self.held(), ["slot1@a", "slot1@b"])

    def test_submitters_share_the_fraction(self):
        self.slots += [machine(name) for name in "cdef"]
        for name, job in zip("cdef", cluster(4, 4, "bo", cpus=7)):
            self.occupy(name, job)
        self.jobs += cluster(2, 9, cpus=8, QDate=0) + cluster(3, 1, "cy", cpus=4, QDate=1)
        self.prioritise(ana=1, cy=1, bo=1000)
        self.config += "RESERVATION_MAX_FRACTION = 0.67"
        self.assertEqual(sorted(row["submitter"] for row in self.report("reservations")["reservations"]),
                         ["ana@localhost"] * 3 + ["cy@localhost"])

    def test_a_later_hold_does_not_spoil_a_machine_that_is_ready(self):
        self.slots += [machine(name) for name in "cd"]
        self.occupy("d", cluster(4, 1, "bo", cpus=7)[0])
        self.jobs += cluster(2, 9, cpus=8, QDate=0) + cluster(3, 1, "cy", cpus=4, QDate=1)
        self.prioritise(ana=2, cy=1, bo=1000)
        self.accounts.append({"MyType": '"RuleNote"', "Rule": '"reservation"', "Name": '"reservation/slot1@b"',
                              "Slot": '"slot1@b"', "Submitter": '"ana@localhost"'})
        self.config += "RESERVATION_MAX_FRACTION = 0.7"
        self.assertEqual(self.negotiate().by_owner, {"ana": 1})

    def test_a_forced_slot_weight_also_weighs_holds(self):
        self.large = cluster(2, 2, cpus=8, QDate=0)
        self.prioritise(ana=1)
        self.config += "FORCE_NEGOTIATOR_SLOT_WEIGHT = true\nSLOT_WEIGHT = 10 * Cpus\nRESERVATION_MAX_FRACTION = 0.5"
        for slot in self.slots:
            slot["SlotWeight"] = "Cpus"
        self.negotiate_with()
        self.assertEqual(self.held(), ["slot1@a"])

    def test_a_gang_holds_all_that_it_needs_or_nothing(self):
        self.large = cluster(2, 3, cpus=4, QDate=0, GangName='"g"')
        self.negotiate_with()
        self.assertEqual(self.held(), [])
        self.config += "RESERVATION_MAX_FRACTION = 0.75"
        self.assertEqual([row["jobs"] for row in self.report("reservations")["reservations"]], [2, 1])

    def test_a_held_machine_stays_held_and_its_cost_is_counted(self):
        note = {"MyType": '"RuleNote"', "Rule": '"reservation"', "IdleCpus": 2, "IdleCoreSeconds": 1800,
                "Updated": NOW - 3600}
        self.accounts = [note | {"Name": '"reservation-total"'},
                         note | {"Name": '"reservation/slot1@b"', "Slot": '"slot1@b"', "JobId": '"2.0"',
                                 "Submitter": '"ana@localhost"', "HeldSince": NOW - 4000}]
        self.assertEqual(self.small_jobs_go_to(), "aaa")
        self.assertEqual(self.report("reservations"), {"idle_core_hours": 2.5, "debts": [], "reservations": [
            {"slot": "slot1@b", "job": "2.0", "submitter": "ana@localhost", "jobs": 1, "waited_seconds": 3600,
             "owed_to": None, "held_seconds": 4000, "idle_cpus": 2, "idle_core_hours": 2.5}]})


class Rebalance(PlacementTest):
    def moves(self):
        return [(move["job"], move["reason"], move["destination"]) for move in self.report("rebalance")["moves"]]

    def test_broken_requirements(self):
        self.slots = [machine("a", 3, Healthy=False), machine("b", 1, Healthy=True)]
        for job in cluster(1, 2, Requirements="TARGET.Cpus >= 1 && TARGET.Healthy") + cluster(2):
            self.occupy("a", job)
        self.assertEqual(self.moves(), [("1.0", "requirements", "b"), ("1.1", "requirements", None)])
        self.assertIn("its slot no longer meets TARGET.Healthy", self.haggle("rebalance", *self.snapshot()).stdout)

    def test_of_two_that_clash_the_later_moves(self):
        self.slots = [machine("a"), machine("b")]
        self.occupy("a", cluster(1, owner="bo", JobCurrentStartDate=NOW - 10)[0])
        self.occupy("a", cluster(2, AntiAffinity="TARGET.Owner != MY.Owner", JobCurrentStartDate=NOW - 99)[0])
        self.assertEqual(self.moves(), [("1.0", "anti-affinity", "b")])
        del self.slots[1]
        self.assertEqual(self.moves(), [("1.0", "anti-affinity", None)])

    def test_a_gang_moves_whole(self):
        self.slots = [machine("a", 1, Healthy=False), machine("b", 1, Healthy=True), machine("c", 1, Healthy=True)]
        for name, job in zip("ab", cluster(1, 2, GangName='"g"', Requirements="TARGET.Healthy")):
            self.occupy(name, job)
        self.assertEqual(self.moves(), [("1.0", "requirements", "b"), ("1.1", "requirements", "c")])

    def test_a_job_that_moves_gives_back_its_gpu_and_no_other(self):
        self.slots, self.jobs = [], []
        for name, other in ("ab", "ba"):
            devices = {f"GPUs_{name}_{n}": f'[Id = "{name}-{n}"; Capability = 8]' for n in range(2)}
            self.slots.append(machine(name, GPUs=0, MachineResources='"Cpus Memory GPUs"', Site=quoted(name),
                                      AssignedGPUs=f'"{name}-0,{name}-1"', AvailableGPUs="{}", **devices))
            for n, site in enumerate((name, other)):
                job, = cluster(len(self.jobs) + 1, RequestGPUs=1, RequireGPUs="Capability >= 8", Requirements=(
                    f'TARGET.Site == "{site}" && countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) == 1'))
                self.occupy(name, job, GPUs=1, AssignedGPUs=f'"{name}-{n}"', AvailableGPUs=f"{{ GPUs_{name}_{n} }}")
        swap = [("2.0", "requirements", "b"), ("4.0", "requirements", "a")]
        self.assertEqual(self.moves(), swap)
        # A machine's ad may be newer than its dynamic slot's, and list the device already.
        self.slots[0]["AvailableGPUs"] = "{ GPUs_a_1 }"
        self.assertEqual(self.moves(), swap)

    def test_freeing_a_machine(self):
        self.slots = [machine(name) for name in "abcd"]
        for name, job in zip("aaaaabbcccc", cluster(1, 11)):
            self.occupy(name, job)
        self.assertEqual(self.moves(), [("1.5", "frees-machine", "a"), ("1.6", "frees-machine", "a")])

    def test_no_move_that_the_policy_would_undo(self):
        self.config = SPREAD
        self.slots = [machine("a"), machine("b")]
        for name, job in zip("aab", cluster(1, 3)):
            self.occupy(name, job)
        self.assertEqual(self.haggle("rebalance", *self.snapshot()).stdout, "No running job needs to move.\n")

    def test_files_cannot_be_applied(self):
        self.slots, self.jobs = [machine("a")], cluster(1)
        self.assertIn("live", self.haggle("rebalance", *self.snapshot(), "--apply", status=2).stderr)


class Examples(PlacementTest):
    def test_each_shows_its_rule(self):
        folder = harness.SOURCE / "examples" / "placement"
        rules = {"start-limit": "start-limit", "load": "load-adjustment", "threads": "cpu-placement", "gpus": "gpus",
                 "affinity": "affinity", "max-jobs": "max-jobs", "one-per-machine": "one-per-machine", "gang": "gang",
                 "reservation": "reservation"}
        for name, rule in rules.items():
            slots = "busy-slots.ads" if name == "reservation" else "slots.ads"
            printed = self.haggle("negotiate", "--config", "config", "--slots", slots, "--jobs", f"{name}.ads",
                                  "--json", cwd=folder).stdout
            self.assertEqual(set(Outcome(json.loads(printed)).reasons.values()), {rule})


if __name__ == "__main__":
    unittest.main()
