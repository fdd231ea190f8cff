"""Reads and writes a pool with its answers as one text file. tests/negotiator/cycle/cases/README.md has the form.

In memory a case maps each section's title to its text or, for the sections of ads, to a list of dictionaries.
"""

import re
import sys
from pathlib import Path

AD_SECTIONS = ("slots", "jobs", "userprio")


def cells(row):
    """An expression's own `||` has no space within it, so it divides nothing."""
    return [cell.strip() for cell in re.split(r"(?<= )\|(?= )", f" {row} ")[1:-1]]


def read_ads(text):
    lines = [line for line in text.splitlines() if line]
    shared = dict(line.split(" = ", 1) for line in lines if not line.startswith("|"))
    names, *rows = [cells(line) for line in lines if line.startswith("|")] or [[], []]
    ads = []
    for row in rows:
        ad = shared | {name: value for name, value in zip(names, row, strict=True) if value}
        if span := re.fullmatch(r"(\d+)\.\.(\d+)", ad.get("ProcId", "")):
            ads += [ad | {"ProcId": str(proc)} for proc in range(int(span[1]), int(span[2]) + 1)]
        else:
            ads.append(ad)
    return [ad for ad in ads if ad]


def read(path):
    _, *parts = re.split(r"(?m)^== (.*)\n", path.read_text())
    sections = zip(parts[::2], (re.sub(r"(?m)^\n", "", text) for text in parts[1::2]))
    return {title: read_ads(text) if title in AD_SECTIONS else text for title, text in sections}


def long_form(ads):
    return "\n".join("".join(f"{name} = {value}\n" for name, value in ad.items()) for ad in ads)


def unpack(case, folder):
    """Writes the files that `haggle negotiate` reads."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config").write_text(case.get("config", ""))
    for title in AD_SECTIONS:
        (folder / f"{title}.ads").write_text(long_form(case.get(title, [])))


def with_ranges(ads):
    """Joins neighbours that differ only in a ProcId that counts up."""
    joined = []
    for before, ad in zip([{}, *ads], ads):
        if "ProcId" in before and ad == before | {"ProcId": str(int(before["ProcId"]) + 1)}:
            joined[-1] = ad | {"ProcId": f"{joined[-1]['ProcId'].partition('..')[0]}..{ad['ProcId']}"}
        else:
            joined.append(ad)
    return joined


def table_form(ads):
    ads = with_ranges([{name: str(value) for name, value in ad.items()} for ad in ads])
    names = dict.fromkeys(name for ad in ads for name in ad)
    shared = {name: ads[0][name] for name in names if len({ad.get(name) for ad in ads}) == 1}
    columns = [[name, *(ad.get(name, "") for ad in ads)] for name in names if name not in shared]
    columns.sort(key=lambda column: column[0] not in ("Name", "ClusterId", "ProcId"))
    rows = zip(*([cell.ljust(max(map(len, column))) for cell in column] for column in columns))
    return long_form([shared]) + "".join(f"| {' | '.join(row)} |\n" for row in rows)


def write(path, case):
    path.write_text("\n".join(f"== {title}\n{table_form(content) if title in AD_SECTIONS else content}"
                              for title, content in case.items() if content or title.startswith("expected")))


if __name__ == "__main__":
    unpack(read(Path(sys.argv[1])), Path(sys.argv[2]))
