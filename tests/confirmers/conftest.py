import pytest

from gateway.store import retention


@pytest.fixture(autouse=True)
def late_retention(monkeypatch):
    """Nearly every test here waits past retention's first sweep, a dozen transactions that find nothing old."""
    monkeypatch.setattr(retention, "FIRST_PAUSE", retention.PAUSE)
