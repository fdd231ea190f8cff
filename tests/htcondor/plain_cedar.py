"""HTCondor's wire protocol without security, and a collector and schedds that speak it."""

import contextlib
import re
import socket
import struct
import threading
import time

QUERY_SLOTS, QUERY_SCHEDDS, QUERY_PRIVATE, QUERY_SUBMITTERS, QUERY_NEGOTIATORS, QUERY_ACCOUNTS = 5, 6, 10, 12, 50, 78
UPDATE_NEGOTIATOR, INVALIDATE_NEGOTIATOR, MERGE_SLOT, UPDATE_ACCOUNT = 49, 51, 73, 77
NEGOTIATE, NO_MORE, REQUEST, RESCHEDULE, END, MATCH, REJECTION, SEND_REQUESTS = 416, 418, 419, 421, 425, 472, 476, 518
QUERY_COLLECTORS, QUERY_JOBS = 20, 516
SET_FACTOR, SET_CEILING, CONFIG_VALUE, AUTHENTICATE = 459, 525, 60007, 60010


def encode(part):
    """An ad is a dict of expressions as text."""
    if isinstance(part, int):
        return struct.pack(">q", part)
    if isinstance(part, str):
        return part.encode() + b"\0"
    return b"".join(map(encode, [len(part), *(f"{name} = {value}" for name, value in part.items()), "", ""]))


def message(*parts):
    payload = b"".join(map(encode, parts))
    return struct.pack(">BI", 1, len(payload)) + payload


class Message:
    def __init__(self, payload):
        self.payload, self.place = payload, 0

    def integer(self):
        self.place += 8
        return struct.unpack_from(">q", self.payload, self.place - 8)[0]

    def string(self):
        start, self.place = self.place, self.payload.index(b"\0", self.place) + 1
        return self.payload[start:self.place - 1].decode("latin-1")

    def ad(self):
        ad = dict(self.string().split(" = ", 1) for _ in range(self.integer()))
        self.string(), self.string()
        return ad


def messages(connection):
    with connection.makefile("rb") as stream:
        payload = b""
        while len(header := stream.read(5)) == 5:
            last, size = struct.unpack(">BI", header)
            payload += stream.read(size)
            if last:
                yield Message(payload)
                payload = b""


def ad_list(ads):
    return message(*(part for ad in list(ads) for part in (1, dict(ad))), 0)


def text(ad, name):
    return ad[name].strip('"')


class Server:
    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"<127.0.0.1:{self.listener.getsockname()[1]}>"
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self.attend, args=self.listener.accept()[:1], daemon=True).start()

    def attend(self, connection):
        with connection, contextlib.suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.serve(connection)

    def close(self):
        with contextlib.suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


class Collector(Server):
    """Gives every ad whole, whatever the query."""

    def __init__(self):
        self.slots, self.secrets, self.schedds, self.received = [], [], [], []
        self.started, self.answer_seconds, self.update_seconds = 1, 0, 0
        super().__init__()

    def got(self, command):
        return [ad for number, ad in self.received if number == command]

    def serve(self, connection):
        announced = None
        for request in messages(connection):
            command, ad = announced or request.integer(), request.ad()
            self.received.append((command, ad))
            announced = int(ad["Command"]) if command == AUTHENTICATE else None
            if command == AUTHENTICATE:
                time.sleep(self.update_seconds * (announced == UPDATE_NEGOTIATOR))
                connection.sendall(message({"Authentication": '"NO"', "Encryption": '"NO"', "Integrity": '"NO"'})
                                   + message({"ReturnCode": '"AUTHORIZED"'}))
            submitters = [ad for schedd in self.schedds for ad in schedd.submitter_ads()]
            ads = {QUERY_SLOTS: self.slots, QUERY_PRIVATE: self.secrets, QUERY_SUBMITTERS: submitters,
                   QUERY_COLLECTORS: [{"StatsLastUpdateTime": self.started + 7, "StatsLifetime": 7}]}.get(command)
            if ads is not None:
                time.sleep(self.answer_seconds)
                connection.sendall(ad_list(ads))


class Schedd(Server):
    """Takes a job off its requests for each match, unless it `drops` them. With a `version` it also answers
    queries, and with a `curb` it lists only that many jobs in a negotiation."""

    def __init__(self, requests, version=None, curb=None, drops=False):
        self.requests, self.version, self.curb, self.drops = requests, version, curb, drops
        self.openings, self.matches, self.rejections, self.commands = [], [], [], []
        self.arrivals, self.running, self.answer_seconds = [], [], 0
        super().__init__()

    def submitter_ads(self):
        more = {"CondorVersion": f'"$CondorVersion: {self.version} 2027-01-01 $"'} if self.version else {}
        return [{"Name": f'"{name}"', "ScheddIpAddr": f'"{self.address}"', "SubmitterTag": '""', "IdleJobs": 1,
                 "ScheddName": '"ap"'} | more
                for name in list(self.requests)]

    def list_requests(self, connection, submitter, opening, wanted):
        named = re.search(r"(!?)\s*member\(AutoClusterId, *\{(.*)\}", opening.get("NegotiatorJobConstraint", ""))
        ads, left = [], self.curb or 2 ** 62
        for ad in self.requests.get(submitter, []):
            if named and (str(ad["AutoClusterId"]) in re.findall(r"\d+", named[2])) == bool(named[1]):
                continue
            if count := min(ad["_condor_RESOURCE_COUNT"], left):
                ads.append(message(REQUEST, ad | {"_condor_RESOURCE_COUNT": count}))
                left -= count
        connection.sendall(b"".join(ads[:wanted]) + (message(NO_MORE) if len(ads) < wanted else b""))

    def take_match(self, submitter, claim, slot):
        for ad in self.requests[submitter]:
            is_named = all(str(ad[f"{name}Id"]) == slot[f"_condor_RESOURCE_{name.upper()}"]
                           for name in ("Cluster", "Proc"))
            if is_named and not self.drops and claim != "null":
                ad["_condor_RESOURCE_COUNT"] -= 1
        self.matches.append((submitter, claim, slot))

    def answer_query(self, connection, command, query):
        time.sleep(self.answer_seconds)
        if command == QUERY_SCHEDDS:
            connection.sendall(ad_list([{"JobsSubmitted": len(self.arrivals), "DIAG_ann@example.org": 1}]))
        elif command == QUERY_SLOTS:
            connection.sendall(ad_list([] if self.drops else [slot for _, _, slot in self.matches]))
        else:
            jobs = self.arrivals if "JobStatus == 1" in query["Requirements"] else self.running
            connection.sendall(b"".join(map(message, [*jobs, {"Owner": 0}])))

    def serve(self, connection):
        for request in messages(connection):
            self.commands.append(command := request.integer())
            if command == NEGOTIATE:
                self.openings.append(opening := request.ad())
                submitter = text(opening, "Owner")
            elif command == SEND_REQUESTS:
                self.list_requests(connection, submitter, opening, request.integer())
            elif command == MATCH:
                self.take_match(submitter, request.string(), request.ad())
            elif command == REJECTION:
                self.rejections.append(request.string())
            elif command in (QUERY_SCHEDDS, QUERY_SLOTS, QUERY_JOBS):
                self.answer_query(connection, command, request.ad())
