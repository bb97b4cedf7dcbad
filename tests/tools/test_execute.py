import sys

import pytest
from msgspec.structs import replace

from retinue.core.limits import RESULT_BYTES
from retinue.core.permissions.effects import Capability, Effect
from retinue.core.ports.tools import Output


def test_arguments_reach_the_program_as_they_are(workspace):
    argv = ("echo", "$HOME; *")
    assert replace(workspace.plan("exec", argv=list(argv)).effect, unconfined=None) == (
        Effect("exec", "echo '$HOME; *'", (Capability.EXEC,), argv=argv)
    )
    assert workspace.output("exec", argv=list(argv)) == Output("$HOME; *\n\n[Exit status 0.]")


def test_a_program_runs_in_the_root_with_the_given_environment_and_no_input(workspace):
    workspace.add({"run": "#!/bin/sh\npwd; cat; echo $HOME >&2; exit 3"})
    (workspace.root / "run").chmod(0o755)
    assert workspace.output("exec", argv=["./run"]) == (
        Output(f"{workspace.root}\n{workspace.outside}\n\n[Exit status 3.]", "exit_status")
    )


def test_a_timeout_keeps_the_output_so_far(workspace):
    output = workspace.output("exec", argv=["sh", "-c", "echo begun; sleep 600"], timeout=1.0)
    assert output == Output("begun\n\n[Killed after 1 s. `timeout` allows up to 1800.]", "timeout")


def test_a_death_by_signal_is_named(workspace):
    assert workspace.call("exec", argv=["sh", "-c", "kill -9 $$"]).startswith("[Killed by signal 9")


def test_a_flood_of_undecodable_bytes_fits_one_result(workspace):
    code = r"import sys; sys.stdout.buffer.write(b'first' + b'\xff' * 9_000_000 + b'last')"
    text = workspace.call("exec", argv=[sys.executable, "-c", code])
    assert len(text.encode()) < RESULT_BYTES
    assert text.startswith("first") and "bytes omitted" in text and text.endswith("last\n\n[Exit status 0.]")


@pytest.mark.parametrize(
    ("argv", "said"),
    [
        (["no-such-program"], "It is not on PATH."),
        ([""], "It is not on PATH."),
        (["ls -l | wc"], "There is no shell."),
        (["export", "A=1"], "There is no shell."),
        (["A=1", "make"], "There is no shell."),
        (["plain"], "use ./plain"),
        (["./plain"], "is not executable"),
        (["./headless"], "needs a #! line"),
        (["./windows"], "ends in CRLF"),
        (["echo", "a\0"], "NUL"),
        (["echo", "x" * 9_000_000], "too long"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_program_that_cannot_start_gets_advice(workspace, argv, said):
    workspace.add({"plain": "", "headless": "echo a", "windows": "#!/bin/sh\r\n"})
    for name in ("headless", "windows"):
        (workspace.root / name).chmod(0o755)
    assert said in workspace.failure("exec", argv=argv).message
