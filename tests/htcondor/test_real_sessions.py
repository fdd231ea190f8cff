"""Sessions that last, between Haggle and HTCondor's real daemons. `make check-htcondor` runs this."""

import re
import unittest

from real_pool import RealPool, eventually

SETTINGS = """
SEC_ENABLE_MATCH_PASSWORD_AUTHENTICATION = false
COLLECTOR_DEBUG = D_SECURITY:2 D_COMMAND
MAX_COLLECTOR_LOG = 0
SEC_CLIENT_SESSION_DURATION_NEGOTIATOR = 7777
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


if __name__ == "__main__":
    unittest.main(buffer=True, verbosity=2)
