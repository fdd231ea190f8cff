"""haggle htcondor's matches, accounts and commands, in a pool of the test's own."""

import json
import os
import re
import signal
import socket
import threading
import time
import unittest

import plain_cedar as cedar
from clock import YEAR, Clock
from harness import SOURCE
from mock_pool import ANN, BOB, NegotiatorTest, partitionable, request
from plain_cedar import Schedd, message, text
from real_pool import eventually

FIVE_AS_A_REAL = int(5 / 8 * (2 ** 31 - 1)), 3
ACCOUNTANT_LOG = """\
101 Accountant. * *
103 Accountant. LastUpdateTime {}
101 Customer.ann@example.org * *
103 Customer.ann@example.org Priority 12.5
103 Customer.ann@example.org PriorityFactor {}
103 Customer.ann@example.org WeightedAccumulatedUsage 7200.0
103 Customer.ann@example.org Ceiling 9
"""


class Matching(NegotiatorTest):
    def test_a_batch_is_rearranged(self):
        self.configure("NEGOTIATOR_OPTIMIZE_BATCH = true")
        self.add_slot("east", Site='"east"')
        self.add_slot("west", Site='"west"')
        schedd = self.add_schedd({ANN: [request(1)], BOB: [request(2, Requirements='TARGET.Site == "east"')]})
        self.start()
        self.assertCountEqual([(submitter, claim) for submitter, claim, _ in self.matches(schedd, 2)],
                              [(ANN, "west#0#SECRET"), (BOB, "east#0#SECRET")])

    def test_a_match_has_the_claim_id_and_the_whole_ad(self):
        self.configure("GROUP_NAMES = physics", "GROUP_QUOTA_physics = 5", "NEGOTIATOR_MATCH_EXPRS = Pool",
                       'Pool = "north"', "NEGOTIATOR_JOB_CONSTRAINT = Stage =!= 2")
        self.add_slot("a", Requirements="false", NegotiatorRequirements='TARGET.Project =!= "x"', Rack='"r\\"1"',
                      ClaimId='"SECRET"', Broken="1 +")
        schedd = self.add_schedd({"physics." + ANN: [request(7, ConcurrencyLimits='"DB"')]})
        self.start()
        ((submitter, claim, slot),) = self.matches(schedd, 1)
        self.assertEqual((submitter, claim), ("physics." + ANN, "a#0#SECRET"))
        expected = {"Rack": '"r\\"1"', "Requirements": "TARGET.AutoClusterId =?= 7 && false", "Broken": "error",
                    "NegotiatorMatchExprPool": '"north"',
                    "_condor_RESOURCE_CLUSTER": "7", "_condor_RESOURCE_PROC": "0", "RemoteGroup": '"physics"',
                    "RemoteNegotiatingGroup": '"physics"', "MatchedConcurrencyLimits": '"db"', "ClaimId": None}
        self.assertEqual({name: slot.get(name) for name in expected}, expected)
        significant = set(text(schedd.openings[0], "AutoClusterAttrs").lower().split(","))
        self.assertLessEqual({"project", "stage", "requestcpus"}, significant)
        self.assertFalse({"clusterid", "procid", "qdate", "currenttime", "enteredcurrentstatus"} & significant)
        self.assertEqual(schedd.openings[0]["NegotiatorJobConstraint"], "Stage =!= 2")
        self.assertRegex((self.folder / "MatchLog").read_text(),
                         r"^\d\d/\d\d/\d\d \d\d:\d\d:\d\d Matched 7.0 physics.ann@example.org ")

    def test_a_slot_that_has_left_is_not_matched(self):
        self.add_slot("a", Requirements='TARGET.Project =?= "x"')
        schedd = self.add_schedd({ANN: [request(1)]})
        self.start()
        self.collector.slots.clear()
        eventually(lambda: self.cycle() or "on 0 slots" in self.log.read_text())
        schedd.requests[ANN] = [request(2, 2, Project='"x"')]
        self.add_slot("b")
        self.assertEqual(self.matches(schedd, 1)[0][1], "b#0#SECRET")

    def test_what_a_job_reads_through_a_slot_is_significant(self):
        self.add_slot("a", Licensed='TARGET.Project =?= "x"')
        schedd = self.add_schedd({ANN: [request(1, Requirements="TARGET.Licensed")]})
        self.start()
        eventually(lambda: schedd.rejections)
        self.assertIn("project", text(schedd.openings[-1], "AutoClusterAttrs").lower())

    def test_a_job_is_charged_to_the_name_that_its_schedd_gives_and_keeps_its_own(self):
        name = "al@lab.org@accounts.org"
        self.start()
        self.ask(cedar.SET_CEILING, name, 1)
        own = {"User": '"al@example.org"', "AccountingGroup": '"al@lab.org"'}
        for slot in "ab":
            self.add_slot(slot, Requirements=" && ".join(f"TARGET.{key} == {value}" for key, value in own.items()))
        self.matches(self.add_schedd({name: [request(1, 2, **own)]}, version="25.10.1"), 1)
        self.assertEqual(float(self.account(name)["WeightedResourcesUsed"]), 1)

    def test_requests_go_in_the_schedds_order_and_get_their_reasons(self):
        self.configure("DB_LIMIT = 1")
        for name in "abcd":
            self.add_slot(name)
        schedd = self.add_schedd({ANN: [request(9, 2, ConcurrencyLimits='"db"'), request(5, Requirements="false"),
                                        request(4, 2)]})
        self.start()
        self.assertEqual([slot["_condor_RESOURCE_CLUSTER"] for _, _, slot in self.matches(schedd, 3)], ["9", "4", "4"])
        for pattern in r"^concurrency limit db reached: .* \|9\|9\.0\|$", r"^no match found: .* \|5\|5\.0\|$":
            eventually(lambda: any(re.search(pattern, rejection) for rejection in schedd.rejections), pattern)

    def test_a_slot_is_matched_once_for_each_claim_id(self):
        self.add_slot("none", ids=0)
        self.add_slot("whole", **partitionable(8))
        self.add_slot("cut", ids=3, ConsumptionCpus=1, ConsumptionMemory=128, ConsumptionDisk=1024, **partitionable(8))
        schedd = self.add_schedd({ANN: [request(1, 40)]})
        self.start()
        self.assertCountEqual([claim for _, claim, _ in self.matches(schedd, 4)],
                              ["whole#0#SECRET", "cut#0#SECRET", "cut#1#SECRET", "cut#2#SECRET"])

    def test_slots_that_differ_only_in_a_literal_consumption_are_cut_differently(self):
        for name, cpus in ("a", 8), ("b", 2):
            self.add_slot(name, ids=9, ConsumptionCpus=cpus, ConsumptionMemory=1, ConsumptionDisk=1, **partitionable(8))
        schedd = self.add_schedd({ANN: [request(1, 20)]})
        self.start()
        self.matches(schedd, 5)

    def test_preempting_dynamic_slots_sends_their_claim_ids(self):
        self.configure("ALLOW_PSLOT_PREEMPTION = true", "PREEMPTION_REQUIREMENTS = true")
        machine = {"Machine": '"m"', "SlotID": 1}
        self.add_slot("slot1@m", secrets={"ChildClaimIds": '{"one#SECRET", "two#SECRET"}'}, **partitionable(0),
                      ChildName='{"slot1_1@m", "slot1_2@m"}', **machine)
        for name in "slot1_1@m", "slot1_2@m":
            self.add_slot(name, State='"Claimed"', RemoteUser=f'"{BOB}"', DynamicSlot="true", CurrentRank=0, **machine)
        schedd = self.add_schedd({ANN: [request(1, RequestCpus=2, Requirements="TARGET.Cpus >= RequestCpus",
                                                WantPslotPreemption="true")]})
        self.start()
        self.assertEqual(self.matches(schedd, 1)[0][1], "slot1@m#0#SECRET one#SECRET two#SECRET ")

    def test_an_offline_slot_is_reported_for_waking(self):
        self.add_slot("asleep", ids=0, Offline="true")
        self.add_slot("asleep too", ids=0, Offline="true")
        schedd = self.add_schedd({ANN: [request(1)]})
        self.start()
        self.assertEqual(self.matches(schedd, 1)[0][1], "null")
        self.assertIn("MachineLastMatchTime", eventually(lambda: self.collector.got(cedar.MERGE_SLOT))[0])


class BadSchedds(NegotiatorTest):
    def test_a_dead_or_senseless_schedd_costs_only_its_own_jobs(self):
        answers = [b"HTTP/1.1 400 Bad Request\r\n\r\n", message(77), message(cedar.REQUEST, 10 ** 9),
                   message(cedar.REQUEST, 1, "no attribute", "", ""), message(cedar.REQUEST, {"Owner": '"x"'}),
                   message(cedar.REQUEST, -2 ** 63), message(cedar.REQUEST, request(1)) + message(cedar.REQUEST)]
        for number, answer in enumerate(answers):
            senseless = self.add_schedd({f"a{number}@example.org": []})
            senseless.list_requests = lambda connection, *_, answer=answer: connection.sendall(answer)
        self.add_schedd({"a@example.org": []}).close()
        self.add_slot("a")
        good = self.add_schedd({BOB: [request(1)]})
        self.start()
        self.matches(good, 1)
        eventually(lambda: self.log.read_text().count("warning: the schedd at") == len(answers) + 1)

    def test_a_slow_schedd_joins_the_next_cycle(self):
        self.configure("NEGOTIATOR_SCHEDD_PATIENCE = 0.1", "NEGOTIATOR_TIMEOUT = 600")
        for name in "ab":
            self.add_slot(name)
        slow, quick = self.add_schedd({ANN: [request(1)]}), self.add_schedd({BOB: [request(1)]})
        released = threading.Event()
        slow.list_requests = lambda *arguments: (released.wait(), Schedd.list_requests(slow, *arguments))
        self.start()
        self.matches(quick, 1)
        released.set()
        self.matches(slow, 1)

    def test_a_schedd_that_hangs_up_on_one_submitter_still_serves_the_next(self):
        self.add_slot("a")
        schedd = self.add_schedd({ANN: [], BOB: [request(1, 10 ** 15)]})
        schedd.list_requests = lambda connection, name, *rest: (
            connection.shutdown(socket.SHUT_RDWR) if name == ANN
            else Schedd.list_requests(schedd, connection, name, *rest))
        self.start()
        self.assertEqual(self.matches(schedd, 1)[0][0], BOB)


class Accounts(NegotiatorTest):
    def figures(self):
        account = self.account(ANN)
        return [round(float(account[name])) for name in ("PriorityFactor", "WeightedAccumulatedUsage", "Ceiling")]

    def test_accounts_come_from_htcondor_once_and_go_back(self):
        original = ACCOUNTANT_LOG.format(int(time.time()), 40)
        theirs = self.write("Accountantnew.log", original)
        self.start()
        self.assertEqual(self.figures(), [40, 7200, 9])
        self.ask(cedar.SET_CEILING, ANN, 3)
        self.stop(signal.SIGKILL)
        self.start()
        self.assertEqual((self.figures(), theirs.read_text()), ([40, 7200, 3], original))
        exported = self.haggle("htcondor", "--export-accounts", "-").stdout
        self.assertIn("103 Customer.ann@example.org Ceiling 3\n", exported)
        self.assertAlmostEqual(float(re.search(r"example.org Priority (.*)", exported)[1]), 12.5, 1)

        self.stop()
        later = int(time.time()) + 100
        os.utime(self.write("Accountantnew.log", ACCOUNTANT_LOG.format(later, 7)), (later, later))
        self.start()
        self.assertEqual(self.figures(), [7, 7200, 9])

    def occupy_a_slot(self):
        self.add_slot("a", State='"Claimed"', Activity='"Busy"', RemoteUser=f'"{ANN}"')

    def assert_usage_grows_truly(self, began):
        def used():
            self.cycle()
            return float(self.account(ANN)["WeightedAccumulatedUsage"]) - 7200

        before = used()
        eventually(lambda: used() > before, "more usage")
        self.assertLessEqual(used(), time.monotonic() - began + 3)
        self.assertAlmostEqual(float(self.account(ANN)["RealPriority"]), 12.5, delta=0.5)

    def test_a_step_of_the_clock_is_not_charged_and_freezes_nothing(self):
        clock, began = Clock(self.folder), time.monotonic()
        self.environment = clock.applied_to(self.environment)
        self.write("Accountantnew.log", ACCOUNTANT_LOG.format(int(time.time()), 40))
        self.occupy_a_slot()
        self.start()
        for shift in YEAR, -YEAR, 0:
            clock.set(shift)
            self.assert_usage_grows_truly(began)

    def test_accounts_that_are_ahead_of_the_clock_are_repaired_and_imported_once(self):
        ahead, began = int(time.time()) + YEAR, time.monotonic()
        os.utime(self.write("Accountantnew.log", ACCOUNTANT_LOG.format(ahead, 40)), (ahead, ahead))
        self.occupy_a_slot()
        self.start()
        self.assert_usage_grows_truly(began)
        self.stop()
        self.start()
        self.assertGreater(self.figures()[1], 7200)

    def test_damaged_accounts_stop_the_start_and_stay_as_they_are(self):
        for name, damaged in ("Accountantnew.log", "101 Customer.a * *\n103 Customer.a Priority (\n101 x * *\n"), \
                             ("Accountant.log", "[ Name = \n"):
            path = self.write(name, damaged)
            self.assertRegex(self.haggle("htcondor", status=1).stderr, name + r":\d")
            self.assertEqual(path.read_text(), damaged)

    def test_a_local_name_has_its_own_knobs_name_and_accounts(self):
        self.configure("SECOND.DEFAULT_PRIO_FACTOR = 25", "include command : echo NEGOTIATOR_INTERVAL = 77")
        self.start("-local-name", "second")
        self.ask(cedar.SET_CEILING, ANN, 3)
        self.assertEqual(self.figures(), [25, 0, 3])
        self.assertEqual(self.account(ANN)["NegotiatorName"], '"second@cm.example.org"')
        self.assertEqual(self.ask(cedar.CONFIG_VALUE, "NEGOTIATOR_INTERVAL")[0].string(), "77")
        self.assertFalse((self.folder / "Accountant.log").exists())


class Control(NegotiatorTest):
    def test_the_ad_is_withdrawn_after_an_update_that_is_under_way(self):
        def sent():
            return [command for command, _ in self.collector.received
                    if command in (cedar.UPDATE_NEGOTIATOR, cedar.INVALIDATE_NEGOTIATOR)]

        self.configure("SEC_DEFAULT_NEGOTIATION = REQUIRED")
        self.collector.update_seconds = 1
        self.start()
        eventually(lambda: str(cedar.UPDATE_NEGOTIATOR) in
                   (ad["Command"] for ad in self.collector.got(cedar.AUTHENTICATE)))
        self.assertEqual(self.stop(), 0)
        eventually(lambda: cedar.INVALIDATE_NEGOTIATOR in sent())
        self.assertEqual(sent()[-2:], [cedar.UPDATE_NEGOTIATOR, cedar.INVALIDATE_NEGOTIATOR])

    def test_signals(self):
        self.start()
        for line, outcome in ("DEFAULT_PRIO_FACTOR = 5", "Reconfigured"), ("DEFAULT_PRIO_FACTOR = (", "as it was"):
            self.configure(line)
            self.process.send_signal(signal.SIGHUP)
            eventually(lambda: outcome in self.log.read_text())
            self.assertEqual(self.ask(cedar.CONFIG_VALUE, "DEFAULT_PRIO_FACTOR")[0].string(), "5")
        self.assertEqual(self.stop(), 0)
        eventually(lambda: self.collector.got(cedar.INVALIDATE_NEGOTIATOR))
        self.configure()
        self.start()
        self.assertEqual(self.stop(signal.SIGQUIT), 0)

    def test_edits_need_the_pools_authorisation(self):
        for lines in ["ALLOW_ADMINISTRATOR = root@*"], ["DENY_ADMINISTRATOR = 127.*"], \
                ["SEC_ADMINISTRATOR_INTEGRITY = REQUIRED"], ["SEC_ADMINISTRATOR_AUTHENTICATION = REQUIRED"]:
            self.configure(*lines)
            self.start()
            self.ask(cedar.SET_CEILING, ANN, 3)
            self.ask(cedar.SET_FACTOR, ANN, *FIVE_AS_A_REAL)
            self.assertIsNone(self.account(ANN), lines)
            self.stop()
        self.configure()
        self.start()
        self.ask(cedar.SET_FACTOR, ANN, *FIVE_AS_A_REAL)
        self.assertEqual(float(self.account(ANN)["PriorityFactor"]), 5)

    def test_a_collector_that_skips_required_security_is_not_asked(self):
        for knob, complaint in [("SEC_CLIENT_AUTHENTICATION", "authentication failed"),
                                ("SEC_CLIENT_ENCRYPTION", "no AES"), ("TOOL.SEC_CLIENT_ENCRYPTION", "no AES"),
                                ("SEC_DEFAULT_INTEGRITY_TOOL", "no AES")]:
            self.configure(f"{knob} = REQUIRED")
            self.assertIn(complaint, self.haggle("status", "--pool", self.collector.address, status=1).stderr)
        self.assertEqual({command for command, _ in self.collector.received}, {cedar.AUTHENTICATE})

    def test_security_that_haggle_cannot_follow_stops_the_start(self):
        for lines, named in [(["use SECURITY : Site_Special"], "Site_Special"),
                             (["SEC_DEFAULT_CRYPTO_METHODS = 3DES"], "3DES"),
                             (["SEC_DAEMON_ENCRYPTION = maybe"], "SEC_DAEMON_ENCRYPTION"),
                             (["use SECURITY:Strong", "SEC_DEFAULT_AUTHENTICATION_METHODS = SCITOKENS"], "SCITOKENS")]:
            self.configure(*lines)
            self.assertIn(named, self.haggle("htcondor", status=1).stderr)
            self.assertIn(named, self.log.read_text())
            self.assertIn(named, self.haggle("config", "check", "--htcondor", "--config", "config", status=1).stdout)

    def test_config_check_flags_rules_that_cannot_hold(self):
        self.write("rules", "NEGOTIATOR_ARGS = htcondor\nSTART_LIMIT_NAMES = io\nSTART_LIMIT_io_COUNT = 1\n"
                            "RESERVATION_DELAY = 60\nONE_PER_MACHINE_STARTS_PER_MINUTE = 5\n")
        self.write("jobs", 'Owner = "ann"\nGangName = "g"\nCpuPlacement = "core"\n')

        def flagged():
            report = self.haggle("config", "check", "--config", "rules", "--jobs", "jobs", "--json", status=1).stdout
            return [set(re.findall(rf'"(\w+)[^"]* {verdict}', json.dumps(json.loads(report))))
                    for verdict in ("cannot hold in an HTCondor pool", "holds only with 99-haggle-exact.conf")]

        never = {"ONE_PER_MACHINE_STARTS_PER_MINUTE", "CpuPlacement"}
        self.assertEqual(flagged(), [never, {"START_LIMIT_NAMES", "GangName"}])
        exact = (SOURCE / "htcondor/99-haggle-exact.conf").read_text()
        self.write("rules", (self.folder / "rules").read_text() + exact)
        self.assertEqual(flagged(), [never, set()])

    def test_pool_shows_no_secret_and_names_a_dead_collector(self):
        self.add_slot("a", ClaimId='"SECRET"', _condor_PrivKey='"SECRET"', Capability='"SECRET"')
        shown = self.haggle("status", "--pool", self.collector.address, "-long").stdout
        self.assertIn('Name = "a"', shown)
        self.assertNotIn("SECRET", shown)
        self.collector.close()
        self.environment["CONDOR_CONFIG"] = "ONLY_ENV"
        self.assertIn("the collector at", self.haggle("status", "--pool", self.collector.address, status=1).stderr)


if __name__ == "__main__":
    unittest.main()
