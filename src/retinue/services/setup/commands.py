"""What each command asks of setup, as a plan."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from retinue.core.errors import NotFoundError, UsageError, suggest
from retinue.core.ports.providers import Profile
from retinue.services.admission.skills.reading import Skill, files_of, read_skill
from retinue.services.admission.skills.sources import offered_skills
from retinue.services.context.app import AppContext
from retinue.services.setup.receipts import Receipt
from retinue.services.setup.survey import SetupPlan


class SetupRequest(Struct, frozen=True, omit_defaults=True):
    act: Literal["setup", "refresh", "uninstall", "install skills", "remove skills"]
    skills: tuple[str, ...] = ()
    """Names, and absolute paths of the user's own."""
    providers: tuple[str, ...] = ()


def survey_for(app: AppContext, order: SetupRequest) -> SetupPlan:
    survey = SetupPlan(app)
    match order.act:
        case "setup":
            _set_up(survey)
        case "refresh":
            _refresh(survey)
        case "uninstall":
            _uninstall(survey)
        case "install skills":
            _install_skills(survey, order)
        case "remove skills":
            _remove_skills(survey, order)
    return survey


def offered(survey: SetupPlan) -> dict[str, Skill]:
    skills, faults = offered_skills(survey.app)
    for fault in faults:
        survey.warn("skill", fault.message, fault.hint)
    return skills


def source_of(receipt: Receipt, skills: dict[str, Skill]) -> Skill | None:
    """What a copy was made from, unless that has gone."""
    name = Path(receipt.copy).name
    if not receipt.source:
        return skills.get(name)
    skill = read_skill(Path(receipt.source)) if Path(receipt.source).is_dir() else None
    return skill if skill and skill.name == name else None


def _set_up(survey: SetupPlan) -> None:
    skills = offered(survey)
    own = {(each.provider, Path(each.copy).name) for each in survey.recorded("skill") if each.source}
    for profile in _providers(survey, ()):
        survey.server(profile.id)
        survey.hooks(profile.id)
        for name, skill in skills.items():
            if (profile.id, name) not in own:
                survey.skill(profile, skill)


def _refresh(survey: SetupPlan) -> None:
    for receipt in survey.recorded("server"):
        survey.server(receipt.provider, receipt.path)
    for receipt in survey.recorded("hooks"):
        survey.hooks(receipt.provider, receipt.path)
    skills = offered(survey)
    for receipt in survey.recorded("skill"):
        try:
            skill = source_of(receipt, skills)
        except UsageError as error:
            survey.warn("skill", error.message, error.hint)
            continue
        with survey.reporting("skill"):
            if skill:
                survey.renew_skill(receipt, skill, restores=False)
            else:
                hint = f"`retinue skills remove {Path(receipt.copy).name}` takes it out."
                survey.warn("skill", f"The skill that {receipt.copy} was copied from is gone.", hint)


def _uninstall(survey: SetupPlan) -> None:
    for receipt in survey.recorded("skill"):
        survey.remove_copy(receipt)
    for receipt in survey.recorded("hooks"):
        survey.remove_hooks(receipt)
    for receipt in survey.recorded("server"):
        survey.remove_server(receipt)


def _install_skills(survey: SetupPlan, order: SetupRequest) -> None:
    skills, chosen = offered(survey), dict[str, tuple[Skill, str]]()
    for given in order.skills or skills:
        if not (source := given if Path(given).is_absolute() else "") and given not in skills:
            hint = f"{suggest(given, skills)} For a folder, write a path such as ./{given}."
            raise NotFoundError("skill_not_found", f"There is no skill `{given}`.", hint)
        skill = read_skill(Path(source)) if source else skills[given]
        files_of(skill)  # One that cannot be copied stops the command before any is.
        if chosen.setdefault(skill.name, (skill, source))[0] != skill:
            raise UsageError("bad_skill", f"Two of these skills are named `{skill.name}`.", "Rename one.")
    for profile in _providers(survey, order.providers):
        for skill, source in chosen.values():
            survey.skill(profile, skill, source)


def _remove_skills(survey: SetupPlan, order: SetupRequest) -> None:
    providers = [each.id for each in _providers(survey, order.providers)] if order.providers else None
    receipts = [each for each in survey.recorded("skill") if not providers or each.provider in providers]
    names = {Path(each.copy).name for each in receipts}
    for name in order.skills:
        if name not in names:
            hint = suggest(name, names) if names else "See `retinue skills list`."
            raise NotFoundError("skill_not_found", f"Retinue has installed no skill `{name}`.", hint)
    for receipt in receipts:
        if Path(receipt.copy).name in (order.skills or names):
            survey.remove_copy(receipt)


def _providers(survey: SetupPlan, names: tuple[str, ...]) -> list[Profile]:
    known = {name: each for name, each in survey.app.providers.items() if each.skills}
    for name in names:
        if name not in known:
            message = f"`{name}` is no provider whose skills Retinue knows."
            raise NotFoundError("provider_not_found", message, suggest(name, known))
    if not (found := [known[name] for name in names] or survey.detected()):
        survey.warn("server", f"None of {', '.join(known)} was found.", "Install one, or put it on PATH.")
    return found
