"""SSL, PASSWORD and CERTIFICATE_MAPFILE, between Haggle and HTCondor's real daemons and tools."""

import base64
import shutil
import subprocess
import unittest

from real_pool import USER, RealPool, eventually

HOST = "cm.example.org"
# Haggle must authenticate by the pool's method, and no daemon is in a master's family session with it.
ONLY_METHOD = f"""
SEC_DEFAULT_AUTHENTICATION_METHODS = $(METHOD)
SEC_ENABLE_MATCH_PASSWORD_AUTHENTICATION = false
HOST_ALIAS = {HOST}
SEC_KNOWN_HOSTS = $(POOL)/known_hosts
"""
SSL = ONLY_METHOD + f"""
METHOD = SSL
COLLECTOR_HOST = 127.0.0.1:$(PORT)?alias={HOST}
COLLECTOR_BOOTSTRAP_SSL_CERTIFICATE = false
AUTH_SSL_SERVER_CERTFILE = $(POOL)/absent.pem, $(POOL)/host.pem
AUTH_SSL_SERVER_KEYFILE = $(POOL)/absent.key, $(POOL)/host.key
AUTH_SSL_CLIENT_CERTFILE = $(POOL)/host.pem
AUTH_SSL_CLIENT_KEYFILE = $(POOL)/host.key
AUTH_SSL_SERVER_CAFILE = $(POOL)/ca.pem
AUTH_SSL_CLIENT_CAFILE = $(POOL)/ca.pem
CERTIFICATE_MAPFILE = $(POOL)/map
ALLOW_ADMINISTRATOR = $(ALLOW_DAEMON), ann@example.org
"""
MAP = rf"""
SSL "^/O=Pool/CN={HOST}$" condor@example.org
ssl "^/O=Pool/CN=User (\w+)$" \1
SSL ^/O=Pool/CN=submitter$ {USER.pw_name}
"""


def scrambled(password):
    return bytes(byte ^ b"\xde\xad\xbe\xef"[i % 4] for i, byte in enumerate(password))


def openssl(pool, *arguments):
    return subprocess.run(["openssl", *map(str, arguments)], cwd=pool.folder, check=True, capture_output=True).stdout


def certify(pool, name, subject, *extensions, issuer="ca", days=2):
    """Writes NAME.pem and NAME.key."""
    pool.write(f"{name}.key", openssl(pool, "genpkey", "-algorithm", "EC", "-pkeyopt", "ec_paramgen_curve:P-256"))
    request = pool.write(f"{name}.csr", openssl(pool, "req", "-new", "-key", f"{name}.key", "-subj", subject))
    listed = pool.write(f"{name}.ext", "\n".join(["subjectKeyIdentifier = hash", *extensions]))
    signer = ["-CA", f"{issuer}.pem", "-CAkey", f"{issuer}.key"] if issuer else ["-signkey", f"{name}.key"]
    pool.write(f"{name}.pem", openssl(pool, "x509", "-req", "-in", request, "-days", days, "-extfile", listed, *signer))


def make_certificates(pool):
    for name in "ca", "other-ca":
        certify(pool, name, f"/O=Pool/CN={name}", "basicConstraints = critical, CA:true", issuer=None)
    certify(pool, "host", f"/O=Pool/CN={HOST}", f"subjectAltName = DNS:{HOST}, DNS:*.wild.example.org, DNS:localhost")
    certify(pool, "ann", "/O=Pool/CN=User ann")
    certify(pool, "bob", "/O=Pool/CN=User bob")
    certify(pool, "stranger", "/O=Pool/CN=Stranger")
    certify(pool, "submitter", "/O=Pool/CN=submitter")
    certify(pool, "forged", "/O=Pool/CN=User ann", issuer="other-ca")
    certify(pool, "expired", "/O=Pool/CN=User ann", days=-1)
    certify(pool, "proxy", "/O=Pool/CN=User ann/CN=1", "proxyCertInfo = critical, language:id-ppl-inheritAll",
            issuer="ann")
    pool.write("proxy.pem", (pool.folder / "proxy.pem").read_text() + (pool.folder / "ann.pem").read_text())
    pool.write("map", MAP)


def showing(name):
    """Knobs for a client with this certificate. No file is named "none"."""
    return {"AUTH_SSL_CLIENT_CERTFILE": f"{name}.pem", "AUTH_SSL_CLIENT_KEYFILE": f"{name}.key"}


class PoolTest(unittest.TestCase):
    @classmethod
    def make_pool(cls, settings):
        cls.pool = RealPool(settings)
        cls.addClassCleanup(cls.pool.close)
        return cls.pool

    def tearDown(self):
        # unittest shows this only for a test that fails.
        print(self.pool.log()[-2500:])

    def haggle(self, command, alias=HOST, **options):
        return self.pool.run("haggle", *command.split(), "--pool", f"{self.pool.address}?alias={alias}", **options)

    def negotiator_address(self, **knobs):
        return eventually(lambda: self.pool.run("condor_status", "-negotiator", "-af", "MyAddress", **knobs).strip())

    def assert_refused(self, address, complaint, level="READ", **knobs):
        start = len(self.pool.log())
        self.pool.run("condor_ping", "-address", address, level, fails=True, **knobs)
        eventually(lambda: complaint in self.pool.log()[start:], repr(complaint))

    def assert_known_as(self, address, user, **knobs):
        self.assertRegex(self.pool.run("condor_ping", "-address", address, "-verbose", "READ", **knobs),
                         rf"Remote Mapping: +{user}\n")

    def check_jobs_run_and_tools_work(self, as_submitter, as_administrator):
        lines = "executable = /bin/true\ntransfer_executable = false\nlog = jobs.$(Cluster).log\nqueue 2\n"
        cluster = self.pool.run("condor_submit", "-terse", "-", input=lines, **as_submitter).partition(".")[0]
        self.pool.await_completion(cluster, 2)
        self.pool.run("condor_userprio", "-setfactor", "fay@example.org", 9, **as_administrator)
        self.assertRegex(self.pool.run("condor_userprio", "-negotiator", "-allusers", "-af", "Name", "PriorityFactor"),
                         r"fay@example.org 9")
        self.pool.run("condor_submit", "-", input="hold = true\n" + lines, **as_submitter)
        self.assertEqual(self.haggle("q -constraint JobStatus==5 -af ProcId"), "0\n1\n")
        self.assertIn("slot1@", self.haggle("status"))
        self.assertIn("fay@example.org", self.haggle("userprio -allusers"))


class BySsl(PoolTest):
    @classmethod
    def setUpClass(cls):
        make_certificates(cls.make_pool(SSL + "ALLOW_READ = *@example.org, ssl@unmapped\n"))
        cls.pool.boot()

    def test_jobs_run_and_tools_work(self):
        self.check_jobs_run_and_tools_work(showing("submitter"), showing("ann"))

    def test_clients_are_who_the_map_says_as_for_htcondors_own_daemons(self):
        collector = f"<{self.pool.address}?alias={HOST}&sock=collector>"
        for name, user in ("ann", "ann@example.org"), ("host", "condor@example.org"), ("stranger", "ssl@unmapped"):
            for address in collector, self.negotiator_address():
                self.assert_known_as(address, user, **showing(name))

    def test_bad_clients_are_refused(self):
        address = self.negotiator_address()
        for name, level, complaint in [
            ("forged", "READ", "/O=Pool/CN=User ann is not trusted: unable to get local issuer"),
            ("expired", "READ", "certificate has expired"),
            ("proxy", "READ", "proxy certificates not allowed"),
            ("none", "READ", "unauthenticated@unmapped from 127.0.0.1: command"),
            ("bob", "ADMINISTRATOR", "bob@example.org from 127.0.0.1: command"),
        ]:
            with self.subTest(name):
                self.assert_refused(address, complaint, level, **showing(name))

    def test_haggle_checks_the_servers_name_and_ca(self):
        for alias in HOST.upper(), "a.wild.example.org":
            self.assertIn("slot1@", self.haggle("status", alias))
        self.pool.run("haggle", "status", "--pool", self.pool.address.replace("127.0.0.1", "localhost"))
        self.assertIn("not for the host", self.pool.run("haggle", "status", "--pool", self.pool.address, fails=True))
        for alias in "other.example.org", "a.b.wild.example.org", ".example.org", "127.0.0.1":
            self.assertIn(f"is not for the host {alias}", self.haggle("status", alias, fails=True))
        self.assertIn("slot1@", self.haggle("status", "other.example.org", SSL_SKIP_HOST_CHECK=True))
        self.assertIn("is not trusted", self.haggle("status", fails=True, AUTH_SSL_CLIENT_CAFILE="other-ca.pem",
                                                    SSL_SKIP_HOST_CHECK=True))
        hashed = openssl(self.pool, "x509", "-in", "ca.pem", "-noout", "-hash").decode().strip()
        folder = self.pool.write(f"cas/{hashed}.0", (self.pool.folder / "ca.pem").read_text()).parent
        self.assertIn("slot1@", self.haggle("status", AUTH_SSL_CLIENT_CAFILE="none", AUTH_SSL_CLIENT_CADIR=folder))

    def test_haggle_follows_allow_client_by_the_servers_mapped_name(self):
        self.assertIn("slot1@", self.haggle("status", ALLOW_CLIENT="condor@example.org/*"))
        self.assertIn("ALLOW_CLIENT", self.haggle("status", fails=True, ALLOW_CLIENT="ann@example.org/*"))

    def test_haggle_says_why_its_own_certificate_fails(self):
        for knobs, complaint in [
            (showing("forged"), "SSL: the peer refused"),
            (showing("none"), "refuse unauthenticated@unmapped"),
            (showing("none") | {"AUTH_SSL_REQUIRE_CLIENT_CERTIFICATE": True}, "AUTH_SSL_CLIENT_CERTFILE"),
            ({"AUTH_SSL_CLIENT_KEYFILE": "ann.key"}, "ann.key is unusable"),
            ({"AUTH_SSL_CLIENT_CAFILE": "map"}, "map is unusable"),
            ({"AUTH_SSL_CIPHERLIST": "NONSENSE"}, "AUTH_SSL_CIPHERLIST"),
        ]:
            self.assertIn(complaint, self.haggle("status", fails=True, **knobs))

    def test_a_host_that_a_ca_vouched_for_is_not_later_trusted_at_first_sight(self):
        knobs = {"BOOTSTRAP_SSL_SERVER_TRUST": True, "SEC_KNOWN_HOSTS": "vouched"}
        self.haggle("status", **knobs)
        self.assertEqual((self.pool.folder / "vouched").read_text(), f"{HOST} SSL @trusted\n")
        self.assertIn("not trusted", self.haggle("status", fails=True, AUTH_SSL_CLIENT_CAFILE="none", **knobs))


class WithoutMaster(PoolTest):
    """A collector, and for each test a negotiator with its own settings and port."""

    @classmethod
    def start_collector(cls, **knobs):
        cls.pool.start("condor_collector", "-f", "-p", cls.pool.address.split(":")[1], **knobs)
        eventually(lambda: "command socket" in cls.pool.log("CollectorLog"))

    def start_negotiator(self, **knobs):
        file = self.pool.folder / "address"
        file.unlink(missing_ok=True)
        process = self.pool.start("haggle", "htcondor", NEGOTIATOR_ADDRESS_FILE=file, **knobs)
        self.addCleanup(process.wait)
        self.addCleanup(process.terminate)
        return eventually(lambda: file.read_text().partition("\n")[0])


ALONE = "USE_SHARED_PORT = false\nSEC_USE_FAMILY_SESSION = false\n"


class SslSettings(WithoutMaster):
    @classmethod
    def setUpClass(cls):
        make_certificates(cls.make_pool(SSL + ALONE))
        cls.start_collector()

    def test_a_client_needs_no_certificate_by_default(self):
        self.assert_known_as(self.start_negotiator(), "unauthenticated@unmapped", **showing("none"))
        self.haggle("status", **showing("none"))

    def test_a_certificate_and_a_mapping_can_be_required(self):
        address = self.start_negotiator(AUTH_SSL_REQUIRE_CLIENT_CERTIFICATE=True, AUTH_SSL_REQUIRE_CLIENT_MAPPING=True)
        self.assert_known_as(address, "ann@example.org", **showing("ann"))
        self.assert_refused(address, "the client showed no certificate", **showing("none"))
        self.assert_refused(address, "does not map /O=Pool/CN=Stranger", **showing("stranger"))

    def test_a_proxy_stands_for_its_owner_if_allowed(self):
        self.assert_known_as(self.start_negotiator(AUTH_SSL_ALLOW_CLIENT_PROXY=True), "ann@example.org",
                             **showing("proxy"))

    def test_the_next_method_follows_each_kind_of_failure_and_is_mapped_too(self):
        methods = {"METHOD": "SSL, FS"}
        map_file = self.pool.write("fs-map", MAP + f"FS ^{USER.pw_name}$ local@elsewhere\n")
        address = self.start_negotiator(AUTH_SSL_REQUIRE_CLIENT_MAPPING=True, CERTIFICATE_MAPFILE=map_file, **methods)
        for knobs in showing("forged"), showing("stranger"), {"AUTH_SSL_CLIENT_CAFILE": "other-ca.pem"}, \
                {"AUTH_SSL_CLIENT_CAFILE": "map"}:
            self.assert_known_as(address, "local@elsewhere", **methods, **knobs)
        self.assert_known_as(address.replace(HOST, "other.example.org"), "local@elsewhere", **methods)

    def test_tls_1_2_both_ways(self):
        old = self.pool.write("openssl.cnf", "openssl_conf = a\n[a]\nssl_conf = b\n[b]\nsystem_default = c\n"
                                             "[c]\nMaxProtocol = TLSv1.2\n")
        self.pool.environment["OPENSSL_CONF"] = str(old)
        self.addCleanup(self.pool.environment.pop, "OPENSSL_CONF")
        address = self.start_negotiator(AUTH_SSL_CIPHERLIST="ECDHE-ECDSA-AES128-GCM-SHA256")
        self.assert_known_as(address, "ann@example.org", **showing("ann"))
        self.assert_refused(address, "no shared cipher", AUTH_SSL_CIPHERLIST="ECDHE-ECDSA-AES256-SHA")
        self.haggle("status")

    def test_haggle_shows_the_proxy_of_its_environment(self):
        self.pool.environment["X509_USER_PROXY"] = str(self.pool.write("own-proxy", b"".join(
            (self.pool.folder / name).read_bytes() for name in ("proxy.key", "proxy.pem"))))
        self.addCleanup(self.pool.environment.pop, "X509_USER_PROXY")
        self.haggle("status")
        # This collector takes no proxies.
        self.assertIn("the peer refused", self.haggle("status", fails=True, AUTH_SSL_USE_CLIENT_PROXY_ENV_VAR=True))

    def test_a_known_ca_vouches_only_for_what_it_signed_and_is_in_date(self):
        ca = base64.b64encode(openssl(self.pool, "x509", "-in", "ca.pem", "-outform", "DER")).decode()
        knobs = {"SEC_KNOWN_HOSTS": self.pool.write("pinned", f"{HOST} SSL {ca}\n"), "AUTH_SSL_CLIENT_CAFILE": "none"}
        for name in "host.pem", "host.key":
            self.addCleanup(self.pool.write, name, (self.pool.folder / name).read_bytes())
        certify(self.pool, "namesake", "/O=Pool/CN=ca", "basicConstraints = critical, CA:true", issuer=None)
        for issuer, days, complaint in ("ca", 1, ""), ("ca", -1, "has expired"), ("namesake", 1, "signature failure"):
            certify(self.pool, "host", f"/CN={HOST}", "authorityKeyIdentifier = none", issuer=issuer, days=days)
            self.pool.write("host.pem", "".join((self.pool.folder / f"{n}.pem").read_text() for n in ("host", "ca")))
            self.assertIn(complaint, self.haggle("status", fails=complaint != "", **knobs, **showing("ann")))

    def test_keys_may_be_roots_alone(self):
        shutil.copy(self.pool.folder / "host.key", key := self.pool.folder / "roots.key")
        address = self.start_negotiator(as_root=True, CONDOR_IDS=f"{USER.pw_uid}.{USER.pw_gid}",
                                        AUTH_SSL_SERVER_KEYFILE=f"absent, {key}", AUTH_SSL_CLIENT_KEYFILE=key)
        self.assert_known_as(address, "condor@example.org")
        eventually(lambda: self.negotiator_address() == address)

    def test_a_renewed_certificate_is_used_at_once(self):
        address = self.start_negotiator(AUTH_SSL_SERVER_CERTFILE="renewed.pem", AUTH_SSL_SERVER_KEYFILE="renewed.key")
        self.assert_refused(address, "AUTH_SSL_SERVER_CERTFILE and _KEYFILE name no readable")
        certify(self.pool, "renewed", f"/CN={HOST}")
        self.assert_known_as(address, "condor@example.org")


class GeneratedCertificate(WithoutMaster):
    """The collector makes a CA and a host certificate, which no client trusts at first."""

    @classmethod
    def setUpClass(cls):
        cls.make_pool(ONLY_METHOD + ALONE + f"METHOD = SSL\nCOLLECTOR_HOST = 127.0.0.1:$(PORT)?alias={HOST}\n"
                      "ALLOW_DAEMON = *\nETC = $(POOL)\n"
                      "AUTH_SSL_SERVER_CERTFILE = $(AUTH_SSL_AUTOGENERATE_CERTFILE)\n"
                      "AUTH_SSL_SERVER_KEYFILE = $(AUTH_SSL_AUTOGENERATE_KEYFILE)\n")
        cls.start_collector()
        eventually(lambda: (cls.pool.folder / "hostcert.pem").read_text().count("END CERTIFICATE") == 2)

    def test_a_daemon_records_a_refusal_that_the_administrator_can_lift(self):
        address = self.start_negotiator()
        eventually(lambda: "is not trusted" in self.pool.log())
        line = (self.pool.folder / "known_hosts").read_text()
        self.assertRegex(line, rf"\A!{HOST} SSL \S+\n\Z")
        self.pool.write("known_hosts", line[1:])
        self.assertEqual(self.negotiator_address(), address)
        self.assert_known_as(address, "unauthenticated@unmapped")

    def test_trust_at_first_sight_is_shared_with_htcondors_tools(self):
        self.assertIn("known_hosts", self.haggle("status", fails=True, SEC_KNOWN_HOSTS="ours"))
        self.assertFalse((self.pool.folder / "ours").exists())
        self.haggle("status", SEC_KNOWN_HOSTS="ours", BOOTSTRAP_SSL_SERVER_TRUST=True)
        self.pool.run("condor_status", SEC_KNOWN_HOSTS="theirs", BOOTSTRAP_SSL_SERVER_TRUST=True)
        line = (self.pool.folder / "theirs").read_text()
        self.assertEqual((self.pool.folder / "ours").read_text(), line)
        self.haggle("status", SEC_KNOWN_HOSTS=self.pool.write("saved", f"\ufeff{line.strip()}\r\n# note\r\nx FS y\r\n"))
        for text in f"!{line}{line}", f"{HOST} SSL AAAA\n{line}", f"{HOST} FS condor@example.org\n":
            self.assertIn("not trusted", self.haggle("status", fails=True, BOOTSTRAP_SSL_SERVER_TRUST=True,
                                                     SEC_KNOWN_HOSTS=self.pool.write("changed", text)))
        # Neither a trust that cannot be recorded, nor a known certificate of another host.
        self.haggle("status", fails=True, BOOTSTRAP_SSL_SERVER_TRUST=True, SEC_KNOWN_HOSTS="ours/below")
        self.assertIn("not for the host", self.haggle("status", "other", fails=True, BOOTSTRAP_SSL_SERVER_TRUST=True,
                                                      SEC_KNOWN_HOSTS="ours"))

    def test_the_generated_ca_can_be_named(self):
        self.haggle("status", SEC_KNOWN_HOSTS="none", AUTH_SSL_CLIENT_CAFILE="$(TRUST_DOMAIN_CAFILE)")


class ByPassword(PoolTest):
    @classmethod
    def setUpClass(cls):
        # A job's owner cannot be the pool's own user, so submitting takes FS.
        cls.make_pool(ONLY_METHOD + "METHOD = PASSWORD\nSCHEDD.SEC_WRITE_AUTHENTICATION_METHODS = FS, PASSWORD\n"
                      "ALLOW_DAEMON = condor_pool@*\n")
        cls.pool.write("passwords/POOL", scrambled(b"open sesame"))
        cls.pool.boot()

    def with_password(self, contents):
        return {"SEC_PASSWORD_FILE": self.pool.write("password", contents)}

    def test_jobs_run_and_tools_work(self):
        self.check_jobs_run_and_tools_work({"METHOD": "FS, PASSWORD"}, {})
        self.assert_known_as(self.negotiator_address(), "condor@password")

    def test_a_password_ends_at_a_nul_in_either_form(self):
        for contents in scrambled(b"open sesame\0more"), scrambled(b"open sesame") + bytes(9):
            self.pool.run("condor_status", **self.with_password(contents))
            self.assertIn("slot1@", self.haggle("status", **self.with_password(contents)))

    def test_a_wrong_password_is_refused_both_ways(self):
        address = self.negotiator_address()
        wrong = self.with_password(scrambled(b"open sesamE"))
        self.assert_refused(address, "PASSWORD: the peer has another password", **wrong)
        self.assertIn("the server has another password", self.haggle("status", fails=True, **wrong))

    def test_a_file_that_is_empty_or_open_to_others_holds_no_password(self):
        self.assertIn("SEC_PASSWORD_FILE", self.haggle("status", fails=True, **self.with_password(b"")))
        exposed = self.with_password(scrambled(b"open sesame"))
        exposed["SEC_PASSWORD_FILE"].chmod(0o644)
        self.assertIn("SEC_PASSWORD_FILE", self.haggle("status", fails=True, **exposed))


if __name__ == "__main__":
    unittest.main(buffer=True, verbosity=2)
