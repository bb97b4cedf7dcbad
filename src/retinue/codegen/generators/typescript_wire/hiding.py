"""Masks that remove `readOnly` or `writeOnly` properties at run time.

The types omit these properties, but a value that has them still compiles.
"""

from typing import Any

from retinue.codegen.authoring import (
    BANNER,
    GeneratorInfo,
    Mask,
    Model,
    Payload,
    Projection,
    Snippet,
    indented,
    listed,
    masks_of,
    quoted,
    template,
)
from retinue.codegen.generators.typescript_wire.signatures import record
from retinue.codegen.lang.typescript import INDENT, ModelProjection, key, literal

_MASKS = "masks/models.ts"
_SOURCE = f"// {BANNER}\n\n{template(__file__, 'masking.ts')}"


def mask_member(projection: Projection[Any], payload: Payload) -> list[Snippet]:
    """Return the `mask` member of a payload's literal, or an empty list if its model hides nothing."""
    function = mask_function(projection, payload)
    return [f"mask: {function}"] if function else []


def mask_function(projection: Projection[Any], payload: Payload) -> Snippet:
    """Return the function that masks a payload, or an empty string if its model hides nothing."""
    if not (payload.model and (owner := masks_of(projection.document).owner(payload.model))):
        return ""
    projection.register(_MASKS, "* as $masks")  # no operation's name has a `$`
    return f"$masks.{projection.require(MaskFunction, owner)}"


class MaskFunction(ModelProjection):
    """A function that removes a model's hidden properties from a value."""

    generator = GeneratorInfo("typescript-wire")

    @staticmethod
    def identifier(subject: Model) -> str:
        return f"as{subject.name.pascal}"

    @staticmethod
    def export_path(subject: Model) -> str:
        return _MASKS

    def render(self, subject: Model) -> Snippet:
        self.register("masks/masking.ts", "* as masking", source=_SOURCE)
        body = indented(f"return {self._code(masks_of(self.document).of(subject.schema))}(value);", INDENT)
        return f"export function {self.identifier(subject)}(value: unknown): unknown {{\n{body}\n}}"

    def _code(self, mask: Mask | Model | None) -> Snippet:
        if not isinstance(mask, Mask):
            return self.insert(MaskFunction, mask) if mask else "masking.keep"
        table = record([f"{key(name)}: {self._code(inner)}" for name, inner in mask.named])
        leading = {"record": [literal(list(mask.names)), table], "by_tag": [*map(quoted, mask.names), table]}
        arguments = [*leading.get(mask.kind, ()), *map(self._code, mask.parts)]
        return listed(f"masking.{mask.kind.replace('_t', 'T')}(", arguments, ")", INDENT)
