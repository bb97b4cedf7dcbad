"""The state transitions of a request. Each must be called inside a ledger change."""

from datetime import UTC, datetime

from msgspec.structs import replace

from retinue.core.permissions.effects import SEND, Capability, Effect
from retinue.core.runs.events import CallFinished, CallStarted, Noted, StateChanged
from retinue.core.runs.run import TRANSITIONS, Reason, Run, State
from retinue.core.runs.transcript import ToolResult
from retinue.core.runs.usage import UNKNOWN_USAGE, Usage
from retinue.core.team.members import Stage
from retinue.drivers.pane.limits import HOLD_EVENTS
from retinue.ledger import team
from retinue.ledger.writer import Ledger


def hold(ledger: Ledger, run: Run, why: str) -> None:
    """Record why a request is held back."""
    if ledger.last_seq(run.id) < HOLD_EVENTS:
        ledger.append(run.id, Noted(f"Held back. {why}"))
    team.set_detail(ledger, run.id, why)


def begin_delivery(ledger: Ledger, run: Run, how: str) -> None:
    """Record the intent to deliver.

    From here on the request is never delivered again, unless it certainly did not arrive.
    """
    team.set_stage(ledger, run.id, Stage.SENT)
    _move(ledger, run, State.RUNNING, None, "It is being delivered.")
    ledger.append(run.id, CallStarted(SEND, Effect(SEND, how, (Capability.EXTERNAL,))))


def take_back(ledger: Ledger, run: Run, why: str) -> None:
    """Queue a request again that certainly did not arrive."""
    team.set_stage(ledger, run.id, Stage.UNSENT)
    ledger.append(run.id, CallFinished(ToolResult(SEND, why, "not_sent")))
    _move(ledger, run, State.QUEUED, None, why)


def mark_uncertain(ledger: Ledger, run: Run, why: str) -> None:
    """Mark a delivery as uncertain, so that the request waits for reconciliation."""
    if team.stage_of(ledger, run.id) is Stage.SENT and run.state is State.RUNNING:
        detail = f"It may or may not have reached {run.agent}, and is not sent again. {why}"
        _move(ledger, run, State.WAITING, Reason.RECONCILIATION, detail)


def confirm(ledger: Ledger, run: Run, evidence: str) -> None:
    """Record that the recipient has the request."""
    if run.state.ended:
        return
    stage = team.stage_of(ledger, run.id)
    if stage not in (Stage.UNSENT, Stage.SENT):
        return
    team.set_stage(ledger, run.id, Stage.READ)
    ledger.append(
        run.id, CallFinished(ToolResult(SEND, evidence)) if stage is Stage.SENT else Noted(evidence)
    )
    _move(ledger, run, State.RUNNING, None, f"{run.agent} has it.")


def park(ledger: Ledger, run: Run, why: str) -> None:
    """Mark a request that is no longer worked on, so that its sender stops waiting.

    It can still be answered.
    """
    if team.stage_of(ledger, run.id) is Stage.SENT:
        mark_uncertain(ledger, run, why)
    elif run.state is State.RUNNING:
        _move(ledger, run, State.WAITING, Reason.INTERRUPTED, why)


def reopen(ledger: Ledger, run: Run, stage: Stage, detail: str) -> None:
    team.set_stage(ledger, run.id, stage)
    _move(ledger, run, State.RUNNING, None, detail)


def answer(ledger: Ledger, run: Run, text: str, usage: Usage | None = None) -> None:
    seconds = round(max(0.0, (datetime.now(UTC) - run.created).total_seconds()), 3)
    team.set_reply(ledger, run.id, text, replace(usage or UNKNOWN_USAGE, seconds=seconds))
    end(ledger, run, Reason.ANSWERED, None)


def end(ledger: Ledger, run: Run, reason: Reason, detail: str | None) -> None:
    _move(ledger, run, reason.state, reason, detail)


def _move(ledger: Ledger, run: Run, state: State, reason: Reason | None, detail: str | None) -> None:
    current = ledger.stored_run(run.id).state
    if current is state and detail:
        team.set_detail(ledger, run.id, detail)
        return
    if state not in TRANSITIONS[current]:
        ledger.append(run.id, StateChanged(State.WAITING if current is State.RUNNING else State.RUNNING))
    ledger.append(run.id, StateChanged(state, reason, detail))
