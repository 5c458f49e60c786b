"""The recipe "Drive from a browser", in Chromium, from another origin than the gateway's."""

import math
import tomllib

import pytest
from aiohttp import web
from playwright.async_api import expect

from tests.console.conftest import launched_browser
from tests.events.support import web_server
from tests.recipes.reader import Shell, blocks, swapped
from tests.site import FORWARD, ISSUE, eventually

pytestmark = pytest.mark.real_time

SETTING, TOKEN, PAGE = blocks("Drive from a browser")
# Notes each command as the page sends it. With `losesStops` the network drops its stops.
WIRETAP = """
window.sent = [];
const real = fetch;
window.fetch = (url, options) => {
  const {command} = JSON.parse(options.body);
  sent.push(command);
  return command === 0 && window.losesStops ? new Promise(() => {}) : real(url, options);
};
"""


async def test_the_robot_moves_while_a_key_is_held_and_the_page_is_open(start_site, tmp_path, database_url):
    async def serve(_):
        return web.Response(text=swapped(PAGE, "http://127.0.0.1:8080", site.url), content_type="text/html")

    async def hold(tab):
        await tab.keyboard.down("ArrowUp")
        await eventually(lambda: robot.activity == "move")

    async def take():
        tab = await browser.new_page()
        tab.on("pageerror", lambda error: errors.append(error))
        await tab.clock.install()
        await tab.add_init_script(WIRETAP)
        await tab.goto(origin)
        await tab.get_by_placeholder("Token").fill(site.tokens["joystick"])
        await tab.get_by_role("button", name="Take the robot").click()
        await expect(tab.get_by_role("status")).to_contain_text("Hold an arrow key")
        return tab

    errors = []
    async with web_server(serve) as origin, launched_browser() as browser:
        setting = tomllib.loads(swapped(SETTING, "http://127.0.0.1:3000", origin))
        site = await start_site(sim={"move_seconds": math.inf}, **setting)  # Only a stop ends a step.
        robot = site.sim.station.robots["DOG-001"]
        site.tokens["joystick"] = await Shell(tmp_path / "home").beside(site, database_url).output(TOKEN)
        await site.gateway.tokens.refresh()
        assert (await site.call(*ISSUE, caller="joystick")).code == "FORBIDDEN"

        tab = await take()
        await hold(tab)
        assert (await site.call(*FORWARD)).code == "IN_USE"
        async with tab.expect_response(
            lambda reply: '"command":0' in (reply.request.post_data or "")
        ) as stop:
            await tab.keyboard.up("ArrowUp")
        request_id = (await stop.value).headers["x-request-id"]
        await eventually(lambda: any(each.accepted for each in site.sim.log if each.request_id == request_id))
        await tab.clock.run_for(500)
        sent = await tab.evaluate("sent")
        assert (set(sent[1:-1]), sent[-1]) == ({1}, 0)
        await eventually(lambda: robot.activity == "rest")

        await hold(tab)
        await tab.close()
        await eventually(lambda: robot.activity == "rest")

        tab = await take()
        await tab.evaluate("window.losesStops = true")
        await hold(tab)
        await tab.close()
        await eventually(lambda: robot.activity == "rest")
    assert not errors
