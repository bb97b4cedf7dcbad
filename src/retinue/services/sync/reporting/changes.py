"""How one change of an API appears in a report."""

from msgspec.structs import replace

from retinue.codegen.evolution.changes import Change
from retinue.services.sync import limits
from retinue.services.sync.reporting.layout import Item, Quoted, quoted


def change_item(change: Change) -> Item:
    words = {"code": "code that uses it"}
    breaks = (
        f" (breaks {' and '.join(words.get(one, one) for one in change.breaks)})" if change.breaks else ""
    )
    under: tuple[str, ...] = ("at ", Quoted(change.location))
    if change.operations and change.operations != (change.subject.partition(" ")[0],):
        more = f" and {change.more_operations:,} more" if change.more_operations else ""
        under += (", in ", *quoted(change.operations), more)
    return Item((Quoted(change.sentence), breaks), under)


def bounded_change(change: Change) -> Change:
    return replace(
        change,
        subject=shortened(change.subject),
        detail=shortened(change.detail),
        location=shortened(change.location),
        operations=tuple(map(shortened, change.operations[: limits.REPORTED_OPERATIONS])),
        more_operations=len(change.operations[limits.REPORTED_OPERATIONS :]),
    )


def shortened(text: str) -> str:
    """Shorten text for the report, and replace invalid Unicode, which a path may contain."""
    text = text.encode(errors="replace").decode()
    return text if len(text) <= limits.REPORTED_CHARACTERS else text[: limits.REPORTED_CHARACTERS] + "..."
