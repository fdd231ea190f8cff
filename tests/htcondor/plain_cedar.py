"""HTCondor's wire protocol without security, and a collector and schedds that speak it."""

import contextlib
import socket
import struct
import threading

QUERY_SLOTS, QUERY_SCHEDDS, QUERY_PRIVATE, QUERY_SUBMITTERS, QUERY_NEGOTIATORS, QUERY_ACCOUNTS = 5, 6, 10, 12, 50, 78
UPDATE_NEGOTIATOR, INVALIDATE_NEGOTIATOR, MERGE_SLOT, UPDATE_ACCOUNT = 49, 51, 73, 77
NEGOTIATE, NO_MORE, REQUEST, RESCHEDULE, END, MATCH, REJECTION, SEND_REQUESTS = 416, 418, 419, 421, 425, 472, 476, 518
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
        super().__init__()

    def got(self, command):
        return [ad for number, ad in self.received if number == command]

    def serve(self, connection):
        for request in messages(connection):
            command, ad = request.integer(), request.ad()
            self.received.append((command, ad))
            if command == AUTHENTICATE:
                connection.sendall(message({"Authentication": '"NO"', "Encryption": '"NO"', "Integrity": '"NO"'})
                                   + message({"ReturnCode": '"AUTHORIZED"'}))
            submitters = [ad for schedd in self.schedds for ad in schedd.submitter_ads()]
            ads = {QUERY_SLOTS: self.slots, QUERY_PRIVATE: self.secrets, QUERY_SUBMITTERS: submitters}.get(command)
            if ads is not None:
                connection.sendall(message(*(part for ad in ads for part in (1, ad)), 0))


class Schedd(Server):
    """Keeps offering the same requests, and never uses a match."""

    def __init__(self, requests):
        self.requests = requests
        self.openings, self.matches, self.rejections, self.ended = [], [], [], 0
        super().__init__()

    def submitter_ads(self):
        return [{"Name": f'"{name}"', "ScheddIpAddr": f'"{self.address}"', "SubmitterTag": '""', "IdleJobs": 1}
                for name in self.requests]

    def list_requests(self, connection, submitter):
        connection.sendall(b"".join(message(REQUEST, ad) for ad in self.requests[submitter]) + message(NO_MORE))

    def serve(self, connection):
        for request in messages(connection):
            command = request.integer()
            if command == NEGOTIATE:
                self.openings.append(request.ad())
                submitter = text(self.openings[-1], "Owner")
            elif command == SEND_REQUESTS:
                self.list_requests(connection, submitter)
            elif command == MATCH:
                self.matches.append((submitter, request.string(), request.ad()))
            elif command == REJECTION:
                self.rejections.append(request.string())
            elif command == END:
                self.ended += 1
