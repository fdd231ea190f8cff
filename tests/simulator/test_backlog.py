"""A full pool with a queue of jobs that all differ in size, most of which the default engine rules out with no
search. The reference engine searches for each."""

import random
import unittest

from pool import ad
from scenario import HOUR, START, SimulationTest, account, job, machines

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


# With a guard, with ranges, with neither, through another attribute, and by the clock.
TERMS = ["TARGET.App == MY.App", "TARGET.Weight + MY.Weight > 110", "TARGET.Owner != MY.Owner", "Avoids",
         "TARGET.Weight > 85", "TARGET.Weight > 50 && time() % 3600 < 1800", "TARGET.Colour =?= 1"]
BY_THE_CLOCK = f"(time() - {START}) / 60 % 100"


def pool(count):
    """The last machine comes and goes, so that its jobs wait again."""
    return [machines(count, cpus=8, Rack='strcat("r", Index / 2)'),
            machines(1, cpus=8, name="lent", Rack='"r0"', LeaveAfter=1500, RepeatEvery=2000)]


def some_job(number, draw, **attributes):
    """Jobs come in waves, and each wave has a submitter that the others lack."""
    wave = number // 40
    owner = draw.choice(("a", "b", "c", f"wave{wave}"))
    return job(number, owner, wave * HOUR + draw.randrange(2) * draw.randrange(HOUR), draw.randrange(200, 1500),
               RequestCpus=draw.choice((1, 1, 2, 4)), RequestMemory=draw.randrange(100, 4000), **attributes)


def neighbour(number, draw, terms, weights):
    attributes = {"App": draw.randrange(5), "Weight": draw.choice(weights).format(draw.randrange(100)),
                  "Colour": draw.randrange(4), "Shape": draw.randrange(4), "Avoids": "TARGET.Shape == 1"}
    if draw.random() < 0.5:
        attributes["AntiAffinity"] = draw.choice(terms[:1 + number // 40])
        attributes["AntiAffinityKey"] = '"Rack"' if number > 100 and draw.random() < 0.2 else None
    elif number > 60 and draw.random() < 0.1:
        attributes["Affinity"] = "TARGET.App == MY.App"
    return some_job(number, draw, **attributes)


class Kept(SimulationTest):
    """What rules keep from one cycle to the next. The reference engine keeps nothing, and samples no offers."""

    def same_run(self, ads, config=""):
        both = [("--duration", "5h", "--engine", engine) for engine in ("indexed", "reference")]
        config += "NEGOTIATOR_CYCLE_DELAY = 30\n"
        starts = [self.starts(ads, *options, config=config) for options in both]
        self.assertEqual(*starts)
        outcomes = [self.simulate(ads, *options, config=config) for options in both]
        self.assertEqual(*outcomes)
        return starts[0], str(outcomes[0])

    def test_peers_as_jobs_and_terms_come_and_go(self):
        for seed in range(2 * len(TERMS)):
            with self.subTest(seed=seed):
                draw = random.Random(seed)
                first = TERMS[seed % len(TERMS)]
                terms = [first] if seed % 2 else [first, *draw.sample(TERMS, 3)]
                weights = ["{0}", BY_THE_CLOCK] if seed % 7 == 1 and seed > 1 else ["{0}", "{0} + 0"]
                ads = pool(3) + [neighbour(number, draw, terms, weights) for number in range(1, 160)]
                config = "AFFINITY_KEYS = Machine, Rack\nPRIORITY_HALFLIFE = 1800\nRESERVATION_DELAY = -1\n"
                starts, outcome = self.same_run(ads, config)
                self.assertGreater(len(starts), 80)
                self.assertIn("affinity", outcome)

    def test_concurrency_limits_as_their_lists_come_and_go(self):
        for seed in range(3):
            with self.subTest(seed=seed):
                draw = random.Random(seed)
                lists = ['"licence:0.{0}, file{1}"', '"File{0}"', 'strcat("switch.", TARGET.Rack, ",file{1}")']
                ads = pool(3) + [some_job(number, draw, ConcurrencyLimits=draw.choice(lists).format(
                    draw.randrange(1, 10), draw.randrange(100))) for number in range(1, 160)]
                config = "CONCURRENCY_LIMIT_DEFAULT = 1\nCONCURRENCY_LIMIT_DEFAULT_SWITCH = 2\nLICENCE_LIMIT = 1.5\n"
                starts, outcome = self.same_run(ads, config)
                self.assertGreater(len(starts), 80)
                self.assertIn("concurrency-limit", outcome)

    def test_a_rule_that_raises_costs_is_asked_about_the_best_slot_and_not_the_roomiest(self):
        """The best slot has no threads to give. The other has, but a whole core would pass the ceiling."""
        ads = [machines(cpus=2, name="plain"), machines(cpus=4, name="large", CpuTopology="{{0, 1}, {2, 3}}"),
               account("a", Ceiling=1)]
        ads += [job(number, "a", 0, HOUR, RequestCpus=1, RequestMemory=100 + number, CpuPlacement='"exclusive"')
                for number in range(1, 9)]
        starts, outcome = self.same_run(ads, "RESERVATION_DELAY = -1\n")
        self.assertEqual(starts, [])
        self.assertIn("cpu-placement", outcome)
        self.assertNotIn("ceiling", outcome)


if __name__ == "__main__":
    unittest.main()
