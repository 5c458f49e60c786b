import asyncio
import json

import pytest
from yarl import URL


@pytest.fixture
def refused(site):
    """`await refused(call, field, cause)`: a problem names both, and nothing reached platform or ledger."""

    async def check(call, field, cause, status=400):
        reply = await call
        assert reply.status == status, reply.body
        assert reply.code == {400: "INVALID_REQUEST", 413: "PAYLOAD_TOO_LARGE"}[status]
        causes = {error["field"]: error["message"] for error in reply.json["errors"]}
        assert cause in causes.get(field, ""), causes
        assert field in reply.json["detail"] and reply.json["resultUnknown"] is False
        # The gateway reads `time` by itself, to see whether the platform is there.
        assert [arrival.path for arrival in site.sim.log if arrival.path != "time"] == []
        assert await site.entries() == []

    return check


@pytest.fixture
def raw(site):
    """`await raw(head, body)`: bytes that a client library would mend or refuse. Returns status and JSON."""

    async def send(head, body=b""):
        reader, writer = await asyncio.open_connection("127.0.0.1", URL(site.url).port)
        token = site.tokens["operator"].encode()
        writer.write(b"%b\r\nHost: gateway\r\nX-Access-Token: %b\r\n\r\n%b" % (head, token, body))
        try:
            status, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().lower().splitlines()
            length = int(dict(line.split(": ", 1) for line in lines if line)["content-length"])
            return int(status.split()[1]), json.loads(await reader.readexactly(length))
        finally:
            writer.close()
            await writer.wait_closed()

    return send
