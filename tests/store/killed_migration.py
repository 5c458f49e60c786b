"""`python -m tests.store.killed_migration URL N`: migrate, with `kill -9` before every Nth statement in turn.

Every try begins with what the last one left. It prints how many were killed.
"""

import asyncio
import itertools
import os
import signal
import sys

from sqlalchemy import Engine, event

from gateway.store import schema
from gateway.store.database import Database


async def migrate(url, fatal):
    steps = itertools.count()

    def step(*_):
        if next(steps) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    def upgrade(*arguments, whole=schema.upgrade, **options):
        for name in ("before_cursor_execute", "commit"):
            event.listen(Engine, name, step)
        return whole(*arguments, **options)

    schema.upgrade, database = upgrade, Database(url)
    await schema.migrate(database)
    await database.close()


if __name__ == "__main__":
    schema._revisions(schema.MIGRATIONS)
    for killed in itertools.count():
        if (child := os.fork()) == 0:
            asyncio.run(migrate(sys.argv[1], killed * int(sys.argv[2])))
            os._exit(0)
        if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            print(killed)
            sys.exit(status)
