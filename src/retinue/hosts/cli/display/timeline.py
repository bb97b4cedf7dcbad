"""Describes each event in one line."""

from typing import NamedTuple, assert_never

from retinue.core.limits import LISTED_CHANGES
from retinue.core.permissions.effects import UNDO
from retinue.core.runs import events
from retinue.core.runs.run import short
from retinue.core.runs.usage import Tokens
from retinue.core.wording import abridged, money
from retinue.hosts.cli.wording import status
from retinue.system.terminal import visible_line

_EXCERPT_CHARACTERS = 160


class TimelineRow(NamedTuple):
    label: str
    text: str

    def __str__(self) -> str:
        return f"{self.label:<9} {self.text}".rstrip()


class Timeline:
    """Describes a run's events in order. It remembers each call's tool, which a result does not name."""

    def __init__(self) -> None:
        self._tools: dict[str, str] = {}

    def describe(self, fact: events.Fact) -> TimelineRow | None:
        line = self._describe(fact)
        return TimelineRow(line.label, visible_line(line.text)) if line else None

    def _describe(self, fact: events.Fact) -> TimelineRow | None:
        match fact:
            case events.RunCreated(prompt):
                return TimelineRow("prompt", excerpt(prompt))
            case events.StateChanged(state, reason, detail):
                return TimelineRow("state", status(state, reason) + (f" ({detail})" if detail else ""))
            case events.Noted(message):
                return TimelineRow("note", message)
            case events.BudgetUnenforced(limit, why):
                return TimelineRow("note", f"{why} The default {limit} budget is not enforced.")
            case events.ToolsDiscovered(server, tools):
                return TimelineRow("tools", excerpt(f"{len(tools)} from {server}"))
            case events.ModelRequested():
                return None
            case events.ModelRetried(message, delay):
                return TimelineRow("retry", f"in {delay:g} s: {message}")
            case events.ModelReplied(reply, tokens, cost):
                self._tools |= {call.id: call.name for call in reply.calls}
                text = f"[{_spent(tokens, cost)}] {excerpt(reply.text)}" if tokens else excerpt(reply.text)
                return TimelineRow("model", text) if text else None
            case events.ContextCut(dropped, _, longest, limit):
                shortened = ", and results are shortened" if longest else ""
                return TimelineRow(
                    "context", f"{dropped} messages are left out{shortened}, to fit {limit:,} tokens"
                )
            case events.LoopWarned(text) | events.RestoreReconciled(text):
                return TimelineRow("warning", excerpt(text))
            case events.AnswerRejected(problem):
                return TimelineRow("retry", excerpt(problem))
            case events.UsageReported(tokens, cost, _, is_estimate):
                return TimelineRow("usage", _spent(tokens, cost) + (" (estimated)" if is_estimate else ""))
            case events.FellBack(to, why):
                return TimelineRow("fallback", f"{to} goes on. {excerpt(why)}")
            case events.HostRequested(host, refusal):
                return TimelineRow("refused", f"{host}: {refusal}") if refusal else TimelineRow("host", host)
            case events.ProviderFailed(kind, code, message):
                return TimelineRow("failure", f"{code} ({kind}): {excerpt(message)}")
            case events.SteerRequested(text):
                return TimelineRow("steer", excerpt(text))
            case events.Steered():
                return TimelineRow("steer", "handed over")
            case events.FileChanged(change):
                return TimelineRow("changed", change.path)
            case events.SnapshotTaken(call, _, files, left_out):
                more = [f"{files - LISTED_CHANGES:,} more files"] if files > LISTED_CHANGES else []
                lost = [f"{', '.join(left_out)}, which cannot be undone"] if left_out else []
                is_shown = (more or lost) and call != UNDO
                return TimelineRow("changed", ", and ".join([*more, *lost])) if is_shown else None
            case events.ApprovalRequested(approval):
                return TimelineRow("ask", f"{approval.effect.summary} (approval {short(approval.id)})")
            case events.ApprovalDecided(_, verdict):
                if not verdict.approved:
                    return TimelineRow("denied", verdict.message or "")
                scope = "once" if verdict.scope == "once" else f"for this {verdict.scope}"
                return TimelineRow("approved", scope)
            case events.CallStarted(_, effect):
                unconfined = f" [{effect.unconfined}]" if effect.unconfined else ""
                return TimelineRow("call", excerpt(effect.summary) + unconfined)
            case events.CallFinished(result):
                tool = self._tools.pop(result.call, None)
                if result.error:
                    return TimelineRow(
                        "error", ": ".join(filter(None, [tool, result.error, excerpt(result.text)]))
                    )
                return TimelineRow("result", excerpt(result.text))
            case events.StepStarted(_, summary):
                return TimelineRow("step", summary)
            case events.StepFinished() | events.Reported():
                return None
            case events.PatchStored():
                return TimelineRow("patch", "stored")
            case events.Deadlocked(message):
                return TimelineRow("deadlock", message)
            case events.CancelRequested():
                return TimelineRow("cancel", "requested")
            case events.FilesReverted(paths):
                return TimelineRow("undo", ", ".join(abridged(paths, LISTED_CHANGES)))
            case _:
                assert_never(fact)


def _spent(tokens: Tokens | None, cost: float | None) -> str:
    counts = f"{tokens.input:,} in, {tokens.output:,} out" if tokens else "tokens unknown"
    if cost and tokens and not tokens.total:  # A program has priced its earlier requests.
        return money(cost)
    return f"{counts}, {money(cost)}" if cost else counts


def excerpt(text: str) -> str:
    head = " ".join(text[: 8 * _EXCERPT_CHARACTERS].split())
    return head if len(head) <= _EXCERPT_CHARACTERS else head[: _EXCERPT_CHARACTERS - 1] + "…"
