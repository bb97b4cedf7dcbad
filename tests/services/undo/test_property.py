"""Whatever a run does to a dirty tree, undo and rewind give each earlier tree back, byte for byte."""

import shutil
import signal
from itertools import pairwise
from random import Random

import pytest

from retinue import Retinue
from tests.support.agents import install, script, shell
from tests.support.model_server import call, say
from tests.support.sandboxed import files_in
from tests.support.trees import CONTENTS, NAMES, make_dirty, random_line, state_of

STEPS = 10
# It kills the command at the given one of its changes to the disk.
KILL = """
import itertools, os, sys
calls = itertools.count(1)
def kill(event, arguments):
    if event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.chmod", "os.symlink"):
        is_in_tree = str(arguments[event == "os.symlink"]).startswith(os.getcwd())
        if is_in_tree and next(calls) == int(os.environ["KILL_AT"]):
            os.kill(os.getpid(), 9)
if "KILL_AT" in os.environ:
    sys.addaudithook(kill)
"""


def random_call(random, project, agent):
    if random.random() < 0.7:
        return shell(agent, random_line(random))
    name, text = random.choice([*NAMES[:6], "new/deeper/file"]), random.choice(CONTENTS[:5])
    if agent == "claude":
        return call("Write", file_path=str(project.root / f"{name}.{random.randint(0, 1)}"), content=text)
    return random.choice([call("write", path=name, content=text), call("edit", path=name, old="e", new="E")])


def run_randomly(project, agent, seed):
    """Return the tree before each call and at the end, with the step at which each stood."""
    install(project, agent)
    make_dirty(project)
    random, trees = Random(seed), {}
    steps = [*(random_call(random, project, agent) for _ in range(STEPS)), say("Done.")]

    def recording(request):
        trees[request.turn] = state_of(project.root)
        return steps[request.turn]

    project.server.script = script(recording)
    project.run("ask", agent, "Go.", "--allow", "exec", "--allow", "write", "--unattended")
    finished = [
        each["seq"] for each in project.events(type="call_finished") if "send" not in each["result"]["call"]
    ]
    assert len({str(tree) for tree in trees.values()}) > STEPS // 2
    return list(zip([0, *finished], trees.values(), strict=True))


@pytest.mark.parametrize(
    ("agent", "seed"), [*(("coder", seed) for seed in range(8)), ("claude", 8), ("claude", 9)]
)
def test_undo_and_rewind_to_each_step_give_that_tree_back(project, agent, seed):
    trees, git = run_randomly(project, agent, seed), files_in(project.root / ".git")
    client = Retinue(project.root, environ=project.environ)
    project.run("undo", "last")
    assert state_of(project.root) == trees[0][1]
    project.run("undo", "last", "--redo")
    assert state_of(project.root) == trees[-1][1]
    for step, tree in Random(seed).sample(trees, len(trees)):
        assert client.rewind("last", step).kept == ()
        assert state_of(project.root) == tree, step
    assert files_in(project.root / ".git") == git


@pytest.mark.parametrize(("agent", "seed"), [("coder", 10), ("coder", 11), ("claude", 12)])
def test_they_do_so_too_when_killed_midway_and_run_again(project, agent, seed):
    trees, random, kills = run_randomly(project, agent, seed), Random(seed), 0
    project.on_startup(KILL)
    for step, tree in random.sample(trees, len(trees)):
        command = ("rewind", "last", "--to", str(step)) if step else ("undo", "last")
        for _ in range(2):
            environ = project.environ | {"KILL_AT": str(random.randint(1, 6))}
            kills += project.run(*command, env=environ, fresh=True, code=None).returncode == -signal.SIGKILL
        project.run(*command)
        assert state_of(project.root) == tree, step
    assert kills >= len(trees) // 2


@pytest.mark.parametrize("seed", [13, 14])
def test_each_steps_patch_turns_the_tree_before_it_into_the_one_after(project, seed):
    def as_git_sees(tree):
        files = {path: each for path, each in tree.items() if each[1] is not None and ".env" not in path}
        return {path: (int(mode, 8) & 0o170100, content) for path, (mode, content) in files.items()}

    trees, client = run_randomly(project, "coder", seed), Retinue(project.root, environ=project.environ)
    applied = 0
    for (earlier, before), (step, after) in pairwise(trees):
        if as_git_sees(before) != as_git_sees(after) and ".env" not in {*before, *after}:
            client.rewind("last", earlier)
            with project.write("../step.patch", "").open("wb") as file:
                project.run("show", "last", "--patch", "--step", str(step), stdout=file)
            if b"Its content is secret" in (project.root / "../step.patch").read_bytes():  # A moved `.env`.
                continue
            copy = shutil.copytree(project.root, project.root.with_name(str(step)), symlinks=True)
            project.git("-C", copy, "apply", "../step.patch")
            assert as_git_sees(state_of(copy)) == as_git_sees(after), step
            applied += 1
    assert applied
