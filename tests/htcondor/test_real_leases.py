"""Leases on factors, ceilings and floors, set with the condor_userprio of HTCondor 25.14."""

import time
import unittest

from clock import YEAR, Clock
from real_pool import USER, RealPool, eventually, peer_version

LEASES = [("factor", "PriorityFactor", 40, 2), ("ceiling", "Ceiling", 9, 1), ("floor", "Floor", 3, 7)]


@unittest.skipIf(peer_version() < (25, 14), "this release has no leases")
class LeaseTest(unittest.TestCase):
    def setUp(self):
        self.pool = RealPool(f"CONDOR_IDS = {USER.pw_uid}.{USER.pw_gid}\nUSE_SHARED_PORT = false\n"
                             "SEC_USE_FAMILY_SESSION = false\nNEGOTIATOR_MIN_INTERVAL = 1\n")
        self.addCleanup(self.pool.close)
        self.pool.start("condor_collector", "-f", "-p", self.pool.address.split(":")[1])
        eventually(lambda: "command socket" in self.pool.log("CollectorLog"))
        self.negotiator = None

    def switch_to(self, program, **knobs):
        if self.negotiator:
            self.stop()
        self.negotiator = self.pool.start(program, "htcondor" if program == "haggle" else "-f", **knobs)
        eventually(lambda: self.userprio("-negotiator", "-allusers") or True, "the negotiator")

    def stop(self):
        self.negotiator.terminate()
        self.negotiator.wait()
        self.negotiator = None

    def userprio(self, *arguments, **options):
        return self.pool.run("condor_userprio", *arguments, **options)

    def shown(self, name, figure, source=("-negotiator",)):
        """The figure, the end of its lease, and what comes back then."""
        text = self.userprio(*source, "-allusers", "-constraint", f'Name == "{name}"', "-af", figure,
                             figure + "LeaseExpiration", figure + "PreLeaseValue")
        return [None if word == "undefined" else float(word) for word in text.split()]

    def lease_all(self, name, seconds):
        for noun, figure, usual, leased in LEASES:
            self.userprio("-set" + noun, name, usual)
            eventually(lambda: self.shown(name, figure)[:1] == [usual])
            self.userprio("-set" + noun, name, leased, "-duration", seconds)

    def figures(self, name, *source):
        return [self.shown(name, figure, *source)[:1] for _, figure, _, _ in LEASES]

    def await_ends(self, name, *source):
        eventually(lambda: self.figures(name, *source) == [[usual] for _, _, usual, _ in LEASES], "the leases to end")


class Commands(LeaseTest):
    def check_commands(self):
        began = int(time.time())
        self.lease_all("ann@example.org", 1000)
        for noun, figure, usual, leased in LEASES:
            value, end, prior = self.shown("ann@example.org", figure)
            self.assertEqual((value, prior), (leased, usual))
            self.assertTrue(began + 999 <= end <= time.time() + 1001, end)
            self.assertIn("already in effect",
                          self.userprio("-set" + noun, "ann@example.org", 5, "-duration", 5, fails=True))
            self.userprio("-set" + noun, "ann@example.org", 6)
            eventually(lambda: self.shown("ann@example.org", figure) == [6, end, usual])
            self.assertIn("Cancelled", self.userprio(f"-cancel{noun}lease", "ann@example.org"))
            self.assertEqual(self.shown("ann@example.org", figure), [usual, 0, usual])
            for name in "ann@example.org", "nobody@example.org":
                self.assertRegex(self.userprio(f"-cancel{noun}lease", name, fails=True), "no .*in effect")
        self.userprio("-setceiling", "new@example.org", 4, "-duration", 1)
        self.lease_all("bob@example.org", 1)
        self.await_ends("bob@example.org")
        self.assertEqual(self.shown("new@example.org", "Ceiling"), [-1, 0, -1])

    def test_under_htcondor(self):
        self.switch_to("condor_negotiator")
        self.check_commands()

    def test_under_haggle(self):
        self.switch_to("haggle", NEGOTIATOR_INTERVAL=3600)
        self.check_commands()
        self.await_ends("bob@example.org", ())
        self.assertIn("The lease on the floor of bob@example.org has ended", self.pool.log())

    def test_only_an_administrator_leases(self):
        self.switch_to("haggle", ALLOW_ADMINISTRATOR="someone@elsewhere")
        for noun, figure, _, leased in LEASES:
            self.userprio("-set" + noun, "ann@example.org", leased, "-duration", 9, fails=True)
            self.assertEqual(self.shown("ann@example.org", figure), [])


class Keeping(LeaseTest):
    def test_leases_survive_the_way_there_a_restart_and_the_way_back(self):
        self.switch_to("condor_negotiator")
        self.lease_all("ann@example.org", 1000)
        before = [self.shown("ann@example.org", figure) for _, figure, _, _ in LEASES]
        self.userprio("-setceiling", "bob@example.org", 1, "-duration", 3)
        for program in "haggle", "haggle", "condor_negotiator":
            if program != "haggle":
                eventually(lambda: self.shown("bob@example.org", "Ceiling")[0] == -1, "the imported lease to end")
                self.lease_all("cy@example.org", 3)
                self.stop()
                self.pool.run("haggle", "htcondor", "--export-accounts", "spool/Accountantnew.log")
            self.switch_to(program)
            self.assertEqual([self.shown("ann@example.org", figure) for _, figure, _, _ in LEASES], before)
        self.await_ends("cy@example.org")

    def test_setting_the_clock_neither_ends_a_lease_nor_prolongs_it(self):
        clock = Clock(self.pool.folder)
        self.pool.own(clock.library)
        plain, self.pool.environment = self.pool.environment, clock.applied_to(self.pool.environment)
        self.negotiator = self.pool.start("haggle", "htcondor")
        self.pool.environment = plain
        eventually(lambda: self.userprio("-setceiling", "ann@example.org", 1, "-duration", 1000))
        end = self.shown("ann@example.org", "Ceiling")[1]
        for shift in YEAR, -YEAR:
            self.lease_all(f"bob{shift}@example.org", 4)
            clock.set(shift)
            eventually(lambda: abs(self.shown("ann@example.org", "Ceiling")[1] - end - shift) < 5, "the lease to move")
            self.await_ends(f"bob{shift}@example.org")
            self.assertEqual(self.shown("ann@example.org", "Ceiling")[0], 1)


if __name__ == "__main__":
    unittest.main(verbosity=2)
