"""Where an API is served, and how callers authenticate."""

from typing import Literal, TypeAlias

from msgspec import Struct

from retinue.codegen.document.model.names import Name


class Variable(Struct, frozen=True):
    default: str
    choices: tuple[str, ...]
    """Empty where any text will do."""
    description: str


class Server(Struct, frozen=True):
    url: str
    """It may be relative, and hold variables in braces."""
    variables: dict[str, Variable]
    description: str

    @property
    def default_url(self) -> str:
        url = self.url
        for name, variable in self.variables.items():
            url = url.replace(f"{{{name}}}", variable.default)
        return url


class Scheme(Struct, frozen=True):
    key: str
    """Its name in the document."""
    name: Name
    kind: Literal["bearer", "basic", "key", "other"]
    """OAuth 2 and OpenID Connect send a bearer token. `other`, such as mutual TLS, sends nothing."""
    place: str = "header"
    """header, query or cookie."""
    parameter: str = "Authorization"
    description: str = ""


class Requirement(Struct, frozen=True):
    scheme: Scheme
    scopes: tuple[str, ...]


Security: TypeAlias = tuple[tuple[Requirement, ...], ...]
"""Alternatives, each of requirements that must all be met. With none, or an empty one, anybody may call."""
