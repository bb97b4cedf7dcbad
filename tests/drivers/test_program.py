import asyncio

from retinue.core.permissions.policy import SandboxSettings
from retinue.drivers.external import limits
from retinue.drivers.external.program import Program
from retinue.system.process_info import status_of
from tests.support.waiting import wait_until


def test_what_a_program_prints_as_it_exits_is_read_though_the_reader_was_held_up(workspace, monkeypatch):
    workspace.confinement = SandboxSettings(enabled=False)  # so that its process id is the machine's
    monkeypatch.setattr(limits, "EXIT_SECONDS", 0.005)

    async def converse():
        program = Program("It")
        async with program.running(
            workspace.sandboxes.commands, ["sh", "-c", "echo $$; read _; echo last"], {}
        ):
            pid, reading = int(await program.read()), asyncio.create_task(program.read())
            for _ in range(3):  # for it to begin waiting
                await asyncio.sleep(0)
            program.write(b"\n")
            wait_until(lambda: not status_of(pid))
            return await reading

    assert asyncio.run(converse()) == b"last\n"
