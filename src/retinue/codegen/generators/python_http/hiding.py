"""Masks that remove `readOnly` or `writeOnly` properties at run time.

The models omit these properties, and would otherwise keep them as unknown ones.
"""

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
    """Return the name of a model's mask function, or an empty string if the model hides nothing."""
    if not (owner := masks_of(projection.document).owner(model)):
        return ""
    projection.register("_masks.py", "*")
    return f"_masks.{projection.require(MaskFunction, owner)}"


class MaskFunction(ModelProjection):
    """A function that removes a model's hidden properties from a value."""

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
        entries = [f"{quoted(name)}: {self._code(inner)}" for name, inner in mask.named]
        table = listed("{", entries, "}", INDENT)
        leading = {"record": [literal(list(mask.names)), table], "by_tag": [*map(quoted, mask.names), table]}
        arguments = [*leading.get(mask.kind, ()), *map(self._code, mask.parts)]
        return listed(f"{runtime(self, 'masks', mask.kind)}(", arguments, ")", INDENT)
