"""A worker finds its GPUs. A stand-in for NVIDIA's library answers from lists; no real GPU is used."""

import subprocess
import unittest

from harness import SOURCE
from test_worker import GATED, WorkerTest

# Model-written.
MIXED = """GPU-0a1b2c3d-1111-2222-3333-444455556666, 24564, 8.9, NVIDIA GeForce RTX 4090
GPU-9f8e7d6c-1111-2222-3333-444455556666, 81920, 8.0, NVIDIA A100 80GB PCIe
"""
LOST = "GPU-deadbeef-1111-2222-3333-444455556666, 0, 0.0, lost\n"
# The models, and the starts of the UUIDs, of two real machines: nvidiaDGX2 and power8gpudistances, among the
# topologies that the hwloc project recorded. Memory and capability are those of the model.
RECORDED = {
    "32768, 7.0, Tesla V100-SXM3-32GB-H": "d3977428 5bfda7ef 22344fb6 76965b61 d256cac8 3ab2e4c8 38843a43 7b229693 "
                                          "27ce06e8 2273aee2 c6564b02 ac01cf74 ac1a8e86 117d7ff7 a0d678a2 bb4648d3",
    "16384, 6.0, Tesla P100-SXM2-16GB": "77bf6b9a 00fc8f7f ea919830 93f5db36",
}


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

    def test_recorded_machines_give_each_gpu_to_one_job(self):
        self.start_server()
        for model, starts in RECORDED.items():
            ids = [f"GPU-{start}" for start in starts.split()]
            self.write("gpus", "".join(f"{each}-0000-0000-0000-000000000000, {model}\n" for each in ids))
            worker = self.start_worker("NUM_CPUS=48")
            self.submit(GATED, "request_gpus = 2", count=len(ids) // 2 + 1)
            self.wait_until(lambda: sorted(self.statuses()), [1] + [2] * (len(ids) // 2))
            given = ",".join(filter(None, self.query("JOBS", "AssignedGPUs")))
            self.assertCountEqual(given.split(","), ids)
            self.haggle("rm", "-all")
            self.wait_until(self.statuses, [])
            self.stop_server(worker)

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

    def test_waiting_gpus_are_demand(self):
        self.start_server("GROUP_NAMES = lab\nGROUP_QUOTA_DYNAMIC_lab = 0.5")
        self.start_worker("NUM_CPUS=16")
        self.submit(GATED, "request_gpus = 1\naccounting_group = lab", count=2)
        self.process_of("1.0")
        self.assertIn("lab 15 16", self.haggle("quota", "-af", "Name", "SubtreeQuota", "Demand").stdout)


if __name__ == "__main__":
    unittest.main()
