"""Groups of operations, for the definitions that list them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import ClassVar

from msgspec import Struct

from retinue.codegen.document.model.items import Operation
from retinue.codegen.document.model.names import Name, pascal


class Tag(Struct, frozen=True):
    """The operations of one group, in the document's order."""

    name: Name
    operations: tuple[Operation, ...]

    at: ClassVar[str] = ""
    variant: ClassVar[str] = ""

    @property
    def item(self) -> str:
        """The tag that the group is named after, or else its name."""
        named = (tag for tag in self.operations[0].tags if pascal(tag) == self.name.pascal)
        return next(named, self.name.snake)


class Api(Struct, frozen=True):
    """All the operations that one generator served."""

    tags: tuple[Tag, ...]

    name: ClassVar[Name] = Name("Api")
    at: ClassVar[str] = ""
    item: ClassVar[str] = "(all operations)"
    variant: ClassVar[str] = ""

    @classmethod
    def of(cls, operations: Iterable[Operation]) -> "Api":
        groups = defaultdict(list)
        for operation in operations:
            groups[operation.tag].append(operation)
        return cls(tuple(Tag(name, tuple(groups[name])) for name in sorted(groups)))

    @property
    def operations(self) -> list[Operation]:
        return [operation for tag in self.tags for operation in tag.operations]
