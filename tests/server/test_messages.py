"""Clients that are broken, slow or too demanding."""

import random
import socket
import struct
import unittest

from pool import IDLE, RUNNING, PoolTest, ad, machine
from wire import Refused, frame


class Messages(PoolTest):
    def send(self, data):
        connection = self.connect()
        connection.socket.sendall(data)
        return connection

    def test_a_truncated_request_does_nothing(self):
        self.start_server()
        whole = frame(submit={"jobs": {"text": ad(A=1)}})
        for length in range(len(whole)):
            connection = self.send(whole[:length])
            connection.socket.shutdown(socket.SHUT_WR)
            self.assertEqual(connection.socket.recv(100), b"")
        self.assertEqual(self.send(whole).receive()["first_cluster"], 1)

    def test_an_oversized_request_is_refused_unread(self):
        self.start_server("MAX_MESSAGE_SIZE = 5000")
        for length in 5001, 2**32 - 1:
            with self.assertRaisesRegex(Refused, f"LIMIT: a request of {length} bytes .*MAX_MESSAGE_SIZE"):
                self.send(struct.pack(">I", length)).receive()
        path = self.write("job.ad", ad(Cmd='"/bin/true"', Padding='"' + "x" * 1_000_000 + '"'))
        self.assertIn("MAX_MESSAGE_SIZE", self.haggle("submit", path, status=1).stderr)

    def test_a_job_too_large_to_read_back_is_refused(self):
        self.start_server()
        self.submit()
        large = {"names": ["A"], "expressions": ['"' + "é" * 600_000 + '"'], "ads": [{"attributes": [0, 0]}]}
        for request in {"submit": {"jobs": large}}, {"act": {"action": "EDIT", "edits": large}}:
            with self.assertRaisesRegex(Refused, "LIMIT: a job may take at most 4194304 bytes"):
                self.call(**request)
        with self.assertRaisesRegex(Refused, "LIMIT: a job may have at most 10000 attributes"):
            self.submit(**{f"A{number}": 1 for number in range(10_000)})
        self.assertEqual(self.query("JOBS", "A"), [None])

    def test_nonsense_is_refused(self):
        self.start_server()
        with self.assertRaisesRegex(Refused, "INVALID: the message is not a valid haggle.Request"):
            self.send(b"\0\0\0\2\xff\xff").receive()
        connection = self.connect()
        lists = [{"ads": [{"attributes": [0, 0]}]}, {"ads": [{"parent": 1}]}, {"bases": [{"parent": 1}], "ads": [{}]},
                 {"ads": [{"hidden": [0]}]}, {"names": ["A"], "expressions": ["1"], "ads": [{"attributes": [0]}]},
                 {"names": [""], "ads": [{}]}, {"expressions": ["1 +"]}, {"expressions": ["(" * 100_000]},
                 {"text": "[A="}]
        requests = [{}, {"act": {"action": 99}}, {"act": {"action": "EDIT"}}, {"query": {"source": 99}}, {"submit": {}},
                    {"finish": {"outcome": -1}}, {"edit_account": {"edit": -1}},
                    {"edit_account": {"edit": "SET_FACTOR", "name": "ana", "value": float("nan")}},
                    {"query": {"selection": {"constraint": "&&"}}}, *({"submit": {"jobs": jobs}} for jobs in lists)]
        for request in requests:
            with self.subTest(str(request)[:200]), self.assertRaisesRegex(Refused, "INVALID"):
                connection.call(**request)
        self.assertEqual(connection.call(ping={})["identity"]["domain"], "localhost")

    def test_damaged_requests_are_answered(self):
        self.start_server()
        dice = random.Random(1)
        frames = [frame(submit={"jobs": {"text": ad(RequestCpus=1, Owner='"ana"')}, "cluster_sizes": [1]}),
                  frame(advertise={"ads": {"text": machine("a", Rank="TARGET.QDate")}, "confirms_stops": True}),
                  frame(act={"action": "HOLD", "selection": {"ids": [{"cluster": 1, "proc": -1}], "owners": ["ana"]}}),
                  frame(query={"source": "JOBS", "projection": ["Owner"], "selection": {"constraint": "ProcId < 3"}})]
        answered = 0
        for _ in range(400):
            damaged = bytearray(dice.choice(frames))
            damaged[dice.randrange(5, len(damaged))] = dice.randrange(128)
            with self.send(damaged) as connection:
                answered += len(connection.read(4)) // 4
        self.assertEqual(answered, 400)

    def test_slow_and_silent_clients_delay_no_one(self):
        self.start_server("CLIENT_TIMEOUT = 100000")
        self.submit(3000, Requirements="false", Unique="1")
        self.connect()
        self.send(frame(submit={"jobs": {"text": ad(A=1)}})[:-1])
        self.send(frame(query={"source": "JOBS"}) * 100)
        self.send(frame(subscribe={"machines": ["a"]}))
        self.advertise(machine("a", 10))
        self.submit(11, Environment='"' + "x" * 100_000 + '"')
        self.wait_until(lambda: self.haggle("q", 2, "-af", "JobStatus").stdout, f"{RUNNING}\n" * 10 + f"{IDLE}\n")

    def test_a_client_that_stalls_is_dropped(self):
        self.start_server("CLIENT_TIMEOUT = 1")
        for connection in self.connect(), self.send(frame(query={"source": "JOBS"})[:-1]):
            self.assertEqual(connection.socket.recv(100), b"")


if __name__ == "__main__":
    unittest.main()
