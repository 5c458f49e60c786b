"""Scripting the platform's answers with aioresponses. It bypasses the connector, so it cannot count attempts."""

from types import SimpleNamespace
from unittest import mock

import aiohttp
from aioresponses import CallbackResult, aioresponses

from gateway.platform.connections import Session


class ScriptedResponse(aiohttp.ClientResponse):
    """A response that supplies the `stream_writer` which aiohttp 3.14 requires and aioresponses leaves out."""

    def __init__(self, *args, **options):
        super().__init__(*args, **{"stream_writer": SimpleNamespace(output_size=0), **options})


class Script(aioresponses):
    """Inside `with Script(url)`, the platform at `url` gives the answers that are scripted for it."""

    def __init__(self, url, **options):
        super().__init__(**options)
        self._base = f"{url}/remoteApi"

    def start(self):
        """aioresponses sees only aiohttp's own sessions, so what it should answer or refuse goes through one."""
        super().start()
        unscripted = Session.post

        def post(session, url, *, headers, **options):
            is_scripted = any(answer.match("POST", url) for answer in self._matches.values())
            if is_scripted or not self.passthrough_unmatched:
                return aiohttp.request("POST", url, headers=session.headers | headers, **options)
            return unscripted(session, url, headers=headers, **options)

        self._post = mock.patch.object(Session, "post", post)
        self._post.start()

    def stop(self):
        self._post.stop()
        super().stop()

    def answer(self, operation, body="", **options):
        """Answer the next call of `operation`. The options are those of aioresponses."""
        self.post(f"{self._base}/{operation}", body=body, response_class=ScriptedResponse, **options)

    def alter(self, operation, change):
        """From now on, pass the `data` of the real answers through `change`. Needs `passthrough_unmatched`."""

        async def altered(url, *, data, headers, **_):
            unscripted = url.with_query("unscripted")
            async with aiohttp.request("POST", unscripted, data=data, headers=headers) as response:
                envelope = await response.json()
            envelope["data"] = change(envelope["data"])
            return CallbackResult(payload=envelope, response_class=ScriptedResponse)

        self.answer(operation, callback=altered, repeat=True)
