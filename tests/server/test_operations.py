"""Cycles, accounts, reconfiguration, the log and the metrics."""

import signal
import time
import unittest

from pool import IDLE, RUNNING, PoolTest, ad, machine
from wire import Refused


class Operations(PoolTest):
    def figure(self, name):
        return self.query("NEGOTIATOR", name)[0]

    def account(self, name, *attributes):
        return self.query("ACCOUNTS", *attributes, constraint=f'Name == "{name}"')[0]

    def edit(self, edit, name="", value=0):
        self.call(edit_account={"edit": edit, "name": name, "value": value})

    def test_the_delay_holds_cycles_back_but_not_one_that_is_asked_for(self):
        self.start_server("NEGOTIATOR_CYCLE_DELAY = 100000")
        self.advertise(machine("a", 2))
        self.submit(3)
        self.assertEqual((self.statuses(), self.figure("Cycles")), ([IDLE] * 3, 0))
        self.assertEqual(self.haggle("cycle").stdout, "The cycle made 2 matches\n")
        self.assertEqual(self.statuses(), [RUNNING, RUNNING, IDLE])

    def test_the_interval_starts_a_cycle_though_nothing_has_changed(self):
        self.start_server("NEGOTIATOR_INTERVAL = 0.1")
        self.advertise(machine("a"))
        self.submit(Requirements=f"time() > {int(time.time())}")
        self.wait_until(self.statuses, [RUNNING])

    def test_an_unchanged_ad_starts_no_cycle(self):
        self.start_server("NEGOTIATOR_INTERVAL = 100000")
        self.advertise(machine("a"))
        self.cycle()
        before = self.figure("Cycles")
        for _ in range(5):
            self.advertise(machine("a"))
        self.cycle()
        self.assertEqual(self.figure("Cycles"), before + 1)

    def test_shares_follow_edited_priorities(self):
        self.start_server("NEGOTIATOR_CYCLE_DELAY = 100000")
        self.edit("SET_FACTOR", "bo@localhost", 3000)
        self.edit("SET_CEILING", "cy@localhost", 1)
        self.edit("SET_PRIORITY", "gone@localhost", 9)
        self.edit("DELETE", "gone@localhost")
        with self.assertRaisesRegex(Refused, "no account"):
            self.edit("RESET_USAGE", "gone@localhost")
        self.kill_server()
        self.start_server()
        for owner in "ana", "bo", "cy":
            self.submit(20, Owner=f'"{owner}"')
        self.advertise(machine("a", 13))
        self.cycle()
        self.assertEqual(self.query("ACCOUNTS", "Name", "WeightedResourcesUsed"),
                         [("<none>", 13), ("ana@localhost", 9), ("bo@localhost", 3), ("cy@localhost", 1)])
        self.assertIn(("Wait", "2.3", 17, "no-slot"), self.query("LAST_CYCLE", "MyType", "Name", "Jobs", "Reason"))
        self.assertEqual(len(self.query("LAST_CYCLE", "Slot", constraint='MyType == "Match"')), 13)

    def test_priorities_decay_across_a_restart(self):
        self.start_server("PRIORITY_HALFLIFE = 100")
        self.advertise(machine("a"))
        self.submit(Owner='"ana"', RequestCpus=4)
        self.cycle()
        self.edit("SET_PRIORITY", "ana@localhost", 100)
        first, began = self.account("ana@localhost", "RealPriority", "LastUpdate")
        self.kill_server()
        self.start_server()
        self.wait_until(lambda: self.account("ana@localhost", "LastUpdate") > began)
        priority, now = self.account("ana@localhost", "RealPriority", "LastUpdate")
        kept = 0.5 ** ((now - began) / 100)
        self.assertAlmostEqual(priority, kept * first + (1 - kept) * 4)

    def test_reconfiguration(self):
        self.start_server("LICENSE_LIMIT = 1")
        self.advertise(machine("a"))
        self.submit(4, ConcurrencyLimits='"license"')
        self.wait_until(self.statuses, [RUNNING, IDLE, IDLE, IDLE])
        self.write("config", "LICENSE_LIMIT = 2")
        self.haggle("reconfig")
        self.wait_until(self.statuses, [RUNNING, RUNNING, IDLE, IDLE])
        for bad in "NEGOTIATOR_PRE_JOB_RANK = 1 +", "CLASSAD_LIFETIME = -1", "MAX_CONNECTIONS = many":
            self.write("config", f"LICENSE_LIMIT = 4\n{bad}")
            self.assertIn("stays as it was: config:2: ", self.haggle("reconfig", status=1).stderr)
        self.assertEqual(self.cycle(), 0)
        self.assertIn("LICENSE_LIMIT = 2\n", self.haggle("config", "LICENSE_LIMIT").stdout)
        self.write("config", "LICENSE_LIMIT = 3")
        self.server.send_signal(signal.SIGHUP)
        self.wait_until(self.statuses, [RUNNING, RUNNING, RUNNING, IDLE])

    def test_a_new_group_and_weight_apply_to_running_jobs(self):
        self.start_server()
        self.advertise(machine("a"))
        self.submit(Owner='"ana"', AccountingGroup='"lab.ana"')
        self.cycle()
        self.write("config", "GROUP_NAMES = lab\nGROUP_QUOTA_lab = 50\nSLOT_WEIGHT = 5 * Cpus")
        self.haggle("reconfig")
        self.assertEqual(self.query("ACCOUNTS", "Name", "WeightedResourcesUsed"),
                         [("<none>", 0), ("lab", 5), ("lab.ana@localhost", 5)])
        self.haggle("finish", 1)
        self.assertEqual(self.query("ACCOUNTS", "WeightedResourcesUsed"), [0, 0, 0])

    def test_commands_see_the_pools_configuration(self):
        self.start_server("LITERAL = $(DOLLAR)(HOME) costs $(DOLLAR)5\nLINES @=end\none\ntwo\n@end\nEMPTY =")
        for knob, value in ("LITERAL", "$(HOME) costs $5"), ("LINES", "one\ntwo"), ("RESERVATION_DELAY", "3600"):
            self.assertIn(f"{knob} = {value}\n", self.haggle("config", knob).stdout)

    def test_metrics_and_the_log_keep_users_text_as_text(self):
        self.start_server()
        self.advertise(machine("a", 1), ad(Name=r'"x\e[2J"', ClassAdLifetime=0.01, Start=False).replace(r"\e", "\x1b"))
        self.submit(2, Owner=r'"a\"b"')
        self.cycle()
        lines = self.haggle("metrics").stdout.splitlines()
        for line in ['haggle_jobs{status="idle"} 1', "# TYPE haggle_jobs_started_total counter",
                     "haggle_jobs_started_total 1",
                     r'haggle_submitter_weight{submitter="a\"b@localhost"} 1', 'haggle_group_weight{group="<none>"} 1']:
            self.assertIn(line, lines)
        for line in lines:
            self.assertRegex(line, r'^(# (HELP|TYPE) haggle_\w+ .+|haggle_\w+(\{\w+="([^"\\]|\\.)*"\})? [-+.e\d]+)$')
        self.assertEqual(self.haggle("metrics", "-af", "MyType", "JobsSubmitted").stdout, "Negotiator 2\n")
        self.wait_until(lambda: r"the ad of x\033[2J has expired" in self.log.read_text())
        self.assertRegex(self.log.read_text(), r"(?m)^[-\d]+ [:\d]+ cycle \d+: 1 matched, 1 left idle")

    def test_ping_waits_for_a_pool_in_a_deep_folder(self):
        self.assertIn("`haggle serve` starts one", self.haggle("ping", "--wait", 0.01, status=1).stderr)
        home = self.folder / ("deep" * 40)
        self.addCleanup(self.stop_server, self.start("serve", "--home", home))
        self.assertIn("an administrator", self.haggle("ping", "--home", home, "--wait", 100).stdout)

    def test_commands_find_the_users_own_pool(self):
        self.environment |= {"HAGGLE_HOME": "", "XDG_STATE_HOME": str(self.folder)}
        self.home = self.folder / "haggle"
        self.start_server("", "--home", self.home)
        self.haggle("ping")


if __name__ == "__main__":
    unittest.main()
