"""Reading YAML 1.2 as JSON data.

yaml_rs is several times faster than an event parser, and reads ordinary files correctly. Other files go to
the event parser, because yaml_rs expands aliases without regard to their size, forgets how a key was spelled,
and overflows the native stack on deep nesting.
"""

import math
import re
from typing import Any

import yaml_rs

from retinue.codegen.document.issues import Issue
from retinue.codegen.document.load.text import ODD_SPACES

_ANCHOR = re.compile(r"&([^\s,\[\]{}]+)")
_ALIAS = re.compile(r"\*([^\s,\[\]{}]+)")
_FAR_INDENTED = re.compile(r"\n[-?: \t]{250}")
_BEFORE_KEY = r"{0}(?<=[\n ]{0})[{0} ]*+(?:- )?[^\s:]++:\s"
# Numbers that only YAML 1.1 has (1_000, 0b1), keys that lose their spelling (007, +1), and huge integers
_ODD_NUMBER = re.compile(
    r"""[-+._0-9](?<![^\s\[{,].)
    (?: (?:(?<=[0-9])|(?=[-+._]*+[0-9])) (?:(?<=_)|[-+.0-9eE]*+_) [-+._0-9a-fA-FxXoO]*+ (?![^\s,\]}:])
      | 0?(?<=0)[xXoObB][-+_0-9a-fA-F]++ (?![^\s,\]}:])
      | (?:(?<=[+0])[0-9]++|(?<=-)0[0-9]*+) [ \t]*+:\s
      | [0-9]{999} )""",
    re.VERBOSE,
)


class _NeedsEventParserError(Exception):
    """Raised when yaml_rs may have read the file wrongly."""


def read_yaml(text: str, location: str, issues: list[Issue]) -> object:
    text = text if text.endswith("\n") else f"{text}\n"
    if _suits_fast_parser(text):
        try:
            root = yaml_rs.loads(text, parse_datetime=False)
            if isinstance(root, dict):  # A list may be several documents.
                _stringify_keys(root)
                return root
        except (ValueError, TypeError, _NeedsEventParserError):
            pass
    from retinue.codegen.document.load.yaml.events import compose

    return compose(text, location, issues)


def _suits_fast_parser(text: str) -> bool:
    anchors = set(_ANCHOR.findall(text))
    if anchors and not anchors.isdisjoint(_ALIAS.findall(text)):
        return False
    # YAML would take a key that is indented with such a space for a new one at the top.
    if any(space in text and re.search(_BEFORE_KEY.format(space), text) for space in ODD_SPACES):
        return False
    return not (_FAR_INDENTED.search(f"\n{text}") or _ODD_NUMBER.search(text))


def _stringify_keys(root: dict[Any, Any]) -> None:
    """Turn keys such as `200` into text, in place."""
    pending: list[Any] = [root]
    for node in pending:
        if type(node) is dict:
            for key in node:
                if type(key) is not str or key == "<<":
                    spelled = {str(each): value for each, value in node.items() if type(each) in (str, int)}
                    if len(spelled) < len(node) or "<<" in spelled:
                        raise _NeedsEventParserError
                    node.clear()
                    node.update(spelled)
                    break
            node = node.values()
        for value in node:
            kind = type(value)
            if kind is dict or kind is list:
                pending.append(value)
            elif kind is set or (kind is float and not math.isfinite(value)):
                raise _NeedsEventParserError
