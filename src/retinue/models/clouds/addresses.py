"""Where a cloud serves a model, worked out from the variables that its own tools read."""

import re
from collections.abc import Mapping
from urllib.parse import SplitResult

from retinue.core.errors import UsageError
from retinue.core.ports.models import ModelSettings
from retinue.models.kinds import AZURE, BEDROCK, kind_of, split_model

_REGION = ("AWS_REGION", "AWS_DEFAULT_REGION")
_LOCATION = ("CLOUD_ML_REGION", "GOOGLE_CLOUD_LOCATION")
_PROJECT = ("ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT")
_LABEL = r"[A-Za-z0-9][A-Za-z0-9-]*"


def cloud_address(settings: ModelSettings, environ: Mapping[str, str]) -> tuple[str, str]:
    """Return the setting that gives the server's address, and the address."""
    name, is_claude = split_model(settings.model)[0], _is_claude(settings)
    if name == AZURE:
        if is_claude and (url := _set(environ, "ANTHROPIC_FOUNDRY_BASE_URL")):
            return "ANTHROPIC_FOUNDRY_BASE_URL", url
        if is_claude:
            resource = _word(settings, environ, ("ANTHROPIC_FOUNDRY_RESOURCE",), "resource")
            return "ANTHROPIC_FOUNDRY_RESOURCE", f"https://{resource}.services.ai.azure.com"
        if url := _set(environ, "AZURE_OPENAI_ENDPOINT"):
            return "AZURE_OPENAI_ENDPOINT", url
        hint = "Set AZURE_OPENAI_ENDPOINT to https://RESOURCE.openai.azure.com."
        raise UsageError("bad_model_url", f"There is no address for {settings.model}.", hint)

    shared = "AWS_ENDPOINT_URL_BEDROCK_RUNTIME" if name == BEDROCK else "GOOGLE_VERTEX_BASE_URL"
    for variable in (f"ANTHROPIC_{name.upper()}_BASE_URL", shared) if is_claude else (shared,):
        if url := _set(environ, variable):
            return variable, url
    if name == BEDROCK:
        return _REGION[0], f"https://bedrock-runtime.{aws_region(settings, environ)}.amazonaws.com"
    location = vertex_location(settings, environ)
    hosts = {"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}
    host = hosts.get(location, f"{location}-aiplatform")
    return _for(settings, _LOCATION)[0], f"https://{host}.googleapis.com"


def api_root(settings: ModelSettings, url: SplitResult, environ: Mapping[str, str]) -> SplitResult:
    """Return the address of the model's API on the server at `url`."""
    name, is_claude, path = split_model(settings.model)[0], _is_claude(settings), url.path.rstrip("/")
    if name == AZURE:
        # Azure's portal shows whole addresses, often of the older API, which is versioned by a query.
        path = re.sub(r"(/(openai|anthropic))(?!.*\1\b)(/.*)?$", "", path)
        query = "&".join(each for each in url.query.split("&") if not each.startswith("api-version="))
        return url._replace(path=path + ("/anthropic/v1" if is_claude else "/openai/v1"), query=query)
    if name == BEDROCK:
        return url._replace(path=path if is_claude else path.removesuffix("/openai/v1") + "/openai/v1")
    if "/projects/" not in path:
        project = _word(settings, environ, _for(settings, _PROJECT), "project", r"[A-Za-z0-9][\w.:-]*")
        location = vertex_location(settings, environ)
        path = f"{path.removesuffix('/v1')}/v1/projects/{project}/locations/{location}"
    api = "/publishers/anthropic" if is_claude else "/endpoints/openapi"
    return url._replace(path=path.removesuffix(api) + api)


def aws_region(settings: ModelSettings, environ: Mapping[str, str]) -> str:
    named = re.search(r"\bbedrock-runtime(?:-fips)?\.([a-z0-9-]+)\.", settings.base_url or "")
    return named[1] if named else _word(settings, environ, _REGION, "region")


def vertex_location(settings: ModelSettings, environ: Mapping[str, str]) -> str:
    if named := re.search(r"/locations/([a-z0-9-]+)", settings.base_url or ""):
        return named[1]
    variables = _for(settings, _LOCATION)
    is_set = any(_set(environ, variable) for variable in variables)
    return _word(settings, environ, variables, "location") if is_set else "global"


def _is_claude(settings: ModelSettings) -> bool:
    return kind_of(settings.model).wire == "messages"


def _for(settings: ModelSettings, variables: tuple[str, str]) -> tuple[str, ...]:
    """Return Anthropic's variable and Google's, with the one of the model's maker first."""
    return variables if _is_claude(settings) else variables[::-1]


def _set(environ: Mapping[str, str], variable: str) -> str:
    return environ.get(variable, "").strip()


def _word(
    settings: ModelSettings,
    environ: Mapping[str, str],
    variables: tuple[str, ...],
    what: str,
    pattern: str = _LABEL,
) -> str:
    """Return the first of the variables that is set. It becomes part of an address, so it must be a name."""
    for variable in variables:
        if value := _set(environ, variable):
            if not re.fullmatch(pattern, value):
                hint = f"Set it to the {what}'s name alone."
                raise UsageError("bad_model_url", f"{variable} is not the name of a {what}.", hint)
            return value
    raise UsageError("bad_model_url", f"There is no {what} for {settings.model}.", f"Set {variables[0]}.")
