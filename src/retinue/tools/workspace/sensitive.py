"""The files that usually hold secrets, known by their names."""

import re

from retinue.core.ports.tools import ToolContext
from retinue.tools.text import list_names

CAUTION = "This kind of file usually holds secrets."

_NAME = re.compile(
    r"""
      \.env([._-].*|~)? | .*\.env | \.envrc | \.dev\.vars
    | id_(rsa|dsa|ecdsa|ed25519)([._-][^.]*|\.bak|\.old)? | [^.]*_(rsa|ecdsa|ed25519)(_key)?
    | .*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfvars|tfvars\.json|tfstate|tfstate\.backup)
    | [._]netrc | \.npmrc | \.pypirc | \.pgpass | \.my\.cnf | \.htpasswd | \.git-credentials
    | \.dockercfg | \.s3cfg | \.boto | \.vault-token | kubeconfig | auth\.json
    | \.?credentials | \.secrets? | (.*[._-])?(credentials|secrets?)\.(json|ya?ml|toml|ini|xml|csv|properties)
    | (client_secret|service[_-]?account).*\.json
    """,
    re.VERBOSE | re.DOTALL,
)
_PLACE = re.compile(
    r"""(^|/)(
      \.(ssh|gnupg|aws|azure|secrets)/
    | (\.git/(.*/)?config(\.worktree)? | \.kube/config | \.docker/config\.json | gh/hosts\.yml)$
    )""",
    re.VERBOSE | re.DOTALL,
)
_HARMLESS = re.compile(r"[._-](example|sample|template|dist)(\.\w+)?$|\.pub$")


def is_secret(path: str) -> bool:
    path = path.lower()
    name = path.rpartition("/")[2]
    return bool(_NAME.fullmatch(name) or _PLACE.search(path)) and not _HARMLESS.search(name)


def is_withheld(path: str, context: ToolContext) -> bool:
    """Return whether a tool that covers many files must leave this one out."""
    return is_secret(path) or not context.may_read(path)


def withheld_note(paths: list[str]) -> str | None:
    return f"Left out, since reading them needs approval: {list_names(paths)}." if paths else None
