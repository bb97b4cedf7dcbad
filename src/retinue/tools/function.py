"""A Python function as a tool."""

import asyncio
import contextvars
import functools
import inspect
import re
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from pathlib import PurePath
from typing import Annotated, Any, Generic, ParamSpec, TypeVar, get_args, get_origin, overload

import msgspec

from retinue.core.digests import digest_of
from retinue.core.errors import UsageError, suggest
from retinue.core.permissions.effects import Capability, Effect
from retinue.core.ports.tools import Action, Output, ToolContext, ToolError
from retinue.core.runs.transcript import ToolSpec
from retinue.tools import limits
from retinue.tools.text import printable

P = ParamSpec("P")
R = TypeVar("R")


class FunctionTool(Generic[P, R]):
    """A function that an agent can call, made by `tool`. Calling it still calls the function."""

    spec: ToolSpec
    """The name, description and JSON Schema that the model sees."""
    capabilities: tuple[Capability, ...]
    """What the policy must allow before each call."""

    def __init__(
        self,
        function: Callable[P, R],
        *,
        capabilities: Iterable[str],
        name: str | None = None,
        description: str | None = None,
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        name = name or str(getattr(function, "__name__", ""))
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
            raise UsageError(
                "bad_tool", f"{name!r} cannot name a tool.", "Pass `name=`: up to 64 letters, digits, _ or -."
            )
        self._function = function
        self._parameters = _Parameters(function, name)
        self.capabilities = _parse_capabilities(capabilities, name)
        documented = function.func if isinstance(function, functools.partial) else function
        self.spec = ToolSpec(name, description or inspect.getdoc(documented) or name, self._parameters.schema)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._function(*args, **kwargs)

    def plan(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        """Convert the model's arguments. Retinue calls this; the function runs only once it is allowed."""
        name, bound = self.spec.name, self._parameters.bind(arguments)
        call = functools.partial(self._function, *bound.args, **bound.kwargs)
        encoded = msgspec.json.encode(arguments, order="sorted")
        shown = encoded.decode()
        if len(shown) > limits.SUMMARY_CHARACTERS:  # the digest ties an approval to all of the arguments
            shown = f"{shown[: limits.SUMMARY_CHARACTERS]}… ({digest_of(arguments)[:32]})"

        async def perform() -> Output:
            try:
                result = call() if inspect.iscoroutinefunction(call) else await _in_thread(call, name)
                return Output(_as_text(await result if inspect.isawaitable(result) else result))
            except ToolError:
                raise
            except (Exception, SystemExit) as error:
                raise _failure(name, error) from error

        effect = Effect(name, f"{name} {shown}", self.capabilities)
        return Action(effect, perform, lambda: msgspec.json.format(encoded).decode())


@overload
def tool(
    function: Callable[P, R],
    *,
    capabilities: Iterable[str],
    name: str | None = None,
    description: str | None = None,
) -> FunctionTool[P, R]: ...


@overload
def tool(
    function: None = None,
    *,
    capabilities: Iterable[str],
    name: str | None = None,
    description: str | None = None,
) -> Callable[[Callable[P, R]], FunctionTool[P, R]]: ...


def tool(
    function: Callable[..., Any] | None = None,
    *,
    capabilities: Iterable[str],
    name: str | None = None,
    description: str | None = None,
) -> object:
    '''Turn a function, sync or async, into a tool. Call it with the function, or use it as a decorator.

        @tool(capabilities=["network"])
        def stock(sku: str, warehouse: Literal["east", "west"] = "east") -> int:
            """Count the units of a product that are in stock."""

    The model's arguments are checked against the type hints and converted to them: whatever msgspec
    supports, and paths. Describe one with `Annotated[str, "what it is"]`, or constrain it with
    `msgspec.Meta`. A string result goes back as it is and any other as JSON. An exception goes back
    as a failure that the model can recover from.

    A sync function runs in a daemon thread. Cancelling the run does not wait for it, nor stop it.

    Args:
        function: What to call.
        capabilities: What a call does, for the policy to allow, ask about or deny: any of `read`,
            `write`, `exec`, `network`, `external` and `delegate`. They are taken on trust. With none,
            or only `read`, an interrupted call is taken to have changed nothing.
        name: What the model calls it. By default, the function's name.
        description: What the model is told of it. By default, the docstring.

    Raises:
        UsageError: A capability, the name or a parameter cannot be used.
    '''
    make = functools.partial(FunctionTool, capabilities=capabilities, name=name, description=description)
    return make if function is None else make(function)


class _Parameters:
    """A function's parameters as a JSON Schema, and the conversion of arguments to their types."""

    def __init__(self, function: Callable[..., object], tool: str) -> None:
        try:
            self._signature = inspect.signature(function, eval_str=True)
            fields = [_field(parameter) for parameter in self._signature.parameters.values()]
            self._struct = msgspec.defstruct("_Arguments", fields, kw_only=True, forbid_unknown_fields=True)
            definitions = msgspec.json.schema(self._struct, schema_hook=path_schema)["$defs"]
        except (AttributeError, NameError, TypeError, ValueError) as error:
            raise UsageError(
                "bad_tool",
                f"The parameters of tool `{tool}` have no JSON Schema: {error}.",
                "Name each one, and hint it with a type that msgspec supports and the module can see.",
            ) from error
        self.schema: dict[str, Any] = definitions.pop("_Arguments")
        del self.schema["title"]
        if definitions:
            self.schema["$defs"] = definitions

    def bind(self, arguments: dict[str, Any]) -> inspect.BoundArguments:
        try:
            # Not strict, because JSON Schema counts 2.0 as an integer.
            converted = msgspec.convert(arguments, self._struct, strict=False, dec_hook=to_path)
        except msgspec.ValidationError as error:
            raise ToolError("bad_arguments", f"{error}.") from None
        bound = self._signature.bind_partial()
        bound.arguments.update(msgspec.structs.asdict(converted))
        return bound


def _field(parameter: inspect.Parameter) -> tuple[str, Any, Any]:
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        raise TypeError(f"`{parameter}` takes any number of arguments")
    hint: Any = Any if parameter.annotation is parameter.empty else parameter.annotation
    if get_origin(hint) is Annotated and isinstance(description := get_args(hint)[1], str):
        hint = Annotated[hint, msgspec.Meta(description=description)]
    default = parameter.default
    if default is parameter.empty:
        return parameter.name, hint, msgspec.NODEFAULT
    if default is None or isinstance(default, str | int | float):
        return parameter.name, hint, default
    return parameter.name, hint, msgspec.field(default_factory=lambda: default)


def path_schema(kind: type) -> dict[str, str]:
    if issubclass(kind, PurePath):
        return {"type": "string"}
    raise TypeError(f"{kind.__name__} has no JSON form")


def to_path(kind: type, value: object) -> object:
    return kind(value)


def _parse_capabilities(capabilities: Iterable[str], name: str) -> tuple[Capability, ...]:
    words = [capabilities] if isinstance(capabilities, str) else list(capabilities)
    known = [capability.value for capability in Capability]
    for word in words:
        if word not in known:
            raise UsageError(
                "bad_tool", f"Tool `{name}`: `{word}` is not a capability.", suggest(str(word), known)
            )
    return tuple(capability for capability in Capability if capability in words)


async def _in_thread(call: Callable[[], object], name: str) -> object:
    """Run a call in a daemon thread. With `asyncio.to_thread`, the loop and Python would wait at exit."""
    future: Future[object] = Future()

    def work() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call())
            except BaseException as error:
                future.set_exception(error if isinstance(error, ToolError) else _failure(name, error))

    threading.Thread(target=contextvars.copy_context().run, args=[work], name=name, daemon=True).start()
    return await asyncio.wrap_future(future)


def _failure(name: str, error: BaseException) -> ToolError:
    failure = ToolError("tool_failed", printable(f"{name} raised {type(error).__name__}: {error}"))
    failure.__cause__ = error
    return failure


def _as_text(result: object) -> str:
    """Return a result as text. One with no JSON form is shown by its repr, since the call did succeed."""
    if isinstance(result, str):
        return printable(result)
    try:
        return msgspec.json.encode(result, enc_hook=_encode_unknown).decode()
    except (TypeError, ValueError, RecursionError):
        return printable(repr(result))


def _encode_unknown(value: object) -> str:
    return str(value) if isinstance(value, PurePath) else repr(value)
