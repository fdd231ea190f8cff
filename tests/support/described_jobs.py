"""Descriptions with what running them must leave behind. described-jobs.txt has the form.

Haggle's pool and HTCondor's run the same cases, so the answers are those of both.
"""

import os
import re
from dataclasses import dataclass, field

from harness import SOURCE

HEAD = "executable = job.sh\nrequest_memory = 32\nrequest_disk = 1M\n"
STATE = ["JobStatus", "ExitCode", "ExitSignal", "HoldReasonCode", "HoldReasonSubCode"]


@dataclass
class Case:
    name: str
    since: tuple = ()
    script: str = "#!/bin/sh\n"
    commands: str = HEAD
    before: dict = field(default_factory=dict)
    after: dict = field(default_factory=dict)
    ends: list = field(default_factory=list)
    events: list = field(default_factory=list)

    def lay_out(self, folder, own=lambda path: None):
        """Makes the job's folder, with job.sub in it."""
        description = self.commands + ("" if re.search("(?m)^queue", self.commands) else "queue\n")
        for name, text in {**self.before, "job.sh": self.script, "job.sub": description}.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if text.startswith("-> "):
                path.symlink_to(text[3:])
            else:
                path.write_text(text + "\n")
        (folder / "job.sh").chmod(0o755)
        for path in folder, *folder.rglob("*"):
            if not path.is_symlink():
                own(path)

    def files_changed(self, folder):
        found = {str(path.relative_to(folder)): f"-> {os.readlink(path)}" if path.is_symlink() else
                 " ".join(path.read_text().split()) for path in folder.rglob("*") if not path.is_dir()}
        given = {*self.before, "job.sh", "job.sub", "events"}
        return {name: found.get(name) for name in {*found, *self.before}
                if name not in given or name in self.before and found.get(name) != self.before[name]}


def events_in(folder):
    log = folder / "events"
    types = map(int, re.findall(r"(?m)^(\d{3}) \(", log.read_text() if log.exists() else ""))
    return [each for each in types if each not in (6, 40)]


def end_of(line):
    """From the values of STATE."""
    status, code, signal, hold_code, subcode = line.split()
    return {"4": f"exit {code}" if signal == "undefined" else f"signal {signal}",
            "5": f"held {hold_code} {subcode}"}.get(status)


def read_cases():
    cases = []
    for line in (SOURCE / "tests/support/described-jobs.txt").read_text().splitlines():
        mark, _, rest = line.partition(" ")
        name, _, text = (part.strip() for part in rest.partition(":"))
        if mark == "==":
            cases.append(Case(rest))
        elif not cases or not line:
            continue
        elif mark == "$":
            cases[-1].script += rest + "\n"
        elif mark in "<>":
            (cases[-1].before if mark == "<" else cases[-1].after)[name] = text
        elif mark == "!":
            cases[-1].ends = rest.split(", ")
        elif mark == "~":
            cases[-1].events = list(map(int, rest.split()))
        elif mark == "?":
            cases[-1].since = tuple(map(int, rest.split(".")))
        else:
            cases[-1].commands += line + "\n"
    return cases
