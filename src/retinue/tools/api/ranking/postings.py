"""Where each term stands."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from retinue.tools.api.catalog import ApiOperation
from retinue.tools.api.ranking.limits import FIELD_CHARACTERS
from retinue.tools.api.ranking.terms import Phrase, terms_of
from retinue.tools.search.words import plain, rough_words

_PLACEHOLDER = re.compile(r"\{[^{}]*\}")
_LEAD_CHARACTERS = 200
# A shorter term would be found inside too many other words.
_INFIX_CHARACTERS = 4


class _Field:
    def __init__(self, terms: list[list[str]]) -> None:
        self.terms = terms
        self._holders: dict[str, set[int]] = defaultdict(set)
        for position, own in enumerate(terms):
            for term in own:
                self._holders[term].add(position)

    def holding(self, phrase: Phrase) -> set[int]:
        """With all its terms, in any order."""
        return set.intersection(*(self._holders.get(term, set()) for term in phrase))


class _Prose:
    """Long texts are scanned for each query, which costs less than cutting them into terms once."""

    def __init__(self, texts: list[str]) -> None:
        self._texts = [plain(text[:FIELD_CHARACTERS]).casefold() for text in texts]

    def holding(self, phrase: Phrase) -> set[int]:
        if len(phrase) > 1 or (len(term := phrase[0]) < _INFIX_CHARACTERS and term.isascii()):
            return set()
        return {position for position, text in enumerate(self._texts) if term in text}


class Postings:
    def __init__(self, operations: Sequence[ApiOperation]) -> None:
        known = cache(lambda word: terms_of(word.decode()))

        def field(texts: list[str]) -> _Field:
            cut = (rough_words(text[:FIELD_CHARACTERS].replace("_", " ")) for text in texts)
            return _Field([[term for word in words for term in known(word)] for words in cut])

        self.summary = field([one.description for one in operations])
        # A tool's name has lost what its id says in another script.
        self.name = field([one.name if one.id.isascii() else one.id for one in operations])
        place = field([" ".join([_PLACEHOLDER.sub("", one.path), *one.tags]) for one in operations])
        lead = field([one.details[:_LEAD_CHARACTERS].partition(". ")[0] for one in operations])
        rest = _Prose(list(map(_all_text, operations)))
        self.fields: list[tuple[_Field | _Prose, float]] = [
            (self.summary, 1),
            (self.name, 0.8),
            (place, 0.8),
            (lead, 0.5),
            (rest, 0.5),
        ]
        """Each with its weight."""

    def in_title(self, phrase: Phrase) -> set[int]:
        return self.summary.holding(phrase) | self.name.holding(phrase)


def _all_text(operation: ApiOperation) -> str:
    arguments = bytes(operation.arguments).decode(errors="replace")
    return f"{operation.name} {operation.description} {operation.details} {operation.returns} {arguments}"
