"""How the model writes a call: the grammar that holds it to that form, and the reading of its output.

The form is the one that SmolLM2 was trained on, and is close to that of Hermes and Qwen.
"""

import json
import re
from collections.abc import Sequence
from typing import Any

from retinue.core.runs.transcript import ModelReply, ToolCall, ToolSpec

OPENING = "<tool_call>"
_CLOSING = "}]</tool_call>"
_CALL = re.compile(r'<tool_call>\[\{"name": ("(?:[^"\\]|\\.)*"), "arguments": (.*)', re.DOTALL)
# With free whitespace a small model can write blanks for ever. What cannot be enforced is left to the gate.
_STYLE = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": ", "lenient": True}


def write_call(name: str, arguments: str) -> str:
    return _lead(name) + arguments + _CLOSING


def grammar(tools: Sequence[ToolSpec], *, typed: bool = True) -> str:
    """Lark for one call of one of `tools`, or an answer. Unless `typed`, any object serves as arguments."""
    rules = [
        "start: " + " | ".join(["ANSWER", *(f"call{index}" for index in range(len(tools)))]),
        r"ANSWER: /[^<\s](?s:.*)/",
    ]
    for index, tool in enumerate(tools):
        schema = {**(_tightened(tool.parameters) if typed else {}), "type": "object", "x-guidance": _STYLE}
        rules += [
            f"call{index}: {json.dumps(_lead(tool.name))} arguments{index} {json.dumps(_CLOSING)}",
            f"arguments{index}: %json {json.dumps(schema)}",
        ]
    return "\n".join(rules)


def is_call(output: str) -> bool:
    """Under the grammar, the first character tells."""
    return output.startswith(OPENING[0])


def read_call(output: str) -> ModelReply:
    """A call that was cut short keeps what there is of its arguments, which is not JSON."""
    if not (call := _CALL.match(output)):
        return ModelReply(finish="length")
    name, rest = json.loads(call[1]), call[2]
    try:
        _, end = json.JSONDecoder().raw_decode(rest)
    except ValueError:
        return ModelReply(calls=(ToolCall("", name, rest),), finish="length")
    return ModelReply(calls=(ToolCall("", name, rest[:end]),))


def _lead(name: str) -> str:
    return f'{OPENING}[{{"name": {json.dumps(name)}, "arguments": '


def _tightened(schema: dict[str, Any]) -> dict[str, Any]:
    """Small models invent arguments, and absolute paths, wherever a schema lets them."""
    if "properties" not in schema:
        return schema
    arguments = {
        name: {"pattern": "^[^/]", **argument} if _is_relative_path(argument) else argument
        for name, argument in schema["properties"].items()
    }
    return {"additionalProperties": False, **schema, "properties": arguments}


def _is_relative_path(argument: Any) -> bool:
    return isinstance(argument, dict) and "relative to the workspace" in argument.get("description", "")
