"""The ClassAd library as its users get it: installed, and found through pkg-config."""

import os
import re
import shlex
import subprocess
import unittest
from pathlib import Path

from harness import HAGGLE, SOURCE, HaggleTest

INSTALL = ["install-libLTLIBRARIES", "install-includeHEADERS", "install-pkgconfigDATA"]


def run(*command, **environment):
    command = [str(word) for word in command]
    return subprocess.run(command, env=os.environ | environment, check=True, stdout=subprocess.PIPE, text=True).stdout


class InstalledLibrary(HaggleTest):
    def setUp(self):
        super().setUp()
        self.root = self.folder / "root"
        run("make", "-s", "-C", Path(HAGGLE).parent, *INSTALL, f"DESTDIR={self.root}", MAKEFLAGS="")
        self.library = next(self.root.rglob("libhaggle-classad.so"))

    def test_exactly_the_header_is_exported(self):
        (header,) = self.root.rglob("*.h")
        declared = set(re.findall(r"(?m)^\w.*\b(haggle_\w+)\(", header.read_text()))
        symbols = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", self.library).split()
        self.assertEqual({symbol for symbol in symbols if not symbol.startswith("_")}, declared)

    def test_the_example_builds_and_runs(self):
        flags = run(
            "pkg-config", "--cflags", "--libs", "haggle-classad",
            PKG_CONFIG_LIBDIR=str(self.library.parent / "pkgconfig"), PKG_CONFIG_SYSROOT_DIR=str(self.root),
            PKG_CONFIG_ALLOW_SYSTEM_CFLAGS="1", PKG_CONFIG_ALLOW_SYSTEM_LIBS="1",
        )
        program = self.folder / "example"
        compiler = shlex.split(os.environ.get("HAGGLE_CC", "cc"))
        source = SOURCE / "classad" / "library" / "example.c"
        run(*compiler, "-std=c99", "-pedantic", "-Wall", "-Werror", source, "-o", program, *shlex.split(flags))
        slots = self.write("slots.ads", "".join(
            f'Name = "{name}"\nMemory = {memory}\nRequirements = {willing}\n\n'
            for name, memory, willing in [("small", 1024, True), ("large", 8192, True), ("busy", 8192, False)]
        ))
        job = "[ Requirements = TARGET.Memory >= 4096; Rank = TARGET.Memory / 2 ]"
        self.assertEqual(run(program, slots, job, LD_LIBRARY_PATH=str(self.library.parent)), "large 4096\n")


if __name__ == "__main__":
    unittest.main()
