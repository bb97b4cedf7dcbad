"""Answers each prompt with one run."""

import asyncio
from typing import Literal

from acp import schema
from msgspec.structs import replace

from retinue.core.errors import ConflictError, RetinueError
from retinue.core.permissions.effects import QUESTIONS
from retinue.core.ports.drivers import Attendant, Driver
from retinue.core.runs.run import Reason, Run, State, Stop
from retinue.hosts.acp import sessions
from retinue.hosts.acp.editor import EditorClient
from retinue.hosts.acp.narration import Narrator
from retinue.services.admission.request import RunRequest
from retinue.services.context.app import AppContext
from retinue.services.runs import lifecycle
from retinue.services.runs.execution.execute import execute
from retinue.services.runs.interface import ClaimedRun
from retinue.services.runs.lifecycle import admit, submit

# The protocol has no word for any other reason, so the prompt fails with a message.
_STOP_REASONS: dict[
    Reason | None, Literal["end_turn", "cancelled", "max_turn_requests", "max_tokens", "refusal"]
] = {
    Reason.ANSWERED: "end_turn",
    Reason.CANCELLED: "cancelled",
    Reason.MAX_TURNS: "max_turn_requests",
    Reason.MAX_TOOL_CALLS: "max_turn_requests",
    Reason.MAX_TOKENS: "max_tokens",
    Reason.ANSWER_TRUNCATED: "max_tokens",
    Reason.MODEL_REFUSED: "refusal",
}


class TurnRunner:
    """Runs turns. It admits each prompt afresh, since settings change while an editor stays open."""

    def __init__(self, request: RunRequest) -> None:
        self._request = request
        self._cached: dict[str, Driver] = {}
        """The latest driver, with its connection or loaded model, keyed by the settings that built it."""

    async def run(
        self,
        app: AppContext,
        session: str,
        prompt: str,
        editor: EditorClient,
        interrupt: "asyncio.Future[Stop]",
    ) -> schema.PromptResponse:
        last = sessions.latest_run(app, session)
        command = prompt.strip()
        if command in (sessions.RESUME, sessions.CANCEL):
            if last is None or last.state.ended:
                raise ConflictError("run_ended", "This session has no unfinished run.", "Send a prompt.")
            if command == sessions.CANCEL:
                return await _cancel(app, last, editor)
            return await _continue(
                app, await asyncio.to_thread(lifecycle.resume, app, last), editor, interrupt
            )
        if last and last.reason in QUESTIONS.values():
            submitted = await asyncio.to_thread(lifecycle.answer, app, last, prompt)
            return await _continue(app, submitted, editor, interrupt)
        if last and not last.state.ended:
            message = f"The prompt was not sent. {sessions.describe_state(last)}"
            raise ConflictError("run_not_ended", message, sessions.advice(last))
        admission = await asyncio.to_thread(admit, app, replace(self._request, continues=last))
        driver = admission.require_driver("an editor")
        settings = repr((app.workspace, app.config, admission.spec))
        driver = self._cached.pop(settings, driver)
        try:
            submitted = submit(app, replace(admission, driver=driver), prompt, key=None if last else session)
            return await _execute(app, submitted, editor, interrupt)
        finally:
            await self._replace_cached({settings: driver})

    async def close(self) -> None:
        await self._replace_cached({})

    async def _replace_cached(self, cached: dict[str, Driver]) -> None:
        previous, self._cached = self._cached, cached
        for driver in previous.values():
            await driver.close()


async def _continue(
    app: AppContext, submitted: ClaimedRun | Run, editor: EditorClient, interrupt: "asyncio.Future[Stop]"
) -> schema.PromptResponse:
    try:
        return await _execute(app, submitted, editor, interrupt)
    finally:
        if isinstance(submitted, ClaimedRun):
            await submitted.driver.close()


async def _execute(
    app: AppContext, submitted: ClaimedRun | Run, editor: EditorClient, interrupt: "asyncio.Future[Stop]"
) -> schema.PromptResponse:
    run_id = submitted.claim.run if isinstance(submitted, ClaimedRun) else submitted.id
    narrator = Narrator(app, run_id, editor.send)
    attendant = Attendant(
        on_event=narrator.on_event,
        on_text=narrator.on_text,
        on_progress=narrator.remark,
        approve=editor.approve,
    )
    if isinstance(submitted, ClaimedRun):
        run = await execute(app, submitted, attendant, interrupt)
    else:
        run = submitted
    narrator.conclude(run)
    if run.reason in QUESTIONS.values():  # The next prompt is the answer.
        narrator.say(run.detail or "")
        return schema.PromptResponse(stop_reason="end_turn", usage=_usage(run))
    if run.reason not in _STOP_REASONS:
        raise RetinueError(run.reason or run.state, sessions.describe_state(run), sessions.advice(run))
    if run.state is State.FAILED:
        narrator.remark(sessions.describe_state(run))
    return schema.PromptResponse(
        stop_reason=_STOP_REASONS[run.reason],
        usage=_usage(run),
        field_meta={"retinue": {"run": run.id, "cost": run.usage.cost}},
    )


async def _cancel(app: AppContext, run: Run, editor: EditorClient) -> schema.PromptResponse:
    run = await lifecycle.cancel(app, run)
    Narrator(app, run.id, editor.send).say(sessions.describe_state(run))
    return schema.PromptResponse(stop_reason="end_turn")


def _usage(run: Run) -> schema.Usage | None:
    usage = run.usage
    if usage.input_tokens is None or usage.output_tokens is None:
        return None
    return schema.Usage(
        total_tokens=usage.input_tokens + usage.output_tokens,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cached_read_tokens=usage.cached_tokens,
    )
