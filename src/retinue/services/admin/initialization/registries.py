"""The registries that the user's package tools report. Retinue knows none by itself."""

import json
import re
import subprocess
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from retinue.codegen.runner.limits import SURVEY_SECONDS
from retinue.config.user import save_grants
from retinue.core.permissions.hosts import Destination
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outside_run
from retinue.system.programs import find_program

# No command of pip's prints its default index, or the host that serves that index's files.
_PIP = """
from pip._internal.commands import create_command
from pip._internal.models.index import PyPI
options = create_command("install").parse_args([])[0]
print(*(urls := [options.index_url, *options.extra_index_urls]))
if PyPI.simple_url in [url.rstrip("/") for url in urls]:
    print(PyPI.file_storage_domain)
"""
# The files that show that a tool is in use, and the command that prints its registries
_TOOLS = {
    ("pyproject.toml", "setup.py", "requirements.txt"): ("python3", "-I", "-c", _PIP),
    ("package.json",): ("npm", "config", "get", "registry"),
    ("go.mod",): ("go", "env", "GOPROXY", "GOSUMDB"),
}


def find_registries(app: AppContext, file_names: Collection[str]) -> list[str]:
    """Return the hosts of the tools that go with such files, unless they are allowed already."""
    used = (argv for markers, argv in _TOOLS.items() if any(name in file_names for name in markers))
    addresses = [word for argv in used for word in re.split(r"[\s,|]+", _output(argv, app.environ))]
    if "Cargo.toml" in file_names:
        addresses += _cargo_addresses(app.environ)
    hosts = (str(found).removesuffix(":443") for found in map(_destination, addresses) if found)
    allowed = app.config.confinement(app.workspace).hosts
    return [host for host in dict.fromkeys(hosts) if host not in allowed]


def allow_registries(app: AppContext, hosts: Collection[str]) -> None:
    require_outside_run(app, "allow a host")
    save_grants(app.folders.config, app.workspace, "hosts", hosts)


def _output(argv: tuple[str, ...], environ: Mapping[str, str]) -> str:
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        if program := find_program(argv[0], environ):
            # It runs outside the repository, whose own settings must not name a host.
            return subprocess.check_output(
                [program, *argv[1:]],
                cwd="/",
                env=environ,
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                text=True,
                timeout=SURVEY_SECONDS,
            )
    return ""


def _cargo_addresses(environ: Mapping[str, str]) -> Iterator[str]:
    """Yield the addresses that Cargo has recorded for each index, since no stable command prints them."""
    home = Path(environ.get("CARGO_HOME") or Path(environ.get("HOME", "/"), ".cargo"))
    for file in sorted(home.glob("registry/index/*/config.json")):
        with suppress(OSError, ValueError, LookupError, TypeError):
            yield from (file.parent.name.rpartition("-")[0], str(json.loads(file.read_bytes())["dl"]))


def _destination(address: str) -> Destination | None:
    url = address if "://" in address or "." not in address else f"https://{address}"
    return Destination.of_url(re.sub(r"(?<=://)[^/]*@", "", url))
