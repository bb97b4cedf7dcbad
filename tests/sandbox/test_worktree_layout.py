"""A worktree stands at the repository's path with the user's dependencies, so its tests run its own code."""

import os
import subprocess
import sys

import pytest

from tests.support.agents import PROVIDERS, install, script, shell, turns
from tests.support.confinement import as_user
from tests.support.model_server import call, say
from tests.support.sandboxed import DONE, ask, files_in

FLAGS = ("--worktree", "--allow", "exec", "--allow", "write", "--unattended")
CHANGE = "echo RATE = 2 > src/depot.py"
SHOW = "python -c 'import depot; print(\"rate\", depot.RATE)'"


@pytest.fixture(autouse=True)
def repository(project):
    project.write("src/depot.py", "RATE = 1\n")
    project.write(".gitignore", ".venv\nnode_modules\n__pycache__\n.env\n*.local\n")
    project.commit()


def make_venv(project, folder=".venv", *, is_active=True):
    """Make an environment in which the repository is an editable install, and return its packages' folder."""
    venv = project.root / folder
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (packages,) = venv.glob("lib/*/site-packages")
    project.write(packages / "__editable__.depot.pth", f"{project.root}/src\n")
    project.write(venv / "bin/rate", f"#!{venv}/bin/python\nimport depot; print(depot.RATE)").chmod(0o755)
    if is_active:
        project.environ |= {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{project.environ['PATH']}"}
    return packages


def calls(project, *steps, agent="coder", flags=FLAGS):
    project.server.script = script(*steps, say("Done."))
    project.run("ask", agent, "Go.", *flags)
    return turns(project)[-1].results


def worktree_of(project):
    return project.json("show", "last")["worktree"]


def committed(project):
    """The files that any commit of the run's branch has changed."""
    span = f"HEAD..{worktree_of(project)['branch']}"
    return sorted(set(project.git("log", "--format=", "--name-only", span).split()))


def notes(project):
    return " ".join(project.run("show", "last").stdout.split())


@pytest.mark.parametrize("agent", ["coder", *PROVIDERS])
def test_an_editable_install_imports_the_worktrees_code(project, agent):
    install(project, agent)
    make_venv(project)
    _, shown = ask(
        project, CHANGE, f"pwd; {SHOW.replace('python', '.venv/bin/python')}", agent=agent, flags=FLAGS
    )
    assert str(project.root) in shown and "rate 2" in shown
    assert project.read("src/depot.py") == "RATE = 1\n" and committed(project) == ["src/depot.py"]


@pytest.mark.parametrize("who", ["root", "ordinary"])
def test_what_a_command_changes_in_a_shared_folder_stays_in_its_sandbox(project, who):
    make_venv(project)
    before = files_in(project.root / ".venv")
    lines = (f"{CHANGE}; {SHOW}", "echo new > .venv/new && rm .venv/bin/rate", "cat .venv/new")
    results = ask(project, *lines, flags=FLAGS, **as_user(who, project))
    assert results == [f"rate 2\n\n{DONE}", DONE, f"new\n\n{DONE}"]
    assert files_in(project.root / ".venv") == before


@pytest.mark.parametrize("kind", ["outside", "linked outside", "linked inside", "of any name"])
def test_an_environment_may_be_anywhere(project, kind):
    folder = {"linked inside": "envs/one", "of any name": "py"}.get(kind, project.home / ".virtualenvs/depot")
    make_venv(project, folder, is_active="linked" not in kind)
    if "linked" in kind:
        (project.root / ".venv").symlink_to(project.root / folder)
    program = ".venv/bin/rate" if "linked" in kind else "rate"
    assert calls(project, shell("coder", CHANGE), call("exec", argv=[program]))[1] == f"2\n\n{DONE}"
    assert committed(project) == ["src/depot.py"]
    project.git("merge", "-q", worktree_of(project)["branch"])


def test_a_linked_folder_opens_no_more_than_in_the_users_checkout(project):
    project.write(project.home / "diary/page", "kept")
    (project.root / "node_modules").symlink_to(project.home / "diary")
    results = calls(project, shell("coder", "cat node_modules/page"), call("read", path="node_modules/page"))
    assert "kept" not in "".join(results) and "outside the workspace" in results[1]


def test_a_monorepos_links_lead_into_the_worktree_and_build_output_is_not_shared(project):
    project.write("packages/a/package.json", "{}")
    project.write("packages/a/index.js", "old\n")
    project.commit()
    project.write("packages/a/node_modules/b/index.js", "b\n")
    project.write("packages/a/dist/index.js", "built\n")
    (project.root / "node_modules").mkdir()
    (project.root / "node_modules/a").symlink_to("../packages/a")
    line = "cat node_modules/a/index.js packages/a/node_modules/b/index.js; ls packages/a"
    _, shown, read = calls(
        project,
        call("write", path="node_modules/a/index.js", content="new\n"),
        shell("coder", line),
        call("read", path="node_modules/a/index.js"),
    )
    assert shown.split()[:5] == ["new", "b", "index.js", "node_modules", "package.json"] and "new" in read
    assert project.read("packages/a/index.js") == "old\n"


def test_file_tools_take_the_repositorys_path_for_the_worktree_and_read_shared_folders(project):
    project.write("node_modules/b/index.js", "needle\n")
    project.write("untracked", "kept")
    _, missing, read, listed, found, refused = calls(
        project,
        call("write", path=f"{project.root}/new", content="x"),
        call("read", path=f"{project.root}/untracked"),
        call("read", path=f"{project.root}/node_modules/b/index.js"),
        call("list", path="node_modules"),
        call("grep", pattern="needle", path="node_modules/b"),
        call("write", path="node_modules/b/new.js", content="x"),
    )
    assert "untracked does not exist" in missing and "needle" in read
    assert listed.split() == ["node_modules/b/", "node_modules/b/index.js"]
    assert found.strip() == "node_modules/b/index.js:1:needle" and "shared" in refused
    assert committed(project) == ["new"] and project.read("new") is None
    assert os.listdir(project.root / "node_modules/b") == ["index.js"]


def test_exec_finds_programs_in_the_worktree_and_its_shared_folders_alone(project):
    make_venv(project)
    project.write("bin/untracked", "#!/bin/sh\necho ran").chmod(0o755)
    project.environ["PATH"] += f":{project.root}/bin"
    _, absolute, installed, users = calls(
        project,
        shell("coder", f"{CHANGE}; cp .venv/bin/rate .venv/bin/later"),
        call("exec", argv=[f"{project.root}/.venv/bin/rate"]),
        call("exec", argv=["later"]),
        call("exec", argv=["untracked"]),
    )
    assert absolute == installed == f"2\n\n{DONE}" and "There is no program" in users


@pytest.mark.parametrize("provider", ["claude", "gemini", "opencode"])
def test_a_programs_own_writes_are_judged_and_recorded_as_the_worktrees(project, provider):
    install(project, provider)
    project.write("retinue.toml", '[policy]\ndeny = ["write src/**"]')
    project.commit()
    tool, key = {"claude": ("Write", "file_path"), "gemini": ("write_file", "file_path")}.get(
        provider, ("write", "filePath")
    )
    steps = (call(tool, **{key: f"{project.root}/{name}"}, content="x") for name in ("new", "src/denied"))
    calls(project, *steps, agent=provider)
    assert committed(project) == ["new"] and project.git("status", "--short") == ""
    assert "denies" in project.run("watch", "last", "--json").stdout


def test_deny_rules_and_masks_hold_in_shared_folders(project):
    project.write("retinue.toml", '[policy]\ndeny = ["read node_modules/b/licence", "read **/*.dat"]')
    for name in ("node_modules/b/licence", "vendor/c/.env", "vendor/c/one.dat"):
        project.write(name, "kept")
    project.write("vendor/autoload.php", "open")
    line = "cat node_modules/b/licence vendor/c/.env vendor/c/one.dat vendor/autoload.php"
    shown, read = calls(project, shell("coder", line), call("read", path="node_modules/b/licence"))
    assert "kept" not in shown + read and "open" in shown and "Retinue masks" in shown


def test_git_works_and_shows_no_credentials_though_the_worktree_covers_its_folder(project):
    project.git("remote", "add", "origin", "https://me:password-1234@example.invalid/depot")
    project.write(".git/hooks/pre-commit", "#!/bin/sh\necho hooked").chmod(0o755)
    line = "cat $(git rev-parse --git-path hooks)/../config; git commit -q --allow-empty -m One"
    (shown,) = ask(project, f"{line}; git log --format=%s", flags=FLAGS)
    assert "https://example.invalid/depot" in shown and "hooked\nOne\nStart" in shown


def test_a_workspace_below_the_top_stands_at_its_own_path(project):
    project.write("app/retinue.toml", '[worktree]\ncopy = ["/one.local"]')
    project.commit()
    for name in ("node_modules/top", "app/node_modules/own", "app/one.local", "one.local"):
        project.write(name, f"{name}\n")
    line = "pwd; cat ../node_modules/top node_modules/own one.local; test ! -e ../one.local"
    (shown,) = ask(project, line, flags=FLAGS, cwd=project.root / "app")
    assert shown == f"{project.root}/app\nnode_modules/top\napp/node_modules/own\napp/one.local\n\n{DONE}"


def test_a_grant_inside_the_checkout_shows_the_users_own_folder(project):
    project.write("data/rows", "1\n")
    project.write("logs/.git/kept", "")
    project.configure(
        f'readable = ["{project.root}/data", "{project.root}/src"]\nwritable = ["{project.root}/logs"]'
    )
    project.run("trust")
    lines = (
        f"{CHANGE}; cat data/rows src/depot.py; echo x > logs/one; git add -A",
        "touch data/x logs/.git/x",
    )
    shown, refused = ask(project, *lines, flags=FLAGS)
    assert shown == f"1\nRATE = 2\n\n{DONE}" and refused.count("Read-only") == 2
    assert project.read("logs/one") == "x\n" and committed(project) == ["src/depot.py"]


def test_with_setup_nothing_is_shared(project):
    project.write("retinue.toml", '[worktree]\nsetup = "true"')
    project.write("node_modules/b", "")
    assert ask(project, "pwd; ls", flags=FLAGS) == [f"{project.root}\nsrc\n\n{DONE}"]


@pytest.mark.parametrize("text", ["*.local\n!two.local\nnotes\n", "\ufeff*.local \r\n!two.local\r\nnotes"])
def test_only_ignored_files_that_are_named_are_copied_and_no_link_is_followed(project, text):
    project.write(".worktreeinclude", text)
    for name in ("one.local", "two.local", "src/deep/three.local", "notes", ".env", project.home / "diary"):
        project.write(name, "x")
    (project.root / "link.local").symlink_to(project.home / "diary")
    (shown,) = ask(project, "find . -type f | sort; test ! -e link.local", flags=FLAGS)
    files = "./.git ./.gitignore ./one.local ./src/deep/three.local ./src/depot.py"
    assert shown.split() == f"{files} {DONE}".split()


def test_a_copied_secret_is_masked_unless_a_rule_allows_it_and_a_denied_file_stays_denied(project):
    project.write(
        "retinue.toml", '[worktree]\ncopy = [".env", "*.local"]\n[policy]\ndeny = ["read one.local"]'
    )
    project.write(".env", "MODE=kept\n")
    project.write("one.local", "kept")
    (shown,) = ask(project, "cat .env one.local", flags=FLAGS)
    assert "Retinue masks" in shown and "kept" not in shown
    project.configure('[policy]\nallow = ["read .env"]')
    project.run("trust")
    assert ask(project, "cat .env", flags=FLAGS) == [f"MODE=kept\n\n{DONE}"]


@pytest.mark.parametrize("line", ["git status -s", "git add -Af; git commit -qm All"])
def test_what_came_from_the_checkout_is_never_committed(project, line):
    project.write(".worktreeinclude", "one.local")
    project.write("one.local", "x")
    project.write("venv/pyvenv.cfg", "")
    (shown,) = ask(project, f"echo '!*' > .gitignore; {line}", flags=FLAGS)
    assert committed(project) == [".gitignore"] and DONE in shown
    assert "one.local" not in project.run("show", "last", "--patch").stdout.replace("-*.local", "")


@pytest.mark.parametrize(("line", "is_kept"), [("true", False), ("echo more >> one.local", True)])
def test_only_a_changed_copy_keeps_the_worktree_from_being_pruned(project, line, is_kept):
    project.write(".worktreeinclude", "one.local")
    project.write("one.local", "x")
    project.write("node_modules/b", "x")
    ask(project, line, flags=FLAGS)
    path = worktree_of(project)["path"]
    project.run("runs", "prune", "--older-than", "0")
    assert os.path.exists(path) is is_kept and project.read("node_modules/b") == "x"


@pytest.mark.parametrize("system", ["unconfined", "without namespaces"])
def test_where_it_cannot_stand_there_the_environment_leads_to_the_worktree(project, system):
    make_venv(project)
    project.environ["PYTHONPATH"] = f"{project.root}/src"
    if system == "unconfined":
        project.configure("confine = false")
        project.run("trust")
    options = {} if system == "unconfined" else as_user(system, project)
    (shown,) = ask(project, f"{CHANGE}; {SHOW}; echo $VIRTUAL_ENV", flags=FLAGS, **options)
    assert shown == f"rate 2\n{worktree_of(project)['path']}/.venv\n\n{DONE}"
    assert "has no .venv" in notes(project) and "outside the worktree" not in notes(project)


def test_an_unconfined_import_of_the_users_checkout_is_noted(project):
    packages = make_venv(project, project.home / "env")
    project.configure("confine = false")
    project.run("trust")
    ask(project, SHOW, flags=FLAGS)
    assert f"outside the worktree: {packages}/__editable__.depot.pth" in notes(project)


def test_an_install_that_is_a_copy_of_the_checkout_is_noted(project):
    origin = f'{{"dir_info": {{}}, "url": "{project.root.as_uri()}"}}'
    project.write(make_venv(project) / "depot-1.dist-info/direct_url.json", origin)
    ask(project, "true", flags=FLAGS)
    assert "depot-1.dist-info is a copy of your checkout's code" in notes(project)


@pytest.mark.parametrize("line", ['setup = "uv sync && make"', 'setup = [""]', 'copy = ["../.env"]'])
def test_a_bad_worktree_table_is_refused_with_its_line(project, line):
    project.write("retinue.toml", f"[worktree]\n{line}")
    assert "retinue.toml:2: `worktree." in project.run("ask", "coder", "Go.", *FLAGS, code=2).stderr
