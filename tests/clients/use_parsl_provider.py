"""Submits, asks after and cancels jobs through Parsl's CondorProvider."""

import os

from parsl.jobs.states import JobState
from parsl.providers import CondorProvider

from job_queue import wait_until


def states(*jobs):
    return [status.state for status in provider.status(list(jobs))]


provider = CondorProvider(cores_per_slot=2, mem_per_slot=1, environment={"GREETING": "hello, world"})
provider.script_dir = os.getcwd()

ended = provider.submit("echo $GREETING > greeting", 1)
wait_until(lambda: states(ended) == [JobState.COMPLETED])

# The machine has room for one.
running, waiting = provider.submit("sleep 600", 1), provider.submit("sleep 600", 1)
wait_until(lambda: states(running) == [JobState.RUNNING])
print(*(state.name for state in states(ended, running, waiting)))
print(*provider.cancel([waiting, running]), *provider.cancel([ended]))
print(*(state.name for state in states(running, waiting)))
