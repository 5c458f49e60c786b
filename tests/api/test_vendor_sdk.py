"""A caller that uses the vendor's SDK keeps its own timeouts and attempts, and gets advice that it can follow."""

import ast
import asyncio
import contextlib
import re
from pathlib import Path

import aiohttp
import pytest

from gateway.api import middleware
from policies import problems, refusals
from policies.problems import Problem
from tests.api.test_problems import SDK
from tests.site import DISABLE, HALT, ISSUE

HEADERS = re.compile(r"Idempotency|Repeat-Of|Authorization|X-Access|(new|same) key")


async def query(site, timeout):
    """As the SDK makes one: a second attempt after a timeout or a broken connection."""
    for _ in range(2):
        with contextlib.suppress(aiohttp.ClientConnectionError, TimeoutError):
            return await asyncio.wait_for(site.call("dogPage", headers=SDK), timeout)
    return None


@pytest.mark.parametrize("timeout", [10, 60])
@pytest.mark.parametrize("fault", ["hang_before", "drop_before"])
async def test_a_query_has_two_attempts_in_all(site, fault, timeout):
    for _ in range(4):
        site.fault(fault, "dogPage")
    assert await query(site, timeout) is None
    await asyncio.sleep(30)
    assert len(site.sim.arrivals("dogPage")) == 2


async def test_its_own_second_attempt_mends_a_query(site):
    site.fault("drop_before", "dogPage")
    assert (await query(site, 10)).data["records"]


@pytest.mark.parametrize("command", [ISSUE, HALT])
async def test_it_hears_a_slow_reply_for_as_long_as_it_waits(site, command):
    site.fault("hold", command[0])
    call = asyncio.create_task(site.call(*command, headers=SDK))
    await asyncio.sleep(40)
    site.sim.release()
    reply = await call
    assert (reply.json["success"], reply.outcome) == (True, "succeeded")
    assert len(site.sim.arrivals(command[0])) == 1


async def test_one_that_gave_up_first_gets_the_result_with_its_retry(site):
    site.fault("hold", "issue")
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(site.call(*ISSUE, headers=SDK), 10)
    await asyncio.sleep(5)
    site.sim.release()
    await asyncio.sleep(5)
    reply = await site.call(*ISSUE, headers=SDK)
    assert [reply.data] == [run.code for run in site.sim.patrols("TM-001")]


async def test_a_lost_stop_is_not_held_back(site):
    site.fault("drop_before", "switchTaskModelStatus")
    with pytest.raises(aiohttp.ClientConnectionError):
        await asyncio.wait_for(site.call(*DISABLE, headers=SDK), 2)


async def test_it_is_told_how_to_repeat_without_a_header(site):
    await site.call(*ISSUE, headers=SDK)
    for caller in ("service", "other", None):
        message = (await site.call(*ISSUE, caller=caller, headers=SDK)).json["msg"]
        assert message.startswith(("ALREADY_APPLIED", "TOKEN_INVALID")) and not HEADERS.search(message)


@pytest.mark.parametrize("module", [problems, refusals, middleware])
def test_no_sentence_that_it_can_meet_asks_for_a_header(module):
    """Those about a used key answer only a caller that has sent one."""
    nodes = ast.walk(ast.parse(Path(module.__file__).read_text()))
    texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    advice = [text for text in texts if HEADERS.search(text) and text.endswith((".", ": "))]
    told = [Problem("NOT_SENT", f"{text}id").detail_without_headers for text in advice]
    assert (
        advice
        and [text for text in told if HEADERS.search(text) and "is Idempotency-Key was" not in text] == []
    )
