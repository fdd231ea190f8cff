"""The simulator gives what theory predicts, and counts what happens exactly."""

import unittest

from scenario import DAY, HOUR, SimulationTest, account, by_name, job, machines, stream

SLOW = "NEGOTIATOR_CYCLE_DELAY = 300\n"
PREEMPTION = "PREEMPTION_REQUIREMENTS = RemoteUserPrio > 1.2 * SubmitterUserPrio\n"


class Theory(SimulationTest):
    def test_an_idle_submitters_priority_halves_each_half_life(self):
        # The account was saved a year after the work that is replayed.
        ads = [machines(), account("ana", Priority=64000, PriorityFactor=1000, LastUpdate=1_730_000_000,
                                   WeightedResourcesUsed=50, ResourcesUsed=50), job(1, "ben", 0, 5 * HOUR)]
        for halvings in (1, 2, 3):
            result = self.simulate(ads, "--duration", f"{2 * halvings}h", config="PRIORITY_HALFLIFE = 7200")
            self.assertAlmostEqual(by_name(result["submitters"])["ana"]["real_priority"], 64 / 2 ** halvings)

    def test_factors_of_1000_and_4000_settle_at_two_to_one(self):
        ads = [machines(3, 20), account("ana", PriorityFactor=1000),
               account("ben", PriorityFactor=4000).replace("@localhost", ""),
               *(stream(owner, Backlog=100, RunTime="1800 + random(3600)") for owner in ("ana", "ben"))]
        early, late = (by_name(self.simulate(ads, "--duration", days, config=SLOW + "PRIORITY_HALFLIFE = 21600")
                               ["submitters"]) for days in ("3d", "6d"))
        ana, ben = (late[name]["core_hours"] - early[name]["core_hours"] for name in ("ana", "ben"))
        self.assertAlmostEqual(ana / ben, 2, delta=0.08)
        self.assertAlmostEqual(late["ana"]["share"], late["ana"]["target_share"], delta=0.04)

    def test_saturated_groups_get_their_quotas(self):
        quotas = {"physics": 0.625, "biology": 0.375, "physics.hep": 0.8, "physics.astro": 0.2}
        config = SLOW + f"GROUP_NAMES = {' '.join(quotas)} guests\nGROUP_QUOTA_guests = 20\n"
        config += "".join(f"GROUP_QUOTA_DYNAMIC_{name} = {quota}\n" for name, quota in quotas.items())
        # Otherwise physics has its whole quota to spare as well, and lends it to its subgroups.
        config += "NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION = false\n"
        wanted = {"physics.hep": 0.4, "physics.astro": 0.1, "biology": 0.3, "guests": 0.2}
        ads = [machines(10, 10), *(stream("ana", group, Backlog=150, RunTime="3600 * (1 + Exponential)")
                                   for group in wanted)]
        for surplus in ("true", "false"):
            groups = by_name(self.simulate(ads, "--duration", "1d", config=config + f"GROUP_ACCEPT_SURPLUS = {surplus}")
                             ["groups"])
            for name, share in (wanted | {"physics": 0.5}).items():
                self.assertAlmostEqual(groups[name]["share"], share, delta=0.01, msg=name)
                self.assertAlmostEqual(groups[name]["target_share"], share, delta=0.001, msg=name)

    def test_a_whole_machine_job_starts_only_with_reservations(self):
        ads = [machines(2, 8), stream("ana", Backlog=30, RunTime="600 + random(3000)"),
               job(1, "ben", 600, HOUR, RequestCpus=8)]
        held = self.simulate(ads, "--duration", "1d")
        ben = by_name(held["submitters"])["ben"]
        self.assertEqual(ben["core_hours"], 8)
        self.assertLessEqual(ben["wait_seconds"]["max"], HOUR + 60)
        self.assertGreater(held["reservation_idle_core_hours"], 0)
        self.assertAlmostEqual(held["idle_core_hours"]["reservation"], held["reservation_idle_core_hours"], delta=0.05)

        for config in "RESERVATION_DELAY = 3600", "RESERVATION_DEBT_DELAY = -1":
            ben = by_name(self.simulate(ads, "--duration", "1d", config=config)["submitters"])["ben"]
            self.assertTrue(HOUR <= ben["wait_seconds"]["max"] <= 2 * HOUR + 60, config)

        ben = by_name(self.simulate(ads, "--duration", "1d", config="RESERVATION_DELAY = -1")["submitters"])["ben"]
        self.assertEqual((ben["jobs"]["started"], ben["wait_seconds"]["max"]), (0, DAY - 600))


class Events(SimulationTest):
    def test_jobs_that_still_run_count_up_to_the_end(self):
        result = self.simulate([machines(), job(1, "ana", 0, 9 * HOUR, RequestCpus=2, RequestMemory=1024),
                                job(2, "ben", HOUR, HOUR)], "--duration", "4h")
        self.assertEqual([(each["name"], each["core_hours"]) for each in result["submitters"]],
                         [("ana@localhost", 8), ("ben@localhost", 1)])
        self.assertEqual(result["jobs"], {"submitted": 2, "started": 2, "completed": 1, "running": 1, "waiting": 0})
        self.assertEqual(result["utilisation"], {"Cpus": 9 / 16, "Memory": (4 * 1024 + 128) / (4 * 4096)})

    def test_wait_percentiles_by_size(self):
        result = self.simulate([machines(1, 3), *(job(1, "ana", 0, 10, proc, RequestCpus=3) for proc in range(100))])
        waits = {"mean": 495, "p50": 490, "p90": 890, "p99": 980, "max": 990}
        self.assertEqual(result["job_sizes"],
                         [{"cores": "3-4", "submitted": 100, "started": 100, "wait_seconds": waits}])
        self.assertEqual((result["submitters"][0]["wait_seconds"], result["end"] - result["start"]), (waits, 1000))

    def test_cycles_keep_their_delay_and_interval(self):
        ads = [machines(1, 1), job(1, "ana", 0, 10), job(2, "ana", 5, 10), job(3, "ana", DAY + 70, 10)]
        self.assertEqual([start[0] for start in self.starts(ads)], [0, 10, DAY + 70])
        config = "NEGOTIATOR_CYCLE_DELAY = 60\n"
        self.assertEqual([start[0] for start in self.starts(ads, config=config)], [0, 60, DAY + 120])
        self.assertAlmostEqual(self.simulate(ads, config=config)["idle_core_hours"]["cycle-delay"], 100 / HOUR)

    def test_a_preempted_job_loses_its_work(self):
        ads = [machines(1, 2), job(1, "ana", 0, 3 * HOUR, RequestCpus=2), job(2, "ben", 2 * HOUR, 600, RequestCpus=2)]
        config = PREEMPTION + "PRIORITY_HALFLIFE = 3600"
        self.assertEqual(self.starts(ads, config=config), [
            (0, "1.0", "slot1_1@node0", "ana", "-"), (2 * HOUR, "2.0", "slot1_1@node0", "ben", "ana"),
            (2 * HOUR + 600, "1.0", "slot1_1@node0", "ana", "-")])
        ana = by_name(self.simulate(ads, config=config)["submitters"])["ana"]
        self.assertEqual((ana["preemptions"], ana["lost_core_hours"], ana["core_hours"]), (1, 4, 10))

        ads[0] = machines(1, 2, MaxJobRetirementTime=9000)
        self.assertEqual(self.starts(ads, config=config)[1][:2], (9000, "2.0"))

    def test_start_windows_reopen(self):
        config = "START_LIMIT_NAMES = nfs\nSTART_LIMIT_nfs_COUNT = 2\nSTART_LIMIT_nfs_WINDOW = 45\n"
        ads = [machines(1, 8), stream("ana", Count=5, BatchSize=5, RunTime=HOUR)]
        self.assertEqual([start[0] for start in self.starts(ads, config=config)], [0, 0, 45, 45, 90])
        self.assertEqual(self.simulate(ads, config=config)["idle_core_hours"], {"start-limit": (3 + 1) * 45 / HOUR})

    def test_a_long_queue_of_mixed_jobs_keeps_its_reasons(self):
        ads = [machines(1, 8), account("ana", Ceiling=3),
               stream("ana", Count=3000, RequestMemory="100 + Index % 2", RunTime=600)]
        result = self.simulate(ads, "--duration", "2h")
        self.assertEqual({reason: round(hours, 6) for reason, hours in result["idle_core_hours"].items()},
                         {"ceiling": 10})

    def test_machines_join_and_leave(self):
        ads = [machines(1, 1, "night", JoinAfter=100, LeaveAfter=200, RepeatEvery=1000),
               machines(1, 1, "late", JoinAfter=1500), job(1, "ana", 0, 150)]
        self.assertEqual([start[0:3:2] for start in self.starts(ads)],
                         [(100, "slot1_1@night0"), (1100, "slot1_1@night0"), (1500, "slot1_1@late0")])
        result = self.simulate(ads)
        self.assertEqual((result["evictions"], result["utilisation"]["Cpus"]), (2, 1))
        self.assertAlmostEqual(result["lost_core_hours"], 200 / HOUR)

    def test_a_run_ends_when_nothing_more_can_start(self):
        result = self.simulate([machines(), job(1, "ana", 0, HOUR), job(2, "ben", 0, HOUR, RequestCpus=64)])
        self.assertEqual((result["end"] - result["start"], result["fit_no_machine"]), (HOUR, 1))
        self.assertEqual(result["idle_core_hours"], {"no-machine": 3})

    def test_a_run_waits_for_a_time_of_day(self):
        ads = [machines(Start="time() % 86400 < 7200"), job(1, "ana", 0, 60)]
        self.assertEqual([start[0] for start in self.starts(ads)], [6420])

    def test_gangs_copies_and_time_limits(self):
        gang = [job(1, "ana", 0, HOUR, proc, GangName='"mpi"', RequestCpus=2) for proc in range(2)]
        ads = [machines(2, 2, Rank='TARGET.Owner == "ben"'), *gang, job(2, "ben", 60, 60, RequestCpus=2)]
        self.assertEqual([start[:2] for start in self.starts(ads)],
                         [(0, "1.0"), (0, "1.1"), (60, "2.0"), (120, "1.0"), (120, "1.1")])
        ads = [machines(2), job(1, "ana", 0, HOUR, OnePerMachine=True, AllowedExecuteDuration=1000)]
        self.assertEqual([start[:2] for start in self.starts(ads, "--duration", 1500)],
                         [(0, "1.1"), (0, "1.2"), (1000, "1.3"), (1000, "1.4")])
        self.assertEqual(self.simulate(ads, "--duration", 1500)["cut_short"], 2)

    def test_both_engines_agree_and_the_books_balance(self):
        ads = [machines(3, 8, GPUs=2, Rank='TARGET.Owner == "user0"'),
               machines(2, 4, "desk", LeaveAfter="9000 + random(9000)"),
               machines(3, 2, "static", PartitionableSlot=False),
               stream("x", Rate=12, BatchSize="1 + random(6)", RequestCpus="{1, 1, 2, 4, 8}[random(5)]",
                      RequestGPUs="random(8) == 0 ? 1 : 0", RunTime="1500 * Exponential")
               .replace('"x"', 'strcat("user", random(5))')]
        config = PREEMPTION + "ALLOW_PSLOT_PREEMPTION = true\nPRIORITY_HALFLIFE = 3600\nRESERVATION_DELAY = 600"
        for seed in range(3):
            options = ("--duration", "8h", "--seed", seed)
            self.assertEqual(self.starts(ads, *options, config=config),
                             self.starts(ads, *options, "--engine", "reference", config=config))
            result = self.simulate(ads, *options, config=config)
            jobs = result["jobs"]
            self.assertGreater(result["preemptions"], 0)
            self.assertEqual(jobs["submitted"], jobs["completed"] + jobs["running"] + jobs["waiting"])
            self.assertAlmostEqual(result["core_hours"], sum(each["core_hours"] for each in result["submitters"]))
            self.assertTrue(all(0 < used <= 1 for used in result["utilisation"].values()))


if __name__ == "__main__":
    unittest.main()
