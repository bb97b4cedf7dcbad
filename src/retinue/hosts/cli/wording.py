"""Phrases that describe a run: its state, cost, age and next step."""

from datetime import UTC, datetime

from retinue.core.runs.holds import Hold, HoldKind
from retinue.core.runs.run import AGENT, CONTEST, PANE, PLAN, TASK, Reason, Run, State, short
from retinue.core.runs.usage import Usage, cost_text
from retinue.core.wording import counted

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
_HELD_FOR = {
    HoldKind.QUOTA: "a quota",
    HoldKind.OVERLOAD: "an overloaded model",
    HoldKind.OUTAGE: "an outage",
    HoldKind.ACCOUNT: "a key, a login or credit",
    HoldKind.SETUP: "something that the worker lacks",
    HoldKind.DAILY_COST: "the daily cap",
    HoldKind.WORKER_COST: "the worker's cap",
}


def status(state: State, reason: Reason | None) -> str:
    return f"{state}: {reason}" if reason and state in (State.WAITING, State.FAILED) else state


def status_of(run: Run) -> str:
    """Return a run's state with what it is held for, or else its reason."""
    return f"{run.state}: {run.hold.kind}" if run.hold and not run.approval else status(run.state, run.reason)


def held(hold: Hold) -> str:
    if hold.needs_person or not hold.until:
        return f"held for {_HELD_FOR[hold.kind]}"
    if hold.until <= datetime.now(UTC):
        return f"due since {clock(hold.until)}, after {_HELD_FOR[hold.kind]}"
    return f"asleep until {clock(hold.until)}, for {_HELD_FOR[hold.kind]}"


def denials(count: int) -> str:
    return f"{counted(count, 'call')} denied" if count else ""


def run_summary(run: Run) -> str:
    """Return a run's state, with what it has used and was denied."""
    figures = filter(None, [usage_summary(run.usage), denials(run.denied_calls)])
    return f"{status_of(run)} ({', '.join(figures)})"


def usage_summary(usage: Usage) -> str:
    if usage.tokens is None and not usage.turns and not usage.tool_calls:
        return f"usage unknown, {usage.seconds:.1f} s" if usage.seconds else "usage unknown"
    tokens = "tokens unknown" if usage.tokens is None else counted(usage.tokens, "token")
    if usage.cached_tokens:
        tokens += f" ({usage.cached_tokens:,} cached)"
    if usage.estimated_tokens:
        tokens = f"~{tokens}"
    cost = cost_text(usage)
    cost = "cost unknown" if cost == "unknown" else cost
    parts = [counted(usage.turns, "turn"), counted(usage.tool_calls, "tool call"), tokens, cost]
    return ", ".join([*parts, f"{usage.seconds:.1f} s"])


def age(moment: datetime) -> str:
    seconds = max(0, (datetime.now(UTC) - moment).total_seconds())
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{int(seconds // size)}{unit} ago"
    return f"{int(seconds)}s ago"


def clock(moment: datetime) -> str:
    """Return a local time, with its day unless that is today."""
    local, today = moment.astimezone(), datetime.now().date()
    day = {-1: " yesterday", 0: "", 1: " tomorrow"}.get((local.date() - today).days, f" on {local.date()}")
    return f"{local:%H:%M}{day}"


def next_step(run: Run) -> str | None:
    name = short(run.id)
    if run.hold and not run.approval:
        then = "Once that is fixed" if run.hold.needs_person else "Then"
        if run.queued and run.state is State.QUEUED:
            return f"It is {held(run.hold)}. {then}, a `retinue worker` goes on with it."
        if not run.parent:
            return f"It is {held(run.hold)}. {then}, go on with `retinue resume {name}`."
        return f"It is {held(run.hold)}, and goes on with run {short(run.root)}."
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
