"""haggle submit -dry-run: the ads that descriptions and ad files become. The expected values are those of
condor_submit 25.7.2, wherever it has the command."""

import os
import pwd
import random
import re
import shutil
import subprocess
import unittest

from harness import SHARED, HaggleTest, needs_shared

USER = pwd.getpwuid(os.getuid()).pw_name
RESOURCES = "(TARGET.Disk >= RequestDisk) && (TARGET.Memory >= RequestMemory)"
FILES = "((TARGET.FileSystemDomain == MY.FileSystemDomain) || (TARGET.HasFileTransfer))"

# Commands, and what they set. None is absent.
COMMANDS = [
    ("", {"RequestCpus": "1", "RequestMemory": "128", "JobUniverse": "5", "Out": '"/dev/null"', "Rank": "0.0",
          "DiskUsage": "3", "TransferInputSizeMB": "1", "Owner": f'"{USER}"', "JobStatus": "1"}),
    ("request_memory = 2GB\nrequest_disk = 1.5 g", {"RequestMemory": "2048", "RequestDisk": "1572864"}),
    ("RequestMemory = 100K\nREQUEST_DISK = 1000.5", {"RequestMemory": "1", "RequestDisk": "1001"}),
    ("request_memory = 1GiB\nrequest_disk = 2 * DiskUsage", {"RequestMemory": "1024", "RequestDisk": "2 * DiskUsage"}),
    ("request_memory = undefined", {"RequestMemory": "1"}),
    ("request_gpus = 1\ngpus_minimum_memory = 4G\ngpus_minimum_runtime = 11.2\nrequire_gpus = A || B",
     {"GPUsMinMemory": "4096", "GPUsMinRuntime": "11020",
      "RequireGPUs": "(A || B) && GlobalMemoryMb >= GPUsMinMemory && MaxSupportedVersion >= GPUsMinRuntime"}),
    ('+Colour = "red"\nMY.Size = 1 + $(n:2)\n+Empty =', {"Colour": '"red"', "Size": "1 + 2", "Empty": "undefined"}),
    ("+RequestCpus = 7\nrequest_cpus = 2\n+Requirements = true", {"RequestCpus": "7", "Requirements": "true"}),
    ("accounting_group = physics", {"AccountingGroup": f'"physics.{USER}"', "AcctGroup": '"physics"'}),
    ("accounting_group = a.b\naccounting_group_user = c", {"AccountingGroup": '"a.b.c"', "AcctGroupUser": '"c"'}),
    ("nice_user = true", {"AccountingGroup": f'"nice-user.{USER}"', "MaxJobRetirementTime": "0"}),
    ("concurrency_limits = B:2, a\npriority = -3", {"ConcurrencyLimits": '"a,b:2"', "JobPrio": "-3"}),
    ("hold = yes\nkill_sig = 2", {"JobStatus": "5", "HoldReasonCode": "15", "KillSig": '"SIGINT"'}),
    ('arguments = a \\"b\\"   c', {"Args": r'"a \"b\" c"', "Arguments": None}),
    ('arguments = "a \'b c\' ""d"""', {"Arguments": r'''"a b' 'c \"d\""''', "Args": None}),
    ("environment = A=1;B=x y", {"Environment": '''"A=1 B=x' 'y"'''}),
    ('getenv = tz\nenvironment = "A=1 A=2"', {"Environment": '"TZ=UTC A=2"'}),
    ("cpu_placement = Pack\none_per_machine = true\nallowed_execute_duration = 60 * 60",
     {"CpuPlacement": '"pack"', "OnePerMachine": "true", "AllowedExecuteDuration": "60 * 60"}),
    ('affinity = TARGET.App == "db"\naffinity_key = Rack\nAntiAffinity = TARGET.X\nanti_affinity_key = "Row"',
     {"Affinity": 'TARGET.App == "db"', "AffinityKey": '"Rack"', "AntiAffinity": "TARGET.X",
      "AntiAffinityKey": '"Row"'}),
    ("gang_name = g\ngang_size = 4\ngang_key = Rack", {"GangName": '"g"', "GangSize": "4", "GangKey": '"Rack"'}),
]

# Commands, and the Requirements after the clauses about Arch and OpSys.
REQUIREMENTS = [
    ("", f"{RESOURCES} && {FILES}"),
    ("request_cpus = 2\nshould_transfer_files = yes",
     f"{RESOURCES} && (TARGET.Cpus >= RequestCpus) && (TARGET.HasFileTransfer)"),
    ("should_transfer_files = no", f"{RESOURCES} && (TARGET.FileSystemDomain == MY.FileSystemDomain)"),
    ('request_zip = 3\nrequest_gpus = 1\nrequire_gpus = true\nrequest_bar = "x"\nrequest_none = 0',
     f"{RESOURCES} && regexp(Requestbar,TARGET.bar) && (countMatches(MY.RequireGPUs,TARGET.AvailableGPUs) >= "
     f"RequestGPUs) && (TARGET.zip >= Requestzip) && {FILES}"),
    ("when_to_transfer_output = ON_EXIT_OR_EVICT\ntransfer_input_files = osdf:///a, HTTP://b",
     f'{RESOURCES} && (TARGET.HasFileTransfer && stringListIMember("http",TARGET.HasFileTransferPluginMethods) && '
     'stringListIMember("osdf",TARGET.HasFileTransferPluginMethods))'),
]

# Queue statements, and each job's $(a)$(Item)|$(b)|$(Row).$(Step).
QUEUES = [
    ("queue", ["||0.0"]),
    ("n = 1\nQUEUE $(n) + 1", ["||0.0", "||0.1"]),
    ("queue in (x, y z)", ["x||0.0", "y||1.0", "z||2.0"]),
    ("queue 2 a in x,y", ["x||0.0", "x||0.1", "y||1.0", "y||1.1"]),
    ("queue a in [1::2] (\n p q\n # not this\n r s\n)", ["q||1.0", "s||3.0"]),
    ("queue a in [:-2](p q r)", ["p||0.0"]),
    ("queue a, b from (\n x y z\n\n p , q\n v\n)", ["x|y z|0.0", "p|q|1.0", "v||2.0"]),
    ("queue a b from items.txt", ["one|1|0.0", "two|2|1.0"]),
    ("queue from cat items.txt |", ["one,1||0.0", "two,2||1.0"]),
    ("queue from table (\n b,a\n x y,z\n)", ["z|x y|0.0"]),
    ("queue a matching *.dat 1*", ["1.dat||0.0", "2.dat||1.0", "d.dat/||2.0"]),
    ("queue a matching files *.dat", ["1.dat||0.0", "2.dat||1.0"]),
    ("queue a matching dirs (*.dat)", ["d.dat/||0.0"]),
    ("a = x\nqueue\nif defined a\n a = $(a)y\nelse\n a = no\nendif\nqueue\nqueue 0", ["x||0.0", "xy||0.0"]),
]

# What follows the executable's line, and the error.
REFUSALS = [
    ("request_memory = 2 gigs\nqueue", "job.sub:2: request_memory: "),
    ("request_cpus = -1\nqueue", "job.sub:2: request_cpus: cannot be negative"),
    ("\nrequirements = a &&\nqueue", "job.sub:3: requirements: "),
    ("requirements = Requirements && x\nqueue", "job.sub:2: requirements: refers to itself"),
    ("universe = standard\nqueue", "job.sub:2: universe: expected one of vanilla"),
    ("universe = parallel\nqueue", "needs a machine_count"),
    ("cpu_placement = tight\nqueue", "expected one of any, pack, scatter, exclusive"),
    ('arguments = "a\nqueue', "job.sub:2: arguments: a value that starts with"),
    ("environment = A\nqueue", 'expected NAME=value, not "A"'),
    ("+N = $(n)\nqueue n in 1 2 )", "job.sub:2: MY.N: "),
    ("a = $(b)\nb = $(a)\narguments = $(a)\nqueue", "refers to itself"),
    ("cuda_version = new\nqueue", "job.sub:2: cuda_version: expected a version"),
    ("docker_image = a\ncontainer_image = b\nqueue", "not both"),
    ("queue many", "job.sub:2: expected a number of jobs"),
    ("queue 1e9", "job.sub:2: one submit makes at most 1000000 jobs"),
    ("queue a from (\nx", "no line that starts with ) ends the list"),
    ("queue a from missing.txt", "job.sub:2: missing.txt: No such file"),
    ("queue matching *.none", "there are no jobs to submit"),
    ("arguments 3\nqueue", "job.sub:2: expected NAME = VALUE or queue"),
    ("", "there is no queue statement"),
]

# From 25.12 on, condor_submit leaves the test of disk to machines that are as new.
NEWER_DISK = '(versionGE(split(TARGET.CondorVersion)[1],"25.12.0") || (TARGET.Disk >= RequestDisk))'
# All but these of condor_submit's attributes are compared, if Haggle's ad has them; and it must have those.
UNCOMPARED = {"owner", "qdate", "enteredcurrentstatus", "onexitremove", "environment", "x509userproxy", "cmd"}
MATCHED = re.compile("request|require|rank|acct|accounting|concurrency|job(universe|prio|status)|diskusage|imagesize|"
                     "filesystemdomain|transferinputsize|want(docker|container|gpu)")


def parse_ads(text):
    blocks = [block for block in text.split("\n\n") if block.strip()]
    return [dict(line.split(" = ", 1) for line in block.strip().splitlines()) for block in blocks]


class SubmitTest(HaggleTest):
    def setUp(self):
        super().setUp()
        self.write("run.sh", "#" * 3000).chmod(0o755)

    def submit(self, text, *arguments, **options):
        self.write("job.sub", "executable = run.sh\n" + text + "\n")
        return self.haggle("submit", "-dry-run", "job.sub", *arguments, **options)

    def jobs(self, text, *arguments):
        return parse_ads(self.submit(text, *arguments).stdout)

    def column(self, name, text, *arguments):
        return [job.get(name, "").strip('"') for job in self.jobs(text, *arguments)]

    def condor_jobs(self, program, path):
        result = subprocess.run([program, "-dry-run", "-", "-disable", path], cwd=self.folder, text=True,
                                env=self.environment | {"CONDOR_CONFIG": "/dev/null"}, capture_output=True)
        self.assertEqual(result.returncode, 0, result.stderr)
        # The first block is the cluster and its first job, and each later one holds what differs.
        blocks = [dict(re.findall(r"(?m)^(\w+)=(.*)$", block)) for block in re.split(r"(?m)^\.?$", result.stdout)]
        return [blocks[0] | block for block in blocks if "ProcId" in block]


class DryRun(SubmitTest):
    def test_a_description_over_the_limit_is_told_so(self):
        self.assertIn("a description is at most 64 MiB", self.submit("#" * (64 << 20) + "\nqueue", status=1).stderr)

    def test_commands(self):
        for commands, expected in COMMANDS:
            with self.subTest(commands):
                job, = self.jobs(commands + "\nqueue")
                self.assertEqual({name: job.get(name) for name in expected}, expected)

    def test_requirements(self):
        for commands, expected in REQUIREMENTS:
            with self.subTest(commands):
                job, = self.jobs(commands + "\nqueue")
                self.assertEqual(job["Requirements"].partition('"LINUX") && ')[2], expected)
        job, = self.jobs('requirements = Arch == "a" || TARGET.OpSysAndVer == "b"\nqueue')
        self.assertEqual(job["Requirements"], f'(Arch == "a" || TARGET.OpSysAndVer == "b") && {RESOURCES} && {FILES}')

    def test_queue_forms(self):
        self.write("items.txt", b"\xef\xbb\xbfone,1\r\n\r\n two,2 \r\n,\r\n")
        for name in ("1.dat", "2.dat", "d.dat/inside"):
            self.write(name, "")
        for queue, expected in QUEUES:
            with self.subTest(queue):
                self.assertEqual(self.column("Args", "arguments = $(a)$(Item)|$(b)|$(Row).$(Step)\n" + queue), expected)

    def test_refusals_name_the_line_and_print_no_job(self):
        for text, message in REFUSALS:
            with self.subTest(text):
                result = self.submit(text, status=1)
                self.assertIn(message, result.stderr)
                self.assertEqual(result.stdout, "")

    def test_each_job_is_what_it_would_be_alone(self):
        """Later jobs redo only the steps that vary, which must make no difference."""
        choices = {"request_memory": ["", "1", "2G"], "request_gpus": ["", "0", "2"], "request_cpus": ["1", "4"],
                   "accounting_group": ["", "g"], "should_transfer_files": ["", "no", "yes"], "hold": ["no", "yes"],
                   "arguments": ["", "a", '"b"'], "requirements": ["", "Cpus>1"], "container_image": ["", "docker://x"],
                   "request_foo": ["", "1"], "+RequestBar": ["0", "1"], "transfer_input_files": ["", "s3://x"],
                   "transfer_plugins": ["", "s3=p"], "output_destination": ["", "box://x"], "+JobPrio": ["1", "2"],
                   "cuda_version": ["", "12"], "deferral_time": ["", "5"], "checkpoint_exit_code": ["", "85"],
                   "encrypt_execute_directory": ["", "true"], "cron_hour": ["", "1"], "shell": ["", "a"],
                   "preserve_relative_paths": ["", "true"], "+OCUWanted": ["false", "true"]}
        generator = random.Random(1)
        for _ in range(120):
            names = generator.sample(sorted(choices), 3)
            rows = [",".join(generator.choice(choices[name]) for name in names) + f",{i}" for i in range(5)]
            head = "via = $(v0)\n" + "".join(f"{n} = $({v})\n" for n, v in zip(names, ("via", "v1", "v2")))
            together = self.jobs(head + "queue v0,v1,v2,i from (\n" + "\n".join(rows) + "\n)")
            alone = self.jobs(head + "".join(f"queue v0,v1,v2,i from ({row})\n" for row in rows))
            for job in together + alone:
                del job["QDate"], job["EnteredCurrentStatus"]
            self.assertEqual(together, alone, (names, rows))

    def test_paths_and_sizes(self):
        self.write("a/in", "x" * 2049)
        self.write("a/tree/deep/file", "x" * 1024)
        job, = self.jobs("initialdir = a\ninput = in\noutput = o.$(Cluster).$(Process)\nlog = l\n"
                         "transfer_input_files = tree/ ,\nqueue")
        folder = self.folder.resolve()
        self.assertEqual([job[name] for name in ("Cmd", "Iwd", "Out", "UserLog", "TransferInput", "DiskUsage")],
                         [f'"{folder}/run.sh"', f'"{folder}/a"', '"o.1.0"', f'"{folder}/a/l"', '"tree/"', "7"])
        self.assertEqual(self.column("Cmd", "executable = sleep\nqueue"), [shutil.which("sleep")])

    def test_gangs(self):
        jobs = self.jobs("universe = parallel\nmachine_count = 2\noutput = o$(Node)\nqueue\nmachine_count = 1\nqueue")
        self.assertEqual([(job["GangName"], job["GangSize"], job["Out"]) for job in jobs],
                         [('"parallel-1"', "3", f'"o{node}"') for node in (0, 1, 0)])
        self.assertEqual(self.column("GangSize", "gang_name = $(Item)\nqueue in a b a"), ["2", "1", "2"])

    def test_command_line(self):
        self.assertEqual(self.column("Args", "b = file\narguments = $(a) $(b) $(c) $(Item)", "a=1", "b=2", "-a", "c=3",
                                     "-queue", "in x y"), ["1 file 3 x", "1 file 3 y"])
        self.assertEqual(self.column("JobBatchName", "queue", "-batch-name", "my jobs"), ["my jobs"])
        self.haggle("submit", "job.sub", "-dry-run", "out.ads")
        self.assertEqual(len(parse_ads((self.folder / "out.ads").read_text())), 1)
        self.assertIn("ProcId = 0", self.haggle("submit", "-dry-run", "-", "job.sub").stdout)
        self.assertIn("write over it", self.haggle("submit", "-dry-run", "job.sub", "out.ads", status=2).stderr)
        self.assertIn("ProcId = 0", self.haggle("submit", "-dry-run", "-", input="executable=run.sh\nqueue").stdout)

    def test_warnings(self):
        self.assertEqual(self.submit("a = 1\nb = 2\nif defined a\nendif\nn = $(b)\nqueue $(n)").stderr, "")
        text = self.submit("transfer_output_remaps = a=b\ncontainer_image = docker://x\nnoop_job = true\n"
                           "requirments = true\nrequest_memroy = 1\nqueue 3").stderr
        for words in ("transfer_output_remaps: has no effect unless", "container_image: ", "noop_job: ",
                      "job.sub:5: requirments: ", "did you mean requirements?", "did you mean request_memory?"):
            self.assertEqual(text.count(words), 1, text)

    def test_warns_of_an_item_with_too_few_fields(self):
        self.assertIn('job.sub:2: the item "1;2" has no field for b', self.submit("queue a,b from (1;2)").stderr)

    def test_ad_files(self):
        forms = ['Cmd = "a"\nClusterId = 7\n\nCmd = "b"\nClusterId = 7\n\nCmd = "c"\nPreCmd = "x"\n',
                 '[Cmd = "a"; ClusterId = 7] [Cmd = "b"; ClusterId = 7] [Cmd = "c"; PreCmd = "x"]',
                 '[{"Cmd": "a", "ClusterId": 7}, {"Cmd": "b", "ClusterId": 7}, {"Cmd": "c", "PreCmd": "x"}]']
        for text in forms:
            result = self.haggle("submit", "-dry-run", self.write("jobs.ads", text))
            self.assertEqual([(job["Cmd"], job["ClusterId"], job["ProcId"]) for job in parse_ads(result.stdout)],
                             [('"a"', "1", "0"), ('"b"', "1", "1"), ('"c"', "2", "0")])
            self.assertIn(f'Iwd = "{self.folder.resolve()}"', result.stdout)
            self.assertIn("PreCmd: haggle worker runs the job's own command", result.stderr)

    @needs_shared
    def test_real_descriptions(self):
        """With CONDOR_SUBMIT set to that program of HTCondor 25, the two are compared."""
        self.write("jobs.txt", "wi,2010\nil, 2020\n")
        self.write("list_of_af3_jobs.txt", "first\nsecond\n")
        self.environment |= {"GLIDEIN_COUNT": "2", "GLIDEIN_IDLE_LIFETIME": "60", "GLIDEIN_ARGUMENTS": "-v std"}
        for folder in ("state-wi", "state-il", "AF3_Jobs/first", "AF3_Jobs/second"):
            self.write(folder + "/data_inputs/data", "x" * 3000000)
        for path in sorted((SHARED / "real" / "submit").iterdir()):
            # Paths of other sites move into the test's folder, and their credentials are left out.
            text = re.sub(r"(?im)^(initialdir\s*=\s*)/.*", r"\1state-wi", path.read_text())
            text = re.sub(r"(?im)^(executable\s*=).*", r"\1 run.sh", re.sub(r"(?im)^x509userproxy.*", "", text))
            copy = self.write("real.sub", text.replace("queue 10000", "queue 20"))
            with self.subTest(path.name):
                jobs = parse_ads(self.haggle("submit", "-dry-run", copy).stdout)
                self.assertIn("TARGET.Memory >= RequestMemory", jobs[-1]["Requirements"])
                if "CONDOR_SUBMIT" in os.environ:
                    self.compare(jobs, self.condor_jobs(os.environ["CONDOR_SUBMIT"], copy))

    def compare(self, jobs, references):
        self.assertEqual(len(jobs), len(references))
        for job, reference in zip(jobs, references):
            ours = {name.lower(): value for name, value in job.items()}
            theirs = {name.lower(): value for name, value in reference.items()}
            theirs["requirements"] = theirs["requirements"].replace(NEWER_DISK, "(TARGET.Disk >= RequestDisk)")
            names = [name for name in theirs if name not in UNCOMPARED and (name in ours or MATCHED.match(name))]
            self.assertEqual({name: ours.get(name) for name in names}, {name: theirs[name] for name in names})


if __name__ == "__main__":
    unittest.main()
