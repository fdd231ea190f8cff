"""`haggle htcondor` against HTCondor's negotiator, with the same collector, requests and claim ids."""

import json
import sys
from pathlib import Path

from bench import HERE, Bench, PeerCycle, duration, measure, note, print_table, ratio
from workloads import ALL


def haggle_cycle(bench: Bench, case: Path) -> PeerCycle:
    note(f"Running haggle htcondor on {case.name}")
    output = bench.folder / "negotiator.json"
    measure([sys.executable, HERE / "peer_negotiate.py", case, "--bin", bench.peer_bin, "--claim-ids",
             "--haggle", bench.haggle], output)
    return PeerCycle(**json.loads(output.read_text()))


def run(bench: Bench) -> None:
    rows = []
    for name in bench.chosen(name for name in ("grid", "ospool") if name in ALL):
        case = bench.workload(name)
        ours, peer = haggle_cycle(bench, case), bench.peer_cycle(case, "--claim-ids")
        whole = bench.peer_cycle(case, "--whole-slots")
        seconds = max(ours.negotiator_seconds, 0.01)  # It is counted in clock ticks of 10 ms.
        rows.append((name, len(ours.matches), len(peer.matches), duration(ours.negotiator_seconds),
                     duration(peer.negotiator_seconds), ratio(peer.negotiator_seconds / seconds),
                     duration(whole.negotiator_seconds), ratio(whole.negotiator_seconds / seconds)))
    print_table("As an HTCondor pool's negotiator: start-up and one cycle",
                ("Workload", "Matches", "HTCondor's", "CPU", "HTCondor's CPU", "Less", "With whole slots", "Less"),
                rows)
