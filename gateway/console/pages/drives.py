"""Drives under way, and ending one."""

from aiohttp import web

from gateway.console.visit import HOME, LIMITED, Visit, go_to
from policies import rights
from policies.access_views import DriveView
from policies.pasted import ENTRY_ID
from policies.problems import Problem


async def show(visit: Visit) -> web.Response:
    token = visit.exchange.caller

    def may_end(drive: DriveView) -> bool:
        return not rights.may_end_drive(token.role, token.limits, drive.robot, drive.driver == token.caller)

    await visit.inventory.learn([])
    return visit.page("drives.html", drives=await visit.gateway.access.drives(), may_end=may_end)


async def end(visit: Visit) -> web.Response:
    access, language, drive_id = visit.gateway.access, visit.language, visit.exchange.path_id
    try:
        await access.end_drive(visit.exchange.caller, drive_id)
        drive = await access.drive(drive_id)
    except Problem as problem:
        is_limit = problem.code == "FORBIDDEN"
        visit.tell("bad", language.say(LIMITED) if is_limit else language.say("There is no such drive."))
    else:
        visit.tell("good", language.say("The drive of {who} has ended.", who=drive.driver))
    return go_to(f"{HOME}/drives")


ROUTES = [("GET", "/drives", show), ("POST", f"/drives/{{id:{ENTRY_ID}}}/end", end)]
