"""The files that usually hold secrets, known by their names."""

import re
from collections.abc import Iterable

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
# Each name above has one of these.
_FRAGMENT = re.compile(
    r"env|\.dev|_[rde]c?[sd]|\.(?:p[e81fpg]|k[ed]|jks|tf|my|ht|s3|boto|aws|ssh|gnupg|azure|docker|vault)|netrc|npmrc"
    r"|pypirc|kube|auth|credential|secret|service|hosts|\.git/"
)


def may_hold_secret_name(folder: str, names: Iterable[str]) -> bool:
    """Return False if `is_secret` is false for all of a folder's files. It is much faster."""
    return bool(_FRAGMENT.search("/".join([folder, *names]).lower()))


def is_secret(path: str) -> bool:
    path = path.lower()
    name = path.rpartition("/")[2]
    return bool(_NAME.fullmatch(name) or _PLACE.search(path)) and not _HARMLESS.search(name)
