"""Reads the generated ad files, leaving each expression as text."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

Ad = dict[str, str]

# Public ads that are no part of the project. Without them there is no ospool workload.
SHARED = Path(os.environ.get("HAGGLE_SHARED", Path(__file__).resolve().parents[3] / "shared"))
OSPOOL_SAMPLES = sorted((SHARED / "real" / "slots").glob("ospool-2026-*.ads"))


def read_ads(path: Path) -> Iterator[Ad]:
    ad: Ad = {}
    with path.open() as lines:
        for line in lines:
            name, equals, value = line.partition(" = ")
            if equals:
                ad[sys.intern(name)] = sys.intern(value.rstrip("\n"))
            elif ad:
                yield ad
                ad = {}
    if ad:
        yield ad


def text(ad: Ad, name: str) -> str:
    return ad.get(name, "").strip('"')
