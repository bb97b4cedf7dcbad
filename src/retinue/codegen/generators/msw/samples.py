"""Finds one sample for each model.

A sample contains the same Python objects as the samples of the models that it refers to, so that the
generated functions can call each other.
"""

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
    SearchLimitError,
    String,
    Union,
    item_schema,
)
from retinue.codegen.generators.msw.limits import ARRAY_ITEMS, SAMPLE_VALUES
from retinue.codegen.generators.msw.search import SearchContext, ValueSearch


class InvalidValue(NamedTuple):
    """A placeholder for a schema for which no valid value was found."""

    value: Any


class Sample(NamedTuple):
    value: Any
    failures: tuple[str, ...] = ()
    """The locations of the schemas for which no valid value was found."""


class SampleStore:
    """The samples of a document's models, each computed once."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._samples: dict[Model, Sample] = {}
        self._owners: dict[int, tuple[Model, int]] = {}
        # Sampling dependencies first keeps a long chain of references from overflowing the stack.
        tangled = [model for model in document.models.values() if model.tangled]
        for model in sorted(tangled, key=lambda model: model.rank):
            self.of(model)

    def of(self, model: Model) -> Sample:
        if model not in self._samples:
            failures: list[str] = []
            value = self._best_value(model, model.schema, model.name.pascal, failures)
            if isinstance(value, dict | list):
                self._owners.setdefault(id(value), (model, self.size(value)))
            self._samples[model] = Sample(value, tuple(dict.fromkeys(failures)))
        return self._samples[model]

    def owner(self, value: Any) -> Model | None:
        """Return the model whose sample is this object or array, compared by identity."""
        return self._owners[id(value)][0] if id(value) in self._owners else None

    def valid_sample(self, model: Model) -> list[Any]:
        sample = self.of(model)
        return [] if sample.failures else [sample.value]

    def size(self, value: Any) -> int:
        """Count the values in `value`, including nested ones."""
        if not isinstance(value, dict | list):
            return 1
        if id(value) in self._owners:
            return self._owners[id(value)][1]
        return 1 + sum(map(self.size, value.values() if isinstance(value, dict) else value))

    def _best_value(self, model: Model, schema: Schema, name: str, failures: list[str]) -> Any:
        """Return a valid value, or else one that is valid apart from the locations it adds to `failures`."""
        for minimal in (False, True):
            with suppress(SearchLimitError, RecursionError):
                search = ValueSearch(self._document, self, model.cycle)
                value = search.first(schema, SearchContext(name, minimal))
                if value is not UNSET and self.size(value) <= SAMPLE_VALUES:
                    return value
        before = len(failures)
        value = self._fallback(model, schema, name, failures)
        if len(failures) > before and self.size(value) <= SAMPLE_VALUES:
            return value
        failures.append(schema.at)
        return InvalidValue(value if self.size(value) <= SAMPLE_VALUES else None)

    def _fallback(self, model: Model, schema: Schema, name: str, failures: list[str]) -> Any:
        """Build a value of the right shape from its parts, after the search for a valid one has failed."""
        match schema:
            case Ref() if not (model.cycle and self._document.models[schema.target].cycle == model.cycle):
                sample = self.of(self._document.models[schema.target])
                failures += sample.failures
                return sample.value
            case Object() if not (schema.base and model.cycle) or schema is model.schema:
                required = self._document.required(schema)
                parts = [pair for pair in self._document.properties(schema).items() if pair[0] in required]
                return {key: self._best_value(model, part, key, failures) for key, part in parts}
            case Array() if schema.min_items <= ARRAY_ITEMS:
                item_schemas = [item_schema(schema, index) for index in range(schema.min_items)]
                found = {
                    part: self._best_value(model, part, name, failures)
                    for part in dict.fromkeys(item_schemas)
                }
                return [found[part] for part in item_schemas]
            case Union() if schema.members:
                return self._best_value(model, schema.members[0], name, failures)
            case Checked():
                return self._best_value(model, schema.schema, name, failures)
            case String():
                return name
            case Number():
                return 0
        return None


@lru_cache(maxsize=1)
def samples_of(document: Document) -> SampleStore:
    return SampleStore(document)
