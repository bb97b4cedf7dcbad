"""A settings file's text, and errors that name its line and key."""

import os
import re
import tomllib
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec

from retinue.core.errors import UsageError, suggest
from retinue.core.limits import SETTINGS_FILE_BYTES
from retinue.core.permissions.rules import parse_rule

T = TypeVar("T")
Keys = Sequence[str]
# What a word processor or a web page puts in place of a space or a quotation mark
_TYPOGRAPHIC = re.compile(r"[\xa0\u2000-\u200b\u202f\u3000\ufeff\u201c-\u201e\u2018]|(?<!\w)\u2019")


class Source(msgspec.Struct, frozen=True):
    """The text of a settings file."""

    path: Path
    text: str

    @classmethod
    def read(cls, path: Path) -> "Source":
        """Read a file. One that does not exist reads as empty."""
        try:
            if not path.exists() and not path.is_symlink():
                return cls(path, "")
            if not path.is_file():
                raise UsageError("bad_settings", f"{path} is not a file, or is a link that leads nowhere.")
            if path.stat().st_size > SETTINGS_FILE_BYTES:
                raise UsageError("bad_settings", f"{path} is larger than {SETTINGS_FILE_BYTES:,} bytes.")
            text = path.read_text(encoding="utf-8-sig")
        except OSError as error:
            raise UsageError("bad_settings", f"Cannot read {path}: {error.strerror}.") from error
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise cls(path, "").error_at(line, "this is not UTF-8 text.", "Save it as UTF-8.") from error
        if "\0" in text:
            raise cls(path, text).error_at(1, "this is binary or UTF-16.", "Save it as UTF-8.")
        return cls(path, text)

    def toml(self, shape: type[T]) -> T:
        """Parse the text as TOML and convert it to `shape`."""
        try:
            return self.convert(tomllib.loads(self.text), shape)
        except tomllib.TOMLDecodeError as error:
            cause, _, location = str(error).rpartition(" (at ")
            found = re.match(r"line (\d+)", location)
            line = int(found[1]) if found else len(self.text.splitlines())
            written = "".join(self.text.split("\n")[line - 1 : line])
            hint = retyping_hint(written) or "It must be valid TOML."
            raise self.error_at(line, f"`{written.partition('=')[0].strip()}`: {cause}.", hint) from error
        except (RecursionError, ValueError) as error:
            raise self.error_at(1, "a value is too long or nested too deeply.") from error

    def convert(self, data: object, shape: type[T]) -> T:
        try:
            return msgspec.convert(data, shape)
        except msgspec.ValidationError as error:
            raise self._first_error(
                data, shape, [], error, getattr(shape, "__struct_fields__", ())
            ) from error

    def check_rules(self, keys: Keys, rules: Sequence[str]) -> None:
        """Refuse a malformed policy rule, or a deny rule with typographic quotes or spaces."""
        for rule in rules:
            try:
                parse_rule(rule)
            except ValueError as error:
                raise self.error(keys, f"`{rule}` is not a rule: {error}.", retyping_hint(rule)) from error
            if keys[-1] == "deny" and (hint := retyping_hint(rule)):
                raise self.error(keys, f"`{rule}` would not deny what it seems to.", hint)

    def error(self, keys: Keys, problem: str, hint: str | None = None) -> UsageError:
        """Return an error that names a key and its line."""
        position = 0
        for key in keys:
            as_key = re.compile(
                rf"^(?![ \t]*#)(?:.*?[\[.{{,])??[ \t]*[\"']?({re.escape(key)})[\"']?[ \t]*[=:.\]]", re.M
            )
            if found := as_key.search(self.text, self.text.rfind("\n", 0, position) + 1):
                position = found.start(1)
        line = self.text.count("\n", 0, position) + 1
        return self.error_at(line, f"`{'.'.join(keys)}`: {problem}" if keys else problem, hint)

    def error_at(self, line: int, problem: str, hint: str | None = None) -> UsageError:
        return UsageError("bad_settings", f"{self.path}:{line}: {problem}", hint)

    def _first_error(self, data: object, shape: Any, keys: Keys, error: Exception, top: Keys) -> UsageError:
        """Return an error for the first bad key, which msgspec does not name inside a table of tables."""
        options = [shape, *getattr(shape, "__args__", ())]
        fields = _field_types(data, options)
        if isinstance(data, dict) and fields is not None:
            for key, value in data.items():
                if key not in fields:
                    hint = retyping_hint(str(key)) or suggest(str(key), fields)
                    if key in top:
                        hint = f"It belongs at the top of the file, outside `{keys[0]}`."
                    return self.error([*keys, str(key)], "unknown key.", hint)
                try:
                    msgspec.convert(value, fields[key])
                except msgspec.ValidationError as inner:
                    return self._first_error(value, fields[key], [*keys, key], inner, top)
        choices = [str(choice) for option in options for choice in _choices(option)]
        if choices and str(data) not in choices:
            return self.error(keys, f"`{data}` is not a choice here.", suggest(str(data), choices))
        problem = (
            str(error).replace(" | null", "").replace("`object`", "`table`").replace("`array`", "`list`")
        )
        return self.error(keys, problem.partition(" - at `$")[0] + ".", _quoting_hint(problem))


def retyping_hint(text: str) -> str | None:
    """Return a hint if the text holds a typographic space or quotation mark."""
    if not (found := _TYPOGRAPHIC.search(text)):
        return None
    return f"It holds a {unicodedata.name(found[0]).lower()}: type a plain space or quotation mark there."


def misnamed(path: Path, *extensions: str) -> Path | None:
    """If `path` is missing, return a file with its name in another case or with another extension."""
    if os.path.lexists(path):
        return None
    stem, suffix = path.stem.casefold(), path.suffix.casefold()
    variants = {stem + extension for extension in (suffix, f"{suffix}.txt", suffix * 2, *extensions)}
    try:
        names = sorted(os.listdir(path.parent))
    except OSError:
        return None
    return next((path.with_name(name) for name in names if name.casefold().strip(". ") in variants), None)


def refuse_misnamed(path: Path, *extensions: str) -> None:
    """Raise an error if `path` is missing and a misnamed file stands in its place."""
    if found := misnamed(path, *extensions):
        hint = f"Rename it. If it is something else, put a {path.name} beside it."
        raise UsageError("bad_settings", f"{found} is not read: only {path.name} is.", hint)


def _quoting_hint(problem: str) -> str | None:
    if re.match(r"Expected `str`, got `(int|float|bool|date)`", problem):
        return "Put it in quotes."
    if re.match(r"Expected `(int|float|bool)`, got `str`", problem):
        return "Write it with no quotes, unit or separator."
    if problem.startswith("Expected `list`, got `str`"):
        return 'Write it as ["one", "another"].'
    return None


def _choices(shape: Any) -> Iterable[object]:
    is_literal = getattr(shape, "__origin__", None) is Literal
    choices: Iterable[object] = shape.__args__ if is_literal else getattr(shape, "_value2member_map_", ())
    return choices


def _field_types(data: object, options: Sequence[Any]) -> dict[Any, Any] | None:
    """Return the type of each key that a table may have, or None if no table is expected."""
    for option in options:
        if getattr(option, "__origin__", None) is dict and isinstance(data, dict):
            return dict.fromkeys(data, option.__args__[1])
        if hasattr(option, "__struct_fields__"):
            return {field.name: field.type for field in msgspec.structs.fields(option)}
    return None
