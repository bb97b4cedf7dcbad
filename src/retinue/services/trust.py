"""What the user has trusted, by digest, so that trust lapses when the thing changes."""

import os
from pathlib import Path

from retinue.config.agents import agent_files
from retinue.config.workspace import SETTINGS_FILE, Workspace
from retinue.core.digests import digest_of
from retinue.ledger.sqlite import storage_errors
from retinue.services.site import Site
from retinue.system.files import current_digest, write_atomically


def covered_files(site: Site, workspace: Workspace) -> list[Path]:
    """The repository's files that can choose more once it is trusted."""
    agents = [file.path for file in agent_files(workspace, site.folders.config) if file.origin == "workspace"]
    return [path for path in (workspace.root / SETTINGS_FILE, *agents) if os.path.lexists(path)]


def is_trusted(site: Site, workspace: Workspace) -> bool:
    if site.environ.get("RETINUE_TRUST") == "1":
        return True
    try:
        return _record(site, workspace).read_bytes() == _fingerprint(site, workspace)
    except OSError:
        return False


def trust(site: Site) -> None:
    record = _record(site, site.workspace)
    site.make_state_folder()
    with storage_errors(record):
        write_atomically(record, _fingerprint(site, site.workspace), new_mode=0o600)


def revoke(site: Site) -> None:
    record = _record(site, site.workspace)
    with storage_errors(record):
        record.unlink(missing_ok=True)


def _fingerprint(site: Site, workspace: Workspace) -> bytes:
    files = covered_files(site, workspace)
    return digest_of(
        {ascii(path.name): current_digest(Path(os.path.realpath(path))) for path in files}
    ).encode()


def _record(site: Site, workspace: Workspace) -> Path:
    return site.folders.state / "trust" / f"workspace-{workspace.id}"
