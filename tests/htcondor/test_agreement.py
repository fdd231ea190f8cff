"""Haggle's matches against those of HTCondor's own negotiator, on generated pools and in a running one.
`make check-htcondor` runs this.

`test_agreement.py record FAMILY SEED...` keeps pools, with HTCondor's matches, in
tests/negotiator/cycle/cases/recorded.
"""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import case_file
from harness import SOURCE, HaggleTest
from real_pool import PEER, RealPool, eventually
from scenarios import FAMILIES, NOW, Scenario

SEEDS = range(4 * int(os.environ.get("HAGGLE_TEST_BATCHES", 2)))


def htcondors_cycle(scenario, case):
    scenario.write(case)
    command = [sys.executable, "-B", SOURCE / "tests/bench/peer_negotiate.py", case, "--bin", PEER / "bin",
               "--timeout", "300", "--set", f"NEGOTIATOR_MATCHLIST_CACHING={scenario.caching}"]
    return json.loads(subprocess.check_output(command + ["--whole-slots"] * scenario.whole_slots))


class Agreement(HaggleTest):
    def haggles_cycle(self, scenario, case, form):
        return self.haggle("negotiate", "--slots", "slots.ads", "--jobs", "jobs.ads", "--userprio", "userprio.ads",
                           "--config", "config", "--now", NOW, "--format", form,
                           *["--whole-slots"] * scenario.whole_slots, cwd=case).stdout

    def compare(self, family):
        scenarios = [Scenario(family, seed) for seed in SEEDS]
        cases = [self.folder / str(seed) for seed in SEEDS]
        with ThreadPoolExecutor(4) as threads:
            cycles = list(threads.map(htcondors_cycle, scenarios, cases))
        for seed, scenario, case, theirs in zip(SEEDS, scenarios, cases, cycles):
            with self.subTest(seed=seed):
                lines = self.haggles_cycle(scenario, case, "tsv").splitlines()
                # The sweep comes last, and HTCondor has none.
                count = len(theirs["matches"] if "GROUP_NAMES" in scenario.config else lines)
                self.assertEqual(lines[:count], theirs["matches"])
                ours = json.loads(self.haggles_cycle(scenario, case, "json"))["matches"][:count]
                self.assertEqual([[victim for victim in match.get("victims", []) if victim != match["slot"]]
                                  for match in ours], theirs["victims"])
        self.assertTrue(any(cycle["matches"] for cycle in cycles))


for name in FAMILIES:
    setattr(Agreement, f"test_{name.replace('-', '_')}", lambda self, family=name: self.compare(family))


class UnderHaggle(unittest.TestCase):
    control = False
    settings = """
PoolName = "main"
NEGOTIATOR_MATCH_EXPRS = PoolName
MAXJOBRETIREMENTTIME = 3600
CLAIM_WORKLIFE = 0
SCHEDD_NAME = ap@example.org
DedicatedScheduler = "DedicatedScheduler@$(SCHEDD_NAME)"
STARTD_ATTRS = DedicatedScheduler
UNUSED_CLAIM_TIMEOUT = 1
"""

    def setUp(self):
        self.pool = RealPool(self.settings, control=self.control)
        self.addCleanup(self.pool.close)
        self.pool.boot()

    def job(self, cluster, name):
        return self.pool.run("condor_q", "-allusers", cluster, "-af", name).strip()

    def test_the_dedicated_scheduler_gets_its_slots(self):
        cluster = self.pool.submit(1, "ana", "universe = parallel", "machine_count = 2", seconds=600)
        eventually(lambda: self.job(cluster, "JobStatus") == "2", "the parallel job to start")

    def test_a_filler_job_runs_on_a_draining_machine_and_gets_the_match_expressions(self):
        first = self.pool.submit(1, "ana", seconds=600)
        eventually(lambda: self.job(first, "MATCH_EXP_NegotiatorMatchExprPoolName") == "main", "the first job")
        machine = self.pool.run("condor_status", "-af", "Machine").split()[0]
        self.pool.run("condor_drain", "-start", "TARGET.Filler =?= true", machine)
        eventually(lambda: "Drained" in self.pool.run("condor_status", "-af", "State"), "the drain to begin")
        other, filler = self.pool.submit(1, "bo"), self.pool.submit(1, "cy", "+Filler = true")
        self.pool.await_completion(filler, 1)
        self.assertEqual(self.job(other, "NumJobStarts"), "0")


class UnderHTCondor(UnderHaggle):
    control = True


def record(family, *seeds):
    for seed in seeds:
        scenario = Scenario(family, seed)
        with tempfile.TemporaryDirectory() as folder:
            matches = htcondors_cycle(scenario, Path(folder))["matches"]
        title = "expected --whole-slots" if scenario.whole_slots else "expected"
        case_file.write(SOURCE / f"tests/negotiator/cycle/cases/recorded/{family}-{seed}.case",
                        scenario.as_case() | {title: "".join(f"{match}\n" for match in matches)})


if __name__ == "__main__":
    if sys.argv[1:2] == ["record"]:
        record(*sys.argv[2:])
    else:
        unittest.main()
