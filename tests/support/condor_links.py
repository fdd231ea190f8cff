"""For tests that call the program by the names of HTCondor's tools."""

import re
import shutil
import subprocess

from harness import HAGGLE, SOURCE
from pool import PoolTest
from wire import PATIENCE

NAMES = re.findall(r"(?m)^CONDOR_TOOL\((\w+),", (SOURCE / "tools/condor/names.def").read_text())


class LinksTest(PoolTest):
    def setUp(self):
        super().setUp()
        # The build folder may be closed to other users.
        shutil.copy(HAGGLE, self.folder / "haggle")
        (self.folder / "bin").mkdir()
        for name in NAMES:
            (self.folder / f"bin/condor_{name}").symlink_to("../haggle")
        self.environment["PATH"] = f"{self.folder}/bin:{self.environment['PATH']}"

    def shell(self, line, status=0, **options):
        result = subprocess.run(line, shell=True, capture_output=True, text=True, cwd=self.folder,
                                env=self.environment, timeout=PATIENCE, **options)
        self.assertEqual(result.returncode, status, f"{line}\n{result.stdout}{result.stderr}")
        return result.stdout
