"""The release, wherever a person looks for it."""

import tomllib

from typer.testing import CliRunner

from gateway.cli import app
from tests.processes import ROOT

RELEASE = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


def test_the_command_prints_it():
    shown = CliRunner().invoke(app, ["--version"])
    assert (shown.exit_code, shown.stdout) == (0, f"station-gateway {RELEASE}\n")


async def test_health_and_the_console_have_it(site, visit):
    assert f"Station Gateway {RELEASE}" in (await (await visit(site)).get()).text
    assert (await site.get("/health", caller=None)).json["version"] == RELEASE
