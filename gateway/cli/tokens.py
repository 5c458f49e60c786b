"""`station-gateway token`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gateway.cli.options import Config, with_database
from gateway.store.tokens import Token, create_token, read_tokens, revoke_tokens
from policies.expiry import has_expired, read_expiry
from policies.rights import Limits, Role
from policies.typed_limits import read_operations, read_robots, require_fitting
from policies.views import moment

app = typer.Typer(help="Make, list and revoke callers' tokens.", no_args_is_help=True)

_MAX_NAME = 64
_UNCUT = 100_000
"""A width at which no limit is cut short."""


def _name(typed: str) -> str:
    name = typed.strip()
    if not name or len(name) > _MAX_NAME or not name.isprintable():
        raise typer.BadParameter(f"must be 1 to {_MAX_NAME} printable characters")
    return name


@app.command()
def create(
    name: Annotated[str, typer.Argument(callback=_name, help="The caller. It may hold several tokens.")],
    role: Annotated[Role, typer.Option(case_sensitive=False)],
    camera_secrets: Annotated[
        bool, typer.Option("--camera-secrets", help="Show it camera passwords.")
    ] = False,
    robot: Annotated[
        list[str] | None, typer.Option(metavar="CODE", help="Let it act only on this robot. Repeatable.")
    ] = None,
    allow: Annotated[
        list[str] | None,
        typer.Option(
            metavar="OPERATION", help="Let it use only this command, or `lockouts` or `drives`. Repeatable."
        ),
    ] = None,
    expires: Annotated[
        str | None, typer.Option(metavar="WHEN", help="A span such as 30d, or its last day.")
    ] = None,
    config: Config = None,
) -> None:
    """Print a new token. Only its hash is kept, so it cannot be shown again."""
    with _option("--robot"):
        robots = read_robots(robot or ())
    with _option("--allow"):
        limits = Limits(robots, read_operations(allow or ()))
    with _option("--expires"):
        expires_at = None if expires is None else read_expiry(expires, time.time())
    with _option("--role"):
        require_fitting(role, limits)
    create = partial(
        create_token,
        caller=name,
        role=role,
        camera_secrets=camera_secrets,
        limits=limits,
        expires_at=expires_at,
    )
    print(with_database(config, create))


@contextmanager
def _option(name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint=name) from None


@app.command("list")
def list_(config: Config = None) -> None:
    """Show every token's id, caller, role, limits, expiry and last use."""
    headings = (
        "ID",
        "CALLER",
        "ROLE",
        "LIMITS",
        "CAMERA SECRETS",
        "CREATED",
        "EXPIRES",
        "LAST USED",
        "REVOKED",
    )
    table = Table(*headings, box=None)
    for token in with_database(config, read_tokens).values():
        table.add_row(*map(Text, _cells(token)))
    Console(width=_UNCUT).print(table)


def _cells(token: Token) -> list[str]:
    limits = {"robots": token.limits.robots, "allow": token.limits.operations}
    return [
        token.id,
        token.caller,
        token.role,
        " ".join(f"{name}={','.join(items)}" for name, items in limits.items() if items),
        "yes" if token.camera_secrets else "",
        _local(token.created_at, "%F"),
        _local(token.expires_at) + (" (expired)" if has_expired(token.expires_at, time.time()) else ""),
        _local(token.last_used_at),
        _local(token.revoked_at, "%F"),
    ]


def _local(at: float | None, form: str = "%F %R") -> str:
    return moment(at).astimezone().strftime(form) if at else ""


@app.command()
def revoke(
    token: Annotated[
        str, typer.Argument(callback=_name, help="A token's id, or a caller for all of its tokens.")
    ],
    config: Config = None,
) -> None:
    """Revoke tokens. A running gateway refuses them within about a second."""
    count = with_database(config, lambda database: revoke_tokens(database, token))
    if not count:
        typer.echo("No valid token has that id or caller. `token list` shows them.", err=True)
        raise typer.Exit(1)
    typer.echo(f"Revoked {count} token{'s' if count > 1 else ''}.")
