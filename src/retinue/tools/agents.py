"""The tools with which a model asks other agents, or the user."""

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from retinue.core.permissions.effects import DELEGATE, QUESTIONS, Effect
from retinue.core.ports.tools import Action, Tool, ToolContext
from retinue.core.runs.run import Reason, Run, State, Stop, short
from retinue.core.runs.transcript import ToolSpec
from retinue.tools.definition import built_in, closed_spec, string
from retinue.tools.limits import DEFAULT_WAIT_SECONDS, LONGEST_WAIT_SECONDS, QUESTION_CHARACTERS

_RUN = string("The run's id.", minLength=1)
_QUESTION_LENGTH = {"minLength": 1, "maxLength": QUESTION_CHARACTERS}
_WAIT = {
    "type": "number",
    "description": f"How long to wait: {DEFAULT_WAIT_SECONDS} by default, at most {LONGEST_WAIT_SECONDS}."
    " With 0, return at once.",
    "minimum": 0,
    "maximum": LONGEST_WAIT_SECONDS,
}


def tool_spec(name: str, description: str, **parameters: dict[str, Any]) -> ToolSpec:
    """Return the spec of a tool whose arguments are all required, except `wait_seconds`."""
    return closed_spec(name, description, (key for key in parameters if key != "wait_seconds"), **parameters)


ASK_TOOLS: Mapping[str, ToolSpec] = {
    spec.name: spec
    for spec in (
        tool_spec("list_agents", "List the agents that you can ask in this workspace, and what each is for."),
        tool_spec(
            "ask",
            "Give an agent a task in this workspace, and get its answer."
            " If it takes longer than the wait, it goes on working and you get the run's id for `wait`.",
            agent=string("A name from `list_agents`.", minLength=1),
            prompt=string("The whole task. The agent sees nothing of your conversation.", minLength=1),
            wait_seconds=_WAIT,
        ),
        tool_spec(
            "continue",
            "Follow up a run that has ended. Its agent remembers the conversation, and answers in a new run.",
            run=_RUN,
            prompt=string("What to say next.", minLength=1),
            wait_seconds=_WAIT,
        ),
        tool_spec("wait", "Wait for a run, and get its answer or its state.", run=_RUN, wait_seconds=_WAIT),
        tool_spec("cancel", "Stop a run. What it has already changed stays changed.", run=_RUN),
    )
}
"""The specs of the tools with which another program asks agents, by name."""


def describe_run(run: Run) -> str:
    """Describe a run to a model: its answer or state, its id and what to do next."""
    if run.state is State.COMPLETED:
        return f"{run.output or ''}\n\n[Run {run.id} completed. {advice(run)}]"
    reason = f" ({run.reason})" if run.reason and run.state is not State.CANCELLED else ""
    heading = f"Run {run.id} {'' if run.state is State.FAILED else 'is '}{run.state}{reason}."
    partial = f"Its answer so far:\n{run.output}\n" if run.output else None
    return "\n".join(filter(None, [heading, run.detail, partial, advice(run)]))


def advice(run: Run) -> str:
    """Tell a model what it can do next about a run."""
    if run.state.active:
        return "It goes on in the background. Call `wait` for its answer, or `cancel` to stop it."
    if run.reason is Reason.CONTEXT_OVERFLOW:
        return "Its conversation is too long to continue. Start afresh with `ask`."
    if run.state.ended:
        return "To follow it up, call `continue`."
    return f"{next_step(run)} Call `wait` once they have, or `cancel` to give it up."


def next_step(run: Run) -> str:
    """Tell a model what the user must do for a waiting run."""
    name = short(run.approval or run.id)
    match run.reason:
        case Reason.APPROVAL:
            step = f"run `retinue approve {name}` or `retinue deny {name}` in their own terminal"
        case Reason.INPUT | Reason.BLOCKED:
            step = f"run `retinue answer {short(run.id)} TEXT`"
        case Reason.RECONCILIATION:
            step = f"check, and run `retinue reconcile {short(run.id)}` with --happened or --did-not-happen"
        case Reason.INTERRUPTED:
            step = f"run `retinue resume {short(run.id)}`"
        case _:
            step = f"look at `retinue show {short(run.id)}`"
    return f"Tell the user that a person must {step}."


def delegate_to(agents: Sequence[str]) -> Tool:
    """Return the `delegate` tool, limited to the given agents."""

    @built_in(
        DELEGATE,
        "Hand a task to another agent in this workspace, and get its answer. It spends from your budget.",
        required=("agent", "prompt"),
        agent=string("Whom to ask.", enum=list(agents)),
        prompt=string("The whole task. The agent sees nothing of your conversation."),
    )
    def delegate(arguments: dict[str, Any], context: ToolContext) -> Action:
        assert context.delegate
        return context.delegate(context.call, arguments["agent"], arguments["prompt"])

    return delegate


@built_in(
    "ask_user",
    "Ask the user what the repository cannot tell you. You stop until they answer, maybe for hours.",
    required=("question",),
    question=string("The whole question, with the choices if there are any.", **_QUESTION_LENGTH),
)
def ask_user(arguments: dict[str, Any], context: ToolContext) -> Action:
    return _wait_for_user("ask_user", arguments["question"])


@built_in(
    "blocked",
    "Say that you cannot go on until the user has done something. You stop until they answer.",
    required=("reason",),
    reason=string("What is in the way, and what they need to do.", **_QUESTION_LENGTH),
)
def blocked(arguments: dict[str, Any], context: ToolContext) -> Action:
    return _wait_for_user("blocked", arguments["reason"])


def _wait_for_user(tool: str, text: str) -> Action:
    """Return an action that suspends the run. The call stays open, and the answer becomes its result."""

    async def perform() -> NoReturn:
        raise Stop(Reason(QUESTIONS[tool]), text)

    return Action(Effect(tool, text, ()), perform)
