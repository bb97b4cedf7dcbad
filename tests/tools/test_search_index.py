import asyncio
import os
import shutil
import signal
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from retinue.core.limits import INLINE_RESULT_BYTES
from retinue.system.locks import Lock
from retinue.tools.definition import BuiltInTool
from retinue.tools.registry import BUILT_IN
from retinue.tools.search import limits
from retinue.tools.search.index import open_for_reading
from tests.support.model_steps import call, say
from tests.support.waiting import wait_until

SEARCHER = """
import asyncio, sys
from pathlib import Path
from retinue.core.ports.tools import ToolContext
from retinue.sandbox.run import RunSandboxes
from retinue.sandbox.scope import SandboxScope
from retinue.tools.registry import BUILT_IN
root, cache, *words = sys.argv[1:]
sandboxes = RunSandboxes(SandboxScope(run="r", root=Path(root), workspace=root, environ={}))
context = ToolContext(run="r", root=Path(root), private=(), cache=Path(cache), environment={}, seen={},
                      may_read=lambda _: True, artifact=lambda _: None, sandboxes=sandboxes)
for word in words:
    Path(root, word + ".txt").write_text(word)
    print(asyncio.run(BUILT_IN["search"].plan({"query": word}, context).perform()).text)
"""
DIE_BEFORE_A_COMMIT = """
import os, signal, sqlite3
connect = sqlite3.connect
def doomed(index, **options):
    def see(statement):
        if statement == "COMMIT" and os.path.exists(f"{index}-journal"):
            os.kill(os.getpid(), signal.SIGKILL)
    (database := connect(index, **options)).set_trace_callback(see)
    return database
sqlite3.connect = doomed
"""


class Search:
    """The tool, with a cache folder beside the workspace."""

    def __init__(self, workspace):
        self.workspace, self.cache, tool = workspace, workspace.outside / "cache", BUILT_IN["search"]
        self.tool = BuiltInTool(
            tool.spec, lambda arguments, context: tool.plan(arguments, replace(context, cache=self.cache))
        )

    def __call__(self, query, **arguments):
        return self.workspace.call(self.tool, query=query, **arguments)

    def files(self, query, **arguments):
        lines = self(query, **arguments).partition("\n\n")[0].split("\n")
        return list(dict.fromkeys(line.partition(":")[0] for line in lines if line != "No matches."))

    def start(self, query):
        return asyncio.create_task(self.workspace.plan(self.tool, query=query).perform())

    @contextmanager
    def process(self, *words, prelude=""):
        argv = [sys.executable, "-c", prelude + SEARCHER, self.workspace.root, self.cache, *words]
        with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield process
            finally:
                process.kill()

    @property
    def index(self):
        (index,) = self.cache.glob("search/*.db")
        return index

    def sql(self, statement):
        with closing(sqlite3.connect(self.index)) as database, database:
            return database.execute(statement).fetchall()


@pytest.fixture
def search(workspace):
    return Search(workspace)


def wordy(count):
    return {f"{n}.txt": " ".join(f"word{n}x{m}" for m in range(500)) for n in range(count)}


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("getUserName()", "user name"),
        ("get_user_name", "getUserName"),
        ("get-user-name", "GET_USER_NAME"),
        ("userName", "username"),
        ("parseHTTPHeaders", "http header"),
        ("listURLs", "url"),
        ("sha256sum", "256"),
        ("total_count-offset", "total_count"),
        ("__init__", "init"),
        ("retries", "retry"),
        ("parsing", "parsed"),
        ("Größe", "GRÖSSE"),
        ("cafe\u0301", "café"),
        ("résumé", "resume"),
        ("получитьИмя", "имя"),
        ("读取用户配置文件", "配置"),
        ("黒い猫です", "猫"),
        ("これはデータベースです", "データベース"),
        ("사용자를 찾기", "사용자"),
        ("नमस्ते दुनिया", "दुनिया"),
        ("ภาษาไทยง่าย", "ไทย"),
        ("“quoted”—dash", "quoted"),
    ],
)
def test_a_word_is_found_however_it_is_joined_or_written(workspace, search, text, query):
    workspace.add({"1": f"first\n    {text}\nlast\n", "2": "other 文字 दिन"})
    assert search(query) == f"1:2:{text}"


def test_a_definition_ranks_before_uses_then_other_spellings_then_parts(workspace, search):
    workspace.add(
        {
            "a.py": "user\n" * 9,
            "b.py": "load the user\n" * 9,
            "c.ts": "loadUser()\n" * 9,
            "d.py": "load_user()\n" * 4,
            "e.py": "import os\n\ndef load_user():\n    pass\n",
        }
    )
    assert search.files("load_user") == ["e.py", "d.py", "c.ts", "b.py", "a.py"]


def test_a_path_counts_for_more_than_a_mention(workspace, search):
    workspace.add({"billing/invoice.py": "", "a.md": "billing sends an invoice", "b.md": "other"})
    assert search("billing invoice") == "billing/invoice.py\na.md:1:billing sends an invoice"


def test_the_lines_shown_cover_the_words_and_the_definition(workspace, search):
    workspace.add({"a.py": "send()\n" * 30 + "def send():\n    slowly\n"})
    assert search("send slowly") == "a.py:1:send()\na.py:31:def send():\na.py:32:slowly"


def test_a_partial_match_says_so(workspace, search):
    workspace.add({"a": "needle"})
    assert search("needle thimble").startswith("a:1:needle\n\n[Nothing has all of the words")
    assert search("thimble") == "No matches."


@pytest.mark.parametrize("encoding", ["cp932", "euc_jp"])
def test_a_file_in_a_japanese_encoding_is_searched_as_japanese(workspace, search, encoding):
    line = "// 価格を表示する前に、税率を確認してください。"
    workspace.add({"price.c": f"{line}\n".encode(encoding)})
    assert search("価格") == f"price.c:1:{line}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_line_numbers_are_real_deep_in_a_file(workspace, search, encoding, end):
    workspace.add({"a": (f"some\ffiller{end}" * 9000 + f"é needle{end}").encode(encoding)})
    assert search("needle") == "a:9001:é needle"


def test_a_long_line_is_cut_around_the_match_and_never_inside_a_key(workspace, search):
    key = "sk-" + "Zq7" * 50
    workspace.add({"a": "x;" * 50_000 + f"{key} needle {key};" + "y;" * 50_000})
    assert search("needle") == "a:1:… needle …"


def test_any_query_is_only_words(new_workspace):
    search = Search(new_workspace())
    search.workspace.add({"a": "needle"})
    syntax = st.sampled_from([*"\"'*^:(){}+-,\0", " AND ", " NOT ", " NEAR(", "text:"])

    @settings(max_examples=25, deadline=None)
    @given(st.lists(syntax | st.text(max_size=3), max_size=8))
    def check(pieces):
        assert search.files("needle " + "".join(pieces)) == ["a"]

    check()
    assert search.workspace.failure(search.tool, query='"*" ()').code == "no_words"
    assert "Only the first 32 words" in search("needle " + "x " * 99)


def test_path_and_limit_narrow_the_result_which_fits_a_page(workspace, search):
    workspace.add({f"src/{n}": f"needle {'é' * 190}\n" * 3 for n in range(60)} | {"src2/a": "needle"})
    assert search.files("needle", path="src2") == search.files("needle", path="src2/a") == ["src2/a"]
    assert len(search.files("needle", path="src", limit=2)) == 2
    assert len(search("needle", limit=50).encode()) < INLINE_RESULT_BYTES
    assert search("needle").endswith("[More files may match. Add words, or give a `path`.]")


def test_a_word_that_every_file_has_still_finds_its_definition(workspace, search):
    filler = ("common" + " " * limits.CHUNK_CHARACTERS)[: limits.CHUNK_CHARACTERS - 1] + "\n"
    files = {f"z{n}": filler * 250 for n in range(limits.RANKED_CHUNKS // 250 + 1)}
    workspace.add({"a.py": "def common(): ...", **files})
    assert search.files("common", limit=3)[0] == "a.py"
    assert "so common" in search("common", limit=3)
    workspace.denied.update(list(files)[1:])
    assert search.files("common") == ["a.py", "z0"]


def test_it_covers_the_files_that_grep_does(workspace, search):
    names = ["a", ".hidden", "build/a", ".git/a", "state/a", ".env", "keys/id_rsa", "../outside"]
    workspace.add({**dict.fromkeys(names, "needle"), ".gitignore": "build", "binary": b"needle\0"})
    (workspace.root / "link").symlink_to(workspace.outside / "outside")
    (workspace.root / "folder").symlink_to(workspace.outside)
    os.mkfifo(workspace.root / "pipe")
    assert search.files("needle", path="build") == ["build/a"]
    assert sorted(search.files("needle")) == [".hidden", "a"]
    assert sorted(search.sql("SELECT name FROM files")) == [
        (b".gitignore",),
        (b".hidden",),
        (b"a",),
        (b"binary",),
    ]
    assert workspace.failure(search.tool, query="needle", path=".env").code == "secret_file"


@pytest.mark.skipif(sys.platform == "darwin", reason="names there are always UTF-8")
def test_an_odd_name_is_spelled_out(workspace, search):
    workspace.add({"a\udcff\nb": "needle"})
    assert search("needle") == "a\\xff\\nb:1:needle"


def test_a_denied_file_is_never_named_though_another_run_indexed_it(workspace, search):
    hidden = {f"hr/{n}": "needle needle" for n in range(limits.FIRST_CHUNKS + 5)}
    hidden["hr/huge"] = "x" * (limits.INDEXED_FILE_BYTES + 1)
    workspace.add({**hidden, "open": "a needle among more words"})
    assert "[Not searched: hr/huge (over 4 MiB).]" in search("needle")
    workspace.denied.update(hidden)
    assert search("needle") == "open:1:a needle among more words"


def test_the_index_is_private_holds_no_text_and_is_touched_on_use(workspace, search):
    workspace.add({"a": "token = sk-quokka-wombat"})
    assert search.files("wombat") == ["a"]
    assert b"quokka" not in search.index.read_bytes()
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (search.cache, search.index.parent, search.index)]
    assert modes == [0o700, 0o700, 0o600]
    os.utime(search.index, (1, 1))
    search("wombat")
    assert search.index.stat().st_mtime > 1
    with closing(open_for_reading(search.index)) as database, pytest.raises(sqlite3.Error, match="readonly"):
        database.execute("DELETE FROM files")


def test_edits_renames_and_deletions_show_at_once(workspace, search):
    file = workspace.root / "a"
    for word in ("apple", "mango", "lemon"):
        file.write_text(word)
        os.utime(file, (1, 1))
        assert search("apple mango lemon").startswith(f"a:1:{word}\n")
        assert search(word) == f"a:1:{word}"
    file.rename(workspace.root / "b")
    assert search("lemon") == "b:1:lemon"
    (workspace.root / "b").unlink()
    assert search("lemon") == "No matches."
    assert search.sql("SELECT * FROM files") == []


def test_a_settled_file_is_not_indexed_again_until_it_changes(workspace, search):
    workspace.add({"a": "apple"})
    os.utime(workspace.root / "a", (1, 1))
    wait_until(lambda: search("apple") and search.sql("SELECT id FROM files WHERE stamp NOT NULL") == [(1,)])
    workspace.add({"a": "mango"})
    os.utime(workspace.root / "a", (1, 1))
    assert search("mango") == "a:1:mango"


def test_an_index_that_is_mostly_outdated_is_rebuilt(workspace, search):
    workspace.add({"a": "needle", **{f"old/{n}": "" for n in range(limits.OUTDATED_CHUNKS + 1)}})
    search("needle")
    shutil.rmtree(workspace.root / "old")
    assert search("needle") == search("needle") == "a:1:needle"
    assert search.sql("SELECT count(*) FROM chunks_docsize") == [(1,)]


@pytest.mark.parametrize(
    "damage",
    [
        lambda search: search.index.write_bytes(b"no database" * 999),
        lambda search: os.truncate(search.index, 0),
        lambda search: os.truncate(search.index, 9000),
        lambda search: search.sql("PRAGMA user_version = 0") + search.sql("UPDATE files SET name = id"),
        lambda search: search.sql("DROP TABLE files"),
        lambda search: search.sql("UPDATE chunks_data SET block = x'ffffffffff' WHERE id > 10"),
        lambda search: shutil.rmtree(search.cache),
    ],
)
def test_a_damaged_or_older_index_is_rebuilt(workspace, search, damage):
    workspace.add({"a": "needle"})
    search("needle")
    damage(search)
    assert search("needle") == "a:1:needle"


def test_a_cache_that_cannot_be_written_points_to_grep(workspace, search):
    search.cache.write_text("")
    assert workspace.failure(search.tool, query="a").message.endswith("Use `grep`.")


def test_tasks_and_processes_each_find_their_own_edit(workspace, search):
    async def one(word):
        workspace.add({f"{word}.txt": word})
        assert (await search.start(word)).text.startswith(f"{word}.txt:1:{word}")

    async def many():
        await asyncio.gather(*(one(f"task{n}") for n in range(32)))

    workspace.add(wordy(20))
    with search.process("ant", "bee") as first, search.process("cat", "dog") as second:
        asyncio.run(many())
        assert first.communicate()[0] == "ant.txt:1:ant\nbee.txt:1:bee\n"
        assert second.communicate()[0] == "cat.txt:1:cat\ndog.txt:1:dog\n"


def test_a_kill_in_the_middle_of_a_write_is_harmless(workspace, search):
    search("needle")
    workspace.add(wordy(100))
    with search.process("needle", prelude=DIE_BEFORE_A_COMMIT) as process:
        assert process.wait() == -signal.SIGKILL
    assert search("needle") == "needle.txt:1:needle"
    assert search.sql("SELECT count(*) FROM files") == [(101,)]


def test_a_cancelled_search_gives_up_its_turn(workspace, search):
    async def cancel():
        with closing(sqlite3.connect(search.index)) as reader:  # so that the write cannot end unseen
            reader.executescript("BEGIN; SELECT * FROM state")
            writing, waiting = search.start("needle"), search.start("needle")
            while not Path(f"{search.index}-journal").exists():
                assert not writing.done()
                await asyncio.sleep(0)
        while not writing.done():
            writing.cancel(), waiting.cancel()
            await asyncio.sleep(0)
        assert writing.cancelled() and waiting.cancelled()

    search("needle")
    workspace.add({"a": "needle", **wordy(60)})
    asyncio.run(cancel())
    Lock.acquire(search.index.with_suffix(".lock"), 0).release()
    assert search("needle") == "a:1:needle"


def test_a_full_index_says_that_it_is_partial(workspace, search):
    workspace.add({"a": "needle"})
    search("needle")
    os.truncate(search.index, limits.INDEX_BYTES)
    workspace.add({"b": "needle"})
    assert search("needle").startswith("a:1:needle\n\n[The index is partial")


def test_an_agent_searches_and_its_key_is_neither_shown_nor_stored(project):
    key = project.environ["OPENAI_API_KEY"]
    project.write("client.py", f"apiToken = '{key}'\n")
    project.server.script = [call("search", query='"api token*'), say("Done.")]
    project.run("ask", "reviewer", "Look")
    assert "client.py:1:apiToken = '[hidden: OPENAI_API_KEY]'" in str(project.results).replace("\\'", "'")
    (index,) = project.state.glob("cache/search/*.db")
    assert key.encode() not in index.read_bytes()
