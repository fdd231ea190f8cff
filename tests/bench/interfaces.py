"""The readers, the output formats, status, q and eval, against HTCondor's tools on the same files."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from bench import Bench, duration, measure, print_table, ratio

SMALL_REPEATS = 21
SYNTAXES = {"JSON": "-json", "XML": "-xml", "bracketed": "-long:new"}
FORMATS = {"XML": "xml", "bracketed": "new"}
STATUS_VIEWS = ["-total", "-compact", "-long", *SYNTAXES.values(), "-af Name Cpus Memory",
                "-constraint Cpus>4&&Memory>8192 -af Name"]
QUEUE_VIEWS = ["-nobatch", "-totals", "-long", "-json", "-af ClusterId ProcId RequestMemory"]


class Task(NamedTuple):
    name: str
    ours: list[str | Path]
    theirs: list[str | Path]


def status_task(name: str, slots: Path, view: str = "") -> Task:
    return Task(name, ["status", "--slots", slots, *view.split()], ["condor_status", "-ads", slots, *view.split()])


def queue_task(jobs: Path, view: str = "") -> Task:
    return Task(f"q {view}", ["q", "--jobs", jobs, *view.split()], ["condor_q", "-jobads", jobs, *view.split()])


def tasks(bench: Bench, slots: Path, jobs: Path) -> Iterator[Task]:
    yield from (status_task(f"status {view}", slots, view) for view in ["", *STATUS_VIEWS])
    yield from (queue_task(jobs, view) for view in ["", *QUEUE_VIEWS])
    for syntax, option in SYNTAXES.items():
        converted = slots.with_suffix(f".{syntax.lower()}")
        measure([bench.haggle, "status", "--slots", slots, option], converted)
        # HTCondor must be told the format. Version 23 stops after the first ad of JSON, so it gets the long form.
        source: list[str | Path] = ["-ads", slots] if syntax == "JSON" else [f"-ads:{FORMATS[syntax]}", converted]
        yield Task(f"reading {syntax}", ["status", "--slots", converted, "-af", "Name"],
                   ["condor_status", *source, "-af", "Name"])
        converted.unlink()


def first_ad(path: Path) -> Path:
    single = path.with_stem(f"one-of-{path.stem}")
    with path.open() as lines:
        single.write_text("".join(itertools.takewhile(str.strip, lines)))
    return single


def compare(bench: Bench, task: Task, repeats: int | None = None) -> list[str]:
    ours = bench.time_haggle(*task.ours, repeats=repeats).wall_seconds
    theirs = bench.time_peer(str(task.theirs[0]), *task.theirs[1:], repeats=repeats or 1).wall_seconds
    return [task.name, duration(ours), duration(theirs), ratio(theirs / ours)]


def run(bench: Bench) -> None:
    case = bench.workload("campus")
    slots, jobs = case / "slots.ads", case / "jobs.ads"
    headings = ("Task", "Haggle", "HTCondor", "Faster")
    print_table("Commands on the campus files", headings, (compare(bench, task) for task in tasks(bench, slots, jobs)))

    slot, job = first_ad(slots), first_ad(jobs)
    # Debian's HTCondor has no classad_eval, and condor_status is its nearest tool.
    evaluation = Task("eval", ["eval", "--my", slot, "Memory/Cpus"], status_task("", slot, "-af Memory/Cpus").theirs)
    small = itertools.chain(tasks(bench, slot, job), [evaluation])
    print_table("Commands on one ad", headings, (compare(bench, task, SMALL_REPEATS) for task in small))
