"""Every setting, with its default and its check. Durations are in seconds."""

import hashlib
import os
import re
import ssl
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError
from yarl import URL

from confirmers.settings import ConfirmSettings
from gateway.database_url import SCHEME, postgres_url
from gateway.origins import read_origins
from gateway.rocketmq.source import Source
from policies.custody import Binding
from policies.pasted import pasted
from policies.timing import Timing
from policies.units import AnyCase, Bytes, Count, Days, Listed, Rate, Seconds

MIB = 1024 * 1024
SERVICE_STATE = Path("/var/lib/station-gateway")
"""The folder that the systemd unit and the Docker image give the gateway."""


def _beside_settings(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return (folder / path.expanduser()).resolve()


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    return path


def _credential(secret: SecretStr) -> SecretStr:
    return SecretStr(pasted(secret.get_secret_value()))


def _http_url(text: str) -> URL:
    url = URL(pasted(text))
    if url.scheme not in ("http", "https") or not url.host:
        raise ValueError("must start with http:// or https:// and name a host")
    if url.user or url.password or url.query_string or url.fragment:
        raise ValueError("must not hold a login, a query or a fragment")
    return url


def _name(text: str | None) -> str | None:
    name = " ".join((text or "").split())
    if len(name) > 80 or not name.isprintable():
        raise ValueError("must be a name of at most 80 printable characters")
    return name or None


File = Annotated[Path, AfterValidator(_beside_settings), AfterValidator(_existing)]
Credential = Annotated[SecretStr, AfterValidator(_credential)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        str_strip_whitespace=True,
        coerce_numbers_to_str=True,
    )


class PlatformSettings(Section):
    url: str = Field(description="The platform's base URL, with its context path")
    access_token: Credential | None = Field(None, description="For token authentication")
    app_key: Credential | None = Field(None, description="For signature authentication, with `secret_key`")
    secret_key: Credential | None = Field(None, description="For signature authentication, with `app_key`")
    ca_file: File | None = Field(None, description="A private CA's certificate (PEM), to trust alone")
    connect_timeout: Seconds = Field(3, gt=0, description="To get a connection, with any wait for a free one")
    read_timeout: Seconds = Field(10, gt=0, description="For a query's answer, or a download's next bytes")

    @field_validator("url")
    @classmethod
    def _base_url(cls, text: str) -> str:
        return str(_http_url(text)).rstrip("/").removesuffix("/remoteApi")

    @field_validator("ca_file")
    @classmethod
    def _certificate(cls, path: Path | None) -> Path | None:
        try:
            ssl.create_default_context(cafile=path)
        except OSError:
            raise ValueError("is not a readable PEM certificate") from None
        return path

    @model_validator(mode="after")
    def _one_way_to_authenticate(self) -> Self:
        given = (self.access_token is not None, self.app_key is not None, self.secret_key is not None)
        if given not in ((True, False, False), (False, True, True)):
            raise ValueError("needs either access_token, or both app_key and secret_key, and no mix of them")
        return self


class CameraSettings(BaseModel):
    """One `[cameras.<code>]` table."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, hide_input_in_errors=True, coerce_numbers_to_str=True
    )

    onvif_url: str = Field(description="The device service, such as http://192.0.2.11/onvif/device_service")
    username: str = ""
    password: SecretStr = SecretStr("")
    profile: str | None = Field(None, description="A media profile's token; default: the first with PTZ")

    @field_validator("onvif_url")
    @classmethod
    def _device_service(cls, text: str) -> str:
        url = URL(pasted(text))
        if url.scheme not in ("http", "https") or not url.host:
            raise ValueError("must be a URL such as http://192.0.2.11/onvif/device_service")
        if url.user or url.password:
            raise ValueError("must not hold a login; use username and password")
        return str(url.with_path("/onvif/device_service") if url.path == "/" else url)


class LimitSettings(Section):
    rate: Rate = Field(1000, ge=0, description="Requests a second for one caller; 0 is no limit")
    query_connections: Count = Field(128, gt=0, description="Connections to the platform for queries")
    download_connections: Count = Field(16, gt=0, description="The same for downloads")
    command_connections: Count = Field(128, gt=0, description="The same for commands")
    stop_connections: Count = Field(
        256, gt=0, description="Open files that are always kept for stops, which also take all that are spare"
    )
    confirmation_reads: Count = Field(8, ge=2, description="Confirmers' reads at one time")
    confirmation_rate: Rate = Field(30, ge=10, description="Confirmers' reads a second that nobody waits for")
    reply_bytes: Bytes = Field(8 * MIB, gt=0, description="The largest platform reply, downloads aside")
    cache_bytes: Bytes = Field(
        16 * MIB, ge=0, description="Answers kept for callers that send `max-age`; 0 keeps none"
    )
    connections: Count = Field(
        4096, ge=16, description="Callers' connections; a new one displaces an old one"
    )
    buffer_bytes: Bytes = Field(
        128 * MIB,
        gt=0,
        description="Memory for all large requests, and for answers that callers have not taken",
    )
    caller_timeout: Seconds = Field(
        30, gt=0, description="For a caller to send a request, or take more of an answer"
    )
    idle_timeout: Seconds = Field(75, gt=0, description="Then a caller's idle connection is closed")


class RetentionSettings(Section):
    days: Days = Field(90, ge=1, description="How long settled entries, events and results are kept")


class TlsSettings(Section):
    certificate: File = Field(description="The gateway's certificate chain (PEM)")
    key: File = Field(description="Its private key (PEM, not encrypted)")

    def context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(self.certificate, self.key, password="")
        return context

    @model_validator(mode="after")
    def _usable(self) -> Self:
        try:
            self.context()
        except OSError:
            raise ValueError("certificate and key are not a matching, unencrypted PEM pair") from None
        return self


class RocketMQSettings(Section):
    name_server: str = Field(min_length=1, description="`host:port`, with `;` between several")
    group: str = Field(description="A consumer group for the gateway alone")
    topic: str = Field("httpRemote", description="The platform's topic")
    start: Annotated[Literal["earliest", "latest"], AnyCase] = Field(
        "earliest", description="Where a new group begins"
    )
    broker_address: str | None = Field(
        None, description="Used in place of the address that a broker advertises"
    )
    access_key: Credential | None = Field(None, description="For a broker with ACL")
    secret_key: Credential | None = Field(None, description="For a broker with ACL")

    @field_validator("name_server", mode="before")
    @classmethod
    def _from_a_list(cls, given: object) -> object:
        return ";".join(map(str, given)) if isinstance(given, list) else given

    def source(self) -> Source:
        return Source.parse(
            self.name_server,
            self.group,
            self.topic,
            broker_address=self.broker_address,
            access_key=self.access_key.get_secret_value() if self.access_key else None,
            secret_key=self.secret_key.get_secret_value() if self.secret_key else None,
        )

    @model_validator(mode="after")
    def _usable(self) -> Self:
        self.source()
        return self


class EventSettings(Section):
    ping_interval: Seconds = Field(30, gt=0, description="Between pings on a WebSocket")
    silence_timeout: Seconds = Field(
        90, gt=0, description="Then a WebSocket whose caller is silent is closed"
    )

    @model_validator(mode="after")
    def _time_to_answer(self) -> Self:
        if self.silence_timeout <= self.ping_interval:
            raise ValueError("needs a silence_timeout that is longer than its ping_interval")
        return self


class WebhookSettings(Section):
    timeout: Seconds = Field(10, gt=0, description="For a receiver to answer")
    retry_delays: Annotated[list[Annotated[Seconds, Field(ge=0, le=86400)]], Listed] = Field(
        [5, 30, 120, 600, 1800, 3600],
        min_length=6,
        max_length=6,
        description="The pauses between the 7 attempts",
    )
    remind_every: Seconds = Field(
        900, ge=0, description="How often a [chat](chats.md) is reminded of what still waits; 0 for never"
    )
    down_after: Seconds = Field(60, ge=0, description="How long an outage lasts before a chat is told")
    secret_key: Credential | None = Field(
        None, description="Webhooks' secrets come from it. Instances on several hosts need the same one"
    )
    key_file: Annotated[Path, AfterValidator(_beside_settings)] = Field(
        Path("webhooks.key"),
        validate_default=True,
        description="Made on first use if there is no `secret_key`; beside a SQLite ledger unless it is given",
    )

    @field_validator("secret_key")
    @classmethod
    def _long_enough(cls, key: SecretStr | None) -> SecretStr | None:
        if key and len(key) < 32:
            raise ValueError("must be at least 32 random characters, such as `openssl rand -hex 32` prints")
        return key


class LedgerSettings(Section):
    """What the commands that only touch the database need."""

    database: str = Field(
        "sqlite:///ledger.db",
        validate_default=True,
        repr=False,
        description="`sqlite:///FILE`, relative to the settings file, or [`postgresql://...`](deployment.md#postgresql)",
    )
    state_dir: Annotated[Path, AfterValidator(_beside_settings)] | None = Field(
        None,
        description="A folder on this machine for [what must outlive the database](deployment.md#the-state-folder)",
    )

    @property
    def state_folder(self) -> Path:
        """`state_dir`, or its default. It may not exist yet, and other instances may share it."""
        url = make_url(self.database)
        if self.state_dir:
            return self.state_dir
        if url.drivername == "sqlite":
            return Path(url.database or "").parent
        chosen = os.environ.get("XDG_STATE_HOME")
        if not chosen and os.access(SERVICE_STATE, os.W_OK):
            return SERVICE_STATE
        return Path(chosen or "~/.local/state").expanduser() / "station-gateway"

    def state_file(self, kind: str, *more: str) -> Path:
        """A path in the state folder that belongs to this database. A new password does not change it."""
        url = make_url(self.database)
        in_query = [url.query.get(name) for name in ("host", "port", "dbname", "database")]
        address = repr([url.host, url.port or 5432, url.database or url.username, *in_query, *more])
        return self.state_folder / f"{kind}-{hashlib.sha256(address.encode()).hexdigest()[:16]}"

    @field_validator("database")
    @classmethod
    def _database_url(cls, text: str, info: ValidationInfo) -> str:
        if SCHEME.match(text):
            url = postgres_url(text, lambda path: _existing(_beside_settings(path, info)))
            return url.render_as_string(hide_password=False)
        try:
            url = make_url(text)
        except (ArgumentError, ValueError):
            raise ValueError("must be sqlite:///FILE or postgresql://USER@HOST/NAME") from None
        if url.get_backend_name() != "sqlite" or url.host or url.database in (None, "", ":memory:"):
            raise ValueError("must be sqlite:///FILE (three slashes) or postgresql://USER@HOST/NAME")
        file = _beside_settings(Path(url.database or ""), info)
        return url.set(drivername="sqlite", database=str(file)).render_as_string()


class Settings(LedgerSettings):
    site: Annotated[str | None, AfterValidator(_name)] = Field(
        None, description="The site's name, for the console, `/health`, events, exports, backups and traces"
    )
    listen: str = Field("127.0.0.1:8080", description="`host:port`; port 0 takes any free one")
    public_url: str | None = Field(
        None,
        description="Where it is reached: for links in chats, and [under a path](deployment.md#under-a-path)",
    )
    allowed_origins: Annotated[list[str], BeforeValidator(read_origins)] = Field(
        [], description="The origins of [browser pages](api.md#browser-pages) that may call the API"
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="`info` logs every call"
    )
    tls: TlsSettings | None = None
    platform: PlatformSettings
    commands: Timing = Timing()
    confirm: ConfirmSettings = ConfirmSettings()
    cameras: dict[str, CameraSettings] = Field(default_factory=dict)
    limits: LimitSettings = LimitSettings()
    retention: RetentionSettings = RetentionSettings()
    rocketmq: RocketMQSettings | None = None
    events: EventSettings = EventSettings()
    # From a table, so that `key_file` is found from the settings file's folder.
    webhooks: WebhookSettings = Field(default_factory=dict, validate_default=True)

    @property
    def binding(self) -> Binding:
        return Binding(self.platform.url, self.site)

    def stops_folder(self, binding: Binding) -> Path:
        """The journal of a site's stops. Another site's gateway that names this database by mistake has its own."""
        return self.state_file("stops", binding.platform, (binding.site or "").casefold())

    @property
    def public_path(self) -> str:
        """What every link to the gateway starts with, such as `/gateway`. Empty without a proxy's path."""
        return URL(self.public_url or "").raw_path.rstrip("/")

    @field_validator("log_level", mode="before")
    @classmethod
    def _any_case(cls, level: object) -> str:
        name = str(level).strip().lower()
        return "warning" if name == "warn" else name

    @field_validator("public_url")
    @classmethod
    def _public_base(cls, text: str | None) -> str | None:
        if not text:
            return None
        url = URL(text) if text.startswith("/") else _http_url(text)
        if not re.fullmatch(r"(/[\w~-][\w.~-]*)*/?", url.raw_path if url.scheme else text, re.ASCII):
            raise ValueError(
                "must have a path of letters, digits and -._~, such as https://example.com/gateway"
            )
        return str(url).rstrip("/") or None

    @field_validator("listen")
    @classmethod
    def _address(cls, text: str) -> str:
        host, _, port = text.rpartition(":")
        if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
            raise ValueError('must be host:port, such as "127.0.0.1:8080"')
        return text
