import pytest
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.operations.support import server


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
