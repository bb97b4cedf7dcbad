"""The user's GraphQL operations that a change breaks, as a report shows them."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from retinue.codegen.document.issues import Issue
from retinue.codegen.evolution.changes import BrokenOperation, Cause
from retinue.codegen.evolution.findings import Difference
from retinue.codegen.evolution.shapes import ApiShape
from retinue.services.sync import limits
from retinue.services.sync.reporting.changes import shortened
from retinue.services.sync.reporting.layout import Item, Quoted, Section, quoted


def find_broken(
    old: ApiShape, found: Sequence[Difference], files: Mapping[str, bytes]
) -> tuple[list[BrokenOperation], list[Issue]]:
    """Return the broken operations in the files, and the errors for which some were not looked at."""
    from retinue.codegen.document.graphql.definitions import read_definitions
    from retinue.codegen.evolution.documents import broken_operations

    issues: list[Issue] = []
    definitions = read_definitions(files, None, issues)
    return broken_operations(old, found, definitions), [one for one in issues if one.level == "error"]


def bounded_operation(operation: BrokenOperation) -> BrokenOperation:
    causes = operation.causes[: limits.REPORTED_CAUSES]
    return replace(
        operation,
        path=shortened(operation.path),
        name=shortened(operation.name),
        causes=tuple(Cause(shortened(one.path), one.line, shortened(one.change)) for one in causes),
        more_causes=len(operation.causes) - len(causes),
    )


def broken_section(operations: Sequence[BrokenOperation], left_out: int = 0) -> Section:
    return Section(("Your operations that it breaks",), list(map(_item, operations)), left_out)


def _item(operation: BrokenOperation) -> Item:
    causes = (f"{one.change} ({one.path}:{one.line})" for one in operation.causes)
    more = f" and {operation.more_causes:,} more" if operation.more_causes else ""
    place = Quoted(f"{operation.path}:{operation.line}")
    return Item((place, ": ", Quoted(operation.name)), (*quoted(causes, "; "), more))
