import asyncio

from retinue.drivers.external import limits
from retinue.drivers.external.program import Program
from retinue.system.process_info import status_of
from tests.support.waiting import wait_until


def test_what_a_program_prints_as_it_exits_is_read_though_the_reader_was_held_up(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "EXIT_SECONDS", 0.005)

    async def converse():
        program = Program("It")
        async with program.running(["sh", "-c", "echo $$; read _; echo last"], tmp_path, {}, tmp_path.name):
            pid, reading = int(await program.read()), asyncio.create_task(program.read())
            for _ in range(3):  # for it to begin waiting
                await asyncio.sleep(0)
            program.write(b"\n")
            wait_until(lambda: not status_of(pid))
            return await reading

    assert asyncio.run(converse()) == b"last\n"
