"""Inflates a body without ever holding more of it than the limit allows."""

import zlib

_LZ4, _ZSTD = 1, 2
_ZLIB = (0, 3)  # Producers before 4.9.4 name no kind.


class Unreadable(Exception):
    """The body cannot be had. The text is the `fault` of its message."""


def inflate(kind: int, data: bytes, limit: int) -> bytes:
    """The whole body, of at most `limit` bytes."""
    try:
        if kind in _ZLIB:
            body, whole = _zlib(data, limit + 1)
        elif kind == _LZ4:
            body, whole = _lz4(data, limit + 1)
        elif kind == _ZSTD:
            body, whole = _zstd(data, limit + 1)
        else:
            raise Unreadable("compression_unsupported")
    except ImportError:
        raise Unreadable("compression_unsupported") from None
    if len(body) > limit:
        raise Unreadable("too_large")
    if not whole:
        raise Unreadable("inflate")
    return body


def _zlib(data: bytes, most: int) -> tuple[bytes, bool]:
    stream = zlib.decompressobj()
    try:
        return stream.decompress(data, most), stream.eof
    except zlib.error:
        return b"", False


def _lz4(data: bytes, most: int) -> tuple[bytes, bool]:
    import lz4.frame  # type: ignore[import-untyped]

    stream = lz4.frame.LZ4FrameDecompressor()
    try:
        return stream.decompress(data, most), stream.eof
    except RuntimeError:
        return b"", False


def _zstd(data: bytes, most: int) -> tuple[bytes, bool]:
    import zstandard

    # Only the reader can stop at a size, and only the object can tell a whole stream from a cut one.
    try:
        body = zstandard.ZstdDecompressor().stream_reader(data).read(most)
        if len(body) == most:
            return body, False
        stream = zstandard.ZstdDecompressor().decompressobj()
        return stream.decompress(data), stream.eof
    except zstandard.ZstdError:
        return b"", False
