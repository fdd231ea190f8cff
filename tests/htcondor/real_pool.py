"""A pool of HTCondor's real daemons on loopback, with Haggle as its negotiator."""

import contextlib
import os
import pwd
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from harness import HAGGLE, SOURCE, children_of

PEER = Path(os.environ.get("HAGGLE_PEER", "/nonexistent"))
# HTCondor runs no jobs for root.
USER = pwd.getpwuid(os.getuid() or 1)
AS_USER = {"user": USER.pw_uid, "group": USER.pw_gid, "extra_groups": []} if os.getuid() == 0 else {}
PATIENCE = 90
TIMERS = re.compile(r"^\w+_(INTERVAL|CYCLE_DELAY) .*\n", re.M)


def peer_version():
    """Such as (25, 14, 1)."""
    shown = subprocess.check_output([PEER / "bin/condor_version"], env={"CONDOR_CONFIG": "ONLY_ENV"}, text=True)
    return tuple(map(int, shown.split()[1].split(".")))


def eventually(look, what="a condition"):
    """Gives the first true result. A tool that fails meanwhile is tried again."""
    deadline, last, pause = time.monotonic() + PATIENCE, None, 0.005
    while time.monotonic() < deadline:
        try:
            if last := look():
                return last
        except (AssertionError, OSError) as error:
            last = error
        time.sleep(pause := min(2 * pause, 0.3))
    raise AssertionError(f"waited in vain for {what}; last: {last!r}")


def send(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


class RealPool:
    def __init__(self, settings="", default_timers=False, control=False):
        """A control pool keeps HTCondor's own negotiator."""
        self.folder = Path(tempfile.mkdtemp(prefix="haggle-"))
        self.processes = []
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = f"127.0.0.1:{probe.getsockname()[1]}"
        self.own(self.folder)
        for name in "log", "spool", "execute", "lock", "run", "tokens", "passwords", "config.d":
            (self.folder / name).mkdir()
            self.own(self.folder / name)
        # The build folder may be out of that user's reach.
        self.haggle = shutil.copy(HAGGLE, self.folder / "haggle")
        head = f"PEER = {PEER}\nPOOL = {self.folder}\nPORT = {self.address.split(':')[1]}\nPOOL_USER = {USER.pw_name}\n"
        base = (SOURCE / "tests/htcondor/pool.config").read_text()
        self.write("config", head + (TIMERS.sub("", base) if default_timers else base))
        switch = "" if control else (SOURCE / "htcondor/99-haggle.conf").read_text()
        self.write("config.d/50-haggle", switch.replace("/usr/bin/haggle", str(self.haggle)))
        self.write("config.d/60-test", settings)
        self.environment = {"CONDOR_CONFIG": str(self.folder / "config"), "PATH": os.environ["PATH"],
                            "HOME": str(self.folder), "TZ": "UTC"}

    def own(self, path):
        os.chown(path, USER.pw_uid, USER.pw_gid)

    def write(self, name, text):
        path = self.folder / name
        if not path.parent.exists():
            path.parent.mkdir()
            self.own(path.parent)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        path.chmod(0o600)
        self.own(path)
        return path

    def program(self, name):
        return self.haggle if name == "haggle" else name if isinstance(name, Path) else PEER / "bin" / name

    def options(self, knobs, as_root=False):
        environment = self.environment | {f"_CONDOR_{name}": str(value) for name, value in knobs.items()}
        return {"env": environment, "cwd": self.folder} | ({} if as_root else AS_USER)

    def start(self, name, *arguments, as_root=False, **knobs):
        process = subprocess.Popen([self.program(name), *arguments], stdin=subprocess.DEVNULL,
                                   **self.options(knobs, as_root))
        self.processes.append(process)
        return process

    def run(self, name, *arguments, fails=False, input="", folder="", **knobs):
        """Gives the output of a tool, with its standard error if it is meant to fail."""
        result = subprocess.run([self.program(name), *map(str, arguments)], input=input, capture_output=True,
                                text=True, timeout=PATIENCE, **self.options(knobs) | {"cwd": self.folder / folder})
        assert (result.returncode != 0) == fails, f"{name} {arguments}: {result.stdout}{result.stderr}"
        return result.stdout + (result.stderr if fails else "")

    def log(self, name="NegotiatorLog"):
        return (self.folder / "log" / name).read_text(errors="replace")

    def boot(self):
        self.master = self.start("condor_master", "-f")
        eventually(lambda: self.run("condor_status", "-af", "Name") and self.run("condor_status", "-schedd")
                   and self.run("condor_status", "-negotiator"), "the pool to start")

    def pid_of(self, program):
        started = re.findall(rf'Started .*process "\S*/{program}", pid and pgroup = (\d+)', self.log("MasterLog"))
        return int(started[-1])

    def kill_and_await(self, program):
        victim = self.pid_of(program)
        os.kill(victim, signal.SIGKILL)
        eventually(lambda: self.pid_of(program) != victim, f"the master to restart {program}")

    def submit(self, count, account, *commands, seconds=0):
        """Gives the cluster."""
        group, _, user = account.rpartition(".")
        lines = ["executable = /bin/sleep", f"arguments = {seconds}", "transfer_executable = false",
                 "request_memory = 128", "request_disk = 1024", f"accounting_group_user = {user}",
                 f"accounting_group = {group}" if group else "", "log = jobs.$(Cluster).log", *commands,
                 f"queue {count}\n"]
        return self.run("condor_submit", "-terse", "-", input="\n".join(lines)).partition(".")[0]

    def remove_all_jobs(self):
        # condor_rm fails if it finds no job to remove, and the last may leave at any moment.
        with contextlib.suppress(AssertionError):
            self.run("condor_rm", "-all")
        eventually(lambda: not self.run("condor_q", "-allusers", "-af", "ProcId"), "an empty queue")

    def await_free_slots(self):
        def slots(constraint):
            lines = self.run("condor_status", "-constraint", constraint, "-af", "Name", "MyAddress").splitlines()
            return [line.split() for line in lines]

        def look():
            if slots('DynamicSlot =!= true && (State != "Unclaimed" || NumDynamicSlots > 0)'):
                return False
            # A dynamic slot's last update can arrive after its invalidation, and the ad then outlives the slot.
            stale = slots("DynamicSlot")
            for name, address in stale:
                query = f'MyType = "Query"\nTargetType = "Machine"\nName = "{name}"\nMyAddress = "{address}"\n'
                self.run("condor_advertise", "INVALIDATE_STARTD_ADS", self.write("stale.ad", query))
            return not stale
        eventually(look, "an empty pool")

    def await_completion(self, cluster, count):
        log = self.folder / f"jobs.{cluster}.log"
        eventually(lambda: log.read_text().count("Normal termination (return value 0)") == count,
                   f"the jobs of cluster {cluster}")

    def kill_all(self):
        family, generation = set(), {process.pid for process in self.processes if process.poll() is None}
        while generation:
            # Stopped first, so that none starts another meanwhile.
            send(generation, signal.SIGSTOP)
            family |= generation
            generation = children_of(generation)
        send(family, signal.SIGKILL)
        for process in self.processes:
            process.wait()

    def close(self):
        self.kill_all()
        shutil.rmtree(self.folder, ignore_errors=True)
