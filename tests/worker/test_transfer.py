"""Jobs that run in their scratch folder, with their files copied there and back."""

import os
import re
import resource
import signal
import unittest
from pathlib import Path

from described_jobs import check_cases, read_cases
from pool import OTHER_USER, needs_root
from test_isolation import IsolationTest
from test_worker import parent_of

TRANSFER = "should_transfer_files = YES\n"


class AsUnderHTCondor(IsolationTest):
    def test_each_case(self):
        self.start_pool("NUM_CPUS=8")

        def tool(*arguments, folder=self.folder):
            return self.haggle(*arguments, cwd=folder).stdout

        check_cases(self, read_cases(), self.folder, tool)
        self.wait_for_no_scratch()


class NothingIsLost(IsolationTest):
    def hold_reason(self, codes):
        self.wait_for_queue("HoldReasonCode HoldReasonSubCode", [codes])
        return self.shown("q", "-allusers", "-af", "HoldReason")[0]

    def test_output_that_cannot_be_copied_is_kept(self):
        worker = self.start_pool()
        self.submit("echo 1 > a; echo 2 > b", TRANSFER + 'transfer_output_remaps = "a = /dev/full"')
        reason = self.hold_reason("12 28")
        self.assertIn("cannot write /dev/full: No space left on device", reason)
        self.stop_server(worker)
        self.assertEqual(self.text_of(Path(re.search(r"kept in (\S+)", reason)[1]) / "a"), "1")
        self.assertEqual(self.text_of("b"), "2")

    def test_output_is_kept_when_the_folder_has_gone(self):
        self.start_pool()
        (self.folder / "run").mkdir()
        self.submit(f"echo 1 > a; rm -r {self.folder}/run", TRANSFER + "initialdir = run")
        self.assertEqual(self.text_of(Path(re.search(r"kept in (\S+)", self.hold_reason("12 2"))[1]) / "a"), "1")

    def test_a_link_back_to_the_folder_does_not_empty_its_file(self):
        self.start_pool()
        self.write("data", "precious\n")
        self.submit(f"ln -s {self.folder}/data data", TRANSFER)
        self.drain_queue()
        self.assertEqual(self.text_of("data"), "precious")

    def test_a_copy_that_is_cut_short_leaves_the_old_file_whole(self):
        self.start_server()
        limit = 1 << 16
        self.start_worker(f"EXECUTE={self.execute}",
                          preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
        self.write("large", "x" * 2 * limit)
        self.write("state", "earlier\n")
        self.submit(f"ln -s {self.folder}/large state", TRANSFER)
        self.wait_for_queue("HoldReasonCode", ["12"])
        self.assertEqual(self.text_of("state"), "earlier")

    def test_a_file_that_is_replaced_keeps_its_mode_and_its_other_names(self):
        self.start_pool()
        self.write("private", "old\n").chmod(0o600)
        (self.folder / "twin").hardlink_to(self.write("linked", "old\n"))
        (self.folder / "link").symlink_to(self.write("real", "old\n"))
        self.submit("echo new | tee private linked link", TRANSFER)
        self.drain_queue()
        self.assertEqual([self.text_of(name) for name in ("private", "twin", "real")], ["new"] * 3)
        self.assertEqual((self.folder / "private").stat().st_mode & 0o777, 0o600)
        self.assertEqual(list(self.folder.glob("*.part-*")), [])

    def test_a_change_that_is_made_at_once_comes_back(self):
        self.start_pool()
        for proc in range(20):
            self.write(f"in.1.{proc}", "old\n")
        self.submit("echo new > in.$1", TRANSFER + "transfer_input_files = in.1.$(Process)", count=20)
        self.drain_queue()
        self.assertEqual({self.text_of(f"in.1.{proc}") for proc in range(20)}, {"new"})

    def test_odd_things_in_a_tree_stop_no_copy(self):
        self.start_pool()
        self.write("in/file", "one\n")
        os.mkfifo(self.folder / "in/pipe")
        (self.folder / "in/loop").symlink_to(".")
        (self.folder / "in/dangling").symlink_to("nowhere")
        self.submit("mv in out; cat execute/*/in/file > out/twice",
                    TRANSFER + "transfer_input_files = in, execute\ntransfer_output_files = out")
        self.drain_queue()
        self.assertEqual(self.text_of("out/loop/file"), "one")
        self.assertEqual(sorted(os.listdir(self.folder / "out")), ["dangling", "file", "loop", "twice"])

    def test_a_job_that_is_stopped_brings_nothing_back(self):
        self.start_pool()
        self.write("result", "earlier\n")
        self.submit(f"echo half > result; echo $$ > {self.folder}/pid.$1; sleep 600", TRANSFER)
        self.process_of("1.0")
        self.haggle("rm", "1")
        self.drain_queue()
        self.wait_for_no_scratch()
        self.assertEqual(self.text_of("result"), "earlier")


class WhileOutputIsCopied(IsolationTest):
    def setUp(self):
        """The copy waits for a reader of the pipe."""
        super().setUp()
        self.start_pool("MAXJOBRETIREMENTTIME=0")
        os.mkfifo(self.folder / "pipe")
        self.submit(f"echo done > pipe; echo $$ > {self.folder}/pid.$1; echo $PPID > {self.folder}/starter", TRANSFER)
        job, starter = self.process_of("1.0"), int(self.text_of("starter"))

        def children():
            return {int(child) for task in Path(f"/proc/{starter}/task").iterdir()
                    for child in (task / "children").read_text().split()} - {job}

        self.wait_until(lambda: not Path(f"/proc/{job}").exists() and len(children()) == 1)
        self.copier, = children()
        self.assertEqual(parent_of(self.copier), starter)

    def test_preemption_lets_it_finish(self):
        self.haggle("vacate", "1")
        self.assertEqual((self.folder / "pipe").read_text(), "done\n")
        self.drain_queue()
        self.assertEqual(self.shown("history", "-af", "JobStatus", "NumJobStarts"), ["4 1"])

    def test_removal_stops_it(self):
        self.haggle("rm", "1")
        self.drain_queue()
        self.wait_for_no_scratch()

    def test_its_death_holds_the_job_and_keeps_the_output(self):
        os.kill(self.copier, signal.SIGKILL)
        self.wait_for_queue("HoldReasonCode", ["12"])
        self.assertEqual([path.read_text() for path in self.execute.glob("*/pipe")], ["done\n"])


@needs_root
class AsTheUser(IsolationTest):
    def test_the_copies_have_only_the_users_rights(self):
        self.start_pool("NUM_CPUS=4")
        self.write("secret", "root's\n").chmod(0o600)
        self.submit("cp secret leaked", TRANSFER + "transfer_input_files = secret", user=OTHER_USER)
        self.submit(f"ln -s {self.folder}/secret leaked", TRANSFER, user=OTHER_USER)
        self.submit("echo spoilt > secret", TRANSFER, user=OTHER_USER)
        self.submit("echo mine > mine", TRANSFER, user=OTHER_USER)
        self.wait_for_queue("HoldReasonCode HoldReasonSubCode", ["13 13", "12 13", "12 13"])
        self.assertFalse((self.folder / "leaked").exists())
        self.assertEqual(self.text_of("secret"), "root's")
        self.assertEqual((self.folder / "mine").owner(), OTHER_USER)


if __name__ == "__main__":
    unittest.main()
