"""Jobs that run in their scratch folder, with their files copied there and back."""

import os
import re
import resource
import shutil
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
        kept = re.findall(r"kept in (\S+)", tool("q", "-af", "HoldReason"))
        self.assertEqual(len(kept), 2)  # for the link out of a folder, and the misspelt output
        for folder in kept:
            shutil.rmtree(folder)
        self.wait_for_no_scratch()


class NothingIsLost(IsolationTest):
    def hold_reason(self, codes):
        self.wait_for_queue("HoldReasonCode HoldReasonSubCode", [codes])
        return self.shown("q", "-allusers", "-af", "HoldReason")[0]

    def kept_folders(self, *codes):
        self.wait_for_queue("HoldReasonCode HoldReasonSubCode", list(codes))
        return [Path(re.search(r"kept in (\S+)", reason)[1]) for reason in self.shown("q", "-af", "HoldReason")]

    def test_what_a_job_made_is_kept_when_a_listed_output_is_missing(self):
        self.start_pool()
        self.write("in/old", "old\n")
        made = ["result", "new/result", "in/result", "in/old"]
        for path in made:
            self.submit(f"mkdir new; echo 1 > {path}",
                        TRANSFER + "transfer_input_files = in\ntransfer_output_files = reslt")
        kept = self.kept_folders(*["12 2"] * len(made))
        self.haggle("rm", "-all")
        self.drain_queue()
        self.assertEqual([self.text_of(folder / path) for folder, path in zip(kept, made)], ["1"] * len(made))

    def test_nothing_is_kept_when_all_that_a_job_made_came_back(self):
        self.start_pool()
        self.write("in/old", "old\n")
        self.submit("mkdir out; echo 1 > out/a",
                    TRANSFER + "transfer_input_files = in\ntransfer_output_files = out, missing")
        self.assertIn("cannot read missing: No such file", self.hold_reason("12 2"))
        self.wait_for_no_scratch()

    def test_a_folder_that_a_link_leads_out_to_is_kept(self):
        self.start_pool()
        targets = ["../real", "$PWD/real", "$PWD/o/inner", "../o/inner", "here/../real"]
        for target in targets:
            self.submit(f"mkdir -p real o/inner; echo 1 | tee real/f o/inner/f; ln -s . o/here; "
                        f"ln -s {target} o/latest",
                        TRANSFER + "transfer_output_files = o\noutput_directory = run$(Cluster)")
        for folder in self.kept_folders(*["12 21"] * len(targets)):
            self.assertEqual(self.text_of(folder / "o/latest/f"), "1")

    def test_a_link_within_a_tree_stays_a_link(self):
        self.start_pool()
        self.submit("mkdir -p o/real o/deep; echo 1 > o/real/f; ln -s ../real o/deep/latest",
                    TRANSFER + "transfer_output_files = o")
        self.drain_queue()
        self.assertEqual(os.readlink(self.folder / "o/deep/latest"), "../real")

    def test_two_outputs_for_one_path_are_kept(self):
        self.start_pool()
        self.write("f", "old\n")
        self.submit("echo 1 > a; echo 2 > b", TRANSFER + 'transfer_output_remaps = "a = b; b = c"')
        self.submit("echo said; echo changed > f", TRANSFER + "transfer_input_files = f\noutput = f")
        remapped, replaced = self.kept_folders("12 17", "12 17")
        self.assertEqual([self.text_of(path) for path in (remapped / "a", remapped / "b", replaced / ".job.out", "f")],
                         ["1", "2", "said", "changed"])

    def test_remaps_that_would_never_end_apply_once(self):
        self.start_pool()
        self.submit("echo 1 > a; echo 2 > b; echo 3 > c; echo 4 | tee d e",
                    TRANSFER + 'transfer_output_remaps = "a = b; b = a; c = c/1; d = /dev/null; e = /dev/null"')
        self.drain_queue()
        self.assertEqual([self.text_of(name) for name in ("a", "b", "c/1")], ["2", "1", "3"])

    def test_output_that_replaces_an_input_by_another_name_keeps_it_private(self):
        self.start_pool()
        (self.folder / "link").symlink_to(self.write("f", "b\na\n"))
        (self.folder / "f").chmod(0o600)
        self.submit("sort", TRANSFER + "input = f\noutput = link")
        self.drain_queue()
        self.assertEqual((self.text_of("f"), (self.folder / "f").stat().st_mode & 0o777), ("a\nb", 0o600))
        self.assertEqual(list(self.folder.glob(".job.*")), [])

    def test_input_that_is_read_in_place_is_not_emptied(self):
        self.start_pool()
        self.write("f", "precious\n")
        self.submit("sort", "input = f\noutput = f")
        self.submit("sort", TRANSFER + "transfer_input = false\ninput = f\nerror = ./f")
        self.wait_for_queue("HoldReasonCode", ["7", "7"])
        self.assertEqual(self.text_of("f"), "precious")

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

    def test_a_file_that_is_replaced_keeps_its_other_names_and_gets_the_new_mode(self):
        self.start_pool()
        self.write("plain", "old\n")
        (self.folder / "twin").hardlink_to(self.write("linked", "old\n"))
        (self.folder / "link").symlink_to(self.write("real", "old\n"))
        self.submit("umask 077; echo new | tee plain linked link", TRANSFER)
        self.drain_queue()
        for name in "plain", "twin", "real":
            self.assertEqual((self.text_of(name), (self.folder / name).stat().st_mode & 0o777), ("new", 0o600))
        self.assertEqual(list(self.folder.glob("*.part-*")), [])

    def test_only_a_new_folder_gets_the_mode_of_its_source(self):
        self.start_pool()
        for name in "old", "usual":
            (self.folder / name).mkdir()
        self.submit("umask 077; mkdir old new moved; touch old/a new/a moved/a",
                    TRANSFER + 'transfer_output_files = old, new, moved\ntransfer_output_remaps = "moved = way/there"')
        self.drain_queue()
        modes = {name: (self.folder / name).stat().st_mode & 0o777
                 for name in ("usual", "old", "way", "new", "way/there")}
        self.assertEqual(list(modes.values()), [modes["usual"]] * 3 + [0o700] * 2)

    def test_a_remapped_folder_of_a_listed_file_stays_private(self):
        self.start_pool()
        self.submit("mkdir -p p/sub; touch p/sub/f top; chmod 700 p", TRANSFER + "preserve_relative_paths = true\n"
                    'transfer_output_files = p/sub/f, top\ntransfer_output_remaps = "p = q; top = results/top"')
        self.drain_queue()
        self.assertEqual([(self.folder / name).stat().st_mode & 0o777 for name in ("q", "q/sub", "results")],
                         [0o700, 0o755, 0o755])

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
