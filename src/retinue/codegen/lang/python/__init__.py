"""Python: files, imports, identifiers, literals and docstrings. `patterns` has its regular expressions."""

from retinue.codegen.document.model.items import Model, Operation
from retinue.codegen.engine.projection import Projection
from retinue.codegen.lang.python.files import Python, import_own
from retinue.codegen.lang.python.syntax import (
    INDENT,
    class_name,
    docstring,
    literal,
    module_name,
    raw_literal,
    union,
)

__all__ = [
    "INDENT",
    "LANGUAGE",
    "ModelProjection",
    "OperationProjection",
    "class_name",
    "docstring",
    "import_own",
    "literal",
    "module_name",
    "raw_literal",
    "union",
]

LANGUAGE = Python()


class ModelProjection(Projection[Model]):
    """The base class of a Python definition for a model."""

    language = LANGUAGE


class OperationProjection(Projection[Operation]):
    """The base class of a Python definition for an operation."""

    language = LANGUAGE
