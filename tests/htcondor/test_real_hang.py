"""HTCondor's real master restarts a Haggle that hangs. It looks once a minute, so this takes that long."""

import re
import signal
import socket
import unittest

from real_pool import RealPool, eventually, send

# Two further negotiators, whose -local-name the master supplies.
SETTINGS = """
DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR STUCK STOPPED
DC_DAEMON_LIST = + STUCK STOPPED
STUCK = $(NEGOTIATOR)
STUCK.COLLECTOR_HOST = 127.0.0.1:{port}
STUCK.QUERY_TIMEOUT = 10000
STUCK.NEGOTIATOR_LOG = $(LOG)/StuckLog
STOPPED = $(NEGOTIATOR)
STOPPED_ARGS = $(NEGOTIATOR_ARGS)
STOPPED.NEGOTIATOR_LOG = $(LOG)/StoppedLog
NEGOTIATOR_NOT_RESPONDING_TIMEOUT = 25
NEGOTIATOR_INTERVAL = 1000
"""


class Hangs(unittest.TestCase):
    def test_a_stuck_cycle_and_a_stopped_process_are_restarted_and_an_idle_one_is_not(self):
        silent = self.enterContext(socket.create_server(("127.0.0.1", 0), backlog=500))
        pool = RealPool(SETTINGS.format(port=silent.getsockname()[1]))
        self.addCleanup(pool.close)
        pool.start("condor_master", "-f")

        def pids():
            shown = pool.run("condor_who", "-quick")
            return {name: int(pid) for name, pid in re.findall(r"(?m)^(\w+)_PID = (\d+)", shown)
                    if f'{name}_State = "Ready"' in shown}

        first = eventually(lambda: len(ready := pids()) == 3 and ready, "three ready negotiators")
        send([first["STOPPED"]], signal.SIGSTOP)
        eventually(lambda: "past NOT_RESPONDING_TIMEOUT" in pool.log("StuckLog"))
        for name in "STUCK", "STOPPED":
            eventually(lambda: f"Child pid {first[name]} appears hung" in pool.log("MasterLog"), f"the end of {name}")
            eventually(lambda: pids().get(name, 0) not in (0, first[name]), f"the restart of {name}")
        self.assertEqual(pids()["NEGOTIATOR"], first["NEGOTIATOR"])


if __name__ == "__main__":
    unittest.main(buffer=True, verbosity=2)
