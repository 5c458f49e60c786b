"""Sharing out the process's open files, so that neither callers nor stops can take those of the rest."""

import resource
from typing import NamedTuple

import structlog

from gateway.settings import Settings
from gateway.settings_file import BadSettings

log = structlog.get_logger()

_OTHER_FILES = 200
"""For the database, the broker, webhooks, and dropped connections that are about to close."""
_FEWEST_CALLERS = 64
_MOST_STOPS = 16_384
"""Memory bounds them where files do not: a stop that hangs outlasts its caller's connection."""


class Shares(NamedTuple):
    """How many connections there may be from callers, and to the platform for stops."""

    callers: int
    stops: int


def share_open_files(settings: Settings) -> Shares:
    """Raise the soft limit on open files as far as is useful and allowed, and divide it.

    Every caller may be sending a stop, so stops get at least as many as callers.
    """
    limits = settings.limits
    reserved = (
        limits.query_connections
        + limits.download_connections
        + 2 * limits.command_connections  # Each may read its baseline first.
        + limits.confirmation_reads
        + 2 * len(settings.cameras)
        + _OTHER_FILES
    )
    needed = reserved + limits.connections + max(limits.connections, limits.stop_connections)
    useful = max(needed, reserved + limits.connections + _MOST_STOPS)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = useful if hard == resource.RLIM_INFINITY else min(useful, hard)
    if soft != resource.RLIM_INFINITY and soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    spare = allowed - reserved
    callers = min(limits.connections, spare // 2, spare - limits.stop_connections)
    if callers < min(_FEWEST_CALLERS, limits.connections):
        raise BadSettings(f"setting limits: they need {needed} open files, and `ulimit -Hn` allows {hard}")
    if callers < limits.connections:
        log.warning("too few open files for limits.connections", connections=callers, needed=needed)
    return Shares(callers, spare - callers)
