"""What is known of a provider, and what follows from it. Missing evidence denies."""

from typing import Literal, TypeAlias

from msgspec import Struct

Condition: TypeAlias = Literal[
    "identity_matches", "installed", "identity_verified", "transport_ready", "permission_ready", "has_route"
]


class Observed(Struct, frozen=True):
    holds: bool | None = None
    """None is unknown."""
    detail: str | None = None
    hint: str | None = None


class Evidence(Struct, frozen=True, kw_only=True):
    provider: str | None = None
    """Which provider this is about."""
    installed: Observed = Observed()
    identity_verified: Observed = Observed()
    """The program is the one that its name promises, in a version that will do."""
    transport_ready: Observed = Observed()
    permission_ready: Observed = Observed()
    """It is signed in, or has its key."""
    has_route: Observed = Observed()
    version: str | None = None


class Blocker(Struct, frozen=True):
    condition: Condition
    known: bool
    """False where the condition could not be examined."""
    detail: str
    hint: str


def reduce_readiness(provider: str, evidence: Evidence) -> tuple[Blocker, ...]:
    """All that keeps a provider from being ready. It only informs."""
    return _blockers(
        provider, evidence, "installed", "identity_verified", "transport_ready", "permission_ready"
    )


def reduce_execution_admission(provider: str, evidence: Evidence) -> tuple[Blocker, ...]:
    """All that forbids attempting a run. What the attempt will show for itself is not asked here."""
    return _blockers(provider, evidence, "installed", "has_route")


def _blockers(provider: str, evidence: Evidence, *conditions: Condition) -> tuple[Blocker, ...]:
    if evidence.provider != provider:
        detail = f"What is known is about `{evidence.provider}`, and not about `{provider}`."
        return (Blocker("identity_matches", evidence.provider is not None, detail, "Check its driver."),)
    findings: dict[Condition, Observed] = {name: getattr(evidence, name) for name in conditions}
    return tuple(
        Blocker(
            name,
            finding.holds is not None,
            finding.detail or f"`{name}` is {'unknown' if finding.holds is None else 'false'}.",
            finding.hint or "Mend what comes before it, and run `retinue providers`.",
        )
        for name, finding in findings.items()
        if finding.holds is not True
    )
