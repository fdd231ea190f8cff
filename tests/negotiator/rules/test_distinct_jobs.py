"""The rules on seeded pools whose jobs all differ in memory, so that what one job's search learns is used for
others. The reference engine learns nothing, and must give the same matches and reasons."""

import random
import unittest

from placement import NOW, PlacementTest, cluster, machine, quoted

SEEDS = 3
RACKS = 9
LIMIT = "START_LIMIT_NAMES = a\nSTART_LIMIT_a_COUNT = 6\nSTART_LIMIT_a_WINDOW = 60\n"


def gang(number):
    return {"GangName": quoted(f"g{number}"), "GangKey": '"Rack"'}


def torn_gang(number):
    """It fails in each rack, though it would fit in two."""
    return cluster(number, 2, **gang(number), Requirements='TARGET.Rack == strcat("r", ProcId)')


class DistinctJobs(PlacementTest):
    def fill(self, seed, slot=lambda pick: {}, job=lambda pick, number: {}):
        pick = random.Random(seed)
        self.slots = [machine(f"m{n}", pick.choice((2, 4, 8)), Memory=pick.randrange(8000, 30000),
                              Rack=quoted(f"r{n % RACKS}"), **slot(pick)) for n in range(90)]
        self.jobs = []
        for number in range(1, 41):
            owner = pick.choice(("ana", "bo", "cy"))
            jobs = cluster(number, 8, owner, pick.choice((1, 1, 2)))
            traits = job(pick, number)
            self.jobs += [each | {"RequestMemory": pick.randrange(500, 12000)} | traits for each in jobs]
        return pick

    def compare(self, rule, config="", **traits):
        self.config = config
        blamed = set()
        for seed in range(SEEDS):
            self.fill(seed, **traits)
            with self.subTest(seed=seed, config=config):
                blamed |= set(self.negotiate().reasons.values())
        self.assertIn(rule, blamed)

    def test_max_jobs_open_again_when_a_gang_fails(self):
        self.compare("max-jobs", slot=lambda pick: {"MaxJobs": pick.choice((0, 1, 2))},
                     job=lambda pick, number: gang(number) if number % 2 else {})

    def test_a_slot_whose_own_attribute_hides_the_job_from_its_cut(self):
        self.slots = [machine("plain", Memory=2048),
                      machine("odd", Memory=2048, TARGET="[RequestCpus = 1; RequestMemory = 1; RequestDisk = 1]")]
        self.jobs = cluster(1, RequestMemory=9000, Requirements="true")
        self.assertEqual(self.negotiate().machines, ["odd"])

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

    def test_gangs_in_racks(self):
        self.compare("gang", job=lambda pick, number: gang(number // 3))

    def test_reservations(self):
        def job(pick, number):
            duration = {"AllowedExecuteDuration": pick.randrange(100, 9000)} if number % 2 else {}
            return duration | {"QDate": NOW - 100 * (number % 5 == 0)}

        self.config = "RESERVATION_DELAY = 50\nRESERVATION_MAX_FRACTION = 0.9\nRESERVATION_BACKFILL_HORIZON = 3000\n"
        for seed in range(SEEDS):
            pick = self.fill(seed, job=job, slot=lambda pick: pick.choice(({}, {}, {"ConsumptionMemory": 1000})))
            for each in self.jobs:
                if each["QDate"] < NOW:
                    each |= pick.choice(({"RequestCpus": 8}, {"RequestCpus": 3}, {"RequestMemory": 25000}))
            for n in range(90):
                self.occupy(f"m{n}", cluster(100 + n, owner="di", RequestMemory=6000)[0])
            self.assertIn("reservation", self.negotiate().reasons.values())

    def test_affinity(self):
        terms = ({"AntiAffinity": "TARGET.Owner != MY.Owner"}, {"AntiAffinity": "true"},
                 {"Affinity": "TARGET.ClusterId == MY.ClusterId", "AffinityKey": '"Rack"'},
                 {"Affinity": "TARGET.ClusterId == MY.ClusterId", "GangName": '"g"', "GangSize": 3})
        self.compare("affinity", "AFFINITY_KEYS = Machine, Rack\n", job=lambda pick, number: pick.choice(terms))

    def test_a_term_on_numbers_gives_what_it_would_if_its_ranges_told_nothing(self):
        def outcome(seed, term):
            pick = self.fill(seed, job=lambda pick, number: {"AntiAffinity": term} if number % 4 else {})
            for each in self.jobs:
                each |= pick.choice(({}, {"Load": "undefined"}, {"Load": '"high"'}, {"Load": pick.randrange(-9, 9)},
                                     {"Load": pick.uniform(-9, 9)}, {"Load": "RequestMemory / 1000"},
                                     {"Load": "TARGET.RequestCpus * 3"}))
            return self.report("negotiate")

        for seed, term in enumerate(("TARGET.RequestMemory + MY.RequestMemory > 15000",
                                     "RequestMemory - TARGET.RequestMemory >= 6000 || TARGET.Load < 0",
                                     "TARGET.Load * MY.Load <= -6 && TARGET.Owner != Owner",
                                     "TARGET.RequestMemory / MY.RequestMemory < 0.1",
                                     "Load / TARGET.Load >= 1", "TARGET.RequestCpus >= RequestCpus")):
            with self.subTest(term):
                self.assertEqual(outcome(seed, term), outcome(seed, f"ifThenElse({term}, true, false)"))

    def test_a_gang_is_not_kept_from_a_rack_that_has_room(self):
        """The first gang fails, and from then on racks are passed over by the sum of the members' requests."""
        started = []
        for seed in range(10):
            self.fill(seed)
            hopeless = torn_gang(50)
            members = [each | {"ClusterId": 51, "ProcId": n, "Owner": '"ana"', "GangName": '"g"', "GangSize": 27}
                       for n, each in enumerate(self.jobs[:27 + seed % 2])]
            fits = False
            for rack in range(RACKS):
                self.jobs = [each | {"Requirements": f'TARGET.Rack == "r{rack}"'} for each in members]
                fits = fits or bool(self.report("negotiate")["matches"])
            self.jobs = hopeless + [each | {"GangKey": '"Rack"'} for each in members]
            started.append(bool(self.negotiate().matches))
            self.assertGreaterEqual(started[-1], fits)
        self.assertEqual(set(started), {True, False})

    def test_a_gang_starts_in_a_rack_if_the_rules_leave_just_enough_places(self):
        def slots(**attributes):
            return [machine(f"m{n}", Rack=quoted(f"r{n % 2}"), Door=n // 4, **attributes) for n in range(6)]

        holders = cluster(9, 6, "bo", 6, QDate=1, RequestGPUs=1)
        gpu_in_use = {"MachineResources": '"Cpus Memory GPUs"', "GPUs": 0, "TotalSlotGPUs": 1}
        self.prioritise(bo=500, ana=5000, di=5000)
        for places, self.slots, self.config, others in (
                (9, slots(MaxJobs=3), "", []),
                (18, slots(), LIMIT + "START_LIMIT_a_PER = TARGET.Machine\n", []),
                (12, slots(), LIMIT + "START_LIMIT_a_PER = TARGET.Door\n", []),
                (3, slots(**gpu_in_use), "RESERVATION_DELAY = 1\nRESERVATION_MAX_FRACTION = 1\n", holders)):
            self.jobs = []
            for n in range(6 if others else 0):
                self.occupy(f"m{n}", cluster(100 + n, owner="di", RequestMemory=1024)[0])
            before = self.jobs + others + torn_gang(1)
            with self.subTest(self.config):
                self.jobs = before + cluster(2, places, **gang(2))
                self.assertEqual(len(self.negotiate().matches), places)
                self.jobs = before + cluster(2, places + 1, **gang(2))
                self.assertIn(f"at most {places} could", self.negotiate().texts["2.0"])

    def test_at_most_is_no_fewer_than_could_start(self):
        self.slots = [machine(name, Memory=4096, Rack=quoted(name)) for name in ("r0", "r1")]
        self.jobs = torn_gang(1)
        self.jobs += [each | {"RequestMemory": memory}
                      for each, memory in zip(cluster(2, 6, **gang(2)), (4096, 4096, 4096, 512, 512, 512))]
        self.assertIn("at most 3 could in the orders tried", self.negotiate().texts["2.0"])

    def test_a_gang_that_just_fits_starts_after_many_that_do_not(self):
        """By then gangs are judged by the room in the pool and its racks, with no attempt."""
        self.slots = [machine(f"m{n}", 4 + n, Memory=8192, Rack=quoted(f"r{n % 2}")) for n in range(4)]
        self.slots.append(machine("whole", 1, PartitionableSlot=False, Rack='"r1"'))
        too_large = [each for number in range(1, 30) for each in cluster(number, 23 + number % 2, **gang(number))]
        for key, memory, places in (("Rack", 128, 13), ("Rack", 2048, 9), ("", 128, 23), ("", 4096, 9)):
            with self.subTest(key=key, memory=memory):
                last = {"GangName": '"last"', "GangKey": quoted(key), "RequestMemory": memory}
                self.jobs = too_large + cluster(30, places, **last)
                self.assertEqual(len(self.negotiate().matches), places)
                self.jobs = too_large + cluster(30, places + 1, **last)
                self.assertIn(f"at most {places} could", self.negotiate().texts["30.0"])

    def test_a_large_gang_starts_if_it_just_fits_the_pool(self):
        self.jobs = [each | {"Units": 1 + n % 2, "RequestMemory": "128 * Units"}
                     for n, each in enumerate(cluster(1, 400, GangName='"g"'))]
        self.slots = [machine("a", 400, Memory=600 * 128)]
        self.assertEqual(len(self.negotiate().matches), 400)
        self.slots = [machine("a", 400, Memory=599 * 128)]
        self.assertIn("at most 399 could", self.negotiate().texts["1.0"])


if __name__ == "__main__":
    unittest.main()
