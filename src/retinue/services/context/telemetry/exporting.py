"""The process's one source of spans. It exports in the background, and once more as the process ends."""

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
"""For the next span: its trace's id and its own, where Retinue has them already."""
_ending, _ended = Event(), Event()


@cache
def provider() -> "TracerProvider | None":
    """Telemetry that cannot be set up is said once, and stops no work."""
    try:
        return _provider()
    except ImportError as error:
        trouble = f"`{error.name}` is missing. Install Retinue with `[server]`, and use http/protobuf."
    except ValueError as error:
        trouble = f"an OTEL_ variable is not valid: {error}"
    print(f"warning: no telemetry is exported, since {trouble}", file=sys.stderr)
    return None


def finish() -> None:
    """Export what is left. The SDK would wait for each batch in turn, so a thread waits in its place."""
    _ending.set()
    _ended.wait(None if _setting("TIMEOUT") else TELEMETRY_SECONDS)


def _start_closer(ours: "TracerProvider") -> None:
    """Ahead of time, since no thread can start once the process is ending."""

    def close() -> None:
        _ending.wait()
        try:
            ours.shutdown()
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

    wire = "grpc" if _setting("PROTOCOL") == "grpc" else "http"
    exporter = import_module(f"opentelemetry.exporter.otlp.proto.{wire}.trace_exporter").OTLPSpanExporter
    resource = Resource.create()
    if str(resource.attributes["service.name"]).startswith("unknown_service"):
        resource = resource.merge(Resource({"service.name": "retinue"}))
    ours = TracerProvider(resource=resource, id_generator=Ids(), shutdown_on_exit=False)
    timeout = None if _setting("TIMEOUT") else TELEMETRY_SECONDS
    ours.add_span_processor(BatchSpanProcessor(exporter(timeout=timeout)))
    _start_closer(ours)
    os.register_at_fork(after_in_child=lambda: _start_closer(ours))
    atexit.register(finish)
    return ours


def _setting(name: str) -> str | None:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}")
