"""The state of an external program's run, read from its conversation's events."""

from collections.abc import Iterable, Sequence

from retinue.core.permissions.approvals import Approval, Verdict
from retinue.core.permissions.effects import CONNECT, SEND
from retinue.core.runs.events import (
    AnswerRejected,
    CallFinished,
    CallStarted,
    Event,
    Fact,
    ModelReplied,
    RestoreReconciled,
    RunCreated,
)
from retinue.drivers.external.limits import RECOVERED_RESULT_CHARACTERS

_INTERRUPTED = (
    "You were interrupted, and are now resumed. Go on with the task, and repeat nothing that is done."
)


class History:
    def __init__(self, events: Iterable[Event], *, drops_unanswered: bool) -> None:
        """With `drops_unanswered`, a prompt counts as delivered only once the model has replied to it."""
        self.prompt = ""
        self.sends = 0
        """How often this run has tried to send."""
        self.delivered = False
        """Whether the provider has this run's latest prompt."""
        self.has_session = False
        """Whether it has any prompt of the conversation."""
        self._updates: list[str] = []
        summaries: dict[str, str] = {}
        is_pending = False
        for event in events:
            if is_pending and _shows_reply(event.fact):
                is_pending = False
                self._deliver()
            match event.fact:
                case RunCreated() as created:
                    self.prompt, self.sends, self.delivered = created.text, 0, False
                    is_pending = False
                case AnswerRejected() as rejected if self.delivered:
                    self.prompt, self.delivered = rejected.text, False
                case CallStarted(call, effect):
                    summaries[call] = effect.summary
                case CallFinished(result) if result.call.startswith(f"{SEND}:"):
                    self.sends += 1
                    is_pending = drops_unanswered and not result.error
                    if not (result.error or is_pending):
                        self._deliver()
                case RestoreReconciled(text):
                    self._updates.append(f"- {text}")
                case CallFinished(result, recovered=True):
                    self._updates.append(
                        f"- `{summaries.get(result.call)}`: {result.text[:RECOVERED_RESULT_CHARACTERS]}"
                    )

    def message(self, approvals: Sequence[tuple[Approval, Verdict]]) -> str:
        """Return the prompt, or a request to go on, preceded by what the provider missed of its own calls."""
        updates = [*self._updates, *(_describe_verdict(approval, verdict) for approval, verdict in approvals)]
        notice = "\n".join(["About your earlier calls:", *updates, "", ""]) if updates else ""
        return notice + (_INTERRUPTED if self.delivered else self.prompt)

    def _deliver(self) -> None:
        self.delivered = self.has_session = True
        self._updates.clear()


def _shows_reply(fact: Fact) -> bool:
    is_call = isinstance(fact, CallStarted) and fact.effect.tool not in (SEND, CONNECT)
    return is_call or isinstance(fact, ModelReplied)


def _describe_verdict(approval: Approval, verdict: Verdict) -> str:
    if approval.effect.tool == CONNECT:
        outcome = "approved it, so what failed for that reason now works" if verdict.approved else "denied it"
        return f"- `{approval.effect.summary}`: The user has {outcome}."
    if verdict.approved:
        return (
            f"- `{approval.effect.summary}`: It has not run. The user has now approved it, so make it again."
        )
    return f"- `{approval.effect.summary}`: The user denied it. {verdict.message or ''}".rstrip()
