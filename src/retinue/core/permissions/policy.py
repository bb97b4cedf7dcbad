"""What a run may do. Each layer of settings can only narrow the one above it."""

from collections.abc import Collection, Iterable, Sequence
from enum import StrEnum
from posixpath import normpath

from msgspec import Struct
from msgspec.structs import replace

from retinue.core.permissions.effects import Capability, Effect
from retinue.core.permissions.rules import Rule, parse_rule
from retinue.core.permissions.secret_files import is_secret


class Decision(StrEnum):
    """What a policy says about an effect, from the most lenient to the strictest."""

    ALLOW = "allow"
    ASK = "ask"
    DENY = "deny"


def strictest(decisions: Iterable[Decision]) -> Decision:
    return max(decisions, key=list(Decision).index, default=Decision.ALLOW)


class PolicySettings(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One layer of policy, as written in a `policy` table."""

    read: Decision | None = None
    write: Decision | None = None
    exec: Decision | None = None
    network: Decision | None = None
    external: Decision | None = None
    delegate: Decision | None = None
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()

    @property
    def decisions(self) -> dict[Capability, Decision]:
        return {capability: chosen for capability in Capability if (chosen := getattr(self, capability))}


class Policy(Struct, frozen=True):
    """The policy that results from combining all the layers."""

    decisions: dict[Capability, Decision]
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    deny_above: tuple[tuple[str, str], ...] = ()
    """The deny rules of the folders that enclose the workspace.

    Each pair holds the workspace's path within that folder, and the rule.
    """
    bounds: "tuple[Policy, ...]" = ()
    """Other users' complete policies, each of which must also allow an effect."""

    @classmethod
    def of_user(cls, settings: PolicySettings) -> "Policy":
        """Return the default policy with the user's own settings applied, which may widen it."""
        return cls(DEFAULT_POLICY.decisions | settings.decisions, settings.allow, settings.deny)

    def narrowed(self, layer: PolicySettings) -> "Policy":
        """Apply a layer, keeping the stricter decision for each capability and ignoring its allow rules."""
        decisions = {
            capability: strictest([decision, layer.decisions.get(capability, decision)])
            for capability, decision in self.decisions.items()
        }
        return replace(self, decisions=decisions, deny=self.deny + layer.deny)

    def lifted(self, capabilities: Iterable[Capability]) -> "Policy":
        """Return the policy with `ask` turned into `allow` for these capabilities. `deny` stays."""
        asking = [capability for capability in capabilities if self.decisions[capability] is Decision.ASK]
        return replace(self, decisions=self.decisions | dict.fromkeys(asking, Decision.ALLOW))

    def within(self, ceiling: "Policy") -> "Policy":
        """Return a policy that allows only what both allow, whether by a capability or by a rule."""
        return Policy(
            {
                name: strictest([decision, ceiling.decisions[name]])
                for name, decision in self.decisions.items()
            },
            self.allow + ceiling.allow,
            self.deny + ceiling.deny,
            self.deny_above + ceiling.deny_above,
            bounds=(self, ceiling),
        )

    def granting(self, rules: Sequence[str]) -> "Policy":
        """Return the policy with these allow rules added to it and to its bounds."""
        bounds = tuple(bound.granting(rules) for bound in self.bounds)
        return replace(self, allow=(*self.allow, *rules), bounds=bounds)

    def denies_any_of(self, capabilities: Collection[Capability]) -> bool:
        """Return whether any of the capabilities is denied, entirely or by a rule."""
        return any(self.decisions[each] is Decision.DENY or self.deny_rules(each) for each in capabilities)

    def deny_rules(self, *subjects: str) -> list[Rule]:
        """Return the deny rules about these subjects, including those of enclosing folders."""
        rules = map(parse_rule, [*self.deny, *(rule for _, rule in self.deny_above)])
        return [rule for rule in rules if rule.subject in subjects]

    def allows_secret_file(self) -> bool:
        """Return whether an allow rule names a secret file."""
        rules = map(parse_rule, self.allow)
        return any(rule.subject == "read" and is_secret(rule.words[0]) for rule in rules)

    def decide(self, effect: Effect) -> Decision:
        if effect.parts:
            return strictest(map(self.decide, effect.parts))
        if self.rules_out(effect):
            return Decision.DENY
        own = (self._decide(effect, capability) for capability in effect.capabilities)
        return strictest([*own, *(bound.decide(effect) for bound in self.bounds)])

    def rules_out(self, effect: Effect) -> bool:
        """Return whether a deny rule matches the effect."""
        return any(parse_rule(rule).denies(effect) for rule in self.deny) or any(
            parse_rule(rule).denies(
                replace(effect, path=normpath(f"{prefix}/{effect.path}")) if effect.path else effect
            )
            for prefix, rule in self.deny_above
        )

    def _decide(self, effect: Effect, capability: Capability) -> Decision:
        decision = self.decisions[capability]
        if decision is Decision.DENY or (decision is Decision.ALLOW and not effect.caution):
            return decision
        allowed = any(parse_rule(rule).allows(effect, capability) for rule in self.allow)
        return Decision.ALLOW if allowed else Decision.ASK


DEFAULT_POLICY = Policy(
    dict.fromkeys(Capability, Decision.ASK)
    | dict.fromkeys([Capability.READ, Capability.DELEGATE], Decision.ALLOW)
)


class SandboxSettings(Struct, frozen=True, omit_defaults=True):
    """Whether a run's processes are confined, and what the user's settings grant them.

    Paths are absolute, or start with `~`. A cap of None is the default one.
    """

    enabled: bool = True
    writable: tuple[str, ...] = ()
    ports: tuple[int, ...] = ()
    readable: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    """The hosts that the settings list. The policy has an allow rule for each."""
    memory_mb: int | None = None
    temporary_mb: int | None = None
    processes: int | None = None

    def without_grants(self) -> "SandboxSettings":
        """Return what holds in a workspace that is not trusted: only the caps."""
        return replace(self, enabled=True, writable=(), ports=(), readable=(), hosts=())
