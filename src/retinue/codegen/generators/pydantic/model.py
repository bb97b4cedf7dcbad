"""Renders a model for pydantic."""

from functools import cached_property

from retinue.codegen.authoring import (
    Anything,
    Checked,
    GeneratorInfo,
    Model,
    Nothing,
    Object,
    Projection,
    Schema,
    Snippet,
    indented,
    is_record,
    listed,
    quoted,
    reshaped,
)
from retinue.codegen.generators.pydantic.annotations import LIBRARIES, Annotations
from retinue.codegen.generators.pydantic.fields import field_names
from retinue.codegen.lang.python import INDENT, LANGUAGE, class_name, docstring, module_name, union

_IMPORTED = frozenset(LIBRARIES)


class PydanticModel(Projection[Model]):
    """A model's pydantic class or type alias."""

    generator = GeneratorInfo("pydantic")
    language = LANGUAGE

    @staticmethod
    def identifier(subject: Model) -> str:
        return class_name(subject.name, _IMPORTED)

    @staticmethod
    def export_path(subject: Model) -> str:
        return f"{'operations' if subject.tag else 'models'}/{module_name(subject.home)}.py"

    def render(self, subject: Model) -> Snippet:
        schema = subject.schema if subject.inline else reshaped(self, subject)
        if subject.cycle:
            self.register("__future__", "annotations")
        if own := self.document.own_type(subject).python:
            code = self._types.own(own, schema) + (" | None" if schema.nullable else "")
            alias = f"{self.identifier(subject)}: {self._types.use('TypeAlias')} = {code}"
            return "\n".join(filter(None, [alias, docstring(schema.notes)]))
        # A class cannot be None, so a nullable model is an alias of `Class | None`.
        if is_record(schema) and (subject.inline or not schema.nullable):
            return self._class(self.identifier(subject), schema)
        return self._alias(self.identifier(subject), schema)

    @cached_property
    def _types(self) -> Annotations:
        return Annotations(self)

    def _alias(self, name: str, schema: Schema) -> Snippet:
        types = self._types
        choices = types.choices(self.subject.schema if is_record(schema) else schema)
        if self.subject.cycle:
            code = listed(
                f"{name} = {types.use('TypeAliasType')}(", [quoted(name), _quoted_type(choices)], ")", INDENT
            )
        else:
            code = f"{name}: {types.use('TypeAlias')} = {_union(choices)}"
        return "\n".join(filter(None, [code, docstring(schema.notes)]))

    def _class(self, name: str, schema: Schema) -> Snippet:
        types = self._types
        record = schema
        while isinstance(record, Checked):
            record = record.schema
        assert isinstance(record, Object)
        extra = None if record.patterns or isinstance(record.additional, Anything) else record.additional
        closed = isinstance(extra, Nothing) and not extra.nullable
        if record.base:
            base = self.insert(PydanticModel, self.document.models[record.base.target])
        else:
            base = types.use("ClosedModel" if closed else "OpenModel")
        blocks = [docstring(schema.notes), self.properties(record, type(self)._fields)]
        if extra and not closed:
            blocks.append(
                f"__pydantic_extra__: dict[str, {types.of(extra)}] = {types.use('Field')}(init=False)"
            )
        if checks := types.checks(schema):
            blocks.append(
                f"_checks = {types.check('on_model', 'lambda: ' + listed('[', checks, ']', INDENT))}"
            )
        body = indented("\n\n".join(filter(None, blocks)) or "pass", INDENT)
        return f"class {name}({base}):\n{body}"

    def _fields(self, record: Object) -> Snippet:
        names = field_names(self.document.lineage(record), self.document.renamed(record))
        lines = []
        for wire_name, part in record.properties.items():
            field = self._field(names[wire_name], wire_name, part, required=wire_name in record.required)
            lines.append(self.mark(part.at, field))
        return "\n".join(lines)

    def _field(self, name: str, wire_name: str, schema: Schema, *, required: bool) -> Snippet:
        types = self._types
        choices = types.choices(schema)
        if not required and choices != ["Any"]:
            choices = [*choices, "MISSING"]
        if name != wire_name:
            code = types.annotated(union(choices), [f"{types.use('Field')}(alias={quoted(wire_name)})"])
        else:
            code = _union(choices)
        line = f"{name}: {code}" if required else f"{name}: {code} = {types.use('MISSING')}"
        doc = docstring(schema.notes) if schema.notes else ""
        return f"{line}\n{doc}" if doc else line


def _union(choices: list[Snippet]) -> Snippet:
    if len(choices) < 3:
        return " | ".join(choices)
    code = union(choices)
    return code if code == " | ".join(choices) else f"(\n{indented(code, INDENT)}\n)"


def _quoted_type(choices: list[Snippet]) -> Snippet:
    """Return a union as a string, which is evaluated on first use and so can refer to itself."""
    line = " | ".join(choices)
    return quoted(" ".join(part.strip() for part in line.split("\n")))
