"""The inverted index: which operations contain each term."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from retinue.tools.api.catalog import ApiOperation
from retinue.tools.api.ranking.terms import Phrase, terms_of
from retinue.tools.search.words import plain, rough_words

FIELD_CHARACTERS = 8_000
"""How much is searched of each text of an operation, such as its details with its argument schema."""

_PLACEHOLDER = re.compile(r"\{[^{}]*\}")
_LEAD_CHARACTERS = 200
# A shorter term would be found inside too many other words.
_INFIX_CHARACTERS = 4


class _Field:
    def __init__(self, terms: list[list[str]]) -> None:
        self.terms = terms
        self._positions: dict[str, set[int]] = defaultdict(set)
        for position, own in enumerate(terms):
            for term in own:
                self._positions[term].add(position)

    def containing(self, phrase: Phrase) -> set[int]:
        """Return the positions of the operations that have all of a phrase's terms, in any order."""
        return set.intersection(*(self._positions.get(term, set()) for term in phrase))


class _Prose:
    """Long texts, which are scanned for each query because that costs less than tokenizing them once."""

    def __init__(self, texts: list[str]) -> None:
        self._texts = [plain(text[:FIELD_CHARACTERS]).casefold() for text in texts]

    def containing(self, phrase: Phrase) -> set[int]:
        term = phrase[0]
        if len(phrase) > 1 or (len(term) < _INFIX_CHARACTERS and term.isascii()):
            return set()
        return {position for position, text in enumerate(self._texts) if term in text}


class Postings:
    def __init__(self, operations: Sequence[ApiOperation]) -> None:
        known = cache(lambda word: terms_of(word.decode()))

        def field(texts: list[str]) -> _Field:
            cut = (rough_words(text[:FIELD_CHARACTERS].replace("_", " ")) for text in texts)
            return _Field([[term for word in words for term in known(word)] for words in cut])

        self.summary = field([operation.description for operation in operations])
        # A tool's name is ASCII, so it lacks the words of an id in another script.
        self.name = field(
            [operation.name if operation.id.isascii() else operation.id for operation in operations]
        )
        place = field(
            [" ".join([_PLACEHOLDER.sub("", operation.path), *operation.tags]) for operation in operations]
        )
        lead = field([operation.details[:_LEAD_CHARACTERS].partition(". ")[0] for operation in operations])
        rest = _Prose(list(map(_all_text, operations)))
        self.fields: list[tuple[_Field | _Prose, float]] = [
            (self.summary, 1),
            (self.name, 0.8),
            (place, 0.8),
            (lead, 0.5),
            (rest, 0.5),
        ]
        """The searched fields, each with its weight."""

    def in_title(self, phrase: Phrase) -> set[int]:
        return self.summary.containing(phrase) | self.name.containing(phrase)


def _all_text(operation: ApiOperation) -> str:
    arguments = bytes(operation.arguments).decode(errors="replace")
    return f"{operation.name} {operation.description} {operation.details} {operation.returns} {arguments}"
