"""The list of what HTCondor reads (tools/config/check/coverage.def), against the manual and `haggle config check`.

`test_coverage.py write` rewrites the manual's tables from the list.
"""

import json
import re
import subprocess
import sys
import unittest

from harness import HAGGLE, SOURCE, HaggleTest

PAGE = SOURCE / "docs/htcondor-coverage.md"
FIRST_TABLE = "## Followed\n"
LIST = (SOURCE / "tools/config/check/coverage.def").read_text()
TEXTS = {name: json.loads(text) for name, text in re.findall(r'^#define (\w+) (".*")$', LIST, re.M)}
OPTIONS = {"SLOTS": "--slots", "JOBS": "--jobs", "ACCOUNTS": "--userprio"}
IDENTITIES = {"SLOTS": 'Name = "a"\nCpus = 1', "JOBS": 'Owner = "ana"', "ACCOUNTS": 'Name = "ana@x"\nPriority = 500'}


def rows(macro):
    return [[json.loads(word) if word[0] == '"' else TEXTS.get(word, word)
             for word in re.findall(r'"(?:[^"\\]|\\.)*"|\w+', arguments)]
            for arguments in re.findall(rf"^{macro}\((.*)\)$", LIST, re.M)]


def table(title, heads, lines):
    return f"## {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in [heads, ["---"] * len(heads), *lines])


def tables():
    def knobs(wanted):
        return [[f"`{name}`", effect, remedy] for name, severity, effect, remedy in rows("KNOB_GAP")
                if severity == wanted]

    heads = ["Knob", "In HTCondor it", "With Haggle"]
    return "\n".join([
        table("Followed", ["Kind", "Names"],
              [[kind, ", ".join(f"`{name}`" for name in names.split())] for kind, names in rows("FOLLOWED")]),
        table("Knobs that would change matches", heads, knobs("WARNING")),
        table("Attributes that are not acted on", ["Attribute", "Of", *heads[1:]],
              [[f"`{name}`", ads.lower(), effect, remedy] for ads, name, _, effect, remedy in rows("ATTRIBUTE_GAP")]),
        table("What only a schedd applies", ["Knob or job attribute", heads[1]],
              [[f"`{row[0]}`", row[-1]] for row in rows("SCHEDD_KNOB") + rows("SCHEDD_ATTRIBUTE")]),
        table("Knobs that tune HTCondor's negotiator", heads, [
            [name, effect, "Not needed." if remedy == TEXTS["TUNING"] else remedy]
            for name, effect, remedy in knobs("NOTE")])])


class Coverage(HaggleTest):
    attributes = [row[:2] for row in rows("ATTRIBUTE_GAP")] + [["JOBS", row[0]] for row in rows("SCHEDD_ATTRIBUTE")]

    def named(self, config, *options):
        command = [HAGGLE, "config", "check", "--config", self.write("main", config), "--json", *options]
        result = subprocess.run(command, capture_output=True, env=self.environment)
        self.assertIn(result.returncode, (0, 1), result.stderr)
        return [(each["severity"], each["problem"]) for each in json.loads(result.stdout)["findings"]
                if each["kind"] in ("not-acted-on", "not-followed")]

    def assert_named(self, findings, name, severity):
        self.assertEqual([each[0] for each in findings], [severity], findings)
        self.assertIn(f" {name}", findings[0][1])

    def test_the_manual_has_the_list(self):
        self.assertEqual(FIRST_TABLE + PAGE.read_text().partition(FIRST_TABLE)[2], tables())

    def test_knobs_are_followed_exactly_if_the_list_says_so(self):
        known = set(re.findall(r"^\| `(.*?)` \|", self.haggle("config", "--knobs").stdout, re.M))
        followed = {name for kind, names in rows("FOLLOWED") if kind.startswith("Knobs") for name in names.split()}
        self.assertGreater(len(followed), 50)
        self.assertEqual(followed - known, set())
        self.assertEqual({row[0] for row in rows("KNOB_GAP") + rows("SCHEDD_KNOB")} & known, set())

    def test_each_other_knob_is_named_when_set(self):
        self.assertGreater(len(rows("KNOB_GAP")), 30)
        for name, severity, *_ in rows("KNOB_GAP"):
            with self.subTest(name):
                value = "/dev/null" if "MAPFILE" in name else "* /.*/ x" if "MAPDATA" in name else "true"
                self.assert_named(self.named(f"{name.lower()} = {value}", "--htcondor"), name, severity.lower())
                self.assertEqual(len(self.named(f"{name} = {value}")), 1)
        for name, _ in rows("SCHEDD_KNOB"):
            with self.subTest(name):
                self.assertEqual([name in problem for _, problem in self.named(f"{name} = 1")], [True])
                self.assertEqual(self.named(f"{name} = 1", "--htcondor"), [])

    def test_each_other_attribute_is_named_when_an_ad_has_it_or_a_knob_reads_it(self):
        for ads, name in self.attributes:
            with self.subTest(name):
                path = self.write("ads", f"{IDENTITIES[ads]}\n{name} = undefined\n")
                self.assert_named(self.named("", OPTIONS[ads], path), name, "note")
                self.assert_named(self.named(f"MINE = MY.{name} > 0"), name, "note")
                self.assertEqual(self.named(f'MINE = "{name}"'), [])

    def test_an_attribute_that_would_change_matches_is_a_warning(self):
        slots = self.write("slots", f"{IDENTITIES['SLOTS']}\nWantAdRevaluate = true\n")
        self.assert_named(self.named("", "--slots", slots), "WantAdRevaluate", "warning")

    def test_what_the_schedd_applies_holds_in_an_htcondor_pool(self):
        jobs = self.write("jobs", f"{IDENTITIES['JOBS']}\nIsNoopJob = true\n")
        self.assert_named(self.named("", "--jobs", jobs), "IsNoopJob", "warning")
        self.assertEqual(self.named("", "--jobs", jobs, "--htcondor"), [])


if __name__ == "__main__":
    if sys.argv[1:] == ["write"]:
        PAGE.write_text(PAGE.read_text().partition(FIRST_TABLE)[0] + tables())
    else:
        unittest.main()
