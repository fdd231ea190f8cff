"""The cases of agreement.txt, and the warnings of what a pool does not act on. With CONDOR_SUBMIT set to that
program of HTCondor 25, the cases' ads are checked against it too."""

import os
import re
import unittest

from test_descriptions import SubmitTest, parse_ads
from harness import SOURCE

# Values that ask for something, by how a command's text is read.
ASKING = {"BOOLEAN": "true", "INTEGER": "3", "EXPR": "X > 1"}
UNUSUAL = {"WhenToTransferOutput": '"ON_EXIT_OR_EVICT"', "WantJobNetworking": "false", "JobUniverse": "9",
           "EraseOutputAndErrorOnRestart": "false"}


def read_cases():
    for block in (SOURCE / "tests/submit/agreement.txt").read_text().split("\n\n")[1:]:
        lines = block.splitlines()
        text = "\n".join(line for line in lines if not line.startswith(">"))
        yield text if "\nqueue" in "\n" + text else text + "\nqueue", [x[2:] for x in lines if x.startswith(">")]


class Agreement(SubmitTest):
    def check_ads(self, jobs, claims):
        for claim in claims:
            word, rest = claim.split(" ", 1)
            if word in ("has", "lacks"):
                self.assertEqual(rest in jobs[0]["Requirements"], word == "has", (claim, jobs[0]["Requirements"]))
            elif word != "warns":
                self.assertEqual("= " + " | ".join(job.get(word, "-") for job in jobs), rest)

    def test_cases(self):
        for text, claims in read_cases():
            with self.subTest(text):
                result = self.submit(text)
                self.check_ads(parse_ads(result.stdout), claims)
                warnings = [claim.removeprefix("warns ") for claim in claims if claim.startswith("warns ")]
                self.assertEqual(bool(result.stderr), bool(warnings), result.stderr)
                for warning in warnings:
                    self.assertIn(warning, result.stderr)
                if "CONDOR_SUBMIT" in os.environ:
                    self.check_ads(self.condor_jobs(os.environ["CONDOR_SUBMIT"], "job.sub"), claims)

    def test_what_is_not_acted_on_is_named_however_it_is_set(self):
        table = re.findall(r'"(\w+)", "(\w+)", (\w+), (\w+)\)', (SOURCE / "submit/commands.def").read_text())
        lacking = [(name, attribute, UNUSUAL.get(attribute, ASKING.get(reading, '"x=s3://y"')))
                   for name, attribute, reading, lack in table if lack != "NONE"]
        self.assertGreater(len(lacking), 80)
        for name, attribute, value in lacking:
            with self.subTest(name):
                self.assertRegex(self.submit(f"+{attribute} = {value}\nqueue").stderr, rf"\b{name}[:,]")
                ads = f'Cmd = "a"\n\nCmd = "a"\n{attribute} = {value}\n'
                self.assertIn(attribute + ":", self.haggle("submit", "-dry-run", "-", input=ads).stderr)

    def test_values_that_ask_for_nothing_are_not_named(self):
        ads = ('Cmd = "a"\nJobLeaseDuration = 2400\nCoreSize = 0\nOnExitRemove = true\nPeriodicHold = false\n'
               'PreCmd = ""\n\nCmd = "a"\nOnExitRemove = undefined\n')
        self.assertEqual(self.haggle("submit", "-dry-run", "-", input=ads).stderr, "")

    def test_the_distribution(self):
        self.assertRegex(self.column("Args", "arguments = $(OPSYSANDVER) $(OPSYSMAJORVER) $(OPSYSVER)\nqueue")[0],
                         r"^(\D+(\d+) \2 \2\d\d)?$")


if __name__ == "__main__":
    unittest.main()
