"""The data of a run's chart: the tokens of each request to the model, and the cost so far."""

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate
from operator import add
from typing import NamedTuple

from retinue.core.runs.events import Event, ModelReplied, UsageReported
from retinue.core.runs.usage import Tokens
from retinue.hosts.http.limits import CHART_BARS


class Chart(NamedTuple):
    bars: list[Tokens]
    requests_per_bar: int
    most_tokens: int
    costs: list[float]
    """The total cost after each bar. It is empty if any price is unknown."""


def chart_of(events: Sequence[Event]) -> Chart | None:
    facts = [each.fact for each in events if isinstance(each.fact, ModelReplied | UsageReported)]
    if not (spent := [(fact.tokens, fact.cost) for fact in facts if fact.tokens]):
        return None
    size = -(-len(spent) // CHART_BARS)
    groups = [spent[start : start + size] for start in range(0, len(spent), size)]
    bars = [reduce(add, (tokens for tokens, _ in group)) for group in groups]
    costs = list(accumulate(sum(cost or 0.0 for _, cost in group) for group in groups))
    is_priced = costs[-1] > 0 and all(cost is not None for _, cost in spent)
    return Chart(bars, size, max(1, *(bar.input + bar.output for bar in bars)), costs if is_priced else [])
