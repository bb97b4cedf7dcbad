"""The public API for generators.

Apart from this module, a generator may import only the names in the `__all__` of a language or of another
generator.
"""

from retinue.codegen.document import patterns as tokens
from retinue.codegen.document.limits import PATTERN_STEPS
from retinue.codegen.document.matching import SearchLimitError, matches_character
from retinue.codegen.document.model.access import Requirement, Scheme, Server, Variable
from retinue.codegen.document.model.calls import Call, StreamSwitch
from retinue.codegen.document.model.document import Document
from retinue.codegen.document.model.extras import extra_fields
from retinue.codegen.document.model.fields import fields_of, find_field, find_input
from retinue.codegen.document.model.groups import Api, Tag
from retinue.codegen.document.model.inline import is_record
from retinue.codegen.document.model.items import Framing, Header, Model, Operation
from retinue.codegen.document.model.judging import SchemaValidator, item_schema, member_schemas
from retinue.codegen.document.model.masks import Mask, masks_of
from retinue.codegen.document.model.names import Name, Namespace, fingerprint, pascal, snake, style_of
from retinue.codegen.document.model.paging import ItemList, Paging
from retinue.codegen.document.model.schemas import (
    Anything,
    Array,
    Boolean,
    Checked,
    Enum,
    File,
    Has,
    Notes,
    Nothing,
    Number,
    Object,
    Ref,
    Schema,
    Selection,
    String,
    Union,
)
from retinue.codegen.document.model.shapes import Shape, shape_of
from retinue.codegen.document.model.values import identity
from retinue.codegen.document.model.wire import Payload, Reply, Slot, Wire
from retinue.codegen.document.patterns import Pattern
from retinue.codegen.engine.manifest import GeneratorInfo, Library
from retinue.codegen.engine.projection import (
    ClientGuide,
    Generator,
    Imports,
    Insert,
    Language,
    Member,
    NotSupported,
    Projection,
    Snippet,
)
from retinue.codegen.engine.reshaping import Reshaping, reshaped
from retinue.codegen.lang.text import (
    BANNER,
    LINE_CHARACTERS,
    indented,
    listed,
    prose,
    quoted,
    template,
    unique,
)
from retinue.core.errors import suggest

__all__ = [
    "BANNER",
    "LINE_CHARACTERS",
    "PATTERN_STEPS",
    "Anything",
    "Api",
    "Array",
    "Boolean",
    "Call",
    "Checked",
    "ClientGuide",
    "Document",
    "Enum",
    "File",
    "Framing",
    "Generator",
    "GeneratorInfo",
    "Has",
    "Header",
    "Imports",
    "Insert",
    "ItemList",
    "Language",
    "Library",
    "Mask",
    "Member",
    "Model",
    "Name",
    "Namespace",
    "NotSupported",
    "Notes",
    "Nothing",
    "Number",
    "Object",
    "Operation",
    "Paging",
    "Pattern",
    "Payload",
    "Projection",
    "Ref",
    "Reply",
    "Requirement",
    "Reshaping",
    "Schema",
    "SchemaValidator",
    "Scheme",
    "SearchLimitError",
    "Selection",
    "Server",
    "Shape",
    "Slot",
    "Snippet",
    "StreamSwitch",
    "String",
    "Tag",
    "Union",
    "Variable",
    "Wire",
    "extra_fields",
    "fields_of",
    "find_field",
    "find_input",
    "fingerprint",
    "identity",
    "indented",
    "is_record",
    "item_schema",
    "listed",
    "masks_of",
    "matches_character",
    "member_schemas",
    "pascal",
    "prose",
    "quoted",
    "reshaped",
    "shape_of",
    "snake",
    "style_of",
    "suggest",
    "template",
    "tokens",
    "unique",
]
