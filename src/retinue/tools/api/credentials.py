"""The user's secrets for an origin, which are added to requests and hidden in responses."""

import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from urllib.parse import quote

from msgspec.structs import replace

from retinue.core.permissions.origins import origin_of
from retinue.core.ports.tools import ToolError
from retinue.core.settings.apis import Credential
from retinue.tools.api.catalog import AuthScheme
from retinue.tools.api.requests import ApiRequest, is_header_name

# Hiding anything shorter would garble every response.
_SHORTEST_HIDDEN = 4
# A shorter password, such as `admin`, may well be a name in a schema.
_SHORTEST_HIDDEN_IN_FILE = 12
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", " ": "+"}


class Keyring:
    def __init__(self, credentials: Mapping[str, Credential], environ: Mapping[str, str]) -> None:
        self._credentials = credentials
        self._environ = environ

    def names_for(self, origin: str) -> list[str]:
        """Return the names of an origin's credentials. Raises `ToolError` if one has no usable secret."""
        names = [name for name, each in self._credentials.items() if origin_of(each.origin) == origin]
        for name in names:
            secret = self._secret(name)
            if not re.fullmatch(r"[ -~]+", secret):
                problem = "holds a character that no secret has" if secret else "is not set"
                message = f"Not sent: the variable that the user's [credentials.{name}] names {problem}."
                raise ToolError("no_credential", f"{message} Only the user can fix that.")
        return names

    def sign(self, request: ApiRequest, security: Sequence[AuthScheme]) -> ApiRequest:
        """Return the request with the credentials for its origin added."""
        for placement in self.placements(request.line.origin, security):
            request = _with_secret(request, *placement)
        return request

    def placements(self, origin: str, security: Sequence[AuthScheme]) -> list[tuple[str, str, str]]:
        """Return where each of an origin's secrets goes in a request, its name there, and its value."""
        names = self.names_for(origin)
        return [_placement(self._credentials[name], self._secret(name), security) for name in names]

    def hide(self, text: str) -> str:
        """Replace the secrets in `text`, even where a server has escaped them for JSON, a URL or HTML."""
        return self._masked(text, "[hidden: {}]", _SHORTEST_HIDDEN)

    def hide_in_file(self, content: bytes) -> bytes:
        """Replace the secrets in a file, by a word that needs no quotes in YAML."""
        return self._masked(content.decode("latin-1"), "HIDDEN_{}", _SHORTEST_HIDDEN_IN_FILE).encode(
            "latin-1"
        )

    def _masked(self, text: str, mask: str, shortest: int) -> str:
        secrets = {self._secret(name): each.env for name, each in self._credentials.items()}
        forms = {form: env for secret, env in secrets.items() if secret for form in _forms(secret)}
        for form in sorted(forms, key=len, reverse=True):
            if len(form) >= shortest:
                text = re.sub("".join(map(_spellings, form)), mask.format(forms[form]), text)
        return text

    def _secret(self, name: str) -> str:
        return self._environ.get(self._credentials[name].env, "").strip()


def _placement(credential: Credential, secret: str, security: Sequence[AuthScheme]) -> tuple[str, str, str]:
    """Return where a secret goes in a request, its name there, and the value to send."""
    if credential.header:
        return "header", credential.header, credential.prefix + secret
    if credential.query:
        return "query", credential.query, secret
    # A secret without a colon is not a user and password, so another scheme suits it better.
    scheme = min(
        security, key=lambda each: (each.kind == "basic") != (":" in secret), default=AuthScheme("bearer")
    )
    if scheme.kind == "basic":
        return "header", "Authorization", f"Basic {_basic(secret)}"
    if scheme.kind == "bearer":
        return "header", "Authorization", f"Bearer {secret}"
    return scheme.place, scheme.parameter, secret


def _with_secret(request: ApiRequest, place: str, name: str, value: str) -> ApiRequest:
    if place == "query":
        start = f"{quote(name, safe='')}="
        others = [pair for pair in request.line.query.split("&") if pair and not pair.startswith(start)]
        query = "&".join([*others, start + quote(value, safe="")])
        return replace(request, line=replace(request.line, query=query))
    if place == "cookie":
        name, value = "Cookie", "; ".join(filter(None, [request.headers.get("Cookie"), f"{name}={value}"]))
    if not is_header_name(name):
        message = f"Not sent: the secret cannot go in a header called {name!a}."
        raise ToolError("no_credential", f"{message} The user must give their credential another `header`.")
    headers = {key: text for key, text in request.headers.items() if key.lower() != name.lower()}
    return replace(request, headers=headers | {name: value})


def _basic(secret: str) -> str:
    return b64encode((secret if ":" in secret else f"{secret}:").encode(errors="replace")).decode()


def _forms(secret: str) -> tuple[str, ...]:
    """Return the forms in which a secret may be echoed: whole, its password alone, and in Base64."""
    return secret, secret.partition(":")[2], _basic(secret).rstrip("=")


def _spellings(character: str) -> str:
    """Return a pattern that matches a character and its escaped forms."""
    if character.isalnum():
        return character
    code = ord(character)
    named = "|".join(map(re.escape, [_ENTITIES.get(character, character), f"\\{character}", character]))
    return rf"(?i:%(?:25)?{code:02x}|\\u{code:04x}|&#(?:{code}|x{code:x});|{named})"
