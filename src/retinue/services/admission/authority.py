"""Working out a run's policy and budget from the user's settings down. Each layer can only narrow them."""

import os
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path, PurePosixPath

import msgspec
from msgspec.structs import replace

from retinue.config.repository import RepositoryConfig
from retinue.core.errors import UsageError, suggest
from retinue.core.limits import RULE_CHARACTERS
from retinue.core.permissions.effects import Capability
from retinue.core.permissions.globs import literal
from retinue.core.permissions.policy import DEFAULT_POLICY, Policy, PolicySettings, SandboxSettings
from retinue.core.permissions.rules import Rule, host_rule, parse_rule, rebase_rule
from retinue.core.runs.budget import DEFAULT_BUDGET, Budget
from retinue.core.runs.events import Fact, Noted
from retinue.core.runs.spec import AgentDefinition, FrontMatter
from retinue.services.admission.request import RunRequest
from retinue.services.admission.spec import Permissions
from retinue.services.context.app import AppContext
from retinue.services.context.journal import Journal
from retinue.services.context.trust import is_trusted


def untrusted_note(what: str) -> Noted:
    """Return the note that a setting does not apply because the workspace is not trusted."""
    return Noted(f"This workspace is not trusted as it stands, so {what}. See `retinue trust`.")


class Authority:
    """Works out a run's permissions. `notes` collects what was asked for and will not apply."""

    def __init__(
        self,
        app: AppContext,
        definition: AgentDefinition,
        parent: Journal | None = None,
        *,
        trusted: bool | None = None,
    ) -> None:
        """Pass `trusted` if it is known already, to save hashing the workspace's files again."""
        self.app = app
        self.definition = definition
        self.parent = parent
        self.trusted = is_trusted(app, app.workspace) if trusted is None else trusted
        self.notes: list[Fact] = []

    def permissions(self, request: RunRequest, *, from_repository: bool = False) -> Permissions:
        """Return the run's permissions. `from_repository` says that the workspace defines the agent."""
        return Permissions(
            policy=self.policy(request.allow).narrowed(request.policy),
            budget=self._budget(request, from_repository=from_repository),
            variables=self.app.config.grants(self.app.workspace).env if self.trusted else (),
            sandbox=self._sandbox(),
            unattended=request.unattended or bool(self.parent and self.parent.spec.unattended),
            pool=request.pool,
            # Several agents may be asked with one fallback, which may be one of them.
            fallback="" if request.fallback == self.definition.name else request.fallback or "",
        )

    def policy(self, allow: Sequence[str]) -> Policy:
        """Return the run's policy, with the capabilities and `host` rules of `allow` added. Denials stay.

        A child gets its parent's policy, narrowed by its own definition.
        """
        if self.parent:
            return self._with_links(self.parent.policy.narrowed(self.definition.settings.policy))
        user, grants = self.app.config.policy, self.app.config.grants(self.app.workspace)
        hosts = map(host_rule, self.app.config.confinement(self.app.workspace).hosts)
        rules = (
            rebase_rule(self.app.workspace.prefix, rule) for rule in (*user.allow, *grants.allow, *hosts)
        )
        user = replace(user, allow=tuple(filter(None, rules)), deny=user.deny + grants.deny)
        policy = Policy.of_user(user)
        untrusted_policy = DEFAULT_POLICY.narrowed(user)
        if not self.trusted and (policy != untrusted_policy or grants.env):
            self.notes.append(untrusted_note("what your config.toml allows does not apply in it"))
            policy = untrusted_policy
        layers: list[PolicySettings] = [
            RepositoryConfig.load(self.app.workspace).policy,
            self.definition.settings.policy,
        ]
        for layer in layers:
            policy = policy.narrowed(layer)
        policy = replace(
            self._with_links(policy), deny_above=self.app.config.denials_above(self.app.workspace)
        )
        host_rules = [_checked_host_rule(each) for each in allow if each.startswith("host ")]
        allowed = [capability_named(each) for each in allow if each not in host_rules]
        lifted = policy.lifted(allowed).granting(host_rules)
        if host_rules and lifted.decisions[Capability.NETWORK] == "deny":
            self.notes.append(Noted("`--allow-host` has no effect: the policy denies network."))
        self.notes += [
            Noted(f"`--allow {capability}` has no effect: the policy denies {capability}.")
            for capability in allowed
            if lifted.decisions[capability] == "deny"
        ]
        return lifted

    def _with_links(self, policy: Policy) -> Policy:
        through_links = filter(None, (_through_link(rule, self.app.workspace.root) for rule in policy.deny))
        return replace(policy, deny=tuple(dict.fromkeys([*policy.deny, *through_links])))

    def _sandbox(self) -> SandboxSettings:
        if self.parent:
            return self.parent.spec.confinement
        granted = self.app.config.confinement(self.app.workspace)
        if self.trusted or granted == granted.without_grants():
            return granted
        self.notes.append(untrusted_note("its commands are confined, with no further folders or ports"))
        return granted.without_grants()

    def _budget(self, request: RunRequest, *, from_repository: bool) -> Budget:
        try:
            asked = msgspec.convert(request.budget.stated, Budget)
        except msgspec.ValidationError as error:
            raise UsageError("bad_budget", f"The budget is not valid: {error}.") from error
        user, agent = self.app.config.budget.of_run, self.definition.settings.budget
        if from_repository and not self.trusted:
            spending = Budget(tokens=DEFAULT_BUDGET.tokens, cost=DEFAULT_BUDGET.cost).overridden_by(user)
            if agent.capped_by(spending) != agent.capped_by(user):
                self.notes.append(untrusted_note("its agent cannot spend more than the default budget"))
            agent = agent.capped_by(spending)
        elif from_repository:
            agent = agent.capped_by(user)
        own = user.overridden_by(agent)
        if self.parent:  # A flag may have raised the user's limits, but a child keeps its agent's.
            asked = asked.capped_by(agent if request.is_step else own)
        return own.overridden_by(asked)


def user_policy(app: AppContext) -> Policy:
    """Return the policy of the user and the workspace, for work that belongs to no run."""
    return Authority(app, AgentDefinition("", FrontMatter(), "")).policy(())


def _through_link(text: str, root: Path) -> str | None:
    """Return the same rule for the target of a symlink in its path, since an effect names the real path."""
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


def _checked_host_rule(text: str) -> str:
    try:
        parse_rule(text)
    except ValueError as error:
        hint = "`--allow network` opens every host."
        raise UsageError("bad_usage", f"{text!a} cannot be allowed: {error}.", hint) from None
    return text


def capability_named(name: str) -> Capability:
    try:
        return Capability(name)
    except ValueError:
        raise UsageError("bad_usage", f"`{name}` is not a capability.", suggest(name, Capability)) from None
