"""A small repository with a check, and a model that plays each task's agent by the task's words."""

import json
import re
import subprocess

from tests.support.agents import shell
from tests.support.model_server import say

TEST = """\
import unittest

import shop


class Prices(unittest.TestCase):
    def test_total(self):
        self.assertEqual(shop.total([1, 2]), 3)
"""
SHOP = 'NAME = "shop"\n\n\ndef total(prices):\n    return sum(prices)\n'
BREAK = "sed -i 's/sum(prices)/max(prices)/' shop.py"
MEND = "sed -i 's/max(prices)/sum(prices)/' shop.py"
GUT = f"{BREAK}; sed -i 's/self.assertEqual.*/pass/' test_shop.py"
_SHELL_TOOLS = {
    "exec": "coder",
    "Bash": "claude",
    "exec_command": "codex",
    "run_shell_command": "gemini",
    "bash": "opencode",
}


def make_shop(project, checks='test = "python -m unittest -q"'):
    project.write("shop.py", SHOP)
    project.write("test_shop.py", TEST)
    project.write(".gitignore", "__pycache__/\n*.local\n")
    project.write("retinue.toml", f"[checks]\n{checks}\n")
    project.commit()
    project.git("branch", "--move", "main")
    project.server.script = Players()
    return project


class Players(dict):
    """Maps a word in a task to what its agent does in each round: a command line, a turn, or None.

    The last one serves for every further round. `reviews` are the answers of any reviewer, in order.
    """

    def __init__(self):
        super().__init__()
        self.reviews = []
        self.prompts = {}
        """What each task's agent was told in each round."""
        self.review_prompts = []

    def __call__(self, request):
        if not request.tools:
            return say("A title")
        text = "\n".join(request.prompts)
        if re.search("Review a change that|Several agents have", text):
            self.review_prompts.append(text)
            review = self.reviews.pop(0) if len(self.reviews) > 1 else self.reviews[0]
            return review(request) if callable(review) else say(json.dumps(review))
        word = re.search(rf"\b({'|'.join(self)})\b", text[max(0, text.find("Do ")) :])[1]
        told = [
            each for each in request.prompts if "for its commit message" in each or "your summary" in each
        ]
        self.prompts[word] = told
        steps = self[word](request) if callable(self[word]) else self[word]
        step = steps[min(len(told), len(steps)) - 1]
        acted = sum(steps[min(number, len(steps) - 1)] is not None for number in range(len(told)))
        made = [each for each in request.results if "interrupted" not in each or "did happen" in each]
        if step is None or len(made) >= acted:
            return say(f"This does {word}.")
        return shell(agent_of(request), step) if isinstance(step, str) else step


def agent_of(request):
    return next(agent for tool, agent in _SHELL_TOOLS.items() if tool in request.tools)


def subjects(project, branch="main"):
    """The subjects of the commits after the first, oldest first."""
    return project.git("log", "--reverse", "--format=%s", branch).splitlines()[1:]


def write_plan(project, **tasks):
    """Each is a task's front matter. Its text is `Do NAME`."""
    for name, matter in tasks.items():
        project.write(f"backlog/{name}.md", (f"---\n{matter}\n---\n" if matter else "") + f"Do {name}\n")


def red_commits(project, check=("python", "-m", "unittest", "-q")):
    """The commits of `main` on which a check fails, in a clone and without Retinue."""
    clone = project.root.with_name("clone")
    project.git("clone", "--quiet", ".", clone)
    red = []
    for commit in project.git("rev-list", "main").split():
        project.git("-C", clone, "checkout", "--quiet", commit)
        environ = project.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        red += [commit] * bool(subprocess.run(check, cwd=clone, env=environ, capture_output=True).returncode)
    return red
