"""-print-format. With HAGGLE_PEER, HTCondor's condor_q must print the same tables."""

import os
import subprocess
import unittest

from harness import SOURCE, HaggleTest

JOBS = SOURCE / "examples/jobs.ads"
TWO_JOBS = "\nWHERE ProcId == 1 && ClusterId < 103\n"
TABLES = {
    '# ids\nSELECT NOTITLE\nClusterId AS " ID" NOSUFFIX WIDTH 5\nProcId AS " " NOPREFIX PRINTF ".%-3d"\nOwner':
        " ID       Owner\n  101.1   ana  \n  102.1   ana  \n",
    "SELECT BARE\nOwner WIDTH 4\nOwner WIDTH -4\nOwner WIDTH 2\nRequestCpus * 2 AS N":
        " ana ana  an 8\n ana ana  an 4\n",
    "SELECT BARE\nNope WIDTH 6 PRINTF %d OR ?\nNope WIDTH 6 PRINTF %d OR ??": "     ? [????]\n" * 2,
    "SELECT BARE\nRequestMemory WIDTH 8 PRINTAS READABLE_MB\nRequestMemory WIDTH 12 PRINTAS TIME":
        "  8.0 GB   0+02:16:32\n 16.0 GB   0+04:33:04\n",
    "SELECT BARE LABEL\nOwner\nProcId AS P": "Owner = ana P = 1\n" * 2,
    'SELECT BARE FIELDPREFIX "<" FIELDSUFFIX ">" RECORDPREFIX "[" RECORDSUFFIX "]\\n"\nOwner AS O\nProcId AS P':
        "[ana><1]\n" * 2,
    "SELECT BARE\nClusterId AS C\nGROUP BY RequestMemory DESCENDING": "102\n101\n",
    "SELECT \\\n BARE\nRequestCpus * \\\n 2 \\\n AS N": "8\n4\n",
}


class PrintFormat(HaggleTest):
    def table(self, text, status=0):
        return self.haggle("q", "-jobads", JOBS, "-pr", self.write("table.cpf", text), status=status)

    def test_tables(self):
        for text, expected in TABLES.items():
            with self.subTest(text):
                self.assertEqual(self.table(text + TWO_JOBS).stdout, expected)

    @unittest.skipUnless("HAGGLE_PEER" in os.environ, "no HTCondor")
    def test_htcondor_prints_the_same(self):
        for text, expected in TABLES.items():
            line = [f"{os.environ['HAGGLE_PEER']}/bin/condor_q", "-jobads", JOBS,
                    "-pr", self.write("table.cpf", text + TWO_JOBS)]
            with self.subTest(text):
                shown = subprocess.check_output(line, text=True, env=os.environ | {"CONDOR_CONFIG": "/dev/null"})
                self.assertEqual(shown, expected)

    def test_files_as_editors_save_them(self):
        for encoding, end in ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r"):
            text = ("SELECT BARE\nOwner \\\n AS\xa0O" + TWO_JOBS).replace("\n", end)
            (self.folder / "saved.cpf").write_bytes(text.encode(encoding))
            self.assertEqual(self.haggle("q", "-jobads", JOBS, "-pr", "saved.cpf").stdout, "ana\n" * 2)

    def test_title_and_summary(self):
        self.assertRegex(self.table("SELECT\nOwner\nWHERE ProcId == 1\nAND ClusterId < 103\nSUMMARY STANDARD").stdout,
                         r"^\n\n-- Jobads: .*\nOwner\nana  \nana  \n\nTotal for query: 2 jobs;")
        slots = self.haggle("status", "-ads", SOURCE / "examples/slots.ads",
                            "-pr", self.write("slots.cpf", "SELECT\nName\nSUMMARY STANDARD"))
        self.assertRegex(slots.stdout, r"(?s)^Name +\nslot1@gpu1.*Total +6 ")

    def test_functions_of_a_job(self):
        self.write("job", 'ClusterId = 3\nProcId = 4\nJobStatus = 5\nCmd = "/bin/echo"\nArgs = "hi"\nQDate = 86400\n')
        names = "JOB_ID", "JOB_STATUS", "JOB_DESCRIPTION", "JOB_COMMAND", "BATCH_NAME", "CPU_TIME", "QDATE"
        self.write("table.cpf", "SELECT BARE FIELDSUFFIX |\n" + "".join(f"QDate AS Q PRINTAS {n}\n" for n in names))
        self.assertEqual(self.haggle("q", "-jobads", "job", "-pr", "table.cpf").stdout,
                         "3.4|H|echo hi|/bin/echo hi|ID: 3|0+00:00:00| 1/2  00:00\n")

    def test_widths_count_columns_and_not_bytes(self):
        self.write("job", 'Owner = "zoë-marie"\n\nOwner = "山田太郎"\n')
        self.write("table.cpf", "SELECT NOTITLE FIELDSUFFIX |\nOwner AS É WIDTH -3\nOwner AS Ö\n1\n")
        self.assertEqual(self.haggle("q", "-jobads", "job", "-pr", "table.cpf").stdout,
                         "É  |Ö        |1\nzoë|zoë-marie|1\n山 |山田太郎 |1\n")

    def test_a_mistake_names_its_line(self):
        for line in ("Owner PRINTAS NOPE", "Owner WIDTH wide", "Owner AS", "Owner PRINTF %n", "1 +", "WHERE (",
                     "Owner AS A B", "SUMMARY SOME", "SELECT FROM AUTOCLUSTER"):
            with self.subTest(line):
                self.assertIn("table.cpf:2: ", self.table(f"SELECT\n{line}\n", status=2).stderr)
        self.assertIn("table.cpf:4: ", self.table("SELECT\nOwner \\\n AS O\n1 \\\n +\n", status=2).stderr)
        self.assertIn("no column", self.table("SELECT\n", status=2).stderr)


if __name__ == "__main__":
    unittest.main()
