"""Checks around plugins, so that a mistake in one fails only its own item, with a clear message."""

from collections.abc import Callable, Iterable
from functools import wraps
from types import FunctionType
from typing import Any

from msgspec.structs import force_setattr

from retinue.codegen.engine.projection import Generator, Projection

_TEXT_METHODS = ("identifier", "export_path", "render")
_CALLBACKS = ("on_model", "on_operation", "on_api")


def guard(generators: Iterable[Generator], is_plugin_file: Callable[[str], bool]) -> None:
    """Wrap the callbacks and projection methods that plugins define. Stock generators are left alone."""

    def is_from_plugin(function: object) -> bool:
        return isinstance(function, FunctionType) and is_plugin_file(function.__code__.co_filename)

    for generator in generators:
        for name in _CALLBACKS:
            callback = getattr(generator, name)
            if is_from_plugin(callback):
                force_setattr(generator, name, _guarded(callback, returns_text=False))
    classes: list[Any] = [Projection]
    for projection in classes:
        classes += [each for each in projection.__subclasses__() if each not in classes]
        for name in _TEXT_METHODS:
            method: Any = vars(projection).get(name)
            function = getattr(method, "__func__", method)
            if is_from_plugin(function):
                guarded = _guarded(function, returns_text=True)
                setattr(projection, name, guarded if method is function else type(method)(guarded))


def _guarded(function: Any, *, returns_text: bool) -> Callable[..., object]:
    code = function.__code__
    place = f"`{function.__qualname__}` at {code.co_filename}:{code.co_firstlineno}"

    @wraps(function)
    def guarded(*arguments: object, **named: object) -> object:
        try:
            result = function(*arguments, **named)
        except SystemExit as stop:
            error = ValueError(f"{place} called `exit({stop.code!r})`. Raise `NotSupported` to skip an item.")
            raise error.with_traceback(stop.__traceback__) from None
        if returns_text and not isinstance(result, str):
            kind = "None" if result is None else f"a value of type `{type(result).__name__}`"
            raise ValueError(f"{place} must return a string, and returned {kind}.")
        return result

    return guarded
