"""HTCondor's condor_submit_dag and condor_dagman in Haggle's own pool, set up as docs/workflows.md says."""

import os
import re
import shutil
import subprocess
import unittest
from pathlib import Path

from harness import HAGGLE, SOURCE
from pool import COMPLETED, REMOVED, RUNNING, PoolTest
from real_pool import AS_USER, PEER
from wire import PATIENCE

NAMES = re.findall(r"(?m)^CONDOR_TOOL\((\w+),", (SOURCE / "tools/condor/names.def").read_text())
# A node notes its name, waits while there is a file wait.NAME, and fails until its run number $2.
NODE = """#!/bin/sh
echo $1 >> order
while [ -e wait.$1 ]; do sleep 0.05; done
[ $(grep -c $1 order) -ge $2 ]
"""


def node(name, runs_needed=1):
    return f'JOB {name} node.sub\nVARS {name} needed="{runs_needed}"\n'


def addresses_of(process):
    """The local addresses of its IP sockets, as the kernel spells them."""
    files = {os.path.realpath(path).rpartition("/")[2] for path in Path(f"/proc/{process}/fd").iterdir()}
    tables = (path for path in Path("/proc/net").iterdir() if re.fullmatch("(tcp|udp)6?", path.name))
    rows = (line.split() for table in tables for line in table.read_text().splitlines()[1:])
    return {row[1].split(":")[0] for row in rows if f"socket:[{row[9]}]" in files}


class DagTest(PoolTest):
    def setUp(self):
        super().setUp()
        self.folder.chmod(0o777)
        # The build folder may be closed to other users.
        shutil.copy(HAGGLE, self.folder / "haggle")
        (self.folder / "bin").mkdir()
        for name in NAMES:
            (self.folder / f"bin/condor_{name}").symlink_to("../haggle")
        self.write("node.sh", NODE).chmod(0o755)
        self.write("node.sub", "executable = node.sh\narguments = $(JOB) $(needed)\nrequest_disk = 1M\nqueue\n")
        self.start_server()
        worker = self.start("worker", "--set", "NUM_CPUS=1", "--set", "WORKER_CGROUP=none",
                            executable=self.folder / "haggle")
        self.addCleanup(self.stop_server, worker)

    def shell(self, line):
        environment = {"PATH": f"{self.folder}/bin:{PEER}/bin:/usr/bin:/bin", "CONDOR_CONFIG": "ONLY_ENV",
                       "HAGGLE_HOME": str(self.home),
                       # DAGMan refuses to work in /tmp, and looks at its log only every five seconds.
                       "_CONDOR_DAGMAN_USE_STRICT": "0", "_CONDOR_DAGMAN_USER_LOG_SCAN_INTERVAL": "1"}
        result = subprocess.run(line, shell=True, cwd=self.folder, env=environment, text=True, timeout=PATIENCE,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **AS_USER)
        self.assertEqual(result.returncode, 0, result.stdout)
        return result.stdout

    def submit_dag(self, text):
        self.write("d.dag", text)
        self.assertNotIn("warning", self.shell("condor_submit_dag d.dag"))

    def order(self):
        path = self.folder / "order"
        return "".join(path.read_text().split()) if path.exists() else ""

    def dagman_output(self):
        return self.shell("tail -n 60 d.dag.dagman.out d.dag.lib.err; true")

    def wait_until(self, look, expected=True):
        try:
            super().wait_until(look, expected)
        except AssertionError as failure:
            raise AssertionError(self.dagman_output()) from failure

    def assert_end(self, status, exit_code, order):
        self.wait_until(self.statuses, [])
        end = max(self.query("HISTORY", "ClusterId", "JobStatus", "ExitCode", constraint="JobUniverse == 7 && "
                             "isUndefined(DAGManJobId)"))
        self.assertEqual((*end[1:], self.order()), (status, exit_code, order), self.dagman_output())

    def test_order_and_retry_on_one_core(self):
        self.submit_dag(node("C") + node("B", 3) + node("A") + "PARENT A CHILD B\nPARENT B CHILD C\nRETRY B 2\n"
                        "SCRIPT POST A /usr/bin/touch post\n")
        self.assert_end(COMPLETED, 0, "ABBBC")
        self.assertTrue((self.folder / "post").exists())
        self.assertEqual(self.query("HISTORY", "DAGManJobId", constraint="JobUniverse == 5"), [1] * 5)
        self.shell("condor_wait -wait 30 d.dag.dagman.log")

    def test_a_failed_dag_goes_on_from_its_rescue_file(self):
        dag = node("A") + node("B", 3) + node("C") + "PARENT A CHILD B\nPARENT B CHILD C\nRETRY B 1\n"
        self.submit_dag(dag)
        self.assert_end(COMPLETED, 1, "ABB")
        self.assertEqual(re.findall(r"(?m)^DONE (\w+)", (self.folder / "d.dag.rescue001").read_text()), ["A"])
        self.submit_dag(dag)
        self.assert_end(COMPLETED, 0, "ABBBC")

    def test_removing_the_dag_removes_its_nodes(self):
        self.write("wait.A", "")
        self.write("wait.B", "")
        self.submit_dag(node("A") + node("B") + node("C") + "PARENT A B CHILD C\n")
        self.wait_until(lambda: (len(self.statuses()), len(self.order())), (3, 1))
        dagman = re.search(r"PID = (\d+)", (self.folder / "d.dag.dagman.out").read_text())[1]
        self.assertLessEqual(addresses_of(dagman), {"0100007F"})
        self.shell("condor_rm 1")
        self.wait_until(self.statuses, [])
        self.assertEqual(self.query("HISTORY", "JobStatus"), [REMOVED] * 3)
        self.assertTrue((self.folder / "d.dag.rescue001").exists())

    def test_no_node_runs_twice_after_a_crash_or_a_hold(self):
        self.write("wait.B", "")
        self.submit_dag(node("A") + node("B") + node("C") + "PARENT A CHILD B\nPARENT B CHILD C\n")
        self.wait_until(self.order, "AB")
        self.kill_server()
        self.start_server()
        self.shell("condor_hold 1")
        self.wait_until(lambda: self.query("JOBS", "RemoteHost")[0], None)
        self.assertEqual(self.statuses()[1:], [RUNNING])
        (self.folder / "wait.B").unlink()
        self.shell("condor_release 1")
        self.assert_end(COMPLETED, 0, "ABC")

    def test_a_dag_within_a_dag(self):
        self.write("inner.dag", node("A"))
        self.submit_dag("SUBDAG EXTERNAL I inner.dag\n" + node("B") + "PARENT I CHILD B\n")
        self.assert_end(COMPLETED, 0, "AB")


if __name__ == "__main__":
    unittest.main()
