"""Browser pages of other origins."""

import re

import pytest
from pydantic import ValidationError

from gateway.api.table import ROUTES
from gateway.settings import Settings
from gateway.settings_file import load_settings

PAGE = "https://hmi.example.com"
PLATFORM = {"url": "http://127.0.0.1:1/web", "access_token": "token"}


def preflight(site, path, origin=PAGE, method="POST"):
    asked = {
        "Access-Control-Request-Method": method,
        "Access-Control-Request-Headers": "drive-id,drive-sequence",
    }
    return site.request("OPTIONS", path, caller=None, headers={"Origin": origin, **asked})


def listed(reply, name):
    return {item.strip().lower() for value in reply.headers.getall(name) for item in value.split(",")}


def is_shared(reply):
    return any(name.startswith("Access-Control") for name in reply.headers)


async def test_no_origin_is_allowed_by_default(site):
    assert not is_shared(await preflight(site, "/remoteApi/time"))
    assert not is_shared(await site.call("time", headers={"Origin": PAGE}))


async def test_every_route_of_the_api_is_open_to_an_allowed_origin(start_site):
    site = await start_site(allowed_origins=[PAGE], public_url="/gateway")
    for route in ROUTES:
        path = re.sub("{.*?}", "0" * 20, route.path)
        asked = await preflight(site, f"/gateway{path}", method=route.method)
        assert asked.status == 204 and route.method.lower() in listed(asked, "Access-Control-Allow-Methods")
        needed = {
            *route.headers,
            "Authorization",
            "X-Access-Token",
            "Content-Type",
            "Drive-Id",
            "Drive-Sequence",
        }
        assert {name.lower() for name in needed} <= listed(asked, "Access-Control-Allow-Headers")
        for caller in (None, "operator"):  # Refusals and streams too.
            reply = await site.request(route.method, path, caller=caller, headers={"Origin": PAGE})
            for each in (asked, reply):
                assert each.headers.getall("Access-Control-Allow-Origin") == [PAGE], path
                assert (
                    "origin" in listed(each, "Vary")
                    and "Access-Control-Allow-Credentials" not in each.headers
                )
            assert ("prefer" in listed(reply, "Vary")) == ("Prefer" in route.headers)
            assert {"x-ledger-id", "retry-after", "location"} <= listed(
                reply, "Access-Control-Expose-Headers"
            )


async def test_other_origins_and_the_console_get_nothing(start_site):
    site = await start_site(allowed_origins=[PAGE])
    for origin in ("null", f"{PAGE}.example.org", f"{PAGE}:8443", "http://hmi.example.com"):
        refused = await preflight(site, "/remoteApi/time", origin)
        assert not is_shared(refused) and "allowed_origins" in refused.json["detail"]
        reply = await site.call("time", headers={"Origin": origin})
        assert not is_shared(reply) and listed(reply, "Vary") == {"origin"}
    for route in site.console.routes():
        path = re.sub("{.*}", "0" * 20, route.path)
        assert not is_shared(await preflight(site, path)), path
        assert not is_shared(await site.get(path, headers={"Origin": PAGE}, allow_redirects=False)), path


@pytest.mark.parametrize(
    ("typed", "origins"),
    [
        ([" HTTPS://HMI.Example.com:443/ ", f"{PAGE}/drive.html?robot=1#top"], [PAGE]),
        (f"{PAGE}， http://[::1]:3000;", [PAGE, "http://[::1]:3000"]),
        (f'["{PAGE}", "http://localhost:80"]', [PAGE, "http://localhost"]),
        (["ｈｔｔｐ：／／电站.example"], ["http://xn--wny63j.example"]),
        ("", []),
    ],
)
def test_origins_are_read_as_typed(typed, origins):
    assert Settings(platform=PLATFORM, allowed_origins=typed).allowed_origins == origins


@pytest.mark.parametrize(
    "typed",
    ["*", "https://*.example.com", "hmi.example.com", "localhost:3000", "null", "file:///a", "http://a:b"],
)
def test_what_is_no_origin_is_refused(typed):
    with pytest.raises(ValidationError, match=r"wildcard|start with http"):
        Settings(platform=PLATFORM, allowed_origins=[typed])


def test_origins_can_come_from_the_environment(monkeypatch):
    for name, value in PLATFORM.items():
        monkeypatch.setenv(f"STATION_GATEWAY_PLATFORM__{name.upper()}", value)
    monkeypatch.setenv("STATION_GATEWAY_ALLOWED_ORIGINS", f"{PAGE},http://localhost:3000")
    assert load_settings(None).allowed_origins == [PAGE, "http://localhost:3000"]
