"""Who may do what: the valid tokens, with their limits, expiry and last use."""

from aiohttp import web

from gateway.console.visit import Visit
from policies.entry import say
from policies.rights import Role

_ROLES = {
    Role.READER: say("Reader"),
    Role.SERVICE: say("Service"),
    Role.OPERATOR: say("Operator"),
    Role.AUDITOR: say("Auditor"),
    Role.GUARD: say("Guard"),
}


async def show(visit: Visit) -> web.Response:
    use = visit.gateway.token_use
    expiring = {token.id for token in use.expiring()}
    tokens = sorted(visit.gateway.tokens.valid(), key=lambda token: (token.id not in expiring, token.caller))
    return visit.page("tokens.html", tokens=tokens, expiring=expiring, last_use=use.last_use, roles=_ROLES)
