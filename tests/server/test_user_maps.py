"""The maps of userMap() belong to their configuration."""

import unittest

from pool import IDLE, RUNNING, PoolTest, ad, machine

NAMES = "NEGOTIATOR_CLASSAD_USER_MAP_NAMES = m\n"
START = 'userMap("m", TARGET.Owner) =?= "yes"'


def admitting(owner):
    return f"{NAMES}CLASSAD_USER_MAPDATA_m = * {owner} yes\n"


class UserMaps(PoolTest):
    def test_each_side_of_against_has_its_own(self):
        self.write("slots.ads", machine("node", 1, Start=START))
        self.write("jobs.ads", ad(Owner='"ana"') + ad(Owner='"ben"'))
        for name, text in {"ana": admitting("ana"), "ben": admitting("ben"), "none": ""}.items():
            self.write(name, text)
        for engine in "indexed", "reference":
            for first, second, moves in ("ana", "none", 1), ("none", "ana", 1), ("ana", "ben", 2), ("ana", "ana", 0):
                shown = self.haggle("negotiate", "--slots", "slots.ads", "--jobs", "jobs.ads", "--config", first,
                                    "--against", second, "--format", "tsv", "--engine", engine).stdout
                self.assertEqual(len(shown.splitlines()), moves, (engine, first, second))

    def test_text_from_a_map_can_be_evaluated(self):
        self.write("slots.ads", machine("node", 2, Start='eval(userMap("m", "rule", "", "false"))'))
        self.write("jobs.ads", ad(Owner='"ana"', Wanted=False) + ad(Owner='"ana"', Wanted=True))
        self.write("config", f"{NAMES}CLASSAD_USER_MAPDATA_m = * rule TARGET.Wanted\n")
        for engine in "indexed", "reference":
            shown = self.haggle("negotiate", "--slots", "slots.ads", "--jobs", "jobs.ads", "--config", "config",
                                "--format", "tsv", "--engine", engine).stdout
            self.assertEqual(len(shown.splitlines()), 1, engine)

    def test_only_an_accepted_reconfig_changes_them(self):
        self.start_server(admitting("ana"))
        self.advertise(machine("node", Start=START))
        for fault in "PRIORITY_HALFLIFE = soon", f"{NAMES[:-1]}, bad\nCLASSAD_USER_MAPDATA_bad = * /(/ x":
            self.write("config", admitting("ben") + fault)
            self.haggle("reconfig", status=1)
        self.submit(Owner='"ana"')
        self.submit(Owner='"ben"')
        self.cycle()
        self.assertEqual(self.statuses(), [RUNNING, IDLE])
        self.write("config", "")
        self.haggle("reconfig")
        self.submit(Owner='"ana"')
        self.cycle()
        self.assertEqual(self.statuses(), [RUNNING, IDLE, IDLE])
        self.write("config", admitting("ben"))
        self.haggle("reconfig")
        self.cycle()
        self.assertEqual(self.statuses(), [RUNNING, RUNNING, IDLE])

    def test_commands_see_the_maps_that_the_server_read(self):
        self.write("map", '# who may\n* /^a(n)a$/ yes\n')
        self.start_server(f"{NAMES}CLASSAD_USER_MAPFILE_m = map\n")
        self.write("map", "* ben yes\n")
        self.advertise(machine("node", 1, Start=START))
        self.submit(2, Owner='"ana"')
        self.submit(Owner='"ben"')
        self.cycle()
        self.assertNotIn("never", self.haggle("why", "1.1").stdout)
        self.assertIn("never", self.haggle("why", "2.0").stdout)
        self.haggle("rm", "-constraint", 'userMap("m", Owner) =?= "yes"')
        self.assertEqual(self.query("JOBS", "Owner"), ["ben"])


if __name__ == "__main__":
    unittest.main()
