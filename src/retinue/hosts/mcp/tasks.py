"""The tool with which a client starts a task."""

import msgspec

from retinue.hosts.mcp.tools import McpCall, McpResult, McpTool, start
from retinue.services.tasks import limits, records
from retinue.services.tasks.spec import TaskOptions, task_request
from retinue.tools.agents import ASK_TOOLS
from retinue.tools.definition import boolean, closed_spec, integer, string

_ASK = ASK_TOOLS["ask"].parameters["properties"]
_WORDS = {"type": "array", "items": {"type": "string", "minLength": 1}}


async def _task(call: McpCall) -> McpResult:
    arguments = call.arguments
    after = [call.access.run(each).id for each in arguments.get("after", ())]
    # Not strict, because JSON Schema counts 2.0 as an integer.
    options = msgspec.convert(arguments | {"after": after}, TaskOptions, strict=False)
    earlier = arguments.get("continues")
    continues = records.latest_of(call.app, call.access.run(earlier)) if earlier else None
    return await start(call, task_request(options, continues=continues))


TASK_TOOL = McpTool(
    closed_spec(
        "task",
        "Have an agent change the code in a git worktree of its own, from the last commit, until the"
        " repository's checks pass, and get the report. The files here change only with `land`."
        " If it takes longer than the wait, it goes on working and you get the run's id for `wait`.",
        ("agent", "prompt"),
        agent=_ASK["agent"],
        prompt=_ASK["prompt"],
        checks=_WORDS | {"description": "Commands that must pass besides the repository's own checks."},
        attempts=integer("How often the agent is asked.", minimum=1, maximum=limits.MOST_ATTEMPTS),
        review=string("An agent that reviews the work, without writing.", minLength=1),
        base=string("The commit or branch to start from. A branch is also where it lands.", minLength=1),
        after=_WORDS | {"description": "The ids of tasks whose work it starts from."},
        best_of=integer("How many candidates work at once.", minimum=1, maximum=limits.CANDIDATES),
        land=boolean("Put verified work on the branch."),
        continues=string("The id of a task that has ended, to go on with in its worktree.", minLength=1),
        wait_seconds=_ASK["wait_seconds"],
    ),
    _task,
)
