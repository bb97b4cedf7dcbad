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
    """Raises ValueError, with the reason, where Java would read it differently or not at all."""
    return _branches(pattern.branches, behind=False)


def _branches(branches: Branches, *, behind: bool) -> str:
    return "|".join("".join(_token(token, behind=behind) for token in tokens) for tokens in branches)


def _token(token: Token | Range, *, behind: bool = False) -> str:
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
            return f"\\{'P' if negated else 'p'}{{{'Is' * (len(name) > 2)}{name.removeprefix('Script=')}}}"
        case Class(members, negated):
            if not members:
                return r"[\s\S]" if negated else r"[^\s\S]"
            return f"[{'^' * negated}{''.join(map(_token, members))}]"
        case Symbol(text):
            return _SYMBOLS.get(text, text)
        case Backreference():
            raise ValueError("it refers back to a group")
        case Group(opening, branches):
            return f"{opening}{_branches(branches, behind=behind or opening.startswith('(?<'))})"
        case Repeat(repeated, quantifier, most):
            if behind and (most is None or isinstance(repeated, Group)):
                raise ValueError("it looks behind by no plain length")
            return _token(repeated, behind=behind) + quantifier
