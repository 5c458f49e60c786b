"""Messages that the broker no longer has. A real one takes days to get there, so its replies are scripted."""

import asyncio
import contextlib

import pytest

from gateway.rocketmq import Move, Queue
from tests.events.support import all_events
from tests.site import eventually

from .test_connecting import read_header, sized
from .watching import consuming, until
from .wire import json_frame, route

PULL, READ_OFFSET, COMMIT, MEMBERS, ROUTE = 11, 14, 15, 38, 105


@contextlib.asynccontextmanager
async def stepping(code, remark):
    """A NameServer and broker that answers a pull at the group's offset, 3, with 10. Yields address and commits."""
    commits, handlers = [], []

    def answer(request, fields):
        if request == ROUTE:
            return {"body": route(f'{{0:"{address}"}}', queues=1)}
        if request == PULL:
            offsets = {"nextBeginOffset": "10", "minOffset": "10", "maxOffset": "10"}
            return {"extFields": offsets} | (
                {"code": code, "remark": remark} if fields["queueOffset"] == "3" else {"code": 19}
            )
        if request == COMMIT:
            commits.append(int(fields["commitOffset"]))
        return {READ_OFFSET: {"extFields": {"offset": "3"}}, MEMBERS: {"code": 1}}.get(request, {})

    async def serve(reader, writer):
        handlers.append(asyncio.current_task())
        with contextlib.closing(writer), contextlib.suppress(EOFError, OSError):
            while header := await read_header(reader):
                reply = answer(header["code"], header["extFields"])
                writer.write(sized(json_frame(opaque=header["opaque"], **reply)))

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        yield address, commits
        await asyncio.gather(*handlers)


@pytest.mark.parametrize(
    ("code", "remark", "moved"),
    [
        (21, "OFFSET_TOO_SMALL", True),
        (21, "OFFSET_RESET", True),
        (20, "MESSAGE_WAS_REMOVING", True),
        (19, "OFFSET_FOUND_NULL", True),
        (20, "NO_MATCHED_MESSAGE", False),
    ],
)
async def test_lost_messages_are_a_move_and_other_tags_are_not(code, remark, moved):
    async with stepping(code, remark) as (address, commits), consuming(address, "g", "t") as seen:
        await until(lambda: commits == [10])
    assert seen.moves == [Move(Queue("b", 0), 3, 10)] * moved


async def test_a_move_is_committed_only_once_its_owner_has_taken_note():
    commits_so_far = []

    async def on_move(move):
        commits_so_far.append(len(commits))
        if len(commits_so_far) < 3:
            raise OSError

    async with (
        stepping(21, "OFFSET_TOO_SMALL") as (address, commits),
        consuming(address, "g", "t", on_move=on_move),
    ):
        await until(lambda: commits)
    assert commits_so_far == [0, 0, 0]


async def test_skipped_messages_show_in_events_health_and_metrics(start_site):
    async with stepping(21, "OFFSET_TOO_SMALL") as (address, commits):
        site = await start_site(rocketmq={"name_server": address, "group": "g"})
        try:
            await eventually(lambda: commits)
            detail = "b/0 has no offset 3 and goes on from 10, so 7 messages were skipped"
            changes = [event["data"] for event in await all_events(site, type="status.changed")]
            assert changes.count({"component": "broker", "status": "connected", "detail": detail}) == 1
            assert (await site.get("/health")).json["broker"]["detail"] == detail
            metrics = (await site.get("/metrics")).body
            assert b"offset_moves_total 1.0" in metrics and b"messages_skipped_total 7.0" in metrics
        finally:
            await site.stop()
