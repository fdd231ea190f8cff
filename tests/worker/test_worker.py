"""haggle submit and haggle worker against a real server, with real jobs."""

import functools
import os
import pwd
import random
import signal
import time
import unittest
from pathlib import Path

from pool import OTHER_USER, USER, PoolTest, needs_root

needs_two_cpus = unittest.skipUnless(len(os.sched_getaffinity(0)) >= 2, "one CPU")

# Notes its process, and waits for the test to let it go.
GATED = "echo $$ > pid.$1; while [ ! -e gate ] && [ ! -e gate.$1 ]; do sleep 0.05; done"


def state_of(process):
    """R, S, T and so on; or "" once it has ended."""
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0].strip("ZX")
    except (FileNotFoundError, ProcessLookupError):
        return ""


def parent_of(process):
    return int(Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[1])


class WorkerTest(PoolTest):
    def setUp(self):
        super().setUp()
        # The machine's own cgroups are not the test's to change.
        self.environment["_CONDOR_WORKER_CGROUP"] = "none"
        self.scripts = 0

    def start_worker(self, *knobs, **options):
        settings = [word for knob in ("MEMORY=2048", *knobs) for word in ("--set", knob)]
        worker = self.start("worker", *settings, **options)
        self.addCleanup(self.stop_server, worker)
        self.wait_until(lambda: bool(self.query("ADVERTISED", "Name")))
        return worker

    def start_pool(self, *knobs):
        self.start_server()
        return self.start_worker(*knobs)

    def submit(self, script, commands="", count=1, user=None, **options):
        """The script's argument is its job's id."""
        self.scripts += 1
        path = self.write(f"job{self.scripts}.sh", f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        text = (f"executable = {path}\narguments = $(Cluster).$(Process)\noutput = out.$(Cluster).$(Process)\n"
                f"request_disk = 1M\n{commands}\nqueue {count}\n")
        run = functools.partial(self.haggle_as, user) if user else self.haggle
        return run("submit", "-", input=text, **options)

    def text_of(self, name):
        path = self.folder / name
        seen = []
        self.wait_until(lambda: path.exists() and (seen.append(path.read_text()) or seen[-1].endswith("\n")))
        return seen[-1].strip()

    def process_of(self, job):
        return int(self.text_of(f"pid.{job}"))

    def shown(self, command, *arguments):
        return self.haggle(command, *arguments).stdout.splitlines()

    def wait_for_queue(self, attributes, expected):
        self.wait_until(lambda: self.shown("q", "-allusers", "-af", *attributes.split()), expected)

    def drain_queue(self):
        self.wait_for_queue("ClusterId", [])


class Running(WorkerTest):
    def test_quick_start(self):
        self.start_server("", "--with-worker")
        self.write("job.ad", 'Cmd = "/bin/echo"\nArguments = "hello \'wide  world\'"\nOut = "hello.txt"\n')
        self.assertEqual(self.haggle("submit", "job.ad").stdout, "1 job(s) submitted to cluster 1.\n")
        self.drain_queue()
        self.assertEqual(self.text_of("hello.txt"), "hello wide  world")
        self.assertEqual(self.shown("history", "-af", "JobStatus", "ExitCode"), ["4 0"])

        self.submit(GATED)
        job = self.process_of("2.0")
        self.stop_server()
        self.assertEqual(state_of(job), "")
        self.start_server()
        self.assertEqual(self.shown("q", "-af", "JobStatus"), ["1"])

    def test_the_server_replaces_its_worker(self):
        self.start_server("", "--with-worker")
        self.submit(GATED)
        job = self.process_of("1.0")
        os.kill(parent_of(parent_of(job)), signal.SIGKILL)
        self.wait_until(lambda: self.process_of("1.0") != job)
        self.assertEqual(state_of(job), "")

    def test_a_bad_worker_knob_stops_the_server_from_starting(self):
        self.assertIn("NUM_CPUS", self.haggle("serve", "--with-worker", "--set", "NUM_CPUS=0", status=1).stderr)

    def test_arguments_environment_folder_and_files(self):
        self.environment["SECRET"] = "of the worker"
        self.start_pool()
        self.write("deep/in", "piped\n")
        self.submit('cat; printf "%s|" "$@" "$A" "$SECRET" "$OMP_NUM_THREADS" "${PWD##*/}"; '
                    'echo; echo oops >&2; exit 3',
                    "initialdir = deep\ninput = in\nerror = err\nenvironment = \"A='x y'\"\n"
                    "arguments = \"'a b' $$(Cpus) $$([RequestCpus + 1]) ;id\"")
        self.submit("kill -SEGV $$")
        self.drain_queue()
        self.assertEqual(self.text_of("deep/out.1.0"), "piped\na b|1|2|;id|x y||1|deep|")
        self.assertEqual(self.text_of("deep/err"), "oops")
        self.assertEqual(self.shown("history", "1", "-af", "ExitCode", "ExitBySignal"), ["3 false"])
        self.assertEqual(self.shown("history", "2", "-af", "ExitSignal", "ExitBySignal"), ["11 true"])

    def test_jobs_that_fail_or_break_limits_are_held(self):
        self.start_pool("NUM_CPUS=8")
        self.haggle("submit", self.write("job.ad", 'Cmd = "/no/such/program"\n'))
        self.submit("true", "output = no/such/folder")
        self.submit("sleep 600", "allowed_execute_duration = 0.2")
        self.submit("head -c 80000000 /dev/zero | tail | sleep 600", "request_memory = 20")
        self.wait_for_queue("JobStatus HoldReasonCode", ["5 6", "5 7", "5 47", "5 34"])
        self.assertIn("RequestMemory of 20 MiB", self.shown("q", "4", "-af", "HoldReason")[0])

    def test_a_job_that_requests_no_memory_gets_that_of_its_cores(self):
        self.start_pool("NUM_CPUS=8")
        using = "head -c {}000000 /dev/zero | tail | sleep {}; cat /proc/self/oom_score_adj".format
        self.submit(using(160, 1))
        self.haggle("submit", "-", input=f'Cmd = "{self.folder}/job1.sh"\n')
        self.submit(using(160, 600), "request_memory = 128")
        self.submit(using(300, 600))
        self.wait_for_queue("ClusterId HoldReasonCode", ["3 34", "4 34"])
        self.assertEqual(self.text_of("out.1.0"), "1000")
        self.assertIn("no RequestMemory, and used more than the 256", self.shown("q", "4", "-af", "HoldReason")[0])

    def test_limits_go_to_a_cgroup(self):
        """A plain folder stands in for the kernel's."""
        groups = self.folder / "groups"
        groups.mkdir()
        del self.environment["_CONDOR_WORKER_CGROUP"]
        self.start_pool(f"WORKER_CGROUP={groups}")
        self.submit(GATED, "request_memory = 200")
        job = self.process_of("1.0")
        group, = groups.iterdir()
        self.assertEqual((group / "memory.max").read_text(), str(200 << 20))
        (group / "memory.events").write_text("oom 1\noom_kill 1\n")
        os.kill(job, signal.SIGKILL)
        self.wait_for_queue("JobStatus HoldReasonCode", ["5 34"])

    def test_gpus_go_by_id(self):
        self.start_pool("NUM_CPUS=8", "MACHINE_RESOURCE_GPUs=3", "GPU_PROPERTIES=[Capability=7.0]",
                        "GPU_PROPERTIES_CUDA1=[Capability=9.0]")
        script = 'echo "[${CUDA_VISIBLE_DEVICES-unset}]"; ' + GATED
        self.submit(script, "request_gpus = 1\ngpus_minimum_capability = 8")
        self.assertEqual(self.text_of("out.1.0"), "[1]")
        self.submit(script, "request_gpus = 2")
        self.submit(script, "environment = CUDA_VISIBLE_DEVICES=1")
        self.assertEqual([self.text_of("out.2.0"), self.text_of("out.3.0")], ["[0,2]", "[]"])

    @needs_two_cpus
    def test_jobs_keep_their_threads_through_suspension(self):
        self.start_pool("NUM_CPUS=2")
        self.submit(GATED, count=2)
        jobs = [self.process_of("1.0"), self.process_of("1.1")]
        threads = [os.sched_getaffinity(job) for job in jobs]
        assigned = self.shown("q", "-af", "AssignedCpus")
        self.assertEqual(threads, [{int(thread)} for thread in assigned])
        self.assertNotEqual(*threads)
        self.haggle("suspend", "1.0")
        self.wait_until(lambda: state_of(jobs[0]) == "T")
        self.haggle("continue", "1.0")
        self.wait_until(lambda: state_of(jobs[0]) != "T")
        self.assertEqual(os.sched_getaffinity(jobs[0]), threads[0])
        self.write("gate", "")
        self.drain_queue()

    def test_the_clauses_that_submit_adds_pass(self):
        self.start_server("SUBMIT_UNSUPPORTED_JOBS = true\n")
        self.start_worker()
        self.submit("true", "should_transfer_files = yes\nwhen_to_transfer_output = on_success\n"
                    "checkpoint_exit_code = 85\nencrypt_input_files = a")
        self.haggle("submit", "-", input="shell = echo $$(CondorScratchDir) | grep -cx $TMPDIR\noutput = n\nqueue")
        self.drain_queue()
        self.assertEqual(self.text_of("n"), "1")

    def test_a_deferred_job_waits_for_its_time(self):
        self.start_pool()
        start = int(time.time()) + 2
        self.submit("date +%s", f"deferral_time = {start}\ndeferral_window = 600")
        self.assertGreaterEqual(int(self.text_of("out.1.0")), start)
        self.submit("true", f"deferral_time = {start + 500}")
        self.wait_for_queue("ClusterId JobStatus", ["2 2"])
        self.haggle("rm", "2")
        self.wait_until(lambda: self.query("SLOTS", "SlotType"), ["Partitionable"])

    def test_a_parallel_job_starts_whole(self):
        self.start_pool("NUM_CPUS=3")
        self.submit(GATED)
        self.process_of("1.0")
        self.submit("echo $_CONDOR_PROCNO/$_CONDOR_NPROCS", "universe = parallel\nmachine_count = 3")
        self.haggle("cycle")
        self.assertEqual(self.shown("q", "2", "-af", "JobStatus"), ["1"] * 3)
        self.write("gate", "")
        self.assertEqual([self.text_of(f"out.2.{node}") for node in range(3)], ["0/3", "1/3", "2/3"])


class Submitting(WorkerTest):
    def test_warns_of_a_job_that_can_never_run(self):
        self.start_pool()
        self.assertEqual(self.submit(GATED, "request_memory = 2048", count=2).stderr, "")
        self.process_of("1.0")
        self.assertEqual(self.submit("true", "request_memory = 2048").stderr, "")
        warning = self.submit("true", "request_memory = $INT(size)\nsize = $(Process) == 700 ? 4096 : 128\nhold = true",
                              count=1000).stderr
        self.assertEqual(warning, "haggle: warning: no machine in the pool can run job 3.700 or those like it: no slot "
                         "passes TARGET.Memory >= RequestMemory (the largest Memory on offer is 2048, and the job "
                         "needs 4096)\n")
        self.assertEqual(self.submit("true", "requirements = false", count=5).stderr.count("warning"), 1)

    def test_looks_beyond_the_first_slots(self):
        self.start_server()
        self.haggle("advertise", "-", input="".join(f'[Name = "n{i}"; N = {i}]' for i in range(600)))
        for number in (0, 300, 599):
            self.assertEqual(self.haggle("submit", "-", input=f'[Cmd = "a"; Requirements = N == {number}]').stderr, "")
        warning = self.haggle("submit", "-", input="Requirements = N == 700\n").stderr
        self.assertIn("the nearest N on offer is 599", warning)

    def test_is_all_or_nothing(self):
        self.start_server()
        self.submit("true", "+N = $(Item)", count="in 1 2 )", status=1)
        self.haggle("submit", "-", input='Cmd = "a"\n\nCmd = "b"\nN = 1 +\n', status=1)
        self.assertIn("No such file", self.submit("true", "input = missing", status=1).stderr)
        self.assertEqual(self.shown("q", "-af", "ClusterId"), [])
        result = self.haggle("submit", "-terse", "-disable", "-", input="executable = ./later\nqueue 2")
        self.assertRegex(result.stdout, r"^(\d+)\.0 - \1\.1\n$")

    def test_a_cluster_knows_its_id(self):
        self.start_server()
        self.haggle("submit", "-", input="[ClusterId = 9] [ClusterId = 9] [ClusterId = 4]")
        self.assertEqual(self.submit("true", count=2).stdout, "2 job(s) submitted to cluster 3.\n")
        self.assertEqual(self.shown("q", "3", "-af", "Args"), ["3.0", "3.1"])


class Stopping(WorkerTest):
    def test_removal_asks_and_then_kills_every_process(self):
        self.start_pool("MACHINEMAXVACATETIME=0.5")
        self.submit("trap 'echo asked' TERM; setsid sh -c 'trap \"\" TERM; echo $$ > pid.stray; exec sleep 600' &\n"
                    + GATED)
        processes = [self.process_of("1.0"), self.process_of("stray")]
        self.haggle("rm", "1")
        self.wait_until(lambda: not any(map(state_of, processes)))
        self.assertEqual(self.text_of("out.1.0"), "asked")

    def test_a_job_leaves_no_process_behind(self):
        self.start_pool()
        self.submit("setsid sleep 600 & echo $! > pid.stray")
        self.drain_queue()
        self.assertEqual(state_of(self.process_of("stray")), "")

    def test_preemption_waits_for_retirement(self):
        self.start_pool("NUM_CPUS=1", "RANK=TARGET.Urgency ?: 0")
        self.submit(GATED, "max_job_retirement_time = 600")
        self.process_of("1.0")
        self.submit(GATED, "+Urgency = 1")
        self.haggle("cycle")
        self.assertFalse((self.folder / "pid.2.0").exists())
        self.write("gate.1.0", "")
        victim = self.process_of("2.0")
        self.assertEqual(self.shown("history", "1", "-af", "JobStatus", "NumJobStarts"), ["4 1"])
        self.submit(GATED, "+Urgency = 2")
        self.process_of("3.0")
        self.assertEqual(state_of(victim), "")
        self.assertEqual(self.shown("q", "-af", "JobStatus"), ["1", "2"])


class Failing(WorkerTest):
    def test_a_job_outlasts_the_server(self):
        self.start_pool()
        self.submit("echo start >> starts; " + GATED)
        job = self.process_of("1.0")
        self.kill_server()
        self.write("gate", "")
        self.wait_until(lambda: not state_of(job))
        self.start_server()
        self.drain_queue()
        self.assertEqual(self.text_of("starts"), "start")

    def check_cut_off(self, choose):
        self.start_server("CLASSAD_LIFETIME = 2")
        frozen = choose(self.server, self.start_worker())
        self.submit(GATED)
        job = self.process_of("1.0")
        frozen.send_signal(signal.SIGSTOP)
        try:
            self.wait_until(lambda: not state_of(job))
        finally:
            frozen.send_signal(signal.SIGCONT)
        self.wait_until(lambda: self.process_of("1.0") != job)

    def test_jobs_stop_when_the_server_is_silent(self):
        self.check_cut_off(lambda server, worker: server)

    def test_jobs_stop_when_the_worker_hangs(self):
        self.check_cut_off(lambda server, worker: worker)

    def test_a_killed_starter_leaves_nothing(self):
        self.start_pool()
        self.submit("[ -e pid.stray ] && exit; setsid sleep 600 & echo $! > pid.stray; " + GATED)
        stray = self.process_of("stray")
        os.kill(parent_of(self.process_of("1.0")), signal.SIGKILL)
        self.drain_queue()
        self.assertEqual(state_of(stray), "")

    def check_random_kills(self, start, kills):
        """No job is lost, and none runs in two places at once."""
        victim = start()
        self.submit("exec 9> lock.$1; flock -n 9 || echo $1 >> overlaps; sleep 0.1; echo > done.$1", count=40)
        generator = random.Random(1)
        for _ in range(kills):
            time.sleep(generator.uniform(0, 0.2))
            victim.kill()
            victim.wait()
            victim = start()
        self.drain_queue()
        self.assertEqual(self.shown("history", "-af", "JobStatus", "ExitCode"), ["4 0"] * 40)
        self.assertEqual(len(list(self.folder.glob("done.*"))), 40)
        self.assertFalse((self.folder / "overlaps").exists())

    def test_killing_the_worker(self):
        self.start_server()
        self.check_random_kills(lambda: self.start_worker("NUM_CPUS=6"), 10)

    def test_killing_a_server_with_its_worker(self):
        self.check_random_kills(lambda: self.start_server("NUM_CPUS = 6", "--with-worker") or self.server, 6)


@needs_root
class Sharing(WorkerTest):
    USERS = (USER, OTHER_USER)

    def setUp(self):
        super().setUp()
        self.folder.chmod(0o1777)

    def test_two_users_share_a_machine(self):
        self.start_pool("NUM_CPUS=4")
        self.submit("id -un; " + GATED, count=12, user=self.USERS[0])
        for job in range(4):
            self.process_of(f"1.{job}")
        self.submit("id -un; " + GATED, count=12, user=self.USERS[1])
        # The first user has the whole machine, so what comes free goes to the second until they are level.
        for job in range(2):
            self.write(f"gate.1.{job}", "")
            self.process_of(f"2.{job}")
        self.assertEqual(self.query("JOBS", "Owner", constraint="JobStatus == 2"), sorted(self.USERS * 2))
        self.write("gate", "")
        self.drain_queue()
        for cluster, user in enumerate(self.USERS, 1):
            self.assertEqual(self.text_of(f"out.{cluster}.11"), user)
            self.assertEqual((self.folder / f"out.{cluster}.11").stat().st_uid, pwd.getpwnam(user).pw_uid)

    def test_files_are_opened_as_the_user(self):
        self.start_pool()
        self.write("roots", "untouched\n").chmod(0o600)
        self.submit("true", "output = roots", user="nobody")
        self.submit("cat", "input = roots", user="nobody")
        self.wait_for_queue("HoldReasonCode", ["7", "8"])
        self.assertEqual(self.text_of("roots"), "untouched")

    def test_a_worker_takes_only_jobs_of_users_it_can_become(self):
        self.start_server("POOL_MACHINES = nobody")
        self.environment["XDG_STATE_HOME"] = str(self.folder / "state")
        self.haggle_as("nobody", "ping")
        self.start_worker(executable=self.folder / "haggle", user="nobody")
        self.assertIn('TARGET.Owner is "nobody"', self.submit("true", user="daemon").stderr.replace("=?=", "is"))
        self.submit("true", user="nobody")
        self.wait_for_queue("Owner JobStatus NumJobStarts", ["daemon 1 0"])

    def test_root_gives_back_the_job_of_a_stranger(self):
        self.start_pool()
        self.haggle("submit", "-", input='Cmd = "/bin/true"\nOwner = "no-such-user"\n')
        self.wait_until(lambda: "no-such-user" in self.haggle("status", "-af:r", "Requirements").stdout)
        self.wait_for_queue("JobStatus", ["1"])


if __name__ == "__main__":
    unittest.main()
