"""Query keys, options and hooks. `query.ts` infers their types from the functions of `fetch`."""

from functools import cache, lru_cache
from typing import Any

from retinue.codegen.authoring import (
    Api,
    Document,
    GeneratorInfo,
    Member,
    Notes,
    NotSupported,
    Operation,
    Projection,
    Snippet,
    indented,
    quoted,
    template,
)
from retinue.codegen.generators.fetch import FetchFunction, paging_literal
from retinue.codegen.generators.tanstack_query.settings import is_query, paging
from retinue.codegen.lang.typescript import (
    INDENT,
    LANGUAGE,
    OperationProjection,
    comment,
    file_stem,
    key,
    literal,
)

_INFO = GeneratorInfo("tanstack-query")
_WIDTH = 110


class Hook(OperationProjection):
    """A query's key, options and hook, or the hook of a mutation or a subscription."""

    generator = _INFO

    @staticmethod
    def identifier(subject: Operation) -> str:
        return f"use{subject.name.pascal}"

    @staticmethod
    def export_path(subject: Operation) -> str:
        return f"hooks/operations/{file_stem(subject.tag)}.ts"

    def render(self, subject: Operation) -> Snippet:
        name, hook = _stem(subject), self.identifier(subject)
        if subject.method == "subscription":
            return self._subscription(hook)
        call = self.call()
        keys = quoted(subject.tag.camel), quoted(subject.name.camel)
        if not is_query(self.document, subject, self.enrichment):
            return self.doc() + _constant(hook, "query.mutation", *keys, call)
        if self._is_paged():
            self.require(InfiniteHook, subject)
        replies = self.document.wire(subject).replies
        streams = any(payload.framing for reply in replies for payload in reply.streamable)
        read = [f"{self.module('streams')}.collected"] if streams else []
        return "\n".join(
            [
                _constant(f"{name}Key", f"query.key<typeof {call}>", *keys),
                _constant(f"{name}Options", "query.options", f"{name}Key", call, *read),
                self.doc() + _constant(hook, "query.hook", f"{name}Options"),
            ]
        )

    def _subscription(self, hook: str) -> Snippet:
        if self.enrichment and (self.enrichment.query or self.enrichment.page_param):
            raise ValueError("A subscription cannot be a query. Remove its enrichment.")
        self.publish("hooks/query.ts", _runtime(_root_key(self)))
        return self.doc() + _constant(hook, f"{self.module('subscription')}.hook", self._function())

    def _is_paged(self) -> bool:
        if self.enrichment and self.enrichment.page_param:
            return True
        # A hook that nobody asked for must not clash with that of another operation.
        is_taken = InfiniteHook.identifier(self.subject) in _hook_names(self.document)
        return bool(self.document.call(_without_variant(self)).paging) and not is_taken

    def module(self, name: str) -> Snippet:
        """Publish and import a run-time file that only some operations need, and return its name."""
        self.register(f"hooks/{name}.ts", f"* as {name}", source=template(__file__, f"{name}.ts"))
        return name

    def call(self) -> Snippet:
        """Import `query.ts`, and return the operation's `fetch` function."""
        self.register("hooks/query.ts", "* as query", source=_runtime(_root_key(self)))
        return self._function()

    def _function(self) -> Snippet:
        """Return the `fetch` function, qualified by a namespace since it may have any name."""
        operation = _without_variant(self)
        self.register(FetchFunction.export_path(operation), "* as api")
        return f"api.{self.require(FetchFunction, operation)}"

    def doc(self) -> str:
        return comment(Notes(self.subject.summary, deprecated=self.subject.deprecated))


class InfiniteHook(Hook):
    """The options and hook of a paged query."""

    @staticmethod
    def identifier(subject: Operation) -> str:
        return f"use{subject.name.pascal}Infinite"

    def render(self, subject: Operation) -> Snippet:
        name = _stem(subject)
        infinite = self.module("infinite")
        if self.enrichment and self.enrichment.page_param:
            factory = f"{infinite}.infiniteOptions"
            places = literal(paging(self.document, subject, self.enrichment))
        else:
            factory = f"{self.module('pages')}.pagedOptions"
            places = paging_literal(self, _without_variant(self))
        options = _constant(f"{name}InfiniteOptions", factory, f"{name}Key", self.call(), places)
        hook = _constant(self.identifier(subject), f"{infinite}.infiniteHook", f"{name}InfiniteOptions")
        return f"{options}\n{self.doc()}{hook}"


class MutationHook(Member):
    """The name of an operation's mutation hook, for peers to `embed`. It is not supported for a query."""

    generator = _INFO
    language = LANGUAGE

    @staticmethod
    def identifier(subject: Operation) -> str:
        return Hook.identifier(subject)

    def render(self, subject: Operation) -> Snippet:
        operation = subject if self.enrichment else _without_variant(self)
        if operation is not subject:
            return self.embed(MutationHook, operation)
        if subject.method == "subscription" or is_query(self.document, subject, self.enrichment):
            raise NotSupported("It only reads, and has no mutation hook.")
        return self.insert(Hook, subject)


class ListOptions(Member):
    """The name of a list's options, for peers to `embed`. They are infinite ones if it has pages."""

    generator = _INFO
    language = LANGUAGE

    @staticmethod
    def identifier(subject: Operation) -> str:
        return f"{_stem(subject)}Options"

    def render(self, subject: Operation) -> Snippet:
        operation = subject if self.enrichment else _without_variant(self)
        if operation is not subject:
            return self.embed(ListOptions, operation)
        if not is_query(self.document, subject, self.enrichment):
            raise NotSupported("It is a mutation. If it only reads, give it the hooks' enrichment `query`.")
        name = self.identifier(subject)
        if self.enrichment and self.enrichment.page_param:
            if not self.enrichment.next_page:
                raise NotSupported("Its hooks have a `page_param`, but no `next_page`.")
            name = f"{_stem(subject)}InfiniteOptions"
        elif self.document.call(_without_variant(self)).paging:
            if InfiniteHook.identifier(subject) in _hook_names(self.document):
                raise NotSupported("Another operation has the name of its infinite query.")
            name = f"{_stem(subject)}InfiniteOptions"
        self.require(Hook, subject)
        self.register(Hook.export_path(subject), name)
        return name


class QueryKeys(Projection[Api]):
    """The constant `queryKeys`, with the key prefixes of the whole API and of each tag."""

    generator = _INFO
    language = LANGUAGE

    @staticmethod
    def identifier(subject: Api) -> str:
        return "queryKeys"

    @staticmethod
    def export_path(subject: Api) -> str:
        return "hooks/keys.ts"

    def render(self, subject: Api) -> Snippet:
        root = _root_key(self)
        names = [tag.name.camel for tag in subject.tags]
        tags = "".join(f"    {key(name)}: [{root}, {quoted(name)}],\n" for name in names)
        return (
            "/** To invalidate every query, or those of one tag. */\n"
            f"export const queryKeys = {{\n  all: [{root}],\n  tags: {{\n{tags}  }},\n}} as const;"
        )


def _constant(name: str, factory: str, *arguments: Snippet) -> Snippet:
    """Return an exported constant that calls a function of the run-time files.

    The `@__PURE__` annotation lets a bundler drop it if it is unused.
    """
    start = f"export const {name} = /* @__PURE__ */ {factory}("
    inside = ", ".join(arguments)
    return (
        f"{start}{inside});" if len(start + inside) < _WIDTH else f"{start}\n{indented(inside, INDENT)},\n);"
    )


@lru_cache(maxsize=1)
def _hook_names(document: Document) -> frozenset[str]:
    return frozenset(map(Hook.identifier, document.operations))


@cache
def _runtime(root: Snippet) -> str:
    return template(__file__, "query.ts").replace('"ROOT_KEY"', root)


def _root_key(projection: Projection[Any]) -> Snippet:
    """Return the literal that starts every query key."""
    return quoted(projection.options.key or projection.document.title or "api")


def _stem(operation: Operation) -> str:
    """Return the start of the names of an operation's key and options.

    A name like `useCoupon` gets a leading `_`, or its key would clash with the hook of an operation
    `couponKey`.
    """
    name = operation.name.camel
    return f"_{name}" if name.startswith("use") and not name[3:4].islower() else name


def _without_variant(projection: Projection[Operation]) -> Operation:
    subject = projection.subject
    if not subject.variant:
        return subject
    return next(operation for operation in projection.document.operations if operation.at == subject.at)
