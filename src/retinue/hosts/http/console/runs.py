"""The pages of runs."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from retinue.core.runs import events
from retinue.core.runs.run import Run
from retinue.hosts.cli.display.timeline import Timeline
from retinue.hosts.http import limits
from retinue.hosts.http.console.chart import chart_of
from retinue.hosts.http.console.inbox import pending_item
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
    full_text: str
    """The event's whole text, if the line shows only its start."""


@routes.get(f"{PREFIX}/runs")
def runs(ctx: RequestContext, workspace: str | None = None, before: str | None = None) -> Page:
    found, following = ctx.holder.page_of_runs(workspace, limits.PAGE_ITEMS, before, roots=True)
    return Page("runs", {"page": {"runs": found, "next": following}, "workspace": workspace})


@routes.get(f"{PREFIX}/runs/{{run}}")
def run_page(ctx: RequestContext, run: str, until: int | None = None) -> Page:
    found, app = ctx.holder.run(run), ctx.app
    history = list(queries.events(app, found.id))
    steps = [step for step in _steps(found, history) if until is None or step.seq < until]
    report = queries.latest_report(app, found)
    diffs = diffs_of(app, found, limits.SHOWN_DIFFS + 1)
    context = {
        "run": found,
        "prompt": next(
            (each.fact.prompt for each in history if isinstance(each.fact, events.RunCreated)), ""
        ),
        "item": pending_item(ctx, found),
        "tree": queries.tree(app, queries.get_run(app, found.root)),
        "steps": steps[-limits.SHOWN_EVENTS :],
        "has_earlier": len(steps) > limits.SHOWN_EVENTS,
        "chart": chart_of(history),
        "diffs": diffs[: limits.SHOWN_DIFFS],
        "has_more_diffs": len(diffs) > limits.SHOWN_DIFFS,
        "report": report.text if report else None,
    }
    return Page("run", context)


def _steps(run: Run, history: Sequence[events.Event]) -> Iterable[Step]:
    timeline = Timeline()
    for event in history:
        if line := timeline.describe(event.fact):
            seconds = max(0.0, (event.at - run.created).total_seconds())
            full_text = _full_text(event.fact)
            yield Step(event.seq, seconds, *line, "" if full_text.strip() in line.text else full_text)


def _full_text(fact: events.Fact) -> str:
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
