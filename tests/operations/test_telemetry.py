import contextlib
import json
import os
import re
import shutil
import subprocess

import pytest
from aiohttp import web
from multidict import CIMultiDict

from gateway.logs import configure_logs
from gateway.telemetry import Tracing
from tests.operations.support import envelope, metric, server
from tests.processes import ROOT
from tests.site import FORWARD, HALT, ISSUE, eventually

TRACE, CALLERS_SPAN = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
TRACED = {"traceparent": f"00-{TRACE}-{CALLERS_SPAN}-01"}
RULES = ROOT / "deploy" / "alerts.yml"

exported_by_a_thread = pytest.mark.real_time
needs_promtool = pytest.mark.skipif(
    not shutil.which("promtool") and not os.getenv("CI"), reason="needs promtool, from Debian's prometheus"
)


@pytest.fixture
def exporting(collector, monkeypatch):
    for name, value in collector.environment.items():
        monkeypatch.setenv(name, value)
    return collector


def attributes(holder):
    return {pair.key: pair.value.string_value or pair.value.int_value for pair in holder.attributes}


@exported_by_a_thread
async def test_call_attempt_and_confirmation_are_exported_and_tied_to_the_entry(exporting, start_site):
    site = await start_site(site="East")
    site.fault("drop_after", "issue")
    reply = await site.call(*ISSUE, headers=TRACED)
    names = ("issue", "attempt issue", "confirm")
    await eventually(lambda: all(map(exporting.spans, names)))
    call, attempt, confirm = (exporting.spans(name)[0] for name in names)

    assert (call.trace_id.hex(), call.parent_span_id.hex()) == (TRACE, CALLERS_SPAN)
    assert (attempt.trace_id, attempt.parent_span_id) == (call.trace_id, call.span_id)
    assert attempt.status.code == attempt.status.STATUS_CODE_ERROR
    assert [(link.trace_id, link.span_id) for link in confirm.links] == [(call.trace_id, call.span_id)]
    assert attributes(call)["ledger.id"] == attributes(confirm)["ledger.id"] == reply.id
    assert attributes(exporting.batches[0].resource)["service.name"] == "station-gateway"
    assert attributes(exporting.batches[0].resource)["station_gateway.site"] == "East"


@exported_by_a_thread
async def test_the_standard_variables_and_the_callers_sampling_are_honoured(
    exporting, start_site, monkeypatch
):
    monkeypatch.setenv("OTEL_RESOURCE_ATTRIBUTES", "service.name=north-yard")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-tenant=grid")
    site = await start_site()
    await site.call(*HALT, headers={"traceparent": f"00-{TRACE}-{CALLERS_SPAN}-00"})
    assert (await site.call(*ISSUE, headers={"traceparent": "garbled"})).outcome == "succeeded"
    await eventually(lambda: exporting.spans("issue"))
    assert exporting.spans("controlDog") == []
    assert attributes(exporting.batches[0].resource)["service.name"] == "north-yard"
    assert exporting.headers[0]["x-tenant"] == "grid"


@exported_by_a_thread
async def test_the_platform_is_told_the_attempts_span(exporting, start_site):
    told = {}

    async def answer(call):
        told[call.path] = call.headers
        return web.Response(body=envelope(None))

    async with server(answer) as url:
        await (await start_site(platform={"url": url})).call(
            *HALT, headers=TRACED | {"tracestate": "a=1, b=2"}
        )
    (attempt,) = await eventually(lambda: exporting.spans("attempt controlDog"))
    assert told["/remoteApi/controlDog"]["traceparent"].startswith(f"00-{TRACE}-{attempt.span_id.hex()}-")
    assert told["/remoteApi/controlDog"]["tracestate"] == "a=1,b=2"


def test_tracestate_on_several_lines_is_one_list(monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "otlp")
    unsampled = f"00-{TRACE}-{CALLERS_SPAN}-00"
    headers = CIMultiDict([("TraceParent", unsampled), ("tracestate", "a=1"), ("TraceState", "b=2")])
    with contextlib.closing(Tracing()) as tracing, tracing.span("call", parent=headers):
        assert tracing.headers()["tracestate"] == "a=1,b=2"


@exported_by_a_thread
async def test_a_call_is_an_error_for_a_5xx_and_not_for_a_4xx(exporting, start_site):
    site = await start_site()
    for name, agent in (("plain", "curl"), ("sdk", "station-openapi-java/1.1.0")):
        site.fault("502_before", "dogPage")
        await site.call("dogPage", headers={"X-Request-Id": name, "User-Agent": agent})
    await site.call("dogPage", caller=None, headers={"X-Request-Id": "refused"})
    await eventually(lambda: len(exporting.spans("dogPage")) == 3)
    assert {
        attributes(span)["request.id"]: (span.status.code, attributes(span).get("error.type"))
        for span in exporting.spans("dogPage")
    } == {"plain": (2, "PLATFORM_ERROR"), "sdk": (2, "PLATFORM_ERROR"), "refused": (0, None)}


@pytest.mark.parametrize(
    ("named", "traces"),
    [("OTLP", True), ("console, Otlp", True), ("", True), ("None", False), ("console", False)],
)
def test_the_exporter_is_a_list_in_any_case(monkeypatch, logs, named, traces):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1")
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "always_off")  # So nothing is sent.
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", named)
    with contextlib.closing(Tracing()) as tracing, tracing.span("call"):
        assert bool(tracing.traceparent()) == traces
    assert (b"only otlp is offered" in logs.getvalue()) == ("console" in named)


async def test_metrics_follow_an_entry_from_doubt_to_verdict(start_site):
    site = await start_site(plugins={})
    lost = await site.lose("drop_before", *FORWARD)
    await site.reaches(lost, "needs_review")
    assert (await site.call(*FORWARD, caller="other")).code == "BLOCKED"
    await eventually(lambda: metric(site, "blocked_callers"))
    assert await metric(site, "unresolved", state="needs_review") == 1
    assert await metric(site, "oldest_unresolved_seconds") > 0
    assert await metric(site, "attempts_total", operation="controlDog") == 1

    await site.clear(lost)
    assert await metric(site, "outcomes_total", operation="controlDog", state="not_applied") == 1
    assert await metric(site, "time_to_verdict_seconds_count", by="operator") == 1
    for name in ("unresolved", "oldest_unresolved_seconds", "blocked_callers"):
        assert await metric(site, name) == 0


async def test_the_rules_and_the_manual_name_metrics_that_exist(site):
    offered = set(re.findall(r"# TYPE station_gateway_(\w+)", (await site.get("/metrics")).body.decode()))
    assert set(re.findall(r"station_gateway_(\w+)", RULES.read_text())) <= offered
    manual = (ROOT / "docs" / "operations.md").read_text()
    assert [name for name in offered if f"`{name}`" not in manual and not name.endswith("_created")] == []


@needs_promtool
def test_the_alert_rules_fire_when_they_should():
    tests = RULES.with_name("alerts.test.yml")
    result = subprocess.run(["promtool", "test", "rules", tests], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert set(re.findall(r"alert: (\w+)", RULES.read_text())) == set(
        re.findall(r'alertname="(\w+)"', tests.read_text())
    )


@pytest.mark.parametrize(
    ("level", "lines"), [("debug", ["info", "debug"]), ("info", ["info"]), ("warning", [])]
)
async def test_a_call_is_logged_at_info_and_a_probe_at_debug(start_site, logs, level, lines):
    configure_logs(level, logs)
    site = await start_site()
    await site.call("dogPage", headers={"X-Request-Id": "mine"})
    await site.get("/healthz")
    calls = [line for line in map(json.loads, logs.getvalue().splitlines()) if line["event"] == "call"]
    assert [line["level"] for line in calls] == lines
    for line in calls[:1]:
        assert line.pop("time") and line.pop("ms") >= 0
        wanted = {"operation": "dogPage", "status": 200, "caller": "service", "requestId": "mine"}
        assert line == wanted | {"event": "call", "level": "info"}
