"""No English is left in Chinese pages.

Pages are found from the routes, links and forms, so a new one is covered as it is. What a crawl cannot bring about is
read in the source. An error in a program's own words belongs in the `diagnosis` of parts.html.
"""

import ast
import re
from pathlib import Path

import pytest
from jinja2 import Environment
from sqlalchemy import text

from gateway import console as package
from gateway.console import urgency
from gateway.console.app import _PRIVATE, _PUBLIC
from gateway.console.language import chinese
from gateway.store.tokens import create_token, revoke_tokens
from policies.rights import Role
from tests.console.reading import Reading
from tests.console.support import (
    CHARGE,
    FOR_A_PERSON,
    GO_TO,
    NIGHTLY,
    RESET,
    breach,
    in_doubt,
    suspend_clearing,
)
from tests.rules.test_lockouts import lock
from tests.site import FORWARD, PAN_STOP, eventually

SOURCE = Path(package.__file__).parent
BAD_SEARCHES = [
    "from=3/2",
    "state=1",
    "x=1",
    "from=2026-03-02&zone=1",
    "from=2026-03-03&to=2026-03-02",
    "key=%00",
]
ODD_SEARCHES = ["key=1", "from=2026-03-02&zone=Europe/Berlin", f"before={'0' * 20}"]


class Crawler:
    def __init__(self, site, person):
        self.site, self.person = site, person
        self.sources = {}
        person.http.headers.update({"Accept-Language": "zh-CN", "Cookie": "station_zone=Asia/Shanghai"})

    async def read(self, method, path, **options):
        page = await self.person.request(method, path.removeprefix("/console"), **options)
        is_page = page.headers["Content-Type"].startswith("text/html")
        assert is_page or page.status == 200, (path, page.source)
        self.sources.setdefault(page.source if is_page else "", f"{method} {path}")
        return Reading(page.source if is_page else "")

    def routes(self, method, ids):
        """Each route's path: for each of these entries, and with 0 for any other part that varies."""
        patterns = [
            path for its, path, _ in (*_PUBLIC, *_PRIVATE) if its in (method, "*") and path != "/logout"
        ]
        paths = (re.sub(r"\{id:.*?\}\}", id_, pattern) for pattern in patterns for id_ in ids)
        return [*dict.fromkeys("/console" + re.sub(r"\{.*?\}+", "0", path) for path in paths)]

    async def crawl(self, ids, *more):
        """Follow every link. Then send every route an empty form, and every form that was found a full one."""
        paths, forms = [*self.routes("GET", ids), *more], {}
        for path in paths:
            reading = await self.read("GET", path)
            links = (link.partition("#")[0] for link in reading.links if "lang=" not in link)
            paths += [
                link for link in dict.fromkeys(links) if link.startswith("/console") and link not in paths
            ]
            forms |= {action: fields for method, action, fields in reading.forms if method == "post"}
            assert len(paths) < 300, "the links have no end"
        for path in self.routes("POST", ids):
            await self.read("POST", path, data={"csrf": self.person.csrf})
        for action, fields in sorted(forms.items(), reverse=True):
            form = {
                field["name"]: field.get("value") or "已核对" for field in fields if "disabled" not in field
            }
            for _ in range(
                2 if action != "/console/logout" else 0
            ):  # The second is refused, or finds it done.
                await self.read("POST", action, data=form)

    def english(self):
        """Each text with English, and where it was. The site's names and the note of `site.clear` are data."""
        station = self.site.sim.station
        names = {"Checked", *(thing.name for thing in self.site.gateway.inventory._things.values())}
        names.add("Periodically at 02:00:00")  # A plan's schedule, in the platform's words.
        names |= {
            dock["dockName"] for r in station.robots.values() for dock in r.yard.docks(self.site.sim.options)
        }
        return {
            found: where for page, where in self.sources.items() for found in Reading(page).english(names)
        }

    def missed(self, *sentences):
        return [each for each in sentences if not any(chinese()[each] in page for page in self.sources)]


@pytest.fixture
async def site(start_site):
    site = await start_site(commands=FOR_A_PERSON, webhooks={"retry_delays": [0.01] * 6})
    for token in site.gateway.tokens.valid():  # Their names are English.
        await revoke_tokens(site.gateway.database, token.id)
    for caller, name in {"service": "巡检", "other": "调度", "operator": "小李"}.items():
        role = Role.OPERATOR if caller == "operator" else Role.SERVICE
        site.tokens[caller] = await create_token(site.gateway.database, name, role)
    await site.gateway.tokens.refresh()
    return site


async def test_a_bad_nights_pages_forms_and_notices(site, console):
    await site.post("/v1/webhooks", {"url": f"{site.url}/nowhere"})
    ids = [
        await in_doubt(site, command, key=command[0] + "1") for command in (NIGHTLY, GO_TO, RESET, PAN_STOP)
    ]
    await site.call(*RESET, caller="other")
    await site.clear(cleared := await in_doubt(site, ("chargeCtrl", {"dogCode": "DOG-003", "command": 1})))
    ids.append(cleared)
    ids += [await suspend_clearing(site), "0" * 20]
    crawler = Crawler(site, console)
    await crawler.crawl(ids, *(f"/history?{query}" for query in (*BAD_SEARCHES, *ODD_SEARCHES)))
    assert not crawler.missed(
        "Send it now", "Choose a verdict.", "Automatic clearing is on again.", "Evidence"
    )
    assert crawler.english() == {}


async def test_the_pages_of_lockouts_and_drives(site, console):
    await in_doubt(site, CHARGE)
    await lock(site, reason="检修")
    await breach(site)
    for robot in ("DOG-003", "DOG-002"):
        drive = (await site.post("/v1/drives", {"robot": robot}, caller="service")).json["id"]
        headers = {"Drive-Id": drive, "Drive-Sequence": "1"}
        step = await site.call("controlDog", FORWARD[1] | {"dogCode": robot}, headers=headers)
    await lock(site, "DOG-003", reason="检修")
    crawler = Crawler(site, console)
    await crawler.crawl([step.id, (await site.call(*RESET)).id])
    assert not crawler.missed("Release it", "Released lockouts", "End the drive", "Lock out and stop…")
    assert crawler.english() == {}


@pytest.mark.parametrize("fault", ["outage", "502_before"])
async def test_the_pages_while_the_platform_and_then_the_ledger_fail(site, console, fault):
    ids, crawler = [await in_doubt(site, CHARGE), await in_doubt(site, FORWARD)], Crawler(site, console)
    site.fault(fault, **({} if fault == "outage" else {"path": "*", "count": None}))
    await site.call("time")
    await eventually(lambda: site.gateway.links["platform"].detail)
    await crawler.crawl(ids, "/history?robot=1")
    async with site.gateway.database.transaction() as connection:
        await connection.execute(text("ALTER TABLE entries RENAME TO gone"))
    await crawler.crawl(ids)
    assert not crawler.missed("Technical detail", "The ledger cannot be used just now. Try again shortly.")
    assert crawler.english() == {}


async def test_the_login_and_every_refusal(site, console, visit, monkeypatch, logs):
    crawler = Crawler(site, console)
    monkeypatch.setattr(urgency, "top", None)
    for method, path in (("GET", ""), ("DELETE", "/history"), ("POST", "/moot"), ("POST", "/logout")):
        await crawler.read(method, path)
    await crawler.read(
        "POST", "/moot", data=b"\xff", headers={"Content-Type": "application/x-www-form-urlencoded"}
    )
    assert logs.getvalue().count(b'"call failed"') == 1
    logs.truncate(0)
    stranger = Crawler(site, await visit(site, None))
    await stranger.crawl(["0" * 20], "/login?ticket=1")
    assert not crawler.missed(
        "The console has failed, and the gateway's log has the cause. Check what was done."
    )
    assert not stranger.missed("That token is unknown, has expired, or has been revoked.")
    assert crawler.english() | stranger.english() == {}


def test_no_template_has_words_of_its_own():
    def own_words(file):
        tokens = Environment().lex(re.sub(r"{% block refresh %}\w+", "", file.read_text()))
        return Reading("".join(piece for _, kind, piece in tokens if kind == "data")).english()

    assert {
        file.name: words for file in SOURCE.glob("templates/**/*.html") if (words := own_words(file))
    } == {}


def test_no_notice_is_written_past_the_catalogue():
    calls = (node for file in SOURCE.rglob("*.py") for node in ast.walk(ast.parse(file.read_text())))
    told = [
        node.args[1]
        for node in calls
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "tell"
    ]
    assert (
        told and [ast.unparse(text) for text in told if isinstance(text, ast.Constant | ast.JoinedStr)] == []
    )


def test_no_translation_leaves_english_in():
    assert (
        set().union(*(Reading(re.sub(r"\{\w+\}", "", each)).english() for each in chinese().values()))
        == set()
    )


def test_english_is_noticed_wherever_a_person_would_read_it():
    page = """<p title="Hint">好 DOG-001 <code>dogPos</code> <code>it was refused</code> 小李 Li</p><b>Ready</b>
        <details class="diagnosis"><summary>详情</summary><code>no route to host</code></details>"""
    assert Reading(page).english(["Li"]) == {"Hint", "it was refused", "Ready"}
