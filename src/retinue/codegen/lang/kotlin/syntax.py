"""Literals, identifiers and KDoc."""

import re
from collections.abc import Callable, Iterable
from functools import cache

from retinue.codegen.document.model.names import Name, fingerprint, pascal, snake, style_of
from retinue.codegen.document.model.schemas import Notes
from retinue.codegen.lang.text import indented, prose, quoted
from retinue.codegen.limits import NAME_CHARACTERS

INDENT = "    "
_LINE_CHARACTERS = 100
_KEYWORDS = frozenset(
    """as break class continue do else false for fun if in interface is null object package return super this
    throw true try typealias typeof val var when while""".split()  # noqa: SIM905
)
# A class of the same package would hide these.
_BUILT_IN_CLASSES = frozenset(
    """Any Array Boolean Byte ByteArray Char Companion Deprecated Double Enum Float Int JvmField List Long Map
    Nothing Number Set Short String Suppress Unit""".split()  # noqa: SIM905
)
# Windows reserves the names of devices, and `PetKt` is the class that holds the functions of Pet.kt.
_RESERVED_FILE_NAME = re.compile(r"(?i:con|prn|aux|nul|(?:com|lpt)[0-9])|.*Kt")
_TEMPLATE_OR_ESCAPE = re.compile(r"\\.|\$")
_ESCAPES = {"$": r"\$", r"\f": r"\u000c"}
_SIGNS = {"+": "plus", "-": "minus", "*": "star", "<": "less", ">": "greater", "=": "equal", "!": "not"}


def literal(text: str) -> str:
    """Return a string literal in which `$` starts no template."""
    code = quoted(text)
    if "$" not in code and "\\" not in code:
        return code
    return _TEMPLATE_OR_ESCAPE.sub(lambda found: _ESCAPES.get(found[0], found[0]), code)


def escaped(name: str) -> str:
    """Return an identifier, in backticks if it is a keyword or has unusual characters."""
    return f"`{name}`" if name in _KEYWORDS or not (name.isascii() or _is_plain(name)) else name


def prefixed(prefix: str, identifier: str) -> str:
    """Return an identifier with a prefix, which goes inside its backticks if it has any."""
    return escaped(prefix + identifier.strip("`"))


def _is_plain(name: str) -> bool:
    return all(char == "_" or char.isdecimal() or (char.isalpha() and char <= "\uffff") for char in name)


@cache
def class_name(name: Name, imported: frozenset[str] = frozenset()) -> str:
    """Return a valid class name, with `_` appended if it is built in, reserved or among `imported`.

    No name from the document ends in an underscore, so the suffix causes no new clash.
    """
    text = name.pascal
    if not (text.isascii() or _is_plain(text)):
        return escaped(text)
    is_taken = text in _BUILT_IN_CLASSES or text in imported or _RESERVED_FILE_NAME.fullmatch(text)
    return f"{text}_" if is_taken else text


def file_name(name: Name) -> str:
    """Return the name of a class's file, without the extension."""
    text = name.pascal
    return f"{text}_" if _RESERVED_FILE_NAME.fullmatch(text) else text


def member_names(texts: Iterable[str], reserved: Iterable[str] = ()) -> dict[str, str]:
    """Map each text to a distinct camelCase name, which has not been through `escaped` yet."""
    return _distinct_names(texts, reserved, _camel)


def constant_names(texts: Iterable[str], reserved: Iterable[str] = ()) -> dict[str, str]:
    """Map each text to a distinct UPPER_SNAKE_CASE name."""
    return {text: escaped(name) for text, name in _distinct_names(texts, reserved, _upper).items()}


def _distinct_names(
    texts: Iterable[str], reserved: Iterable[str], convert: Callable[[str], str]
) -> dict[str, str]:
    """Map each text to a distinct name. A text that is already a valid name keeps it, in any order."""
    names = {text: convert(text) for text in texts}
    taken = set(reserved)
    preferred = set(names.values())
    if len(preferred) == len(names) and taken.isdisjoint(preferred):
        return names
    for text in sorted(names, key=lambda text: (names[text] != text, text)):
        if names[text] in taken:
            alternative = convert(f"{names[text]} {style_of(text)}")
            is_taken = alternative in taken or alternative in preferred
            names[text] = f"{names[text]}_{fingerprint(text)}" if is_taken else alternative
        taken.add(names[text])
    return names


@cache
def _camel(text: str) -> str:
    first, *others = _words(text)
    return first + pascal(" ".join(["x", *others]))[1:]


@cache
def _upper(text: str) -> str:
    return "_".join(_words(text)).upper()


def _words(text: str) -> list[str]:
    plain = snake(text)[:NAME_CHARACTERS]
    signs = [_SIGNS[char] for char in (text[:1] if plain else text[:3]) if char in _SIGNS]
    words = [*signs, *filter(None, plain.split("_"))] or ["value" if text else "empty"]
    return ["value", *words] if words[0][0].isdecimal() else words


def kdoc(notes: Notes | None) -> str:
    """Return a KDoc comment with its final newline, or an empty string.

    Comments nest in Kotlin, so both `/*` and `*/` in the text are escaped.
    """
    lines = prose(notes) if notes else ()
    if not lines:
        return ""
    text = "\n".join(f" * {line}".rstrip() for line in lines).replace("/*", "/&#42;").replace("*/", "&#42;/")
    return f"/** {text[3:]} */\n" if len(lines) == 1 else f"/**\n{text}\n */\n"


def call(opening: str, arguments: Iterable[str]) -> str:
    """Return `opening(arguments)`, on one line if it is short, else with one argument per line."""
    items = list(arguments)
    line = f"{opening}({', '.join(items)})"
    if not items or (len(line) <= _LINE_CHARACTERS and "\n" not in line):
        return line
    lines = indented(",\n".join(items), INDENT)
    return f"{opening}(\n{lines},\n)"


def block(opening: str, parts: Iterable[str], between: str = "\n") -> str:
    """Return `opening { parts }`, leaving out the empty parts."""
    body = between.join(filter(None, parts))
    return f"{opening} {{\n{indented(body, INDENT)}\n}}".lstrip() if body else f"{opening} {{}}".lstrip()
