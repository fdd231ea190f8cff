"""Adds up the single tests in the logs that `make check` left under a folder."""

import re
import sys
from collections import Counter
from pathlib import Path


def count(result: Path) -> Counter[str]:
    """One test program's figures, from its Automake result file and the log beside it."""
    log = result.with_suffix(".log").read_text(errors="replace")
    run = sum(map(int, re.findall(r"(?m)^(?:\d+%: Checks:|Ran) (\d+)", log)))
    summaries = "\n".join(re.findall(r"(?m)^(?:\d+%: Checks:|OK \(|FAILED \().*", log))
    failed = sum(map(int, re.findall(r"(?i)[(,] ?(?:failures|errors)(?:=|: )(\d+)", summaries)))
    skipped = sum(map(int, re.findall(r"skipped=(\d+)", summaries)))
    verdict = result.read_text()
    if ":test-result: SKIP" in verdict:
        return Counter(skipped=1)
    if ":test-result: PASS" not in verdict:
        failed = max(failed, 1)
    return Counter(passed=max(max(run, 1) - failed - skipped, 0), failed=failed, skipped=skipped)


def main() -> int:
    totals = sum(map(count, Path(sys.argv[1]).rglob("*.trs")), Counter[str]())
    print(f"{totals['passed']} passed, {totals['failed']} failed, {totals['skipped']} skipped")
    return 0 if totals["passed"] and not totals["failed"] else 1


if __name__ == "__main__":
    sys.exit(main())
