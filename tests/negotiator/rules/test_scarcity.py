"""ScarcityPrice, and the policies that read it: on files, in the simulator and in the live pool."""

import json
import random
import re
import sys
import unittest

import pool
from harness import HAGGLE, SOURCE
from placement import NOW, PlacementTest, cluster, lines, machine, quoted

sys.path.append(str(SOURCE / "tests" / "bench"))
import trace_cases  # noqa: E402
from schedules import mean_wait  # noqa: E402

SCARCE_LAST = "use POLICY : Scarce_Last\n"
AT_EAST = 'TARGET.Site == "east"'


class ScarcityTest(PlacementTest):
    def setUp(self):
        super().setUp()
        self.config = SCARCE_LAST

    def prices(self, *options):
        ranked = self.report("rank", "[RequestCpus = 1; RequestMemory = 1]", *options)["slots"]
        return {offer["slot"].split("@")[1]: offer["scarcity_price"] for offer in ranked}


class OnFiles(ScarcityTest):
    def setUp(self):
        super().setUp()
        self.slots = [machine("a", 4, Site='"east"'), machine("b", 8, Site='"west"'), machine("c", 8, Site='"west"')]
        self.jobs = cluster(1, 5, RequestMemory=1024) + cluster(2, 1, cpus=2, RequestMemory=1024, Requirements=AT_EAST)

    def test_a_price_is_the_sum_of_demand_over_capacity(self):
        self.assertEqual(self.prices(), {"a": 5 / 20 + 1 / 2, "b": 5 / 20, "c": 5 / 20})

    def test_the_job_that_needs_the_machine_gets_it(self):
        self.assertEqual(self.negotiate().machines, list("bbbbba"))
        self.config = ""
        self.assertEqual(self.negotiate().reasons, {"2.0": "no-slot"})

    def test_any_rank_can_read_it(self):
        self.config = "NEGOTIATOR_PRE_JOB_RANK = 0\nNEGOTIATOR_POST_JOB_RANK = -ScarcityPrice\n"
        self.assertEqual(self.negotiate().machines, list("bbbbba"))
        self.config = "NEGOTIATOR_PRE_JOB_RANK = MY.Rank\nNEGOTIATOR_POST_JOB_RANK = 0\n"
        self.slots = [slot | {"Rank": "-MY.ScarcityPrice"} for slot in self.slots]
        self.assertEqual(self.negotiate().machines, list("bbbbba"))
        self.config = "NEGOTIATOR_PRE_JOB_RANK = 0\nNEGOTIATOR_POST_JOB_RANK = 0\n"
        self.assertEqual(self.negotiate().machines, list("aaaab"))
        self.jobs = [job | {"Rank": "-TARGET.ScarcityPrice"} for job in self.jobs]
        self.assertEqual(self.negotiate().machines, list("bbbbba"))

    def test_requirements_that_read_it_may_yet_hold(self):
        self.jobs += cluster(3, Requirements="TARGET.ScarcityPrice < 0.1")
        self.assertEqual(self.negotiate().reasons, {"3.0": "condition"})

    def test_running_jobs_count_and_a_busy_machine_keeps_its_size(self):
        self.jobs = []
        self.slots[0]["TotalSlotCpus"] = 4
        self.occupy("a", cluster(1, cpus=2, Requirements=AT_EAST)[0])
        self.assertEqual(self.prices(), {"a": 1 / 2, "b": 0, "c": 0})
        self.assertEqual(self.prices("--empty"), {"a": 1 / 2, "b": 0, "c": 0})

    def test_a_machine_that_states_no_totals_is_added_up(self):
        self.jobs = []
        self.occupy("a", cluster(1, cpus=2, Requirements=AT_EAST)[0])
        self.assertEqual(self.prices(), {"a": 1 / 2, "b": 0, "c": 0})

    def test_rank_says_so_if_it_knows_of_no_job(self):
        self.jobs = []
        self.assertIn("as no jobs are known.", self.haggle("rank", "[RequestCpus = 1]", *self.snapshot()).stdout)

    def test_a_victim_has_the_price_of_its_machine(self):
        self.slots = [machine("a", 1, Site='"east"', TotalSlotCpus=1), machine("b", 1, TotalSlotCpus=1)]
        self.jobs = []
        self.occupy("a", cluster(1, owner="bo", Requirements=AT_EAST)[0])
        self.occupy("b", cluster(2, owner="bo")[0])
        self.jobs += cluster(3)
        self.prioritise(ana=500, bo=50000)
        self.config += "PREEMPTION_REQUIREMENTS = true\nPREEMPTION_RANK = 0\n"
        self.assertEqual(self.negotiate().machines, ["b"])

    def test_rank_says_which_jobs_make_a_machine_dear(self):
        dearest, cheapest = self.report("rank", "1.0")["scarcity"]
        self.assertEqual((dearest["slots"], cheapest["slots"]), (["slot1@a"], ["slot1@b", "slot1@c"]))
        self.assertEqual(dearest["jobs"][0], {"adds": 0.5, "like_job": "2.0", "submitter": "ana@localhost", "cpus": 2,
                                              "memory": 1024, "gpus": 0, "demand": 1, "capacity": 2, "machines": 1})
        text = self.haggle("rank", "1.0", *self.snapshot()).stdout
        self.assertRegex(text, r"ScarcityPrice is 0.75 on slot1@a, for these jobs:\n.*\n *0.5 +2.0 +ana@localhost")
        self.config = ""
        self.assertNotIn("scarcity", self.report("rank", "1.0"))

    def test_config_check_knows_it(self):
        findings = self.haggle("config", "check", *self.snapshot()).stdout
        self.assertNotIn("PRE_JOB_RANK", findings)
        self.config = "NEGOTIATOR_POST_JOB_RANK = -TARGET.ScarcityPrice\n"
        self.assertIn("Write MY.ScarcityPrice", self.haggle("config", "check", *self.snapshot(), status=1).stdout)

    def test_a_bad_half_life_is_refused_with_its_line(self):
        self.config += "SCARCITY_HALFLIFE = 0\n"
        self.assertIn("config:2", self.haggle("negotiate", *self.snapshot(), status=1).stderr)

    def test_a_damaged_note_does_no_harm(self):
        rng = random.Random(1)
        values = "0", "-1", "1", "1000000", str(2**63 - 1), "1.5", '"site"', '""', "undefined", "{}", "x"
        for _ in range(20):
            note = {name: "{" + ", ".join(rng.choices(values, k=rng.choice((0, 7, 40, 2000)))) + "}"
                    for name in ("Shapes", "Kinds", "Attributes")}
            note |= {name: rng.choice((*values, NOW)) for name in ("Updated", "Seconds", "RunningSeconds", "Starts")}
            self.accounts = [{"MyType": '"RuleNote"', "Rule": '"scarcity"', "Name": '"demand"'} | note]
            self.assertTrue(all(0 <= price < 1e6 for price in self.prices().values()))
            self.assertGreaterEqual(len(self.negotiate().matches), 5)


class WhatMakesAMachineScarce(ScarcityTest):
    def assert_dear(self, scarce, other, **job):
        self.slots = [machine("a") | scarce, machine("b") | other]
        self.jobs = cluster(1, **job)
        prices = self.prices("--empty")
        self.assertGreater(prices["a"], 0)
        self.assertEqual(prices.get("b", 0), 0)

    def test_its_size(self):
        self.assert_dear({"Cpus": 16}, {}, cpus=12)
        self.assert_dear({"Memory": 500000}, {}, RequestMemory=100000)
        self.assert_dear({"GPUs": 1}, {}, RequestGPUs=1)

    def test_a_size_that_only_requirements_ask_for(self):
        self.assert_dear({"Memory": 500000}, {}, Requirements="TARGET.Memory > 100000")
        self.assert_dear({}, {"Memory": 500000}, Requirements="TARGET.Memory < 100000")

    def test_whom_others_refuse(self):
        self.assert_dear({}, {"Start": 'TARGET.Owner != "ana"'})

    def test_a_resource_that_is_all_taken(self):
        fpgas = {"MachineResources": '"Cpus Memory FPGAs"', "FPGAs": 0}
        self.assert_dear(fpgas | {"TotalSlotFPGAs": 2}, fpgas | {"TotalSlotFPGAs": 0}, RequestFPGAs=1,
                         Requirements="TARGET.FPGAs >= RequestFPGAs")

    def test_the_model_of_its_gpus(self):
        def with_gpu(device, capability):
            return {"MachineResources": '"Cpus Memory GPUs"', "GPUs": 0, "TotalSlotGPUs": 1, "AvailableGPUs": "{}",
                    f"GPUs_{device}": f'[Id = "{device}"; Capability = {capability}]'}

        self.assert_dear(with_gpu("x", 9.0), with_gpu("y", 7.0), RequestGPUs=1, RequireGPUs="Capability > 8",
                         Requirements="countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) >= RequestGPUs")

    def test_an_attribute_that_all_machines_differ_in_hides_no_other(self):
        self.slots = [machine(f"m{n}", Site=quoted("west" if n else "east")) for n in range(300)]
        self.jobs = cluster(1, Requirements=f'TARGET.Name != "none" && {AT_EAST}')
        self.assertEqual({name for name, price in self.prices().items() if price > 0}, {"m0"})


class Properties(ScarcityTest):
    def test_prices_follow_the_definition_in_any_order_of_the_ads(self):
        for seed in range(15):
            rng = random.Random(seed)
            machines = [(rng.choice("xyz"), rng.choice((4, 8, 24)), 1024 * rng.choice((8, 64)), rng.choice((0, 0, 2)),
                         rng.random() < 0.8) for _ in range(rng.randint(1, 12))]
            shapes = [(rng.sample("xyz", rng.randint(1, 3)), rng.choice((1, 3, 16)), 1024 * rng.choice((1, 6, 32)),
                       rng.choice((0, 0, 1)), rng.randint(1, 9)) for _ in range(8)]
            expected = [0] * len(machines)
            for sites, cpus, memory, gpus, count in shapes:
                copies = [min(c // cpus, m // memory, g // gpus if gpus else c, c if cut else 1) * (site in sites)
                          for site, c, m, g, cut in machines]
                expected = [price + (count / sum(copies) if n else 0) for price, n in zip(expected, copies)]
            self.slots = [machine(n, c, Memory=m, GPUs=g, Site=quoted(site), PartitionableSlot=cut)
                          for n, (site, c, m, g, cut) in enumerate(machines)]
            self.jobs = [job for n, (sites, cpus, memory, gpus, count) in enumerate(shapes)
                         for job in cluster(n + 1, count, f"u{n % 3}", cpus, RequestMemory=memory, RequestGPUs=gpus,
                                            Requirements=f'stringListMember(Site, "{",".join(sites)}")')]
            prices, matches = self.prices(), self.negotiate().matches
            for number, price in enumerate(expected):
                self.assertAlmostEqual(prices[str(number)], price, 5, f"seed {seed}")
            rng.shuffle(self.slots)
            rng.shuffle(self.jobs)
            self.assertEqual((self.prices(), self.negotiate().matches), (prices, matches), f"seed {seed}")

    def test_a_sample_stands_for_jobs_that_all_differ(self):
        self.slots = [machine("a", 1000, Site='"east"', Memory=10**7), machine("b", 1000, Memory=10**7)]
        self.jobs = [cluster(n + 1, Requirements=f"{AT_EAST if n % 2 else 'true'} && TARGET.Cpus > -{n}")[0]
                     for n in range(2000)]
        prices = self.prices()
        self.assertAlmostEqual(prices["b"], 0.5, delta=0.2)
        self.assertAlmostEqual(prices["a"], 1.5, delta=0.4)


class BestFit(PlacementTest):
    def test_it_weighs_cores_memory_and_gpus(self):
        self.slots = [machine("cores", 12, Memory=4096), machine("memory", 2, Memory=65536),
                      machine("gpu", 1, Memory=4096, GPUs=1), machine("snug", 4, Memory=8192)]
        self.jobs = cluster(1)
        for arguments, best in ("", "snug"), ("(1000000)", "memory"), ("(4096, 0)", "gpu"):
            self.config = f"use POLICY : Best_Fit{arguments}\n"
            self.assertEqual(self.negotiate().machines, [best])


class Simulated(PlacementTest):
    def test_a_machine_is_kept_for_jobs_that_have_not_come_yet_until_they_are_forgotten(self):
        self.slots = [machine("a", 4, Site='"east"'), machine("b", 8)]
        self.jobs = [cluster(n + 1, QDate=NOW + time, RemoteWallClockTime=600, JobStatus=4, **more)[0]
                     for n, (time, more) in enumerate([(0, {"Requirements": AT_EAST}), (3600, {}), (200000, {})])]
        self.config = SCARCE_LAST + "SCARCITY_HALFLIFE = 3600\n"
        for engine in "indexed", "reference":
            starts = self.haggle("simulate", *self.snapshot(), "--format", "tsv", "--engine", engine).stdout
            self.assertEqual(re.findall(r"@([ab])\b", starts), list("aba"))

    def test_jobs_wait_less_where_some_are_bound_to_sites(self):
        machines = [trace_cases.Machine(site, 8, 65536, 0) for site in "abbb"]
        rng = random.Random(1)
        history = trace_cases.arrivals(
            rng, lambda: [trace_cases.Job(rng.uniform(600, 3600), "ana", 1, 1024, 0, ("a",) * (rng.random() < 0.15))],
            "cpus", machines, 0.6, 1)
        trace_cases.write_case(self.folder, machines, history)
        self.assertLess(mean_wait(HAGGLE, self.folder, [SCARCE_LAST]), mean_wait(HAGGLE, self.folder, []) / 2)


class Live(pool.PoolTest):
    def start_pool(self, config=SCARCE_LAST):
        self.start_server(config + "NEGOTIATOR_INTERVAL = 9999\n")
        self.advertise(pool.machine("a", 4, Site='"east"'), pool.machine("b", 8, Site='"west"'))

    def host_of(self, **job):
        number = self.submit(**job)
        self.cycle()
        (host,) = self.query("JOBS", "RemoteHost", constraint=f"ClusterId == {number}")
        self.haggle("rm", number)
        return host.split("@")[1]

    def notes(self):
        with self.connect() as connection:
            return connection.query(source="RULE_MEMORY", selection={"constraint": 'Rule == "scarcity"'})

    def test_what_was_learned_survives_a_restart_and_holds_for_new_machines(self):
        self.start_pool()
        self.assertEqual(self.host_of(Requirements=AT_EAST), "a")
        self.stop_server()
        self.start_pool()
        self.advertise(pool.machine("c", 2, Site='"east"'), pool.machine("d", 16, Site='"north"'))
        self.assertEqual(self.host_of(), "b")
        dearest = json.loads(self.haggle("rank", "--json").stdout)["scarcity"][0]
        self.assertEqual((sorted(dearest["slots"]), dearest["jobs"][0]["like_job"]), (["slot1@a", "slot1@c"], "1.0"))

    def test_nothing_is_kept_if_nothing_reads_it(self):
        self.start_pool("")
        self.assertEqual((self.host_of(Requirements=AT_EAST), self.host_of(), self.notes()), ("a", "a", []))

    def test_the_note_has_no_word_of_a_job(self):
        self.start_pool()
        self.host_of(Environment='"TOKEN=hunter2"', Hunter3='"hunter4"',
                     Requirements=f'TARGET.Hunter5 =!= "hunter6" && Environment =!= Hunter3 && {AT_EAST}')
        self.assertIn("site", str(self.notes()))
        self.assertNotIn("hunter", str(self.notes()).lower())

    def test_the_note_stays_small_however_many_shapes_there_are(self):
        self.start_pool()
        self.advertise(pool.machine("busy", 0, TotalSlotCpus=1000, TotalSlotMemory=10**9))
        for cpus in range(9, 32):
            self.call(submit={"jobs": {"text": lines(
                {"Cmd": '"/bin/true"', "RequestCpus": cpus, "RequestMemory": 2**n} for n in range(10, 28))}})
            self.cycle()

        def shapes_after_a_cycle():
            self.cycle()
            return str(self.notes()).count("@")

        self.wait_until(shapes_after_a_cycle, 128)
        self.assertEqual({shapes_after_a_cycle() for _ in range(10)}, {128})


if __name__ == "__main__":
    unittest.main()
