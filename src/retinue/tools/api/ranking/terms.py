"""Splits text into ranking terms. The same rules serve operations, queries and the thesaurus."""

import re
from typing import TypeAlias

from retinue.tools.search.words import parts_of, words_of

Phrase: TypeAlias = tuple[str, ...]

# What `parts_of` leaves of an inflection, and the endings that make a noun of a verb
_SUFFIX = re.compile(
    r"(?:(?<=[a-z]{4})(?:ment|(?<=if)ication|ation|at|ion)|(?<=[a-z]{3}[^eo])[eo]r|(?<=^[a-z][^aiosu])s)$"
)
_DOUBLED = re.compile(r"(?<=[a-z]{2}([b-df-hj-np-rt-z]))\1$")


def terms_of(text: str) -> list[str]:
    return [_stem(part) for word in words_of(text) for part in parts_of(word)]


def _stem(part: str) -> str:
    """Reduce a word to its stem: `deployments` becomes `deploy`, and `starred` becomes `star`."""
    stem = _SUFFIX.sub("", part)
    return _DOUBLED.sub("", stem.removesuffix("y") if len(stem) > 4 else stem)


FILLERS = frozenset(
    terms_of(
        "a an the this that these those it its of to in into on onto for from with by at as and or but so if "
        "is are was were be been being am do does did has have had having can could should would will may "
        "i me my mine we us our you your he him his she her they them their there here s t m d ll re ve "
        "what which who whom whose when where why how please just only also still some any all every each "
        "about up out off over right now than then too very else something anything"
    )
)
"""Words that say nothing about which operation is meant."""
