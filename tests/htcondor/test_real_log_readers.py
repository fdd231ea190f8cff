"""HTCondor's own readers on the event logs that Haggle's pool writes."""

import os
import re
import subprocess
import sys
import unittest

from harness import SOURCE
from pool import PATIENCE
from real_pool import PEER

sys.path.append(str(SOURCE / "tests/worker"))
from test_event_log import ABORTED, LOG, LogTest  # noqa: E402


class ReadByHTCondor(LogTest):
    def run_peer(self, program, *arguments):
        return subprocess.run([PEER / "bin" / program, *arguments], cwd=self.folder, text=True, timeout=PATIENCE,
                              env={"CONDOR_CONFIG": "ONLY_ENV"}, capture_output=True, check=True).stdout

    def test_condor_wait_waits(self):
        self.start_pool()
        self.submit("touch done.$1", LOG, count=20)
        self.assertIn("All jobs done", self.run_peer("condor_wait", "events"))
        self.assertEqual(len(list(self.folder.glob("done.*"))), 20)

    def test_condor_wait_reads_every_event(self):
        self.meet_every_event()
        self.haggle("rm", "4")
        self.wait_until(lambda: self.events()["4.0"][-1], ABORTED)
        echoed = self.run_peer("condor_wait", "-echo:json", "events")
        self.assertEqual(re.findall(r'"EventTypeNumber": (\d+)', echoed),
                         [str(int(kind)) for kind in re.findall(r"(?m)^(\d{3}) ", self.text_of("events"))])
        for words in '"ReturnValue": 2', '"TerminatedBySignal": 9', '"HoldReasonCode": 1', '"LogNotes": "DAG Node: a"':
            self.assertIn(words, echoed)

    def test_the_python_bindings_read_every_event(self):
        bindings = PEER / "root/usr/lib/python3/dist-packages"
        self.meet_every_event()
        # The peer's libraries need its own loader, which starts each of its commands.
        loader = (PEER / "bin/condor_wait").read_text().split("exec ")[1].split(" --argv0")[0].split()
        script = "import htcondor2\nfor event in htcondor2.JobEventLog('events').events(0): print(int(event.type))"
        read = subprocess.check_output([*loader, os.path.realpath(sys.executable), "-c", script], cwd=self.folder,
                                       env={"CONDOR_CONFIG": "ONLY_ENV", "PYTHONPATH": bindings}, text=True)
        self.assertEqual(read.split(),
                         [str(int(kind)) for kind in re.findall(r"(?m)^(\d{3}) ", self.text_of("events"))])


if __name__ == "__main__":
    unittest.main()
