"""The processor's time for a sealed delivery, to that of a plain one, in the gateway and in the receiver."""

import time
from typing import Any

import aiohttp
from aiohttp import web
from joserfc.jwk import ECKey, OKPKey

from benchmarks.report import table
from benchmarks.rig import Rig, Server
from benchmarks.webhooks import COMMANDS, burst
from gateway.client import WebhookReceiver

_HOOKS = 4
Key = OKPKey | ECKey | None


async def run(rig: Rig) -> None:
    keys: dict[str, Key] = {
        "Plain": None,
        "X25519": OKPKey.generate_key("X25519"),
        "P-256": ECKey.generate_key("P-256"),
    }
    gateway, receivers = rig.gateway(rig.instant_platform()), _Receivers()
    runner = web.ServerRunner(web.Server(receivers.handle, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    url, costs = f"http://127.0.0.1:{runner.addresses[0][1]}", {}
    async with aiohttp.ClientSession(headers=gateway.headers, raise_for_status=True) as http:
        await burst(http, gateway)
        alone = await burst(http, gateway)
        for name, key in keys.items():
            hooks = [await _subscribe(http, gateway, f"{url}/{number}", key) for number in range(_HOOKS)]
            receivers.serve(hooks, key)
            sending = await burst(http, gateway) - alone
            assert len(receivers.events) == _HOOKS * COMMANDS
            costs[name] = (sending, receivers.seconds)
            for hook in hooks:
                (await http.delete(f"{gateway.url}/v1/webhooks/{hook['id']}")).release()
    await runner.cleanup()
    rows = [
        [
            name,
            *(cell for ours, plain in zip(cost, costs["Plain"], strict=True) for cell in _cells(ours, plain)),
        ]
        for name, cost in costs.items()
    ]
    table(["Webhook", "ms to send", "To plain", "ms to check and open", "To plain"], rows)


def _cells(seconds: float, plain: float) -> tuple[str, str]:
    return f"{seconds / (_HOOKS * COMMANDS) * 1000:.2f}", f"{seconds / plain:.1f}"


async def _subscribe(http: aiohttp.ClientSession, gateway: Server, url: str, key: Key) -> Any:
    body = {"url": url, "types": ["ledger.*"], "publicKey": key and key.as_dict(private=False)}
    async with http.post(f"{gateway.url}/v1/webhooks", json=body) as reply:
        return await reply.json()


class _Receivers:
    """A `WebhookReceiver` for each path, and the processor's time that they take."""

    def serve(self, hooks: list[Any], key: Key) -> None:
        self.seconds, self.events = 0.0, list[object]()
        private = key.as_dict(private=True) if key else None
        self._by_path = {
            f"/{number}": WebhookReceiver(
                hook["secret"] or hook["signingKey"],
                self.events.append,
                private_key=private,
                webhook_id=hook["id"],
            )
            for number, hook in enumerate(hooks)
        }

    async def handle(self, request: web.BaseRequest) -> web.Response:
        body = await request.read()
        before = time.process_time()
        status = await self._by_path[request.path].receive(body, request.headers)
        self.seconds += time.process_time() - before
        return web.Response(status=status)
