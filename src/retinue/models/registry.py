"""Resolving a model's name to its settings, and opening a client for them."""

from collections.abc import Mapping

from retinue.core.errors import UsageError, suggest
from retinue.core.ports.models import ChatModel, ModelSettings
from retinue.models.kinds import KINDS, LOCAL, split_model

_FAMILIES = {"claude": "anthropic", "gpt": "openai", "gemini": "gemini", "grok": "xai"}
_HUB_VARIABLES = ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN")


def resolve_model(name: str, aliases: Mapping[str, ModelSettings]) -> ModelSettings:
    """Return the settings of an alias or of a bare `KIND:MODEL`."""
    name = name.strip()
    if name in aliases:
        try:
            split_model(aliases[name].model)
        except UsageError as error:
            raise UsageError(error.code, f"In [models.{name}], {error.message}", error.hint) from None
        return aliases[name]
    if ":" not in name and name not in (*KINDS, LOCAL):
        raise UsageError("unknown_model", f"There is no model called `{name}`.", _hint_for(name, aliases))
    return ModelSettings(":".join(split_model(name)))


def open_model(settings: ModelSettings, environ: Mapping[str, str]) -> ChatModel:
    if split_model(settings.model)[0] == LOCAL:
        from retinue.models.local.model import LocalModel

        return LocalModel(settings, environ)

    from retinue.models.remote import RemoteModel

    return RemoteModel(settings, environ)


def key_variables(aliases: Mapping[str, ModelSettings]) -> frozenset[str]:
    """Return every variable that may hold a model's key."""
    usual = (variable for kind in KINDS.values() for variable in kind.key_variables)
    named = (alias.api_key_env for alias in aliases.values() if alias.api_key_env)
    return frozenset((*usual, *named, *_HUB_VARIABLES))


def _hint_for(name: str, aliases: Mapping[str, ModelSettings]) -> str:
    kind, slash, model = name.partition("/")
    if slash and kind in KINDS:
        return f"Did you mean `{kind}:{model}`?"
    if family := _FAMILIES.get(name.partition("-")[0]):
        return f"Did you mean `{family}:{name}`?"
    form = f"KIND:MODEL, where KIND is one of {', '.join((*KINDS, LOCAL))}."
    return f"{suggest(name, aliases)} Or write {form}" if aliases else f"Write {form}"
