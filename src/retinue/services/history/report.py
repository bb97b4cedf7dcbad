"""The report on a period: what needs a person, what is ready, what failed or landed, and what it cost."""

import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any, get_args

import msgspec
from msgspec import Struct

from retinue.core.runs.holds import Hold
from retinue.core.runs.run import short
from retinue.core.runs.usage import Usage
from retinue.core.wording import abridged
from retinue.ledger import costs, history
from retinue.services.context.app import AppContext
from retinue.services.history.costs import CostRow, cost_report, root_names
from retinue.services.history.standings import Heading, WorkStanding, standings

HEADINGS: tuple[Heading, ...] = get_args(Heading)
_NAMED_FLAGS = 2


class ReportItem(Struct, frozen=True, kw_only=True):
    """One task or other run as it now stands, or several that share one cause."""

    status: str
    run: str
    """The id of its latest run, of the first of several, or of the plan whose tasks have not started."""
    runs: Sequence[str] = ()
    """The ids of all, if it stands for several."""
    names: Sequence[str] = ()
    """The names of a plan's tasks that it stands for."""
    title: str
    agent: str
    workspace: str
    """The workspace's root."""
    detail: str | None = None
    next: str | None = None
    """The command that a person would run next."""
    hold: Hold | None = None
    commit: str | None = None
    target: str | None = None
    usage: Usage = Usage()
    """Of all the runs of its conversation, whenever they ran."""
    denied_calls: int = 0

    @property
    def count(self) -> int:
        """How many tasks or runs it stands for."""
        return max(1, len(self.runs), len(self.names))


class PeriodReport(Struct, frozen=True, kw_only=True):
    since: datetime
    needs_you: list[ReportItem]
    ready: list[ReportItem]
    failed: list[ReportItem]
    under_way: list[ReportItem]
    landed: list[ReportItem]
    finished: list[ReportItem]
    counts: dict[Heading, int]
    """How many tasks and runs belong in each list."""
    denied_calls: int
    cost: CostRow


def report(
    app: AppContext, since: datetime, *, everywhere: bool = False, limit: int | None = None
) -> PeriodReport:
    """Report on this workspace, or on all. With `limit`, no list has more items than that."""
    since = costs.quarter_of(since)  # So that the cost is of exactly the same period.
    found = standings(app, since, everywhere=everywhere)
    sections: dict[Heading, dict[object, list[WorkStanding]]] = {each: defaultdict(list) for each in HEADINGS}
    counts = dict.fromkeys(HEADINGS, 0)
    for standing in found:
        sections[standing.heading][_cause(standing)].append(standing)
        counts[standing.heading] += len(standing.names) or 1
    groups = {name: sorted(each.values(), key=_rank)[:limit] for name, each in sections.items()}
    items = _Items(app, [group[0] for each in groups.values() for group in each if len(group) == 1])
    return PeriodReport(
        since=since,
        **{heading: [items.of(group) for group in groups[heading]] for heading in HEADINGS},
        counts=counts,
        denied_calls=history.denied_calls(app.reader, None if everywhere else app.workspace.id, since),
        cost=cost_report(app, (), since, everywhere=everywhere).total,
    )


def _cause(standing: WorkStanding) -> object:
    """Return what is the same for the standings that make one item."""
    if (progress := standing.progress) and (hold := progress.hold):
        return hold.kind, hold.scope or (progress.detail or "").partition(". ")[0], progress.command
    if standing.status == "queued" and standing.brief.queued:
        return standing.status
    return id(standing)


def _rank(group: Sequence[WorkStanding]) -> tuple[object, ...]:
    """Put first what must not be cut: whatever holds work up, and then the latest."""
    first = group[0]
    if first.heading == "ready":  # A task lands after those that it builds on.
        return (first.brief.position,)
    is_routine = first.heading in ("landed", "finished") and not first.brief.denied_calls
    return (
        first.status != "held",
        bool(first.brief.ended),
        is_routine,
        bool(first.names),
        -first.brief.position,
    )


class _Items:
    def __init__(self, app: AppContext, single: Sequence[WorkStanding]) -> None:
        self._app = app
        self._roots = root_names(app)
        self._totals = history.totals_of(app.reader, list({each.brief.conversation for each in single}))

    def of(self, group: Sequence[WorkStanding]) -> ReportItem:
        first, brief = group[0], group[0].brief
        fields: dict[str, Any] = {
            "status": str(first.status),
            "run": brief.id,
            "title": brief.title,
            "agent": brief.agent,
            "workspace": self._roots[brief.workspace],
            "detail": first.detail,
            "names": first.names,
        }
        if first.names:
            return ReportItem(**fields)
        if len(group) > 1:
            fields["runs"] = [each.brief.id for each in group]
        else:
            fields["usage"], fields["denied_calls"] = self._totals[brief.conversation]
        names = [name for each in group if (name := each.brief.name_in_plan)]
        fields |= {"names": names, "detail": brief.detail}
        if brief.task and brief.report:
            fields |= self._of_task(first, msgspec.json.decode(self._app.reader.artifact(brief.report)))
        if progress := first.progress:
            fields |= {"detail": progress.detail, "next": progress.command, "hold": progress.hold}
        elif first.heading == "failed":
            fields["next"] = f"retinue show {short(brief.id)}"
        return ReportItem(**fields)

    def _of_task(self, standing: WorkStanding, report: dict[str, Any]) -> dict[str, Any]:
        brief = standing.brief
        fields = {name: report[name] for name in ("commit", "target")}
        fields |= {"title": report["subject"], "agent": report["author"] or brief.agent}
        if standing.progress:
            return fields
        if standing.heading in ("landed", "finished"):
            return fields | {"detail": report["pull_request"]}
        if why := _evidence(standing.status, report):
            fields["detail"] = (
                why if standing.heading == "needs_you" else f"{brief.detail or ''} {why}".strip()
            )
        if standing.heading in ("ready", "needs_you"):
            name, command = short(brief.id), report["next"] or ""
            if standing.status == "verified" and not command.startswith("retinue land "):
                command = f"retinue land {name}"
            elif not command:  # It was stopped before it could say.
                command = f"retinue show {name}"
            is_here = brief.workspace == self._app.workspace.id
            root = shlex.quote(self._roots[brief.workspace])
            fields["next"] = command if is_here else f"cd {root} && {command}"
        return fields


def _evidence(status: str, report: dict[str, Any]) -> str:
    """Return what a task's report has to show for its status."""
    if status == "flagged":
        flags = [f"{flag['kind'].replace('_', ' ')} {flag['path']}" for flag in report["flags"]]
        return ", ".join(abridged(list(dict.fromkeys(flags)), _NAMED_FLAGS))
    if status == "rejected" and (review := report["review"]):
        said = review["summary"] or " ".join(finding["text"] for finding in review["findings"])
        return f"{review['reviewer']} says: {said}"
    if status == "failing":
        failed = (check for check in report["checks"] if not check["passed"])
        return "; ".join(f"{check['name']}: {_telling_line(check['output'])}" for check in failed)
    return ""


def _telling_line(output: str) -> str:
    """Return the first line of a check's output that names a failure, or else its last."""
    found = re.search(r"^(?:FAIL|ERROR\b|.*\berror[:\[ ]).*", output, re.MULTILINE)
    lines = [line for line in output.split("\n") if line.strip() and not line.startswith("[")]
    return found[0] if found else (lines or [output])[-1]
