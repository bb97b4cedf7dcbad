"""Patterns as regular expression literals."""

from retinue.codegen.document.patterns import (
    CONTROL_ESCAPES,
    SURROGATES,
    Backreference,
    Branches,
    Char,
    Class,
    Group,
    Member,
    Pattern,
    Property,
    Range,
    Repeat,
    Shorthand,
    Symbol,
    Token,
)

__all__ = ["literal"]


def literal(pattern: Pattern) -> str:
    return f"/{_branches(pattern.branches) or '(?:)'}/u"


def _branches(branches: Branches) -> str:
    return "|".join(map(_sequence, branches))


def _sequence(tokens: tuple[Token, ...]) -> str:
    parts = list(map(_token, tokens))
    for index, token in enumerate(tokens[:-1]):
        if isinstance(token, Backreference) and parts[index + 1][0].isdigit():
            parts[index] = f"(?:{parts[index]})"
    return "".join(parts)


def _token(token: Token) -> str:
    match token:
        case Char():
            return _char(token, special="$()*+./?[\\]^{|}")
        case Shorthand() | Property():
            return _member(token)
        case Class(members, negated):
            parts = list(map(_member, members))
            for index in {0, len(parts) - 1}:
                if parts and parts[index] == r"\-":
                    parts[index] = "-"
            body = "".join(parts)
            if negated:
                return f"[^{body}]"
            return f"[\\{body}]" if body.startswith("^") else f"[{body}]"
        case Symbol(text):
            return text
        case Backreference(number):
            return f"\\{number}"
        case Group(opening, branches, _, name):
            return f"{f'(?<{name}>' if name else opening}{_branches(branches)})"
        case Repeat(repeated, quantifier):
            return _token(repeated) + quantifier


def _member(member: Member) -> str:
    match member:
        case Char():
            return _char(member, special="-/[\\]")
        case Range(first, last):
            return f"{_member(first)}-{_member(last)}"
        case Shorthand(letter):
            return f"\\{letter}"
        case Property(name, negated):
            return f"\\{'P' if negated else 'p'}{{{name}}}"


def _char(char: Char, special: str) -> str:
    text = chr(char.code)
    if char.escape:
        return char.escape
    if text in special:
        return f"\\{text}"
    if text.isprintable():
        return text
    # In braces, two surrogates side by side do not become a pair.
    if char.code > 0xFFFF or char.code in SURROGATES:
        return f"\\u{{{char.code:X}}}"
    return CONTROL_ESCAPES.get(text, f"\\u{char.code:04X}")
