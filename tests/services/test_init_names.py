"""The renames that `retinue init` proposes."""

import json

import pytest
from fastapi import FastAPI

from retinue.services.admin.initialization.renames import propose_renames
from tests.support.generated import api


def test_fastapis_ids_are_cleaned_and_a_bad_rename_leaves_the_output(project):
    app = FastAPI()

    @app.post("/api/v1/app/{app_id}/msg")
    def create_message(app_id: str): ...

    (project.root / "openapi.json").write_text(json.dumps(app.openapi()))
    project.run("init")
    project.run("generate")
    (file,) = project.root.rglob("fetch/operations/app.ts")
    assert "function createMessage(" in file.read_text()

    settings = project.root / "retinue.toml"
    settings.write_text(settings.read_text().replace("(.+){path}", "(.+{path}"))
    refused = project.run("generate", code=1)
    assert "is not a valid pattern" in refused.stdout + refused.stderr
    assert "function createMessage(" in file.read_text()


@pytest.mark.parametrize(
    ("ids", "replacements"),
    [
        ({"/users": "UsersController_findAll", "/pets": "PetsController_findAll"}, [r".\2"]),
        ({"/a/users": "UsersController_findAll", "/a/pets": "PetsController_findAll"}, [r"\1.\2"]),
        ({"/users": "read_users_get", "/pets": "read_pets_get"}, [r".\1"]),
        ({"/a/users": "read_a_users_get", "/a/pets": "read_a_pets_get"}, []),
        ({"/users": "listUsers", "/pets": "read_pets_get"}, []),
    ],
)
def test_a_rule_is_proposed_only_if_it_fits_and_nothing_collides(ids, replacements):
    document = api(paths={path: {"get": {"operationId": name}} for path, name in ids.items()})
    assert list(propose_renames(document).values()) == replacements
