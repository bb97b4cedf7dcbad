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
from retinue.codegen.generators.react_form.fields import Fields, Layout, in_words
from retinue.codegen.lang.typescript import INDENT, OperationProjection, comment, file_stem, key, literal

__all__ = ["GENERATOR", "Form"]

_RUNTIME = {
    f"forms/{name}": template(__file__, name)
    for name in ("form.tsx", "controls.tsx", "fields.ts", "validation.ts", "form.css")
}
_WIDTH = 100


class Form(OperationProjection):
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
        layout: Layout = self.enrichment or Layout()
        fields = Fields(self.document, layout)
        model = next((one.model for one in self.document.wire(subject).bodies), None)
        if not model or not fields.is_object(model.schema):
            raise NotSupported("It has no object for a body.")
        for path, source in _RUNTIME.items():
            self.publish(path, source)
        self.register("forms/form.tsx", "defineForm")
        title = subject.summary.strip().rstrip(".") or in_words(subject.name.pascal)
        settings = [
            f"title: {literal(title)},",
            f"submitLabel: {literal(layout.submit_label or 'Submit')},",
            f"useSubmit: {self.embed(tanstack_query.MutationHook, subject)},",
            f"schema: {self.insert(zod.ZodSchema, model)},",
            f"body: {_laid_out(fields.of_body(model.schema))},",
        ]
        body = indented("\n".join(settings), INDENT)
        doc = comment(Notes(subject.summary, deprecated=subject.deprecated))
        return f"{doc}export const {self.identifier(subject)} = /* @__PURE__ */ defineForm({{\n{body}\n}});"


def _laid_out(value: Any) -> Snippet:
    line = literal(value)
    if len(line) <= _WIDTH or not isinstance(value, dict | list):
        return line
    if isinstance(value, list):
        return "[\n" + indented("\n".join(f"{_laid_out(item)}," for item in value), INDENT) + "\n]"
    members = (f"{key(name)}: {_laid_out(member)}," for name, member in value.items())
    return "{\n" + indented("\n".join(members), INDENT) + "\n}"


GENERATOR = Generator(
    info=Form.generator,
    language=Form.language,
    folders=("forms",),
    on_operation=lambda insert, operation, _: insert(Form, operation),
    peers=(tanstack_query.GENERATOR, zod.GENERATOR),
    operation_enrichment=Layout,
)
