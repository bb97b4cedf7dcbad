"""One call to an operation: the effect that the policy and the user judge, and the request itself."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from retinue.core.digests import digest_of
from retinue.core.permissions.effects import API_CALL, Capability, Effect
from retinue.core.permissions.policy import Decision
from retinue.core.ports.tools import Action, Output, ToolContext, ToolError
from retinue.core.runs.run import Reason, Stop
from retinue.core.settings.apis import ApiGrant
from retinue.tools.api import limits
from retinue.tools.api.catalog import ApiCatalog, ApiOperation
from retinue.tools.api.credentials import Keyring
from retinue.tools.api.pinning import check_pins_kept, with_pinned, without_pinned
from retinue.tools.api.requests import SAFE_METHODS, ApiRequest, build_request, line_of, server_of
from retinue.tools.api.responses import ApiResponse, NoResponseError, format_response
from retinue.tools.api.uploads import read_uploads
from retinue.tools.limits import SUMMARY_CHARACTERS
from retinue.tools.text import list_names

_REDIRECTS = (301, 302, 303, 307, 308)


class ApiClient(Struct, frozen=True):
    """Everything that is needed to call one API."""

    grant: ApiGrant
    catalog: ApiCatalog
    keyring: Keyring
    environ: Mapping[str, str]


class ApiCall:
    def __init__(
        self, api: ApiClient, operation: ApiOperation, arguments: dict[str, Any], context: ToolContext
    ) -> None:
        """Plan a call with the model's `arguments`, which must match the operation's schema."""
        policy = context.policy
        self._api, self._operation, self._policy = api, operation, policy
        if not (server := server_of(api.grant, api.catalog, operation)):
            message = (
                f"Not sent: it has no valid server. The user must set `base_url` for `{api.grant.name}`."
            )
            raise ToolError("no_server", message)
        self._arguments = with_pinned(operation, arguments)
        self._uploads = read_uploads(operation.body, self._arguments.get("body"), context)
        self._request = request = build_request(server, operation, self._arguments, self._uploads)
        check_pins_kept(operation, arguments)
        self._credentials = api.keyring.names_for(request.line.origin)
        is_safe = request.line.method in SAFE_METHODS or request.line.is_query
        self._is_write = not is_safe or Capability.EXTERNAL in operation.capabilities
        effect = Effect(
            API_CALL,
            self._summary(server, arguments),
            (Capability.NETWORK, Capability.EXTERNAL) if self._is_write else (Capability.NETWORK,),
            request=request.line,
            digest=digest_of([self._arguments, self._credentials]),
        )
        # An effect has one name, and a rule may deny the operation by any of them.
        aliases = [replace(effect, request=replace(request.line, operation=name)) for name in self._names()]
        self._effect = next((each for each in aliases if policy.decide(each) is Decision.DENY), effect)

    def action(self, fields: str) -> Action:
        """Return the action that sends the request. `fields` names the fields of the response to keep."""

        async def perform() -> Output:
            response = await self._exchange()
            return await asyncio.to_thread(self._output, response, fields)

        return Action(self._with_reads(self._effect), perform, self._preview)

    def _with_reads(self, effect: Effect) -> Effect:
        """Add the reading of each file, so that the policy judges it and an approval covers its content."""
        if not (reads := [upload.effect for upload in self._uploads.values()]):
            return effect
        return replace(
            effect,
            summary=f"{effect.summary} with {list_names([read.path or '' for read in reads])}",
            capabilities=(*effect.capabilities, Capability.READ),
            caution=next((read.caution for read in reads if read.caution), None),
            parts=(effect, *reads),
        )

    def _names(self) -> list[str]:
        api = self._api.grant.name
        own = filter(None, [self._operation.name, self._operation.id])
        return [prefix + name for name in own for prefix in ("", f"{api}_", f"{api}.")]

    def _summary(self, server: str, arguments: dict[str, Any]) -> str:
        """Describe the call in one line, without pinned values, since the model sees it in a refusal."""
        operation, line = self._operation, self._request.line
        if operation.graphql:
            return f"{line.method} {line.url} ({operation.method} {operation.path})"
        if operation.pinned:
            line = without_pinned(server, operation, arguments)
        query = line.query
        if len(query) > SUMMARY_CHARACTERS:
            query = f"{query[:SUMMARY_CHARACTERS]}…"
        return f"{line.method} {replace(line, query=query).url}"

    def _preview(self) -> str:
        request, operation = self._request, self._operation
        lines = [f"{request.line.method} {request.line.url}"]
        lines += [f"{name}: {text}" for name, text in request.headers.items() if name != "Accept"]
        lines += [f"Signed with [credentials.{name}]" for name in self._credentials]
        lines += [f"Pinned: {name} = {_json(value)}" for name, value in operation.pinned.items()]
        lines += [f"File: {one.effect.path}, {len(one.content):,} bytes" for one in self._uploads.values()]
        if operation.graphql:
            lines += ["", operation.graphql, _json(self._arguments, indent=2)]
        elif request.content is not None:
            lines += ["", _json(self._arguments["body"], indent=2)]
        return "\n".join(lines)

    async def _exchange(self) -> ApiResponse:
        from retinue.tools.api.sending import send

        api, request = self._api, self._request
        seconds = api.grant.seconds or limits.API_CALL_SECONDS
        deadline = asyncio.get_running_loop().time() + seconds
        try:
            for _ in range(limits.API_REDIRECTS + 1):
                signed = api.keyring.sign(request, self._operation.security)
                response = await send(signed, api.environ, seconds, deadline)
                if not (following := self._redirected(request, response)):
                    break
                request = following
        except NoResponseError as failure:
            raise self._failure(failure) from None
        return response

    def _redirected(self, request: ApiRequest, response: ApiResponse) -> ApiRequest | None:
        """Return the request that follows a redirect, or None if it is not followed.

        Only a read is redirected, within its origin, to a path that the policy allows or judges like the
        first.
        """
        line, location = request.line, response.headers.get("location")
        if self._is_write or line.is_query or response.status not in _REDIRECTS or not location:
            return None
        with suppress(ValueError):
            is_see_other = response.status == 303 and line.method == "QUERY"
            following = line_of(
                "GET" if is_see_other else line.method, urljoin(line.url, location), line.operation
            )
            decision = self._policy.decide(replace(self._effect, request=following))
            if following.origin == line.origin and decision in (
                Decision.ALLOW,
                self._policy.decide(self._effect),
            ):
                return replace(request, line=following, content=None if is_see_other else request.content)
        return None

    def _failure(self, failure: NoResponseError) -> Exception:
        origin, why = self._request.line.origin, self._api.keyring.hide(str(failure))
        if not failure.was_sent:
            return ToolError("unreachable", f"Not sent: cannot connect to {origin} ({why}).")
        if self._is_write:
            detail = f"The call to {origin} broke off ({why}). It was sent, and may have happened"
            return Stop(Reason.RECONCILIATION, f"{detail}: {self._effect.summary}")
        return ToolError("no_answer", f"The call to {origin} broke off ({why}). It changed nothing.")

    def _output(self, response: ApiResponse, fields: str) -> Output:
        output = format_response(response, self._operation, fields, is_write=self._is_write)
        return replace(output, text=self._api.keyring.hide(output.text))


def _json(value: object, indent: int = 0) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=indent).decode()
