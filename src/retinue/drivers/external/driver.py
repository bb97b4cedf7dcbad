"""The driver that runs an external agent program."""

import os
from pathlib import Path

import msgspec
from msgspec.structs import replace

from retinue.core.errors import UsageError
from retinue.core.permissions.policy import DEFAULT_POLICY
from retinue.core.ports.drivers import DriverConfig, RunContext
from retinue.core.ports.readiness import Evidence, Observed
from retinue.core.ports.turns import DispatchRequest, ProviderFailure
from retinue.core.runs.spec import RunSpec
from retinue.drivers.external.launch import Launch
from retinue.drivers.external.session import OpenSession
from retinue.drivers.external.turn import Turn, wire_prompt
from retinue.models.registry import key_variables
from retinue.system.programs import find_program

OWN_MODEL = "default"
"""The name for whichever model the program's own settings choose."""


class ProgramDriver:
    may_block_on_approval = True

    def __init__(self, config: DriverConfig, open_session: OpenSession) -> None:
        if config.tools:
            raise UsageError(
                "unsupported", f"`{config.profile.id}` cannot be given Python functions as tools."
            )
        if config.api_tools and not config.profile.capabilities.observe:
            raise UsageError("unsupported", f"`{config.profile.id}` cannot be given an API's tools.")
        self.tools = tuple(tool.spec for tool in config.api_tools)
        self.model = config.model or OWN_MODEL
        self._config = config
        self._profile = profile = config.profile
        self._open_session = open_session
        # The program's settings can name any variable, so it gets all but other vendors' keys.
        foreign = () if profile.keys is None else key_variables(config.aliases).difference(profile.keys)
        self._environ = {name: value for name, value in config.environ.items() if name not in foreign}
        self._program = find_program(profile.command[0], self._environ)

    def measures(self, limit: str) -> bool:
        return limit in self._profile.capabilities.measures

    def evidence(self) -> Evidence:
        profile = self._profile
        missing = Observed(False, f"There is no program `{profile.command[0]}` on PATH.", profile.install)
        found = Observed(True) if self._program else missing
        return Evidence(
            provider=profile.id, installed=found, has_route=Observed(self._program is not None or None)
        )

    async def examine(self, root: Path) -> Evidence:
        evidence = self.evidence()
        met = Observed(True)
        if not self._program:
            return evidence
        if not self._profile.capabilities.observe:  # Starting a plain command would run it.
            return replace(evidence, identity_verified=met, transport_ready=met, permission_ready=met)
        launch = self._launch(DispatchRequest(root=root, policy=DEFAULT_POLICY))
        try:
            async with launch.started(os.urandom(8).hex()):
                pass
        except ProviderFailure as failure:
            stderr = "" if failure.is_explained else launch.program.stderr
            unmet = Observed(False, f"{failure.message}\n{stderr}".strip(), failure.hint)
            evidence = replace(evidence, version=launch.session.version)
            if failure.code == "outdated":
                return replace(evidence, identity_verified=unmet)
            if failure.code == "logged_out":
                return replace(evidence, identity_verified=met, transport_ready=met, permission_ready=unmet)
            return replace(evidence, transport_ready=unmet)
        version = launch.session.version
        return replace(
            evidence, identity_verified=met, transport_ready=met, permission_ready=met, version=version
        )

    def preview(self, spec: RunSpec, prompt: str) -> bytes:
        """Return what the program is given. It writes the request to the model itself."""
        fields = (
            {"instructions": spec.instructions} if self._profile.capabilities.instructions == "field" else {}
        )
        return msgspec.json.encode(fields | {"prompt": wire_prompt(self._profile, spec.instructions, prompt)})

    async def perform(self, ctx: RunContext) -> str:
        return await Turn(
            ctx, self._profile, self._launch, None if self.model == OWN_MODEL else self.model
        ).run()

    async def close(self) -> None:
        pass

    def _launch(self, request: DispatchRequest) -> Launch:
        assert self._program
        return Launch(self._config, self._program, self._environ, request, self._open_session)
