"""Jobs start, and limits and rules hold, among HTCondor's real daemons at their default timers."""

import os
import signal
import time
import unittest
from collections import Counter

from harness import SOURCE
from real_pool import USER, RealPool, eventually

EXACT = (SOURCE / "htcondor/99-haggle-exact.conf").read_text()
TWO_SLOTS = "NUM_SLOTS_TYPE_1 = 2\nSLOT_TYPE_1 = 1/2\nSLOT_TYPE_1_PARTITIONABLE = true\n"
QUICK = "NEGOTIATOR_INTERVAL = 1\nNEGOTIATOR_MIN_INTERVAL = 1\nNEGOTIATOR_CYCLE_DELAY = 1\nSCHEDD_INTERVAL = 2\n"
LONG = 600


class MatchTest(unittest.TestCase):
    settings = ""
    control = False

    @classmethod
    def setUpClass(cls):
        cls.pool = RealPool(cls.settings + (QUICK if cls.control else ""), default_timers=True, control=cls.control)
        cls.addClassCleanup(cls.pool.close)
        cls.pool.boot()

    def tearDown(self):
        # unittest shows this only for a test that fails.
        print(self.pool.log()[-1500:], self.queue("true", "ClusterId", "JobStatus", "LastRejMatchReason")[:30])
        self.pool.remove_all_jobs()
        self.pool.await_free_slots()

    def queue(self, constraint, *names):
        return self.pool.run("condor_q", "-allusers", "-constraint", constraint, "-af", *names).splitlines()

    def slots_of(self, cluster):
        """Such as "slot2" for each job that runs."""
        hosts = self.queue(f"ClusterId == {cluster} && JobStatus == 2", "RemoteHost")
        return sorted(host.partition("@")[0].partition("_")[0] for host in hosts)

    def await_running(self, cluster, count):
        eventually(lambda: len(self.slots_of(cluster)) >= count, f"{count} jobs of cluster {cluster} to run")

    def await_reason(self, cluster, pattern):
        waiting = f'ClusterId == {cluster} && JobStatus == 1 && regexp("{pattern}", LastRejMatchReason)'
        eventually(lambda: self.queue(waiting, "ProcId"), f"cluster {cluster} to wait for {pattern}")

    def assert_runs(self, cluster, count):
        """That many, and no more once the startd's ads have come."""
        self.await_running(cluster, count)
        time.sleep(3)
        self.assertEqual(len(self.slots_of(cluster)), count)


class Faults(MatchTest):
    settings = f"""
NUM_CPUS = 2
ALLOW_PSLOT_PREEMPTION = true
PREEMPTION_REQUIREMENTS = TARGET.Vip =?= true && RemoteUserPrio > SubmitterUserPrio
Licensed = TARGET.Project =?= "x"
STARTD_ATTRS = Licensed
START = TARGET.User == "{USER.pw_name}@example.org"
"""

    def test_preempting_within_a_partitionable_slot_starts_the_job(self):
        self.await_running(self.pool.submit(2, "a", seconds=LONG), 2)
        self.pool.run("condor_userprio", "-setfactor", "b@example.org", 1)
        large = self.pool.submit(1, "b", "+Vip = true", "request_cpus = 2", seconds=LONG)
        self.await_running(large, 1)
        self.assertEqual(self.pool.log("MatchLog").count(f"Matched {large}.0 "), 1)

    def test_a_job_that_reads_itself_through_a_slots_attribute_starts(self):
        self.pool.await_completion(self.pool.submit(1, "a", "requirements = TARGET.Licensed", '+Project = "x"'), 1)
        self.assertRegex(self.pool.log("MatchLog"), r"^\d\d/\d\d/\d\d \d\d:\d\d:\d\d +Matched ")


class FaultsUnderHTCondor(Faults):
    control = True


class Names(MatchTest):
    settings = f"""
ACCOUNTING_DOMAIN = accounts.org
START = TARGET.User == "{USER.pw_name}@example.org"
"""

    def test_a_job_keeps_its_user_under_another_accounting_domain(self):
        self.pool.await_completion(self.pool.submit(1, "a"), 1)


class NamesUnderHTCondor(Names):
    control = True


class Batch(MatchTest):
    settings = TWO_SLOTS + "NUM_CPUS = 4\nNEGOTIATOR_OPTIMIZE_BATCH = true\n"

    def test_jobs_that_run_anywhere_make_way(self):
        eventually(lambda: len(self.pool.run("condor_status", "-af", "Name").split()) == 2, "both slots")
        negotiator = self.pool.pid_of("haggle")
        os.kill(negotiator, signal.SIGSTOP)
        anywhere = self.pool.submit(2, "ana", seconds=LONG)
        bound = self.pool.submit(2, "ana", "requirements = TARGET.SlotID == 1", seconds=LONG)
        os.kill(negotiator, signal.SIGCONT)
        self.await_running(bound, 2)
        self.await_running(anywhere, 2)
        self.assertEqual(self.slots_of(anywhere), ["slot2", "slot2"])


class Scarcity(MatchTest):
    settings = "if defined use POLICY:Scarce_Last\nuse POLICY : Scarce_Last\nendif\n"

    def test_rank_has_the_demand_that_the_negotiator_has_learned(self):
        cluster = self.pool.submit(1, "ana")
        self.pool.await_completion(cluster, 1)
        self.pool.remove_all_jobs()
        self.assertRegex(self.pool.run("haggle", "rank", "--pool", self.pool.address),
                         rf"for these jobs:\n.*\n.* {cluster}\.0 +ana@")
        self.assertNotIn("demand", self.pool.run("condor_userprio", "-allusers", "-modular", "-long"))


class DropIn(MatchTest):
    settings = TWO_SLOTS + """
NUM_CPUS = 16
GROUP_NAMES = small, mid
GROUP_QUOTA_small = 3
GROUP_QUOTA_mid = 10
DB_LIMIT = 2
"""

    def test_a_submitter_with_two_ats_keeps_to_its_ceiling(self):
        self.pool.run("condor_userprio", "-setceiling", "al@lab@example.org", 2)
        cluster = self.pool.submit(6, "al@lab", seconds=LONG)
        self.assert_runs(cluster, 2)
        # The schedd is asked in another way once it has advertised the submitter.
        self.pool.run("condor_reconfig", "-daemon", "schedd")
        eventually(lambda: "al@lab@" in self.pool.run("condor_status", "-submitters", "-af", "Name"), "its ad")
        self.pool.run("condor_reschedule")
        self.assert_runs(cluster, 2)
        self.pool.run("condor_userprio", "-setceiling", "al@lab@example.org", 5)
        self.assert_runs(cluster, 5)

    def test_a_concurrency_limit_holds(self):
        self.assert_runs(self.pool.submit(6, "ana", "concurrency_limits = db", seconds=LONG), 2)

    def test_jobs_start_behind_many_that_cannot_and_for_a_new_submitter(self):
        self.await_reason(self.pool.submit(45, "ana", "requirements = false"), "no match")
        for name in "ana", "newcomer":
            self.pool.await_completion(self.pool.submit(2, name), 2)

    def test_a_new_submitters_jobs_go_on_starting_after_its_first_has_left(self):
        self.await_reason(self.pool.submit(1, "ana", "requirements = false"), "no match")
        self.pool.run("condor_userprio", "-setceiling", "late@example.org", 1)
        cluster = self.pool.submit(3, "late", seconds=LONG)
        for proc in range(3):
            eventually(lambda: self.queue(f"ClusterId == {cluster} && JobStatus == 2", "ProcId") == [str(proc)])
            self.pool.run("condor_rm", f"{cluster}.{proc}")

    def test_two_submitters_share_a_machine_and_reuse_their_claims(self):
        negotiator = self.pool.pid_of("haggle")
        os.kill(negotiator, signal.SIGSTOP)
        clusters = [self.pool.submit(24, name, "requirements = TARGET.SlotID == 1", seconds=1) for name in "uv"]
        os.kill(negotiator, signal.SIGCONT)
        for cluster in clusters:
            self.pool.await_completion(cluster, 24)
        self.assertLess(sum(self.pool.log("MatchLog").count(f"Matched {cluster}.") for cluster in clusters), 24)


class Restarts(MatchTest):
    settings = DropIn.settings

    def tearDown(self):
        print(self.pool.log()[-3000:])

    def test_quotas_hold_to_the_core_across_restarts(self):
        self.await_running(self.pool.submit(1, "small.ana", seconds=LONG), 1)
        mid, small = (self.pool.submit(12, name, seconds=LONG) for name in ("mid.cy", "small.ben"))
        self.await_running(small, 2)
        self.assert_runs(mid, 10)
        other = self.pool.submit(3, "dee", seconds=LONG)
        for programs in ["condor_collector"], ["condor_collector", "haggle"]:
            self.assert_runs(other, 3)
            for program in programs:
                self.pool.kill_and_await(program)
            eventually(lambda: self.pool.run("condor_reconfig", "-daemon", "schedd")
                       and self.pool.run("condor_status", "-submitters"), "the schedd to advertise again")
            # The collector then hears of the cores that come free, and not of the claimed ones.
            for proc in range(3):
                self.pool.run("condor_rm", f"{other}.{proc}")
                time.sleep(2)
            other = self.pool.submit(3, "dee", seconds=LONG)
            self.assert_runs(other, 3)
            self.assertEqual([len(self.slots_of(cluster)) for cluster in (mid, small)], [10, 2])


class LostAds(MatchTest):
    """The collector takes no ad of a dynamic slot, as in the moments after it restarts."""

    settings = "COLLECTOR_REQUIREMENTS = DynamicSlot =!= true\nGROUP_NAMES = g\nGROUP_QUOTA_g = 2\nDB_LIMIT = 1\n"

    def test_their_claims_count_until_they_end(self):
        capped = self.pool.submit(6, "g.ana", seconds=LONG)
        self.await_running(capped, 2)
        limited = self.pool.submit(3, "ben", "concurrency_limits = db", seconds=LONG)
        self.await_running(limited, 1)
        # Only once the machine is open again can this one start.
        self.assert_runs(self.pool.submit(1, "cy", seconds=LONG), 1)
        self.assertEqual([len(self.slots_of(cluster)) for cluster in (capped, limited)], [2, 1])
        self.pool.run("condor_rm", "-all")
        self.assert_runs(self.pool.submit(3, "g.dee", seconds=LONG), 2)


class ConsumptionPolicyAlone(MatchTest):
    settings = "CONSUMPTION_POLICY = true\nGROUP_NAMES = small\nGROUP_QUOTA_small = 5\n"

    def test_the_schedd_takes_no_leftovers_past_a_quota(self):
        self.assert_runs(self.pool.submit(8, "small.ana", seconds=LONG), 5)


class SharedQuotas(MatchTest):
    settings = """
NUM_CPUS = 12
NUM_SLOTS_TYPE_1 = 3
SLOT_TYPE_1 = 1/3
SLOT_TYPE_1_PARTITIONABLE = true
GROUP_NAMES = cms, atlas, ligo
GROUP_QUOTA_DYNAMIC_cms = 0.5
GROUP_QUOTA_DYNAMIC_atlas = 0.25
GROUP_QUOTA_DYNAMIC_ligo = 0.25
GROUP_ACCEPT_SURPLUS = true
NEGOTIATOR_ACCOUNTS_FILE = $(POOL)/run/accounts
"""

    def test_groups_get_shares_that_are_not_whole_machines_and_nothing_while_the_accounts_cannot_be_saved(self):
        folder = self.pool.folder / "run"
        folder.chmod(0o500)
        clusters = [self.pool.submit(12, f"{group}.ana", seconds=LONG) for group in ("cms", "atlas", "ligo")]
        eventually(lambda: "no match goes out" in self.pool.log(), "the save to fail")
        eventually(lambda: self.pool.run("condor_status", "-negotiator", "-af", "LastNegotiationCycleNumIdleJobs0")
                   == "36\n", "all the jobs to be seen")
        self.assertEqual(self.queue("JobStatus != 1", "ProcId"), [])
        folder.chmod(0o700)
        for cluster, share in zip(clusters, (6, 3, 3)):
            self.await_running(cluster, share)


class Flocking(MatchTest):
    settings = "NUM_CPUS = 2\n"

    def test_what_the_home_pool_cannot_run_goes_to_the_next_and_nothing_else(self):
        other = RealPool(self.settings, default_timers=True)
        self.addCleanup(other.close)
        other.boot()
        self.pool.write("config.d/70-flock", f"FLOCK_TO = {other.address}\nMIN_FLOCK_LEVEL = 0\n")
        self.pool.run("condor_reconfig", "-daemon", "schedd")
        self.pool.await_completion(self.pool.submit(1, "ana"), 1)
        self.assertNotIn("Increasing flock level", self.pool.log("SchedLog"))
        self.await_running(self.pool.submit(4, "ana", seconds=LONG), 4)
        self.assertIn("Matched 2.", other.log("MatchLog"))


class UnusedMatch(MatchTest):
    settings = "NUM_CPUS = 4\nNUM_SLOTS_TYPE_1 = 4\nSLOT_TYPE_1 = cpus=1\nSLOT_TYPE_1_PARTITIONABLE = false\n"

    def test_a_slot_whose_match_was_dropped_is_matched_again(self):
        """The schedd cannot expand the first job's arguments, and so drops its match before the startd hears."""
        self.await_running(self.pool.submit(3, "a", seconds=LONG), 3)
        dropped = self.pool.submit(1, "b", seconds="$$(NoSuchAttribute)")
        eventually(lambda: self.queue(f"ClusterId == {dropped} && JobStatus == 5", "ProcId"), "the match to be dropped")
        self.await_running(self.pool.submit(1, "c", seconds=LONG), 1)


class UnusedMatchUnderHTCondor(UnusedMatch):
    control = True


class Reservations(MatchTest):
    settings = "RESERVATION_DELAY = 0\nCLAIM_WORKLIFE = 2\n"

    def test_a_large_job_gets_cores_that_small_ones_would_keep_and_evicts_none(self):
        small = self.pool.submit(200, "narrow", seconds="$RANDOM_INTEGER(2,5)")
        self.await_running(small, 8)
        self.await_running(self.pool.submit(1, "wide", "request_cpus = 4", seconds=LONG), 1)
        # Each of these ends before the next can start, and the schedd's list then begins with a job that has left.
        self.pool.await_completion(self.pool.submit(3, "medium", "request_cpus = 3", seconds=1), 3)
        self.assertGreater(len(self.queue(f"ClusterId == {small} && JobStatus == 1", "ProcId")), 50)
        self.assertNotIn("evicted", (self.pool.folder / f"jobs.{small}.log").read_text())


class ExactReservations(Reservations):
    settings = EXACT + "CLAIM_WORKLIFE = 2\n"


class ExactRules(MatchTest):
    settings = EXACT + TWO_SLOTS + """
NUM_CPUS = 12
AFFINITY_KEYS = SlotID
MaxJobs = 4
STARTD_ATTRS = MaxJobs
"""

    def test_max_jobs(self):
        cluster = self.pool.submit(12, "ana", seconds=LONG)
        self.assert_runs(cluster, 8)
        self.assertEqual(Counter(self.slots_of(cluster)), {"slot1": 4, "slot2": 4})

    def test_anti_affinity_keeps_jobs_apart_also_on_claims_that_could_be_reused(self):
        apart = ["+AntiAffinity = TARGET.ClusterId == MY.ClusterId", '+AntiAffinityKey = "SlotID"']
        cluster = self.pool.submit(4, "ana", *apart, seconds=LONG)
        self.pool.await_completion(self.pool.submit(4, "ana", seconds=1), 4)
        self.assert_runs(cluster, 2)
        self.assertEqual(self.slots_of(cluster), ["slot1", "slot2"])

    def test_a_running_jobs_anti_affinity_keeps_out_later_ones_after_a_restart(self):
        shy = self.pool.submit(1, "ana", '+AntiAffinity = TARGET.Noisy =?= true', '+AntiAffinityKey = "SlotID"',
                               seconds=LONG)
        self.await_running(shy, 1)
        self.pool.kill_and_await("haggle")
        noisy = self.pool.submit(6, "ben", "+Noisy = true", seconds=LONG)
        self.assert_runs(noisy, 4)
        self.assertNotIn(self.slots_of(shy)[0], self.slots_of(noisy))

    def test_affinity_waits_for_its_peer_and_goes_beside_it(self):
        beside = ['+Affinity = TARGET.App == "db"', '+AffinityKey = "SlotID"']
        early = self.pool.submit(1, "ana", *beside, seconds=LONG)
        self.await_reason(early, "Affinity")
        self.pool.submit(1, "ben", '+App = "db"', "requirements = TARGET.SlotID == 2", seconds=LONG)
        self.await_running(early, 1)
        late = self.pool.submit(2, "cy", *beside, seconds=LONG)
        self.await_running(late, 2)
        self.assertEqual(self.slots_of(early) + self.slots_of(late), ["slot2"] * 3)

    def test_a_gang_starts_whole_or_not_at_all(self):
        others = self.pool.submit(3, "ben", seconds=LONG)
        self.await_running(others, 3)
        gang = self.pool.submit(6, "ana", '+GangName = "g"', "+GangSize = 6", seconds=LONG)
        self.await_reason(gang, "gang")
        self.assert_runs(gang, 0)
        self.pool.run("condor_rm", others)
        self.await_running(gang, 6)
        self.pool.run("condor_vacate_job", "-fast", f"{gang}.0")
        eventually(lambda: self.queue(f"ClusterId == {gang} && NumShadowStarts == 2", "ProcId"), "a member to rejoin")


class ExactStartLimit(MatchTest):
    settings = EXACT + """
START_LIMIT_NAMES = nfs
START_LIMIT_nfs_CONSTRAINT = MY.ReadsNfs
START_LIMIT_nfs_COUNT = 3
START_LIMIT_nfs_WINDOW = 3600
"""

    def test_short_jobs_do_not_pass_it_on_reused_claims(self):
        limited = self.pool.submit(8, "ana", "+ReadsNfs = true")
        self.pool.await_completion(self.pool.submit(8, "ana"), 8)
        self.pool.await_completion(limited, 3)
        self.assert_runs(limited, 0)
        self.assertEqual(len(self.queue(f"ClusterId == {limited} && JobStatus == 1", "ProcId")), 5)


if __name__ == "__main__":
    unittest.main(buffer=True, verbosity=2)
