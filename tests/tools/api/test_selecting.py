import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retinue.tools.api.selecting import select

PAGE = b'{"total":2,"items":[{"id":1,"owner":{"login":"a","n":1}},{"id":2,"owner":null}],"none":[]}'
VALUES = st.recursive(
    st.none() | st.integers() | st.text("ab"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
)


@pytest.mark.parametrize(
    ("wanted", "kept", "note"),
    [
        ("total", b'{"total":2}', ""),
        (
            "$.items[*].id, items[].owner.login",
            b'{"items":[{"id":1,"owner":{"login":"a"}},{"id":2,"owner":null}]}',
            "",
        ),
        ("items.owner.*", b'{"items":[{"owner":{"login":"a","n":1}},{"owner":null}]}', ""),
        ("total.n, none", b'{"total":2,"none":[]}', ""),
        ("none.id", b'{"none":[]}', ""),
        ("total,id", PAGE, "`select` found no id. There is: total, items, none."),
        ("id", PAGE, "`select` found no id. There is: total, items, none."),
        (" , ", PAGE, ""),
    ],
)
def test_paths_pass_through_lists_and_a_miss_loses_nothing(wanted, kept, note):
    assert select(PAGE, wanted) == (kept, note)


def test_a_long_body_is_trimmed_to_the_paths_that_it_has():
    body = b'{"total":2,"text":"%s"}' % (b"x" * 3000)
    assert select(body, "total,id") == (b'{"total":2}', "`select` found no id. There is: total, text.")


@given(VALUES, st.text("ab.,*[]$ ", max_size=12))
def test_any_selection_gives_json_that_is_no_longer(value, wanted):
    body = json.dumps(value, separators=(",", ":")).encode()
    kept, _ = select(body, wanted)
    assert type(json.loads(kept)) is type(value) and len(kept) <= len(body)
