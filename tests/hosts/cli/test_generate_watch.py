import json
import shutil
import signal
from contextlib import contextmanager

from tests.support.waiting import wait_until

API = '[apis.shop]\nsource = "api/root.json"\ngenerators = ["%s"]\noutput = "api"\n'
ROOT = {"openapi": "3.1.0", "components": {"schemas": {"Pet": {"$ref": "../parts/pet.json"}}}}


def pet(field):
    return json.dumps({"type": "object", "properties": {field: {"type": "string"}}})


@contextmanager
def watching(project, *arguments):
    """Gives a function that waits for the next manifest. None may be left over at Ctrl-C."""
    log, taken = project.home / "manifests", []

    def following():
        wait_until(lambda: log.read_text().count("\n") > len(taken))
        taken.append(json.loads(log.read_text().splitlines()[len(taken)]))
        return taken[-1]

    with (
        log.open("w") as out,
        project.start("generate", *arguments, "--watch", "--json", stdout=out) as process,
    ):
        yield following
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (0, "Watching for changes. Ctrl-C ends it.\n")
    assert log.read_text().count("\n") == len(taken)


def save(project, path, text):
    project.write("draft", text).replace(project.root / path)


def test_each_change_of_an_input_gives_one_round_and_no_mishap_ends_it(project):
    project.write("retinue.toml", API % "typescript")
    project.write("api/root.json", json.dumps(ROOT | {"info": {"title": "A", "version": "1"}}))
    project.write("parts/pet.json", pet("name"))
    with watching(project) as following:
        assert following()["issues"] == []
        save(project, "parts/pet.json", pet("weight"))
        assert "weight" in str(following()["apis"]["shop"]["previews"])
        shutil.rmtree(project.root / "parts")
        assert following()["issues"][0]["level"] == "error"
        project.write("later/pet.json", pet("height")).parent.rename(project.root / "parts")
        assert "height" in str(following()["apis"]["shop"]["previews"])
        save(project, "retinue.toml", "[apis")
        assert following()["error"]["code"] == "bad_settings"
        save(project, "retinue.toml", API % "mine")
        assert "no generator `mine`" in following()["error"]["message"]
        project.run("generators", "new", "mine")
        assert "api/mine/index.ts" in following()["files"]
        source = project.read(".retinue/generators/mine.py")
        save(project, ".retinue/generators/mine.py", source.replace("}Fields", "}Keys"))
        assert "PetKeys" in str(following()["apis"]["shop"]["previews"])
        save(project, "api/root.json", "{")
        assert following()["apis"]["shop"]["aborted"]
        (project.root / "api/root.json").unlink()
        assert following()["error"]["code"] == "schema_not_found"


def test_a_new_file_in_a_folder_of_graphql_is_seen(project):
    project.write("sdl/query.graphql", "type Query { name: String }")
    with watching(project, "sdl", "-g", "typescript", "-o", "sdl/gen") as following:
        assert "Owner" not in str(following()["previews"])
        save(project, "sdl/owner.graphql", "type Owner { name: String }")
        assert "Owner" in str(following()["previews"])


def test_bad_usage_is_not_watched(project):
    project.run("generate", "-", "-g", "zod", "-o", "gen", "--watch", code=2)
    project.run("generate", "api.json", "-g", "zodd", "-o", "gen", "--watch", code=2)
