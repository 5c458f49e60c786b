"""A PostgreSQL URL as libpq reads it or a person writes it, put in a form that SQLAlchemy and asyncpg read alike.

https://www.postgresql.org/docs/current/libpq-connect.html#LIBPQ-CONNSTRING
"""

import re
import ssl
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path
from urllib.parse import unquote

from sqlalchemy import URL

SCHEME = re.compile(r"(jdbc:)?postgres(ql)?(\+\w+)?://", re.IGNORECASE)

_HOST = r"(?:\[[^]@/]+\]|[\w.%-]*)(?::\d*)?"
_PARAMETER = r"(?:user|password|passfile|options|ssl\w+|\w+_name)=[^&]*|[\w.]+=[^&@]*"
# The login ends at the first @ after which the rest makes sense, so a password may hold any character.
_URL = re.compile(
    r"(?:(?P<user>[^:/]*?)(?::(?P<password>.*?))?@)??"
    rf"(?P<hosts>{_HOST}(?:, ?{_HOST})*)(?:/(?P<name>[^/?]*)/?)?(?:\?(?P<query>(?:(?:{_PARAMETER})(?:&|$))*))?"
)

_FILES = ("sslrootcert", "sslcert", "sslkey", "sslcrl")
_CHOICES = {
    "sslmode": ("disable", "allow", "prefer", "require", "verify-ca", "verify-full"),
    "sslnegotiation": ("postgres", "direct"),
    "target_session_attrs": ("any", "read-write", "primary"),
    # asyncpg cannot do what their other values demand.
    "channel_binding": ("disable", "prefer"),
    "gssencmode": ("disable", "prefer"),
    "sslcertmode": ("allow",),
}
_PASSED = (
    *("host", "port", "dbname", "database", "user", "password", "passfile", "service", "options"),
    *("sslmode", "sslnegotiation", "sslpassword", "ssl_min_protocol_version", "ssl_max_protocol_version"),
    *("krbsrvname", "gsslib", "target_session_attrs", "connect_timeout", *_FILES),
)
_WITHOUT_EFFECT = (
    # The gateway names its sessions, speaks UTF-8, and finds a dead connection sooner than TCP would.
    *("application_name", "fallback_application_name", "client_encoding", "tcp_user_timeout"),
    *("keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "load_balance_hosts"),
    *("channel_binding", "gssencmode", "gssdelegation", "sslcertmode", "sslcompression", "sslsni"),
)
_NOT_OFFERED = ("hostaddr", "replication", "require_auth", "requirepeer", "requiressl", "sslcrldir")


def postgres_url(text: str, find_file: Callable[[Path], Path]) -> URL:
    """Several hosts become lists in the parameters `host` and `port`. No `ValueError` quotes the login."""
    parts = _URL.fullmatch(SCHEME.sub("", text, count=1))
    if parts is None or "@" in (parts["name"] or ""):
        raise ValueError(
            "must be postgresql://USER:PASSWORD@HOST:PORT/NAME?PARAMETER=VALUE; an @ after the host is %40"
        )
    query = _parameters(parts["query"] or "", find_file)
    # In libpq a parameter overrides the part that it names. In asyncpg the part would win.
    user, password, name = (
        query.pop(parameter, _decoded(parts[part])) if parts[part] else None
        for part, parameter in (("user", "user"), ("password", "password"), ("name", "dbname"))
    )
    host, port = None, None
    if "," in (hosts := query.get("host") or parts["hosts"]):
        addresses = _addresses(hosts, query.get("port", ""))
        query["host"] = ",".join(unquote(host) for host, _ in addresses)
        query["port"] = ",".join(str(port or 5432) for _, port in addresses)
    elif parts["hosts"]:
        [(host, port)] = _addresses(parts["hosts"], "")
        [(_, chosen)] = _addresses("", query.pop("port", ""))
        host, port = None if "host" in query else host, chosen or port
        if port and not host:
            query["port"], port = str(port), None
    return URL.create(
        "postgresql", user or ("" if password else None), password, host or None, port, name, query
    )


def _decoded(text: str) -> str:
    try:
        return unquote(text, errors="strict")
    except UnicodeDecodeError:  # Such as 100%fee, whose % is meant as it stands.
        return text


def _addresses(hosts: str, ports: str) -> list[tuple[str, int | None]]:
    listed, usual = hosts.replace(" ", "").split(","), ports.split(",")
    if len(usual) not in (1, len(listed)):
        raise ValueError("must give one port, or one for each host")
    addresses = []
    for address, usual_port in zip(listed, usual * len(listed), strict=False):
        with_port = re.fullmatch(r"(\[.*\]|[^:]*):(\d*)", address)
        host, port = with_port.groups() if with_port else (address, usual_port)
        if port and not (port.isdecimal() and 0 < int(port) < 65536):
            raise ValueError("must have ports from 1 to 65535")
        addresses.append((host.strip("[]"), int(port) if port else None))
    return addresses


def _parameters(text: str, find_file: Callable[[Path], Path]) -> dict[str, str]:
    """asyncpg would send those that it does not know to the server, which then refuses the connection."""
    query: dict[str, str] = {}
    for pair in filter(None, text.split("&")):
        name, _, value = pair.partition("=")
        name = name.lower()
        value = _decoded(value.replace("+", " ") if name == "options" else value)
        if name == "ssl":  # JDBC's and SQLAlchemy's spelling. It yields to an sslmode.
            query.setdefault("sslmode", {"true": "require", "false": "disable"}.get(value.lower(), value))
        elif name == "host" and name in query:
            query[name] += f",{value}"
        elif value:
            query[name] = value
    for name in query:
        _check(name, query)
    if query.get("sslrootcert") == "system":
        if query.setdefault("sslmode", "verify-full") != "verify-full":
            raise ValueError("must have sslmode=verify-full with sslrootcert=system")
        paths = ssl.get_default_verify_paths()
        query["sslrootcert"] = paths.cafile or paths.openssl_cafile
    query |= {name: str(find_file(Path(query[name]))) for name in _FILES if name in query}
    return {name: value for name, value in query.items() if name in _PASSED}


def _check(name: str, query: dict[str, str]) -> None:
    if name in _NOT_OFFERED:
        raise ValueError(f"has the parameter {name}, which the gateway's driver does not offer")
    if name not in (known := (*_PASSED, *_WITHOUT_EFFECT)):
        raise ValueError(
            f"has a parameter that is not libpq's; the nearest is {get_close_matches(name, known, 1, 0)[0]}."
            " A server's setting goes in options, as in options=-csearch_path%3Dledger"
        )
    if name in _CHOICES:
        query[name] = query[name].lower().replace("_", "-")
        if query[name] not in _CHOICES[name]:
            raise ValueError(f"must have a {name} of {' or '.join(_CHOICES[name])}")
    if name == "connect_timeout" and not re.fullmatch(r"-?\d+(\.\d+)?", query[name]):
        raise ValueError("must have a connect_timeout that is a number of seconds")
