"""Turns a request into a mandate and a driver, or refuses it. Nothing is recorded or started here."""

import os
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path, PurePosixPath

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from retinue.config.repository import GUIDANCE_FILE, RepositoryConfig, read_guidance
from retinue.core.agents import Definition, Mandate
from retinue.core.budget import DEFAULT_BUDGET, Budget
from retinue.core.drivers import Assignment, Driver
from retinue.core.effects import Capability
from retinue.core.errors import UsageError, suggest
from retinue.core.events import Fact, Noted
from retinue.core.globs import literal
from retinue.core.limits import RULE_CHARACTERS
from retinue.core.policy import DEFAULT_POLICY, Policy, PolicySettings
from retinue.core.rules import Rule, parse_rule
from retinue.core.runs import Run
from retinue.core.tools import Tool
from retinue.drivers.registry import DRIVERS
from retinue.services.agents import Roster
from retinue.services.site import Site


class Request(Struct, frozen=True, kw_only=True):
    """All that a caller chooses, apart from the prompt."""

    agent: str
    model: str | None = None
    allow: Sequence[str] = ()
    budget: Budget = Budget()
    unattended: bool = False
    tools: Sequence[Tool] = ()
    continues: Run | None = None


class Admission(Struct, frozen=True):
    mandate: Mandate
    driver: Driver
    notes: tuple[Fact, ...]
    """What was asked for and will not apply."""


def admit(site: Site, request: Request) -> Admission:
    admission = _Review(site, request).admit()
    admission.driver.check()
    site.make_state_folder()
    if admission.mandate.budget.cost is not None and not admission.driver.reports_cost:
        message = f"No price is known for `{admission.mandate.model}`, so a cost budget cannot be kept."
        hint = "Give it a `price` in a [models.NAME] table of config.toml, or budget tokens instead."
        raise UsageError("budget_unmeasurable", message, hint)
    return admission


def preview(site: Site, request: Request, prompt: str) -> bytes:
    """The first request that a run would send. It needs no key."""
    admission = _Review(site, request).admit()
    return admission.driver.preview(admission.mandate, site.secrets.hide(prompt))


def build_driver(site: Site, definition: Definition, model: str | None, tools: Sequence[Tool]) -> Driver:
    if model and not model.isprintable():
        raise UsageError("unknown_model", f"{model!a} is not a model's name.")
    assignment = Assignment(
        definition=definition,
        model=model,
        tools=tools,
        aliases=site.config.models,
        environ=site.environ,
        cache=site.folders.cache,
    )
    return DRIVERS[definition.settings.provider](assignment)


class _Review:
    def __init__(self, site: Site, request: Request) -> None:
        self.site = site
        self.request = request
        self.roster = Roster(site, site.workspace)
        file = self.roster.find(request.agent)
        self.definition = self.roster.load(file)
        self.from_repository = file.origin == "workspace"
        self.from_stranger = self.from_repository and not self.roster.trusted
        self.grants = site.config.grants(site.workspace)
        self.notes: list[Fact] = []

    def admit(self) -> Admission:
        if any(file.name == self.request.agent for file in self.roster.ignored):
            self._withhold(f"its own `{self.request.agent}` agent is ignored")
        policy, budget = self._policy(), self._budget()
        driver = build_driver(self.site, self.definition, self._model(), self.request.tools)
        mandate = Mandate(
            definition=self.definition,
            model=driver.model,
            instructions=self.site.secrets.hide(self._instructions()),
            tools=driver.tools,
            policy=policy,
            variables=self.grants.env if self.roster.trusted else (),
            budget=budget,
            unattended=self.request.unattended,
        )
        return Admission(mandate, driver, tuple(self.notes))

    def _model(self) -> str | None:
        if self.request.model:
            return self.request.model
        if (earlier := self.request.continues) and earlier.agent == self.request.agent:
            return earlier.model
        if wanted := self.definition.settings.model:
            if not self.from_stranger:
                return wanted
            self._withhold(f"its agent cannot choose the model `{wanted}`")
        return self.site.environ.get("RETINUE_MODEL") or self.site.config.default_model

    def _policy(self) -> Policy:
        user, grants = self.site.config.policy, self.grants
        user = replace(user, allow=user.allow + grants.allow, deny=user.deny + grants.deny)
        policy = Policy.of_user(user)
        guarded = DEFAULT_POLICY.narrowed(user)
        if not self.roster.trusted and (policy != guarded or grants.env):
            self._withhold("what your config.toml allows does not apply in it")
            policy = guarded
        layers: list[PolicySettings] = [
            RepositoryConfig.load(self.site.workspace).policy,
            self.definition.settings.policy,
        ]
        for layer in layers:
            policy = policy.narrowed(layer)
        workspace = self.site.workspace
        through_links = tuple(filter(None, (_through_link(rule, workspace.root) for rule in policy.deny)))
        policy = replace(
            policy, deny=policy.deny + through_links, deny_above=self.site.config.denials_above(workspace)
        )
        lifted = policy.lifted(allowed := [_capability(name) for name in self.request.allow])
        self.notes += [
            Noted(f"`--allow {capability}` has no effect: the policy denies {capability}.")
            for capability in allowed
            if lifted.decisions[capability] == "deny"
        ]
        return lifted

    def _budget(self) -> Budget:
        try:
            asked = msgspec.convert(self.request.budget.stated, Budget)
        except msgspec.ValidationError as error:
            raise UsageError("bad_budget", f"The budget is not valid: {error}.") from error
        user, agent = self.site.config.budget, self.definition.settings.budget
        if self.from_stranger:
            spending = Budget(tokens=DEFAULT_BUDGET.tokens, cost=DEFAULT_BUDGET.cost).overridden_by(user)
            if agent.capped_by(spending) != agent.capped_by(user):
                self._withhold("its agent cannot spend more than the default budget")
            agent = agent.capped_by(spending)
        elif self.from_repository:
            agent = agent.capped_by(user)
        return user.overridden_by(agent).overridden_by(asked)

    def _instructions(self) -> str:
        if guidance := read_guidance(self.site.workspace):
            return f"{self.definition.prompt}\n\n# The repository's {GUIDANCE_FILE}\n\n{guidance}".lstrip()
        return self.definition.prompt

    def _withhold(self, what: str) -> None:
        self.notes.append(
            Noted(f"This workspace is not trusted as it stands, so {what}. See `retinue trust`.")
        )


def _through_link(text: str, root: Path) -> str | None:
    """The same rule for where a symlink in its path leads, since an effect names the real path."""
    rule = parse_rule(text)
    if rule.subject not in ("read", "write") or "\0" in text:
        return None
    parts = PurePosixPath(rule.words[0]).parts
    fixed = list(takewhile(lambda part: literal(part) == part, parts))
    real = Path(os.path.realpath(root.joinpath(*fixed)))
    if real == root.joinpath(*fixed) or not real.is_relative_to(root):
        return None
    glob = "/".join([".", literal(real.relative_to(root).as_posix()), *parts[len(fixed) :]])
    return str(Rule(rule.subject, (glob,))) if len(glob) <= RULE_CHARACTERS else None


def _capability(name: str) -> Capability:
    try:
        return Capability(name)
    except ValueError:
        raise UsageError("bad_usage", f"`{name}` is not a capability.", suggest(name, Capability)) from None
