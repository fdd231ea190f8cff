"""haggle simulate --htcondor: claims, leftovers, timers and draining, as HTCondor's daemons have them."""

import json
import random
import re
import unittest
from collections import Counter

from harness import SOURCE
from scenario import HOUR, SimulationTest, by_name, job, machines, stream

DROP_IN = (SOURCE / "htcondor/99-haggle.conf").read_text()
EXACT = DROP_IN + (SOURCE / "htcondor/99-haggle-exact.conf").read_text()
MODES = {"HTCondor": "", "Haggle drop-in": DROP_IN, "Haggle exact": EXACT}
OLD = {"CondorVersion": '"$CondorVersion: 23.9.6 2024-08-08 $"'}
HOG_AND_NEWCOMER = [machines(4, 16), stream("hog", Count=400, BatchSize=400, RequestCpus=4, RunTime="20 + random(20)"),
                    stream("newcomer", Begin=25, Count=4, BatchSize=4, RequestCpus=4, RunTime=30)]
LONG = "3600 + 7200 * Exponential"
SMALL_AND_LARGE = [machines(6, 16), stream("single", Backlog=200, BatchSize=100, RunTime=LONG),
                   stream("multi", Begin=7200, Backlog=30, BatchSize=10, RequestCpus=8, RunTime=LONG)]


def jobs(cluster, owner, at, count, seconds, **attributes):
    return [job(cluster, owner, at, seconds, proc, **attributes) for proc in range(count)]


class ModelTest(SimulationTest):
    def model(self, ads, *options, config=""):
        return self.simulate(ads, "--htcondor", *options, config=config)

    def times(self, ads, *options, config=""):
        """When each job last started."""
        return {name: time for time, name, *_ in self.starts(ads, "--htcondor", *options, config=config)}

    def cores(self, ads, config=""):
        """How many jobs each submitter starts in ten minutes."""
        return Counter(start[3] for start in self.starts(ads, "--htcondor", "--duration", "10m", config=config))


class Claims(ModelTest):
    def test_a_newcomer_waits_behind_reused_claims(self):
        waits = {mode: by_name(self.model(HOG_AND_NEWCOMER, config=config)["submitters"])["newcomer"]["wait_seconds"]
                 for mode, config in MODES.items()}
        self.assertGreater(waits["HTCondor"]["mean"], 360)
        self.assertGreater(waits["Haggle drop-in"]["mean"], 360)
        self.assertLess(waits["Haggle exact"]["mean"], 15)

    def test_large_jobs_starve_without_reservations(self):
        shares = {mode: by_name(self.model(SMALL_AND_LARGE, "--duration", "2d", config=config)["submitters"])
                  ["multi"]["share"] for mode, config in MODES.items()}
        self.assertEqual((shares["HTCondor"], shares["Haggle drop-in"]), (0, 0))
        self.assertGreater(shares["Haggle exact"], 0.4)

    def test_a_claim_takes_jobs_until_its_worklife_is_over(self):
        work = [machines(1, 1), *jobs(1, "ana", 0, 4, 25)]
        for config, expected in [("", [0, 25, 50, 75]), ("CLAIM_WORKLIFE = 0", [0, 60, 120, 180]),
                                 ("CLAIM_WORKLIFE = 30", [0, 25, 60, 85]), ("CLAIM_WORKLIFE = -1", [0, 25, 50, 75]),
                                 ("CLAIM_WORKLIFE = 0\nSTARTD.CLAIM_WORKLIFE = 30 * Cpus", [0, 25, 60, 85])]:
            with self.subTest(config):
                self.assertEqual(list(self.times(work, config=config).values()), expected)

    def test_a_machine_may_advertise_its_worklife(self):
        work = [machines(1, 1, CLAIM_WORKLIFE=0), *jobs(1, "ana", 0, 2, 25)]
        self.assertEqual(self.times(work)["1.1"], 60)
        self.assertEqual(self.times(work, config="CLAIM_WORKLIFE = 100")["1.1"], 25)

    def test_a_claim_keeps_its_size(self):
        work = [machines(1, 4), job(1, "ana", 0, 100, RequestCpus=4), job(2, "ana", 1, 100), job(3, "ana", 1, 100)]
        self.assertEqual(self.times(work), {"1.0": 0, "2.0": 100, "3.0": 200})

    def test_which_jobs_may_use_a_claim(self):
        for second, reuses in [({}, True), ({"Owner": '"ben"'}, False), ({"GlobalJobId": '"other#2.0#0"'}, False),
                               ({"RequestCpus": 2}, False), ({"ConcurrencyLimits": '"licence"'}, False),
                               ({"Requirements": "TARGET.DynamicSlot =!= true"}, False)]:
            with self.subTest(second):
                work = [machines(1, 2, MaxJobs=1), job(1, "ana", 0, 100), job(2, "ana", 50, 100, **second)]
                self.assertEqual(self.times(work, config=DROP_IN)["2.0"], 100 if reuses else 101)

    def test_a_start_limit_makes_claims_good_for_one_job(self):
        config = DROP_IN + "START_LIMIT_NAMES = all\nSTART_LIMIT_all_COUNT = 1\nSTART_LIMIT_all_WINDOW = 100\n"
        times = list(self.times([machines(1, 4), *jobs(1, "ana", 0, 3, 10)], config=config).values())
        self.assertTrue(len(times) == 3 and times[1] >= 100 and times[2] >= 200, times)


class Leftovers(ModelTest):
    QUOTAS = "GROUP_NAMES = small, mid\nGROUP_QUOTA_small = 12\nGROUP_QUOTA_mid = 28\n"
    GROUPS = [machines(4, 16), stream("ana", "small", Count=40, BatchSize=40, RunTime=900),
              stream("cy", "mid", Count=40, BatchSize=40, RunTime=900)]

    def test_they_pass_hard_quotas_only_under_htcondors_defaults(self):
        for config, expected in [("", [16, 32]), ("CONSUMPTION_POLICY = true", [12, 28]), (DROP_IN, [12, 28]),
                                 (EXACT, [12, 28])]:
            with self.subTest(config):
                cores = self.cores(self.GROUPS, self.QUOTAS + config)
                self.assertEqual([cores["small.ana"], cores["mid.cy"]], expected)

    def test_without_them_a_machine_starts_one_job_in_a_cycle(self):
        work = [machines(1, 4), *jobs(1, "ana", 0, 3, 900)]
        off = "CLAIM_PARTITIONABLE_LEFTOVERS = false\n"
        for config, expected in [("", [0, 0, 0]), (off, [0, 60, 120]), (off + "CONSUMPTION_POLICY = true", [0, 0, 0]),
                                 (off + DROP_IN + "NEGOTIATOR_CYCLE_DELAY = 30", [0, 1, 2])]:
            with self.subTest(config):
                self.assertEqual(list(self.times(work, config=config).values()), expected)

    def test_they_take_no_job_with_a_concurrency_limit(self):
        work = [machines(1, 4), *jobs(1, "ana", 0, 4, 900, ConcurrencyLimits='"licence"')]
        self.assertEqual(self.times(work, "--duration", "10m", config="licence_LIMIT = 2"), {"1.0": 0, "1.1": 60})

    def test_haggle_gives_a_shared_machine_to_one_submitter_after_another(self):
        work = [machines(1, 8), *jobs(1, "ana", 0, 8, 900), *jobs(2, "ben", 0, 8, 900)]
        starts = self.starts(work, "--htcondor", "--duration", "10m", config=DROP_IN)
        self.assertEqual([(start[0], start[3]) for start in starts], [(0, "ana")] * 4 + [(1, "ben")] * 4)

    def test_a_consumption_policy_decides_the_cut(self):
        config = "CONSUMPTION_POLICY = true\nCONSUMPTION_CPUS = quantize(TARGET.RequestCpus, {4})"
        self.assertEqual(self.cores([machines(1, 8), *jobs(1, "ana", 0, 8, 900)], config), {"ana": 2})


class Timers(ModelTest):
    def test_when_a_submit_causes_a_cycle(self):
        def start(at, owner, config="", **version):
            work = [machines(1, 4), job(1, "ana", 0, 1, RequestCpus=99, **version), job(2, owner, at, 1, **version)]
            return self.times(work, config=config)["2.0"]

        self.assertEqual(start(7, "ben", **OLD), 20)
        self.assertEqual(start(30, "ben", **OLD), 30)
        self.assertEqual(start(1, "ben", "NEGOTIATOR_CYCLE_DELAY = 0\nSCHEDD_MIN_INTERVAL = 8", **OLD), 8)
        self.assertEqual(start(1, "ben", "NEGOTIATOR_CYCLE_DELAY = 0\nNEGOTIATOR_MIN_INTERVAL = 9", **OLD), 9)
        self.assertEqual(start(30, "ana"), 60)
        self.assertEqual(start(30, "ana", "NEGOTIATOR_INTERVAL = 45"), 45)
        self.assertEqual(start(30, "ben"), 300)
        self.assertEqual(start(30, "ben", "SCHEDD_INTERVAL = 100"), 120)
        self.assertEqual(start(7, "ben", DROP_IN), 7)
        self.assertEqual(start(7, "ben", DROP_IN + "NEGOTIATOR_INTERVAL = 300"), 20)

    def test_a_schedd_that_had_no_idle_jobs_asks_at_once(self):
        self.assertEqual(self.times([machines(), job(1, "ana", 0, 1), job(2, "ben", 1000, 1)])["2.0"], 1000)

    def test_jobs_that_fit_nowhere_do_not_prolong_the_run(self):
        work = [machines(), job(1, "ana", 0, 100), job(2, "ana", 0, 100, RequestCpus=99)]
        for config in *MODES.values(), Defrag.EACH_HOUR:
            result = self.model(work, config=config)
            self.assertEqual(result["fit_no_machine"], 1)
            self.assertLess(result["end"] - result["start"], 200)


class Defrag(ModelTest):
    EACH_HOUR = "DEFRAG_DRAINING_MACHINES_PER_HOUR = 1\n"
    EACH_POLL = "DEFRAG_DRAINING_MACHINES_PER_HOUR = 6\n"
    BUSY = [machines(3, 4), stream("ana", Backlog=50, RunTime=100 * HOUR)]

    def evictions(self, config, ads=BUSY, duration="25m"):
        return self.model(ads, "--duration", duration, config=config)["evictions"]

    def test_it_makes_room_for_large_jobs(self):
        config = self.EACH_POLL + "DEFRAG_MAX_CONCURRENT_DRAINING = 1\nMAXJOBRETIREMENTTIME = 1000000"
        result = self.model(SMALL_AND_LARGE, "--duration", "3d", config=config)
        self.assertGreater(by_name(result["submitters"])["multi"]["share"], 0.1)
        self.assertLess(result["utilisation"]["Cpus"], 0.95)
        self.assertEqual(result["evictions"], 0)

    def test_its_knobs(self):
        for config, machine_count in [
                ("", 2), ("DEFRAG_DRAINING_MACHINES_PER_HOUR = 12", 4), ("DEFRAG_INTERVAL = 1200", 2),
                ("UPDATE_INTERVAL = 700", 1), ("DEFRAG_INTERVAL = 0", 0), ("DEFRAG_MAX_CONCURRENT_DRAINING = 0", 0),
                ("DEFRAG_REQUIREMENTS = false", 0), ("DEFRAG_WHOLE_MACHINE_EXPR = size(ChildCpus) != 1", 0),
                ("DEFRAG_WHOLE_MACHINE_EXPR = Index == 0 || Cpus > 0\nDEFRAG_MAX_WHOLE_MACHINES = 1", 0),
                ("MAXJOBRETIREMENTTIME = 2000", 0), ("MAXJOBRETIREMENTTIME = 2000\nDEFRAG_DRAINING_SCHEDULE = fast", 2),
                ("MAXJOBRETIREMENTTIME = 1400\nDEFRAG_MAX_CONCURRENT_DRAINING = 1", 1),
                ("MAXJOBRETIREMENTTIME = 1400\nDEFRAG_CANCEL_REQUIREMENTS = true", 1)]:
            with self.subTest(config):
                self.assertEqual(self.evictions(self.EACH_POLL + config), 4 * machine_count)

    def test_a_rate_below_one_in_a_poll(self):
        self.assertEqual(self.evictions(self.EACH_HOUR, duration="10h"), 4 * 10)
        self.assertEqual(self.evictions("DEFRAG_DRAINING_MACHINES_PER_HOUR = 0.5", duration="10h"), 4 * 5)

    def test_the_rank_chooses_the_machine(self):
        config = self.EACH_POLL + "DEFRAG_RANK = Index"
        starts = self.starts(self.BUSY, "--htcondor", "--duration", "15m", config=config)
        self.assertEqual({slot.partition("@")[2] for time, _, slot, *_ in starts if time >= 600}, {"node2"})


class Commands(ModelTest):
    def test_compare_adds_the_installed_files(self):
        site = "CLAIM_WORKLIFE = 300\n"
        runs = self.simulate(HOG_AND_NEWCOMER, "--compare", config=site)["runs"]
        self.assertEqual([run["config"] for run in runs], list(MODES))
        for run, files in zip(runs, MODES.values()):
            alone = self.model(HOG_AND_NEWCOMER, config=site + files)
            self.assertEqual((run["end"], run["wait_seconds"]), (alone["end"], alone["wait_seconds"]))

    def test_compare_starts_with_htcondor_where_a_site_has_switched(self):
        config = Leftovers.QUOTAS + DROP_IN
        runs = self.simulate(Leftovers.GROUPS, "--compare", "--duration", "10m", config=config)["runs"]
        self.assertEqual([run["jobs"]["running"] for run in runs], [48, 40, 40])

    def test_ignored_knobs_are_named(self):
        def named(*options, more=""):
            config = "CLAIM_WORKLIFE = 60\nDEFRAG.DEFRAG_INTERVAL = 5\nRESERVATION_DELAY = 0\nPREEMPT = true\n" + more
            said = self.run_scenario([machines(), job(1, "ana", 0, 1)], *options, config=config).stderr
            return set(re.findall(r"(\w+) \(sim.config:\d+\)", said))

        self.assertEqual(named(), {"CLAIM_WORKLIFE", "DEFRAG_INTERVAL", "PREEMPT"})
        self.assertEqual(named("--htcondor"), {"RESERVATION_DELAY", "PREEMPT"})
        self.assertEqual(named("--htcondor", more=DROP_IN + "START = false"), {"PREEMPT", "START"})

    def test_ignored_timers_and_templates_are_named(self):
        config = "SCHEDD_SEND_RESCHEDULE = false\nuse POLICY : Limit_Job_Runtimes(60)\nuse POLICY : Pack\n"
        said = self.run_scenario([machines(), job(1, "ana", 0, 1)], "--htcondor", config=config).stderr
        self.assertEqual(re.findall(r"(\w+)`? \(sim.config:(\d)\)", said),
                         [("SCHEDD_SEND_RESCHEDULE", "1"), ("Limit_Job_Runtimes", "2")])

    def test_htcondors_negotiator_has_no_prices(self):
        ads = [machines(1, 2, "east", Site='"east"'), machines(1, 4, "west"), job(1, "ana", 0, HOUR),
               job(2, "bo", 0, HOUR, RequestCpus=2, Requirements='TARGET.Site =?= "east"')]
        runs = self.simulate(ads, "--compare", config="use POLICY : Scarce_Last")["runs"]
        self.assertEqual([run["wait_seconds"]["max"] >= HOUR for run in runs], [True, False, False])

    def test_compare_tells_a_mistake_once(self):
        for config in "SCHEDD_INTERVAL = 0", "RESERVATION_DELAY = soon":
            said = self.run_scenario([machines(), job(1, "ana", 0, 1)], "--compare", config=config, status=1).stderr
            self.assertEqual(said.count("haggle: sim.config:1: "), 1, said)
            self.assertNotIn("failed", said)

    def test_mistakes(self):
        for options, config, status, words in [
                (["--compare", "--no-htcondor"], "", 2, "needs the model"),
                (["--compare", "--config", "/dev/null"], "", 2, "one configuration"),
                (["--compare", "--format", "tsv"], "", 2, "one configuration"),
                (["--history", "1d"], "", 2, "needs --pool"),
                (["--htcondor"], "\nSCHEDD_INTERVAL = 0", 1, "sim.config:2: SCHEDD_INTERVAL"),
                (["--htcondor"], "CLAIM_WORKLIFE = 1 +", 1, "sim.config:1: CLAIM_WORKLIFE"),
                (["--htcondor"], "DEFRAG_DRAINING_SCHEDULE = soon", 1, "sim.config:1: DEFRAG_DRAINING_SCHEDULE")]:
            with self.subTest(options=options, config=config):
                result = self.run_scenario([machines(), job(1, "ana", 0, 1)], *options, config=config, status=status)
                self.assertIn(words, result.stderr)


class RandomPools(ModelTest):
    SETTINGS = ["CLAIM_WORKLIFE = 100", "CLAIM_PARTITIONABLE_LEFTOVERS = false", "CONSUMPTION_POLICY = true",
                "PREEMPTION_REQUIREMENTS = RemoteUserPrio > 1.2 * SubmitterUserPrio\nPRIORITY_HALFLIFE = 1000",
                "ALLOW_PSLOT_PREEMPTION = true", "MAXJOBRETIREMENTTIME = 200", "licence_LIMIT = 3",
                "RESERVATION_DELAY = 0", Defrag.EACH_POLL]

    def test_all_work_gets_done_and_both_engines_agree(self):
        for seed in range(24):
            rng = random.Random(seed)
            ads = [machines(2, 8), machines(2, 2, "static", PartitionableSlot="false"),
                   machines(1, 8, "lent", JoinAfter=50, LeaveAfter=400, RepeatEvery=700)]
            more = [{}, OLD, {"GlobalJobId": '"far#"'}, {"ConcurrencyLimits": '"licence"'}, {"OnePerMachine": "true"}]
            for cluster in range(1, 16):
                ads += jobs(cluster, f"user{rng.randrange(4)}", rng.randrange(1500), 6, rng.choice([0, 1, 40, 300]),
                            RequestCpus=rng.choice([1, 1, 2, 8]), **rng.choice(more))
            config = rng.choice(list(MODES.values())) + "\n".join(rng.sample(self.SETTINGS, 4))
            with self.subTest(seed=seed):
                indexed, reference = (self.model(ads, "--engine", engine, config=config)
                                      for engine in ("indexed", "reference"))
                self.assertEqual(indexed["jobs"]["completed"], 90)
                self.assertLessEqual(indexed["utilisation"]["Cpus"], 1)
                self.assertEqual(json.dumps(indexed), json.dumps(reference))


if __name__ == "__main__":
    unittest.main()
