"""The driver that runs an external agent program."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

import msgspec
from msgspec.structs import replace

from retinue.core.errors import RetinueError, UsageError
from retinue.core.permissions.policy import DEFAULT_POLICY
from retinue.core.ports.drivers import DriverConfig, RunContext
from retinue.core.ports.readiness import Evidence, Observed
from retinue.core.ports.sandbox import Sandboxes
from retinue.core.ports.turns import DispatchRequest, ProviderFailure
from retinue.core.runs.spec import RunSpec
from retinue.core.secrets import Secrets
from retinue.drivers.external.gateway import ModelGateway
from retinue.drivers.external.launch import Launch
from retinue.drivers.external.session import OpenSession
from retinue.drivers.external.setup import ProgramSetup
from retinue.drivers.external.turn import OWN_MODEL, perform_turn, wire_prompt
from retinue.system.programs import find_program
from retinue.system.scratch import scratch_folder


class ProgramDriver:
    may_block_on_approval = True

    def __init__(
        self, config: DriverConfig, open_session: OpenSession, setup: type[ProgramSetup] = ProgramSetup
    ) -> None:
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
        self._setup = setup
        self._program = find_program(profile.command[0], config.environ)

    def with_model(self, model: str) -> "ProgramDriver":
        return ProgramDriver(replace(self._config, model=model), self._open_session, self._setup)

    def measures(self, limit: str) -> bool:
        return limit in self._profile.capabilities.enforceable

    def evidence(self) -> Evidence:
        profile = self._profile
        missing = Observed(False, f"There is no program `{profile.command[0]}` on PATH.", profile.install)
        found = Observed(True) if self._program else missing
        return Evidence(
            provider=profile.id, installed=found, has_route=Observed(self._program is not None or None)
        )

    async def examine(self, root: Path, sandboxes: Sandboxes) -> Evidence:
        evidence = self.evidence()
        met = Observed(True)
        if not self._program:
            return evidence
        if not self._profile.capabilities.observe:  # Starting a plain command would run it.
            return replace(evidence, identity_verified=met, transport_ready=met, permission_ready=met)
        secrets = Secrets({}, ())
        with scratch_folder() as folder:
            request = DispatchRequest(
                root=root,
                folder=folder / "settings",
                is_confined=self._is_confined(sandboxes),
                policy=DEFAULT_POLICY,
            )
            with self._launch(
                request, sandboxes, ModelGateway(self._config.environ, str), secrets.add
            ) as launch:
                return await self._try(launch, evidence, secrets)

    async def _try(self, launch: Launch, evidence: Evidence, secrets: Secrets) -> Evidence:
        met = Observed(True)
        try:
            async with launch.started():
                pass
        except ProviderFailure as failure:
            stderr = "" if failure.is_explained else launch.program.stderr
            unmet = Observed(False, secrets.hide(f"{failure.message}\n{stderr}".strip()), failure.hint)
            evidence = replace(evidence, version=launch.session.version)
            if failure.code == "outdated":
                return replace(evidence, identity_verified=unmet)
            if failure.code == "logged_out":
                return replace(evidence, identity_verified=met, transport_ready=met, permission_ready=unmet)
            return replace(evidence, transport_ready=unmet)
        evidence = replace(evidence, version=launch.session.version, payer=launch.account.payer)
        return replace(evidence, identity_verified=met, transport_ready=met, permission_ready=met)

    def preview(self, spec: RunSpec, prompt: str) -> bytes:
        """Return what the program is given. It writes the request to the model itself."""
        fields = (
            {"instructions": spec.instructions} if self._profile.capabilities.instructions == "field" else {}
        )
        return msgspec.json.encode(fields | {"prompt": wire_prompt(self._profile, spec.instructions, prompt)})

    async def perform(self, ctx: RunContext) -> str:
        def launch(request: DispatchRequest) -> AbstractContextManager[Launch]:
            gateway = ModelGateway(self._config.environ, ctx.hide_secrets)
            return self._launch(request, ctx.sandboxes, gateway, ctx.add_secrets)

        async def ask() -> str:
            model = None if self.model == OWN_MODEL else self.model
            is_confined = self._is_confined(ctx.sandboxes)
            return await perform_turn(ctx, self._profile, launch, model, is_confined=is_confined)

        if not ctx.spec.schema:
            return await ask()
        from retinue.drivers.answers import typed_answer

        return await typed_answer(ctx, ask, can_ask_again=self._profile.capabilities.continues)

    async def close(self) -> None:
        pass

    def _is_confined(self, sandboxes: Sandboxes) -> bool:
        return not sandboxes.commands.unconfined and self._profile.settings.confine is not False

    @contextmanager
    def _launch(
        self,
        request: DispatchRequest,
        sandboxes: Sandboxes,
        gateway: ModelGateway,
        add_secrets: Callable[[Mapping[str, str]], None],
    ) -> Iterator[Launch]:
        assert self._program
        with closing(gateway):
            setup = self._setup(self._profile, request, self._config.environ, gateway, add_secrets)
            try:
                setup.prepare()
            except OSError as error:
                message = f"The private settings of {self._profile.title} cannot be made: {error}."
                raise RetinueError("os_error", message) from error
            yield Launch(self._config, self._program, setup, sandboxes, self._open_session)
