#!/usr/bin/env python3
"""Checks that includes follow the layers of docs/architecture.md. Usage: layers.py FILE...

It fails on an include that points up or across a layer, on folders that include each other, and on a
private header that is used from outside its folder.
"""

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

# For a folder, its subfolders from the lowest layer up. Those of one layer do not include each other.
# "." stands for the files of the folder itself.
LAYERS: dict[str, list[list[str]]] = {
    ".": [["classad"], ["config"], ["submit", "negotiator", "collector"],
          ["server", "worker", "simulator", "htcondor"], ["tools"], ["tests"]],
    "negotiator": [["pool"], ["match", "packing"], ["policy"], ["result"], ["accountant"], ["rules"], ["cycle", "ads"],
                   ["driver", "explain"], ["rebalance"]],
    "tools": [["output"], ["command"], ["source"], ["listing", "ranking", "condor"],
              [".", "config", "negotiate", "q", "serve", "simulate", "status", "submit", "userprio", "why"], ["web"]],
}
INCLUDE = re.compile(r'#include "([^"]+/[^"]+)"')


class Include(NamedTuple):
    source: PurePosixPath
    line: int
    header: PurePosixPath

    def __str__(self) -> str:
        return f"{self.source}:{self.line}: {self.header}"


def read_includes(paths: list[str]) -> Iterator[Include]:
    for path in paths:
        for number, line in enumerate(Path(path).read_text().splitlines(), 1):
            if found := INCLUDE.match(line):
                yield Include(PurePosixPath(path), number, PurePosixPath(found[1]))


def sides_of(include: Include) -> tuple[str, str, str]:
    """The deepest folder that holds both files, and the subfolder of each in it; "." for one that is in none."""
    source, header = include.source.parent.parts, include.header.parent.parts
    depth = 0
    while depth < min(len(source), len(header)) and source[depth] == header[depth]:
        depth += 1
    return "/".join(source[:depth]) or ".", (*source, ".")[depth], (*header, ".")[depth]


def check_layer(include: Include) -> Iterator[str]:
    parent, user, used = sides_of(include)
    heights = {name: height for height, layer in enumerate(LAYERS.get(parent, [])) for name in layer}
    if not heights or user == used:
        return
    if user not in heights or used not in heights:
        yield f"{include} is outside the layers of {parent}/"
    elif heights[used] >= heights[user]:
        yield f"{include} is not in a layer below {user}/"


def check_privacy(include: Include) -> Iterator[str]:
    if include.header.name.endswith("-private.h") and not include.source.is_relative_to(include.header.parent):
        yield f"{include} is private to {include.header.parent}/"


def check_cycles(includes: list[Include]) -> Iterator[str]:
    uses: dict[str, dict[str, Include]] = defaultdict(dict)
    for include in includes:
        parent, user, used = sides_of(include)
        if user != used:
            uses[f"{parent}/{user}"].setdefault(f"{parent}/{used}", include)
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        yield "these folders include each other:" + "".join(
            f"\n  {uses[user][used]}" for used, user in zip(cycle, cycle[1:]))


def main() -> int:
    includes = list(read_includes(sys.argv[1:]))
    faults = [fault for include in includes for check in (check_layer, check_privacy) for fault in check(include)]
    faults += check_cycles(includes)
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
