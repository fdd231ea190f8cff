"""NEGOTIATOR_OPTIMIZE_BATCH on files, in reports, in the simulator, in the live pool and as HTCondor's negotiator."""

import json
import subprocess
import sys
import unittest
from pathlib import Path

from harness import HAGGLE, SOURCE
from placement import NOW, PlacementTest, cluster, machine
from pool import PoolTest
from pool import machine as advertised

ON = "NEGOTIATOR_OPTIMIZE_BATCH = true\n"
EAST = 'TARGET.Site == "east"'


class Crossed(PlacementTest):
    """ana's job runs anywhere, and takes the only machine that bo's can use."""

    def setUp(self):
        super().setUp()
        self.slots = [machine("east", 4, Site='"east"'), machine("west", 6, Site='"west"')]
        self.jobs = cluster(1, cpus=4) + cluster(2, owner="bo", cpus=4, Requirements=EAST)
        self.prioritise(ana=500, bo=1000)
        self.config = ON

    def placed(self, *options):
        outcome = self.negotiate(*options)
        return dict(zip(outcome.jobs, outcome.machines))


class OnFiles(Crossed):
    def test_it_is_off_by_default(self):
        self.config = ""
        self.assertEqual(self.placed(), {"1.0": "east"})

    def test_a_job_moves_so_that_another_starts(self):
        self.assertEqual([(match["job"], match["slot"], match["batch"], match.get("moved_from"))
                          for match in self.negotiate().matches],
                         [("1.0", "slot1@west", "moved", "slot1@east"), ("2.0", "slot1@east", "added", None)])
        self.assertIn("moves 1 job, and starts 1 more.\n2 matched, 0 waiting.",
                      self.haggle("negotiate", *self.snapshot()).stdout)
        self.assertEqual(len(self.haggle("negotiate", *self.snapshot(), "--format", "tsv").stdout.splitlines()), 2)

    def test_whole_slots_are_rearranged(self):
        self.assertEqual(self.placed("--whole-slots"), {"1.0": "west", "2.0": "east"})

    def test_two_jobs_swap(self):
        self.slots = [machine("a", 5), machine("b", 6)]
        self.jobs = cluster(1, cpus=4) + cluster(2, cpus=3) + cluster(3, cpus=2) + cluster(4, cpus=2)
        self.assertEqual(sorted(self.placed().items())[:2], [("1.0", "b"), ("2.0", "a")])
        self.assertEqual(len(self.placed()), 4)

    def test_no_job_moves_to_a_slot_that_it_likes_less(self):
        self.jobs[0]["Rank"] = EAST
        self.assertEqual(self.placed(), {"1.0": "east"})

    def test_nothing_moves_for_a_job_that_a_limit_holds(self):
        self.jobs[1]["ConcurrencyLimits"] = '"db"'
        self.config += "DB_LIMIT = 0\n"
        self.assertEqual(self.placed(), {"1.0": "east"})

    def test_a_move_does_not_pass_a_ceiling(self):
        self.slots[1]["PartitionableSlot"] = False
        self.assertEqual(self.placed(), {"1.0": "west", "2.0": "east"})
        self.accounts[0]["Ceiling"] = 5
        self.assertEqual(self.placed(), {"1.0": "east"})

    def test_the_room_goes_to_the_better_priority(self):
        self.jobs += cluster(3, owner="cy", cpus=3, Requirements=EAST)
        for priority, winner in (900, "3.0"), (1100, "2.0"):
            self.accounts[2:] = [{"Name": '"cy@localhost"', "Priority": priority}]
            self.assertEqual(self.placed(), {"1.0": "west", winner: "east"})

    def test_a_gang_stays_while_others_move(self):
        self.slots.append(machine("north", 2, Site='"north"'))
        self.jobs += cluster(3, 2, owner="cy", GangName='"g"', GangSize=2, Requirements='TARGET.Site == "north"')
        self.assertEqual(self.placed(), {"1.0": "west", "2.0": "east", "3.0": "north", "3.1": "north"})

    def test_an_infinite_cost_does_not_reach_the_solver(self):
        self.slots = [machine("vast", 'real("INF")')]
        self.jobs = cluster(1) + cluster(2, cpus="TARGET.Cpus")
        self.assertIn("1.0", self.placed())

    def test_a_value_that_is_no_boolean_is_refused(self):
        self.config = "NEGOTIATOR_OPTIMIZE_BATCH = 1 +\n"
        self.assertRegex(self.haggle("negotiate", *self.snapshot(), status=1).stderr,
                         "config:1: NEGOTIATOR_OPTIMIZE_BATCH")


class Solver(Crossed):
    def test_it_is_not_linked(self):
        self.assertNotIn("libClp", subprocess.check_output(["ldd", HAGGLE], text=True))

    def test_a_broken_library_matters_only_with_the_knob(self):
        self.environment["LD_LIBRARY_PATH"] = str(self.write("lib/libClp.so.1", "").parent)
        self.assertRegex(self.haggle("negotiate", *self.snapshot(), status=1).stderr,
                         "config:1: NEGOTIATOR_OPTIMIZE_BATCH: cannot load .* coinor-libclp1")
        self.config = ""
        self.assertEqual(self.placed(), {"1.0": "east"})


class Why(Crossed):
    def test_a_moved_job_names_no_rank(self):
        verdict = self.report("why", "1.0")
        self.assertEqual(verdict["sentence"], "Job 1.0 starts on slot1@west in the next cycle: "
                         "NEGOTIATOR_OPTIMIZE_BATCH moves it there from slot1@east, so that more jobs start.")
        self.assertEqual((verdict["chosen"]["slot"], verdict["moved_from"]), ("slot1@west", "slot1@east"))
        self.assertNotIn("decided_by", verdict)

    def test_an_added_job_says_so(self):
        self.assertEqual(self.report("why", "2.0")["sentence"], "Job 2.0 starts on slot1@east in the next cycle: "
                         "it would wait, but NEGOTIATOR_OPTIMIZE_BATCH finds room for it.")

    def test_a_kept_job_has_the_plain_cycles_reason(self):
        self.slots.append(machine("north", 8, Site='"north"'))
        self.jobs += cluster(3, cpus=2, Requirements='TARGET.Site != "east"')
        verdict = self.report("why", "3.0")
        self.config = ""
        self.assertEqual((verdict["batch"], verdict["sentence"]), ("kept", self.report("why", "3.0")["sentence"]))

    def test_a_job_that_still_waits_has_negotiates_reason(self):
        self.jobs += cluster(3, owner="bo", cpus=4, Requirements=EAST)
        self.assertEqual(self.report("why", "3.0")["reason"], self.negotiate().reasons["3.0"])


class Simulated(Crossed):
    def test_both_jobs_start_at_once(self):
        for job in self.jobs:
            job.update(QDate=NOW, RemoteWallClockTime=3600)
        self.snapshot()

        def mean_wait(*options):
            return json.loads(self.haggle("simulate", "--slots", "slots", "--jobs", "jobs", "--format", "json",
                                          *options).stdout)["wait_seconds"]["mean"]

        self.assertGreaterEqual(mean_wait(), 1800)
        self.assertEqual(mean_wait("--config", "config"), 0)


class Burst(PlacementTest):
    def test_a_burst_comes_near_the_bound(self):
        """The bounds are those of tests/bench/bursts.py."""
        for name, seed, bound in ("sites", 1, 3648), ("hetero", 1, 4096):
            with self.subTest(name):
                case = Path(self.folder, name)
                subprocess.run([sys.executable, "-B", SOURCE / "tests/bench/trace_cases.py", name, case,
                                f"--seed={seed}", "--days=0", "--load=1"], check=True)
                plain, batch, again = (
                    json.loads(self.haggle("negotiate", "--slots", case / "slots.ads", "--jobs", case / "jobs.ads",
                                           "--config", case / "config", "--now", NOW, "--json", *more).stdout)
                    for more in ([], ["--set", ON], ["--set", ON, "--engine", "reference"]))
                self.assertEqual(batch, again)
                before, after = (sum(match["cost"] for match in result["matches"]) for result in (plain, batch))
                self.assertGreater(after - before, 0.75 * (bound - before))
                self.assertLessEqual(after, bound)


class Live(PoolTest):
    def test_one_cycle_starts_both_jobs(self):
        self.start_server(ON)
        self.submit(RequestCpus=4)
        self.submit(RequestCpus=4, Requirements=EAST)
        self.advertise(advertised("east", 4, Site='"east"'), advertised("west", 6, Site='"west"'))
        self.cycle()
        self.assertEqual([host.split("@")[1] for host in self.query("JOBS", "RemoteHost")], ["west", "east"])

    def test_a_missing_solver_is_named_and_can_be_installed_without_a_restart(self):
        broken = self.write("lib/libClp.so.1", "")
        self.environment["LD_LIBRARY_PATH"] = str(broken.parent)
        self.start_server("")
        self.write("config", ON)
        self.assertIn("coinor-libclp1", self.haggle("reconfig", status=1).stderr)
        broken.unlink()
        self.haggle("reconfig")


if __name__ == "__main__":
    unittest.main()
