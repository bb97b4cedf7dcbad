"""`createClient`, which gives the functions as methods in groups, with settings of their own."""

from dataclasses import dataclass, field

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
        root = _Group()
        for operation in subject.operations:
            group = root
            for name in (*reversed(operation.parents), operation.tag):
                group = group.groups.setdefault(name.camel, _Group())
            group.operations.append(operation)
        function = free_name(self.document, "createClient")
        body = block([_BIND, f"return {self._code(root)};"])
        return (
            "/** Returns the operations in groups. `options` take the place of `configure`. */\n"
            f"export function {function}(options: Options = {{}}) {body}\n\n"
            f"export type Client = ReturnType<typeof {function}>;"
        )

    def _code(self, group: _Group) -> Snippet:
        members: dict[str, Snippet] = {name: self._code(inner) for name, inner in group.groups.items()}
        methods = [(method_name(one), one, self.require(FetchFunction, one)) for one in group.operations]
        methods += [
            (f"{one.member.camel}All", one, function)
            for one in group.operations
            if (function := all_items_name(self, one))
        ]
        for name, operation, function in methods:
            module = f"${operation.tag.camel}"
            self.register(FetchFunction.export_path(operation), f"* as {module}")
            while name in members:
                name += "_"
            members[name] = f"bind({module}.{function})"
        return block([f"{key(name)}: {code}," for name, code in members.items()])
