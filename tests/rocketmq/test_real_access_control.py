"""Apache's servers with access control on, and set to write binary headers."""

import pytest

from .broker import ACCESS_KEY, SECRET_KEY, VERSIONS, Outgoing, running
from .watching import consuming, probe_until, probed

pytestmark = pytest.mark.timeout(400)


@pytest.fixture(scope="module", params=VERSIONS)
def guarded(request, tmp_path_factory):
    with running(request.param, tmp_path_factory.mktemp("rocketmq"), guarded=True) as started:
        yield started


async def test_signed_requests_are_served(guarded, group):
    topic = guarded.create_topic()
    guarded.publish(topic, [Outgoing(b"hello")])
    keys = {"access_key": ACCESS_KEY, "secret_key": SECRET_KEY}
    async with consuming(guarded.name_server, group, topic, **keys) as seen:
        await probe_until(lambda report: report.backlog == 0, guarded.name_server, group, topic, **keys)
    assert seen.bodies == [b"hello"]


@pytest.mark.parametrize("keys", [{}, {"access_key": ACCESS_KEY, "secret_key": "mistyped"}])
async def test_missing_or_wrong_keys_are_an_error_that_quotes_no_key(guarded, group, keys):
    topic = guarded.create_topic()
    async with consuming(guarded.name_server, group, topic, **keys) as seen:
        await seen.status("error", "answered request 34")
    report = await probed(guarded.name_server, group, topic, **keys)
    assert report.errors
    assert "connected" not in dict(seen.statuses)
    assert ACCESS_KEY not in f"{seen.statuses}{report}"
