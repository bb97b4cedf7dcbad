"""What a command prints, and how it exits, after it has waited for a run."""

import sys
from typing import Any

import msgspec

from retinue.core.runs.run import Run, State, short
from retinue.hosts.cli.output import emit, emit_json, tell
from retinue.hosts.cli.wording import next_step, run_summary
from retinue.services.context.app import AppContext
from retinue.services.history import queries
from retinue.services.history.queries import RunReport
from retinue.system.terminal import visible, visible_line

NOT_FINISHED = 4


def exit_code(run: Run) -> int:
    if run.state is State.COMPLETED:
        return 0
    return 1 if run.state.ended else NOT_FINISHED


def report(app: AppContext, run: Run, *, as_json: bool) -> int:
    """Print the run's result and what to do next, and return the exit code."""
    reported, detail = queries.latest_report(app, run), run.detail
    if as_json:
        emit_json(run_fields(run, reported))
    elif reported:
        emit(reported.text)
        if visible_line(detail or "") in reported.text:
            detail = None
    elif run.output:
        emit_answer(run.output)
    tell(f"Run {short(run.id)} {run_summary(run)}")
    for line in filter(None, [detail, _denial_hint(run), next_step(run)]):
        tell(line)
    return exit_code(run)


def _denial_hint(run: Run) -> str | None:
    if not (run.denied_calls and run.state.ended):
        return None
    return f"It may have left work undone. `retinue show {short(run.id)}` lists what was denied."


def run_fields(run: Run, report: RunReport | None) -> dict[str, Any]:
    """Return what `--json` prints. No field of a report takes the place of the run's own."""
    own: dict[str, Any] = msgspec.to_builtins(run)
    return {**own, **report.fields, **own} if report else own


def emit_answer(answer: str) -> None:
    """Print an answer: as rendered Markdown on a terminal unless it is JSON, and exactly in a pipe."""
    if sys.stdout.isatty() and _is_json(answer):
        emit(visible(answer))
    elif sys.stdout.isatty():
        from rich.console import Console

        from retinue.hosts.cli.display.live import markdown

        Console().print(markdown(answer))
    else:
        emit(answer.removesuffix("\n"))


def _is_json(text: str) -> bool:
    try:
        msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return False
    return True
