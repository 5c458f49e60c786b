"""Which errors end a caller's retries. The gateway and its client share this, so it imports nothing."""


def is_definite(status: int, code: object) -> bool:
    """`code` is the problem's. The gateway gives no 3xx or 408, but a proxy may."""
    return 400 <= status < 500 and status not in (408, 429) and code != "BLOCKED"
