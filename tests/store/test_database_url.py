"""PostgreSQL URLs as libpq takes them and people write them."""

import asyncio
import secrets
import socket
from urllib.parse import quote

import pytest
from sqlalchemy import make_url, text

from gateway.commands.ports import LedgerUnavailable
from gateway.settings_file import BadSettings, load_ledger_settings
from gateway.store.database import PATIENCE, Database
from tests.databases import SERVER, postgres_only, psql

PASSWORDS = [
    "p@ss",
    "@p@@ss@",
    "p@ss/w0rd?#",
    "1234/a",
    "a:b@c:d",
    "p@ss?a=b",
    "100%",
    "5%fee",
    "a+b c[&]",
    "密码@1",
]


def settings(url):
    return load_ledger_settings(None, {"STATION_GATEWAY_DATABASE": url})


def read(url):
    return make_url(settings(url).database)


@pytest.mark.parametrize("password", PASSWORDS)
@pytest.mark.parametrize("user", ["me", "me@server"])
def test_a_password_may_be_written_as_it_is_or_encoded(user, password):
    for written in (password, quote(password, safe="")):
        url = read(f"postgres://{user}:{written}@db.example.com:5433/ledger?sslmode=require")
        assert url[:6] == ("postgresql", user, password, "db.example.com", 5433, "ledger")
        assert url.query == {"sslmode": "require"}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("postgresql+asyncpg://me@h/db?ssl=require", "me@h/db?sslmode=require"),
        ("jdbc:postgresql://h:1/db?user=a@b&password=c@d+e", "h:1/db?password=c%40d%2Be&user=a%40b"),
        ("POSTGRES://me@[::1]:1/db/?sslMode=VERIFY_CA&", "me@[::1]:1/db?sslmode=verify-ca"),
        ('"postgresql://me@h/db?keepalives=1&client_encoding=GBK"', "me@h/db"),
        ("postgresql://me@h/db?port=1", "me@h:1/db"),
        ("postgresql://me:a@h:1/db?port=2&dbname=other&password=b", "me:b@h:2/other"),
        ("postgresql://me@h:1/db?host=other", "me@/db?host=other&port=1"),
        ("postgresql:///db?host=/run/postgresql", "/db?host=%2Frun%2Fpostgresql"),
        ("postgresql://%2Frun%2Fpostgresql/db", "%2Frun%2Fpostgresql/db"),
        ("postgresql://me@a:1,b,[::1]:3/db", "me@/db?host=a%2Cb%2C%3A%3A1&port=1%2C5432%2C3"),
        ("postgresql://me@/db?host=a,b&port=1", "me@/db?host=a%2Cb&port=1%2C1"),
        ("postgresql://me@/db?host=a:1&host=b:2", "me@/db?host=a%2Cb&port=1%2C2"),
    ],
)
def test_each_spelling_has_its_meaning(written, meant):
    assert settings(written).database == settings(f"postgresql://{meant}").database == f"postgresql://{meant}"


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("@x/y@h", "an @ after the host is %40"),
        ("@h:port/db", "must be postgresql://USER:PASSWORD@HOST:PORT/NAME"),
        ("@h:99999/db", "ports from 1 to 65535"),
        ("@a,b/db?port=1,2,3", "one port, or one for each host"),
        ("@h/db?sslmod=require", "the nearest is sslmode"),
        ("@h/db?sslmode=on", "must have a sslmode of disable or"),
        ("@h/db?sslrootcert=/no/such.pem", "there is no file /no/such.pem"),
        ("@h/db?sslrootcert=system&sslmode=require", "sslmode=verify-full"),
        ("@h/db?channel_binding=require", "channel_binding of disable or prefer"),
        ("@h/db?require_auth=md5", "require_auth, which the gateway's driver does not offer"),
        ("@h/db?connect_timeout=soon", "connect_timeout that is a number"),
        ("@a,b/db?target_session_attrs=standby", "target_session_attrs of any or read-write or primary"),
    ],
)
def test_what_cannot_be_honoured_is_named_without_the_password(rest, cause):
    with pytest.raises(BadSettings) as raised:
        settings(f"postgresql://me:s3cret{rest}")
    assert cause in str(raised.value) and "s3cret" not in str(raised.value)


def test_the_state_files_depend_on_the_hosts_and_not_on_the_password():
    urls = ["me:a@b@h:1,i:2/db", "me:c@h:1,i:2/db?connect_timeout=1", "me:c@h:1,j:2/db"]
    first, same, other = (settings(f"postgresql://{url}").state_file("stops") for url in urls)
    assert first == same != other


async def ask(url, statement="SELECT current_user"):
    database = Database(settings(url).database)
    try:
        async with database.reading() as connection:
            return await connection.scalar(text(statement))
    finally:
        await database.close()


@pytest.fixture
def server():
    url = make_url(SERVER)
    return f"postgresql://{url.username}:{url.password}@", f"{url.host}:{url.port}"


@pytest.fixture
def silent():
    """A host that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"


@postgres_only
async def test_postgresql_takes_those_passwords(server):
    role = f"role_{secrets.token_hex(4)}"
    psql(SERVER, f"CREATE ROLE {role} LOGIN")
    try:
        for password in PASSWORDS:
            psql(SERVER, f"ALTER ROLE {role} PASSWORD '{password}'")
            assert await ask(f"postgresql://{role}:{password}@{server[1]}/postgres") == role
    finally:
        psql(SERVER, f"DROP ROLE {role}")


@postgres_only
async def test_libpqs_parameters_work():
    query = (
        "sslmode=disable&connect_timeout=10&application_name=a&keepalives=1&keepalives_idle=30&gssencmode=disable"
        "&channel_binding=prefer&target_session_attrs=read-write&options=-c%20search_path%3Dledger"
    )
    assert await ask(f"{SERVER}?{query}", "SHOW search_path") == "ledger"
    with pytest.raises(LedgerUnavailable):  # This server has no TLS.
        await ask(f"{SERVER}?sslmode=require")


@postgres_only
async def test_a_dead_host_and_a_silent_one_are_passed_over(server, silent):
    login, real = server
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"{login}127.0.0.1:{closed.getsockname()[1]},{silent},{real}/postgres"
        assert await ask(url) == "gateway"
        async with asyncio.timeout(PATIENCE / 2):
            assert await ask(f"{login}{silent},{real}/postgres?connect_timeout=1") == "gateway"


@postgres_only
async def test_among_several_hosts_one_that_only_reads_is_not_used(server):
    login, real = server
    read_only = "postgres?options=-cdefault_transaction_read_only%3Don"
    assert await ask(f"{login}{real}/{read_only}") == "gateway"
    with pytest.raises(LedgerUnavailable, match="TargetServerAttributeNotMatched"):
        await ask(f"{login}{real},{real}/{read_only}")
