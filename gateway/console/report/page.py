"""An account as one HTML page that needs no other file, and runs no script."""

import asyncio
import base64
import hashlib
import math
from collections import Counter
from functools import partial
from pathlib import Path

from confirmers import Site
from gateway.console.language import Language
from gateway.console.report.account import read_account
from gateway.console.report.period import Period
from gateway.console.templating import templates
from gateway.console.wording import Wording
from gateway.inventory import Inventory
from gateway.settings import Settings
from gateway.store.database import Database
from gateway.tasks import giving_way
from policies import advice
from policies.entry import say
from policies.states import State

_STYLE = Path(__file__).with_name("report.css").read_text("utf-8")
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
POLICY = f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; img-src data:; base-uri 'none'; form-action 'none'"
"""The page's Content-Security-Policy, which a saved copy keeps."""

_COLUMNS = {
    say("Succeeded"): (State.SUCCEEDED,),
    say("Found applied"): (State.APPLIED,),
    say("Rejected"): (State.REJECTED,),
    say("Not sent"): (State.NOT_SENT,),
    say("Not applied"): (State.NOT_APPLIED,),
    say("Moot or partial"): (State.MOOT, State.PARTIAL),
    say("Still open"): (State.SENDING, State.UNKNOWN, State.NEEDS_REVIEW),
}
_SETTLERS = {
    "platform": say("The platform's late reply"),
    "confirmer": say("The gateway's checks"),
    "gateway": say("The gateway, as after a later stop"),
}
_UNITS = (
    (0.9995, 0.001, ".0f", say("{count} ms")),
    (600, 1, ".3g", say("{count} s")),
    (3 * 3600, 60, ".0f", say("{count} min")),
    (math.inf, 3600, ",.1f", say("{count} h")),
)
"""Below how many seconds each is used, its size, and how it is written."""


async def make_report(
    database: Database,
    site: Site,
    inventory: Inventory,
    settings: Settings,
    period: Period,
    language: Language,
    now: float,
) -> bytes:
    """The page. Without the platform it has codes in place of names."""
    account = await read_account(database, site, period, settings.commands, now)
    await inventory.learn(account.commands.values())
    values = {
        "account": account,
        "site": settings.site,
        "names": inventory.robots(),
        "language": language,
        "say": language.say,
        "words": Wording(language, inventory),
        "stamp": lambda at: f"{language.local(at):%Y-%m-%d %H:%M:%S}",
        "lasting": partial(_lasting, language),
        "all_states": sum(account.by_caller.values(), Counter[str]()),
        "count_of": lambda column, states: sum(states[state] for state in column),
        "headings": [language.say(heading) for heading in _COLUMNS],
        "rules": advice,
        "style": _STYLE,
        "policy": POLICY,
        "COLUMNS": _COLUMNS,
        "SETTLERS": _SETTLERS,
    }
    return await asyncio.to_thread(giving_way, _render, values)


def _render(values: dict[str, object]) -> bytes:
    """The page, made piece by piece: joining or encoding a whole page would hold the interpreter's lock."""
    page = bytearray()
    for piece in templates.get_template("report_page.html").generate(values):
        page += piece.encode(errors="replace")
    return bytes(page)


def _lasting(language: Language, seconds: float) -> str:
    size, form, unit = next((size, form, unit) for below, size, form, unit in _UNITS if seconds < below)
    return language.say(unit, count=format(seconds / size, form))
