"""Where a machine keeps what must outlive both a restart and the database."""

import pytest

from gateway import settings
from gateway.settings_file import load_settings

POSTGRES = "postgresql://gateway:secret@db.example.com/ledger"


@pytest.fixture
def load(tmp_path):
    def load(**values):
        lines = [f'{name} = "{value}"' for name, value in values.items()]
        platform = 'platform = {url = "http://127.0.0.1:1", access_token = "t"}'
        (tmp_path / "gateway.toml").write_text("\n".join([*lines, platform]))
        return load_settings(tmp_path / "gateway.toml", {})

    return load


def test_it_is_beside_a_sqlite_ledger_unless_it_is_given(load, tmp_path):
    assert load(database="sqlite:///data/ledger.db").state_folder == tmp_path / "data"
    assert load(state_dir="state").state_folder == tmp_path / "state"


def test_with_postgresql_it_is_the_services_folder_or_else_the_users(load, tmp_path, monkeypatch):
    monkeypatch.setattr(settings, "SERVICE_STATE", tmp_path / "service")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    assert load(database=POSTGRES).state_folder == tmp_path / ".local/state/station-gateway"
    (tmp_path / "service").mkdir()
    assert load(database=POSTGRES).state_folder == tmp_path / "service"
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "xdg"))
    assert load(database=POSTGRES).state_folder == tmp_path / "xdg/station-gateway"


def test_each_database_has_its_own_files_and_keeps_them_under_a_new_password(load):
    def file(url):
        return load(database=url, state_dir="state").state_file("tokens")

    same = [POSTGRES.replace("secret", "renewed"), f"{POSTGRES}?sslmode=require"]
    others = [f"{POSTGRES}2", POSTGRES.replace(".com", ".com:5433"), f"{POSTGRES}?host=/run/postgresql"]
    assert {file(url) for url in same} == {file(POSTGRES)}
    assert len({file(url) for url in [POSTGRES, *others, "sqlite:///a.db", "sqlite:///b.db"]}) == 6
