"""The built-in tools, by name."""

from collections.abc import Mapping

from retinue.core.tools import Tool
from retinue.tools.artifacts import read_artifact
from retinue.tools.execute import execute
from retinue.tools.generating import generate, trace
from retinue.tools.git_diff import git_diff
from retinue.tools.git_status import git_status
from retinue.tools.grep import grep
from retinue.tools.listing import list_files
from retinue.tools.questions import ask_user, blocked
from retinue.tools.read import read
from retinue.tools.search.tool import search
from retinue.tools.writing import edit, write

BUILT_IN: Mapping[str, Tool] = {
    tool.spec.name: tool
    for tool in (
        read,
        list_files,
        grep,
        search,
        write,
        edit,
        execute,
        git_status,
        git_diff,
        generate,
        trace,
        ask_user,
        blocked,
        read_artifact,
    )
}
