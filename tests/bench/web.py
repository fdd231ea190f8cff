"""Each page of haggle web on the grid workload, never from its cache."""

import itertools
import re
import statistics
import subprocess
import time
import urllib.parse
import urllib.request

from bench import Bench, duration, figure, print_table, snapshot_options


def run(bench: Bench) -> None:
    snapshot = snapshot_options(bench.workload("grid"))
    matches = subprocess.check_output([bench.haggle, "negotiate", "--format", "tsv", *snapshot], text=True)
    matched, slot, submitter, _ = matches.splitlines()[0].split("\t")
    started = time.perf_counter()
    with subprocess.Popen([bench.haggle, "web", "--port", "0", *snapshot], stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout is not None
        root, _, token = server.stdout.readline().strip().partition("?token=")
        rows = [("Loading", duration(time.perf_counter() - started), "")]
        visits = itertools.count()

        def fetch(path: str, query: dict[str, str]) -> tuple[float, bytes]:
            address = f"{root}{path}?{urllib.parse.urlencode(query | {'token': token, 'visit': next(visits)})}"
            asked = time.perf_counter()
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as answer:
                page = answer.read()
            return time.perf_counter() - asked, page

        try:
            waiting = re.findall(r"why\?job=([\d.]+)", fetch("why", {})[1].decode())[0]
            pages = [("Pool", "", {}), ("Shares", "shares", {}), ("Why", "why", {}), ("A search", "why", {"q": "wn0"}),
                     ("A job that waits", "why", {"job": waiting}), ("A job that starts", "why", {"job": matched}),
                     ("A cluster", "why", {"job": waiting.split(".")[0]}), ("A user", "why", {"user": submitter}),
                     ("A machine", "why", {"machine": slot.split("@")[1]}), ("Try it", "try", {}),
                     ("A what-if: a rank of the slot", "try", {"NEGOTIATOR_PRE_JOB_RANK": "Memory"}),
                     ("A what-if: a rank of both ads", "try",
                      {"NEGOTIATOR_PRE_JOB_RANK": "TARGET.RequestMemory * 1.0 / Memory"})]
            for title, path, query in pages:
                answers = [fetch(path, query) for _ in range(bench.repeats)]
                rows.append((title, duration(statistics.median(seconds for seconds, _ in answers)),
                             f"{figure(len(answers[0][1]) / 1000)} kB"))
        finally:
            server.terminate()
    print_table("haggle web on grid", ("Page", "Time", "Size"), rows)
