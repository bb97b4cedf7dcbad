"""A conversation on the terminal. Each prompt is a run, with the whole budget."""

import asyncio
import select
import sys
from contextlib import suppress

from retinue.core.errors import UsageError
from retinue.core.permissions.effects import QUESTIONS
from retinue.core.runs.run import Run, State, short
from retinue.hosts.cli.display.outcome import NOT_FINISHED, report
from retinue.hosts.cli.display.progress import Progress
from retinue.hosts.cli.output import report_error, tell
from retinue.hosts.cli.running.foreground import make_progress
from retinue.services.context.app import AppContext
from retinue.services.runs.execution.execute import execute
from retinue.services.runs.execution.process import signals_as_stops
from retinue.services.runs.interface import Admission, ClaimedRun
from retinue.services.runs.lifecycle import answer, submit

_PASTE_SECONDS = 0.02


def converse(app: AppContext, admission: Admission, last: Run | None) -> int:
    driver = admission.require_driver("a conversation here")
    with suppress(ImportError):
        import readline  # noqa: F401  (gives `input` editing and history)

    spec, progress = admission.spec, make_progress()
    tell(f"Talking to {spec.definition.name} on {spec.model}. Ctrl-C stops a turn, and Ctrl-D leaves.")
    # All turns share one event loop, so that the driver keeps its connection or its loaded model.
    with asyncio.Runner() as runner:
        try:
            while (prompt := _read_prompt()) is not None:
                try:
                    submitted = _submit_prompt(app, admission, prompt, last)
                except UsageError as error:
                    report_error(error, as_json=False)
                    continue
                if isinstance(submitted, ClaimedRun):
                    last = runner.run(_take_turn(app, submitted, progress))
                else:
                    last = submitted
                report(app, last, as_json=False)
                if last.state is State.WAITING and last.reason not in QUESTIONS.values():
                    return NOT_FINISHED
        finally:
            runner.run(driver.close())
    if last:
        tell(f"Come back with `retinue ask {last.agent} --continue {short(last.id)}`.")
    return 0


def _submit_prompt(app: AppContext, admission: Admission, prompt: str, last: Run | None) -> ClaimedRun | Run:
    """Submit the prompt as a new run, or as the answer if the last run asked a question."""
    if not (last and last.reason in QUESTIONS.values()):
        return submit(app, admission.continuing(last), prompt)
    submitted = answer(app, last, prompt)
    is_ours = (last.agent, last.model) == (admission.spec.definition.name, admission.spec.model)
    if isinstance(submitted, ClaimedRun) and is_ours and admission.driver:
        return ClaimedRun(submitted.claim, admission.driver)
    return submitted


async def _take_turn(app: AppContext, claimed: ClaimedRun, progress: Progress) -> Run:
    try:
        with signals_as_stops() as interrupt:
            return await execute(app, claimed, progress.attendant, interrupt)
    finally:
        progress.clear()


def _read_prompt() -> str | None:
    """Read a prompt, or return None at the end of input.

    A prompt continues after a line that ends in a backslash or is part of a paste.
    """
    lines: list[str] = []
    while True:
        try:
            line = input("… " if lines else "\n> ")
        except EOFError:
            tell("")
            return None
        except KeyboardInterrupt:
            tell("")
            lines.clear()
            continue
        lines.append(line.removesuffix("\\"))
        if line.endswith("\\") or _more_was_pasted():
            continue
        if prompt := "\n".join(lines).strip():
            return prompt
        lines.clear()


def _more_was_pasted() -> bool:
    return bool(select.select([sys.stdin], [], [], _PASTE_SECONDS)[0])
