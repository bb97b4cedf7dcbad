"""YAML 1.2's scalars, on top of a parser that was written for 1.1."""

import re

from retinue.codegen.document import limits
from retinue.codegen.document.load.text import TOO_LONG, well_formed

_WORDS: dict[str, object] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"""(?P<decimal>[-+]?[0-9]+) | (?P<prefixed>0o[0-7]+|0x[0-9a-fA-F]+)
    | (?P<fraction>[-+]?(?:\.[0-9]+|[0-9]++(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)
    | [-+]?\.(?:inf|Inf|INF) | \.(?:nan|NaN|NAN)""",
    re.VERBOSE,
)
_TOO_LARGE = 10**limits.INTEGER_DIGITS
# libyaml refuses these characters, or takes them for line breaks.
_UNSUPPORTED = re.compile("[\x01-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_ESCAPE = re.compile(r"\\\\|\\u(?=[dD][89a-fA-F][0-9a-fA-F]{2})")
_PRIVATE_USE = range(0xF0000, 0xFFFFE)


def plain_value(text: str) -> object:
    """Return the value of an unquoted scalar."""
    if text in _WORDS:
        return _WORDS[text]
    number = _NUMBER.fullmatch(text)
    if not number:
        return text
    if number.lastgroup in ("decimal", "prefixed"):
        base = 10 if number.lastgroup == "decimal" else 0
        if len(text.lstrip("+-")) > limits.INTEGER_DIGITS:
            raise ValueError(TOO_LONG)
        integer = int(text, base)
        if integer >= _TOO_LARGE:
            raise ValueError(TOO_LONG)
        return integer
    return float(text if number.lastgroup else text.replace(".", ""))


class MaskedText:
    """Text in which unused characters replace the characters and surrogate escapes that libyaml refuses."""

    def __init__(self, text: str) -> None:
        used = set(text)
        spare = (chr(code) for code in _PRIVATE_USE if chr(code) not in used)
        masks = dict(zip(["\\u", *filter(_UNSUPPORTED.match, sorted(used))], spare, strict=False))
        self._escape = masks.get("\\u", "\\u")
        self._originals = {ord(mask): original for original, mask in masks.items()}
        text = _ESCAPE.sub(lambda found: masks.get(found[0], found[0]), text)
        self.text = _UNSUPPORTED.sub(lambda found: masks.get(found[0], found[0]), text)

    def restore(self, scalar: str, *, has_escapes: bool) -> str:
        """Put the original characters back into a scalar that was parsed from the masked text."""
        if scalar.isascii():
            return scalar
        if has_escapes and self._escape in scalar:
            escapes = f"{re.escape(self._escape)}([0-9a-fA-F]{{4}})"
            scalar = well_formed(re.sub(escapes, lambda found: chr(int(found[1], 16)), scalar))
        return scalar.translate(self._originals)
