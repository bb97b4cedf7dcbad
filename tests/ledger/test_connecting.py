"""What may lie between Retinue and its ledger: a network file system, a standby or a pooler."""

import os
import sqlite3
from contextlib import ExitStack, closing
from types import SimpleNamespace

import psutil
import psycopg
import pytest

from retinue.core.errors import StorageError
from retinue.ledger import sqlite
from retinue.ledger.reader import LedgerReader
from retinue.ledger.writer import Ledger
from tests.support.daemons import PgBouncer, Standby
from tests.support.ledgers import create
from tests.support.model_server import say


@pytest.fixture
def become(monkeypatch, tmp_path):
    """Return a function that gives this machine a name, and the ledger's folder a type of file system."""

    def become(host, file_system):
        mounts = [("/", "ext4"), (str(tmp_path), "autofs"), (str(tmp_path), file_system)]
        found = [SimpleNamespace(mountpoint=place, fstype=kind) for place, kind in mounts]
        monkeypatch.setattr(psutil, "disk_partitions", lambda all: found)
        monkeypatch.setattr(os, "uname", lambda: SimpleNamespace(nodename=host))

    return become


@pytest.mark.parametrize("first", [Ledger, LedgerReader])
@pytest.mark.parametrize("second", [Ledger, LedgerReader])
def test_on_a_network_file_system_hosts_take_turns(tmp_path, become, first, second):
    become("before", "nfs4")
    with closing(Ledger(tmp_path)) as ledger:
        create(ledger, "aa").release()
    become("one", "nfs4")
    with closing(first(tmp_path)) as ledger, closing(second(tmp_path)) as beside:
        assert ledger.has_run("aa") and beside.has_run("aa")
        become("two", "nfs4")
        with pytest.raises(StorageError, match="is on nfs4, and the host one is using its ledger"):
            second(tmp_path).has_run("aa")
    with closing(second(tmp_path)) as ledger:
        assert ledger.has_run("aa")


def test_on_a_local_disk_the_host_may_be_renamed(tmp_path, become):
    become("one", "ext4")
    with closing(Ledger(tmp_path)) as ledger:
        become("two", "ext4")
        with closing(Ledger(tmp_path)) as renamed:
            create(renamed, "aa").release()
        assert ledger.has_run("aa")


def test_the_log_stays_short_and_is_checkpointed_only_while_nothing_can_commit(tmp_path, monkeypatch):
    file, connect, was_locked = tmp_path / "ledger.db", sqlite3.connect, []

    def note_checkpoint(statement):
        if "wal_checkpoint" in statement:
            with closing(connect(file, timeout=0)) as rival:
                try:
                    rival.execute("BEGIN IMMEDIATE")
                    was_locked.append(False)
                except sqlite3.OperationalError:
                    was_locked.append(True)

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(note_checkpoint)
        return connection

    monkeypatch.setattr(sqlite3, "connect", traced)
    with closing(Ledger(tmp_path)) as one, closing(Ledger(tmp_path)) as two:
        one.execute("CREATE TABLE filling (content BLOB)")
        for ledger in [one, two] * 20:
            size, checkpoints = file.stat().st_size, len(was_locked)
            with ledger.change(durable=False):
                ledger.execute("INSERT INTO filling VALUES (zeroblob(?))", sqlite.WAL_BYTES // 8)
            assert (file.stat().st_size > size) == (len(was_locked) > checkpoints)
            assert os.path.getsize(f"{file}-wal") < 1.2 * sqlite.WAL_BYTES
        assert was_locked == [True] * 4 and not one.problems()


def test_of_several_hosts_the_primary_is_used(project, postgresql, tmp_path):
    address = postgresql.new_database()
    with Standby(tmp_path, postgresql) as standby:
        project.share_ledger(address.replace("@", f"@127.0.0.1:{standby.port},"))
        project.server.script = [say("Done.")]
        assert project.json("ask", "scout", "Look.")["output"] == "Done."


def through(pooler, postgresql):
    return postgresql.new_database().replace(f":{postgresql.port}/", f":{pooler.port}/")


def test_a_pooler_in_session_mode_works(project, postgresql, tmp_path):
    with PgBouncer(tmp_path, postgresql, pool_mode="session") as pooler:
        project.share_ledger(through(pooler, postgresql))
        project.server.script = [say("Done.")]
        assert project.json("ask", "scout", "Look.")["output"] == "Done."


@pytest.mark.parametrize("in_turn", [0, 1])
@pytest.mark.parametrize("sessions", [1, 2, 3])
def test_a_pooler_in_transaction_mode_is_refused_and_left_as_it_was(postgresql, tmp_path, sessions, in_turn):
    def search_paths():
        with ExitStack() as stack:  # Each open transaction holds one of the pool's sessions.
            clients = [stack.enter_context(psycopg.connect(address)) for _ in range(sessions)]
            return [client.execute("SHOW search_path").fetchone() for client in clients]

    with PgBouncer(tmp_path, postgresql, pool_mode="transaction", server_round_robin=in_turn) as pooler:
        address = through(pooler, postgresql)
        before = search_paths()
        with pytest.raises(StorageError, match="pooler in transaction mode"):
            Ledger(tmp_path, address)
        assert search_paths() == before
