"""Lists the skills, and the state of each installed copy."""

from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from retinue.core.errors import UsageError
from retinue.core.health import Finding
from retinue.services.admission.skills.sources import workspace_skills
from retinue.services.context.app import AppContext
from retinue.services.setup.commands import SetupRequest, available_skills, plan_for, source_of


class SkillListing(Struct, frozen=True):
    name: str
    provider: str | None
    state: str
    """`installed`, `stale`, `edited` or `missing` for a copy. Otherwise `available` or `workspace`."""
    path: str
    description: str


def inventory(app: AppContext) -> tuple[list[SkillListing], list[Finding]]:
    plan = plan_for(app, SetupRequest("refresh"))
    skills = available_skills(plan)
    stale = {edit.receipt.copy for edit in plan.edits}
    entries = []
    for receipt in plan.recorded("skill"):
        state: str = plan.copy(receipt).condition
        if state == "intact":
            state = "stale" if receipt.copy in stale else "installed"
        source = None
        with suppress(UsageError):  # The plan's findings already report it.
            source = source_of(receipt, skills)
        description = source.description if source else ""
        entries.append(
            SkillListing(Path(receipt.copy).name, receipt.provider, state, receipt.copy, description)
        )
    for name in skills.keys() - {entry.name for entry in entries}:
        entries.append(
            SkillListing(name, None, "available", str(skills[name].folder), skills[name].description)
        )
    own, errors = workspace_skills(app, app.workspace)
    for name, skill in own.items():
        if skill != skills.get(name):
            entries.append(SkillListing(name, None, "workspace", str(skill.folder), skill.description))
    for error in errors:
        plan.warn("skill", error.message, error.hint)
    findings = [finding for finding in plan.findings if finding.area == "skills"]
    return sorted(entries, key=lambda entry: (entry.name, entry.provider or "")), findings
