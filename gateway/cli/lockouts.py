"""`station-gateway lockout`: holding robots from a terminal or a script, against a running gateway."""

import uuid
from typing import Annotated

import typer

from gateway.cli.ledger_tables import command_of
from gateway.cli.remote import (
    EXIT_CODES,
    LOCAL,
    AsJson,
    Exit,
    Token,
    Url,
    ask,
    change,
    end,
    fail,
    id_from,
    talk,
)
from gateway.cli.terminal import Json, local, print_json, print_table, printable
from policies.states import State

app = typer.Typer(
    help="Hold robots while people work beside them. It is no physical lockout.",
    epilog=EXIT_CODES,
    no_args_is_help=True,
)


@app.command()
def place(
    token: Token,
    reason: Annotated[str, typer.Option(help="Whoever is refused is told this.")],
    robot: Annotated[str | None, typer.Argument(metavar="ROBOT", help="Its code or name.")] = None,
    whole_site: Annotated[bool, typer.Option("--whole-site", help="Every robot, in place of ROBOT.")] = False,
    stop: Annotated[bool, typer.Option("--stop", help="Also pause its run, and cancel motion.")] = False,
    key: Annotated[str | None, typer.Option(help="An earlier try's, so as not to place a second.")] = None,
    url: Url = LOCAL,
    as_json: AsJson = False,
) -> None:
    """Refuse every command but a stop, and print what can still move the robot."""
    # An unset shell variable leaves an argument blank or out, or lets --reason swallow the next option.
    if reason.startswith("--"):
        fail(Exit.USAGE, f"Nothing is locked out: --reason has no text before {reason.partition('=')[0]}.")
    if whole_site == (robot is not None) or (robot is not None and not robot.strip()):
        fail(Exit.USAGE, "Nothing is locked out: give either a robot's code or name, or --whole-site.")
    if key and (key.startswith("--") or not key.isprintable()):
        fail(Exit.USAGE, "Nothing is locked out: --key needs one line of text.")
    body, key = {"robot": robot, "reason": reason, "stop": stop}, key or str(uuid.uuid4())
    lockout = talk(url, token, lambda wire: change(wire, "POST", "/v1/lockouts", key, json=body))
    if as_json:
        print_json(lockout)
    else:
        _print_placed(lockout)
    for warning in lockout["warnings"]:
        typer.echo(f"Warning: {printable(warning)}", err=True)


@app.command("list")
def list_(
    token: Token,
    released: Annotated[bool, typer.Option("--released", help="Also the latest released ones.")] = False,
    url: Url = LOCAL,
    as_json: AsJson = False,
) -> None:
    """List the lockouts in force, newest first."""
    query = {"released": str(released).lower()}
    items = talk(url, token, lambda wire: ask(wire, "GET", "/v1/lockouts", params=query))["items"]
    if as_json:
        print_json(items)
    elif items:
        rows = [
            (e["id"], _held(e), local(e["placedAt"]), e["placedBy"], _standing(e), e["reason"]) for e in items
        ]
        print_table(("ID", "ROBOT", "PLACED", "BY", "STATE", "REASON"), rows, whole=1)
    else:
        typer.echo("No lockout is in force.", err=True)


@app.command()
def release(
    lockout_id: Annotated[str, typer.Argument(metavar="ID", callback=id_from("lockout list"))],
    token: Token,
    url: Url = LOCAL,
    as_json: AsJson = False,
) -> None:
    """Release your own lockout, or as an operator anyone's. Others on the same robot still hold."""
    lockout = talk(url, token, lambda wire: end(wire, f"/v1/lockouts/{lockout_id}"))
    if as_json:
        print_json(lockout)
    else:
        print(printable(f"{_title(lockout)} was {_standing(lockout)}."))


def _print_placed(lockout: Json) -> None:
    found = lockout["notHeld"]
    print(printable(f"{_title(lockout)} is {_standing(lockout)}."))
    if stops := [(each["id"], State(each["state"]), command_of(each)) for each in lockout["stops"]]:
        print()
        print_table(("STOP", "STATE", "WHAT"), stops, whole=2)
    not_held = [
        *((f"command {e['id']}", State(e["state"]), command_of(e)) for e in found["commands"]),
        *((f"run {e['code']}", e["status"], _named(e)) for e in found["runs"]),
        *((f"plan {e['code']}", e["schedule"] or "", _named(e)) for e in found["plans"]),
    ]
    if not_held:
        print()
        print_table(("NOT HELD", "STATE", "WHAT"), not_held, whole=1)
    elif not found["incomplete"]:
        print("The gateway knows of no open command, run or plan for it.")


def _held(lockout: Json) -> str:
    held: str = lockout["robot"] or "the whole site"
    return held if lockout["isListed"] else f"every robot, as {held} is unverified"


def _title(lockout: Json) -> str:
    return f"Lockout {lockout['id']} of {_held(lockout)} ({lockout['reason']})"


def _standing(lockout: Json) -> str:
    released_at, breaches = lockout["releasedAt"], ", ".join(lockout["breaches"])
    state = f"released by {lockout['releasedBy']} at {local(released_at)}" if released_at else "in force"
    return f"{state}, BREACHED by {breaches}" if breaches else state


def _named(work: Json) -> str:
    return f"{work['name'] or 'unnamed'}, for {', '.join(work['robots'] or ()) or 'any robot'}"
