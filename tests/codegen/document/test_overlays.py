import json
import random

import pytest

from retinue.codegen.document import limits
from retinue.codegen.document.issues import DocumentError, child
from retinue.codegen.document.load.overlays.applying import apply_overlays
from retinue.codegen.document.load.references import keys_of
from retinue.codegen.document.load.tree import Tree
from retinue.codegen.document.sources import Sources


def overlaid(document, *actions, version="1.1.0"):
    overlay = json.dumps({"overlay": version, "actions": actions}, indent=1).encode()
    return apply_overlays(Sources("api", {"api": json.dumps(document).encode()}, {}, {"fix": overlay}))


def result(*arguments, **options):
    return json.loads(overlaid(*arguments, **options).sources.overlaid.content)


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ({"target": "$.a", "update": {"l": [3], "n": 2, "z": {}}}, {"l": [1, 2, 3], "n": 2, "z": {}}),
        ({"target": "$.a.l", "update": {"k": 1}}, {"l": [1, 2, {"k": 1}], "n": 1}),
        ({"target": "$.a['l','l']", "update": [3, 4]}, {"l": [1, 2, 3, 4], "n": 1}),
        ({"target": "$.a.l[-1]", "update": None}, {"l": [1, None], "n": 1}),
        ({"target": "$.a.l[?@ == 1]", "remove": True, "update": 5}, {"l": [2], "n": 1}),
        ({"target": "$.a.l[-1,1,0]", "remove": True}, {"l": [], "n": 1}),
        ({"target": "$.a..*", "remove": True}, {}),
        ({"target": "$.a", "copy": "$.a"}, {"l": [1, 2, 1, 2], "n": 1}),
    ],
)
def test_actions_follow_the_specification(action, expected):
    assert result({"a": {"l": [1, 2], "n": 1}}, action) == {"a": expected}


def test_version_1_0_replaces_a_value_of_another_kind():
    action = {"target": "$", "update": {"type": ["string", "null"], "tags": None}}
    expected = {"type": ["string", "null"], "tags": [1]}
    assert result({"type": "string", "tags": [1]}, action, version="1.0.0") == expected


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ({"target": "$.pets.name", "remove": True}, "$ has no `pets`. Did you mean `pet`?"),
        ({"target": "$.ref.type", "remove": True}, "JSONPath does not follow"),
        ({"target": "$.list[?@ == 7]", "remove": True}, "matches nothing"),
        ({"target": "$.paths./pets", "remove": True}, "is not a JSONPath"),
        ({"target": "", "remove": True}, "is not a JSONPath"),
        ({"target": "$", "remove": True}, "cannot be removed"),
        ({"target": "$.pet", "updates": {}}, "Did you mean `update`?"),
        ({"target": "$.pet"}, "needs `update`"),
        ({"target": "$.pet", "remove": "true"}, "no quotes"),
        ({"target": "$.pet", "update": 1}, "is an object, so a plain value"),
        ({"target": "$.pet", "update": {"name": []}}, "$['pet']['name'] is a plain value"),
        ({"target": "$.*", "update": {}}, "one kind"),
        ({"target": "$.pet", "copy": "$.*"}, "matches 3"),
        ({"target": "$.pet", "copy": "$.no"}, "`$.no` matches nothing"),
        ("remove", "An action is an object"),
    ],
)
def test_a_bad_action_is_an_error_with_its_place(action, message):
    with pytest.raises(DocumentError) as caught:
        overlaid({"pet": {"name": "x"}, "list": [], "ref": {"$ref": "#/pet"}}, action)
    issue = caught.value.issue
    assert (issue.location, issue.message[:8]) == ("fix#/actions/0", "Line 4: ")
    assert message in issue.message


def test_doubling_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "OVERLAID_BYTES", 10_000)
    with pytest.raises(DocumentError, match="add more than"):
        overlaid({"l": [1]}, *[{"target": "$.l", "copy": "$.l"}] * 60)


def test_an_alias_changes_alone_and_the_file_is_still_known_to_have_aliases():
    overlay = b"{overlay: 1.0.0, actions: [{target: $.a, update: {n: 2}}]}"
    sources = Sources("api", {"api": b"openapi: 3.1.0\na: &x {n: 1}\nb: *x"}, {}, {"fix": overlay})
    tree = Tree(apply_overlays(sources).sources)
    assert (tree.api["a"], tree.api["b"], tree.has_aliases("api")) == ({"n": 2}, {"n": 1}, True)


def leaves(node, at=""):
    if not isinstance(node, dict | list):
        yield at, node
        return
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield from leaves(value, child(at, key))


@pytest.mark.parametrize("seed", range(40))
def test_every_value_is_located_where_it_was_written(seed):
    chance, numbers = random.Random(seed), iter(range(10**6))

    def item():
        return {"n": next(numbers), "l": [next(numbers) for _ in range(3)]}

    document, actions = {key: [item() for _ in range(12)] for key in "ab"}, []
    for _ in range(8):
        key, index = chance.choice("ab"), chance.randrange(3)
        choices = [
            {"target": f"$.{key}[{index}]", "remove": True},
            {"target": f"$.{key}[*].l[{index}]", "remove": True},
            {"target": f"$.{key}[{index}]", "update": item()},
            {"target": f"$.{key}", "update": item()},
            {"target": f"$.{key}[*].n", "update": next(numbers)},
            {"target": "$.*", "copy": f"$.{key}[{index}]"},
            {"target": f"$.a[{index}]", "copy": "$.b[0]"},
        ]
        actions += [
            {"target": "$.*[0].l", "update": [next(numbers) for _ in range(3)]},
            chance.choice(choices),
        ]
    done = overlaid(document, *actions)
    for at, value in leaves(json.loads(done.sources.overlaid.content)):
        file, _, pointer = done.places.find(at).location.rpartition("#")
        node = {"actions": actions} if file else document
        for key in keys_of(pointer):
            node = node[int(key) if isinstance(node, list) else key]
        assert node == value
