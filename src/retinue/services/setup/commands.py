"""Turns each setup command into a plan."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from retinue.core.errors import NotFoundError, UsageError, suggest
from retinue.core.ports.providers import Profile
from retinue.services.admission.skills.reading import Skill, files_of, read_skill
from retinue.services.admission.skills.sources import installable_skills
from retinue.services.context.app import AppContext
from retinue.services.setup.plan import SetupPlan
from retinue.services.setup.receipts import Receipt


class SetupRequest(Struct, frozen=True, omit_defaults=True):
    act: Literal["setup", "refresh", "uninstall", "install skills", "remove skills"]
    skills: tuple[str, ...] = ()
    """The skills' names, or absolute paths for the user's own."""
    providers: tuple[str, ...] = ()


def plan_for(app: AppContext, request: SetupRequest) -> SetupPlan:
    """Return the plan for a request. Nothing is written."""
    plan = SetupPlan(app)
    match request.act:
        case "setup":
            _set_up(plan)
        case "refresh":
            _refresh(plan)
        case "uninstall":
            _uninstall(plan)
        case "install skills":
            _install_skills(plan, request)
        case "remove skills":
            _remove_skills(plan, request)
    return plan


def available_skills(plan: SetupPlan) -> dict[str, Skill]:
    """Return the skills that can be installed, and add a warning to the plan for each broken one."""
    skills, errors = installable_skills(plan.app)
    for error in errors:
        plan.warn("skill", error.message, error.hint)
    return skills


def source_of(receipt: Receipt, skills: dict[str, Skill]) -> Skill | None:
    """Return the skill that a copy was made from, or None if it is gone."""
    name = Path(receipt.copy).name
    if not receipt.source:
        return skills.get(name)
    skill = read_skill(Path(receipt.source)) if Path(receipt.source).is_dir() else None
    return skill if skill and skill.name == name else None


def _set_up(plan: SetupPlan) -> None:
    skills = available_skills(plan)
    own = {(each.provider, Path(each.copy).name) for each in plan.recorded("skill") if each.source}
    for profile in _providers(plan, ()):
        plan.server(profile.id)
        plan.hooks(profile.id)
        for name, skill in skills.items():
            if (profile.id, name) not in own:
                plan.skill(profile, skill)


def _refresh(plan: SetupPlan) -> None:
    for receipt in plan.recorded("server"):
        plan.server(receipt.provider, receipt.path)
    for receipt in plan.recorded("hooks"):
        plan.hooks(receipt.provider, receipt.path)
    skills = available_skills(plan)
    for receipt in plan.recorded("skill"):
        try:
            skill = source_of(receipt, skills)
        except UsageError as error:
            plan.warn("skill", error.message, error.hint)
            continue
        with plan.reporting("skill"):
            if skill:
                plan.update_skill(receipt, skill, restore=False)
            else:
                hint = f"`retinue skills remove {Path(receipt.copy).name}` takes it out."
                plan.warn("skill", f"The skill that {receipt.copy} was copied from is gone.", hint)


def _uninstall(plan: SetupPlan) -> None:
    for receipt in plan.recorded("skill"):
        plan.remove_copy(receipt)
    for receipt in plan.recorded("hooks"):
        plan.remove_hooks(receipt)
    for receipt in plan.recorded("server"):
        plan.remove_server(receipt)


def _install_skills(plan: SetupPlan, request: SetupRequest) -> None:
    skills = available_skills(plan)
    chosen: dict[str, tuple[Skill, str]] = {}
    for given in request.skills or skills:
        source = given if Path(given).is_absolute() else ""
        if not source and given not in skills:
            hint = f"{suggest(given, skills)} For a folder, write a path such as ./{given}."
            raise NotFoundError("skill_not_found", f"There is no skill `{given}`.", hint)
        skill = read_skill(Path(source)) if source else skills[given]
        files_of(skill)  # A skill that cannot be copied stops the command before anything is written.
        if chosen.setdefault(skill.name, (skill, source))[0] != skill:
            raise UsageError("bad_skill", f"Two of these skills are named `{skill.name}`.", "Rename one.")
    for profile in _providers(plan, request.providers):
        for skill, source in chosen.values():
            plan.skill(profile, skill, source)


def _remove_skills(plan: SetupPlan, request: SetupRequest) -> None:
    providers = [each.id for each in _providers(plan, request.providers)] if request.providers else None
    receipts = [each for each in plan.recorded("skill") if not providers or each.provider in providers]
    names = {Path(each.copy).name for each in receipts}
    for name in request.skills:
        if name not in names:
            hint = suggest(name, names) if names else "See `retinue skills list`."
            raise NotFoundError("skill_not_found", f"Retinue has installed no skill `{name}`.", hint)
    for receipt in receipts:
        if Path(receipt.copy).name in (request.skills or names):
            plan.remove_copy(receipt)


def _providers(plan: SetupPlan, names: tuple[str, ...]) -> list[Profile]:
    known = {name: each for name, each in plan.app.providers.items() if each.skills}
    for name in names:
        if name not in known:
            message = f"`{name}` is not a provider whose skills Retinue knows."
            raise NotFoundError("provider_not_found", message, suggest(name, known))
    found = [known[name] for name in names] or plan.detected()
    if not found:
        plan.warn("server", f"None of {', '.join(known)} was found.", "Install one, or put it on PATH.")
    return found
