"""The consumer and the probe against Apache's servers. One module, so that each release starts once."""

import asyncio
import contextlib
import json
import random
import shutil
import signal
import sys
import time
from asyncio import to_thread

import pytest
from structlog.testing import capture_logs

from gateway.rocketmq import Move, Queue

from .broker import Outgoing
from .watching import consuming, probe_until, probed, until

pytestmark = pytest.mark.timeout(400)


def drained(cluster, group, topic):
    return probe_until(lambda report: report.backlog == 0, cluster.name_server, group, topic)


async def test_bodies_arrive_byte_for_byte_with_their_ids_and_times(cluster, group):
    topic = cluster.create_topic(queues=2)
    plain = json.dumps({"name": "主变压器"}, ensure_ascii=False)
    bodies = [
        plain.encode(),
        json.dumps(plain).encode(),
        bytes(range(256)),
        random.Random(1).randbytes(1_000_000),
    ]
    before = time.time() * 1000
    ids = cluster.publish(topic, [Outgoing(body, queue=1) for body in bodies])
    async with consuming(cluster.name_server, group, topic) as seen:
        await seen.count(4)
    assert seen.bodies == bodies
    assert [(m.id, m.tag, m.queue, m.offset, m.fault) for m in seen.messages] == [
        (id, "a", Queue("broker-a", 1), offset, None) for offset, id in enumerate(ids)
    ]
    assert all(before - 1 <= m.born_ms <= m.stored_ms <= time.time() * 1000 for m in seen.messages)
    assert [status for status, _ in seen.statuses] == ["connecting", "connected", "disconnected"]


@pytest.mark.parametrize(
    ("compression", "magic"),
    [("LZ4", b"\x04\x22\x4d\x18"), ("ZSTD", b"\x28\xb5\x2f\xfd"), ("ZLIB", b"\x78\x5e")],
)
async def test_compressed_bodies_are_inflated_up_to_the_cap(cluster, group, compression, magic):
    topic = cluster.create_topic()
    fits = b"1,2,3,4;\n\n" * 20_000
    cluster.publish(topic, [Outgoing(fits + b"!"), Outgoing(fits)], compression=compression)
    stored = b"".join(path.read_bytes() for path in (cluster.home / "broker-a" / "commitlog").iterdir())
    assert (magic in stored, fits in stored) == (True, False)
    async with consuming(cluster.name_server, group, topic, max_body=len(fits)) as seen:
        await seen.count(2)
    assert [(m.body, m.fault) for m in seen.messages] == [(None, "too_large"), (fits, None)]


async def test_messages_sent_as_one_batch_keep_their_own_ids(cluster, group):
    sent = [Outgoing(b"same"), Outgoing(b"same"), Outgoing(b"other", "b")]
    queue_types = ["", "BatchCQ"] if cluster.version >= "5" else [""]  # The second stores one record.
    for topic in [cluster.create_topic(queue_type=queue_type) for queue_type in queue_types]:
        ids = cluster.publish_batch(topic, sent) + cluster.publish_batch(topic, sent)
        async with consuming(cluster.name_server, group, topic, tags=()) as seen:
            await drained(cluster, group, topic)
        assert len(set(ids)) == 6
        assert [(m.offset, m.id, m.tag, m.body) for m in seen.messages] == [
            (offset, ids[offset], m.tag, m.body) for offset, m in enumerate(sent * 2)
        ]


async def test_ten_thousand_messages_keep_their_order_in_each_of_many_queues(cluster, group):
    topic = cluster.create_topic(queues=16)
    sent = [Outgoing(b"%d" % n, queue=n % 16, id=f"ID{n // 2}") for n in range(10_000)]
    async with consuming(cluster.name_server, group, topic) as seen:
        await to_thread(cluster.publish, topic, sent)
        await drained(cluster, group, topic)
    by_queue = sorted(seen.messages, key=lambda m: m.queue)
    assert [(m.id, m.body) for m in by_queue] == [(m.id, m.body) for m in sorted(sent, key=lambda m: m.queue)]


async def test_other_tags_are_passed_over_even_with_the_same_hash(cluster, group):
    topic = cluster.create_topic()
    tags = ["Aa", "BB", "other", "告警", *["other"] * 2000, "BB"]  # Java hashes Aa and BB alike.
    cluster.publish(topic, [Outgoing(b"x", tag) for tag in tags])
    async with consuming(cluster.name_server, group, topic, ["Aa", "告警"]) as seen:
        await drained(cluster, group, topic)
    assert [m.tag for m in seen.messages] == ["Aa", "告警"]


async def test_a_damaged_record_costs_only_itself(cluster, group):
    topic = cluster.create_topic()
    bodies = [b"first", f"{group} body".encode(), b"third", f"{group} frame".encode(), b"last"]
    cluster.publish(topic, [Outgoing(body) for body in bodies])
    async with consuming(cluster.name_server, f"{group}-whole", topic) as whole:
        await whole.count(len(bodies))  # The broker indexes its log a moment later, and halts at damage.
    cluster.overwrite(bodies[1], b"?")
    cluster.overwrite(bodies[3], b"\x7f", shift=-4)  # The size of the body.
    try:
        async with consuming(cluster.name_server, group, topic) as seen:
            await drained(cluster, group, topic)
    finally:  # A broker that restarts cuts its log at the first damage.
        cluster.overwrite(b"?" + bodies[1][1:], bodies[1])
        cluster.overwrite(bodies[3], b"\0", shift=-4)
    assert [m.body or m.fault for m in seen.messages] == [b"first", "crc", b"third", "malformed", b"last"]
    assert [m.offset for m in seen.messages] == [0, 1, 2, 3, 4]


async def test_a_failing_batch_is_retried_uncommitted_while_other_queues_go_on(cluster, group):
    topic = cluster.create_topic(queues=2)
    cluster.publish(topic, [Outgoing(b"private", queue=0), Outgoing(b"fine", queue=1)])
    attempts, mended = [], False

    async def handle(messages):
        attempts.append(messages[0].body)
        if messages[0].queue.id == 0 and not mended:
            raise ValueError(messages[0].body)

    with capture_logs() as logs:
        async with consuming(cluster.name_server, group, topic, handle=handle) as seen:
            await until(lambda: attempts.count(b"private") >= 3)
            await seen.status("error", "broker-a/0 at 0 raised ValueError")
            await probe_until(lambda report: report.backlog == 1, cluster.name_server, group, topic)
            mended = True
            await drained(cluster, group, topic)
            await seen.status("connected")
    assert attempts.count(b"fine") == 1
    assert "rocketmq.handler_failed" in str(logs)
    assert "private" not in str(logs) + str(seen.statuses)


async def test_a_handler_that_mishandles_cancellation_neither_stops_nor_holds_the_consumer(cluster, group):
    topic = cluster.create_topic()
    cluster.publish(topic, [Outgoing(b"x")])
    attempts = []

    async def handle(messages):
        attempts.append(messages)
        if len(attempts) == 1:
            raise asyncio.CancelledError
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.Event().wait()

    async with consuming(cluster.name_server, group, topic, handle=handle):
        await until(lambda: len(attempts) == 2)
    assert (await probed(cluster.name_server, group, topic)).backlog == 1


@contextlib.asynccontextmanager
async def consumer_process(*where):
    """A consumer that never finishes with the body "unfinished". It is killed at the end."""
    script = """if True:
        import asyncio, sys
        from gateway.rocketmq import Consumer, Source
        async def handle(messages):
            if messages[-1].body == b"unfinished":
                print("HANDLING", flush=True)
                await asyncio.sleep(300)
        asyncio.run(Consumer(Source.parse(*sys.argv[1:]), ["a"], handle=handle, on_status=print).run())
    """
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", script, *where, stdout=asyncio.subprocess.PIPE
    )
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.communicate()


async def test_the_next_consumer_gets_what_a_killed_one_had_not_finished(cluster, group):
    topic = cluster.create_topic()
    cluster.publish(topic, [Outgoing(b"finished")])
    async with consumer_process(cluster.name_server, group, topic) as process:
        await drained(cluster, group, topic)
        cluster.publish(topic, [Outgoing(b"unfinished")])
        await process.stdout.readuntil(b"HANDLING")
    async with consuming(cluster.name_server, group, topic) as seen:
        await drained(cluster, group, topic)
    assert seen.bodies == [b"unfinished"]


async def test_latest_skips_history_once_and_never_what_came_while_away(cluster, group):
    topic = cluster.create_topic(queues=2)
    cluster.publish(topic, [Outgoing(b"history")])
    async with consuming(cluster.name_server, group, topic, start="latest") as first:
        await first.status("connected")
        await drained(cluster, group, topic)
    cluster.create_topic(topic, queues=3)
    cluster.publish(topic, [Outgoing(b"%d" % queue, queue=queue) for queue in range(3)])
    async with consuming(cluster.name_server, group, topic, start="latest") as second:
        await drained(cluster, group, topic)
    assert (first.bodies, sorted(second.bodies)) == ([], [b"0", b"1", b"2"])


async def test_latest_takes_a_committed_zero_for_an_offset(cluster, group):
    topic = cluster.create_topic()
    async with consuming(cluster.name_server, group, topic, start="latest") as seen:
        await seen.status("connected")
    cluster.publish(topic, [Outgoing(b"while away")])
    async with consuming(cluster.name_server, group, topic, start="latest") as seen:
        await drained(cluster, group, topic)
    assert seen.bodies == [b"while away"]


async def test_a_topic_and_queues_that_appear_later_are_read_from_their_start(cluster, group):
    topic = f"late-{group}"
    assert (await probed(cluster.name_server, group, topic)).queue_count == 0
    async with consuming(cluster.name_server, group, topic, start="latest") as seen:
        await seen.status("connecting", "does not exist yet")
        for queues in (1, 4):  # These calls block, so each message is stored before the consumer looks.
            cluster.create_topic(topic, queues=queues)
            cluster.publish(topic, [Outgoing(b"%d" % queues, queue=queues - 1)])
            await seen.body(b"%d" % queues)
    assert set(seen.bodies) == {b"1", b"4"}


async def test_a_successor_reads_while_the_broker_still_lists_a_frozen_consumer(cluster, group):
    topic = cluster.create_topic(queues=4)
    where = cluster.name_server, group, topic
    cluster.publish(topic, [Outgoing(b"early", queue=queue) for queue in range(4)])
    async with consumer_process(*where) as process:
        await drained(cluster, group, topic)
        process.send_signal(signal.SIGSTOP)
        cluster.publish(topic, [Outgoing(b"late", queue=queue) for queue in range(4)])
        async with consuming(*where) as seen:
            assert len((await drained(cluster, group, topic)).own_consumers) == 2
            await seen.status("connected", f"#{process.pid}")
            process.kill()
            await until(lambda: seen.statuses[-1] == ("connected", ""))
    assert seen.bodies == [b"late"] * 4
    await probe_until(lambda report: not report.own_consumers, *where)


async def test_a_java_member_is_reported_and_takes_nothing_from_a_running_consumer(cluster, group):
    topic = cluster.create_topic(queues=4)
    async with consuming(cluster.name_server, group, topic) as seen:
        await seen.status("connected")
        with cluster.java_member(group, topic) as member:
            await seen.status("connected", member)
            assert (await probed(cluster.name_server, group, topic)).other_consumers == (member,)
            await to_thread(cluster.publish, topic, [Outgoing(b"%d" % n, queue=n % 4) for n in range(100)])
            await seen.count(100)
        await until(lambda: seen.statuses[-1] == ("connected", ""))
    assert sorted(map(int, seen.bodies)) == list(range(100))


async def test_another_members_commit_skips_nothing_when_the_consumer_reconnects(cluster, group):
    topic = cluster.create_topic()
    cluster.publish(topic, [Outgoing(b"x")])
    attempts = []

    async def handle(messages):
        attempts.append(messages[0].body)
        await asyncio.Event().wait()

    async with consuming(cluster.name_server, group, topic, handle=handle):
        await until(lambda: attempts)
        await to_thread(cluster.set_offset, group, topic, 0, 1)
        await to_thread(cluster.create_topic, topic, queues=2)  # A new route means a new connection.
        await until(lambda: len(attempts) == 2)
    assert attempts == [b"x", b"x"]


async def test_a_probe_describes_the_broker_and_leaves_no_trace(cluster, group):
    topic = cluster.create_topic(queues=3)
    cluster.publish(topic, [Outgoing(b"x", queue=n % 3) for n in range(7)])
    report = await probed(cluster.name_server, group, topic)
    assert (report.queue_count, report.backlog, report.own_consumers, report.other_consumers) == (
        3,
        7,
        (),
        (),
    )
    assert report.errors == ()
    topics = cluster.home / "broker-a" / "config" / "topics.json"  # A heartbeat adds a retry topic.
    assert group not in topics.read_text()
    async with consuming(cluster.name_server, group, topic, start="latest") as seen:
        await drained(cluster, group, topic)
    assert seen.messages == []  # The group still counted as new.
    assert group in topics.read_text()


async def test_a_probe_reports_a_broker_that_it_cannot_reach(cluster, group):
    topic = cluster.create_topic()
    nobody = cluster.address("never started")
    report = await probed(f"{nobody};{cluster.name_server}", group, topic, broker_address=nobody)
    assert report.backlog is None
    assert f"cannot connect to {nobody}" in report.errors[0]


@pytest.mark.parametrize("kill", [False, True], ids=["stopped", "killed"])
async def test_nothing_is_lost_across_a_broker_restart(cluster, group, kill):
    topic = cluster.create_topic(queues=4)
    sent = [Outgoing(b"%d" % n, queue=n % 4) for n in range(600)]
    handled, gate = [], asyncio.Event()

    async def handle(messages):
        if len(handled) >= 100:  # The broker goes away in the middle of a backlog.
            await gate.wait()
        handled.extend(message.body for message in messages)

    cluster.publish(topic, sent[:400])
    async with consuming(cluster.name_server, group, topic, handle=handle) as seen:
        await until(lambda: len(handled) >= 100)
        await to_thread(cluster.stop, kill=kill)
        try:
            await seen.status("reconnecting")
            gate.set()
        finally:
            await to_thread(cluster.start)
        await seen.status("connected")
        await to_thread(cluster.publish, topic, sent[400:])
        await drained(cluster, group, topic)
    assert set(handled) == {message.body for message in sent}


async def test_a_second_broker_is_found_at_its_ipv6_address_and_its_loss_holds_up_nothing(cluster, group):
    topic = cluster.create_topic()
    async with consuming(cluster.name_server, group, topic) as seen:
        await to_thread(cluster.start, "broker-b", brokerIP1="::ffff:127.0.0.1")
        try:
            await to_thread(cluster.create_topic, topic, broker="broker-b")
            await to_thread(cluster.publish, topic, [Outgoing(b"b", broker="broker-b")])
            await seen.body(b"b")
        finally:
            cluster.stop("broker-b", kill=True)
            shutil.rmtree(cluster.home / "broker-b")
        await to_thread(cluster.publish, topic, [Outgoing(b"a")])
        await seen.body(b"a")
    assert [m.queue.broker for m in seen.messages] == ["broker-b", "broker-a"]


async def test_an_offset_past_the_end_is_reported_and_the_queue_read_afresh(cluster, group):
    """As after a broker's messages were wiped and its offsets kept."""
    topic = cluster.create_topic()
    cluster.publish(topic, [Outgoing(b"one"), Outgoing(b"two")])
    cluster.set_offset(group, topic, 0, 500)
    async with consuming(cluster.name_server, group, topic) as seen:
        await drained(cluster, group, topic)
        await seen.status("connected", "broker-a/0 has no offset 500")
    assert (seen.moves, seen.bodies) == ([Move(Queue("broker-a", 0), 500, 0)], [b"one", b"two"])


async def test_messages_flow_while_the_name_server_is_down(cluster, group):
    topic = cluster.create_topic()
    cluster.publish(topic, [Outgoing(b"before")])
    with capture_logs() as logs:
        async with consuming(cluster.name_server, group, topic) as seen:
            await seen.body(b"before")
            cluster.stop("namesrv", kill=True)
            try:
                await until(lambda: "rocketmq.route_failed" in str(logs))
                await to_thread(cluster.publish, topic, [Outgoing(b"during")])
                await seen.body(b"during")
            finally:
                await to_thread(cluster.start, "namesrv")
    assert [status for status, _ in seen.statuses] == ["connecting", "connected", "disconnected"]
