"""The user's settings for generators and for single items, checked against what each generator accepts."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from retinue.codegen.document.checking import convert_setting
from retinue.codegen.document.issues import DocumentError
from retinue.codegen.document.model.document import Document
from retinue.codegen.document.model.items import Model, Operation
from retinue.codegen.document.model.names import Name, pascal
from retinue.codegen.engine.projection import AnySubject, Generator
from retinue.codegen.engine.settings import CLIENTS, GRAPHQL, EngineSettings
from retinue.core.errors import suggest


class Enrichments:
    """The validated options and enrichments of a generation.

    Creating one raises `DocumentError` for a setting that matches nothing, since ignoring it would give a
    wrong result.
    """

    def __init__(self, document: Document, settings: EngineSettings, generators: Sequence[Generator]) -> None:
        self._values: dict[tuple[str, str], dict[str, Any]] = {}
        self._document = document
        for section, named in (("enrichments", settings.enrichments), ("options", settings.options)):
            known = [generator.info.name for generator in generators]
            if section == "enrichments":
                known += [CLIENTS, GRAPHQL] if document.is_graphql else [CLIENTS]
            for name in sorted(named.keys() - known):
                problem = f"`{section}.{name}` names no generator that is in use."
                raise DocumentError("", f"{problem} {suggest(name, known)}")
        self.options = {
            one.info.name: _options(one, settings.options.get(one.info.name)) for one in generators
        }
        for generator in generators:
            if tables := settings.enrichments.get(generator.info.name):
                self._read(generator, tables)

    def get(self, generator: str, subject: AnySubject) -> Any:
        return self._values.get((generator, subject.at), {}).get(subject.variant) if self._values else None

    def variants(self, generator: str, item: Model | Operation) -> list[Model | Operation]:
        """Return the item, followed by a renamed copy for each of its variants."""
        names = self._values.get((generator, item.at))
        return [item, *(_variant(item, name) for name in names if name)] if names else [item]

    def _read(self, generator: Generator, tables: dict[str, dict[str, Any]]) -> None:
        document, name = self._document, generator.info.name
        items: dict[str, Model | Operation] = {
            key: one for one in document.operations for key in (one.item, one.route)
        }
        items |= {model.item: model for model in document.components}
        taken = {model.name.pascal.casefold() for model in document.models.values()}
        taken_by_operations = {one.name.pascal.casefold() for one in document.operations}
        for key, table in tables.items():
            setting = f"enrichments.{name}.{key}"
            if document.is_pruned(key):
                continue
            if key not in items:
                raise DocumentError(
                    "", f"`{setting}` names no model or operation. {suggest(key, items)[:200]}"
                )
            item, main = items[key], dict(table)
            variants = main.pop("variants", {})
            if not isinstance(variants, dict):
                raise DocumentError(item.at, f"`{setting}.variants` must be a table of tables.")
            values = self._values[name, item.at] = {"": _convert(generator, main, item, setting)}
            names = taken if isinstance(item, Model) else taken_by_operations
            for variant, value in variants.items():
                full = _variant(item, variant).name.pascal
                if full.casefold() in names:
                    raise DocumentError(
                        item.at, f"`{setting}.variants.{variant}` would be `{full}`, which is taken."
                    )
                names.add(full.casefold())
                values[variant] = _convert(generator, value, item, f"{setting}.variants.{variant}")


def _convert(generator: Generator, value: Any, item: Model | Operation, setting: str) -> Any:
    enrichment_type = (
        generator.model_enrichment if isinstance(item, Model) else generator.operation_enrichment
    )
    if enrichment_type is None:
        other = "models" if generator.model_enrichment else "operations"
        only = f" except for {other}" if generator.model_enrichment or generator.operation_enrichment else ""
        raise DocumentError(item.at, f"`{setting}`: this generator takes no enrichments{only}.")
    return convert_setting(value, enrichment_type, item.at, setting)


def _options(generator: Generator, given: dict[str, Any] | None) -> Any:
    setting = f"options.{generator.info.name}"
    if generator.options is None and given:
        raise DocumentError("", f"`{setting}`: this generator takes no options.")
    return convert_setting(given or {}, generator.options, "", setting) if generator.options else None


def _variant(item: Model | Operation, variant: str) -> Model | Operation:
    name = Name(item.name.pascal + pascal(variant))
    if isinstance(item, Model):
        return replace(item, name=name, variant=variant, home=name, cycle=None, tangled=False)
    return replace(item, name=name, member=Name(item.member.pascal + pascal(variant)), variant=variant)
