"""The format of the model's tool calls: the grammar that enforces it, and its parser.

The format is the one that SmolLM2 was trained on, and is close to that of Hermes and Qwen.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from retinue.core.runs.transcript import ModelReply, ToolCall, ToolSpec

OPENING = "<tool_call>"
_CLOSING = "</tool_call>"
_AFTER_ARGUMENTS = "}]"
# The library leaves the tags out of its output for some models that have tokens for them.
_CALL = re.compile(r'(?:<tool_call>)?\[\{"name": ("(?:[^"\\]|\\.)*"), "arguments": (.*)', re.DOTALL)
# With free whitespace a small model can write blanks for ever. What cannot be enforced is left to the gate.
_STYLE = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": ", "lenient": True}


def write_call(name: str, arguments: str) -> str:
    return OPENING + _before_arguments(name) + arguments + _AFTER_ARGUMENTS + _CLOSING


def grammar(tools: Sequence[ToolSpec], *, typed: bool = True, must_call: bool = False) -> str:
    """Return a Lark grammar for an answer or one tool call, without its `tag_rules`.

    Unless `typed`, any arguments are allowed.
    """
    answer = [] if must_call and tools else ["ANSWER"]
    rules = [
        "start: " + " | ".join([*answer, *(f"call{index}" for index in range(len(tools)))]),
        r"ANSWER: /[^<\s](?s:.*)/",
    ]
    for index, tool in enumerate(tools):
        schema = {**(_tightened(tool.parameters) if typed else {}), "type": "object", "x-guidance": _STYLE}
        before, after = json.dumps(_before_arguments(tool.name)), json.dumps(_AFTER_ARGUMENTS)
        rules += [
            f"call{index}: opening {before} arguments{index} {after} closing",
            f"arguments{index}: %json {json.dumps(schema)}",
        ]
    return "\n".join(rules)


def tag_rules(added_tokens: Mapping[str, int]) -> str:
    """Return the rules for a call's tags. Where a model has a token for one, text would not match it."""
    return "".join(
        f"\n{rule}: " + (f"<[{added_tokens[tag]}]>" if tag in added_tokens else json.dumps(tag))
        for rule, tag in (("opening", OPENING), ("closing", _CLOSING))
    )


def is_call(output: str) -> bool:
    """Return whether the output is a call. Under the grammar, no answer starts like a tag."""
    return output.startswith(OPENING[0]) or bool(_CALL.match(output))


def may_become_call(output: str) -> bool:
    return output.startswith((OPENING[0], "["))


def read_call(output: str) -> ModelReply:
    """Parse a call. A truncated one keeps its partial arguments, which are not valid JSON."""
    if not (call := _CALL.match(output)):
        return ModelReply(finish="length")
    name, rest = json.loads(call[1]), call[2]
    try:
        _, end = json.JSONDecoder().raw_decode(rest)
    except ValueError:
        return ModelReply(calls=(ToolCall("", name, rest),), finish="length")
    return ModelReply(calls=(ToolCall("", name, rest[:end]),))


def _before_arguments(name: str) -> str:
    return f'[{{"name": {json.dumps(name)}, "arguments": '


def _tightened(schema: dict[str, Any]) -> dict[str, Any]:
    """Forbid unknown arguments and absolute paths, which small models invent wherever a schema allows."""
    if "properties" not in schema:
        return schema
    arguments = {
        name: {"pattern": "^[^/]", **argument} if _is_relative_path(argument) else argument
        for name, argument in schema["properties"].items()
    }
    return {"additionalProperties": False, **schema, "properties": arguments}


def _is_relative_path(argument: Any) -> bool:
    return isinstance(argument, dict) and "relative to the workspace" in argument.get("description", "")
