"""Reports as text."""

from collections.abc import Iterator, Sequence

from retinue.core.runs.run import Run, short
from retinue.core.wording import counted
from retinue.services.fixing.suspects import Flag
from retinue.services.tasks.report import (
    ContestReport,
    DiffSize,
    PlanReport,
    ReviewFinding,
    TaskCheck,
    TaskReport,
    TaskRow,
)
from retinue.system.terminal import visible, visible_line

_SHOWN_OUTPUT_LINES = 20
HEADINGS = ("TASK", "AGENT", "RUN", "STATUS", "TRIES", "CHANGE", "COST")


def task_text(report: TaskReport) -> str:
    lines = [visible_line(f"{report.result}: {report.subject}")]
    if isinstance(report, ContestReport):
        lines += ["", *table(report.candidates), ""]
    lines += [f"  {label:<9}{visible_line(text)}" for label, text in _facts(report)]
    for check in report.checks:
        if not check.passed:
            output = visible(check.output.replace("\r\n", "\n").strip()).split("\n")
            lines += ["", visible_line(f"  $ {check.command}")]
            lines += [f"  {line}".rstrip() for line in output[-_SHOWN_OUTPUT_LINES:]]
    return "\n".join([*lines, *_ending(report.notes, report.next)])


def plan_text(report: PlanReport) -> str:
    details = [f"{row.name}: {row.detail}" for row in report.tasks if row.detail]
    total = f"{report.done:,} of {counted(len(report.tasks), 'task')} done, cost {report.cost_text}."
    return "\n".join([*table(report.tasks), *_ending([*details, total], report.next)])


def table(rows: Sequence[TaskRow]) -> list[str]:
    return aligned([HEADINGS, *map(cells, rows)])


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    rows = [[visible_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def cells(row: TaskRow) -> tuple[str, ...]:
    figures = (str(row.attempts), diff_text(row.diff_size), row.cost_text) if row.attempts else ("", "", "")
    return row.name, _authors(row), short(row.run or ""), row.status, *figures


def diff_text(size: DiffSize) -> str:
    return f"{counted(size.files, 'file')}, +{size.added:,} -{size.removed:,}" if size.files else "none"


def check_text(check: TaskCheck) -> str:
    outcome = "passed" if check.passed else "failed" if check.ran else "could not run"
    return f"{check.name} {outcome}" + (", as it does on the base" if check.fails_on_base else "")


def flag_text(flag: Flag) -> str:
    return _placed(
        flag.path, flag.line, flag.kind.replace("_", " ") + (f": {flag.text}" if flag.text else "")
    )


def finding_text(finding: ReviewFinding) -> str:
    return _placed(finding.path, finding.line, finding.text)


def _authors(task: TaskReport | TaskRow) -> str:
    return f"{task.author}, then {task.fallback}" if task.fallback else task.author


def _placed(path: str, line: int | None, text: str) -> str:
    place = f"{path}:{line}" if line else path
    return f"{place}: {text}" if path else text


def _facts(report: TaskReport) -> Iterator[tuple[str, str]]:
    if isinstance(report, ContestReport) and report.winner:
        yield "winner", f"{short(report.winner)}. {report.choice}"
    yield "change", diff_text(report.diff_size) + (f", on {report.branch}" if report.diff_size.files else "")
    yield from (("check", check_text(check)) for check in report.checks)
    yield from (("flag", flag_text(flag)) for flag in report.flags)
    if review := report.review:
        verdict = "rejects it" if review.verdict == "reject" else "approves"
        accepted = ", and accepts the flags" if report.flags and review.accepts_flags else ""
        yield "review", f"{review.reviewer} {verdict}{accepted}. {review.summary}".strip()
        yield from (("finding", finding_text(finding)) for finding in review.findings)
    yield "attempts", f"{report.attempts}, by {_authors(report)}"
    yield "cost", report.cost_text
    if report.landed:
        yield "landed", f"on {report.target}, as {(report.commit or '')[:12]}"
    if report.pull_request:
        yield "opened", report.pull_request


def _ending(notes: Sequence[str], command: str | None) -> list[str]:
    lines = [*notes, *([f"Next: {command}"] if command else [])]
    return ["", *map(visible_line, lines), ""] if lines else [""]


def next_command(run: Run, report: TaskReport, awaited: str | None) -> str | None:
    """Return the command to run next. `awaited` is a task that must land before this one."""
    name = short(run.id)
    if report.landed or report.pull_request:
        return None
    if report.result == "verified":
        return f"retinue land {awaited} {name}" if awaited else f"retinue land {name}"
    if report.result == "flagged":
        return f"retinue land {name} --accept"
    if report.result == "unchecked" and report.diff_size != DiffSize():
        return f"retinue show {name}"
    queue = " --queue" if run.is_remote else ""
    return f"retinue task {report.author} PROMPT --continue {name}{queue}"
