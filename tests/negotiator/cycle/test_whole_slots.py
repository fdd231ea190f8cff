"""With --whole-slots, a limit or a share that is smaller than a machine keeps no one from starting a job."""

import random
import unittest

from test_negotiate import Negotiate, account, jobs, machine, static


def machines(*sizes):
    return [slot for number, cpus in enumerate(sizes) for slot in machine(cpus, name=f"m{number}")]


def of_group(count, submitter, more=""):
    return jobs(count, "u", f'AccountingGroup = "{submitter}"; {more}')


class WholeSlots(Negotiate):
    def run_on(self, *arguments, options=(), **named):
        return super().run_on(*arguments, options=[*options, "--whole-slots"], **named)

    def test_a_hard_quota_below_every_machine(self):
        running = ['Name = "slot1_1@m0"; DynamicSlot = true; Cpus = 1; RemoteUser = "u"; AccountingGroup = "small.ana"']
        result = self.cycle(machines(15, 16, 16, 16) + running, of_group(8, "small.ben"),
                            "GROUP_NAMES = small\nGROUP_QUOTA_small = 12")
        self.assert_starts(result, {"small.ben": 1})
        self.assert_waits(result, ("group-cap", "small", 16, 12, 16))

    def test_no_group_rounds_up_to_the_machine_that_a_later_one_needs(self):
        config = "GROUP_NAMES = cms, atlas, ligo\nGROUP_ACCEPT_SURPLUS = true\n" + "".join(
            f"GROUP_QUOTA_DYNAMIC_{group} = {part}\n" for group, part in (("cms", 0.5), ("atlas", 0.3), ("ligo", 0.2)))
        queue = of_group(30, "cms.prod") + of_group(150, "cms.ana") + of_group(200, "atlas.a") + of_group(50, "ligo.l")
        self.assert_starts(self.cycle(machines(16, 16, 16, 16), queue, config),
                           {"cms.prod": 1, "cms.ana": 1, "atlas.a": 1, "ligo.l": 1})

    def test_the_machine_that_no_other_group_wants_is_not_left_idle(self):
        config = "GROUP_NAMES = a\nGROUP_QUOTA_a = 20\nGROUP_ACCEPT_SURPLUS = true"
        self.assert_starts(self.cycle(machines(16, 16), of_group(20, "a.ana"), config), {"a.ana": 2})

    def test_a_ceiling_is_passed_by_one_match_only(self):
        for slots in machines(16, 16, 16), static(3, "Cpus = 16"):
            for ceiling, started in (0, {}), (4, {"ana": 1}), (16, {"ana": 1}), (17, {"ana": 2}):
                with self.subTest(slots[0], ceiling=ceiling):
                    result = self.cycle(slots, jobs(9, "ana"), "", account("ana", 500, f"Ceiling = {ceiling}"))
                    self.assert_starts(result, started)
                    self.assertEqual({job["reason"] for job in result["unmatched"]}, {"ceiling"})
                    self.assertEqual("never" in result["unmatched"][0]["detail"], ceiling == 0)

    def test_the_cap_of_a_parent(self):
        config = "GROUP_NAMES = a, a.b\nGROUP_QUOTA_a = 6\nGROUP_QUOTA_a.b = 2\nGROUP_ACCEPT_SURPLUS_a.b = true"
        self.assert_starts(self.cycle(machines(16, 16), of_group(9, "a.b.ana"), config), {"a.b.ana": 1})

    def test_each_group_starts_where_the_quotas_leave_it_a_machine(self):
        for seed in range(15):
            dice = random.Random(seed)
            size = dice.choice([8, 16, 64])
            quotas = {f"g{number}": dice.randint(1, 3 * size) for number in range(dice.randint(2, 5))}
            config = f"GROUP_NAMES = {', '.join(quotas)}\nNEGOTIATOR_CONSIDER_PREEMPTION = {dice.random() < 0.5}\n"
            config += "".join(f"GROUP_QUOTA_{group} = {quota}\n" for group, quota in quotas.items())
            due = {f"{group}.u": max(1, quota // size) for group, quota in quotas.items()}
            queue = [job for submitter in due for job in of_group(3 * size, submitter)]
            with self.subTest(seed=seed):
                self.assert_starts(self.cycle(machines(*[size] * sum(due.values())), queue, config), due)

    def test_the_two_modes_exclude_each_other(self):
        self.assertIn("not both", self.run_on(machine(1), jobs(1, "ana"), options=["--cut-slots"], status=2).stderr)


if __name__ == "__main__":
    unittest.main()
