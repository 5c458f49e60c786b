"""Spans and metrics. Neither carries a body, a header's value or an exception's text."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache

import structlog
from multidict import MultiMapping
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_W3C = TraceContextTextMapPropagator()
_OTLP = {"otlp", "otlp_proto_http"}
_NO_SPAN = nullcontext(trace.INVALID_SPAN)


def _is_exporting() -> bool:
    """Whether the standard variables name somewhere to send spans. An empty one counts as unset."""
    endpoint = os.getenv("OTEL_EXPORTER_OTLP_ENDPOINT") or os.getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
    named = set(os.getenv("OTEL_TRACES_EXPORTER", "").lower().replace(",", " ").split())
    if others := named - _OTLP - {"none"}:
        structlog.get_logger().warning("OTEL_TRACES_EXPORTER: only otlp is offered", ignored=sorted(others))
    return bool(named & _OTLP if named else endpoint)


def _exporting_provider(site: str | None) -> TracerProvider | None:
    """What makes and exports spans. None if nothing takes them, since they cost time."""
    if not _is_exporting():
        return None
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

    names = {"service.name": "station-gateway"} | ({"station_gateway.site": site} if site else {})
    resource = Resource.create(names).merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=resource)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider


def mark_failed(span: trace.Span, cause: str) -> None:
    span.set_status(trace.StatusCode.ERROR, cause)
    span.set_attribute("error.type", cause)


class Tracing:
    def __init__(self, site: str | None = None) -> None:
        self._provider = _exporting_provider(site)

    def span(
        self,
        name: str,
        kind: trace.SpanKind = trace.SpanKind.INTERNAL,
        *,
        parent: MultiMapping[str] | None = None,
        link: str | None = None,
    ) -> AbstractContextManager[trace.Span]:
        """`parent` is a request's headers. With a `link`, a `traceparent`, the span starts a trace of its own."""
        return self._span(self._provider, name, kind, parent, link) if self._provider else _NO_SPAN

    @staticmethod
    @contextmanager
    def _span(
        provider: TracerProvider,
        name: str,
        kind: trace.SpanKind,
        parent: MultiMapping[str] | None,
        link: str | None,
    ) -> Iterator[trace.Span]:
        context, links = None, []
        if parent:
            context = _W3C.extract({name: parent.getall(name, []) for name in _W3C.fields})
        if link:
            linked = trace.get_current_span(_W3C.extract({"traceparent": link})).get_span_context()
            context, links = Context(), [trace.Link(linked)]
        with provider.get_tracer("station-gateway").start_as_current_span(
            name, context, kind, links=links, record_exception=False, set_status_on_exception=False
        ) as span:
            try:
                yield span
            except Exception as error:
                mark_failed(span, type(error).__name__)
                raise

    def headers(self) -> dict[str, str]:
        """`traceparent` and `tracestate`, for a request that the current span makes."""
        carrier: dict[str, str] = {}
        if self._provider:
            _W3C.inject(carrier)
        return carrier

    def traceparent(self) -> str | None:
        """The current span, in the form that is stored with an entry."""
        return self.headers().get("traceparent")

    def close(self) -> None:
        if self._provider:
            self._provider.shutdown()


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.calls = self.counter("calls", "Calls answered", "operation", "status")
        self.problems = self.counter("problems", "Calls answered with a problem", "code")
        self.forbidden = self.counter("forbidden", "Calls refused for a role or a limit", "operation")
        self.attempts = self.counter("attempts", "Attempts on the platform", "operation", "result")
        self.reads_saved = self.counter("reads_saved", "Queries that needed no read of their own", "by")
        self.reload_failed = self.gauge("reload_failed", "1 while the last reload was refused")

    def counter(self, name: str, meaning: str, *labels: str) -> Counter:
        counter = Counter(f"station_gateway_{name}", meaning, labels, registry=self.registry)
        # Finding a series costs several times as much as counting, and none is ever removed.
        counter.labels = cache(counter.labels)  # type: ignore[method-assign]
        return counter

    def gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"station_gateway_{name}", meaning, labels, registry=self.registry)

    def histogram(self, name: str, meaning: str, *labels: str, buckets: Sequence[float]) -> Histogram:
        return Histogram(f"station_gateway_{name}", meaning, labels, buckets=buckets, registry=self.registry)
