"""A react-hook-form component for each operation whose body is an object."""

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
from retinue.codegen.generators.react_form.fields import FieldBuilder, FormLayout
from retinue.codegen.generators.react_ui import UiOptions, humanize, publish_ui, wrapped_literal
from retinue.codegen.generators.typescript_wire import validator_of
from retinue.codegen.lang.typescript import INDENT, OperationProjection, comment, file_stem, literal

__all__ = ["GENERATOR", "Form"]

_RUNTIME = {
    f"forms/{name}": template(__file__, name)
    for name in ("form.tsx", "controls.tsx", "fields.ts", "validation.ts", "form.css")
}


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
        publish_ui(self, "forms", ("button", "checkbox", "input", "label", "native-select", "textarea"))
        self.register("forms/form.tsx", "defineForm")
        title = subject.summary.strip().rstrip(".") or humanize(subject.name.pascal)
        settings = [
            f"title: {literal(title)},",
            f"submitLabel: {literal(layout.submit_label or 'Submit')},",
            f"useSubmit: {self.embed(tanstack_query.MutationHook, subject)},",
            f"schema: {validator_of(self, model)},",
            f"body: {wrapped_literal(builder.of_body(model.schema))},",
        ]
        body = indented("\n".join(settings), INDENT)
        doc = comment(Notes(subject.summary, deprecated=subject.deprecated))
        return f"{doc}export const {self.identifier(subject)} = /* @__PURE__ */ defineForm({{\n{body}\n}});"


GENERATOR = Generator(
    info=Form.generator,
    language=Form.language,
    folders=("forms",),
    on_operation=lambda insert, operation, _: insert(Form, operation),
    peers=(tanstack_query.GENERATOR, zod.GENERATOR),
    options=UiOptions,
    operation_enrichment=FormLayout,
)
