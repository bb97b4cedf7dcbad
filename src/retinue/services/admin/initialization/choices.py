"""Finds the providers and models on this machine. Nothing is started, and no server is asked."""

from contextlib import suppress
from itertools import islice

from msgspec import Struct

from retinue.config.user import save_default_model
from retinue.core.errors import UsageError
from retinue.models import discovery
from retinue.models.kinds import KINDS
from retinue.models.limits import LISTED_MODELS
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outside_run
from retinue.system.programs import find_program


class ModelChoice(Struct, frozen=True):
    """A model that the user could choose as the default."""

    model: str
    reason: str
    paid: bool


def installed_providers(app: AppContext) -> list[str]:
    providers = app.providers.items()
    return [name for name, each in providers if each.command and find_program(each.command[0], app.environ)]


def available_models(app: AppContext) -> list[ModelChoice]:
    """Return the available models, with the free ones first."""
    local = islice(discovery.ollama_models(app.environ), LISTED_MODELS)
    offers = [ModelChoice(model, reason, paid=False) for model, reason in local]
    with suppress(UsageError):
        offers.append(ModelChoice(discovery.default_model(app.environ), "the embedded model", paid=False))
    return offers + [
        ModelChoice(model, reason, paid=True) for model, reason in discovery.found_keys(app.environ)
    ]


def check_model(app: AppContext, model: str) -> None:
    """Validate a model's name only, since its key may be set later."""
    kind, _, name = model.partition(":")
    if model not in app.config.models and not (kind in (*KINDS, "local") and name and model.isprintable()):
        hint = f"Give KIND:MODEL, where KIND is one of {', '.join(KINDS)} and local, or an alias of yours."
        raise UsageError("unknown_model", f"{model!a} is not a model's name.", hint)


def choose_model(app: AppContext, model: str) -> None:
    require_outside_run(app, "choose the default model")
    save_default_model(app.folders.config, model)
