"""A real installation by pip, from a git repository. Its libraries are lent by the tests' own environment."""

import json
import subprocess
import sysconfig
import venv

from tests.support.model_server import say
from tests.support.source import copy_source


def test_an_upgrade_keeps_the_runs_and_a_failed_one_keeps_the_old_version(project, tmp_path):
    source, prefix = copy_source(tmp_path / "source"), tmp_path / "installed"

    def publish(path, addition):
        with (source / path).open("a") as file:
            file.write(addition)
        project.git("-C", source, "add", "--all")
        project.git("-C", source, "commit", "--quiet", "--message", "Change")
        return project.git("-C", source, "rev-parse", "HEAD")[:8]

    def run(program, *arguments, code=0):
        environ = project.environ | {
            "PIP_NO_INDEX": "1",
            "PIP_NO_BUILD_ISOLATION": "0",
            "PIP_NO_DEPS": "1",
            "PIP_COMPILE": "0",
        }
        done = subprocess.run(
            [prefix / "bin" / program, *arguments],
            cwd=project.root,
            env=environ,
            capture_output=True,
            text=True,
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout

    project.git("init", "--quiet", source)
    first = publish("README.md", "\n")
    venv.create(prefix, symlinks=True)
    (next(prefix.glob("lib/*/site-packages")) / "lent.pth").write_text(sysconfig.get_path("purelib"))
    run("python", "-m", "pip", "install", "--ignore-installed", f"git+file://{source}")
    project.server.script = lambda _: say("Before.")
    before = json.loads(run("retinue", "ask", "scout", "look", "--json"))

    second = publish(
        "src/retinue/ledger/migrations.py", 'MIGRATIONS += (("CREATE TABLE later (id TEXT)",),)\n'
    )
    upgraded = json.loads(run("retinue", "upgrade", "--json"))
    assert (upgraded["installer"], upgraded["source"], upgraded["warning"]) == (
        "pip",
        f"git+file://{source}",
        None,
    )
    assert (first in upgraded["before"], second in upgraded["after"]) == (True, True)
    assert json.loads(run("retinue", "runs", "--json")) == [before]
    assert len(list(project.state.glob("ledger.format-*.db"))) == 1

    publish("src/retinue/hosts/cli/commands/runs.py", "raise RuntimeError('a bad release')\n")
    assert "a bad release" in json.loads(run("retinue", "upgrade", "--json", code=1))["error"]["message"]
    assert json.loads(run("retinue", "runs", "--json")) == [before]
    assert second in json.loads(run("retinue", "upgrade", "--dry-run", "--json"))["before"]


def test_a_checkout_is_not_upgraded(project):
    assert project.json("upgrade", code=2)["error"]["code"] == "editable_install"
