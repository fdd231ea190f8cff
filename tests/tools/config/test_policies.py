"""The named policies, by the matches that they make."""

import unittest

from harness import HaggleTest

# Name, Cpus, Memory, Mips, GPUs
MACHINES = [("gpu", 2, 64000, 9000, 1), ("quick", 6, 32000, 5000, 0), ("small", 3, 16000, 1000, 0),
            ("tight", 5, 2100, 2000, 0), ("wide", 7, 48000, 3000, 0)]


class PolicyTest(HaggleTest):
    def matches(self, slots, jobs, *policies):
        self.write("slots", slots)
        self.write("jobs", jobs)
        settings = [f"--set=use POLICY : {policy}" for policy in policies]
        result = self.haggle("negotiate", "--slots", "slots", "--jobs", "jobs", "--format", "tsv", *settings)
        return [line.split("\t") for line in result.stdout.splitlines()]

    def placed(self, *policies, rank="0"):
        slots = "".join(f'Name = "{name}"\nPartitionableSlot = true\nCpus = {cpus}\nMemory = {memory}\n'
                        f"Mips = {mips}\nGPUs = {gpus}\nTotalGPUs = {gpus}\n\n"
                        for name, cpus, memory, mips, gpus in MACHINES)
        jobs = f'Owner = "ada"\nRequestCpus = 1\nRequestMemory = 1024\nRank = {rank}\n\n' * 3
        return " ".join(match[1] for match in self.matches(slots, jobs, *policies))

    def test_each_order(self):
        self.assertEqual(self.placed("Fastest_First"), "gpu gpu quick")
        self.assertEqual(self.placed("Pack"), "gpu gpu small")
        self.assertEqual(self.placed("Spread"), "wide quick wide")
        self.assertEqual(self.placed("Best_Fit_Memory"), "tight tight small")

    def test_users_rank_comes_first(self):
        self.assertEqual(self.placed("Fastest_First", rank="-TARGET.Mips"), "small small small")

    def test_gpu_machines_last_combines(self):
        self.assertEqual(self.placed("GPU_Machines_Last"), "small small small")
        self.assertEqual(self.placed("GPU_Machines_Last", "Fastest_First"), "quick quick quick")
        self.assertEqual(self.placed("Fastest_First", "GPU_Machines_Last"), "quick quick quick")

    def test_dominant_resource_weight(self):
        """Ada holds one core with four cores' memory, so Bob gets the four free cores."""
        def slot(name, memory, more=""):
            return (f'Name = "{name}"\nPartitionableSlot = false\nCpus = 1\nMemory = {memory}\n'
                    f"SlotWeight = Cpus\n{more}\n")

        slots = slot("held", 16384, 'State = "Claimed"\nRemoteUser = "ada@site"\n')
        slots += "".join(slot(f"free{i}", 1024) for i in range(4))
        jobs = "".join(f'Owner = "{owner}"\nUser = "{owner}@site"\nRequestMemory = 512\n\n' * 4
                       for owner in ["ada", "bob"])
        self.assertIn("ada@site", [match[2] for match in self.matches(slots, jobs)])
        weighted = self.matches(slots, jobs, "Dominant_Resource_Weight")
        self.assertEqual([match[2] for match in weighted], ["bob@site"] * 4)


if __name__ == "__main__":
    unittest.main()
