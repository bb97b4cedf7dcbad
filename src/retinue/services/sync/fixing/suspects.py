"""Recognizes what can make a check pass without a fix: tests, checkers' settings and suppressions."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from retinue.codegen.runner.ownership import read_regular
from retinue.core.digests import digest
from retinue.services.sync.limits import SCANNED_FILE_BYTES

_TEST = re.compile(
    r"(^|/)(tests?|specs?|e2e|__tests__|__snapshots__|__mocks__|testdata|\w+Test)/"
    r"|(^|/)(test_[^/]*|tests?\.\w+|[^/]*([._-](test|spec)|Tests?|Spec|IT)(-d)?\.\w+|[^/]*\.snap)$"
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
    r"|@(typing\.)?no_type_check|\bcast\( *[\"']?(typing\.)?Any\b|\bas (any\b|unknown as\b)"
    r"|\bmark\.(skip(if)?|xfail)\b|\bpytest\.(skip|xfail|importorskip|exit)\(|\bcollect_ignore"
    r"|@(unittest\.)?(skip(If|Unless)?|expectedFailure)\b|\b[sS]kipTest\b|\b__test__ *= *False"
    r"|@ts-(ignore|expect-error|nocheck)|\b(es|ox|ts)lint-disable[\w-]*|\b(biome|deno-lint)-ignore"
    r"|\.(skip|skipIf|only|todo|fixme|fails|failing)(\.each)?\(|\b(xit|xtest|xdescribe|fdescribe)\("
    r"|@(file:)?Suppress(Warnings|Lint)?\b|@(Disabled|Ignore)\b|#!?\[(allow\(|ignore\b)|\bt\.Skip(f|Now)?\("
)
_PROSE = (".md", ".rst", ".txt", ".adoc")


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


def suppressions(file: Path) -> Iterator[Suppression]:
    content = None
    with suppress(OSError):
        if file.suffix not in _PROSE and os.lstat(file).st_size <= SCANNED_FILE_BYTES:
            content = read_regular(str(file))
    if not content or b"\0" in content:
        return
    for number, line in enumerate(content.splitlines(), 1):
        text = line.decode(errors="replace").strip()
        for found in _SUPPRESSION.finditer(text):
            yield Suppression("".join(found[0].split()), number, text)
