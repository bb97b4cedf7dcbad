"""The lines that show why a file was found. They are read from the file, since the index has no text."""

from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from retinue.tools.search import limits
from retinue.tools.search.refresh import text_of
from retinue.tools.search.words import DEFINED, WORD, Memo, chunks_of, plain, rough_words
from retinue.tools.text import printable, printable_name
from retinue.tools.workspace.opening import read_up_to


class Snippets:
    def __init__(self, root: Path, weights: Mapping[str, float]) -> None:
        """`weights` gives the importance of each term of the query."""
        self._root = root
        self._weights = weights
        self._known = Memo(lambda terms: terms & weights.keys())

    def of(self, name: str, chunk: int) -> str | None:
        """Return a chunk's best lines, the file's name if only that matches, or None if nothing does now."""
        try:
            text = text_of(read_up_to(self._root / name, limits.INDEXED_FILE_BYTES)) or ""
        except OSError:
            return None
        start, end = next(islice(chunks_of(text), chunk, None), (0, 0))
        first = text.count("\n", 0, start) + 1
        lines = text[start:end].split("\n")
        shown = printable_name(name)
        if best := self._best(lines):
            return "\n".join(f"{shown}:{first + at}:{self._window(lines[at])}" for at in best)
        return shown if self._terms(name) else None

    def _terms(self, text: str) -> set[str]:
        return set[str]().union(*map(self._known.__getitem__, rough_words(text)))

    def _best(self, lines: list[str]) -> list[int]:
        candidates = {at: self._terms(lines[at]) for at in self._likely(lines)}
        boosts = {at: self._boost(lines[at]) for at in sorted(candidates)}
        best: list[int] = []
        left = dict(self._weights)
        while boosts and len(best) < limits.SHOWN_LINES:
            best.append(max(boosts, key=lambda at: boosts[at] * sum(left[term] for term in candidates[at])))
            del boosts[best[-1]]
            # A word that is already shown counts for less, so that the others get their turn.
            for term in candidates[best[-1]]:
                left[term] /= 4
        return sorted(best)

    def _likely(self, lines: list[str]) -> Iterator[int]:
        """Yield the best few lines for each rare term. Tokenizing is slow, so substrings are tried first."""
        folded = _letters(plain("\n".join(lines)).casefold()).split("\n")
        lines_by_term: dict[str, list[int]] = {}
        scores: dict[int, float] = {}
        for term, weight in self._weights.items():
            letters = _letters(term.lstrip("="))
            for at in [at for at, line in enumerate(folded) if letters in line]:
                lines_by_term.setdefault(term, []).append(at)
                scores[at] = scores.get(at, 0) + weight
        scores = {at: value * self._boost(lines[at]) for at, value in scores.items()}
        room = limits.SOUGHT_TERMS
        for term in sorted(lines_by_term, key=self._weights.__getitem__, reverse=True):
            ordered = sorted(lines_by_term[term], key=scores.__getitem__, reverse=True)
            found = list(islice((at for at in ordered if term in self._terms(lines[at])), limits.SHOWN_LINES))
            yield from found
            if found:
                room -= 1
            if not room:
                return

    def _boost(self, line: str) -> int:
        defined = DEFINED.match("\n" + line)
        return 2 if defined and self._terms(defined[1]) else 1

    def _window(self, line: str) -> str:
        """Cut a long line around its best word, between words since half a secret could not be redacted."""
        line, width = line.strip(), limits.SHOWN_LINE_CHARACTERS
        if len(line) <= width:
            return printable(line)
        words = list(WORD.finditer(line))
        hit = max(
            words, key=lambda word: sum(self._weights[term] for term in self._terms(word[0])), default=None
        )
        focus = hit.start() if hit else 0
        if hit and not hit[0].isascii():
            focus += max(0, *(hit[0].find(term) for term in self._weights))
        start = max(0, min(focus - width // 3, len(line) - width))
        end = start + width
        for word in words:
            if word[0].isascii():
                start = word.end() if word.start() < start < word.end() else start
                end = word.start() if word.start() < end < word.end() else end
        before = "…" if start > 0 else ""
        after = "…" if end < len(line) else ""
        return printable(before + line[start:end] + after)


def _letters(text: str) -> str:
    return text.replace("_", "").replace("-", "")
