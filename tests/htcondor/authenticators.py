"""A Kerberos realm and a munged of the test's own, which touch nothing of the system's."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from harness import HAGGLE
from real_pool import AS_USER, USER, eventually


def program(name):
    found = shutil.which(name)
    assert found, f"{name} is not on the PATH; tests/htcondor/install-authenticators.sh unpacks it"
    return Path(found)


class Service:
    """Has a folder, and in `environment` what its clients need."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="h", dir="/tmp"))
        self.folder.chmod(0o755)
        os.chown(self.folder, USER.pw_uid, USER.pw_gid)
        self.environment, self.process = {}, None

    def run(self, name, *arguments):
        return subprocess.check_output([program(name), *arguments], env=self.environment, stderr=subprocess.STDOUT,
                                       text=True, **AS_USER)

    def start(self, name, *arguments):
        self.process = subprocess.Popen([program(name), *arguments], env=self.environment, cwd=self.folder,
                                        stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **AS_USER)

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        shutil.rmtree(self.folder)


class Realm(Service):
    NAME = "TEST.REALM"

    def boot(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            address = probe.getsockname()
        endpoint = f"127.0.0.1:{address[1]}"
        plugins, = program("krb5kdc").parent.parent.glob("lib/*/krb5/plugins/kdb")
        (settings := self.folder / "krb5.conf").write_text(f"""
            [libdefaults]
                default_realm = {self.NAME}
                dns_lookup_kdc = false
                dns_lookup_realm = false
                dns_canonicalize_hostname = false
                qualify_shortname = ""
                udp_preference_limit = 1
            [domain_realm]
                .localdomain = {self.NAME}
                {socket.gethostbyaddr("127.0.0.1")[0].lower()} = {self.NAME}
            [realms]
                {self.NAME} = {{
                    kdc = {endpoint}
                    kdc_listen = ""
                    kdc_tcp_listen = {endpoint}
                    database_name = {self.folder}/principals
                    key_stash_file = {self.folder}/stash
                }}
            [dbmodules]
                db_module_dir = {plugins}
            """.replace("\n            ", "\n"))
        self.environment = {"KRB5_CONFIG": str(settings), "KRB5_KDC_PROFILE": str(settings),
                            "KRB5RCACHEDIR": str(self.folder), "KRB5CCNAME": str(self.folder / "no-tickets")}
        self.run("kdb5_util", "create", "-s", "-P", "secret")
        self.start("krb5kdc", "-n")
        eventually(lambda: not socket.create_connection(address).close(), "the KDC")

    def keytab(self, name, *principals):
        """Gives the principals new keys, so that any older keytab of theirs is wrong from now on."""
        for principal in principals:
            self.run("kadmin.local", "-q", f"addprinc -randkey {principal}")
            self.run("kadmin.local", "ktadd", "-k", self.folder / name, principal)
        return self.folder / name

    def log_in(self, principal):
        """Gives the environment of a user who has run kinit."""
        name = principal.replace("/", "-")
        tickets = self.folder / f"{name}.tickets"
        self.run("kinit", "-k", "-t", self.keytab(f"{name}.keytab", principal), "-c", tickets, principal)
        return {"KRB5CCNAME": str(tickets)}


class Munged(Service):
    def boot(self):
        self.run("mungekey", "--keyfile", self.folder / "key")
        self.start("munged", "--foreground", "--socket=" + str(listener := self.folder / "s"), "--origin=127.0.0.1",
                   "--key-file=key", "--pid-file=pid", "--seed-file=seed")
        # The socket's path is built into the library, so clients get a copy that names this one instead.
        linked = subprocess.check_output(["ldd", HAGGLE], text=True)
        library = Path(re.search(r"=> (\S*/libmunge\S*)", linked)[1]).read_bytes()
        built_in, = set(re.findall(rb"/[a-z/]*/munge\.socket\.2", library))
        assert len(bytes(listener)) <= len(built_in)
        (copy := self.folder / "libmunge.so.2").write_bytes(
            library.replace(built_in, bytes(listener).ljust(len(built_in), b"\0")))
        self.environment = {"LD_PRELOAD": str(copy)}
        eventually(lambda: self.run("munge", "--no-input"), "munged")
