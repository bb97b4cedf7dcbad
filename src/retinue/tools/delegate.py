"""The `delegate` tool."""

from collections.abc import Sequence
from typing import Any

from retinue.core.effects import DELEGATE
from retinue.core.tools import Action, Tool, ToolContext
from retinue.tools.definition import built_in, string


def delegate_to(agents: Sequence[str]) -> Tool:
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
