"""Days, times and spans in the forms that people, shells and spreadsheets write."""

import contextlib

import pytest
from hypothesis import given, strategies

from policies.moments import read_instant
from policies.requests import AlarmFilter, ExecutionFilter, NewTemplate
from policies.units import read_seconds
from policies.validation import Invalid, validate

DAYS = [
    *("2026-03-02", "2026/03/02", "2026/3/2", "2026.3.2", "20260302", 20260302, "2026年3月2日", "02.03.2026"),
    *(
        "2-Mar-2026",
        "March 2, 2026",
        "Monday, 2 March 2026",
        "２０２６－０３－０２",
        "\u200e2026/\u200e3/\u200e2\r\n",
    ),
]
TIMES = {
    "08:00:00": [
        "8:00:00",
        "8:00",
        "0800",
        "080000",
        "8 am",
        "8:00\u202fAM",
        "8：00",
        "上午8:00",
        "08:00:00.999",
    ],
    "20:05:09": ["8:05:09 PM", "20:5:9", "下午 8:05:09", "20时05分09秒", "8:05:09 p.m."],
    "00:30:00": ["12:30 AM", "0:30"],
    "12:30:00": ["12:30 PM"],
}


def template(**fields):
    return validate(NewTemplate, {"taskName": "a", "pointCodes": "P", **fields})


@pytest.mark.parametrize("day", DAYS)
def test_a_day_counts_from_its_start_to_its_end(day):
    alarms = validate(AlarmFilter, {"startTime": day, "endTime": day})
    assert (alarms.start_time, alarms.end_time) == ("2026-03-02 00:00:00", "2026-03-02 23:59:59")
    assert validate(ExecutionFilter, {"patrolEndTime": day}).patrol_end_time == "2026-03-02"
    plan = template(cycleEndTime=day, intervalEndTime=day, invalidEndTime=day)
    assert {plan.cycle_end_time, plan.interval_end_time, plan.invalid_end_time} == {"2026-03-02 23:59:59"}


@pytest.mark.parametrize("wanted", TIMES)
def test_a_time_is_read_alone_and_after_a_day(wanted):
    for typed in TIMES[wanted]:
        plan = template(cycleExecuteTime=typed, cycleEndTime=f"2026/3/2 {typed}")
        assert (plan.cycle_execute_time, plan.cycle_end_time) == (wanted, f"2026-03-02 {wanted}"), typed


@pytest.mark.parametrize(
    ("typed", "wanted"),
    [
        ("2026-03-02 00:00:00", "2026-03-02 00:00:00"),
        ("2026-03-02 24:00", "2026-03-03 00:00:00"),
        ("20260302080000", "2026-03-02 08:00:00"),
        ("20260302T080000", "2026-03-02 08:00:00"),
        ("2026-03-02T23:59:59.9999999", "2026-03-02 23:59:59"),
        ("3/13/2026 8:00 AM", "2026-03-13 08:00:00"),
        ("13/03/2026, 08:00", "2026-03-13 08:00:00"),
        ("3/3/2026", "2026-03-03 23:59:59"),
    ],
)
def test_an_end_with_one_reading_is_read(typed, wanted):
    assert validate(AlarmFilter, {"endTime": typed}).end_time == wanted


@pytest.mark.parametrize(
    ("field", "typed", "cause"),
    [
        ("fixedStartTime", 1801011230000, "milliseconds"),
        ("fixedStartTime", "1801011230", "count of seconds"),
        ("fixedStartTime", "/Date(1801011230000)/", "milliseconds"),
        ("fixedStartTime", "2001011230000", "yyyy-MM-dd"),
        ("fixedStartTime", "46083.5", "yyyy-MM-dd"),
        ("fixedStartTime", "26-03-02", "yyyy-MM-dd"),
        ("fixedStartTime", "3/2/2026 8:00", "the day or the month first"),
        ("fixedStartTime", "2026-02-30", "not a day of the calendar"),
        ("fixedStartTime", "2026-03-02 08:00+08:00", "without an offset"),
        ("fixedStartTime", "2026-03-02 08:00 CST", "yyyy-MM-dd"),
        ("cycleExecuteTime", "0.3333", "HH:mm:ss"),
        ("cycleExecuteTime", "8.30", "HH:mm:ss"),
        ("cycleExecuteTime", "13:00 AM", "HH:mm:ss"),
        ("cycleExecuteTime", "8:60", "not a time of day"),
        ("cycleExecuteTime", "24:00", "23:59:59"),
        ("cycleExecuteTime", "08:00Z", "without an offset"),
    ],
)
def test_what_cannot_be_read_in_one_way_is_refused_with_its_cause(field, typed, cause):
    with pytest.raises(Invalid, match=f"{field} .*{cause}"):
        template(**{field: typed})


def test_a_filter_on_days_takes_a_days_bounds_and_no_other_time():
    days = validate(
        ExecutionFilter, {"patrolStartTime": "2026/3/2 0:00", "patrolEndTime": "2026-03-02 23:59:59"}
    )
    assert days.patrol_start_time == days.patrol_end_time == "2026-03-02"
    with pytest.raises(Invalid, match="whole day"):
        validate(ExecutionFilter, {"patrolStartTime": "2026-03-02 08:00"})


@pytest.mark.parametrize(
    "typed",
    [
        *(
            "2026-03-02T08:00:00Z",
            "2026-03-02t16:00:00.0000000+08:00",
            "2026-03-02T16:00:00 08:00",
            "1772438400",
        ),
        *(
            "2026-03-02 03:00:00 -0500",
            "2026/3/2 16:00 GMT+8",
            "Mon, 02 Mar 2026 08:00:00 GMT",
            "1772438400000",
        ),
    ],
)
def test_an_instant_names_its_zone_in_any_way(typed):
    assert read_instant(typed).timestamp() == 1772438400


@pytest.mark.parametrize(
    "typed", ["90", "90.0", "90s", "90 Seconds", "1.5m", "90000ms", "00:01:30", "PT1M30S"]
)
def test_a_span_is_read_with_its_unit(typed):
    assert read_seconds(typed) == 90


@given(strategies.datetimes(), strategies.text("0123456789:+-.TZ apm", max_size=8))
def test_the_standard_form_is_kept_and_no_ending_crashes(at, ending):
    assert template(cycleEndTime=at.isoformat()).cycle_end_time == at.isoformat(" ", "seconds")
    with contextlib.suppress(ValueError):
        read_instant(at.isoformat() + ending).timestamp()
