"""The rules of roles, limits and expiry, and reading them as they are typed."""

from datetime import UTC, datetime

import pytest

from policies import rights, typed_limits
from policies.command import Command
from policies.elapsed import DAY
from policies.expiry import is_expiring, read_expiry
from policies.rights import Limits, Role
from tests.site import FORWARD, HALT, PAN_STOP

ANY, NORTH = Limits(), Limits(robots=("DOG-1",))
NOW = datetime(2030, 1, 1, tzinfo=UTC).timestamp()


def only(*operations):
    return Limits(operations=operations)


def passing(rule):
    return {role.value for role in Role if rule(role) is None}


def test_who_may_lock_out_release_and_drive():
    assert passing(lambda role: rights.may_lock_out(role, ANY, None)) == {"service", "operator", "guard"}
    assert passing(lambda role: rights.may_release(role, ANY, None, True)) == {"service", "operator"}
    assert passing(lambda role: rights.may_release(role, ANY, None, False)) == {"operator"}
    assert passing(lambda role: rights.may_drive(role, ANY, "DOG-1")) == {"service", "operator"}


@pytest.mark.parametrize(
    ("limits", "robot", "locks", "drives"),
    [
        (NORTH, "dog-1", True, True),
        (NORTH, "DOG-2", False, False),
        (only("lockouts"), "DOG-2", True, False),
        (only("drives"), "DOG-2", False, True),
        (only("controlDog"), "DOG-2", False, True),
    ],
)
def test_limits_cover_lockouts_and_drives(limits, robot, locks, drives):
    assert (rights.may_lock_out(Role.OPERATOR, limits, robot) is None) == locks
    assert (rights.may_release(Role.OPERATOR, limits, robot, True) is None) == locks
    assert (rights.may_drive(Role.OPERATOR, limits, robot) is None) == drives


def test_a_token_for_some_robots_has_no_say_over_the_site():
    assert "DOG-1, and this is for the site" in rights.may_lock_out(Role.OPERATOR, NORTH, None).detail
    assert rights.may_release(Role.OPERATOR, NORTH, None, True).status == 403


def test_leave_to_drive_covers_a_drives_steps_and_cancel_motion_alone():
    def passes(command, **how):
        return rights.may_send(Role.SERVICE, only("drives"), Command.of(*command), **how) is None

    assert passes(FORWARD, in_drive=True) and passes(HALT)
    assert not passes(FORWARD) and not passes(PAN_STOP, in_drive=True)


def test_lists_are_read_as_typed():
    assert typed_limits.read_robots(["\ufeff'A-1'， B 2;", " A-1\r\n"]) == ("A-1", "B 2")
    typed = ["IssueTask, issue", "/remoteApi/TASKCTRL", "ｄｒｉｖｅｓ Lockout"]
    assert typed_limits.read_operations(typed) == ("issue", "taskCtrl", "drives", "lockouts")
    for read in (typed_limits.read_robots, typed_limits.read_operations):
        for text in ("", " , ", "*"):
            with pytest.raises(ValueError, match=r"blank|wildcard|no operation"):
                read([text])


@pytest.mark.parametrize(
    ("typed", "at"),
    [
        *((typed, NOW + 30 * DAY) for typed in ("30d", " 30 Days", "３０天", "P30D", "+30d", "'720h'")),
        ("90min", NOW + 5400),
        ("2030-01-02T08:00+08:00", NOW + DAY),
        *((day, datetime(2030, 4, 1).timestamp()) for day in ("2030-03-31", "2030年3月31日", "20300331")),
        ("31 Mar 2030 18:00", datetime(2030, 3, 31, 18).timestamp()),
        ("Never", None),
        ("9999-12-31", None),
    ],
)
def test_an_expiry_is_read_as_typed(typed, at):
    assert read_expiry(typed, NOW) == at


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("30", "no unit"),
        ("6m", "months or minutes"),
        ("3/4/2031", "day or the month first"),
        ("2031-02-30", "not a day"),
        ("0d", "passed"),
        ("0001-01-01", "passed"),
        ("500y", "100 years"),
        ("9999-12-30", "100 years"),
        ("", "such as 30d"),
    ],
)
def test_an_unclear_expiry_is_refused_with_its_cause(typed, cause):
    with pytest.raises(ValueError, match=cause):
        read_expiry(typed, NOW)


def test_a_token_is_expiring_only_in_its_last_week_and_while_it_is_in_use():
    assert is_expiring(NOW + 7 * DAY, NOW - 31 * DAY, NOW)
    for expires_at, used_at in [(None, NOW), (NOW + 8 * DAY, NOW), (NOW, NOW), (NOW + 1, NOW - 40 * DAY)]:
        assert not is_expiring(expires_at, used_at, NOW)
