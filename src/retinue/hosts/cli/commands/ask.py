"""`retinue ask`."""

import sys
from pathlib import Path

import click

from retinue.core.budget import Budget
from retinue.core.effects import Capability
from retinue.core.errors import UsageError
from retinue.core.limits import PROMPT_BYTES
from retinue.core.runs import Run
from retinue.hosts.cli.foreground import carry_on, wait_for
from retinue.hosts.cli.output import emit, emit_json, json_option, tell
from retinue.services import executor
from retinue.services.admission import Request, admit
from retinue.services.callers import enclosing_run
from retinue.services.dispatch import submit
from retinue.services.execution import Work
from retinue.services.site import Site
from retinue.system.terminal import has_person

_COUNT = click.IntRange(min=1)
_AMOUNT = click.FloatRange(min=0, min_open=True)


@click.command()
@click.argument("agent")
@click.argument("prompt", required=False)
@click.option(
    "--model", metavar="M", help="KIND:MODEL, an alias from your config, or a provider's own name for one."
)
@click.option(
    "--allow",
    multiple=True,
    metavar="CAPABILITY",
    help=f"Do not ask about one of: {', '.join(Capability)}. Repeatable. It never lifts a denial.",
)
@click.option("--continue", "continues", metavar="RUN", help="Go on with that run's conversation.")
@click.option("--detach", is_flag=True, help="Run in the background, and print the run's id.")
@click.option("--wait", type=click.FloatRange(min=0), metavar="SECONDS", help="Detach, and wait this long.")
@click.option("--key", metavar="K", help="Asking again with this key gives the same run.")
@click.option("--unattended", is_flag=True, help="Deny what needs approval, instead of waiting.")
@click.option("--max-turns", type=_COUNT, metavar="N", help="Budget of model replies.")
@click.option("--max-tool-calls", type=_COUNT, metavar="N", help="Budget of tool calls.")
@click.option("--max-tokens", type=_COUNT, metavar="N", help="Budget of input and output tokens.")
@click.option("--max-cost", type=_AMOUNT, metavar="USD", help="Budget of money.")
@click.option("--max-seconds", type=_AMOUNT, metavar="N", help="Budget of working time.")
@json_option
def ask(
    agent: str,
    prompt: str | None,
    model: str | None,
    allow: tuple[str, ...],
    continues: str | None,
    detach: bool,
    wait: float | None,
    key: str | None,
    unattended: bool,
    max_turns: int | None,
    max_tool_calls: int | None,
    max_tokens: int | None,
    max_cost: float | None,
    max_seconds: float | None,
    as_json: bool,
) -> int:
    """Ask an agent to do something.

    A PROMPT of `-` is read from standard input. With none, a conversation opens on the terminal.

    \b
    Example:
      retinue ask coder "Mend the failing test" --allow write --max-cost 0.50
    """
    if prompt is None and (not has_person() or as_json or detach or key or wait is not None):
        hint = "Give one, or `-` for standard input. A conversation needs a terminal and no scripting flags."
        raise UsageError("bad_prompt", "There is no prompt.", hint)
    budget = Budget(
        turns=max_turns, tool_calls=max_tool_calls, tokens=max_tokens, cost=max_cost, seconds=max_seconds
    )
    with Site(Path()) as site:
        if enclosing := enclosing_run(site):
            from retinue.services.callback.client import Ask, ask_from_inside

            if allow or model or key:
                tell("Inside a run, --allow, --model and --key have no effect: this is a child of that run.")
            text, seconds = (
                _read_stdin() if prompt == "-" else prompt or "",
                0 if detach and wait is None else wait,
            )
            child = ask_from_inside(
                enclosing,
                Ask(agent=agent, prompt=text, continues=continues, budget=budget, wait_seconds=seconds),
            )
            return (
                _accepted(child, as_json)
                if detach and wait is None
                else carry_on(site, child, as_json=as_json)
            )
        earlier = site.find_run(continues) if continues is not None else None
        request = Request(
            agent=agent, model=model, allow=allow, budget=budget, unattended=unattended, continues=earlier
        )
        admission = admit(site, request)
        if prompt is None:
            from retinue.hosts.cli.conversation import converse

            return converse(site, admission, earlier)
        work = submit(site, admission, _read_stdin() if prompt == "-" else prompt, continues=earlier, key=key)
        if isinstance(work, Work) and not detach and wait is None:
            return carry_on(site, work, as_json=as_json)
        run = work if isinstance(work, Run) else executor.detach(site, work.claim)
        if wait is not None:
            return wait_for(site, run.id, seconds=wait, as_json=as_json)
        if not detach:
            return wait_for(site, run.id, as_json=as_json)
        return _accepted(run, as_json)


def _accepted(run: Run, as_json: bool) -> int:
    emit_json(run) if as_json else emit(run.id)
    return 0


def _read_stdin() -> str:
    # Undecodable bytes and a byte too many are kept, for `submit` to refuse.
    content = sys.stdin.buffer.read(PROMPT_BYTES + 4) if sys.stdin else b""
    return content.decode("utf-8-sig", errors="surrogateescape")
