"""A sealed webhook's key, as a caller gives it."""

from collections.abc import Mapping
from typing import Any

Jwk = Mapping[str, Any] | str | bytes
"""A JSON Web Key, or its JSON text."""


def key_field(public_key: Jwk) -> dict[str, Any]:
    """A request's `publicKey`. It is checked here, so that a private key never leaves this process."""
    from policies.jwks import public_jwk  # Slow to import.

    try:
        return {"publicKey": public_jwk(public_key)}
    except ValueError as error:
        raise ValueError(f"public_key {error}") from None
