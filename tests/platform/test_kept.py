"""The order of reads and commands, where the clock cannot tell it."""

from gateway.platform.kept import KeptAnswers, Reading
from policies.command import Command
from policies.freshness import subjects_of

SUBJECTS = subjects_of("dogPos", {"dogCode": "DOG-1"})


def begin(kept, body=b""):
    return Reading(body, "id", 0, kept.next_step())


def halt(robot):
    return Command.of("controlDog", {"dogCode": robot, "type": 2, "command": 0})


def test_a_read_that_ends_late_does_not_replace_a_newer_one():
    kept = KeptAnswers(10_000)
    older, newer = begin(kept), begin(kept)
    for reading in (newer, older):
        kept.keep("key", 0, reading, SUBJECTS)
    assert kept.find("key", 1, 0) == newer


def test_an_answer_too_large_to_keep_ends_the_one_before():
    kept = KeptAnswers(10_000)
    for body in (b"", b"x" * 10_000):
        kept.keep("key", 0, begin(kept, body), SUBJECTS)
    assert (kept.find("key", 1, 0), kept.size) == (None, 0)


def test_a_change_is_not_forgotten_among_those_of_many_robots():
    kept = KeptAnswers(10_000)
    kept.keep("key", 0, begin(kept), SUBJECTS)
    kept.end(halt("dog-1"))
    for number in range(3000):
        assert kept.find("key", 1, 0) is None
        kept.end(halt(f"made up {number}"))
    assert len(kept._changes) <= 1024
