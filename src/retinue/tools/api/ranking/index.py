"""BM25 over the operations of a catalog."""

import math
from collections import Counter
from collections.abc import Sequence

from retinue.tools.api.catalog import Operation
from retinue.tools.search.words import parts_of, words_of


def _terms(text: str) -> list[str]:
    return [part for word in words_of(text) for part in parts_of(word)]


class Index:
    def __init__(self, operations: Sequence[Operation]) -> None:
        self._exact = {key: at for at, one in enumerate(operations) for key in (one.id, one.name) if key}
        self._counts = [
            Counter(_terms(f"{one.name} {one.description} {one.path} {one.details}")) for one in operations
        ]

    def best(self, query: str, count: int) -> list[int]:
        """Positions in `operations`, best first."""
        scores: Counter[int] = Counter()
        usual = sum(one.total() for one in self._counts) / max(1, len(self._counts))
        for term in set(_terms(query[:1000])):
            holders = [(at, one) for at, one in enumerate(self._counts) if term in one]
            rarity = math.log(1 + (len(self._counts) - len(holders) + 0.5) / (len(holders) + 0.5))
            for at, one in holders:
                scores[at] += rarity * one[term] / (one[term] + 0.3 + 0.9 * one.total() / usual)  # type: ignore[assignment]
        if query.strip() in self._exact:
            scores[self._exact[query.strip()]] += 10**6
        return [at for at, _ in scores.most_common(count)]
