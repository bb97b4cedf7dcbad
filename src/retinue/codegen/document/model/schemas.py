"""Schemas, with the meaning of JSON Schema 2020-12 and with every `allOf` merged away.

Each kind is a class of its own, and all begin with the same three fields:

    at        its location in the user's files
    nullable  whether null is accepted too, whatever the rest says
    notes     what does not affect validation
"""

from typing import Any, Literal, TypeAlias

from msgspec import UNSET, Struct

from retinue.codegen.document.patterns import Pattern


class Notes(Struct, frozen=True, gc=False):
    """A schema's annotations, which do not affect validation."""

    description: str = ""
    title: str = ""
    deprecated: bool = False
    read_only: bool = False
    write_only: bool = False
    default: Any = UNSET


class Ref(Struct, frozen=True, eq=False, gc=False):
    at: str
    nullable: bool
    notes: Notes | None
    target: str
    """A key of `Document.models`."""


class Anything(Struct, frozen=True, eq=False, gc=False):
    at: str
    nullable: bool = False
    notes: Notes | None = None


class Nothing(Struct, frozen=True, eq=False, gc=False):
    """A schema that no value matches. If it is nullable, it is the type `null`."""

    at: str
    nullable: bool = False
    notes: Notes | None = None


class Boolean(Struct, frozen=True, eq=False, gc=False):
    at: str
    nullable: bool = False
    notes: Notes | None = None


class String(Struct, frozen=True, eq=False, gc=False):
    at: str
    nullable: bool = False
    notes: Notes | None = None
    format: str | None = None
    min_length: int = 0
    max_length: int | None = None
    patterns: tuple[Pattern, ...] = ()


class File(Struct, frozen=True, eq=False, gc=False):
    """A file. It occurs only in a multipart body."""

    at: str
    nullable: bool = False
    notes: Notes | None = None


class Number(Struct, frozen=True, eq=False, gc=False):
    at: str
    nullable: bool = False
    notes: Notes | None = None
    format: str | None = None
    integer: bool = False
    minimum: float | None = None
    maximum: float | None = None
    exclusive_minimum: float | None = None
    exclusive_maximum: float | None = None
    multiples: tuple[float, ...] = ()


class Enum(Struct, frozen=True, eq=False, gc=False):
    at: str
    nullable: bool
    notes: Notes | None
    values: tuple[Any, ...]
    """Distinct JSON values other than null. A whole number is an `int`."""


class Contains(Struct, frozen=True, eq=False):
    schema: "Schema"
    least: int
    most: int | None


class Array(Struct, frozen=True, eq=False):
    at: str
    nullable: bool
    notes: Notes | None
    items: "Schema"
    """The schema of the items after `prefix`."""
    prefix: tuple["Schema", ...] = ()
    min_items: int = 0
    max_items: int | None = None
    unique: bool = False
    contains: tuple[Contains, ...] = ()
    has_gaps: bool = False
    """Whether a caller may leave an item undefined, which is sent as null."""


class Object(Struct, frozen=True, eq=False):
    at: str
    nullable: bool
    notes: Notes | None
    properties: dict[str, "Schema"]
    """The properties that the object adds to its base, or narrows."""
    required: frozenset[str] = frozenset()
    additional: "Schema | None" = None
    """The schema of names that match no property and no pattern, or None if the document gives none."""
    base: Ref | None = None
    """A plain object that this one extends. Both are open, or else both refuse what neither lists."""
    patterns: tuple[tuple[Pattern, "Schema"], ...] = ()
    names: "Schema | None" = None
    min_properties: int = 0
    max_properties: int | None = None
    hidden: frozenset[str] = frozenset()
    """The `readOnly` properties that this view of a request lacks, or the `writeOnly` ones of a response."""

    @property
    def constrained(self) -> bool:
        """Whether it has keywords that few libraries can express."""
        return bool(self.patterns or self.names or self.min_properties or self.max_properties is not None)


class Selector(Struct, frozen=True):
    """The values of a discriminator that select one member of a union."""

    values: tuple[str, ...]
    is_default: bool = False
    """Whether an object with any other value, or with none, selects it too."""


class Selection(Struct, frozen=True):
    """A discriminator's property, with a selector for each member. An object must fit the one it selects."""

    name: str
    selectors: tuple[Selector, ...]

    def index(self, value: object) -> int | None:
        """Return the position of the member that a value selects, if it selects one."""
        if not isinstance(value, dict):
            return None
        tag = value.get(self.name)
        named = (index for index, one in enumerate(self.selectors) if tag in one.values)
        return next(named, self.default)

    @property
    def default(self) -> int | None:
        return next((index for index, one in enumerate(self.selectors) if one.is_default), None)


class Union(Struct, frozen=True, eq=False):
    at: str
    nullable: bool
    notes: Notes | None
    members: tuple["Schema", ...]
    exclusive: bool = False
    """Whether a value could match several members, and must match only one."""
    tag: str | None = None
    """A required property whose strings tell the members, all objects, apart."""
    selection: Selection | None = None
    """What tells the members apart if they have no such tags. `exclusive` is then for other values only."""

    @property
    def is_checked(self) -> bool:
        """Whether it is not enough for a value to match some member."""
        return self.exclusive or self.selection is not None


class Has(Struct, frozen=True, eq=False):
    """A test that a value has these properties, or is not an object. It occurs only in a `Condition`."""

    names: tuple[str, ...]


class Condition(Struct, frozen=True, eq=False):
    """A logical keyword that a value must satisfy, with its operands."""

    keyword: Literal["allOf", "anyOf", "oneOf", "not", "if"]
    operands: tuple["Schema | Has", ...]
    """The keyword's subschemas. For `if` they are the test, `then` and `else`."""


class Checked(Struct, frozen=True, eq=False):
    """A schema with conditions that do not change its type."""

    at: str
    nullable: bool
    notes: Notes | None
    schema: "Schema"
    conditions: tuple[Condition, ...]


Schema: TypeAlias = (
    Ref | Anything | Nothing | Boolean | String | File | Number | Enum | Array | Object | Union | Checked
)
CONTAINERS = frozenset({Object, Array, Union, Checked})
"""The kinds of schema that hold other schemas."""


def all_of(
    at: str, first: Schema, *others: Schema, nullable: bool = False, notes: Notes | None = None
) -> Checked:
    """Return an unmerged intersection. It stays in this form if it cannot be merged."""
    return Checked(at, nullable, notes, first, (Condition("allOf", others),))


def is_plain(schema: Schema) -> bool:
    """Return whether the schema is a scalar for which no generator needs a name or a warning."""
    return type(schema) in (Boolean, Number, Enum) or (type(schema) is String and not schema.patterns)


class PlainProperties(dict[str, Schema]):
    """Properties that are all plain, and that several objects may share."""


def base_of(schema: Schema) -> str | None:
    """Return the key of the model that an object schema extends, if there is one."""
    while isinstance(schema, Checked):
        schema = schema.schema
    return schema.base.target if isinstance(schema, Object) and schema.base else None
