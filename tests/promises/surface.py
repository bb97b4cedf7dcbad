"""What programs may rely on: a line for each name that the code has and the manual shows.

A line spells a name as users do, so renaming something internal changes none. Run this module to update
surface.txt. It adds new lines, and drops only those that CHANGELOG.md gives an upgrade step.
"""

import ast
import dis
import enum
import inspect
import re
import subprocess
from importlib import import_module
from pathlib import Path
from typing import Unpack, get_args, get_origin, get_type_hints

import click
import msgspec

import retinue
from retinue.codegen.generators.registry import STOCK
from retinue.config.repository import RepositoryConfig
from retinue.config.user import UserConfig
from retinue.core import errors
from retinue.core.runs.spec import FrontMatter
from retinue.core.settings.extensions import ExtensionManifest
from retinue.hosts import local_api
from retinue.hosts.cli.main import retinue as cli
from retinue.hosts.http.app import OPERATIONS
from retinue.hosts.http.openapi import openapi
from retinue.hosts.mcp.team import TEAM_TOOLS
from retinue.hosts.mcp.tools import AGENT_TOOLS
from retinue.services.admission.skills.tool import SkillTool
from retinue.services.sync.reporting.report import SyncReport
from retinue.tools.agents import delegate_to
from retinue.tools.api.directory import Directory
from retinue.tools.registry import BUILT_IN
from tests.codegen.test_authoring import CLONABLE
from tests.promises import manual, output

SNAPSHOT = Path(__file__).with_name("surface.txt")
CHANGELOG = manual.ROOT / "CHANGELOG.md"
HEADER = "# A line goes only with an upgrade step in CHANGELOG.md. See docs/contributing.md."

_SOURCES = sorted(Path(retinue.__file__).parent.rglob("*.py"))
_FAILURES = {name: kind.exit_code for name, kind in vars(errors).items() if hasattr(kind, "exit_code")}
del _FAILURES["ForbiddenError"]  # Only the server raises it, as status 403.
_AUTHORING = """authoring
    lang.kotlin lang.kotlin.patterns lang.python lang.python.patterns lang.typescript lang.typescript.patterns
    generators.python_http.annotations generators.python_http.literals
    generators.python_http.publishing generators.python_http.signatures"""


def _shown(lines, *pages):
    """Keep the lines whose every word is in the code of those pages."""
    known = manual.words(manual.code(*pages))
    return [line for line in lines if manual.words(line) <= known]


def calls(path, function):
    """Yield the shortest call, and one for each optional argument, so that adding one changes no line."""
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    positional, required, optional = [], [], []
    for each in parameters:
        if each.kind is each.VAR_KEYWORD:
            if get_origin(each.annotation) is Unpack:
                optional += [f"..., {name}=" for name in get_args(each.annotation)[0].__annotations__]
        elif each.kind is each.VAR_POSITIONAL:
            required.append("*args")
        elif each.kind is each.KEYWORD_ONLY:
            if each.default is each.empty:
                required.append(f"{each.name}=")
            else:
                optional.append(f"..., {each.name}=")
        else:
            positional.append(each.name)
            if each.default is each.empty:
                required.append(each.name)
            else:
                optional.append(", ".join(positional))
    for arguments in (", ".join(required), *optional):
        yield f"{path}({arguments})"


def _members(kind, public):
    """Return a class's members, except those that it has from a public base."""
    own = [base for base in kind.__mro__ if base.__module__.startswith(("retinue", output.PACKAGE))]
    names = {name for base in own for name in (*vars(base), *inspect.get_annotations(base))}
    for base in own:
        if code := getattr(vars(base).get("__init__"), "__code__", None):
            names.update(each.argval for each in dis.get_instructions(code) if each.opname == "STORE_ATTR")
    for base in kind.__mro__[1:]:
        if base in public:
            names -= _members(base, ())
    return {name for name in names if not name.startswith("_")}


def _described(exports, is_shown):
    """Yield each export's path, and those signatures and members that the manual shows."""
    classes = {thing: path.rpartition(".")[2] for path, thing in exports.items() if inspect.isclass(thing)}
    for path, thing in exports.items():
        if inspect.isfunction(inspect.unwrap(thing)):
            yield path
            if is_shown(path, path.rpartition(".")[2]):
                yield from calls(path, thing)
        elif isinstance(thing, enum.EnumType):
            yield from (f"{path}.{each.name}" for each in thing)
        elif inspect.isclass(thing):
            yield path
            yield from (f"{path} extends {classes[base]}" for base in thing.__mro__[1:] if base in classes)
            for name in _members(thing, classes):
                if is_shown(path, name):
                    member = getattr(thing, name, None)
                    is_method = inspect.isfunction(member) or inspect.ismethod(member)
                    yield from calls(f"{path}.{name}", member) if is_method else [f"{path}.{name}"]
        else:
            yield path


def _exports(path, module):
    return {f"{path}.{name}": getattr(module, name) for name in getattr(module, "__all__", ())}


def python_api():
    known = manual.words(manual.code("python", "output", "policy"))
    exports = _exports("retinue", retinue)

    def is_shown(path, name):
        is_data = isinstance(exports[path], type(msgspec.Struct))  # whose methods are not public
        return name in known and not (is_data and inspect.isfunction(getattr(exports[path], name)))

    found = set(_described(exports, is_shown))
    for path in ("retinue.Retinue", "retinue.AsyncRetinue"):
        found.update(calls(path, exports[path]))
    for line in found:
        twins = {re.sub(r"\.(Async)?Retinue\b", name, line) for name in (".Retinue", ".AsyncRetinue")}
        yield re.sub(r"\.(Async)?Retinue\b", ".[Async]Retinue", line) if twins <= found else line


def generator_api():
    """The manual promises these modules' exports, which clones import, and the members that it lists."""
    exports = _exports("authoring.tokens", import_module("retinue.codegen.authoring").tokens)
    for name in (*_AUTHORING.split(), *(f"generators.{each}" for each in CLONABLE)):
        exports |= _exports(name, import_module(f"retinue.codegen.{name}"))
    known = manual.words(manual.code("generator-api"))

    def is_shown(path, name):
        if path.startswith("generators."):
            return False
        return path.startswith("authoring.tokens.") or {path.rpartition(".")[2], name} <= known

    return _described(exports, is_shown)


def generated_code():
    python = manual.words(output.generalised(manual.code("generators", "python-stack", "python-client")))
    typescript = manual.words(
        output.generalised(manual.code("generators", "typescript-stack", "typescript-client", "react-stack"))
    )

    def is_shown(path, known=python):
        return output.generalised(re.split(r"[. ]", path)[-1]) in known

    artifacts = output.artifacts()
    yield from (path for path in output.typescript_names(artifacts) if is_shown(path, typescript))
    with output.python_names(artifacts) as names:
        # The manual promises a reply class for each common status, and names only a few.
        exports = {path: thing for path, thing in names.items() if is_shown(path) or ".replies." in path}
        yield from _described(exports, lambda _, name: is_shown(name))
        for path, thing in exports.items():
            if path.endswith(("Client", ".FilePart", ".Created", ".Reply")):  # which programs construct
                yield from calls(path, thing.__init__)


def commands(command=cli, path="retinue"):
    """Yield each command with its arguments, and each flag. An argument's name is only a label."""
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    shapes = [("ARG" if each.required else "[ARG]") + ("..." if each.nargs < 0 else "") for each in arguments]
    yield " ".join([path, *shapes])
    if "[ARG]" in shapes:  # An argument that has become optional can still be given.
        yield " ".join([path, *(shape.replace("[ARG]", "ARG") for shape in shapes)])
    for option in (each for each in command.params if isinstance(each, click.Option)):
        for flag in (*option.opts, *option.secondary_opts):
            yield f"{path} {flag}{'' if option.is_flag else ' VALUE'}"
    for name in command.list_commands(None) if isinstance(command, click.Group) else ():
        yield from commands(command.get_command(None, name), f"{path} {name}")


def error_codes():
    """Return each code with the exit codes that it is raised with."""
    found = {}
    for file in _SOURCES:
        text = file.read_text()
        for node in ast.walk(ast.parse(text)) if "Error(" in text else ():
            match node:
                case ast.Call(ast.Name(name), [ast.Constant(str(code)), _, *_]) if name in _FAILURES:
                    found.setdefault(code, set()).add(_FAILURES[name])
    return found


def keys(shape, path=""):
    """Yield the dotted path of each key in a type's JSON or TOML, and `KEY = VALUE` for each choice."""
    (root,), definitions = msgspec.json.schema_components([shape], ref_template="{name}")

    def walk(schema, path, above):
        if (name := schema.get("$ref")) and name not in above:
            yield from walk(definitions[name], path, {*above, name})
        for inner in (*schema.get("anyOf", ()), schema.get("items")):
            if isinstance(inner, dict):
                yield from walk(inner, path, above)
        if isinstance(inner := schema.get("additionalProperties"), dict):
            yield from walk(inner, [*path, "*"], above)
        for key, inner in schema.get("properties", {}).items():
            yield ".".join([*path, key])
            yield from walk(inner, [*path, key], above)
        yield from (f"{path[-1]} = {value}" for value in schema.get("enum", ()))

    return walk(root, [path] if path else [], set())


def settings():
    files = {"config.toml": UserConfig, "retinue.toml": RepositoryConfig}
    files |= {"extension.toml": ExtensionManifest, "agent": FrontMatter}
    for file, shape in files.items():
        yield from (line if " = " in line else f"{file} {line}" for line in _shown(keys(shape)))
    for name in STOCK:
        generator = import_module(f"retinue.codegen.generators.{name.replace('-', '_')}").GENERATOR
        shapes = [(f"options.{name}", generator.options)]
        for shape in (generator.model_enrichment, generator.operation_enrichment):
            shapes.append((f"enrichments.{name}.*", shape))
        for path, shape in shapes:
            for line in _shown(keys(shape, path)) if shape else ():
                yield line if " = " in line else f"retinue.toml apis.*.{line}"


def events():
    for shape in get_args(get_type_hints(retinue.Event)["fact"]):
        tag = shape.__struct_config__.tag
        yield tag
        yield from (line for line in keys(shape, tag) if line != f"{tag}.type" and " = " not in line)


def http_api():
    """The manual shows /openapi.json, whose component names become those of a generated client."""
    document = openapi(OPERATIONS)
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            route = f"{method.upper()} {path}"
            yield route
            yield from (
                f"{route}?{each['name']}" for each in operation["parameters"] if each["in"] == "query"
            )
    for name, schema in document["components"]["schemas"].items():
        yield from (f"{name}.{field}" for field in schema.get("properties", ()))
        yield from (f"{name} = {value}" for value in schema.get("enum", ()))


def local_methods():
    for name, method in local_api._METHODS.items():
        yield name
        yield from (f"{name} {key}" for key in keys(get_type_hints(method)["params"]))


def tools():
    native = [*BUILT_IN.values(), SkillTool, delegate_to(["scout"]), *Directory([]).tools()]
    for tool in (*native, *AGENT_TOOLS, *TEAM_TOOLS):
        yield tool.spec.name
        yield from (f"{tool.spec.name} {argument}" for argument in tool.spec.parameters["properties"])


def variables():
    return {name for file in _SOURCES for name in re.findall(r"\bRETINUE_\w+", file.read_text())}


def lines():
    codes = error_codes()
    parts = {
        "command": commands(),  # tests/docs holds that the manual has them all
        "variable": _shown(variables()),
        "setting": settings(),
        "error": (f"{code} exits {min(codes[code])}" for code in _shown(codes, "output")),
        "run": _shown(keys(retinue.Run), "output", "runs"),
        "event": _shown(events(), "output"),
        "sync": _shown(keys(SyncReport), "changes", "sync"),
        "http": http_api(),
        "api": _shown(local_methods(), "local-api", "policy"),
        "tool": _shown(tools()),
        "generator": _shown(STOCK, "generators"),
        "python": python_api(),
        "codegen": generator_api(),
        "output": generated_code(),
    }
    return {f"{part}: {line}" for part, found in parts.items() for line in found}


def promised(snapshot):
    """Return every line that the snapshot has, or had in a commit, so that editing it takes nothing back."""

    def git(*arguments):
        return subprocess.check_output(["git", *arguments], cwd=snapshot.parent, text=True)

    commits = git("log", "--full-history", "--diff-filter=AM", "--format=%H", "--", snapshot.name).split()
    versions = [git("show", f"{commit}:./{snapshot.name}") for commit in commits]
    if snapshot.exists():
        versions.append(snapshot.read_text())
    return {line for text in versions if text.startswith(HEADER) for line in text.splitlines()[1:]}


def broken(current, snapshot, changelog):
    """Return the promised lines that are gone with no upgrade step."""
    return promised(snapshot) - current - manual.retired(changelog)


def update(current, snapshot, changelog):
    snapshot.write_text("\n".join([HEADER, *sorted(current | broken(current, snapshot, changelog))]) + "\n")


if __name__ == "__main__":
    update(lines(), SNAPSHOT, CHANGELOG.read_text())
