import os
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinue.core.digests import digest
from retinue.core.limits import INLINE_RESULT_BYTES
from retinue.core.permissions.effects import FileVersion
from retinue.core.ports.tools import Output
from retinue.tools import limits


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(workspace, encoding, line_end):
    content = f"café{line_end}5 €{line_end}".encode(encoding)
    workspace.add({"a": content})
    note = "\n[Not UTF-8. Read as Windows-1252, which is a guess from the file's bytes.]"
    text = "café\n5 €\n" + (note if encoding == "cp1252" else "")
    assert workspace.output("read", path="a") == Output(text, seen=FileVersion("a", digest(content)))


def test_a_stray_byte_does_not_garble_the_rest(workspace):
    workspace.add({"a": "é ü ".encode() + b"\xff"})
    assert workspace.call("read", path="a") == "é ü \ufffd"


def test_a_part_says_where_it_is_and_how_to_go_on(workspace):
    workspace.add({"a": "1\n2\n3\n4\n", "empty": ""})
    assert workspace.call("read", path="a", offset=2.0, limit=2.0) == (
        "2\n3\n\n[Lines 2-3 of 4. Continue with offset=4.]"
    )
    assert workspace.call("read", path="a", offset=0, limit=0) == "1\n2\n3\n4\n"
    assert "has 4 lines" in workspace.failure("read", path="a", offset=5).message
    assert "ends before column 9" in workspace.failure("read", path="a", column=9).message
    assert workspace.call("read", path="empty") == "[Empty file.]"


@settings(max_examples=30)
@given(
    st.lists(st.tuples(st.sampled_from(["a", "é", "😀", "x\n", "\n"]), st.integers(1, 30_000)), max_size=4)
)
def test_following_the_footers_gives_the_whole_file_in_small_parts(new_workspace, runs):
    workspace, text = new_workspace(), "".join(piece * times for piece, times in runs) + "end\n"
    workspace.add({"a": text})
    gathered, position = "", {}
    while True:
        part = workspace.call("read", path="a", **position)
        assert len(part.encode()) < INLINE_RESULT_BYTES
        body, _, footer = part.partition("\n[")
        position = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", footer)}
        gathered += body.removesuffix("\n") if "column" in position else body
        if not position:
            break
    assert gathered == text


def test_a_huge_file_is_streamed_and_cannot_be_changed(workspace):
    workspace.add({"log": (b"x" * 1023 + b"\n") * (limits.FILE_BYTES // 1024) + b"last\n"})
    assert workspace.output("read", path="log", offset=16385) == Output("last\n\n[Lines 16385-16385.]")
    assert workspace.failure("edit", path="log", old="last", new="x").code == "too_large"
    assert "Not searched: log (Larger than" in workspace.call("grep", pattern="last")


@pytest.mark.parametrize(
    ("path", "code"), [("fifo", "not_a_file"), ("sub", "not_a_file"), ("bin", "binary_file")]
)
def test_what_is_not_a_text_file_is_refused(workspace, path, code):
    workspace.add({"sub/a": "", "bin": b"\x89PNG\0\0"})
    os.mkfifo(workspace.root / "fifo")
    assert workspace.failure("read", path=path).code == code
    assert workspace.failure("write", path=path, content="x").code == code
    assert workspace.failure("edit", path=path, old="P", new="x").code == code


def test_a_file_without_permission_is_read_only_by_those_who_may(workspace):
    workspace.add({"a": "text"})
    (workspace.root / "a").chmod(0)
    if os.access(workspace.root / "a", os.R_OK):
        assert workspace.call("read", path="a") == "text"
    else:
        assert workspace.failure("read", path="a").message == "a cannot be read: Permission denied."


def test_a_secret_file_asks_first_under_any_name(workspace):
    workspace.add({".env": "", ".env.example": "", "local": ""})
    (workspace.root / "notes").symlink_to(".env")
    (workspace.root / ".npmrc").symlink_to("local")
    paths = [".env", "notes", ".npmrc", ".env.example"]
    assert [path for path in paths if workspace.plan("read", path=path).effect.caution] == paths[:3]
