import sys

import pytest

from retinue.services.admin.extensions import installing
from retinue.services.context.app import AppContext


@pytest.fixture
def app(project):
    with AppContext(project.root, project.environ) as app:
        yield app


@pytest.fixture
def write(project):
    """Writes an extension's folder. A file that begins with `#!python` is run by this interpreter."""

    def write(manifest="", files=(), name="acme"):
        for path, text in dict(files).items():
            project.write(project.home / name / path, text.replace("#!python", f"#!{sys.executable}"))
        return project.write(project.home / name / "extension.toml", f'name = "{name}"\n{manifest}').parent

    return write


@pytest.fixture
def install(app, write):
    def install(*arguments, hooks=False, **options):
        extension = installing.install(app, write(*arguments, **options), ["ask"])
        return installing.enable(app, extension.name, extension.sha256) if hooks else extension

    return install
