"""Making a backup, and what a restore or `doctor` does with a damaged one or a damaged ledger."""

import json
import os
import shutil
import signal
import sqlite3
import stat
import tarfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from retinue.core.runs.events import Noted
from retinue.ledger.reader import LedgerReader
from retinue.ledger.tables import TABLES
from retinue.ledger.writer import Ledger
from tests.support.ledgers import create
from tests.support.model_server import call, say
from tests.support.project import finish
from tests.support.waiting import wait_until

KEY = bytes(range(32))
# Sends the process a signal just before its Nth change to a folder's entries.
SIGNAL_AT = """
import os, sys
if wanted := os.environ.get("SIGNAL_AT"):
    number, events, left = wanted.split()[0], wanted.split()[1].split(","), [int(wanted.split()[2])]
    def count(event, arguments):
        if event in events:
            left[0] -= 1
            if not left[0]:
                os.kill(os.getpid(), int(number))
    sys.addaudithook(count)
"""


@pytest.fixture(params=["sqlite", "postgresql"])
def either(request, project):
    if request.param == "postgresql":
        project.share_ledger(request.getfixturevalue("postgresql").new_database())


@pytest.fixture
def folder(tmp_path):
    return tmp_path.resolve() / "saved"


def edit(project, text):
    """Run an agent that replaces this text in a file, which stores both versions and the change."""
    project.write("a.txt", text)
    steps = [call("read", path="a.txt"), call("write", path="a.txt", content="new"), say("Done.")]
    project.server.script = lambda request: steps[request.turn]
    return project.json("ask", "coder", "Edit.", "--allow", "write")["id"]


def ids(project):
    return [run["id"] for run in project.json("runs")]


def sql(file, *statements):
    with closing(sqlite3.connect(file)) as database, database:
        for statement in statements:
            database.execute(statement)


def artifact_files(folder):
    return sorted(folder.glob("artifacts/*/*"))


def overwrite(path, content):
    path.chmod(0o600)
    path.write_bytes(content)


def ledger_finding(project):
    project.environ["PATH"] = project.environ["PATH"].split(":")[0]
    return next(one for one in project.json("doctor", code=None) if one["area"] == "ledger")


def signalled(project, number, events, count):
    return project.environ | {"SIGNAL_AT": f"{int(number)} {events} {count}"}


def test_every_table_is_copied(tmp_path):
    with closing(Ledger(tmp_path)) as ledger:
        tables = {row[0] for row in ledger.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    tables = {name for name in tables if "trigrams" not in name}  # Triggers fill these from `texts`.
    assert tables - TABLES.keys() == {"changes", "identity", "artifact_bodies", "reservations"}


def test_a_backup_is_private_renewed_in_place_and_brings_back_a_lost_state_folder(project, either, folder):
    first = edit(project, "one")
    project.write(project.state / "snapshot.key", KEY)
    assert project.json("ledger", "backup", folder)["copied"] == 3
    copy = min(artifact_files(folder))
    inode = copy.stat().st_ino
    second = edit(project, "two")

    made = project.json("ledger", "backup", folder)

    assert (made["runs"], made["artifacts"], made["copied"], copy.stat().st_ino) == (2, 5, 2, inode)
    assert sorted(os.listdir(folder)) == ["artifacts", "backup.lock", "ledger.db", "snapshot.key"]
    assert not any(path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir()))
    events = project.events(first)
    shutil.rmtree(project.state)
    if project.address:
        with project.reader() as ledger:
            ledger.execute("DROP SCHEMA retinue CASCADE")
        project.configure("")

    assert project.json("ledger", "restore", folder, "--yes")["waiting"] == []

    key = project.state / "snapshot.key"
    assert (key.read_bytes(), stat.S_IMODE(key.stat().st_mode)) == (KEY, 0o600)
    assert (ids(project), project.events(first)) == ([second, first], events)
    assert project.json("runs", "--grep", project.json("show", first)["title"])[-1]["id"] == first
    with project.reader() as ledger:
        assert ledger.problems() == []
        assert {b"one", b"two", b"new"} < set(map(ledger.artifact, ledger.artifact_names()))


def test_what_a_restore_replaces_can_be_restored_even_after_a_prune(project, either, folder):
    first = edit(project, "one")
    project.write(project.state / "snapshot.key", KEY)
    project.run("ledger", "backup", folder)
    second = edit(project, "two")
    project.write(project.state / "snapshot.key", KEY[::-1])
    kept = project.json("ledger", "restore", folder, "--yes")["kept"]
    assert (ids(project), (project.state / "snapshot.key").read_bytes()) == ([first], KEY)
    project.run("runs", "prune", "--older-than", "0")

    project.run("ledger", "restore", kept, "--yes")

    assert (ids(project), (project.state / "snapshot.key").read_bytes()) == ([second, first], KEY[::-1])
    project.run("undo", second)
    assert project.read("a.txt") == "two"


def test_a_backup_moves_between_sqlite_and_postgresql(project, postgresql, folder, tmp_path):
    project.server.script = lambda _: say("Seen.")
    run = project.json("ask", "scout", "Look.", "--queue")["id"]
    project.run("ledger", "backup", folder)
    project.share_ledger(postgresql.new_database())
    project.run("ledger", "restore", folder, "--yes")
    project.run("reconcile", run, "--did-not-happen")
    project.run("worker", "--until-empty")
    other = project.json("ask", "scout", "Look.", "--queue")["id"]
    project.run("ledger", "backup", folder)
    (project.state / "config.toml").unlink()
    project.run("ledger", "restore", folder, "--yes")
    project.run("reconcile", other, "--did-not-happen")
    project.run("worker", "--until-empty")
    assert [each["output"] for each in project.json("runs")] == ["Seen.", "Seen."]


def test_backups_made_while_a_writer_stores_artifacts_are_whole(project, either, folder):
    stop = threading.Event()

    def write(ledger):
        while not stop.wait(0.02):
            ledger.store_artifact(os.urandom(8), "aa")

    with closing(Ledger(project.state, project.address)) as ledger, create(ledger, "aa"):
        (writer := threading.Thread(target=write, args=[ledger])).start()
        try:
            counts = [project.json("ledger", "backup", folder)["artifacts"] for _ in range(3)]
        finally:
            stop.set()
            writer.join()
    assert counts[0] < counts[2] == project.json("ledger", "restore", folder, "--yes")["backup"]["artifacts"]


def test_a_prune_takes_nothing_from_a_backup_under_way(project, either, folder):
    runs = [edit(project, "two"), edit(project, "one")][::-1]
    project.on_startup(SIGNAL_AT)
    with project.start(
        "ledger", "backup", folder, env=signalled(project, signal.SIGSTOP, "os.rename", 1)
    ) as slow:
        os.waitid(os.P_PID, slow.pid, os.WSTOPPED)
        project.run("runs", "prune", "--older-than", "0")
        assert ids(project) == []
        slow.send_signal(signal.SIGCONT)
        assert slow.wait(60) == 0
    project.run("ledger", "restore", folder, "--yes")
    assert ids(project) == runs

    project.run("runs", "prune", "--older-than", "0")
    project.run("ledger", "backup", folder)
    assert artifact_files(folder) == artifact_files(project.state) == []


def test_a_killed_backup_leaves_none_or_the_one_before(project, folder, tmp_path):
    first = edit(project, "one")
    project.on_startup(SIGNAL_AT)
    elsewhere = project.environ | {"RETINUE_HOME": str(tmp_path / "elsewhere")}
    for count in (1, 2):  # before its artifact, and before its database
        killed = signalled(project, signal.SIGKILL, "os.rename", count)
        project.run("ledger", "backup", folder, env=killed, fresh=True, code=-signal.SIGKILL)
        project.run("ledger", "restore", folder, "--yes", env=elsewhere, code=3)
    project.run("ledger", "backup", folder)
    project.run("runs", "prune", "--older-than", "0")
    edit(project, "two")
    project.run("ledger", "backup", folder, env=killed, fresh=True, code=-signal.SIGKILL)
    project.run("ledger", "restore", folder, "--yes")
    assert ids(project) == [first]


def test_a_restore_that_is_killed_at_any_step_mixes_nothing_and_can_be_repeated(project, folder):
    first = edit(project, "one")
    project.run("ledger", "backup", folder)
    second = edit(project, "two")
    project.on_startup(SIGNAL_AT)
    shutil.copytree(project.state, before := project.home / "before", symlinks=True)
    outcomes = []
    for count in range(1, 20):
        shutil.rmtree(project.state)
        shutil.copytree(before, project.state, symlinks=True)
        killed = signalled(project, signal.SIGKILL, "os.rename,os.symlink,os.remove", count)
        if not project.run(
            "ledger", "restore", folder, "--yes", env=killed, fresh=True, code=None
        ).returncode:
            break
        found = project.json("runs", code=None)
        outcomes.append(found["error"]["hint"] if "error" in found else len(found))
        project.run("ledger", "restore", folder, "--yes")
        assert ids(project) == [first]
        kept = min(project.state.glob("restores/*/ledger.db")).parent
        assert ids_in(project, kept) == [second, first]
    assert list(dict.fromkeys(outcomes)) == [2, "Run `retinue ledger restore FOLDER` again.", 1]


def ids_in(project, state):
    return [run["id"] for run in project.json("runs", env=project.environ | {"RETINUE_HOME": str(state)})]


def change_a_word(file):
    overwrite(file, file.read_bytes().replace(b"Done.", b"Gone."))


DAMAGED_BACKUPS = {
    "a changed word": lambda folder: change_a_word(folder / "ledger.db"),
    "an empty file": lambda folder: overwrite(folder / "ledger.db", b""),
    "half a file": lambda folder: os.truncate(folder / "ledger.db", 40960),
    "no artifact": lambda folder: artifact_files(folder)[0].unlink(),
    "a changed artifact": lambda folder: overwrite(artifact_files(folder)[0], b"other"),
    "no key": lambda folder: (folder / "snapshot.key").unlink(),
}


@pytest.mark.parametrize("damage", DAMAGED_BACKUPS)
def test_a_damaged_backup_is_refused_and_the_next_one_mends_it(project, folder, damage):
    edit(project, "one")
    project.write(project.state / "snapshot.key", KEY)
    project.run("ledger", "backup", folder)
    project.run("ask", "scout", "Look.", "--queue")
    runs = project.json("runs")
    DAMAGED_BACKUPS[damage](folder)
    message = project.json("ledger", "restore", folder, "--yes", code=1)["error"]["message"]
    assert message.startswith(f"The backup cannot be used: {folder}") and project.json("runs") == runs
    project.run("ledger", "backup", folder)
    project.run("ledger", "restore", folder, "--yes")


DAMAGED_LEDGERS = {
    "is empty": lambda state: overwrite(state / "ledger.db", b""),
    "not a database": lambda state: overwrite(state / "ledger.db", b"garbage" * 999),
    "malformed": lambda state: os.truncate(state / "ledger.db", 40960),
    "event 2 of run": lambda state: sql(state / "ledger.db", "UPDATE events SET fact = '{' WHERE seq = 2"),
    "cannot be read": lambda state: sql(state / "ledger.db", "UPDATE runs SET state = 'odd'"),
    "the spec": lambda state: sql(state / "ledger.db", "UPDATE mandates SET body = '{}'"),
    "is missing": lambda state: artifact_files(state)[0].unlink(),
    "is damaged.": lambda state: overwrite(artifact_files(state)[0], b""),
}


@pytest.mark.parametrize("fault", DAMAGED_LEDGERS)
def test_doctor_finds_damage_which_spoils_no_backup_and_a_restore_mends(project, folder, fault):
    run = edit(project, "one")
    project.run("ledger", "backup", folder)
    DAMAGED_LEDGERS[fault](project.state)
    found = ledger_finding(project)
    assert (
        found["level"] == "error" and fault in found["message"] and "ledger restore FOLDER" in found["hint"]
    )
    project.run("ledger", "backup", folder, code=0 if fault in ("is missing", "is damaged.") else 1)

    project.run("ledger", "restore", folder, "--yes")

    assert (ledger_finding(project)["level"], ids(project)) == ("ok", [run])


def test_a_damaged_event_on_either_database_names_the_command_that_mends_it(project, either, folder):
    run = edit(project, "one")
    project.run("ledger", "backup", folder)
    with closing(Ledger(project.state, project.address)) as ledger:
        ledger.execute("UPDATE events SET fact = '{' WHERE seq = 2")
    assert "retinue ledger restore FOLDER" in project.run("show", run, code=1).stderr
    project.run("ledger", "restore", folder, "--yes")
    project.run("show", run)


def test_an_artifact_that_the_ledger_has_lost_is_named_and_the_rest_is_saved(project, folder):
    run = edit(project, "one")
    lost = min(artifact_files(project.state))
    lost.unlink()
    assert project.json("ledger", "backup", folder, code=1)["lacking"] == [lost.name]
    assert lost.name in project.run("ledger", "restore", folder, "--yes").stderr and ids(project) == [run]


def test_a_sqlite_that_is_too_old_is_named(project):
    project.on_startup("import sqlite3\nsqlite3.sqlite_version_info = (3, 34, 1)")
    project.forks = None
    assert "has SQLite 3.34.1, and the ledger needs 3.35" in ledger_finding(project)["message"]
    assert "SQLite 3.34.1" in project.run("ask", "scout", "Look.", code=1).stderr


def test_a_backup_replaces_nothing_but_an_earlier_one_of_the_same_ledger(project, folder):
    project.run("ledger", "backup", folder, code=3)
    assert not folder.exists()
    edit(project, "one")
    mode = project.root.stat().st_mode
    for wrong in (project.root, project.root / "a.txt", project.state, project.state / "inside"):
        project.run("ledger", "backup", wrong, code=2)
    assert project.root.stat().st_mode == mode
    project.run("ledger", "backup", folder)
    (project.state / "ledger.db").unlink()
    edit(project, "two")
    assert project.json("ledger", "backup", folder, code=5)["error"]["code"] == "other_ledger"


def test_a_backup_that_is_copied_into_place_by_hand_executes_nothing(project, folder):
    project.run("ask", "scout", "Look.", "--queue")
    project.run("ledger", "backup", folder)
    shutil.copy(folder / "ledger.db", project.state)
    with project.start("worker") as worker:
        wait_until(lambda: "retinue ledger restore FOLDER" in worker.stderr.readline())
    assert project.server.requests == []
    project.run("ledger", "restore", folder, "--yes")


def test_a_restore_needs_a_persons_consent(project, folder):
    first = edit(project, "one")
    project.run("ledger", "backup", folder)
    second = edit(project, "two")
    restore = ("ledger", "restore", str(folder))
    assert project.json(*restore, input="y\n", code=2)["error"]["code"] == "needs_consent"
    for variable, code in (("RETINUE_RUN", "inside_run"), ("RETINUE_MEMBER", "inside_member")):
        refused = project.json(*restore, "--yes", env=project.environ | {variable: first}, code=2)
        assert refused["error"]["code"] == code
    project.run("ledger", "backup", folder, env=project.environ | {"RETINUE_RUN": first}, code=2)
    for answer, code, runs in (("n", 1, [second, first]), ("y", 0, [first])):
        terminal = project.terminal(*restore)
        terminal.expect(r"Restore it\?")
        terminal.sendline(answer)
        assert (finish(terminal), ids(project)) == (code, runs)


def test_a_state_folder_of_the_last_release_is_restored_and_a_newer_one_refused(project, either, tmp_path):
    with tarfile.open(Path(__file__).parent.parent / "promises/format-1.tar.xz") as archive:
        archive.extractall(tmp_path / "old", filter="data")
    (file,) = tmp_path.glob("old/**/ledger.db")
    then = json.loads((tmp_path / "old/expected.json").read_text())["printed"]["runs"]
    content = file.read_bytes()

    waiting = project.json("ledger", "restore", file.parent, "--yes")["waiting"]

    unended = {run["id"] for run in then if run["state"] in ("queued", "waiting") and not run["parent"]}
    assert unended and unended <= set(waiting) and file.read_bytes() == content
    assert {run["id"] for run in then} <= {run["id"] for run in project.json("runs", "--all")}
    sql(file, "PRAGMA user_version = 99")
    assert (
        project.json("ledger", "restore", file.parent, "--yes", code=1)["error"]["code"] == "ledger_too_new"
    )


def test_a_revoked_token_does_not_come_back(project, either, folder):
    kept, revoked = (project.json("tokens", "create", name)["id"] for name in ("kept", "revoked"))
    project.run("ledger", "backup", folder)
    project.run("tokens", "revoke", revoked)
    assert project.json("ledger", "restore", folder, "--yes")["revoked_tokens"] == 1
    assert [token["id"] for token in project.json("tokens", "list")] == [kept]


def test_a_killed_restore_leaves_a_shared_ledger_as_it_was(project, postgresql, folder):
    project.share_ledger(postgresql.new_database())
    first = edit(project, "one")
    project.write(project.state / "snapshot.key", KEY)
    project.run("ledger", "backup", folder)
    second = edit(project, "two")
    project.on_startup(SIGNAL_AT)
    # The kept ledger's two artifacts, key and database come first, then the key and the commit.
    killed = signalled(project, signal.SIGKILL, "os.rename", 5)
    project.run("ledger", "restore", folder, "--yes", env=killed, fresh=True, code=-signal.SIGKILL)
    assert ids(project) == [second, first]
    project.run("ledger", "restore", folder, "--yes")
    assert ids(project) == [first]


def test_a_busy_writers_last_write_is_kept_and_none_reaches_the_restored_ledger(project, either, folder):
    written = []

    def write(ledger, claim):
        while True:
            ledger.record(claim, Noted("x"), durable=False)
            written.append(1)
            time.sleep(0.001)  # SQLite's lock is not fair

    with closing(Ledger(project.state, project.address)) as ledger, create(ledger, "aa") as claim:
        project.run("ledger", "backup", folder)
        with ThreadPoolExecutor() as pool:
            writer = pool.submit(write, ledger, claim)
            kept = project.json("ledger", "restore", folder, "--yes")["kept"]
            assert writer.exception(60).code == "claim_lost"
        assert [event.type for event in ledger.events("aa")] == ["run_created", "state_changed"]
    with closing(LedgerReader(Path(kept))) as replaced:
        assert replaced.last_seq("aa") == 1 + len(written) > 1
