"""What an operator may ask of a webhook, through the API or the console."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, WithJsonSchema
from yarl import URL

from policies import fields as f
from policies.chats import SERVICES, format_at
from policies.events import TypePattern
from policies.jwks import public_jwk
from policies.notices import CHAT_TYPES, chat_types
from policies.pasted import language_in, pasted, plain
from policies.requests import Request
from policies.validation import Fault, Invalid
from policies.webhooks import Format

_JWK = "The receiver's public JWK, on X25519, P-256, P-384 or P-521. It may also be given as JSON text"


def _receiver(text: str) -> str:
    text = text.strip(f.BLANK)
    try:
        url = URL(text)
        usable = url.scheme in ("http", "https") and url.host and " " not in url.host and url.port
    except ValueError:
        usable = False
    if not usable or not text.isprintable():
        raise ValueError("must start with http:// or https:// and name a host")
    if url.user is not None or url.password is not None:
        raise ValueError("must not hold a login: the signature tells the receiver who is calling")
    return text


def _any_case(typed: object) -> object:
    return plain(typed) if isinstance(typed, str) else typed


def _without_region(typed: object) -> object:
    return language_in(typed) if isinstance(typed, str) else typed


Address = Annotated[f.Text, AfterValidator(_receiver)]
Language = Annotated[Literal["en", "zh"], BeforeValidator(_without_region)]
Secret = Annotated[f.Text, AfterValidator(lambda text: text.strip(f.BLANK) and pasted(text))]
PublicKey = Annotated[
    dict[str, str],
    PlainValidator(public_jwk),
    WithJsonSchema({"type": "object", "additionalProperties": True}),
]
Types = Annotated[list[TypePattern], Field(max_length=50)]


class WebhookBody(Request):
    url: Address
    format: Annotated[Format, BeforeValidator(_any_case)] = Format.STANDARD
    language: Language = Field("en", description="Of a chat's notices")
    signing_secret: Secret | None = Field(None, description="A DingTalk or Feishu bot's own, if it has one")
    public_key: PublicKey | None = Field(None, description=f"Seals each event. {_JWK}")
    types: Types = Field(
        default_factory=list,
        description="Also `ledger.*` and the like. None means all, or in a chat what needs a person",
    )


class MendBody(Request):
    """What is not given stays as it is."""

    url: Address | None = None
    language: Language | None = None
    signing_secret: Secret | None = Field(None, description="An empty one removes it")
    types: Types | None = None


class KeyBody(Request):
    public_key: PublicKey = Field(description=_JWK)


def require_fit(body: WebhookBody | MendBody, kind: Format) -> None:
    """Refuse what a webhook of that format cannot do."""
    if faults := [*_misfits(body, kind)]:
        raise Invalid(*faults)


def _misfits(body: WebhookBody | MendBody, kind: Format) -> Iterator[Fault]:
    if body.url and (owner := format_at(body.url)) and owner is not kind:
        yield Fault("format", f"must be {owner} for that URL")
    if body.signing_secret and not (kind.is_chat and SERVICES[kind].signs):
        yield Fault("signingSecret", f"is for dingtalk and feishu: the format {kind} takes none")
    if kind.is_chat and isinstance(body, WebhookBody) and body.public_key:
        yield Fault("publicKey", f"is for the format standard: {kind} cannot open a sealed event")
    if kind.is_chat and not all(chat_types([pattern]) for pattern in body.types or ()):
        yield Fault("types", f"must be among those that a chat can be told of: {', '.join(CHAT_TYPES)}")
