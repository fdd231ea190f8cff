"""haggle htcondor between a collector and schedds of the test's own, with no security."""

import os
import re
import signal
import socket
import subprocess
import time

import plain_cedar as cedar
from harness import HAGGLE, HaggleTest
from plain_cedar import Collector, Schedd, message
from real_pool import PATIENCE, eventually

ANN, BOB = "ann@example.org", "bob@example.org"


def request(cluster, count=1, **more):
    return {"ClusterId": cluster, "ProcId": 0, "Owner": '"someone"', "AutoClusterId": cluster, "RequestCpus": 1,
            "RequestMemory": 128, "RequestDisk": 1024, "Requirements": "true", "_condor_RESOURCE_COUNT": count} | more


def partitionable(cpus):
    return {"PartitionableSlot": "true", "Cpus": cpus, "MachineResources": '"Cpus Memory Disk"'}


class NegotiatorTest(HaggleTest):
    def setUp(self):
        super().setUp()
        self.collector = Collector()
        self.addCleanup(self.collector.close)
        self.environment["CONDOR_CONFIG"] = str(self.folder / "config")
        self.log = self.folder / "NegotiatorLog"
        self.configure()

    def configure(self, *lines):
        self.write("config", "\n".join([
            f"LOG = {self.folder}", "SPOOL = $(LOG)", f"CONDOR_IDS = {os.getuid()}.{os.getgid()}",
            f"COLLECTOR_HOST = {self.collector.address[1:-1]}", "NETWORK_INTERFACE = 127.0.0.1", "NO_DNS = true",
            "NETWORK_HOSTNAME = cm.example.org", "SEC_DEFAULT_NEGOTIATION = OPTIONAL", "ALLOW_DAEMON = 127.0.0.1",
            "ALLOW_ADMINISTRATOR = 127.0.0.1", "NEGOTIATOR_INTERVAL = 3600", "NEGOTIATOR_CYCLE_DELAY = 0", *lines, ""]))

    def add_slot(self, name, ids=1, secrets=(), **more):
        identity = {"Name": f'"{name}"', "MyAddress": '"<127.0.0.1:9>"'}
        slot = identity | {"State": '"Unclaimed"', "Cpus": 1, "Memory": 4096, "Disk": 10 ** 6, "SlotWeight": "Cpus",
                           "Requirements": "true", "Rank": 0, "LastHeardFrom": int(time.time())} | more
        self.collector.slots.append(slot)
        claims = " ".join(f"{name}#{number}#SECRET" for number in range(ids))
        if ids:
            self.collector.secrets.append(identity | {"ClaimIdList" if ids > 1 else "Capability": f'"{claims}"'}
                                          | dict(secrets))
        return slot

    def add_schedd(self, requests, **manner):
        schedd = Schedd(requests, **manner)
        self.addCleanup(schedd.close)
        self.collector.schedds.append(schedd)
        return schedd

    def update(self, slot, next_id=None, **changes):
        """As its startd would, with a new private ad."""
        slot.update(changes, LastHeardFrom=max(slot["LastHeardFrom"], int(time.time())))
        for secrets in self.collector.secrets:
            if secrets["Name"] == slot["Name"]:
                secrets.update({"Capability": f'"{next_id}#SECRET"'} if next_id else {},
                               UpdateSequenceNumber=secrets.get("UpdateSequenceNumber", 0) + 1)

    def cycles(self):
        return self.log.read_text().count("Negotiation Cycle") if self.log.exists() else 0

    def after_cycle(self, cause):
        before = self.cycles()
        cause()
        eventually(lambda: self.cycles() > before, "a cycle")

    def start(self, *arguments):
        def launch():
            self.process = subprocess.Popen([HAGGLE, "htcondor", *arguments], env=self.environment)
            self.addCleanup(self.process.wait)
            self.addCleanup(self.process.kill)

        self.after_cycle(launch)

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait()

    def ask(self, *parts):
        port = int(re.findall(r"is the negotiator .* at <127.0.0.1:(\d+)", self.log.read_text())[-1])
        with socket.create_connection(("127.0.0.1", port), timeout=PATIENCE) as connection:
            connection.sendall(message(*parts))
            return list(cedar.messages(connection))

    def cycle(self):
        self.after_cycle(lambda: self.ask(cedar.RESCHEDULE))

    def matches(self, schedd, count):
        """Waits for that many, and sees that further cycles add none."""
        eventually(lambda: len(schedd.matches) >= count, f"{count} matches")
        for _ in range(3):
            self.cycle()
        self.assertEqual(len(schedd.matches), count)
        return schedd.matches

    def account(self, name):
        (answer,) = self.ask(cedar.QUERY_ACCOUNTS, {"Requirements": f'Name == "{name}"'})
        return answer.ad() if answer.integer() else None
