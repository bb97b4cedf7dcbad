"""Paging through a result that was too large to show at once."""

from itertools import pairwise
from typing import Any

from retinue.core.permissions.effects import Effect
from retinue.core.ports.tools import Action, Output, ToolContext, ToolError
from retinue.tools import limits
from retinue.tools.definition import built_in, integer, string

_PAGE = limits.PAGE_BYTES - limits.ARTIFACT_TAIL_BYTES


def page(artifact_id: str, content: bytes, number: int) -> str:
    """Return one page, counted from 1. The first also shows the end, where commands print their summary."""
    content = content.decode(errors="replace").encode()
    spans = list(pairwise(_boundaries(content)))
    if not 1 <= number <= len(spans):
        raise ToolError("no_such_page", f"Artifact {artifact_id} has pages 1 to {len(spans)}.")
    start, end = spans[number - 1]
    text = content[start:end].decode()
    if number == 1 and len(spans) > 1:
        text += f"\n[... The last lines:]\n{_last_lines(content[end:])}"
    following = number + 1 if number < len(spans) else 1
    call = f'read_artifact {{"id": "{artifact_id}", "page": {following}}}'
    return f"{text}\n[Page {number} of {len(spans)}. For another, call {call}.]"


def _boundaries(content: bytes) -> list[int]:
    cuts = [0]
    while (end := cuts[-1] + _PAGE) < len(content):
        end = content.rfind(b"\n", end - _PAGE // 2, end) + 1 or end
        while content[end] & 0xC0 == 0x80:  # inside a character
            end -= 1
        cuts.append(end)
    return [*cuts, len(content)]


def _last_lines(rest: bytes) -> str:
    tail = rest[-limits.ARTIFACT_TAIL_BYTES :]
    if len(tail) < len(rest):
        tail = tail[tail.find(b"\n", 0, len(tail) // 2) + 1 :]
    return tail.decode(errors="ignore")


@built_in(
    "read_artifact",
    "Read another page of a result that was too large to show at once.",
    required=("id", "page"),
    id=string("The id that the result gave."),
    page=integer("The page, from 1.", minimum=1),
)
def read_artifact(arguments: dict[str, Any], context: ToolContext) -> Action:
    artifact_id, number = arguments["id"], int(arguments["page"])

    async def perform() -> Output:
        if (content := context.artifact(artifact_id)) is None:
            raise ToolError(
                "not_found", f"There is no artifact {artifact_id!r}. Copy the id from the result."
            )
        return Output(page(artifact_id, content, number))

    return Action(Effect("read_artifact", f"read page {number} of artifact {artifact_id}", ()), perform)
