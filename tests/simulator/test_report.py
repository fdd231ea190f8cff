"""The report, as a browser shows it."""

import html
import json
import re
import shutil
import subprocess
import unittest
import xml.etree.ElementTree as ElementTree

import harness
from scenario import SimulationTest, machines, stream

CHROMIUM = shutil.which("chromium")
AWKWARD = ["<script>document.title=1</script>", "</title></svg><img src=x>", "a&amp;b'\"", "W" * 200, "名前\uffff"]
CROWD = [machines(8, 32), *(stream(name, Backlog=20, RunTime=7200, RequestCpus=4) for name in AWKWARD),
         stream("x", Rate=60, RunTime="3600 * Exponential").replace(
             'Owner = "x"',
             'Owner = strcat("user", Index % 400)\nAccountingGroup = strcat("g", Index % 20, ".", Owner)')]
GROUPS = f"NEGOTIATOR_CYCLE_DELAY = 600\nGROUP_NAMES = {' '.join(f'g{index}' for index in range(20))}\n" + "".join(
    f"GROUP_QUOTA_g{index} = 4\n" for index in range(20)) + "GROUP_ACCEPT_SURPLUS = true\n"

# Runs beside the report, whose own policy allows no script, and leaves what it measured in its own page.
PROBE = """<iframe src="out.html" width="1100" height="900" onload="probe(this.contentDocument)"></iframe><pre></pre>
<script>
function probe(page) {
  const all = (root, selector) => [...root.querySelectorAll(selector)];
  const own = node => node.firstChild.textContent;
  const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  const charts = all(page, "svg > g").map(chart => {
    const frame = chart.parentNode.getBoundingClientRect();
    const boxes = all(chart, "text").map(text => text.getBoundingClientRect());
    return {title: own(chart.querySelector(".title")), axes: all(chart, ".axis").map(own),
            legend: all(chart, ".legend").map(own),
            drawn: all(chart, "path").filter(path => path.firstChild && path.getBBox().width > 100).length,
            clipped: boxes.filter(box => box.left < frame.left || box.right > frame.right).length,
            collisions: boxes.filter((a, i) => boxes.slice(0, i).some(b => overlap(a, b))).length};
  });
  document.querySelector("pre").textContent = JSON.stringify({
    charts, title: page.title, names: all(page, "td.name").map(own),
    tags: [...new Set(all(page, "*").map(node => node.localName))],
    requests: page.defaultView.performance.getEntriesByType("resource").length,
    overflow: page.documentElement.scrollWidth > page.documentElement.clientWidth});
}
</script>
"""


class Report(SimulationTest):
    def browse(self):
        self.write("probe.html", PROBE)
        page = subprocess.run(
            [CHROMIUM, "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
             "--host-resolver-rules=MAP * ~NOTFOUND", "--allow-file-access-from-files",
             f"--user-data-dir={self.folder / 'profile'}", "--dump-dom", (self.folder / "probe.html").as_uri()],
            env=self.environment | {"HOME": str(self.folder)}, capture_output=True, text=True, timeout=300, check=True)
        return json.loads(html.unescape(re.search("<pre>(.*?)</pre>", page.stdout, re.S)[1]))

    @unittest.skipUnless(CHROMIUM, "no Chromium")
    def test_hundreds_of_submitters_and_names_that_look_like_markup(self):
        self.run_scenario(CROWD, "--duration", "1d", "--report", "out.html", config=GROUPS)
        page = self.browse()
        self.assertEqual([chart["title"] for chart in page["charts"]],
                         ["Cores in use by group", "Cores in use by submitter", "Effective priorities", "Queue depth",
                          "Waits of the jobs that start"])
        for chart in page["charts"]:
            self.assertEqual((len(chart["axes"]), chart["clipped"], chart["collisions"]), (2, 0, 0), chart)
            self.assertTrue(2 <= len(chart["legend"]) <= 12 and chart["drawn"] >= 2, chart)
        self.assertIn("395 others", page["charts"][1]["legend"])
        self.assertLessEqual({f"{name}@localhost" for name in AWKWARD[:4]}, set(page["names"]))
        self.assertLessEqual(set(page["tags"]), set("html head meta title style body h1 h2 p div table tbody tr th td "
                                                    "svg g rect path text".split()))
        self.assertEqual((page["title"], page["requests"], page["overflow"]), ("Haggle simulation", 0, False))

    def test_plots_are_well_formed_and_refer_to_nothing(self):
        self.write("<b>.config", "NEGOTIATOR_CYCLE_DELAY = 600")
        for ads, options in ((CROWD, ("--duration", "2h", "--config", "<b>.config")), ([machines()], ())):
            self.run_scenario(ads, *options, "--report", "out.html", config="NEGOTIATOR_CYCLE_DELAY = 900")
            page = (self.folder / "out.html").read_text()
            plots = re.findall("<svg.*?</svg>", page, re.S)
            self.assertEqual([len(ElementTree.fromstring(plot).findall("{*}g")) for plot in plots],
                             [2 if options else 1] * 4)
            self.assertNotRegex(page, r"<[^>]*(href|src=|url\(|nan|inf)|<b>")

    def test_the_readmes_plot_comes_from_its_command(self):
        readme = (harness.SOURCE / "README.md").read_text().replace("\\\n", " ")
        words = re.search(r"haggle (simulate .*) --plot (\S+)", readme)
        self.haggle(*words[1].split(), "--plot", self.folder / "plot.svg", cwd=harness.SOURCE)

        def labels(path):
            return [text.text for text in ElementTree.parse(path).iterfind(".//{*}text[@class]")]
        self.assertEqual(sorted(labels(self.folder / "plot.svg")), sorted(labels(harness.SOURCE / words[2])))


if __name__ == "__main__":
    unittest.main()
