"""The demo's simulated site and its settings."""

from contextlib import AbstractAsyncContextManager
from importlib.util import find_spec

from gateway.testing.stage import Stage, onvif_camera, staging
from policies.rights import Role

REPLY_TIMEOUT = 1
SETTLE = 1
QUIET = REPLY_TIMEOUT + SETTLE
"""Seconds until a lost command is quiet. A real site's 90 would be a dull show."""
PATROL_SECONDS = 8


def staged(port: int) -> AbstractAsyncContextManager[Stage]:
    settings = {
        "sim": {"robots": 6, "patrol_seconds": PATROL_SECONDS},
        "listen": f"127.0.0.1:{port}",
        "commands": {"reply_timeout": REPLY_TIMEOUT, "settle": SETTLE, "review_after": 20},
        "cameras": onvif_camera if find_spec("onvif") else {},
    }
    callers = {Role.SERVICE: "patrol-scheduler", Role.OPERATOR: "night-shift"}
    return staging(settings, callers=callers)
