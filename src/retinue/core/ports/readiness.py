"""Deciding whether a provider is ready. A condition with no evidence counts as not met."""

from typing import Literal, TypeAlias

from msgspec import Struct

from retinue.core.runs.usage import Payer

Condition: TypeAlias = Literal[
    "identity_matches", "installed", "identity_verified", "transport_ready", "permission_ready", "has_route"
]


class Observed(Struct, frozen=True):
    """What was found out about one condition, with the cause and next step if it is not met."""

    holds: bool | None = None
    """Whether the condition is met, or None if that is unknown."""
    detail: str | None = None
    hint: str | None = None


class Evidence(Struct, frozen=True, kw_only=True):
    """What is known about each condition of a provider's readiness."""

    provider: str | None = None
    """The id of the provider that was examined."""
    installed: Observed = Observed()
    identity_verified: Observed = Observed()
    """Whether the program is the one that its name promises, in a supported version."""
    transport_ready: Observed = Observed()
    permission_ready: Observed = Observed()
    """Whether the provider is signed in or has its key."""
    has_route: Observed = Observed()
    version: str | None = None
    payer: Payer | None = None


class Blocker(Struct, frozen=True):
    """A condition that is not known to be met."""

    condition: Condition
    known: bool
    """Whether the condition could be examined at all."""
    detail: str
    hint: str


def readiness_blockers(provider: str, evidence: Evidence) -> tuple[Blocker, ...]:
    """Return everything that keeps a provider from being ready. The result forbids nothing by itself."""
    return _blockers(
        provider, evidence, "installed", "identity_verified", "transport_ready", "permission_ready"
    )


def execution_blockers(provider: str, evidence: Evidence) -> tuple[Blocker, ...]:
    """Return everything that forbids attempting a run. Conditions that the attempt will test are skipped."""
    return _blockers(provider, evidence, "installed", "has_route")


def _blockers(provider: str, evidence: Evidence, *conditions: Condition) -> tuple[Blocker, ...]:
    if evidence.provider != provider:
        detail = f"The evidence is about `{evidence.provider}`, and not about `{provider}`."
        return (Blocker("identity_matches", evidence.provider is not None, detail, "Check its driver."),)
    findings: dict[Condition, Observed] = {name: getattr(evidence, name) for name in conditions}
    return tuple(
        Blocker(
            name,
            finding.holds is not None,
            finding.detail or f"`{name}` is {'unknown' if finding.holds is None else 'false'}.",
            finding.hint or "Fix the conditions before it, and run `retinue providers`.",
        )
        for name, finding in findings.items()
        if finding.holds is not True
    )
