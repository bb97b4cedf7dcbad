"""Checking the JSON Schema of a typed answer, before anything starts."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jsonschema_rs

from retinue.config.source import retyping_hint
from retinue.core.errors import UsageError
from retinue.core.limits import ANSWER_SCHEMA_BYTES, SETTINGS_FILE_BYTES
from retinue.tools.mcp.schemas import require_bounded

_ERROR_CHARACTERS = 300
_SHAPING_KEYWORDS = frozenset(
    {"type", "properties", "required", "items", "enum", "const", "$ref", "allOf", "anyOf", "oneOf"}
)


def read_schema(path: Path) -> dict[str, Any]:
    """Return the schema in a file, or raise a `UsageError` that names the file and the cause."""
    try:
        with path.open("rb") as file:
            content = file.read(SETTINGS_FILE_BYTES + 1)
        if len(content) > SETTINGS_FILE_BYTES:
            raise _refusal(f"{path} is larger than {SETTINGS_FILE_BYTES:,} bytes.")
        schema: dict[str, Any] = json.loads(content, object_pairs_hook=_without_repeated_keys)
    except OSError as error:
        raise _refusal(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise _refusal(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
    except json.JSONDecodeError as error:
        message = f"{path}:{error.lineno}: this is not JSON ({error.msg})."
        raise _refusal(message, retyping_hint(error.doc)) from None
    except (ValueError, RecursionError) as error:
        raise _refusal(f"{path} cannot be read as JSON: {error}.") from None
    schema_text(schema, str(path))
    return schema


def schema_text(schema: object, name: str = "The schema") -> str:
    """Return a schema as compact JSON, or raise a `UsageError` if answers cannot be checked against it."""
    if not isinstance(schema, Mapping):
        raise _refusal(f"{name} is not a JSON Schema, since it is not an object.")
    if schema and not schema.keys() & _SHAPING_KEYWORDS:
        # Unknown keywords are ignored, so a sample of the data would accept every answer.
        raise _refusal(f"{name} does not say what an answer must be.", "Give the JSON Schema a `type`.")
    try:
        text = json.dumps(dict(schema), ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        size = len(text.encode())
    except (TypeError, ValueError, RecursionError) as error:
        raise _refusal(f"{name} holds something that is not JSON: {error}.") from None
    if size > ANSWER_SCHEMA_BYTES:
        raise _refusal(f"{name} is larger than {ANSWER_SCHEMA_BYTES:,} bytes, without its spaces.")
    plain = json.loads(text)
    try:
        require_bounded(plain)
    except ValueError as error:
        raise _refusal(f"{name} {error}.") from None
    try:
        jsonschema_rs.validator_for(plain, validate_formats=True, offline=True)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        why = str(error).partition("\n")[0][-_ERROR_CHARACTERS:]
        place = "/".join(map(str, getattr(error, "instance_path", ())))
        raise _refusal(f"{name} is not a valid JSON Schema, at #/{place}: {why}.") from None
    return text


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"one object has the key {key!r} twice")
        found[key] = value
    return found


def _refusal(message: str, hint: str | None = None) -> UsageError:
    return UsageError("bad_schema", message, hint)
