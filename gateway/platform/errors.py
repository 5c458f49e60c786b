"""How an attempt on the platform can fail."""

import errno

import aiohttp
from aiohttp.http_exceptions import ContentEncodingError


class PlatformError(Exception):
    """Its text says what happened, and never quotes the platform's reply."""

    code = "PLATFORM_ERROR"
    status: int | None = None


class TransportError(PlatformError):
    """The only kind of failure that a query or download is tried again after."""


class ConnectionLost(TransportError):
    code = "CONNECTION_LOST"


class Unreachable(TransportError):
    code = "PLATFORM_UNREACHABLE"


class ConnectTimedOut(Unreachable):
    """A platform that is away looks like this, and so does one with more new connections than it can take."""


class TimedOut(TransportError):
    code = "REPLY_TIMEOUT"


class Unreadable(PlatformError):
    code = "UNREADABLE_REPLY"


class Overloaded(PlatformError):
    """The gateway lacks something. It says nothing of the platform, and a second attempt would add to the load."""


class NoConnection(Overloaded):
    code = "OVERLOADED"


class NoMemory(Overloaded):
    code = Unreadable.code  # A command may have run.


_NOT_CONNECTED = "No connection to the platform could be made."
_OWN_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)
_REFUSED = " Check the gateway's platform credentials."
_CREDENTIAL_HINTS = {
    401: _REFUSED,
    403: _REFUSED,
    # A Java login filter that throws is answered by the server's own error page.
    500: " If every call meets this, an expired token is a likely cause." + _REFUSED,
}
_REDIRECTED = " Check platform.url. If it is right, this may lead to a login page: check the credentials."


class HttpError(PlatformError):
    def __init__(self, status: int) -> None:
        hint = _REDIRECTED if 300 <= status < 400 else _CREDENTIAL_HINTS.get(status, "")
        super().__init__(f"The platform answered with HTTP {status}.{hint}")
        self.status = status
        self.suggests_credentials = status in _CREDENTIAL_HINTS


def _translation(error: BaseException) -> PlatformError | None:
    match error:
        case aiohttp.ClientSSLError():
            return Unreachable("The TLS handshake with the platform failed. Check platform.ca_file.")
        case aiohttp.ClientConnectorError() if error.errno in _OWN_SHORTAGES:
            return NoConnection("The gateway has no open file or memory left for a connection.")
        case aiohttp.ClientConnectorError():
            return Unreachable(_NOT_CONNECTED)
        case aiohttp.ConnectionTimeoutError():
            return ConnectTimedOut(_NOT_CONNECTED)
        case TimeoutError():
            return TimedOut("The platform did not answer in time.")
        case aiohttp.ClientResponseError() | aiohttp.http.HttpProcessingError():
            return Unreadable("The platform's reply is not valid HTTP.")
        case aiohttp.ClientError() | OSError() if isinstance(error.__cause__, ContentEncodingError):
            return Unreadable("The platform's reply could not be decompressed.")
        case aiohttp.ClientError() | OSError():
            return ConnectionLost("The connection to the platform broke.")
    return None


class _Translated:
    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error and (ours := _translation(error)):
            raise ours from None


translated = _Translated()
"""Inside `with translated`, an error of aiohttp's or of the network becomes a `PlatformError`."""
