"""Deleting old runs, the data that only they use, and old cache files."""

import os
import shutil
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from msgspec import Struct

from retinue.core.errors import RetinueError
from retinue.ledger import pruning, registry, team
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outside_run
from retinue.services.context.checkout import Checkout
from retinue.services.history.diffs import is_patch_behind
from retinue.services.history.discarding import worktree_owners
from retinue.services.snapshots.baseline import prune_baselines

_CACHES = ("generated", "prices", "search")


class Pruned(Struct):
    """What `prune` deleted, or would delete."""

    runs: list[str] = []
    worktrees: list[str] = []
    kept: dict[str, str] = {}
    """The reason why each old run that stays was not deleted."""
    artifacts: int = 0
    cache_files: int = 0
    generations: int = 0
    submodule_branches: dict[str, list[str]] = {}
    """The submodules in which each deleted branch stays, since nothing else there leads to its commits."""


def prune(
    app: AppContext, days: float, *, everywhere: bool, dry_run: bool, delete_ignored: bool = False
) -> Pruned:
    """Delete the conversations that ended over `days` ago, unless work or news of their end would be lost."""
    require_outside_run(app, "delete runs")
    before = datetime.now(UTC) - timedelta(days=days)
    pruned = Pruned()
    senders = (one for one in team.members(app.reader) if not one.has_left)
    untold = {run.conversation: one.name for one in senders for run in team.untold(app.reader, one.id)}
    for conversation in pruning.conversations(app.reader, None if everywhere else app.workspace.id):
        if not pruning.had_ended(app.reader, conversation, before):
            continue
        if conversation in untold:
            pruned.kept[conversation] = f"`{untold[conversation]}` has yet to hear of its end."
            continue
        run = app.reader.run(conversation)
        run_ids = pruning.run_ids(app.reader, conversation)
        if is_patch_behind(app, run):
            pruned.kept[conversation] = f"Its latest changes are only on the host {run.host}."
            continue
        try:
            # A cluster's workers remove their own worktrees once the run is gone.
            owners = worktree_owners(app, run)
            checkouts = [Checkout(app, each, each.worktree) for each in owners if each.worktree]
            for owner, checkout in zip(owners, checkouts, strict=True):
                app.require_here(owner)
                checkout.require_merged(delete_ignored=delete_ignored)
            lasting = {checkout.branch: checkout.lasting_branches() for checkout in checkouts}
            if not dry_run and checkouts and pruning.had_ended(app.reader, conversation, before):
                for checkout in checkouts:
                    checkout.remove()
                    checkout.forget_kept_work()
        except RetinueError as error:
            pruned.kept[conversation] = error.message
            continue
        if dry_run or pruning.delete(app.ledger, conversation, before):
            pruned.runs += run_ids
            if not dry_run:
                for name in run_ids:
                    shutil.rmtree(app.folders.conversation(name), ignore_errors=True)
            pruned.worktrees += lasting
            pruned.submodule_branches |= {branch: paths for branch, paths in lasting.items() if paths}
    if not dry_run and app.reader.cursor():
        pruned.artifacts = pruning.delete_unused(app.ledger)
        prune_baselines(app, before, everywhere=everywhere)
    workspace = None if everywhere else app.workspace.id
    pruned.generations = registry.count_generations(app.reader, workspace, before)
    if pruned.generations and not dry_run:
        with app.ledger.change():
            registry.delete_generations(app.ledger, workspace, before)
    pruned.cache_files = sum(_prune_cache(app, name, before, dry_run) for name in _CACHES)
    return pruned


def _prune_cache(app: AppContext, name: str, before: datetime, dry_run: bool) -> int:
    count = 0
    with suppress(OSError), os.scandir(app.folders.cache / name) as entries:
        for entry in entries:
            with suppress(OSError):
                # Deleting a lock would let two processes hold it.
                if not entry.name.endswith(".lock") and entry.stat().st_mtime <= before.timestamp():
                    if not dry_run:
                        os.unlink(entry)
                    count += 1
    return count
