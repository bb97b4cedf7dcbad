"""How a command that waited for a run ends."""

import sys

from retinue.core.runs import Run, State, short
from retinue.hosts.cli.output import emit, emit_json, tell
from retinue.hosts.cli.wording import next_step, spending, status

NOT_FINISHED = 4


def exit_code(run: Run) -> int:
    return 0 if run.state is State.COMPLETED else 1 if run.state.ended else NOT_FINISHED


def report(run: Run, *, as_json: bool) -> int:
    if as_json:
        emit_json(run)
    elif run.output:
        emit_answer(run.output)
    tell(f"Run {short(run.id)} {status(run.state, run.reason)} ({spending(run.usage)})")
    for line in filter(None, [run.detail, next_step(run)]):
        tell(line)
    return exit_code(run)


def emit_answer(answer: str) -> None:
    """Rendered for a terminal, and exact for a pipe."""
    if sys.stdout.isatty():
        from rich.console import Console

        from retinue.hosts.cli.live import markdown

        Console().print(markdown(answer))
    else:
        emit(answer.removesuffix("\n"))
