"""A report for a terminal, and for a pull request."""

from retinue.services.sync.report import Report
from retinue.system.terminal import visible_line


def as_text(report: Report) -> str:
    lines = [f"{api.name}: {api.error or f'{len(api.files)} files changed'}" for api in report.apis]
    return "".join(f"{visible_line(line)}\n" for line in [*lines, f"Result: {report.result}"])


def as_markdown(report: Report) -> str:
    return "".join(f"    {line}\n" for line in as_text(report).splitlines())
