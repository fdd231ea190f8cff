"""In the live pool and the simulator, a job runs only where the resources that it requests are."""

import sqlite3
import unittest
from contextlib import closing

from pool import IDLE, RUNNING, PoolTest, machine
from scenario import SimulationTest, job, stream

OWN = {"Requirements": 'TARGET.Name != "other" || true'}


def slots(**resources):
    """A partitionable and a static one, which say nothing of what they lack."""
    usual = {"MyType": '"Machine"', "Requirements": True} | resources
    return machine("cut", **usual) + machine("whole", PartitionableSlot=False, **usual)


class Live(PoolTest):
    def setUp(self):
        super().setUp()
        self.start_server()

    def test_a_job_waits_for_a_slot_that_has_them(self):
        self.advertise(slots())
        for request in ({"RequestGPUs": 1}, {"RequestFpgas": "RequestCpus"}):
            self.submit(**request, **OWN)
        self.cycle()
        self.assertEqual(self.statuses(), [IDLE, IDLE])
        self.assertIn("GPUs", self.haggle("why", "1.0").stdout)
        self.advertise(machine("rich", GPUs=1, Fpgas=1, MachineResources='"Cpus GPUs Fpgas"'))
        self.cycle()
        self.assertEqual(self.statuses(), [RUNNING, RUNNING])

    def test_a_request_for_none_is_no_bar(self):
        self.advertise(slots())
        for request in (0, "undefined", "TARGET.GPUs"):
            self.submit(RequestGPUs=request, RequestLabel='"text"', **OWN)
        self.cycle()
        self.assertEqual(self.statuses(), [RUNNING] * 3)

    def test_no_edit_takes_the_clause_away(self):
        self.submit(**OWN)
        for edit in (("RequestGPUs", "1"), ("Requirements", "true"), ("Note", "1")):
            self.haggle("qedit", "1.0", *edit)
        self.assertEqual(self.haggle("q", "-long").stdout.count("TARGET.GPUs"), 1)
        self.advertise(slots())
        self.assertEqual(self.cycle(), 0)

    def test_a_stored_job_that_lacks_the_clause_gets_it(self):
        self.submit(WantingGPUs=1, **OWN)
        self.stop_server()
        with closing(sqlite3.connect(self.home / "state.db")) as database, database:
            database.create_function("rename", 1, lambda stored: stored.replace(b"WantingGPUs", b"RequestGPUs"))
            for table in ("jobs", "bases"):
                database.execute(f"UPDATE {table} SET ad = rename(ad)")
        self.start_server()
        self.advertise(slots())
        self.assertEqual((self.cycle(), self.query("JOBS", "RequestGPUs")), (0, [1]))


class Simulated(SimulationTest):
    def test_streams_and_traces(self):
        for jobs in (stream("ana", Count=1, RunTime=60, RequestGPUs=1, **OWN),
                     job(1, "ana", 0, 60, RequestGPUs=1, **OWN)):
            self.assertEqual(self.starts([slots(), jobs]), [])
            self.assertEqual(len(self.starts([slots(GPUs=1), jobs])), 1)


if __name__ == "__main__":
    unittest.main()
