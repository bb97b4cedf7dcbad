import re
from pathlib import Path

from retinue.services.upgrading.installation import Installation, upgrade_commands


def test_an_upgrade_asks_for_the_extras_that_are_installed():
    *_, last = upgrade_commands(Installation("pip", "file:///retinue", "1", None, Path()), {})
    assert {"cluster", "server"} <= set(re.findall(r"\w+", last[-1].partition(" @ ")[0]))
