"""Files that are not UTF-8: every tool reads the same text, and a change keeps the other bytes."""

import random
import subprocess
import sys

import pytest

from retinue.codegen.charsets import LEGACY
from retinue.tools import limits
from retinue.tools.text import decode

JAPANESE = "価格を表示する前に、税率を確認してください。"
PRICE = f"// {JAPANESE}\nint price = 1;\n"
SENTENCES = {
    "cp932": JAPANESE,
    "euc_jp": JAPANESE,
    "gb18030": "在显示价格之前，请确认税率。",  # noqa: RUF001
    "cp950": "在顯示價格之前，請確認稅率。",  # noqa: RUF001
    "cp949": "가격을 표시하기 전에 세율을 확인하십시오.",
    "cp1251": "Проверьте ставку налога перед показом цены",
    "koi8_r": "Проверьте ставку налога перед показом цены",
    "cp1250": "Zażółć gęślą jaźń, proszę sprawdzić",
    "cp1252": "Le système a été arrêté à midi",
    "utf-16": JAPANESE,
    "utf-32": JAPANESE,
}
# Each is valid, but Python encodes its character as other bytes.
SECOND_SPELLINGS = {
    "cp932": [b"\x87\x90", b"\x87\x9a", b"\xfa\x4a", b"\xfb\xfc", b"\xfa\x5b"],
    "cp950": [b"\xa2\xcc", b"\xa2\xce", b"\xf9\xfa"],
    "euc_jp": [b"\x8f\xa2\xb7"],
}


@pytest.mark.parametrize("encoding", SENTENCES)
def test_every_tool_reads_the_same_text(workspace, encoding):
    line = f"// {SENTENCES[encoding]}"
    code = "".join(f"int value{number} = {number};\n" for number in range(400))
    name = 'src/a "b".c'
    workspace.commit({name: f"{code}{line}\nint price = 1;\n{code}".encode(encoding)})
    workspace.add({"new.c": f"{line}\n".encode(encoding)})
    shown = workspace.call("read", path=name)
    assert f"\n{line}\n" in shown
    assert f"Read as {LEGACY[encoding]}," in shown if encoding in LEGACY else "Read as" not in shown
    assert workspace.call("grep", pattern=line[3:12], path=name) == f"{name}:401:{line}"
    change = {"path": name, "old": f"{line}\nint price = 1;", "new": f"{line}\nint price = 2;"}
    hunk = f" {line}\n-int price = 1;\n+int price = 2;\n"
    assert hunk in workspace.plan("edit", **change).preview()
    workspace.call("edit", **change)
    assert hunk in workspace.call("git_diff")
    assert f"+{line}\n" in workspace.call("git_diff", path="new.c")
    workspace.commit({})
    assert hunk in workspace.call("git_diff", revision="HEAD~1..HEAD")
    (workspace.root / name).unlink()
    assert f"\n-{line}\n" in workspace.call("git_diff")


def test_a_diff_reads_each_side_in_its_own_encoding(workspace):
    workspace.commit({"price.c": PRICE.encode("cp932"), "logo": b"\x89\0\1"})
    workspace.add({"price.c": PRICE, "logo": b"\x89\0\2"})
    diff = workspace.call("git_diff")
    assert f"-// {JAPANESE}\n+// {JAPANESE}\n" in diff
    assert "Binary files a/logo and b/logo differ" in diff


@pytest.mark.parametrize("pattern", ["caf\xe9 open", "cafe\u0301 open"])
def test_grep_finds_an_accent_in_either_form(workspace, pattern):
    workspace.add({"a": "cafe\u0301 opens\ncaf\xe9 opens\ncafe opens\n"})
    assert workspace.call("grep", pattern=pattern) == "a:1:cafe\u0301 opens\na:2:caf\xe9 opens"


def test_a_huge_file_is_read_in_its_encoding_too(workspace, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 10)
    workspace.add({"price.c": PRICE.encode("cp932")})
    assert workspace.call("read", path="price.c").startswith(f"{PRICE}\n[Not UTF-8. Read as Shift-JIS")


@pytest.mark.parametrize("line", ["// © 2004 Acme", "temp = 10°C", 'price = "£5"', "José Müller", "mañana"])
def test_a_stray_western_character_is_not_taken_for_another_script(workspace, line):
    workspace.add({"a": f"{line}\n".encode("cp1252")})
    assert workspace.call("read", path="a").startswith(f"{line}\n\n[Not UTF-8. Read as Windows-1252")


def test_a_declared_encoding_settles_a_doubt(workspace):
    text = "# coding: cp1250\nname = 'Dvořák'\n"
    workspace.add({"a.py": text.encode("cp1250")})
    assert workspace.call("read", path="a.py").startswith(text)


def test_new_text_is_stored_in_the_encoding_of_the_file(workspace):
    comment = "1; // 10° \xd7 2 税込"
    workspace.add({"price.c": PRICE.encode("cp932")})
    workspace.call("edit", path="price.c", old="1;", new=comment)
    assert (workspace.root / "price.c").read_bytes() == PRICE.replace("1;", comment).encode("cp932")


@pytest.mark.parametrize(
    ("content", "new", "said"),
    [
        (PRICE.encode("cp932"), "é", "read as Shift-JIS, which cannot hold '\\xe9'"),
        (PRICE.encode("euc_jp"), "¥", "read as EUC-JP, which cannot hold '\\xa5'"),
        ("price = 10°C".encode("cp1252"), "\xd7", "may be in another encoding"),
        (b"price" + bytes(range(128, 256)), "é", "read as ASCII, which cannot hold"),
        (b"price" + bytes(range(128, 256)), "\ufffd", "read as ASCII, which cannot hold"),
    ],
)
def test_a_character_whose_bytes_are_in_doubt_is_refused(workspace, content, new, said):
    workspace.add({"a": content})
    error = workspace.failure("edit", path="a", old="price", new=new)
    assert error.code == "unencodable" and said in error.message


def test_stray_bytes_are_matched_and_kept_as_read_shows_them(workspace):
    start = "é ü ö ä ".encode()
    workspace.add({"a": start + b"a\xff1\nb\xfe\n"})
    workspace.call("edit", path="a", old="a\ufffd1", new="a\ufffd2")
    workspace.call("write", path="a", content=workspace.call("read", path="a") + "c\n")
    assert (workspace.root / "a").read_bytes() == start + b"a\xff2\nb\xfe\nc\n"


def random_line(chance, encoding):
    """Return part of a sentence, with second spellings in it, and now and then a byte of noise."""
    pieces = [each.encode(encoding) for each in SENTENCES[encoding][: chance.choice([1, 3, 40, 40])]]
    for odd in chance.choices(SECOND_SPELLINGS.get(encoding, [b"~"]), k=chance.randrange(3)):
        pieces.insert(
            chance.randrange(len(pieces)), chance.choice([odd, odd.decode(encoding).encode(encoding)])
        )
    if chance.random() < 0.05:
        pieces.append(bytes([chance.randrange(128, 256)]))
    return b"".join(pieces)


@pytest.mark.parametrize("seed", range(4))
def test_a_change_keeps_every_other_byte_whatever_the_file_is_taken_for(workspace, seed):
    chance = random.Random(seed)
    misread = respelled = 0
    for number in range(100):
        encoding = chance.choice([*filter(LEGACY.get, SENTENCES), *SECOND_SPELLINGS])
        lines = [random_line(chance, encoding) for _ in range(chance.randint(1, 6))]
        lines[chance.randrange(len(lines))] += b"  <old>  " + random_line(chance, encoding)
        content = b"".join(b"# " + line + chance.choice([b"\n", b"\r\n"]) for line in lines)
        text, taken_for = decode(content)
        misread += taken_for.name != encoding
        respelled += taken_for.encode(text) != content
        name = str(number)
        workspace.add({name: content})
        shown = workspace.call("read", path=name).partition("\n[Not UTF-8")[0]
        if chance.random() < 0.3:
            workspace.call("write", path=name, content=shown.replace("<old>", "<newer>"))
        else:
            at = shown.index("<old>")
            old = shown[chance.randint(0, at) : chance.randint(at + 5, len(shown))]
            workspace.call("edit", path=name, old=old, new=old.replace("<old>", "<newer>"))
        assert (workspace.root / name).read_bytes() == content.replace(b"<old>", b"<newer>")
    assert misread > 5 and respelled > 5


def test_utf8_and_binary_files_do_not_load_the_detector():
    code = """
import sys
from retinue.tools.text import decode
for content in (b"a", "é".encode(), "é".encode("utf-8-sig"), "é".encode("utf-16"), b"\\x89PNG\\0"):
    decode(content)
assert "charset_normalizer" not in sys.modules
decode(b"caf\\xe9 noir")
assert "charset_normalizer" in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
