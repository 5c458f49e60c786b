"""How an attempt on the platform can fail."""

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


class TimedOut(TransportError):
    code = "REPLY_TIMEOUT"


class Unreadable(PlatformError):
    code = "UNREADABLE_REPLY"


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
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
        raise Unreachable("No connection to the platform could be made.") from None
    except TimeoutError:
        raise TimedOut("The platform did not answer in time.") from None
    except (aiohttp.ClientResponseError, aiohttp.http.HttpProcessingError):
        raise Unreadable("The platform's reply is not valid HTTP.") from None
    except (aiohttp.ClientError, OSError) as error:
        if isinstance(error.__cause__, ContentEncodingError):
            raise Unreadable("The platform's reply could not be decompressed.") from None
        raise ConnectionLost("The connection to the platform broke.") from None
