"""What the tests of `haggle web` share: a client, a reader of its pages, and a small pool in files and live."""

import http.client
import os
import subprocess
from html.parser import HTMLParser
from urllib.parse import parse_qs, urlencode, urljoin, urlsplit

from placement import PlacementTest, cluster, machine, quoted
from pool import RUNNING, PoolTest, machine as live_machine
from wire import PATIENCE

VOID_TAGS = {"meta", "link", "img", "input", "br", "hr", "wbr", "col"}


class Element:
    def __init__(self, tag, attributes=()):
        self.tag, self.attributes, self.children = tag, dict(attributes), []

    def descendants(self):
        for child in self.children:
            if isinstance(child, Element):
                yield child
                yield from child.descendants()

    def is_named(self, name):
        return name in (self.tag, f"#{self.attributes.get('id')}",
                        *(f".{each}" for each in self.attributes.get("class", "").split()))

    def all(self, selector):
        """The selector has tags, #ids and .classes, each within the one before."""
        first, _, rest = selector.partition(" ")
        found = [element for element in self.descendants() if element.is_named(first)]
        return [inner for element in found for inner in element.all(rest)] if rest else found

    def texts(self, selector):
        return [element.text for element in self.all(selector)]

    def text_of(self, selector):
        found = self.texts(selector)
        assert found, f"no {selector} in: {self.text}"
        return found[0]

    def rows(self, selector):
        """The cells that have text, of each row below the headings."""
        return [[cell.text for cell in row.children if isinstance(cell, Element) and cell.text]
                for row in self.all(f"{selector} tbody tr")]

    @property
    def exact_text(self):
        return "".join(child if isinstance(child, str) else child.exact_text for child in self.children)

    @property
    def text(self):
        return " ".join(self.exact_text.split())


class TreeBuilder(HTMLParser):
    def __init__(self, root):
        super().__init__()
        self.open = [root]

    def handle_startendtag(self, tag, attributes):
        self.open[-1].children.append(Element(tag, attributes))

    def handle_starttag(self, tag, attributes):
        self.handle_startendtag(tag, attributes)
        if tag not in VOID_TAGS:
            self.open.append(self.open[-1].children[-1])

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag, f"</{tag}> closes another element, at {self.getpos()}"

    def handle_data(self, data):
        self.open[-1].children.append(data)


class Page(Element):
    """An answer, which must be UTF-8 and, if it is HTML, well nested."""

    def __init__(self, response):
        super().__init__("")
        self.status, self.headers, self.source = response.status, response.headers, response.read().decode()
        if self.headers.get_content_type() == "text/html":
            TreeBuilder(self).feed(self.source)

    def counts(self, selector):
        """Of a legend or a list of reasons: each entry's number, by its label."""
        return {(item.texts("span") or item.texts("a"))[0]: float(item.text_of("b").replace(",", ""))
                for item in self.all(f"{selector} li")}


class Site:
    """A `haggle web` that was started with its output to a pipe."""

    def __init__(self, process):
        self.process = process
        self.address = process.stdout.readline().decode().removesuffix("\n")
        assert self.address, f"haggle web ended with status {process.wait()}"
        parts = urlsplit(self.address)
        self.port, self.token = parts.port, parse_qs(parts.query)["token"][0]

    def request(self, target, method="GET", **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            connection.request(method, target, headers=headers)
            return Page(connection.getresponse())
        finally:
            connection.close()

    def target(self, path="/", **query):
        return f"{path}?{urlencode(query | {'token': self.token})}"

    def get(self, path="/", status=200, **query):
        """Follows a redirection."""
        page = self.request(self.target(path, **query))
        if page.status == 303:
            page = self.request(urljoin("/", page.headers["Location"]))
        assert status in (page.status, None), f"{path} {query} gave {page.status}: {page.text}"
        return page

    def crawl(self, *targets):
        """Every page that links lead to from these and from the first, by its address."""
        pages, pending = {}, [self.target(), *targets]
        while pending:
            if (target := pending.pop()) not in pages:
                page = pages[target] = self.request(target)
                links = [link.attributes["href"] for link in page.all("a")] + page.headers.get_all("Location", [])
                assert all(link.startswith(("./", "#")) for link in links), f"{target} leads elsewhere: {links}"
                pending += [link[1:].partition("#")[0] for link in links if link.startswith("./")]
        return pages


SMALL_CONFIG = """UID_DOMAIN = example.org
NEGOTIATOR_PRE_JOB_RANK = Mips
GROUP_NAMES = bio, geo
GROUP_QUOTA_bio = 2
GROUP_QUOTA_geo = 4
"""
ANA, BEN = "bio.ana@example.org", "geo.ben@example.org"


class WebTest(PoolTest, PlacementTest):
    """In the small pool, `fast` and `slow` have 4 cores each. Jobs 1.0 and 1.1 of ana and 2.0 of ben run on `fast`.
    The cap of ana's group holds back 1.2 and 1.3, and ben's 3.0 asks for too much memory."""

    def start_web(self, *arguments, **options):
        process = self.start("web", "--port", 0, "--interval", "1s", *arguments, stdout=subprocess.PIPE, **options)
        self.addCleanup(self.stop_server, process)
        return Site(process)

    def serve_files(self, *arguments):
        return self.start_web(*self.snapshot(), *arguments)

    def replace(self, name, text):
        os.replace(self.write("new", text), self.folder / name)

    def small_pool_in_files(self):
        self.config = SMALL_CONFIG
        self.slots = [machine(name, 4, Mips=mips, Memory=4096) for name, mips in (("fast", 9), ("slow", 2))]
        ana = cluster(1, 4, "ana", AccountingGroup='"bio.ana"')
        for job, name in zip(ana[:2] + cluster(2, 1, "ben", AccountingGroup='"geo.ben"'), (ANA, ANA, BEN)):
            self.occupy("fast", job, AccountingGroup=quoted(name))
        self.jobs += ana[2:] + cluster(3, 1, "ben", AccountingGroup='"geo.ben"', RequestMemory=102400)

    def small_pool_live(self, **attributes):
        self.start_server(SMALL_CONFIG)
        self.advertise(live_machine("fast", Mips=9), live_machine("slow", Mips=2))
        self.submit(4, AccountingGroup='"bio.ana"', **attributes)
        self.submit(AccountingGroup='"geo.ben"', **attributes)
        self.submit(AccountingGroup='"geo.ben"', RequestMemory=102400, **attributes)
        self.cycle()
        self.wait_until(lambda: self.statuses().count(RUNNING), 3)
