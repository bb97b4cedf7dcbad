"""Masks for the types that lack a `readOnly` or `writeOnly` property. A value that has it still compiles."""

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
    """For the payload's literal. Empty where its model hides nothing."""
    if not (payload.model and (owner := masks_of(projection.document).owner(payload.model))):
        return []
    projection.register(_MASKS, "* as $masks")  # no operation's name has a `$`
    return [f"mask: $masks.{projection.require(MaskFunction, owner)}"]


class MaskFunction(ModelProjection):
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
        table = record([f"{key(name)}: {self._code(one)}" for name, one in mask.named])
        first = {"record": [literal(list(mask.names)), table], "by_tag": [*map(quoted, mask.names), table]}
        arguments = [*first.get(mask.kind, ()), *map(self._code, mask.parts)]
        return listed(f"masking.{mask.kind.replace('_t', 'T')}(", arguments, ")", INDENT)
