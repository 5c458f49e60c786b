"""`station-gateway demo`."""

import shlex
import signal
import sys
from typing import Annotated

import typer
import uvloop

from gateway.cli.signals import stop_signal
from gateway.demo.night import fill_the_queue, login_link
from gateway.demo.stage import PATROL_SECONDS, staged
from gateway.demo.stories import STORIES
from gateway.logs import configure_logs
from gateway.testing.stage import Stage


def demo(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The gateway's port; 0 takes any free one.")
    ] = 0,
    once: Annotated[bool, typer.Option("--once", help="Exit after the stories.")] = False,
) -> None:
    """Show lost replies on a simulated site, then keep the gateway running to try."""
    configure_logs("error")
    uvloop.run(_demo(port, once))


async def _demo(port: int, once: bool) -> None:
    stop = stop_signal(signal.SIGHUP)  # It has no file to reload, and should end with its terminal.
    async with staged(port) as stage:
        for number, story in enumerate(STORIES, 1):
            typer.secho(f"\n{number}. {story.__doc__}", bold=True)
            async for line in story(stage):
                typer.echo(line)
        await fill_the_queue(stage)
        _invite(stage, await login_link(stage))
        if not once:
            await stop.wait()


def _invite(stage: Stage, console: str) -> None:
    url, token = stage.server.url, stage.tokens["operator"]
    typer.secho("\nThe gateway is running. Ctrl-C ends it.", bold=True)
    typer.echo(f"   Console          {console}")
    typer.echo(f"   Address          {url}")
    typer.echo(f"   API reference    {url}/docs")
    typer.echo(f"   Operator token   {token}")
    typer.secho(
        f"\nRun a patrol of {PATROL_SECONDS} s from another terminal, and fetch its pictures.", bold=True
    )
    typer.echo(f"export STATION_GATEWAY_URL={url} STATION_GATEWAY_TOKEN={token}")
    typer.echo(
        f"{shlex.quote(sys.executable)} -m gateway patrol TM-001 --key first-round --download pictures/"
    )
    typer.secho("\nOr start that Python, and put this line before the README's example.", bold=True)
    typer.echo(f'url, token = "{url}", "{token}"')
    typer.secho(
        "\nLose a reply yourself. Run the second line as often as you like: it is one patrol.", bold=True
    )
    typer.echo(
        f"""curl {stage.sim.control_url}/faults -o /dev/null -sd '{{"kind": "drop_after", "path": "issue"}}'"""
    )
    typer.echo(
        f"curl -i {url}/remoteApi/issue -H 'X-Access-Token: {token}'"
        """ -H 'Idempotency-Key: my-round' -d '{"taskCode": "TM-005"}'"""
    )
