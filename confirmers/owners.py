"""Which robots a camera, a template, a run or an inspection point belongs to, as the platform has it now."""

from collections.abc import Collection
from typing import NamedTuple

from confirmers import reads
from confirmers.protocol import NoEvidence, Site
from policies import robots
from policies.command import Command
from policies.records import Page, Point
from policies.robots import Robots, split_codes


class Told(NamedTuple):
    """What the platform has told of a command's robots."""

    robots: Robots = None
    was_read: bool = False
    """The platform has answered, even if it named no robot."""


async def ask(site: Site, command: Command) -> Told:
    """As `read_robots`, but a read that fails tells nothing."""
    try:
        return Told(await read_robots(site, command), was_read=True)
    except NoEvidence:
        return Told()


async def read_robots(site: Site, command: Command) -> Robots:
    """Every robot that a command bears on. None if the platform names none for one of its targets."""
    if named := robots.named_by(command):
        return named
    kind, codes = command.target_kind, command.codes
    if command.action == "create":
        kind, codes = "point", robots.points_of(command)
    if kind == "template" and len(codes) == 1 and (row := await reads.template(site, codes[0])):
        listed = {codes[0]: row.dog_code}
    else:
        listed = await owners(site, kind, codes)
    each = [split_codes(listed.get(code)) for code in codes]
    return tuple(dict.fromkeys(robot for own in each for robot in own)) if each and all(each) else None


async def owners(site: Site, kind: str, sought: Collection[str]) -> dict[str, str | None]:
    """By code, the comma-separated robots of every thing of a kind; of runs, only of those `sought`."""
    if kind == "camera":
        cameras = await reads.cameras(site)
        return {code: row.bind_device_code for code, row in cameras.seen.items()}
    if kind == "point":
        points = await reads.scan(site, "pointPage", Page[Point], lambda row: row.point_code)
        return {code: row.dog_code for code, row in points.seen.items()}
    if kind == "execution":
        runs = await reads.find_executions(site, set(sought), whole=False) if sought else {}
        return {code: row.dog_code for code, row in runs.items()}
    templates = (await reads.templates(site)).seen
    return {
        code if kind == "template" else row.task_name or "": row.dog_code for code, row in templates.items()
    }
