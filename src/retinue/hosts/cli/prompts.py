"""Asking the person at the terminal to approve a call or agree to a plan."""

import os

import click

from retinue.core.errors import UsageError
from retinue.core.permissions.approvals import Approval, Scope, Verdict
from retinue.core.runs.run import Reason, Stop
from retinue.system.terminal import is_interactive, read_answer, visible, visible_line

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def describe(approval: Approval, *, colour: bool) -> str:
    """Describe a call to approve. Its own text is indented, so that no line can pass for Retinue's."""
    effect = approval.effect
    colour = colour and not os.environ.get("NO_COLOR")
    colours = _DIFF_COLOURS if colour and effect.change else {}
    heading = f"Approval needed ({', '.join(effect.capabilities)}): {visible_line(effect.summary)}"
    lines = [click.style(heading, bold=True) if colour else heading]
    if effect.caution:
        lines.append(f"Caution: {visible_line(effect.caution)}")
    if effect.unconfined:
        lines.append(visible_line(effect.unconfined))
    for line in visible(approval.preview).splitlines():
        lines.append("  | " + (click.style(line, fg=colours[line[0]]) if line[:1] in colours else line))
    return "\n".join(lines)


async def ask_consent(approval: Approval) -> Verdict:
    scopes: dict[str, Scope] = {"y": "once", "yes": "once"}
    menu = ["  y            allow this call once"]
    if approval.rule:
        scopes |= {"c": "conversation", "a": "workspace"}
        rule = visible_line(approval.rule)
        menu += [f"  c            allow `{rule}` for this conversation"]
        menu += [f"  a            always allow `{rule}` in this workspace"]
    menu += [
        "  n [MESSAGE]  deny, and tell the model why",
        "  Ctrl-D decides later, and Ctrl-C cancels the run",
    ]
    click.echo("\n".join([describe(approval, colour=True), *menu]), err=True)
    while (answer := await read_answer(f"Allow? [{'y/c/a/n' if approval.rule else 'y/n'}] ")) is not None:
        word, _, message = answer.partition(" ")
        if word.lower().rstrip(",:") in ("n", "no"):
            return Verdict(approved=False, message=message.strip() or None)
        if answer.lower() in scopes:
            return Verdict(approved=True, scope=scopes[answer.lower()])
    raise Stop(Reason.APPROVAL)


def ask_yes_no(question: str) -> bool:
    import asyncio

    return (asyncio.run(read_answer(f"{question} [y/n] ")) or "").lower() in ("y", "yes")


def confirm_or_require(question: str, flag: str) -> bool:
    """Ask a yes-or-no question. With no terminal, raise an error that names the `flag` to pass."""
    if not is_interactive():
        raise UsageError("needs_consent", "There is no terminal to ask at.", f"Add {flag} to go ahead.")
    return ask_yes_no(question)
