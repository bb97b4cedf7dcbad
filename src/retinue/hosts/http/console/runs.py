"""The pages of runs."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from retinue.core.runs import events
from retinue.core.runs.run import Run
from retinue.hosts.cli.display.timeline import Timeline
from retinue.hosts.http import limits
from retinue.hosts.http.api.runs import RunPage
from retinue.hosts.http.console.chart import chart_of
from retinue.hosts.http.console.inbox import matter
from retinue.hosts.http.console.pages import PREFIX, Page
from retinue.hosts.http.context import RequestContext
from retinue.hosts.http.routing import Routes
from retinue.services.history import queries
from retinue.services.history.diffs import diffs_of

routes = Routes("console")


class Step(NamedTuple):
    seq: int
    seconds: float
    label: str
    text: str
    whole: str
    """Where the line is only its start."""


@routes.get(f"{PREFIX}/runs")
def runs(ctx: RequestContext, workspace: str | None = None, before: str | None = None) -> Page:
    page = RunPage(*ctx.holder.page_of_runs(workspace, limits.PAGE_ITEMS, before, roots=True))
    return Page("runs", {"page": page, "workspace": workspace})


@routes.get(f"{PREFIX}/runs/{{run}}")
def run_page(ctx: RequestContext, run: str, until: int | None = None) -> Page:
    found, app = ctx.holder.run(run), ctx.app
    record = list(queries.events(app, found.id))
    steps = [step for step in _steps(found, record) if until is None or step.seq < until]
    report = queries.latest_report(app, found)
    diffs = diffs_of(app, found, record, limits.SHOWN_DIFFS + 1)
    facts = {
        "run": found,
        "prompt": next((each.fact.prompt for each in record if isinstance(each.fact, events.RunCreated)), ""),
        "matter": matter(ctx, found),
        "tree": queries.tree(app, queries.get_run(app, found.root)),
        "steps": steps[-limits.SHOWN_EVENTS :],
        "has_earlier": len(steps) > limits.SHOWN_EVENTS,
        "chart": chart_of(record),
        "diffs": diffs[: limits.SHOWN_DIFFS],
        "has_more_diffs": len(diffs) > limits.SHOWN_DIFFS,
        "report": report.text if report else None,
    }
    return Page("run", facts)


def _steps(run: Run, record: Sequence[events.Event]) -> Iterable[Step]:
    timeline = Timeline()
    for event in record:
        if line := timeline.describe(event.fact):
            seconds, whole = max(0.0, (event.at - run.created).total_seconds()), _whole(event.fact)
            yield Step(event.seq, seconds, *line, "" if whole.strip() in line.text else whole)


def _whole(fact: events.Fact) -> str:
    match fact:
        case events.ModelReplied(reply):
            return "\n\n".join(
                filter(None, [reply.text, *(f"{one.name} {one.arguments}" for one in reply.calls)])
            )
        case events.CallFinished(result):
            return result.text
        case events.CallStarted(_, effect):
            return effect.summary
        case events.ApprovalRequested(approval):
            return approval.preview
        case events.SteerRequested(text) | events.ProviderFailed(message=text):
            return text
    return ""
