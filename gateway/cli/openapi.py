"""`station-gateway openapi`."""

from typing import Annotated

import typer

from gateway.api.openapi.document import as_yaml
from gateway.api.table import ROUTES


def openapi(
    output: Annotated[
        typer.FileBinaryWrite,
        typer.Option("--output", "-o", metavar="FILE", lazy=True, help="Write it here.", show_default=False),
    ] = "-",  # type: ignore[assignment]
) -> None:
    """Print the OpenAPI 3.1 document, in YAML."""
    document = as_yaml(ROUTES).encode()
    output.write(document)
