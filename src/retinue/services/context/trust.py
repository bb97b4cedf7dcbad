"""Which workspaces the user trusts. Trust is recorded by digest, so it lapses when the files change."""

import os
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path

import msgspec

from retinue.codegen.runner.catalog import GeneratorCatalog, UnreadableGeneratorsError
from retinue.config.agents import agent_files
from retinue.config.workspace import SETTINGS_FILE, Workspace, has_content
from retinue.core.digests import digest, digest_of
from retinue.core.limits import PROJECT_FILES
from retinue.core.permissions.secret_files import is_secret
from retinue.core.ports.providers import Profile
from retinue.ledger.sqlite import storage_errors
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outside_run
from retinue.system.files import current_digest, write_atomically

_OWN = ""
_RESTRICTIONS = ".restrictions"
# Folders that programs keep among their settings and change by themselves, which trust ignores
_VOLATILE = frozenset({"node_modules", "worktrees", ".git"})


def covered_files(app: AppContext, workspace: Workspace) -> list[Path]:
    """Return the repository's files that trust applies to: its settings, agents and generators."""
    agents = [file.path for file in agent_files(workspace, app.folders.config) if file.origin == "workspace"]
    generators = map(Path, GeneratorCatalog(str(workspace.root)).own_files.values())
    return [path for path in (workspace.root / SETTINGS_FILE, *agents, *generators) if os.path.lexists(path)]


def project_files(workspace: Workspace, profile: Profile) -> list[Path]:
    """Return the files that a provider would load from the workspace and the repository around it."""
    folders = [workspace.root, *workspace.root.parents]
    top = next((index for index, folder in enumerate(folders) if has_content(folder / ".git")), 0)
    paths = (folder / name for folder in folders[: top + 1] for name in profile.project_files)
    return [path for path in paths if has_content(path)]


def differing_files(workspace: Path, root: Path, prefix: str, profile: Profile) -> dict[str, str] | None:
    """Return a provider's files in a worktree that are not as in the workspace, each with the workspace's.

    It is None if the worktree has one that cannot be covered that way.
    """
    differing = {}
    for up in ("../" * depth for depth in range(prefix.count("/") + 1)):
        for name in profile.project_files:
            trusted, own = (Path(os.path.normpath(folder / up / name)) for folder in (workspace, root))
            wanted, found = (_digests([path], profile, path.parent) for path in (trusted, own))
            if wanted == found or (is_secret(name) and not found):
                continue
            is_other_kind = own.is_symlink() or (own.exists() and own.is_dir() != trusted.is_dir())
            if not wanted or is_other_kind or is_secret(name):
                return None
            differing[str(own)] = str(trusted)
    return differing


def restrictions(app: AppContext, workspace: Workspace, profile: Profile) -> tuple[str, ...]:
    """Return what a provider's settings deny, and denied when trusted, since an agent may edit them."""
    recorded = _recorded(app, workspace).get(profile.id + _RESTRICTIONS, "[]")
    earlier = [] if is_trusted(app, workspace, profile) else msgspec.json.decode(recorded, type=list[str])
    return (*earlier, *profile.restrictions(app.environ, project_files(workspace, profile)))


def trusts_all(app: AppContext) -> bool:
    """Return whether `RETINUE_TRUST` makes every workspace trusted."""
    return app.environ.get("RETINUE_TRUST") == "1"


def is_trusted(app: AppContext, workspace: Workspace, profile: Profile | None = None) -> bool:
    """Return whether the workspace's files are as they were when the user trusted them.

    With `profile`, that provider's files must be unchanged too. Their trust lapses separately.
    """
    if trusts_all(app):
        return True
    if workspace.url:
        return app.config.serves(workspace.url)
    if not (trusted := _recorded(app, workspace)):
        return False
    try:
        return trusted.get(_OWN) == _fingerprint(covered_files(app, workspace)) and (
            profile is None or _matches(trusted.get(profile.id), project_files(workspace, profile), profile)
        )
    except (OSError, ValueError, UnreadableGeneratorsError):
        return False


def trust(app: AppContext) -> None:
    """Trust the current workspace's files as they are now."""
    require_outside_run(app, "trust a workspace")
    _save(app, _groups(app))


def trust_written(app: AppContext, written: Collection[Path]) -> None:
    """Trust the files that Retinue has just written, unless that would cover others that are unread."""
    require_outside_run(app, "trust a workspace")
    unread = unread_files(app, written)
    if _OWN not in unread:
        _save(app, {name: paths for name, paths in _groups(app).items() if name not in unread})


def unread_files(app: AppContext, written: Collection[Path]) -> dict[str, list[Path]]:
    """Return the files besides `written` in each group where those are not trusted as they are now."""
    known = _recorded(app, app.workspace)
    others = {name: [each for each in paths if each not in written] for name, paths in _groups(app).items()}
    return {
        name: paths
        for name, paths in others.items()
        if paths and not _matches(known.get(name), paths, app.providers.get(name))
    }


def _groups(app: AppContext) -> dict[str, list[Path]]:
    """Return the files to trust, by provider. Retinue's own are under `_OWN`."""
    files = {name: project_files(app.workspace, profile) for name, profile in app.providers.items()}
    return files | {_OWN: covered_files(app, app.workspace)}


def _recorded(app: AppContext, workspace: Workspace) -> dict[str, str]:
    try:
        return msgspec.json.decode(_record_path(app, workspace).read_bytes(), type=dict[str, str])
    except (OSError, ValueError):
        return {}


def _save(app: AppContext, groups: dict[str, list[Path]]) -> None:
    record = _record_path(app, app.workspace)
    app.make_state_folder()
    with storage_errors(record):
        digests = {name: _fingerprint(paths, app.providers.get(name)) for name, paths in groups.items()}
        for name in groups.keys() - {_OWN}:
            if groups[name] and (denied := app.providers[name].restrictions(app.environ, groups[name])):
                digests[name + _RESTRICTIONS] = msgspec.json.encode(denied).decode()
        write_atomically(record, msgspec.json.encode(digests), new_mode=0o600)


def revoke(app: AppContext) -> None:
    record = _record_path(app, app.workspace)
    with storage_errors(record):
        record.unlink(missing_ok=True)


def _matches(recorded: str | None, paths: Collection[Path], profile: Profile | None) -> bool:
    # A record of format 1 also covers what a program writes by itself.
    return recorded in (_fingerprint(paths, profile), _fingerprint(paths))


def _fingerprint(paths: Iterable[Path], profile: Profile | None = None) -> str:
    return digest_of({ascii(name): found for name, found in _digests(paths, profile).items()})


def _digests(
    paths: Iterable[Path], profile: Profile | None, start: Path | None = None
) -> dict[str, str | None]:
    """Return the digest of each file, by its path or its path from `start`. Too many never match again.

    With `profile`, what that program writes by itself is left out, and so are folders.
    """
    files = list(islice(_files_in(paths), PROJECT_FILES + 1))
    if len(files) > PROJECT_FILES:
        return {"": os.urandom(32).hex()}
    digests: dict[str, str | None] = {}
    for path in files:
        name = str(path.relative_to(start) if start else path)
        if not profile:
            digests[name] = current_digest(Path(os.path.realpath(path)))
        elif path.is_file() and (content := profile.trusted_content(path, path.read_bytes())) is not None:
            digests[name] = digest(content)
    return digests


def _files_in(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        yield path
        if path.is_dir():
            yield from _files_in(sorted(each for each in path.iterdir() if each.name not in _VOLATILE))


def _record_path(app: AppContext, workspace: Workspace) -> Path:
    return app.folders.state / "trust" / f"workspace-{workspace.id}"
