"""Resolving a model's name to its settings, and opening a client for them."""

from collections.abc import Mapping

from retinue.core.errors import UsageError, suggest
from retinue.core.ports.models import ChatModel, ModelSettings
from retinue.models.kinds import KINDS, LOCAL, OLLAMA, kind_of, split_model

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

    if split_model(settings.model)[0] == OLLAMA:
        from retinue.models.ollama.model import OllamaModel

        return OllamaModel(settings, environ)

    from retinue.models.endpoint import uses_login
    from retinue.models.remote import RemoteModel

    if (cloud := kind_of(settings.model).cloud) and uses_login(settings, environ):
        from retinue.models.clouds.model import SignedInModel

        return SignedInModel(settings, environ, cloud)
    return RemoteModel(settings, environ)


def key_variables(aliases: Mapping[str, ModelSettings]) -> frozenset[str]:
    """Return every variable that may hold a model's key."""
    kinds = (*KINDS.values(), *(kind.claude for kind in KINDS.values() if kind.claude))
    usual = (variable for kind in kinds for variable in kind.key_variables)
    named = (alias.api_key_env for alias in aliases.values() if alias.api_key_env)
    return frozenset((*usual, *named, *_HUB_VARIABLES))


def secret_variables(aliases: Mapping[str, ModelSettings]) -> frozenset[str]:
    """Return every variable that may hold a model's key, or a login to its cloud."""
    return key_variables(aliases).union(*(kind.cloud.secrets for kind in KINDS.values() if kind.cloud))


def address_variables() -> frozenset[str]:
    """Return every variable that chooses a model's server or account."""
    urls = frozenset(kind.url_variable for kind in KINDS.values() if kind.url_variable)
    return urls.union(*(kind.cloud.variables for kind in KINDS.values() if kind.cloud))


def _hint_for(name: str, aliases: Mapping[str, ModelSettings]) -> str:
    kind, slash, model = name.partition("/")
    if slash and kind in KINDS:
        return f"Did you mean `{kind}:{model}`?"
    if family := _FAMILIES.get(name.partition("-")[0]):
        return f"Did you mean `{family}:{name}`?"
    form = f"KIND:MODEL, where KIND is one of {', '.join((*KINDS, LOCAL))}."
    return f"{suggest(name, aliases)} Or write {form}" if aliases else f"Write {form}"
