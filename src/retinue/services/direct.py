"""A call with no agent: a run of one step, which the gate treats as any other."""

from collections.abc import Mapping

import msgspec

from retinue.core.agents import Definition, FrontMatter, Mandate
from retinue.core.budget import Budget
from retinue.core.policy import DEFAULT_POLICY
from retinue.core.runs import Run
from retinue.core.tools import Tool
from retinue.drivers.registry import DIRECT
from retinue.services.admission import Admission, build_driver
from retinue.services.dispatch import submit
from retinue.services.execution import Work
from retinue.services.site import Site


def direct_tool(site: Site, name: str) -> Tool:
    """The tool of a direct run, which is named after it."""
    from retinue.services.setup.tool import SetupTool

    return {"setup": SetupTool}[name](site)


def submit_call(site: Site, name: str, arguments: Mapping[str, object]) -> Work:
    """The user asks for this by name, so neither their denials for agents nor their standing rules apply."""
    definition = Definition(name, FrontMatter(provider=DIRECT), "")
    driver = build_driver(site, definition, None, [direct_tool(site, name)])
    mandate = Mandate(
        definition=definition,
        model=driver.model,
        instructions="",
        tools=driver.tools,
        policy=DEFAULT_POLICY,
        variables=(),
        budget=Budget(),
        unattended=False,
    )
    site.make_state_folder()
    work = submit(site, Admission(mandate, driver, ()), msgspec.json.encode(arguments).decode())
    assert not isinstance(work, Run), "it has no key"
    return work
