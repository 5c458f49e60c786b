"""Fresh databases on the PostgreSQL server that TEST_POSTGRES_URL names (see .ci/postgres/run)."""

import contextlib
import os
import secrets
import subprocess

import pytest
from sqlalchemy import make_url

from gateway.store.database import Database

SERVER = os.getenv("TEST_POSTGRES_URL")

postgres_only = pytest.mark.skipif(not SERVER, reason="needs PostgreSQL: run under .ci/postgres/run")
sqlite_only = pytest.mark.skipif(bool(SERVER), reason="about SQLite alone")


def psql(url, statement):
    command = ["psql", "--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--command", statement, url]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


@contextlib.contextmanager
def fresh_database(folder):
    """The URL of an empty database: PostgreSQL where there is a server, otherwise SQLite in `folder`."""
    if not SERVER:
        yield f"sqlite:///{folder}/ledger.db"
        return
    name = f"test_{secrets.token_hex(8)}"
    psql(SERVER, f"CREATE DATABASE {name}")
    try:
        yield make_url(SERVER).set(database=name).render_as_string(hide_password=False)
    finally:
        psql(SERVER, f"DROP DATABASE {name} WITH (FORCE)")


_FIRST_ENGINES = {}


class WarmDatabase(Database):
    """On SQLite, one that reuses the SQL that earlier tests compiled. Compiling is a tenth of a test."""

    def _engine(self, name, **options):
        engine = super()._engine(name, **options)
        if self.file:
            own = engine.sync_engine
            first = _FIRST_ENGINES.setdefault(name, own)
            own.dialect, own._compiled_cache = first.dialect, first._compiled_cache
        return engine
