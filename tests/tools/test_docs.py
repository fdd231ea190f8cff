"""Runs the commands that the manual shows, a page at a time, in one shell.

In a `sh` block each command must succeed. In a `console` block it must also print what follows it, where `...`
stands for any text. A block that starts with `# NAME.EXT` is a file that the page's commands read.
"""

import fnmatch
import glob
import re
import shutil
import subprocess
import unittest

from harness import HAGGLE, SOURCE
from pool import PoolTest

PAGES = [SOURCE / "README.md", *sorted((SOURCE / "docs").glob("*.md"))]
# These need HTCondor, root, a browser, the network or a build. Tests of their own cover them.
OUT_OF_REACH = re.compile(r"\b(condor_\w+|haggle htcondor|haggle web|micromamba|sudo|systemctl|make|cc) "
                          r"|--pool |\./bootstrap|tests/bench")
# What the pages take their reader to have.
READERS_FILES = """
cp examples/slots.ads examples/jobs.ads examples/userprio.ads .
cp examples/config condor_config
mkdir docs
haggle status --slots slots.ads -xml | gzip >slots.xml.gz
printf 'executable = /bin/true\\nqueue\\n' >job.sub
cp /bin/true simulate.sh
"""


def blocks(page):
    return re.findall(r"(?ms)^```(\w*)\n(.*?)^```$", page.read_text())


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def commands(page):
    """Each command, with its output if that is shown."""
    command = r"((?:.*\\\n)*.+)\n"
    for language, text in blocks(page):
        if language == "sh":
            yield from ((line, None) for line in re.findall(command, text))
        elif language == "console":
            yield from re.findall(rf"(?m)^\$ {command}((?:(?!\$ ).*\n)*)", text)


def trimmed(text):
    return "\n".join(line.rstrip() for line in text.splitlines()).strip("\n")


def fits(output, expected):
    parts = [glob.escape(part.strip()) for part in trimmed(expected).split("...")]
    return fnmatch.fnmatchcase(trimmed(output).strip(), "*".join(parts))


class Manual(PoolTest):
    def run_page(self, page, shown):
        shutil.copytree(SOURCE / "examples", self.folder / "examples", copy_function=shutil.copyfile)
        subprocess.run(["chmod", "-R", "u+w", self.folder / "examples"], check=True)
        (self.folder / "bin").mkdir()
        (self.folder / "bin/haggle").symlink_to(HAGGLE)
        self.environment |= {"PATH": f"{self.folder}/bin:{self.environment['PATH']}", "_CONDOR_WORKER_CGROUP": "none"}
        if not any("haggle serve" in line for line, _ in shown):
            self.start_server()
        for _, text in blocks(page):
            if name := re.match(r"# (\S+\.\w+)\n", text):
                self.write(name[1], text)

        script = ["trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT", "set -e -o pipefail", READERS_FILES]
        for number, (line, _) in enumerate(shown):
            line = line.replace("/etc/condor/", f"{self.folder}/")
            script += [f"{{ {line}\n}} >{self.folder}/{number}.out 2>&1"]
        shell = subprocess.run(["bash", "-c", "\n".join(script)], cwd=self.folder, env=self.environment,
                               stdin=subprocess.DEVNULL, timeout=300)
        outputs = [path.read_text() for number in range(len(shown))
                   if (path := self.folder / f"{number}.out").exists()]
        self.assertEqual(shell.returncode, 0, f"{shown[len(outputs) - 1][0]}\n{outputs[-1:]}")
        for (line, expected), output in zip(shown, outputs, strict=True):
            # What a command in the background prints depends on when one looks.
            if expected is not None and not line.endswith("&") and not fits(output, expected):
                self.assertEqual(trimmed(output), trimmed(expected), line)

    def test_links_lead_somewhere(self):
        for page in PAGES:
            prose = re.sub(r"`[^`\n]*`", "", page.read_text())
            for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", prose):
                target = page.parent / path if path else page
                self.assertTrue(target.exists(), f"{page.name}: {path}")
                if anchor:
                    self.assertIn(anchor, anchors(target), f"{page.name}: {path}")

    def test_the_readme_lists_every_page(self):
        listed = re.findall(r"(?m)^\| \[.*?\]\(docs/(.*?)\)", PAGES[0].read_text())
        self.assertCountEqual(listed, [page.name for page in PAGES[1:]])


for page in PAGES:
    if shown := [(line, output) for line, output in commands(page) if not OUT_OF_REACH.search(line)]:
        setattr(Manual, f"test_{page.stem}", lambda self, page=page, shown=shown: self.run_page(page, shown))

if __name__ == "__main__":
    unittest.main()
