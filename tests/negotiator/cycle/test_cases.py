"""Both engines on the pools of cases/, which its README describes, and on real sites' ads."""

import json
import unittest

import case_file
from harness import SHARED, SOURCE, HaggleTest, needs_shared

CASES = SOURCE / "tests/negotiator/cycle/cases"
ENGINES = ("indexed", "reference")


def options_for(folder):
    return ["--slots", folder / "slots.ads", "--jobs", folder / "jobs.ads", "--userprio", folder / "userprio.ads",
            "--config", folder / "config"]


class Cases(HaggleTest):
    def test_htcondors_matches(self):
        self.check_cases("same")

    def test_deliberate_differences(self):
        self.check_cases("different")

    def test_matches_recorded_by_the_agreement_test(self):
        self.check_cases("recorded")

    def check_cases(self, kind):
        paths = sorted((CASES / kind).glob("*.case"))
        self.assertTrue(paths)
        for path in paths:
            case = case_file.read(path)
            case_file.unpack(case, self.folder)
            options = options_for(self.folder) + (["--now", case["now"].strip()] if "now" in case else [])
            answers = [title for title in case if title.startswith("expected")]
            self.assertTrue(answers, path)
            for title in answers:
                for engine in ENGINES:
                    with self.subTest(case=path.name, answer=title, engine=engine):
                        result = self.haggle("negotiate", *options, *title.split()[1:], "--format", "tsv",
                                             "--engine", engine)
                        self.assertEqual(result.stdout, case[title])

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
