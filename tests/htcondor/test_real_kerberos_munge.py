"""KERBEROS and MUNGE between Haggle and HTCondor's real daemons and tools, in both directions."""

import os
import select
import shutil
import signal
import socket
import unittest
from unittest.mock import patch

from authenticators import Munged, Realm
from real_pool import PATIENCE, USER, RealPool, eventually

# Under NO_DNS, the name of 127.0.0.1.
HOST = "127-0-0-1.localdomain"


class OneMethod(unittest.TestCase):
    """A pool in which nothing but one method lets a daemon or a user in."""

    @classmethod
    def start(cls, service):
        cls.addClassCleanup(service.close)
        service.boot()
        return service

    @classmethod
    def boot(cls, method, environment, settings):
        cls.pool = RealPool(f"SEC_DEFAULT_AUTHENTICATION_METHODS = {method}\nSEC_USE_FAMILY_SESSION = false\n"
                            f"SEC_ENABLE_MATCH_PASSWORD_AUTHENTICATION = false\n{settings}")
        cls.addClassCleanup(cls.pool.close)
        cls.pool.environment |= environment
        cls.pool.boot()
        cls.negotiator = cls.pool.run("condor_status", "-negotiator", "-af", "MyAddress").strip()

    def tearDown(self):
        print(self.pool.log()[-1500:])

    def within(self, environment):
        return patch.dict(self.pool.environment, environment)

    def name_at_haggle(self):
        return self.pool.run("condor_ping", "-address", self.negotiator, "-table", "READ").split()[-1]

    def assert_haggle_refuses(self, reason):
        start = len(self.pool.log())
        self.pool.run("condor_ping", "-address", self.negotiator, "READ", fails=True)
        eventually(lambda: reason in self.pool.log()[start:], repr(reason))

    def status(self, **options):
        return self.pool.run("haggle", "status", "--pool", self.pool.address, **options)

    def reconfigure(self, settings):
        before = self.pool.log().count("Reconfigured")
        self.pool.write("config.d/70-test", settings)
        os.kill(self.pool.pid_of("haggle"), signal.SIGHUP)
        eventually(lambda: self.pool.log().count("Reconfigured") > before, "the reconfiguration")

    def haggle_with(self, *settings):
        self.addCleanup(self.reconfigure, "")
        self.reconfigure("".join(f"NEGOTIATOR.{setting}\n" for setting in settings))

    def check_jobs_and_edits(self, administrator):
        self.pool.await_completion(self.pool.submit(1, "ann"), 1)
        self.pool.run("condor_userprio", "-setfactor", "bob@example.org", 7)
        self.assertIn(f"{administrator} from 127.0.0.1: -setfactor bob@example.org 7", self.pool.log())
        self.assertIn("slot1@", self.status())


class Kerberos(OneMethod):
    @classmethod
    def setUpClass(cls):
        cls.realm = cls.start(Realm())
        names = socket.gethostname(), socket.gethostbyaddr("127.0.0.1")[0]
        cls.keytab = cls.realm.keytab("daemons", f"pool/{HOST}", *{f"pool/{name.lower()}" for name in names})
        (realms := cls.realm.folder / "realms").write_text(f"# A comment\n{Realm.NAME} = example.org\n")
        cls.boot("KERBEROS", cls.realm.environment | cls.realm.log_in(USER.pw_name), f"""
            KERBEROS_SERVER_KEYTAB = {cls.keytab}
            KERBEROS_SERVER_SERVICE = pool
            KERBEROS_MAP_FILE = {realms}
            ALLOW_CLIENT = condor@example.org
            """)

    def test_jobs_run_and_tools_work(self):
        self.check_jobs_and_edits(f"{USER.pw_name}@example.org")

    def test_a_principal_is_its_first_name_and_has_only_that_name_s_rights(self):
        with self.within(self.realm.log_in("eve/admin")):
            self.assertEqual(self.name_at_haggle(), "eve@example.org")
            self.pool.run("condor_userprio", "-setfactor", "eve@example.org", 1, fails=True)
        self.assertNotIn("-setfactor eve", self.pool.log())

    def test_the_service_is_the_daemons_user(self):
        with self.within(self.realm.log_in("pool/elsewhere")):
            self.assertEqual(self.name_at_haggle(), "condor@example.org")
            self.haggle_with("KERBEROS_SERVER_USER = chief", "ALLOW_CLIENT = *")
            self.assertEqual(self.name_at_haggle(), "chief@example.org")

    def test_without_a_map_the_realm_is_the_domain(self):
        self.haggle_with("KERBEROS_MAP_FILE =", "ALLOW_CLIENT = *")
        self.assertEqual(self.name_at_haggle(), f"{USER.pw_name}@{Realm.NAME}")

    def test_the_map_of_identities_sees_the_whole_principal(self):
        identities = self.pool.write("identities", r"KERBEROS /^(.*)\/root@TEST.REALM$/ \1-root@admins" + "\n")
        self.haggle_with(f"CERTIFICATE_MAPFILE = {identities}", "CERTIFICATE_MAPFILE_ASSUME_HASH_KEYS = true")
        with self.within(self.realm.log_in("dee/root")):
            self.assertEqual(self.name_at_haggle(), "dee-root@admins")

    def test_a_realm_that_the_map_lacks_is_refused_by_both_sides(self):
        other = self.pool.write("other-realms", "OTHER.REALM = example.org\n")
        self.assertIn(f"lacks the realm of pool/{HOST}@", self.status(fails=True, KERBEROS_MAP_FILE=other))
        self.haggle_with(f"KERBEROS_MAP_FILE = {other}")
        self.assert_haggle_refuses(f"lacks the realm of {USER.pw_name}@{Realm.NAME}")

    def test_haggle_refuses_a_ticket_that_its_key_does_not_open(self):
        # Another realm's keys, of the same names and versions.
        wrong = self.start(Realm()).keytab("daemons", f"pool/{HOST}", f"pool/{socket.gethostname().lower()}")
        self.haggle_with(f"KERBEROS_SERVER_KEYTAB = {wrong}")
        self.assert_haggle_refuses("cannot decrypt ticket")
        eventually(lambda: "KERBEROS: Decrypt integrity check failed" in self.pool.log(), "its own failure")

    def test_the_daemons_refuse_haggle_under_another_principal(self):
        keytab = self.realm.keytab("stranger", "stranger")
        self.haggle_with(f"KERBEROS_SERVER_KEYTAB = {keytab}", "KERBEROS_SERVER_PRINCIPAL = stranger")
        eventually(lambda: "settings refuse stranger@example.org" in self.pool.log(), "the refusal")

    def test_a_server_without_the_service_s_key_is_not_believed(self):
        self.realm.keytab("unused", f"other/{HOST}")
        self.assertIn("KERBEROS: the ticket was refused", self.status(fails=True, KERBEROS_SERVER_SERVICE="other"))
        self.assertIn(f"unknown/{HOST}", self.status(fails=True, KERBEROS_SERVER_SERVICE="unknown"))

    def test_a_user_without_tickets_is_told_so(self):
        with self.within(self.realm.environment):
            self.assertIn("KERBEROS: No credentials cache found", self.status(fails=True))
            self.assert_haggle_refuses("the peer has no ticket")

    def test_with_dns_a_daemon_goes_by_the_name_of_its_address(self):
        tickets = self.realm.log_in("cy")
        with self.within(tickets):
            self.assertIn("slot1@", self.status(NO_DNS="false"))
        name = socket.gethostbyaddr("127.0.0.1")[0].lower()
        self.assertIn(f"pool/{name}@", self.realm.run("klist", tickets["KRB5CCNAME"]))

    def test_a_ticket_serves_once(self):
        server = "127.0.0.1", int(self.pool.address.split(":")[1])
        with socket.create_server(("127.0.0.1", 0)) as relay:
            relay.settimeout(PATIENCE)
            address = self.negotiator.replace(str(server[1]), str(relay.getsockname()[1]))
            ping = self.pool.start("condor_ping", "-quiet", "-address", address, "READ")
            with relay.accept()[0] as client, socket.create_connection(server) as upstream:
                sent = b""
                while data := (ready := select.select([client, upstream], [], [])[0][0]).recv(65536):
                    (upstream if ready is client else client).sendall(data)
                    sent += data if ready is client else b""
        self.assertEqual(ping.wait(), 0)
        with socket.create_connection(server) as again:
            again.sendall(sent)
            eventually(lambda: "KERBEROS: Request is a replay" in self.pool.log(), "the refusal")

    def test_another_method_follows_a_failure(self):
        self.haggle_with("SEC_DEFAULT_AUTHENTICATION_METHODS = KERBEROS, FS", "KERBEROS_SERVER_KEYTAB = /nonexistent")
        shown = self.pool.run("condor_ping", "-address", self.negotiator, "-table", "READ", ALLOW_CLIENT="*",
                              SEC_DEFAULT_AUTHENTICATION_METHODS="KERBEROS, FS")
        self.assertRegex(shown, r"READ +FS ")

    @unittest.skipUnless(os.getuid() == 0, "needs root")
    def test_started_by_root_it_uses_a_keytab_that_is_root_s_alone(self):
        keytab = shutil.copy(self.keytab, self.pool.folder / "roots-keytab")
        address = self.pool.folder / "second-address"
        second = self.pool.start("haggle", "htcondor", "-local-name", "second", as_root=True,
                                 KERBEROS_SERVER_KEYTAB=keytab, NEGOTIATOR_ADDRESS_FILE=address,
                                 NEGOTIATOR_SLOT_CONSTRAINT="false", USE_SHARED_PORT="false",
                                 CONDOR_IDS=f"{USER.pw_uid}.{USER.pw_gid}")
        self.addCleanup(second.wait)
        self.addCleanup(second.terminate)
        eventually(lambda: "second" in self.pool.run("condor_status", "-negotiator", "-af", "Name"))
        with patch.object(self, "negotiator", address.read_text().split()[0]):
            self.assertEqual(self.name_at_haggle(), f"{USER.pw_name}@example.org")


class Munge(OneMethod):
    @classmethod
    def setUpClass(cls):
        cls.boot("MUNGE", cls.start(Munged()).environment, "")

    def test_jobs_run_and_tools_work(self):
        self.check_jobs_and_edits(f"{USER.pw_name}@example.org")

    def test_the_map_of_identities_sees_the_login_name(self):
        identities = self.pool.write("identities", f"MUNGE {USER.pw_name} ann@mapped\n")
        self.haggle_with(f"CERTIFICATE_MAPFILE = {identities}")
        self.assertEqual(self.name_at_haggle(), "ann@mapped")

    def test_another_key_is_refused_by_both_sides(self):
        with self.within(self.start(Munged()).environment):
            self.assert_haggle_refuses("MUNGE: munged: Invalid credential")
            self.assertIn("MUNGE: the credential was refused", self.status(fails=True))

    def test_a_munged_that_is_down_is_named(self):
        down = self.start(Munged())
        down.process.terminate()
        down.process.wait()
        with self.within(down.environment):
            self.assert_haggle_refuses("MUNGE: the peer has no credential")
            self.assertIn("MUNGE: munged: Socket communication error", self.status(fails=True))


if __name__ == "__main__":
    unittest.main(buffer=True, verbosity=2)
