"""For the programs beside it, which the test ends if they wait too long."""

import subprocess
import time


def wait_until(condition):
    while not condition():
        time.sleep(0.1)


def wait_for_statuses(expected):
    wait_until(lambda: subprocess.check_output(["condor_q", "-af", "JobStatus"], text=True).split() == expected)
