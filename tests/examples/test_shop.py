import re
import shlex
import subprocess
import tomllib

import httpx2
import jsonschema
import pytest
import yaml

from tests.support.shop import EXAMPLE, copy_shop, serve_shop

DOCUMENT = yaml.safe_load((EXAMPLE / "openapi.yaml").read_text())
CHECKS = tomllib.loads((EXAMPLE / "retinue.toml").read_text())["checks"]
ORDER = {"items": ["sencha", "teapot"], "country": "BE", "code": "STAFF"}
EXCHANGES = [
    ("get", "/products", "", None, 200),
    ("get", "/products/{productId}", "teapot", None, 200),
    ("get", "/products/{productId}", "kettle", None, 404),
    ("post", "/orders", "", ORDER, 201),
    ("post", "/orders", "", ORDER | {"items": ["strainer"]}, 409),
    *(
        ("post", "/orders", "", body, 400)
        for body in (None, [], {}, *(ORDER | {key: bad} for key in ORDER for bad in ("x", [], [{}], None)))
    ),
    ("get", "/orders/{orderId}", "1", None, 200),
    ("get", "/orders/{orderId}", "2", None, 404),
]


def check(project, name):
    options = {"cwd": project.root, "env": project.environ, "capture_output": True, "text": True}
    return subprocess.run(shlex.split(CHECKS[name]), **options)


def test_its_checks_pass_until_a_field_is_renamed_and_then_name_the_lines(project):
    copy_shop(project.root)
    assert project.json("generate")["issues"] == []
    for name in CHECKS:
        assert (done := check(project, name)).returncode == 0, done.stdout

    project.write("openapi.yaml", re.sub(r"price(?=[:,])", "cost", project.read("openapi.yaml")))
    project.run("generate")
    broken = re.findall(r"(?m)^(\S+): error", check(project, "mypy").stdout)
    assert sorted(broken) == ["storefront/basket.py:12", "storefront/shelf.py:8"]


@pytest.fixture
def api(tmp_path):
    with serve_shop(copy_shop(tmp_path)) as url, httpx2.Client(base_url=url, trust_env=False) as client:
        yield client


def test_the_server_gives_every_response_of_its_schema_and_no_other(api):
    declared = {
        (method, path, int(status)): DOCUMENT["components"]["responses"][response["$ref"].split("/")[-1]]
        if "$ref" in response
        else response
        for path, methods in DOCUMENT["paths"].items()
        for method, operation in methods.items()
        for status, response in operation["responses"].items()
    }
    assert {(method, path, status) for method, path, *_, status in EXCHANGES} == set(declared)
    for method, path, argument, body, status in EXCHANGES:
        response = api.request(method, re.sub("{.*}", argument, path), json=body)
        assert response.status_code == status, (path, body)
        schema = declared[method, path, status]["content"][response.headers["content-type"]]["schema"]
        jsonschema.validate(response.json(), schema | {"components": DOCUMENT["components"]})


def test_only_an_order_that_is_placed_takes_from_the_stock(api):
    api.post("/orders", json=ORDER | {"items": ["teapot", "strainer"]})
    api.post("/orders", json=ORDER)
    assert api.get("/products/teapot").json()["stock"] == 16
