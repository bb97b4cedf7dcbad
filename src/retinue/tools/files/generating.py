"""The `generate` and `trace` tools. The generator's host does their work."""

from typing import Any

from retinue.core.ports.tools import GENERATE, Action, ToolContext, ToolError
from retinue.tools.definition import boolean, built_in, integer, string


@built_in(
    GENERATE,
    "Generate code again from the API schemas that retinue.toml names. Call it after you change a schema.",
    api=string("The name of one API. By default, all."),
    check=boolean("Write nothing, and say which files are out of date."),
)
def generate(arguments: dict[str, Any], context: ToolContext) -> Action:
    assert context.codegen
    return context.codegen(context).generate(arguments.get("api", ""), check=arguments.get("check", False))


@built_in(
    "trace",
    "Say which place in an API schema generated code came from. Give `path` and `line`, or else `model`.",
    path=string("A generated file, relative to the workspace."),
    line=integer("A line of it. By default, the whole file."),
    model=string("A model's name or an operation's id in the schema, to list what was generated from it."),
)
def trace(arguments: dict[str, Any], context: ToolContext) -> Action:
    assert context.codegen
    path, model = arguments.get("path"), arguments.get("model")
    if path and not model:
        return context.codegen(context).trace_file(path, int(arguments.get("line", 0)))
    if model and not path:
        return context.codegen(context).trace_model(model)
    raise ToolError("bad_arguments", "Give either `path`, with a `line` if you like, or `model`.")
