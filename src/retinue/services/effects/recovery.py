"""Resolving calls that were started and have no result. None is repeated, unless its effect is repeatable."""

from msgspec.structs import replace

from retinue.core.permissions.effects import DELEGATE, QUESTIONS, SERVER_START, FileVersion
from retinue.core.ports.tools import GENERATE
from retinue.core.runs.events import CallFinished, CallStarted
from retinue.core.runs.run import Reason, Stop
from retinue.core.runs.transcript import ToolResult
from retinue.services.context import children
from retinue.services.context.journal import Journal
from retinue.services.effects.changes import recover_changes
from retinue.system.files import current_digest, temporary_path
from retinue.system.processes import kill_marked


def settle(journal: Journal) -> list[CallStarted]:
    """Record every result that the evidence gives, and return the calls that are still in doubt."""
    if any(not intent.effect.harmless and not intent.effect.change for intent in journal.intents.values()):
        kill_marked(journal.run.id)
    recover_changes(journal)
    for intent in list(journal.intents.values()):
        if finished := _from_evidence(journal, intent):
            _record(journal, finished)
    return [intent for intent in journal.intents.values() if intent.effect.tool not in (DELEGATE, *QUESTIONS)]


def settle_or_park(journal: Journal) -> None:
    """Settle the run's unfinished calls, and raise `Stop` if one is in doubt or is an open question."""
    if in_doubt := settle(journal):
        raise Stop(
            Reason.RECONCILIATION, f"This was started, and may have happened: {in_doubt[0].effect.summary}"
        )
    if question := open_question(journal):
        raise Stop(Reason(QUESTIONS[question.effect.tool]), question.effect.summary)


def open_question(journal: Journal) -> CallStarted | None:
    """Return the call that waits for a person's answer, if there is one."""
    return next((intent for intent in journal.intents.values() if intent.effect.tool in QUESTIONS), None)


def record_answer(journal: Journal, question: CallStarted, text: str) -> None:
    _record(journal, CallFinished(ToolResult(question.call, text)))


def abandon(journal: Journal) -> None:
    """Give each unfinished call of an ending run a result, so that a continuation knows what is in doubt."""
    for intent in settle(journal):
        text = "The run was stopped during this call. It may have happened wholly, partly or not at all."
        _record(journal, CallFinished(ToolResult(intent.call, text, "uncertain")))
    if question := open_question(journal):
        _record(
            journal, CallFinished(ToolResult(question.call, "The run ended with no answer.", "unanswered"))
        )


def record_finding(journal: Journal, intent: CallStarted, *, happened: bool, message: str | None) -> None:
    """Record what a person found out about a call that was in doubt."""
    finding = "it did happen, so do not repeat it. Its output was lost" if happened else "it did not happen"
    added = f" They add: {message}" if message else ""
    text = f"This call was interrupted. The user checked: {finding}.{added}"
    _record(journal, CallFinished(ToolResult(intent.call, text, None if happened else "interrupted")))


def _from_evidence(journal: Journal, intent: CallStarted) -> CallFinished | None:
    """Return an unfinished call's result, if its effect, its child or the files show what happened."""
    if intent.effect.tool in QUESTIONS:
        return None
    if intent.effect.harmless:
        return CallFinished(
            ToolResult(intent.call, "This call was interrupted, and changed nothing.", "interrupted")
        )
    if intent.call.startswith(SERVER_START) and intent.effect.tool.startswith(SERVER_START):
        return CallFinished(ToolResult(intent.call, "The server's start was cut off.", "interrupted"))
    if intent.effect.repeatable:
        return CallFinished(ToolResult(intent.call, "This command was cut off.", "interrupted"))
    if intent.effect.tool == GENERATE:
        text = "This call was interrupted, and may have written some files. Call it again to finish."
        return CallFinished(ToolResult(intent.call, text, "interrupted"))
    if intent.effect.tool == DELEGATE:
        child = children.child_of(journal, intent.call)
        if child and not child.state.ended:
            return None
        output = children.outcome(child)
        return CallFinished(ToolResult(intent.call, output.text, output.error))
    if (change := intent.effect.change) and not journal.app.ledger.is_elsewhere(journal.stored):
        path = journal.root / change.path
        try:
            temporary_path(path, journal.run.id).unlink(missing_ok=True)
            found = current_digest(path)
        except OSError:
            return None
        if (found or "") == change.after:
            seen = FileVersion(change.path, found) if found else None
            return CallFinished(ToolResult(intent.call, f"Wrote {change.path}."), seen)
        if found == change.before:
            text = f"This call was interrupted before it wrote anything. {change.path} is as it was."
            return CallFinished(ToolResult(intent.call, text, "interrupted"))
    return None


def _record(journal: Journal, finished: CallFinished) -> None:
    journal.record(replace(finished, recovered=True), usage=journal.usage_of_call(finished.result.call))
