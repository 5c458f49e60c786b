"""The setting `site`, wherever a person could take one site for another."""

import csv
import io

from tests.console.support import MARKUP
from tests.site import ISSUE


async def test_it_shows_as_text_in_the_console_health_events_and_exports(start_site, visit):
    site = await start_site(site=f" ={MARKUP}\n")
    name, console = f"={MARKUP}", await visit(site)
    await site.call(*ISSUE)
    page = await console.get()
    assert page.text.startswith(f"{name} · Queue") and f"Station Gateway {name}" in page.text
    assert "<img src=x" not in page.source
    assert (await site.get("/health")).json["site"] == name
    assert {event["site"] for event in (await site.get("/v1/events")).json["items"]} == {name}
    [row] = csv.DictReader(io.StringIO((await site.get("/v1/ledger.csv")).body.decode("utf-8-sig")))
    assert row["site"] == f"'{name}"
