"""A token bucket for each caller, holding one second's worth."""

from policies.problems import Problem


class RateLimit:
    def __init__(self, rate: float) -> None:
        self._buckets: dict[str, tuple[float, float]] = {}
        self.set_rate(rate)

    def set_rate(self, rate: float) -> None:
        """Change the rate. Callers keep what is left in their buckets, up to the new size."""
        self._rate = rate
        self._burst = max(1, rate)

    def refusal(self, caller: str, now: float) -> Problem | None:
        if not self._rate:
            return None
        left, then = self._buckets.get(caller, (self._burst, now))
        left = min(self._burst, left + (now - then) * self._rate)
        self._buckets[caller] = (left - 1 if left >= 1 else left, now)
        if left >= 1:
            return None
        detail = f"This caller may make {self._rate:g} requests a second. Nothing was sent; wait and retry."
        return Problem("RATE_LIMITED", detail, retry_after=(1 - left) / self._rate)
