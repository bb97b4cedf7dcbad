"""Shows a plan of setup, asks for confirmation once, and reports the result."""

import click

from retinue.core.errors import UsageError
from retinue.core.health import Finding
from retinue.hosts.cli.display.outcome import NOT_FINISHED
from retinue.hosts.cli.output import emit, emit_json, tell
from retinue.services.setup.plan import SetupPlan
from retinue.system.terminal import is_interactive, visible_line

yes_option = click.option("--yes", "-y", is_flag=True, help="Apply the plan without asking.")


def describe(plan: SetupPlan) -> list[str]:
    lines = []
    for summary, diff in plan.steps.items():
        changes = (line for line in diff.splitlines() if not line.startswith(("---", "+++", "@@")))
        lines += [summary, *(f"  | {line}" for line in changes)]
    return lines + [f"(skipped) {finding.message}" for finding in plan.findings]


def confirm(lines: list[str]) -> bool:
    tell("\n".join(["The plan:", *(f"  {line}" for line in lines)]))
    return is_interactive() and click.confirm("Go ahead?", err=True)


def conclude(plan: SetupPlan, *, is_done: bool, as_json: bool, **extra: object) -> int:
    """Report whether the plan was applied, and return the exit code."""
    if as_json:
        emit_json({"done": is_done, "steps": list(plan.steps), "findings": plan.findings, **extra})
    elif is_done:
        done = "\n".join(f"Done: {visible_line(step)}" for step in plan.steps)
        emit(done or "No provider's file was changed.")
        tell_findings(plan.findings)
    if is_done:
        return UsageError.exit_code if plan.has_failed else 0
    tell("Nothing was changed." + ("" if is_interactive() else " With no terminal to ask on, pass --yes."))
    return 1 if is_interactive() else NOT_FINISHED


def tell_findings(findings: list[Finding]) -> None:
    for finding in findings:
        tell(f"{finding.level}: {finding.message} {finding.hint or ''}".rstrip())
