"""A field of the example's API is renamed. The edits, mypy and pytest are real."""

import pytest

from tests.support import agents
from tests.support.model_server import call, say, turn
from tests.support.shop import copy_shop

USERS = ["storefront/basket.py", "storefront/shelf.py"]


@pytest.fixture
def shop(project):
    copy_shop(project.root)
    project.run("generate")
    project.commit()
    schema = project.read("openapi.yaml")
    project.write(
        "openapi.yaml", schema.replace("price,", "unit_price,").replace(" price: ", " unit_price: ")
    )
    project.write("shop/api.py", project.read("shop/api.py").replace('"price":', '"unit_price":'))
    return project


def lines_with(project, text):
    numbered = ((path, *line) for path in USERS for line in enumerate(project.read(path).splitlines(), 1))
    return [(path, number) for path, number, line in numbered if text in line]


def assert_fixed(project, run):
    assert (run["result"], run["edited"], run["flags"]) == ("fixed", USERS, [])
    assert [(check["name"], check["passed"]) for check in run["checks"]] == [
        ("mypy", True),
        ("pytest", True),
        ("generate --check", True),
    ]
    assert len(lines_with(project, "product.unit_price")) == 2


def test_sync_names_the_breaking_change_and_its_lines_and_coder_fixes_them(shop):
    broken = lines_with(shop, "product.price")
    run = shop.json("sync", "--allow", "exec", code=1)
    ((change,),) = [api["changes"] for api in run["apis"]]
    assert (change["kind"], change["subject"], change["breaks"]) == (
        "renamed",
        "Product.price",
        ["responses"],
    )
    assert [(use["path"], use["line"]) for use in run["apis"][0]["uses"]] == broken
    assert (run["result"], [check["passed"] for check in run["checks"]]) == ("failing", [False, False, True])

    edits = [call("edit", path=path, old="product.price", new="product.unit_price") for path in USERS]
    reading = turn(calls=[("read", {"path": path}) for path in USERS])
    shop.server.script = [reading, edits[0], say("Mended."), edits[1], say("Now both.")]
    run = shop.json("sync", "--fix", "coder", "--allow", "exec", "--allow", "write")
    assert_fixed(shop, run)
    first, second = shop.server.requests[-1].prompts
    assert "Product.price" in first
    assert all(f"{path}:{line}" in first for path, line in broken)
    assert [f"{path}:{line}: error" in second for path, line in broken] == [False, True]


def test_codex_fixes_them(shop):
    agents.install(shop, "codex")

    def patch(path):
        (line,) = [line for line in shop.read(path).splitlines() if "product.price" in line]
        hunk = f"*** Update File: {path}\n@@\n-{line}\n+{line.replace('.price', '.unit_price')}"
        return agents.shell("codex", f"apply_patch <<'EOF'\n*** Begin Patch\n{hunk}\n*** End Patch\nEOF")

    shop.server.script = agents.script(*map(patch, USERS), say("Mended."))
    run = shop.json("sync", "--fix", "codex", "--allow", "exec", "--allow", "write")
    assert_fixed(shop, run)
    assert [child["provider"] for child in shop.json("show", run["id"])["children"]] == ["codex"]
