"""Runs one cycle of HTCondor's collector and negotiator on a workload, and prints its matches and costs as JSON."""

import argparse
import contextlib
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ad_files import Ad, read_ads, text
from peer_schedd import Schedd, claim_id, frame, occupant_of, pack_ad, pack_int

UPDATE_STARTD_AD, UPDATE_SUBMITTOR_AD, QUERY_SUBMITTOR_ADS = 0, 11, 12
CLOCK = re.compile(r"\btime\(\)|\bCurrentTime\b", re.IGNORECASE)
QUANTUM = {"cpus": 1, "memory": 128, "disk": 1024}

# HTCondor ends a cycle once a slice is lighter than the lightest slot it saw. A busy pool always has
# a used-up slot of weight zero, so every case gets one.
USED_UP_SLOT = {
    "MyType": '"Machine"', "Name": '"used-up@localhost"', "Machine": '"localhost"', "State": '"Unclaimed"',
    "Cpus": "0", "SlotWeight": "Cpus", "Requirements": "false",
}


def has_claim_ids(slot: Ad, sliced: bool, claimable: bool) -> bool:
    """Preempting a slot's children takes their ids. But a slot that wants an id is matched once for each."""
    return claimable or (not sliced and "ChildName" in slot)


def advertised(slot: Ad, sliced: bool, claimable: bool) -> Ad:
    """The slot as a startd would send it, with the default consumption policy if it is to be sliced."""
    address = '"<127.0.0.1:9>"'
    ad = slot | {"MyAddress": address, "StartdIpAddr": address, "WantClaiming": "false"}
    ad.pop("AddressV1", None)
    if has_claim_ids(slot, sliced, claimable):
        del ad["WantClaiming"]
    if sliced and slot.get("PartitionableSlot") == "true":
        for name in text(slot, "MachineResources").replace(",", " ").split():
            request, quantum = f"TARGET.Request{name}", QUANTUM.get(name.lower())
            ad.setdefault(f"Consumption{name}", f"quantize({request},{{{quantum}}})" if quantum else request)
    return ad


def secrets(slot: Ad, sliced: bool, claimable: bool) -> bytes:
    """The private ad, without which HTCondor preempts none of a partitionable slot's dynamic slots."""
    name = text(slot, "Name")
    ad = {"MyType": '"Machine"', "Name": slot["Name"], "MyAddress": '"<127.0.0.1:9>"', "ClaimId": f'"{claim_id(name)}"'}
    if claimable and sliced and slot.get("PartitionableSlot") == "true":
        ids = (claim_id(f"{name}-{core}") for core in range(max(1, int(slot["Cpus"]))))
        ad["ClaimIdList"] = f'"{" ".join(ids)}"'
    if "ChildName" in slot:
        children = re.findall(r'"([^"]*)"', slot["ChildName"])
        ad |= {"NumDynamicSlots": str(len(children)),
               "ChildClaimIds": "{" + ", ".join(f'"{claim_id(child)}"' for child in children) + "}"}
    return pack_ad(ad) if has_claim_ids(slot, sliced, claimable) else b""


def stop_clock(slots: list[Ad], now: str) -> None:
    for slot in slots:
        slot |= {name: CLOCK.sub(now, value) for name, value in slot.items() if not value.startswith('"')}


def submitter_ads(schedd: Schedd, slots: list[Ad]) -> Iterator[Ad]:
    running: Counter[str] = Counter()
    weight: Counter[str] = Counter()
    for slot in slots:
        if occupant := occupant_of(slot):
            running[occupant] += 1
            weight[occupant] += int(slot["Cpus"])
    for name in {*schedd.jobs, *running}:
        idle = schedd.jobs[name]
        priorities = sorted({int(job.get("JobPrio", "0")) for job in idle}, reverse=True)
        yield {
            "MyType": '"Submitter"',
            "Name": f'"{name}"',
            "ScheddName": '"schedd@localhost"',
            "Machine": '"localhost"',
            "MyAddress": f'"{schedd.address}"',
            "ScheddIpAddr": f'"{schedd.address}"',
            "SubmitterTag": '""',
            "CondorVersion": '"$CondorVersion: 23.9.6 2024-08-08 $"',
            "IdleJobs": str(len(idle)),
            "WeightedIdleJobs": str(sum(int(job["RequestCpus"]) for job in idle)),
            "RunningJobs": str(running[name]),
            "WeightedRunningJobs": str(weight[name]),
        } | ({"JobPrioArray": f'"{",".join(map(str, priorities))}"'} if idle else {})


def write_accountant_log(path: Path, accounts: Iterator[Ad]) -> None:
    with path.open("w") as log:
        for account in accounts:
            key, factor = f"Customer.{text(account, 'Name')}", float(account["PriorityFactor"])
            values = {"Priority": float(account["Priority"]) / factor, "PriorityFactor": factor}
            values |= {name: int(account[name]) for name in ("Ceiling", "Floor") if name in account}
            print(f"101 {key} * *", file=log)
            for name, value in values.items():
                print(f"103 {key} {name} {value}", file=log)


def wait_for(log: Path, line: str, daemon: subprocess.Popen[bytes], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while daemon.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), log.open("rb") as tail:
            tail.seek(max(0, log.stat().st_size - 65536))
            if line.encode() in tail.read():
                return
        time.sleep(0.02)
    sys.exit(f"{log.name} never said '{line}':\n{log.read_text()[-1500:] if log.exists() else ''}")


def await_delivery(log: Path, schedd: Schedd) -> None:
    """Haggle logs a cycle before its matches go out."""
    made = int(re.findall(r"Finished Negotiation Cycle: (\d+)", log.read_text())[0])
    deadline = time.monotonic() + 300
    while len(schedd.matches) < made:
        if time.monotonic() > deadline:
            sys.exit(f"{len(schedd.matches)} of {made} matches came:\n{log.read_text()[-1500:]}")
        time.sleep(0.02)


def cpu_seconds_in(stat: str) -> float:
    ticks = Path(stat).read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def usage_of(pid: int) -> tuple[float, float]:
    """CPU seconds and peak MiB of a running process."""
    peak = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]
    return cpu_seconds_in(f"/proc/{pid}/stat"), int(peak) / 1024


@contextlib.contextmanager
def running_daemon(config: Path, *command: str | Path) -> Iterator[subprocess.Popen[bytes]]:
    environment = {"CONDOR_CONFIG": str(config), "PATH": os.environ["PATH"]}
    with subprocess.Popen([*command, "-f"], env=environment) as daemon:
        try:
            yield daemon
        finally:
            daemon.kill()


def advertise(port: int, slots: list[Ad], submitters: Iterator[Ad], sliced: bool, claimable: bool) -> None:
    with socket.create_connection(("127.0.0.1", port)) as collector:
        for slot in [*slots, USED_UP_SLOT]:
            collector.sendall(frame(pack_int(UPDATE_STARTD_AD) + pack_ad(advertised(slot, sliced, claimable))
                                    + secrets(slot, sliced, claimable)))
        for submitter in submitters:
            collector.sendall(frame(pack_int(UPDATE_SUBMITTOR_AD) + pack_ad(submitter)))
        # The answer to a query on the same connection shows that every update has been read.
        query = {"MyType": '"Query"', "TargetType": '"Submitter"', "Requirements": "false"}
        collector.sendall(frame(pack_int(QUERY_SUBMITTOR_ADS) + pack_ad(query)))
        collector.recv(1)


def prepare_home(home: Path, options: argparse.Namespace) -> Path:
    """Writes the accounts and the configuration. Started as root, the daemons read them as another user."""
    home.chmod(0o777)
    write_accountant_log(home / "Accountantnew.log", read_ads(options.case / "userprio.ads"))
    (home / "Accountantnew.log").chmod(0o666)
    (home / "config").write_text("\n".join([
        (options.case / "config").read_text(), Path(__file__).with_name("peer.config").read_text(),
        f"LOCAL_DIR = {home}", f"CONDOR_IDS = {os.getuid() or 1}.{os.getgid() or 1}",
        "COLLECTOR_HOST = 127.0.0.1:0", f"COLLECTOR_ADDRESS_FILE = {home}/collector-address", *options.set, ""]))
    return home / "config"


def negotiate(options: argparse.Namespace, home: Path) -> dict[str, object]:
    slots = list(read_ads(options.case / "slots.ads"))
    stop_clock(slots, (options.case / "now").read_text().strip())
    occupants = {text(slot, "Name"): occupant_of(slot) for slot in slots if occupant_of(slot)}
    schedd = Schedd(list(read_ads(options.case / "jobs.ads")), occupants)
    server = threading.Thread(target=schedd.serve, daemon=True)
    server.start()
    config = prepare_home(home, options)

    # The collector chooses its own port, since another process could take one that was chosen for it.
    with running_daemon(config, options.bin / "condor_collector") as collector:
        wait_for(home / "collector-address", ">", collector, 30)
        port = int(re.split(r"[:?>]", (home / "collector-address").read_text())[1])
        with config.open("a") as more:
            print(f"COLLECTOR_HOST = 127.0.0.1:{port}", file=more)
            if options.haggle:  # It then waits for every list, and runs no second cycle.
                print("NEGOTIATOR_CYCLE_DELAY = 3600", file=more)
        advertise(port, slots, submitter_ads(schedd, slots), not options.whole_slots, options.claim_ids)
        collector_seconds, collector_mib = usage_of(collector.pid)
        command = [options.haggle, "htcondor"] if options.haggle else [options.bin / "condor_negotiator"]
        with running_daemon(config, *command) as negotiator:
            wait_for(home / "NegotiatorLog", "Finished Negotiation Cycle", negotiator, options.timeout)
            if options.haggle:
                await_delivery(home / "NegotiatorLog", schedd)
            seconds, mib = usage_of(negotiator.pid)
            main_seconds = cpu_seconds_in(f"/proc/{negotiator.pid}/task/{negotiator.pid}/stat")
    server.join(30 if schedd.runs else 0)
    return {"matches": schedd.matches, "victims": schedd.victims, "negotiator_seconds": seconds,
            "main_thread_seconds": main_seconds, "collector_seconds": collector_seconds,
            "peak_mib": mib + collector_mib}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("--bin", type=Path, required=True, help="the folder with HTCondor's daemons")
    parser.add_argument("--haggle", type=Path, help="run this program in place of HTCondor's negotiator")
    parser.add_argument("--set", action="append", default=[], metavar="KNOB=VALUE")
    parser.add_argument("--whole-slots", action="store_true",
                        help="match each partitionable slot once, as HTCondor does by default")
    parser.add_argument("--claim-ids", action="store_true",
                        help="give the slots claim ids, without which Haggle matches each only once")
    parser.add_argument("--timeout", type=float, default=3600, metavar="SECONDS")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        print(json.dumps(negotiate(options, Path(home))))


if __name__ == "__main__":
    main()
