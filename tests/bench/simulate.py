"""A month of a 1,000-machine pool with a million jobs, replayed from its history; and a backlog under each policy."""

import hashlib
import json
import math
import random
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import policies
from bench import Bench, duration, measure, note, print_table, ratio, snapshot_options
from policy_kinds import POLICIES

START, SPAN = 1_700_000_000, 30 * 86400
MACHINES, JOBS, SUBMITTERS = 1000, 1_000_000, 200
# The work submitted, as a fraction of what the pool can do. Queues form, and drain again.
LOAD = 0.9
MACHINE_CORES = (16, 32, 32, 64)
JOB_CORES = (1,) * 12 + (2, 2, 4, 4, 4, 8, 8, 16)
GROUPS = ("physics", "biology", "chemistry", "geology", "economics")

PLAIN = "NEGOTIATOR_CYCLE_DELAY = 60\n"
QUOTAS = PLAIN + f"GROUP_NAMES = {', '.join(GROUPS)}\nGROUP_ACCEPT_SURPLUS = true\n" + "".join(
    f"GROUP_QUOTA_DYNAMIC_{group} = 0.2\n" for group in GROUPS)
CONFIGS = {"plain": PLAIN, "quotas": QUOTAS}
# Past the first hour, after which waiting jobs reserve machines.
BACKLOG_SPAN = "90m"


def machines(count: int) -> Iterator[str]:
    for index in range(count):
        cores = MACHINE_CORES[index % len(MACHINE_CORES)]
        yield (f'MyType = "Machine"\nName = "slot1@node{index:04}"\nPartitionableSlot = true\nCpus = {cores}\n'
               f'Memory = {4096 * cores}\nDisk = {100_000_000 * cores}\nOpSys = "LINUX"\nArch = "X86_64"\n'
               f"KFlops = {1_000_000 + 1000 * (index % 97)}\n\n")


def history(count: int, cores: float) -> Iterator[str]:
    """Clusters come in no order of time. A few submitters send most of them."""
    generator = random.Random(1)
    mean_seconds = LOAD * cores * SPAN / count / (sum(JOB_CORES) / len(JOB_CORES))
    weights = [1 / (rank + 3) for rank in range(SUBMITTERS)]
    sizes = []
    while count > 0:
        sizes.append(min(count, math.ceil(generator.lognormvariate(2.5, 1.3)), 2000))
        count -= sizes[-1]
    times = sorted(generator.randrange(SPAN) for _ in sizes)
    for cluster in generator.sample(range(len(sizes)), len(sizes)):
        user = generator.choices(range(SUBMITTERS), weights)[0]
        cpus, queued = generator.choice(JOB_CORES), START + times[cluster]
        typical = mean_seconds * generator.lognormvariate(-0.32, 0.8)
        shared = (f'MyType = "Job"\nOwner = "user{user}"\nUser = "user{user}@example.org"\n'
                  f'AccountingGroup = "{GROUPS[user % len(GROUPS)]}.user{user}"\nClusterId = {cluster + 1}\n'
                  f'QDate = {queued}\nJobStatus = 4\nJobUniverse = 5\nCmd = "/home/user{user}/run"\n'
                  f"RequestCpus = {cpus}\nRequestMemory = {cpus * generator.choice((1024, 2048, 2048, 4096))}\n"
                  'RequestDisk = 1000000\nRequirements = TARGET.Arch == "X86_64" && TARGET.OpSys == "LINUX" && '
                  "TARGET.Disk >= RequestDisk && TARGET.Memory >= RequestMemory && TARGET.Cpus >= RequestCpus\n")
        for proc in range(sizes[cluster]):
            seconds = math.ceil(typical * generator.uniform(0.5, 1.5))
            yield (f'{shared}ProcId = {proc}\nGlobalJobId = "submit#{cluster + 1}.{proc}#{queued}"\nArgs = "{proc}"\n'
                   f"RemoteWallClockTime = {seconds}.0\nCompletionDate = {queued + seconds}\nExitCode = 0\n\n")


def generate(bench: Bench) -> Path:
    digest = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:8]
    case = bench.folder / "workloads" / f"month-{bench.scale:g}-{digest}"
    if not (case / "quotas").exists():
        note(f"Generating a month of history at scale {bench.scale:g}")
        case.mkdir(parents=True, exist_ok=True)
        count = max(4, round(MACHINES * bench.scale))
        (case / "slots.ads").write_text("".join(machines(count)))
        with (case / "history.ads").open("w") as file:
            file.writelines(history(round(JOBS * bench.scale), count * sum(MACHINE_CORES) / len(MACHINE_CORES)))
        for name, text in CONFIGS.items():
            (case / name).write_text(text)
    return case


def print_month(bench: Bench) -> None:
    case, output = generate(bench), bench.folder / "simulation.json"
    rows = []
    for title, names in (("Fair share", ["plain"]), ("Five groups with quotas", ["quotas"]),
                         ("Both, compared", ["plain", "quotas"])):
        process = measure([bench.haggle, "simulate", "--slots", case / "slots.ads", "--jobs", case / "history.ads",
                           *(f"--config={case / name}" for name in names), "--now", str(START), "--duration", "30d",
                           "--format", "json", "--report", bench.folder / "simulation.html"], output)
        results = json.loads(output.read_text())
        result = results.get("runs", [results])[-1]
        rows.append([title, result["jobs"]["started"], result["cycles"], f"{result['utilisation']['Cpus']:.0%}",
                     duration(process.wall_seconds), ratio(SPAN / process.wall_seconds), round(process.peak_mib)])
    print_table("Simulator: 30 days, with loading and the report",
                ("Policy", "Jobs started", "Cycles", "Cores used", "Time", "Against real time", "MiB"), rows)


def time_backlog(bench: Bench, case: Path) -> tuple[float, int]:
    """CPU seconds, and cycles. A policy that preempts has more of those."""
    output = bench.folder / "simulation.json"
    process = measure([bench.haggle, "simulate", *snapshot_options(case), "--duration", BACKLOG_SPAN, "--json"], output)
    return process.cpu_seconds, json.loads(output.read_text())["cycles"]


def print_backlogs(bench: Bench) -> None:
    """Each policy is followed by a run of `base`, since a machine's speed drifts during a sweep."""
    base = policies.write(bench, "base+queued", bench.scale)
    timings, plain_runs = [], []
    for name in bench.options.policy or [name for name in POLICIES if name not in ("base", "queued")]:
        note(f"Simulating {name}")
        seconds, cycles = time_backlog(bench, policies.write(bench, f"{name}+queued", bench.scale))
        plain_runs.append(time_backlog(bench, base))
        timings.append((seconds / plain_runs[-1][0], seconds, cycles, name))
    print_table(f"Simulator: the slowest policies, on {BACKLOG_SPAN} of a backlog",
                ("Policy", "CPU", "Against base", "Cycles"),
                [(f"`{name}`", duration(seconds), ratio(times), cycles)
                 for times, seconds, cycles, name in sorted(timings, reverse=True)[:2 * policies.SHOWN]])
    ratios = [timing[0] for timing in timings]
    plain, plain_cycles = sorted(plain_runs)[len(plain_runs) // 2]
    print(f"\n`base` takes {duration(plain)}, for {plain_cycles:,} cycles. Of {len(ratios)} policies, the median takes "
          f"{ratio(median(ratios))} that, and {sum(times > 3 for times in ratios)} take over 3x.")


def run(bench: Bench) -> None:
    if not bench.options.policy:
        print_month(bench)
    print_backlogs(bench)
