import json
import random
import re
from contextlib import suppress
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import Field, TypeAdapter, ValidationError

from retinue.codegen.document.patterns import (
    PATTERN_CHARACTERS,
    PATTERN_DEPTH,
    PROPERTIES,
    parse_pattern,
)
from retinue.codegen.lang.python.patterns import for_pydantic, for_re
from retinue.codegen.lang.typescript.patterns import literal
from tests.support.node import check_types, run_typescript

pytestmark = pytest.mark.filterwarnings("error")

# A source, texts that match it, and texts that do not
MEANINGS = [
    ("", [""], []),
    ("b+", ["abc"], ["ac"]),
    (r"^\d\w$", ["1_"], ["\u0663a", "1é", "1a\n"]),
    (r"^\s$", ["\ufeff", "\xa0"], ["\x85", "\x1c"]),
    (r"^.$", ["😀"], ["\r", "\u2028"]),
    (r"\ba\b", ["éaé"], ["ba"]),
    (r"^\B$", [""], []),
    (r"^\_\-\:\/\<\ \é$", ["_-:/< é"], []),
    (r"^{a}]$", ["{a}]"], ["a"]),
    (r"^[\w-.]+$", ["a-."], [","]),
    (r"^[a-\d]+$", ["a-1"], ["b"]),
    (r"^[+--a&&b~~||[^]+$", [",&~|[^"], ["c"]),
    (r"^[--/][\^a][^-][a-]$", [".^a-"], [".^--"]),
    (r"\Aa\z|\Ab\Z", ["a", "b"], ["a\n", "ab"]),
    (r"^\p{Alnum}\P{Print}[[:xdigit:]]\p{Punct}$", ["aéF$"], ["ééF$", "aaF$"]),
    (r"^\p{Alpha}\p{Han}$", ["é中"], ["1中", "aa"]),
    (r"^\p{Lower}\p{Upper}\pL\p{IsLetter}[^\P{Nd}]$", ["éÉ中a\u0663"], ["ÉÉ中a1"]),
    (r"^\x{1F600}\u{1F600}[\uD83D\uDE00-\uD83D\uDE4F]$", ["😀😀😁"], ["😀😀a"]),
    (r"^[^\uD800-\uDFFF]$", ["😀"], [""]),
    (r"^\cJ\0\011[\b]\v$", ["\n\0\t\b\v"], []),
    (r"^(?P<x>a|b)\k<x>1$", ["aa1"], ["ab1"]),
    (r"^(?<x>a)(?<x>b)(?<a-b>c)$", ["abc"], []),
    (r"^(?:(a)|b)\1$", ["aa", "b"], ["a"]),
    (r"^(?:(.)(?!\1))*$", ["aba"], ["abb"]),
    (r"(?s)^.$", ["\n"], []),
    (r"(?i)^k[^b-d][X-a]$", ["KAy", "kaA"], ["kCa", "\u212aaa", "kab"]),
    (r"^(?i:a)b$", ["Ab"], ["AB"]),
    (r"^[^]$|[]", ["\n"], [""]),
    ("^a/\n\u2028 #$", ["a/\n\u2028 #"], []),
    (r"^a{02,03}?$", ["aa"], ["a"]),
    (r"^[\p{L}\p{N}]{1,2048}$", ["é1"], ["-"]),
    (r"^\Qa.(\E+(?#note)$", ["a.(", "a.(("], ["ab("]),
    (r"^\d++[a-z]*+$|^-*+-", ["12", "1ab"], ["a", "--"]),
    (r"^[a-z&&[^b]][a-z-[aeiou]]+$", ["abc"], ["bc", "ae", "a-"]),
    (r"(?i)^[^0-9-[x]]$", ["A"], ["X", "1"]),
    (r"^(?'x'\p{javaLowerCase})\k<x>\p{IsBasicLatin}$", ["éé~"], ["ÉÉ~", "ééé"]),
]


def python_matchers(pattern):
    """One for each of Python's engines that can take the pattern."""
    matchers = {}
    with suppress(ValueError):
        search = re.compile(for_re(pattern)).search
        matchers["re"] = lambda text: bool(search(text))
    if (expression := for_pydantic(pattern)) is not None:
        adapter = TypeAdapter(Annotated[str, Field(pattern=expression)])

        def accepts(text):
            with suppress(ValidationError):
                return adapter.validate_python(text) == text
            return False

        matchers["pydantic"] = accepts
    return matchers


def in_node(folder, expressions, texts):
    """For each expression, its verdicts on its own list of texts."""
    (folder / "all.ts").write_text("export const all: RegExp[] = [\n" + ",\n".join(expressions) + "];")
    check_types(folder)
    script = """
    import { readFileSync } from "node:fs";
    import { all } from "./all.js";
    const texts = JSON.parse(readFileSync(0, "utf8"));
    console.log(JSON.stringify(all.map((one, index) => texts[index].map((text) => one.test(text)))));
    """
    return json.loads(run_typescript(folder, script, json.dumps(texts)))


@pytest.mark.parametrize(("source", "matching", "others"), MEANINGS)
def test_python_gives_a_pattern_its_meaning(source, matching, others):
    matchers = python_matchers(parse_pattern(source))
    assert matchers
    for engine, matches in matchers.items():
        assert list(filter(matches, matching + others)) == matching, engine


def test_node_gives_a_pattern_its_meaning(tmp_path):
    literals = [literal(parse_pattern(source)) for source, _, _ in MEANINGS]
    verdicts = in_node(tmp_path, literals, [matching + others for _, matching, others in MEANINGS])
    assert verdicts == [[True] * len(matching) + [False] * len(others) for _, matching, others in MEANINGS]


def test_ordinary_patterns_keep_their_spelling():
    pattern = parse_pattern(r"^(?:[a-z0-9_-]+\.)*\d{2,}/\x41$")
    assert literal(pattern) == r"/^(?:[a-z0-9_-]+\.)*\d{2,}\/\x41$/u"
    assert for_pydantic(pattern) == r"^(?:[a-z0-9_-]+\.)*[0-9]{2,}/\x41$"
    assert for_re(pattern) == r"^(?:[a-z0-9_-]+\.)*[0-9]{2,}/\x41\Z"


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("(a", "never closed"),
        ("[a", "never closed"),
        ("a)", "closes nothing"),
        ("a\\", "ends with a backslash"),
        ("*.txt", "nothing to repeat"),
        ("(a)++", "nothing to repeat"),
        ("^{1,5}", "nothing to repeat"),
        ("a{,5}", "not a count"),
        ("a{1-5}", "not a count"),
        ("a{5,1}", "backwards"),
        ("[z-a]", "backwards"),
        ("a{" + "9" * 5000 + "}", "count is over"),
        ("[a-z[0-9]]", "dialects disagree"),
        ("[]a]", "dialects disagree"),
        ("(?i)é", "dialects disagree"),
        ("(?>a)", "not part of ECMA-262"),
        (r"\h", "not part of ECMA-262"),
        (r"\u{110000}", "not part of ECMA-262"),
        (r"\p{InGreek}", "not supported"),
        (r"\p{Script=L}", "not supported"),
        (r"\1(a)", "does not refer"),
        ("/^a$/i", "between slashes"),
        ("a" * (PATTERN_CHARACTERS + 1), "longer than"),
        ("(" * 5000, "deeper than"),
    ],
    ids=lambda text: text[:20],
)
def test_a_pattern_with_no_clear_meaning_is_refused(source, reason):
    with pytest.raises(ValueError, match=reason):
        parse_pattern(source)


@pytest.mark.parametrize("source", [r"(?<=a+)b", r"(?:(a)|b)+\1", r"\p{Script=Greek}"])
def test_re_is_not_given_what_it_would_misread(source):
    with pytest.raises(ValueError, match="Python"):
        for_re(parse_pattern(source))


@pytest.mark.parametrize(
    "unit", ["a", "😀", ".", r"\S", r"\W", r"[^a]", r"\p{L}", r"\P{C}", r"[\x81-\u{10FFFE}]", "(a|bc|)", "()"]
)
def test_the_largest_count_that_pydantic_is_given_compiles(unit):
    count = 0
    for bit in reversed(range(24)):
        count += 2**bit * bool(for_pydantic(parse_pattern(f"^{unit}{{0,{count + 2**bit}}}$")))
    assert count >= 128
    TypeAdapter(Annotated[str, Field(pattern=for_pydantic(parse_pattern(f"^{unit}{{0,{count}}}$")))])


def test_every_property_and_the_deepest_and_longest_patterns_agree_everywhere(tmp_path):
    sources = [f"\\p{{{name}}}" for name in sorted(set(PROPERTIES.values()))]
    sources += ["(b|c" * PATTERN_DEPTH + "a" + ")?" * PATTERN_DEPTH, "a" * PATTERN_CHARACTERS]
    agree(
        tmp_path, sources, [list("aÉ中ж1\u0663 \n_-($+^\u0301\u200b\ue000😀")] * len(sources), as_written=True
    )


def agree(folder, sources, texts, *, as_written):
    patterns = list(map(parse_pattern, sources))
    verdicts = in_node(folder, map(literal, patterns), texts)
    if as_written:
        assert verdicts == in_node(folder, [f'new RegExp({json.dumps(x)}, "u")' for x in sources], texts)
    for pattern, tried, expected in zip(patterns, texts, verdicts, strict=True):
        for engine, matches in python_matchers(pattern).items():
            assert list(map(matches, tried)) == expected, (engine, pattern.source, tried)


def random_texts(chance, alphabet):
    return ["".join(chance.choices(alphabet, k=chance.randrange(5))) for _ in range(30)]


def random_expression(chance, depth=0):
    members = [*"ab1_ é😀&~", r"\-", r"\]", r"\n", "a-z", r"\d", r"\W", r"\s", r"\S", r"\p{Nl}", r"\x00-\x7f"]
    atoms = [*"aab1 é😀./-", r"\.", r"\n", r"\d", r"\D", r"\w", r"\W", r"\s", r"\S", r"\u{1F600}"]

    def term():
        quantifier = chance.choice(["", "", "", "*", "+", "?", "*?", "{2}", "{0,2}", "{1,}?"])
        match chance.randrange(8 if depth < 2 else 6):
            case 0:
                return chance.choice(["^", "$", r"\b"])
            case 1:
                inside = "".join(chance.choices(members, k=chance.randrange(1, 4)))
                return f"[{chance.choice(['', '^'])}{inside}]{quantifier}"
            case 6:
                return f"{chance.choice(['(', '(?:'])}{random_expression(chance, depth + 1)}){quantifier}"
            case 7 if chance.random() < 0.4:
                # V8 tries these between the halves of a surrogate pair too, unless a character comes first.
                return f"a(?{chance.choice(['=', '!', '<=', '<!'])}{random_expression(chance, depth + 1)})"
        return chance.choice(atoms) + quantifier

    return "|".join("".join(term() for _ in range(chance.randint(1, 3))) for _ in range(chance.randint(1, 2)))


def test_valid_expressions_mean_in_every_engine_what_node_takes_their_source_to_mean(tmp_path):
    chance = random.Random(1)
    sources = [
        chance.choice(["{}", "^(?:{})$", r"^({})?-?\1$"]).format(random_expression(chance))
        for _ in range(600)
    ]
    texts = [random_texts(chance, "aaab1_ -é😀\n\r\x85\ufeff\u0663&") for _ in sources]
    agree(tmp_path, sources, texts, as_written=True)


def test_whatever_is_accepted_of_garbage_loads_and_agrees_in_every_engine(tmp_path):
    chance, sources = random.Random(2), []
    pieces = [
        *"ab1[[]]]()^$-\\\\{},*+?|./&~:<\n",
        "[^",
        "(?i)",
        "(?s)",
        "(?<n>",
        r"\w",
        r"\B",
        r"\1",
        "\ud800",
    ]
    while len(sources) < 1500:
        source = "".join(chance.choices(pieces, k=chance.randint(1, 9)))
        with suppress(ValueError):
            sources.append(parse_pattern(source).source)
    agree(tmp_path, sources, [random_texts(chance, "abA1[]^-\\{&~\n") for _ in sources], as_written=False)


@given(st.text())
def test_escaped_text_matches_itself(text):
    matchers = python_matchers(parse_pattern(f"^{re.escape(text)}$"))
    assert [(matches(text), matches(text + "\n")) for matches in matchers.values()] == [(True, False)] * 2
