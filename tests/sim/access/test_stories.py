"""Stories that seeds have told, written out."""

import asyncio

from tests.sim.access.run import AccessRun
from tests.sim.scripts import play


def test_a_slow_look_does_not_take_a_paused_run_for_resumed():
    """The first look saw it running, and then waited for its stops while a second look saw it paused."""

    async def script(run):
        people = run.callers
        await people.make_plans()
        await people.start_plan("DOG-001")
        await run.network.order(kind="slow_reply", path="taskCtrl", seconds=20)
        first = asyncio.create_task(people.lock("fitter", "DOG-002", run.world.dice("script")))
        await asyncio.sleep(4.5)  # The watch that this one began looks every 5 s.
        await people.lock("fitter", "DOG-001", run.world.dice("script"), stop=True)
        await first

    access = play(script, kind=AccessRun, patrol_seconds=600).access
    assert ([each.status for each in access.runs], access.alerts) == (["running", "paused"], [])
