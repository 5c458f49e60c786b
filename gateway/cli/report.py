"""`station-gateway report`."""

import asyncio
import sys
import time
from contextlib import AsyncExitStack
from datetime import tzinfo
from pathlib import Path
from typing import Annotated

import typer
from babel.dates import LOCALTZ
from sqlalchemy import make_url

from gateway.cli.files import replacing
from gateway.cli.options import Config
from gateway.clock import Clock
from gateway.commands.ports import Lane, LedgerUnavailable
from gateway.console.language import TAGS, Language, zone_named
from gateway.console.report.page import make_report
from gateway.console.report.period import BadPeriod, Period
from gateway.inventory import Inventory
from gateway.logs import configure_logs
from gateway.masking import Mask
from gateway.platform.cameras import Cameras
from gateway.platform.client import Platform
from gateway.platform.site import PlatformSite, Reads
from gateway.settings import Settings
from gateway.settings_file import load_settings
from gateway.status import Link
from gateway.store.bindings import WrongSite, bindings_in
from gateway.store.database import Database
from gateway.store.schema import migrate, revision
from gateway.telemetry import Metrics, Tracing
from policies.custody import UNKNOWN_SITE, is_same_site
from policies.pasted import language_in

_DOCTYPE = b"<!doctype html>"


def _language(typed: str) -> str:
    if (code := language_in(typed)) not in TAGS:
        raise typer.BadParameter(f"must be {' or '.join(TAGS)}")
    return code


def _zone(typed: str) -> tzinfo:
    if not (zone := zone_named(typed)):
        raise typer.BadParameter("must name a time zone, such as Asia/Shanghai or UTC")
    return zone


def report(
    since: Annotated[str, typer.Option(metavar="DATE", help="The first day, or a time.")],
    output: Annotated[Path, typer.Option("--output", "-o", dir_okay=False, help="The HTML file to write.")],
    until: Annotated[
        str,
        typer.Option(metavar="DATE", help="The last day, or a time. By default, now.", show_default=False),
    ] = "",
    language: Annotated[str, typer.Option(callback=_language, help="en or zh.")] = "en",
    zone: Annotated[
        tzinfo | None, typer.Option(parser=_zone, metavar="NAME", help="By default, this machine's.")
    ] = None,
    config: Config = None,
) -> None:
    """Write a period's account as one printable page. It needs neither a running gateway nor the platform."""
    configure_logs("warning", sys.stderr.buffer)
    reader, now = Language(language, zone or LOCALTZ), time.time()
    try:
        period = Period.typed(since, until, reader.zone, now)
    except BadPeriod as bad:
        raise typer.BadParameter(str(bad), param_hint=["--since", "--until"]) from None
    settings, output = load_settings(config), output.expanduser().resolve()
    try:
        if output.exists() and not _is_page(output):
            raise typer.BadParameter(
                f"{output} exists, and is no HTML page to replace", param_hint="--output"
            )
        with replacing(output) as file:
            file.write(asyncio.run(_page(settings, period, reader, now)))
    except OSError as error:
        raise typer.BadParameter(f"{output}: {error.strerror}", param_hint="--output") from None
    typer.echo(f"Wrote {output}.")


def _is_page(file: Path) -> bool:
    """Whether a file may be replaced. A slip of the hand must not cost the ledger or the settings."""
    if not file.is_file():
        return False
    with file.open("rb") as old:
        start = old.read(len(_DOCTYPE))
    return file.suffix.lower() in (".html", ".htm") or start in (b"", _DOCTYPE)


async def _page(settings: Settings, period: Period, language: Language, now: float) -> bytes:
    async with AsyncExitStack() as exits:
        database = await _ledger(settings, exits)
        platform = Platform(settings.platform, settings.limits, clock := Clock(), Tracing(), Metrics())
        exits.push_async_callback(platform.close)
        reads = Reads(platform, settings.limits)
        exits.push_async_callback(reads.close)
        link = Link("platform")
        link.status = "connected"  # So that the names are waited for, briefly.
        site = PlatformSite(reads, Cameras({}), Lane.AWAITED, settings.confirm)
        inventory = Inventory(site, link, database, clock)
        exits.push_async_callback(inventory.close)
        return await make_report(database, site, inventory, settings, period, language, now)


async def _ledger(settings: Settings, exits: AsyncExitStack) -> Database:
    """This site's ledger. An empty report of a new one, or one of another site's, would pass for the truth."""
    url = make_url(settings.database)
    missing = LedgerUnavailable(f"there is no ledger at {url.database}: check --config and its `database`")
    if url.drivername == "sqlite" and not await asyncio.to_thread(Path(url.database or "").exists):
        raise missing
    database = Database(settings.database, Mask.of(settings.platform))
    exits.push_async_callback(database.close)
    if await revision(database) is None:
        raise missing
    await migrate(database)
    async with database.reading() as connection:
        known = await bindings_in(connection)
    if known and known[-1] != UNKNOWN_SITE and not is_same_site(known[-1], settings.binding):
        raise WrongSite(f"the ledger belongs to {known[-1]}, and these settings are for {settings.binding}")
    return database
