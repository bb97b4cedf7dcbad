"""How the policy judges what a provider wants to do."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinue.core.permissions.policy import DEFAULT_POLICY, PolicySettings, SandboxSettings
from retinue.core.permissions.shell import plain_commands
from retinue.core.ports.tools import ToolContext, ToolError
from retinue.core.ports.turns import ToolUse
from retinue.drivers.registry import BUILT_IN
from retinue.tools.external.provider_calls import plan_use

DENIED = ("exec rm", "exec wc", "read vault/key.txt", "write vault/")
POLICY = DEFAULT_POLICY.narrowed(PolicySettings(deny=DENIED)).granting(["exec pytest ...", "write ."])


@pytest.fixture
def judge(workspace):
    """It judges the calls of a program that is not confined, for which the policy alone must do."""
    root, workspace.confinement = workspace.root, SandboxSettings(enabled=False)
    for name in ("src/a.py", "conf/.env", "vault/key.txt"):
        (root / name).parent.mkdir(parents=True)
        (root / name).touch()
    (root / "link").symlink_to("/etc")
    context = ToolContext(
        run="run",
        root=root,
        private=(root.parent / "state",),
        sandboxes=workspace.sandboxes,
        environment={},
        seen={},
        may_read=lambda path: path != "vault/key.txt",
        artifact=lambda _: None,
        is_ruled_out=POLICY.rules_out,
    )

    def judge(**fields):
        try:
            return POLICY.decide(
                plan_use(
                    ToolUse(id="1", tool="t", **fields),
                    BUILT_IN["claude"],
                    context,
                    context.sandboxes.commands,
                ).effect
            )
        except ToolError:
            return "deny"

    return judge


LINES = {
    "allow": [
        "cat src/a.py",
        "ls -la && pwd",
        "sed -n '1,20p' src/a.py",
        "nl -ba src/a.py | sed -n 1,5p",
        "rg -n 'a|b' src -g '*.py' 2>/dev/null | head -20",
        "rg --files",
        "find . -name '*.py' -type f",
        "pytest -q; cat src/a.py",
    ],
    "ask": [
        "cat conf/.env",
        "grep -rn KEY conf",
        "cat /etc/hostname",
        "cat link/hostname",
        "cat ../other",
        "cat ~/.ssh/id_rsa",
        "cat conf/.e*",
        "cat $HOME/x",
        'cat "$(touch x)"',
        "cat src/a.py > out",
        "cd conf && cat a",
        "sed -i s/a/b/ src/a.py",
        "sed -n '1p;w out' src/a.py",
        "sed -n 1p -i src/a.py",
        "sort -o out src/a.py",
        "rg --pre ./run x src",
        "grep -f conf/.env src/a.py",
        "find . -delete",
        "find . -name x -exec touch y ';'",
        "./cat src/a.py",
        "PAGER=x pytest",
        "pytest -q && touch x",
        "pytest & touch x",
    ],
    "deny": [
        "rm x",
        "ls && /bin/rm -rf x",
        "echo $(rm x)",
        "if true; then 'rm' x; fi",
        "A=1 rm x > log",
        "wc -l src/a.py",
        "cat vault/key.txt",
        "grep -e x -r vault",
        "rg x",
        "cat ../state/ledger.db",
    ],
}


@pytest.mark.parametrize(("decision", "line"), [(key, line) for key in LINES for line in LINES[key]])
def test_a_line_is_judged_by_all_that_it_does(judge, decision, line):
    assert judge(command=line) == decision


def test_paths_count_from_where_the_call_is_made(judge):
    assert judge(command="cat key.txt", cwd="vault") == "deny"
    assert judge(command="cat hostname", cwd="/etc") == "ask"


@pytest.mark.parametrize(
    ("path", "decision"),
    [
        ("src/b.py", "allow"),
        (".claude/settings.json", "ask"),
        ("../x", "ask"),
        (".git/config", "deny"),
        ("vault/x", "deny"),
    ],
)
def test_a_write_is_judged_by_the_strictest_of_its_paths(judge, path, decision):
    assert judge(writes=("src/a.py", path)) == decision


@settings(max_examples=300)
@given(st.text("ab ='\"\\$*#~{},!\t", max_size=10))
def test_what_is_read_as_plain_words_is_what_the_shell_reads(text):
    if commands := plain_commands(line := f"printf '<%s>' . {text}"):
        printed = subprocess.run(["bash", "-c", line], capture_output=True, text=True, env={}).stdout
        assert printed == "".join(f"<{word}>" for word in commands[0][2:])
