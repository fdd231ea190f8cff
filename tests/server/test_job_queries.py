"""What the server looks up or keeps count of equals what a pass over every job gives."""

import random
import re
import unittest

from pool import OTHER_USER, USER, PoolTest, ad, machine, needs_root
from wire import Refused

OWNERS = ["ana", "Ana", "bo", "cy"]
ACTIONS = "REMOVE HOLD HOLD RELEASE SUSPEND EVICT EVICT COMPLETE".split()


class JobQueries(PoolTest):
    def change(self, dice):
        def submit():
            kind = dice.choice([{}, {}, {"JobBatchName": '"b"'}, {"DAGManJobId": 2},
                                {"DAG_NodesTotal": 9, "DAG_NodesDone": 1}])
            size = dice.choice([1, 1, 2, 7, 40])
            self.submit(size, Owner=f'"{dice.choice(OWNERS)}"', TotalSubmitProcs=size, **kind)

        def act(action, **request):
            some = f"(ClusterId + ProcId) % {dice.randint(1, 5)} == 0 && ClusterId % 3 == {dice.randrange(3)}"
            self.call(act={"action": action, "selection": {"constraint": some}} | request)

        def fail():
            with self.assertRaisesRegex(Refused, "LIMIT"):
                self.submit(301, Owner='"bo"')

        def restart():
            self.kill_server()
            self.start_server()
            self.advertise(machine("a", 12))

        owner = dice.choice(OWNERS)
        dice.choices(*zip(
            (submit, 6), (lambda: act(dice.choice(ACTIONS)), 6), (self.cycle, 3), (fail, 0.5), (restart, 0.3),
            (lambda: act("EDIT", edits={"text": ad(Owner=f'"{owner}"', User=f'"{owner}@x"')}), 1)))[0]()

    def condition(self, dice, depth=2):
        if depth > 0 and dice.random() < 0.6:
            return f"({self.condition(dice, depth - 1)} {dice.choice(['&&', '||'])} {self.condition(dice, depth - 1)})"
        name, value = dice.choice([
            ("ClusterId", dice.randrange(12)), ("ProcId", dice.randrange(-1, 3)), ("JobStatus", dice.choice([1, 2, 5])),
            ("Owner", f'"{dice.choice(OWNERS)}"'), ("User", f'"{dice.choice(OWNERS)}@x"'),
            dice.choice([("ClusterId", '"1"'), ("ClusterId", 3.0), ("JobStatus", 40), ("Owner", 1), ("Absent", 1)])])
        return f" {dice.choices(['==', '=?=', '!='], [6, 2, 1])[0]} ".join(dice.sample([name, str(value)], 2))

    def table(self, *arguments):
        result = self.haggle("q", *arguments)
        return re.sub(r"-- (Schedd|Jobads): .*", "", result.stdout), result.stderr

    def ids(self, **query):
        ads = self.connect().query(source="JOBS", projection=["ClusterId", "ProcId"], **query)
        return [(job["ClusterId"], job["ProcId"]) for job in ads]

    def total(self, condition, user=None):
        reply = self.call(user, query={"source": "JOBS", "detail": "TOTALS", "selection": {"constraint": condition}})
        return sum(reply["totals"]["in_status"])

    def test_answers_equal_a_recount(self):
        dice = random.Random(1)
        self.start_server("NEGOTIATOR_CYCLE_DELAY = 100000\nJOB_RESTART_DELAY = 600\nMAX_JOBS_PER_OWNER = 300")
        self.advertise(machine("a", 12))
        self.submit(3, Owner='"cy"')
        for _ in range(2):
            self.cycle()
            self.haggle("vacate", "1.0")
        self.assertIn("1 idle job is cooling down", self.table("-totals")[0])
        for _ in range(8):
            for _ in range(10):
                self.change(dice)
            self.write("jobs.ads", self.haggle("q", "-long").stdout)
            cluster = dice.randrange(1, 12)
            for choice in ([], [cluster], [f"{cluster}.1", dice.choice(OWNERS)], [dice.choice(OWNERS)], ["ana@x"],
                           ["-constraint", self.condition(dice)], ["-hold"], ["-limit", dice.randrange(9)]):
                for view in [], ["-totals"]:
                    self.assertEqual(self.table(*choice, *view), self.table("--jobs", "jobs.ads", *choice, *view))
            for _ in range(25):
                condition, limit = self.condition(dice, 3), dice.choice([0, 0, 1, 5])
                expected = self.ids(selection={"constraint": f"ifThenElse({condition}, true, false)"})
                self.assertEqual(self.ids(selection={"constraint": condition}, limit=limit), expected[:limit or None],
                                 condition)
                self.assertEqual(self.total(condition), len(expected), condition)

    def test_a_long_answer_has_each_job_once(self):
        self.start_server()
        self.write("job.sub", "executable = /bin/true\nqueue 20000\n")
        self.haggle("submit", "job.sub")
        self.submit(2)
        self.haggle("rm", "-constraint", "ProcId % 1000 == 1")
        expected = [f"1 {proc}" for proc in range(20000) if proc % 1000 != 1] + ["2 0"]
        self.assertEqual(self.haggle("q", "-af", "ClusterId", "ProcId").stdout.splitlines(), expected)
        self.assertRegex(self.table("-constraint", "ProcId > 1")[0], r" 19979 +20000 1\.2-19999\n")
        self.assertIn("did you mean 1.19999?", self.table("1.20000")[1])

    def test_a_summary_sends_one_ad_for_a_cluster(self):
        self.start_server()
        self.submit(50)
        self.haggle("hold", "1.3")
        reply = self.call(query={"source": "JOBS", "detail": "CLUSTERS"})
        self.assertEqual(len(reply["ads"]["ads"]), 1)
        self.assertEqual(reply["tallies"], [{"ad": 0, "last_proc": 49, "in_status": [0, 49, 0, 0, 0, 1, 0, 0]}])

    @needs_root
    def test_no_detail_tells_of_another_users_environment(self):
        self.start_server()
        self.submit(3, user=USER, Environment='"SECRET=1"')
        for user, seen in (USER, 3), (OTHER_USER, 0):
            self.assertEqual(self.total('Environment == "SECRET=1"', user), seen)
            for detail in "CLUSTERS", "SIMILAR":
                reply = self.call(user, query={"source": "JOBS", "detail": detail,
                                               "selection": {"ids": [{"cluster": 1, "proc": -1}]}})
                self.assertEqual("SECRET" in str(reply), seen > 0)


if __name__ == "__main__":
    unittest.main()
