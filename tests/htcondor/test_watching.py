"""How haggle htcondor follows a pool of the test's own: what it asks, what it grants, and what it counts meanwhile."""

import random
import re
import signal
import time
import unittest

import plain_cedar as cedar
from mock_pool import ANN, BOB, NegotiatorTest, partitionable, request
from plain_cedar import text
from real_pool import eventually

NEW, CURBING = "25.0.1", "25.14.1"


def claimed(user, **more):
    return {"State": '"Claimed"', "RemoteUser": f'"{user}"', "EnteredCurrentState": 1} | more


def stops_below(slot):
    """The free cores at which the schedd is told to leave the leftovers."""
    bound = re.search(r"Cpus < (\d+)", slot.get("RestrictToAuthenticatedIdentity", ""))
    return int(bound[1]) if bound else 0


class Leftovers(NegotiatorTest):
    def test_a_submitter_with_no_limit_and_no_rival_gets_the_machine_as_under_htcondor(self):
        self.add_slot("p", **partitionable(8))
        schedd = self.add_schedd({ANN: [request(1, 3, RequestCpus=2)]})
        self.start()
        self.assertEqual(stops_below(self.matches(schedd, 1)[0][2]), 0)
        self.assertEqual(float(self.account(ANN)["WeightedResourcesUsed"]), 6)

    def test_a_rearranged_batch_leaves_the_schedd_no_choice_of_jobs(self):
        self.configure("NEGOTIATOR_OPTIMIZE_BATCH = true")
        for site in "east", "west":
            self.add_slot(site, Site=f'"{site}"', **partitionable(2))
        schedd = self.add_schedd({ANN: [request(1, 2), request(2, 2, Requirements='TARGET.Site == "east"')]})
        self.start()
        eventually(lambda: len(schedd.matches) >= 2, "a match on each slot")
        self.assertEqual([stops_below(offer) > 2 for _, _, offer in schedd.matches[:2]], [True, True])

    def test_a_quota_below_every_machine_is_granted_to_the_core(self):
        self.configure("GROUP_NAMES = small", "GROUP_QUOTA_small = 3")
        for name in "pq":
            self.add_slot(name, **partitionable(8))
        schedd = self.add_schedd({"small." + ANN: [request(1, 50)]})
        self.start()
        self.assertEqual(stops_below(self.matches(schedd, 1)[0][2]), 6)

    def test_two_submitters_share_a_machine_one_claim_id_after_the_other(self):
        slot = self.add_slot("slot1@m", **partitionable(8))
        schedd = self.add_schedd({name: [request(1, 50)] for name in (ANN, BOB)})
        self.start()
        ((first, _, offer),) = self.matches(schedd, 1)
        self.assertEqual((first, stops_below(offer)), (ANN, 5))
        for number in range(4):
            self.add_slot(f"slot1_{number}@m", DynamicSlot="true", **claimed(ANN))
        self.update(slot, "next", Cpus=4)
        self.assertEqual(self.matches(schedd, 2)[1][:2], (BOB, "next#SECRET"))

    def leftovers_beside(self, cpus, **waiting):
        machine = {"Machine": '"m"', "SlotID": 1}
        self.add_slot("slot1@m", TotalSlotCpus=16, **partitionable(2), **machine)
        self.add_slot("slot1_1@m", DynamicSlot="true", Cpus=cpus, **claimed(BOB), **machine)
        self.add_slot("slot1_2@m", DynamicSlot="true", Cpus=14 - cpus, **claimed(ANN), **machine)
        schedd = self.add_schedd({ANN: [request(1, 50)], BOB: [request(2, RequestCpus=8, **waiting)] * bool(waiting)})
        self.start()
        return stops_below(self.matches(schedd, 1)[0][2])

    def test_the_cores_of_a_larger_job_are_kept_for_its_submitters_next(self):
        self.assertGreater(self.leftovers_beside(8, Requirements="true"), 16)

    def test_the_cores_of_a_larger_job_are_anybodys_if_its_submitter_has_no_more(self):
        self.assertEqual(self.leftovers_beside(8), 0)

    def test_the_cores_of_a_job_that_is_no_larger_are_anybodys(self):
        self.assertEqual(self.leftovers_beside(1, Requirements="true"), 0)

    def test_a_consumption_policy_leaves_no_leftovers_and_ties_each_match_to_its_autocluster(self):
        self.add_slot("p", ids=8, ConsumptionCpus=1, ConsumptionMemory=1, ConsumptionDisk=1, **partitionable(8))
        schedd = self.add_schedd({ANN: [request(7, 3)]})
        self.start()
        offers = [offer for _, _, offer in self.matches(schedd, 3)]
        self.assertTrue(all(stops_below(offer) > 8 for offer in offers))
        self.assertEqual(["AutoClusterId" in offer["Requirements"] for offer in offers], [True] * 3)

    def test_a_match_for_jobs_that_have_no_autocluster_yet_is_tied_to_their_cluster(self):
        self.add_slot("p", ids=8, ConsumptionCpus=1, ConsumptionMemory=1, ConsumptionDisk=1, **partitionable(8))
        schedd = self.add_schedd({ANN: [request(7, 2, AutoClusterId="undefined")]})
        self.start()
        self.assertEqual([offer["Requirements"] for _, _, offer in self.matches(schedd, 2)],
                         ["TARGET.ClusterId =?= 7 && true"] * 2)

    def test_cores_bound_leftovers_only_where_they_are_the_weight(self):
        self.configure("GROUP_NAMES = g", "GROUP_QUOTA_g = 100")
        self.add_slot("p", SlotWeight="Memory / 128", **partitionable(8))
        capped = self.add_schedd({"g." + ANN: [request(1, 50)]})
        self.start()
        self.assertGreater(stops_below(self.matches(capped, 1)[0][2]), 8)

    def test_without_slot_weights_leftovers_are_still_the_schedds(self):
        self.configure("NEGOTIATOR_USE_SLOT_WEIGHTS = false")
        self.add_slot("p", **partitionable(8))
        schedd = self.add_schedd({ANN: [request(1, 50)]})
        self.start()
        self.assertEqual(stops_below(self.matches(schedd, 1)[0][2]), 0)

    def test_no_schedd_can_pass_a_cap_with_what_it_is_granted(self):
        """At worst it takes its largest job each time, and every other submitter's job there ends first."""
        for seed in range(12):
            with self.subTest(seed=seed):
                rng = random.Random(seed)
                cap, sizes = rng.randint(4, 40), rng.sample([1, 1, 2, 3, 4], 2)
                self.configure("GROUP_NAMES = g", f"GROUP_QUOTA_g = {cap}", f"NEGOTIATOR_ACCOUNTS_FILE = $(LOG)/{seed}")
                for ads in self.collector.slots, self.collector.secrets, self.collector.schedds:
                    ads.clear()
                for name in "abcd":
                    self.add_slot(name, TotalSlotCpus=16, **partitionable(rng.choice([16, 16, 15, 9, 4])))
                schedd = self.add_schedd({"g." + ANN: [request(1, rng.randint(1, 9), RequestCpus=sizes[0]),
                                                       request(2, 99, RequestCpus=sizes[1])]})
                self.start()
                eventually(lambda: schedd.matches)
                self.cycle()
                self.stop()
                most = 0
                for _, _, offer in schedd.matches:
                    first, stop = sizes[int(offer["_condor_RESOURCE_CLUSTER"]) - 1], stops_below(offer)
                    most += max(first, min(16, 16 - stop + max(sizes)))
                self.assertLessEqual(most, cap)


class InFlight(NegotiatorTest):
    def test_a_claim_counts_and_its_id_is_kept_back_across_a_restart(self):
        self.configure("DB_LIMIT = 1")
        slot = self.add_slot("a")
        schedd = self.add_schedd({ANN: [request(1, 2, ConcurrencyLimits='"db"')]}, drops=True)
        self.start()
        self.matches(schedd, 1)
        self.stop(signal.SIGKILL)
        self.add_slot("b")
        self.start()
        self.matches(schedd, 1)
        slot.update(LastHeardFrom=slot["LastHeardFrom"] + 1000)
        self.assertEqual([claim for _, claim, _ in self.matches(schedd, 2)], ["a#0#SECRET"] * 2)
        for path in self.folder.iterdir():
            self.assertNotIn("SECRET", path.read_text(), path)

    def test_the_schedd_says_whether_a_stale_ad_hides_a_claim(self):
        self.add_slot("a")
        schedd = self.add_schedd({ANN: [request(1, 5)]}, version=NEW)
        self.start()
        eventually(lambda: schedd.commands.count(cedar.QUERY_SLOTS) >= 2, "questions about the match")
        self.matches(schedd, 1)
        schedd.drops = True
        eventually(lambda: len(schedd.matches) > 1, "the slot to be matched again")

    def test_a_claim_counts_until_its_dynamic_slot_is_seen(self):
        self.configure("GROUP_NAMES = g", "GROUP_QUOTA_g = 1")
        slot = self.add_slot("slot1@m", ChildName="{}", **partitionable(8))
        schedd = self.add_schedd({"g." + ANN: [request(1, 5)]})
        self.start()
        self.matches(schedd, 1)
        asked = len(self.collector.got(cedar.QUERY_PRIVATE))
        self.update(slot, "next", Cpus=7, ChildName='{"slot1_1@m"}', NumDynamicSlots=1)
        eventually(lambda: len(self.collector.got(cedar.QUERY_PRIVATE)) > asked + 1)
        self.add_slot("slot1_1@m", DynamicSlot="true", **claimed("g." + ANN))
        self.matches(schedd, 1)
        # The parent's word is enough, though the collector still has the child.
        self.update(slot, Cpus=8, ChildName="{}", NumDynamicSlots=0)
        self.assertEqual(self.matches(schedd, 2)[1][1], "next#SECRET")

    def lose_the_ad_of_a_claim(self, *settings, **job):
        """The collector still has an earlier slot of that name, and never had that of an older claim."""
        self.configure(*settings)
        earlier = self.add_slot("slot1_1@m", DynamicSlot="true", **claimed("cy@example.org"))
        slot = self.add_slot("slot1@m", ChildName='{"slot1_1@m", "slot1_2@m"}', ChildEnteredCurrentState="{1, 1}",
                             NumDynamicSlots=2, TotalSlotCpus=8, **partitionable(6))
        schedd = self.add_schedd({"g." + ANN: [request(1, 5, **job)]})
        self.start()
        self.matches(schedd, 1)
        self.update(slot, "next", ChildEnteredCurrentState="{9, 1}")
        other = self.add_schedd({BOB: [request(2)]})
        self.assertEqual(self.matches(other, 1)[0][1], "next#SECRET")
        self.add_slot("free")
        self.matches(schedd, 1)
        return earlier, slot, schedd

    def test_a_claim_whose_ad_is_lost_counts_towards_a_quota_until_that_comes(self):
        child, _, schedd = self.lose_the_ad_of_a_claim("GROUP_NAMES = g", "GROUP_QUOTA_g = 1")
        self.update(child, **claimed("g." + ANN, EnteredCurrentState=9))
        self.matches(schedd, 1)
        self.assertEqual(float(self.account("g")["WeightedResourcesUsed"]), 1)

    def test_a_claim_whose_ad_is_lost_counts_towards_a_limit_until_it_ends(self):
        _, slot, schedd = self.lose_the_ad_of_a_claim("DB_LIMIT = 1", ConcurrencyLimits='"db"')
        self.update(slot, ChildName='{"slot1_2@m"}', ChildEnteredCurrentState="{1}", NumDynamicSlots=1)
        self.matches(schedd, 2)

    def test_a_claim_counts_once_and_the_pool_keeps_its_size_while_the_ads_of_the_claim_come(self):
        self.configure("GROUP_NAMES = g", "GROUP_QUOTA_DYNAMIC_g = 0.5")
        slot = self.add_slot("slot1@m", ChildName="{}", **partitionable(4))
        self.add_slot("elsewhere", Cpus=12, Requirements="false")
        schedd = self.add_schedd({"g." + ANN: [request(1, 4)]}, version=NEW)
        self.start()
        self.matches(schedd, 1)
        for count in range(1, 5):
            names = ", ".join(f'"slot1_{number}@m"' for number in range(count))
            asked = len(self.collector.got(cedar.QUERY_PRIVATE))
            self.add_slot(f"slot1_{count - 1}@m", DynamicSlot="true", **claimed("g." + ANN))
            self.update(slot, "next", Cpus=4 - count, ChildName=f"{{{names}}}", NumDynamicSlots=count)
            eventually(lambda: len(self.collector.got(cedar.QUERY_PRIVATE)) > asked + 1)
            self.cycle()
            group = self.account("g")
            self.assertEqual([float(group["WeightedResourcesUsed"]), float(group["EffectiveQuota"])], [4, 8], count)

    def test_leftovers_count_for_as_long_as_the_schedd_is_claiming_them(self):
        self.configure("GROUP_NAMES = g", "GROUP_QUOTA_g = 8")
        slot = self.add_slot("slot1@m", ChildName="{}", **partitionable(8))
        schedd = self.add_schedd({"g." + ANN: [request(1, 50)]}, version=NEW)
        self.start()
        ((_, _, offer),) = self.matches(schedd, 1)
        self.add_slot("slot1@n", **partitionable(64))
        self.add_slot("slot1_1@m", DynamicSlot="true", **claimed("g." + ANN))
        self.update(slot, "next", Cpus=7, ChildName='{"slot1_1@m"}', NumDynamicSlots=1)
        eventually(lambda: schedd.commands.count(cedar.QUERY_SLOTS) >= 2, "questions about the match")
        self.matches(schedd, 1)
        offer["Name"] = '"slot1_1@m"'
        eventually(lambda: len(schedd.matches) > 1, "the rest of the quota")

    def test_an_id_that_two_slots_show_goes_out_once(self):
        for name in "abc":
            self.add_slot(name)
        self.collector.secrets[1]["Capability"] = self.collector.secrets[0]["Capability"]
        schedd = self.add_schedd({ANN: [request(1, 2)]})
        self.start()
        self.assertEqual([claim for _, claim, _ in self.matches(schedd, 2)], ["a#0#SECRET", "c#0#SECRET"])

    def test_a_match_does_not_go_to_another_job_that_has_its_autoclusters_number(self):
        self.configure("GROUP_NAMES = g", "GROUP_QUOTA_g = 1")
        schedd = self.add_schedd({"g." + ANN: [request(1)]})
        self.start()
        eventually(lambda: schedd.rejections)
        schedd.requests["g." + ANN] = [request(9, AutoClusterId=1, RequestCpus=8)]
        self.add_slot("p", **partitionable(8))
        eventually(lambda: "|9.0|" in schedd.rejections[-1])
        self.matches(schedd, 0)

    def test_each_node_of_a_parallel_job_gets_its_own_slot(self):
        self.add_slot("large", Memory=9000)
        self.add_slot("small")
        nodes = [request(5, ProcId=proc, AutoClusterId=-1, JobUniverse=11, Requirements=f"TARGET.Memory {test} 5000")
                 for proc, test in enumerate("<>")]
        schedd = self.add_schedd({"DedicatedScheduler@ap": nodes})
        self.start()
        given = {offer["_condor_RESOURCE_PROC"]: text(offer, "Name") for _, _, offer in self.matches(schedd, 2)}
        self.assertEqual(given, {"0": "small", "1": "large"})
        self.assertEqual([offer["Requirements"] for _, _, offer in schedd.matches], ["true"] * 2)

    def test_a_match_whose_job_has_gone_is_not_sent(self):
        schedd = self.add_schedd({ANN: [request(1)], BOB: [request(2)]})
        self.start()
        eventually(lambda: len(schedd.rejections) == 2)
        schedd.requests[ANN] = []
        self.add_slot("a")
        self.assertEqual(self.matches(schedd, 1)[0][:2], (BOB, "a#0#SECRET"))

    def test_no_id_goes_out_unless_its_record_is_on_disk(self):
        (self.folder / "spool").mkdir()
        self.configure("SPOOL = $(LOG)/spool")
        schedd = self.add_schedd({ANN: [request(1)]})
        self.start()
        (self.folder / "spool").rename(self.folder / "away")
        self.add_slot("a")
        eventually(lambda: "no match goes out" in self.log.read_text())
        self.cycle()
        self.assertEqual(schedd.matches, [])
        (self.folder / "away").rename(self.folder / "spool")
        self.matches(schedd, 1)

    def test_a_preempting_claim_counts_for_its_submitter(self):
        self.start()
        self.ask(cedar.SET_CEILING, ANN, 1)
        self.add_slot("a", PreemptingUser=f'"{ANN}"', **claimed(BOB))
        self.add_slot("b")
        schedd = self.add_schedd({ANN: [request(1)]})
        eventually(lambda: schedd.rejections)
        self.assertRegex(schedd.rejections[-1], "submitter limit exceeded")
        self.matches(schedd, 0)

    def restart_the_collector(self, and_haggle):
        self.configure("GROUP_NAMES = g", "GROUP_QUOTA_g = 2", "DB_LIMIT = 1")
        busy = [self.add_slot("a", **claimed("g." + ANN)), self.add_slot("b", **claimed(BOB, ConcurrencyLimits='"db"'))]
        for name in "cde":
            self.add_slot(name)
        self.start()
        if and_haggle:
            self.stop(signal.SIGKILL)
        self.collector.started = int(time.time()) + 1
        del self.collector.slots[:2]
        if and_haggle:
            self.start()
        eventually(lambda: self.cycle() or self.collector.got(cedar.QUERY_COLLECTORS))
        schedd = self.add_schedd({"g." + ANN: [request(1, 5)], BOB: [request(2, ConcurrencyLimits='"db"')]})
        self.assertEqual(self.matches(schedd, 1)[0][0], "g." + ANN)
        for slot in busy:
            self.collector.slots.append(slot)
            self.update(slot)
        eventually(lambda: self.cycle() or "on 5 slots" in self.log.read_text().splitlines()[-1])
        self.matches(schedd, 1)
        for slot in busy:
            del slot["RemoteUser"]
            self.update(slot, State='"Unclaimed"')
        self.matches(schedd, 3)

    def test_what_a_restarted_collector_has_forgotten_still_counts(self):
        self.restart_the_collector(and_haggle=False)

    def test_so_it_does_when_both_restart(self):
        self.restart_the_collector(and_haggle=True)

    def test_unseen_usage_ends_with_the_jobs_that_its_schedd_runs_there(self):
        self.configure("GROUP_NAMES = g", "GROUP_QUOTA_g = 3")
        for name in "abc":
            self.add_slot(name, RemoteScheddName='"ap"', **claimed("g." + ANN))
        for name in "def":
            self.add_slot(name)
        self.start()
        self.stop(signal.SIGKILL)
        self.collector.started = int(time.time())
        del self.collector.slots[:3]
        schedd = self.add_schedd({"g." + ANN: [request(1, 5)]}, version=NEW)
        schedd.running = [{"GlobalJobId": '"ap#9.0#1"', "AccountingGroup": '"g.ann"', "RemoteHost": '"a"',
                           "MachineAttrSlotWeight0": 1, "JobStatus": 2}]
        self.start()
        self.matches(schedd, 2)


class Reacting(NegotiatorTest):
    def looks(self, count):
        before = len(self.collector.got(cedar.QUERY_PRIVATE))
        eventually(lambda: len(self.collector.got(cedar.QUERY_PRIVATE)) >= before + count, f"{count} looks")

    def without(self, *knobs):
        lines = (self.folder / "config").read_text().splitlines(keepends=True)
        self.write("config", "".join(line for line in lines if not line.startswith(knobs)))

    def test_a_quiet_pool_has_no_ad_fetched_again_and_nothing_logged(self):
        self.without("NEGOTIATOR_INTERVAL", "NEGOTIATOR_CYCLE_DELAY")
        self.add_slot("a")
        schedd = self.add_schedd({ANN: [request(1, Requirements="false")]}, version=NEW)
        self.start()
        eventually(lambda: schedd.rejections)

        def done():
            whole = [query for query in self.collector.got(cedar.QUERY_SLOTS) if "ifThenElse" in query["Projection"]]
            return len(whole), self.cycles(), len(schedd.rejections), schedd.commands.count(cedar.QUERY_JOBS)

        before = done()
        self.looks(4)
        self.assertEqual(done(), before)

    def test_new_jobs_are_found_unasked_even_of_a_submitter_that_is_not_advertised(self):
        self.add_slot("a")
        schedd = self.add_schedd({ANN: [request(1, Requirements="false")]}, version=NEW)
        advertised = schedd.submitter_ads()
        schedd.submitter_ads = lambda: advertised
        self.start()
        schedd.requests["bob"] = [request(3, User=f'"{ANN}"'),
                                  request(4, User='"bob@elsewhere.org"', AccountingGroup='strcat("g.", "bob")'),
                                  request(2, User='"bob@elsewhere.org"')]
        schedd.arrivals.append({"User": '"bob@elsewhere.org"'})
        ((name, _, offer),) = self.matches(schedd, 1)
        self.assertEqual((name, offer["_condor_RESOURCE_CLUSTER"]), ("bob", "2"))
        self.assertEqual(float(self.account(BOB)["WeightedResourcesUsed"]), 1)

    def test_the_dedicated_scheduler_does_not_lend_new_jobs_its_name(self):
        self.start()
        self.ask(cedar.SET_CEILING, ANN, 1)
        for name in "abcdef":
            self.add_slot(name)
        schedd = self.add_schedd({ANN: []} | {f"DedicatedScheduler@ap{number}": [] for number in range(9)}, version=NEW)
        advertised = schedd.submitter_ads()
        schedd.submitter_ads = lambda: advertised
        eventually(lambda: self.cycle() or cedar.QUERY_JOBS in schedd.commands)
        schedd.requests[ANN] = schedd.requests["ann"] = [request(1, 5, User=f'"{ANN}"')]
        schedd.arrivals.append({"User": f'"{ANN}"'})
        self.assertEqual(self.matches(schedd, 1)[0][0], ANN)

    def test_a_gang_that_is_longer_than_a_list_does_not_seem_whole(self):
        for number in range(40):
            self.add_slot(f"s{number}")
        schedd = self.add_schedd({ANN: [request(1, 22, GangName='"g"', GangSize=30)]}, version=CURBING, curb=20)
        self.start()
        eventually(lambda: schedd.rejections)
        self.matches(schedd, 0)

    def test_a_skipped_submitter_gets_nothing_for_its_new_jobs(self):
        self.add_slot("a")
        schedd = self.add_schedd({ANN: [request(1)]}, version=NEW)
        skipped = [schedd.submitter_ads()[0] | {"SkipMatchmaking": "true"}]
        schedd.submitter_ads = lambda: skipped
        schedd.arrivals.append({"User": f'"{ANN}"'})
        self.start()
        eventually(lambda: cedar.QUERY_JOBS in schedd.commands)
        self.matches(schedd, 0)

    def test_a_site_that_has_set_its_interval_keeps_htcondors_delay(self):
        self.without("NEGOTIATOR_CYCLE_DELAY")
        began = time.monotonic()
        self.start()
        time.sleep(2)
        self.assertLessEqual(len(self.collector.got(cedar.QUERY_PRIVATE)), 1 + (time.monotonic() - began) // 20)

    def test_slow_peers_are_asked_seldom(self):
        schedd = self.add_schedd({ANN: []}, version=NEW)
        self.start()
        self.looks(1)
        began, before = time.monotonic(), (len(self.collector.received), len(schedd.commands))
        self.collector.answer_seconds = schedd.answer_seconds = 0.4
        time.sleep(8)
        # Each of the three kinds of question may be asked twice before its cost is believed.
        most = 6 + 0.05 * (time.monotonic() - began) / 0.4
        queries = [command for command, _ in self.collector.received[before[0]:] if command <= cedar.QUERY_COLLECTORS]
        self.assertLessEqual(len(queries), most)
        self.assertLessEqual(schedd.commands[before[1]:].count(cedar.QUERY_SCHEDDS), most)

    def test_a_schedd_that_lists_20_jobs_at_a_time_gets_its_share_and_all_its_autoclusters_seen(self):
        for number in range(100):
            self.add_slot(f"s{number}")
        stuck = [request(number, Requirements="false") for number in range(1, 31)]
        curbed = self.add_schedd({ANN: [*stuck, request(40, 500)]}, version=CURBING, curb=20)
        advertised = [curbed.submitter_ads()[0] | {"IdleJobs": 530}]
        curbed.submitter_ads = lambda: advertised
        other = self.add_schedd({BOB: [request(1, 500)]})
        self.start()
        self.matches(curbed, 50)
        self.matches(other, 50)
        self.assertEqual({text(opening, "Owner") for opening in curbed.openings}, {ANN})


if __name__ == "__main__":
    unittest.main()
