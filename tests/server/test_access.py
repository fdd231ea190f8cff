"""Who may do what."""

import os
import shutil
import socket
import subprocess
import unittest
from contextlib import suppress
from pathlib import Path

from pool import HELD, IDLE, OTHER_USER, RUNNING, USER, PoolTest, ad, machine, needs_root
from wire import Refused, frame

GROUPS = f"""
GROUP_NAMES = Physics, chemistry, open
GROUP_USERS_physics = someone, {USER}
GROUP_USERS_open = *
SITE_PASSWORD = swordfish
"""


@needs_root
class Users(PoolTest):
    def setUp(self):
        super().setUp()
        self.start_server(GROUPS, umask=0o077)

    def denied(self, words, user, *arguments):
        self.assertIn(words, self.haggle_as(user, *arguments, status=1).stderr)

    def test_identity_comes_from_the_socket(self):
        self.assertRegex(self.haggle_as(USER, "ping").stdout, f"knows you as {USER}@localhost\n")
        self.submit(user=USER)
        self.assertEqual(self.query("JOBS", "Owner", "User"), [(USER, f"{USER}@localhost")])

    def test_users_change_only_their_own_jobs(self):
        self.advertise(machine("a", 2))
        self.submit(user=USER)
        self.submit(user=OTHER_USER)
        self.wait_until(self.statuses, [RUNNING] * 2)
        for words in (["rm", 1], ["hold", USER], ["release", "1.0"], ["suspend", 1], ["continue", 1],
                      ["vacate", 1], ["prio", "+1", 1], ["qedit", 1, "Cmd", '"/bin/sh"']):
            self.denied("you may change only your own", OTHER_USER, *words)
        self.denied("POOL_MACHINES", OTHER_USER, "finish", 2)
        self.assertEqual(self.statuses(), [RUNNING] * 2)
        self.assertIn("denied to hold all jobs in cluster 1", self.haggle_as(OTHER_USER, "hold", 2, 1).stderr)
        self.assertEqual(self.statuses(), [RUNNING, HELD])
        self.haggle_as(OTHER_USER, "rm", "-all")
        self.assertEqual(self.query("JOBS", "Owner"), [USER])

    def test_no_name_but_ones_own(self):
        self.submit(user=USER)
        names = [("Owner", '"root"'), ("owner", f'"{USER}2"'), ("Owner", f'time() > 0 ? "{USER}" : "root"'),
                 ("User", '"root@localhost"'), ("User", f'"{USER}@invented"'), ("AcctGroupUser", '"invented"'),
                 ("AccountingGroup", '"invented"'), ("AccountingGroup", '"physics"'),
                 ("AccountingGroup", '"physics.other"'),
                 ("AccountingGroup", f'"invented.{USER}"'), ("AccountingGroup", f'"physics.invented.{USER}"'),
                 ("AccountingGroup", f'"<none>.{USER}"'), ("AccountingGroup", f'"physics.{USER}@invented"'),
                 ("AccountingGroup", "Label"), ("AccountingGroup", f'"chemistry.{USER}"'), ("AcctGroup", '"chemistry"')]
        for name, value in names:
            with self.subTest(name=name, value=value):
                with self.assertRaisesRegex(Refused, "DENIED|INVALID: .* double quotes"):
                    self.submit(user=USER, **{name: value})
                with self.assertRaisesRegex(Refused, "DENIED|INVALID: .* double quotes"):
                    self.call(USER, act={"action": "EDIT", "edits": {"text": ad(**{name: value})}})
        self.assertEqual(self.query("JOBS", "User", "AccountingGroup"), [(f"{USER}@localhost", None)])

    def test_a_knob_says_who_may_charge_which_group(self):
        for group in "PHYSICS", "open", "nice-user":
            self.submit(user=USER, AccountingGroup=f'"{group}.{USER}"')
        self.haggle_as(USER, "qedit", 2, "AccountingGroup", f'"Open.{USER}"')
        self.assertEqual(self.query("JOBS", "AccountingGroup"),
                         [f"Physics.{USER}", f"open.{USER}", f"nice-user.{USER}"])
        with self.assertRaisesRegex(Refused, f"DENIED: {OTHER_USER} may not charge jobs to Physics"):
            self.submit(user=OTHER_USER, AccountingGroup=f'"physics.{OTHER_USER}"')

    def test_environments_are_private(self):
        common = {f"Common{i}": i for i in range(40)}
        jobs = [ad(Owner=f'"{user}"', Environment=f'"TOKEN=of-{user}"', Env=f'"OLD=of-{user}"', **common)
                for user in (USER, OTHER_USER, USER)]
        self.call(submit={"jobs": {"text": "".join(jobs)}})
        self.haggle("rm", "1.2")
        for source in "JOBS", "HISTORY":
            connection = self.connect(OTHER_USER)
            self.assertNotIn(f"of-{USER}", str(connection.call(query={"source": source})))
            self.assertEqual(self.query(source, "ProcId", user=OTHER_USER,
                                        constraint=f'Environment == "TOKEN=of-{USER}"'), [])
        self.assertEqual(self.query("JOBS", "Environment", user=OTHER_USER), [None, f"TOKEN=of-{OTHER_USER}"])
        self.assertEqual(self.query("JOBS", "Environment", user=USER), [f"TOKEN=of-{USER}", None])
        guess = {"constraint": f'Env == "OLD=of-{USER}"'}
        self.assertEqual(self.call(OTHER_USER, wait={"selection": guess, "timeout": 0.01})["count"], 0)
        self.assertNotIn("swordfish", self.call(USER, get_configuration={})["text"])

    def test_administrators_and_machines_are_listed(self):
        slots = self.write("slots.ads", machine("a"))
        edit = {"edit": "SET_FACTOR", "name": f"{USER}@localhost", "value": 1}
        self.denied("POOL_MACHINES", USER, "advertise", slots)
        self.denied("POOL_MACHINES", USER, "advertise", "--withdraw", "slot1@a")
        self.denied("POOL_ADMINISTRATORS", USER, "reconfig")
        self.denied("POOL_ADMINISTRATORS", USER, "drain", "a")
        for request in {"edit_account": edit}, {"subscribe": {"machines": ["a"]}}, {"finish": {"claim": 1}}:
            with self.assertRaisesRegex(Refused, "DENIED"):
                self.call(USER, **request)

        self.write("config", f"POOL_ADMINISTRATORS = {USER}\nPOOL_MACHINES = {OTHER_USER}")
        self.haggle("reconfig")
        self.call(USER, edit_account=edit)
        self.haggle_as(USER, "advertise", slots)
        with self.assertRaisesRegex(Refused, "DENIED"):
            self.call(OTHER_USER, edit_account=edit)
        self.submit()
        self.wait_until(self.statuses, [RUNNING])
        self.denied(f"slot1@a was advertised by {USER}", OTHER_USER, "advertise", slots)
        self.denied("did not advertise", OTHER_USER, "finish", 1)
        self.assertEqual(self.connect(OTHER_USER).call(subscribe={"machines": ["a"]})["claims"], [])
        self.haggle_as(OTHER_USER, "advertise", self.write("own.ads", machine("b")))

    def test_the_state_is_for_the_servers_user_alone(self):
        self.submit()
        modes = {path.name: path.stat().st_mode & 0o777 for path in self.home.glob("state.db*")}
        self.assertEqual(modes, {"state.db": 0o600, "state.db-wal": 0o600, "state.db-shm": 0o600})


@needs_root
class Limits(PoolTest):
    def test_jobs_per_user(self):
        self.start_server("MAX_JOBS_PER_OWNER = 3")
        self.submit(2, user=USER)
        for count in 2, 4:
            with self.assertRaisesRegex(Refused, "LIMIT: .*MAX_JOBS_PER_OWNER"):
                self.submit(count, user=USER)
        self.assertEqual(self.submit(3, user=OTHER_USER), 2)
        self.assertEqual(len(self.statuses()), 5)

    def waiter(self, user):
        """A connection in the middle of a request, which therefore does not give way to a new one."""
        connection = self.connect(user)
        connection.call(ping={})
        connection.socket.sendall(frame(wait={}))
        return connection

    def refusal(self, user):
        try:
            self.waiter(user)
            return ""
        except (Refused, OSError) as refusal:
            return str(refusal)

    def test_connections(self):
        self.start_server("MAX_CONNECTIONS_PER_USER = 2\nMAX_CONNECTIONS = 3")
        self.submit()
        self.wait_until(lambda: "MAX_CONNECTIONS_PER_USER" in self.refusal(USER))
        self.wait_until(lambda: "(MAX_CONNECTIONS)" in self.refusal(OTHER_USER))
        self.assertEqual(self.statuses(), [IDLE])

    def test_silent_connections_give_way(self):
        self.start_server("MAX_CONNECTIONS = 4")
        for _ in range(10):
            self.connect(USER)
        self.haggle_as(OTHER_USER, "ping")


@unittest.skipUnless(shutil.which("openssl"), "no openssl to make certificates")
class Tls(PoolTest):
    def setUp(self):
        super().setUp()
        # LeakSanitizer misreads the thread-local storage of GIO's TLS module, and crashes.
        self.environment["ASAN_OPTIONS"] = self.environment.get("ASAN_OPTIONS", "") + ":intercept_tls_get_addr=0"

    def certify(self, name, authority=None, *options):
        signing = ["-CA", f"{authority}.pem", "-CAkey", f"{authority}.key", "-addext", "basicConstraints=CA:FALSE"]
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                        "-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem", *options,
                        *(signing if authority else [])], cwd=self.folder, check=True, capture_output=True)

    def remote(self, name, *arguments, authority="authority", status=0):
        environment = self.environment | {
            "HAGGLE_SERVER": f"127.0.0.1:{self.port}", "HAGGLE_TLS_CA": f"{authority}.pem",
            "HAGGLE_TLS_CERTIFICATE": f"{name}.pem", "HAGGLE_TLS_KEY": f"{name}.key"}
        return self.haggle(*arguments, env=environment, status=status)

    def test_tcp_is_opt_in(self):
        self.start_server()
        links = {path.resolve().name for path in Path(f"/proc/{self.server.pid}/fd").iterdir()}
        for table in filter(os.path.exists, ["/proc/net/tcp", "/proc/net/tcp6"]):
            with open(table) as lines:
                self.assertEqual({f"socket:[{line.split()[9]}]" for line in lines} & links, set())
        self.stop_server()
        refusal = self.haggle("serve", "--set", "TLS_LISTEN=127.0.0.1:9619", status=1).stderr
        self.assertIn("TLS_LISTEN needs TLS_CERTIFICATE and TLS_CA", refusal)

    def test_tcp_needs_a_certificate_from_the_pools_authority(self):
        for name, authority in ("authority", None), ("rival", None), ("stranger", "rival"):
            self.certify(name, authority)
        for name in "remote-ana", "node", "root":
            self.certify(name, "authority")
        self.certify("server", "authority", "-addext", "subjectAltName=IP:127.0.0.1")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.start_server(f"TLS_LISTEN = 127.0.0.1:{self.port}\nTLS_CERTIFICATE = server.pem\nTLS_KEY = server.key\n"
                          "TLS_CA = authority.pem\nPOOL_MACHINES = node")
        slots = self.write("slots.ads", machine("a", LocalJobRequirements=True))
        self.assertIn("knows you as remote-ana@localhost\n", self.remote("remote-ana", "ping").stdout)
        self.assertIn("POOL_MACHINES", self.remote("remote-ana", "advertise", slots, status=1).stderr)
        self.remote("node", "advertise", slots)
        self.assertEqual(self.query("ADVERTISED", "LocalJobRequirements"), [None])
        self.remote("remote-ana", "submit", self.write("job.ad", ad(Cmd='"/bin/true"')))
        self.wait_until(lambda: self.query("JOBS", "Owner", "JobStatus"), [("remote-ana", RUNNING)])
        self.assertIn("only an administrator", self.remote("root", "ping", status=1).stderr)
        self.remote("stranger", "ping", status=1)
        self.remote("remote-ana", "ping", authority="rival", status=1)
        with socket.create_connection(("127.0.0.1", self.port)) as plain, suppress(ConnectionError):
            plain.sendall(frame(ping={}) + bytes(8))
            self.assertNotIn(b"localhost", plain.recv(4096))
        self.wait_until(lambda: self.log.read_text().count("refused a TLS client") >= 2)


if __name__ == "__main__":
    unittest.main()
