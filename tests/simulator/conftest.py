import json

import aiohttp
import pytest

from gateway.simulator import Options, Simulator

# 2026-03-02 10:00:00 on a platform at UTC+8, a Monday.
START = 1_772_416_800.0


class Clock:
    def __init__(self):
        self.now = START

    def __call__(self):
        return self.now


class Api:
    """A bare client of the platform: one attempt, on a fresh connection."""

    def __init__(self, sim, session):
        self.sim, self.session = sim, session

    def post(self, path, headers=None, **fields):
        headers = {"X-Access-Token": "sim-token"} if headers is None else headers
        url = f"{self.sim.url}/remoteApi/{path}"
        return self.session.post(url, json=fields, headers=headers, allow_redirects=False)

    async def envelope(self, path, headers=None, **fields):
        async with self.post(path, headers, **fields) as response:
            return await response.json()

    async def data(self, path, **fields):
        envelope = await self.envelope(path, **fields)
        assert (envelope["success"], envelope["code"]) == (True, 200), envelope
        return envelope["data"]

    async def refusal(self, path, **fields):
        envelope = await self.envelope(path, **fields)
        assert envelope["success"] is False, envelope
        return envelope["msg"]

    async def issue(self, task_code="TM-001"):
        return await self.data("issue", taskCode=task_code)

    async def statuses(self, **filters):
        page = await self.data("taskPage", **{"showUnExecuted": True, "pageSize": 100} | filters)
        return {row["taskExecuteCode"]: row["status"] for row in page["records"]}

    async def position(self):
        return json.loads(await self.data("dogPos", dogCode="DOG-001"))

    async def state(self):
        state = await self.data("getDogStateData", dogCode="DOG-001")
        return {item["status"]: item["value"] for group in state["props"] for item in group["list"]}

    async def download(self, path, type=2):
        async with self.post("result/resource", filePath=path, type=type) as response:
            assert response.content_type == "application/octet-stream"
            return await response.read()

    async def control(self, method, path, body=None, *, status=200):
        async with self.session.request(method, self.sim.control_url + path, json=body) as response:
            assert response.status == status, await response.text()
            return await response.json()


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def sim(clock):
    async with Simulator(Options(clock=clock)) as simulator:
        yield simulator


@pytest.fixture
async def api(sim):
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True)) as session:
        yield Api(sim, session)
