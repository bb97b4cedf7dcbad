"""Valid JSON with a few values replaced by odd ones."""

import json

from hypothesis import strategies as st

ODD = [None, -1, 1.5, 10**30, 10**400, float("nan"), True, "", "x", "\0", "\ud83d", [], [None], {}, {"a": 1}]


def places(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from places(value[key])


@st.composite
def mutated(draw, value):
    value = json.loads(json.dumps(value))
    for _ in range(draw(st.integers(1, 2))):
        if found := list(places(value)):
            holder, key = found[draw(st.integers(0, len(found) - 1))]
            holder[key] = json.loads(json.dumps(draw(st.sampled_from(ODD))))
    return value
