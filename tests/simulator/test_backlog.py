"""A full pool with a queue of jobs that all differ in size, most of which the default engine rules out with no
search. The reference engine searches for each."""

import random
import unittest

from pool import ad
from scenario import HOUR, SimulationTest, account, job, machines

# Each way to say what a job needs, and some that only look like one.
MEMORY = ["{0}", "{0}", "{0}.5", "ifThenElse(Used =!= undefined, Used, 1)", "RequestCpus * {0} / 4",
          "min({{{0}, TARGET.Memory}})", "ifThenElse(time() % 7200 < 3600, {0}, 100)", "MY.RequestFpgas ?: {0}"]
REQUIREMENTS = ["true", "TARGET.Memory >= RequestMemory && TARGET.Cpus >= RequestCpus", "RequestMemory <= Memory",
                "TARGET.Memory >= RequestMemory || Cpus > 1", "TARGET.Memory <= RequestMemory",
                "TARGET.Memory >= RequestCpus"]
MACHINES = [{}, {}, {"GPUs": 2}, {"PartitionableSlot": False}, {"ConsumptionMemory": 512},
            {"ConsumptionCpus": 1}, {"MaxJobs": 2}, {"MachineResources": '"Cpus"'}]


def slot(number, draw, kinds):
    cpus = draw.choice((4, 8))
    usual = {"MyType": '"MachineType"', "Name": f'"m{number}"', "Count": 1, "Cpus": cpus,
             "Memory": draw.choice((1024, 2048)) * cpus}
    return ad(**usual | draw.choice(kinds))


def sized_job(number, draw, requests=MEMORY):
    memory = draw.randrange(100, 7000)
    more = draw.choice([{}, {}, {}, {"RequestGPUs": 1}, {"AllowedExecuteDuration": HOUR}])
    return job(number, f"u{draw.randrange(4)}", draw.randrange(2) * draw.randrange(HOUR), draw.randrange(300, 3000),
               RequestCpus=draw.choice((1, 1, 2, 4)), RequestMemory=draw.choice(requests).format(memory), Used=memory,
               Requirements=draw.choice(REQUIREMENTS), **more)


# They read the submitter alone, its usage, the claim alone, and the job.
PREEMPTION = ["RemoteUserPrio > SubmitterUserPrio * 1.2",
              "time() - EnteredCurrentState > 600 && RemoteUserPrio > TARGET.SubmitterUserPrio",
              "RemoteUserResourcesInUse > SubmitterUserResourcesInUse + 1",
              "Memory < 2500 && time() - EnteredCurrentState > 900",
              "Cpus <= 2 && time() - EnteredCurrentState > 900",
              "TARGET.Used % 3 == 0 && RemoteUserPrio > SubmitterUserPrio"]


class Backlog(SimulationTest):
    def same_starts(self, ads, config):
        both = [("--duration", "6h", "--engine", engine) for engine in ("indexed", "reference")]
        starts = [self.starts(ads, *options, config=config) for options in both]
        self.assertGreater(len(starts[0]), 20)
        self.assertEqual(*starts)
        self.assertEqual(*[self.simulate(ads, *options, config=config) for options in both])
        return starts[0]

    def test_both_engines_preempt_the_same_claims(self):
        for seed, requirements in enumerate(PREEMPTION):
            with self.subTest(seed=seed):
                draw = random.Random(seed)
                ranked = {"Rank": "TARGET.RequestCpus == 4"} if "Memory" in requirements else {}
                ads = [slot(number, draw, [ranked]) for number in range(3)]
                ads += [sized_job(number, draw, ["{0}"]) for number in range(1, 60)]
                ads += [job(99, "first", 0, 9 * HOUR, proc, RequestCpus=1 + proc % 2, Used=1,
                            RequestMemory=draw.randrange(1000, 3000)) for proc in range(20)]
                ads += [account("first", PriorityFactor=3000)]
                starts = self.same_starts(ads, f"PREEMPTION_REQUIREMENTS = {requirements}\n")
                self.assertTrue(any(preempted in ("first", "u0", "u1", "u2", "u3") for *_, preempted in starts))

    def test_a_submitter_that_has_its_share_still_preempts_by_rank(self):
        ads = [machines(cpus=2, Rank="TARGET.Favoured =?= true")]
        ads += [job(1, "other", 0, HOUR, proc, RequestCpus=1) for proc in range(4)]
        ads += [job(2 + at, "owner", at, HOUR, RequestCpus=1, Favoured=True) for at in (0, 600)]
        starts = self.starts(ads, "--duration", "30m", config="PREEMPTION_REQUIREMENTS = false\n")
        self.assertEqual([row[-2:] for row in starts[2:]], [("owner", "other")])

    def test_both_engines_blame_max_jobs_alike_while_reservations_lapse(self):
        draw = random.Random(0)
        ads = [slot(number, draw, [{"MaxJobs": 1 + number % 3}]) for number in range(4)]
        ads += [sized_job(number, draw) for number in range(1, 90)]
        config = "RESERVATION_DELAY = 600\n"
        self.same_starts(ads, config)
        self.assertIn("max-jobs", str(self.simulate(ads, "--duration", "6h", config=config)))

    def test_both_engines_start_the_same_jobs_and_give_the_same_reasons(self):
        for seed, kind in enumerate(MACHINES):
            with self.subTest(seed=seed):
                draw = random.Random(seed)
                ads = [slot(number, draw, [{}, kind]) for number in range(5)]
                ads += [sized_job(number, draw) for number in range(1, 90)]
                config = f"RESERVATION_DELAY = 600\nRESERVATION_MAX_FRACTION = {draw.choice((0.1, 0.5))}\n"
                self.same_starts(ads, config)


if __name__ == "__main__":
    unittest.main()
