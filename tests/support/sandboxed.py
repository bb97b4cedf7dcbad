"""What the sandbox's tests share."""

import tomllib

from tests.support.agents import script, shell, turns
from tests.support.model_server import say

DONE = "[Exit status 0.]"


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def suggested(text):
    """Return the TOML that the first hint in a text says to add."""
    table, line = text.partition("config.toml, under ")[2].splitlines()[0].split(": ", 1)
    settings = f"{table}\n{line.removesuffix(']') if line.count(']') > line.count('[') else line}\n"
    assert tomllib.loads(settings)
    return settings


def ask(project, *lines, agent="coder", flags=("--allow", "exec", "--unattended"), **options):
    """Have an agent run each shell line, and return the results that its model got."""
    project.server.script = script(*(shell(agent, line) for line in lines), say("Done."))
    project.run("ask", agent, "Go.", *flags, **options)
    return turns(project)[-1].results
