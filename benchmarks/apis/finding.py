"""How often `api_search` finds the operation that a request in everyday words is about."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from benchmarks import BenchmarkError
from retinue.tools.api.catalog import ApiOperation
from retinue.tools.api.ranking.index import OperationIndex

FIRST = 5


class Labelled(msgspec.Struct):
    """A model wrote both the request and its labels."""

    request: str
    right: list[str]
    """Any of these ids."""


def requests_of(name: str) -> list[Labelled]:
    content = (Path(__file__).with_name("requests") / f"{name}.jsonl").read_bytes()
    return msgspec.json.Decoder(Labelled).decode_lines(content)


def percent_found(operations: Sequence[ApiOperation], requests: Sequence[Labelled]) -> float:
    """Of the requests, those with a right operation among the first five."""
    if unknown := {name for one in requests for name in one.right} - {one.id for one in operations}:
        raise BenchmarkError(f"The document lacks {', '.join(sorted(unknown))}.")
    index = OperationIndex(operations)
    found = sum(
        any(operations[position].id in one.right for position in index.best(one.request, FIRST))
        for one in requests
    )
    return 100 * found / len(requests)
