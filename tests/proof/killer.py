"""`python -m tests.proof.killer WHEN MODULE:CLASS.METHOD ARGS...`: the CLI, killed with -9 at one method.

WHEN is `before` or `after`, and may end in `:N` for the Nth call. The product itself has no hooks.
"""

import functools
import importlib
import inspect
import itertools
import os
import signal
import sys

from gateway.__main__ import main, spare_collections


def die_at(when, place):
    side, _, number = when.partition(":")
    module, _, name = place.partition(":")
    class_name, method = name.split(".")
    owner = getattr(importlib.import_module(module), class_name)
    original, calls = getattr(owner, method), itertools.count(1)

    def die(now):
        if now == side and next(calls) == int(number or 1):
            os.kill(os.getpid(), signal.SIGKILL)

    @functools.wraps(original)
    def plain(*args, **kwargs):
        die("before")
        result = original(*args, **kwargs)
        die("after")
        return result

    @functools.wraps(original)
    async def awaited(*args, **kwargs):
        die("before")
        result = await original(*args, **kwargs)
        die("after")
        return result

    setattr(owner, method, awaited if inspect.iscoroutinefunction(original) else plain)


if __name__ == "__main__":
    spare_collections()
    die_at(sys.argv.pop(1), sys.argv.pop(1))
    main()
