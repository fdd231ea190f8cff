"""Reservations for a group or submitter that is below its quota, share or floor."""

import json
import random
import unittest
from collections import Counter

import harness
from placement import NOW, PlacementTest, cluster, machine, quoted

GROUPS = "GROUP_NAMES = phys, chem, bio\nGROUP_ACCEPT_SURPLUS = true\n"
DEBTS_ONLY = "RESERVATION_DEBT_DELAY = 0\n"


def of(account, number, count=1, cpus=1, **attributes):
    """Jobs of "user" or "group.user", which have waited 100 s."""
    group = {"AccountingGroup": quoted(f"{account}@localhost")} if "." in account else {}
    return cluster(number, count, account.split(".")[-1], cpus, **{"QDate": NOW - 100} | group | attributes)


def quotas(**sizes):
    return "".join(f"GROUP_QUOTA_{name.replace('_', '.')} = {size}\n" for name, size in sizes.items())


class DebtTest(PlacementTest):
    def run_on(self, name, account, count=1, cpus=1, age=3600, **attributes):
        for job in of(account, 100 + len(self.slots), count, cpus, **attributes):
            group = {key: value for key, value in job.items() if key == "AccountingGroup"}
            self.occupy(name, job, JobStart=NOW - age, **group)

    def fill(self, account="phys.bo", names="abcdef"):
        """Machines of 8 cores, each with 7 one-core jobs of a submitter that has more."""
        self.slots, self.jobs, self.accounts = [machine(name) for name in names], of(account, 1, 50), []
        for name in names:
            self.run_on(name, account, 7)

    def was_held(self, name, account, **attributes):
        self.accounts.append({"MyType": '"RuleNote"', "Rule": '"reservation"', "Slot": quoted(f"slot1@{name}"),
                              "Name": quoted(f"reservation/slot1@{name}"),
                              "Submitter": quoted(f"{account}@localhost")} | attributes)

    def held(self):
        return {row["slot"].removeprefix("slot1@"): row["submitter"].split("@")[0]
                for row in self.report("reservations")["reservations"]}


class HowMuch(DebtTest):
    def check(self, cases, borrower="phys.bo"):
        for config, jobs, expected in cases:
            with self.subTest(config=config, jobs=jobs[0]):
                self.fill(borrower)
                self.config = config
                self.jobs += jobs
                self.assertEqual(Counter(self.held().values()), expected)
                self.assertEqual(len(self.negotiate().jobs), 6 - sum(expected.values()))

    def test_a_group_holds_what_it_is_owed_and_can_use(self):
        base, large = GROUPS + DEBTS_ONLY, of("chem.ana", 2, 9, 8)
        self.check([
            (base + quotas(phys=16, chem=32), large, {"chem.ana": 4}),
            (base + quotas(phys=17, chem=31), large, {"chem.ana": 3}),
            (base + quotas(phys=41, chem=7), large, {}),
            (base + quotas(phys=16, chem=32), large[:2], {"chem.ana": 2}),
            (base + quotas(phys=16, chem=32), of("chem.ana", 2, 9, 9), {}),
            (base + quotas(phys=16, chem=32), of("chem.ana", 3, 1, 9) + of("chem.ana", 4, 2, 8), {"chem.ana": 2}),
            (base + quotas(phys=16, chem=32), large + of("chem.cy", 3, 9, 8), {"chem.ana": 2, "chem.cy": 2}),
            (base + quotas(phys=16, chem=32), large + of("chem.cy", 3, 1, 8), {"chem.ana": 3, "chem.cy": 1}),
            (base + quotas(phys=16, chem=32), of("chem.ana", 2, 4, 8, GangName='"g"'), {"chem.ana": 4}),
            (base + quotas(phys=16, chem=32), of("chem.ana", 2, 5, 8, GangName='"g"'), {}),
            # What biology leaves unused is surplus, which nobody was promised.
            (base + quotas(phys=8, chem=16, bio=24), large, {"chem.ana": 2}),
            # Unless it is a part of the same quota.
            (base + "GROUP_NAMES = phys, chem, chem.x, chem.y\n" + quotas(phys=16, chem=32, chem_x=8, chem_y=24),
             of("chem.x.ana", 2, 9, 8), {"chem.x.ana": 4}),
            (base + "NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION = true\n" + quotas(phys=48, chem=48), large,
             {"chem.ana": 3}),
        ])

    def test_the_knobs_bound_it(self):
        base, large = GROUPS + quotas(phys=16, chem=32), of("chem.ana", 2, 9, 8)
        self.check([(base + config, large, {"chem.ana": count} if count else {}) for config, count in (
            ("", 0),
            ("RESERVATION_DELAY = 100", 4),
            ("RESERVATION_DELAY = 101", 0),
            ("RESERVATION_DEBT_DELAY = 100", 4),
            ("RESERVATION_DEBT_DELAY = 101", 0),
            ("RESERVATION_DELAY = 3600\nRESERVATION_DEBT_DELAY = 0", 4),
            ("RESERVATION_DELAY = -1\nRESERVATION_DEBT_DELAY = 0", 0),
            ("RESERVATION_DELAY = 0\nRESERVATION_DEBT_DELAY = -1", 1),
            ("RESERVATION_DELAY = 0\nRESERVATION_MAX_FRACTION = 0.5", 3),
            ("RESERVATION_DELAY = 0\nRESERVATION_MAX_FRACTION = 0.1", 1),
            (DEBTS_ONLY + "RESERVATION_MAX_FRACTION = 0.34", 2))])

    def test_groups_share_a_fraction_that_is_set(self):
        self.check([(GROUPS + DEBTS_ONLY + quotas(phys=0, chem=24, bio=24) + "RESERVATION_MAX_FRACTION = 0.67",
                     of("chem.ana", 2, 9, 8) + of("bio.cy", 3, 9, 8), {"chem.ana": 2, "bio.cy": 2})])

    def test_a_submitter_holds_its_share_or_its_floor(self):
        for account, jobs, count in (({}, of("ana", 2, 9, 8), 3),
                                     ({"Priority": 1, "PriorityFactor": 1000}, of("ana", 2, 9, 8), 3),
                                     ({"PriorityFactor": 2000}, of("ana", 2, 9, 8), 2),
                                     ({"PriorityFactor": 5000, "Floor": 32}, of("ana", 2, 9, 8), 4),
                                     ({"Ceiling": 16}, of("ana", 2, 9, 8), 2),
                                     ({}, of("ana", 2, 2, 2), 0)):
            with self.subTest(account=account, jobs=len(jobs)):
                self.fill("bo")
                self.config = DEBTS_ONLY
                self.jobs += jobs
                self.accounts = [{"Name": '"ana@localhost"'} | account]
                self.assertEqual(len(self.held()), count)

    def test_a_submitter_is_not_owed_what_will_come_free_anyway(self):
        self.fill("bo")
        self.config = DEBTS_ONLY
        self.jobs = self.jobs[50:] + of("ana", 2, 9, 8)
        self.assertEqual(self.held(), {})

    def test_one_core_jobs_in_front_use_up_the_debt(self):
        self.fill()
        self.config = GROUPS + DEBTS_ONLY + quotas(phys=16, chem=32)
        self.jobs += of("chem.ana", 2, 16) + of("chem.ana", 3, 9, 8)
        self.assertEqual(len(self.held()), 2)

    def test_a_long_wait_keeps_its_machines_beside_a_debt_and_takes_no_more(self):
        self.fill()
        self.config = GROUPS + "RESERVATION_DELAY = 0\n" + quotas(phys=8, chem=16, bio=24)
        self.jobs += of("chem.ana", 2, 9, 8)
        for earlier, expected in ("", {"chem": 2}), ("def", {"chem": 2, None: 1}):
            for name in earlier:
                self.was_held(name, "chem.ana")
            self.assertEqual(Counter(row["owed_to"] for row in self.report("reservations")["reservations"]), expected)


class WhichMachines(DebtTest):
    def setUp(self):
        super().setUp()
        self.config = GROUPS + DEBTS_ONLY + quotas(phys=0, chem=8, bio=8)
        self.slots, self.jobs = [machine("a"), machine("b")], of("phys.bo", 1, 50)

    def test_the_one_likeliest_to_empty_soon(self):
        for why, on_a, on_b in (("fewer jobs", ("phys.bo", 6), ("phys.bo", 1, 8)),
                                ("shorter jobs", ("phys.bo", 6, 1, 36000), ("phys.cy", 8, 1, 1000))):
            with self.subTest(why):
                self.slots, self.jobs = [machine("a"), machine("b")], of("chem.ana", 2, 9, 8)
                self.run_on("a", *on_a)
                self.run_on("b", *on_b)
                self.assertEqual(self.held(), {"b": "chem.ana"})

    def test_jobs_that_say_when_they_end_are_believed(self):
        self.run_on("a", "phys.bo", 2)
        self.run_on("b", "phys.bo", 8, AllowedExecuteDuration=3700)
        self.jobs += of("chem.ana", 2, 9, 8)
        self.assertEqual(self.held(), {"b": "chem.ana"})

    def test_a_machine_that_is_emptying_is_kept_and_is_not_taken_over(self):
        self.run_on("a", "phys.bo", 1)
        self.run_on("b", "phys.bo", 7)
        self.jobs += of("chem.ana", 2, 9, 8) + of("phys.cy", 3)
        self.assertEqual(self.held(), {"a": "chem.ana"})
        for name, account in ("b", "chem.ana"), ("a", "phys.cy"):
            self.accounts = []
            self.was_held(name, account)
            self.assertEqual(self.held(), {"b": "chem.ana"})

    def test_a_machine_that_the_creditor_has_filled_is_given_up(self):
        self.config += quotas(chem=16, bio=0)
        self.run_on("a", "chem.ana", 2, 4)
        self.run_on("b", "phys.bo", 8)
        self.jobs += of("chem.ana", 2, 1, 4)
        self.was_held("a", "chem.ana", ForDebtTo='"chem"', JobStarted=True)
        self.assertEqual(self.held(), {"b": "chem.ana"})

    def test_an_empty_machine_goes_to_the_largest_job_that_is_owed(self):
        self.run_on("b", "phys.bo", 8)
        self.jobs += of("chem.ana", 2, 9, 8) + of("bio.cy", 3, 9, 2)
        self.was_held("b", "chem.ana", ForDebtTo='"chem"')
        outcome = self.negotiate()
        self.assertEqual((outcome.by_owner, outcome.machines), ({"chem.ana": 1}, ["a"]))

    def test_cores_that_have_gathered_stay_when_a_job_starts_beside_them(self):
        self.run_on("a", "phys.bo", 2)
        self.run_on("b", "phys.bo", 8)
        self.jobs += of("chem.ana", 2, 9, 4)
        self.assertEqual(self.negotiate().by_owner, {"chem.ana": 1})
        self.assertEqual([(row["slot"], row["jobs"], row["idle_cpus"])
                          for row in self.report("reservations")["reservations"]], [("slot1@a", 1, 2)])

    def test_a_new_job_that_fits_keeps_no_one_from_a_slot(self):
        self.jobs = of("bio.cy", 1, Rank='TARGET.Name == "slot1@a"') + of("chem.ana", 2, 1, 8, QDate=NOW)
        self.assertEqual(self.negotiate().machines, ["a", "b"])

    def test_a_new_job_that_does_not_fit_holds_at_once(self):
        self.run_on("a", "phys.bo", 1)
        self.run_on("b", "phys.bo", 2)
        self.jobs += of("chem.ana", 2, 1, 8, QDate=NOW)
        self.assertEqual(self.held(), {"a": "chem.ana"})

    def test_a_debt_that_is_paid_elsewhere_lets_go_at_once(self):
        self.slots = [machine("a", 4), machine("b", 4), machine("c", 4), machine("d", 4)]
        self.config += "NEGOTIATOR_PRE_JOB_RANK = 0\n" + quotas(phys=8, bio=0)
        self.jobs += of("chem.ana", 2, 9, 4, Rank='TARGET.Name >= "slot1@c"')
        outcome = self.negotiate()
        self.assertEqual(outcome.by_owner, {"chem.ana": 2, "phys.bo": 8})
        self.assertEqual(self.held(), {})


class Reports(DebtTest):
    def setUp(self):
        super().setUp()
        self.fill()
        self.config = GROUPS + DEBTS_ONLY + quotas(phys=28, chem=20)
        self.jobs += of("chem.ana", 2, 9, 8)

    def test_why_names_the_debt_to_both_sides(self):
        texts = self.negotiate().texts
        self.assertEqual(texts["2.0"], "no slot fits yet, so slot1@a and 1 more are reserved for it, with 1 of the 8 "
                                       "Cpus that it needs free; group chem is still owed 20 of its quota")
        self.assertEqual(texts["1.4"], "slot1@a is held for job 2.0 of chem.ana@localhost, which has waited 100 s; "
                                       "group chem is still owed 20 of its quota; a job whose AllowedExecuteDuration "
                                       "is at most 600 s may backfill")
        for job in "2.0", "1.4":
            self.assertIn("group chem is still owed 20 of its quota",
                          " ".join(self.haggle("why", job, *self.snapshot()).stdout.split()))

    def test_reservations_lists_the_debts(self):
        self.assertEqual(self.report("reservations")["debts"],
                         [{"owed_to": "chem", "promise": "quota", "owed": 20, "reserved": 16}])
        self.assertRegex(self.haggle("reservations", *self.snapshot()).stdout,
                         r"\d\n\nDebts, .*\n.*\nchem +quota +20 +16\n\nReservations have cost")

    def test_a_hold_is_as_old_as_its_machine_has_been_emptying(self):
        self.was_held("f", "chem.ana", JobId='"1.99"', HeldSince=NOW - 4000, ForDebtTo='"chem"')
        self.assertEqual({row["slot"]: row["held_seconds"] for row in self.report("reservations")["reservations"]},
                         {"slot1@f": 4000, "slot1@a": 0})


class OverTime(PlacementTest):
    def test_a_group_has_its_quota_within_two_of_the_borrowers_run_times(self):
        """With the simulator's defaults. Physics' jobs run for up to 3000 s, and the others' outlast the test."""
        for seed in range(6):
            with self.subTest(seed=seed):
                draw = random.Random(seed)
                sizes = {"chem": draw.choice((4, 8)), "bio": draw.choice((2, 4))}
                owed = {"chem": 8 * draw.randint(1, 4), "bio": 8 * draw.randint(1, 2)}
                self.config = GROUPS + quotas(phys=64 - sum(owed.values()), **owed) + "NEGOTIATOR_CYCLE_DELAY = 20\n"
                self.slots = [machine(name) for name in "abcdefgh"]
                self.jobs = [job | {"RemoteWallClockTime": draw.randrange(1000, 3000)}
                             for job in of("phys.bo", 1, 400, QDate=NOW, JobStatus=4)]
                for number, (group, cpus) in enumerate(sizes.items(), 2):
                    self.jobs += of(f"{group}.u", number, 30, cpus, QDate=NOW + 100, JobStatus=4,
                                    RemoteWallClockTime=9000)
                starts = self.haggle("simulate", *self.snapshot(), "--duration", "6100", "--format", "tsv").stdout
                for group, cpus in sizes.items():
                    self.assertGreaterEqual(starts.count(f"\t{group}.u@") * cpus, owed[group], group)

    def test_lending_in_the_example_costs_no_group_its_quota(self):
        folder = harness.SOURCE / "examples" / "simulate"
        outcome = json.loads(self.haggle("simulate", "--scenario", folder / "scenario.ads", "--duration", "7d",
                                         "--config", folder / "surplus.config", "--json").stdout)
        groups = {group["name"]: group for group in outcome["groups"]}
        self.assertEqual(groups["chemistry"]["jobs"]["completed"], 150)
        self.assertLess(groups["biology"]["wait_seconds"]["mean"], 7200)
        self.assertGreaterEqual(outcome["utilisation"]["Cpus"], 0.94)
        self.assertEqual(outcome["preemptions"], 0)


if __name__ == "__main__":
    unittest.main()
