"""The `options` of a local model's `[models.NAME]` table."""

from typing import Annotated, Literal, TypeAlias

import msgspec
from msgspec import Meta, Struct

from retinue.core.errors import UsageError, suggest
from retinue.core.ports.models import ModelSettings
from retinue.models.local import limits

_Share: TypeAlias = Annotated[float, Meta(ge=0, le=1)]
_Penalty: TypeAlias = Annotated[float, Meta(ge=-2, le=2)]
_Count: TypeAlias = Annotated[int, Meta(ge=1, lt=2**31)]


class Sampling(Struct, frozen=True):
    temperature: Annotated[float, Meta(ge=0, le=2)] = 0.0
    top_p: _Share | None = None
    min_p: _Share | None = None
    top_k: _Count | None = None
    repetition_penalty: Annotated[float, Meta(gt=0, le=2)] | None = None
    frequency_penalty: _Penalty | None = None
    presence_penalty: _Penalty | None = None


class LocalModelOptions(Sampling, frozen=True):
    # On x86, Q6K reads a prompt as quickly as Q4K and six times as quickly as Q8_0.
    quantization: Literal["Q4K", "Q5K", "Q6K", "Q8_0", "none"] = "Q6K"
    seed: Annotated[int, Meta(ge=0)] | None = None
    result_characters: _Count = limits.RESULT_CHARACTERS
    all_arguments: bool = False
    # An answer can begin in many ways but a call in only one, so greedy sampling favours another call.
    call_penalty: Annotated[float, Meta(ge=0, le=20)] = 2.5

    @classmethod
    def of(cls, settings: ModelSettings) -> "LocalModelOptions":
        for name in settings.options:
            if name not in cls.__struct_fields__:
                message = f"{settings.model} has no option `{name}`."
                raise UsageError("bad_settings", message, suggest(name, cls.__struct_fields__))
        try:
            return msgspec.convert(settings.options, cls)
        except msgspec.ValidationError as error:
            message = f"An option of {settings.model} is wrong: {str(error).replace('`$.', '`')}."
            raise UsageError(
                "bad_settings", message, "docs/guides/local-model.md lists the options."
            ) from None

    def sampling(self) -> dict[str, float]:
        values = {name: getattr(self, name) for name in Sampling.__struct_fields__}
        return {name: value for name, value in values.items() if value is not None}
