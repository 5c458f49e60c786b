"""Errors, typed by what the caller should do."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from gateway.client.views import RunView


class GatewayError(Exception):
    def __init__(
        self,
        message: str,
        *,
        code: str | int | None = None,
        ledger_id: str | None = None,
        request_id: str | None = None,
        key: str | None = None,
        result: str | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        """The gateway's problem code, or the number in the platform's envelope."""
        self.ledger_id = ledger_id
        self.request_id = request_id
        self.key = key
        """A command's or a lockout's key. Call again with it to go on with the same one."""
        self.result = result
        """For `ALREADY_APPLIED`: the code that the earlier command made."""


class TransportError(GatewayError):
    """It did not get through. Try again later: it had no effect, or is a call that does no harm twice."""


class BusinessError(GatewayError):
    """The platform or the gateway said no. The same request will get the same answer."""


class CursorGone(BusinessError):
    """Events have been missed. Catch up from the ledger and the results, then start afresh."""


class LockedOut(BusinessError):
    """Nothing was sent, since someone has locked the robot out. After the release, ask with a new key."""


class InUse(BusinessError):
    """Nothing was sent, since another caller is driving the robot."""


class DriveEnded(BusinessError):
    """The step was not sent, since its drive is over. Let a person decide whether to begin another."""


class InvalidToken(GatewayError):
    """The token is missing, unknown, expired or revoked. Get another."""


class ResultUnknown(GatewayError):
    """The call may have taken effect. If it has a `key`, call again with that, and never with a new one."""


class RunFailed(GatewayError):
    """The run has ended without finishing. It may have results all the same."""

    state: RunView
    """Its `status` says how."""


class WaitTimeout(GatewayError, TimeoutError):
    """The run was not seen to end in time. Nothing has stopped it: wait again."""


class Closed(RuntimeError):
    """The client was closed before the call, or during it."""

    def __init__(self, message: str = "the client is closed") -> None:
        super().__init__(message)


@contextmanager
def keyed(key: str | None) -> Iterator[str]:
    """The key, or a new one. What cuts the block short, such as Ctrl-C, gets it as `key` and in a note."""
    key = str(uuid.uuid4()) if key is None else key
    try:
        yield key
    except BaseException as error:
        if (isinstance(error, Closed) or not isinstance(error, Exception)) and "key" not in vars(error):
            vars(error)["key"] = key
            error.add_note(f"If it was under way, it may have taken effect. {same_key(key)}")
        raise


def same_key(key: str | None) -> str:
    return f"Call again with key={key!r}, never with a new one." if key else "Call again."
