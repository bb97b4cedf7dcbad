"""The `package` setting, and the libraries that an output needs."""

import json
import random
import tomllib

import pytest
from markdown_it import MarkdownIt
from msgspec import convert
from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from retinue.codegen.authoring import Library
from retinue.codegen.document.model.settings import OwnTypes
from retinue.codegen.engine.manifest import Manifest
from retinue.codegen.engine.settings import Package
from retinue.codegen.generators import pydantic
from retinue.codegen.generators.registry import STOCK
from tests.support.generated import api, generate, record, ref

PET = record(name={"type": "string"}, price={"type": "string", "format": "money"})
CONTENT = {"content": {"application/json": {"schema": ref("Pet")}}}
ADD = {"operationId": "addPet", "requestBody": CONTENT, "responses": {"200": {"description": "", **CONTENT}}}
ALL = {"content": {"application/json": {"schema": {"type": "array", "items": ref("Pet")}}}}
LIST = {"operationId": "listPets", "responses": {"200": {"description": "", **ALL}}}
PETS = api({"Pet": PET}, {"/pets": {"get": LIST, "post": ADD}})
BOTH = ("pydantic", "zod")
SETTINGS = """
[apis.shop]
source = "api.json"
generators = ["pydantic", "zod"]
output = "sdk"
"""


def packaged(generators=BOTH, document=PETS, types=None, **keys):
    package = convert({"name": "shop", "version": "1.0.0"} | keys, Package)
    return generate(document, generators, package=package, types=convert(types or {}, OwnTypes))


def refusal(artifacts):
    assert artifacts.manifest.aborted and not artifacts.files
    return artifacts.manifest.issues[0].message


def project_of(artifacts):
    return tomllib.loads(artifacts.files["pyproject.toml"].decode())["project"]


def manifest_of(artifacts):
    return json.loads(artifacts.files["package.json"])


NEEDS = {
    "docs": set(),
    "express": {"@types/express", "express", "zod"},
    "fastapi": {"fastapi", "pydantic", "python-multipart"},
    "fetch": set(),
    "hono": {"hono", "zod"},
    "kotlin": {"com.fasterxml.jackson.core:jackson-databind"},
    "kotlin-spring": {"com.fasterxml.jackson.core:jackson-databind", "org.springframework:spring-webmvc"},
    "msw": {"msw"},
    "pydantic": {"pydantic"},
    "python-client": {"httpx2", "pydantic"},
    "react-form": {"@tanstack/react-query", "@types/react", "react", "react-hook-form", "zod"},
    "react-table": {"@tanstack/react-query", "@tanstack/react-table", "@types/react", "react"},
    "tanstack-query": {"@tanstack/react-query", "@types/react", "react"},
    "tools": set(),
    "typed-document-node": set(),  # It writes nothing for OpenAPI.
    "typescript": set(),
    "valibot": {"valibot"},
    "zod": {"zod"},
}


@pytest.mark.parametrize("name", STOCK)
def test_each_stock_generator_names_its_libraries(name):
    named = {one.name for one in generate(PETS, [name]).manifest.libraries}
    assert named - {"anyio", "typing-extensions"} == NEEDS[name]


def test_the_libraries_follow_the_options():
    options = {"fetch": {"validate": True}, "kotlin": {"jackson": 3}}
    libraries = generate(PETS, ["fetch", "kotlin"], options=options).manifest.libraries
    assert [one.name for one in libraries] == ["tools.jackson.core:jackson-databind", "zod"]


def test_the_stock_generators_import_nothing_that_a_package_lacks():
    assert [one for one in packaged(STOCK).manifest.issues if one.level == "error"] == []


def test_a_generator_declares_libraries_of_its_own():
    libraries = (
        Library("pypi", "always", ">=1"),
        Library("pypi", "unused", ">=1", ("unused",)),
        Library("pypi", "pydantic", ">=2.12", ("pydantic",)),
    )
    needed = project_of(packaged([replace(pydantic.GENERATOR, libraries=libraries)]))["dependencies"]
    assert [one for one in needed if not one.startswith("typing")] == ["always>=1", "pydantic>=2.12"]


def test_a_manifest_from_before_libraries_opens():
    assert convert({"files": {"a.py": 1}, "aborted": False}, Manifest).libraries == []


def test_each_language_has_its_own_name():
    artifacts = packaged(name="@acme/shop", version="1.0.0-rc.1", license="UNLICENSED")
    assert (project_of(artifacts)["name"], manifest_of(artifacts)["name"]) == ("acme-shop", "@acme/shop")
    assert {"acme_shop/py.typed", "acme_shop/models/pet.py", "zod/index.ts"} < artifacts.files.keys()
    assert {one.path for one in artifacts.manifest.mappings} < artifacts.files.keys()
    assert all(Requirement(one).specifier for one in project_of(artifacts)["dependencies"])
    artifacts = packaged(python_name="Acme.Shop", python_module="acme", npm_name="@acme/sdk")
    assert (project_of(artifacts)["name"], manifest_of(artifacts)["name"]) == ("Acme.Shop", "@acme/sdk")
    assert "acme/py.typed" in artifacts.files


def test_one_language_gets_no_files_and_no_rules_of_the_other():
    assert b"npm" not in packaged(["pydantic"], name="Shop", version="1.0b1").files["README.md"]
    assert {"package.json", "tsconfig.json"}.isdisjoint(packaged(["pydantic"]).files)
    artifacts = packaged(["zod"], name="3d", version="1.0.0-x.y")
    assert "pyproject.toml" not in artifacts.files
    assert manifest_of(artifacts)["exports"]["."] == manifest_of(artifacts)["exports"]["./zod"]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"name": "my shop"}, "`package.name` cannot be 'my shop'. A Python package's name"),
        ({"name": "shop\n"}, "`package.name` cannot be 'shop\\n'"),
        ({"name": "Shop"}, "`package.name` cannot be 'Shop'. An npm package's name"),
        ({"npm_name": "http"}, "`package.npm_name` cannot be 'http'. Node or npm uses"),
        ({"name": "3d"}, "imported as '3d', which is not a module's name"),
        ({"name": "email"}, "imported as 'email', which is another library's"),
        ({"python_module": "../up"}, "imported as '../up', which is not"),
        ({"python_name": "Pydantic", "python_module": "mine"}, "it depends on that library"),
        ({"npm_name": "zod"}, "it depends on that library"),
        ({"version": "1.0"}, "`package.version` cannot be '1.0'. npm needs"),
        ({"version": "1.0.0-x.y"}, "`package.version` cannot be '1.0.0-x.y'. Python needs"),
        ({"python_dependencies": {"money": "@ file:///a"}}, "`package.python_dependencies` cannot be"),
        ({"npm_dependencies": {"money": "file:/a"}}, "`package.npm_dependencies` cannot be"),
    ],
)
def test_a_bad_name_or_version_is_refused_with_its_key(keys, said):
    assert said in refusal(packaged(**keys))


def test_a_version_is_accepted_exactly_if_pep_440_has_it():
    def is_version(text):
        try:
            return bool(Version(text))
        except InvalidVersion:
            return False

    draw = random.Random(1)
    pieces = ["1", "0", "2", ".", ".", "-", "_", "!", "+", "a", "RC", "beta", "post", "dev", "x"]
    for text in {"1" + "".join(draw.choices(pieces, k=draw.randint(0, 5))) for _ in range(200)}:
        assert packaged(["pydantic"], api(), version=text).manifest.aborted != is_version(text), text


def test_a_package_needs_a_language_that_has_packages():
    assert "writes Python or TypeScript" in refusal(packaged(["kotlin"]))


def test_the_libraries_of_own_types_must_be_named():
    types = {"formats": {"money": {"python": "money.Money", "typescript": "@a/money/x#Money"}}}
    generators = ["pydantic", "typescript"]
    assert "imports `money`" in refusal(packaged(generators, types=types))
    python = {"python_dependencies": {"py-money": ">= 1.2, <2"}}
    assert "imports `@a/money/x`" in refusal(packaged(generators, types=types, **python))
    artifacts = packaged(generators, types=types, npm_dependencies={"@a/money": "^1.0.0"}, **python)
    assert "py-money>=1.2,<2" in project_of(artifacts)["dependencies"]
    assert manifest_of(artifacts)["dependencies"] == {"@a/money": "^1.0.0"}
    outside = {"formats": {"money": {"typescript": "../money.ts#Money"}}}
    assert "outside it" in refusal(packaged(["typescript"], types=outside))


@pytest.mark.parametrize(
    "title", ['# A "b" \\n \'\'\' """ <script>[x](y) `c` *d* &amp; é😀', "1. one", "- two", "```", "==="]
)
def test_the_documents_text_stays_text(title):
    document = PETS | {"info": {"title": f"{title}\n\x1b\u202e[project]", "version": "1"}}
    artifacts, shown = packaged(document=document), f"{title} [project]"
    assert project_of(artifacts)["description"] == manifest_of(artifacts)["description"] == shown
    tokens = MarkdownIt().parse(artifacts.files["README.md"].decode())
    paragraph = next(index for index, one in enumerate(tokens) if one.type == "paragraph_open")
    assert [(one.type, one.content) for one in tokens[paragraph + 1].children] == [("text", shown)]


def test_generate_names_the_libraries_unless_the_output_is_a_package(project):
    project.write("api.json", json.dumps(PETS))
    command = ("generate", "api.json", "-g", "pydantic", "-g", "zod", "-o", "sdk")
    said = project.run(*command).stderr
    assert 'pip install "pydantic>=2.9,<3"' in said and 'npm install "zod@^4.6.0"' in said
    named = {(one["registry"], one["name"], one["versions"]) for one in project.json(*command)["libraries"]}
    assert named >= {("pypi", "pydantic", ">=2.9,<3"), ("npm", "zod", "^4.6.0")}
    assert "install" not in project.run(*command, "--package", "@acme/shop@1.0.0").stderr
    assert json.loads(project.read("sdk/package.json"))["name"] == "@acme/shop"
    assert not (project.root / "sdk/models").exists()
    assert "NAME@VERSION" in project.run(*command, "--package", "@acme/shop", code=2).stderr


def test_the_users_own_files_are_never_replaced_or_removed(project):
    project.write("api.json", json.dumps(PETS))
    project.write("sdk/README.md", "Mine.")
    project.write("retinue.toml", SETTINGS + 'package = { name = "shop", version = "1.0.0" }')
    said = project.run("generate", code=5).stderr
    assert "README.md was not generated" in said and "package.own_files" in said
    table = SETTINGS + '[apis.shop.package]\nname = "shop"\nversion = "1.0.0"\n'
    project.write("retinue.toml", table + 'own_files = ["README.md"]')
    project.run("generate")
    edited = project.read("sdk/pyproject.toml") + "# Mine.\n"
    project.write("sdk/pyproject.toml", edited)
    project.write("retinue.toml", table + 'own_files = ["README.md", "pyproject.toml", "package.json"]')
    project.run("generate", "--force")
    project.write("retinue.toml", SETTINGS)
    project.run("generate", "--force")
    assert (project.read("sdk/README.md"), project.read("sdk/pyproject.toml")) == ("Mine.", edited)
    assert project.read("sdk/package.json") and not project.read("sdk/tsconfig.json")


def test_a_bad_setting_is_named_with_its_line(project):
    project.write(
        "retinue.toml", SETTINGS + 'package = { name = "a", version = "1", license = "MIT License" }'
    )
    assert "retinue.toml:6" in project.run("generate", code=2).stderr


def test_a_packages_python_is_traced_to_the_schema(project):
    project.write("api.json", json.dumps(PETS))
    project.run("generate", "api.json", "-g", "pydantic", "-o", "sdk", "--package", "shop@1.0", "--maps")
    line = project.read("sdk/shop/models/pet.py").partition("price:")[0].count("\n") + 1
    assert (
        "/components/schemas/Pet/properties/price"
        in project.run("trace", f"sdk/shop/models/pet.py:{line}").stdout
    )
