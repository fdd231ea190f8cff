"""A worker finds its GPUs. A stand-in for NVIDIA's library answers from model-written lists; no real GPU is used."""

import subprocess
import unittest

from harness import SOURCE
from test_worker import GATED, WorkerTest

MIXED = """GPU-0a1b2c3d-1111-2222-3333-444455556666, 24564, 8.9, NVIDIA GeForce RTX 4090
GPU-9f8e7d6c-1111-2222-3333-444455556666, 81920, 8.0, NVIDIA A100 80GB PCIe
"""
LOST = "GPU-deadbeef-1111-2222-3333-444455556666, 0, 0.0, lost\n"


class Gpus(WorkerTest):
    def setUp(self):
        super().setUp()
        subprocess.run(["cc", "-shared", "-fPIC", "-o", self.folder / "libnvidia-ml.so.1",
                        SOURCE / "tests/worker/nvml-stand-in.c"], check=True)
        self.environment.pop("CUDA_VISIBLE_DEVICES", None)
        self.environment |= {"LD_LIBRARY_PATH": str(self.folder), "NVML_GPUS": str(self.write("gpus", MIXED))}

    def offered(self):
        return self.query("ADVERTISED", "AssignedGPUs")

    def test_a_job_gets_a_gpu_by_its_properties(self):
        self.start_pool()
        for wish in "gpus_minimum_memory = 40GB", "gpus_minimum_capability = 8.9\ngpus_minimum_runtime = 12.4":
            self.submit("echo $CUDA_DEVICE_ORDER $CUDA_VISIBLE_DEVICES", f"request_gpus = 1\n{wish}")
        self.submit('echo "[$CUDA_VISIBLE_DEVICES]"')
        self.assertEqual([self.text_of(f"out.{cluster}.0") for cluster in (1, 2, 3)],
                         ["PCI_BUS_ID GPU-9f8e7d6c", "PCI_BUS_ID GPU-0a1b2c3d", "[]"])

    def test_the_workers_environment_chooses_among_them(self):
        self.start_server()
        for visible, expected in ("1", "GPU-9f8e7d6c"), ("GPU-0a1b,7", "GPU-0a1b2c3d"), ("", None):
            self.environment["CUDA_VISIBLE_DEVICES"] = visible
            worker = self.start_worker()
            self.assertEqual(self.offered(), [expected])
            self.stop_server(worker)

    def test_the_knob_replaces_what_is_found(self):
        self.start_pool("MACHINE_RESOURCE_GPUs=0")
        self.assertEqual(self.query("ADVERTISED", "GPUs", "AssignedGPUs"), [(0, None)])
        self.submit("echo ${CUDA_VISIBLE_DEVICES-all}")
        self.assertEqual(self.text_of("out.1.0"), "all")

    def test_a_worker_that_may_use_none_hides_them_from_jobs(self):
        self.environment["CUDA_VISIBLE_DEVICES"] = ""
        self.start_pool()
        self.submit('echo "[${CUDA_VISIBLE_DEVICES-all}]"', "environment = CUDA_VISIBLE_DEVICES=0")
        self.assertEqual(self.text_of("out.1.0"), "[]")

    def test_properties_add_to_what_is_found(self):
        self.start_pool("GPU_PROPERTIES_GPU_0a1b2c3d=[GlobalMemoryMb = 20000]")
        gpu = "GPUs_GPU_0a1b2c3d"
        self.assertEqual(self.shown("status", "-af", f"{gpu}.GlobalMemoryMb", f"{gpu}.DeviceName"),
                         ["20000 NVIDIA GeForce RTX 4090"])

    def test_a_gpu_that_does_not_answer_is_left_out(self):
        self.write("gpus", LOST + MIXED)
        self.start_pool()
        self.assertEqual(self.offered(), ["GPU-0a1b2c3d,GPU-9f8e7d6c"])
        self.assertIn("not offering GPU 0", self.log.read_text())

    def test_a_driver_that_is_not_loaded_gives_none(self):
        del self.environment["NVML_GPUS"]
        self.start_pool()
        self.assertEqual(self.offered(), [None])
        self.assertIn("offering no GPU", self.log.read_text())

    def hold_one_gpu_and_one_core(self, config=""):
        self.start_server(config)
        self.start_worker("NUM_CPUS=16")
        self.submit(GATED, "request_gpus = 1\naccounting_group_user = gpu")
        self.submit(GATED, "accounting_group_user = cpu")
        self.process_of("1.0"), self.process_of("2.0")
        return {name.partition("@")[0]: used for name, used in self.query("ACCOUNTS", "Name", "WeightedResourcesUsed")
                if "@" in name}

    def test_a_gpu_counts_for_its_share_of_the_cores(self):
        self.assertEqual(self.hold_one_gpu_and_one_core(), {"gpu": 8, "cpu": 1})
        heading, row = [line.split() for line in self.shown("status", "-compact") if line][:2]
        self.assertEqual((heading[-1], row[-1]), ("FreGpu", "1"))

    def test_a_pools_own_weight_stands(self):
        self.assertEqual(self.hold_one_gpu_and_one_core("SLOT_WEIGHT = Cpus"), {"gpu": 1, "cpu": 1})

    def test_a_quota_holds_in_that_weight(self):
        self.start_server("GROUP_NAMES = lab\nGROUP_QUOTA_lab = 12")
        self.start_worker("NUM_CPUS=16")
        self.submit(GATED, "request_gpus = 1\naccounting_group = lab", count=2)
        self.cycle()
        self.assertEqual(self.statuses(), [2, 1])


if __name__ == "__main__":
    unittest.main()
