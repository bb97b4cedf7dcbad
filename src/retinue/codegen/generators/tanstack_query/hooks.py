"""The definitions. Their types are inferred from the functions of `fetch`, by `query.ts`."""

from typing import Any

from retinue.codegen.authoring import (
    Api,
    GeneratorInfo,
    Member,
    Notes,
    NotSupported,
    Operation,
    Projection,
    Snippet,
    quoted,
    template,
)
from retinue.codegen.generators.fetch import FetchFunction
from retinue.codegen.generators.tanstack_query.settings import is_query, paging
from retinue.codegen.lang.typescript import LANGUAGE, OperationProjection, comment, file_stem, key, literal

_INFO = GeneratorInfo("tanstack-query")
_RUNTIME = template(__file__, "query.ts")
_PURE = "/* @__PURE__ */"  # lets a bundler drop what is not used


class Hook(OperationProjection):
    """A query's key, options and hook, or a mutation's hook."""

    generator = _INFO

    @staticmethod
    def identifier(subject: Operation) -> str:
        return f"use{subject.name.pascal}"

    @staticmethod
    def export_path(subject: Operation) -> str:
        return f"hooks/operations/{file_stem(subject.tag)}.ts"

    def render(self, subject: Operation) -> Snippet:
        call, name = self.call(), _stem(subject)
        keys = f"{_root(self)}, {quoted(subject.tag.camel)}, {quoted(subject.name.camel)}"
        hook = f"{self.doc()}export const {self.identifier(subject)} = {_PURE}"
        if not is_query(self.document, subject, self.enrichment):
            return f"{hook} query.mutation([{keys}], {call});"
        if self.enrichment and self.enrichment.page_param:
            self.require(InfiniteHook, subject)
        return (
            f"export const {name}Key = {_PURE} query.key<typeof {call}>({keys});\n"
            f"export const {name}Options = {_PURE} query.options({name}Key, {call});\n"
            f"{hook} query.hook({name}Options);"
        )

    def call(self) -> Snippet:
        """Through a namespace, since an operation may have any name."""
        operation = _without_variant(self)
        self.register("hooks/query.ts", "* as query", source=_RUNTIME)
        self.register(FetchFunction.export_path(operation), "* as api")
        return f"api.{self.require(FetchFunction, operation)}"

    def doc(self) -> str:
        return comment(Notes(self.subject.summary, deprecated=self.subject.deprecated))


class InfiniteHook(Hook):
    @staticmethod
    def identifier(subject: Operation) -> str:
        return f"use{subject.name.pascal}Infinite"

    def render(self, subject: Operation) -> Snippet:
        name = _stem(subject)
        places = {role: list(keys) for role, keys in paging(self.document, subject, self.enrichment).items()}
        return (
            f"export const {name}InfiniteOptions = {_PURE} query.infiniteOptions(\n"
            f"  {name}Key,\n  {self.call()},\n  {literal(places)},\n);\n"
            f"{self.doc()}export const {self.identifier(subject)} = "
            f"{_PURE} query.infiniteHook({name}InfiniteOptions);"
        )


class MutationHook(Member):
    """For peers to `embed`: the name of a hook that is sure to be a mutation."""

    generator = _INFO
    language = LANGUAGE

    @staticmethod
    def identifier(subject: Operation) -> str:
        return Hook.identifier(subject)

    def render(self, subject: Operation) -> Snippet:
        operation = subject if self.enrichment else _without_variant(self)
        if operation is not subject:
            return self.embed(MutationHook, operation)
        if is_query(self.document, subject, self.enrichment):
            raise NotSupported("It is a query, and has no mutation hook.")
        return self.insert(Hook, subject)


class QueryKeys(Projection[Api]):
    generator = _INFO
    language = LANGUAGE

    @staticmethod
    def identifier(subject: Api) -> str:
        return "queryKeys"

    @staticmethod
    def export_path(subject: Api) -> str:
        return "hooks/keys.ts"

    def render(self, subject: Api) -> Snippet:
        root, names = _root(self), [tag.name.camel for tag in subject.tags]
        tags = "".join(f"    {key(name)}: [{root}, {quoted(name)}],\n" for name in names)
        return (
            "/** To invalidate every query, or those of one tag. */\n"
            f"export const queryKeys = {{\n  all: [{root}],\n  tags: {{\n{tags}  }},\n}} as const;"
        )


def _root(projection: Projection[Any]) -> Snippet:
    return quoted(projection.options.key or projection.document.title or "api")


def _stem(operation: Operation) -> str:
    """Otherwise the key of `useCoupon` would have the name of the hook of `couponKey`."""
    name = operation.name.camel
    return f"_{name}" if name.startswith("use") and not name[3:4].islower() else name


def _without_variant(projection: Projection[Operation]) -> Operation:
    subject = projection.subject
    return (
        next(one for one in projection.document.operations if one.at == subject.at)
        if subject.variant
        else subject
    )
