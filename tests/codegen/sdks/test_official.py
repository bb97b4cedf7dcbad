"""Generated clients beside OpenAI's official SDKs. `OPENAI_SCHEMA` names a schema in place of our own."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.chat_api import AUDIO, document, serve_chat_api
from tests.support.environments import python_of
from tests.support.generated import generate, write
from tests.support.node import run_typescript

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, given = tmp_path_factory.mktemp("official"), os.environ.get("OPENAI_SCHEMA")
    write(
        generate(Path(given).read_text() if given else document(), ["python-client", "fetch"]), folder / "sdk"
    )
    (folder / "notes.txt").write_text("Some notes")
    return folder


def in_python(folder, name, url):
    command = [python_of("openai"), "-B", "-c", (HERE / f"{name}.py").read_text(), url]
    done = subprocess.run(command, cwd=folder, env={"HOME": str(folder)}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def in_node(folder, name, url):
    return run_typescript(folder, (HERE / f"{name}.mjs").read_text(), url)


@pytest.mark.parametrize("run", [in_python, in_node])
def test_a_generated_client_sends_and_gives_what_the_official_one_does(folder, run):
    def outcome(name):
        with serve_chat_api() as server:
            return json.loads(run(folder, name, server.url)), server.requests

    values, requests = outcome("official")
    assert (values["speech"], len(values["stream"]), len(values["files"])) == (AUDIO.hex(), 5, 5)
    assert (values["missing"], len(requests)) == ([404, True], 10)
    assert outcome("generated") == (values, requests)
