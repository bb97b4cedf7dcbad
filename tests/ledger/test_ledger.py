import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from retinue.core.agents import Definition, FrontMatter, Mandate
from retinue.core.budget import Budget
from retinue.core.errors import ConflictError, NotFoundError, StorageError, UsageError
from retinue.core.events import Noted, RunCreated, StateChanged
from retinue.core.policy import DEFAULT_POLICY
from retinue.core.runs import Reason, Run, State
from retinue.core.usage import Usage
from retinue.ledger.migrations import MIGRATIONS
from retinue.ledger.reader import Reader
from retinue.ledger.sqlite import Database
from retinue.ledger.writer import Ledger

MANDATE = Mandate(
    definition=Definition("scout", FrontMatter(), ""),
    model="m",
    instructions="",
    tools=(),
    policy=DEFAULT_POLICY,
    variables=(),
    budget=Budget(),
    unattended=False,
)


@pytest.fixture
def ledger(tmp_path):
    ledger = Ledger(tmp_path)
    yield ledger
    ledger.close()


def create(ledger, id, parent=None):
    now = datetime.now(UTC)
    names = {
        "agent": "scout",
        "title": "",
        "provider": "native",
        "model": "m",
        "workspace": "w",
        "definition": "d",
    }
    run = Run(
        id=id, state=State.QUEUED, conversation=id, parent=parent, root=id, created=now, updated=now, **names
    )
    return ledger.create(run, "/w", MANDATE, [RunCreated("Hi")])


def test_an_event_and_its_state_change_commit_together_or_not_at_all(ledger):
    with create(ledger, "aa") as claim:
        with pytest.raises(ConflictError, match="is queued, and cannot become completed"):
            ledger.record(
                claim, Noted("lost"), StateChanged(State.COMPLETED, Reason.ANSWERED), usage=Usage(turns=1)
            )
        ledger.record(claim, StateChanged(State.RUNNING))
        assert [(event.seq, event.type) for event in ledger.events("aa")] == [
            (1, "run_created"),
            (2, "state_changed"),
        ]
        assert (ledger.run("aa").state, ledger.run("aa").usage) == ("running", Usage())


def test_a_run_has_one_owner_and_a_former_one_cannot_write(ledger, tmp_path):
    with create(ledger, "aa") as former:
        assert ledger.claim("aa") is None
    assert ledger.run("aa").reason == "interrupted"
    with ledger.claim("aa") as owner:
        with pytest.raises(ConflictError, match="taken over"):
            ledger.record(former, Noted("late"))
        ledger.record(owner, Noted("mine"))
    assert (tmp_path / "locks/aa").exists()


def test_usage_is_charged_up_the_ancestors(ledger):
    with create(ledger, "aa"), create(ledger, "bb", "aa") as child, create(ledger, "cc", "bb") as grandchild:
        ledger.record(grandchild, usage=Usage(turns=1, cost=0.5))
        ledger.record(child, usage=Usage(turns=2, cost=None))
    assert [(run.usage.turns, run.usage.cost) for run in ledger.runs("w", 9)] == [
        (1, 0.5),
        (3, None),
        (3, None),
    ]


def test_an_id_is_any_unique_prefix(ledger):
    for id in ("abc1", "abd2"):
        create(ledger, id).lock.release()
    assert [ledger.find_run(reference, "w").id for reference in ("ABC", "last")] == ["abc1", "abd2"]
    with pytest.raises(UsageError, match="Several"):
        ledger.find_run("ab", "w")
    for reference in ("", "%", "ac"):
        with pytest.raises(NotFoundError):
            ledger.find_run(reference, "w")


def test_a_reader_that_came_first_sees_every_later_write(tmp_path):
    reader = Reader(tmp_path)
    assert asyncio.run(reader.wait_for_change(0, timeout=0)) == 0
    ledger = Ledger(tmp_path)
    with create(ledger, "aa"):
        cursor = asyncio.run(reader.wait_for_change(0, timeout=60))
        ledger.post("aa", *[Noted("x")] * 600)
    assert asyncio.run(reader.wait_for_change(cursor, timeout=60)) > cursor > 0
    assert [event.seq for event in reader.events("aa", after=3)] == list(range(4, 602))


def test_many_first_openers_and_writers_lose_nothing(tmp_path):
    def write(number):
        ledger = Ledger(tmp_path)
        with create(ledger, f"{number:02}") as claim:
            for _ in range(10):
                ledger.record(claim, Noted("x"))

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(write, range(12)))
    reader = Reader(tmp_path)
    assert [len(list(reader.events(run.id))) for run in reader.runs(None, 99)] == [11] * 12


def test_migrations_run_forward_and_a_failed_one_changes_nothing(ledger, tmp_path):
    create(ledger, "aa").lock.release()
    path, step = tmp_path / "ledger.db", "ALTER TABLE runs ADD COLUMN colour TEXT DEFAULT 'red'"
    with pytest.raises(StorageError):
        Database.for_writing(path, [*MIGRATIONS, [step, "SELECT * FROM nowhere"]])
    assert Reader(tmp_path).run("aa").id == "aa"

    newer = Database.for_reading(path, [*MIGRATIONS, [step]])
    assert [tuple(row) for row in newer.execute("SELECT id, colour FROM runs")] == [("aa", "red")]
    with pytest.raises(StorageError, match="Upgrade Retinue"):
        Ledger(tmp_path)
    backup = tmp_path / f"ledger.format-{len(MIGRATIONS)}.db"
    assert backup.stat().st_mode & 0o777 == 0o600
    assert [row[0] for row in Database.for_reading(backup).execute("SELECT id FROM runs")] == ["aa"]


def test_an_artifact_is_stored_once_and_damage_is_noticed(ledger, tmp_path):
    create(ledger, "aa")
    name = ledger.store_artifact(b"content", "aa")
    assert ledger.store_artifact(b"content", "aa") == name and ledger.artifact(name) == b"content"
    (file,) = tmp_path.glob("artifacts/*/*")
    file.chmod(0o600)
    file.write_bytes(b"altered")
    with pytest.raises(StorageError, match="damaged"):
        ledger.artifact(name)
