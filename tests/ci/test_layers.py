"""The check of layers in `make lint` fails on each kind of fault that it is for."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from harness import SOURCE


def check(includes):
    """Runs it on files that each include one header, and gives its status and its lines."""
    with tempfile.TemporaryDirectory() as folder:
        for source, header in includes.items():
            path = Path(folder, source)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f'#include "{header}"\n')
        done = subprocess.run([sys.executable, (SOURCE / ".ci/layers.py").resolve(), *includes], cwd=folder,
                              capture_output=True, text=True)
    return done.returncode, done.stderr.splitlines()


class Layers(unittest.TestCase):
    def test_includes_that_point_down_pass(self):
        self.assertEqual(check({"config/a.c": "classad/a.h", "tools/a.c": "tools/output/a.h",
                                "classad/formats/a.c": "classad/a-private.h"}), (0, []))

    def test_an_include_that_points_up_or_across(self):
        for source, header, user in [("classad/a.c", "config/a.h", "classad"),
                                     ("server/a.c", "worker/a.h", "server"),
                                     ("tools/output/a.c", "tools/command/a.h", "output"),
                                     ("tools/q/a.c", "tools/why/a.h", "q")]:
            with self.subTest(source):
                self.assertEqual(check({source: header}),
                                 (1, [f"{source}:1: {header} is not in a layer below {user}/"]))

    def test_a_folder_that_has_no_layer(self):
        self.assertEqual(check({"tools/new/a.c": "tools/output/a.h"}),
                         (1, ["tools/new/a.c:1: tools/output/a.h is outside the layers of tools/"]))

    def test_a_private_header_used_from_outside(self):
        self.assertEqual(check({"submit/a.c": "config/a-private.h"}),
                         (1, ["submit/a.c:1: config/a-private.h is private to config/"]))

    def test_folders_that_include_each_other(self):
        status, lines = check({"classad/a.c": "classad/builtins/b.h", "classad/builtins/b.c": "classad/a.h"})
        self.assertEqual((status, lines[0]), (1, "these folders include each other:"))
        self.assertCountEqual(lines[1:], ["  classad/a.c:1: classad/builtins/b.h",
                                          "  classad/builtins/b.c:1: classad/a.h"])


if __name__ == "__main__":
    unittest.main()
