"""What each way in imports, which is most of the time that it takes to start."""

import subprocess
import sys

import pytest
from typer.testing import CliRunner

from gateway.cli import COMMANDS, app
from gateway.cli.ledger import PAGE
from gateway.cli.remote import PATIENCE
from policies.fields import MAX_ITEMS
from policies.timing import MAX_WAIT
from tests.processes import ROOT

SERVER = {"sqlalchemy", "alembic", "structlog", "opentelemetry", "jinja2", "babel"}
CLIENT = SERVER | {"policies.fields", "aiohttp.web"}


@pytest.mark.parametrize(
    ("arguments", "unused"),
    [
        (["--help"], CLIENT | {"aiohttp", "pydantic"}),
        (["--version"], CLIENT | {"aiohttp", "pydantic", "rich"}),
        (["ledger", "list", "--help"], CLIENT),  # It imports all of gateway.client.
        (["lockout", "place", "--help"], CLIENT),
        (["patrol", "--help"], CLIENT),
        (["simulate", "--help"], SERVER),
    ],
    ids=["help", "version", "ledger", "lockout", "patrol", "simulate"],
)
def test_a_command_imports_no_library_that_it_does_not_use(arguments, unused):
    command = [sys.executable, "-X", "importtime", "-m", "gateway", *arguments]
    report = subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "typer" in imported and not imported & unused


@pytest.mark.parametrize("name", COMMANDS)
def test_each_listed_command_is_there(name):
    shown = CliRunner().invoke(app, [name, "--help"], catch_exceptions=False)
    assert shown.exit_code == 0 and ("COMMAND [ARGS]" in shown.stdout or shown.stdout.count(" --") > 1)


def test_the_ledger_command_knows_the_gateways_limits():
    assert PAGE == MAX_ITEMS and PATIENCE > MAX_WAIT
