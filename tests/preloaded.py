"""What every process from `tests.forks` would otherwise import for itself."""

import gc
from importlib import import_module

gc.set_threshold(50_000)
for module in (
    "gateway.cli",
    "gateway.cli.serve",
    "gateway.server",
    "gateway.simulator.cli",
    "sqlalchemy.dialects.sqlite.aiosqlite",
    "tests.forks",
    "uvloop",
):
    import_module(module)
import_module("gateway.plugins").load_plugins()
import_module("gateway.console.language").chinese()
gc.freeze()  # A collection in a fork would copy every page that it walks.
