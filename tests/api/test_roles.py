"""The auditor and the guard, on every route that there is."""

import re

from gateway.api.table import ROUTES
from gateway.simulator.commands import COMMANDS
from policies.rights import Role
from tests.site import DISABLE, FORWARD, HALT, ISSUE, PAN, PAN_STOP

FOR_GUARDS = {
    "/remoteApi/taskCtrl",
    "/remoteApi/controlDog",
    "/remoteApi/chargeCtrl",
    "/remoteApi/cameraCtrl",
}
LOCKOUTS = {("GET", "/v1/lockouts/{id}"), ("POST", "/v1/lockouts"), ("GET", "/v1/lockouts")}


async def is_let_in(site, route, caller):
    path = re.sub("{.*?}", "0" * 20, route.path)
    return (await site.request(route.method, path, caller=caller, data=b"[]")).status != 403


async def test_an_auditor_may_use_every_route_that_reads_and_no_other(site):
    await site.add_token("auditor", Role.AUDITOR)
    for route in ROUTES:
        reads = route.method == "GET" or route.tag == "queries"
        assert await is_let_in(site, route, "auditor") == reads, (route.method, route.path)


async def test_an_auditor_reads_every_callers_entries_and_events_and_causes_no_look(site, monkeypatch):
    await site.add_token("auditor", Role.AUDITOR)
    done, lost = (await site.call(*ISSUE)).id, await site.lose("drop_before", *FORWARD, caller="other")
    hurried = []
    monkeypatch.setattr(site.gateway.commands.confirmation, "hurry", hurried.append)
    for path in ("/v1/ledger", "/v1/ledger.csv", "/v1/events"):
        body = (await site.get(path, caller="auditor")).body.decode()
        assert done in body and lost in body, path
    for caller, looks in (("auditor", []), ("operator", [lost])):
        reply = await site.get(f"/v1/ledger/{lost}", caller=caller, headers={"Prefer": "wait=1"})
        assert (reply.json["id"], hurried) == (lost, looks)


async def test_a_guard_may_use_queries_stops_and_lockouts_and_no_other_route(site):
    await site.add_token("guard", Role.GUARD)
    for route in ROUTES:
        is_named = route.path in FOR_GUARDS or (route.method, route.path) in LOCKOUTS
        may = route.role is None or route.tag == "queries" or is_named
        assert await is_let_in(site, route, "guard") == may, (route.method, route.path)


async def test_a_guard_sends_the_harmless_stops_even_flawed_and_no_other_command(site):
    await site.add_token("guard", Role.GUARD)
    run = (await site.call(*ISSUE)).data
    resume, terminate, pause = (("taskCtrl", {"taskExecuteCode": run, "command": n}) for n in (3, 4, 2))
    charge, cancel_return = (("chargeCtrl", {"dogCode": "DOG-001", "command": n}) for n in (1, 2))
    for command in (resume, terminate, charge, FORWARD, PAN, DISABLE):
        assert (await site.call(*command, caller="guard")).status == 403, command
    harmless = [pause, cancel_return, HALT, PAN_STOP]
    for operation, body in harmless:
        assert (await site.call(operation, body | {"why": "door open"}, caller="guard")).status == 200
    arrived = [arrival.path for arrival in site.sim.log if arrival.path in COMMANDS]
    assert arrived == ["issue", *(operation for operation, _ in harmless)]
