"""A call with no agent: a run of one step, which the gate treats as any other."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import msgspec

from retinue.core.permissions.effects import Capability
from retinue.core.permissions.policy import DEFAULT_POLICY
from retinue.core.ports.tools import Tool
from retinue.core.runs.budget import Budget
from retinue.core.runs.events import Fact
from retinue.core.runs.run import Run
from retinue.core.runs.spec import AgentDefinition, FrontMatter, RunSpec
from retinue.drivers.registry import DIRECT
from retinue.services.admission.authority import Authority
from retinue.services.admission.review import Admission, RunRequest, build_driver
from retinue.services.context.app import AppContext
from retinue.services.context.trust import is_trusted
from retinue.services.runs.creation import submit
from retinue.services.runs.execution.execute import ClaimedRun
from retinue.tools.registry import BUILT_IN

if TYPE_CHECKING:
    from retinue.services.admission.apis import Apis


def direct_tool(app: AppContext, spec: RunSpec) -> Tool:
    """The tool of a direct run, which is named after it."""
    name = spec.definition.name
    if spec.apis:
        from retinue.services.admission.apis import Apis

        return next(tool for tool in Apis.recall(app, spec.apis).tools(app) if tool.spec.name == name)
    return BUILT_IN.get(name) or _own_tool(app, name)


def admit_for_client(app: AppContext, tool: Tool, allow: Sequence[str], apis: "Apis | None") -> Admission:
    """A call that an outside agent makes, so under the whole of the user's policy."""
    definition, notes = AgentDefinition(tool.spec.name, FrontMatter(provider=DIRECT), ""), list[Fact]()
    authority = Authority(app, definition, None, notes, trusted=is_trusted(app, app.workspace))
    driver = build_driver(app, definition, None, [tool])
    spec = RunSpec(
        definition=definition,
        model=driver.model,
        instructions="",
        tools=driver.tools,
        policy=authority.policy(allow),
        variables=(),
        budget=Budget(seconds=app.config.budget.seconds),
        unattended=False,
        apis=apis.grants if apis else (),
    )
    app.make_state_folder()
    request = RunRequest(agent=definition.name, apis=[grant.name for grant in spec.apis])
    return Admission(spec, driver, tuple(notes), request, tuple(apis.catalogs.values()) if apis else ())


def submit_call(
    app: AppContext, name: str, arguments: Mapping[str, object], allow: Sequence[Capability] = ()
) -> ClaimedRun:
    """The user asks for this by name, so neither their denials for agents nor their standing rules apply."""
    definition = AgentDefinition(name, FrontMatter(provider=DIRECT), "")
    driver = build_driver(app, definition, None, [_own_tool(app, name)])
    spec = RunSpec(
        definition=definition,
        model=driver.model,
        instructions="",
        tools=driver.tools,
        policy=DEFAULT_POLICY.lifted(allow),
        variables=(),
        budget=Budget(),
        unattended=False,
    )
    app.make_state_folder()
    work = submit(app, Admission(spec, driver, ()), msgspec.json.encode(arguments).decode())
    assert not isinstance(work, Run), "it has no key"
    return work


def _own_tool(app: AppContext, name: str) -> Tool:
    from retinue.services.setup.installation import InstallationTool
    from retinue.services.setup.tool import SetupTool

    return next(tool for tool in (SetupTool(app), InstallationTool(app)) if tool.spec.name == name)
