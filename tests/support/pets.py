"""The least project that can be synced: one model, one line that uses it, and a check that takes no time."""

import json

from tests.support.model_server import call

APP = "from api.models import Pet\n\n\ndef greet(pet: Pet) -> str:\n    return pet.name\n"
MENDED = APP.replace("pet.name", "pet.title")
SETTINGS = '[apis.pets]\nsource = "pets.json"\ngenerators = ["pydantic"]\noutput = "api"\n\n[checks]\n'
CHECK = "grep -q pet.title app.py"
MEND = [call("read", path="app.py"), call("edit", path="app.py", old="pet.name", new="pet.title")]
ALLOW = ("--allow", "exec", "--allow", "write")


def write_schema(project, field, folder=""):
    pet = {"type": "object", "required": [field], "properties": {field: {"type": "string"}}}
    content = {"application/json": {"schema": {"$ref": "#/components/schemas/Pet"}}}
    operation = {"operationId": "getPet", "responses": {"200": {"description": "A pet", "content": content}}}
    document = {
        "openapi": "3.1.0",
        "info": {"title": "Pets", "version": "1"},
        "paths": {"/pet": {"get": operation}},
        "components": {"schemas": {"Pet": pet}},
    }
    project.write(f"{folder}pets.json", json.dumps(document, indent=2))


def rename_a_field(project, folder="", **checks):
    """Commit the project with its generated code, then rename `Pet.name` to `title` in the schema."""
    lines = (f"{name} = {json.dumps(command)}\n" for name, command in checks.items())
    project.write(f"{folder}retinue.toml", SETTINGS + "".join(lines))
    project.write(f"{folder}app.py", APP)
    write_schema(project, "name", folder)
    project.git("config", "user.name", "Test")
    project.git("config", "user.email", "test@example.invalid")
    project.run("generate", cwd=project.root / folder)
    project.commit()
    write_schema(project, "title", folder)
