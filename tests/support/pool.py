"""What the tests of a live pool share."""

import contextlib
import os
import shutil
import subprocess
import time
import unittest

import harness
import wire
from wire import PATIENCE

IDLE, RUNNING, REMOVED, COMPLETED, HELD, SUSPENDED = 1, 2, 3, 4, 5, 7

# Accounts that every Debian system has.
USER, OTHER_USER = "daemon", "nobody"
needs_root = unittest.skipUnless(os.geteuid() == 0, "acting as other users takes root")


def machine(name, cpus=4, **attributes):
    usual = {"Name": f'"slot1@{name}"', "PartitionableSlot": True, "Cpus": cpus, "Memory": 1024 * cpus}
    return ad(**usual | attributes)


def ad(**attributes):
    return "".join(f"{name} = {value}\n" for name, value in attributes.items()) + "\n"


class PoolTest(harness.HaggleTest):
    def setUp(self):
        super().setUp()
        self.folder.chmod(0o755)
        self.home = self.folder / "home"
        self.log = self.folder / "log"
        self.server = None

    def start(self, *arguments, **options):
        """Starts the program, which is killed at the end of the test."""
        with self.log.open("a") as log:
            options = {"cwd": self.folder, "env": self.environment, "stderr": log} | options
            process = subprocess.Popen([harness.HAGGLE, *map(str, arguments)], **options)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def start_server(self, config=None, *arguments, **options):
        """Without a configuration, it keeps that of the last server."""
        if config is not None or self.server is None:
            self.write("config", config or "")
        self.server = self.start("serve", "--config", "config", *arguments, **options)
        self.addCleanup(self.stop_server, self.server)
        while True:
            try:
                # An answer, since Clang 14's TSan can lose a signal that comes as the main loop first waits.
                with contextlib.suppress(wire.Refused):
                    self.call(ping={})
                return
            except (FileNotFoundError, ConnectionRefusedError):
                self.assertIsNone(self.server.poll(), self.log.read_text())
                time.sleep(0.002)

    def stop_server(self, server=None):
        """A server that was not killed must end well, which is also when sanitizers speak."""
        server = server or self.server
        server.terminate()
        self.assertIn(server.wait(PATIENCE), (0, -9), self.log.read_text())

    def kill_server(self):
        self.server.kill()
        self.server.wait()

    def wait_until(self, look, expected=True):
        deadline = time.monotonic() + PATIENCE
        while (seen := look()) != expected and time.monotonic() < deadline:
            time.sleep(0.01)
        self.assertEqual(seen, expected, self.log.read_text())

    def haggle_as(self, user, *arguments, **options):
        """The build folder may be closed to other users, so they run a copy."""
        copy = self.folder / "haggle"
        if not copy.exists():
            shutil.copy(harness.HAGGLE, copy)
        return self.haggle(*arguments, executable=copy, user=user, group="nogroup", extra_groups=[], **options)

    def connect(self, user=None):
        connection = wire.Connection(self.home, user)
        self.addCleanup(connection.close)
        return connection

    def call(self, user=None, **request):
        with wire.Connection(self.home, user) as connection:
            return connection.call(**request)

    def advertise(self, *ads, confirms_stops=False):
        return self.call(advertise={"ads": {"text": "".join(ads)}, "confirms_stops": confirms_stops})

    def submit(self, count=1, user=None, **attributes):
        """Queues one cluster, and gives its id."""
        text = ad(**{"Cmd": '"/bin/true"'} | attributes) * count
        return self.call(user, submit={"jobs": {"text": text}})["first_cluster"]

    def cycle(self):
        return self.call(cycle={})["count"]

    def query(self, source, *names, user=None, constraint=""):
        """For each ad, a tuple of these attributes, or the one alone."""
        with wire.Connection(self.home, user) as connection:
            ads = connection.query(source=source, selection={"constraint": constraint})
        return [ad.get(names[0]) if len(names) == 1 else tuple(map(ad.get, names)) for ad in ads]

    def statuses(self):
        return self.query("JOBS", "JobStatus")
