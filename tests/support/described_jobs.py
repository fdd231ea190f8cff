"""Descriptions with what running them must leave behind. described-jobs.txt has the form.

Haggle's pool and HTCondor's run the same cases, so the answers are those of both.
"""

import os
import re
import time
from dataclasses import dataclass, field

from harness import SOURCE

HEAD = "executable = job.sh\nrequest_memory = 32\nrequest_disk = 1M\n"
STATE = ["ClusterId", "ProcId", "JobStatus", "ExitBySignal", "ExitCode", "ExitSignal", "HoldReasonCode",
         "HoldReasonSubCode"]
PATIENCE = 300  # seconds; only a failing test waits this long


@dataclass
class Case:
    name: str
    since: tuple = ()
    script: str = "#!/bin/sh\n"
    commands: str = HEAD
    before: dict = field(default_factory=dict)
    after: dict = field(default_factory=dict)
    modes: dict = field(default_factory=dict)
    ends: list = field(default_factory=list)
    events: list = field(default_factory=list)
    actions: list = field(default_factory=list)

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
                 " ".join(path.read_text().split()) for path in folder.rglob("*")
                 if path.is_symlink() or not path.is_dir()}
        given = {*self.before, "job.sh", "job.sub", "events"}
        return {name: found.get(name) for name in {*found, *self.before}
                if name not in given or name in self.before and found.get(name) != self.before[name]}


def events_in(folder):
    log = folder / "events"
    types = map(int, re.findall(r"(?m)^(\d{3}) \(", log.read_text() if log.exists() else ""))
    return [each for each in types if each not in (6, 40)]


def ends_of_clusters(tool):
    """A job that is on its way to the history may be in both lists."""
    jobs = {}
    for line in (tool("q", "-allusers", "-af", *STATE) + tool("history", "-af", *STATE)).splitlines():
        cluster, proc, status, by_signal, code, signal, hold_code, subcode = line.split()
        exited = f"signal {signal}" if by_signal == "true" else f"exit {code}"
        jobs[int(cluster), int(proc)] = {"3": "removed", "4": exited, "5": f"held {hold_code} {subcode}"}.get(status)
    ends = {}
    for (cluster, _), end in sorted(jobs.items()):
        ends.setdefault(cluster, []).append(end)
    return ends


def check_cases(test, cases, folder, tool, own=lambda path: None):
    """In a new pool. `tool` takes a command without its prefix, and gives the output."""
    folders = {cluster: folder / str(cluster) for cluster in range(1, len(cases) + 1)}
    cases = dict(enumerate(cases, 1))
    for cluster, case in cases.items():
        case.lay_out(folders[cluster], own)
        tool("submit", "job.sub", folder=folders[cluster])
    deadline = time.monotonic() + PATIENCE
    while True:
        ends = ends_of_clusters(tool)
        found = {cluster: (ends.get(cluster), events_in(folders[cluster])) for cluster in cases}
        for cluster, case in cases.items():
            if case.actions and found[cluster][1][-1:] == [case.actions[0][0]]:
                tool(case.actions.pop(0)[1], cluster)
        if all(found[cluster] == (case.ends, case.events) for cluster, case in cases.items()) or \
                time.monotonic() > deadline:
            break
        time.sleep(0.5)
    for cluster, case in cases.items():
        with test.subTest(case.name):
            test.assertEqual((*found[cluster], case.files_changed(folders[cluster])),
                             (case.ends, case.events, case.after))
            test.assertEqual({name: f"{(folders[cluster] / name).stat().st_mode & 0o777:o}" for name in case.modes},
                             case.modes)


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
        elif mark == "%":
            cases[-1].modes[name] = text
        elif mark == "!":
            cases[-1].ends = rest.split(", ")
        elif mark == "~":
            cases[-1].events = list(map(int, rest.split()))
        elif mark == "@":
            event, command = rest.split()
            cases[-1].actions.append((int(event), command))
        elif mark == "?":
            cases[-1].since = tuple(map(int, rest.split(".")))
        else:
            cases[-1].commands += line + "\n"
    return cases
