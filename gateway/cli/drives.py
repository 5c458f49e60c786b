"""`station-gateway drive`: who is steering which robot, against a running gateway."""

from typing import Annotated

import typer

from gateway.cli.remote import EXIT_CODES, LOCAL, AsJson, Token, Url, ask, end, id_from, talk
from gateway.cli.terminal import local, print_json, print_table, printable

app = typer.Typer(help="See who is steering a robot, and end that.", epilog=EXIT_CODES, no_args_is_help=True)


@app.command("list")
def list_(token: Token, url: Url = LOCAL, as_json: AsJson = False) -> None:
    """List the drives under way, newest first."""
    items = talk(url, token, lambda wire: ask(wire, "GET", "/v1/drives"))["items"]
    if as_json:
        print_json(items)
    elif items:
        rows = [(each["id"], each["robot"], local(each["beganAt"]), each["driver"]) for each in items]
        print_table(("ID", "ROBOT", "BEGAN", "DRIVER"), rows, whole=1)
    else:
        typer.echo("No drive is under way.", err=True)


@app.command("end")
def end_(
    drive_id: Annotated[str, typer.Argument(metavar="ID", callback=id_from("drive list"))],
    token: Token,
    url: Url = LOCAL,
    as_json: AsJson = False,
) -> None:
    """End your own drive, or as an operator anyone's. The robot is stopped a second after its last step."""
    drive = talk(url, token, lambda wire: end(wire, f"/v1/drives/{drive_id}"))
    if as_json:
        print_json(drive)
    else:
        how = f"{drive['ending']}, by {drive['endedBy']}"
        print(printable(f"The drive of {drive['robot']} by {drive['driver']} is over ({how})."))
