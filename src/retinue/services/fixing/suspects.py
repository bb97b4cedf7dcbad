"""Recognizes what can make a check pass without a fix: tests, checkers' settings and suppressions."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeAlias

from msgspec import Struct

from retinue.core.digests import digest
from retinue.services.fixing.limits import FLAG_CHARACTERS, SCANNED_FILE_BYTES

_TEST = re.compile(
    r"(^|/)([Tt]ests?|specs?|e2e|__(tests|snapshots|mocks|fixtures)__|testdata|fixtures|\w+Tests?)/"
    r"|(^|/)(test_[^/]*|tests?\.\w+|[^/]*([._-](test|spec|cy)|Tests?|Spec|IT)(-d)?\.\w+|[^/]*\.snap)$"
)
_CONFIGURATION = re.compile(
    r"(^|/)("
    r"pyproject\.toml|setup\.(cfg|py)|tox\.(ini|toml)|noxfile\.py|\.?(mypy|pytest|ruff|ty|pyrefly)\.(ini|toml)"
    r"|conftest\.py|(site|user)customize\.py|pyrightconfig\.json|\.flake8|\.?pylintrc|\.coveragerc"
    r"|package\.json|[jt]sconfig[\w.-]*\.json|(biome|deno)\.jsonc?|\.(eslint|prettier|mocha|oxlint)(rc|ignore)[\w.]*"
    r"|(eslint|jest|vitest|vite|playwright|cypress|babel)\.(config|workspace|setup)\.[\w.]+"
    r"|(build|settings)\.gradle(\.kts)?|gradle\.properties|gradlew|mvnw|pom\.xml|detekt\.ya?ml|\.editorconfig"
    r"|Cargo\.toml|\.?clippy\.toml|go\.mod|\.golangci\.\w+|(GNUm|[Mm])akefile|\.?[Jj]ustfile|Taskfile\.ya?ml"
    r"|\.git(ignore|attributes)|\.gitlab-ci\.yml|\.pre-commit-config\.yaml|\.(github|retinue|husky)/.+"
    r")$"
)
_SUPPRESSION = re.compile(
    r"(#|//|/\*) *(?i:(type|pyright|ty|pyrefly): *ignore(\[[\w, -]*\])?|((ruff|flake8): *)?noqa(:[ \w,]*)?"
    r"|mypy:|pyright:|pylint: *(disable|skip-file)|pragma: *no *cover|nosec\b|nolint\b|nosonar\b)"
    r"|\bretinue: *checked\b"
    r"|@(typing\.)?no_type_check|\bcast\( *[\"']?(typing\.)?Any\b|\bas (any\b|unknown as\b)"
    r"|\bmark\.(skip(if)?|xfail)\b|\bpytest\.(skip|xfail|importorskip|exit)\(|\bcollect_ignore"
    r"|@(unittest\.)?(skip(If|Unless)?|expectedFailure)\b|\b[sS]kipTest\b|\b__test__ *= *False"
    r"|@ts-(ignore|expect-error|nocheck)|\b(es|ox|ts)lint-disable[\w-]*|\b(biome|deno-lint)-ignore"
    r"|\.(skip|skipIf|only|todo|fixme|fails|failing)(\.each)?\(|\b(xit|xtest|xdescribe|fdescribe)\("
    r"|@(file:)?Suppress(Warnings|Lint)?\b|@(Disabled|Ignore)\b|#!?\[(allow\(|ignore\b)|\bt\.Skip(f|Now)?\("
)
_PROSE = (".md", ".rst", ".txt", ".adoc")


Markers: TypeAlias = dict[str, list[str]]
"""For each suppression marker in a file, the digests of the lines that have it."""


class Flag(Struct, frozen=True, kw_only=True):
    """An edit of the agent's that a reviewer should look at."""

    kind: str
    """The kind of edit, such as `changed_test`. It is shown with spaces for the underscores."""
    path: str
    line: int | None = None
    text: str = ""


class Suppression(NamedTuple):
    """A marker that silences a checker or skips a test, with its line."""

    marker: str
    line: int
    text: str

    @property
    def digest(self) -> str:
        return digest(self.text.encode())[:16]


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def is_configuration(path: str) -> bool:
    """Return whether a checker, or a program that starts one, is known to read this file."""
    return bool(_CONFIGURATION.search(path))


def markers_of(found: Iterable[Suppression]) -> Markers:
    markers: Markers = {}
    for each in found:
        markers.setdefault(each.marker, []).append(each.digest)
    return markers


def new_suppressions(path: str, known: Markers, present: Sequence[Suppression]) -> Iterator[Flag]:
    """Yield a flag for each added suppression. An old one on a moved or edited line is not new."""
    counts = Counter(each.marker for each in present)
    unmatched = Counter((marker, line) for marker, lines in known.items() for line in lines)
    flagged = set()
    for each in present:
        unmatched[each.marker, each.digest] -= 1
        is_more = counts[each.marker] > len(known.get(each.marker, ()))
        if is_more and unmatched[each.marker, each.digest] < 0 and each.line not in flagged:
            flagged.add(each.line)
            yield Flag(kind="new_suppression", path=path, line=each.line, text=each.text[:FLAG_CHARACTERS])


def suppressions(file: Path) -> list[Suppression]:
    from retinue.codegen.runner.ownership import read_regular

    with suppress(OSError):
        if os.lstat(file).st_size <= SCANNED_FILE_BYTES:
            return list(suppressions_in(file.name, read_regular(str(file))))
    return []


def suppressions_in(path: str, content: bytes | None) -> Iterator[Suppression]:
    if not content or path.endswith(_PROSE) or b"\0" in content:
        return
    for number, line in enumerate(content.splitlines(), 1):
        text = line.decode(errors="replace").strip()
        for found in _SUPPRESSION.finditer(text):
            yield Suppression("".join(found[0].split()), number, text)
