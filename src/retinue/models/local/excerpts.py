"""Choosing the part of a long result that a small model is shown."""

import json
import re
from collections import defaultdict
from typing import Any

_WORD = re.compile(r"\w{3,}")


def excerpt(text: str, limit: int, prompt: str, hidden: dict[str, Any]) -> str:
    """Cut a result to `limit` characters: the part that is most about the prompt, and the end.

    The end has a failure's summary, or says how to read on. `hidden` are the arguments to point out.
    """
    if len(text) <= limit:
        return text
    tail = len(text) - limit // 4
    size = limit - limit // 4
    start = _best_start(text[:tail], size, prompt)
    hint = f" The tool also takes: {json.dumps(hidden, ensure_ascii=False)}" if hidden else ""

    def gap(count: int, hint: str) -> str:
        return f"[{count:,} characters are left out here. Ask for less to see them.{hint}]\n"

    if (left_out := tail - start - size) <= 0:
        return gap(start, hint) + text[start:]
    before = gap(start, "") if start else ""
    return f"{before}{text[start : start + size]}\n{gap(left_out, hint)}{text[tail:]}"


def _best_start(text: str, size: int, prompt: str) -> int:
    """Return the start of the line from which `size` characters have most of the prompt's words."""
    wanted = set(_WORD.findall(prompt))
    places: defaultdict[str, list[int]] = defaultdict(list)
    for word in _WORD.finditer(text):
        if word[0] in wanted:
            places[word[0]].append(word.start())
    # A long word is likelier to be a name, and a rare one says more about where to look.
    hits = sorted((place, len(word) ** 2 / len(found)) for word, found in places.items() for place in found)
    best, best_score, score, end = 0, 0.0, 0.0, 0
    for place, weight in hits:
        while end < len(hits) and hits[end][0] <= place + size // 2:
            score += hits[end][1]
            end += 1
        if score > best_score:
            best, best_score = place, score
        score -= weight
    start = max(0, best - size // 8)
    return text.rfind("\n", max(0, start - size // 8), start) + 1 or start
