"""`haggle web`, as a client without a script sees it. test_browser.py has the rest."""

import contextlib
import json
import os
import random
import re
import signal
import socket
import unittest
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import campus
from harness import children_of
from placement import NOW, cluster, lines, machine, quoted
from pool import machine as live_machine
from web_pages import ANA, BEN, SMALL_CONFIG, WebTest
from wire import PATIENCE

PAGES = "/", "/shares", "/why", "/try"
ASSETS = "/style.css", "/script.js", "/icon.svg"
RANK = "NEGOTIATOR_PRE_JOB_RANK"


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def is_running(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


class SmallPoolTest(WebTest):
    def setUp(self):
        super().setUp()
        self.small_pool_in_files()


class Access(SmallPoolTest):
    def assert_refused(self, page):
        self.assertEqual(page.status, 403)
        self.assertNotRegex(page.source, r"example\.org|\bfast\b|\bbio\b|[0-9a-f]{32}")
        self.assertEqual(page.all("#age"), [])

    def test_the_first_line_is_an_address_with_a_new_token(self):
        sites = self.serve_files(), self.serve_files()
        for site in sites:
            self.assertRegex(site.address, r"^http://127\.0\.0\.1:[1-9]\d*/\?token=[0-9a-f]{32,}$")
            self.assertEqual(site.get().text_of("h1"), "Pool")
        self.assert_refused(sites[0].request(sites[1].target()))

    def test_it_listens_on_loopback_alone(self):
        site = self.serve_files()
        own = {os.readlink(link) for link in Path(f"/proc/{site.process.pid}/fd").iterdir() if link.exists()}
        sockets = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()]
        listening = [row[1].split(":") for row in sockets if row[3] == "0A" and f"socket:[{row[9]}]" in own]
        self.assertEqual([(socket.ntohl(int(host, 16)), int(port, 16)) for host, port in listening],
                         [(0x7f000001, site.port)])

    def test_every_path_needs_the_token(self):
        site = self.serve_files()
        for path in *PAGES, "/status", "/missing":
            site.get(path, None)  # a page that is kept needs it too
            for token in "", site.token[:-1], site.token + "0", "0" * len(site.token):
                with self.subTest(path=path, token=token):
                    self.assert_refused(site.request(f"{path}?job=1.0&token={token}"))
                    self.assert_refused(site.request(path, Authorization=f"token {token}"))
            self.assert_refused(site.request(path))

    def test_a_token_in_a_header_appears_on_no_page(self):
        site = self.serve_files()
        for target in *PAGES, "/status", "/why?job=1.2", "/why?q=fast", "/try?quota.bio=3":
            page = site.request(target, Authorization=f"token {site.token}")
            self.assertIn(page.status, (200, 303), target)
            self.assertNotRegex(page.source + str(page.headers), f"token=|{site.token}")

    def test_a_token_file_is_made_private_and_kept(self):
        token = self.serve_files("--token-file", "token").token
        self.assertEqual((self.folder / "token").stat().st_mode & 0o777, 0o600)
        self.assertEqual((self.folder / "token").read_text().strip(), token)
        self.assertEqual(self.serve_files("--token-file", "token").token, token)
        self.write("token", "a-token_of_my_own\n")
        self.assertEqual(self.serve_files("--token-file", "token").token, "a-token_of_my_own")

    def test_a_weak_token_file_is_refused(self):
        for text, mode, cause in (("short\n", 0o600, "token:1: a token is"), ("", 0o600, "token:1: a token is"),
                                  ("two long enough words", 0o600, "token:1: a token is"),
                                  ("a" * 32, 0o644, "token: every user may open")):
            self.write("token", text).chmod(mode)
            result = self.haggle("web", "--port", 0, "--token-file", "token", *self.snapshot(), status=1)
            self.assertIn(cause, result.stderr)
            self.assertEqual(result.stdout, "")

    def test_the_host_header_must_name_loopback(self):
        site = self.serve_files()
        for host in "example.org", f"example.org:{site.port}", "localhost.example.org", "127.0.0.1.example.org", "":
            for path in "/", "/status", "/script.js":
                self.assert_refused(site.request(site.target(path), Host=host))
        for host in "localhost", "LOCALHOST:9000", f"127.0.0.1:{site.port}", "[::1]:9000":
            self.assertEqual(site.request(site.target(), Host=host).status, 200, host)

    def test_every_answer_has_the_protective_headers(self):
        site = self.serve_files()
        answers = [site.request(site.target(path)) for path in (*PAGES, *ASSETS, "/status", "/missing")]
        answers += [site.request(target) for target in ("/", "/?malformed", site.target("/why", q="fast"),
                                                        site.target("/try", **{RANK: "("}))]
        answers += [site.request(site.target(), Host="example.org"), site.request(site.target(), "HEAD"),
                    site.request(site.target(), "POST")]
        self.assertLessEqual({200, 303, 400, 403, 404}, {page.status for page in answers})
        for page in answers:
            with self.subTest(status=page.status):
                policy = page.headers.get("Content-Security-Policy", "")
                for rule in "default-src", "frame-ancestors", "base-uri":
                    self.assertIn(f"{rule} 'none'", policy)
                self.assertEqual({word for rule in policy.split(";") for word in rule.split()[1:]},
                                 {"'none'", "'self'"})
                self.assertEqual([page.headers[name] for name in ("Referrer-Policy", "X-Content-Type-Options",
                                                                  "Cache-Control", "Set-Cookie")],
                                 ["no-referrer", "nosniff", "no-store", None])

    def test_only_short_requests_to_read_are_served(self):
        site = self.serve_files()
        for method in "POST", "PUT", "DELETE":
            self.assertEqual(site.request(site.target(), method).status, 405)
        # The server may hang up before all is sent.
        for target, headers in (site.target(q="x" * 70000), {}), (site.target(), {"Padding": "x" * 70000}):
            with contextlib.suppress(ConnectionError):
                self.assertIn(site.request(target, **headers).status, (400, 413, 414, 431))
        site.get()


class UsersText(WebTest):
    def assert_only_text(self, pages):
        for target, page in pages.items():
            with self.subTest(target):
                self.assertIn(page.status, (200, 303, 400, 404))
                self.assertNotRegex(page.source, "[\u202a-\u202e\u2066-\u2069\x00-\x08\x1b]")
                self.assertEqual([name for element in page.descendants() for name in (element.tag, *element.attributes)
                                  if "planted" in name], [])

    def test_names_and_reasons_stay_text(self):
        for odd in b"<planted>", b"'planted='1", b'\\"planted=\\"1', b"&lt;%s%n", "\u202e\x1b".encode(), b"\xff\xc3":
            with self.subTest(odd):
                self.slots = [machine("nodeODD", 4, Machine='"nodeODD"')]
                self.jobs = (cluster(2, 2, "anaODD", 8, AccountingGroup='"bioODD.anaODD"')
                             + cluster(3, 1, "anaODD", JobStatus=5, HoldReason='"held ODD here"')
                             + cluster(4, 1, "benODD", Requirements='Machine == "ODD"') + cluster(5, 1, "benODD"))
                self.occupy("nodeODD", cluster(1, 1, "anaODD", JobCurrentStartDate=NOW - 9000, QDate=NOW - 9999)[0])
                self.config = f'GROUP_NAMES = bioODD, geo\nGROUP_QUOTA_geo = 1\n{RANK} = Name == "</textarea>ODD"\n'
                options = self.snapshot()
                for path in map(self.folder.joinpath, ("slots", "jobs", "config")):
                    path.write_bytes(path.read_bytes().replace(b"ODD", odd))
                site = self.start_web(*options)
                pages = site.crawl(*(site.target("/why", job=job) for job in "12345"), site.target("/why", q="n"),
                                   site.target("/try", **{RANK: "1"}), site.target("/try", **{"quota.geo": 4}))
                self.assert_only_text(pages)
                self.assertEqual([target for target, page in pages.items() if page.status != 200], [])
                if odd.isascii():
                    shown = odd.decode().replace("\\", "")
                    self.assertIn(f"held {shown} here", site.get("/why", job="3.0").text)
                    self.assertIn(f"node{shown}", site.get().text_of(".tile"))
                    self.assertIn(f"ben{shown}@", site.get("/shares").text_of("#users"))

    def test_links_to_odd_names_lead_to_their_pages(self):
        names = "a&b=c", "a+b", "a#b", "a%41", "a b", "a?b/..", "zoë", "o'neil"
        self.slots = [machine(name, 1) for name in names]
        self.jobs = [job for number, name in enumerate(names, 1) for job in cluster(number, 1, name, 2)]
        pages = self.serve_files().crawl()
        self.assertEqual([target for target, page in pages.items() if page.status != 200], [])
        self.assertLessEqual({f"Machine {name}" for name in names}, {page.text_of("h1") for page in pages.values()})

    def test_the_query_stays_text(self):
        self.small_pool_in_files()
        site = self.serve_files()
        odd = b"</title></textarea><planted>'planted='1\"planted=\"1 %s%n \xe2\x80\xae\xff\r\nPlanted: 1"
        keys = {"/": ("by", "first", "last", "only"), "/shares": ("group", "from", "groups-from", "period"),
                "/why": ("q", "job", "user", "machine"), "/try": (RANK, "quota.bio", "surplus.bio"),
                "/status": ("dated",), "/<planted>": ("q",)}
        targets = [site.target(path, **{key: value}) for path in keys for key in keys[path]
                   for value in (odd, odd + b"#1.0", b"slot1@" + odd, b"\xff", b"\0", b"")]
        pages = {target: site.request(target) for target in targets}
        self.assert_only_text(pages)
        self.assertEqual([target for target, page in pages.items() if "Planted" in page.headers], [])
        self.assertIn("<planted> in its name", site.get("/why", 404, q="<planted>").text_of(".verdict"))


class Secrets(WebTest):
    CLAIMS = {name: '"<127.0.0.1:1>#hush"' for name in ("ClaimId", "LastPublicClaimId", "Capability")}
    CLAIMS |= {"ChildClaimIds": '{"hush"}'}
    ENVIRONMENT = {"Environment": '"KEY=hush"', "Env": '"hush"', "OrigEnvironment": '"KEY=hush"'}
    # An explanation gives the values that a clause reads.
    READS_ALL = " && ".join(f'{side}.{name} == "x"' for name in CLAIMS | ENVIRONMENT for side in ("MY", "TARGET"))

    def assert_hidden(self, site):
        pages = site.crawl(*(site.target("/why", job=f"{job}.0") for job in range(1, 5)))
        self.assertEqual([target for target, page in pages.items() if "hush" in page.source], [])

        def slot_if(condition):
            rank = f"({condition}) ? -Mips : Mips"
            return site.get("/try", **{RANK: rank, "quota.bio": 3}).rows("#moves")[0][-1]

        self.assertEqual(slot_if("isUndefined(TARGET.ClusterId)"), "slot1@fast")
        for name in self.CLAIMS | self.ENVIRONMENT:
            self.assertEqual(slot_if(f"isUndefined(MY.{name}) && isUndefined(TARGET.{name})"), "slot1@slow", name)

    def test_in_files(self):
        self.small_pool_in_files()
        self.slots = [slot | self.CLAIMS for slot in self.slots]
        self.jobs += cluster(4, Requirements=self.READS_ALL)
        self.jobs = [job | self.CLAIMS | self.ENVIRONMENT for job in self.jobs]
        self.assert_hidden(self.serve_files())

    def test_a_machine_may_have_an_environment_as_a_label(self):
        self.slots = [machine("a", Environment='"test"')]
        self.jobs = cluster(1, Requirements='TARGET.Environment == "test"')
        self.assertIn("starts on", self.serve_files().get("/why", job="1.0").text_of(".verdict"))

    def test_it_warns_if_machines_read_what_it_hides(self):
        self.slots = [machine("a", Requirements="TARGET.Environment =!= undefined")]
        self.jobs = cluster(1, **self.ENVIRONMENT)
        self.assertIn("which these pages hide", self.serve_files().get("/why", job="1.0").text_of(".warnings"))

    def test_it_warns_if_a_job_reads_its_own_environment(self):
        self.slots = [machine("a")]
        for name, warns in ("Environment", True), ("MY.Env", True), ("TARGET.Environment", False):
            self.jobs = cluster(1, Requirements=f"{name} =!= undefined", **self.ENVIRONMENT)
            self.assertEqual("which these pages hide" in self.serve_files().get("/why", job="1.0").text, warns, name)

    def test_in_a_live_pool(self):
        self.small_pool_live(**self.ENVIRONMENT)
        self.submit(Requirements=self.READS_ALL, **self.ENVIRONMENT)
        self.assert_hidden(self.start_web())


class WhatIf(SmallPoolTest):
    def assert_as_negotiate_against(self, options, fields, pasted):
        page = self.start_web(*options).get("/try", **fields)
        self.assertEqual(page.all("#lines")[0].exact_text, pasted)
        self.write("tried", (self.folder / "config").read_text() + pasted)
        report = json.loads(self.haggle("negotiate", *options, "--against", "tried", "--json").stdout)
        self.assertTrue(report["jobs"])
        self.assertEqual(page.rows("#moves"), [[job["job"], job["submitter"], job.get("slot") or "waits",
                                                job.get("slot_against") or "waits"] for job in report["jobs"]])
        self.assertCountEqual([row for row in page.rows("#gains") if row[0] != "physics"], [
            [each["name"], f"{'gains' if each['change'] > 0 else 'loses'} {abs(each['change'])}", str(each["usage"]),
             str(each["usage_against"])] for each in report["groups"] + report["submitters"] if each["change"]])

    def test_a_rank_and_a_quota_on_the_campus(self):
        options = campus.write(self.folder)
        self.assert_as_negotiate_against(options, {RANK: "-Mips"}, f"{RANK} = -Mips\n")
        self.assert_as_negotiate_against(options, {"quota.visitors": 4}, "GROUP_QUOTA_visitors = 4\n")

    def test_a_parent_group_gains_what_its_subgroups_do(self):
        rows = self.start_web(*campus.write(self.folder)).get("/try", **{"quota.visitors": 4}).rows("#gains")
        self.assertEqual([row[1] for row in rows if row[0] in ("physics", "physics.theory")], ["gains 8"] * 2)

    def test_a_rank_as_it_is_pasted(self):
        site = self.serve_files()
        self.assertEqual(site.get("/try", **{RANK: "1 - \\\r\nMips"}).text_of("#lines"), f"{RANK} = 1 - Mips")
        for typed, marked in ("Memory // most\r\n- Cpus", "/"), ("Machine == \u201cfast\u201d", "\u201c"):
            self.assertEqual(site.get("/try", 400, **{RANK: typed}).text_of("mark"), marked)

    def test_an_unknown_group_is_named(self):
        site = self.serve_files()
        self.assertIn("did you mean bio?", site.get("/try", **{"quota.bioo": 4}).text_of(".warnings"))
        self.assertIn("did you mean bio?", site.get("/shares", 404, group="bioo").text_of(".verdict"))

    def test_a_mistyped_attribute_is_named(self):
        site = self.serve_files()
        for typed, warning in (("RemoteUserPrioo > 1", "reads RemoteUserPrioo, which no slot or job has"),
                               ("MY.RequestCpus > 1", "Write TARGET.RequestCpus")):
            self.assertIn(warning, site.get("/try", PREEMPTION_REQUIREMENTS=typed).text_of(".warnings"))
        right = "RemoteUserPrio > 1.2 * TARGET.SubmitterUserPrio && CurrentTime - MY.JobStart > Mips"
        self.assertEqual(site.get("/try", PREEMPTION_REQUIREMENTS=right).all(".warnings"), [])

    def test_evictions_are_counted(self):
        self.config, self.jobs = "", cluster(1)
        self.slots = [machine("a", 1, PartitionableSlot=False, RemoteUser='"ben@localhost"')]
        self.prioritise(ana=500, ben=50000)
        page = self.serve_files().get("/try", PREEMPTION_REQUIREMENTS="true")
        self.assertEqual(page.texts(".figures dt")[3:] + page.texts(".figures dd")[3:], ["Evicted", "1 against 0 now"])

    def test_surplus(self):
        self.assert_as_negotiate_against(self.snapshot(), {"surplus.bio": "true"}, "GROUP_ACCEPT_SURPLUS_bio = true\n")

    def test_knobs_keep_the_prefix_that_is_in_effect(self):
        self.config += f"NEGOTIATOR.{RANK} = 2 * Mips\nNEGOTIATOR.GROUP_QUOTA_bio = 3\n"
        self.assert_as_negotiate_against(self.snapshot(), {RANK: "-Mips", "quota.bio": 4},
                                         f"NEGOTIATOR.{RANK} = -Mips\nNEGOTIATOR.GROUP_QUOTA_bio = 4\n")

    def test_a_static_quota_becomes_a_percentage_and_back(self):
        self.assert_as_negotiate_against(self.snapshot(), {"quota.bio": "75%"},
                                         "GROUP_QUOTA_bio =\nGROUP_QUOTA_DYNAMIC_bio = 0.75\n")
        self.config = SMALL_CONFIG.replace("GROUP_QUOTA_bio = 2", "GROUP_QUOTA_DYNAMIC_bio = 0.5")
        self.assert_as_negotiate_against(self.snapshot(), {"quota.bio": 4},
                                         "GROUP_QUOTA_bio = 4\nGROUP_QUOTA_DYNAMIC_bio =\n")

    def test_a_prefixed_static_quota_over_a_plain_one_becomes_a_percentage(self):
        self.config += "NEGOTIATOR.GROUP_QUOTA_bio = 2\n"
        page = self.serve_files().get("/try", **{"quota.bio": "100%"})
        self.config += page.all("#lines")[0].exact_text
        self.assertEqual(self.negotiate().jobs, ["1.2", "1.3"])
        self.assertEqual(page.rows("#gains"), [[name, "gains 2", "2", "4"] for name in ("bio", ANA)])

    def test_it_leaves_no_trace_on_later_pages(self):
        site = self.serve_files()
        site.get("/try", **{"quota.bio": 4})
        self.assertEqual(site.get("/shares").rows("#groups")[0][:3], ["bio", "2", "2"])
        self.assertEqual(site.get("/try", **{RANK: "-Mips"}).rows("#moves"), [])

    def test_it_expands_includes_and_runs_nothing(self):
        self.environment["WORD"] = "hush"
        self.config += "WORD = hush\n"
        self.write("more", "GROUP_QUOTA_bio = hush\n")
        site = self.serve_files("--run-config-commands")
        for text in ("$ENV(WORD)", '"$ENV(WORD)"', "$(WORD)", '"$(WORD)"', "1\ninclude : more", "1\rinclude : more",
                     "1\ninclude command : touch ran", "1\ninclude : touch ran |", "1 \\", "@=end", "1" + "+1" * 4096):
            for field in RANK, "PREEMPTION_REQUIREMENTS", "quota.bio", "surplus.bio":
                with self.subTest(field=field, text=text[:40]):
                    page = site.get("/try", 400, **{field: text})
                    self.assertIn("Nothing was tried", page.text_of("#result .verdict"))
                    self.assertEqual((len(page.all(".fault")), page.all("#lines")), (1, []))
                    self.assertNotIn("hush", page.source)
        for knob in "LOCAL_CONFIG_FILE", "include", "GROUP_QUOTA_bio", "quota.nobody":
            page = site.get("/try", None, **{knob: "touch ran |"})
            self.assertEqual(page.all("#lines") + page.all("#gains"), [], knob)
        self.assertFalse((self.folder / "ran").exists())

    def test_the_longest_expression_is_tried(self):
        site = self.serve_files()
        longest = f'size("{"x" * 8184}")'
        self.assertEqual(site.get("/try", **{RANK: longest}).text_of("#lines"), f"{RANK} = {longest}")
        self.assertIn("8192 bytes", site.get("/try", 400, **{RANK: "-" + longest}).text_of(".fault"))

    def test_a_quota_must_be_an_amount(self):
        site = self.serve_files()
        for text in "-1", "101%", "nan", "inf", "%", "2 cores":
            self.assertIn("slot weight", site.get("/try", 400, **{"quota.bio": text}).text_of(".fault"))

    def test_two_run_at_once(self):
        site = self.serve_files()
        [reader] = children_of({site.process.pid})
        with ThreadPoolExecutor(3) as threads:
            # No page is written while the process that holds the reading is stopped.
            with stopped(reader):
                asked = {threads.submit(site.get, "/try", None, **{RANK: rank}): rank for rank in "123"}
                refused = next(as_completed(asked))
                site.get("/status")
        self.assertEqual(sorted(each.result().status for each in asked), [200, 200, 429])
        self.assertEqual(refused.result().status, 429)
        site.get("/try", **{RANK: asked[refused]})

    def test_a_hundred_pages_may_wait(self):
        site = self.serve_files()
        [reader] = children_of({site.process.pid})
        with ThreadPoolExecutor(105) as threads:
            with stopped(reader):
                asked = [threads.submit(site.get, "/why", None, q=f"nobody{number}") for number in range(105)]
                refused = next(as_completed(asked))
        self.assertIn("Too many pages are waiting", refused.result().text)
        self.assertEqual(sorted(each.result().status for each in asked), [404] * 104 + [429])

    def test_a_slow_one_is_ended(self):
        self.slots = [machine(f"n{number}", 1, Mips=number) for number in range(2000)]
        self.jobs, self.config = cluster(1, 2000), ""
        site = self.serve_files()
        # Two million pairs of a job and a slot, each with a hundred patterns to match.
        slow = "+".join(f'regexp("(.*){n}x", strcat(Name, TARGET.ProcId, "x{n}"))' for n in range(100))
        self.assertIn("more than 10 seconds", site.get("/try", 503, **{RANK: slow}).text_of(".verdict"))
        self.wait_until(lambda: children_of(children_of({site.process.pid})), set())
        site.get("/why")


class Why(WebTest):
    def test_pages_say_what_the_command_says(self):
        options = campus.write(self.folder)
        site = self.start_web(*options)
        questions = [({"job": job}, [job]) for job in ("101.0", "102.0", "103.0", "104.0", "105.0", "106.0", "200.0")]
        questions += [({"job": "104"}, ["104"])]
        questions += [({"machine": name}, ["--slot", name]) for name in ("node01", "node07", "node14", "node18")]
        for query, words in questions:
            with self.subTest(query):
                printed = self.haggle("why", *words, *options).stdout
                page = site.get("/why", **query)
                self.assertEqual(page.text_of(".verdict"), printed.splitlines()[0])
                self.assertEqual("".join(page.text_of("article").split()), "".join(printed.split()))
        self.assertEqual(site.get("/why").text_of(".verdict"), self.haggle("why", *options).stdout.splitlines()[0])

    def test_a_machine_has_its_cores_under_any_of_its_names(self):
        site = self.start_web(*campus.write(self.folder))
        for name in "node07", "NODE07.example.org", "slot1@node07":
            self.assertIn("12 of 32 cores in use, and draining", site.get("/why", machine=name).texts("h2"))

    def test_search(self):
        site = self.start_web(*campus.write(self.folder))
        for typed, heading in ((" 105.0 ", "Job 105.0"), ("105", "Jobs of 105"), ("node1", "Search node1"),
                               ("ana", "User physics.theory.ana@example.org"), ("", "Why"),
                               ("NODE07", "Machine node07.example.org"), ("job 105.0,", "Job 105.0"),
                               ("07", "Search 07"), ("Slot1@node07", "Slot Slot1@node07"),
                               ("slot1@node07.example.org", "Slot slot1@node07.example.org")):
            self.assertEqual(site.get("/why", q=typed).text_of("h1"), heading)
        for key, name in ("q", "9999.0"), ("q", "zzz"), ("job", "105.7"), ("user", "zzz"), ("machine", "zzz"):
            self.assertIn(name, site.get("/why", 404, **{key: name}).text_of(".verdict"))


class Shares(WebTest):
    def test_links_lead_through_long_tables(self):
        self.slots = [machine("a")]
        self.config = f"GROUP_NAMES = {', '.join(f'g{number}' for number in range(120))}\n"
        self.jobs = [job for number in range(230)
                     for job in cluster(number + 1, AccountingGroup=quoted(f"g{number % 120}.u{number}"))]
        site = self.serve_files()
        for table, sizes in ("#users", [100, 100, 30]), ("#groups", [100, 20]):
            pages = [site.get("/shares")]
            while links := [link for link in pages[-1].all(f"{table} .pager a") if link.text == "Next"]:
                pages.append(site.request(links[0].attributes["href"][1:].partition("#")[0]))
            names = [[row[0] for row in page.rows(table) if row[0].startswith("g")] for page in pages]
            self.assertEqual((list(map(len, names)), len(set(sum(names, [])))), (sizes, sum(sizes)))
            self.assertEqual(pages[-1].texts(f"{table} .pager a"), ["Previous"])

    def test_a_time_without_the_pool_is_shaded(self):
        self.small_pool_live()
        site = self.start_web()
        self.wait_until(lambda: bool(site.get("/shares").all(".chart")))
        self.assertEqual(site.get("/shares").all(".unknown"), [])
        self.stop_server()
        self.wait_until(lambda: "Lost the pool" in site.get("/status").text)
        self.start_server(SMALL_CONFIG)
        self.wait_until(lambda: {len(chart.all(".unknown")) for chart in site.get("/shares").all(".chart")}, {1})


class IdleCores(WebTest):
    def assert_idle(self, reasons):
        page = self.serve_files().get()
        self.assertEqual(page.counts("#idle"), reasons)
        return page

    def test_no_job_waits(self):
        self.slots, self.jobs = [machine("a")], cluster(1, 3)
        self.assert_idle({"The next cycle gives them jobs": 3, "No job is waiting": 5})

    def test_too_little_memory(self):
        self.slots, self.jobs = [machine("a", Memory=1024)], cluster(1, 2, RequestMemory=512)
        self.occupy("a", cluster(2, RequestMemory=1000)[0])
        self.assert_idle({"No waiting job fits: too little Memory": 7})

    def test_too_little_memory_on_a_static_slot(self):
        self.slots = [machine("a", 4, Memory=1024, PartitionableSlot=False)]
        self.jobs = cluster(1, RequestMemory=2048, Requirements="TARGET.Memory >= RequestMemory")
        self.assert_idle({"No waiting job fits: too little Memory": 4})

    def test_a_backfill_slot_adds_no_cores(self):
        self.slots, self.jobs = [machine("a", 4), machine("a", 4, Name='"slot2@a"', BackfillSlot=True)], []
        self.assert_idle({"No job is waiting": 4})

    def test_requirements_of_either_side(self):
        self.slots = [machine("a", 2, Fast=False), machine("b", 3, Fast=True, Requirements='TARGET.Owner == "bo"')]
        self.jobs = cluster(1, Requirements="TARGET.Fast")
        self.assert_idle({"Requirements rule out the jobs that would fit": 5})

    def test_a_group_cap(self):
        self.small_pool_in_files()
        page = self.assert_idle({"A job fits, but is held back: the group's cap": 5})
        self.assertEqual(page.counts("#waiting"), {"The group's cap": 2, "No machine fits": 1})
        self.assertEqual(page.counts(".legend"), {"bio": 2, "geo": 1, "Free": 5, "Held": 0, "Draining": 0})

    def test_jobs_at_the_caps_of_several_groups_are_one_reason(self):
        self.config = "GROUP_NAMES = a, b\nGROUP_QUOTA_a = 1\nGROUP_QUOTA_b = 1\n"
        self.slots = [machine("m")]
        self.jobs = cluster(1, 3, AccountingGroup='"a.ana"') + cluster(2, 4, "bo", AccountingGroup='"b.bo"')
        self.assertEqual(self.serve_files().get().counts("#waiting"), {"The group's cap": 5})

    def test_draining(self):
        self.slots = [machine("a", Draining=True, Requirements=False), machine("b", 2)]
        self.occupy("a", cluster(1, cpus=3)[0])
        page = self.assert_idle({"The machine is draining": 5, "No job is waiting": 2})
        self.assertEqual(page.counts(".legend")["Draining"], 5)

    def test_a_reservation(self):
        self.slots, self.config = [machine("a")], "RESERVATION_DELAY = 3600\nRESERVATION_DEBT_DELAY = -1\n"
        for job in cluster(1, 5, "bo", AllowedExecuteDuration=3000, JobCurrentStartDate=NOW - 2000):
            self.occupy("a", job)
        self.jobs += cluster(2, cpus=8, QDate=NOW - 3600) + cluster(3, 5, "bo")
        page = self.assert_idle({"Held for a job that needs more room": 3})
        self.assertEqual(page.counts(".legend")["Held"], 3)

    def make_random_pool(self, chance):
        self.slots, self.jobs, self.config = [], [], chance.choice(["", SMALL_CONFIG, "RESERVATION_DELAY = 60\n"])
        kinds = {}, {}, {"Draining": True}, {"State": '"Owner"'}, {"Requirements": False}, {"PartitionableSlot": False}

        def jobs(count, cpus):
            owner = chance.choice("abcdefghijkl")
            return cluster(len(self.jobs) + 1, count, owner, cpus, QDate=NOW - chance.randrange(200),
                           RequestMemory=chance.choice([128, 8000]),
                           AccountingGroup=quoted(f"{chance.choice(['bio', 'geo'])}.{owner}"))

        for number in range(chance.randint(1, 12)):
            self.slots.append(slot := machine(f"n{number}", chance.randint(1, 8), **chance.choice(kinds)))
            while slot["PartitionableSlot"] and slot["Cpus"] > 0 and chance.random() < 0.7:
                self.occupy(f"n{number}", jobs(1, chance.randint(1, slot["Cpus"]))[0])
        for _ in range(chance.randrange(6)):
            self.jobs += jobs(chance.randint(1, 5), chance.randint(1, 9))

    def test_used_and_idle_cores_are_those_of_the_slots(self):
        for seed in range(20 * int(os.environ.get("HAGGLE_TEST_BATCHES", 1))):
            with self.subTest(seed=seed):
                self.make_random_pool(random.Random(seed))
                total = sum(slot["Cpus"] for slot in self.slots)
                used = sum(slot["Cpus"] for slot in self.slots if "RemoteUser" in slot)
                site = self.serve_files()
                page = site.get(by="user")
                self.stop_server(site.process)
                tiles = [re.search(r"(\d+) of (\d+) in use", tile).groups() for tile in page.texts(".tile span")]
                self.assertEqual([sum(map(int, column)) for column in zip(*tiles)], [used, total])
                self.assertIn(f"{used} of {total} core", page.text_of(".figures"))
                self.assertEqual(sum(page.counts(".legend").values()), total)
                self.assertEqual(sum(page.counts("#idle").values()), total - used)


class Sources(SmallPoolTest):
    def test_changed_files_are_read_again_and_a_broken_one_keeps_the_last_reading(self):
        site = self.serve_files()
        self.assertEqual(len(site.get().all(".tile")), 2)
        self.replace("slots", 'Name = "a"\nCpus = (\n')
        self.wait_until(lambda: "slots:2" in site.get("/status").text_of("#problem"))
        page = site.get(by="user")
        self.assertIn("The files cannot be read now", page.text_of("#problem"))
        self.assertEqual(len(page.all(".tile")), 2)

        self.replace("slots", lines(self.slots + [machine("new")]))
        self.wait_until(lambda: len(site.get().all(".tile")), 3)
        self.assertEqual(site.get().text_of("#problem"), "")
        self.replace("config", SMALL_CONFIG + "GROUP_QUOTA_bio = 3\n")
        self.wait_until(lambda: site.get("/shares").rows("#groups")[0][:3], ["bio", "2", "3"])

    def test_a_bad_file_at_the_start(self):
        for name, text in ("slots", 'Name = "a"\nCpus = (\n'), ("jobs", "ProcId = 0\nA = (\n"), ("config", "A=1\n?\n"):
            options = self.snapshot()
            self.write(name, text)
            result = self.haggle("web", "--port", 0, *options, status=1)
            self.assertRegex(result.stderr, f"{name}(:|, line )2")
            self.assertEqual(result.stdout, "")

    def test_no_pool_at_the_start(self):
        self.assertIn("no pool answers", self.haggle("web", "--port", 0, status=1).stderr)

    def test_a_pipe(self):
        reading, writing = os.pipe()
        with open(writing, "w") as pipe:
            pipe.write(lines(self.slots))
        with open(reading) as pipe:
            site = self.start_web("--slots", "/dev/stdin", "--jobs", self.write("jobs", lines(self.jobs)), stdin=pipe)
        self.assertEqual([page.status for page in site.crawl().values() if page.status != 200], [])
        self.assertEqual(len(site.get().all(".tile")), 2)

    def test_a_busy_port_and_wrong_options(self):
        port = self.serve_files().port
        self.assertIn(f"cannot listen on 127.0.0.1:{port}",
                      self.haggle("web", "--port", port, *self.snapshot(), status=1).stderr)
        self.assertIn("--port must be", self.haggle("web", "--port", 65536, status=2).stderr)
        self.assertIn("from 1s to 1d", self.haggle("web", "--port", 0, "--interval", "0s", status=2).stderr)

    def test_a_signal_ends_it_and_leaves_no_process(self):
        for number in signal.SIGTERM, signal.SIGINT:
            site = self.serve_files()
            site.get()
            readers = children_of({site.process.pid})
            self.assertTrue(readers)
            with socket.create_connection(("127.0.0.1", site.port)):
                site.process.send_signal(number)
                self.assertEqual(site.process.wait(PATIENCE), 0, self.log.read_text())
            self.wait_until(lambda: list(filter(is_running, readers)), [])

    def test_browsing_changes_nothing_in_a_live_pool(self):
        self.small_pool_live()

        def state():
            return (self.query("JOBS", "ClusterId", "ProcId", "JobStatus", "RemoteHost"),
                    self.query("SLOTS", "Name", "Cpus", "State"), self.haggle("quota", "-af", "Name", "Quota").stdout,
                    (self.folder / "config").read_text())

        before = state()
        site = self.start_web()
        pages = site.crawl(site.target("/try", **{"quota.bio": 4, RANK: "-Mips"}))
        self.assertEqual({page.status for page in pages.values()}, {200})
        self.assertLessEqual({f"User {ANA}", f"User {BEN}"}, {page.text_of("h1") for page in pages.values()})
        self.cycle()
        self.assertEqual(state(), before)

    def test_pages_about_the_past_say_that_the_pool_is_silent(self):
        self.small_pool_live()
        site = self.start_web("--interval", "1h")
        self.server.send_signal(signal.SIGSTOP)
        self.addCleanup(self.server.send_signal, signal.SIGCONT)
        page = site.get("/shares", period="week")
        self.assertIn("records cannot be read", page.text_of("#time"))
        self.assertEqual(page.rows("#groups")[0][0], "bio")
        self.assertIn("the history cannot be read", site.get("/why", 404, job="99.0").text_of(".verdict"))

    def test_a_pool_that_stalls_is_called_slow_and_is_followed_afterwards(self):
        self.small_pool_live()
        site = self.start_web()
        with stopped(self.server.pid):
            self.wait_until(lambda: "slow to answer" in site.get("/status").text)
            self.assertEqual(len(site.get().all(".tile")), 2)
        self.advertise(live_machine("third"))
        self.wait_until(lambda: len(site.get().all(".tile")), 3)
        self.assertEqual(site.get().text_of("#problem"), "")

    def test_a_live_pool_is_read_once_in_an_interval(self):
        self.small_pool_live()
        site = self.start_web("--interval", "1h")
        self.advertise(live_machine("later"))
        self.assertEqual([target for target, page in site.crawl().items() if "slot1@later" in page.source], [])
        self.assertEqual(len(site.get(by="user").all(".tile")), 2)


if __name__ == "__main__":
    unittest.main()
