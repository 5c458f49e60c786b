"""What a command leaves to the garbage collector, whose runs hold up every call."""

import asyncio
import gc

import pytest

from gateway.api.routes import Exchange
from gateway.commands.sender import Attempt
from policies.call import Call
from tests.site import HALT, PAN


def alive():
    return {id(each): each for each in gc.get_objects() if type(each) in (Exchange, Call, Attempt)}


@pytest.mark.parametrize("command", [PAN, HALT], ids=["command", "stop"])
async def test_an_answered_command_is_freed_without_it(site, command):
    before = alive()
    gc.disable()
    try:
        for key in "abc":
            assert (await site.call(*command, key=key)).status == 200
        await asyncio.sleep(120)  # Even a cancelled timer holds its context until it is due.
        assert alive().keys() <= before.keys()
    finally:
        gc.enable()
