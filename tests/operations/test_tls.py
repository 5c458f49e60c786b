import ssl

import aiohttp
import pytest
from aiohttp import web

from gateway.settings_file import BadSettings, load_settings
from tests.operations.support import dropped, envelope, server, silent_callers
from tests.site import HALT, eventually


@pytest.fixture
async def tls_site(start_site, pem):
    async def start(**limits):
        site = await start_site(
            tls={"certificate": pem / "server.pem", "key": pem / "server.key"}, limits=limits
        )
        await site.http.close()
        trust = ssl.create_default_context(cafile=pem / "ca.pem")
        site.http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=trust))
        return site

    return start


async def test_it_listens_with_tls_and_takes_nothing_in_the_clear(tls_site):
    site = await tls_site()
    assert (await site.call(*HALT)).outcome == "succeeded"
    site.url = site.url.replace("https:", "http:")
    with pytest.raises(aiohttp.ClientError):
        await site.call(*HALT)
    assert len(site.sim.arrivals("controlDog")) == 1


async def test_handshakes_that_never_end_count_against_the_limits(tls_site):
    site = await tls_site(connections=16)
    async with silent_callers(site, 40):
        assert (await site.call(*HALT)).outcome == "succeeded"
        assert await dropped(site, "connections")
        await eventually(lambda: dropped(site, "time"))


@pytest.mark.parametrize(
    ("trusted", "outcome"), [("ca", "succeeded"), ("stranger", "not_sent"), (None, "not_sent")]
)
async def test_a_platform_with_a_private_ca_is_called_only_if_that_ca_is_trusted(
    start_site, pem, trusted, outcome
):
    paths = []

    async def answer(call):
        paths.append(call.path)
        return web.Response(body=envelope(None))

    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(pem / "server.pem", pem / "server.key")
    async with server(answer, tls) as url:
        site = await start_site(platform={"url": url, "ca_file": trusted and pem / f"{trusted}.pem"})
        assert (await site.call(*HALT)).outcome == outcome
    assert ("/remoteApi/controlDog" in paths) == (outcome == "succeeded")


def test_a_key_of_another_certificate_is_refused_at_the_start(pem):
    given = {"PLATFORM__URL": "http://127.0.0.1", "PLATFORM__ACCESS_TOKEN": "t"}
    given |= {"TLS__CERTIFICATE": str(pem / "server.pem"), "TLS__KEY": str(pem / "ca.key")}
    with pytest.raises(BadSettings, match="not a matching"):
        load_settings(None, {f"STATION_GATEWAY_{name}": value for name, value in given.items()})
