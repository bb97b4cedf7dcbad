"""Parsing a `pattern`: ECMA-262 with the `u` flag, plus the syntax of other dialects that is unambiguous."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import TypeAlias

from msgspec import Struct

from retinue.codegen.limits import PATTERN_CHARACTERS, PATTERN_DEPTH, PATTERN_REPEATS

__all__ = [
    "SURROGATES",
    "Backreference",
    "Branches",
    "Char",
    "Class",
    "Group",
    "Member",
    "Pattern",
    "Property",
    "Range",
    "Repeat",
    "Shorthand",
    "Symbol",
    "Token",
]

LAST_CODE = 0x10FFFF
SURROGATES = range(0xD800, 0xE000)
CONTROL_ESCAPES = {"\t": r"\t", "\n": r"\n", "\v": r"\v", "\f": r"\f", "\r": r"\r"}


class Char(Struct, frozen=True):
    code: int
    escape: str = ""
    """The escape that the source used, if it means the same in every engine."""


class Range(Struct, frozen=True):
    first: Char
    last: Char


class Shorthand(Struct, frozen=True):
    letter: str
    """The letter after the backslash: one of `dDsSwW`."""


class Property(Struct, frozen=True):
    name: str
    """A general category's short name, `Script=Name`, `Alphabetic`, `Lowercase` or `Uppercase`."""
    negated: bool


Member: TypeAlias = Char | Range | Shorthand | Property


class Class(Struct, frozen=True):
    members: tuple[Member, ...]
    negated: bool = False


class Symbol(Struct, frozen=True):
    text: str
    """The dot, an anchor or a word boundary, as ECMA-262 writes it."""


class Backreference(Struct, frozen=True):
    number: int


class Group(Struct, frozen=True):
    opening: str
    """`(`, `(?:` or the start of a lookaround."""
    branches: "Branches"
    number: int = 0
    name: str = ""

    @property
    def is_lookaround(self) -> bool:
        return self.opening not in ("(", "(?:")


class Repeat(Struct, frozen=True):
    token: "Token"
    quantifier: str
    most: int | None
    least: int


Token: TypeAlias = Char | Shorthand | Property | Class | Symbol | Backreference | Group | Repeat
Branches: TypeAlias = tuple[tuple[Token, ...], ...]


class Pattern(Struct, frozen=True, cache_hash=True):
    """A parsed regular expression."""

    source: str
    branches: Branches
    """The tokens of each alternative."""


ANYTHING = Class((Shorthand("s"), Shorthand("S")))

_CATEGORIES = (
    "L:Letter LC:Cased_Letter Lu:Uppercase_Letter Ll:Lowercase_Letter Lt:Titlecase_Letter "
    "Lm:Modifier_Letter Lo:Other_Letter M:Mark Mn:Nonspacing_Mark Mc:Spacing_Mark Me:Enclosing_Mark "
    "N:Number Nd:Decimal_Number:digit Nl:Letter_Number No:Other_Number P:Punctuation:punct "
    "Pc:Connector_Punctuation Pd:Dash_Punctuation Ps:Open_Punctuation Pe:Close_Punctuation "
    "Pi:Initial_Punctuation Pf:Final_Punctuation Po:Other_Punctuation S:Symbol Sm:Math_Symbol "
    "Sc:Currency_Symbol Sk:Modifier_Symbol So:Other_Symbol Z:Separator Zs:Space_Separator "
    "Zl:Line_Separator Zp:Paragraph_Separator C:Other Cc:Control:cntrl Cf:Format Cs:Surrogate "
    "Co:Private_Use Cn:Unassigned Alphabetic:Alpha Lowercase:Lower Uppercase:Upper"
)
_SCRIPTS = (
    "Arabic Armenian Bengali Common Cyrillic Devanagari Georgian Greek Han Hangul Hebrew Hiragana "
    "Katakana Latin Tamil Thai"
)
PROPERTIES = {alias: names.split(":")[0] for names in _CATEGORIES.split() for alias in names.split(":")}
PROPERTIES |= {
    "javaLowerCase": "Lowercase",
    "javaUpperCase": "Uppercase",
    "javaLetter": "L",
    "javaDigit": "Nd",
}
PROPERTIES |= {script: f"Script={script}" for script in _SCRIPTS.split()}

# Each class is the two ends of each of its ranges. `\p{Alpha}`, `\p{Lower}` and `\p{Upper}` are not these:
# ECMA-262 defines them itself.
_POSIX = {
    "alnum": "09AZaz",
    "alpha": "AZaz",
    "any": f"\0{LAST_CODE:c}",
    "ascii": "\0\x7f",
    "blank": "\t\t  ",
    "cntrl": "\0\x1f\x7f\x7f",
    "digit": "09",
    "graph": "!~",
    "lower": "az",
    "print": " ~",
    "punct": "!/:@[`{~",
    "space": "\t\r  ",
    "upper": "AZ",
    "xdigit": "09AFaf",
}
_CONTROLS = {"t": 9, "n": 10, "v": 11, "f": 12, "r": 13}
_HEX = "[0-9a-fA-F]"
_LAST_CLASS = r"(?!:)(?:\\.|[^][\\])+\]\]"


@lru_cache(maxsize=1024)
def parse_pattern(source: str) -> Pattern:
    """Parse a pattern. Raise `ValueError`, with the reason, if it has no clear meaning."""
    if len(source) > PATTERN_CHARACTERS:
        raise ValueError(f"it is longer than {PATTERN_CHARACTERS:,} characters")
    if re.fullmatch(r"/(\^.*|.*[^\\]\$)/[a-z]*", source):
        raise ValueError("it is written between slashes, which would be part of the text to match")
    parser = _PatternParser(source)
    branches = parser.branches(depth=0, flags="")
    if parser.position < len(source):
        raise ValueError("a ) closes nothing")
    return Pattern(source, branches)


def ranges(bounds: Iterable[tuple[int, int]], *, negated: bool = False) -> list[Char | Range]:
    """Return class members for ascending (first, last) pairs of code points, or for their complement."""
    if negated:
        edges = [0, *(edge for first, last in bounds for edge in (first - 1, last + 1)), LAST_CODE]
        bounds = zip(edges[::2], edges[1::2], strict=True)
    return [Char(a) if a == b else Range(Char(a), Char(b)) for a, b in bounds if a <= b]


def pairs(ends: str) -> list[tuple[int, int]]:
    """Turn a string of range ends, such as `AZaz`, into (first, last) pairs of code points."""
    return [(ord(first), ord(last)) for first, last in zip(ends[::2], ends[1::2], strict=True)]


class _PatternParser:
    def __init__(self, source: str) -> None:
        self.source = source
        self.position = 0
        self.names: list[str] = []
        self.closed: set[int] = set()
        # Java nests classes, and PCRE reads `[]a]` as one: after either, a lone ] may be a class's end.
        self.class_may_be_open = False

    def take(self, expression: str) -> re.Match[str] | None:
        """Consume and return a match of `expression` at the current position, if there is one."""
        if found := re.compile(expression, re.ASCII | re.DOTALL).match(self.source, self.position):
            self.position = found.end()
        return found

    def next(self, missing: str) -> str:
        """Consume one character. At the end of the source, raise `ValueError` with the message `missing`."""
        if self.position == len(self.source):
            raise ValueError(missing)
        self.position += 1
        return self.source[self.position - 1]

    def branches(self, depth: int, flags: str) -> Branches:
        if depth > PATTERN_DEPTH:
            raise ValueError(f"its groups nest deeper than {PATTERN_DEPTH}")
        branches: list[list[Token]] = [[]]
        while self.source[self.position : self.position + 1] not in ("", ")"):
            if self.take(r"\|"):
                branches.append([])
            elif found := self.take(r"\(\?([is]+)\)"):
                flags += found[1]
            elif not self.take(r"\(\?#[^)]*\)"):
                if quoted := self.take(r"\\Q((?:(?!\\E).)+)(?:\\E)?"):
                    tokens: list[Token] = [Char(ord(character)) for character in quoted[1]]
                else:
                    tokens = [self.atom(depth, flags)]
                *leading, last = map(_case_insensitive, tokens) if "i" in flags else tokens
                branches[-1] += [*leading, *self.possessive(self.repeated(last))]
        return tuple(map(tuple, branches))

    def atom(self, depth: int, flags: str) -> Token:
        if found := self.take(r"[*+?]|\{\d+,?\d*\}"):
            raise ValueError(f"{found[0]} has nothing to repeat")
        if found := self.take(r"\{[ ,.:-]*\d[\d ,.:-]*\}"):
            raise ValueError(f"{found[0]} is not a count such as {{1,5}}")
        character = self.next("it ends early")
        match character:
            case "(":
                return self.group(depth, flags)
            case "[":
                return self.character_class(flags)
            case "]" if self.class_may_be_open:
                raise ValueError("dialects disagree on where a class with brackets inside it ends")
            case "." if "s" in flags:
                return ANYTHING
            case "." | "^" | "$":
                return Symbol(character)
            case "\\":
                return self.escaped_atom()
        return Char(ord(character))

    def repeated(self, token: Token) -> Token:
        if not (found := self.take(r"(?:([*+?])|\{(\d+)(,?)(\d*)\})(\??)")):
            return token
        if (isinstance(token, Symbol) and token.text != ".") or (
            isinstance(token, Group) and token.is_lookaround
        ):
            raise ValueError(f"{found[0]} has nothing to repeat")
        sign, low, comma, high, lazy = found.groups()
        if sign:
            return Repeat(token, found[0], most=1 if sign == "?" else None, least=int(sign == "+"))
        if max(float(low), float(high or 0)) > PATTERN_REPEATS:
            raise ValueError(f"a count is over {PATTERN_REPEATS:,}")
        least = int(low)
        most: int | None = least
        if comma:
            most = int(high) if high else None
        if most is not None and most < least:
            raise ValueError(f"{found[0]} counts backwards")
        return Repeat(token, f"{{{least}{comma}{most if high else ''}}}{lazy}", most, least)

    def possessive(self, token: Token) -> list[Token]:
        """Read Java's `a*+`, which takes every `a` that there is, as `a*(?!a)`."""
        if not isinstance(token, Repeat) or token.most is not None or token.quantifier.endswith("?"):
            return [token]
        if isinstance(token.token, Group | Backreference) or not self.take(r"\+"):
            return [token]
        return [token, Group("(?!", ((token.token,),))]

    def group(self, depth: int, flags: str) -> Group:
        opening, number, name = "(", 0, ""
        if found := self.take(r"\?<?[=!]"):
            opening += found[0]
        elif found := self.take(r"\?([is]*):"):
            opening, flags = "(?:", flags + found[1]
        elif found := self.take(r"\?(?:P?<|')([A-Za-z_][\w-]*)[>']|(?!\?)"):
            self.names.append(found[1] or "")
            number = len(self.names)
            if found[1] and found[1].isidentifier() and self.names.count(found[1]) == 1:
                name = found[1]
        else:
            raise ValueError(f"({self.source[self.position : self.position + 2]} is not part of ECMA-262")
        branches = self.branches(depth + 1, flags)
        self.next("a ( is never closed")
        self.closed.add(number)
        return Group(opening, branches, number, name)

    def escaped_atom(self) -> Token:
        if found := self.take("[bBAzZ]"):
            return Symbol({"A": "^", "z": "$", "Z": "$"}.get(found[0], f"\\{found[0]}"))
        if found := self.take(r"([1-9]\d{0,5})|k<([\w-]+)>"):
            named = [number for number, name in enumerate(self.names, 1) if name == found[2]]
            numbers = [int(found[1])] if found[1] else named
            if len(numbers) != 1 or numbers[0] not in self.closed:
                raise ValueError(f"\\{found[0]} does not refer to one group before it")
            return Backreference(numbers[0])
        member = self.escaped_member()
        return Class(tuple(member)) if isinstance(member, list) else member

    def escaped_member(self) -> Char | Shorthand | Property | list[Char | Range]:
        if found := self.take("[dDsSwW]"):
            return Shorthand(found[0])
        if found := self.take(r"([pP])(?:\{([\w=]+)\}|([LMNPSZC]))"):
            return _property(found[2] or found[3], negated=found[1] == "P")
        if found := self.take(rf"u([dD][89abAB]{_HEX}{{2}})\\u([dD][c-fC-F]{_HEX}{{2}})"):
            return Char(ord(bytes.fromhex(found[1] + found[2]).decode("utf-16-be")))
        if found := self.take(f"x{_HEX}{{2}}|u{_HEX}{{4}}"):
            code = int(found[0][1:], 16)
            return Char(code, "" if code in SURROGATES else f"\\{found[0]}")
        if found := self.take(rf"[ux]\{{0*((?:10|{_HEX})?{_HEX}{{1,4}})\}}"):
            return Char(int(found[1], 16))
        if found := self.take("0[0-7]{0,2}"):
            return Char(int(found[0], 8))
        if found := self.take("c([A-Za-z])"):
            return Char(ord(found[1]) % 32)
        character = self.next("it ends with a backslash")
        if character in _CONTROLS:
            return Char(_CONTROLS[character])
        if character.isascii() and character.isalnum():
            raise ValueError(f"this use of \\{character} is not part of ECMA-262")
        return Char(ord(character), f"\\{character}" if character in "$()*+.?[]^{|}" else "")

    def character_class(self, flags: str) -> Class | Group:
        negated = bool(self.take(r"\^"))
        members: list[Member] = []
        while not self.take(r"\]"):
            if members and (operator := self.take(rf"(-|&&)\[(?={_LAST_CLASS})")):
                # .NET subtracts a class, and Java intersects with one. Java negates the result.
                test, own = self.character_class(flags), Class(tuple(members), negated)
                if negated and operator[1] == "&&":
                    raise ValueError("dialects disagree on what ^ negates in a class with && inside it")
                self.take(r"\]")
                if "i" in flags:
                    return _both(operator[1], _case_insensitive(test), _case_insensitive(own))
                return _both(operator[1], test, own)
            found = [self.member()]
            if self.take(rf"-(?!\]|\[{_LAST_CLASS})"):
                first, last = found[0], self.member()
                if not (isinstance(first, Char) and isinstance(last, Char)):
                    found += [Char(ord("-")), last]
                elif first.code > last.code:
                    raise ValueError(f"the range from {chr(first.code)!a} to {chr(last.code)!a} is backwards")
                else:
                    found = [Range(first, last)]
            for member in found:
                members += member if isinstance(member, list) else [member]
        self.class_may_be_open |= not members
        return Class(tuple(members), negated)

    def member(self) -> Member | list[Char | Range]:
        if found := self.take(rf"\[:({'|'.join(_POSIX)}):\](?=.*\])"):
            return ranges(pairs(_POSIX[found[1]]))
        character = self.next("a [ is never closed")
        if character == "\\":
            return Char(8) if self.take("b") else self.escaped_member()
        self.class_may_be_open |= character == "["
        return Char(ord(character))


def _both(operator: str, test: Token, own: Token) -> Group:
    """Return a group for one character of `own` that also fits `test`, or with `-` does not."""
    return Group("(?:", ((Group("(?!" if operator == "-" else "(?=", ((test,),)), own),))


def _property(written: str, *, negated: bool) -> Property | list[Char | Range]:
    name = re.sub("^(Is|gc=|General_Category=|sc=|Script=)", "", written)
    if name in PROPERTIES and ("=" not in written or (written[0] in "sS") == ("=" in PROPERTIES[name])):
        return Property(PROPERTIES[name], negated)
    if written in ("InBasicLatin", "IsBasicLatin"):
        return ranges(pairs(_POSIX["ascii"]), negated=negated)
    if written.lower() in _POSIX and not written.islower():
        return ranges(pairs(_POSIX[written.lower()]), negated=negated)
    raise ValueError(f"the Unicode property {written} is not supported")


def _case_insensitive(token: Token) -> Token:
    """Expand a token under `(?i)` to both cases. Dialects agree on that only for ASCII letters."""
    if not isinstance(token, Char | Class | Property | Backreference):
        return token
    members = token.members if isinstance(token, Class) else (token,)
    others: list[Member] = []
    for member in members:
        if isinstance(member, Shorthand):
            continue
        ends = (member.first, member.last) if isinstance(member, Range) else (member, member)
        codes = [end.code for end in ends if isinstance(end, Char) and end.code < 128]
        if len(codes) != 2:
            raise ValueError("dialects disagree on (?i) for backreferences and beyond ASCII")
        for (a, z), shift in zip(pairs("AZaz"), (32, -32), strict=True):
            others += ranges([(max(codes[0], a) + shift, min(codes[1], z) + shift)])
    if isinstance(token, Class):
        return Class(tuple(dict.fromkeys([*token.members, *others])), token.negated)
    return Class((token, *others)) if others and isinstance(token, Char) else token
