"""Settings as people save and export them. A bad one stops the start with one line that names it."""

import json
import os
import subprocess
from operator import attrgetter

import pytest

from gateway.client.wire import Wire
from gateway.settings_file import BadSettings, load_ledger_settings, load_settings
from policies.timing import Timing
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
    assert load(text.encode("utf-8-sig")) == load(text.encode("utf-16")) == load(text.rstrip()) == load()


WRITTEN = {
    "commands.settle": (90, [
        "90s", "90 S", "90 seconds", "1.5m", "1m30s", "1 min 30 sec", "90000ms", "00:01:30", "0:01:30", "PT1M30S",
        "９０", "90\u00a0s", "90秒", "1分30秒", "9e1",
    ]),
    "commands.look_for": (86400, ["1d", "24h", "P1D", "24:00:00"]),
    "confirm.sample_gap": (0.3, ["300ms"]),
    "retention.days": (14, ["14", "14d", "14 days", "2w", "336h", "P14D", "14天"]),
    "limits.reply_bytes": (2**23, ["8MiB", "8 mib", "8Mi", "8192KiB", "8,388,608", "8.388608e+06"]),
    "limits.buffer_bytes": (1_500_000_000, ["1.5GB", "1500M"]),
    "limits.connections": (4000, ["4,000", "4 000", "4_000", "４０００"]),
    "limits.rate": (10, ["10", "10/s", "600 / min", "36,000/h"]),
    "webhooks.retry_delays": ([5, 30, 60, 60, 60, 3600], ["5s, 30, 1m,1m;60,1h", "[5s, 30s, 1m, 1m, 1m, 1h]"]),
    "log_level": ("warning", ["WARN", "Warning"]),
    "site": ("[East]", ["[East]"]),
    "public_url": ("https://example.com/gateway", ["https://example.com/gateway/", "HTTPS://Example.com/gateway "]),
}  # fmt: skip


@pytest.mark.parametrize("name", WRITTEN)
def test_a_value_reads_the_same_however_it_is_written_and_wherever(load, name):
    meant, spellings = WRITTEN[name]
    variable = name.upper().replace(".", "__")
    for text in spellings:
        in_file = load(f'{name} = "{text}"\n{PLATFORM}')
        assert attrgetter(name)(in_file) == meant, text
        assert load(**{variable: text}) == load(**{variable: f'"{text}"'}) == in_file, text


def test_every_span_of_time_takes_a_unit(load):
    spans = [
        *(f"commands.{name}" for name in Timing.model_fields if name != "auto_clear"),
        *(
            "platform.connect_timeout",
            "platform.read_timeout",
            "limits.caller_timeout",
            "limits.idle_timeout",
        ),
        *("events.ping_interval", "events.silence_timeout", "webhooks.timeout"),
    ]
    for name in spans:
        assert attrgetter(name)(load(**{name.upper().replace(".", "__"): "1m"})) == 60
    assert load(f"{PLATFORM}[commands]\nsettle = 00:01:30").commands.settle == 90


def test_choices_take_any_case_and_lists_either_form(load):
    settings = load(
        f'{PLATFORM}[rocketmq]\nname_server = ["a:1", "b:2"]\ngroup = "g"\nstart = "Latest"\n'
        '[confirm.ptz.A]\nreversed = "Pan, tilt"\n[confirm.ptz.B]\nreversed = ["ZOOM"]'
    )
    assert (settings.rocketmq.name_server, settings.rocketmq.start) == ("a:1;b:2", "latest")
    assert [camera.reversed for camera in settings.confirm.ptz.values()] == [{"pan", "tilt"}, {"zoom"}]


@pytest.mark.parametrize("neighbour", ["", "DB_", "DATABASE_", "PLATFORM_SIM_"])
def test_what_kubernetes_and_docker_set_for_a_neighbour_is_no_setting(load, neighbour):
    linked = {
        "SERVICE_HOST": "192.0.2.7",
        "SERVICE_PORT": "8080",
        "SERVICE_PORT_HTTP_METRICS": "8080",
        "PORT": "tcp://192.0.2.7:8080",
        "PORT_8080_TCP": "tcp://192.0.2.7:8080",
        "PORT_8080_TCP_PROTO": "tcp",
        "PORT_8080_TCP_PORT": "8080",
        "PORT_53_UDP_ADDR": "192.0.2.7",
        "NAME": "/standby/station-gateway",
        "ENV_STATION_GATEWAY_PLATFORM__ACCESS_TOKEN": '"another"',
        "ENV_LANG": "C.UTF-8",
    }
    assert load(**{neighbour + name: value for name, value in linked.items()}) == load()


@pytest.mark.parametrize("form", ["{}\n", "{}\r\n", "\ufeff{}", "\u200b{}\u200b\n", "\u00a0{}\u3000"])
def test_a_token_is_read_without_what_was_pasted_around_it(load, tmp_path, form):
    token = form.format(SECRET)
    (tmp_path / "token.txt").write_text(token, "utf-16")
    assert load(PLATFORM.replace(f'"{SECRET}"', json.dumps(token))) == load()
    assert load(PLATFORM__ACCESS_TOKEN=token) == load(PLATFORM__ACCESS_TOKEN_FILE="token.txt") == load()
    wire = Wire(form.format("http://127.0.0.1:1/gateway/"), token, None)
    assert (wire.url, wire.credentials) == ("http://127.0.0.1:1/gateway", {"X-Access-Token": SECRET})
    with pytest.raises(ValueError, match=r"^token must be one line"):
        Wire(wire.url, f"{token}\n{token}", None)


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


def test_a_cameras_address_is_read_without_what_was_pasted_around_it(load):
    url = "http://127.0.0.1:1/onvif/device_service"
    assert load(f'{PLATFORM}[cameras.A]\nonvif_url = "{url}\u200b"').cameras["A"].onvif_url == url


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
    assert load_ledger_settings(None, {f"{ENV}DATABASE": url}).database == url


def test_a_misplaced_database_is_not_taken_for_the_default_ledger(tmp_path):
    (tmp_path / "gateway.toml").write_text(PLATFORM + 'database = "sqlite:///other.db"')
    with pytest.raises(BadSettings, match="database belongs above the first"):
        load_ledger_settings(tmp_path / "gateway.toml", {})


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
    *((PLATFORM + f'read_timeout = "{text}"', "setting platform.read_timeout: must be a number of seconds")
      for text in ("1:30", "1,500", "1,5s", "1m30", "P1M", "3 months", "-5s", "s", "", "8MiB")),
    (PLATFORM + 'read_timeout = "1e999"', "setting platform.read_timeout: must be a finite number"),
    (PLATFORM + "read_timeout = 30s", 'line 4, column 18); all but a number, true and false needs quotes'),
    (PLATFORM + "[commands]\nauto_clear = False", "all but a number, true and false needs quotes"),
    (PLATFORM + 'ca_file = "C:\\Users\\ca.pem"', "a backslash needs single quotes"),
    (PLATFORM.replace(SECRET, f"{SECRET}\r\n"), "line 3, column 29); the closing quote must be on the same line"),
    (PLATFORM + '[commands]\nwait = "3m"', "setting commands.wait: must be less than or equal to 120"),
    (PLATFORM + '[retention]\ndays = "6m"', "setting retention.days: must be greater than or equal to 1"),
    (PLATFORM + '[limits]\nreply_bytes = "8 Mbit"', "setting limits.reply_bytes: must be a number of bytes"),
    (PLATFORM + '[limits]\nrate = "5/"', "setting limits.rate: must be a number for each second"),
    (PLATFORM + "[webhooks]\nretry_delays = [true, 1, 1, 1, 1, 1]", "webhooks.retry_delays: must be a number"),
    (PLATFORM + "[confirm.ptz.A]\ntolerance = true", "confirm.ptz.A.tolerance: must be a number"),
    ('public_url = "example.com/gateway"\n' + PLATFORM, "setting public_url: must start with http://"),
    *((f'public_url = "{url}"\n' + PLATFORM, "setting public_url: must have a path of letters")
      for url in ("//example.com", "/a/../b", "/a?b", "https://example.com/{a}", "https://example.com/a;b")),
    (PLATFORM + "read_timeout = true", "setting platform.read_timeout: must be a number"),
    (PLATFORM + "[commands]\nsettle = true", "setting commands.settle: must be a number"),
    (PLATFORM + "[commands]\nsettle = 0", "setting commands.settle: must be greater than 0"),
    (PLATFORM + '"a\\nb" = 1', "is not a known setting"),
    (PLATFORM + 'ca_file = "a\\u0000b"', "setting platform.ca_file: "),
    ("listen = 8080\n" + PLATFORM, "setting listen: must be host:port"),
    ('platform = "http://127.0.0.1"', "setting platform: must be a table"),
    (f'database = "mysql://me:{SECRET}@127.0.0.1/a"\n' + PLATFORM, "setting database: must be sqlite:///FILE"),
    (f"# 变电站\n{PLATFORM}".encode("gbk"), "is not UTF-8"),
]  # fmt: skip
BAD_VARIABLES = [
    ({"PLATFORM_ACCESS_TOKEN": SECRET}, f"{ENV}PLATFORM_ACCESS_TOKEN): is not a known setting"),
    ({"COMMANDS__WAIT": "1,5"}, f"setting commands.wait (from {ENV}COMMANDS__WAIT): must be a number of"),
    ({"PORT": "9000"}, f"{ENV}PORT): is not a known setting; listen has both host and port"),
    ({"NAME": "East"}, f"{ENV}NAME): is not a known setting"),
    ({"PLATFORM__APP_KEY": SECRET}, "setting platform: needs either access_token"),
    ({"PLATFORM__ACCESS_TOKEN": f"{SECRET}\n{SECRET}"}, "must be one line"),
    ({"PLATFORM__ACCESS_TOKEN": f"{SECRET}\\r\\n"}, "ACCESS_TOKEN): must not end in a line end that is written out"),
    ({"PLATFORM__ACCESS_TOKEN": f'"{SECRET}"'}, f"{ENV}PLATFORM__ACCESS_TOKEN: is in quotes"),
    ({"WEBHOOKS__RETRY_DELAYS": "[1 2]"}, f"{ENV}WEBHOOKS__RETRY_DELAYS): must be a number of seconds"),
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


async def test_it_listens_on_a_python_that_lacks_a_socket_options_name(start_site, monkeypatch):
    monkeypatch.delattr("socket.TCP_NOTSENT_LOWAT", raising=False)
    site = await start_site()
    assert (await site.get("/health")).status == 200
