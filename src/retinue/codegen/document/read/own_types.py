"""Checking the `types` setting against a document."""

import keyword
import re
from collections.abc import Iterator

from msgspec.structs import asdict, replace

from retinue.codegen.document.issues import DocumentError
from retinue.codegen.document.model.document import Document
from retinue.codegen.document.model.schemas import Number, Object, String
from retinue.codegen.document.model.settings import OwnType, OwnTypes
from retinue.codegen.document.read.sharing import all_schemas
from retinue.core.errors import suggest

_EXAMPLES = {
    "python": "shop.money.Money",
    "typescript": "../money.js#Money",
    "zod": "../money.js#MoneySchema",
    "valibot": "../money.js#MoneySchema",
    "kotlin": "com.example.Money",
}
_MODULE = re.compile(r"[\w@.~#$][\w@.~#$/:-]*")


def with_own_types(document: Document, types: OwnTypes) -> Document:
    """Return the document with the user's types. Raise `DocumentError` for one that cannot be used."""
    _check_spellings(types)
    schemas = all_schemas(model.schema for model in document.models.values())
    formats = {one.format for one in schemas if isinstance(one, String | Number) and one.format}
    for name in sorted(types.formats.keys() - formats):
        hint = suggest(name, formats)
        raise DocumentError("", f"`types.formats.{name}` is the format of no string or number. {hint:.200}")
    places = {model.item: model.at for model in reversed(document.models.values()) if not model.tag}
    places |= {model.item: model.at for model in document.components}
    for name in sorted(types.models.keys() - places.keys() - set(document.pruned_components)):
        raise DocumentError("", f"`types.models.{name}` names no model. {suggest(name, places):.200}")
    names = {places[name]: name for name in types.models if name in places}
    for one in schemas:
        if isinstance(one, Object) and one.base:
            for base in document.lineage(one)[:-1]:
                if base.at in names:
                    name = names[base.at]
                    raise DocumentError(
                        one.at, f"`types.models.{name}` replaces a model that this one extends."
                    )
    models = {at: types.models[name] for at, name in names.items()}
    return replace(document, own_formats=types.formats, own_models=models)


def _check_spellings(types: OwnTypes) -> None:
    modules: dict[str, str] = {}
    for setting, own in _entries(types):
        for language, text in asdict(own).items():
            if text and not _is_valid(language, text):
                raise DocumentError("", f"`{setting}.{language}` must be like `{_EXAMPLES[language]}`.")
            module, mark, name = text.rpartition("#")
            if mark and modules.setdefault(name, module) != module:
                problem = f"`{name}` comes from both {modules[name]} and {module}"
                raise DocumentError("", f"`{setting}.{language}`: {problem}. Export one by another name.")


def _entries(types: OwnTypes) -> Iterator[tuple[str, OwnType]]:
    for section, table in (("formats", types.formats), ("models", types.models)):
        yield from ((f"types.{section}.{name}", table[name]) for name in sorted(table))


def _is_valid(language: str, text: str) -> bool:
    if language in ("typescript", "valibot", "zod"):
        module, _, name = text.rpartition("#")
        return bool(_MODULE.fullmatch(module)) and name.replace("$", "_").isidentifier()
    words = text.split(".")
    has_keyword = language == "python" and any(map(keyword.iskeyword, words))
    return len(words) > 1 and all(map(str.isidentifier, words)) and not has_keyword
