"""A session with a plain command. It reports nothing, so only its exit shows that it took the prompt."""

from collections.abc import Mapping

from retinue.core.ports.drivers import Handler
from retinue.core.ports.turns import ProviderFailure, Spent
from retinue.drivers.external import limits
from retinue.drivers.external.session import SessionContext


class CommandSession:
    arguments = ()
    version = None

    def __init__(self, context: SessionContext) -> None:
        self._program = context.program
        self._observer = context.observer
        self.variables: Mapping[str, str] = {"RETINUE_PROVIDER_MODEL": context.request.model or ""}
        self.handlers: Mapping[str, Handler] = {}

    async def open(self) -> None:
        pass

    async def run_turn(self, prompt: str) -> str:
        program, output = self._program, bytearray()
        program.write(prompt.encode())
        program.end_input()
        while chunk := await program.read():
            output += chunk
            if len(output) > limits.TEXT_BYTES:
                self._observer.observe(Spent(None, None))
                raise program.flood_error(f"an answer of more than {limits.TEXT_BYTES:,} bytes")
        status = await program.status()
        if status < 0:
            raise ProviderFailure("uncertain", "died", f"{program.title} was killed by signal {-status}.")
        self._observer.observe(Spent(None, None))
        if status:
            raise ProviderFailure(
                "permanent", "died", f"{program.title} exited with status {status}.", "Run it by itself."
            )
        return output.decode("utf-8-sig", errors="replace").replace("\0", "\ufffd").removesuffix("\n")

    async def steer(self, text: str) -> None:
        raise NotImplementedError

    def interrupt(self) -> None:
        self._program.signal()
