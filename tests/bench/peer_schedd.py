"""Plays the schedd to a negotiator, over HTCondor's wire protocol with no security."""

import re
import socket
import struct
from collections import defaultdict, deque
from collections.abc import Iterator

from ad_files import Ad, text

NEGOTIATE, NO_MORE_JOBS, JOB_INFO, PERMISSION_AND_AD, SEND_RESOURCE_REQUEST_LIST = 416, 418, 419, 472, 518
PRIORITIES = ("PreJobPrio1", "PreJobPrio2", "JobPrio", "PostJobPrio1", "PostJobPrio2")
IDENTIFIER = re.compile(r"[A-Za-z_]\w*")


def submitter_of(job: Ad) -> str:
    name = text(job, "AccountingGroup") or text(job, "Owner")
    return f"{name}@{text(job, 'User').partition('@')[2]}"


def occupant_of(slot: Ad) -> str:
    return text(slot, "AccountingGroup") or text(slot, "RemoteUser")


def job_id(job: Ad) -> str:
    return f"{job['ClusterId']}.{job['ProcId']}"


def queue_order(job: Ad) -> tuple[int, ...]:
    return *(-int(job.get(name, "0")) for name in PRIORITIES), int(job["ClusterId"]), int(job["ProcId"])


def meets(job: Ad, constraint: str) -> bool:
    """Evaluates the one form of NEGOTIATOR_JOB_CONSTRAINT that the cases use: `Attribute < number`."""
    if not constraint:
        return True
    name, bound = (part.strip() for part in constraint.split("<"))
    return name in job and int(job[name]) < int(bound)


def named_autoclusters(constraint: str) -> set[str]:
    """Those that Haggle asks for again as it delivers their matches."""
    found = re.search(r"member\(AutoClusterId, ?\{(.*?)\}", constraint)
    return set(re.findall(r"\d+", found[1])) if found else set()


def claim_id(slot: str) -> str:
    return f"<127.0.0.1:9>#1#1#{slot}"


def pack_int(value: int) -> bytes:
    return struct.pack(">q", value)


def pack_ad(ad: Ad) -> bytes:
    lines = "".join(f"{name} = {value}\0" for name, value in ad.items())
    return pack_int(len(ad)) + f"{lines}\0\0".encode()


def frame(payload: bytes) -> bytes:
    return struct.pack(">BI", 1, len(payload)) + payload


def messages(connection: socket.socket) -> Iterator[bytes]:
    stream, payload = connection.makefile("rb"), b""
    while len(header := stream.read(5)) == 5:
        last, size = struct.unpack(">BI", header)
        payload += stream.read(size)
        if last:
            yield payload
            payload = b""


def field(message: bytes, name: str) -> str:
    found = re.search(rb"[\0-\x1f\x7f-\xff]%b = \"?([^\0\"]*)" % name.encode(), message)
    if not found:  # the first attribute follows a binary count, which may be any byte
        found = re.search(rb"%b = \"?([^\0\"]*)" % name.encode(), message)
    return found.group(1).decode() if found else ""


class Schedd:
    """Offers idle jobs in queue order, as runs of equivalent jobs, and records what they match."""

    def __init__(self, jobs: list[Ad], occupants: dict[str, str]) -> None:
        self.jobs: dict[str, list[Ad]] = defaultdict(list)
        for job in sorted((job for job in jobs if job["JobStatus"] == "1"), key=queue_order):
            self.jobs[submitter_of(job)].append(job)
        self.occupants = occupants
        self.runs: dict[str, list[tuple[Ad, deque[Ad]]]] = {}
        self.run_of: dict[str, tuple[str, Ad, deque[Ad]]] = {}
        self.shapes: dict[frozenset[tuple[str, str]], int] = {}
        self.matches: list[str] = []
        self.victims: list[list[str]] = []
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"<127.0.0.1:{self.listener.getsockname()[1]}>"

    def group_into_runs(self, submitter: str, significant: str, constraint: str) -> None:
        runs: list[tuple[Ad, deque[Ad]]] = []
        roots = [*significant.lower().split(","), "requirements", "rank", "concurrencylimits"]
        for job in self.jobs[submitter]:
            if not meets(job, constraint):
                continue
            names = {name.lower(): name for name in job}
            request: Ad = {}
            pending = roots + [name for name in names if name.startswith("request")]
            while pending:
                name = names.get(pending.pop())
                if name and name not in request:
                    request[name] = job[name]
                    if not job[name].startswith('"'):
                        pending += IDENTIFIER.findall(job[name].lower())
            shape = self.shapes.setdefault(frozenset(request.items()), len(self.shapes))
            request["AutoClusterId"] = str(shape)
            if not runs or runs[-1][0] != request or runs[-1][1][0].get("JobPrio") != job.get("JobPrio"):
                runs.append((request, deque()))
            runs[-1][1].append(job)
            self.run_of[job_id(job)] = submitter, *runs[-1]
        self.runs[submitter] = runs

    def requests(self, submitter: str, lowest: float, highest: float, autoclusters: set[str]) -> Iterator[bytes]:
        for request, jobs in self.runs[submitter]:
            if autoclusters and request["AutoClusterId"] not in autoclusters:
                continue
            if jobs and lowest <= int(jobs[0].get("JobPrio", "0")) <= highest:
                identity = {name: jobs[0][name] for name in ("ClusterId", "ProcId", "Owner")}
                count = {"_condor_RESOURCE_COUNT": str(len(jobs)), "WantPslotPreemption": "true"}
                yield frame(pack_int(JOB_INFO) + pack_ad(request | identity | count))

    def record(self, message: bytes) -> None:
        asked = f"{field(message, '_condor_RESOURCE_CLUSTER')}.{field(message, '_condor_RESOURCE_PROC')}"
        submitter, request, jobs = self.run_of[asked]
        jobs = jobs or next(others for alike, others in self.runs[submitter] if others and alike == request)
        slot = field(message, "Name")
        # After the slot's own claim id come those of the dynamic slots that make room.
        victims = [each.rpartition("#")[2] for each in message[8:message.index(0, 8)].decode().split()[1:]]
        preempted = self.occupants.get(victims[0] if victims else slot, "-")
        self.matches.append(f"{job_id(jobs.popleft())}\t{slot}\t{submitter}\t{preempted}")
        self.victims.append(victims)

    def serve(self) -> None:
        """Takes one connection. Haggle's queries come on others, and it does without them."""
        with self.listener:
            connection, _ = self.listener.accept()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        offers: Iterator[bytes] = iter(())
        for message in messages(connection):
            (command,) = struct.unpack_from(">q", message)
            if command == NEGOTIATE:
                submitter, constraint = field(message, "Owner"), field(message, "NegotiatorJobConstraint")
                if submitter not in self.runs:
                    self.group_into_runs(submitter, field(message, "AutoClusterAttrs"), constraint)
                offers = self.requests(submitter, float(field(message, "JOBPRIO_MIN") or "-inf"),
                                       float(field(message, "JOBPRIO_MAX") or "inf"), named_autoclusters(constraint))
            elif command == SEND_RESOURCE_REQUEST_LIST:
                (wanted,) = struct.unpack_from(">q", message, 8)
                batch = [offer for _, offer in zip(range(wanted), offers)]
                if len(batch) < wanted:
                    batch.append(frame(pack_int(NO_MORE_JOBS)))
                connection.sendall(b"".join(batch))
            elif command == PERMISSION_AND_AD:
                self.record(message)
