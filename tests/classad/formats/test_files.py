"""Files of ads as HTCondor and people write them."""

import json
import re
import unittest

from harness import SHARED, SOURCE, HaggleTest, needs_shared

FORMATS = ("-long", "-long:new", "-json", "-jsonl", "-xml")
TWO_ADS = [{"Cpus": 4, "Name": "a"}, {"Name": "b"}]

SPELLINGS = [
    'Name="a"\n  Cpus\t=  4  \n \t\n\n\nName = "b"',
    '# pool\nName = "a"\n# its size\nCpus = 2\nCpus = 4\n\nName = "b" // last\n',
    '\n\n-- Schedd: ap : <10.0.0.1:9618?... @ 01/01/27\nName = "a"\nCpus = 4\n\n-- Schedd: ap2\nName = "b"\n',
    'Name = "a"\nCpus = 4\n*** Offset = 0 ClusterId = 1 ProcId = 0\nName = "b"\n*** Offset = 9\n',
    '// pool\n[ Name = "a"; /* ; ] */ Cpus = 4; ]\n[]\n[\n  \'Name\' = "b" // ]\n]',
    '{ [Name="a";Cpus=4] }\n{\n[Name="b"]\n}\n',
    '[{"Name":"\\u0061","Cpus":4},{"Name":"b"}]',
    '-- Schedd: ap\n[\n{"Name": "a", "Cpus": "\\/Expr(4)\\/"}\n]\n-- Schedd: ap2\n[\n{"Name": "b"}\n]\n',
    '<classads><!-- <c> --><c><a n=\'Name\'><s><![CDATA[a]]></s></a>\n<a n="Cpus"> <i> 4 </i> </a></c><c/>'
    '<c><!-- </c> --><a n="Name"><s>&#98;</s></a></c>',
]

FAULTS = {
    'Name = "a"\n\nName = "b"\nCpus = 4 +\n': "4:11: syntax error: unexpected end of text",
    'Name = "a"\r\nCpus 4\r\n': "2:6: syntax error: expected '='",
    "$ condor_status -long\n": "1:1: syntax error: expected an attribute's name",
    'Name = "a\n': "1:8: syntax error: the string is not closed",
    'Cpus = 1\n\nName = "a"\nCpus = 1\nName = "b"\n': "3: this ad sets Name twice",
    '[ Name = "a";\n  Cpus = (4; Memory = 1 ]': "2:12: syntax error: unexpected ';'",
    '[ Name = "a"; Cpus = 4': "1:23: syntax error: the text ends within an ad, expected ']'",
    '[ Name = "a" ] Cpus = 4': "1:16: syntax error: expected '[' to begin an ad",
    '[\n{"Name": "a",\n "Cpus": four}]': "3:1[01]: syntax error: invalid string",
    '[\n{"Name": "a"}\n,\n': "3: syntax error: the text ends within a list of ads",
    '{"Start": "\\/Expr(1 +)\\/"}': r"1:\d+: syntax error: unexpected end of text",
    '{"Name": "a\\u0000"}': r"1:\d+: syntax error: a string cannot hold a NUL",
    '{"A": ' + "[" * 5000 + "]" * 5000 + "}": r"1:\d+: the value is nested more than 2000 levels",
    '<c>\n<a n="Cpus"><i>four</i></a></c>': r"2:\d+: syntax error: the text is not the number",
    '<c>\n<a n="Name"><s>a</i></a></c>': r"2:\d+: syntax error: mismatched tag",
    '<c><a n="Name"><s>&secret;</s></a></c>': r"1:\d+: syntax error: undefined entity",
    '<c><a n="Name"></a></c>': r"1:\d+: syntax error: expected an attribute with a value",
    "<html>": "1:1: syntax error: expected '<c>'",
    "101 Customer.a * *\n103 Customer.a Priority 1 2\n": "2:27: syntax error",
    'Name = "a"\rCpus = 4\r': "1: lines end in a carriage return alone",
    'Name = "a"\n'.encode("utf-16"): "1: this is not plain text",
}

ACCOUNTANT_LOG = """107 1 CreationTimestamp 1700000000
101 Accountant. * *
103 Accountant. LastUpdateTime 1800000000
101 Customer.ana@example.org * *
101 Customer.gone@example.org * *
101 Customer.bo@example.org * *
105
103 Customer.ana@example.org Priority 2.500000
103 Customer.ana@example.org PriorityFactor 100.000000
103 Customer.ana@example.org Ceiling 3
103 Customer.bo@example.org Priority 4.000000
101 Resource.slot1@m@<10.0.0.1:9618> * *
103 Resource.slot1@m@<10.0.0.1:9618> RemoteUser "ana@example.org"
103 Resource.slot1@m@<10.0.0.1:9618> SlotWeight 8.000000
106
104 Customer.ana@example.org Ceiling
102 Customer.gone@example.org
105
103 Customer.ana@example.org Priority 99.000000
103 Customer.bo@example.org Prio"""

NUMBERED_ACCOUNTS = 'NumSubmittors = 2\nName1 = "ana@x"\nPriority1 = 900.0\nName2 = "bo@x"\nPriority2 = 600.0\n'
ACCOUNTS = '\nName = "ana@x"\nPriority = 900.0\n\nName = "bo@x"\nPriority = 600.0\n'
LOGGED_ACCOUNTS = "".join(f"101 Customer.{name}@x * *\n103 Customer.{name}@x Priority {priority}\n"
                          for name, priority in (("ana", 0.9), ("bo", 0.6)))


def other_case(text):
    return re.sub(r"^\w+", lambda name: name[0].upper(), text, flags=re.MULTILINE)


RESAVINGS = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "no final newline": str.rstrip,
    "comment on top": lambda text: "# saved today\n\n" + text,
}
RETYPINGS = {
    "letter case": other_case,
    "tight spacing": lambda text: re.sub(r"^(\w+) = ", r"\1=", text, flags=re.MULTILINE),
    "comments": lambda text: re.sub(r"^(?=\w)", "# note\n", text, flags=re.MULTILINE),
    "blank lines": lambda text: text.replace("\n\n", "\n  \n\t\n\n"),
}


class Files(HaggleTest):
    def read(self, text):
        return json.loads(self.haggle("status", "--slots", self.write("in", text), "-sort", "no", "-json").stdout)

    def test_spellings(self):
        for text in SPELLINGS:
            with self.subTest(text=text):
                self.assertEqual(self.read(text), TWO_ADS)

    def test_no_ads(self):
        for text in ("", "\n\n", "[\n]\n", "{\n}\n", "<classads>\n</classads>", "All queues are empty\n"):
            with self.subTest(text=text):
                self.assertEqual(self.read(text), [])

    def test_faults_are_located(self):
        for text, fault in FAULTS.items():
            with self.subTest(text=text[:60]):
                result = self.haggle("status", "--slots", self.write("in", text).name, "-long", status=1)
                self.assertRegex(result.stderr, "^haggle: in:" + fault.replace("'['", r"'\['"))
                self.assertEqual(result.stdout, "")

    def test_unreadable_files(self):
        self.assertIn("absent: No such file", self.haggle("q", "--jobs", "absent", status=1).stderr)
        self.assertIn(".: Is a directory", self.haggle("q", "--jobs", ".", status=1).stderr)

    def test_an_endless_ad_is_refused(self):
        for text in (f'A = "{"x" * 1000}"\n' * 70000, "".join(f"a{n}=1\n" for n in range(520000))):
            result = self.haggle("q", "--jobs", "-", input=text, status=1)
            self.assertIn("standard input:1: the ad is longer than 64 MiB or 500000 attributes", result.stderr)

    def test_expressions_survive_the_loss_of_their_escapes(self):
        ads = r'{"A": "\/Expr(1)\/"} {"A": "/Expr(1)/"} {"A": "x"} {"A": "/Expr(1 + 2)/"} {"A": "/Expr(1 +)/"}'
        self.assertEqual(self.haggle("q", "--jobs", "-", "-af:V", "A", input=ads).stdout.splitlines(),
                         ["1", '"/Expr(1)/"', '"x"', "3", '"/Expr(1 +)/"'])
        written = self.haggle("q", "--jobs", "-", "-json", input='A = "/Expr(1 + 2)/"').stdout
        self.assertEqual(self.haggle("q", "--jobs", "-", "-af", "A", input=written).stdout, "/Expr(1 + 2)/\n")

    def test_the_accountants_log_is_replayed(self):
        common = {"MyType": "Accounting", "IsAccountingGroup": False, "LastUpdate": 1800000000}
        self.assertEqual(self.read(ACCOUNTANT_LOG), [
            common | {"Name": "ana@example.org", "Priority": 250, "PriorityFactor": 100, "RealPriority": 2.5,
                      "ResourcesUsed": 1, "WeightedResourcesUsed": 8},
            common | {"Name": "bo@example.org", "RealPriority": 4},
        ])


class Pools(HaggleTest):
    def matches(self, *options, **more):
        return self.haggle("negotiate", *options, "--now", 1800000000, "--format", "tsv", **more)

    def test_every_form_gives_the_same_matches(self):
        files = {option: SOURCE / f"examples/{option[2:]}.ads" for option in ("--slots", "--jobs", "--userprio")}
        config = ("--config", SOURCE / "examples/config")
        expected = self.matches(*config, *(f"{option}={path}" for option, path in files.items())).stdout
        self.assertGreater(expected.count("\n"), 10)
        for form in FORMATS:
            texts = {option: self.haggle("status", "--slots", path, "-any", "-sort", "no", form).stdout
                     for option, path in files.items()}
            for name, change in ({"plain": str} | RESAVINGS | (RETYPINGS if form == "-long" else {})).items():
                with self.subTest(form=form, change=name):
                    options = [f"{option}={self.write(option[2:], change(text))}" for option, text in texts.items()]
                    self.assertEqual(self.matches(*config, *options).stdout, expected)

    def test_every_form_of_accounts(self):
        slots = self.write("slots", 'Name = "m"\n')
        jobs = self.write("jobs", 'User = "ana@x"\n\nUser = "bo@x"\n')
        for accounts in (ACCOUNTS, NUMBERED_ACCOUNTS, LOGGED_ACCOUNTS):
            result = self.matches("--slots", slots, "--jobs", jobs, "--userprio", "-", input=accounts)
            self.assertEqual(result.stdout, "2.0\tm\tbo@x\t-\n")

    def test_one_dump_may_hold_everything(self):
        dump = ACCOUNTS + '\nMyType = "Scheduler"\nName = "ap"\n\nMyType = "machine"\nName = "m"\n\n'
        dump += 'User = "ana@x"\n\nMyType = "Job"\nUser = "bo@x"\n'
        result = self.matches("--slots", "-", "--jobs", "-", "--userprio", "-", input=dump)
        self.assertEqual(result.stdout, "2.0\tm\tbo@x\t-\n")

    def test_swapped_and_missing_files(self):
        slots, jobs = SOURCE / "tests/tools/listing/slots.ads", SOURCE / "tests/tools/listing/jobs.ads"
        self.assertIn('no slots here, but ads whose MyType is "Job"',
                      self.matches("--slots", jobs, "--jobs", slots, status=1).stderr)
        self.assertIn("--jobs FILE is needed too", self.matches("--slots", slots, status=2).stderr)

    def test_the_last_of_a_name_or_id_stays(self):
        self.write("old", 'Name = "m"\nCpus = 1\n\nName = "n"\nCpus = 0\n')
        self.write("new", 'Name = "m"\nCpus = 8\nPartitionableSlot = true\n')
        self.write("jobs", "".join(f'[ ClusterId = 1; ProcId = 0; User = "{user}@x"; GlobalJobId = "{schedd}#1.0#9" ]\n'
                                   for user, schedd in (("ana", "ap1"), ("bo", "ap2"), ("cy", "ap1"))))
        result = self.matches("--slots", "old", "--slots", "new", "--jobs", "jobs")
        self.assertEqual(result.stdout, "1.0\tm\tbo@x\t-\n1.0\tm\tcy@x\t-\n")
        self.assertEqual(result.stderr, "haggle: new:1: slot m replaces the one at old:1\n"
                                        "haggle: jobs:3: job 1.0 replaces the one at jobs:1\n")


@needs_shared
class RealFiles(HaggleTest):
    def convert(self, path, form):
        return self.haggle("status", "--slots", path, "-any", "-sort", "no", form).stdout

    def test_each_format_converts_to_htcondors_own_text(self):
        forms = {"ads": "-long", "new": "-long:new", "json": "-json", "xml": "-xml"}
        pool = SHARED / "real/one-pool"
        for source in forms:
            for target, form in forms.items():
                with self.subTest(source=source, target=target):
                    self.assertEqual(self.convert(pool / f"slots.{source}", form),
                                     (pool / f"slots.{target}").read_text())

    def test_every_file_survives_every_format(self):
        folders = [SHARED / "real" / kind for kind in ("slots", "jobs", "userprio", "one-pool")]
        for path in (path for folder in folders for path in folder.iterdir()):
            expected = self.convert(path, "-long:new")
            self.assertIn("=", expected)
            for form in FORMATS:
                with self.subTest(path=path.name, form=form):
                    self.assertEqual(self.convert(self.write("copy", self.convert(path, form)), "-long:new"), expected)

    def test_the_log_agrees_with_condor_userprio(self):
        query = ("-constraint", "!IsAccountingGroup", "-af", "Name", "round(Priority)", "WeightedAccumulatedUsage",
                 "WeightedResourcesUsed ?: 0.0")
        self.assertEqual(*(self.haggle("status", "--slots", SHARED / "real/one-pool" / name, *query).stdout
                           for name in ("Accountantnew.log", "userprio.ads")))


if __name__ == "__main__":
    unittest.main()
