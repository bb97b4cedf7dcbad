"""The process's tracer provider. It exports in the background, and once more when the process ends."""

import atexit
import os
import sys
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from threading import Event, Thread
from typing import TYPE_CHECKING

from retinue.core.limits import TELEMETRY_SECONDS

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider

chosen_ids: ContextVar[tuple[str, str]] = ContextVar("chosen_ids", default=("", ""))
"""The trace id and span id for the next span, if Retinue has them already."""
_ending, _ended = Event(), Event()


@cache
def provider() -> "TracerProvider | None":
    """Return the tracer provider. If it cannot be set up, warn once and return None."""
    try:
        return _provider()
    except ImportError as error:
        problem = f"`{error.name}` is missing. Install Retinue with `[server]`, and use http/protobuf."
    except ValueError as error:
        problem = f"an OTEL_ variable is not valid: {error}"
    print(f"warning: no telemetry is exported, since {problem}", file=sys.stderr)
    return None


def finish() -> None:
    """Export the remaining spans. The SDK would wait for each batch in turn, so a thread does the waiting."""
    _ending.set()
    _ended.wait(None if _setting("TIMEOUT") else TELEMETRY_SECONDS)


def _start_closer(tracer_provider: "TracerProvider") -> None:
    """Start the thread that will shut the provider down. No thread can start once the process is ending."""

    def close() -> None:
        _ending.wait()
        try:
            tracer_provider.shutdown()
        finally:
            _ended.set()

    Thread(target=close, daemon=True).start()


def _provider() -> "TracerProvider":
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
    from opentelemetry.sdk.trace.id_generator import RandomIdGenerator

    class Ids(RandomIdGenerator):
        def generate_trace_id(self) -> int:
            return int(chosen_ids.get()[0] or "0", 16) or super().generate_trace_id()

        def generate_span_id(self) -> int:
            return int(chosen_ids.get()[1] or "0", 16) or super().generate_span_id()

    protocol = "grpc" if _setting("PROTOCOL") == "grpc" else "http"
    exporter = import_module(f"opentelemetry.exporter.otlp.proto.{protocol}.trace_exporter").OTLPSpanExporter
    resource = Resource.create()
    if str(resource.attributes["service.name"]).startswith("unknown_service"):
        resource = resource.merge(Resource({"service.name": "retinue"}))
    tracer_provider = TracerProvider(resource=resource, id_generator=Ids(), shutdown_on_exit=False)
    timeout = None if _setting("TIMEOUT") else TELEMETRY_SECONDS
    tracer_provider.add_span_processor(BatchSpanProcessor(exporter(timeout=timeout)))
    _start_closer(tracer_provider)
    os.register_at_fork(after_in_child=lambda: _start_closer(tracer_provider))
    atexit.register(finish)
    return tracer_provider


def _setting(name: str) -> str | None:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}")
