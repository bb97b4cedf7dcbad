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
    Ref,
    Schema,
    Snippet,
    indented,
    is_record,
    listed,
    quoted,
    reshaped,
)
from retinue.codegen.generators.pydantic.annotations import LIBRARIES, Annotations
from retinue.codegen.generators.pydantic.defaults import default_of, is_constant
from retinue.codegen.generators.pydantic.fields import field_names
from retinue.codegen.generators.pydantic.formats import python_type
from retinue.codegen.generators.pydantic.openness import further_properties
from retinue.codegen.lang.python import INDENT, LANGUAGE, class_name, docstring, literal, module_name, union

_IMPORTED = frozenset(LIBRARIES)
_NARROWS = "  # pyright: ignore[reportIncompatibleVariableOverride, reportGeneralTypeIssues]"
_FORWARD = "# pyright: reportUndefinedVariable=false, reportUnboundVariable=false"
"""Pyright does not know that the arguments of a check in an annotation are evaluated late too."""
_REPLACES = "  # type: ignore[assignment, unused-ignore]"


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
        code = self._definition(subject)
        return f"{code}\n\n\n{_FORWARD}" if subject.cycle and "check." in code else code

    def _definition(self, subject: Model) -> Snippet:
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
            line = f"__pydantic_extra__: dict[str, {types.of(extra)}] = {types.use('Field')}(init=False)"
            blocks.append(_commented(line, _NARROWS))
        if checks := types.checks(schema):
            blocks.append(
                f"__checks__ = {types.check('on_model', 'lambda: ' + listed('[', checks, ']', INDENT))}"
            )
        if self.document.subtypes:
            blocks += self._polymorphism(record)
        if more := further_properties(self.document, schema, record):
            blocks += [f"__more__ = {quoted(more)}", self._constructor(record)]
        elif any(further_properties(self.document, one, one) for one in self.document.lineage(record)[-2:-1]):
            blocks.append('__more__ = ""')  # its parent lists no properties, and it does
        body = indented("\n\n".join(filter(None, blocks)) or "pass", INDENT)
        return f"class {name}({base}):\n{body}"

    def _polymorphism(self, record: Object) -> list[Snippet]:
        """Return what a server needs to send a subtype where its parent is declared."""
        subject, models, lines = self.subject, self.document.models, []
        tag, places = self.document.subtypes.get(subject.at, ("", {}))
        if places and not (subject.inline or subject.variant):
            known = {value: models[at] for value, at in places.items() if at in models}
            names = [f"{quoted(value)}: {quoted(self.identifier(one))}" for value, one in known.items()]
            lines.append(f"__subtypes__ = {quoted(tag)}, {listed('{', names, '}', INDENT)}")
        if hidden := [key for key, part in record.properties.items() if self.document.is_write_only(part)]:
            lines.append(f"__write_only__ = ({', '.join(map(quoted, hidden))},)")
        return lines

    def _fields(self, record: Object) -> Snippet:
        lineage = self.document.lineage(record)
        names = field_names(lineage, self.document.renamed(record))
        lines = []
        for key, part in record.properties.items():
            choices, value = self._declaration(part, required=key in record.required)
            if names[key] == key:
                code = _union(choices)
            else:
                code = self._types.annotated(
                    union(choices), [f"{self._types.use('Field')}(alias={quoted(key)})"]
                )
            line = f"{names[key]}: {code} = {value}" if value else f"{names[key]}: {code}"
            if inherited := [base.properties[key] for base in lineage[:-1] if key in base.properties]:
                line = _commented(line, _REPLACES if self._may_differ([*inherited, part]) else _NARROWS)
            doc = docstring(part.notes) if part.notes else ""
            lines.append(self.mark(part.at, f"{line}\n{doc}" if doc else line))
        return "\n".join(lines)

    def _declaration(self, schema: Schema, *, required: bool) -> tuple[list[Snippet], Snippet]:
        """Return the members of a field's type, and what is assigned to it if it may be left out."""
        types = self._types
        choices = types.choices(schema)
        if required:
            return choices, types.constant() if is_constant(self.document, schema) else ""
        if default := default_of(self.document, schema):
            value = literal(default.value)
            if default.is_converted:
                value = f"{types.use('Field')}(default={value}, validate_default=True)"
            return choices, value
        if "None" in choices or choices == ["Any"]:
            return choices, "None"
        return [_subscripted(types.use("Omittable"), union(choices))], "None"

    def _may_differ(self, versions: list[Schema]) -> bool:
        """Whether a default or a format may keep a redefined field's type from being a subtype."""
        document = self.document
        if any(default_of(document, one) for one in versions[:-1]):
            return True
        pending, seen = list(versions), set()
        while pending:
            one = pending.pop()
            if python_type(document, one):
                return True
            if isinstance(one, Ref) and one.target not in seen:
                seen.add(one.target)
                pending.append(document.models[one.target].schema)
            inner = (getattr(one, name, None) for name in ("items", "schema", "additional"))
            pending += [*filter(None, inner), *getattr(one, "members", ())]
        return False

    def _constructor(self, record: Object) -> Snippet:
        """Return a signature for type checkers that takes further keywords, such as inherited fields."""
        types = self._types
        names = field_names(self.document.lineage(record), self.document.renamed(record))
        keywords = []
        for key, part in record.properties.items():
            choices, value = self._declaration(part, required=key in record.required)
            keywords.append(f"{names[key]}: {_union(choices)}{' = ...' if value else ''}")
        parameters = ["_self", "/", *(["*", *keywords] if keywords else []), f"**_more: {types.use('Any')}"]
        signature = f"{listed('def __init__(', parameters, ')', INDENT)} -> None: ..."
        return f"if {types.use('TYPE_CHECKING')}:\n\n{indented(signature, INDENT)}"


def _subscripted(name: str, code: Snippet) -> Snippet:
    return f"{name}[\n{indented(code, INDENT)}\n]" if "\n" in code else f"{name}[{code}]"


def _commented(code: Snippet, comment: str) -> Snippet:
    first, newline, rest = code.partition("\n")
    return f"{first}{comment}{newline}{rest}"


def _union(choices: list[Snippet]) -> Snippet:
    if len(choices) < 3:
        return " | ".join(choices)
    code = union(choices)
    return code if code == " | ".join(choices) else f"(\n{indented(code, INDENT)}\n)"


def _quoted_type(choices: list[Snippet]) -> Snippet:
    """Return a union as a string, which is evaluated on first use and so can refer to itself."""
    line = " | ".join(choices)
    return quoted(" ".join(part.strip() for part in line.split("\n")))
