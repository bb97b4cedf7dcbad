"""A react-hook-form component for each operation whose body is an object."""

from typing import Any

from retinue.codegen.authoring import (
    Generator,
    GeneratorInfo,
    Notes,
    NotSupported,
    Operation,
    Snippet,
    indented,
    template,
)
from retinue.codegen.generators import tanstack_query, zod
from retinue.codegen.generators.react_form.fields import FieldBuilder, FormLayout, humanize
from retinue.codegen.generators.typescript_schemas import validator_of
from retinue.codegen.lang.typescript import INDENT, OperationProjection, comment, file_stem, key, literal

__all__ = ["GENERATOR", "Form"]

_RUNTIME = {
    f"forms/{name}": template(__file__, name)
    for name in ("form.tsx", "controls.tsx", "fields.ts", "validation.ts", "form.css")
}
_WIDTH = 100


class Form(OperationProjection):
    """An operation's form component."""

    generator = GeneratorInfo("react-form")

    @staticmethod
    def identifier(subject: Operation) -> str:
        return f"{subject.name.pascal}Form"

    @staticmethod
    def export_path(subject: Operation) -> str:
        return f"forms/operations/{file_stem(subject.tag)}.ts"

    def render(self, subject: Operation) -> Snippet:
        if subject.graphql or subject.webhook:
            raise NotSupported("Only the routes of an OpenAPI document get forms.")
        layout: FormLayout = self.enrichment or FormLayout()
        builder = FieldBuilder(self.document, layout)
        model = next((payload.model for payload in self.document.wire(subject).bodies), None)
        if not model or not builder.is_object(model.schema):
            raise NotSupported("It has no object for a body.")
        for path, source in _RUNTIME.items():
            self.publish(path, source)
        self.register("forms/form.tsx", "defineForm")
        title = subject.summary.strip().rstrip(".") or humanize(subject.name.pascal)
        settings = [
            f"title: {literal(title)},",
            f"submitLabel: {literal(layout.submit_label or 'Submit')},",
            f"useSubmit: {self.embed(tanstack_query.MutationHook, subject)},",
            f"schema: {validator_of(self, model)},",
            f"body: {_wrapped_literal(builder.of_body(model.schema))},",
        ]
        body = indented("\n".join(settings), INDENT)
        doc = comment(Notes(subject.summary, deprecated=subject.deprecated))
        return f"{doc}export const {self.identifier(subject)} = /* @__PURE__ */ defineForm({{\n{body}\n}});"


def _wrapped_literal(value: Any) -> Snippet:
    """Return a JSON value as a literal, split over several lines if it is long."""
    line = literal(value)
    if len(line) <= _WIDTH or not isinstance(value, dict | list):
        return line
    if isinstance(value, list):
        return "[\n" + indented("\n".join(f"{_wrapped_literal(item)}," for item in value), INDENT) + "\n]"
    members = (f"{key(name)}: {_wrapped_literal(member)}," for name, member in value.items())
    return "{\n" + indented("\n".join(members), INDENT) + "\n}"


GENERATOR = Generator(
    info=Form.generator,
    language=Form.language,
    folders=("forms",),
    on_operation=lambda insert, operation, _: insert(Form, operation),
    peers=(tanstack_query.GENERATOR, zod.GENERATOR),
    operation_enrichment=FormLayout,
)
