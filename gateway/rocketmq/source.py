"""Where messages come from: the settings that a consumer and a probe share, checked once."""

import contextlib
import re
import unicodedata
from dataclasses import dataclass
from ipaddress import IPv6Address
from typing import Self
from urllib.parse import urlsplit

from .frames import Credentials

_NAME_SERVER_PORT, _BROKER_PORT = 9876, 10911
_NAME = re.compile(r"[A-Za-z0-9%|_-]{1,255}")


@dataclass(frozen=True, slots=True)
class Address:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str, default_port: int = _BROKER_PORT) -> Self:
        """As a person writes it. An IPv6 address needs brackets only if its end could be read as a port."""
        text = _plain(text)
        host, _, port = text.rpartition(":")
        if _is_ipv6(host) and port.isdecimal():
            if _is_ipv6(text) and port != str(default_port):
                raise ValueError(f"{text!r} is ambiguous: write [{host}]:{port} or [{text}]")
            text = f"[{host}]:{port}"
        elif _is_ipv6(text):
            text = f"[{text}]"
        with contextlib.suppress(ValueError):
            parts = urlsplit("//" + text)
            if parts.hostname and parts.port != 0 and not re.search(r"[\s/@?#;,]", text):
                return cls(parts.hostname, parts.port or default_port)
        raise ValueError(f"{text.rpartition('@')[2]!r} is not an address of the form host:port")

    @classmethod
    def advertised(cls, text: str) -> Self:
        """As a broker writes it: `brokerIP1`, with or without brackets, then a colon and the port."""
        host, _, port = text.rpartition(":")
        return cls.parse(f"[{host}]:{port}" if _is_ipv6(host) else text)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True, slots=True)
class Source:
    name_servers: tuple[Address, ...]
    group: str
    topic: str
    broker_address: Address | None
    """Replaces the address that the topic's only broker advertises, as behind NAT."""
    credentials: Credentials | None
    timeout: float
    """Seconds allowed for connecting, and for each reply."""

    @classmethod
    def parse(
        cls,
        name_servers: str,
        group: str,
        topic: str,
        *,
        broker_address: str | None = None,
        access_key: str | None = None,
        secret_key: str | None = None,
        timeout: float = 10,
    ) -> Self:
        """From settings as people write them. Raises a `ValueError` that names the one at fault."""
        listed = _plain(name_servers)
        addresses = [Address.parse(one, _NAME_SERVER_PORT) for one in re.split("[;,]", listed) if one.strip()]
        if not addresses:
            raise ValueError("no NameServer address is given")
        for setting, name in (("group", group), ("topic", topic)):
            if not _NAME.fullmatch(name.strip()):
                raise ValueError(f"the {setting} {name!r} must be 1 to 255 letters, digits, %, |, _ or -")
        if bool(access_key) != bool(secret_key):
            raise ValueError("give both the access key and the secret key, or neither")
        return cls(
            tuple(addresses),
            group.strip(),
            topic.strip(),
            Address.parse(broker_address) if broker_address else None,
            Credentials(access_key, secret_key) if access_key and secret_key else None,
            timeout,
        )


def _is_ipv6(text: str) -> bool:
    try:
        IPv6Address(text)
    except ValueError:
        return False
    return ":" not in text.partition("%")[2]  # Python takes a port after a zone for part of the zone.


def _plain(text: str) -> str:
    """Without the full-width colons and semicolons that a Chinese keyboard types."""
    return unicodedata.normalize("NFKC", text).strip()
