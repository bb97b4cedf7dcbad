"""An API's servers and security schemes."""

from typing import Literal, TypeAlias

from msgspec import Struct

from retinue.codegen.document.model.names import Name


class Variable(Struct, frozen=True):
    """A variable in a server's URL."""

    default: str
    choices: tuple[str, ...]
    """The allowed values. It is empty if any text is allowed."""
    description: str


class Server(Struct, frozen=True):
    url: str
    """The URL, which may be relative and may hold variables in braces."""
    variables: dict[str, Variable]
    description: str

    @property
    def default_url(self) -> str:
        url = self.url
        for name, variable in self.variables.items():
            url = url.replace(f"{{{name}}}", variable.default)
        return url


class TokenFlow(Struct, frozen=True):
    """A way to obtain a token: an OAuth flow, or discovery."""

    name: str
    urls: tuple[tuple[str, str], ...]
    """The flow's addresses by keyword, such as `tokenUrl`."""
    scopes: tuple[str, ...] = ()


class Scheme(Struct, frozen=True):
    """A security scheme: a kind of credential, and where it is sent."""

    key: str
    """The scheme's name in the document."""
    name: Name
    kind: Literal["bearer", "basic", "key", "other"]
    """OAuth 2 and OpenID Connect send a bearer token. `other`, such as mutual TLS, sends nothing."""
    place: str = "header"
    """Where the credential is sent: header, query or cookie."""
    parameter: str = "Authorization"
    description: str = ""
    at: str = ""
    protocol: str = ""
    """The scheme's `type`, which for `http` is followed by its `scheme`."""
    flows: tuple[TokenFlow, ...] = ()

    @property
    def token_url(self) -> str:
        """Where OAuth's client credentials flow gets a token, or empty. It may be relative to the server."""
        urls = (dict(flow.urls) for flow in self.flows if flow.name == "clientCredentials")
        return next(urls, {}).get("tokenUrl", "")


class Requirement(Struct, frozen=True):
    """A security scheme that an operation needs, with its scopes."""

    scheme: Scheme
    scopes: tuple[str, ...]


Security: TypeAlias = tuple[tuple[Requirement, ...], ...]
"""Alternative sets of requirements, of which one must be met in full.

If there is no alternative, or one is empty, no credential is needed.
"""
