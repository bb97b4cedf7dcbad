"""Running one of a repository's checks, and trimming its output to what matters."""

import re
from itertools import groupby

from msgspec import Struct

from retinue.config.repository import check_argv
from retinue.core.permissions.effects import Capability, Effect
from retinue.core.permissions.policy import Decision, Policy
from retinue.core.runs.transcript import ToolResult
from retinue.services.fixing.limits import CHECK_OUTPUT_CHARACTERS

_ERRORS_AFTER_RUNNING = (None, "exit_status", "timeout")
"""The errors, or lack of one, with which a command has run. Any other means that it did not."""
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# How pytest, unittest, TAP, Go, Cargo, Jest and Mocha report a test that passed
_PASSED = re.compile(
    r" PASSED( +\[ *\d+%\])?$|^(\S+ )?[.sx]+ +\[ *\d+%\]$| \.\.\. ok$"
    r"|^\s*(ok\s|[✓✔√] |PASS |--- PASS|=== RUN)"
)


class Check(Struct, frozen=True, kw_only=True):
    name: str
    command: str
    passed: bool
    ran: bool = True
    """Whether the command ran. If it was denied or could not start, `output` says so."""
    output: str = ""
    """The command's output, trimmed if it is long."""


def check_of(name: str, command: str, result: ToolResult) -> Check:
    output = result.text
    if result.error == "denied":
        output = (
            "It was denied. A check needs `exec`, which `--allow exec` gives unless the policy denies it."
        )
    return Check(
        name=name,
        command=command,
        passed=not result.error,
        ran=result.error in _ERRORS_AFTER_RUNNING,
        output=trim_output(output),
    )


def decision_on(command: str, policy: Policy) -> Decision:
    return policy.decide(Effect("exec", command, (Capability.EXEC,), argv=tuple(check_argv(command))))


def trim_output(output: str) -> str:
    """Shorten long output: drop passing tests and repeated lines, and then the middle.

    A compiler's first errors and a test runner's last lines matter most.
    """
    output = _COLOUR.sub("", output)
    if len(output) > CHECK_OUTPUT_CHARACTERS:
        lines = output.split("\n")
        kept = [line for line, _ in groupby(line for line in lines if not _PASSED.search(line[-300:]))]
        if dropped := len(lines) - len(kept):
            output = "\n".join([f"[{dropped:,} lines of passing tests and repeats are left out.]", *kept])
    if len(output) <= CHECK_OUTPUT_CHARACTERS:
        return output
    half = CHECK_OUTPUT_CHARACTERS // 2
    return f"{output[:half]}\n[{len(output) - 2 * half:,} characters are left out.]\n{output[-half:]}"
