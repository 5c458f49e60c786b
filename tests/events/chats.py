"""Stand-ins for the four chats, each checking a message as its service's guide says. They share no code with it."""

import base64
import hashlib
import hmac
import json
import re
import time

from aiohttp import web

from tests.site import eventually

TOKEN, SECRET = "planted-token", "SECplanted+secret"
FORMATS = ("wecom", "dingtalk", "feishu", "slack")
PATHS = {
    "wecom": f"/cgi-bin/webhook/send?key={TOKEN}",
    "dingtalk": f"/robot/send?access_token={TOKEN}",
    "feishu": f"/open-apis/bot/v2/hook/{TOKEN}",
    "slack": f"/services/T0/B0/{TOKEN}",
}


def _signed(key, text):
    return base64.b64encode(hmac.new(key.encode(), text.encode(), hashlib.sha256).digest()).decode()


class Chats:
    """One bot of each service. `texts[format]` is what its group has seen."""

    def __init__(self):
        self.url = None
        self.texts = {name: [] for name in FORMATS}
        self.arrivals = {name: [] for name in FORMATS}
        self.answer = None
        """A function that makes every answer, in place of the service."""
        self.censored = None
        """A word that DingTalk objects to."""

    async def subscribe(self, site, name="wecom", **more):
        secret = {"signingSecret": SECRET} if name in ("dingtalk", "feishu") else {}
        reply = await site.post(
            "/v1/webhooks", {"url": self.url + PATHS[name], "format": name, **secret, **more}
        )
        assert reply.status == 201, reply.body
        return f"/v1/webhooks/{reply.json['id']}"

    async def next(self, name="wecom", within=100):
        await eventually(lambda: self.texts[name], within)
        return self.texts[name].pop(0)

    async def handle(self, request):
        name = next(name for name, path in PATHS.items() if request.path[:6] == path[:6])
        self.arrivals[name].append(time.time())
        if self.answer:
            return self.answer()
        assert (request.method, request.content_type) == ("POST", "application/json")
        raw = await request.read()
        return getattr(self, f"_{name}")(request, json.loads(raw.decode()), len(raw))

    def _lately(self, name, seconds):
        return sum(at > time.time() - seconds for at in self.arrivals[name])

    def _wecom(self, request, body, _):
        def answer(code):
            return web.json_response({"errcode": code, "errmsg": f"about {request.url}" if code else "ok"})

        if request.query.get("key") != TOKEN:
            return answer(93000)
        if self._lately("wecom", 60) > 20:
            return answer(45009)
        if body["msgtype"] != "text" or len(body["text"]["content"].encode()) > 2048:
            return answer(40058)
        self.texts["wecom"].append(body["text"]["content"])
        return answer(0)

    def _dingtalk(self, request, body, size):
        def answer(code):
            return web.json_response({"errcode": code, "errmsg": "refused" if code else "ok"})

        at, text = request.query.get("timestamp", "0"), body["text"]["content"]
        if request.query.get("access_token") != TOKEN:
            return answer(400101)
        if abs(int(at) / 1000 - time.time()) > 3600:
            return answer(310000)
        if request.query.get("sign") != _signed(SECRET, f"{at}\n{SECRET}"):
            return answer(310000)
        if self._lately("dingtalk", 60) > 20:
            return answer(410100)
        if body["msgtype"] != "text" or size > 20_000:
            return answer(460101)
        if self.censored and self.censored in text:
            return answer(430102)
        self.texts["dingtalk"].append(text)
        return answer(0)

    def _feishu(self, request, body, size):
        def answer(code):
            return web.json_response({"code": code, "data": {}, "msg": "refused" if code else "success"})

        at = body.get("timestamp", "0")
        if not request.path.endswith(TOKEN):
            return answer(19001)
        if abs(int(at) - time.time()) > 3600 or body["sign"] != _signed(f"{at}\n{SECRET}", ""):
            return answer(19021)
        if self._lately("feishu", 60) > 100 or self._lately("feishu", 1) > 5:
            return answer(11232)
        if body["msg_type"] != "text" or size > 20_000:
            return answer(9499)
        self.texts["feishu"].append(body["content"]["text"])
        return answer(0)

    def _slack(self, request, body, _):
        if not request.path.endswith(TOKEN):
            return web.Response(status=404, text="no_service")
        if self._lately("slack", 1) > 1:
            return web.Response(status=429, text="rate_limited", headers={"Retry-After": "1"})
        if not 0 < len(body["text"]) <= 4000 or re.search("[<>&]", body["text"]):
            return web.Response(status=400, text="invalid_payload")
        self.texts["slack"].append(body["text"])
        return web.Response(text="ok")
