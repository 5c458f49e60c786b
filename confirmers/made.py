"""What an issue or create may have made, as the platform lists it now. It is read for a person, not for a look."""

from confirmers import create, reads, runs
from confirmers.protocol import Site
from policies.entry import Entry, say
from policies.records import Execution

_OLDER = say("That code was there before this command was sent, so the command did not make it.")


async def _before(site: Site, issue: Entry) -> runs.Before:
    """Its baseline. A site's own confirmer may have stored one of another shape."""
    try:
        return runs.Before.model_validate(issue.baseline)
    except ValueError:
        return await runs.Before.describe(issue.command.codes[0], site)


async def runs_since(site: Site, issue: Entry) -> dict[str, Execution]:
    """Its template's runs that are not known to be older than it, whoever made them."""
    before = await _before(site, issue)
    rows = await before.runs_now(site, any_robot=True)
    return {code: row for code, row in rows.items() if code not in before.runs}


async def why_not_made(site: Site, maker: Entry, code: str) -> str | None:
    """The reason that an issue or create cannot have made `code`, if there is one."""
    return await (_why_not_run if maker.command.action == "issue" else _why_not_template)(site, maker, code)


async def _why_not_run(site: Site, issue: Entry, code: str) -> str | None:
    before = await _before(site, issue)
    if code in before.runs:
        return _OLDER
    if code in await before.runs_now(site, any_robot=True):
        return None
    if (row := (await reads.find_executions(site, {code})).get(code)) is None:
        return say("The platform lists no run with that code. Check the code, or leave it out.")
    return None if row.task_code == before.code else say("That run is of another template.")


async def _why_not_template(site: Site, maker: Entry, code: str) -> str | None:
    if (row := (await reads.templates(site)).whole().get(code)) is None:
        return say("The platform lists no template with that code. Check the code, or leave it out.")
    if isinstance(maker.baseline, dict) and code in maker.baseline.get("codes", ()):
        return _OLDER
    return None if create.may_be_named(maker.command, row) else say("That template has another name.")
