"""Checks of an installation and a workspace. None changes anything, and one that fails hides no other."""

import asyncio
import re
import subprocess
from collections.abc import Callable, Iterable, Iterator

from retinue.codegen.runner.catalog import Catalog
from retinue.codegen.runner.maps import mapped_outputs, stale_maps
from retinue.config.repository import RepositoryConfig, load_apis
from retinue.config.workspace import SETTINGS_FILE
from retinue.core.errors import RetinueError, extra_missing
from retinue.core.health import Finding
from retinue.drivers.registry import DIRECT
from retinue.models.registry import resolve_model
from retinue.services.admin import providers
from retinue.services.admin.extensions import health as extensions
from retinue.services.admission.agents import Roster
from retinue.services.codegen import generators
from retinue.services.context.app import Site
from retinue.services.setup import health as setup
from retinue.system.programs import find_program
from retinue.system.tmux.limits import ANSWER_SECONDS
from retinue.tools.exec.confined import shortfall

_OLDEST_TMUX = (3, 2)


def examine(site: Site) -> Iterator[Finding]:
    """Each area has at least one. A fault that several meet is reported by the first."""
    seen = set[str]()
    for area, check in _CHECKS.items():
        found = list(_attempted(area, check, site)) or [Finding(area, "ok", "Nothing is amiss.")]
        if found[-1].level == "error" and found[-1].message in seen:
            found[-1] = Finding(area, "warning", "It could not be checked.", "Mend the errors above first.")
        seen.update(finding.message for finding in found)
        yield from found


def _attempted(area: str, check: Callable[[Site], Iterable[Finding]], site: Site) -> Iterator[Finding]:
    try:
        yield from check(site)
    except RetinueError as error:
        yield Finding(area, "error", error.message, error.hint or "Mend that, and check again.")
    except OSError as error:
        yield Finding(area, "error", f"{error.filename}: {error.strerror}.", "Check its owner and mode.")


def _ledger(site: Site) -> Iterator[Finding]:
    state = site.folders.state
    if faults := site.reader.faults():
        hint = "Restore it from a backup, or move it aside to start a new one."
        yield Finding("ledger", "error", f"The ledger is damaged: {faults[0]}", hint)
    if state.exists() and state.stat().st_mode & 0o077:
        yield Finding("ledger", "warning", f"Other users can look into {state}.", f"Run `chmod 700 {state}`.")


def _cluster(site: Site) -> Iterator[Finding]:
    if not (settings := site.config.cluster):
        return
    try:
        from retinue.services.cluster.client import connect
    except ImportError as error:
        raise extra_missing("cluster", "A cluster", error) from None
    asyncio.run(connect(settings, site.environ, site.reader.host))
    yield Finding(
        "cluster", "ok", f"Temporal answers at {settings.temporal}. This is the host {site.reader.host}."
    )


def _config(site: Site) -> Iterator[Finding]:
    _ = site.providers
    RepositoryConfig.load(site.workspace)
    if (site.workspace.root / SETTINGS_FILE).exists():
        load_apis(site.workspace, Catalog(str(site.workspace.root)))
    roster = Roster(site, site.workspace)
    for file in roster.all:
        try:
            roster.load(file)
        except RetinueError as error:
            yield Finding("config", "error", error.message, error.hint or "Mend that file.")


def _models(site: Site) -> Iterator[Finding]:
    for alias in site.config.models:
        resolve_model(alias, site.config.models)
    own = [name for name, profile in site.providers.items() if not profile.command and name != DIRECT]
    for each in asyncio.run(providers.survey(site, own)):
        known = (one for one in each.blockers if one.known)
        yield from (Finding("models", "warning", one.detail, one.hint) for one in known)


def _providers(site: Site) -> Iterator[Finding]:
    """One that is neither installed nor configured is not missed."""
    programs = {name: profile.command[0] for name, profile in site.providers.items() if profile.command}
    wanted = [
        name
        for name in programs
        if name in site.config.providers or find_program(programs[name], site.environ)
    ]
    for each in asyncio.run(providers.survey(site, wanted)) if wanted else ():
        if each.ready:
            yield Finding("providers", "ok", f"{each.id} {each.version or ''}".strip() + " is ready.")
        for blocker in [one for one in each.blockers if one.known] or each.blockers:
            yield Finding("providers", "warning", f"{each.id}: {blocker.detail}", blocker.hint)
    if not wanted:
        yield Finding("providers", "ok", "No other agent program is on PATH.")


def _tmux(site: Site) -> Iterator[Finding]:
    hint = f"For a team, install tmux {'.'.join(map(str, _OLDEST_TMUX))} or newer."
    try:
        said = subprocess.check_output(
            ["tmux", "-V"], env=site.environ, text=True, timeout=ANSWER_SECONDS
        ).strip()
    except (OSError, subprocess.SubprocessError):
        yield Finding("tmux", "warning", "There is no tmux that can be run.", hint)
        return
    if (numbers := re.search(r"(\d+)\.(\d+)", said)) and tuple(map(int, numbers.groups())) < _OLDEST_TMUX:
        yield Finding("tmux", "warning", f"{said} is too old.", hint)
    else:
        yield Finding("tmux", "ok", f"{said} is there.")


def _confinement(site: Site) -> Iterator[Finding]:
    if lack := shortfall(confinement := site.config.confinement(site.workspace)):
        hint = "Use Linux with user namespaces allowed, or keep `exec` at `ask`."
        yield Finding("confinement", "warning", lack, hint if confinement.enabled else "Remove that line.")


def _maps(site: Site) -> Iterator[Finding]:
    for output in mapped_outputs(site.workspace.root):
        if why := stale_maps(output):
            yield Finding("maps", "warning", why, "Run `retinue generate` again with --maps.")


def _generators(site: Site) -> Iterator[Finding]:
    for name, version in generators.outdated_clones(site).items():
        message = f"The stock `{name}` has changed since it was cloned, under Retinue {version}."
        hint = (
            f"See `retinue generators diff {name}`. Move your clone away, clone again, and redo your edits."
        )
        yield Finding("generators", "warning", message, hint)


_CHECKS: dict[str, Callable[[Site], Iterable[Finding]]] = {
    "ledger": _ledger,
    "config": _config,
    "cluster": _cluster,
    "models": _models,
    "providers": _providers,
    "tmux": _tmux,
    "confinement": _confinement,
    "setup": setup.findings,
    "extensions": extensions.findings,
    "maps": _maps,
    "generators": _generators,
}
