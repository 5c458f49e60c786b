"""`python -m gateway.simulator`."""

import typer

from .cli import simulate

typer.run(simulate)
