"""The manual's retry loop for Java, compiled from the page itself, behind a proxy that loses things."""

import asyncio
import re
import subprocess
from asyncio.subprocess import PIPE
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from test_clients import CACHE, HERE

from tests.site import DISABLE

PAGE = HERE.parents[1] / "docs/moving-from-the-sdk.md"
GENERATED = f"{CACHE}/java/classes:{CACHE}/java/dependency/*"
PASSED_ON = ("X-Access-Token", "Idempotency-Key", "First-Try-Age")
KEY = "round-2026-03-02-08"

pytestmark = pytest.mark.real_time  # The client is another process.


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipe")
    for source in re.findall(r"```java\n(.*?)```", PAGE.read_text(), re.DOTALL):
        (folder / f"{re.search('public class ([A-Za-z]+)', source)[1]}.java").write_text(source)
    subprocess.run(["javac", "-cp", GENERATED, *folder.glob("*.java")], check=True)
    return folder


@pytest.fixture
def start_round(compiled):
    async def run(site, *script, options=()):
        """Each step of `script` handles one try, given a function that forwards it. None loses the answer."""
        tries, steps = [], iter(script)

        async def proxy(request):
            headers = {name: request.headers[name] for name in PASSED_ON if name in request.headers}
            body = await request.read()
            tries.append(headers)

            async def forward():
                reply = await site.request("POST", request.path, caller=None, headers=headers, data=body)
                return web.Response(status=reply.status, headers=reply.headers, body=reply.body)

            if (answer := await next(steps, passed_on)(forward)) is None:
                request.transport.abort()
                return web.Response()
            return answer

        async with RawTestServer(proxy, host="127.0.0.1") as server:
            java = (
                "java",
                "-XX:TieredStopAtLevel=1",
                *options,
                "-cp",
                f"{compiled}:{GENERATED}",
                "StartRound",
            )
            arguments = (f"http://127.0.0.1:{server.port}", site.tokens["service"], KEY)
            child = await asyncio.create_subprocess_exec(*java, *arguments, stdout=PIPE, stderr=PIPE)
            try:
                output, errors = await child.communicate()
            finally:
                if child.returncode is None:
                    child.kill()
        assert {headers["Idempotency-Key"] for headers in tries} == {KEY}
        ages = [age and int(age.removesuffix("ms")) for age in (one.get("First-Try-Age") for one in tries)]
        return SimpleNamespace(code=output.decode().strip(), error=errors.decode(), ages=ages)

    return run


async def passed_on(forward):
    return await forward()


async def reply_lost(forward):
    await forward()


def answering(status, text="", **headers):
    async def step(_):
        return web.Response(
            status=status, text=text, headers={k.replace("_", "-"): v for k, v in headers.items()}
        )

    return step


def assert_one_patrol(site, ran):
    assert [run.code for run in site.sim.patrols("TM-001")] == [ran.code], ran.error
    assert len(site.sim.arrivals("issue")) == 1


async def test_a_reply_lost_between_the_platform_and_the_gateway(start_site, start_round):
    site = await start_site(commands={"wait": 5})
    site.fault("drop_after", "issue", hold="after")

    async def unknown_at_first(forward):
        answer = await forward()
        assert answer.status == 504
        site.sim.release()
        return answer

    ran = await start_round(site, unknown_at_first)
    assert_one_patrol(site, ran)
    assert ran.ages[0] is None and ran.ages[1] >= 5000
    assert [entry["state"] for entry in await site.entries()] == ["applied"]


@pytest.mark.parametrize("also_the_platforms", [False, True])
async def test_a_reply_lost_between_the_gateway_and_the_caller(site, start_round, also_the_platforms):
    if also_the_platforms:
        site.fault("drop_after", "issue")
    ran = await start_round(site, reply_lost)
    assert_one_patrol(site, ran)
    assert ran.ages[0] is None and ran.ages[1] >= 1000  # So the second try was the loop's, not HttpClient's.


async def test_a_repeat_that_httpclient_makes_by_itself_has_the_key(site, start_round):
    ran = await start_round(site, reply_lost, options=["-Djdk.httpclient.enableAllMethodRetry=true"])
    assert_one_patrol(site, ran)
    assert ran.ages[:2] == [None, None]


async def test_no_answer_ends_it_that_is_not_definite(site, start_round):
    script = [
        answering(429, '{"code": "RATE_LIMITED", "resultUnknown": false}', Retry_After="3"),
        answering(409, '{"code": "BLOCKED", "resultUnknown": false}'),
        answering(502, "<html>Bad Gateway</html>", Retry_After="Mon, 02 Mar 2026 08:00:00 GMT"),
        answering(408),
        answering(200, "{}"),
    ]
    ran = await start_round(site, *script)
    assert_one_patrol(site, ran)
    assert len(ran.ages) == len(script) + 1 and ran.ages[1] >= 3000


async def test_a_stop_outranks_a_try_that_the_gateway_never_saw(site, start_round):
    async def lost_and_then_stopped(_):
        await asyncio.sleep(2)  # First-Try-Age leaves out the retry's own time on the way.
        assert (await site.call(*DISABLE, caller="operator")).status == 200

    ran = await start_round(site, lost_and_then_stopped)
    assert len(ran.ages) == 2 and "SUPERSEDED" in ran.error and not site.sim.arrivals("issue")


async def test_a_definite_refusal_is_not_tried_again(site, start_round):
    await site.post("/v1/lockouts", {"robot": "DOG-001", "reason": "Maintenance"})
    ran = await start_round(site)
    assert re.match(".*main. station.ApiException: .*LOCKED_OUT", ran.error) and ran.ages == [None]


async def test_the_platforms_own_refusal_is_no_success(site, start_round):
    site.fault("refuse", "issue")
    ran = await start_round(site)
    assert "Refused: " in ran.error and not site.sim.patrols("TM-001")


@pytest.mark.parametrize(
    "last", [answering(401), answering(503, Retry_After="3600")], ids=["401", "too-late"]
)
async def test_a_doubt_outlasts_an_answer_that_is_not_the_ledgers(site, start_round, last):
    ran = await start_round(site, reply_lost, last)
    assert f"ResultUnknown: The result of {KEY} is unknown" in ran.error
    assert len(site.sim.patrols("TM-001")) == 1
