"""Which skills there are, and how each copy stands."""

from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from retinue.core.errors import UsageError
from retinue.core.health import Finding
from retinue.services.admission.skills.sources import workspace_skills
from retinue.services.context.app import AppContext
from retinue.services.setup.commands import SetupRequest, offered, source_of, survey_for


class SkillListing(Struct, frozen=True):
    name: str
    provider: str | None
    state: str
    """Of a copy: `installed`, `stale`, `edited` or `missing`. Otherwise `available` or `workspace`."""
    path: str
    description: str


def inventory(app: AppContext) -> tuple[list[SkillListing], list[Finding]]:
    survey, entries = survey_for(app, SetupRequest("refresh")), []
    skills, stale = offered(survey), {edit.receipt.copy for edit in survey.edits}
    for receipt in survey.recorded("skill"):
        state: str = survey.copy(receipt).condition
        if state == "intact":
            state = "stale" if receipt.copy in stale else "installed"
        source = None
        with suppress(UsageError):  # It is among the findings.
            source = source_of(receipt, skills)
        description = source.description if source else ""
        entries.append(
            SkillListing(Path(receipt.copy).name, receipt.provider, state, receipt.copy, description)
        )
    for name in skills.keys() - {entry.name for entry in entries}:
        entries.append(
            SkillListing(name, None, "available", str(skills[name].folder), skills[name].description)
        )
    own, faults = workspace_skills(app, app.workspace)
    for name, skill in own.items():
        if skill != skills.get(name):
            entries.append(SkillListing(name, None, "workspace", str(skill.folder), skill.description))
    for fault in faults:
        survey.warn("skill", fault.message, fault.hint)
    findings = [finding for finding in survey.findings if finding.area == "skills"]
    return sorted(entries, key=lambda entry: (entry.name, entry.provider or "")), findings
