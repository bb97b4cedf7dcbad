"""How a policy judges the fetch of a schema's files."""

import posixpath
from functools import partial
from urllib.parse import urlsplit

from msgspec.structs import replace

from retinue.codegen.runner.gather import FetchScope
from retinue.codegen.runner.places import is_url, public_name
from retinue.core.errors import UsageError
from retinue.core.permissions.effects import Capability, Effect, HttpRequest
from retinue.core.permissions.origins import origin_of
from retinue.core.permissions.policy import Policy


def fetch_effect(tool: str, url: str, *, is_query: bool = False) -> Effect:
    url = public_name(url)
    effect = Effect(tool, f"fetch {url}", (Capability.NETWORK,))
    if not (origin := origin_of(url)):
        return replace(effect, caution="No rule can judge this address.")
    method, path = "POST" if is_query else "GET", posixpath.normpath(urlsplit(url).path or "/")
    return replace(effect, request=HttpRequest(method, origin, path, is_query=is_query))


def under_deny_rules(scope: FetchScope, policy: Policy) -> FetchScope:
    """Return a scope that fetches nothing that a deny rule matches. Trust stands for any approval."""

    def vet(place: str, *, is_query: bool = False) -> None:
        if not is_url(place):
            return
        effect = fetch_effect("", place, is_query=is_query)
        if policy.rules_out(effect):
            raise UsageError("denied", f"The schema needs this, which the policy denies: {effect.summary}.")
        if effect.caution and policy.deny_rules("http", "host"):
            message = f"The schema needs this, which the policy's deny rules cannot judge: {effect.summary}."
            raise UsageError("denied", message, "Percent-encode the address.")

    def vet_redirect(method: str, url: str) -> None:
        vet(url, is_query=method == "POST")

    return replace(scope, vet=vet, vet_query=partial(vet, is_query=True), vet_redirect=vet_redirect)
