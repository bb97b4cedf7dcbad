"""Reading `--option GENERATOR.KEY=VALUE`."""

from collections.abc import Sequence
from typing import Any

from msgspec import DecodeError, json, msgpack

from retinue.core.errors import UsageError
from retinue.services.codegen.generation import merged


def parse_options(options: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Return the options by generator. A dotted key reaches into a table, and a key's last value wins."""
    tables: dict[str, Any] = {}
    for option in options:
        path, equals, text = option.partition("=")
        keys = path.strip().split(".")
        if not equals or len(keys) < 2 or not all(keys):
            hint = "For example: --option kotlin.package=com.example.shop"
            raise UsageError("bad_usage", f"`--option {option}` is not GENERATOR.KEY=VALUE.", hint)
        try:
            value = _value(text)
            for key in reversed(keys):
                value = {key: value}
            msgpack.encode(value)
            tables = merged(tables, value)
        except (OverflowError, UnicodeError, RecursionError) as error:
            message = f"`--option {path}` is too large, is nested too deeply, or is not UTF-8."
            raise UsageError("bad_usage", message) from error
    return tables


def _value(text: str) -> Any:
    try:
        return json.decode(text)
    except DecodeError:
        return text
