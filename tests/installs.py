"""`make installs`: Retinue installed outside the checkout, and a day's work with it.

pip fetches the libraries, so `make test` leaves this out.
"""

import os
import re
import subprocess
import sys
import venv

import pytest

from tests.support.model_server import call, say, turn
from tests.support.serving import Served
from tests.support.shop import copy_shop, serve_shop
from tests.support.source import CHECKOUT, copy_source
from tests.support.team import Team

USERS = ["storefront/basket.py", "storefront/shelf.py"]


def pip(*arguments, into=sys.executable):
    command = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check", "--python", into]
    subprocess.run([*command, *arguments], check=True)


def files_in(package):
    paths = (path for path in package.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(package) for path in paths}


@pytest.fixture(params=["wheel", "git"])
def extras(request, project, tmp_path):
    """Installs it as the project's program. The wheel gets no extra, to show that the core needs none."""
    source, prefix = copy_source(tmp_path / "source"), tmp_path / "installed"
    if request.param == "wheel":
        pip("wheel", "--no-deps", "--wheel-dir", tmp_path, source)
        [requirement], extras = tmp_path.glob("retinue-*.whl"), []
    else:
        for step in (["init", "--quiet"], ["add", "--all"], ["commit", "--quiet", "--message=Release"]):
            project.git("-C", source, *step)
        extras = ["cluster", "server"]
        requirement = f"retinue[{','.join(extras)}] @ git+file://localhost{source}"
    venv.create(prefix, symlinks=True)
    pins = ["--constraint", CHECKOUT / "constraints.txt"]
    pip("install", "--no-compile", *pins, requirement, into=prefix / "bin/python")
    assert files_in(next(prefix.glob("lib/*/site-packages/retinue"))) == files_in(source / "src/retinue")
    # As pipx does it. The shop's mypy and pytest stay those of the tests.
    (link := project.home / ".local/bin/retinue").parent.mkdir(parents=True)
    link.symlink_to(prefix / "bin/retinue")
    project.program = str(link)
    project.environ["PATH"] = f"{link.parent}{os.pathsep}{project.environ['PATH']}"
    return extras


def test_a_days_work(extras, project, tmux):
    with serve_shop(copy_shop(project.root)):
        project.run("trust")
        assert project.json("generate")["issues"] == []
        project.commit()
        project.server.script = [call("get_product", productId="teapot"), say("There are 17.")]
        project.run("ask", "scout", "How many teapots?", "--api", "shop", "--allow", "network")
        assert '"stock":17' in project.results[0]

    project.write(
        "openapi.yaml", project.read("openapi.yaml").replace("price,", "cost,").replace(" price: ", " cost: ")
    )
    project.write("shop/api.py", project.read("shop/api.py").replace('"price":', '"cost":'))
    edits = [call("edit", path=path, old="product.price", new="product.cost") for path in USERS]
    project.server.script = [turn(calls=[("read", {"path": path}) for path in USERS]), *edits, say("Mended.")]
    mended = project.json("sync", "--fix", "coder", "--allow", "write", "--allow", "exec")
    assert (mended["result"], mended["edited"]) == ("fixed", USERS)

    Team(project, tmux).launch("reviewer")
    assert project.json("ask", "reviewer", "Is it safe to merge?")["state"] == "completed"

    if "server" in extras:
        with Served(project) as served:
            served.http.get(served.link)
            assert "How many teapots?" in served.http.get("/console/", follow_redirects=True).text
    else:
        assert project.json("serve", code=2)["error"]["code"] == "extra_missing"
    upgrade = project.run("upgrade", "--dry-run").stdout
    assert set(re.findall(r"(?<=[\[,])(?:cluster|local|server)(?=[,\]])", upgrade)) == set(extras)
