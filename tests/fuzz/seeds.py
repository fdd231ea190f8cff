"""Fills the corpus of a fuzz target: seeds.py TARGET FOLDER.

Seeds are the parts of TARGET.seeds between lines of `%%`, and for the language also its recorded cases.
Those of the protocol are requests spelled in JSON.
"""

import importlib
import json
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
CASE_FIELDS = {"expression": ["expr"], "evaluator": ["expr", "my", "target"]}


def request(text: bytes) -> bytes:
    sys.path.append(str(HERE.parent / "support"))
    return importlib.import_module("wire").frame(**json.loads(text))


def cedar_input(text: bytes) -> bytes:
    """A JSON list: the number of a dialogue, then its messages."""
    sys.path.append(str(HERE.parent / "htcondor"))
    dialogue, *messages = json.loads(text)
    return bytes([dialogue]) + b"".join(importlib.import_module("plain_cedar").message(*part) for part in messages)


def seeds(target: str) -> list[bytes]:
    if target not in CASE_FIELDS:
        path = HERE / f"{target}.seeds"
        parts = path.read_bytes().split(b"%%\n") if path.exists() else []
        if target == "cedar":
            return [*map(cedar_input, parts)]
        return [*map(request, parts)] if target == "messages" else parts
    lines = [line for path in (HERE.parent / "classad").glob("*.jsonl") for line in path.read_bytes().splitlines()]
    cases = map(json.loads, lines)
    return ["\n".join(case.get(field, "") for field in CASE_FIELDS[target]).encode() for case in cases]


def main() -> None:
    folder = Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds(sys.argv[1])):
        (folder / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    main()
