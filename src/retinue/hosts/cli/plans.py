"""Showing one of setup's plans, asking once, and saying what came of it."""

import click

from retinue.core.errors import UsageError
from retinue.core.health import Finding
from retinue.hosts.cli.display.outcome import NOT_FINISHED
from retinue.hosts.cli.output import emit, emit_json, tell
from retinue.services.setup.survey import SetupPlan
from retinue.system.terminal import is_interactive, visible_line

yes_option = click.option("--yes", "-y", is_flag=True, help="Carry the plan out without asking.")


def describe(survey: SetupPlan) -> list[str]:
    lines = []
    for summary, diff in survey.steps.items():
        changes = (line for line in diff.splitlines() if not line.startswith(("---", "+++", "@@")))
        lines += [summary, *(f"  | {line}" for line in changes)]
    return lines + [f"(skipped) {finding.message}" for finding in survey.findings]


def confirm(plan: list[str]) -> bool:
    tell("\n".join(["The plan:", *(f"  {line}" for line in plan)]))
    return is_interactive() and click.confirm("Go ahead?", err=True)


def conclude(survey: SetupPlan, *, is_done: bool, as_json: bool, **more: object) -> int:
    """Returns the exit code."""
    if as_json:
        emit_json({"done": is_done, "steps": list(survey.steps), "findings": survey.findings, **more})
    elif is_done:
        emit(
            "\n".join(f"Done: {visible_line(step)}" for step in survey.steps)
            or "No provider's file was changed."
        )
        tell_findings(survey.findings)
    if is_done:
        return UsageError.exit_code if survey.has_failed else 0
    tell("Nothing was changed." + ("" if is_interactive() else " With no terminal to ask on, pass --yes."))
    return 1 if is_interactive() else NOT_FINISHED


def tell_findings(findings: list[Finding]) -> None:
    for finding in findings:
        tell(f"{finding.level}: {finding.message} {finding.hint or ''}".rstrip())
