"""The journal of stops that the ledger does not have yet, at real files."""

import contextlib
import errno
import os
import resource
import stat
from pathlib import Path

import pytest

from gateway.commands.ports import UnrecordedStop
from gateway.store.stop_journal import FileJournal
from policies.delivery import Delivery
from policies.tries import Identity, Try
from tests.site import HALT
from tests.store.rows import entry

ACKNOWLEDGED = Delivery(
    12.0, None, 200, {"success": True, "code": 200, "msg": "成功", "data": None}, sent_at=11.0
)


def stop(at=10.0):
    return UnrecordedStop(entry(HALT, at=at), ("speed",), [Try(Identity("other", "key:k"), 1.0, 2.0)])


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "state" / "stops"


async def test_another_process_reads_each_stop_with_its_outcome_until_it_is_dropped(folder):
    journal, other, first, second = FileJournal(folder), FileJournal(folder), stop(10.0), stop(20.0)
    assert other.read() == []
    for each in (second, first):
        await journal.keep(each)
    assert other.read() == [first, second]
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700

    await journal.keep(first := first._replace(delivery=ACKNOWLEDGED))
    assert other.read() == [first, second]
    await other.drop(first.entry.id)
    assert journal.read() == [second]
    await other.drop(second.entry.id)
    assert list(folder.iterdir()) == []


async def test_the_platforms_own_bytes_are_not_kept(folder):
    journal, kept = FileJournal(folder), stop()._replace(delivery=ACKNOWLEDGED)
    await journal.keep(kept._replace(delivery=ACKNOWLEDGED._replace(body=b'{"password":"hunter2"}')))
    [file] = folder.iterdir()
    assert b"hunter2" not in file.read_bytes()
    assert journal.read() == [kept]


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda whole: whole[: len(whole) // 2], id="torn"),
        pytest.param(lambda _: b"", id="empty"),
        pytest.param(lambda whole: bytes(len(whole)), id="zeros"),
        pytest.param(lambda _: b"[1]", id="a list"),
        pytest.param(lambda _: b'{"name":"x"}', id="another object"),
        pytest.param(lambda _: b'{"entry":7,"dropped":[],"tries":[],"delivery":null}', id="no entry"),
        pytest.param(lambda whole: whole.replace(b'"refuses_all"', b'"newer"'), id="another format"),
    ],
)
async def test_a_spoilt_outcome_is_logged_once_and_leaves_its_stop_and_the_others(folder, logs, spoil):
    first, second = stop(10.0), stop(20.0)
    for each in (first, first._replace(delivery=ACKNOWLEDGED), second):
        await FileJournal(folder).keep(each)
    file = folder / f"{first.entry.id}.2.json"
    file.write_bytes(spoil(file.read_bytes()))

    journal = FileJournal(folder)
    assert journal.read() == journal.read() == [first, second]
    assert logs.getvalue().count(b"a stop in the journal cannot be read") == 1


async def test_foreign_files_and_drafts_are_left_alone(folder):
    journal, kept = FileJournal(folder), stop()
    await journal.keep(kept)
    (folder / "folder.json").mkdir()
    for name in ("notes.txt", "notes.json", f".{'0' * 20}.1.json.k2x8w1ab"):
        (folder / name).write_text("{")
    assert journal.read() == [kept]
    await journal.drop(kept.entry.id)
    assert (journal.read(), len(list(folder.iterdir()))) == ([], 4)


@contextlib.contextmanager
def full_disk(_):
    """A write stops part of the way, as the kernel's limit on a file's size has it."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@contextlib.contextmanager
def read_only_disk(_):
    """The errors are made here, because permissions do not bind root."""

    def refuse(*_, **__):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    with pytest.MonkeyPatch.context() as patch:
        for method in ("mkdir", "open", "unlink"):
            patch.setattr(Path, method, refuse)
        yield


@contextlib.contextmanager
def file_in_the_way(folder):
    folder.parent.touch()
    yield
    folder.parent.unlink()


@pytest.mark.parametrize("trouble", [full_disk, read_only_disk, file_in_the_way])
async def test_a_stop_that_cannot_be_written_is_kept_in_memory_and_logged(folder, logs, trouble):
    journal, first, second = FileJournal(folder), stop(10.0), stop(20.0)
    with trouble(folder):
        for each in (first, second):
            await journal.keep(each)
        assert (journal.read(), FileJournal(folder).read()) == ([first, second], [])
        await journal.drop(first.entry.id)
        assert journal.read() == [second]
    assert logs.getvalue().count(b"a stop is kept only in memory") == 2

    await journal.keep(second := second._replace(delivery=ACKNOWLEDGED))
    assert FileJournal(folder).read() == [second]
    await journal.drop(second.entry.id)
    assert (journal.read(), list(folder.iterdir())) == ([], [])
