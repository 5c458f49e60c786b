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


class HttpError(PlatformError):
    def __init__(self, status: int) -> None:
        hint = " Check the gateway's platform credentials." if status in (401, 403) else ""
        super().__init__(f"The platform answered with HTTP {status}.{hint}")
        self.status = status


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
