"""What haggle simulate reads, and how it compares, shows progress and stops."""

import json
import os
import pty
import random
import signal
import subprocess
import termios
import unittest

import harness
from pool import ad, machine
from scenario import HOUR, START, SimulationTest, account, by_name, job, machines, stream

SWF = """; Version: 2.2
; UnixStartTime: 1000000000
; MaxProcs: 8
;
  1    0 5 3600  8 -1 -1  8 7200 -1 1  3  1 -1 1 -1 -1 -1
  2   10 0 1800 -1 -1 -1  4   -1 -1 0  4 -1 -1 1 -1 -1 -1
  3   20 0   -1  1 -1 -1  1   -1 -1 5  4 -1 -1 1 -1 -1 -1
  2   10 0  900  4 -1 -1  4   -1 -1 2  4 -1 -1 1 -1 -1 -1
"""
ENDLESS = [machines(4, 16), *(stream(owner, Backlog=100, RunTime="60 + random(600)") for owner in ("ana", "ben"))]


class Traces(SimulationTest):
    def replay(self, jobs, *options, slots=None):
        self.write("slots.ads", slots or machine("node"))
        self.write("history.ads", "".join(jobs))
        return self.haggle("simulate", "--slots", "slots.ads", "--jobs", "history.ads", *options)

    def test_order_status_and_past_runs_do_not_matter(self):
        generator = random.Random(1)
        plans = [(cluster, generator.choice(["ana", "ben"]), generator.randrange(600), generator.randrange(1, 900))
                 for cluster in range(1, 60)]
        wish = {"Requirements": "TARGET.Cpus >= 1 && NumJobStarts == 0 && LastRemoteHost =?= undefined"}
        clean = self.replay([job(*plan, NumJobStarts=0, **wish) for plan in plans], "--json").stdout
        self.assertEqual(json.loads(clean)["jobs"]["completed"], len(plans))
        generator.shuffle(plans)
        used = [job(*plan, JobStatus=generator.randint(1, 7), NumJobStarts=3, LastRemoteHost='"slot1@old"',
                    RemoteHost='"slot1_1@node"', EnteredCurrentStatus=START + 10 ** 6, **wish) for plan in plans]
        self.assertEqual(self.replay(used, "--json").stdout, clean)

    def test_jobs_that_cannot_be_replayed_are_counted(self):
        jobs = [job(1, "ana", 0, HOUR), job(2, "ana", 0, 1, QDate=None), job(3, "ana", 0, 1, RemoteWallClockTime=None),
                job(4, "ana", 0, 0, JobStatus=3), job(5, "ana", 0, 1, JobUniverse=7), job(6, "ana", 0, 1, Owner=None),
                job(1, "ana", 0, 60), job(7, "ana", 9 * HOUR, 1), job(8, "ana", 0, -5),
                job(1, "ana", 0, HOUR, GlobalJobId='"other#1.0#5"')]
        result = json.loads(self.replay(jobs, "--json", "--duration", "2h").stdout)
        self.assertEqual({each["cause"]: each["jobs"] for each in result["not_replayed"]},
                         {"no-owner": 1, "no-qdate": 1, "no-run-time": 2, "never-ran": 1, "no-slot-needed": 1,
                          "repeated": 1, "after-the-end": 1})
        self.assertEqual(result["core_hours"], 2)
        self.assertIn("Not replayed: 1 job with no usable QDate, first at history.ads:9.", self.replay(jobs).stdout)

    def test_a_busy_snapshot_starts_empty(self):
        slots = machine("node", 1, TotalSlotCpus=4) + ad(Name='"slot1_1@node"', DynamicSlot=True, Cpus=3,
                                                         RemoteUser='"old"')
        slots += ad(Name='"slot1@static"', Cpus=4, RemoteUser='"old"', State='"Claimed"')
        jobs = [job(1, "ana", 0, 5, proc, RequestCpus=4) for proc in (0, 1)]
        output = self.replay(jobs, "--format", "tsv", slots=slots)
        self.assertEqual(sorted(line.split("\t")[0:3:2] for line in output.stdout.splitlines()),
                         [[str(START), "slot1@static"], [str(START), "slot1_1@node"]])

    def test_standard_workload_format(self):
        for text in (SWF, "\ufeff" + SWF.replace("\n", "\r\n").replace(" -1 -1\r", "\t-1\t-1\r").rstrip()):
            result = json.loads(self.haggle("simulate", "--jobs", "-", "--json", input=text).stdout)
            self.assertEqual({name: each["core_hours"] for name, each in by_name(result["submitters"]).items()},
                             {"group1.user3": 8, "user4": 2})
            self.assertEqual((result["start"], result["end"]), (10 ** 9, 10 ** 9 + 5400))
            self.assertEqual([each["cause"] for each in result["not_replayed"]], ["no-run-time", "partial-record"])
        bare = SWF[SWF.index("  1 "):]
        starts = self.replay([bare], "--now", 500, "--format", "tsv", slots=machine("node", 16)).stdout
        self.assertEqual([line.split("\t")[0] for line in starts.splitlines()], ["500", "510"])
        failed = self.haggle("simulate", "--jobs", "-", input=SWF + "4 30 0 x\n", status=1)
        self.assertIn("standard input:9: a line of the Standard Workload Format has 18 numbers", failed.stderr)


class Scenarios(SimulationTest):
    def test_the_seed_decides_everything(self):
        outputs = [self.run_scenario(ENDLESS, "--duration", "1h", "--seed", seed, "--report", "out.html").stdout +
                   (self.folder / "out.html").read_text() for seed in (7, 7, 8)]
        self.assertEqual(outputs[0], outputs[1])
        self.assertNotEqual(outputs[0], outputs[2])

    def test_rates_and_run_times_follow_their_expressions(self):
        ads = [machines(4, 64), stream("ana", Rate=100, RunTime="600 * Exponential", End=20 * HOUR),
               stream("ben", Rate=f"time() < {START + 10 * HOUR} ? 0 : 50", BatchSize=2, RunTime=60, End=20 * HOUR)]
        submitters = by_name(self.simulate(ads, config="NEGOTIATOR_CYCLE_DELAY = 120")["submitters"])
        self.assertAlmostEqual(submitters["ana"]["jobs"]["completed"], 2000, delta=150)
        self.assertAlmostEqual(submitters["ana"]["core_hours"], 2000 / 6, delta=35)
        self.assertAlmostEqual(submitters["ben"]["jobs"]["completed"], 1000, delta=150)

    def test_a_drawn_attribute_has_one_value_for_all_that_read_it(self):
        ads = [machines(1, 8), stream("ana", Count=20, RequestCpus="Width + random(1)", Width="1 + random(4)",
                                      RunTime="3600 * 12 / RequestCpus", Requirements="Width == RequestCpus")]
        self.assertEqual(self.simulate(ads, config="NEGOTIATOR_CYCLE_DELAY = 600")["core_hours"], 20 * 12)

    def test_mistakes_are_named(self):
        cases = [([machines(), stream("ana", Count=1)], 1, "scenario.ads:7: a JobStream needs a RunTime"),
                 ([machines(), stream("ana", RunTime=1)], 1, "scenario.ads:7: a JobStream needs a Count"),
                 ([machines(), stream("ana", Count=1, RunTime='"1h"')], 1, "scenario.ads:7: RunTime must be a number"),
                 ([machines(), stream("ana", Rate=1, RunTime=1)], 2, "scenario.ads:7: this stream has no Count or End"),
                 ([machines(-1)], 1, "scenario.ads:1: Count must be a number from 0 to 1000000, and is -1"),
                 ([machines(), machines()], 1, "two machines are named slot1@node0"),
                 ([machines(JoinAfter=5, LeaveAfter=5)], 1, "LeaveAfter must be more than JoinAfter"),
                 ([ad(Cpus=4)], 1, "scenario.ads:1: each ad of a scenario needs a MyType"),
                 ([job(1, "ana", 0, 1)], 2, "there are no machines"),
                 ([machines(), job(1, "ana", 0, 1, QDate=None)], 1, "none of the jobs can be replayed")]
        for ads, status, message in cases:
            self.assertIn(message, self.run_scenario(ads, status=status).stderr)
        self.assertIn("no/out.html: No such", self.run_scenario(ENDLESS, "--report", "no/out.html", status=1).stderr)
        self.assertIn("there is no work", self.haggle("simulate", status=2).stderr)


class Comparisons(SimulationTest):
    OTHER = "GROUP_NAMES = lab\nGROUP_QUOTA_lab = 1\n"
    WORK = [machines(1, 8), stream("ana", "lab", Rate=40, RunTime="3600 * Exponential"),
            stream("ben", Rate=40, RunTime=HOUR)]

    def test_each_run_is_as_it_would_be_alone(self):
        self.write("other.config", self.OTHER)
        runs = self.simulate(self.WORK, "--duration", "12h", "--config", "other.config")["runs"]
        changes = {name: each.pop("change")["verdict"] for name, each in by_name(runs[1]["submitters"]).items()}
        self.assertEqual(changes, {"lab.ana": "loses", "ben": "gains"})
        self.assertEqual(runs[0]["jobs"]["submitted"], runs[1]["jobs"]["submitted"])
        for run, config in zip(runs, ("", self.OTHER)):
            alone = self.simulate(self.WORK, "--duration", "12h", config=config)
            self.assertEqual(run["submitters"], alone["submitters"])
        table = self.run_scenario(self.WORK, "--duration", "12h", "--config", "/dev/stdin", input=self.OTHER).stdout
        self.assertRegex(table, r"\nben@localhost .* gains\nlab.ana@localhost .* loses\n")

    def test_each_configuration_has_its_own_user_maps(self):
        maps = "NEGOTIATOR_CLASSAD_USER_MAP_NAMES = m\nCLASSAD_USER_MAPDATA_m = * {} yes\n"
        self.write("other.config", maps.format("ben"))
        ads = [machines(Start='userMap("m", TARGET.Owner) =?= "yes"'), job(1, "ana", 0, HOUR), job(2, "ben", 0, HOUR)]
        runs = self.simulate(ads, "--config", "other.config", config=maps.format("ana"))["runs"]
        self.assertEqual([[each["name"] for each in run["submitters"] if each["core_hours"]] for run in runs],
                         [["ana@localhost"], ["ben@localhost"]])

    def test_a_bad_configuration_stops_them_all(self):
        self.write("other.config", "PRIORITY_HALFLIFE = soon\n")
        failed = self.run_scenario(ENDLESS, "--duration", "60y", "--config", "other.config", status=1)
        self.assertIn("other.config:1", failed.stderr)
        self.assertEqual(failed.stdout, "")

    def test_negotiate_against(self):
        self.write("slots.ads", machine("node"))
        self.write("jobs.ads", ad(Owner='"ana"', AccountingGroup='"lab.ana"') * 4 + ad(Owner='"ben"') * 4)
        self.write("userprio.ads", account("ben", Priority=500))
        self.write("other.config", self.OTHER)
        command = ("negotiate", "--slots", "slots.ads", "--jobs", "jobs.ads", "--against", "other.config")
        result = json.loads(self.haggle(*command, "--json").stdout)
        self.assertEqual([(each["name"], each["usage"], each["usage_against"]) for each in result["submitters"]],
                         [("ben@localhost", 2, 3), ("lab.ana@localhost", 2, 1)])
        self.assertEqual(sorted(self.haggle(*command, "--format", "tsv").stdout.splitlines()),
                         ["2.0\tlab.ana@localhost\tslot1@node\t-", "7.0\tben@localhost\t-\tslot1@node"])
        self.assertRegex(self.haggle(*command).stdout, r"ben@localhost +2 +3 +2 +3 +\+1 +gains\n")

    def test_progress_shows_and_ctrl_c_reports_all_runs_up_to_one_time(self):
        self.write("scenario.ads", "".join(ENDLESS))
        self.write("a", "")
        self.write("b", "NEGOTIATOR_CYCLE_DELAY = 600")
        screen, terminal = pty.openpty()
        termios.tcsetwinsize(terminal, (24, 100))
        self.addCleanup(os.close, screen)
        command = [harness.HAGGLE, "simulate", "--scenario", "scenario.ads", "--config", "a", "--config", "b",
                   "--duration", "60y", "--json"]
        process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, stderr=terminal, process_group=0)
        os.close(terminal)
        self.addCleanup(process.kill)
        shown = b""
        while b" left" not in shown:
            shown += os.read(screen, 1000)
        self.assertRegex(shown, rb"\[[#.]+\] \w+ simulated, about \w+ left")
        os.killpg(process.pid, signal.SIGINT)
        runs = json.loads(process.communicate()[0])["runs"]
        self.assertEqual((process.returncode, runs[0]["end"]), (0, runs[1]["end"]))
        self.assertTrue(all(run["interrupted"] and run["core_hours"] > 0 for run in runs))


if __name__ == "__main__":
    unittest.main()
