"""The pool that a scenario of outcome_scenarios.py runs on: HTCondor's real daemons, or the simulator's model."""

import math
import os
import re
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from harness import SOURCE
from many_hosts import CORES, MACHINES, Host


class Start(NamedTuple):
    cores: int
    at: float
    seconds: float


class Pool(ABC):
    @abstractmethod
    def now(self) -> float: ...

    @abstractmethod
    def sleep(self, seconds: float) -> None: ...

    @abstractmethod
    def submit(self, account: str, cores: int, seconds: Sequence[int], more: str = "") -> float:
        """Queues a job for each length, with `more` in their description. Gives the time before."""

    @abstractmethod
    def starts(self, prefix: str = "") -> list[Start]:
        """So far, of the accounts that begin with the prefix."""

    def until(self, test: Callable[[], object], seconds: float) -> bool:
        deadline = self.now() + seconds
        while self.now() < deadline:
            if test():
                return True
            self.sleep(0.25)
        return False

    def cores(self, prefix: str, begin: float, end: float) -> float:
        """The mean number of cores in use."""
        return sum(cores * max(0, min(end, at + seconds) - max(begin, at))
                   for cores, at, seconds in self.starts(prefix)) / (end - begin)

    def cores_now(self, prefix: str) -> int:
        now = self.now()
        return round(self.cores(prefix, now - 0.01, now))


class DaemonPool(Pool):
    """Jobs record their own starts, so time that a claim stands idle does not count as use."""

    def __init__(self, manager: Host) -> None:
        self.manager = manager
        self.record = manager.write("starts", "")
        self.script = manager.write_script(
            "job.sh", f'echo "$1 $2 $(date +%s.%N) $3" >>{self.record}\nexec sleep "$3"\n')

    def now(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def submit(self, account: str, cores: int, seconds: Sequence[int], more: str = "") -> float:
        return self.manager.submit_script(self.script, account, cores, seconds, more)

    def starts(self, prefix: str = "") -> list[Start]:
        rows = (line.split() for line in self.record.read_text().splitlines() if line.startswith(prefix))
        return [Start(int(cores), float(at), float(seconds)) for _, cores, at, seconds in rows]

    def add_ballast(self, slots: int = 20000, shapes: int = 1000) -> None:
        """Makes a cycle as heavy as a large pool's, with slots and jobs that never match and weigh next to nothing."""
        model = re.sub(r"(?m)^(Name|Machine|Start|SlotWeight) = .*\n", "",
                       self.manager.run("condor_status", "-long", "-limit", "1")).strip()
        ballast = self.manager.write("ballast", "".join(
            f'{model}\nName = "slot1@far{number}"\nMachine = "far{number}"\nSlotWeight = 0.00001\n'
            f'ClassAdLifetime = 86400\nStart = TARGET.Project =?= "p{number % 80}"\n\n' for number in range(slots)))
        self.manager.run("condor_advertise", "-tcp", "-multiple", "UPDATE_STARTD_AD", ballast)
        ballast.unlink()
        for first in range(0, shapes, 20):  # A schedd of 25.14 offers 20 jobs of one submitter at a time.
            self.submit(f"far{first}", 1, range(first, first + 20),
                        "request_disk = 1024 + $(Item)\nrequirements = TARGET.Site =?= 1")


class ModelPool(Pool):
    """The same on a virtual clock. Each submit simulates afresh, which changes nothing before it."""

    START = 1_700_000_000
    BOOT_SECONDS = 8  # About what the real machines take to come, after the negotiator's first cycle.

    def __init__(self, folder: Path, settings: str, haggle: bool, version: str) -> None:
        self.config, self.scenario = folder / "config", folder / "scenario.ads"
        self.config.write_text((SOURCE / "htcondor/99-haggle.conf").read_text() * haggle + settings)
        cores = re.findall(r"(?m)^NUM_CPUS = (\d+)", settings) or [CORES]
        self.ads = [f'MyType = "Machine"\nMachine = "node{number}.example.org"\nPartitionableSlot = true\n'
                    f"Cpus = {cores[-1]}\nMemory = 32768\n" for number in range(MACHINES)]
        self.version = version
        self.time: float = self.START + self.BOOT_SECONDS
        self.jobs: dict[str, tuple[str, int, int]] = {}
        self.all_starts: list[tuple[str, Start]] = []

    def now(self) -> float:
        return self.time

    def sleep(self, seconds: float) -> None:
        self.time += seconds

    def submit(self, account: str, cores: int, seconds: Sequence[int], more: str = "") -> float:
        self.time = math.ceil(self.time)
        cluster = len(self.ads)
        requirements = "".join(re.findall(r"(?m)^requirements = .*", more))
        for proc, length in enumerate(seconds):
            self.jobs[f"{cluster}.{proc}"] = account, cores, length
            self.ads.append(f'MyType = "Job"\nClusterId = {cluster}\nProcId = {proc}\nOwner = "user"\n'
                            f'AccountingGroup = "{account}"\nCondorVersion = "{self.version}"\nQDate = {self.time}\n'
                            f"RequestCpus = {cores}\nRequestMemory = {128 * cores}\nRequestDisk = 1024\n"
                            f"RemoteWallClockTime = {length}\n{requirements}\n")
        self.simulate()
        return self.time

    def simulate(self) -> None:
        self.scenario.write_text("\n".join(self.ads))
        result = subprocess.run([os.environ["HAGGLE"], "simulate", "--htcondor", "--scenario", self.scenario,
                                 "--config", self.config, f"--now={self.START}", "--duration=20m", "--format=tsv"],
                                capture_output=True, text=True)
        if result.returncode != 0:
            raise SystemExit(result.stderr)
        self.all_starts = []
        for at, job, *_ in map(str.split, result.stdout.splitlines()):
            account, cores, length = self.jobs[job]
            self.all_starts.append((account, Start(cores, int(at), length)))

    def starts(self, prefix: str = "") -> list[Start]:
        return [start for account, start in self.all_starts if account.startswith(prefix) and start.at <= self.time]
