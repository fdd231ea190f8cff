"""Runs test files on each of several releases of HTCondor, for `make check-htcondor`.

The tests mostly wait for daemons, so more of them run at once than there are cores.
"""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path


def passes(test: Path, peer: Path) -> bool:
    started = time.monotonic()
    result = subprocess.run([sys.executable, test], env=os.environ | {"HAGGLE_PEER": str(peer.resolve())},
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    passed = result.returncode == 0
    summary = "; ".join(filter(None, result.stdout.splitlines()[-3:])) if passed else "\n" + result.stdout
    verdict = "PASS" if passed else "FAIL"
    print(f"{verdict}: {test.name} on {peer.name}, {time.monotonic() - started:.0f} s: {summary}", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", nargs="*", type=Path, default=[])
    parser.add_argument("--tests", nargs="+", type=Path, required=True)
    options = parser.parse_args()
    if not options.peers or not all((peer / "bin/condor_master").exists() for peer in options.peers):
        parser.error("HAGGLE_PEERS must name folders that tests/bench/install-peer.sh has filled")
    # The larger files take longer, and would otherwise end up running alone.
    tests = sorted(options.tests, key=lambda test: -test.stat().st_size)
    with ThreadPoolExecutor(2 * len(os.sched_getaffinity(0))) as threads:
        verdicts = list(threads.map(lambda pair: passes(*pair), product(tests, options.peers)))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
