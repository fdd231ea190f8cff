"""Builds and submits a job with several arguments through pycondor."""

import getpass

import pycondor

job = pycondor.Job("greet", "/bin/echo", submit="submit", output="output", error="error", log="log",
                   request_memory="100MB", request_disk="10MB", getenv=True, universe="vanilla", notification="never")
job.add_arg("hello ana", name="ana")
job.add_arg("hello ben", name="ben")
job.build_submit(fancyname=False)
print(pycondor.utils.get_condor_version())
print(pycondor.utils.get_queue(getpass.getuser()).decode())
