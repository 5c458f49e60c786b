import pytest


@pytest.fixture
def start_site(start_site, monkeypatch):
    """With time enough for every baseline on a loaded machine, and samples in quick succession."""
    monkeypatch.setattr("gateway.commands.admission.JOYSTICK_BASELINE", 10)

    def start(sim=None, *, commands=None, confirm=None, **settings):
        commands = {"wait": 30, "reply_timeout": 30, "settle": 0.1, **(commands or {})}
        return start_site(sim, commands=commands, confirm={"sample_gap": 0.05, **(confirm or {})}, **settings)

    return start
