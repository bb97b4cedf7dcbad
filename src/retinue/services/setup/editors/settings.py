"""A program's settings as data. Every edit is parsed again, and must mean exactly what was intended."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any, Literal

import msgspec

from retinue.core.errors import UsageError
from retinue.core.ports.registration import Dialect, Registration
from retinue.services.setup.editors.editing import InsertionContext, Keys, SettingsEditor, UneditableError
from retinue.services.setup.editors.json import JsonEditor

_FIX_HINT = "It was left as it is. Fix it and run setup again."


class SettingsFile(msgspec.Struct, frozen=True):
    path: Path
    format: Literal["json", "toml"]
    dialect: Dialect


class ParsedSettings:
    def __init__(self, registration: Registration | SettingsFile, content: bytes | None) -> None:
        """`content` is None if there is no file."""
        self._registration = registration
        self.content = content
        with self._reporting():
            text = _decode(content or b"")
            self._editor = _editor(registration, text)
            empty = content is not None and not text.removeprefix("\ufeff")
            if empty and registration.format == "json" and not registration.dialect.empty_file:
                raise UneditableError(1, "the program does not accept an empty file")

    def get(self, keys: Keys) -> Any:
        """Return the value at `keys`, or `msgspec.UNSET` if there is none."""
        found: Any = self._editor.data
        for depth, key in enumerate(keys):
            if not isinstance(found, dict):
                problem = f"`{'.'.join(keys[:depth])}` must hold keys and values."
                raise UsageError("bad_settings", f"{self.place(keys[:depth])}: {problem}", _FIX_HINT)
            if key not in found:
                return msgspec.UNSET
            found = found[key]
        return found

    def place(self, keys: Keys) -> str:
        """Return the `path:line` of the value at `keys`."""
        with self._reporting():
            return f"{self._registration.path}:{self._editor.line_of(keys)}"

    def add(self, keys: Keys, value: Any) -> tuple["ParsedSettings", InsertionContext]:
        with self._reporting():
            text, origin = self._editor.add(keys, value)
        return self._verified(text, keys, value), origin

    def replace(self, keys: Keys, value: Any) -> "ParsedSettings":
        with self._reporting():
            return self._verified(self._editor.replace(keys, value), keys, value)

    def remove(self, keys: Keys, origin: InsertionContext) -> "ParsedSettings":
        with self._reporting():
            return self._verified(self._editor.remove(keys, origin), keys, msgspec.UNSET)

    def items(self, keys: Keys) -> list[Any]:
        """Return the list at `keys`, or an empty one if there is none."""
        found = self.get(keys)
        if not isinstance(found, list | msgspec.UnsetType):
            raise UsageError(
                "bad_settings", f"{self.place(keys)}: `{'.'.join(keys)}` must be a list.", _FIX_HINT
            )
        return found or []

    def append(self, keys: Keys, item: Any) -> tuple["ParsedSettings", InsertionContext]:
        """Append an item to the list at `keys`. Only JSON is supported."""
        if self.get(keys) is msgspec.UNSET:
            edited, origin = self.add(keys, [item])
            return edited, InsertionContext(origin.made + 1, origin.padding)
        items = self.items(keys)
        with self._reporting():
            text, origin = self._editor.add((*keys, str(len(items))), item)
        return self._verified(text, keys, [*items, item]), origin

    def replace_within(self, keys: Keys, inner: Keys, value: Any) -> "ParsedSettings":
        """Replace the value at the key path `inner` within the list at `keys`."""
        expected = deepcopy(self.items(keys))
        container, last = _container(expected, inner)
        container[last] = value
        with self._reporting():
            return self._verified(self._editor.replace((*keys, *inner), value), keys, expected)

    def remove_within(self, keys: Keys, inner: Keys, origin: InsertionContext) -> "ParsedSettings":
        expected = deepcopy(self.items(keys))
        container, last = _container(expected, inner)
        del container[last]
        with self._reporting():
            text = self._editor.remove((*keys, *inner), origin)
        is_gone = not expected and ParsedSettings(self._registration, text.encode() or None).get(keys) != []
        return self._verified(text, keys, msgspec.UNSET if is_gone else expected)

    def _verified(self, text: str, keys: Keys, value: Any) -> "ParsedSettings":
        try:
            edited = ParsedSettings(self._registration, text.encode() or None)
            # Their reprs are compared because `nan` is not equal to itself.
            ours, theirs = (repr(_without(each._editor.data, keys)) for each in (self, edited))
            if edited.get(keys) == value and ours == theirs:
                return edited
        except UsageError:
            pass
        message = f"Cannot change `{'.'.join(keys)}` in {self._registration.path} as the file is laid out."
        raise UsageError("bad_settings", message, "It was left as it is. Make the change by hand.")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        path = self._registration.path
        try:
            yield
        except UneditableError as error:
            raise UsageError("bad_settings", f"{path}:{error.line}: {error.cause}.", _FIX_HINT) from error
        except (RecursionError, ValueError) as error:
            message = f"{path}: a value is too long or nested too deeply."
            raise UsageError("bad_settings", message, _FIX_HINT) from error


def _decode(content: bytes) -> str:
    try:
        text = content.decode()
    except UnicodeDecodeError as error:
        raise UneditableError(content.count(b"\n", 0, error.start) + 1, "this is not UTF-8 text") from error
    if "\0" in text:
        raise UneditableError(1, "this is not UTF-8 text")
    return text


def _editor(registration: Registration | SettingsFile, text: str) -> SettingsEditor:
    if registration.format == "json":
        return JsonEditor(text, registration.dialect)
    from retinue.services.setup.editors.toml import TomlEditor

    return TomlEditor(text)


def _container(data: Any, keys: Keys) -> tuple[Any, str | int]:
    key = int(keys[0]) if isinstance(data, list) else keys[0]
    return _container(data[key], keys[1:]) if keys[1:] else (data, key)


def _without(data: dict[str, Any], keys: Keys) -> list[tuple[str, Any]]:
    """Return everything in `data` but the value at `keys` and the tables that hold only it."""
    rest = sorted((key, value) for key, value in data.items() if key != keys[0])
    inner = _without(data[keys[0]], keys[1:]) if keys[1:] and keys[0] in data else []
    return [*rest, (keys[0], inner)] if inner else rest
