"""The `search` tool on a large workspace, beside the `grep` tool."""

import asyncio
import os
import random
import re
import sysconfig
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from benchmarks import BenchmarkError
from benchmarks.measure import interleave, now
from benchmarks.report import RETINUE, Row, Table, Target, absolute, lead, tell
from retinue.core.ports.tools import ToolContext
from retinue.sandbox.run import RunSandboxes
from retinue.sandbox.scope import SandboxScope
from retinue.tools.registry import BUILT_IN
from retinue.tools.search import limits
from retinue.tools.search.index import index_of
from retinue.tools.search.query import query
from retinue.tools.search.refresh import refresh
from retinue.tools.search.words import words_of
from retinue.tools.workspace.paths import locate_existing

_NEEDLE = "reconcileOverdueInvoices"
_QUERIES = {
    "one identifier": _NEEDLE,
    "three words": "socket timeout error",
    "a question": "where is the header of a message parsed and checked",
    "the commonest words": "self return if",
}
_EDITS = 5


def run(scratch: Path, *, quick: bool) -> Table:
    count, repeats = (500, 3) if quick else (20_000, 11)
    root = scratch.resolve() / "workspace"
    tell(f"Writing {count:,} files")
    files = _write_sources(root, count)
    size = sum(file.stat().st_size for file in files)
    context = ToolContext(
        run=os.urandom(8).hex(),
        root=root,
        private=(),
        sandboxes=RunSandboxes(SandboxScope(run="benchmark", root=root, workspace=str(root), environ={})),
        cache=scratch / "cache",
        environment={},
        seen={},
        may_read=lambda _: True,
        artifact=lambda _: None,
    )
    index, place = index_of(context), locate_existing(".", context)
    index.parent.mkdir(parents=True)

    async def update() -> None:
        while any((await refresh(index, place, context, time.time_ns())).notes):
            tell("Still indexing")

    async def ask(text: str) -> None:
        found, _ = await query(index, words_of(text), place, limits.SHOWN_FILES, context)
        if not re.match(rf".+:\d+:.*{_NEEDLE if text == _NEEDLE else ''}", found):
            raise BenchmarkError(f"A search for {text!r} gave:\n{found}")

    async def call(tool: str, **arguments: str) -> None:
        perform = BUILT_IN[tool].plan(arguments, context).perform
        assert perform
        if f"def {_NEEDLE}" not in (found := (await perform()).text):
            raise BenchmarkError(f"`{tool}` gave:\n{found}")

    def after_edits() -> float:
        for file in files[-_EDITS:]:
            file.write_text(f"{file.read_text()}edited_at = {time.time_ns()}\n")
        return _milliseconds(update)

    time.sleep(limits.SETTLE_SECONDS)  # fresher files would be read twice
    tell("Indexing")
    first, stored = _milliseconds(update), index.stat().st_size
    asks = {label: partial(_milliseconds, partial(ask, text)) for label, text in _QUERIES.items()}
    rows = [
        absolute(f"Query, {label}, ms", {RETINUE: samples}, " ms", Target(most=50))
        for label, samples in interleave("queries", asks, repeats).items()
    ]
    calls = {
        RETINUE: partial(_milliseconds, partial(call, "search", query=_NEEDLE)),
        "`grep` tool": partial(_milliseconds, partial(call, "grep", pattern=_NEEDLE)),
    }
    rows += [
        Row("Refresh, nothing changed, ms", {RETINUE: [_milliseconds(update) for _ in range(repeats)]}),
        lead("Whole call, refresh included, ms", interleave("whole calls", calls, 3)),
        Row(f"Refresh, {_EDITS} files edited, ms", {RETINUE: [after_edits() for _ in range(repeats)]}),
        Row("First indexing, s", {RETINUE: [first / 1000]}),
        Row("Index, MB", {RETINUE: [stored / 1e6]}),
    ]
    return Table("`search`", rows, f"{count:,} source files, {size / 1e6:,.0f} MB in all.")


def _milliseconds(work: Callable[[], Awaitable[None]]) -> float:
    async def timed() -> float:
        started = now()
        await work()
        return 1000 * (now() - started)

    return asyncio.run(timed())


def _write_sources(root: Path, count: int) -> list[Path]:
    """Stretches of Python's own library. Each package renames some identifiers, so that it has its own."""
    library, chance = Path(sysconfig.get_path("stdlib")), random.Random(0)
    modules = [
        (path.stem, path.read_text(errors="replace").splitlines(keepends=True))
        for path in sorted([*library.glob("*.py"), *library.glob("*/*.py")])
        if path.parent.name not in ("test", "site-packages") and path.stat().st_size > 8000
    ]
    files = []
    for number in range(count):
        (stem, lines), package = chance.choice(modules), modules[number // 200 % len(modules)][0]
        length = int(chance.lognormvariate(4.6, 0.8)) + 5
        start = chance.randrange(max(1, len(lines) - length))
        file = root / f"{package}_service" / f"part{number // 20 % 10}" / f"{stem}_{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(lines[start : start + length]).replace("def ", f"def {package}_"))
        files.append(file)
    (root / ".gitignore").write_text("__pycache__/\n*.pyc\n/build\n.venv\n")
    files[count // 2].write_text(f"def {_NEEDLE}(ledger):\n    return ledger.settle()\n")
    return files
