import json
import subprocess
from functools import partial

import pytest
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from gateway.reload import Reloader
from gateway.settings_file import load_settings
from tests.operations.support import server
from tests.processes import write_settings


class Collector:
    def __init__(self):
        self.bodies, self.headers = [], []

    async def receive(self, request):
        assert request.path == "/v1/traces"
        self.bodies.append(await request.read())
        self.headers.append(request.headers)
        return web.Response(content_type="application/x-protobuf")

    @property
    def batches(self):
        return [
            batch
            for body in self.bodies
            for batch in ExportTraceServiceRequest.FromString(body).resource_spans
        ]

    def spans(self, name):
        scopes = (scope for batch in self.batches for scope in batch.scope_spans)
        return [span for scope in scopes for span in scope.spans if span.name == name]


@pytest.fixture
async def collector():
    """An OTLP collector. Its `environment` makes a gateway export to it."""
    collector = Collector()
    async with server(collector.receive) as url:
        collector.environment = {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_BSP_SCHEDULE_DELAY": "20"}
        yield collector


@pytest.fixture(scope="session")
def pem(tmp_path_factory):
    """A private CA, two certificates from it for 127.0.0.1, and a stranger's CA."""
    folder = tmp_path_factory.mktemp("pem")
    signed = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    authority = "-addext keyUsage=keyCertSign"
    for name, more in {"ca": authority, "stranger": authority, "server": signed, "renewed": signed}.items():
        make = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN={name} {more}"
        files = ["-out", f"{name}.pem", "-keyout", f"{name}.key"]
        subprocess.run([*make.split(), *files], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture
def start_reloadable(start_site, tmp_path, logs):
    """As `start_site`. `await site.reload(table={...})` lays those values over the first, and gives the log's line."""

    async def start(**first):
        site = await start_site(webhooks={"key_file": tmp_path / "webhooks.key"}, **first)
        site.config = tmp_path / "gateway.toml"
        site.reloader = Reloader(site.server, partial(load_settings, site.config, {}))

        async def reload(text=None, **changes):
            values = {"listen": "127.0.0.1:0", "database": site.settings.database, "limits": {"rate": 0}}
            values["platform"] = {"url": site.sim.url, "access_token": "sim-token"}
            for name, value in [*first.items(), *changes.items()]:
                value = value(site.sim) if callable(value) else value
                is_table = isinstance(value, dict)
                values[name] = without_none(values.get(name, {}) | value) if is_table else value
            write_settings(site.config, json.loads(json.dumps(without_none(values), default=str)))
            if text is not None:
                site.config.write_text(text)
            await site.reloader.reload()
            return json.loads([line for line in logs.getvalue().splitlines() if b"reloaded" in line][-1])

        site.reload = reload
        return site

    return start


def without_none(table):
    return {name: value for name, value in table.items() if value is not None}
