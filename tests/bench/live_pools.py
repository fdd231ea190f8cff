"""A running pool of either kind, behind the few commands that the benchmark gives both."""

import contextlib
import os
import pwd
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench import HERE, Bench


def wait_until(condition: Callable[[], object], seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise subprocess.CalledProcessError(1, "waiting for the pool")
        time.sleep(0.05)


@dataclass
class LivePool:
    folder: Path
    program: Callable[[str], list[str | Path]]
    process_options: dict[str, Any]
    pid: int = 0

    def run(self, command: str, *arguments: str | Path, check: bool = True) -> str:
        return subprocess.run([*self.program(command), *arguments], capture_output=True, text=True, check=check,
                              cwd=self.folder, **self.process_options).stdout

    def time(self, command: str, *arguments: str | Path) -> float:
        started = time.perf_counter()
        self.run(command, *arguments)
        return time.perf_counter() - started

    def write(self, name: str, text: str) -> Path:
        (self.folder / name).write_text(text)
        return self.folder / name

    @contextlib.contextmanager
    def daemon(self, command: str, *arguments: str | Path) -> Iterator[int]:
        with subprocess.Popen([*self.program(command), *arguments], stderr=subprocess.DEVNULL,
                              **self.process_options) as process:
            try:
                yield process.pid
            finally:
                process.terminate()


@contextlib.contextmanager
def haggle_pool(bench: Bench, *options: str | Path) -> Iterator[LivePool]:
    with tempfile.TemporaryDirectory() as folder:
        pool = LivePool(Path(folder), lambda command: [bench.haggle, command],
                        {"env": os.environ | {"HAGGLE_HOME": folder}})
        with pool.daemon("serve", *options) as pool.pid:
            pool.run("ping", "--wait", "60")
            yield pool


@contextlib.contextmanager
def peer_pool(bench: Bench, daemons: str) -> Iterator[LivePool]:
    """Root runs it as nobody, who must be able to read HTCondor's folder."""
    user = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for part in ".", "log", "spool", "execute", "lock", "run", "tokens", "passwords":
            (folder / part).mkdir(exist_ok=True)
            os.chown(folder / part, user.pw_uid, -1)
        identity = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []} if os.geteuid() == 0 else {}
        environment = {"CONDOR_CONFIG": str(folder / "config"), "PATH": os.environ["PATH"]}
        pool = LivePool(folder, lambda command: [bench.peer_bin / f"condor_{command}"], identity | {"env": environment})
        pool.write("config", f"PEER = {bench.peer}\nPOOL = {folder}\nPORT = {port}\nPOOL_USER = {user.pw_name}\n"
                             f"DAEMON_LIST = {daemons}\n" + (HERE / "peer-pool.config").read_text())
        with pool.daemon("master", "-f") as pool.pid:
            wait_until(lambda: pool.run("status", "-master", "-af", "Name", check=False))
            yield pool
