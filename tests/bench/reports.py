"""Each report on the grid workload, against haggle negotiate."""

import subprocess

from bench import Bench, duration, print_table, ratio, snapshot_options


def run(bench: Bench) -> None:
    snapshot = snapshot_options(bench.workload("grid"))

    def first_line(*arguments: str) -> list[str]:
        printed = subprocess.run([bench.haggle, *arguments, *snapshot], capture_output=True, text=True, check=True)
        return printed.stdout.splitlines()[0].split("\t")

    matched, slot, submitter, _ = first_line("negotiate", "--format", "tsv")
    summary = subprocess.run([bench.haggle, "why", *snapshot], capture_output=True, text=True, check=True)
    waiting = summary.stdout.split()[-1]
    reports = ["why", f"why {waiting}", f"why {matched}", f"why {waiting.split('.')[0]}", f"why --slot {slot}",
               f"rank {matched}", f"rank {matched} --empty", "quota", "userprio -all", "userprio -shares",
               "userprio -since 7d", f"userprio -getreslist {submitter}"]

    base = bench.time_haggle("negotiate", *snapshot).wall_seconds
    times = {report: bench.time_haggle(*report.split(), *snapshot).wall_seconds for report in reports}
    print_table("Reports on grid", ("Command", "Time", "Against negotiate"),
                [(f"`{report}`", duration(seconds), ratio(seconds / base))
                 for report, seconds in ({"negotiate": base} | times).items()])
