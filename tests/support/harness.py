"""What the tests of real processes share."""

import contextlib
import os
import pty
import subprocess
import tempfile
import termios
import unittest
from pathlib import Path

SOURCE = Path(os.environ.get("HAGGLE_SOURCE", Path(__file__).resolve().parents[2]))
HAGGLE = os.environ.get("HAGGLE", str(SOURCE / "build" / "haggle"))
# Reference material that is not part of the project. Tests that need it skip without it.
SHARED = Path(os.environ.get("HAGGLE_SHARED", SOURCE.parent / "shared"))

needs_shared = unittest.skipUnless(SHARED.is_dir(), "no reference material")


def children_of(parents):
    found = set()
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(status.read_text(errors="replace").rpartition(")")[2].split()[1]) in parents:
                found.add(int(status.parent.name))
    return found


class HaggleTest(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="haggle-")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.environment = os.environ | {"HAGGLE_HOME": str(self.folder / "home"), "TZ": "UTC"}

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def haggle(self, *arguments, status=0, **options):
        """Runs the program in the test's folder and checks its exit status."""
        options = {"cwd": self.folder, "env": self.environment, "timeout": 300} | options
        result = subprocess.run([HAGGLE, *map(str, arguments)], capture_output=True, text=True, **options)
        self.assertEqual(result.returncode, status, f"haggle {arguments}\n{result.stdout}{result.stderr}")
        return result

    def on_terminal(self, *arguments, columns):
        """What the program shows on a colour terminal of that width."""
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        termios.tcsetwinsize(terminal, (24, columns))
        environment = self.environment | {"TERM": "xterm", "NO_COLOR": ""}
        shown = b""
        with subprocess.Popen([HAGGLE, *map(str, arguments)], stdout=terminal, cwd=self.folder, env=environment) as run:
            os.close(terminal)
            with contextlib.suppress(OSError):  # Linux tells of the end of a terminal's output so
                while chunk := os.read(screen, 65536):
                    shown += chunk
        self.assertEqual(run.returncode, 0)
        return shown.decode()
