"""Frames, routes and records, without a server."""

import contextlib
import sys
import tracemalloc
import zlib

import lz4.frame
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.rocketmq import Message, Queue, RocketMQError, frames, records, routes
from gateway.rocketmq.frames import Frame

from .wire import LONG_TOPIC_MAGIC, batch, binary_frame, json_frame, record, route

QUEUE = Queue("b", 3)
COMPRESSORS = {
    0x001: zlib.compress,
    0x301: zlib.compress,
    0x101: lz4.frame.compress,
    0x201: zstandard.compress,
}
each_compression = pytest.mark.parametrize("sys_flag", COMPRESSORS, ids=hex)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)


def decode(data, tags=("a",), max_body=1000):
    return records.decode(data, QUEUE, tags, max_body)


def outcome(data):
    (message,) = decode(data)
    return message.body, message.fault


def test_both_header_formats_give_the_same_frame():
    expected = Frame(19, 5, {"offset": "12"}, b"body", flag=1, version=479, remark="好")
    header = {"code": 19, "opaque": 5, "version": 479, "remark": "好", "extFields": {"offset": "12"}}
    assert frames.decode(json_frame(b"body", **header)) == expected
    assert frames.decode(binary_frame(b"body", "好".encode(), offset="12")) == expected


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\x02\0\0\0",
        b"\0\0\0\x02[]",
        binary_frame(a="b")[:-1],
        json_frame(code="0"),
        json_frame(extFields=[1]),
    ],
)
def test_a_broken_frame_is_refused(data):
    with pytest.raises(RocketMQError):
        frames.decode(data)


def test_bare_integer_keys_are_read_and_strings_left_alone():
    text = rb'{0:"{1:\",2:", -3 :[4,5],"6":{7:8}}'
    assert frames.parse_json(text) == {"0": '{1:",2:', "-3": [4, 5], "6": {"7": 8}}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (route(), [("127.0.0.1:10911", 4)]),
        (route('{"0":"[::1]:1"}'), [("[::1]:1", 4)]),
        (route('{"0":"fd00::5:10911"}'), [("[fd00::5]:10911", 4)]),
        (route('{"0":"fd00::5:9000"}'), [("[fd00::5]:9000", 4)]),
        (route('{"0":"fe80:0:0:0:0:0:0:5%eth0:10911"}'), [("[fe80:0:0:0:0:0:0:5%eth0]:10911", 4)]),
        (route('{1:"replica:1"}'), [("None", 4)]),
        (route(perm=2), []),
    ],
)
def test_a_route_names_the_master_of_readable_queues(body, expected):
    assert [(str(found.address), found.queue_count) for found in routes.decode(body)] == expected


def test_an_absurd_queue_count_is_refused():
    with pytest.raises(RocketMQError, match="limit is 1024"):
        routes.decode(route(queues=2**31 - 1))


@pytest.mark.parametrize("layout", [{}, {"sys_flag": 0x10}, {"sys_flag": 0x20}, {"magic": LONG_TOPIC_MAGIC}])
def test_every_record_layout_gives_the_same_message(layout):
    assert decode(record(**layout) * 2) == [Message("ID", "a", QUEUE, 7, 1000, 2000, b"body")] * 2


@pytest.mark.parametrize("properties", ["", "UNIQ_KEY\x01a\0b", "UNIQ_KEY\x01" + "A" * 129], ids=len)
def test_a_message_without_a_usable_id_is_named_by_its_place(properties):
    assert [(m.id, m.tag) for m in decode(record(properties=properties), tags=())] == [("b/3/7/2000", "")]


def test_a_messages_own_properties_outrank_those_of_its_batch():
    properties = "UNIQ_KEY\x01OWN\x02TAGS\x01a\x02UNIQ_KEY\x01BATCH\x02TAGS\x01b\x02"
    assert [(m.id, m.tag) for m in decode(record(properties=properties))] == [("OWN", "a")]


def test_a_batch_in_one_record_gives_each_of_its_messages():
    body = batch((b"1", "UNIQ_KEY\x01ONE\x02TAGS\x01a"), (b"2", "TAGS\x01b"), (b"3", "TAGS\x01a"))
    assert [(m.id, m.offset, m.body) for m in decode(record(body, sys_flag=0xC0))] == [
        ("ONE", 7, b"1"),
        ("b/3/9/2000", 9, b"3"),
    ]


def test_a_body_is_left_out_of_a_messages_repr():
    assert "private" not in repr(decode(record(b"private")))


@pytest.mark.parametrize(
    ("data", "fault"),
    [
        (record(crc=1), "crc"),
        (record(b"x" * 1001), "too_large"),
        (record(sys_flag=0x501), "compression_unsupported"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_body_is_a_fault_and_the_next_record_is_read(data, fault):
    assert [(m.id, m.body, m.fault) for m in decode(data + record())] == [
        ("ID", None, fault),
        ("ID", b"body", None),
    ]


@each_compression
def test_a_compressed_body_must_be_whole_and_within_the_cap(sys_flag):
    compress, body = COMPRESSORS[sys_flag], b"0123456789" * 100
    whole = compress(body)
    assert outcome(record(whole, sys_flag=sys_flag)) == (body, None)
    assert outcome(record(compress(body + b"!"), sys_flag=sys_flag)) == (None, "too_large")
    for broken in (b"not compressed", *(whole[:size] for size in range(len(whole)))):
        assert outcome(record(broken, sys_flag=sys_flag)) == (None, "inflate")


@each_compression
def test_a_huge_body_is_never_held_in_memory(sys_flag):
    data = record(COMPRESSORS[sys_flag](bytes(30_000_000)), sys_flag=sys_flag)
    tracemalloc.start()
    try:
        assert outcome(data) == (None, "too_large")
        assert tracemalloc.get_traced_memory()[1] < 3_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("sys_flag", "module"), [(0x101, "lz4.frame"), (0x201, "zstandard")])
def test_a_missing_extra_is_a_fault(sys_flag, module, monkeypatch):
    data = record(COMPRESSORS[sys_flag](b"body"), sys_flag=sys_flag)
    monkeypatch.setitem(sys.modules, module, None)
    assert outcome(data) == (None, "compression_unsupported")


@st.composite
def damaged(draw, *samples):
    data = bytearray(draw(st.sampled_from(samples)))
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(data)))
        data[at : at + draw(st.integers(0, 4))] = draw(st.binary(max_size=4))
    return bytes(data)


@seeded
@given(st.dictionaries(st.text(), st.text()), st.binary(), st.integers(0, 2**31 - 1))
def test_any_frame_survives_encoding(fields, body, opaque):
    frame = Frame(11, opaque, fields, body)
    data = frames.encode(frame)
    assert (int.from_bytes(data[:4]), frames.decode(data[4:])) == (len(data) - 4, frame)


@seeded
@given(damaged(json_frame(route(), extFields={"a": "1"}), binary_frame(route(), b"remark", a="1")))
def test_a_damaged_reply_raises_only_the_packages_errors(data):
    with contextlib.suppress(RocketMQError):
        assert all(0 < found.queue_count <= 1024 for found in routes.decode(frames.decode(data).body))


@seeded
@given(damaged(record() * 2, record(magic=LONG_TOPIC_MAGIC, sys_flag=0x30)))
def test_a_damaged_record_never_gives_a_wrong_body(data):
    with contextlib.suppress(RocketMQError):
        assert all(m.body == (None if m.fault else b"body") for m in decode(data, tags=()))


@seeded
@given(
    damaged(*(compress(b"abc" * 300) for compress in COMPRESSORS.values())),
    st.sampled_from(list(COMPRESSORS)),
)
def test_a_damaged_compressed_body_is_a_fault_or_within_the_cap(stored, sys_flag):
    body, fault = outcome(record(stored, sys_flag=sys_flag))
    assert fault in ("inflate", "too_large") if body is None else len(body) <= 1000
