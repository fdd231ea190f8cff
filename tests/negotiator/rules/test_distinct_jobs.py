"""The rules on seeded pools whose jobs all differ in memory, so that what one job's search learns is used for
others. The reference engine learns nothing, and must give the same matches and reasons."""

import random
import unittest

from placement import PlacementTest, cluster, machine, quoted

SEEDS = 4
LIMIT = "START_LIMIT_NAMES = a\nSTART_LIMIT_a_COUNT = 6\nSTART_LIMIT_a_WINDOW = 60\n"


def gang(number):
    return {"GangName": quoted(f"g{number}"), "GangKey": '"Rack"'}


class DistinctJobs(PlacementTest):
    def compare(self, rule, config="", slot=lambda pick: {}, job=lambda pick, number: {}):
        blamed = set()
        for seed in range(SEEDS):
            pick = random.Random(seed)
            self.config = config
            self.slots = [machine(f"m{n}", pick.choice((2, 4, 8)), Memory=pick.randrange(8000, 30000),
                                  Rack=quoted(f"r{n % 9}"), **slot(pick)) for n in range(90)]
            self.jobs = []
            for number in range(1, 41):
                owner = pick.choice(("ana", "bo", "cy"))
                jobs = cluster(number, 8, owner, pick.choice((1, 1, 2)), **job(pick, number))
                self.jobs += [each | {"RequestMemory": pick.randrange(500, 12000)} for each in jobs]
            with self.subTest(seed=seed):
                blamed |= set(self.negotiate().reasons.values())
        self.assertIn(rule, blamed)

    def test_max_jobs_open_again_when_a_gang_fails(self):
        self.compare("max-jobs", slot=lambda pick: {"MaxJobs": pick.choice((0, 1, 2))},
                     job=lambda pick, number: gang(number) if number % 2 else {})

    def test_start_limits(self):
        for knobs in ("PER = TARGET.Rack", "PER = strcat(Owner, Rack)", "PER = TARGET.Door",
                      'CONSTRAINT = RequestMemory > 3000 && TARGET.Rack != "r1"',
                      'CONSTRAINT = RequestMemory > 6000 || Rack != "r1"',
                      "CONSTRAINT = TARGET.Memory > 4 * RequestMemory"):
            self.compare("start-limit", f"{LIMIT}START_LIMIT_a_{knobs}\n",
                         slot=lambda pick: {"Door": pick.choice(("Rack", '"front"', "TARGET.RequestCpus"))})

    def test_concurrency_limits_by_slot(self):
        lists = ('strcat("switch_", TARGET.Rack)', 'strcat(Owner, Rack)', 'strcat("switch_", Rack, ":", RequestCpus)')
        self.compare("concurrency-limit", "CONCURRENCY_LIMIT_DEFAULT = 7\n",
                     job=lambda pick, number: {"ConcurrencyLimits": pick.choice(lists)})


if __name__ == "__main__":
    unittest.main()
