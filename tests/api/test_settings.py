"""Settings as people save and export them. A bad one stops the start with one line that names it."""

import os
import subprocess

import pytest

from gateway.settings_file import BadSettings, load_database_url, load_settings
from tests.processes import CLI

SECRET = "s3cret-Value"
PLATFORM = f'[platform]\nurl = "http://127.0.0.1:23282/web"\naccess_token = "{SECRET}"\n'
ENV = "STATION_GATEWAY_"


@pytest.fixture
def load(tmp_path):
    def read(text=PLATFORM, **environ):
        file = tmp_path / "gateway.toml"
        file.write_bytes(text.encode() if isinstance(text, str) else text)
        return load_settings(file, {ENV + name: value for name, value in environ.items()})

    return read


def test_a_file_as_windows_saves_it_reads_the_same(load):
    text = f"# 变电站\n{PLATFORM}".replace("\n", " \r\n")
    assert load(text.encode("utf-8-sig")) == load(text.rstrip()) == load()


def test_pasted_values_read_as_they_were_meant(load):
    for url in (
        "http://127.0.0.1:23282/web/",
        " http://127.0.0.1:23282/web/remoteApi/",
        "HTTP://127.0.0.1:23282/web",
    ):
        assert load(PLATFORM__URL=url, PLATFORM__ACCESS_TOKEN=f"{SECRET}\r\n") == load()
    assert load(f'{PLATFORM}[commands]\nwait = "2.5"\n').commands.wait == 2.5
    assert load(LOG_LEVEL="DEBUG").log_level == "debug"
    assert load(PLATFORM.replace(f'"{SECRET}"', "12345")).platform.access_token.get_secret_value() == "12345"


def test_the_environment_wins_and_an_empty_variable_is_not_set(load):
    settings = load(
        f'{PLATFORM}[commands]\nwait = 3\nsettle = 4\n[cameras.CAM-1]\nonvif_url = "http://127.0.0.1:1"\n',
        COMMANDS__WAIT="5",
        COMMANDS__SETTLE="",
        COMMANDS__AUTO_CLEAR="False",
        WEBHOOKS__RETRY_DELAYS="[1, 2, 3, 4, 5, 6]",
        CAMERAS__CAM_1__PASSWORD="[007]",
        TOKEN="for the ledger command",
    )
    assert (settings.commands.wait, settings.commands.settle, settings.commands.auto_clear) == (5, 4, False)
    assert settings.webhooks.retry_delays == [1, 2, 3, 4, 5, 6]
    assert settings.cameras["CAM-1"].password.get_secret_value() == "[007]"


def test_files_are_found_beside_the_settings(load, tmp_path):
    (tmp_path / "token.txt").write_text("from a file\r\n", "utf-8-sig")
    settings = load(PLATFORM__ACCESS_TOKEN_FILE="token.txt")
    assert settings.platform.access_token.get_secret_value() == "from a file"
    assert settings.database == f"sqlite:///{tmp_path}/ledger.db"


def test_the_ledger_alone_needs_no_platform():
    url = "postgresql://gateway@127.0.0.1/ledger"
    assert load_database_url(None, {f"{ENV}DATABASE": url}) == url


def test_a_misplaced_database_is_not_taken_for_the_default_ledger(tmp_path):
    (tmp_path / "gateway.toml").write_text(PLATFORM + 'database = "sqlite:///other.db"')
    with pytest.raises(BadSettings, match="database belongs above the first"):
        load_database_url(tmp_path / "gateway.toml", {})


BAD_FILES = [
    ("", "setting platform: is required"),
    (PLATFORM.replace("access_token", "acess_token"), "known setting; the nearest is platform.access_token"),
    (PLATFORM + 'listen = "127.0.0.1:1"', "listen belongs above the first [table]"),
    (PLATFORM + "wait = 3", "setting platform.wait: is not a known setting; wait belongs in [commands]"),
    (PLATFORM + f'app_key = "{SECRET}"', "setting platform: needs either access_token"),
    (PLATFORM + 'access_token_file = "token.txt"', "setting platform.access_token: give it or access_token_file"),
    (PLATFORM.replace("access_token", "access_token_file"), "platform.access_token_file: its file cannot be read"),
    (PLATFORM.replace(f'"{SECRET}"', SECRET), "line 3"),
    (PLATFORM.replace(f'"{SECRET}"', f"“{SECRET}”"), "curly quotes"),
    (PLATFORM.replace("url = ", "url =\u00a0"), "(at line 2, column 6); look for a no-break"),
    (PLATFORM.replace(f'"{SECRET}"', f'["{SECRET}"]'), "setting platform.access_token: must"),
    (PLATFORM.replace(SECRET, ""), "setting platform.access_token: must be one line of text, and not blank"),
    (PLATFORM.replace("http://", ""), "setting platform.url: must start with http://"),
    (PLATFORM.replace("http://", f"http://me:{SECRET}@"), "setting platform.url: must not hold a login"),
    (PLATFORM.replace("http://", f"http://me:{SECRET}/x@"), "setting platform.url: "),
    (PLATFORM.replace("http://", f"http://me:{SECRET}＠"), "setting platform.url: "),
    (PLATFORM + f'[cameras.A]\nonvif_url = "http://me:{SECRET}＠127.0.0.1"', "setting cameras.A.onvif_url: "),
    (PLATFORM + "read_timeout = nan", "setting platform.read_timeout: must be a finite number"),
    (PLATFORM + 'read_timeout = "10s"', "setting platform.read_timeout: must be a valid number"),
    (PLATFORM + "read_timeout = true", "setting platform.read_timeout: must be a number"),
    (PLATFORM + "[commands]\nsettle = true", "setting commands.settle: must be a number"),
    (PLATFORM + "[commands]\nsettle = 0", "setting commands.settle: must be greater than 0"),
    (PLATFORM + '"a\\nb" = 1', "is not a known setting"),
    (PLATFORM + 'ca_file = "a\\u0000b"', "setting platform.ca_file: "),
    ("listen = 8080\n" + PLATFORM, "setting listen: must be host:port"),
    ('platform = "http://127.0.0.1"', "setting platform: must be a table"),
    (f'database = "mysql://me:{SECRET}@127.0.0.1/a"\n' + PLATFORM, "setting database: must be sqlite:///FILE"),
    (PLATFORM.encode("utf-16"), "is not UTF-8"),
    (f"# 变电站\n{PLATFORM}".encode("gbk"), "is not UTF-8"),
]  # fmt: skip
BAD_VARIABLES = [
    ({"PLATFORM_ACCESS_TOKEN": SECRET}, f"{ENV}PLATFORM_ACCESS_TOKEN): is not a known setting"),
    ({"COMMANDS__WAIT": "1,5"}, f"setting commands.wait (from {ENV}COMMANDS__WAIT): must be a valid number"),
    ({"PLATFORM__APP_KEY": SECRET}, "setting platform: needs either access_token"),
    ({"PLATFORM__ACCESS_TOKEN": f"{SECRET}\n{SECRET}"}, "must be one line"),
    ({"PLATFORM__ACCESS_TOKEN": f'"{SECRET}"'}, f"{ENV}PLATFORM__ACCESS_TOKEN: is in quotes"),
    ({"WEBHOOKS__RETRY_DELAYS": "[1; 2]"}, f"{ENV}WEBHOOKS__RETRY_DELAYS: is not a TOML list"),
]  # fmt: skip


@pytest.mark.parametrize(
    ("text", "environ", "cause"),
    [(text, {}, cause) for text, cause in BAD_FILES] + [(PLATFORM, *case) for case in BAD_VARIABLES],
    ids=lambda value: "",
)
def test_a_bad_setting_is_one_line_that_names_it_and_holds_no_secret(load, text, environ, cause):
    with pytest.raises(BadSettings) as raised:
        load(text, **environ)
    [line] = str(raised.value).splitlines()
    assert cause in line and SECRET.lower() not in line.lower()


def test_serve_stops_with_that_line_alone(tmp_path):
    file = tmp_path / "gateway.toml"
    file.write_text(PLATFORM + f'secret_key = "{SECRET}"')
    environ = {name: value for name, value in os.environ.items() if not name.startswith(ENV)}
    run = subprocess.run(
        [*CLI, "serve", "--config", file], capture_output=True, text=True, env=environ, timeout=100
    )
    [line] = run.stderr.splitlines()
    assert (run.returncode, run.stdout) == (2, "")
    assert line.startswith("station-gateway: setting platform: needs either") and SECRET not in line
    assert [path.name for path in tmp_path.iterdir()] == ["gateway.toml"]
