"""The candidates of a contest, side by side."""

from msgspec import Struct
from msgspec.structs import replace

from retinue.core.errors import UsageError
from retinue.core.runs.run import CONTEST, Run, short
from retinue.core.runs.usage import cost_text
from retinue.services.context.app import AppContext
from retinue.services.tasks import records
from retinue.services.tasks.branch import commits_of
from retinue.services.tasks.groups.children import name_of
from retinue.services.tasks.rendering import aligned, check_text, diff_text
from retinue.services.tasks.report import ContestReport, TaskReport


class Candidate(Struct, frozen=True, kw_only=True):
    run: str
    is_winner: bool
    seconds: float
    report: TaskReport
    files: dict[str, str]
    """The lines that it adds to and removes from each file."""
    patch: str


def candidates_of(app: AppContext, run: Run) -> list[Candidate]:
    """Return the candidates of a contest, or of the one that a run took part in."""
    first = app.reader.run(run.conversation)
    contest = app.reader.run(first.parent) if first.parent and run.kind != CONTEST else run
    if contest.kind != CONTEST:
        hint = "Start several with `retinue task A,B PROMPT`, or with --best-of."
        raise UsageError("bad_usage", f"Run {short(run.id)} has no candidates.", hint)
    winner = (records.report_as(app, contest, ContestReport) or ContestReport()).winner
    commits, found = commits_of(app, contest), []
    for child in app.reader.children(contest.id):
        if name_of(child).isdigit():
            report = records.report_of(app, records.latest_of(app, child))
            sides = (report.base, report.commit) if report.commit and commits.resolve(report.commit) else None
            lines = commits.line_counts(*sides) if sides else {}
            found.append(
                Candidate(
                    run=child.id,
                    is_winner=child.id == winner,
                    seconds=round(child.usage.seconds, 1),
                    report=replace(report, cost=child.usage.cost, cost_text=cost_text(child.usage)),
                    files={path: f"+{added} -{removed}" for path, (added, removed) in lines.items()},
                    patch=app.secrets.hide(commits.patch(*sides)) if sides else "",
                )
            )
    return found


def comparison_table(candidates: list[Candidate]) -> list[str]:
    """Return a table with a column for each candidate."""
    columns = [_facts(each) for each in candidates]
    labels = list(dict.fromkeys(label for column in columns for label in column))
    rows = [[label, *(column.get(label, "") for column in columns)] for label in labels]
    paths = sorted({path for each in candidates for path in each.files})
    return aligned([*rows, *([path, *(each.files.get(path, "") for each in candidates)] for path in paths)])


def _facts(candidate: Candidate) -> dict[str, str]:
    report = candidate.report
    return {
        "run": short(candidate.run) + (" (winner)" if candidate.is_winner else ""),
        "agent": report.author,
        "result": report.status,
        "checks": ", ".join(map(check_text, report.checks)),
        "flags": str(len(report.flags)),
        "review": report.review.verdict if report.review else "none",
        "attempts": str(report.attempts),
        "cost": report.cost_text,
        "time": f"{candidate.seconds:.1f} s",
        "change": diff_text(report.diff_size),
    }
