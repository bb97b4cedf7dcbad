import json
import subprocess
import sys

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from retinue.codegen.document import limits
from retinue.codegen.document.bundle.convert import dump
from retinue.codegen.document.issues import DocumentError
from retinue.codegen.document.load.decoding import decode

DATA = {"title": "Café 😀", "responses": {"200": {"description": "one\ntwo\n"}}}
YAML = "title: Café 😀\nresponses:\n  200:\n    description: |\n      one\n      two\n"
JSON = json.dumps(DATA, indent="\t", ensure_ascii=False)
ALIASED = "anchored: &it 1\naliased: *it\n"
BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))
TOWER = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} {'[' * 200}*a{n}{']' * 200}\n" for n in range(99))


def read(text):
    issues = []
    value = decode(text.encode() if isinstance(text, str) else text, "", issues)
    return value, [issue.location for issue in issues]


@pytest.mark.parametrize("text", [YAML, JSON], ids=["yaml", "json"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "utf-32-le"])
def test_a_file_reads_the_same_however_it_was_saved(text, newline, encoding):
    assert read(text.replace("\n", newline).encode(encoding)) == (DATA, [])


@pytest.mark.parametrize("prefix", ["", ALIASED], ids=["usual", "aliased"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[on, no, y, 2020-01-01, 1:30, =]", ["on", "no", "y", "2020-01-01", "1:30", "="]),
        ("[true, FALSE, ~, null, '1', 010, 1e3, .5]", [True, False, None, None, "1", 10, 1000.0, 0.5]),
        ("[0x1f, 0o17, 18446744073709551617]", [31, 15, 2**64 + 1]),
        ("[2020_01]", ["2020_01"]),
        ("{_1: a}", {"_1": "a"}),
        ("[0XE]", ["0XE"]),
        ("[0b1]", ["0b1"]),
        ("{1.10: a, null: b, true: c, 1: d}", {"1.10": "a", "null": "b", "true": "c", "1": "d"}),
        ("{007: a}", {"007": "a"}),
        ("\n  a:\tb", {"a": "b"}),
        ("[1,\n2]", [1, 2]),
        ("[!!str 1, !!timestamp 2020-01-01, !custom x]", ["1", "2020-01-01", "x"]),
        ("!!set {a}", {"a": None}),
        (r'["\ud83d\ude00", "\ud83d!", \ud83d, "\\ud83d"]', ["😀", "\ufffd!", r"\ud83d", r"\ud83d"]),
        ("a\x85b\u2028c\x9d", "a\x85b\u2028c\x9d"),
        ('{"<<": {a: 1}}', {"<<": {"a": 1}}),
    ],
)
def test_yaml_is_read_as_1_2_with_keys_as_they_are_spelled(prefix, text, expected):
    assert repr(read(f"{prefix}value: {text}")[0]["value"]) == repr(expected)


def test_own_keys_beat_merged_ones_and_earlier_merges_beat_later_ones():
    value, issues = read("a: &a {x: 1, y: 1, z: [1]}\nb: &b {y: 2, w: 2}\nc: {<<: [*a, *b], x: 3}")
    assert (value["c"], issues) == ({"x": 3, "y": 1, "z": [1], "w": 2}, [])
    assert value["c"]["z"] is not value["a"]["z"]


def test_the_later_of_two_equal_yaml_keys_wins_with_a_warning():
    assert read("a:\n  - {200: x, '200': y}") == ({"a": [{"200": "y"}]}, ["/a/0/200"])


@pytest.mark.parametrize(
    "text", ["a: {max: .inf, enum: [1, .nan]}", '{"a": {"max": 1e999, "enum": [1, NaN]}}']
)
def test_numbers_that_json_lacks_are_left_out_with_a_warning(text):
    assert read(text) == ({"a": {"enum": [1]}}, ["/a/max", "/a/enum/1"])


def test_json_may_hold_raw_tabs_and_halves_of_surrogate_pairs():
    assert read('{"\\udc00": "a\tb \\ud83d"}') == ({"\ufffd": "a\tb \ufffd"}, [])


def test_empty_yaml_documents_around_the_real_one_are_ignored():
    assert read("---\n---\na: 1\n---\n") == ({"a": 1}, [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "The file is empty"),
        ("# nothing\n", "nothing but comments"),
        ("<!DOCTYPE html><title>Sign in</title>", "HTML"),
        ('{"a": 1,\n "b": "cu', "Line 2, column 7: The file ends too early"),
        ('{"a": [1,', "Line 1, column 10: The file ends too early"),
        ('{"a": 1,}', "no comma before a closing bracket"),
        ('{\n  // why\n  "a": 1}', "Line 2, column 3: JSON has no comments"),
        ('{"a": tru}', "Line 1, column 7: This is not valid JSON"),
        ('{"a": 1}\n{"a": 2}', "Line 2, column 1: More text follows"),
        ("a: é ü\nb: caf".encode() + b"\xe9!", "Line 2, column 7: This is not UTF-8"),
        ("a: 1\nb: \0c", "Line 2, column 4: The file holds a zero byte"),
        ("a:\n\tb: 1", "Line 2, column 1: .* Indent with spaces"),
        ("a:\xa01\nb: 2", "no-break space"),
        ("```yaml\na: 1\n```", "Markdown fence"),
        ('a: "cu', "cut off"),
        ("a: 1\n<<<<<<< HEAD\nb: 1\n=======\nb: 2\n>>>>>>> other\n", "merge conflict"),
        ("a: 1\n---\nb: 2", "Line 2, column 1: A second YAML document"),
        ("a: {{name}}", "Line 1, .* A key is a list or a mapping"),
        ("a: *b", "Line 1, column 4: No anchor &b"),
        ("a: &a [*a]", r"Line 1, column 8: The alias \*a stands inside its own anchor"),
        pytest.param(BOMB, "Line 8, .* Aliases expand", id="many aliases"),
        pytest.param(
            f"a: &a {'x' * 10**6}\nb: [{'*a,' * 10**4}]", "Line 2, .* Aliases expand", id="long aliases"
        ),
        pytest.param(TOWER, "Line 6, .* nested", id="deep aliases"),
        pytest.param("- " * 10**5 + "a", "Line 1, column \\d+: .* nested", id="deep blocks"),
        pytest.param("a: " + "[" * 10**5, "Line 1, column \\d+: .* nested", id="deep flow"),
        pytest.param('{"a":' * 10**6, "Line 1, column 5001: .* nested", id="deep json"),
        pytest.param(f"a: {'9' * 5000}", "Line 1, column 4: An integer", id="long yaml integer"),
        pytest.param(f'{{"a": {"9" * 5000}}}', "Line 1, column 7: An integer", id="long json integer"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause_and_place(text, message):
    with pytest.raises(DocumentError, match=message):
        read(text)


def test_deep_json_is_refused_under_a_raised_recursion_limit_too():
    script = (
        "import sys; from retinue.codegen.document.load.decoding import decode; sys.setrecursionlimit(10**6);"
        "decode(sys.stdin.buffer.read(), '', [])"
    )
    ended = subprocess.run([sys.executable, "-c", script], input=b'{"a":' * 10**6, capture_output=True)
    assert b"nested past the limit" in ended.stderr


def test_a_file_past_the_size_limit_is_refused():
    with pytest.raises(DocumentError, match="larger than 256 MiB"):
        read(bytes(limits.FILE_BYTES + 1))


texts = (
    st.text() | st.text("01.e_-+:xo#&*<|'\" \t\n") | st.sampled_from(["on", "No", "null", "<<", "k" * 2000])
)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=12,
)


@given(st.dictionaries(texts, values, min_size=1, max_size=3))
def test_what_is_dumped_reads_back_equal_as_json_and_under_both_versions_of_yaml(document):
    written = dump(document, as_yaml=True)
    assert repr(read(written)[0]) == repr(yaml.safe_load(written)) == repr(document)
    assert json.loads(dump(document, as_yaml=False)) == document


@given(st.text("ab01 \t\n:-?[]{},&*!|>'\"#%<\\.", max_size=30) | st.binary(max_size=12))
def test_any_input_gives_plain_data_or_a_message(text):
    try:
        value, _ = read(text)
    except DocumentError as error:
        assert error.issue.message
    else:
        assert json.loads(json.dumps(value, allow_nan=False, ensure_ascii=False).encode()) == value
