"""The flags and arguments that several commands share."""

import sys
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, TypeVar, cast

import click

from retinue.core.limits import PROMPT_BYTES
from retinue.core.permissions.effects import Capability
from retinue.core.permissions.rules import host_rule
from retinue.core.runs.budget import Budget
from retinue.hosts.cli.amounts import Amount

_Command = TypeVar("_Command", bound=Callable[..., object])
_COUNT = click.IntRange(min=1)
_AMOUNT = click.FloatRange(min=0, min_open=True)
allow_option = click.option(
    "--allow",
    multiple=True,
    metavar="CAPABILITY",
    help=f"Allow without asking one of: {', '.join(Capability)}. Repeatable. It never lifts a denial.",
)
api_option = click.option(
    "--api", "apis", multiple=True, metavar="NAME", help="Offer that [apis.NAME] as tools. Repeatable."
)
_RUN_OPTIONS = (
    click.option(
        "--model",
        metavar="M",
        help="KIND:MODEL, an alias from your config, or a provider's own name for one.",
    ),
    click.option(
        "--fallback",
        metavar="AGENT|MODEL",
        help="Go on with this one at a rate limit, an outage or a refused key.",
    ),
    allow_option,
    click.option(
        "--allow-host",
        multiple=True,
        metavar="HOST[:PORT]",
        help="Let the sandbox reach that host. `*` is a wildcard. Repeatable.",
    ),
    api_option,
    click.option("--unattended", is_flag=True, help="Deny what needs approval, instead of waiting."),
    click.option("--max-turns", type=_COUNT, metavar="N", help="Budget of model replies."),
    click.option("--max-tool-calls", type=_COUNT, metavar="N", help="Budget of tool calls."),
    click.option("--max-tokens", type=_COUNT, metavar="N", help="Budget of input and output tokens."),
    click.option("--max-cost", type=_AMOUNT, metavar="USD", help="Budget of money."),
    click.option("--max-seconds", type=_AMOUNT, metavar="N", help="Budget of working time."),
)
_SUBMISSION_OPTIONS = (
    click.option("--detach", is_flag=True, help="Run in the background, and print the run's id."),
    click.option("--queue", is_flag=True, help="Leave it for a `retinue worker`, and print the run's id."),
    click.option("--wait", type=Amount(min=0), metavar="SECONDS", help="Detach, and wait this long."),
    click.option(
        "--key", metavar="K", help="Asking again with this key gives the same run, unless it failed."
    ),
)
_TASK_OPTIONS = (
    click.option("--check", "checks", multiple=True, metavar="COMMAND", help="A further check. Repeatable."),
    click.option("--attempts", type=_COUNT, metavar="N", help="How often the agent is asked. Default: 3."),
    click.option("--review", metavar="AGENT", help="Have this agent review the work, without writing."),
    click.option(
        "--base", metavar="REF", help="Start from this commit or branch. A branch is the target too."
    ),
    click.option("--best-of", type=_COUNT, metavar="N", help="Have N candidates work at once."),
    click.option("--land", is_flag=True, help="Put verified work on the branch."),
)
worktree_option = click.option(
    "--worktree", is_flag=True, help="Work in a git worktree and branch of its own."
)


def run_options(command: _Command) -> _Command:
    """Add the flags that shape a run. The command gets each `--allow-host` as a rule in `allow`."""

    @wraps(command)
    def with_hosts(
        *arguments: object, allow: Sequence[str], allow_host: Sequence[str], **flags: object
    ) -> object:
        return command(*arguments, allow=(*allow, *map(host_rule, allow_host)), **flags)

    return _add_options(_RUN_OPTIONS, cast(_Command, with_hosts))


def submission_options(command: _Command) -> _Command:
    """Add the flags that say who executes the run, and whether the command waits for it."""
    return _add_options(_SUBMISSION_OPTIONS, command)


def task_options(command: _Command) -> _Command:
    """Add the flags that say how a task is judged, and where it starts and lands."""
    return _add_options(_TASK_OPTIONS, command)


def _add_options(options: Sequence[Callable[[_Command], _Command]], command: _Command) -> _Command:
    for option in reversed(options):
        command = option(command)
    return command


def pop_budget(flags: dict[str, Any]) -> Budget:
    """Remove the `--max-*` flags from `flags`, and return them as a budget."""
    return Budget(
        **{name.removeprefix("max_"): flags.pop(name) for name in list(flags) if name.startswith("max_")}
    )


def read_prompt(given: str) -> str:
    """Return the argument, or standard input if it is `-`."""
    if given != "-":
        return given
    # Undecodable and excess bytes are kept, so that the services refuse them.
    content = sys.stdin.buffer.read(PROMPT_BYTES + 4) if sys.stdin else b""
    return content.decode("utf-8-sig", errors="surrogateescape")
