import subprocess

import pytest

from tests.support import agents
from tests.support.project import RETINUE, TIMEOUT


@pytest.mark.parametrize("provider", agents.PROVIDERS)
def test_the_real_program_lists_the_entry_until_it_is_removed(project, setup, provider):
    def listing():
        options = {"cwd": project.root, "env": project.environ, "text": True, "timeout": TIMEOUT}
        done = subprocess.run(
            [provider, "mcp", "list"], stdin=subprocess.DEVNULL, capture_output=True, **options
        )
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    agents.install(project, provider)
    setup.add(provider)
    assert RETINUE in listing()
    setup.remove(provider)
    assert RETINUE not in listing()
