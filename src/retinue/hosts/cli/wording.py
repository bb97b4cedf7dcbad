"""Phrases that describe a run: its state, cost, age and next step."""

from datetime import UTC, datetime

from retinue.core.runs.run import AGENT, CONTEST, PANE, PLAN, TASK, Reason, Run, State, short
from retinue.core.runs.usage import Usage
from retinue.core.wording import counted, money

_NOT_CONTINUABLE = (
    Reason.CONTEXT_OVERFLOW,
    Reason.CALL_FAILED,
    Reason.PROVIDER_AUTH,
    Reason.PROVIDER_OUTDATED,
    Reason.PROVIDER_ERROR,
    Reason.POLICY_BREACH,
    Reason.DECLINED,
    Reason.MEMBER_GONE,
)


def status(state: State, reason: Reason | None) -> str:
    return f"{state}: {reason}" if reason and state in (State.WAITING, State.FAILED) else state


def usage_summary(usage: Usage) -> str:
    if usage.tokens is None and not usage.turns and not usage.tool_calls:
        return f"usage unknown, {usage.seconds:.1f} s" if usage.seconds else "usage unknown"
    tokens = "tokens unknown" if usage.tokens is None else counted(usage.tokens, "token")
    if usage.cached_tokens:
        tokens += f" ({usage.cached_tokens:,} cached)"
    cost = "cost unknown" if usage.cost is None else money(usage.cost)
    parts = [counted(usage.turns, "turn"), counted(usage.tool_calls, "tool call"), tokens, cost]
    return ", ".join([*parts, f"{usage.seconds:.1f} s"])


def age(moment: datetime) -> str:
    seconds = max(0, (datetime.now(UTC) - moment).total_seconds())
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{int(seconds // size)}{unit} ago"
    return f"{int(seconds)}s ago"


def next_step(run: Run) -> str | None:
    name = short(run.id)
    match run.reason:
        case Reason.INTERRUPTED if run.kind == PANE:
            return f"It can still be answered. `retinue resume {name}` reminds {run.agent} of it."
        case Reason.APPROVAL:
            name = short(run.approval or run.id)
            return f"See it with `retinue approvals`, then `retinue approve {name}` or `retinue deny {name}`."
        case Reason.INPUT | Reason.BLOCKED:
            return f"Reply with `retinue answer {name} TEXT`."
        case None if run.queued and run.state is State.QUEUED:
            return f"It waits for a `retinue worker`. Follow it with `retinue watch {name}`."
        case Reason.RECONCILIATION:
            return f"Check, then run `retinue reconcile {name} --happened` or `--did-not-happen`."
        case Reason.INTERRUPTED:
            return f"Resume it with `retinue resume {name}`."
        case None:
            return f"Follow it with `retinue watch {name}`."
    if run.kind in (TASK, PLAN, CONTEST):  # Its report says.
        return None
    if run.parent and run.worktree and run.state is State.COMPLETED:
        return f"Its work is part of `retinue show {short(run.parent)}`."
    if run.is_remote and run.state is State.COMPLETED:
        return f"Take its work with `retinue show {name} --patch | git apply --3way`." if run.host else None
    if run.worktree and run.state is State.COMPLETED:
        landing = f", and `retinue land {name}` checks and lands it" if run.kind == AGENT else ""
        return f"`retinue show {name}` has what is on {run.worktree.branch}{landing}."
    if run.kind in (AGENT, PANE) and run.state is State.FAILED and run.reason not in _NOT_CONTINUABLE:
        return f"To go on from here: `retinue ask {run.agent} PROMPT --continue {name}`."
    return None
