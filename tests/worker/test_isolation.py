"""What a job gets from its worker, what it leaves behind, and on which machines it runs."""

import ctypes
import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
import unittest
from pathlib import Path

from pool import OTHER_USER, needs_root
from test_worker import GATED, WorkerTest, parent_of, state_of

needs_mounts = unittest.skipUnless(
    shutil.which("unshare") and subprocess.run(["unshare", "-m", "true"], capture_output=True).returncode == 0,
    "no right to mount")

# Each stray holds the lock, so a second run that gets it shows that all are gone.
STRAYS = """exec 9>> lock; flock -n 9 || echo overlap >> runs; echo run >> runs; [ -e pid.$1 ] && exit
echo $_CONDOR_SCRATCH_DIR > scratch
env -i /bin/sleep 600 & a=$!
env -i setsid /bin/sleep 600 & b=$!
c=$(env -i setsid sh -c '/bin/sleep 600 > /dev/null & echo $!')
(bash -c 'ulimit -x 5; echo $$ > pid.unmarked; exec sleep 600'; true) &
echo $a $b $c > strays
""" + GATED


def take_own_mounts(hidden=None):
    """In a child: its mounts are its own from here on, and the folder `hidden` is empty."""
    clone_newns = 0x20000
    assert ctypes.CDLL(None).unshare(clone_newns) == 0
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    if hidden:
        subprocess.run(["mount", "-t", "tmpfs", "none", hidden], check=True)


def be_host(name, hidden=None):
    """In a child: it is on a machine of that name from here on."""
    clone_newuts = 0x4000000
    assert ctypes.CDLL(None).unshare(clone_newuts) == 0
    socket.sethostname(name)
    take_own_mounts(hidden)


class IsolationTest(WorkerTest):
    def setUp(self):
        super().setUp()
        self.folder.chmod(0o1777)
        self.execute = self.folder / "execute"
        self.execute.mkdir()
        self.execute.chmod(0o1777)
        self.environment["_CONDOR_EXECUTE"] = str(self.execute)

    def start_unprivileged_pool(self):
        """Gives the user and a way to start their worker."""
        if os.geteuid() != 0:
            self.start_server()
            return None, self.start_worker
        self.start_server(f"POOL_MACHINES = {OTHER_USER}")
        self.environment["XDG_STATE_HOME"] = str(self.folder / "state")
        self.haggle_as(OTHER_USER, "ping")
        return OTHER_USER, lambda: self.start_worker(executable=self.folder / "haggle", user=OTHER_USER)

    def wait_for_no_scratch(self):
        self.wait_until(lambda: list(self.execute.iterdir()), [])


class Orphans(IsolationTest):
    def check_kill(self, start_worker, user, with_worker):
        worker = start_worker()
        self.submit(STRAYS, user=user)
        job = self.process_of("1.0")
        strays = [*map(int, self.text_of("strays").split()), self.process_of("unmarked")]
        environment = dict(entry.split("=", 1) for entry in Path(f"/proc/{job}/environ").read_text().split("\0")[:-1])
        bystander = subprocess.Popen(["sleep", "600"], env=environment, user=user)
        self.addCleanup(bystander.wait)
        self.addCleanup(bystander.kill)
        starter = parent_of(job)
        if with_worker:
            os.kill(starter, signal.SIGSTOP)
            worker.kill()
            worker.wait()
        os.kill(starter, signal.SIGKILL)
        self.wait_until(lambda: not any(map(state_of, strays)))
        self.wait_for_no_scratch()
        if with_worker:
            start_worker()
        self.drain_queue()
        self.assertEqual(self.text_of("runs"), "run\nrun")
        self.assertIn(state_of(bystander.pid), ("R", "S"))

    def test_the_starter_dies(self):
        self.start_server()
        self.check_kill(self.start_worker, None, with_worker=False)

    def test_the_starter_and_the_worker_die(self):
        self.start_server()
        self.check_kill(self.start_worker, None, with_worker=True)

    def test_both_die_without_privileges(self):
        user, start_worker = self.start_unprivileged_pool()
        self.check_kill(start_worker, user, with_worker=True)

    def test_the_cleaner_dies_too(self):
        self.start_server()
        worker = self.start_worker()
        self.submit(STRAYS)
        self.process_of("1.0")
        helpers = list(map(int, Path(f"/proc/{worker.pid}/task/{worker.pid}/children").read_text().split()))
        self.assertEqual(len(helpers), 2)
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for process in (*helpers, worker.pid):
                os.kill(process, number)
        self.start_worker()
        self.drain_queue()
        self.assertEqual(self.text_of("runs"), "run\nrun")
        self.wait_for_no_scratch()

    def test_a_process_that_keeps_forking_is_caught(self):
        self.start_pool()
        hop = self.write("hop.py", "import os, time\nfor _ in range(20000):\n    time.sleep(0.001)\n"
                         "    if os.fork(): os._exit(0)\n    os.setsid()\n")
        self.submit("exec 9>> lock; flock -n 9 || echo overlap >> runs; echo run >> runs; [ -e pid.$1 ] && exit\n"
                    f"{sys.executable} {hop}; " + GATED)
        os.kill(parent_of(self.process_of("1.0")), signal.SIGKILL)
        self.drain_queue()
        self.assertEqual(self.text_of("runs"), "run\nrun")

    def test_another_job_is_spared(self):
        self.start_pool("NUM_CPUS=3")
        self.submit(GATED, count=2)
        first, second = self.process_of("1.0"), self.process_of("1.1")
        os.kill(parent_of(first), signal.SIGKILL)
        self.wait_until(lambda: self.process_of("1.0") != first)
        self.assertIn(state_of(second), ("R", "S", "D"))


class Scratch(IsolationTest):
    def test_the_folder_and_its_variables(self):
        user = OTHER_USER if os.geteuid() == 0 else None
        self.start_pool("NUM_CPUS=3")
        self.submit('s=$_CONDOR_SCRATCH_DIR; echo $s $TMPDIR $TMP $TEMP; pwd; [ -O $s ] && stat -c %a $s; '
                    'grep -h "^ProcId\\|^Cpus" $_CONDOR_JOB_AD $_CONDOR_MACHINE_AD',
                    "environment = _CONDOR_SCRATCH_DIR=/outer;TEMP=/outer", count=2, user=user)
        self.drain_queue()
        first, second = (self.text_of(f"out.1.{job}").splitlines() for job in (0, 1))
        scratch = first[0].split()[0]
        self.assertEqual(Path(scratch).parent, self.execute)
        self.assertEqual(first, [" ".join([scratch] * 4), str(self.folder.resolve()), "700",
                                 "ProcId = 0", "Cpus = 1"])
        self.assertNotIn(scratch, second[0])
        self.wait_for_no_scratch()

    def test_a_jobs_own_place_for_temporary_files_stands(self):
        self.start_pool()
        self.submit('[ "$TMP" = "$_CONDOR_SCRATCH_DIR" ] && echo $TMPDIR', "environment = TMPDIR=/big/disk")
        self.assertEqual(self.text_of("out.1.0"), "/big/disk")

    def test_any_tree_is_removed_and_no_link_followed(self):
        user, start_worker = self.start_unprivileged_pool()
        start_worker()
        self.submit("set -e; mkdir kept; touch kept/file; k=$PWD/kept; cd $TMPDIR; "
                    "mkdir -p $(yes removed-0 | head -n 3000 | tr '\\n' /); "
                    "mkdir -p a/b/c; touch a/b/c/f; mkfifo a/p; ln -s $k link; ln -s $k a/link; ln $k/file a/hard; "
                    "chmod 0 a/b/c a/b; chmod 500 a; chmod 0 .", user=user)
        self.submit("k=$PWD/kept; rm -r $TMPDIR; ln -s $k $TMPDIR", user=user)
        self.drain_queue()
        self.assertEqual(self.shown("history", "-af", "ExitCode"), ["0", "0"])
        self.wait_for_no_scratch()
        self.assertTrue((self.folder / "kept/file").exists())

    @needs_root
    def test_root_deletes_nothing_that_the_user_could_not(self):
        self.start_pool()
        self.write("users/roots/file", "")
        shutil.chown(self.folder / "users", OTHER_USER)
        self.submit("mv users $TMPDIR", user=OTHER_USER)
        self.drain_queue()
        self.assertEqual(len(list(self.execute.rglob("file"))), 1)

    @needs_mounts
    def test_no_mount_is_entered(self):
        self.start_server()
        self.start_worker(preexec_fn=take_own_mounts)
        self.write("kept/file", "")
        self.submit("mkdir -p $TMPDIR/a/m && mount --bind kept $TMPDIR/a/m")
        self.drain_queue()
        self.assertEqual(self.shown("history", "-af", "ExitCode"), ["0"])
        self.assertTrue((self.folder / "kept/file").exists())
        self.assertIn("cannot remove the scratch folder", self.log.read_text())

    def test_a_machine_without_scratch_space_holds_no_job(self):
        worker = self.start_pool()
        self.execute.rmdir()
        self.submit("true")
        self.wait_until(lambda: "cannot make the scratch folder" in self.log.read_text())
        self.wait_for_queue("JobStatus", ["1"])
        worker.send_signal(signal.SIGHUP)
        self.drain_queue()


class Inheritance(IsolationTest):
    def test_a_job_starts_as_from_a_plain_shell(self):
        def spoil():
            resource.setrlimit(resource.RLIMIT_NOFILE, (200, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
            signal.signal(signal.SIGUSR1, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})
            os.umask(0o077)
            subprocess.run(["renice", "-n", "-5", str(os.getpid())], capture_output=True)

        with self.log.open("a") as extra:
            self.start_server("", "--with-worker", preexec_fn=spoil, pass_fds=[extra.fileno()])
        self.submit("ulimit -n; umask; nice; ls /proc/self/fd | xargs")
        self.haggle("submit", "-", input='Cmd = "grep"\nArgs = "^Sig[BI] /proc/self/status"\nOut = "signals"\n')
        self.drain_queue()
        nice = str(0 if os.geteuid() == 0 else os.nice(0))
        self.assertEqual(self.text_of("out.1.0").splitlines(), ["200", "0022", nice, "0 1 2 3"])
        # The C library keeps the signals from 32 on to itself.
        self.assertEqual([line[-7:] for line in self.text_of("signals").splitlines()], ["0000000"] * 2)

    @needs_root
    def test_a_job_cannot_name_its_starters_files(self):
        worker = self.start_pool("NUM_CPUS=8")
        self.submit(GATED)
        other = self.process_of("1.0")
        self.submit("echo spoilt", "output = /dev/fd/$INT(Number)\nNumber = 3 + $(Process)", count=7, user=OTHER_USER)
        self.wait_for_queue("HoldReasonCode", ["undefined"] + ["7"] * 7)
        self.assertIsNone(worker.poll())
        self.assertNotEqual(state_of(other), "")


class Domains(IsolationTest):
    def start_named(self, name, *knobs, **options):
        self.start_worker(f"STARTD_NAME={name}", "NUM_CPUS=3", *knobs, **options)
        self.wait_until(lambda: name in self.query("ADVERTISED", "Machine"))

    def test_jobs_go_only_to_their_domain(self):
        self.start_server("FILESYSTEM_DOMAIN = here")
        self.start_named("far", "FILESYSTEM_DOMAIN=there")
        for commands in ("", "+Requirements = true", *(f"should_transfer_files = {x}" for x in ("yes", "no"))):
            self.assertIn("FileSystemDomain" if "yes" not in commands else "HasFileTransfer",
                          self.submit("true", commands).stderr)
        self.haggle("submit", "-", input='Cmd = "/bin/true"\n')
        self.assertEqual(self.cycle(), 0)
        self.start_named("near", "FILESYSTEM_DOMAIN=here")
        self.drain_queue()
        self.assertEqual([host.split("@")[1] for host in self.shown("history", "-af", "LastRemoteHost")], ["near"] * 5)

    def test_one_machine_needs_no_setting(self):
        user = OTHER_USER if os.geteuid() == 0 else None
        self.start_server("NETWORK_HOSTNAME = box\nDEFAULT_DOMAIN_NAME = example.org", "--with-worker")
        self.submit("true", "should_transfer_files = yes", user=user)
        self.drain_queue()

    def test_a_worker_on_the_servers_machine_takes_its_domain(self):
        self.start_server("FILESYSTEM_DOMAIN = site")
        self.start_worker()
        self.submit("true")
        self.drain_queue()
        self.check_lost_folder()

    def test_another_host_that_sees_the_folder_needs_no_setting(self):
        self.start_server()
        self.start_named("node", "NETWORK_HOSTNAME=node.example.org")
        self.submit("true", "should_transfer_files = no",
                    env=self.environment | {"_CONDOR_NETWORK_HOSTNAME": "login.example.org"})
        self.drain_queue()

    def test_queued_jobs_follow_the_default_domain_to_its_new_name(self):
        self.start_server("NETWORK_HOSTNAME = old.example.org")
        self.submit("true", count=2)
        self.submit("true", '+FileSystemDomain = "far"')
        self.stop_server()
        self.start_server("NETWORK_HOSTNAME = new.example.org")
        self.assertEqual(self.query("JOBS", "FileSystemDomain"), ["new.example.org"] * 2 + ["far"])
        for name in "site", "other":
            self.write("config", f"FILESYSTEM_DOMAIN = {name}")
            self.haggle("reconfig")
            self.assertEqual(self.query("JOBS", "FileSystemDomain"), ["site", "site", "far"])
        self.start_worker("FILESYSTEM_DOMAIN=site")
        self.wait_for_queue("ClusterId", ["2"])

    def test_which_folders_of_another_host_pass_for_the_jobs(self):
        self.start_pool()
        self.submit("true", "hold = true")
        _, file_system, inode, path = self.query("JOBS", "IwdOrigin")[0].split()
        if file_system == "network":
            self.skipTest("the test's folder is not on a local disk")
        for origin, runs in [(f"container {file_system} {inode}", True), (f"client network {inode}", True),
                             (f"{socket.gethostname()} rebooted:1 0", True), ("", True),
                             (f"clone other:1 {inode}", False), ("client network 0", False)]:
            job = self.submit("true", "hold = true").stdout.split()[-1] + "0"
            self.haggle("qedit", job, "IwdOrigin", f'"{origin} {path}"')
            self.haggle("release", job)
            waited = self.haggle("wait", job, status=0 if runs else 1)
            self.assertEqual("FILESYSTEM_DOMAIN" in waited.stderr, not runs, origin)

    @needs_mounts
    def test_a_folder_of_the_same_name_is_not_the_jobs(self):
        self.start_server()
        data = self.folder / "data"
        data.mkdir()
        self.start_named("busy", "START=false", preexec_fn=lambda: be_host("busy"))
        self.start_named("blind", preexec_fn=lambda: be_host("blind", data))
        self.submit("true", "initialdir = data", count=12)
        self.wait_until(lambda: "to other machines" in self.log.read_text())
        self.start_named("sighted", preexec_fn=lambda: be_host("sighted"))
        self.drain_queue()
        self.assertEqual(len(list(data.iterdir())), 12)

    def check_missing_mount(self, commands):
        self.start_server("FILESYSTEM_DOMAIN = site")
        self.write("data/run.sh", "#!/bin/sh\n").chmod(0o755)
        for job in range(24):
            (self.folder / f"data/{job}").mkdir()
        self.start_named("blind", "FILESYSTEM_DOMAIN=site", preexec_fn=lambda: take_own_mounts(self.folder / "data"))
        self.submit("true", commands, count=24)
        self.wait_until(lambda: "to other machines" in self.log.read_text())
        self.submit("true")
        self.wait_for_queue("ClusterId JobStatus", ["1 1"] * 24)
        self.start_named("sighted", "FILESYSTEM_DOMAIN=site")
        self.drain_queue()

    @needs_mounts
    def test_a_machine_that_lacks_the_folder_leaves_the_jobs_to_others(self):
        self.check_missing_mount("initialdir = data/0")

    @needs_mounts
    def test_an_empty_mount_point_is_not_the_folder(self):
        self.check_missing_mount("initialdir = data\nexecutable = data/run.sh")

    def check_lost_folder(self):
        self.haggle("submit", "-", input=f'Cmd = "/bin/true"\nIwd = "{self.folder}/gone/deep"\n\n' * 4)
        self.wait_for_queue("HoldReasonCode", ["14"] * 4)

    def test_a_folder_that_no_machine_has_holds_the_job(self):
        self.start_server("FILESYSTEM_DOMAIN = site")
        for name in ("one", "two"):
            self.start_named(name, "FILESYSTEM_DOMAIN=site")
        self.check_lost_folder()

    def test_one_machine_holds_it_at_once(self):
        self.start_server("FILESYSTEM_DOMAIN = site", "--with-worker")
        self.check_lost_folder()
        self.assertNotIn("to other machines", self.log.read_text())


if __name__ == "__main__":
    unittest.main()
