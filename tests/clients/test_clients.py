"""Real workflow tools drive a live pool through HTCondor's command names, as an ordinary user."""

import os
import shutil
import signal
import subprocess
import unittest
from pathlib import Path

from condor_links import LinksTest
from pool import COMPLETED, REMOVED, USER
from wire import PATIENCE

HERE = Path(__file__).parent
PROGRAMS = Path(os.environ.get("HAGGLE_CLIENTS", "/nonexistent")) / "bin"
SNAKEMAKE = ("snakemake -s rules.smk --jobs 2 --default-resources mem_mb=200 --cluster 'condor_submit -terse rule.sub "
             "request_cpus={threads} request_memory={resources.mem_mb} -queue executable in'")


def setUpModule():
    if not PROGRAMS.exists() or not shutil.which("snakemake"):
        raise RuntimeError("HAGGLE_CLIENTS must name a conda environment with the tools, and PATH must have snakemake")


class ClientTest(LinksTest):
    def setUp(self):
        super().setUp()
        self.environment |= {"_CONDOR_WORKER_CGROUP": "none"}
        self.start_server("NUM_CPUS = 2\nMEMORY = 4096", "--with-worker")
        self.work = shutil.copytree(HERE, self.folder / "work", ignore=shutil.ignore_patterns("test_*"))
        self.work.chmod(0o777)
        self.as_user = {"user": USER, "group": USER, "extra_groups": []} if os.geteuid() == 0 else {}
        self.environment |= {"HOME": str(self.work)}

    def as_client(self, line, status=0):
        return self.shell(f"cd work && exec {line}", status, **self.as_user)

    def python(self, program):
        return self.as_client(f'env PATH="{PROGRAMS}:$PATH" python {program}').splitlines()

    def text_of(self, name):
        return (self.work / name).read_text()

    def ended_jobs(self, *names):
        self.wait_until(self.statuses, [])
        return sorted(self.query("HISTORY", *names))


class Dask(ClientTest):
    def test_scales_up_computes_and_scales_down(self):
        self.assertEqual(self.python("use_dask.py"), ["sum 328350", "after scaling down 1024"])
        self.assertEqual(self.ended_jobs("ClusterId", "NumJobStarts"), [(1, 1), (2, 1)])
        self.assertEqual(self.as_client("condor_history -af RequestMemory").split(), ["1024"] * 2)
        self.assertIn("Registered to", self.text_of("logs/worker-1.0.err"))
        self.as_client("condor_wait logs/worker-1.log")


class Parsl(ClientTest):
    def test_submit_status_and_cancel(self):
        self.assertEqual(self.python("use_parsl_provider.py"),
                         ["COMPLETED RUNNING PENDING", "True True True", "CANCELLED CANCELLED"])
        self.assertEqual(self.text_of("greeting"), "hello, world\n")
        self.assertEqual(self.ended_jobs("ClusterId"), [1, 2, 3])

    def test_apps(self):
        self.python("use_parsl_apps.py")
        self.assertEqual(self.text_of("result"), "285\nClusterId = 1\n")
        self.assertEqual(self.ended_jobs("JobStatus"), [REMOVED])


class Pycondor(ClientTest):
    def test_a_job_with_several_arguments(self):
        shown = "\n".join(self.python("use_pycondor.py"))
        self.assertRegex(shown, r"(?s)2 job\(s\) submitted to cluster 1\..*\(\d+, \d+, \d+\).*Total for query")
        for name in "ana", "ben":
            self.as_client(f"condor_wait log/greet_{name}.log")
            self.assertEqual(self.text_of(f"output/greet_{name}.output"), f"hello {name}\n")


class Snakemake(ClientTest):
    def test_rules_that_depend_on_each_other(self):
        self.as_client(SNAKEMAKE)
        self.assertEqual(self.text_of("total"), "25\n")
        self.assertEqual(self.ended_jobs("RequestCpus", "RequestMemory", "JobStatus", "ExitCode"),
                         [(1, 200, COMPLETED, 0), (2, 300, COMPLETED, 0), (2, 300, COMPLETED, 0)])

    def test_a_failing_rule(self):
        self.assertIn("Error in rule failing", self.as_client(f"{SNAKEMAKE} partial 2>&1", status=1))
        self.assertFalse((self.work / "partial").exists())
        self.assertIn("no such sample", self.text_of("job.1.err"))
        self.assertEqual(self.ended_jobs("ExitCode"), [1])

    def test_an_interrupt_removes_the_jobs(self):
        # A shell that starts the tests in the background has them ignore the signal.
        words = ["env", "--default-signal=INT", "snakemake", "never", "-s", "rules.smk", "--jobs", "1",
                 "--cluster", "sh submit.sh", "--cluster-cancel", "condor_rm"]
        with (self.log.open("a") as log,
              subprocess.Popen(words, cwd=self.work, env=self.environment, stdout=log, stderr=log,
                               **self.as_user) as snakemake):
            try:
                self.wait_until((self.work / "started").exists)
                snakemake.send_signal(signal.SIGINT)
                snakemake.wait(PATIENCE)
            finally:
                snakemake.kill()
        self.assertEqual(self.ended_jobs("JobStatus"), [REMOVED])


if __name__ == "__main__":
    unittest.main()
