"""The console over plain HTTP, as a browser without scripts sees it, and entries to look at."""

import html
import re
from dataclasses import dataclass

import aiohttp
from sqlalchemy import insert

from gateway.clock import new_id
from gateway.store import tables
from tests.site import FORWARD, ISSUE, eventually

CHARGE = ("chargeCtrl", {"dogCode": "DOG-001", "command": 1})
NIGHTLY = ("issue", {"taskCode": "TM-PERIODIC"})
GO_TO = ("setPosToDog", {"dogCode": "DOG-002", "edgeCode": "EDGE-002-2", "x": 2000, "y": 750})
RESET = ("ptzReset", {"cameraCode": "CAM-001"})
MARKUP = """<img src=x onerror="document.title='run'"> 一号 & {name} %s"""
FOR_A_PERSON = {"review_after": 0, "auto_clear": False}
"""The `[commands]` of a site that leaves every doubt to its operators at once."""


@dataclass
class Page:
    status: int
    url: object
    headers: dict
    source: str

    @property
    def text(self):
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", self.source)).split())

    @property
    def ids(self):
        """The entries that it links to, in order."""
        return list(dict.fromkeys(re.findall(r'href="/console/entries/(\w{20})"', self.source)))

    @property
    def csrf(self):
        return re.search(r'name="csrf" value="([^"]+)"', self.source)[1]


class Operator:
    def __init__(self, site):
        self.site = site
        self.http = aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True))
        self.csrf = None

    async def request(self, method, path, **options):
        async with self.http.request(method, f"{self.site.url}/console{path}", **options) as response:
            return Page(response.status, response.url, response.headers, await response.text())

    async def get(self, path="", **params):
        return await self.request("GET", path, params=params)

    async def post(self, path, **form):
        return await self.request("POST", path, data={"csrf": self.csrf, **form})

    async def log_in(self, token, then="", **options):
        form = {"csrf": (await self.get("/login")).csrf, "token": token, "next": then}
        page = await self.request("POST", "/login", data=form, **options)
        self.csrf = page.csrf if 'name="csrf"' in page.source else None
        return page


async def in_doubt(site, command=FORWARD, fault="drop_before", **options):
    """The id of a lost command's entry, once a confirmer has looked and any verdict may be given."""
    entry_id = await site.lose(fault, *command, **options)
    await site.reaches(entry_id, "needs_review")
    await eventually(lambda: site.gateway.commands.ledger.current(entry_id).quiet_at)
    return entry_id


async def failed_dispatch(site):
    """The id of a lost issue whose run exists and was not dispatched, and that run's code."""
    site.fault("dispatch_fails", "issue", reply="drop")
    entry_id = (await site.call(*ISSUE, headers={"Prefer": "respond-async"})).id
    await eventually(lambda: site.alerts(entry_id))
    return entry_id, site.sim.patrols("TM-001")[-1].code


async def suspend_clearing(site):
    """The id of an accepted issue whose run the task list does not show, once that has been noticed."""
    site.sim.options.hidden_runs = True
    proof = await site.call(*ISSUE)
    assert await eventually(lambda: site.alerts(proof.id)) == ["clearing_suspended"]
    return proof.id


async def breach(site):
    """The code of a run that the platform has begun by itself on DOG-001, once its lockouts have seen it."""
    station, held = site.sim.station, site.gateway.commands.ledger.state.lockouts.in_force
    [run] = station.scheduler.issue(station.templates.get("TM-001"), "caller")
    await eventually(lambda: any(run.code in lockout.breaches for lockout in held.values()))
    return run.code


async def add_history(database, times, *, robot="DOG-001", caller="service", state="succeeded", drive=None):
    """Settled entries at those times, written straight to the database."""
    rows = [
        {
            "id": new_id(at),
            "operation": "chargeCtrl",
            "request": f'{{"dogCode":"{robot}","command":"1"}}',
            "action": "charge",
            "scopes": f'["charge/robot:{robot}"]',
            "caller": caller,
            "key": f"key-{at}",
            "request_id": f"request-{at}",
            **dict.fromkeys(
                ("created_at", "first_try_at", "tried_at", "changed_at", "over_at", "quiet_at"), at
            ),
            "changed_by": "platform",
            "state": state,
            "version": 1,
            "answered": True,
            "drive": drive,
        }
        for at in times
    ]
    step = {"version": 1, "state": state, "by": "platform", "reason": "The platform accepted it."}
    async with database.transaction() as connection:
        await connection.execute(insert(tables.entries), rows)
        targets = [{"entry_id": row["id"], "code": robot, "is_stop": False} for row in rows]
        await connection.execute(insert(tables.targets), targets)
        steps = [{"entry_id": row["id"], "at": row["created_at"], **step} for row in rows]
        await connection.execute(insert(tables.steps), steps)
    return [row["id"] for row in rows]
