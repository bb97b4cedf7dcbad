"""The `search` tool."""

from typing import Any

from retinue.core.permissions.effects import Capability, Effect
from retinue.core.ports.tools import Action, Output, ToolContext, ToolError
from retinue.tools.definition import built_in, integer, string
from retinue.tools.search import limits
from retinue.tools.workspace.paths import locate_existing, require_regular


@built_in(
    "search",
    "Find the files most relevant to some keywords, best first, with their best lines as path:line:text. "
    "Matches paths and parts of names too: `user name` finds getUserName. For every exact match, use grep.",
    required=("query",),
    query=string("Words or identifiers. No operators.", minLength=1, maxLength=limits.QUERY_CHARACTERS),
    path=string("A file or folder. Default: the whole workspace."),
    limit=integer(f"Files to show. Default: {limits.SHOWN_FILES}.", maximum=limits.MOST_SHOWN_FILES),
)
def search(arguments: dict[str, Any], context: ToolContext) -> Action:
    place = locate_existing(arguments.get("path", "."), context)
    if not place.is_folder:
        require_regular(place)
        if place.caution:
            raise ToolError(
                "secret_file", f"{place.name} may hold secrets, so it is not indexed. Use `read`."
            )
    query, limit = arguments["query"], int(arguments.get("limit", 0)) or limits.SHOWN_FILES

    async def perform() -> Output:
        from retinue.tools.search.answer import answer

        return Output(await answer(query, place, limit, context))

    return Action(Effect("search", f"search {query!r} {place.name}", (Capability.READ,), place.name), perform)
