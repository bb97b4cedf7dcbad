"""Each of these holds on SQLite and on PostgreSQL."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retinue.core.errors import ConflictError, NotFoundError, StorageError, UsageError
from retinue.core.limits import KEY_CHARACTERS
from retinue.core.runs.events import Noted, StateChanged
from retinue.core.runs.run import Reason, State
from retinue.core.runs.usage import Usage
from retinue.ledger import pruning
from retinue.ledger.migrations import MIGRATIONS
from retinue.ledger.postgresql import PostgreSQL
from retinue.ledger.reader import LedgerReader
from retinue.ledger.sqlite import SQLite
from retinue.ledger.writer import Ledger
from tests.support.ledgers import create


@pytest.fixture(params=["sqlite", "postgresql"])
def address(request):
    return request.getfixturevalue("postgresql").new_database() if request.param == "postgresql" else None


@pytest.fixture
def ledger(tmp_path, address):
    ledger = Ledger(tmp_path, address)
    yield ledger
    ledger.close()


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
        assert ledger.claims.take("aa") is None
    assert ledger.run("aa").reason == "interrupted"
    with ledger.claims.take("aa") as owner:
        with pytest.raises(ConflictError, match="taken over"):
            ledger.record(former, Noted("late"))
        ledger.record(owner, Noted("mine"))
    assert (tmp_path / "locks/aa").exists()


def test_usage_is_charged_up_the_ancestors(ledger):
    with create(ledger, "aa"), create(ledger, "bb", "aa") as child, create(ledger, "cc", "bb") as grandchild:
        ledger.record(grandchild, usage=Usage(turns=1, cost=0.5))
        ledger.record(child, usage=Usage(turns=2, cost=None))
    assert [(run.usage.turns, run.usage.cost, run.usage.is_partial) for run in ledger.runs("w", 9)] == [
        (1, 0.5, False),
        (3, 0.5, True),
        (3, 0.5, True),
    ]


def test_an_id_is_any_unique_prefix(ledger):
    for id in ("abc1", "abd2"):
        create(ledger, id).release()
    assert [ledger.find_run(reference, "w").id for reference in ("ABC", "last")] == ["abc1", "abd2"]
    with pytest.raises(UsageError, match="Several"):
        ledger.find_run("ab", "w")
    for reference in ("", "%", "ac"):
        with pytest.raises(NotFoundError):
            ledger.find_run(reference, "w")


def test_a_reader_that_came_first_sees_every_later_write(tmp_path, address):
    reader = LedgerReader(tmp_path, address)
    assert asyncio.run(reader.wait_for_change(0, timeout=0)) == 0
    ledger = Ledger(tmp_path, address)
    with create(ledger, "aa"):
        cursor = asyncio.run(reader.wait_for_change(0, timeout=60))
        ledger.post("aa", *[Noted("x")] * 600)
    assert asyncio.run(reader.wait_for_change(cursor, timeout=60)) > cursor > 0
    assert [event.seq for event in reader.events("aa", after=3)] == list(range(4, 602))


def test_many_first_openers_and_writers_lose_nothing(tmp_path, address):
    def write(number):
        ledger = Ledger(tmp_path, address)
        with create(ledger, f"{number:02}") as claim:
            for _ in range(10):
                ledger.record(claim, Noted("x"))

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(write, range(12)))
    reader = LedgerReader(tmp_path, address)
    assert [len(list(reader.events(run.id))) for run in reader.runs(None, 99)] == [11] * 12


def test_migrations_run_forward_and_a_failed_one_changes_nothing(ledger, tmp_path, address):
    def migrated(*steps):
        migrations = [*MIGRATIONS, steps]
        return (
            PostgreSQL(address, migrations)
            if address
            else SQLite.for_reading(tmp_path / "ledger.db", migrations)
        )

    create(ledger, "aa").release()
    step = "ALTER TABLE runs ADD COLUMN colour TEXT DEFAULT 'red'"
    with pytest.raises(StorageError):
        migrated(step, "SELECT * FROM nowhere")
    assert LedgerReader(tmp_path, address).run("aa").id == "aa"

    assert [tuple(row) for row in migrated(step).execute("SELECT id, colour FROM runs")] == [("aa", "red")]
    with pytest.raises(StorageError, match="Upgrade Retinue"):
        Ledger(tmp_path, address)
    if address:  # A worker that was connected before writes no more.
        with pytest.raises(StorageError, match="Upgrade Retinue"):
            ledger.post("aa", Noted("late"))
    else:
        backup = tmp_path / f"ledger.format-{len(MIGRATIONS)}.db"
        assert backup.stat().st_mode & 0o777 == 0o600
        assert [row[0] for row in SQLite.for_reading(backup).execute("SELECT id FROM runs")] == ["aa"]


def test_an_artifact_is_stored_once_and_damage_is_noticed(ledger):
    create(ledger, "aa")
    name = ledger.store_artifact(content := bytes(range(256)), "aa")
    assert ledger.store_artifact(content, "aa") == name and ledger.artifact(name) == content
    assert (ledger.artifacts.names(), ledger.problems()) == ([name], [])
    ledger.artifacts.delete(name)
    assert "is missing" in ledger.problems()[0]
    ledger.artifacts.write(name, b"altered")
    with pytest.raises(StorageError, match="damaged"):
        ledger.artifact(name)


def test_any_text_comes_back_as_it_was(ledger):
    claim = create(ledger, "aa")

    @given(st.text(st.sampled_from("\0\ufdd001?%$'\\\u0416") | st.characters(codec="utf-8")))
    def check(text):
        ledger.record(claim, Noted(text), output=text, durable=False)
        (*_, event) = ledger.events("aa", ledger.last_seq("aa") - 1)
        assert (ledger.run("aa").output, event.fact.message) == (text, text)

    check()


def test_a_key_names_one_run_and_a_conversation_has_one_at_a_time(ledger):
    with create(ledger, "aa", key="\U0001f511" * KEY_CHARACTERS):
        with pytest.raises(ConflictError, match="exists"):
            create(ledger, "bb", key="\U0001f511" * KEY_CHARACTERS)
        with pytest.raises(ConflictError, match="has not ended"):
            create(ledger, "cc", conversation="aa")
    assert [run.id for run in ledger.runs(None, 9)] == ["aa"]


def test_the_queue_gives_each_due_run_to_one_worker_oldest_first(ledger):
    for id in ("cc", "aa", "bb"):
        create(ledger, id, queued=True).release()
    with ledger.claims.take_if_due("aa") as claim:
        assert ledger.claims.take_if_due("aa") is None
        ledger.requeue(claim, delay=3600)
    assert (ledger.due_runs(9, running=True), ledger.claims.take_if_due("aa")) == (["cc", "bb"], None)


def test_pruning_takes_a_conversation_with_its_children_and_artifacts(ledger):
    with create(ledger, "aa") as root, create(ledger, "bb", "aa") as child, create(ledger, "cc"):
        ledger.store_artifact(b"old", "bb")
        kept = ledger.store_artifact(b"kept", "cc")
        ledger.record(root, StateChanged(State.CANCELLED, Reason.CANCELLED))
        later = datetime.now(UTC) + timedelta(days=1)
        assert not pruning.delete(ledger, "aa", later)
        ledger.record(child, StateChanged(State.CANCELLED, Reason.CANCELLED))
    assert pruning.delete(ledger, "aa", later) and pruning.delete_unused(ledger) == 1
    assert ([run.id for run in ledger.runs(None, 9)], ledger.artifacts.names()) == (["cc"], [kept])


def test_a_writer_that_does_not_wait_is_refused_at_once_and_can_go_on(ledger, tmp_path, address):
    with closing(Ledger(tmp_path, address)) as other:
        with ledger.change(), pytest.raises(StorageError, match="locked"), other.change(waits=False):
            pass
        create(other, "aa").release()
    assert ledger.has_run("aa")


def test_events_after_a_negative_number_come_once_each(ledger):
    with create(ledger, "aa") as claim:
        ledger.record(claim, *[Noted("x")] * 299)
    assert [event.seq for event in ledger.events("aa", -1)] == list(range(1, 301))
