"""Tracing with OpenTelemetry. Its SDK is imported only if the standard variables ask for traces."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from retinue.codegen.runner.report import Report
    from retinue.core.runs.run import Run
    from retinue.services.context.app import AppContext
    from retinue.services.context.telemetry.runs import RunTrace


def trace_run(app: "AppContext", run: "Run", parent: "RunTrace | None") -> "RunTrace | None":
    """Start a run's span, or return None if tracing is off."""
    if not _is_on(app.environ):
        return None
    from retinue.core.runs.events import RunCreated
    from retinue.services.context.telemetry.runs import RunTrace

    capture = app.environ.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "").lower()
    if capture not in ("true", "span_only", "span_and_event"):
        return RunTrace(run, parent, prompt=None)
    # The prompt was recorded earlier, perhaps by another process.
    first = next(app.reader.events(run.id)).fact
    return RunTrace(run, parent, prompt=first.prompt if isinstance(first, RunCreated) else "")


def trace_generation(environ: Mapping[str, str], report: "Report") -> None:
    """Export a span for a finished generation, if tracing is on."""
    if not _is_on(environ):
        return
    from retinue.services.context.telemetry.spans import end_span, start_span

    attributes = {
        "retinue.generation.source": report.source,
        "retinue.generation.generators": [info.name for info in report.generators],
        "retinue.generation.files": len(report.files),
        "retinue.generation.issues": len(report.issues),
        "retinue.generation.cached": report.cached,
    }
    span = start_span("generate", report.start, attributes, trace_id=report.trace_id, span_id=report.span_id)
    end_span(span, report.end, "generation_failed" if report.failed else None)


def flush(environ: Mapping[str, str]) -> None:
    """Export the remaining spans now, for a command that ends before its process does."""
    if _is_on(environ):
        from retinue.services.context.telemetry.exporting import finish

        finish()


def _is_on(environ: Mapping[str, str]) -> bool:
    exporters = environ.get("OTEL_TRACES_EXPORTER", "")
    has_endpoint = any(environ.get(f"OTEL_EXPORTER_OTLP{part}_ENDPOINT") for part in ("", "_TRACES"))
    if environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return False
    if not ("otlp" in exporters.split(",") if exporters else has_endpoint):
        return False
    from retinue.services.context.telemetry.exporting import provider

    return provider() is not None
