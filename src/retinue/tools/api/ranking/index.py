"""Ranks operations by the words that they share with a request, and by whether they do what it asks."""

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from retinue.tools.api.catalog import ApiOperation
from retinue.tools.api.ranking.actions import action_of, fit
from retinue.tools.api.ranking.postings import Postings
from retinue.tools.api.ranking.request import SearchQuery, Wordings, parse_query
from retinue.tools.api.ranking.terms import FILLERS
from retinue.tools.api.ranking.thesaurus import Action

QUERY_CHARACTERS = 1_000
"""How much of a query is read. The rest is ignored."""

# A very rare word in a request is more often a value, such as a name, than the subject.
_MAX_RARITY = 3.5
# The share of its score that an operation keeps if the query has no word of its summary or name
_UNASKED = 0.25
_DEPRECATED = 0.7
# The factor for each segment of the path, since a deeply nested operation is seldom the one meant
_DEEPER = 0.97


class OperationIndex:
    def __init__(self, operations: Sequence[ApiOperation]) -> None:
        self._operations = operations
        self._postings = postings = Postings(operations)
        self._title_rarity = cache(lambda term: self._rarity(postings.in_title((term,))))
        self._actions: list[Action] = []
        self._by_verb: dict[str, set[Action]] = defaultdict(set)
        """The actions that this API means by each word that starts a summary."""
        for operation, summary, name in zip(
            operations, postings.summary.terms, postings.name.terms, strict=True
        ):
            self._actions.append(action_of(operation, summary[:1] + name))
            if summary:
                self._by_verb[summary[0]].add(self._actions[-1])
        listed = list(enumerate(operations))[::-1]
        self._exact = {
            operation.description: position for position, operation in listed if operation.description
        }
        self._exact |= {f"{operation.method} {operation.path}": position for position, operation in listed}
        self._exact |= {operation.id: position for position, operation in listed if operation.id}
        self._exact |= {operation.name: position for position, operation in listed}
        self._exact = {key.casefold(): position for key, position in self._exact.items()} | self._exact

    def best(self, query: str, count: int) -> list[int]:
        """Return positions in `operations`, best first. An exact name, id, route or summary wins."""
        query = query[:QUERY_CHARACTERS].strip().strip("`'\"")
        scores = self._scores(parse_query(query))
        if (named := self._exact.get(query, self._exact.get(query.casefold()))) is not None:
            scores[named] = math.inf
        return heapq.nsmallest(count, scores, key=lambda position: (-scores[position], position))

    def _scores(self, query: SearchQuery) -> dict[int, float]:
        scores: dict[int, float] = defaultdict(float)
        for concept in query.concepts:
            for position, score in self._matches(concept).items():
                scores[position] += score
        # That an operation merely reads or creates something makes it no match.
        implied = self._matches(query.implied)
        wanted = query.actions or self._by_verb.get(query.verb, set())
        term_weights = query.term_weights()
        return {
            position: (score + implied.get(position, 0))
            * (_UNASKED + (1 - _UNASKED) * self._coverage(position, term_weights))
            * fit(self._actions[position], wanted)
            * _prior(self._operations[position])
            for position, score in scores.items()
        }

    def _matches(self, concept: Wordings) -> dict[int, float]:
        """Score the operations for one concept. Each counts it once, by its best wording and field."""
        best: dict[int, float] = {}
        for phrase, certainty in concept.items():
            # A word is as common as it is in this field and those that weigh more.
            seen = self._postings.in_title(phrase)
            for field, weight in self._postings.fields:
                positions = field.containing(phrase)
                seen |= positions
                score = certainty * weight * self._rarity(seen)
                best.update({position: score for position in positions if score > best.get(position, 0)})
        return best

    def _coverage(self, position: int, term_weights: dict[str, float]) -> float:
        """Return the share of an operation's summary and name that the query mentions.

        This makes `Get a user` beat `Get a user's keys`.
        """
        asked = whole = 0.0
        for term in self._postings.summary.terms[position] + self._postings.name.terms[position]:
            if term not in FILLERS:
                rarity = self._title_rarity(term)
                whole += rarity
                asked += rarity * term_weights.get(term, 0)
        return asked / whole if whole else 0

    def _rarity(self, positions: set[int]) -> float:
        """Return BM25's inverse document frequency, capped."""
        return min(_MAX_RARITY, math.log((len(self._operations) + 1) / (len(positions) + 0.5)))


def _prior(operation: ApiOperation) -> float:
    """Return the factor that lowers the score of a deprecated or deeply nested operation."""
    return (_DEPRECATED if operation.deprecated else 1) * _DEEPER ** operation.path.count("/")
