import asyncio
import os
import re
import sys

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinue.core.limits import INLINE_RESULT_BYTES
from retinue.system.processes import kill_marked
from retinue.tools import limits
from tests.support.waiting import wait_until

TREE = ["a/a/b", "a/b/a/ab", "a/b.c", "a/ab", "ab/a", "b", "ba/b/a", "c c", "[a]"]
PIECES = [
    "a",
    "b",
    "c",
    ".",
    "*",
    "?",
    "/",
    "/",
    "**/",
    "[ab]",
    "[!a]",
    "[a-c]",
    "[[:alpha:]]",
    " ",
    "\\ ",
    "\\[",
]
RULE = st.tuples(st.sampled_from(["", "", "!"]), st.lists(st.sampled_from(PIECES), min_size=1, max_size=4))
# In `a**/b`, git lets the stars cross a slash, against its own manual.
RULES = st.lists(
    RULE.map(lambda rule: rule[0] + "".join(rule[1])).filter(lambda rule: not re.search(r"[^/*!]\*\*", rule)),
    max_size=4,
).map("\n".join)


@pytest.fixture(scope="module")
def repository(new_workspace):
    workspace = new_workspace()
    workspace.add(dict.fromkeys(TREE, ""))
    workspace.git("init")
    return workspace


@settings(max_examples=300)
@given(RULES, RULES, st.sampled_from(["", "a/**", "**", "a/**/a", "**/b/**/"]))
def test_list_ignores_what_git_ignores(repository, outer, inner, excluded):
    repository.add({".gitignore": outer, "a/.gitignore": inner, ".git/info/exclude": excluded})
    listed = repository.call("list", depth=9).partition("Nothing to list.")[0].splitlines()
    expected = repository.git("ls-files", "--others", "--exclude-standard").splitlines()
    assert [name for name in listed if not name.endswith("/")] == sorted(expected)


def test_gitignore_counts_with_no_repository_and_as_windows_saves_it(workspace):
    workspace.add({".gitignore": "\ufeffbuild/\r\n*.log\r\n", "src/.gitignore": "!keep.log"})
    workspace.add(dict.fromkeys(["build/a", "a.log", "src/keep.log", "src/b.log", "state/a"], "word"))
    assert workspace.call("list") == ".gitignore\nsrc/\nsrc/.gitignore\nsrc/keep.log"
    assert workspace.call("grep", pattern="word") == "src/keep.log:1:word"
    assert workspace.call("grep", pattern="word", path="src") == "src/keep.log:1:word"
    assert workspace.call("list", path="build") == "build/a"


def test_the_enclosing_repositorys_rules_reach_the_workspace(workspace):
    workspace.git("init", "..")
    workspace.add({"../.gitignore": "/workspace/a", "a": "", "b": ""})
    assert workspace.call("list") == "b"


def test_a_rule_that_would_backtrack_is_harmless(workspace):
    workspace.add({".gitignore": "*a" * 30 + "*b\n" + "**/a/" * 20 + "b", "a" * 200: "", "a/" * 60 + "c": ""})
    assert workspace.call("list", glob="*c") == "a/" * 60 + "c"


def test_a_listing_can_be_cancelled_while_it_loads_a_vast_gitignore(workspace):
    workspace.add({".gitignore": "".join(f"*a{number}*\n" for number in range(25_000))})

    async def drive():
        task = asyncio.create_task(workspace.plan("list", glob="*").perform())
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()

    asyncio.run(drive())


def test_list_goes_a_few_levels_deep_unless_it_has_a_glob(workspace):
    workspace.add({"a/b/c/d.py": "", "a/e.ts": "", "f.md": ""})
    assert workspace.call("list", depth=1.0).startswith("a/\nf.md\n\n[Folders 1 deep are not opened.")
    assert "d.py" not in workspace.call("list")
    assert workspace.call("list", glob="*.{py,ts}") == "a/b/c/d.py\na/e.ts"
    assert workspace.call("list", path="a", glob="b/**/*.py") == "a/b/c/d.py"
    assert workspace.call("list", path="a", glob="a/*.ts") == "a/e.ts"


def test_a_long_listing_keeps_the_top_levels(workspace):
    workspace.add({f"a/{number}": "" for number in range(limits.LIST_ENTRIES)} | {"z": ""})
    names, note = workspace.call("list").split("\n\n")
    assert (len(names.split()), names.split()[-1]) == (limits.LIST_ENTRIES, "z")
    assert "nearest the top" in note


def test_links_pipes_and_binaries_are_listed_but_not_searched(workspace):
    workspace.add({"../elsewhere/a": "word", "binary": b"word\0", "two\nlines": "word"})
    (workspace.root / "folder").symlink_to("../elsewhere")
    (workspace.root / "file").symlink_to("../elsewhere/a")
    (workspace.root / "loop").symlink_to("loop")
    os.mkfifo(workspace.root / ".gitignore")
    assert workspace.call("list") == (
        ".gitignore\nbinary\nfile (symlink)\nfolder (symlink)\nloop (symlink)\ntwo\\nlines"
    )
    assert workspace.call("grep", pattern="word") == "two\\nlines:1:word"
    assert "Not searched: binary (binary)" in workspace.call("grep", pattern="word", path="binary")


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS has only UTF-8 names")
def test_a_name_that_is_not_utf8_is_spelled_out(workspace):
    workspace.add({os.fsdecode(b"caf\xe9"): "word"})
    (workspace.root / "link").symlink_to(os.fsdecode(b"caf\xe9"))
    assert workspace.call("list") == "caf\\xe9\nlink (symlink)"
    assert workspace.call("grep", pattern="word") == "caf\\xe9:1:word"
    assert "not UTF-8" in workspace.failure("read", path="link").message


@pytest.mark.parametrize(
    "pattern",
    [r"\bprice\(\d+\)$", "(?i)PRICE", r"(?<=def )\w+", "def[[:space:]]p", r"(?<n>4)\k<n>", r"\Qe(44\E\)\z"],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_grep_takes_perl_style_patterns(workspace, pattern, encoding):
    workspace.add({"a": "other\r\ndef price(44)\r\n".encode(encoding)})
    assert workspace.call("grep", pattern=pattern) == "a:2:def price(44)"


def test_a_broken_pattern_is_searched_as_text(workspace):
    workspace.add({"a": "price(1)"})
    assert workspace.call("grep", pattern="price(").startswith("a:1:price(1)\n\n[The pattern is not a valid")


def test_grep_has_case_glob_and_context(workspace):
    workspace.add({"a.py": "1\nÉ\né\n4\n5\n", "a.md": "é"})
    assert workspace.call("grep", pattern="é", ignore_case=True, glob="*.py", context=1.0) == (
        "a.py-1-1\na.py:2:É\na.py:3:é\na.py-4-4"
    )
    assert workspace.call("grep", pattern="é", glob="!*.py") == "a.md:1:é"


def test_grep_bounds_its_result_and_shows_the_match_in_a_long_line(workspace):
    workspace.add({"a": ("x" * 5000 + "word" + "y" * 5000 + "\n") * 300, "b": "b\n" * 1000})
    text = workspace.call("grep", pattern="word")
    assert len(text.encode()) < INLINE_RESULT_BYTES
    assert "xwordy" in text and "There are more matches" in text
    assert workspace.call("grep", pattern="b").count("\nb:") == limits.GREP_MATCHES - 1


def test_grep_leaves_out_secrets_without_betraying_whether_they_match(workspace):
    workspace.add({".env": "KEY=a", "denied": "KEY=a"})
    workspace.denied.add("denied")
    expected = "No matches.\n\n[Left out, since reading them needs approval: .env, denied.]"
    assert workspace.call("grep", pattern="KEY=a") == workspace.call("grep", pattern="KEY=b") == expected
    assert workspace.plan("grep", pattern="KEY", path=".env").effect.caution
    assert workspace.call("grep", pattern="KEY", path=".env") == ".env:1:KEY=a"


def test_grep_imports_nothing_from_the_workspace(workspace):
    workspace.add({"re.py": "raise SystemExit(9)", "sitecustomize.py": "import os; os._exit(9)"})
    workspace.environment["PYTHONPATH"] = str(workspace.root)
    assert workspace.call("grep", pattern="raise") == "re.py:1:raise SystemExit(9)"


def test_a_catastrophic_pattern_can_be_cancelled(workspace):
    workspace.add({"a": "a" * 100 + "!"})

    def busy():
        found = (each.info for each in psutil.process_iter(["ppid", "cmdline", "cpu_times"]))
        children = (each for each in found if each["ppid"] == os.getpid())
        return any("matcher" in str(each["cmdline"]) and each["cpu_times"].user > 0.2 for each in children)

    async def drive():
        task = asyncio.create_task(workspace.plan("grep", pattern="(a+)+$").perform())
        await asyncio.to_thread(wait_until, busy)
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()

    asyncio.run(drive())
    assert kill_marked(workspace.run) == 0


def test_grep_does_not_cut_a_long_line_in_the_middle_of_a_key(workspace):
    key = "sk-" + "k" * 80
    (workspace.root / "a").write_text(f"{'. ' * 300}{key} {'. ' * 30}needle {'. ' * 80}{key} {'. ' * 300}")
    assert workspace.call("grep", pattern="needle").count(key) == 2
