"""What is generated from GitHub's document, judged by compilers and by the document's own examples."""

import ast
import json
import re
import subprocess
import sys
from datetime import datetime
from functools import partial, reduce
from types import SimpleNamespace

import pytest
from jsonschema import Draft202012Validator

from retinue.codegen.generators.registry import STOCK
from tests.codegen.corpus.trial import errors, generate
from tests.support.node import check_types, node_modules, run_typescript

TIME = re.compile(r'(?<=")\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,6})?(Z|[+-]\d\d:\d\d)(?=")')
TIMEOUT = 600
PYDANTIC = """
import json, sys, pydantic, gen.models, gen.operations
def verdict(path, name, value):
    adapter = pydantic.TypeAdapter(getattr(gen.models if path.startswith("models") else gen.operations, name))
    try:
        parsed = adapter.validate_json(json.dumps(value))
    except pydantic.ValidationError as error:
        return {"refused": str(error)[:300]}
    return {"back": json.loads(adapter.dump_json(parsed, by_alias=True, exclude_unset=True))}
print(json.dumps([verdict(*trial) for trial in json.load(sys.stdin)]))
"""
ZOD = """
import { readFileSync } from "node:fs";
import * as schemas from "./gen/zod/index.js";
console.log(JSON.stringify(JSON.parse(readFileSync(0, "utf8")).map(([, name, value]) => {
  const result = schemas[name].safeParse(value);
  return result.success ? { back: result.data } : { refused: result.error.message.slice(0, 300) };
})));
"""


@pytest.fixture(scope="module")
def github(tmp_path_factory):
    path = node_modules() / "@octokit/openapi/generated/api.github.com.json"
    folder = tmp_path_factory.mktemp("github")
    manifest = generate(path, folder, [name for name in STOCK if "kotlin" not in name])
    return SimpleNamespace(folder=folder, manifest=manifest, document=json.loads(path.read_bytes()))


def python(folder, *arguments, stdin=""):
    options = {"cwd": folder, "env": {"HOME": str(folder)}, "input": stdin, "timeout": TIMEOUT}
    done = subprocess.run([sys.executable, *arguments], capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, (done.stdout + done.stderr)[:6000]
    return done.stdout


def test_nothing_is_pruned(github):
    assert errors(github.manifest) == []


def test_the_typescript_passes_tsc_strict(github):
    check_types(github.folder / "gen")


def test_the_python_passes_mypy_strict(github):
    python(github.folder, "-m", "mypy", "--strict", "--config-file=", "--cache-dir=/dev/null", "gen")


def test_the_python_passes_ruff(github):
    said = python(github.folder, "-m", "ruff", "check", "--isolated", "--output-format=concise", "gen")
    assert "All checks passed" in said


def at(document, pointer):
    keys = [key.replace("~1", "/").replace("~0", "~") for key in pointer.split("/")[1:]]
    return reduce(lambda node, key: node[int(key) if isinstance(node, list) else key], keys, document)


def follow(document, pointer):
    """The pointer, and then each that a chain of references leads to."""
    yield pointer
    if "$ref" in (node := at(document, pointer)):
        yield from follow(document, node["$ref"][1:])


def children(document, pointer, key):
    *_, pointer = follow(document, pointer)
    names = at(document, pointer).get(key, {})
    return {name: f"{pointer}/{key}/{name.replace('~', '~0').replace('/', '~1')}" for name in names}


def as_json_schema(node):
    """OpenAPI 3.0's `nullable` adds null to the `type` beside it, and does nothing else."""
    if isinstance(node, list):
        return list(map(as_json_schema, node))
    if not isinstance(node, dict):
        return node
    schema = {key: value if key == "enum" else as_json_schema(value) for key, value in node.items()}
    if node.get("nullable") is True and "type" in node:
        schema["type"] = [node["type"], "null"]
    return schema


@pytest.fixture(scope="module")
def examples(github):
    """Each valid example of a JSON response, after the pointers that lead to its schema."""
    document, found = github.document, []
    schemas = as_json_schema(document["components"]["schemas"])
    for path in children(document, "", "paths").values():
        operations = [
            f"{path}/{x}" for x in ("get", "put", "post", "patch", "delete") if x in at(document, path)
        ]
        responses = [
            x for operation in operations for x in children(document, operation, "responses").values()
        ]
        for media in filter(
            None, (children(document, x, "content").get("application/json") for x in responses)
        ):
            if "schema" not in at(document, media):
                continue
            schema = as_json_schema(at(document, media)["schema"]) | {"components": {"schemas": schemas}}
            for example in children(document, media, "examples").values():
                value = at(document, [*follow(document, example)][-1]).get("value")
                if Draft202012Validator(schema).is_valid(value):
                    found.append(([*follow(document, f"{media}/schema")], value))
    return found


def canonical(value, *, has_datetimes):
    """Tells true from 1, but not 1 from 1.0. A `datetime` keeps its offset, but not its trailing zeros."""
    whole = json.loads(
        json.dumps(value), parse_float=lambda x: int(float(x)) if float(x) % 1 == 0 else float(x)
    )
    text = json.dumps(whole, sort_keys=True)
    return TIME.sub(lambda time: datetime.fromisoformat(time[0]).isoformat(), text) if has_datetimes else text


@pytest.mark.parametrize("generator", ["pydantic", "zod"])
def test_valid_response_examples_are_accepted_and_come_back_unchanged(github, examples, generator):
    mappings = {x["source"]: x for x in reversed(github.manifest["mappings"]) if x["generator"] == generator}
    assert [sources[0] for sources, _ in examples if not mappings.keys() & sources] == []
    chosen = [(next(mappings[x] for x in sources if x in mappings), value) for sources, value in examples]
    trials = [(mapping["path"], mapping["definition"], value) for mapping, value in chosen]
    if generator == "zod":
        verdicts = run_typescript(github.folder, ZOD, json.dumps(trials))
    else:
        verdicts = python(github.folder, "-c", PYDANTIC, stdin=json.dumps(trials))
    spelt = partial(canonical, has_datetimes=generator == "pydantic")
    wrong = [
        (name, verdict.get("refused", "came back changed"))
        for (_, name, value), verdict in zip(trials, json.loads(verdicts), strict=True)
        if spelt(verdict) != spelt({"back": value})
    ]
    assert wrong == []
    assert len(trials) >= 750


def says_nothing(document, schema):
    """Whether a schema admits values of every type."""
    if "$ref" in schema:
        return says_nothing(document, at(document, schema["$ref"][1:]))
    if schema.keys() & {"type", "enum", "properties", "items"}:
        return False
    unions = [schema[key] for key in ("anyOf", "oneOf") if key in schema]
    parts = [any(says_nothing(document, x) for x in union) for union in unions]
    return all(parts) and all(says_nothing(document, x) for x in schema.get("allOf", []))


def untyped_names(document, node):
    """The properties and parameters in a part of the document that have no type, or whose items have none."""
    if isinstance(node, dict):
        named = dict(node["properties"]) if isinstance(node.get("properties"), dict) else {}
        if "in" in node and "schema" in node:
            named[node["name"]] = node["schema"]
        for name, schema in named.items():
            while isinstance(schema, dict) and schema.get("type") == "array":
                schema = schema.get("items", {})
            if isinstance(schema, dict) and says_nothing(document, schema):
                yield name
        # A name that is only required has no type, unless a combined schema may give it one.
        if named and not node.keys() & {"allOf", "anyOf", "oneOf"}:
            yield from set(node["required"] if isinstance(node.get("required"), list) else ()) - set(named)
        for key, value in node.items():
            yield from () if key in ("example", "examples") else untyped_names(document, value)
    elif isinstance(node, list):
        for value in node:
            yield from untyped_names(document, value)


def python_fields(file):
    """Each field's name in the document, and whether its type, or that of its items, is Any."""
    for definition in ast.walk(ast.parse(file.read_text())):
        for field in definition.body if isinstance(definition, ast.ClassDef) else ():
            if isinstance(field, ast.AnnAssign) and not field.target.id.startswith("__"):
                alias = [x.value.value for x in ast.walk(field) if getattr(x, "arg", "") == "alias"]
                yield definition.name, alias[0] if alias else field.target.id, is_any(field.annotation)


def is_any(node):
    match node:
        case ast.Constant(str(text)):
            return is_any(ast.parse(text, mode="eval").body)
        case ast.BinOp(left, _, right):
            return is_any(left) or is_any(right)
        case ast.Subscript(ast.Name(kind), inner) if kind not in ("dict", "Literal"):
            return is_any(inner.elts[0] if isinstance(inner, ast.Tuple) else inner)
    return isinstance(node, ast.Name) and node.id in ("Any", "object", "JsonValue")


def typescript_fields(file):
    loose = re.compile(r"(z\s*\.array\(|Array<)*(z\s*\.)?(unknown|any)\b")
    for definition in re.split("^export ", file.read_text(), flags=re.MULTILINE)[1:]:
        code = re.sub(r"/\*\*.*?\*/", "", definition, flags=re.DOTALL)
        name = re.match(r"\W*\w+\W+(\w+)", code)[1]
        for field in re.finditer(r'(?:^|[{,;]) *"?([^\s"{}\[\]:?]+)"?\??: ', code, re.MULTILINE):
            yield name, field[1], bool(loose.match(code, field.end()))


@pytest.mark.parametrize("generator", ["pydantic", "zod", "typescript"])
def test_no_field_with_a_declared_type_loses_it(github, generator):
    document, read = github.document, python_fields if generator == "pydantic" else typescript_fields
    mappings = {
        (x["path"], x["definition"]): x for x in github.manifest["mappings"] if x["generator"] == generator
    }
    paths = sorted({path for path, _ in mappings})
    fields = [(path, *field) for path in paths for field in read(github.folder / "gen" / path)]

    def excused(path, definition, name):
        """A definition may take in fields from the schemas that its source refers to."""
        source = at(document, mappings[path, definition]["source"])
        referred = [
            at(document, x) for x in re.findall(r'"\$ref": "#(/components/[^e].*?)"', json.dumps(source))
        ]
        return name in untyped_names(document, [source, *referred])

    assert [field for *field, loose in fields if loose and not excused(*field)] == []
    assert len(fields) >= 20_000
