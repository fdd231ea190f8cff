"""What the reports say of a pool of real daemons must then happen, under Haggle and under HTCondor's negotiator."""

import json
import os
import signal
import subprocess
import time
import unittest

from real_pool import PATIENCE, USER, RealPool, eventually, peer_version
from web_pages import Site

SETTINGS = """
GROUP_NAMES = small
GROUP_QUOTA_small = 3
GROUP_ACCEPT_SURPLUS = false
ACCOUNTING_DOMAIN = acct.org
COLLECTOR_REQUIREMENTS = MyType =!= "Submitter" || Name =!= "unseen@acct.org"
NEGOTIATOR_MIN_INTERVAL = 1
NEGOTIATOR_UPDATE_INTERVAL = 1
"""
# Hides the slots from the negotiator, so that the jobs stay idle while the reports, which undo it, are read.
NO_MATCHES = "NEGOTIATOR_SLOT_CONSTRAINT = false"


class UnderHaggle(unittest.TestCase):
    control = False

    @classmethod
    def setUpClass(cls):
        cls.pool = RealPool(SETTINGS, control=cls.control)
        cls.addClassCleanup(cls.pool.close)
        cls.pool.boot()
        cls.cuts = not cls.control

    def setUp(self):
        self.addCleanup(self.empty_the_pool)

    def empty_the_pool(self):
        self.pool.remove_all_jobs()
        self.configure()
        self.pool.await_free_slots()

    def configure(self, *lines):
        """Waits until the daemons have read it."""
        stamp = str(time.monotonic_ns())
        self.pool.write("config.d/70-now", "\n".join([*lines, f"STAMP = {stamp}\n"]))
        for daemon in "-schedd", "-startd", "-negotiator":
            eventually(lambda: self.pool.run("condor_reconfig", "-daemon", daemon[1:]), "the daemon")
            eventually(lambda: self.pool.run("condor_config_val", daemon, "STAMP").strip() == stamp, "a reconfig")

    def haggle(self, *arguments):
        return self.pool.run("haggle", *arguments, "--pool", self.pool.address,
                             "--set", "NEGOTIATOR_SLOT_CONSTRAINT=true")

    def why(self, job, *options):
        return json.loads(self.haggle("why", job, "--json", *options))

    def await_reason(self, job, reason):
        def look():
            verdict = self.why(job)
            self.assertEqual(verdict["reason"], reason, verdict["sentence"])
            return verdict
        return eventually(look, reason)

    def running(self, cluster):
        return self.pool.run("condor_q", "-allusers", cluster, "-af", "JobStatus").split().count("2")

    def await_claims(self, count):
        eventually(lambda: self.pool.run("condor_status", "-af", "Activity").count("Busy") == count, "the claims")

    def test_the_mode_and_the_starts_under_a_quota_below_the_machine(self):
        self.configure(NO_MATCHES)
        cluster = self.pool.submit(8, "small.ana", seconds=600)
        first = self.await_reason(f"{cluster}.0", "matched")
        self.assertEqual((first["negotiator"], first["whole_slots"]),
                         ("htcondor" if self.control else "haggle", not self.cuts))
        for command in ["why"], ["why", "--slot", first["chosen"]["slot"]], ["quota"], ["negotiate"], \
                ["rank", f"{cluster}.0"], ["userprio", "-shares"]:
            self.assertIn("which cuts" if self.cuts else "which matches whole slots", self.haggle(*command))
        for options, count in ([], 3 if self.cuts else 1), (["--cut-slots"], 3), (["--whole-slots"], 1):
            self.assertEqual(len(json.loads(self.haggle("negotiate", "--json", *options))["matches"]), count)
        last = self.why(f"{cluster}.7")
        self.assertEqual("may_start_on_leftovers_of" in last, not self.cuts, last["sentence"])
        self.assertEqual(self.haggle("quota", "small", "-af", "Usage", "NextUsage"), "0 3\n" if self.cuts else "0 8\n")

        self.configure()
        started = 3 if self.cuts else 8
        eventually(lambda: self.running(cluster) == started, "the starts")
        eventually(lambda: self.haggle("quota", "small", "-af", "Usage") == f"{started}\n", "the use")

    def test_a_job_is_charged_to_the_submitter_that_its_schedd_names(self):
        self.configure(NO_MATCHES)
        job = "executable = /bin/true\ntransfer_executable = false\n{}\nqueue\n"
        for line, name in ("", USER.pw_name), ("nice_user = true", f"nice-user.{USER.pw_name}"), \
                ("accounting_group_user = al@lab.org", "al@lab.org"):
            cluster = self.pool.run("condor_submit", "-terse", "-", input=job.format(line)).partition(".")[0]
            self.assertEqual(self.why(f"{cluster}.0")["submitter"]["name"], f"{name}@acct.org")
            eventually(lambda: f"{name}@acct.org" in self.pool.run("condor_status", "-submitters", "-af", "Name"))
        self.pool.run("condor_userprio", "-setceiling", "al@lab.org@acct.org", 0)
        self.await_reason(f"{cluster}.0", "ceiling")

    def test_a_submitter_that_fails_the_constraint_and_one_without_an_ad(self):
        constraint = 'NEGOTIATOR_SUBMITTER_CONSTRAINT = Name != "barred@acct.org" || isUndefined(JobQueueBirthdate)'
        self.configure(constraint)
        barred, unseen = (self.pool.submit(1, name, seconds=600) for name in ("barred", "unseen"))
        self.await_reason(f"{barred}.0", "excluded")
        self.await_reason(f"{unseen}.0", "not-advertised")
        self.pool.await_completion(self.pool.submit(1, "later"), 1)
        self.assertEqual((self.running(barred), self.running(unseen)), (0, 0))

        self.pool.run("condor_rm", unseen)
        self.configure(NO_MATCHES)
        unseen = self.pool.submit(1, "unseen", seconds=600)
        self.await_reason(f"{unseen}.0", "matched" if self.cuts else "not-advertised")
        self.configure()
        eventually(lambda: self.running(barred), "the start of the job that was barred")
        eventually(lambda: self.running(unseen) == self.cuts, "what was foretold")

    def test_a_submitter_that_asks_to_be_skipped(self):
        skip = "SkipMatchmaking = true", "SCHEDD_ATTRS = SkipMatchmaking"
        is_followed = not self.control or peer_version() >= (25, 11)
        self.configure(NO_MATCHES, *skip)
        cluster = self.pool.submit(1, "shy", seconds=600)
        self.await_reason(f"{cluster}.0", "skipped" if is_followed else "matched")
        self.configure(*skip)
        if is_followed:
            self.assertIn("SkipMatchmaking", self.why(f"{cluster}.0")["sentence"])
            self.configure()
        eventually(lambda: self.running(cluster), "a start")

    def test_a_schedd_starts_no_more_than_max_jobs_running(self):
        self.configure(NO_MATCHES, "MAX_JOBS_RUNNING = 2")
        cluster = self.pool.submit(4, "many", seconds=600)
        eventually(lambda: json.loads(self.haggle("why", "--json", "--cut-slots"))["matched"] == 2, "two promises")
        self.configure("MAX_JOBS_RUNNING = 2")

        def full():
            queue = json.loads(self.haggle("why", cluster, "--json"))
            verdict = queue["first_waiting"] if queue["waiting"] else {}
            return [queue["running"], *map(verdict.get, ("reason", "used", "limit"))] == [2, "max-jobs-running", 2, 2]
        # A schedd that fills leftovers may pass its limit for a moment.
        eventually(full, "two starts, and the cause for the rest")

    def start_web(self, interval):
        web = subprocess.Popen([self.pool.haggle, "web", "--port", "0", "--interval", interval, "--pool",
                                self.pool.address], stdout=subprocess.PIPE, **self.pool.options({}))
        self.addCleanup(web.communicate, timeout=PATIENCE)
        self.addCleanup(web.terminate)
        return Site(web)

    def test_the_web_pages(self):
        environment = "environment = KEY=hush"
        running = self.pool.submit(1, "small.ana", environment, seconds=600)
        self.await_claims(1)
        waiting = self.pool.submit(1, "small.ana", environment, "request_cpus = 99",
                                   'requirements = MY.Environment == "x" && TARGET.PublicClaimId == "x"')
        self.await_reason(f"{waiting}.0", "no-machine")
        claims = self.pool.run("condor_status", "-constraint", "DynamicSlot", "-af", "PublicClaimId").split()
        secrets = ["hush", *("#".join(claim.split("#")[1:3]) for claim in claims)]

        site = self.start_web("1h")
        later = self.pool.submit(1, "later", "request_cpus = 99")
        [tile] = site.get().texts(".tile")
        self.assertIn("1 of 8 in use", tile)
        self.assertIn("HTCondor pool", site.get().text_of("#age"))
        self.assertIn("can never run here", site.get("/why", job=f"{waiting}.0").text_of(".verdict"))
        pages = site.crawl(site.target("/why", job=f"{running}.0"), site.target("/try", **{"quota.small": 8}))
        self.assertEqual([(target, page.status) for target, page in pages.items()
                          if page.status != 200 or any(secret in page.source for secret in secrets)], [])
        # None of those pages made it read the pool again.
        site.get("/why", 404, job=f"{later}.0")

        site = self.start_web("1s")
        site.get("/why", job=f"{later}.0")
        eventually(lambda: {"small", "small.ana@acct.org"} <= set(site.get("/shares").texts("#time figcaption")),
                   "the charts")

    def test_a_curbed_schedd(self):
        self.configure("CURB_MATCHMAKING = true")
        self.await_reason(f"{self.pool.submit(1, 'curbed')}.0", "curbed")

    def test_nothing_is_promised_while_no_negotiator_runs(self):
        negotiator = self.pool.pid_of("condor_negotiator" if self.control else "haggle")
        # A stopped master cannot start another, or withdraw the ad.
        os.kill(self.pool.master.pid, signal.SIGSTOP)
        try:
            os.kill(negotiator, signal.SIGKILL)
            cluster = self.pool.submit(1, "early")
            self.assertEqual(self.await_reason(f"{cluster}.0", "no-negotiator")["negotiator"], "none")
            self.assertRegex(self.haggle("negotiate"), "(?s)1 matched.*No negotiator runs")
        finally:
            os.kill(self.pool.master.pid, signal.SIGCONT)
        self.pool.await_completion(cluster, 1)

    def test_how_long_reused_claims_last(self):
        self.configure("CLAIM_WORKLIFE = -1")
        self.pool.run("condor_userprio", "-setfactor", "hog@acct.org", 1e6)
        self.pool.submit(100, "hog", "request_cpus = 4", seconds=3)
        self.await_claims(2)
        narrow = self.pool.submit(1, "newcomer", "request_cpus = 4")
        wide = self.pool.submit(1, "wide", "request_cpus = 8", "requirements = true")
        verdict = self.await_reason(f"{narrow}.0", "no-slot")
        self.assertRegex(verdict["sentence"], "it is busy: .* has 0 Cpus left.* no bound")
        self.assertEqual([verdict["reused_claims"][key] for key in ("claims", "claims_needed", "seconds_at_most")],
                         [2, 1, None])

        self.configure("CLAIM_WORKLIFE = 3600")
        reuse = self.await_reason(f"{wide}.0", "no-slot")["reused_claims"]
        began = max(map(int, self.pool.run("condor_status", "-constraint", "DynamicSlot",
                                           "-af", "EnteredCurrentState").split()))
        self.assertEqual((reuse["claims_needed"], reuse["claim_worklife"], reuse["may_be_overtaken"]), (2, 3600, True))
        self.assertTrue(began + 3600 - time.time() <= reuse["seconds_at_most"] <= 3600, reuse)
        self.assertRegex(self.haggle("why"), r"behind 2 reused claims.* CLAIM_WORKLIFE \(3600\) in at most")

        self.pool.run("condor_rm", wide)
        self.configure("CLAIM_WORKLIFE = 1")
        self.pool.await_completion(narrow, 1)


class UnderHTCondor(UnderHaggle):
    control = True


if __name__ == "__main__":
    unittest.main(verbosity=2)
