"""All that programs can be written against, a line for each part. Run it to bring surface.txt up to date."""

import ast
import enum
import inspect
import re
from importlib import import_module
from pathlib import Path
from typing import get_type_hints

import click
import msgspec

import retinue
from retinue.config.repository import RepositoryConfig
from retinue.config.user import UserConfig
from retinue.core import errors
from retinue.core.runs.events import Fact
from retinue.core.runs.spec import FrontMatter
from retinue.hosts import local_api
from retinue.hosts.cli.main import retinue as cli
from retinue.hosts.http.app import OPERATIONS
from retinue.hosts.http.openapi import openapi
from retinue.tools.registry import BUILT_IN
from tests.codegen.test_authoring import CLONABLE
from tests.promises import output

SNAPSHOT = Path(__file__).with_name("surface.txt")
_AUTHORING = """authoring document.patterns
    lang.kotlin lang.kotlin.patterns lang.python lang.python.patterns lang.typescript lang.typescript.patterns
    generators.python_http.annotations generators.python_http.literals
    generators.python_http.publishing generators.python_http.signatures"""
_STOCK = [f"generators.{name}" for name in CLONABLE]
PUBLIC_MODULES = ["retinue", *(f"retinue.codegen.{name}" for name in (*_AUTHORING.split(), *_STOCK))]
_FAILURES = {name: kind.exit_code for name, kind in vars(errors).items() if hasattr(kind, "exit_code")}


def python():
    for module in map(import_module, PUBLIC_MODULES):
        for name in getattr(module, "__all__", ()):
            yield from _described(
                f"{module.__name__.replace('retinue.codegen', '')}.{name}", getattr(module, name)
            )


def _described(path, thing):
    if inspect.isfunction(thing):
        parameters = inspect.signature(thing).parameters.values()
        shown = (each.replace(annotation=each.empty) for each in parameters)
        yield re.sub(r" at 0x\w+", "", f"{path}{inspect.Signature(list(shown))}")
    elif isinstance(thing, enum.EnumType):
        yield from (f"{path}.{each.name} = {each.value}" for each in thing)
    elif inspect.isclass(thing):
        own = [base for base in thing.__mro__ if base.__module__.startswith(("retinue", output.PACKAGE))]
        yield path
        for name in {name for base in own for name in (*vars(base), *inspect.get_annotations(base))}:
            if not name.startswith("_") or name == "__init__":
                member = getattr(thing, name, None)
                if not inspect.isroutine(member):
                    yield f"{path}.{name}"
                elif not (thing.__module__.startswith("retinue.core") and issubclass(thing, msgspec.Struct)):
                    yield from _described(f"{path}.{name}", member)
    else:
        yield path


def generated():
    artifacts = output.artifacts()
    yield from output.typescript_names(artifacts)
    with output.python_names(artifacts) as names:
        for path, thing in names.items():
            yield from _described(path, thing)
            if inspect.isclass(thing) and issubclass(thing, Exception):
                yield from (f"{path} extends {base.__name__}" for base in thing.__bases__)
                assigned = re.findall(r"self\.([a-z]\w*) =", inspect.getsource(thing))
                yield from (f"{path}.{name}" for name in assigned)


def commands(command=cli, path="retinue"):
    arguments = [
        each.make_metavar(click.Context(command))
        for each in command.params
        if isinstance(each, click.Argument)
    ]
    yield " ".join([path, *arguments])
    for option in (each for each in command.params if isinstance(each, click.Option)):
        for flag in (*option.opts, *option.secondary_opts):
            yield f"{path} {flag}{'' if option.is_flag else ' VALUE'}"
    for name in command.list_commands(None) if isinstance(command, click.Group) else ():
        yield from commands(command.get_command(None, name), f"{path} {name}")


def error_codes():
    """Each with the exit codes that it is raised with."""
    found = {}
    for file in Path(retinue.__file__).parent.rglob("*.py"):
        text = file.read_text()
        for node in ast.walk(ast.parse(text)) if "Error(" in text else ():
            match node:
                case ast.Call(ast.Name(name), [ast.Constant(str(code)), _, *_]) if name in _FAILURES:
                    found.setdefault(code, set()).add(_FAILURES[name])
    return found


def _fields(schemas):
    for name, schema in schemas.items():
        yield from (f"{name}.{field}" for field in schema.get("properties", ()))
        yield from (f"{name} = {value}" for value in schema.get("enum", ()))
        yield from (
            f"{name}.type = {tag}" for tag in schema.get("properties", {}).get("type", {}).get("enum", ())
        )


def _fields_of(*shapes):
    return _fields(msgspec.json.schema_components(shapes)[1])


def routes():
    document = openapi(OPERATIONS)
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            yield f"{method.upper()} {path}"
            yield from (f"{method.upper()} {path} {each['name']}" for each in operation.get("parameters", ()))


def lines():
    methods = {name: get_type_hints(each)["params"] for name, each in local_api._METHODS.items()}
    parts = {
        "python": python(),
        "output": generated(),
        "command": commands(),
        "error": (f"{code} exits {min(exits)}" for code, exits in error_codes().items()),
        "route": routes(),
        "json": [*_fields_of(retinue.Run, Fact), *_fields(openapi(OPERATIONS)["components"]["schemas"])],
        "api": [*methods, *_fields_of(*methods.values())],
        "setting": _fields_of(UserConfig, RepositoryConfig, FrontMatter),
        "tool": (
            f"{name} {each}"
            for name, tool in BUILT_IN.items()
            for each in ("", *tool.spec.parameters["properties"])
        ),
    }
    return sorted({f"{part}: {line}".strip() for part, found in parts.items() for line in found})


if __name__ == "__main__":
    SNAPSHOT.write_text("\n".join(lines()) + "\n")
