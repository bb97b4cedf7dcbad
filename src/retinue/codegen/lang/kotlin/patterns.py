"""Patterns for java.util.regex, with the meaning that they have in ECMA-262."""

from retinue.codegen.document.patterns import (
    Backreference,
    Branches,
    Char,
    Class,
    Group,
    Pattern,
    Property,
    Range,
    Repeat,
    Shorthand,
    Symbol,
    Token,
)

__all__ = ["for_java"]

_SPACE = r"\s\p{Z}\x{FEFF}"
_WORD_EDGE = r"(?<=\w)(?!\w)|(?<!\w)(?=\w)"
_SYMBOLS = {
    ".": r"[^\n\r\x{2028}\x{2029}]",
    "$": r"\z",
    r"\b": f"(?:{_WORD_EDGE})",
    r"\B": f"(?!{_WORD_EDGE})",
}


def for_java(pattern: Pattern) -> str:
    """Translate a pattern for Java.

    Raises `ValueError`, with the reason, if Java would read it differently or not at all.
    """
    return _branches(pattern.branches, in_lookbehind=False)


def _branches(branches: Branches, *, in_lookbehind: bool) -> str:
    return "|".join(
        "".join(_token(token, in_lookbehind=in_lookbehind) for token in tokens) for tokens in branches
    )


def _token(token: Token | Range, *, in_lookbehind: bool = False) -> str:
    match token:
        case Char(code):
            text = chr(code)
            if not (text.isascii() and text.isprintable()):
                return f"\\x{{{code:X}}}"
            return f"\\{text}" if text in "$&()*+-.?[\\]^{|}" else text
        case Range(first, last):
            return f"{_token(first)}-{_token(last)}"
        case Shorthand(letter):
            return {"s": f"[{_SPACE}]", "S": f"[^{_SPACE}]"}.get(letter, f"\\{letter}")
        case Property(name, negated):
            prefix = "Is" if len(name) > 2 else ""
            return f"\\{'P' if negated else 'p'}{{{prefix}{name.removeprefix('Script=')}}}"
        case Class(members, negated):
            if not members:
                return r"[\s\S]" if negated else r"[^\s\S]"
            return f"[{'^' if negated else ''}{''.join(map(_token, members))}]"
        case Symbol(text):
            return _SYMBOLS.get(text, text)
        case Backreference():
            raise ValueError("it refers back to a group")
        case Group(opening, branches):
            inside = _branches(branches, in_lookbehind=in_lookbehind or opening.startswith("(?<"))
            return f"{opening}{inside})"
        case Repeat(repeated, quantifier, most):
            if in_lookbehind and (most is None or isinstance(repeated, Group)):
                raise ValueError("it has a lookbehind of no fixed length")
            return _token(repeated, in_lookbehind=in_lookbehind) + quantifier
