"""`retinue runs`, beside a Python that only imports the libraries that it cannot do without."""

import shutil
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks import BenchmarkError
from benchmarks.ask.job import Job
from benchmarks.ask.stacks import retinue
from benchmarks.installs import install_retinue
from benchmarks.measure import Measurement, interleave, measure
from benchmarks.report import RETINUE, Table, Target, overhead, tell

_FLOOR = "import click, msgspec, sqlite3, tomllib"
_FEW = 5
_LISTED = 50


def run(scratch: Path, *, quick: bool) -> Table:
    many, repeats = (1000, 5) if quick else (100_000, 51)
    programs, workspace = install_retinue(), scratch / "workspace"
    tell(f"Storing {many:,} runs")
    homes = {_FEW: scratch / "few", many: scratch / "many"}
    _record_runs(workspace, homes[_FEW])
    shutil.copytree(homes[_FEW], homes[many])
    _multiply_runs(next(homes[many].rglob("ledger.db")), many)

    def list_runs(stored: int) -> Measurement:
        listing = measure([programs / "retinue", "runs"], cwd=workspace, home=homes[stored])
        if listing.stdout.count(" completed ") != min(stored, _LISTED):
            raise BenchmarkError(f"With {stored:,} runs stored, `retinue runs` printed:\n{listing.stdout}")
        return listing

    contenders = {f"{stored:,} runs": partial(list_runs, stored) for stored in homes}
    contenders["Floor"] = partial(measure, [programs / "python", "-c", _FLOOR], cwd=workspace, home=scratch)
    for warm_up in contenders.values():
        warm_up()
    results = interleave("`retinue runs`", contenders, repeats)

    floor, rows = results.pop("Floor"), []
    for stored, listings in results.items():
        pair = {RETINUE: listings, "Floor": floor}
        wall = {name: [1000 * each.wall_seconds for each in repeated] for name, repeated in pair.items()}
        cpu = {name: [1000 * each.cpu_seconds for each in repeated] for name, repeated in pair.items()}
        rows += [
            overhead(f"Wall time, {stored} stored, ms", wall, Target(most=1.5)),
            overhead(f"CPU, {stored} stored, ms", cpu),
        ]
    return Table("`retinue runs`", rows, f'The floor is `python -c "{_FLOOR}"`.')


def _record_runs(workspace: Path, home: Path) -> None:
    stack, job = retinue(), Job(1)
    job.prepare(workspace)
    home.mkdir()
    for _ in range(_FEW):
        stack.perform(job, workspace, home)


def _multiply_runs(ledger: Path, total: int) -> None:
    """Copies a real run and its events under new ids, whatever other columns the ledger has."""
    with closing(sqlite3.connect(ledger)) as database, database:
        database.execute("PRAGMA foreign_keys = ON")
        (original,) = database.execute("SELECT min(id) FROM runs").fetchone()
        (position,) = database.execute("SELECT position FROM changes").fetchone()
        last = position + total - _FEW
        database.execute(
            "CREATE TEMP TABLE copies AS WITH RECURSIVE numbers (number) AS"
            " (SELECT ? UNION ALL SELECT number + 1 FROM numbers WHERE number < ?)"
            " SELECT number, lower(hex(randomblob(?))) AS copy FROM numbers",
            (position + 1, last, len(original) // 2),
        )

        def copy_rows(table: str, key: str, **changed: str) -> None:
            columns = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
            values = ", ".join(changed.get(column, column) for column in columns)
            copies = f"SELECT {values} FROM copies CROSS JOIN {table} WHERE {key} = ?"
            database.execute(f"INSERT INTO {table} {copies}", (original,))

        copy_rows("runs", "id", id="copy", conversation="copy", root="copy", position="number")
        copy_rows("events", "run", run="copy")
        database.execute("UPDATE changes SET position = ?", (last,))
        counts = "SELECT count(*), sum(last_seq) = (SELECT count(*) FROM events) FROM runs"
        if database.execute(counts).fetchone() != (total, True):
            raise BenchmarkError(f"Could not store {total:,} whole runs. Has the ledger's format changed?")
