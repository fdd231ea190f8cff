"""Sessions that last, between Haggle and HTCondor's real daemons. `make check-htcondor` runs this."""

import re
import subprocess
import unittest

from real_pool import RealPool, eventually

SETTINGS = """
SEC_ENABLE_MATCH_PASSWORD_AUTHENTICATION = false
COLLECTOR_DEBUG = D_SECURITY:2 D_COMMAND
MAX_COLLECTOR_LOG = 0
SEC_CLIENT_SESSION_DURATION_NEGOTIATOR = 7777
SEC_USE_FAMILY_SESSION = false
SCHEDD_DEBUG = D_SECURITY
MAX_SCHEDD_LOG = 0
GROUP_NAMES = physics
"""


class Sessions(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.pool = RealPool(SETTINGS)
        cls.addClassCleanup(cls.pool.close)
        cls.pool.boot()

    def tearDown(self):
        print(self.pool.log()[-1500:])

    def sessions(self, seconds=7777):
        """The ids of those that Haggle has started with the collector, told apart by their duration."""
        return re.findall(rf"added incoming session id (\S+) to cache for {seconds + 20} seconds",
                          self.pool.log("CollectorLog"))

    def await_resumptions(self, count):
        def resumed():
            log = self.pool.log("CollectorLog")
            return sum(log.count(f"resuming session id {session}") for session in self.sessions())

        before = resumed()
        eventually(lambda: resumed() >= before + count, "Haggle to resume a session")

    def reconfigure(self, settings, daemon="-negotiator"):
        self.pool.write("config.d/70-test", settings)
        self.pool.run("condor_reconfig", daemon)

    def test_queries_share_a_session_until_the_collector_restarts(self):
        self.await_resumptions(4)
        before = self.sessions()
        self.await_resumptions(4)
        self.assertEqual(self.sessions(), before)

        self.pool.kill_and_await("condor_collector")
        eventually(lambda: self.sessions() != before, "a new session")
        self.await_resumptions(2)
        self.assertNotIn("does not know the session", self.pool.log())
        self.pool.await_completion(eventually(lambda: self.pool.submit(1, "ann")), 1)

    def test_reconfiguring_drops_the_sessions_and_a_short_one_is_replaced(self):
        self.addCleanup(self.reconfigure, "")
        self.reconfigure("SEC_NEGOTIATOR_DEFAULT_SESSION_DURATION = 1")
        eventually(lambda: len(self.sessions(1)) >= 4, "sessions of one second")

    def test_a_refusal_within_a_session_is_explained(self):
        self.await_resumptions(2)
        self.addCleanup(self.reconfigure, "", "-collector")
        self.reconfigure("COLLECTOR.DENY_NEGOTIATOR = *", "-collector")
        eventually(lambda: "its ALLOW and DENY settings refuse" in self.pool.log(), "the reason")

    def test_a_tool_resumes_its_session_with_haggle(self):
        command = [self.pool.program("condor_config_val"), "-debug", "-negotiator", *["GROUP_NAMES"] * 3]
        result = subprocess.run(command, capture_output=True, text=True,
                                **self.pool.options({"TOOL_DEBUG": "D_SECURITY"}))
        self.assertEqual(result.stdout, "physics\n" * 3)
        shown = result.stderr
        self.assertEqual(len(re.findall(r"added session [-0-9a-f]{36} to cache for 60 seconds", shown)), 1, shown)
        self.assertEqual(len(re.findall(r"using session [-0-9a-f]{36} for", shown)), 2, shown)

    def reschedule(self):
        """The session in which the schedd, with no UDP, next asks Haggle for a cycle without a handshake."""
        start = len(self.pool.log("SchedLog"))

        def resumed():
            self.pool.run("condor_reschedule")
            return re.findall(r"using session ([-0-9a-f]{36}) for .*noUDP.*<421>", self.pool.log("SchedLog")[start:])

        return eventually(resumed, "the schedd to resume a session")[-1]

    def test_the_schedd_keeps_its_session_until_the_keys_change(self):
        def reconfigure_haggle():
            before = self.pool.log().count("Reconfigured")
            self.reconfigure("NEGOTIATOR_SUBMITTER_CONSTRAINT = false")
            eventually(lambda: self.pool.log().count("Reconfigured") > before)

        # A schedd asks for a cycle only while it has idle jobs that no negotiator asks about.
        self.addCleanup(self.reconfigure, "")
        self.addCleanup(self.pool.run, "condor_rm", self.pool.submit(1, "bob", "requirements = false"))
        reconfigure_haggle()
        self.reschedule()  # may have been in a session that has just ended
        first = self.reschedule()
        reconfigure_haggle()
        self.assertEqual([self.reschedule(), self.reschedule()], [first, first])
        self.pool.write("passwords/another", "secret")
        reconfigure_haggle()
        eventually(lambda: self.reschedule() != first, "a new session")


if __name__ == "__main__":
    unittest.main(buffer=True, verbosity=2)
