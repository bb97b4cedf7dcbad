"""One sample for each model. It holds the very samples of those that it refers to, so code can share them."""

from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec import UNSET

from retinue.codegen.authoring import (
    Array,
    Checked,
    Document,
    Model,
    Number,
    Object,
    Ref,
    Schema,
    String,
    Union,
)
from retinue.codegen.generators.msw.judging import item_schema
from retinue.codegen.generators.msw.limits import ARRAY_ITEMS, SAMPLE_VALUES
from retinue.codegen.generators.msw.matching import TooHard
from retinue.codegen.generators.msw.search import Place, Search


class Misfit(NamedTuple):
    """Stands where no value was found."""

    value: Any


class Sample(NamedTuple):
    value: Any
    misfits: tuple[str, ...] = ()
    """The places of the schemas for which no value was found."""


class Samples:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._samples: dict[Model, Sample] = {}
        self._owners: dict[int, tuple[Model, int]] = {}
        # In this order no long chain of references recurses.
        for model in sorted(
            (one for one in document.models.values() if one.tangled), key=lambda one: one.rank
        ):
            self.of(model)

    def of(self, model: Model) -> Sample:
        if model not in self._samples:
            misfits: list[str] = []
            value = self._nearest(model, model.schema, model.name.pascal, misfits)
            if isinstance(value, dict | list):
                self._owners.setdefault(id(value), (model, self.size(value)))
            self._samples[model] = Sample(value, tuple(dict.fromkeys(misfits)))
        return self._samples[model]

    def owner(self, value: Any) -> Model | None:
        """The model whose sample this very object or array is."""
        return self._owners[id(value)][0] if id(value) in self._owners else None

    def fitting(self, model: Model) -> list[Any]:
        sample = self.of(model)
        return [] if sample.misfits else [sample.value]

    def size(self, value: Any) -> int:
        if not isinstance(value, dict | list):
            return 1
        if id(value) in self._owners:
            return self._owners[id(value)][1]
        return 1 + sum(map(self.size, value.values() if isinstance(value, dict) else value))

    def _nearest(self, model: Model, schema: Schema, name: str, misfits: list[str]) -> Any:
        """A value that fits, or else one that does apart from the `misfits`."""
        for lean in (False, True):
            with suppress(TooHard, RecursionError):
                value = Search(self._document, self, model.cycle).first(schema, Place(name, lean))
                if value is not UNSET and self.size(value) <= SAMPLE_VALUES:
                    return value
        before = len(misfits)
        value = self._stand_in(model, schema, name, misfits)
        if len(misfits) > before and self.size(value) <= SAMPLE_VALUES:
            return value
        misfits.append(schema.at)
        return Misfit(value if self.size(value) <= SAMPLE_VALUES else None)

    def _stand_in(self, model: Model, schema: Schema, name: str, misfits: list[str]) -> Any:
        match schema:
            case Ref() if not (model.cycle and self._document.models[schema.target].cycle == model.cycle):
                sample = self.of(self._document.models[schema.target])
                misfits += sample.misfits
                return sample.value
            case Object() if not (schema.base and model.cycle) or schema is model.schema:
                required = self._document.required(schema)
                parts = [pair for pair in self._document.properties(schema).items() if pair[0] in required]
                return {key: self._nearest(model, part, key, misfits) for key, part in parts}
            case Array() if schema.min_items <= ARRAY_ITEMS:
                parts_in_turn = [item_schema(schema, index) for index in range(schema.min_items)]
                found = {
                    part: self._nearest(model, part, name, misfits) for part in dict.fromkeys(parts_in_turn)
                }
                return [found[part] for part in parts_in_turn]
            case Union() if schema.members:
                return self._nearest(model, schema.members[0], name, misfits)
            case Checked():
                return self._nearest(model, schema.schema, name, misfits)
        return name if isinstance(schema, String) else 0 if isinstance(schema, Number) else None


@lru_cache(maxsize=1)
def samples_of(document: Document) -> Samples:
    return Samples(document)
