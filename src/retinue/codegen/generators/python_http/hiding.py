"""Masks for the models that lack a `readOnly` or `writeOnly` property, and would keep it as unknown."""

from typing import Any

from retinue.codegen.authoring import (
    GeneratorInfo,
    Mask,
    Model,
    Projection,
    Snippet,
    indented,
    listed,
    masks_of,
    quoted,
)
from retinue.codegen.generators.python_http.publishing import runtime
from retinue.codegen.lang.python import INDENT, ModelProjection, literal


def mask_of(projection: Projection[Any], model: Model) -> Snippet:
    """Empty where the model hides nothing."""
    if not (owner := masks_of(projection.document).owner(model)):
        return ""
    projection.register("_masks.py", "*")
    return f"_masks.{projection.require(MaskFunction, owner)}"


class MaskFunction(ModelProjection):
    generator = GeneratorInfo("python-http")

    @staticmethod
    def identifier(subject: Model) -> str:
        return f"as_{subject.name.snake}"

    @staticmethod
    def export_path(subject: Model) -> str:
        return "_masks.py"

    def render(self, subject: Model) -> Snippet:
        body = indented(f"return {self._code(masks_of(self.document).of(subject.schema))}(value)", INDENT)
        return f"def {self.identifier(subject)}(value: object) -> object:\n{body}"

    def _code(self, mask: Mask | Model | None) -> Snippet:
        if not isinstance(mask, Mask):
            return self.insert(MaskFunction, mask) if mask else runtime(self, "masks", "keep")
        table = listed("{", [f"{quoted(name)}: {self._code(one)}" for name, one in mask.named], "}", INDENT)
        first = {"record": [literal(list(mask.names)), table], "by_tag": [*map(quoted, mask.names), table]}
        arguments = [*first.get(mask.kind, ()), *map(self._code, mask.parts)]
        return listed(f"{runtime(self, 'masks', mask.kind)}(", arguments, ")", INDENT)
