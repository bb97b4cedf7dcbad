"""TypeScript: files, imports, keys, literals and comments. `patterns` has its regular expressions."""

from retinue.codegen.document.model.items import Model, Operation
from retinue.codegen.engine.projection import Projection
from retinue.codegen.lang.typescript.files import TypeScript, file_stem, import_own, module_of
from retinue.codegen.lang.typescript.syntax import INDENT, comment, key, literal

__all__ = [
    "INDENT",
    "LANGUAGE",
    "ModelProjection",
    "OperationProjection",
    "comment",
    "file_stem",
    "import_own",
    "key",
    "literal",
    "module_of",
]

LANGUAGE = TypeScript()


class ModelProjection(Projection[Model]):
    """The base class of a TypeScript definition for a model."""

    language = LANGUAGE


class OperationProjection(Projection[Operation]):
    """The base class of a TypeScript definition for an operation."""

    language = LANGUAGE
