"""What programs import from generated code, for an API that has one of each thing."""

import re
import sys
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from posixpath import dirname, join, normpath
from tempfile import TemporaryDirectory

from retinue.codegen.generators.registry import STOCK
from tests.support.generated import api, generate, record, ref, write

PACKAGE = "OUTPUT"
_PET = {"description": "", "content": {"application/json": {"schema": ref("Pet")}}}
_UPLOAD = {"multipart/form-data": {"schema": record(photo={"type": "string", "format": "binary"})}}
_COMMON = {"tags": ["pets"], "responses": {"200": _PET}, "security": [{"token": []}]}
_ID = {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}
_API = api(
    {"Pet": record(name={"type": "string"})},
    {
        "/pets": {"post": {"operationId": "addPet", "requestBody": {"content": _UPLOAD}, **_COMMON}},
        "/pets/{id}": {"get": {"operationId": "getPet", "parameters": [_ID], **_COMMON}},
    },
    securitySchemes={"token": {"type": "http", "scheme": "bearer"}},
)


def generalised(text):
    """Give all sample operations one name, so that the manual's `useListPets` stands for `useGetPet`."""
    return re.sub(r"(?i)(add|get|list|show)_?pets?", "Operation", text)


def artifacts():
    generated = generate(_API, STOCK)
    assert [one for one in generated.manifest.issues if one.level != "info"] == []
    return generated


@contextmanager
def python_names(generated):
    """Each path with what it names. They can be looked into until the block ends."""
    with TemporaryDirectory() as folder:
        write(generated, Path(folder, PACKAGE))
        sys.path.insert(0, folder)
        try:
            parts = ("client", "files", "models", "operations", "server", "server.replies")
            modules = [import_module(f"{PACKAGE}.{part}") for part in parts]
            yield {f"{one.__name__}.{name}": getattr(one, name) for one in modules for name in _public(one)}
        finally:
            sys.path.remove(folder)
            for name in [name for name in sys.modules if name.partition(".")[0] == PACKAGE]:
                del sys.modules[name]


def _public(module):
    classes = (name for name, one in vars(module).items() if isinstance(one, type) and name[0] != "_")
    own = [name for name in classes if getattr(module, name).__module__ == module.__name__]
    return getattr(module, "__all__", own)


def typescript_names(generated):
    for path in generated.files:
        if path.endswith("/index.ts"):
            yield from (f"{PACKAGE}/{path} {name}" for name in _exports(generated.files, path))


def _exports(files, path):
    code = files[path].decode()
    yield from re.findall(r"(?m)^export (?:async )?(?:class|const|function|interface|type) (\w+)", code)
    for names in re.findall(r"(?m)^export (?:type )?\{([^}]*)\}", code):
        yield from re.findall(r"(\w+)\s*(?:,|$)", names)
    for module in re.findall(r'(?m)^export (?:type )?\* from "(.*)\.js"', code):
        yield from _exports(files, normpath(join(dirname(path), f"{module}.ts")))
