"""Runs Parsl apps on workers that a HighThroughputExecutor starts as jobs."""

import os
import sys

import parsl
from parsl.executors import HighThroughputExecutor
from parsl.providers import CondorProvider


@parsl.python_app
def square(number):
    return number * number


@parsl.bash_app
def record(*numbers, stdout):
    return f"echo {sum(numbers)}; grep '^ClusterId ' $_CONDOR_JOB_AD"


provider = CondorProvider(cores_per_slot=1, mem_per_slot=1, worker_init=f"export PATH={sys.prefix}/bin:$PATH")
executor = HighThroughputExecutor(address="127.0.0.1", provider=provider)
with parsl.load(parsl.Config(executors=[executor], usage_tracking=0)):
    record(*map(square, range(10)), stdout=os.path.abspath("result")).result()
