"""`createClient`, which gives the functions as methods in groups, with settings of their own."""

from dataclasses import dataclass, field
from typing import TypeAlias

from retinue.codegen.authoring import Api, Operation, Projection, Snippet
from retinue.codegen.generators.fetch.api import INFO
from retinue.codegen.generators.fetch.function import FetchFunction, all_items_name
from retinue.codegen.generators.fetch.publishing import free_name
from retinue.codegen.generators.typescript_wire import block, method_name
from retinue.codegen.lang.typescript import LANGUAGE, key

_BIND = """\
const defaults = { ...options };
const bind = <Method extends (input: any, options: any) => unknown>(method: Method) =>
  ((input, own) => method(input, { ...own, defaults })) as Method;"""
_Method: TypeAlias = tuple[Operation, bool]
"""An operation, and whether the method is the one that lists the items of all pages."""


@dataclass
class _Group:
    operations: list[Operation] = field(default_factory=list)
    groups: dict[str, "_Group"] = field(default_factory=dict)


class FetchClient(Projection[Api]):
    """The function `createClient`, and the type of its result."""

    generator = INFO
    language = LANGUAGE

    @staticmethod
    def identifier(subject: Api) -> str:
        return "Client"

    @staticmethod
    def export_path(subject: Api) -> str:
        return "fetch/grouped.ts"

    def render(self, subject: Api) -> Snippet:
        self.register("fetch/client.ts", "type Options")
        function = free_name(self.document, "createClient")
        body = block([_BIND, f"return {self._code(_grouped(subject.operations))};"])
        return (
            "/** Returns the operations in groups. `options` take the place of `configure`. */\n"
            f"export function {function}(options: Options = {{}}) {body}\n\n"
            f"export type Client = ReturnType<typeof {function}>;"
        )

    def _code(self, group: _Group) -> Snippet:
        members: dict[str, Snippet] = {name: self._code(inner) for name, inner in group.groups.items()}
        for name, (operation, lists_all) in _methods(self, group).items():
            module, function = f"${operation.tag.camel}", self.require(FetchFunction, operation)
            self.register(FetchFunction.export_path(operation), f"* as {module}")
            members[name] = f"bind({module}.{all_items_name(self, operation) if lists_all else function})"
        return block([f"{key(name)}: {code}," for name, code in members.items()])


def method_paths(projection: Projection[Api], operations: list[Operation]) -> dict[_Method, str]:
    """Return how each method is reached from the client, such as `pets.listPets`."""
    paths: dict[_Method, str] = {}
    pending = [("", _grouped(operations))]
    for prefix, group in pending:
        pending += [(f"{prefix}{name}.", inner) for name, inner in group.groups.items()]
        paths |= {method: prefix + name for name, method in _methods(projection, group).items()}
    return paths


def _grouped(operations: list[Operation]) -> _Group:
    root = _Group()
    for operation in operations:
        group = root
        for name in (*reversed(operation.parents), operation.tag):
            group = group.groups.setdefault(name.camel, _Group())
        group.operations.append(operation)
    return root


def _methods(projection: Projection[Api], group: _Group) -> dict[str, _Method]:
    wanted = [(method_name(one), one, False) for one in group.operations]
    wanted += [
        (f"{one.member.camel}All", one, True) for one in group.operations if all_items_name(projection, one)
    ]
    methods: dict[str, _Method] = {}
    for name, operation, lists_all in wanted:
        while name in methods or name in group.groups:
            name += "_"
        methods[name] = operation, lists_all
    return methods
