"""The built-in tools by name, and those that other programs are offered."""

from collections.abc import Mapping

from retinue.core.permissions.effects import Capability
from retinue.core.permissions.policy import Decision
from retinue.core.ports.tools import Tool
from retinue.core.runs.spec import RunSpec
from retinue.core.runs.transcript import ToolSpec
from retinue.tools.agents import ASK_TOOLS, ask_user, blocked
from retinue.tools.exec import execute
from retinue.tools.files.artifacts import read_artifact
from retinue.tools.files.generating import generate, trace
from retinue.tools.files.grep import grep
from retinue.tools.files.listing import list_files
from retinue.tools.files.read import read
from retinue.tools.files.writing import edit, write
from retinue.tools.git.diff import git_diff
from retinue.tools.git.status import git_status
from retinue.tools.search.tool import search

CODEGEN_TOOLS = ("generate", "trace")
"""The built-in tools that other programs are offered too."""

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


def offered_tools(spec: RunSpec) -> list[ToolSpec]:
    """Return the tools that Retinue serves over MCP to the agent program of a run."""
    may_ask = spec.delegates and spec.policy.decisions[Capability.DELEGATE] is not Decision.DENY
    wanted = [*(ASK_TOOLS.values() if may_ask else ()), *spec.tools]
    if not wanted:
        return []  # The tools below are not worth starting a server for by themselves.
    return [*wanted, *(BUILT_IN[name].spec for name in CODEGEN_TOOLS), read_artifact.spec]
