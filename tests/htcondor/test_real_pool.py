"""Haggle as the only negotiator of a pool of HTCondor's real daemons. `make check-htcondor` runs this."""

import os
import shutil
import signal
import unittest

from real_pool import PEER, USER, RealPool, eventually

GROUPS = """
GROUP_NAMES = physics, chemistry
GROUP_QUOTA_physics = 4
GROUP_QUOTA_chemistry = 4
GROUP_ACCEPT_SURPLUS_physics = true
DB_LIMIT = 0
CLAIM_WORKLIFE = 0
"""
STATIC_SLOTS = """
NUM_SLOTS = 8
NUM_SLOTS_TYPE_1 = 8
SLOT_TYPE_1 = cpus=1
SLOT_TYPE_1_PARTITIONABLE = false
"""


class PoolTest(unittest.TestCase):
    settings = ""

    @classmethod
    def setUpClass(cls):
        cls.pool = RealPool(cls.settings)
        cls.addClassCleanup(cls.pool.close)
        cls.pool.boot()

    def tearDown(self):
        # unittest shows this only for a test that fails.
        print(self.pool.log()[-1500:])

    def figure(self, account, name, tool="condor_userprio", *options):
        shown = self.pool.run(tool, *options, "-allusers", "-constraint", f'Name == "{account}"', "-af", name)
        return float(shown or -1)

    def run_jobs(self, *accounts, seconds=0):
        for cluster in [self.pool.submit(2, account, seconds=seconds) for account in accounts]:
            self.pool.await_completion(cluster, 2)

    def await_log(self, text):
        eventually(lambda: text in self.pool.log(), repr(text))


class ByFileSystem(PoolTest):
    # The schedd then lets a negotiator in only by the match session in its submitter ads.
    settings = GROUPS + "SEC_DEFAULT_AUTHENTICATION_METHODS = FS\nSCHEDD.ALLOW_NEGOTIATOR = nobody@nowhere\n"

    def test_jobs_of_several_submitters_and_groups_run_and_are_charged(self):
        accounts = "physics.ann", "physics.bob", "chemistry.cy", "dee"
        self.run_jobs(*accounts, seconds=2)
        for account in *accounts, "physics":
            name = account if account == "physics" else account + "@example.org"
            eventually(lambda: self.figure(name, "WeightedAccumulatedUsage") > 0, f"the usage of {name}")
        self.assertRegex(self.pool.run("condor_userprio", "-all"), r"physics +4\.00 .*\n +(ann|bob)@example.org")
        self.assertRegex(self.pool.run("condor_userprio", "-grouprollup", "-allusers"), r"chemistry .*\n +cy@")
        self.assertNotIn("#", self.pool.log() + self.pool.log("MatchLog"), "a claim id is logged")

    def test_better_analyze_shows_the_reason_and_pool_reads_the_same(self):
        cluster = self.pool.submit(1, "eve", "concurrency_limits = db")
        self.addCleanup(self.pool.run, "condor_rm", cluster)
        eventually(lambda: "concurrency limit db reached" in self.pool.run("condor_q", "-better-analyze", cluster))

        def haggle(*arguments):
            return self.pool.run("haggle", *arguments, "--pool", self.pool.address)

        self.assertIn("slot1@", haggle("status"))
        self.assertEqual(haggle("q", "-constraint", f"ClusterId == {cluster}", "-af", "AcctGroupUser"), "eve\n")
        self.assertIn("concurrency", haggle("negotiate", "--format", "json"))
        self.assertRegex(haggle("why", f"{cluster}.0"), "(?i)db")
        self.assertIn("slot1@", haggle("rank", f"{cluster}.0"))
        self.assertRegex(haggle("quota"), r"physics +4")
        self.assertIn("eve@example.org", haggle("userprio", "-allusers"))

    def test_the_tools_of_htcondor(self):
        userprio, account = "condor_userprio", "gil@example.org"
        for option, value, name in ("-setfactor", 20, "PriorityFactor"), ("-setceiling", 7, "Ceiling"), \
                ("-setfloor", 2, "Floor"), ("-setaccum", 7200, "WeightedAccumulatedUsage"), \
                ("-setbegin", 1000, "BeginUsageTime"), ("-setlast", 2000, "LastUsageTime"):
            self.pool.run(userprio, option, account, value)
            for source in ["-negotiator"], []:
                eventually(lambda: round(self.figure(account, name, userprio, *source)) == value, option)
        self.pool.run(userprio, "-setprio", account, 50)
        eventually(lambda: 900 < self.figure(account, "Priority", userprio) <= 1000.1)
        self.assertIn(account, self.pool.run(userprio, "-allusers", "-negotiator", "-legacy", "-long"))
        self.assertIn("Resources Used", self.pool.run(userprio, "-getreslist", account))
        self.pool.run(userprio, "-resetusage", account)
        eventually(lambda: self.figure(account, "WeightedAccumulatedUsage", userprio) == 0)
        self.pool.run(userprio, "-delete", account)
        eventually(lambda: account not in self.pool.run("condor_status", "-any", "-af", "Name"))
        self.assertEqual(self.pool.run("condor_config_val", "-negotiator", "GROUP_QUOTA_physics"), "4\n")
        self.assertRegex(self.pool.run("condor_status", "-negotiator"), r"\d\d:\d\d( +\d+){7}\n")
        # Twice, since the first leaves a session.
        pinged = self.pool.run("condor_ping", "-type", "negotiator", "-table", "READ", "READ")
        self.assertEqual(pinged.count("ALLOW"), 2)
        self.assertIn("AES", pinged)

    def test_reconfig_through_the_master_and_directly(self):
        for value, arguments in (11, []), (12, ["-daemon", "negotiator"]):
            self.pool.write("config.d/70-later", f"LICENCE_LIMIT = {value}\n")
            self.pool.run("condor_reconfig", *arguments)
            eventually(lambda: self.pool.run("condor_config_val", "-negotiator", "LICENCE_LIMIT") == f"{value}\n")

    def test_preen_leaves_the_accounts(self):
        self.pool.write("spool/job_queue.log.accounts-second", "")
        self.pool.write("spool/stray", "")
        self.pool.run("condor_preen", "-r")
        left = os.listdir(self.pool.folder / "spool")
        self.assertLessEqual({"Accountant.log", "job_queue.log.accounts-second"}, set(left))
        self.assertNotIn("stray", left)


class AfterKills(PoolTest):
    def test_it_carries_on(self):
        self.pool.run("condor_userprio", "-setfactor", "ann@example.org", 42)
        for program in "condor_collector", "condor_schedd", "haggle":
            self.pool.kill_and_await(program)
            eventually(lambda: self.pool.run("condor_q") and self.pool.run("condor_status", "-negotiator"))
            # Another name each time, so that no claim is reused.
            self.run_jobs(f"after_{program}")
        self.assertEqual(self.figure("ann@example.org", "PriorityFactor"), 42)


class ByToken(PoolTest):
    """Haggle has no other method, whether it calls or is called."""

    settings = STATIC_SLOTS + """
NEGOTIATOR.SEC_DEFAULT_AUTHENTICATION_METHODS = IDTOKENS
NEGOTIATOR.SEC_ENABLE_MATCH_PASSWORD_AUTHENTICATION = false
NEGOTIATOR.SEC_TOKEN_REVOCATION_EXPR = sub =?= "revoked@example.org"
ALLOW_WRITE = $(ALLOW_WRITE), user@example.org
NEGOTIATOR_INTERVAL = 3600
"""

    def with_token(self, name, identity, *options, **knobs):
        """Knobs for a tool that has this token and no signing key."""
        token = self.pool.run("condor_token_create", "-identity", identity, *options, **knobs)
        folder = self.pool.write(f"{name}/token", "# for a test\r\n" + token.replace("\n", "\r\n")).parent
        return {"SEC_TOKEN_DIRECTORY": folder, "SEC_PASSWORD_DIRECTORY": folder / "none",
                "SEC_TOKEN_POOL_SIGNING_KEY_FILE": folder / "none"}

    def test_a_factor_changes_the_shares_and_reschedule_starts_a_cycle(self):
        self.pool.run("condor_userprio", "-setfactor", "bob@example.org", 3000)
        # Both wait until one cycle sees them together.
        os.kill(haggle := self.pool.pid_of("haggle"), signal.SIGSTOP)
        try:
            clusters = [self.pool.submit(8, name, seconds=600) for name in ("ann", "bob")]
            eventually(lambda: self.pool.run("condor_status", "-submitters", "-af", "IdleJobs") == "8\n8\n")
            eventually(lambda: len(self.pool.run("condor_status", "-af", "Name").split()) == 8)
        finally:
            os.kill(haggle, signal.SIGCONT)
        self.pool.run("condor_reschedule")
        eventually(lambda: self.pool.log("MatchLog").count("\n") == 8)
        self.assertEqual([self.pool.log("MatchLog").count(f" {name}@") for name in ("ann", "bob")], [6, 2])
        # A job that is removed while it starts can keep its slot for minutes. So none may be starting.
        logs = [self.pool.folder / f"jobs.{cluster}.log" for cluster in clusters]
        eventually(lambda: sum(log.read_text().count("Job executing") for log in logs) >= 8, "the jobs' starts")
        self.pool.run("condor_rm", "-constraint", "JobStatus == 1")
        self.pool.run("condor_rm", *clusters)
        # A schedd of 25.14 asks for a cycle only when it has had no idle job.
        eventually(lambda: self.pool.run("condor_status", "-submitters", "-af", "IdleJobs") == "0\n0\n")
        eventually(lambda: "Unclaimed" in self.pool.run("condor_status", "-af", "State"), "a free slot")
        cluster = self.pool.submit(2, "cy")
        eventually(lambda: self.pool.run("condor_reschedule") and " cy@" in self.pool.log("MatchLog"))
        self.pool.await_completion(cluster, 2)
        self.assertNotIn("session is unknown", self.pool.log())

    def test_only_a_good_token_with_enough_rights_edits(self):
        forged = self.pool.write("forged-key", os.urandom(32))
        address = self.pool.run("condor_status", "-negotiator", "-af", "MyAddress").strip()
        for name, identity, options, knobs, complaint in [
            ("forged", "condor@example.org", [], {"SEC_TOKEN_POOL_SIGNING_KEY_FILE": forged}, "signature is wrong"),
            ("revoked", "revoked@example.org", [], {}, "revokes the token"),
            ("scoped", "condor@example.org", ["-authz", "READ"], {}, "condor@example.org from 127.0.0.1: command"),
            ("stranger", "eve@example.org", [], {}, "eve@example.org from 127.0.0.1: command"),
        ]:
            self.pool.run("condor_ping", "-address", address, "WRITE", fails=True,
                          **self.with_token(name, identity, *options, **knobs))
            self.await_log(complaint)
        arguments = "-setfactor", "fay@example.org", 9
        tool = "condor_userprio"
        self.assertIn("no administrator",
                      self.pool.run(tool, *arguments, fails=True, **self.with_token("user", "user@example.org")))
        self.assertEqual(self.figure("fay@example.org", "PriorityFactor", tool, "-negotiator"), -1)
        admin = self.with_token("admin", "condor@example.org")
        self.pool.run(tool, *arguments, **admin)
        self.assertEqual(self.figure("fay@example.org", "PriorityFactor", tool, "-negotiator"), 9)
        self.pool.run(tool, "-delete", "fay@example.org", **admin)
        eventually(lambda: self.figure("fay@example.org", "PriorityFactor", tool, "-negotiator") == -1)

    def test_haggle_shows_its_own_token(self):
        status = "haggle", "status", "--pool", self.pool.address
        reader = self.with_token("reader", "reader@example.org")
        self.assertIn("slot1@", self.pool.run(*status, **reader))
        self.pool.write("reader/token", "\ufeff" + (self.pool.folder / "reader/token").read_text().split()[-1])
        self.assertIn("slot1@", self.pool.run(*status, **reader))
        key = self.pool.write("other-key", os.urandom(32))
        wrong = self.with_token("wrong", "reader@example.org", SEC_TOKEN_POOL_SIGNING_KEY_FILE=key)
        self.assertIn("the token was refused", self.pool.run(*status, fails=True, **wrong))


class Switching(unittest.TestCase):
    """With no master, and with HTCondor's negotiator before and after."""

    def setUp(self):
        self.pool = RealPool(f"CONDOR_IDS = {USER.pw_uid}.{USER.pw_gid}\nUSE_SHARED_PORT = false\n"
                             "SEC_USE_FAMILY_SESSION = false\n" + GROUPS)
        self.addCleanup(self.pool.close)

    def start_collector(self, **knobs):
        self.pool.start("condor_collector", "-f", "-p", self.pool.address.split(":")[1], **knobs)
        eventually(lambda: "command socket" in self.pool.log("CollectorLog"))

    def factor(self):
        return float(self.pool.run("condor_userprio", "-negotiator", "-allusers", "-constraint",
                                   'Name == "ann@example.org"', "-af", "PriorityFactor"))

    def test_accounts_survive_the_way_there_and_back(self):
        self.start_collector()
        theirs = self.pool.start("condor_negotiator", "-f")
        eventually(lambda: self.pool.run("condor_userprio", "-setfactor", "ann@example.org", 30))
        self.assertRegex(self.pool.run("haggle", "quota", "--pool", self.pool.address), r"physics +4")
        self.assertIn("30.00", self.pool.run("haggle", "userprio", "-allusers", "--pool", self.pool.address))
        theirs.terminate()
        theirs.wait()

        # As under a master that root started: the pool's key is root's alone, and files are the daemon user's.
        shutil.copy(self.pool.folder / "passwords/POOL", key := self.pool.folder / "roots-key")
        ours = self.pool.start("haggle", "htcondor", as_root=True, SEC_TOKEN_POOL_SIGNING_KEY_FILE=key,
                               SEC_CLIENT_AUTHENTICATION_METHODS="IDTOKENS")
        eventually(lambda: self.pool.run("condor_status", "-negotiator", "-af", "HaggleVersion")[:1].isdigit())
        self.assertEqual(self.factor(), 30)
        self.pool.run("condor_userprio", "-setfactor", "ann@example.org", 40)
        self.assertEqual((self.pool.folder / "spool/Accountant.log").stat().st_uid, USER.pw_uid)
        ours.terminate()
        self.assertEqual(ours.wait(), 0)
        eventually(lambda: not self.pool.run("condor_status", "-negotiator", "-af", "Name"))

        self.pool.run("haggle", "htcondor", "--export-accounts", "spool/Accountantnew.log")
        self.pool.start("condor_negotiator", "-f")
        eventually(lambda: self.factor() == 40)

    def test_a_method_that_haggle_lacks_is_named(self):
        self.start_collector(SEC_DEFAULT_AUTHENTICATION_METHODS="CLAIMTOBE")
        complaint = self.pool.run("haggle", "status", "--pool", self.pool.address, fails=True)
        self.assertIn("CLAIMTOBE: Haggle lacks", complaint)


if __name__ == "__main__":
    assert (PEER / "bin/condor_master").exists(), "HAGGLE_PEER must name a folder with HTCondor's daemons"
    unittest.main(buffer=True, verbosity=2)
