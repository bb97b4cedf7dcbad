import asyncio
import codecs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinue.core.digests import digest
from retinue.core.permissions.effects import Capability, Effect, FileChange
from retinue.core.ports.tools import ToolError
from retinue.tools.files.diffs import unified_diff

ENCODINGS = [
    (b"", "utf-8"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (b"", "latin-1"),
]
LINES = st.lists(
    st.tuples(st.text("ab \té\x0c\x81", max_size=4), st.sampled_from(["\n", "\r\n"])), max_size=6
)


def test_planning_an_edit_describes_it_and_changes_nothing(workspace):
    before = "".join(f"{number}\n" for number in range(1, 21)).encode()
    workspace.add({"a": before})
    action = workspace.plan("edit", path="a", old="10", new="ten")
    change = FileChange("a", digest(before), digest(before.replace(b"10", b"ten")))
    assert action.effect == Effect("edit", "edit a", (Capability.WRITE,), "a", change=change)
    assert action.backup == before == (workspace.root / "a").read_bytes()
    assert action.preview() == "--- a/a\n+++ b/a\n@@ -7,7 +7,7 @@\n 7\n 8\n 9\n-10\n+ten\n 11\n 12\n 13\n"


def test_write_creates_a_file_and_its_folders(workspace):
    action = workspace.plan("write", path="a/b/c", content="x\n")
    assert (action.effect.change.before, action.backup) == (None, None)
    assert action.preview() == "--- /dev/null\n+++ b/a/b/c\n@@ -0,0 +1 @@\n+x\n"
    assert asyncio.run(action.perform()).seen.digest == digest((workspace.root / "a/b/c").read_bytes())


@given(st.sampled_from(ENCODINGS), LINES, LINES, st.sampled_from(["edit", "write"]))
def test_a_change_keeps_every_other_byte(new_workspace, encoding, above, below, tool):
    def saved(word):
        lines = [*above, (f"<{word}>", "\r\n"), *below]
        return encoding[0] + "".join(text + end for text, end in lines).encode(encoding[1])

    workspace = new_workspace()
    workspace.add({"a": saved("old")})
    if tool == "edit":
        workspace.call("edit", path="a", old="old", new="new")
        assert (workspace.root / "a").read_bytes() == saved("new")
    else:
        workspace.call(
            "write", path="a", content=workspace.call("read", path="a").partition("\n[Not UTF-8")[0]
        )
        assert (workspace.root / "a").read_bytes() == saved("old")


@given(st.binary(max_size=30), st.binary(max_size=30))
def test_an_edit_keeps_bytes_that_are_in_no_encoding(new_workspace, above, below):
    workspace, (above, below) = new_workspace(), (b"#" + part.replace(b"\0", b"") for part in (above, below))
    workspace.add({"a": above + b"<old>" + below})
    workspace.call("edit", path="a", old="<old>", new="<new>")
    assert (workspace.root / "a").read_bytes() == above + b"<new>" + below


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a\r\nb\r\nc\r\n", b"A\r\nb\r\nnew\r\nC\r\n"),
        (b"a\rb\rc\r", b"A\rb\rnew\rC\r"),
        (b"a\r\nb\nc\r\n", b"A\r\nb\nnew\r\nC\r\n"),
        (b"a\nb\r\nc\r\n", b"A\nb\r\nnew\r\nC\r\n"),
        (b"a\nb\r\nc\n", b"A\nb\r\nnew\nC\n"),
    ],
)
def test_new_lines_get_the_usual_end_and_untouched_ones_keep_theirs(workspace, before, after):
    workspace.add({"edited": before, "written": before})
    workspace.call("edit", path="edited", old="a\nb\nc", new="A\nb\nnew\nC")
    workspace.call("write", path="written", content="A\nb\nnew\nC\n")
    assert [(workspace.root / name).read_bytes() for name in ("edited", "written")] == [after, after]


def test_a_long_mixed_file_keeps_its_line_ends_too(workspace):
    middle = "".join(f"{number % 7}" + ("\n" if number % 3 else "\r\n") for number in range(5000))
    workspace.add({"a": f"a\n{middle}a\n"})
    workspace.call("write", path="a", content=f"b\n{middle}b\n".replace("\r", ""))
    assert (workspace.root / "a").read_bytes() == f"b\n{middle}b\n".encode()


def test_a_character_that_the_encoding_lacks_is_refused(workspace):
    workspace.add({"a": b"caf\xe9"})
    assert workspace.failure("edit", path="a", old="caf", new="😀").code == "unencodable"


@pytest.mark.parametrize(
    ("tool", "arguments", "verb"),
    [("edit", {"old": "1", "new": "2"}, "Edited"), ("write", {"content": "port = 2"}, "Replaced")],
)
def test_a_change_to_a_hard_link_leaves_the_other_name_and_says_so(workspace, tool, arguments, verb):
    workspace.add({"depot.conf": "port = 1"})
    (workspace.root / "deployed.conf").hardlink_to(workspace.root / "depot.conf")
    assert workspace.call(tool, path="depot.conf", **arguments) == (
        f"{verb} depot.conf.\n\n"
        "[depot.conf was a hard link, and the link is now broken: the old text stays under 1 other name.]"
    )
    assert (workspace.root / "depot.conf").read_text() == "port = 2"
    assert (workspace.root / "deployed.conf").read_text() == "port = 1"
    assert workspace.call("edit", path="depot.conf", old="2", new="3") == "Edited depot.conf."


@pytest.mark.parametrize(
    ("line", "old", "named"),
    [
        ("The cafe\u0301 opens at nine.", "caf\xe9", '"\\u0301" (combining acute accent)'),
        ("The caf\xe9 opens at nine.", "cafe\u0301 opens", '"\\u00e9" (latin small letter e with acute)'),
        ("\u1112\u1161\u11ab", "\ud55c", "hangul choseong hieuh"),
        ("The sign says \u201cclosed\u201d.", 'says "closed"', "left double quotation mark"),
        ("it's shut", "it\u2019s", '`old` has "\\u2019"'),
        ("9\u201317, \u22125", "9-17, -5", "(minus sign)"),
        ("pass\u200bword = \u202a1", "password = 1", "zero width space"),
        ("co\xadoperate", "cooperate", "soft hyphen"),
        ("\ufb01le\u2026", "file...", "latin small ligature fi"),
        ("f\uff08x\uff09", "f(x)", "fullwidth left parenthesis"),
        ("ok \u2714\ufe0f done", "\u2714 done", "variation selector-16"),
        ("\ta \u2014\n\tb", "  a -\n  b", "em dash"),
    ],
)
def test_text_that_only_looks_the_same_is_quoted_so_that_it_can_be_copied(workspace, line, old, named):
    workspace.add({"a": f"\u200bfirst\n\n{line}\nlast\n".replace("\n", "\r\n")})
    error = workspace.failure("edit", path="a", old=old, new="x")
    hint, _, quoted = error.message.partition("\n")
    assert (error.code, quoted) == ("no_match", f"{line}\n")
    assert "Line 3 only looks the same" in hint and named in hint
    workspace.call("edit", path="a", old=quoted, new="")
    assert (workspace.root / "a").read_bytes() == "\u200bfirst\r\n\r\nlast\r\n".encode()


def test_a_look_alike_in_a_long_line_is_quoted_without_the_rest(workspace):
    workspace.add({"a": "x " * 5000 + "say \u201chi\u201d" + " y" * 5000})
    message = workspace.failure("edit", path="a", old='say "hi"', new="x").message
    assert message.endswith(":\nsay \u201chi\u201d")


def test_the_mode_is_kept_and_a_read_only_file_is_respected(workspace):
    workspace.add({"a": "1"})
    (workspace.root / "a").chmod(0o750)
    workspace.call("write", path="a", content="2")
    assert (workspace.root / "a").stat().st_mode & 0o777 == 0o750
    (workspace.root / "a").chmod(0o444)
    assert workspace.failure("edit", path="a", old="2", new="3").code == "read_only"


@pytest.mark.parametrize(
    ("old", "said"),
    [
        ("x", "occurs 2 times in a, at lines 1, 4."),
        ("yy", "occurs 2 times in a, at lines 5, 5."),
        ("absent", "Read the file again"),
        ("if a:\n    b", "Line 2 differs only in whitespace:\nif a:\n\tb\n"),
        ("x\nif not a:\n\tb", "The closest is line 2:\nif a:"),
        ("", "`old` is empty"),
        ("new", "are the same"),
    ],
)
def test_an_edit_needs_exactly_one_match(workspace, old, said):
    workspace.add({"a": "x\nif a:\n\tb\nx\nyyy\n"})
    assert said in workspace.failure("edit", path="a", old=old, new="new").message


def test_a_file_that_changed_since_it_was_read_must_be_read_again(workspace):
    workspace.add({"a": "1"})
    workspace.call("read", path="a")
    workspace.add({"a": "1 2"})
    assert workspace.failure("write", path="a", content="3").code == "stale_file"
    assert workspace.failure("edit", path="a", old="1", new="3").code == "stale_file"
    workspace.call("read", path="a")
    workspace.call("edit", path="a", old="1", new="3")
    workspace.call("edit", path="a", old="2", new="4")
    assert (workspace.root / "a").read_text() == "3 4"
    (workspace.root / "a").unlink()
    assert workspace.call("write", path="a", content="5") == "Created a."


def test_a_file_that_appears_after_planning_is_not_overwritten(workspace):
    action = workspace.plan("write", path="a", content="agent's")
    workspace.add({"a": "user's"})
    with pytest.raises(ToolError, match="has changed"):
        asyncio.run(action.perform())
    assert (workspace.root / "a").read_text() == "user's"


def test_a_folder_swapped_for_a_symlink_after_planning_is_not_followed(workspace):
    action = workspace.plan("write", path="sub/a", content="x")
    (workspace.root / "sub").symlink_to(workspace.outside)
    with pytest.raises(ToolError, match="outside the workspace"):
        asyncio.run(action.perform())
    assert not (workspace.outside / "a").exists()


@pytest.mark.parametrize("old", ["KEY=a", "KEY=b"])
def test_whether_a_secret_matches_is_not_told_before_approval(workspace, old):
    workspace.add({".env": "KEY=a", "denied": "KEY=a"})
    workspace.denied.add("denied")
    assert workspace.plan("edit", path=".env", old=old, new="x").effect.caution
    assert Capability.READ in workspace.plan("edit", path="denied", old=old, new="x").effect.capabilities
    assert workspace.failure("edit", path=".env", old="absent", new="x").code == "no_match"


@settings(max_examples=40)
@given(st.text("ab\n\n", max_size=40), st.text("ab\n\n", max_size=40), st.sampled_from([0, 2, 9, 2500]))
def test_git_can_apply_a_preview(new_workspace, old, new, padding):
    same = "".join(f"{number}\n" for number in range(padding))
    workspace, before, after = new_workspace(), f"{same}1{old}{same}{old}", f"{same}2{new}{same}{new}"
    workspace.add({"a": before, "patch": unified_diff("a", before, after)})
    workspace.git("apply", "patch")
    assert (workspace.root / "a").read_text() == after
