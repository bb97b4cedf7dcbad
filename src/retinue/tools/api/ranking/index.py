"""Ranks operations by the words that they share with a request, and by whether they do what it asks."""

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from retinue.tools.api.catalog import ApiOperation
from retinue.tools.api.ranking.actions import action_of, fit
from retinue.tools.api.ranking.limits import QUERY_CHARACTERS
from retinue.tools.api.ranking.postings import Postings
from retinue.tools.api.ranking.request import SearchQuery, Wordings, read_request
from retinue.tools.api.ranking.terms import FILLERS
from retinue.tools.api.ranking.thesaurus import Action

# A very rare word in a request is more often a value, such as a name, than the subject.
_MOST_RARITY = 3.5
# Of an operation's score, what it keeps if the request says nothing of its summary and name
_UNASKED = 0.25
_DEPRECATED = 0.7
# For each segment of its path: what lies deep is seldom what is meant.
_DEEPER = 0.97


class OperationIndex:
    def __init__(self, operations: Sequence[ApiOperation]) -> None:
        self._operations = operations
        self._postings = postings = Postings(operations)
        self._title_rarity = cache(lambda term: self._rarity(postings.in_title((term,))))
        self._actions: list[Action] = []
        self._by_verb: dict[str, set[Action]] = defaultdict(set)
        """What this API means by the words that its summaries start with."""
        for one, summary, name in zip(operations, postings.summary.terms, postings.name.terms, strict=True):
            self._actions.append(action_of(one, summary[:1] + name))
            if summary:
                self._by_verb[summary[0]].add(self._actions[-1])
        listed = list(enumerate(operations))[::-1]
        self._exact = {one.description: position for position, one in listed if one.description}
        self._exact |= {f"{one.method} {one.path}": position for position, one in listed}
        self._exact |= {one.id: position for position, one in listed if one.id}
        self._exact |= {one.name: position for position, one in listed}
        self._exact = {key.casefold(): position for key, position in self._exact.items()} | self._exact

    def best(self, query: str, count: int) -> list[int]:
        """Positions in `operations`, best first. An exact name, id, route or summary comes first."""
        query = query[:QUERY_CHARACTERS].strip().strip("`'\"")
        scores = self._scores(read_request(query))
        if (named := self._exact.get(query, self._exact.get(query.casefold()))) is not None:
            scores[named] = math.inf
        return heapq.nsmallest(count, scores, key=lambda position: (-scores[position], position))

    def _scores(self, request: SearchQuery) -> dict[int, float]:
        scores: dict[int, float] = defaultdict(float)
        for idea in request.ideas:
            for position, score in self._matches(idea).items():
                scores[position] += score
        # That an operation merely reads or creates something makes it no match.
        implied = self._matches(request.implied)
        wanted, said = request.actions or self._by_verb.get(request.verb, set()), request.said()
        return {
            position: (score + implied.get(position, 0))
            * (_UNASKED + (1 - _UNASKED) * self._coverage(position, said))
            * fit(self._actions[position], wanted)
            * _standing(self._operations[position])
            for position, score in scores.items()
        }

    def _matches(self, idea: Wordings) -> dict[int, float]:
        """An idea counts once for an operation, by its best wording in the best field."""
        best: dict[int, float] = {}
        for phrase, certainty in idea.items():
            # A word is as common as it is in this field and those that weigh more.
            seen = self._postings.in_title(phrase)
            for field, weight in self._postings.fields:
                seen |= (holders := field.holding(phrase))
                score = certainty * weight * self._rarity(seen)
                best.update({position: score for position in holders if score > best.get(position, 0)})
        return best

    def _coverage(self, position: int, said: dict[str, float]) -> float:
        """How much of its summary and name was asked for: `Get a user` beats `Get a user's keys`."""
        asked = whole = 0.0
        for term in self._postings.summary.terms[position] + self._postings.name.terms[position]:
            if term not in FILLERS:
                whole += (rarity := self._title_rarity(term))
                asked += rarity * said.get(term, 0)
        return asked / whole if whole else 0

    def _rarity(self, holders: set[int]) -> float:
        """BM25's inverse document frequency."""
        return min(_MOST_RARITY, math.log((len(self._operations) + 1) / (len(holders) + 0.5)))


def _standing(operation: ApiOperation) -> float:
    return (_DEPRECATED if operation.deprecated else 1) * _DEEPER ** operation.path.count("/")
