"""Calls that were started and have no result. None is ever executed again."""

from retinue.core.effects import FileVersion
from retinue.core.events import CallFinished, CallStarted
from retinue.core.runs import Reason, Stop
from retinue.core.transcript import ToolResult
from retinue.core.usage import Usage
from retinue.services.journal import Journal
from retinue.system.files import current_digest, draft_of
from retinue.system.processes import kill_marked


def settle(journal: Journal) -> list[CallStarted]:
    """Record every result that the evidence gives, and return the calls that are still in doubt."""
    if any(intent.effect.argv for intent in journal.intents.values()):
        kill_marked(journal.run.id)
    for intent in list(journal.intents.values()):
        if finished := _from_evidence(journal, intent):
            _record(journal, finished)
    return list(journal.intents.values())


def settle_or_park(journal: Journal) -> None:
    if in_doubt := settle(journal):
        raise Stop(
            Reason.RECONCILIATION, f"This was started, and may have happened: {in_doubt[0].effect.summary}"
        )


def abandon(journal: Journal) -> None:
    """The run is ending. Whoever continues its conversation learns what is in doubt."""
    for intent in settle(journal):
        text = "The run was stopped during this call. It may have happened wholly, partly or not at all."
        _record(journal, CallFinished(ToolResult(intent.call, text, "uncertain")))


def record_finding(journal: Journal, intent: CallStarted, *, happened: bool, note: str | None) -> None:
    """Record what a person found out."""
    finding = "it did happen, so do not repeat it. Its output was lost" if happened else "it did not happen"
    text = f"This call was interrupted. The user checked: {finding}." + (f" They add: {note}" if note else "")
    result = ToolResult(intent.call, journal.site.secrets.hide(text), None if happened else "interrupted")
    _record(journal, CallFinished(result))


def _from_evidence(journal: Journal, intent: CallStarted) -> CallFinished | None:
    if intent.effect.harmless:
        return CallFinished(
            ToolResult(intent.call, "This call was interrupted, and changed nothing.", "interrupted")
        )
    if change := intent.effect.change:
        path = journal.workspace.root / change.path
        try:
            draft_of(path, journal.run.id).unlink(missing_ok=True)
            found = current_digest(path)
        except OSError:
            return None
        if found == change.after:
            return CallFinished(
                ToolResult(intent.call, f"Wrote {change.path}."), FileVersion(change.path, found)
            )
        if found == change.before:
            text = f"This call was interrupted before it wrote anything. {change.path} is as it was."
            return CallFinished(ToolResult(intent.call, text, "interrupted"))
    return None


def _record(journal: Journal, finished: CallFinished) -> None:
    journal.record(finished, usage=Usage(tool_calls=1))
