"""A client of the live pool that knows only haggle.proto and docs/protocol.md. Messages are dictionaries."""

import json
import os
import pwd
import re
import socket
import struct

from harness import SOURCE

PATIENCE = 120  # seconds; only a failing test waits this long


def read_schema():
    """Fields as (name, type, number, repeated) by message, and enums' names by number."""
    text = re.sub(r"//.*", "", (SOURCE / "collector/rpc/haggle.proto").read_text())
    messages, enums, scopes = {}, {}, []
    for words in map(str.split, re.findall(r"[^;{}]*[;{}]", text.replace("=", " "))):
        words = " ".join(words).rstrip(";").split()
        if words[-1] == "{":
            scopes.append(scopes[-1] if words[0] == "oneof" else words[1])
            (enums if words[0] == "enum" else messages).setdefault(scopes[-1], {})
        elif words[-1] == "}":
            scopes.pop()
        elif scopes and len(words) == 2:
            enums[scopes[-1]][int(words[1])] = words[0]
        elif scopes:
            messages[scopes[-1]][words[-2]] = (words[-3], int(words[-1]), words[0] == "repeated")
    return messages, enums


MESSAGES, ENUMS = read_schema()


def varint(number):
    number &= (1 << 64) - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def encode(kind, message):
    pieces = []
    for name, given in message.items():
        field, number, repeated = MESSAGES[kind][name]
        for value in given if repeated else [given]:
            if field in MESSAGES or field == "string":
                body = encode(field, value) if field in MESSAGES else value.encode()
                pieces += varint(number << 3 | 2), varint(len(body)), body
            elif field == "double":
                pieces += varint(number << 3 | 1), struct.pack("<d", value)
            else:
                value = list(ENUMS[field].values()).index(value) if isinstance(value, str) else value
                pieces += varint(number << 3), varint(value << 1 ^ value >> 63 if field == "sint64" else value)
    return b"".join(pieces)


def read_varint(stream):
    number = 0
    for shift, byte in enumerate(stream):
        number |= (byte & 127) << 7 * shift
        if byte < 128:
            return number
    return None


def decode(kind, data):
    fields = {number: (name, field, repeated) for name, (field, number, repeated) in MESSAGES[kind].items()}
    message = {name: [] if repeated else ENUMS[field][0] if field in ENUMS else 0
               for name, field, repeated in fields.values()}
    stream = iter(data)
    while (key := read_varint(stream)) is not None:
        name, field, repeated = fields[key >> 3]
        value = 8 if key & 7 == 1 else read_varint(stream)
        body = bytes(next(stream) for _ in range(value)) if key & 7 else None
        if field in MESSAGES or field == "string":
            values = [decode(field, body) if field in MESSAGES else body.decode()]
        elif field == "double":
            values = struct.unpack("<d", body)
        elif body is not None:
            packed = iter(body)
            values = list(iter(lambda: read_varint(packed), None))
        else:
            values = [ENUMS[field][value] if field in ENUMS else value]
        message[name] = message[name] + values if repeated else values[0]
    return message


def literal(text):
    try:
        return json.loads(text)
    except ValueError:
        return text


def ads_of(ad_list):
    """As dictionaries, with numbers, booleans and strings as values, and the rest as text."""
    def attributes(entry):
        base = attributes(ad_list["bases"][entry["parent"] - 1]) if entry["parent"] else {}
        for name in entry["hidden"]:
            base.pop(ad_list["names"][name], None)
        pairs = zip(entry["attributes"][::2], entry["attributes"][1::2])
        return base | {ad_list["names"][name]: literal(ad_list["expressions"][value]) for name, value in pairs}

    return [attributes(entry) for entry in ad_list["ads"]] if ad_list else []


def frame(**request):
    body = encode("Request", request)
    return struct.pack(">I", len(body)) + body


class Refused(Exception):
    """Its text is the status, a colon and the server's sentence."""


class Connection:
    def __init__(self, home, user=None):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE)
        try:
            if user is not None:
                os.seteuid(pwd.getpwnam(user).pw_uid)
            self.socket.connect(str(home / "socket"))
        except OSError:
            self.socket.close()
            raise
        finally:
            if user is not None:
                os.seteuid(0)

    def close(self):
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def read(self, length):
        data = bytearray()
        while len(data) < length:
            if not (more := self.socket.recv(length - len(data))):
                raise ConnectionResetError("the server has hung up")
            data += more
        return data

    def receive(self):
        reply = decode("Reply", self.read(struct.unpack(">I", self.read(4))[0]))
        if reply["status"] != "OK":
            raise Refused(f"{reply['status']}: {reply['error']}")
        return reply

    def call(self, **request):
        self.socket.sendall(frame(**request))
        return self.receive()

    def query(self, **query):
        replies = [self.call(query=query)]
        while replies[-1]["more"]:
            replies.append(self.receive())
        return [ad for reply in replies for ad in ads_of(reply["ads"])]
