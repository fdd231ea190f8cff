"""What every subcommand has in common."""

import fcntl
import os
import pty
import re
import select
import shlex
import shutil
import signal
import struct
import subprocess
import sys
import termios
import unittest
from collections import defaultdict
from functools import cache

from harness import HAGGLE, SOURCE, HaggleTest
from pool import PoolTest, machine
from wire import PATIENCE

EXAMPLES = SOURCE / "examples"
SNAPSHOT = ["--slots", EXAMPLES / "slots.ads", "--jobs", EXAMPLES / "jobs.ads", "--userprio", EXAMPLES / "userprio.ads",
            "--config", EXAMPLES / "config", "--now", "1800000000"]
FILE_COMMANDS = [["negotiate"], ["why", "105.0"], ["rank", "101.0"], ["userprio"], ["quota"], ["status"], ["q"],
                 ["config"], ["rebalance"], ["reservations"]]
COMMANDS = re.findall(r"(?m)^COMMAND\((\w+)\)", (SOURCE / "tools/command/commands.def").read_text())


@cache
def help_of(*command):
    return subprocess.run([HAGGLE, *command, "--help"], capture_output=True, text=True, check=True).stdout


def options_of(command):
    """Each option's placeholder and description."""
    found = re.findall(r"(?m)^  (?:-\w, )?--([\w-]+)(?: (\S.*?))?  +(\S.*)", help_of(command))
    return {name: (placeholder, description) for name, placeholder, description in found}


class Help(HaggleTest):
    def test_the_overview_lists_every_command(self):
        self.assertEqual(re.findall(r"(?m)^  ([a-z]+)  +[A-Z]", help_of()), COMMANDS)

    def test_every_example_is_a_right_call(self):
        for command in COMMANDS:
            examples = help_of(command).split("\nExample:\n")[1].splitlines()
            self.assertTrue(examples, command)
            for example in examples:
                with self.subTest(example):
                    words = shlex.split(example)
                    call = words[words.index("haggle") + 1:]
                    self.assertEqual(call[0], command)
                    # Options before --help are read, and nothing runs.
                    self.assertEqual(self.haggle(*call, "--help").stdout, help_of(command))

    def test_every_option_is_described(self):
        for command in COMMANDS:
            self.assertEqual(len(options_of(command)), help_of(command).count("\n  -"), command)

    def test_ways_to_ask(self):
        for call in ["help", "q"], ["q", "-help"], ["q", "--help"]:
            self.assertEqual(self.haggle(*call).stdout, help_of("q"))
        self.assertEqual(self.haggle("-h").stdout, help_of())

    def test_the_changelogs_start_with_this_version(self):
        version = self.haggle("--version").stdout.split()[1]
        for path in "CHANGELOG.md", "debian/changelog":
            heading = re.search(r"(?m)^(?:## |haggle \()(\d+\.\d+\.\d+)", (SOURCE / path).read_text())
            self.assertEqual(heading[1], version, path)

    def test_a_manual_page_has_every_option(self):
        subprocess.run([sys.executable, SOURCE / "tools/manual/man_pages.py", HAGGLE, self.folder], check=True)
        for command in COMMANDS:
            page = (self.folder / f"haggle-{command}.1").read_text().replace("\\-", "-")
            self.assertLessEqual(set(options_of(command)), set(re.findall(r"--([\w-]+)", page)))
            self.assertIn(f"\\&{command}\\fR", (self.folder / "haggle.1").read_text())

    def complete(self, *words):
        script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _haggle "$1" "${@: -1}" "${@: -2:1}"; ' \
                 'echo "${COMPREPLY[@]}"'
        return subprocess.run(["bash", "-c", script, SOURCE / "tools/manual/haggle.bash", HAGGLE, *words],
                              capture_output=True, text=True, check=True, env=self.environment).stdout.split()

    def test_completion(self):
        self.assertEqual(self.complete(""), [*COMMANDS, "--help", "--version"])
        self.assertEqual(self.complete("neg"), ["negotiate"])
        self.assertEqual(self.complete("negotiate", "--"), [f"--{name}" for name in options_of("negotiate")])
        self.assertEqual(self.complete("q", "-cons"), ["-constraint"])
        self.assertEqual(self.complete("serve", "--set", "PRIORITY_H"), ["PRIORITY_HALFLIFE="])


class Options(HaggleTest):
    def test_a_name_takes_the_same_value_everywhere(self):
        placeholders = defaultdict(set)
        for command in COMMANDS:
            for name, (placeholder, _) in options_of(command).items():
                placeholders[name].add(placeholder)
        # The listings keep the -format of HTCondor's tools.
        placeholders["format"].remove("FORMAT EXPR...")
        placeholders["since"].remove("JOB|EXPR")  # condor_history fixes its meaning there
        self.assertEqual({name: seen for name, seen in placeholders.items() if len(seen) > 1}, {})

    def test_one_list_of_snapshot_options_serves_every_command(self):
        for call in FILE_COMMANDS:
            with self.subTest(call):
                self.assertNotEqual(self.haggle(*call, *SNAPSHOT).stdout, "")
        self.assertIn("--slots FILE is needed", self.haggle("status", *SNAPSHOT[2:], status=2).stderr)

    def test_spellings(self):
        for spelling in ["--constraint", "ProcId > 2"], ["-con", "ProcId > 2"], ["-constraint=ProcId > 2"]:
            self.assertEqual(self.haggle("q", *SNAPSHOT, *spelling, "-af", "ClusterId").stdout, "101\n106\n107\n")

    def test_a_wrong_call_exits_2_and_names_the_nearest(self):
        for call, message in [([], "usage: haggle COMMAND"),
                              (["negociate"], "did you mean negotiate?"),
                              (["help", "stauts"], "did you mean status?"),
                              (["--verison"], "did you mean --version?"),
                              (["negotiate", "--slost", "x"], "did you mean --slots?"),
                              (["negotiate", "--s"], "could be"),
                              (["negotiate", "--slots"], "--slots needs FILE"),
                              (["negotiate", "--stats=1"], "takes no value"),
                              (["negotiate", "--now", "noon"], "noon"),
                              (["negotiate", *SNAPSHOT, "--format", "csv"], "one of table, tsv, json"),
                              (["negotiate", "slots.ads"], "unexpected argument 'slots.ads'"),
                              *(([command, "--hlep"], "did you mean --help?") for command in COMMANDS)]:
            with self.subTest(call):
                result = self.haggle(*call, status=2)
                self.assertEqual(result.stdout, "")
                self.assertIn(message, result.stderr)
                self.assertRegex(result.stderr, r"Try 'haggle (\w+ )?--help'")

    def test_a_mistyped_job_in_a_file(self):
        for command, status in ("why", 1), ("rank", 1), ("q", 0):
            self.assertIn("no job 150.0; did you mean 105.0?",
                          self.haggle(command, "150.0", *SNAPSHOT, status=status).stderr)
        self.assertIn("did you mean ana?", self.haggle("q", "anna", *SNAPSHOT).stderr)
        self.assertEqual(self.haggle("q", "105.0", "-hold", *SNAPSHOT).stderr, "")


class Streams(PoolTest):
    def test_a_mistyped_job_in_the_live_pool(self):
        self.start_server()
        self.submit(2)
        self.assertIn("did you mean 1.1?", self.haggle("q", "1.7").stderr)
        for call in "why", "rank":
            self.assertIn("did you mean 1.1?", self.haggle(call, "1.7", status=1).stderr)

    def calls_that_print(self):
        self.start_server()
        self.advertise(machine("node1"))
        self.submit(RequestCpus=64)
        job = self.write("job.ad", 'Cmd = "/bin/true"\n')
        return [["--help"], ["--version"], ["q", "--help"], ["eval", "1"], ["q"], ["q", "-long"], ["status", "-json"],
                ["history"], ["metrics"], ["ping"], ["cycle"], ["submit", job], ["hold", "1"],
                *([*call, *SNAPSHOT] for call in FILE_COMMANDS)]

    def run_into(self, output, call):
        return subprocess.run([HAGGLE, *call], stdout=output, stderr=subprocess.PIPE, text=True, env=self.environment)

    def test_a_closed_pipe_ends_quietly(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        for call in self.calls_that_print():
            with self.subTest(call):
                result = self.run_into(writer, call)
                self.assertEqual((result.returncode, result.stderr), (-signal.SIGPIPE, ""))

    def test_a_failed_write_is_an_error(self):
        with open("/dev/full", "w") as full:
            for call in self.calls_that_print():
                with self.subTest(call):
                    result = self.run_into(full, call)
                    self.assertEqual((result.returncode, result.stderr),
                                     (1, "haggle: cannot write the output: No space left on device\n"))

    def test_a_long_load_shows_progress_on_a_terminal_alone(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        logged, shown = (self.start("q", "--jobs", "-", "-totals", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                                    **stream) for stream in ({}, {"stderr": terminal}))
        for _ in range(int(PATIENCE * 10)):
            for process in logged, shown:
                process.stdin.write(f'Owner = "ana"\nNote = "{"x" * 1000}"\n\n'.encode() * 1000)
            if select.select([screen], [], [], 0.1)[0]:
                break
        for process in logged, shown:
            process.stdin.close()
            process.stdin = None
            self.assertEqual(process.wait(PATIENCE), 0)
        os.write(terminal, b"end")
        text = b""
        while not text.endswith(b"end"):
            text += os.read(screen, 4096)
        self.assertRegex(text, rb"^(\r\x1b\[KAds read from standard input: \d+)+\r\x1b\[Kend$")
        self.assertEqual(self.log.read_text(), "")

    def test_a_copy_of_the_program_runs_alone(self):
        copy = shutil.copy(HAGGLE, self.folder)
        self.assertIn("16 matched", self.haggle("negotiate", *SNAPSHOT, executable=copy, env={}).stdout)


if __name__ == "__main__":
    unittest.main()
