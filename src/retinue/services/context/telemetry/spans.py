"""Starting and ending spans with the times and ids that Retinue has recorded."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from opentelemetry.context import Context
from opentelemetry.trace import Span, SpanKind, StatusCode, set_span_in_context

from retinue.services.context.telemetry.exporting import chosen_ids, provider


def start_span(
    name: str,
    at: datetime,
    attributes: Mapping[str, Any],
    *,
    parent: Span | None = None,
    kind: SpanKind = SpanKind.INTERNAL,
    trace_id: str = "",
    span_id: str = "",
) -> Span:
    tracer_provider = provider()
    assert tracer_provider
    context = set_span_in_context(parent) if parent else Context()
    chosen = chosen_ids.set((trace_id, span_id))
    try:
        return tracer_provider.get_tracer("retinue").start_span(
            name, context, kind, without_none(attributes), start_time=_nanoseconds(at)
        )
    finally:
        chosen_ids.reset(chosen)


def end_span(span: Span, at: datetime, error: str | None = None) -> None:
    if error:
        span.set_attribute("error.type", error)
        span.set_status(StatusCode.ERROR)
    span.end(_nanoseconds(at))


def without_none(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the attributes whose value is not None."""
    return {name: value for name, value in attributes.items() if value is not None}


def _nanoseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1e6) * 1000
