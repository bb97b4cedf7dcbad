"""How a policy judges the reading and fetching of a schema's files."""

import os
import posixpath
from functools import partial
from urllib.parse import urlsplit

from msgspec.structs import replace

from retinue.codegen.runner.gather import FetchScope
from retinue.codegen.runner.places import is_url, public_name
from retinue.core.errors import UsageError
from retinue.core.permissions.effects import Capability, Effect, HttpRequest
from retinue.core.permissions.origins import origin_of
from retinue.core.permissions.policy import Decision, Policy
from retinue.core.permissions.secret_files import CAUTION, is_secret


def fetch_effect(tool: str, url: str, *, is_query: bool = False) -> Effect:
    url = public_name(url)
    effect = Effect(tool, f"fetch {url}", (Capability.NETWORK,))
    if not (origin := origin_of(url)):
        return replace(effect, caution="No rule can judge this address.")
    method, path = "POST" if is_query else "GET", posixpath.normpath(urlsplit(url).path or "/")
    return replace(effect, request=HttpRequest(method, origin, path, is_query=is_query))


def under_deny_rules(scope: FetchScope, policy: Policy) -> FetchScope:
    """Return a scope that takes nothing that a deny rule matches, nor a secret file that no rule allows.

    Trust stands for any other approval.
    """

    def vet(place: str, *, is_query: bool = False) -> None:
        if not is_url(place):
            _vet_file(scope.folder, place, policy)
            return
        effect = fetch_effect("", place, is_query=is_query)
        _require_not_denied(effect, policy)
        if effect.caution and policy.deny_rules("http", "host"):
            message = f"The schema needs this, which the policy's deny rules cannot judge: {effect.summary}."
            raise UsageError("denied", message, "Percent-encode the address.")

    def vet_redirect(method: str, url: str) -> None:
        vet(url, is_query=method == "POST")

    return replace(scope, vet=vet, vet_query=partial(vet, is_query=True), vet_redirect=vet_redirect)


def _vet_file(folder: str, path: str, policy: Policy) -> None:
    name = os.path.relpath(os.path.realpath(path), os.path.realpath(folder))
    effect = Effect("", f"read {name}", (Capability.READ,), name)
    _require_not_denied(effect, policy)
    is_sensitive = is_secret(name) or is_secret(os.path.relpath(path, folder))
    if is_sensitive and policy.decide(replace(effect, caution=CAUTION)) is not Decision.ALLOW:
        message = f"The schema needs {name}, which the policy guards. {CAUTION}"
        raise UsageError("denied", message, f"If it holds none, add `read {name}` to the policy's `allow`.")


def _require_not_denied(effect: Effect, policy: Policy) -> None:
    if policy.rules_out(effect):
        raise UsageError("denied", f"The schema needs this, which the policy denies: {effect.summary}.")
