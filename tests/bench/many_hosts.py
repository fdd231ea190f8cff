"""A real HTCondor pool of several hosts on loopback, with HTCondor's default timers.

$HAGGLE_PEER and $HAGGLE name the programs, and tests/support and tests/htcondor must be on $PYTHONPATH.
"""

import contextlib
import copy
import ctypes
import os
import re
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import SOURCE
from real_pool import RealPool, children_of, eventually, send

MACHINES, CORES = 4, 16
EXACT = (SOURCE / "htcondor/99-haggle-exact.conf").read_text()
PR_SET_CHILD_SUBREAPER = 36
# What the tests' pool sets, and this one leaves at its default.
DEFAULTED = re.compile(r"^((UPDATE|SCHEDD|SCHEDD_MIN|NEGOTIATOR)_INTERVAL|NEGOTIATOR_CYCLE_DELAY|FILETRANSFER_PLUGINS)"
                       r" .*\n", re.MULTILINE)


def process_figures(pid: int) -> list[str]:
    """The fields of /proc/PID/stat from the state on, or none if the process has gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()
    except OSError:
        return []


def descendants(parents: set[int]) -> set[int]:
    children = children_of(parents)
    return children | descendants(children) if children else children


def kill_families(generation: set[int]) -> None:
    family: set[int] = set()
    while generation:
        send(generation, signal.SIGSTOP)
        family |= generation
        generation = children_of(generation)
    send(family, signal.SIGKILL)


class Host(RealPool):
    """The central manager, which also has a schedd, or a host that was added to it."""

    def __init__(self, settings: str, haggle: bool, more_daemons: str) -> None:
        super().__init__(f"NUM_CPUS = {CORES}\nMEMORY = 32768\nENABLE_URL_TRANSFERS = false\n"
                         f"use FEATURE : PartitionableSlot\n{settings}", control=not haggle)
        self.negotiator = "haggle" if haggle else "condor_negotiator"
        self.machines: list[Host] = []
        self.config = DEFAULTED.sub("", (self.folder / "config").read_text())
        self.write("config", f"{self.config}DAEMON_LIST = MASTER COLLECTOR SCHEDD NEGOTIATOR {more_daemons}\n")

    def start_master(self) -> None:
        self.master = self.start("condor_master", "-f")

    def add_host(self, name: str, daemon: str) -> "Host":
        host = copy.copy(self)
        host.folder = self.folder / name
        host.environment = self.environment | {"CONDOR_CONFIG": str(host.folder / "config")}
        host.write("config", f"{self.config}POOL = {host.folder}\nLOCAL_CONFIG_DIR = {self.folder}/config.d\n"
                             f"DAEMON_LIST = MASTER {daemon}\nSHARED_PORT_PORT = 0\n"
                             f"NETWORK_HOSTNAME = {name}.example.org\n")
        for part in "log", "spool", "execute", "lock", "run", "tokens", "passwords":
            (host.folder / part).mkdir()
            self.own(host.folder / part)
        host.start_master()
        return host

    def boot(self) -> None:
        self.start_master()
        eventually(lambda: self.run("condor_status", "-schedd", "-af", "Name"), "the schedd")
        self.machines = [self.add_host(f"node{number}", "STARTD") for number in range(MACHINES)]
        eventually(lambda: len(self.run("condor_status", "-af", "Name").split()) == MACHINES, "the machines")

    def write_script(self, name: str, text: str) -> Path:
        path = self.write(name, f"#!/bin/sh\n{text}")
        path.chmod(0o755)
        return path

    def submit_script(self, script: Path, account: str, cores: int, seconds: Sequence[int], more: str = "") -> float:
        """Queues a job for each length, with the account, cores and length as arguments. Gives the time before."""
        group, _, user = account.rpartition(".")
        began = time.time()
        self.run("condor_submit", "-", input=(
            f"executable = {script}\narguments = {account} {cores} $(Item)\ntransfer_executable = false\n"
            f"should_transfer_files = NO\nrequest_cpus = {cores}\nrequest_memory = {128 * cores}\n"
            f"request_disk = 1024\naccounting_group_user = {user}\n{'accounting_group = ' + group if group else ''}\n"
            f"{more}\nqueue in {','.join(map(str, seconds))}\n"))
        return began


@contextlib.contextmanager
def running_pool(settings: str, haggle: bool = True, more_daemons: str = "", keep: bool = False) -> Iterator[Host]:
    """Gives the central manager. At the end it kills every descendant of this process, orphans included.

    The folder is kept after a failure.
    """
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    manager = Host(settings, haggle, more_daemons)
    try:
        manager.boot()
        yield manager
    except BaseException:
        keep = True
        raise
    finally:
        kill_families(children_of({os.getpid()}))
        if keep:
            print(f"The pool's logs are in {manager.folder}", file=sys.stderr)
        else:
            manager.close()
