import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, unquote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinue.codegen.generators.python_http.runtime import encoding
from retinue.codegen.generators.python_http.runtime.decoding import decode_named, decode_unnamed, split_pairs
from retinue.codegen.generators.python_http.runtime.encoding import Slot, encode_body, encode_target

MANUAL = (Path(__file__).parents[3] / "docs/reference/wire.md").read_text()
TABLE = [
    (style, explode, array, record)
    for styles, how, array, record in re.findall(
        r"(?m)^\| (`.*`) \| (no|yes|either) \| `(.*)` \| `(.*)` \|$", MANUAL
    )
    for style in re.findall(r"\w+", styles)
    for explode in {"no": [False], "yes": [True], "either": [False, True]}[how]
]
IN_PATH = ("simple", "label", "matrix")
SLOTS = [
    *(
        Slot("path" if style in IN_PATH else "query", "color", style=style, explode=explode)
        for style, explode, *_ in TABLE
    ),
    *(Slot(place, "color", explode=explode) for place in ("header", "cookie") for explode in (False, True)),
    *(Slot(place, "color", explode=False, json=True) for place in ("path", "query", "header", "cookie")),
    Slot("query", "color", explode=False, allow_reserved=True),
]
TEXT = st.text(st.sampled_from("aB1 ,.;=&|+%/?#[]\"'é😀"), max_size=4)
SCALARS = {
    "string": TEXT,
    "integer": st.integers(),
    "number": st.floats(-1e20, 1e20),
    "boolean": st.booleans(),
}
VALUES = st.sampled_from(sorted(SCALARS)).flatmap(
    lambda kind: st.one_of(
        st.tuples(st.just(kind), SCALARS[kind]),
        st.tuples(st.just([kind]), st.lists(SCALARS[kind], min_size=1, max_size=3)),
        st.tuples(
            st.just({...: kind}), st.dictionaries(TEXT.filter(bool), SCALARS[kind], min_size=1, max_size=3)
        ),
        st.tuples(st.just([{"a": [kind]}]), SCALARS[kind].map(lambda value: [{"a": [value]}])),
    )
)


def written(slot, value):
    target, headers = encode_target("/{color}" if slot.place == "path" else "/", [(slot, value)])
    return next(iter(headers.values()), target.removeprefix("/").removeprefix("?"))


def read(slot, text):
    if slot.place in ("path", "header"):
        return decode_unnamed(slot, text)
    separator, unescape = ("&", unquote_plus) if slot.place == "query" else (";", unquote)
    return decode_named([slot], split_pairs(text, separator, unescape), unescape).get("color")


def test_every_style_gives_the_bytes_of_the_manual():
    assert len(TABLE) == 14
    for slot, (_, _, *expected) in zip(SLOTS, TABLE, strict=False):
        expected = [text.replace("[", "%5B").replace("]", "%5D") for text in expected]
        assert [written(slot, ["blue", "black"]), written(slot, {"R": 1, "G": 2})] == expected


@settings(max_examples=200)
@given(VALUES)
def test_a_value_is_read_back_as_it_was_or_refused(case):
    shape, value = case
    for slot in SLOTS:
        try:
            text = written(slot, value)
        except ValueError:
            assert not slot.json and slot.place != "cookie", "anything can be escaped there"
            assert shape not in ("integer", "number", "boolean", ["integer"], ["number"], ["boolean"])
        else:
            assert read(slot._replace(shape=shape), text) == value, slot


@pytest.mark.parametrize(
    ("slot", "value", "text"),
    [
        (Slot("path", "color"), "a/b c", "a%2Fb%20c"),
        (Slot("path", "color", style="label", explode=True), [1.5, True], ".1%2E5.true"),
        (Slot("query", "color", allow_reserved=True), "a/b,c&d+#", "color=a/b,c%26d%2B%23"),
        (Slot("query", "color"), [], ""),
        (Slot("query", "color"), {"a": None}, ""),
        (Slot("query", "color"), [[1, 2]], "color=%5B1%2C2%5D"),
        (Slot("cookie", "color"), ["a;", "b"], "color=a%3B; color=b"),
        (Slot("header", "color", json=True), {"a": "é"}, '{"a":"\\u00e9"}'),
    ],
)
def test_text_is_escaped_for_its_place(slot, value, text):
    assert written(slot, value) == text


@pytest.mark.parametrize(
    ("slot", "value"),
    [
        *((Slot("path", "color"), value) for value in ("", ".", "..", None, [])),
        (Slot("path", "color", style="label"), "."),
        (Slot("query", "color", style="spaceDelimited", explode=False), ["a b"]),
        (Slot("query", "color", style="pipeDelimited", explode=False), ["a|b"]),
        (Slot("query", "color", style="deepObject"), {"a]": 1}),
        *((Slot("header", "color"), value) for value in ("a\r\nb: c", "é", " a", ["a,b"])),
    ],
)
def test_what_would_arrive_as_something_else_is_refused_by_name(slot, value):
    with pytest.raises(ValueError, match="color"):
        written(slot, value)


@pytest.mark.parametrize(
    ("slot", "text", "value"),
    [
        (Slot("query", "color", ["string"], explode=False), "color=a%2Cb,c+d", ["a,b", "c d"]),
        (Slot("query", "color", ["integer"], explode=False), "color=1%2C2", [1, 2]),
        (Slot("query", "color", ["integer"], "deepObject"), "color[]=1&color[]=2", [1, 2]),
        (Slot("query", "color", ("integer", "string")), "color=07", "07"),
        (Slot("query", "color", (["integer"], "string")), "color=all", "all"),
        (Slot("query", "color", {"R": "integer"}), "R=1&other=2", {"R": 1}),
        (Slot("header", "color", ["string"]), "a, b", ["a", "b"]),
    ],
)
def test_the_spellings_of_other_clients_are_read(slot, text, value):
    assert read(slot, text) == value


def test_a_files_name_cannot_leave_its_header():
    class File:
        source, name, media_type = b"\0", 'a"\r\nb', None

    content, content_type = encode_body("multipart", "multipart/form-data", {"photo": File()})
    assert content.replace(content_type.partition("=")[2].encode(), b"B") == (
        b'--B\r\nContent-Disposition: form-data; name="photo"; filename="a%22%0D%0Ab"\r\n'
        b"Content-Type: application/octet-stream\r\n\r\n\0\r\n--B--\r\n"
    )


def test_the_encoding_needs_only_the_standard_library():
    subprocess.run([sys.executable, "-I", "-S", encoding.__file__], check=True)
