import pytest

from tests.events.chats import Chats
from tests.events.support import Receiver, web_server
from tests.rocketmq.broker import cluster

__all__ = ["cluster"]


@pytest.fixture
async def site(start_site):
    site = await start_site()
    await site.gateway.writer.write()  # The events of its start are in the log.
    return site


@pytest.fixture
async def receiver():
    receiver = Receiver()
    async with web_server(receiver.handle) as receiver.url:
        yield receiver


@pytest.fixture
async def chats():
    chats = Chats()
    async with web_server(chats.handle) as chats.url:
        yield chats
