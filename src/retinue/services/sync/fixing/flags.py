"""Flags the edits of an agent that a reviewer should look at before trusting the checks."""

import os
from pathlib import Path

from retinue.codegen.runner.outputs import recorded
from retinue.services.fixing.scripts import check_programs
from retinue.services.fixing.suspects import (
    Flag,
    is_configuration,
    is_test,
    new_suppressions,
    suppressions,
)
from retinue.services.sync.fixing.tree import Inventory
from retinue.services.sync.generated.protected_files import Digests, ProtectedFiles
from retinue.services.sync.spec import SyncSettings


def flags(
    root: Path, settings: SyncSettings, protected: ProtectedFiles, inventory: Inventory, changes: Digests
) -> list[Flag]:
    commands = set(check_programs(settings.checks.values()))
    outputs = tuple(
        os.path.normpath(f"{api.output}/{prefix}") + "/"
        for api in settings.paths
        for prefix in recorded(str(root / api.output))
    )
    found = []
    for path, content in changes.items():
        verb = "deleted" if content is None else "changed" if path in inventory else "added"
        if path in protected.schemas:
            found.append(Flag(kind=f"{verb}_schema", path=path))
        elif path in protected.generated:
            found.append(Flag(kind=f"{verb}_generated_file", path=path))
        elif verb == "added" and path.startswith(outputs):  # It may shadow a generated module.
            found.append(Flag(kind="added_among_generated_files", path=path))
        elif path in protected.settings or path in commands or is_configuration(path):
            found.append(Flag(kind=f"{verb}_configuration", path=path))
        elif is_test(path) and verb != "added":
            found.append(Flag(kind=f"{verb}_test", path=path))
        known = inventory[path].suppressions if path in inventory else {}
        found += new_suppressions(path, known, suppressions(root / path))
    return found
