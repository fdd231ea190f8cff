"""Jobs that would give a wrong result in a Haggle pool, or never start."""

import unittest

from pool import PoolTest

REFUSED = [
    "universe = grid",
    "universe = java",
    "container_image = docker://debian",
    "DockerImage = debian",
    '+SingularityImage = "/cvmfs/image"',
    "transfer_input_files = https://example.org/data",
    'transfer_output_remaps = "a = s3://bucket/a"',
    "output_destination = osdf:///results",
    "public_input_files = data",
    "checkpoint_exit_code = 85",
    "cron_minute = 0",
    '+PreCmd = "setup.sh"',
    "encrypt_execute_directory = true",
    "remote_initialdir = /elsewhere",
    "noop_job = true",
    "output = osdf:///results/out",
    "stdin = osdf:///data",
    "stdout = osdf:///results/out",
    "stderr = osdf:///results/err",
    "TransferInputFiles = osdf:///data",
    "transfer_output_files = s3://bucket/a",
    "output_directory = s3://bucket",
    "output_destination = /results",
    "container_image = osdf:///image.sif",
    "executable = https://example.org/run",
    "executable = https://example.org/run\ntransfer_executable = false",
]


def description(command):
    return f"executable = /bin/true\n\n{command}\nrequest_memory = 1\nqueue 2\n"


class Refusals(PoolTest):
    def test_the_line_at_fault_is_named_and_nothing_queued(self):
        self.start_server()
        for command in REFUSED:
            with self.subTest(command):
                self.write("job.sub", description(command))
                name = command.split()[0].replace("+", "MY.")
                self.assertIn(f"job.sub:3: {name}: ", self.haggle("submit", "job.sub", status=1).stderr)
                printed = self.haggle("submit", "-dry-run", "job.sub")
                self.assertIn("ProcId = 1", printed.stdout)
                self.assertIn("warning: ", printed.stderr)
        self.assertEqual(self.statuses(), [])

    def test_a_later_definition_is_not_blamed(self):
        self.start_server()
        for values, line in (("s3://a", "job.sub"), 2), (("job.sub", "s3://a"), 4):
            self.write("job.sub", "executable = /bin/true\n" + "".join(
                f"transfer_input_files = {value}\nqueue\n" for value in (*values, "job.sub")))
            self.assertIn(f"job.sub:{line}: transfer_input_files: ", self.haggle("submit", "job.sub", status=1).stderr)
        self.assertEqual(self.statuses(), [])

    def test_a_destination_that_is_a_folder(self):
        self.start_server()
        self.assertIn("use output_directory",
                      self.haggle("submit", "-", input=description("output_destination = /a"), status=1).stderr)

    def test_later_sizes_that_cannot_be_read_are_an_error(self):
        for sizes in "lots", "4 gigs", "-1", "2GB,", "RequestMemory * 2, 8GB", '"2GB"':
            self.write("job.sub", description(f"retry_request_memory = {sizes}"))
            self.assertIn("job.sub:3: retry_request_memory: expected",
                          self.haggle("submit", "-dry-run", "job.sub", status=1).stderr)

    def test_the_ad_at_fault_is_named(self):
        self.start_server()
        self.write("jobs.ads", 'Cmd = "a"\n\nCmd = "b"\nContainerImage = "x"\n')
        self.assertIn("jobs.ads:3: ContainerImage: ", self.haggle("submit", "jobs.ads", status=1).stderr)
        self.assertEqual(self.statuses(), [])

    def test_a_pool_with_its_own_executor_takes_them(self):
        self.start_server("SUBMIT_UNSUPPORTED_JOBS = true")
        for command in REFUSED:
            self.assertIn("warning: ", self.haggle("submit", "-", input=description(command)).stderr)
        self.assertEqual(len(self.statuses()), 2 * len(REFUSED))

    def test_remaps_that_cannot_be_read_are_an_error(self):
        self.write("job.sub", description('transfer_output_remaps = "a = b; c"'))
        self.assertIn("job.sub:3: transfer_output_remaps: expected",
                      self.haggle("submit", "-dry-run", "job.sub", status=1).stderr)


if __name__ == "__main__":
    unittest.main()
