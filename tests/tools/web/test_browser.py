"""`haggle web` in Chromium, on files and on a live pool. `make check-browser` runs this."""

import os
import re
import shutil
import time
import unittest

from selenium import webdriver
from selenium.common.exceptions import NoSuchElementException, StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

import campus
from placement import NOW, cluster, lines, machine
from pool import machine as live_machine
from web_pages import ANA, BEN, WebTest
from wire import PATIENCE

RANK = "NEGOTIATOR_PRE_JOB_RANK"
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
browser = None


def setUpModule():
    global browser
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert chromium and driver, "these tests need chromium and chromedriver on PATH"
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    # Chromium's sandbox does not start as root.
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    browser = webdriver.Chrome(service=Service(driver), options=options)
    unittest.addModuleCleanup(browser.quit)


def find(selector):
    return browser.find_element(By.CSS_SELECTOR, selector)


def each(selector, expression):
    """In one step, since the page may be replaced at any time."""
    return browser.execute_script(f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})",
                                  selector)


def texts(selector):
    return [" ".join(text.split()) for text in each(selector, "e.textContent")]


def text(selector):
    return " ".join(texts(selector))


def rows(selector):
    return each(f"{selector} tbody tr", "[...e.cells].map(cell => cell.textContent.trim()).filter(Boolean)")


def on_current_page(action):
    """Tries again if the script has replaced an element meanwhile."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return action()
        except (NoSuchElementException, StaleElementReferenceException):
            if time.monotonic() > deadline:
                raise


def emulate(width=1280, scheme="light"):
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                            {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False})
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia",
                            {"features": [{"name": "prefers-color-scheme", "value": scheme}]})


class BrowserTest(WebTest):
    def setUp(self):
        super().setUp()
        self.site = None
        self.expected_errors = []
        emulate()

    def tearDown(self):
        browser.get("about:blank")
        messages = [entry["message"] for entry in browser.get_log("browser")]
        self.assertEqual([each for each in messages if not any(error in each for error in self.expected_errors)], [])

    def visit(self, path="/", **query):
        browser.get(f"http://127.0.0.1:{self.site.port}{self.site.target(path, **query)}")

    def mark_page(self):
        browser.execute_script("window.isMarked = true")

    def is_marked(self):
        return browser.execute_script("return window.isMarked === true || document.readyState !== 'complete'")

    def navigate(self, action):
        self.mark_page()
        on_current_page(action)
        self.wait_until(self.is_marked, False)

    def follow(self, link, within="body"):
        self.navigate(lambda: find(within).find_element(By.LINK_TEXT, link).click())

    def search(self, typed):
        box = find("header input[type=search]")
        box.clear()
        self.navigate(lambda: box.send_keys(typed, Keys.ENTER))

    def try_with(self, **fields):
        for name, value in fields.items():
            field = browser.find_element(By.NAME, name)
            field.clear()
            field.send_keys(value)
        self.navigate(lambda: browser.find_element(By.XPATH, "//button[.='Try it']").click())

    def await_text(self, selector, pattern):
        self.wait_until(lambda: bool(re.search(pattern, text(selector))) or text(selector))

    def await_polls(self, count):
        """Each poll replaces the age, and ends before the next begins."""
        for _ in range(count):
            each("#age", "e.isSeen = true")
            self.wait_until(lambda: each("#age", "!e.isSeen"), [True])


class OnEitherSource:
    """On the small pool of WebTest."""

    def test_pool(self):
        self.serve_small_pool()
        browser.get(self.site.address)
        fast, slow = texts(".tile")
        self.assertRegex(fast, "fast.*3 of 4 in use")
        self.assertRegex(slow, "slow.*0 of 4 in use")
        self.assertEqual(texts(".legend li"), ["bio 2", "geo 1", "Free 5", "Held 0", "Draining 0"])
        self.assertIn("held back: the group's cap 5", text("#idle"))
        self.assertRegex(text("#waiting"), "The group's cap 2.*No machine fits 1")
        self.assertEqual(len(set(each(".legend li:nth-child(-n+3) rect", "getComputedStyle(e).fill"))), 3)
        self.follow("By user")
        self.assertEqual(texts(".legend li")[:2], [f"{ANA} 2", f"{BEN} 1"])
        self.follow(BEN, ".legend")
        self.assertEqual(texts(".legend li")[:2], [f"{BEN} 1", "Other users 2"])
        self.follow("By group")
        on_current_page(lambda: find(".tile").send_keys(Keys.ARROW_RIGHT))
        self.navigate(lambda: browser.switch_to.active_element.send_keys(Keys.ENTER))
        self.assertEqual(text("h1"), "Machine slow")

    def test_shares(self):
        self.serve_small_pool()
        self.visit()
        self.follow("Shares")
        self.assertEqual([row[:4] for row in rows("#groups")[:2]], [["bio", "2", "2", "4"], ["geo", "1", "4", "2"]])
        self.assertIn("At its cap", rows("#groups")[0])
        self.assertCountEqual([row[:2] for row in rows("#users")], [[ANA, "2"], [BEN, "1"]])
        use, demand = (each(f"#groups tbody rect.{bar}", "e.getBoundingClientRect().width")
                       for bar in ("use", "demand"))
        self.assertAlmostEqual(use[0] / use[1], 2, delta=0.1)
        self.assertAlmostEqual(demand[0] / use[0], 2, delta=0.1)
        self.wait_until(lambda: {"bio", "geo", ANA, BEN} - set(texts("#time figcaption")), set())
        self.assertGreater(min(each("#time [role=img]", "e.getBoundingClientRect().height")), 40)
        self.follow("geo", "#groups")
        self.assertEqual([row[0] for row in rows("#users")], [BEN])
        self.follow(BEN, "#users")
        self.assertEqual(text("h1"), f"User {BEN}")
        self.assertIn("Use against entitlement", texts("#time figcaption"))

    def test_why(self):
        self.expected_errors = ["status of 404"]
        self.serve_small_pool()
        self.visit("/why")
        self.assertIn("Of 6 jobs, 3 wait and 3 are running", text(".verdict"))
        find("body").send_keys("/")
        self.navigate(lambda: browser.switch_to.active_element.send_keys("3.0", Keys.ENTER))
        self.assertIn("job=3.0", browser.current_url)
        self.assertRegex(texts(".verdict")[0], r"Job 3\.0 can never run here.*Memory.*102400")
        self.assertIn("RequestMemory", text("main table"))
        self.assertLess(*(each(part, "e.getBoundingClientRect().top")[0] for part in (".verdict", "main table")))
        for typed, heading, verdict in (("ana", f"User {ANA}", "2 wait"), ("slow", "Machine slow", "idle"),
                                        ("fsat", "Not found", "fast"), ("9.0", "Not found", "9.0"),
                                        ("<i>x</i>", "Not found", "<i>x</i>")):
            self.search(typed)
            self.assertEqual(text("h1"), heading)
            self.assertIn(verdict, text(".verdict"))

    def test_try_it(self):
        self.expected_errors = ["status of 400"]
        self.serve_small_pool()
        self.visit("/try")
        self.assertIn("Change a field", text("#result"))
        self.try_with(**{RANK: "Mips + * 2", "quota.bio": "many"})
        self.assertEqual((text("mark"), len(texts(".fault")), texts("#lines")), ("*", 2, []))
        self.assertIn("Nothing was tried", text("#result .verdict"))
        self.wait_until(lambda: each(":focus", "[e.name, e.selectionStart, e.selectionEnd]"), [[RANK, 7, 8]])

        self.try_with(**{RANK: "Mips", "quota.bio": "3"})
        self.assertEqual(rows("#moves"), [["1.2", ANA, "waits", "slot1@fast"]])
        self.assertEqual(rows("#gains"), [[name, "gains 1", "2", "3"] for name in ("bio", ANA)])
        self.assertEqual((text("#lines"), texts(".fault")), ("GROUP_QUOTA_bio = 3", []))
        self.assertNotIn(RANK, browser.current_url)

        self.try_with(**{RANK: "-Mips"})
        self.assertEqual(rows("#moves"), [["1.2", ANA, "waits", "slot1@slow"]])
        self.assertEqual(find("#lines").text, f"{RANK} = -Mips\nGROUP_QUOTA_bio = 3")
        self.try_with(**{"quota.bio": "2"})
        self.assertIn("Nothing would change", text("#result .verdict"))

    def test_it_follows_pauses_and_tells_of_each_loss(self):
        self.expected_errors = ["net::ERR_CONNECTION", "net::ERR_EMPTY_RESPONSE"]
        self.serve_small_pool()
        self.visit()
        self.mark_page()
        self.assertRegex(text("#age"), self.AGE)
        self.add_machine("third")
        self.wait_until(lambda: len(texts(".tile")), 3)

        find("#pause").click()
        self.await_polls(1)
        self.add_machine("fourth")
        self.wait_until(lambda: len(self.site.get().all(".tile")), 4)
        self.await_polls(2)
        self.assertEqual((len(texts(".tile")), text("#pause")), (3, "Paused"))
        find("#pause").click()
        self.wait_until(lambda: len(texts(".tile")), 4)

        self.lose_source()
        self.await_text("#problem", self.LOSS)
        self.assertEqual(len(texts(".tile")), 4)
        self.restore_source()
        self.await_text("#problem", "^$")
        self.stop_server(self.site.process)
        self.await_text("#problem", "Lost contact with haggle web")
        self.assertTrue(self.is_marked(), "the page was reloaded")

    def test_an_empty_pool(self):
        self.serve_empty_pool()
        self.visit()
        self.assertIn("The pool has no machines", text("main"))
        self.assertIn("There are no cores", text("#idle"))
        self.assertIn("The queue is empty", text("#waiting"))
        self.follow("Shares")
        self.assertIn("No one has a job", text("#users"))
        self.assertRegex(text("#time"), "Nothing to draw yet|no use in the last week")
        self.follow("Why")
        self.assertIn("The queue is empty", text("#waiting"))
        self.follow("Try it")
        self.try_with(**{RANK: "Mips"})
        self.assertIn("Nothing would change", text("#result .verdict"))


class OnFiles(OnEitherSource, BrowserTest):
    AGE, LOSS = r"Files saved \d.* ago", "The files cannot be read now.*slots:1"

    def serve_small_pool(self):
        self.small_pool_in_files()
        self.jobs = [job | {"QDate": NOW - 9000, "JobCurrentStartDate": NOW - 7200} if "RemoteHost" in job else job
                     for job in self.jobs]
        self.site = self.serve_files()

    def serve_empty_pool(self):
        self.site = self.serve_files()

    def add_machine(self, name):
        self.slots.append(machine(name))
        self.restore_source()

    def lose_source(self):
        self.replace("slots", "Cpus = (\n")

    def restore_source(self):
        self.replace("slots", lines(self.slots))


class OnALivePool(OnEitherSource, BrowserTest):
    AGE, LOSS = r"Live pool read \d.* ago", "Lost the pool"

    def serve_small_pool(self):
        self.small_pool_live()
        self.site = self.start_web()

    def serve_empty_pool(self):
        self.start_server()
        self.site = self.start_web()

    def add_machine(self, name):
        self.advertise(live_machine(name))

    def lose_source(self):
        self.stop_server()

    def restore_source(self):
        self.start_server()


class Looks(BrowserTest):
    def test_a_large_pool_zooms_and_takes_arrow_keys(self):
        self.slots, self.jobs = [machine(f"node{number}") for number in range(1, 1001)], cluster(1)
        self.site = self.serve_files()
        self.visit()
        self.assertLess(len(texts(".tile")), 1000)
        self.assertEqual(each(".tile", "e.tabIndex").count(0), 1)
        places = [find(".tile").location]
        find(".tile").send_keys("")
        for key in Keys.ARROW_RIGHT, Keys.ARROW_DOWN, Keys.ARROW_LEFT, Keys.ARROW_UP, Keys.ARROW_UP:
            browser.switch_to.active_element.send_keys(key)
            places.append(browser.switch_to.active_element.location)
        self.assertEqual([(place["x"] > places[0]["x"], place["y"] > places[0]["y"]) for place in places[1:]],
                         [(True, False), (True, True), (False, True), (False, False), (False, False)])
        self.navigate(lambda: find(".tile").click())
        self.assertRegex(text(".note"), r"^\d+ of 1,000 machines")
        self.assertRegex(texts(".tile")[1], r"node2\s*0 of 8 in use")
        self.follow("Show all")
        self.assertRegex(text(".note"), "^1,000 machines")

    def test_every_page_fits_a_phone_and_has_a_dark_scheme(self):
        self.expected_errors = ["status of 400", "status of 404"]
        self.site = self.start_web(*campus.write(self.folder))
        for path, query in (("/", {}), ("/", {"by": "user"}), ("/shares", {}), ("/why", {}), ("/why", {"job": "105.0"}),
                            ("/why", {"q": "ana"}), ("/why", {"q": "node14"}), ("/why", {"q": "node"}),
                            ("/why", {"q": "x" * 80}), ("/try", {RANK: "-Mips", "quota.visitors": 4}),
                            ("/try", {RANK: "Mips + " * 20})):
            with self.subTest(path=path, query=query):
                emulate(360)
                self.visit(path, **query)
                self.assertEqual(each("html", "e.scrollWidth - e.clientWidth"), [0])
                self.assertEqual(browser.execute_script(
                    "return performance.getEntriesByType('resource').map(e => e.name)"
                    ".filter(name => !name.startsWith(location.origin))"), [])
                for scheme in "light", "dark":
                    emulate(360, scheme)
                    ink, paper = (sum(map(int, re.findall(r"\d+", each("body", f"getComputedStyle(e).{part}")[0])[:3]))
                                  for part in ("color", "backgroundColor"))
                    self.assertGreater(paper - ink if scheme == "light" else ink - paper, 400, scheme)

    def test_the_lines_can_be_copied(self):
        self.small_pool_in_files()
        self.site = self.serve_files()
        self.visit("/try", **{RANK: "-Mips", "quota.bio": 3})
        find("#copy").click()
        self.await_text("#copy", "Copied")
        field = browser.find_element(By.NAME, "PREEMPTION_RANK")
        field.clear()
        field.send_keys(Keys.CONTROL, "v")
        self.assertEqual(field.get_property("value").splitlines(), [f"{RANK} = -Mips", "GROUP_QUOTA_bio = 3"])

    def test_an_address_without_its_token(self):
        self.expected_errors = ["status of 403"]
        self.site = self.serve_files()
        browser.get(self.site.address.partition("?")[0])
        self.assertEqual(text("h1"), "This page needs its token")


if __name__ == "__main__":
    unittest.main()
