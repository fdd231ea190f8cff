"""Attributes that the negotiator of HTCondor 25.14 reads and writes, with that negotiator as the control."""

import unittest

from real_pool import RealPool, eventually, peer_version

SETTINGS = """
NUM_CPUS = 2
NUM_SLOTS = 2
NUM_SLOTS_TYPE_1 = 2
SLOT_TYPE_1 = cpus=1
SLOT_TYPE_1_PARTITIONABLE = false
START = TARGET.Colour =!= "red" && TARGET.GPUsUsage =!= -1 && TARGET.Slot2_Colour =!= "red"
CLAIM_WORKLIFE = 0
NEGOTIATOR_MIN_INTERVAL = 1
NEGOTIATOR_CONSIDER_PREEMPTION = true
PREEMPTION_REQUIREMENTS = RemoteUserFloor =?= 0 && TARGET.Urgent =?= true
SCHEDD_ATTRS = SkipMatchmaking
SkipMatchmaking = Name =?= "skipped@example.org"
"""


class UnderHaggle(unittest.TestCase):
    control = False

    @classmethod
    def setUpClass(cls):
        cls.pool = RealPool(SETTINGS, control=cls.control)
        cls.addClassCleanup(cls.pool.close)
        cls.pool.boot()

    def submit(self, count, account, *commands):
        cluster = self.pool.submit(count, account, *commands, seconds=600)
        self.addCleanup(self.remove, cluster)
        return cluster

    def remove(self, cluster):
        self.pool.run("condor_rm", cluster)
        eventually(lambda: not self.jobs(cluster, "ProcId"), "the jobs to leave")

    def jobs(self, cluster, name):
        return sorted(self.pool.run("condor_q", "-allusers", cluster, "-af", name).split())

    def await_statuses(self, cluster, *statuses):
        eventually(lambda: self.jobs(cluster, "JobStatus") == list(statuses), f"cluster {cluster} to be {statuses}")

    def test_a_submitter_with_skip_matchmaking_gets_nothing(self):
        skipped = self.submit(1, "skipped")
        eventually(lambda: "skipped@" in self.pool.run("condor_status", "-submitters", "-af", "Name"))
        self.pool.await_completion(self.pool.submit(1, "other"), 1)
        self.assertEqual(self.jobs(skipped, "NumJobMatches") + self.jobs(skipped, "JobStatus"), ["undefined", "1"])

    def test_remote_user_floor_can_protect_a_job(self):
        self.pool.run("condor_userprio", "-setfloor", "ann@example.org", 1)
        self.pool.run("condor_userprio", "-setfactor", "bob@example.org", 1)
        protected, unprotected = self.submit(1, "ann"), self.submit(1, "cy")
        self.await_statuses(protected, "2")
        self.await_statuses(unprotected, "2")
        urgent = self.submit(2, "bob", "+Urgent = true")
        self.await_statuses(urgent, "1", "2")
        eventually(lambda: "".join(self.jobs(urgent, "LastRejMatchReason")).replace("undefined", ""), "a rejection")
        self.assertEqual([self.jobs(cluster, "JobStatus") for cluster in (protected, unprotected, urgent)],
                         [["2"], ["1"], ["1", "2"]])

    def test_usage_and_other_slots_attributes_are_not_significant(self):
        cluster = self.submit(1, "dee", '+Colour = "red"')
        eventually(lambda: "colour" in "".join(self.jobs(cluster, "AutoClusterAttrs")).lower(), "a negotiation")
        self.assertNotRegex("".join(self.jobs(cluster, "AutoClusterAttrs")), "(?i)GPUsUsage|Slot2_")

    def test_the_negotiators_ad_has_the_phases_and_who_is_at_a_share_limit(self):
        def shown(*names):
            return self.pool.run("condor_status", "-negotiator", "-af",
                                 *(f"LastNegotiationCycle{name}0" for name in names))

        if self.control:
            self.skipTest("HTCondor's ad does not show this for a ceiling")
        self.pool.run("condor_userprio", "-setceiling", "fay@example.org", 1)
        self.await_statuses(self.submit(2, "fay"), "1", "2")
        eventually(lambda: shown("SubmittersShareLimit") == "fay@example.org\n", "fay to be at her limit")
        *phases, whole = map(float, shown(*(f"Phase{phase}Duration" for phase in range(1, 5)), "Duration").split())
        self.assertGreaterEqual(min(phases), 0)
        self.assertLessEqual(max(phases), whole)

    def test_a_match_is_written_into_an_offline_slots_ad(self):
        slot = self.pool.run("condor_status", "-long", "-constraint", "SlotID == 2").strip()
        for number in 1, 2:
            changes = f'Name = "slot{number}@asleep"\nSlotID = {number}\nOffline = true\n'
            changes += f"Requirements = TARGET.Wakes =?= {number}\n"
            self.pool.run("condor_advertise", "UPDATE_STARTD_AD", self.pool.write("offline.ad", f"{slot}\n{changes}"))
        cluster = self.submit(3, "eve", "requirements = TARGET.Offline =?= true", "+Wakes = 2")

        def shown(number, *expressions):
            return self.pool.run("condor_status", "-constraint", f'Name == "slot{number}@asleep"', "-af",
                                 *expressions).split()

        eventually(lambda: shown(1, "slot2_MachineLastMatchTime > 0", "MachineLastMatchTime") == ["true", "undefined"])
        schedd = self.pool.run("condor_status", "-submitters", "-af", "ScheddIpAddr").split()[0]
        self.assertEqual(shown(2, "MachineLastMatchTime > 0", "MachineMatchCount", "size(OfflineMatches)", *[
            f"OfflineMatches[0].{name}" for name in ("RequestCount", "AutoclusterID", "Scheduler")]),
            ["true", "3", "1", "3", self.jobs(cluster, "AutoClusterId")[0], schedd])
        self.assertEqual(self.jobs(cluster, "JobStatus"), ["1"] * 3)


@unittest.skipIf(peer_version() < (25, 14), "the negotiator of this release lacks them")
class UnderHTCondor(UnderHaggle):
    control = True


if __name__ == "__main__":
    unittest.main(verbosity=2)
