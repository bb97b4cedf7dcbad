import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retinue.core.runs.transcript import ToolSpec
from retinue.tools.mcp.catalog import build_catalog, model_name
from retinue.tools.mcp.link import ServerFailure
from retinue.tools.mcp.schemas import usable_schema


def taking(argument, **definitions):
    return {"type": "object", "properties": {"a": argument}, "$defs": definitions}


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


def nested(depth):
    return {"items": nested(depth - 1)} if depth else {}


@given(st.sets(st.text(max_size=90), max_size=6))
def test_names_are_valid_for_every_wire_format_and_stay_apart(tools):
    names = {model_name("shop", tool) for tool in tools}
    assert len(names) == len(tools)
    assert all(re.fullmatch(r"shop__[A-Za-z0-9_-]{0,58}", name) for name in names)


@pytest.mark.parametrize(
    ("schema", "fault"),
    [
        (taking({"$ref": "other.json"}), "not a pointer into the schema"),
        (taking(ref("gone")), "leads nowhere"),
        (taking(ref("x"), x={"allOf": [ref("x")]}), "circular"),
        (
            taking(ref("d0"), d20={}, **{f"d{n}": {"allOf": [ref(f"d{n + 1}")] * 2} for n in range(20)}),
            "1,000",
        ),
        (taking({"$dynamicRef": "#a"}), "dynamicRef"),
        (taking({"id": "part"}) | {"$schema": "http://json-schema.org/draft-04/schema#"}, "uses id"),
        (taking(nested(60)), "nested"),
        (taking({"description": "x" * 70_000}), "larger"),
        (taking({"type": "text"}), "not valid"),
        (taking({"pattern": "("}), "not valid"),
        ({"anyOf": [taking({})]}, "combination"),
    ],
)
def test_an_unsafe_schema_is_refused(schema, fault):
    with pytest.raises(ValueError, match=fault):
        usable_schema(schema)


def test_a_schemas_dialect_is_never_fetched(project):
    with pytest.raises(ValueError, match="not valid"):
        usable_schema({"$schema": f"{project.server.url}/dialect.json", "type": "object"})
    assert project.server.accepted == 0


def test_a_recursive_schema_is_kept_and_a_bare_one_completed():
    tree = taking(ref("tree"), tree={"anyOf": [{"type": "null"}, {"items": ref("tree")}]})
    assert usable_schema(tree) == tree
    assert usable_schema({"type": "object"}) == {"type": "object", "properties": {}}


def test_of_too_many_tools_an_agent_must_choose():
    listed = [ToolSpec(f"tool{n}", "", {}) for n in range(101)]
    with pytest.raises(ServerFailure, match="has 101 tools"):
        build_catalog("shop", listed, None, str)
    catalog = build_catalog("shop", listed, {"tool7", "tol100"}, str)
    assert list(catalog.specs) == ["shop__tool7"]
    assert catalog.notes == ["The MCP server `shop` has no tool `tol100`. Did you mean `tool100`?"]
