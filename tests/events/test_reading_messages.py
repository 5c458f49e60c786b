"""Reading and merging the platform's messages, without I/O."""

import functools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from policies.merging import Merged, replaces
from policies.messages import MODELS, Unreadable, read_message
from tests.events.support import ALARM, BORN, RESULT, ROUTE, STATUS


def read(tag, fields, ms=0):
    return read_message(tag, json.dumps(fields).encode(), BORN + ms)


def test_a_body_in_a_json_string_means_the_same():
    fields = {"dogCode": "DOG-001", "alarmCode": 90003, "alarmContent": "机器狗偏离路网"}
    doubled = f"\ufeff {json.dumps(json.dumps(fields, ensure_ascii=False))}\n".encode()
    assert read_message(ALARM, doubled, BORN) == read(ALARM, fields)
    assert read(ALARM, fields).alarm_code == "90003"


def test_a_number_keeps_its_digits_and_an_absent_alarm_level_is_unknown():
    result = read_message(RESULT, b'{"patrolValue": 45.00, "valid": 1, "fileList": null, "new": [1]}', BORN)
    assert (result.patrol_value, result.valid, result.alarm_level, result.file_list) == (
        "45.00",
        "1",
        None,
        [],
    )


def test_half_a_surrogate_pair_does_not_cost_the_message():
    route = read_message(ROUTE, rb'{"dogName": "a\ud83d", "deviceCodes": ["\ud83d", null, 7]}', BORN)
    assert (route.dog_name, route.device_codes) == ("a?", ["?", "7"])


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (b" ", "empty"),
        (b'""', "empty"),
        (b'{"a": ', "not_json"),
        (b"[" * 100_000, "not_json"),
        ('{"taskName": "巡检"}'.encode("gbk"), "not_utf8"),
        (b"null", "wrong_shape"),
        (b'"null"', "wrong_shape"),
        (b"[]", "wrong_shape"),
        (b'{"fileList": "a"}', "wrong_shape"),
        (b'{"status": {}}', "wrong_shape"),
        (rb'{"taskExecuteCode": "a\u0000b"}', "wrong_shape"),
        (b'{"devicePointCode": "%s"}' % (b"x" * 256), "wrong_shape"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_body_has_a_reason(body, reason):
    with pytest.raises(Unreadable, match=f"^{reason}$"):
        read_message(RESULT, body, BORN)


NAMES = ["taskExecuteCode", "fileList", "filePath", "taskPath", "confidence", "publishedAt", "published_at"]
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text(st.characters(), max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES), inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.sampled_from([*MODELS]),
    st.dictionaries(st.sampled_from(NAMES), ANY_JSON),
    st.integers(-(2**63), 2**63),
)
def test_any_body_is_unreadable_or_can_be_stored(tag, fields, born_ms):
    try:
        message = read_message(tag, json.dumps(fields).encode(), born_ms)
    except Unreadable:
        return
    assert MODELS[tag].model_validate_json(message.model_dump_json()) == message


PHOTO, PROCESSED = {"fileType": "2", "filePath": "a.jpg"}, {"fileType": "5", "filePath": "a.jpg"}
CAPTURE = {"dogName": "North", "patrolValue": "0", "confidence": "1", "alarmLevel": 0, "fileList": [PHOTO]}


def merged(*results):
    each = (Merged.of(result, f"id-{result.published_at}") for result in results)
    return functools.reduce(Merged.merge, each).result


@pytest.mark.parametrize("analysed_ms", [-5, 0, 5])
def test_the_analysis_is_kept_in_either_order_and_whatever_the_clocks_say(analysed_ms):
    capture = read(RESULT, CAPTURE)
    analysis = read(RESULT, {"patrolValue": "4.2", "confidence": 0.93, "fileList": [PROCESSED]}, analysed_ms)
    for result in (merged(capture, analysis), merged(analysis, capture)):
        assert (result.patrol_value, result.confidence, result.dog_name) == ("4.2", "0.93", "North")
        assert result.alarm_level is None, "the capture's 0 is no finding"
        assert result.model_dump()["fileList"] == [PHOTO, PROCESSED]


@pytest.mark.parametrize("analysed_ms", [0, 5])
def test_an_analysis_with_full_confidence_is_kept_too(analysed_ms):
    capture, analysis = read(RESULT, CAPTURE), read(RESULT, CAPTURE | {"alarmLevel": 3}, analysed_ms)
    assert merged(capture, analysis).alarm_level == merged(analysis, capture).alarm_level == "3"


PUBLICATIONS = st.fixed_dictionaries(
    {},
    optional={
        "patrolValue": st.sampled_from(["", "1", "2"]),
        "dogName": st.sampled_from([None, "a", "b"]),
        "confidence": st.sampled_from(["1", "0.5", "NaN"]),
        "alarmLevel": st.sampled_from([0, 3]),
        "fileList": st.lists(st.sampled_from([PHOTO, PROCESSED]), max_size=3),
    },
)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.tuples(PUBLICATIONS, st.integers(0, 2)), min_size=2, max_size=4), st.randoms())
def test_a_result_does_not_depend_on_order_or_repeats(publications, random):
    each = [Merged.of(read(RESULT, fields, ms), str(n)) for n, (fields, ms) in enumerate(publications)]
    shuffled = random.sample(each * 2, 2 * len(each))
    assert functools.reduce(Merged.merge, shuffled) == functools.reduce(Merged.merge, each)


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        (({"status": 2}, 0), ({"status": 3}, 1)),
        (({"status": 3}, 0), ({"status": 2}, 1)),
        (({"status": 2, "taskProgress": "9"}, 0), ({"status": 2, "taskProgress": "10"}, 0)),
        (({"status": 2}, 5), ({"status": 1}, 0)),
        (({"status": 2}, 5), ({"status": 4}, 0)),
    ],
)
def test_an_old_status_never_replaces_a_newer_one(older, newer):
    older, newer = read(STATUS, *older), read(STATUS, *newer)
    assert (replaces(newer, older), replaces(older, newer)) == (True, False)
