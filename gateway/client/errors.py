"""Errors, typed by what the caller should do."""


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
    """It did not get through, and this call had no effect. Try again later."""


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
    """The command may have taken effect. Call again with its `key`, and never with a new one."""
