"""Admitting a sync. Whatever can be refused is refused here, before anything is regenerated."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from retinue.config.repository import RepositoryConfig
from retinue.core.digests import digest_of
from retinue.core.errors import UsageError
from retinue.core.permissions.effects import DELEGATE, Capability, Effect
from retinue.core.permissions.policy import Confinement, Decision, Policy
from retinue.core.permissions.rules import parse_rule
from retinue.core.ports.readiness import reduce_readiness
from retinue.core.runs.events import Fact
from retinue.core.runs.spec import Definition, FrontMatter, Mandate
from retinue.drivers.registry import DIRECT
from retinue.services.admission.authority import Authority
from retinue.services.admission.review import Admission, Request, admit
from retinue.services.codegen.generation import workspace_targets
from retinue.services.context.app import Site
from retinue.services.context.callers import require_outsider
from retinue.services.context.trust import is_trusted
from retinue.services.sync.committing import require_committable
from retinue.services.sync.driver import SyncDriver
from retinue.services.sync.git import Git
from retinue.services.sync.protected_files import Holdings
from retinue.services.sync.spec import SYNC, Order, Place, Wishes


def admit_sync(site: Site, wishes: Wishes, request: Request) -> Admission:
    """`request` holds the flags that `ask` has too."""
    require_outsider(site, "start a sync")
    root, trusted = site.workspace.root, is_trusted(site, site.workspace)
    workspace_targets(root, site.environ, maps=False, options={})
    if wishes.commit:
        require_committable(Git(root, site.environ))
    definition = Definition(SYNC, FrontMatter(provider=DIRECT), "")
    notes: list[Fact] = []
    authority = Authority(site, definition, None, notes, trusted=trusted)
    policy = authority.policy(request.allow)
    config = RepositoryConfig.load(site.workspace)
    places = tuple(Place(api.source, api.output) for api in config.apis.values())
    if wishes.report and os.path.exists(wishes.report):
        _require_dispensable(root, wishes.report, places)
    fixer = _admit_fixer(site, replace(request, agent=wishes.agent), policy) if wishes.agent else None
    order = Order(
        wishes=wishes,
        apis=tuple(request.apis),
        checks=config.checks,
        places=places,
        settings=digest_of(config.apis),
    )
    driver = SyncDriver(site, fixer.driver if fixer else None)
    mandate = Mandate(
        definition=definition,
        model=driver.model,
        instructions=site.secrets.hide(order.instructions),
        tools=driver.tools,
        policy=policy,
        variables=site.config.grants(site.workspace).env if trusted else (),
        budget=authority.budget(request.budget, from_repository=False),
        unattended=request.unattended,
        delegates=(wishes.agent,) if wishes.agent else (),
        confinement=site.config.confinement(site.workspace) if trusted else Confinement(),
    )
    site.make_state_folder()
    return Admission(mandate, driver, tuple(notes), request)


def report_place(given: str) -> str:
    """The file for `--report`, as any process that carries the run on can find it."""
    path = Path(os.path.realpath(given))
    folder = next(each for each in path.parents if os.path.lexists(each))
    if not given.isprintable():
        fault = "its name is not plain text"
    elif given.endswith(os.sep) or (os.path.exists(given or os.curdir) and not os.path.isfile(given)):
        fault = "that is not a file"
    elif not (folder.is_dir() and os.access(folder, os.W_OK)):
        fault = f"{folder} is no folder that you may write in"
    else:
        return str(path)
    hint = "Name a file. `--markdown` and `--json` print the report."
    raise UsageError("bad_usage", f"The report cannot go to {given!a}: {fault}.", hint)


def _require_dispensable(root: Path, report: str, places: Sequence[Place]) -> None:
    if (path := os.path.relpath(report, root)) in Holdings.find(root, places):
        message = f"The report cannot go to {path}: code is generated from that file, or into it."
        raise UsageError("bad_usage", message, "Name another file.")


def _require_writing(agent: str, policy: Policy, *, unattended: bool) -> None:
    decision = policy.decisions[Capability.WRITE]
    if decision is Decision.DENY:
        message = f"The policy denies `write` to `{agent}`, so it cannot mend anything."
        raise UsageError("denied", message, "Name another agent, or leave out --fix.")
    has_rule = any(parse_rule(rule).subject in (Capability.WRITE, "tool") for rule in policy.allow)
    if decision is Decision.ASK and unattended and not has_rule:
        message = f"With --unattended, nobody can approve the edits of `{agent}`."
        raise UsageError("denied", message, "Add `--allow write`, or leave out --fix.")


def _admit_fixer(site: Site, request: Request, policy: Policy) -> Admission:
    if request.agent == SYNC:
        raise UsageError("bad_usage", f"A sync cannot ask an agent that is called `{SYNC}`.", "Rename it.")
    fixer = admit(site, request).unless_member("a sync")
    asking = policy.decide(Effect(DELEGATE, "", (Capability.DELEGATE,)))
    if asking is Decision.DENY or (asking is Decision.ASK and request.unattended):
        message = f"The policy does not allow `delegate`, so `{request.agent}` cannot be asked."
        raise UsageError("denied", message, "Allow it, or leave out --fix.")
    _require_writing(request.agent, fixer.mandate.policy, unattended=request.unattended)
    profile = site.providers[fixer.mandate.definition.settings.provider]
    if profile.command:  # only starting it shows that it is signed in, and recent enough
        for blocker in reduce_readiness(profile.id, asyncio.run(fixer.driver.examine(site.workspace.root))):
            raise UsageError("provider_unavailable", blocker.detail, blocker.hint)
    return fixer
