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
from retinue.core.runs.spec import Definition, FrontMatter, Mandate
from retinue.drivers.registry import DIRECT
from retinue.services.admission.authority import Authority
from retinue.services.admission.review import Admission, Request, build_driver
from retinue.services.context.app import Site
from retinue.services.context.trust import is_trusted
from retinue.services.runs.creation import submit
from retinue.services.runs.execution import Work
from retinue.tools.registry import BUILT_IN

if TYPE_CHECKING:
    from retinue.services.admission.apis import Apis


def direct_tool(site: Site, mandate: Mandate) -> Tool:
    """The tool of a direct run, which is named after it."""
    name = mandate.definition.name
    if mandate.apis:
        from retinue.services.admission.apis import Apis

        return next(tool for tool in Apis.recall(site, mandate.apis).tools(site) if tool.spec.name == name)
    return BUILT_IN.get(name) or _own_tool(site, name)


def admit_for_client(site: Site, tool: Tool, allow: Sequence[str], apis: "Apis | None") -> Admission:
    """A call that an outside agent makes, so under the whole of the user's policy."""
    definition, notes = Definition(tool.spec.name, FrontMatter(provider=DIRECT), ""), list[Fact]()
    authority = Authority(site, definition, None, notes, trusted=is_trusted(site, site.workspace))
    driver = build_driver(site, definition, None, [tool])
    mandate = Mandate(
        definition=definition,
        model=driver.model,
        instructions="",
        tools=driver.tools,
        policy=authority.policy(allow),
        variables=(),
        budget=Budget(seconds=site.config.budget.seconds),
        unattended=False,
        apis=apis.grants if apis else (),
    )
    site.make_state_folder()
    request = Request(agent=definition.name, apis=[grant.name for grant in mandate.apis])
    return Admission(mandate, driver, tuple(notes), request, tuple(apis.catalogs.values()) if apis else ())


def submit_call(
    site: Site, name: str, arguments: Mapping[str, object], allow: Sequence[Capability] = ()
) -> Work:
    """The user asks for this by name, so neither their denials for agents nor their standing rules apply."""
    definition = Definition(name, FrontMatter(provider=DIRECT), "")
    driver = build_driver(site, definition, None, [_own_tool(site, name)])
    mandate = Mandate(
        definition=definition,
        model=driver.model,
        instructions="",
        tools=driver.tools,
        policy=DEFAULT_POLICY.lifted(allow),
        variables=(),
        budget=Budget(),
        unattended=False,
    )
    site.make_state_folder()
    work = submit(site, Admission(mandate, driver, ()), msgspec.json.encode(arguments).decode())
    assert not isinstance(work, Run), "it has no key"
    return work


def _own_tool(site: Site, name: str) -> Tool:
    from retinue.services.setup.installation import InstallationTool
    from retinue.services.setup.tool import SetupTool

    return next(tool for tool in (SetupTool(site), InstallationTool(site)) if tool.spec.name == name)
