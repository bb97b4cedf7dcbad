"""The tools that park a run until a person answers."""

from typing import Any, NoReturn

from retinue.core.effects import QUESTIONS, Effect
from retinue.core.runs import Reason, Stop
from retinue.core.tools import Action, ToolContext
from retinue.tools import limits
from retinue.tools.definition import built_in, string

_TEXT = {"minLength": 1, "maxLength": limits.QUESTION_CHARACTERS}


@built_in(
    "ask_user",
    "Ask the user what the repository cannot tell you. You stop until they answer, maybe for hours.",
    required=("question",),
    question=string("The whole question, with the choices if there are any.", **_TEXT),
)
def ask_user(arguments: dict[str, Any], context: ToolContext) -> Action:
    return _parking("ask_user", arguments["question"])


@built_in(
    "blocked",
    "Say that you cannot go on until the user has done something. You stop until they answer.",
    required=("reason",),
    reason=string("What is in the way, and what they need to do.", **_TEXT),
)
def blocked(arguments: dict[str, Any], context: ToolContext) -> Action:
    return _parking("blocked", arguments["reason"])


def _parking(tool: str, text: str) -> Action:
    """The call stays open, and the answer becomes its result."""

    async def perform() -> NoReturn:
        raise Stop(Reason(QUESTIONS[tool]), text)

    return Action(Effect(tool, text, ()), perform)
