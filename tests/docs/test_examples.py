"""The manual's examples are taken from its pages, and tried."""

import re
import shlex
import subprocess
import sys
import tomllib

import click
import msgspec
import pytest

from retinue.config.repository import RepositoryConfig
from retinue.config.user import UserConfig
from retinue.config.workspace import Workspace
from retinue.hosts.cli.main import retinue as cli
from tests.docs.pages import PAGES, ROOT, blocks
from tests.support import agents
from tests.support.model_server import call, say
from tests.support.shop import EXAMPLE, copy_shop
from tests.support.tasks import agent_of


def test_every_command_line_would_be_accepted():
    lines = [
        found
        for file in PAGES
        for block in blocks(file, "sh")
        for found in re.findall(r"(?m)(?:^ *|\$\()retinue ((?:\"[^\"]*\"|'[^']*'|[^#|<>&)\n])+)", block)
    ]
    assert len(lines) > 50
    for line in lines:
        command, words = cli, shlex.split(line)
        while isinstance(command, click.Group) and words and words[0] in command.list_commands(None):
            command, words = command.get_command(None, words[0]), words[1:]
        if not (command is cli and words[0] == "tally"):  # an extension's
            assert command is not cli, line
            command.make_context(line, words)


@pytest.mark.parametrize("file", [each for each in PAGES if blocks(each, "toml")], ids=lambda file: file.name)
def test_every_example_of_settings_is_valid(file, tmp_path):
    for block in blocks(file, "toml"):
        tables = tomllib.loads(block)
        if file.name == "extensions.md":  # tests/examples has one of those at work
            continue
        if tables.keys() <= set(UserConfig.__struct_fields__):
            (tmp_path / "config.toml").write_text(block)
            UserConfig.load(tmp_path)
        elif all("source" in api for api in tables.get("apis", {}).values()):
            (tmp_path / "retinue.toml").write_text(block)
            RepositoryConfig.load(Workspace(tmp_path))
        else:  # further keys for an API
            whole = {"source": "a.yaml", "generators": ["zod"], "output": "out"}
            msgspec.convert(
                {"apis": {name: whole | api for name, api in tables["apis"].items()}}, RepositoryConfig
            )


def test_the_readmes_commands_work_one_after_another(project, api):
    agents.install(project, "claude", "codex")
    lines = re.findall(r"(?m)^retinue (?!team|resume|setup).*", (ROOT / "README.md").read_text())

    steps = {"Which": call("list_products"), "Fix": call("write", path="fixed", content="")}

    def reply(request):
        text = "\n".join(request.prompts)
        if "JSON Schema" in text:
            return say('{"verdict": "approve"}')
        if "for its commit message" in text and request.tools and not request.turn:
            return agents.shell(agent_of(request), f"touch made-{len(project.server.requests)}")
        return (None if request.turn else steps.get(request.prompts[0].partition(" ")[0])) or say("Done.")

    project.server.script = reply
    project.write(
        "openapi.yaml", re.sub("http://127.0.0.1:8642", api.url, (EXAMPLE / "openapi.yaml").read_text())
    )
    project.write("pyproject.toml", '[project]\nname = "shop"\n[tool.pytest.ini_options]')
    project.write("tests/test_it.py", "def test_it():\n    assert __name__")
    project.write("backlog/one.md", "Make a file")
    project.commit()
    for line in lines:
        project.run(*shlex.split(line, comments=True)[1:])
    assert ([request.target for request in api.received], project.read("fixed")) == (["/products"], None)


def test_the_example_settings_are_valid(project):
    user, repository = blocks("policy.md", "toml")
    project.configure(user)
    project.write("retinue.toml", repository)
    project.write(".retinue/agents/fixer.md", blocks("agents.md", "markdown")[0])
    project.write(".retinue/agents/planner.md", blocks("delegation.md", "markdown")[0])
    assert {"fixer.md", "planner.md"} <= set(re.findall(r"\w+\.md", project.run("agents", "validate").stdout))


def test_the_example_skill_is_found(project):
    project.write(".retinue/skills/release-notes/SKILL.md", blocks("skills.md", "markdown")[0])
    assert [each["state"] for each in project.json("skills") if each["name"] == "release-notes"] == [
        "workspace"
    ]


def test_the_python_examples_run(project):
    def reply(request):
        if "open_ticket" in request.tools and not request.turn:
            return call("open_ticket", title="Flaky test")
        if "Round prices" in request.prompts[0] and not request.turn:
            return call("write", path="cents.py", content="CENTS = 2\n")
        if "JSON Schema" in request.prompts[0]:
            return say('[{"path": "cart.py", "problem": "Unused."}]')
        return say(request.results[-1] if request.results else "A shop.")

    project.server.script = reply
    project.write("README.md", "A shop.\n")
    project.commit()
    program = [sys.executable, "-c", "\n".join(blocks("python.md", "python"))]
    printed = subprocess.check_output(program, cwd=project.root, env=project.environ, text=True)
    assert printed.splitlines() == [
        "completed A shop.",
        "cart.py Unused.",
        project.git("rev-parse", "HEAD").strip(),
        "Opened: Flaky test",
        "A shop.",
        "A shop.",
    ]


def test_the_example_tool_is_called(project):
    project.server.script = [call("stock", sku="A7"), say("Enough.")]
    before = "import retinue\nclass inventory:\n    count = lambda *place: len(''.join(place))\n"
    after = "retinue.Retinue('.').ask('coder', 'How many?', tools=[stock], allow=['network'])"
    (example,) = [block for block in blocks("python.md", "python") if "def stock" in block]
    program = [sys.executable, "-c", "\n".join([before, example, after])]
    subprocess.check_call(program, cwd=project.root, env=project.environ)
    assert project.results == [str(len("A7east"))]


def test_the_example_request_is_answered(project):
    (line,) = blocks("local-api.md", "sh")
    printed = subprocess.check_output(["sh", "-c", line], cwd=project.root, env=project.environ)
    assert msgspec.json.decode(printed)["result"]["runs"] == []


def test_the_example_report_is_how_that_of_a_sync_starts(project):
    copy_shop(project.root)
    project.write("retinue.toml", project.read("retinue.toml").partition("[checks]")[0])
    project.run("generate")
    project.commit()
    project.write("openapi.yaml", re.sub(r"\bprice(?=[,:])", "unit_price", project.read("openapi.yaml")))
    start, *_ = blocks("changes.md", "text")
    assert project.run("sync").stdout[: len(start)] == start
