"""The slower YAML reader. It builds data from libyaml's events, so it knows each line and each size."""

import math
import re
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple

import msgspec
import yaml

from retinue.codegen.document import limits
from retinue.codegen.document.issues import DocumentError, Issue, child
from retinue.codegen.document.load.origins import Expanded
from retinue.codegen.document.load.text import (
    NOT_FINITE,
    ODD_SPACES,
    TOO_DEEP,
    UnreadableTextError,
    lookalike,
)
from retinue.codegen.document.load.yaml.scalars import MaskedText, plain_value
from retinue.core.limits import MIB

_VALUE_BYTES = 64  # The rough size of a value in memory, apart from its text.
_TYPED = tuple(f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null"))


class _Node(NamedTuple):
    value: Any
    size: int
    height: int = 0
    spelling: str | None = None
    merges: bool = False


@dataclass(slots=True)
class _Collection:
    """A mapping or sequence whose end is still to come."""

    value: Any
    anchor: str | None
    size: int = _VALUE_BYTES
    height: int = 0
    key: _Node | None = None
    inherited: set[str] = field(default_factory=set)


def compose(text: str, location: str, issues: list[Issue]) -> object:
    """Parse the text as one YAML document, enforcing the limits on nesting and on aliases."""
    masked = MaskedText(text)
    composer = _Composer(masked, location, issues)
    try:
        for event in yaml.parse(masked.text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            composer.feed(event)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text) from None
    except yaml.YAMLError as error:
        raise DocumentError(location, f"This is not valid YAML: {error}") from None
    if composer.root is None:
        raise DocumentError(location, "The file holds nothing but comments. Check that it is the right one.")
    if not composer.alias_bytes:
        return composer.root
    # Later steps tell nodes apart by identity, so each alias becomes a copy.
    root = msgspec.json.decode(msgspec.json.encode(composer.root))
    return Expanded(root) if isinstance(root, dict) else root


class _Composer:
    def __init__(self, masked: MaskedText, location: str, issues: list[Issue]) -> None:
        self.root: object = None
        self.alias_bytes = 0
        self._masked = masked
        self._location = location
        self._issues = issues
        self._open: list[_Collection] = []
        self._anchors: dict[str | None, _Node | None] = {}

    def feed(self, event: Any) -> None:
        if isinstance(event, yaml.ScalarEvent):
            self._add(self._scalar(event), event, event.anchor)
        elif isinstance(event, yaml.CollectionStartEvent):
            self._check_depth(1, event)
            self._anchors[event.anchor] = None
            self._open.append(
                _Collection({} if isinstance(event, yaml.MappingStartEvent) else [], event.anchor)
            )
        elif isinstance(event, yaml.CollectionEndEvent):
            ended = self._open.pop()
            self._add(_Node(ended.value, ended.size, ended.height + 1), event, ended.anchor)
        elif isinstance(event, yaml.AliasEvent):
            self._add(self._alias(event), event, None)
        elif isinstance(event, yaml.DocumentStartEvent):
            self._document_start = event

    def _scalar(self, event: Any) -> _Node:
        text = self._masked.restore(event.value, has_escapes=event.style == '"')
        plain = not event.style and event.tag is None
        try:
            value = plain_value(text) if plain or event.tag in _TYPED else text
        except ValueError as error:
            raise _error_at(event, str(error)) from None
        return _Node(value, _VALUE_BYTES + len(text), 0, text, plain and text == "<<")

    def _alias(self, event: Any) -> _Node:
        name = event.anchor
        if name not in self._anchors:
            raise _error_at(event, f"No anchor &{name} comes before this alias. If it is text, quote it.")
        node = self._anchors[name]
        if node is None:
            raise _error_at(
                event, f"The alias *{name} stands inside its own anchor. Use `$ref` for recursion."
            )
        self.alias_bytes += node.size
        if self.alias_bytes > limits.ALIAS_BYTES:
            raise _error_at(
                event, f"Aliases expand to more than {limits.ALIAS_BYTES // MIB} MiB. Use `$ref`."
            )
        self._check_depth(node.height, event)
        return node

    def _check_depth(self, height: int, event: Any) -> None:
        if len(self._open) + height > limits.NESTING_LEVELS:
            raise _error_at(event, TOO_DEEP)

    def _add(self, node: _Node, event: Any, anchor: str | None) -> None:
        if anchor:
            self._anchors[anchor] = node
        if not self._open:
            if node.value is not None and self.root is not None:
                raise _error_at(
                    self._document_start, "A second YAML document starts here. Keep one in a file."
                )
            if node.value is not None:
                self.root = node.value
            return
        parent = self._open[-1]
        parent.size += node.size
        parent.height = max(parent.height, node.height)
        if parent.key is None and isinstance(parent.value, dict):
            if node.spelling is None:
                raise _error_at(
                    event, "A key is a list or a mapping. If it is text, such as {{name}}, quote it."
                )
            if node.spelling.startswith(ODD_SPACES) and not getattr(event, "style", None):
                raise _error_at(event, lookalike(node.spelling[0]))
            parent.key = node
            return
        if isinstance(node.value, float) and not math.isfinite(node.value):
            self._warn(NOT_FINITE)
        elif parent.key is None:
            parent.value.append(node.value)
        elif parent.key.merges:
            self._merge(parent, node.value, event)
        else:
            key = parent.key.spelling or ""
            if key in parent.value and key not in parent.inherited:
                self._warn(f"The key {key!r} appears twice. The later one is used.")
            parent.inherited.discard(key)
            parent.value[key] = node.value
        parent.key = None

    def _merge(self, parent: _Collection, merged: object, event: Any) -> None:
        for source in merged if isinstance(merged, list) else [merged]:
            if not isinstance(source, dict):
                raise _error_at(event, "`<<` merges a mapping or a list of mappings. As a name, quote it.")
            new = {key: value for key, value in source.items() if key not in parent.value}
            parent.value.update(new)
            parent.inherited.update(new)

    def _warn(self, message: str) -> None:
        keys = ((each.key.spelling or "") if each.key else len(each.value) for each in self._open)
        self._issues.append(Issue("warning", reduce(child, keys, self._location), message))


def _error_at(event: Any, problem: str) -> UnreadableTextError:
    return UnreadableTextError(problem, event.start_mark.line + 1, event.start_mark.column + 1)


def _syntax_error(error: Any, text: str) -> UnreadableTextError:
    mark, start = error.problem_mark, error.context_mark
    if "nesting depth" in error.problem:  # Some builds of libyaml have the same limit.
        return UnreadableTextError(TOO_DEEP, mark.line + 1, mark.column + 1)
    problem = f"This is not valid YAML: {error.problem}"
    if start and start.line != mark.line:
        problem += f" ({error.context} from line {start.line + 1})"
    lines = text.split("\n", mark.line + 1)[: mark.line + 1]
    if re.search(r"^(<{7}|={7}|>{7})( |$)", text, re.MULTILINE):
        advice = "The file holds the marks of a merge conflict. Resolve it."
    elif re.match(r" *\t", lines[-1]):
        advice = "Indent with spaces, not tabs."
    elif "\xa0" in "".join(lines[max(mark.line - 1, 0) :]):
        advice = "A no-break space stands on this line or the one before. Replace it with a plain one."
    elif mark.line >= text.count("\n"):
        advice = "The file may have been cut off, or a quote or bracket is not closed."
    else:
        advice = "Check the indentation, and put quotes around text that holds punctuation."
    return UnreadableTextError(f"{problem}. {advice}", mark.line + 1, mark.column + 1)
