"""A site's account, and a report's tables."""

import html
import re

from gateway.commands.ports import Lane
from gateway.console.report.account import read_account
from gateway.console.report.period import Period


async def account_of(site, since=0, until=None):
    gateway = site.gateway
    await gateway.writer.write()
    now, platform = gateway.clock.now(), gateway.sites[Lane.AWAITED]
    period = Period(since, until or now)
    return await read_account(gateway.database, platform, period, site.settings.commands, now)


def table(source, name):
    """The text of each cell, by row, without the heading."""
    body = re.search(rf'(?s)<table[^>]* id="{name}">.*?</thead>(.*?)</table>', source)[1]
    return [
        [_text(cell) for cell in re.findall(r"(?s)<t[hd][^>]*>(.*?)</t[hd]>", row)]
        for row in re.findall(r"(?s)<tr.*?</tr>", body)
    ]


def _text(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())
