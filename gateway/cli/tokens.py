"""`station-gateway token`."""

from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gateway.cli.options import Config, with_database
from gateway.store.tokens import Role, create_token, read_tokens, revoke_tokens
from policies.views import moment

app = typer.Typer(help="Make, list and revoke callers' tokens.", no_args_is_help=True)

_MAX_NAME = 64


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
    config: Config = None,
) -> None:
    """Print a new token. Only its hash is kept, so it cannot be shown again."""
    print(
        with_database(
            config, lambda database: create_token(database, name, role, camera_secrets=camera_secrets)
        )
    )


@app.command("list")
def list_(config: Config = None) -> None:
    """Show every token's id, caller and role."""
    table = Table("ID", "CALLER", "ROLE", "CAMERA SECRETS", "CREATED", "REVOKED", box=None)
    for token in with_database(config, read_tokens).values():
        days = [
            f"{moment(at).astimezone():%Y-%m-%d}" if at else "" for at in (token.created_at, token.revoked_at)
        ]
        table.add_row(token.id, Text(token.caller), token.role, "yes" if token.camera_secrets else "", *days)
    Console().print(table)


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
