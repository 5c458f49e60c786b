"""The chat services: how each takes a message, signs it and refuses it, and how text is made harmless for them.

Every message is of the service's simplest type, text. Their guides:
- WeCom: https://developer.work.weixin.qq.com/document/path/91770
- DingTalk: https://open.dingtalk.com/document/orgapp/custom-robots-send-group-messages
- Feishu: https://open.feishu.cn/document/client-docs/bot-v3/add-custom-bot
- Slack: https://docs.slack.dev/messaging/sending-messages-using-incoming-webhooks
"""

import base64
import hmac
import json
import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from policies.entry import say
from policies.webhooks import Attempt, Format

MAX_BYTES = 2048
"""Of a message's text. It is WeCom's limit, and the others allow more."""
GAP = 4.0
"""Seconds between two messages. WeCom and DingTalk take 20 a minute, and the others more."""

GONE = say("The chat does not know this address, or its bot was removed. Enter the bot's current address.")
SIGNATURE = say("The signing secret is wrong or missing, or this machine's clock is off by an hour.")
KEYWORD = say("The bot asks for a keyword. Add “Station Gateway” to its keywords.")
ADDRESS = say("The bot does not allow this machine's IP address.")
SECURITY = say(
    "The bot's security settings refuse it. Check the signing secret, the allowed IP addresses, "
    "the keyword “Station Gateway”, and this machine's clock."
)
FORBIDDEN = say("The bot may not post to that channel.")
TOO_OFTEN = say("The chat has had too many messages.")
CONTENT = say("The chat objects to a name or link. Notices go without them while it does.")
NOT_A_CHAT = say("The answer is not this chat's. Check the address and the format.")


class Message(NamedTuple):
    body: Mapping[str, object]
    query: Mapping[str, str]
    """To add to the URL's own."""


def _signature(key: str, text: str) -> str:
    return base64.b64encode(hmac.digest(key.encode(), text.encode(), "sha256")).decode()


def _wecom(text: str, _secret: str | None, _now: float) -> Message:
    return Message({"msgtype": "text", "text": {"content": text}}, {})


def _dingtalk(text: str, secret: str | None, now: float) -> Message:
    at = str(int(now * 1000))
    query = {"timestamp": at, "sign": _signature(secret, f"{at}\n{secret}")} if secret else {}
    return Message({"msgtype": "text", "text": {"content": text}}, query)


def _feishu(text: str, secret: str | None, now: float) -> Message:
    at = str(int(now))
    signed = {"timestamp": at, "sign": _signature(f"{at}\n{secret}", "")} if secret else {}
    return Message({**signed, "msg_type": "text", "content": {"text": text}}, {})


def _slack(text: str, _secret: str | None, _now: float) -> Message:
    """Markup stays on, since that is what makes a link of the gateway's URL."""
    return Message({"text": text, "unfurl_links": False, "unfurl_media": False}, {})


@dataclass(frozen=True, slots=True, kw_only=True)
class Service:
    message: Callable[[str, str | None, float], Message]
    """From a text, the bot's signing secret and the real time."""
    signs: bool = False
    addresses: tuple[str, ...]
    """How its bots' URLs begin, after the scheme."""
    code_fields: tuple[str, ...]
    """A JSON answer's code is in the first of these that it has. With none, the whole answer is the code."""
    accepted: str = "0"
    causes: Mapping[str, str]
    """The codes, with spaces between, that each cause explains."""
    penalty: int = 60
    """Seconds for which it refuses a bot that has sent too much."""

    def judge(self, status: int, retry_after: str, body: bytes) -> Attempt:
        """What an answer means. Its own words are not kept, since they may quote the address."""
        code, is_2xx = self._code(body), 200 <= status < 300
        if is_2xx and code == self.accepted:
            return Attempt(None, status)
        cause = next((cause for cause, codes in self.causes.items() if code in codes.split()), None)
        if cause == TOO_OFTEN or status == 429:
            cause, retry_after = TOO_OFTEN, retry_after or str(self.penalty)
        if code is None or not (cause or self.code_fields):
            code, cause = f"HTTP {status}", cause or (NOT_A_CHAT if is_2xx else None)
        else:
            code = f"Code {code}"
        return Attempt(f"{code}: {cause}" if cause else code, status, retry_after)

    def _code(self, body: bytes) -> str | None:
        if not self.code_fields:
            return body.decode(errors="replace").strip()
        try:
            answer = json.loads(body)
            code = next((str(answer[name]) for name in self.code_fields if name in answer), "")
        except (ValueError, TypeError, RecursionError):
            return None
        return code if re.fullmatch(r"-?[0-9]{1,9}", code) else None


SERVICES = {
    Format.WECOM: Service(
        message=_wecom,
        addresses=("qyapi.weixin.qq.com/cgi-bin/webhook/",),
        code_fields=("errcode",),
        causes={GONE: "93000", TOO_OFTEN: "45009"},
    ),
    Format.DINGTALK: Service(
        message=_dingtalk,
        signs=True,
        addresses=("oapi.dingtalk.com/robot/",),
        code_fields=("errcode",),
        causes={
            GONE: "300005 400013 400101 400102 400106",
            SECURITY: "310000",
            TOO_OFTEN: "90030 130101 410100",
            CONTENT: "430101 430102 430104",
        },
        penalty=600,
    ),
    Format.FEISHU: Service(
        message=_feishu,
        signs=True,
        addresses=("open.feishu.cn/open-apis/bot/", "open.larksuite.com/open-apis/bot/"),
        code_fields=("code", "StatusCode"),  # An older server's yes has only the second.
        causes={GONE: "19001", SIGNATURE: "19021", ADDRESS: "19022", KEYWORD: "19024", TOO_OFTEN: "11232"},
    ),
    Format.SLACK: Service(
        message=_slack,
        addresses=("hooks.slack.com/services/",),
        code_fields=(),
        accepted="ok",
        causes={
            GONE: "no_service no_service_id no_active_hooks no_team team_disabled invalid_token "
            "channel_not_found channel_is_archived",
            FORBIDDEN: "action_prohibited posting_to_general_channel_denied",
        },
    ),
}


def format_at(url: str) -> Format | None:
    """The chat that a URL belongs to, if it is one of the services' own."""
    place = url.partition("://")[2].lower()
    return next((name for name, service in SERVICES.items() if place.startswith(service.addresses)), None)


_WIDE = 0xFEE0
"""From an ASCII character to its full-width form, which looks like it and means nothing to a chat."""
_MARKUP = re.compile(r"[<>@&*~`\[\]]|#(?=[^\W\d])|(?<![^\W_])_|_(?![^\W_])|(?<!\d):(?=\S)|:(?=[^\s\d])")
_HOST_DOT = re.compile(r"\.(?=[^\W\d])|(?<=[a-zA-Z0-9])[。．｡](?=[a-zA-Z])")
_IP_ADDRESS = re.compile(r"\d+(\.\d+){3}")


def inert(text: str) -> str:
    """One line that reads like `text`, and in which no chat finds a mention, a link or markup."""
    line = "".join(each for each in " ".join(text.split()) if unicodedata.category(each)[0] != "C")
    line = _IP_ADDRESS.sub(lambda found: found[0].replace(".", "·"), _HOST_DOT.sub("·", line))
    return _MARKUP.sub(lambda found: chr(ord(found[0]) + _WIDE), line)
