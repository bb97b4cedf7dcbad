"""Where a request goes, with which key and through which proxy. No message here shows a key or a bad URL."""

import re
from collections.abc import Mapping
from urllib.parse import SplitResult, urlsplit

from msgspec import Struct

from retinue.core.errors import UsageError
from retinue.core.ports.models import ModelSettings
from retinue.models.clouds.addresses import api_root, cloud_address
from retinue.models.kinds import OLLAMA, TOKEN_VARIABLES, Kind, kind_of, split_model
from retinue.system.network import proxy_for

_OLLAMA_PORT = 11434


class Endpoint(Struct, frozen=True, kw_only=True):
    model: str
    """The model's name, as `KIND:MODEL`."""
    url: SplitResult
    url_setting: str
    """The setting or variable that the user would change to reach another server."""
    key: str | None
    key_variable: str | None
    """The variable that holds the key, or in which it was looked for."""
    proxy: SplitResult | None

    @property
    def server(self) -> str:
        """The server as messages name it."""
        return self.url.netloc + (f" (through the proxy {self.proxy.hostname})" if self.proxy else "")

    @property
    def headers(self) -> dict[str, str]:
        """The headers that carry the key."""
        if not self.key:
            return {}
        names = () if self.key_variable in TOKEN_VARIABLES else kind_of(self.model).key_headers
        return dict.fromkeys(names, self.key) or {"authorization": f"Bearer {self.key}"}

    def __repr__(self) -> str:
        return f"Endpoint({self.model} at {self.server})"


def endpoint_of(settings: ModelSettings, environ: Mapping[str, str]) -> Endpoint:
    name = split_model(settings.model)[0]
    kind = kind_of(settings.model)
    if settings.base_url is not None:
        setting, given = "base_url", settings.base_url.strip()
    elif kind.cloud:
        setting, given = cloud_address(settings, environ)
    else:
        setting = kind.url_variable or "base_url"
        from_environment = environ.get(kind.url_variable, "").strip() if kind.url_variable else ""
        given = from_environment or kind.url
    url = _parse_url(_ollama_url(given) if name == OLLAMA else given, f"{setting} for {settings.model}")
    if "@" in url.netloc:
        raise UsageError(
            "bad_model_url",
            f"{setting} for {settings.model} holds a user name or password.",
            "Remove it, and put the key in the variable that api_key_env names.",
        )
    url = url._replace(path=url.path.rstrip("/"), fragment="")
    if kind.cloud:
        url = api_root(settings, url, environ)
    elif kind.wire in ("ollama", "messages"):
        url = url._replace(path=url.path.removesuffix("/v1") + ("/v1" if kind.wire == "messages" else ""))
    variable, key = _key(settings, kind, url, environ)
    return Endpoint(
        model=settings.model,
        url=url,
        url_setting=setting,
        key=key,
        key_variable=variable,
        proxy=_proxy(url, environ),
    )


def uses_login(settings: ModelSettings, environ: Mapping[str, str]) -> bool:
    """Return whether requests are made with the user's login to a cloud."""
    kind = kind_of(settings.model)
    if not kind.cloud or settings.api_key_env:
        return False
    if settings.base_url is None:
        return not any(map(environ.get, kind.key_variables))
    host = re.match(r"https://([A-Za-z0-9.-]+)(/|$)", settings.base_url.strip())
    return bool(host and re.fullmatch(kind.cloud.hosts, host[1].lower()))


def _ollama_url(host: str) -> str:
    """Turn OLLAMA_HOST into a URL. It is also a listening address, so it may lack a scheme, port or host."""
    if "://" not in host:
        address, slash, path = host.partition("/")
        port = "" if re.search(r":\d+$", address) else f":{_OLLAMA_PORT}"
        host = f"http://{address}{port}{slash}{path}"
    return re.sub(r"://(0\.0\.0\.0|\[::\]|)(?=:\d)", "://127.0.0.1", host, count=1)


def _parse_url(text: str, setting: str) -> SplitResult:
    try:
        url = urlsplit(text)
        if url.scheme not in ("http", "https"):
            problem = "does not start with http:// or https://"
        elif not url.hostname or url.port == 0:
            problem = "has no host, or the port 0"
        elif " " in text or not text.isprintable():
            problem = "holds a space or a control character"
        elif not all(0 < len(label) < 64 for label in url.hostname.removesuffix(".").split(".")):
            problem = "has a malformed host"
        else:
            return url
    except ValueError:
        problem = "has a malformed host or port"
    raise UsageError("bad_model_url", f"{setting} {problem}.", "Write it like https://HOST:PORT/PATH.")


def _key(
    settings: ModelSettings, kind: Kind, url: SplitResult, environ: Mapping[str, str]
) -> tuple[str | None, str | None]:
    """Return the key's variable and the key. Raises `UsageError` if a required key is unset or malformed."""
    if settings.api_key_env:
        variables: tuple[str, ...] = (settings.api_key_env,)
    else:
        variables = kind.key_variables if settings.base_url is None else ()
    if variable := next(filter(environ.get, variables), None):
        key = environ[variable]
        if not re.fullmatch(r"[!-~]+", key):
            problem = "a space or a line break" if re.search(r"\s", key) else "a character that no key has"
            raise UsageError(
                "bad_model_key", f"{variable} holds {problem}.", "Set it again, to the key alone."
            )
        return variable, key

    variable = next(iter(variables), None)
    if not settings.api_key_env and not (kind.key_variables and url.hostname == urlsplit(kind.url).hostname):
        return variable, None
    if variable is None:
        hint = "With base_url set, the key comes only from the variable that api_key_env names."
    elif re.fullmatch(r"[A-Z_][A-Z0-9_]*", variable):
        hint = f"Set {variable}."
    else:  # It may be the key itself.
        hint = "api_key_env must be the name of a variable that is set, not the key."
    raise UsageError("no_model_key", f"There is no key for {settings.model}.", hint)


def _proxy(url: SplitResult, environ: Mapping[str, str]) -> SplitResult | None:
    found = proxy_for(url, environ)
    return _parse_url(*found) if found else None
