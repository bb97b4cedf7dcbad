import os

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from retinue.core.permissions.secret_files import is_secret
from retinue.core.ports.tools import ToolError

LINKS = {"out": "..", "leak": "../file", "in": "sub", "sub/up": "..", "loop": "loop", "dangling": "../new"}


@pytest.fixture(scope="module")
def maze(new_workspace):
    workspace = new_workspace()
    workspace.add({"file": "inside", "sub/file": "inside", "state/file": "private", "../file": "outside"})
    for name, target in LINKS.items():
        (workspace.root / name).symlink_to(target)
    return workspace


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from([*LINKS, "..", ".", "", "sub", "file", "state", "workspace", "new"]), max_size=6)
)
@example(["loop", "..", "leak"])
@example(["new", "..", "out", "file"])
def test_no_spelling_of_a_path_leaves_the_workspace(maze, parts):
    for tool, arguments in [("read", {}), ("list", {}), ("write", {"content": "x"})]:
        try:
            name = maze.plan(tool, path="/".join(parts), **arguments).effect.path
        except ToolError:
            continue
        path = maze.root / name
        assert os.path.realpath(path) == str(path)
        assert path.is_relative_to(maze.root) and not path.is_relative_to(maze.root / "state")
        if tool == "read":
            assert maze.call("read", path="/".join(parts)) == "inside"


def test_an_effect_names_the_resolved_path(maze):
    spellings = ["in/file", "./sub//file", str(maze.root / "sub/file"), "out/workspace/in/up/sub/file"]
    assert {maze.plan("read", path=path).effect.path for path in spellings} == {"sub/file"}
    assert maze.plan("list", path="").effect.path == "."


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("../file", "outside_workspace"),
        ("leak", "outside_workspace"),
        ("dangling", "outside_workspace"),
        ("state/file", "private_path"),
        ("loop", "bad_path"),
        ("a\0b", "bad_path"),
        ("x" * 300, "bad_path"),
        ("/x" * 3000, "bad_path"),
        ("file/below", "bad_path"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_every_file_tool_refuses_a_path_it_cannot_use(maze, path, code):
    calls = {"read": {}, "list": {}, "grep": {"pattern": "x"}, "write": {"content": ""}, "git_diff": {}}
    calls["edit"] = {"old": "a", "new": "b"}
    assert {maze.failure(tool, path=path, **arguments).code for tool, arguments in calls.items()} == {code}


def test_a_missing_file_is_answered_with_near_names(workspace):
    workspace.add({"src/shop/cart.py": "", "README.md": ""})
    assert workspace.failure("read", path="cart.py").message.endswith("Nearest: src/shop/cart.py.")
    assert workspace.failure("read", path="READNE.md").message.endswith("Nearest: README.md.")
    assert workspace.failure("read", path="zzz").message == "zzz does not exist. Use `list` to see what does."


@pytest.mark.parametrize(
    "path",
    [
        ".git",
        ".git/config",
        "a/.GIT/hooks/x",
        ".g\u200cit/x",
        "Retinue.toml",
        "a/retinue.toml",
        "a/.retinue/x",
    ],
)
def test_git_and_settings_are_not_writable(workspace, path):
    assert workspace.failure("write", path=path, content="x").code == "protected_path"


@pytest.mark.parametrize(
    ("link", "target", "path"),
    [
        ("retinue.toml", "real/file", "real/file"),
        ("retinue.toml", "real/absent", "real/absent"),
        ("a/b/retinue.toml", "../../real/file", "real/file"),
        (".retinue", "real", "real/agents/new.md"),
        (".retinue/agents/a.md", "../../real/file", "real/file"),
        (".git/hooks", "../real", "real/pre-commit"),
        ("innocent", ".git", "innocent/config"),
    ],
)
def test_settings_stay_protected_behind_symlinks(workspace, link, target, path):
    workspace.add({"real/file": "x"})
    (workspace.root / link).parent.mkdir(parents=True, exist_ok=True)
    (workspace.root / link).symlink_to(target)
    assert workspace.failure("write", path=path, content="y").code == "protected_path"
    assert workspace.call("write", path="really/.gitignore", content="y") == "Created really/.gitignore."


def test_a_git_folder_under_another_name_is_not_writable(workspace):
    workspace.git("init", "--separate-git-dir", "store")
    assert workspace.failure("write", path="store/config", content="").code == "protected_path"


def test_secret_files_are_known_by_name():
    secret = [
        ".env",
        "a/.env.local",
        ".ENV",
        "prod.env",
        "id_rsa",
        "deploy_ed25519",
        "tls/server.key",
        ".netrc",
        ".npmrc",
        ".git/config",
        ".git/modules/a/config",
        ".aws/config",
        "credentials.json",
        "config/secrets.yml",
        "a.tfstate",
        ".ssh/work",
    ]
    ordinary = [
        ".env.example",
        ".env.local.sample",
        "id_rsa.pub",
        "environment.py",
        "credentials.py",
        "secrets.md",
        "config",
        ".git/HEAD",
        "keys.ts",
        "test_rsa.py",
        "secrets.example.yml",
    ]
    assert [name for name in secret + ordinary if is_secret(name)] == secret
