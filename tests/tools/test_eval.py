"""haggle eval."""

import os
import pty
import re
import unittest

from harness import SOURCE, HaggleTest


class Eval(HaggleTest):
    def value(self, *arguments, **options):
        return self.haggle("eval", *arguments, **options).stdout.removesuffix("\n")

    def complaint(self, *arguments, status=1):
        result = self.haggle("eval", *arguments, status=status)
        self.assertEqual(result.stdout, "")
        return result.stderr

    def test_formats(self):
        self.assertEqual(self.value("{2.5, a =?= 1}"), "{ 2.5,a =?= 1 }")
        self.assertEqual(self.value("--format", "new", "{2.5, a =?= 1}"), "{ 2.500000000000000E+00,a is 1 }")
        self.assertEqual(self.value("--format", "raw", '"a b"'), "a b")
        self.assertEqual(self.value("--", "-x ?: 3"), "-3")
        self.assertEqual(self.value("1 / 0"), "error")

    def test_control_characters_stay_text(self):
        self.assertNotIn("\x1b", self.value("--format", "raw", r'"\033[2J"'))

    def test_ads_as_text_or_in_any_file(self):
        for slot in ["Memory = 8\n", "\ufeffmemory=8\r\n\r\n", "[ Memory = 8 ]", '[{"Memory": 8}]']:
            for argument in (slot, self.write("slot=1.ad", slot)):
                self.assertEqual(self.value("--my", "[ Want = 3 ]", "-target", argument, "Memory - Want"), "5")
        self.assertEqual(self.value("--my", "-", "MY.a", input="a = 1"), "1")
        self.assertEqual(self.value("--my", "[]", "--target", "[ ]", "size(TARGET)"), "0")

    def test_now_fixes_the_clock_and_the_seed(self):
        self.assertEqual(self.value("--now", 5, "time() + CurrentTime"), "10")
        self.assertEqual(self.value("--now", 5, "random()"), self.value("--now", 5, "random()"))

    def test_user_maps_come_from_the_configuration(self):
        config = self.write("config", "NEGOTIATOR_CLASSAD_USER_MAP_NAMES = g\nCLASSAD_USER_MAPDATA_g = * ana art\n")
        self.assertEqual(self.value("--config", config, 'userMap("g", "ana")'), '"art"')

    def test_bad_input_is_placed(self):
        self.assertIn("expression:1:5: syntax error: unexpected '*'", self.complaint("1 + * 2"))
        self.assertIn("--my:1:7: syntax error", self.complaint("--my", "[ a = ) ]", "a"))
        self.assertIn("missing.ad", self.complaint("--my", "missing.ad", "a"))
        self.assertIn("two.ads:3: a second ad", self.complaint("--my", self.write("two.ads", "a = 1\n\na = 2\n"), "a"))
        self.assertIn("no ad", self.complaint("--my", self.write("empty.ads", "\n"), "a"))
        self.assertIn("quotes", self.complaint("1", "+", "2", status=2))
        self.assertIn("raw", self.complaint("--format", "xml", "1", status=2))

    def test_giving_up_is_explained(self):
        result = self.haggle("eval", "--my", "[ a = b; b = a ]", "a")
        self.assertEqual(result.stdout, "error\n")
        self.assertIn("cycle", result.stderr)

    def test_lines(self):
        lines = "\ufeff# note\r\na = b + 1\r\n\r\nTARGET.b=2\r\na\r\na == 3\r\n c = )\r\nmy.b = 9\na =!= 10"
        result = self.haggle("eval", input=lines, status=1)
        self.assertEqual(result.stdout, "3\ntrue\nfalse\n")
        self.assertIn("standard input:7:6: syntax error", result.stderr)

    def test_input_that_cannot_be_read_is_an_error(self):
        self.assertIn("longer than 64 MiB", self.haggle("eval", input="1" * (65 << 20), status=1).stderr)
        for path, cause in ("/dev/zero", "NUL byte"), (self.folder, "standard input: Is a directory"):
            descriptor = os.open(path, os.O_RDONLY)
            self.addCleanup(os.close, descriptor)
            self.assertIn(cause, self.haggle("eval", stdin=descriptor, status=1).stderr)

    def test_prompt_at_a_terminal(self):
        keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, keyboard)
        self.addCleanup(os.close, terminal)
        os.write(keyboard, b"1 +\n1 + 1\n\x04")
        self.assertEqual(self.value(stdin=terminal), "> > 2\n> ")

    def test_the_manual_is_right(self):
        examples = re.findall(r"(?m)^(\S.*?) +// (.+)$", (SOURCE / "docs" / "ads.md").read_text())
        self.assertGreater(len(examples), 10)
        answers = self.value(input="\n".join(expr for expr, _ in examples)).split("\n")
        self.assertEqual(answers, [answer for _, answer in examples])


if __name__ == "__main__":
    unittest.main()
