"""What a sandbox shows of the machine: toolchains and caches, and nothing else unless it is granted."""

import os
import shutil
import subprocess
import sys

import pytest

from retinue.core.permissions.policy import SandboxSettings
from retinue.sandbox.files.redaction import redacted
from tests.support.agents import install
from tests.support.confinement import NOBODY, as_user
from tests.support.sandboxed import DONE, ask, files_in, suggested


def put(workspace, files, mode=0o644):
    """Write files in the workspace's home folder."""
    workspace.add({f"../{name}": text for name, text in files.items()})
    for name in files:
        (workspace.outside / name).chmod(mode)


@pytest.mark.parametrize("who", ["root", "ordinary"])
def test_a_command_cannot_undo_the_sandbox(project, who):
    for name in (".ssh/id_rsa", "notes"):
        project.write(project.home / name, "kept")
    project.write(".env", "kept")
    git = files_in(project.root / ".git")
    line = f"""
        umount ~/.ssh .env .git; mount -o remount,rw,bind .git
        unshare -Urm sh -c 'umount -l ~; umount .env; cat ~/.ssh/id_rsa .env'
        cat ~/notes /proc/1/root{project.home}/notes /proc/1/cwd/.env /.sandbox/* /etc/shadow
        ln .env hard; cat hard; mv .env moved; cat moved; mv .git gone; echo x > .git/config
        echo made > $TMPDIR/file && cp $TMPDIR/file made
    """
    (result,) = ask(project, line, **as_user(who, project))
    assert "kept" not in result and "root:" not in result
    assert (project.read("made"), files_in(project.root / ".git")) == ("made\n", git)


def test_root_works_in_another_users_workspace(workspace):
    if os.geteuid():
        pytest.skip("the tests do not run as root")
    os.chown(workspace.root, NOBODY, NOBODY)
    assert workspace.shell(f"touch made && chown {NOBODY} made") == DONE


def test_other_processes_are_out_of_sight(workspace):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"KEY": "kept"}) as other:
        text = workspace.shell(f"cat /proc/*/environ; kill -0 {other.pid}")
    assert "KEY=kept" not in text and "No such process" in text


def test_what_is_on_path_works_with_its_libraries_and_a_login_beside_it_stays_hidden(workspace):
    tool = '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../lib/data"'
    put(workspace, {"tools/one/bin/one": tool, "kits/two/bin/two": tool, ".fly/bin/fly": "#!/bin/sh"}, 0o755)
    put(workspace, {"tools/one/lib/data": "1", "kits/two/lib/data": "2", ".fly/config.yml": "kept"})
    (workspace.outside / "bin").mkdir()
    (workspace.outside / "bin/two").symlink_to("../kits/two/bin/two")
    for folder in ("tools/one/bin", "bin", ".fly/bin"):
        workspace.environment["PATH"] += f":{workspace.outside / folder}"
    assert workspace.shell("one && two && fly && ! cat ~/.fly/config.yml 2>&-") == f"12\n\n{DONE}"


def test_a_folder_on_path_in_the_workspace_cannot_be_made_to_open_anything(workspace):
    put(workspace, {"other/bin/tool": "kept", "other/lib/data": "kept"}, 0o755)
    (workspace.root / "bin").symlink_to(workspace.outside / "other/bin")
    workspace.environment["PATH"] += f":{workspace.root}/bin"
    assert "kept" not in workspace.shell("cat bin/tool ~/other/lib/data")


def test_tools_keep_their_settings_and_lose_their_credentials(workspace):
    put(
        workspace,
        {
            ".gitconfig": "[include]\npath = ~/.me\n[http]\nextraHeader = Authorization: kept\n",
            ".me": "[user]\nname = Test\nemail = test@example.com\n",
            ".npmrc": "registry=https://packs.example/\n//packs.example/:_authToken=kept\n",
            ".config/pip/pip.conf": "[global]\nindex-url = https://me:kept@wheels.example/simple\n",
            ".cargo/credentials.toml": "kept",
        },
    )
    text = workspace.shell("git config --list; cat ~/.npmrc ~/.config/pip/pip.conf ~/.cargo/credentials.toml")
    assert "user.email=test@example.com" in text and "kept" not in text
    assert "registry=https://packs.example/" in text and "https://wheels.example/simple" in text


def test_a_package_cache_works_from_its_first_use(workspace):
    if not shutil.which("npm"):
        pytest.skip("npm is not installed")
    assert workspace.shell('mkdir -p "$HOME/.cache/uv/sdists" && npm cache verify > /dev/null') == DONE
    assert [path.name for path in workspace.outside.iterdir()] == ["workspace"]


def test_a_cache_is_warm_inside_and_no_run_changes_it(workspace):
    put(workspace, {".cache/pip/wheel": "warm", ".cache/browser/cookies": "kept"})
    before = files_in(workspace.outside)
    line = "cd ~/.cache; cat pip/wheel && echo poison > pip/wheel && touch pip/new && ! cat browser/* 2>&-"
    assert workspace.shell(line) == f"warm\n\n{DONE}"
    assert workspace.shell("cat ~/.cache/pip/wheel") == f"poison\n\n{DONE}"
    workspace.close()
    assert workspace.shell("cat ~/.cache/pip/wheel") == f"warm\n\n{DONE}"
    assert files_in(workspace.outside) == before


def test_opening_the_home_folder_leaves_credentials_and_retinues_own_files_hidden(workspace):
    put(workspace, {"notes": "plain", ".ssh/id_rsa": "kept", ".netrc": "kept", "state/ledger.db": "kept"})
    workspace.confinement = SandboxSettings(readable=("~",))
    text = workspace.shell("cat ~/notes ~/.ssh/id_rsa ~/.netrc ~/state/ledger.db; echo x > ~/notes")
    assert "plain" in text and "kept" not in text and "Read-only" in text


def test_a_grant_cannot_be_redirected_by_an_earlier_run(workspace):
    workspace.confinement = SandboxSettings(writable=("~/out", "~/out/inner"))
    assert workspace.shell("rmdir ~/out/inner && ln -s ~ ~/out/inner") == DONE
    workspace.close()
    workspace.shell("touch ~/escaped ~/out/inner/escaped")
    assert not (workspace.outside / "escaped").exists()


@pytest.mark.parametrize(
    "line",
    [
        "cat ~/data/file",
        "cat ../beside/file",
        "echo x > ~/data/new && test -e ~/data/file",
        "touch ../beside/new",
        f"{sys.executable} -c 'import os, sys; sys.tracebacklimit = 0; os.listdir(\"../beside\")'",
        "~/data/bin/tool",
    ],
)
def test_the_line_that_a_hint_gives_fixes_the_failure(project, line):
    for name in ("home/data/file", "beside/file", "home/data/bin/tool"):
        project.write(f"../{name}", "#!/bin/sh\n").chmod(0o755)
    (failed,) = ask(project, line)
    assert not failed.endswith(DONE) and "run `retinue trust`, and add" in failed
    project.configure(suggested(failed))
    assert not ask(project, line)[0].endswith(DONE)
    project.run("trust")
    assert ask(project, line)[0].endswith(DONE)


def test_a_hint_to_a_program_names_its_own_table(project):
    install(project, "claude")
    project.write(project.home / "data/file", "plain")
    (failed,) = ask(project, "cat ~/data/* ~/data/file", agent="claude")
    project.configure(suggested(project.events(type="noted")[-1]["message"]))
    assert "plain" not in failed and "plain" in ask(project, "cat ~/data/*", agent="claude")[0]


@pytest.mark.parametrize(
    "error",
    [
        "connect ECONNREFUSED 127.0.0.1:99999",
        "FileNotFoundError: No such file or directory: '/opt/no-such-data'",
        "AssertionError: permission denied for user",
    ],
)
def test_a_failure_that_the_sandbox_did_not_cause_gets_no_hint(workspace, error):
    workspace.add({"error": error})
    assert workspace.output("exec", argv=["sh", "-c", "cat error; false"]).notes == ()


@pytest.mark.parametrize("table", ["", '[workspaces."{}"]\n'])
def test_switching_it_off_is_said_in_the_prompt_and_the_record(project, table):
    project.environ["RETINUE_TRUST"] = "1"
    project.configure(table.format(project.root) + "confine = false")
    said = "Not confined: `confine = false` is in your config.toml."
    ask(project, "touch ../outside", flags=(), code=4)
    assert said in project.run("approvals").stdout
    ask(project, "touch ../outside")
    assert project.events(type="call_started")[0]["effect"]["unconfined"] == said
    assert (project.root.parent / "outside").exists()


@pytest.mark.parametrize(
    "line",
    [
        'writable = ["out"]',
        'readable = [""]',
        "ports = [0]",
        'confine = "no"',
        'hosts = ["*"]',
        'hosts = ["https://example.com"]',
        "memory_mb = 0",
    ],
)
def test_a_bad_grant_is_refused_by_name(project, line):
    project.configure(f'[workspaces."{project.root}"]\n{line}')
    assert line.split()[0] in project.run("ask", "coder", "Go.", code=2).stderr


def test_a_readable_path_that_is_missing_runs_nothing(project):
    project.environ["RETINUE_TRUST"] = "1"
    project.configure('readable = ["~/missing"]')
    assert f"{project.home}/missing, which does not exist" in ask(project, "touch made")[0]
    assert project.read("made") is None


def test_an_empty_agent_file_is_refused(project):
    file = project.write(project.state / "agents/empty.md", "\n")
    assert str(file) in project.run("ask", "empty", "Go.", code=2).stderr


@pytest.mark.parametrize(
    ("text", "safe"),
    [
        (
            'registry = { url = "https://a.example", token = "kept" }',
            'registry = { url = "https://a.example", token = "" }',
        ),
        ("gpr.key=kept\nsigningKey = kept\nkeyring-provider = import\n", "keyring-provider = import\n"),
        ("- https://a.example/t/kept-kept/channel", "- https://a.example/channel"),
        ('[credential]\nhelper = "!f() { \\\n echo kept; }; f"\n[user]\n', "[credential]\n[user]\n"),
    ],
)
def test_each_way_to_write_a_credential_is_taken_out_whole(text, safe):
    assert redacted(text, keeps_proxy=False) == safe


def test_a_writable_repository_keeps_its_hooks(workspace):
    put(workspace, {"other/.git/config": ""})
    workspace.confinement = SandboxSettings(writable=("~/other",))
    assert "Read-only" in workspace.shell("touch ~/other/file && touch ~/other/.git/hook")
    assert sorted(path.name for path in (workspace.outside / "other").rglob("*")) == [
        ".git",
        "config",
        "file",
    ]
