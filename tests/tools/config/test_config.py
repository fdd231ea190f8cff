"""Where a configuration comes from, and `haggle config`."""

import json
import re
import unittest

from harness import SHARED, SOURCE, HaggleTest, needs_shared


class ConfigTest(HaggleTest):
    def values(self, text, *arguments, **options):
        self.write("main", text)
        return self.haggle("config", "--config", "main", "--value", *arguments, **options).stdout.splitlines()

    def test_shows_value_and_origin(self):
        self.write("main", "# site\nPRIORITY_HALFLIFE = 6 * \\\n  $(HOUR)\n")
        result = self.haggle("config", "-config", "main", "PRIORITY_HALFLIFE", "DEFAULT_PRIO_FACTOR")
        self.assertEqual(result.stdout, "PRIORITY_HALFLIFE = 6 * 3600\n # at: main:2\n # raw: 6 * $(HOUR)\n"
                                        "DEFAULT_PRIO_FACTOR = 1000\n # at: default\n")
        self.assertEqual(json.loads(self.haggle("config", "-config", "main", "-json").stdout), [
            {"knob": "PRIORITY_HALFLIFE", "value": "6 * 3600", "raw": "6 * $(HOUR)", "file": "main", "line": 2}])

    def test_undefined_name_fails_with_a_hint(self):
        result = self.haggle("config", "--value", "PRIORITY_HALFLIVE", "PRIORITY_HALFLIFE", status=1)
        self.assertEqual(result.stdout, "86400\n")
        self.assertIn("did you mean PRIORITY_HALFLIFE?", result.stderr)

    def test_order_of_sources(self):
        for name in ["d/20-b", "d/10-a", "d/30-c.rpmsave", "d/.hidden", "included", "local", "second"]:
            self.write(name, f"A = $(A) {name}\n")
        self.write("local", "A = $(A) local\nLOCAL_CONFIG_FILE = $(LOCAL_CONFIG_FILE) second\n")
        main = "LOCAL_CONFIG_FILE = local\nLOCAL_CONFIG_DIR = d\nA = main\ninclude : included\n"
        self.environment["_condor_A"] = "$(A) environment"
        self.assertEqual(self.values(main, "A", "--set", "A=$(A) set", "--set", "a = $(A) last"),
                         ["main included d/10-a d/20-b local second environment set last"])

    def test_local_name(self):
        text = "A = 1\nB = 1\nC = 1\nNEGOTIATOR.A = 2\nNEGOTIATOR.B = 2\nsecond.B = 3\nNEGOTIATOR.SECOND.C = 4\n"
        self.assertEqual(self.values(text, "A", "B", "C"), ["2", "2", "1"])
        self.assertEqual(self.values(text, "A", "B", "C", "--local-name", "second"), ["2", "3", "1"])

    def test_set_wins_over_prefixed_knobs(self):
        text = "NEGOTIATOR.A = 2\nsecond.B = 3\n"
        self.assertEqual(self.values(text, "A", "B", "--local-name", "second", "--set", "A=$(A)0", "--set", "B=5"),
                         ["20", "5"])

    def test_commands_run_only_when_asked(self):
        self.write("script", "touch ran\necho A = 1\n")
        for text in ["include command : sh script", "include : sh script |", "LOCAL_CONFIG_FILE = sh script |"]:
            with self.subTest(text):
                self.write("main", text)
                result = self.haggle("config", "--config", "main", "A", status=1)
                self.assertRegex(result.stderr, "main:1: did not run .* --run-config-commands")
                self.assertFalse((self.folder / "ran").exists())
                self.assertEqual(self.values(text, "A", "--run-config-commands"), ["1"])
                (self.folder / "ran").unlink()

    def test_missing_local_file(self):
        self.write("main", "LOCAL_CONFIG_FILE = absent\n")
        self.assertIn("main:1: passed over", self.haggle("config", "--config", "main").stderr)
        self.write("main", "LOCAL_CONFIG_FILE = absent\nREQUIRE_LOCAL_CONFIG_FILE = true\n")
        self.assertIn("main:1: absent: No such file", self.haggle("config", "--config", "main", status=1).stderr)

    def test_bad_sources(self):
        for text, complaint in [("include : main", "includes nest more than 32 deep"),
                                (b"A = \0", "main: is not a text file")]:
            self.write("main", text)
            self.assertIn(complaint, self.haggle("config", "--config", "main", status=1).stderr)
        self.assertIn("no such template", self.haggle("config", "--set", "use POLICY:Fastest", status=1).stderr)

    def test_utf16(self):
        self.assertEqual(self.values("A = é\r\n".encode("utf-16"), "A"), ["é"])

    def test_user_maps(self):
        self.write("teams", "* ada physics\n")
        text = ("NEGOTIATOR_CLASSAD_USER_MAP_NAMES = Team, Site\nCLASSAD_USER_MAPFILE_Team = teams\n"
                "CLASSAD_USER_MAPDATA_Site @=end\n* bob south\n* ada north\n@end\n"
                'A = $EVAL(userMap("Team", "ada")) $EVAL(userMap("Site", "ada"))\n')
        self.assertEqual(self.values(text, "A"), ["physics north"])

    def test_documented_knobs_and_policies_exist(self):
        def knobs(text):
            return set(re.findall(r"^\| `(.*?)`", text, re.MULTILINE))

        documented = knobs((SOURCE / "docs/knobs.md").read_text())
        self.assertIn("GROUP_NAMES", documented)
        self.assertEqual(documented - knobs(self.haggle("config", "--knobs").stdout), set())
        policies = re.findall(r"^use POLICY : (\w+)", self.haggle("config", "--policies").stdout, re.MULTILINE)
        self.assertEqual(policies, re.findall(r"^\| `(\w+)", (SOURCE / "docs/ranks.md").read_text(), re.MULTILINE)[1:])

    @needs_shared
    def test_real_files_load_without_errors(self):
        for path in (SHARED / "real/config").iterdir():
            with self.subTest(path.name):
                self.assertTrue(json.loads(self.haggle("config", "--config", path, "-json").stdout))


if __name__ == "__main__":
    unittest.main()
