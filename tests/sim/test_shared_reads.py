"""Confirmers' shared reads, under a seed's load and faults."""

from gateway.platform.client import Platform
from gateway.platform.site import Reads
from tests.sim.__main__ import judge
from tests.sim.loop import now


class Body(bytes):
    """A reply's body that knows when its read began."""


def test_confirmers_share_reads_and_only_those_that_began_after_they_asked(monkeypatch):
    read, share, given = Platform.read, Reads.read, []

    async def timed_read(*arguments, **options):
        began, reply = now(), await read(*arguments, **options)
        body = Body(reply.body)
        body.began = began
        return reply._replace(body=body)

    async def timed_share(*arguments):
        given.append((now(), body := await share(*arguments)))
        return body

    monkeypatch.setattr(Platform, "read", timed_read)
    monkeypatch.setattr(Reads, "read", timed_share)
    assert judge(2).stories == []
    assert all(asked <= body.began for asked, body in given)
    assert len({id(body) for _, body in given}) < len(given)
