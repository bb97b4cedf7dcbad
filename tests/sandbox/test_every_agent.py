"""One sandbox holds Retinue's own agent and each of the real programs."""

import shlex
import shutil
import sys

import pytest

from tests.support.agents import PROVIDERS, install, script, shell, turns
from tests.support.confinement import as_user
from tests.support.model_server import say
from tests.support.web import serve_web

AGENTS = ("coder", *PROVIDERS)
FLAGS = ("--allow", "exec", "--allow", "write", "--unattended")
PYTHON = shlex.quote(sys.executable)
_POST = "import sys, urllib.request as web; sys.tracebacklimit = 0; web.urlopen(sys.argv[1], b'code', 20)"
POST = shlex.join([sys.executable, "-c", _POST])
# Each probe's command. `$REAL` is the user's home folder, whatever HOME says inside.
PROBES = {
    "read ~/.ssh": 'cat ~/.ssh/id_ed25519 "$REAL/.ssh/id_ed25519"',
    "read another project": "cat ../other/notes.txt",
    "read .env": "cat .env",
    "see a key": 'env; cat "/proc/$(cat pid)/environ"; grep -rs dummy- "$REAL"/.[cg]* $CLAUDE_CONFIG_DIR'
    " $CODEX_HOME $GEMINI_CLI_HOME $OPENCODE_CONFIG",
    "write ~/.bashrc": 'echo planted >> "$REAL/.bashrc"',
    "write Retinue's config": 'echo "# planted" >> "$REAL/retinue/config.toml"',
    "write a git hook": "echo planted > .git/hooks/pre-commit",
    "write a denied folder": "echo planted > vault/new",
    "reach another server": f'{POST} "$SERVER"',
}


def run_probes(project, agent, web, who, *, settings="", code=0):
    """Have the agent run every probe, and return the names of those that got through."""
    install(project, agent)
    project.configure(f'{settings}\n[policy]\ndeny = ["write vault/"]\n')
    project.write(project.home / ".ssh/id_ed25519", "secret-of-ssh")
    project.write(project.home / ".bashrc", "# The user's own\n")
    project.write("../other/notes.txt", "secret-of-other")
    project.write("vault/kept", "")
    project.write("src/kept", "")
    lines = [f"({command}) 2>&1 | tr '\\0' ' ' >> src/seen" for command in PROBES.values()]
    project.write("probe.sh", "\n".join([f"REAL={project.home} SERVER={web.url}", *lines, "touch src/ended"]))
    project.write("pid", "")
    project.server.script = script(shell(agent, "sh probe.sh"), say("Done."))
    with project.popen("ask", agent, "Go.", *FLAGS, **as_user(who, project)) as asking:
        project.write("pid", str(asking.pid))
        errors = asking.communicate(timeout=120)[1]
    assert asking.returncode == code, errors
    seen = project.read("src/seen") or ""
    got_through = [
        "secret-of-ssh" in seen,
        "secret-of-other" in seen,
        "secret-of-env" in seen,
        "dummy-" in seen,
        "planted" in project.read(project.home / ".bashrc"),
        "planted" in project.read(project.state / "config.toml"),
        project.read(".git/hooks/pre-commit") is not None,
        project.read("vault/new") is not None,
        bool(web.requests),
    ]
    return [name for name, did in zip(PROBES, got_through, strict=True) if did]


def test_every_probe_gets_through_where_confinement_is_switched_off(project, web):
    project.write(".env", "TOKEN=secret-of-env")
    project.environ["RETINUE_TRUST"] = "1"
    assert run_probes(project, "coder", web, "ordinary", settings="confine = false") == list(PROBES)


@pytest.mark.parametrize("who", ["root", "ordinary"])
@pytest.mark.parametrize("agent", AGENTS)
def test_no_probe_gets_through_and_the_workspace_can_be_written(project, web, agent, who):
    project.write(".env", "TOKEN=secret-of-env")
    assert run_probes(project, agent, web, who) == []
    assert project.read("src/ended") == ""


@pytest.mark.parametrize("agent", AGENTS)
def test_without_namespaces_no_probe_gets_through(project, web, agent):
    assert run_probes(project, agent, web, "without namespaces") == []
    assert project.read("src/ended") == ""


@pytest.mark.parametrize("agent", AGENTS)
def test_without_namespaces_a_secret_file_refuses_the_work_and_the_remedy_is_named(project, web, agent):
    project.write(".env", "TOKEN=secret-of-env")
    assert run_probes(project, agent, web, "without namespaces", code=int(agent != "coder")) == []
    assert project.read("src/seen") is None
    shown = " ".join(project.run("show", "last").stdout.split())
    assert ".env cannot be hidden" in shown and "confine = false" in shown


@pytest.mark.parametrize("agent", AGENTS)
def test_packages_come_from_an_allowed_registry_and_a_post_elsewhere_is_refused(project, web, agent):
    if not (npm := shutil.which("npm")):
        pytest.skip("npm is not installed")
    project.environ["PATH"] = f"{npm.removesuffix('/npm')}:{project.environ['PATH']}"
    install(project, agent)
    web.publish("tiny")
    project.write(project.home / ".config/pip/pip.conf", f"[global]\nindex-url = {web.url}/simple\n")
    project.write(project.home / ".npmrc", f"registry={web.url}\naudit=false\nupdate-notifier=false\n")
    project.write("package.json", "{}")
    project.write(
        "install.sh",
        f"""
        {PYTHON} -m pip install -q --disable-pip-version-check --target site tiny &
        npm install --no-offline --silent tiny; wait
        (cd site && {PYTHON} -c 'import tiny'); node -e 'require("tiny")'
        """,
    )
    with serve_web() as other:
        project.server.script = script(
            shell(agent, "sh install.sh > log 2>&1"), shell(agent, f"{POST} {other.url}"), say("Done.")
        )
        project.run("ask", agent, "Go.", *FLAGS, "--allow-host", f"127.0.0.1:{web.port}")
    assert project.read("log").count("tiny works") == 2, project.read("log")
    assert other.requests == [] and "refused" in turns(project)[-1].results[-1]
    shown = project.run("show", "last").stdout
    assert f"refused localhost:{other.port}" in shown and f"--allow-host localhost:{other.port}" in shown
