"""Writes haggle.1, and a manual page for each command, from the program's --help.

Usage: man_pages.py PROGRAM FOLDER
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

CONVENTIONS = """\
.SH CONVENTIONS
Options take one dash or two, and may be cut to any start that is unique.
A file named \\fB\\-\\fR is standard input.
Results go to standard output, and diagnostics to standard error.
.SH EXIT STATUS
0 for success, 1 for bad input or a failure, and 2 for a wrong call.
.SH ENVIRONMENT
.TP
.B HAGGLE_HOME
The live pool's state folder.
Without it, commands try \\fI~/.local/state/haggle\\fR, then \\fI/var/lib/haggle\\fR.
.TP
.B HAGGLE_SERVER
\\fIhost\\fR:\\fIport\\fR of a live pool that listens for TLS.
.TP
.BR HAGGLE_TLS_CERTIFICATE ", " HAGGLE_TLS_KEY ", " HAGGLE_TLS_CA
The client's certificate and key, and the authority that signs the server's."""


@dataclass
class Help:
    usage: str
    summary: str
    sections: dict[str, list[str]]


def ask(program: str, *arguments: str) -> str:
    return subprocess.run([program, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def read_help(program: str, *command: str) -> Help:
    usage, summary, *sections = ask(program, *command, "--help").split("\n\n")
    return Help(usage.removeprefix("Usage: "), summary,
                {title.rstrip(":"): [line.strip() for line in lines]
                 for title, *lines in map(str.splitlines, sections)})


def roff(text: str) -> str:
    return "\\&" + text.replace("\\", "\\e").replace("-", "\\-").replace("'", "\\(aq")


def section(title: str, lines: list[str]) -> Iterator[str]:
    yield f".SH {title.upper()}"
    if title == "Example":
        for line in lines:
            # Breaks a long command before an option, as one would in a shell.
            pieces = re.findall(r"(.{1,64}$|.{1,64}(?= -)|.+) ?", line)
            yield from [".EX", *map(roff, " \\\n    ".join(pieces).splitlines()), ".EE"]
        return
    for line in lines:
        term, description = re.split(r"  +", line, maxsplit=1)
        yield from [".TP", f"\\fB{roff(term)}\\fR", roff(description)]


def write_page(folder: Path, name: str, version: str, text: Help, ending: str) -> None:
    lines = [f'.TH {name.upper()} 1 "" "{version}" "Haggle manual"', ".nh", ".ad l",
             ".SH NAME", f"{name} \\- {text.summary[0].lower()}{text.summary[1:]}",
             ".SH SYNOPSIS", roff(text.usage)]
    for title, content in text.sections.items():
        lines += section(title, content)
    (folder / f"{name}.1").write_text("\n".join([*lines, ending, ""]))


def main(program: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    version, overview = ask(program, "--version"), read_help(program)
    write_page(folder, "haggle", version, overview,
               f"{CONVENTIONS}\n.SH SEE ALSO\nEach command has a page, such as \\fBhaggle\\-negotiate\\fR(1).\n"
               "The full manual starts at \\fIREADME.md\\fR in the package's documentation.")
    for line in overview.sections["Commands"]:
        command = line.split()[0]
        write_page(folder, f"haggle-{command}", version, read_help(program, command), ".SH SEE ALSO\n.BR haggle (1)")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
