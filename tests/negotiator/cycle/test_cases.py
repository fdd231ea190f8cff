"""Both engines on the model-written and generated pools of cases.tar.xz, and on real sites' ads.

A case is a folder of inputs with expected.tsv. The answers under same/ are HTCondor's. Those under different/
meet a deliberate difference, and htcondor.tsv there is what HTCondor does. The cases under recorded/ come from
tests/htcondor/test_agreement.py, with the answers of HTCondor 23.9 (25.14 gives the same).
"""

import json
import tarfile
import unittest

from harness import SHARED, SOURCE, HaggleTest, needs_shared

ENGINES = ("indexed", "reference")
FILES = {"--slots": "slots.ads", "--jobs": "jobs.ads", "--userprio": "userprio.ads", "--config": "config"}


def options_for(case):
    options = [word for option, name in FILES.items() if (case / name).exists() for word in (option, case / name)]
    return options + (["--now", (case / "now").read_text().strip()] if (case / "now").exists() else [])


class Cases(HaggleTest):
    def test_expected_matches(self):
        with tarfile.open(SOURCE / "tests/negotiator/cycle/cases.tar.xz") as archive:
            for member in archive:
                if member.isfile():
                    self.write(member.name, archive.extractfile(member).read())
        self.assertEqual(len(list(self.folder.glob("*/*/expected.tsv"))), 166)
        self.check_answers(self.folder, "*/*/expected*.tsv")

    def test_matches_recorded_from_htcondor(self):
        self.check_answers(SOURCE / "tests/negotiator/cycle/recorded", "*/expected*.tsv")

    def check_answers(self, folder, pattern):
        answers = sorted(folder.glob(pattern))
        self.assertGreater(len(answers), 5)
        for answer in answers:
            options = options_for(answer.parent) + (["--whole-slots"] if "whole" in answer.name else [])
            for engine in ENGINES:
                with self.subTest(answer=str(answer.relative_to(folder)), engine=engine):
                    result = self.haggle("negotiate", *options, "--format", "tsv", "--engine", engine)
                    self.assertEqual(result.stdout, answer.read_text())

    def agreed(self, *options):
        outputs = [self.haggle("negotiate", *options, "--format=json", "--engine", each).stdout for each in ENGINES]
        self.assertEqual(*outputs)
        return json.loads(outputs[0])

    def test_the_example_shows_matches_and_each_common_reason(self):
        result = self.agreed(*options_for(SOURCE / "examples"), "--now", 1800000000)
        self.assertGreater(len(result["matches"]), 10)
        self.assertLessEqual({"no-slot", "no-machine", "ceiling", "group-cap", "concurrency-limit"},
                             {job["reason"] for job in result["unmatched"]})

    @needs_shared
    def test_real_slots(self):
        jobs = self.write("jobs.ads", 'Owner = "ana"\nProjectName = "test"\n\n' * 20)
        for slots in sorted((SHARED / "real/slots").iterdir()):
            with self.subTest(slots=slots.name):
                result = self.agreed("--slots", slots, "--jobs", jobs, "--now", 1780000000)
                self.assertGreater(result["pool_size"], 0)
                self.assertEqual(len(result["matches"]) + len(result["unmatched"]), 20)

    @needs_shared
    def test_a_real_pool_in_every_format(self):
        pool = SHARED / "real/one-pool"
        results = [self.agreed("--slots", pool / slots, "--jobs", pool / "jobs.ads", "--userprio", pool / accounts,
                               "--now", 1798790543)
                   for slots, accounts in [("slots.ads", "userprio.ads"), ("slots.json", "userprio-flat.ads"),
                                           ("slots.xml", "userprio.ads"), ("slots.new", "userprio.ads")]]
        self.assertEqual({each["name"]: each["priority"] for each in results[0]["submitters"]},
                         {"group_physics.bob@example.org": 501.323})
        for result in results[1:]:
            self.assertEqual(result, results[0])


if __name__ == "__main__":
    unittest.main()
