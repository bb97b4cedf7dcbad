"""A cloud's model that is reached with the user's login to that cloud, in place of a key."""

import asyncio
import os
import signal
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from retinue.core.digests import digest_of
from retinue.core.errors import UsageError, how_to_add
from retinue.core.ports.models import Completion, ModelFailure, ModelRequest, ModelSettings
from retinue.core.runs.usage import Account
from retinue.models import limits
from retinue.models.clouds.addresses import aws_region
from retinue.models.clouds.credentials import Grant, NoGrant
from retinue.models.failures import Refusal, quoted
from retinue.models.kinds import Cloud, kind_of, split_model
from retinue.models.remote import RemoteModel
from retinue.system.interpreter import python_command

if TYPE_CHECKING:
    from retinue.models.connection import ModelConnection

_UNTIL_SIGNED_IN = dict.fromkeys(("AWS_DEFAULT_REGION", "GOOGLE_CLOUD_PROJECT"), "unknown")


class SignedInModel(RemoteModel):
    def __init__(self, settings: ModelSettings, environ: Mapping[str, str], cloud: Cloud) -> None:
        # The libraries take an empty variable for a value.
        self._given = {name: value for name, value in environ.items() if value}
        super().__init__(settings, _UNTIL_SIGNED_IN | self._given)
        self._cloud = cloud
        self._grant: Grant | None = None
        self._has_worked = False

    @property
    def account(self) -> Account:
        """The account, told by the settings that choose it, since its tokens change."""
        chosen = [self._given.get(name) for name in self._cloud.variables]
        return Account("key", digest_of(ascii([self._cloud.name, self._settings.base_url, chosen])))

    def check(self) -> None:
        super().check()
        if not _is_installed(self._cloud.library):
            extra = split_model(self._settings.model)[0]
            hint = f"{self._key_hint()}, or add the library that signs in to {self._cloud.name}."
            raise UsageError(
                "no_model_key", f"There is no key for {self._settings.model}.", f"{hint} {how_to_add(extra)}"
            )

    async def _connect(self) -> "ModelConnection":
        grant = self._grant
        if not grant or (grant.expires and grant.expires < time.time() + limits.RENEW_SECONDS):
            grant = await self._sign_in()
            self._environ = grant.defaults | self._given
            # As the key, the token is kept out of messages: AWS quotes it when it refuses a signature.
            self._endpoint = replace(
                self._resolve(),
                key=grant.token or grant.secret_key,
                key_variable=f"your login to {self._cloud.name}",
            )
            self._grant, self._has_worked = grant, False
        return await super()._connect()

    def _credentials(self, url: str, body: bytes) -> Mapping[str, str]:
        assert self._grant
        grant = self._grant
        if not grant.access_key:
            return grant.headers | {"authorization": f"Bearer {grant.token}"}

        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.credentials import Credentials

        try:
            region = aws_region(self._settings, self._environ)
        except UsageError as error:
            raise ModelFailure("rejected", str(error)) from None
        request = AWSRequest("POST", url, data=body)
        SigV4Auth(Credentials(grant.access_key, grant.secret_key, grant.token), "bedrock", region).add_auth(
            request
        )
        return dict(request.headers)

    async def complete(self, request: ModelRequest, on_text: Callable[[str], None]) -> Completion:
        completion = await super().complete(request, on_text)
        self._has_worked = True
        return completion

    def _adapt(self, refusal: Refusal) -> bool:
        if refusal.status not in (401, 403):
            return super()._adapt(refusal)
        self._grant = None  # Credentials that name no end can be replaced while a run lasts.
        return self._has_worked

    async def _sign_in(self) -> Grant:
        answer = await _ask_library(self._settings.model, self._given)
        if isinstance(answer, Grant):
            return answer
        problem = (
            f"Cannot sign in to {self._cloud.name}: {quoted(answer.reason, self._endpoint).rstrip('.')}."
        )
        if answer.is_unreachable:
            raise ModelFailure("unreachable", f"{problem} Check the network.")
        raise ModelFailure("auth", f"{problem} {self._key_hint()}, or run `{self._cloud.sign_in}`.")

    def _key_hint(self) -> str:
        if self._settings.base_url:
            return "Name a key's variable in api_key_env"
        return f"Set {kind_of(self._settings.model).key_variables[0]}"


async def _ask_library(model: str, environ: Mapping[str, str]) -> Grant | NoGrant:
    child = await asyncio.create_subprocess_exec(
        *python_command("retinue.models.clouds.credentials"),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        env=environ,
        start_new_session=True,  # Without a terminal, nothing can stop to ask for a code.
    )
    try:
        async with asyncio.timeout(limits.SIGN_IN_SECONDS):
            printed, _ = await child.communicate(model.encode(errors="replace"))
        answer: Grant | NoGrant = msgspec.json.decode(printed, type=Grant | NoGrant)
    except TimeoutError:
        return NoGrant(f"there was no answer in {limits.SIGN_IN_SECONDS:g} seconds", is_unreachable=True)
    except ValueError:
        return NoGrant("its library gave no answer")
    finally:
        if child.returncode is None:
            with suppress(OSError):
                os.killpg(child.pid, signal.SIGKILL)
            await child.wait()
    return answer


def _is_installed(module: str) -> bool:
    try:
        return bool(find_spec(module))
    except ImportError:  # Its parent package is missing too.
        return False
