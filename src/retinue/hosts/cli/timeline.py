"""Events in words, a line each."""

from typing import NamedTuple, assert_never

from retinue.core.runs import events
from retinue.core.runs.run import short
from retinue.core.runs.usage import Tokens
from retinue.hosts.cli.wording import money, status
from retinue.system.terminal import visible_line

_EXCERPT_CHARACTERS = 160


class Line(NamedTuple):
    label: str
    text: str

    def __str__(self) -> str:
        return f"{self.label:<9} {self.text}".rstrip()


class Timeline:
    """Remembers each call's tool, which its result does not name."""

    def __init__(self) -> None:
        self._tools: dict[str, str] = {}

    def describe(self, fact: events.Fact) -> Line | None:
        line = self._describe(fact)
        return line and Line(line.label, visible_line(line.text))

    def _describe(self, fact: events.Fact) -> Line | None:
        match fact:
            case events.RunCreated(prompt):
                return Line("prompt", excerpt(prompt))
            case events.StateChanged(state, reason, detail):
                return Line("state", status(state, reason) + (f" ({detail})" if detail else ""))
            case events.Noted(message):
                return Line("note", message)
            case events.BudgetUnenforced(limit, why):
                return Line("note", f"{why} The default {limit} budget is not enforced.")
            case events.ToolsDiscovered(server, tools):
                return Line("tools", excerpt(f"{len(tools)} from {server}"))
            case events.ModelRequested():
                return None
            case events.ModelRetried(message, delay):
                return Line("retry", f"in {delay:g} s: {message}")
            case events.ModelReplied(reply, tokens, cost):
                self._tools |= {call.id: call.name for call in reply.calls}
                text = f"[{_spent(tokens, cost)}] {excerpt(reply.text)}" if tokens else excerpt(reply.text)
                return Line("model", text) if text else None
            case events.ContextCut(dropped, _, longest, limit):
                shortened = ", and results are shortened" if longest else ""
                return Line("context", f"{dropped} messages are left out{shortened}, to fit {limit:,} tokens")
            case events.LoopWarned(text):
                return Line("warning", excerpt(text))
            case events.UsageReported(tokens, cost):
                return Line("usage", _spent(tokens, cost))
            case events.ProviderFailed(kind, code, message):
                return Line("failure", f"{code} ({kind}): {excerpt(message)}")
            case events.SteerRequested(text):
                return Line("steer", excerpt(text))
            case events.Steered():
                return Line("steer", "handed over")
            case events.FileChanged(change):
                return Line("changed", change.path)
            case events.ApprovalRequested(approval):
                return Line("ask", f"{approval.effect.summary} (approval {short(approval.id)})")
            case events.ApprovalDecided(_, verdict):
                scope = "once" if verdict.scope == "once" else f"for this {verdict.scope}"
                return Line("approved", scope) if verdict.approved else Line("denied", verdict.message or "")
            case events.CallStarted(_, effect):
                unconfined = f" [{effect.unconfined}]" if effect.unconfined else ""
                return Line("call", excerpt(effect.summary) + unconfined)
            case events.CallFinished(result):
                tool = self._tools.pop(result.call, None)
                if result.error:
                    return Line("error", ": ".join(filter(None, [tool, result.error, excerpt(result.text)])))
                return Line("result", excerpt(result.text))
            case events.StepStarted(_, summary):
                return Line("step", summary)
            case events.StepFinished() | events.Reported():
                return None
            case events.PatchStored():
                return Line("patch", "stored")
            case events.Deadlocked(message):
                return Line("deadlock", message)
            case events.CancelRequested():
                return Line("cancel", "requested")
            case events.FilesReverted(paths):
                return Line("undo", ", ".join(paths))
            case _:
                assert_never(fact)


def _spent(tokens: Tokens | None, cost: float | None) -> str:
    counts = f"{tokens.input:,} in, {tokens.output:,} out" if tokens else "tokens unknown"
    return f"{counts}, {money(cost)}" if cost else counts


def excerpt(text: str) -> str:
    head = " ".join(text[: 8 * _EXCERPT_CHARACTERS].split())
    return head if len(head) <= _EXCERPT_CHARACTERS else head[: _EXCERPT_CHARACTERS - 1] + "…"
