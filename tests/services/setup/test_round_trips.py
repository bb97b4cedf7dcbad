import json
import tomllib
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from retinue.core.ports.registration import Dialect, Registration
from retinue.services.setup.editors.settings import ParsedSettings

KEYS = ("servers", "retinue")
ENTRY = {"command": '/o "p"/é\\/retinue', "args": ["mcp"], "timeout": 1}
LENIENT = Dialect(comments=True, trailing_commas=True, byte_order_mark=True, empty_file=True)
JSON = Registration(Path("a.json"), "json", KEYS, ENTRY, dialect=LENIENT)
TOML = Registration(Path("a.toml"), "toml", KEYS, ENTRY)

GAPS = st.lists(st.sampled_from([" ", "\t", "\n", "\n  ", '// a, "b} \n', "/* {,\n// */"]), max_size=3).map(
    "".join
)
VALUES = st.sampled_from(["1", "null", '"http://x/*,}"', '"\\"\\\\é"', "[1, ]", '{"retinue": {}}'])


@st.composite
def objects(draw, top=True):
    names = draw(st.lists(st.sampled_from(["a", "b", "servers" if top else "c"]), unique=True))
    members = []
    for name in names:
        value = draw(objects(top=False) if name == "servers" else VALUES)
        members.append(f'{draw(GAPS)}"{name}"{draw(GAPS)}:{draw(GAPS)}{value}{draw(GAPS)}')
    trailing = "," if members and draw(st.booleans()) else ""
    return "{" + ",".join(members) + trailing + draw(GAPS) + "}"


ROOT_LINES = [
    "",
    "# [servers.retinue]",
    "a = nan # b",
    'b = """\n[servers.retinue]\n""""',
    "c = [\n  [1], # ]\n]",
]
SERVERS = [
    "",
    "servers = {}",
    "servers = {  } # none",
    "servers={x={command='#}'}}",
    'servers.x.command = "y"',
    "[servers]",
    "[servers]\nx = { command = 'y' }",
    "[ 'servers' . \"x.y\" ] # z\n\tcommand = '''a'''",
]
TABLES = ["", "# last", "[other]\nkey = 1979-05-27 07:32:00", "[[list]]\n[[list]]"]
DOCUMENTS = st.tuples(
    st.lists(st.sampled_from(ROOT_LINES), unique=True),
    st.lists(st.sampled_from(SERVERS), max_size=1),
    st.lists(st.sampled_from(TABLES), unique=True),
).map(lambda parts: "\n".join(line for part in parts for line in part))


@st.composite
def saved(draw, texts):
    text = draw(texts) + draw(st.sampled_from(["", "\n", "\n\n"]))
    return (
        draw(st.sampled_from(["", "\ufeff"])) + text.replace("\n", draw(st.sampled_from(["\n", "\r\n"])))
    ).encode()


def round_trip(registration, content):
    added, origin = ParsedSettings(registration, content).add(KEYS, ENTRY)
    assert (added.remove(KEYS, origin).content or b"") == content
    assert b"\r\n" not in content or b"\n" not in added.content.replace(b"\r\n", b"")
    return added.content


@settings(max_examples=400)
@given(saved(objects()))
def test_json_with_comments_comes_back_byte_for_byte(content):
    round_trip(JSON, content)


@settings(max_examples=400)
@given(saved(DOCUMENTS))
def test_toml_comes_back_byte_for_byte(content):
    assert tomllib.loads(round_trip(TOML, content).decode("utf-8-sig"))["servers"]["retinue"] == ENTRY


@given(
    st.dictionaries(st.text(max_size=3), st.text() | st.lists(st.integers()), max_size=3),
    st.sampled_from([None, 0, 2, 4, "\t"]),
)
def test_strict_json_stays_strict_and_keeps_its_order(data, indent):
    added = json.loads(round_trip(JSON, json.dumps(data, indent=indent).encode()))
    assert list(added.items()) == [*data.items(), ("servers", {"retinue": ENTRY})]
