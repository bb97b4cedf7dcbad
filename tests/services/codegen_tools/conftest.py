import pytest

from tests.support.model_server import say, turn

SCHEMA = """\
openapi: 3.1.0
info: {title: Pets, version: "1"}
paths: {}
components:
  schemas:
    Pet:
      type: object
      required: [name, age]
      properties:
        name: {type: string}
        age: {type: integer}
    Toy: {type: string}
"""


class Pets:
    """A project with one API, whose `coder` makes the calls that it is given."""

    schema = SCHEMA

    def __init__(self, project):
        self.project = project
        project.write("api.yaml", SCHEMA)
        self.configure()

    def configure(self, rest="", source="api.yaml", generator="pydantic"):
        table = f'[apis.pets]\nsource = "{source}"\ngenerators = ["{generator}"]\noutput = "out"\n'
        self.project.write("retinue.toml", table + rest)

    def script(self, *calls):
        self.project.server.script = lambda request: say("Done.") if request.turn else turn(calls=calls)

    def results(self, *calls, flags=("--allow", "write")):
        self.script(*calls)
        self.project.run("ask", "coder", "Go", "--unattended", *flags)
        return self.project.results

    def line_of(self, path, text):
        return self.project.read(path).partition(text)[0].count("\n") + 1

    def snapshot(self):
        paths = [path for path in self.project.root.rglob("*") if ".git" not in path.parts]
        return {path: path.is_file() and path.read_bytes() for path in paths if path.name != "manifest.json"}


@pytest.fixture
def pets(project):
    return Pets(project)
