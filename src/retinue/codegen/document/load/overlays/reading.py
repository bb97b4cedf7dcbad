"""Reading an overlay's file into its actions."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

from retinue.codegen.document.issues import DocumentError, Issue
from retinue.codegen.document.load.decoding import decode
from retinue.codegen.document.load.text import as_text
from retinue.core.errors import suggest

_CHANGES = ("update", "copy", "remove")
_KEYS = ("target", "description", *_CHANGES)


class OverlayAction(NamedTuple):
    file: str
    content: bytes
    number: int
    fields: dict[str, Any]
    is_strict: bool
    """Whether merging values of different kinds is an error, as it is from version 1.1 on."""

    @property
    def at(self) -> str:
        return f"{self.file}#/actions/{self.number}"

    def error(self, problem: str) -> DocumentError:
        line = _line_of(self.content, self.number)
        return DocumentError(self.at, f"Line {line}: {problem}" if line else problem)


def read_actions(file: str, content: bytes, issues: list[Issue]) -> list[OverlayAction]:
    overlay = decode(content, f"{file}#", issues)
    if not isinstance(overlay, dict) or "overlay" not in overlay:
        raise DocumentError(f"{file}#", "This is not an overlay, which starts with `overlay: 1.1.0`.")
    version = re.fullmatch(r"1(?:\.([01])(?:\.\d+)?)?", str(overlay["overlay"]))
    if not version:
        raise DocumentError(f"{file}#/overlay", "This version is not supported. Retinue reads 1.0 and 1.1.")
    listed = overlay.get("actions")
    if not isinstance(listed, list) or not listed:
        raise DocumentError(f"{file}#/actions", "An overlay needs `actions`, a list of at least one.")
    actions = [
        OverlayAction(file, content, number, each, version[1] == "1") for number, each in enumerate(listed)
    ]
    for action in actions:
        if problem := _problem(action.fields):
            raise action.error(problem)
    return actions


def _problem(fields: object) -> str | None:
    if not isinstance(fields, dict):
        return "An action is an object with a `target`."
    for key in fields:
        if key not in _KEYS and not key.startswith("x-"):
            return f"An action has no `{key}`. {suggest(key, _KEYS)}"
    if not isinstance(fields.get("target"), str):
        return "An action needs a `target`, which is a JSONPath such as `$.info`."
    if not isinstance(fields.get("copy", ""), str):
        return "`copy` takes a JSONPath such as `$.components.schemas.Pet`."
    if not isinstance(fields.get("remove", False), bool):
        return "`remove` takes true or false, with no quotes."
    if fields.keys().isdisjoint(_CHANGES):
        return "An action needs `update`, `copy` or `remove`. Check its indentation."
    if "update" in fields and "copy" in fields and not fields.get("remove"):
        return "An action takes `update` or `copy`, not both. Make it two actions."
    return None


def _line_of(content: bytes, number: int) -> int | None:
    import yaml

    with suppress(yaml.YAMLError, LookupError):  # YAML refuses a few characters that JSON allows.
        top: Any = yaml.compose(as_text(content), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        actions = {str(key.value): value for key, value in top.value}["actions"]
        return int(actions.value[number].start_mark.line) + 1
    return None
