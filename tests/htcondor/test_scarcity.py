"""`haggle htcondor` learns which machines are scarce from the schedds' requests, and keeps that with its accounts."""

import unittest

from mock_pool import ANN, NegotiatorTest, request


class Scarcity(NegotiatorTest):
    def test_what_was_learned_survives_a_restart(self):
        self.configure("use POLICY : Scarce_Last")
        for name, site in ("a1", "east"), ("a2", "east"), ("b", "west"):
            self.add_slot(name, Site=f'"{site}"')
        picky = self.add_schedd({ANN: [request(1, Requirements='TARGET.Site == "east" && Site != "hunter2"')]})
        self.start()
        self.assertEqual(self.matches(picky, 1)[0][1], "a1#0#SECRET")
        self.assertEqual(self.stop(), 0)
        self.assertNotIn("hunter2", (self.folder / "Accountant.log").read_text())

        self.collector.schedds.clear()
        flexible = self.add_schedd({ANN: [request(2)]})
        self.start()
        self.assertEqual(self.matches(flexible, 1)[0][1], "b#0#SECRET")


if __name__ == "__main__":
    unittest.main()
