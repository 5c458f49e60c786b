import asyncio

import aiohttp
import pytest

from gateway.simulator import Fault, Simulator

from .conftest import Api


async def attempt(api, path="issue", **fields):
    """What a caller sees of one call."""
    try:
        async with api.post(path, **fields or {"taskCode": "TM-001"}) as response:
            if response.status != 200:
                return response.status
            return "success" if (await response.json())["success"] else "failure"
    except aiohttp.ClientConnectorError:
        return "refused"
    except aiohttp.ClientPayloadError:
        return "cut"
    except aiohttp.ClientConnectionError:
        return "dropped"
    except ValueError:
        return "unreadable"


@pytest.mark.parametrize(
    ("fault", "seen", "patrols"),
    [
        (Fault("drop_before"), "dropped", 0),
        (Fault("drop_after"), "dropped", 1),
        (Fault("502_before"), 502, 0),
        (Fault("502_after"), 502, 1),
        (Fault("502_after", status=307), 307, 1),
        (Fault("502_before", status=408), 408, 0),
        (Fault("garbled"), "unreadable", 1),
        (Fault("cut_reply"), "cut", 1),
        (Fault("slow_reply", seconds=0.01), "success", 1),
        (Fault("hang_before", seconds=0.01), "dropped", 0),
        (Fault("lagging_reads"), "dropped", 1),
        (Fault("lagging_reads", reply="answer"), "success", 1),
        (Fault("refuse"), "failure", 0),
        (Fault("dispatch_fails"), "success", 1),
        (Fault("dispatch_fails", reply="drop"), "dropped", 1),
    ],
)
async def test_a_fault_strikes_once_and_the_log_tells_the_truth(api, sim, fault, seen, patrols):
    sim.order(fault)
    assert await attempt(api) == seen
    [arrival] = sim.log
    assert (arrival.fault, arrival.acted, arrival.accepted) == (fault.kind, bool(patrols), bool(patrols))
    assert [run.code for run in sim.patrols("TM-001")] == [arrival.made] * patrols
    assert await attempt(api) == "success"


async def test_a_fault_picks_its_calls(api, sim):
    sim.order(Fault("refuse", match={"taskCode": "TM-002"}, skip=1, count=2))
    sim.order(Fault("502_before", path="*", request_id="mine"))
    seen = [await attempt(api, taskCode=f"TM-00{number}") for number in (1, 2, 2, 2, 2)]
    assert seen == ["success", "success", "failure", "failure", "success"]
    assert await attempt(api, "time", headers={"X-Access-Token": "sim-token", "X-Request-Id": "mine"}) == 502
    assert sim.pending_faults == []


async def test_without_a_path_a_fault_lets_queries_pass(api, sim):
    sim.order(Fault("drop_before", count=None))
    assert [await attempt(api, path) for path in ("time", "issue", "issue")] == ["success", *["dropped"] * 2]


@pytest.mark.parametrize(("hold", "before_release"), [("before", 0), ("after", 1)])
async def test_a_held_call_waits_to_be_released(api, sim, hold, before_release):
    sim.order(Fault("502_after", hold=hold))
    call = asyncio.create_task(attempt(api))
    await sim.arrived("issue")
    await api.data("time")
    assert (len(sim.patrols("TM-001")), call.done()) == (before_release, False)
    assert (sim.release(), len(sim.patrols("TM-001")), await call) == (1, 1, 502)


async def test_a_late_act_lands_after_its_connection_has_gone(api, sim):
    late = sim.order(Fault("act_late"))
    assert (await attempt(api), await api.statuses(), sim.log[0].acted) == ("dropped", {}, False)
    assert (sim.release(Fault("hold")), sim.release(late)) == (0, 1)
    assert await api.statuses() == {sim.log[0].made: "2"}


async def test_a_failed_dispatch_leaves_a_row_that_never_runs(api, sim, clock):
    sim.order(Fault("dispatch_fails"))
    code = await api.issue()
    clock.now += 1000
    assert await api.statuses(sendStatus=2) == {code: "5"}


async def test_lagging_reads_show_the_old_state_of_what_the_command_changed(api, sim, clock):
    running = await api.issue()
    sim.order(Fault("lagging_reads", seconds=30, reply="answer", count=5))
    new = await api.issue("TM-002")
    await api.data("taskCtrl", taskExecuteCode=running, command="2")
    await api.data("removeTaskModelByCodes", taskCodes=["TM-003"])
    made = await api.data("onlySaveTaskModel", taskName="New", pointCodes="P-001-1", endAction="1")
    await api.data("chargeCtrl", dogCode="DOG-001", command="1")

    async def reads():
        templates = {row["taskCode"] for row in (await api.data("modelPage"))["records"]}
        return await api.statuses(), templates & {"TM-003", made}, (await api.position())["y"]

    clock.now += 29
    assert await reads() == ({running: "2"}, {"TM-003"}, "0.00")
    clock.now += 1
    assert await reads() == ({running: "3", new: "2"}, {made}, "500.00")


async def test_an_outage_breaks_connections_and_refuses_new_ones(api, sim):
    sim.order(Fault("hold"))
    call = asyncio.create_task(attempt(api))
    await sim.arrived("issue")
    await api.control("POST", "/faults", {"kind": "outage"})
    assert (await call, await attempt(api), len(sim.log)) == ("dropped", "refused", 1)
    sim.end_outage()
    assert await attempt(api) == "success"


async def test_an_outage_ordered_on_the_platforms_port_is_answered_and_leaves_no_way_in(sim):
    async with aiohttp.ClientSession() as session:
        async with session.post(f"http://127.0.0.1:{sim.port}/sim/faults", json={"kind": "outage"}) as reply:
            assert (await reply.json())[0]["kind"] == "outage"
        assert await attempt(Api(sim, session)) == "refused"


async def test_a_call_can_set_off_an_outage_that_ends_by_itself(api, sim):
    sim.order(Fault("outage", path="issue", acts=True, seconds=0.02))
    assert await attempt(api) == "dropped"
    while await attempt(api, "time") != "success":
        pass
    assert len(sim.patrols("TM-001")) == 1


async def test_closing_abandons_held_calls(api):
    async with Simulator() as sim:
        sim.order(Fault("hold"))
        call = asyncio.create_task(attempt(Api(sim, api.session)))
        await sim.arrived("issue")
    assert (await call, sim.patrols("TM-001")) == ("dropped", [])


async def test_waiting_in_vain_says_what_arrived(sim):
    with pytest.raises(TimeoutError, match="0 of 2 calls reached issue"):
        await sim.arrived("issue", 2, timeout=0)
