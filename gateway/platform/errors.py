"""How an attempt on the platform can fail."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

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


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except aiohttp.ClientSSLError:
        raise Unreachable("The TLS handshake with the platform failed. Check platform.ca_file.") from None
    except aiohttp.ClientConnectorError as error:
        if error.errno in _OWN_SHORTAGES:
            raise NoConnection("The gateway has no open file or memory left for a connection.") from None
        raise Unreachable(_NOT_CONNECTED) from None
    except aiohttp.ConnectionTimeoutError:
        raise ConnectTimedOut(_NOT_CONNECTED) from None
    except TimeoutError:
        raise TimedOut("The platform did not answer in time.") from None
    except (aiohttp.ClientResponseError, aiohttp.http.HttpProcessingError):
        raise Unreadable("The platform's reply is not valid HTTP.") from None
    except (aiohttp.ClientError, OSError) as error:
        if isinstance(error.__cause__, ContentEncodingError):
            raise Unreadable("The platform's reply could not be decompressed.") from None
        raise ConnectionLost("The connection to the platform broke.") from None
