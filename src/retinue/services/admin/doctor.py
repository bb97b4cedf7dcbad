"""Checks an installation and a workspace. No check changes anything, and a failed one hides no other."""

import asyncio
import re
import subprocess
from collections.abc import Callable, Iterable, Iterator

from retinue.codegen.runner.catalog import GeneratorCatalog
from retinue.codegen.runner.maps import mapped_outputs, stale_maps
from retinue.config.repository import RepositoryConfig, load_apis
from retinue.config.workspace import SETTINGS_FILE
from retinue.core.errors import RetinueError, extra_missing
from retinue.core.health import Finding
from retinue.core.wording import counted
from retinue.drivers.registry import DIRECT
from retinue.ledger.database import DAMAGED_HINT
from retinue.ledger.sqlite import require_recent_sqlite
from retinue.models.registry import resolve_model
from retinue.services.admin import confinement, providers
from retinue.services.admin.extensions import health as extensions
from retinue.services.admission.agents import AgentRegistry
from retinue.services.codegen import generators
from retinue.services.context.app import AppContext
from retinue.services.setup import health as setup
from retinue.system.limits import TMUX_ANSWER_SECONDS
from retinue.system.programs import find_program

_OLDEST_TMUX = (3, 2)


def run_checks(app: AppContext) -> Iterator[Finding]:
    """Yield at least one finding for each area. An error that several checks hit is reported by the first."""
    seen: set[str] = set()
    for area, check in _CHECKS.items():
        found = list(_run_check(area, check, app)) or [Finding(area, "ok", "No problems were found.")]
        if found[-1].level == "error" and found[-1].message in seen:
            found[-1] = Finding(area, "warning", "It could not be checked.", "Fix the errors above first.")
        seen.update(finding.message for finding in found)
        yield from found


def _run_check(
    area: str, check: Callable[[AppContext], Iterable[Finding]], app: AppContext
) -> Iterator[Finding]:
    try:
        yield from check(app)
    except RetinueError as error:
        yield Finding(area, "error", error.message, error.hint or "Fix that, and check again.")
    except OSError as error:
        yield Finding(area, "error", f"{error.filename}: {error.strerror}.", "Check its owner and mode.")


def _ledger(app: AppContext) -> Iterator[Finding]:
    state = app.folders.state
    if not app.reader.address:
        require_recent_sqlite()
    if problems := app.reader.problems():
        more = f" It has {counted(len(problems), 'fault')} in all." if problems[1:] else ""
        yield Finding("ledger", "error", f"The ledger is damaged: {problems[0]}{more}", DAMAGED_HINT)
    if state.exists() and state.stat().st_mode & 0o077:
        yield Finding("ledger", "warning", f"Other users can access {state}.", f"Run `chmod 700 {state}`.")


def _cluster(app: AppContext) -> Iterator[Finding]:
    if not (settings := app.config.cluster):
        return
    try:
        from retinue.services.cluster.client import connect
    except ImportError as error:
        raise extra_missing("cluster", "A cluster", error) from None
    asyncio.run(connect(settings, app.environ, app.reader.host))
    yield Finding(
        "cluster", "ok", f"Temporal answers at {settings.temporal}. This is the host {app.reader.host}."
    )


def _config(app: AppContext) -> Iterator[Finding]:
    _ = app.providers
    RepositoryConfig.load(app.workspace)
    if (app.workspace.root / SETTINGS_FILE).exists():
        load_apis(app.workspace, GeneratorCatalog(str(app.workspace.root)))
    agents = AgentRegistry(app, app.workspace)
    for file in agents.all:
        try:
            agents.load(file)
        except RetinueError as error:
            yield Finding("config", "error", error.message, error.hint or "Fix that file.")


def _models(app: AppContext) -> Iterator[Finding]:
    for alias in app.config.models:
        resolve_model(alias, app.config.models)
    own = [name for name, profile in app.providers.items() if not profile.is_external and name != DIRECT]
    for each in asyncio.run(providers.probe_providers(app, own)):
        known = (one for one in each.blockers if one.known)
        yield from (Finding("models", "warning", one.detail, one.hint) for one in known)


def _providers(app: AppContext) -> Iterator[Finding]:
    """Check the agent programs, leaving out those that are neither installed nor configured."""
    programs = {name: profile.command[0] for name, profile in app.providers.items() if profile.is_external}
    wanted = [
        name for name in programs if name in app.config.providers or find_program(programs[name], app.environ)
    ]
    for each in asyncio.run(providers.probe_providers(app, wanted)) if wanted else ():
        if each.ready:
            yield Finding("providers", "ok", f"{each.id} {each.version or ''}".strip() + " is ready.")
        for blocker in [one for one in each.blockers if one.known] or each.blockers:
            yield Finding("providers", "warning", f"{each.id}: {blocker.detail}", blocker.hint)
    if not wanted:
        yield Finding("providers", "ok", "No other agent program is on PATH.")


def _tmux(app: AppContext) -> Iterator[Finding]:
    hint = f"For a team, install tmux {'.'.join(map(str, _OLDEST_TMUX))} or newer."
    try:
        tmux_version = subprocess.check_output(
            ["tmux", "-V"], env=app.environ, text=True, timeout=TMUX_ANSWER_SECONDS
        ).strip()
    except (OSError, subprocess.SubprocessError):
        yield Finding("tmux", "warning", "There is no tmux that can be run.", hint)
        return
    numbers = re.search(r"(\d+)\.(\d+)", tmux_version)
    if numbers and tuple(map(int, numbers.groups())) < _OLDEST_TMUX:
        yield Finding("tmux", "warning", f"{tmux_version} is too old.", hint)
    else:
        yield Finding("tmux", "ok", f"{tmux_version} is installed.")


def _confinement(app: AppContext) -> Iterator[Finding]:
    yield asyncio.run(confinement.finding(app))


def _maps(app: AppContext) -> Iterator[Finding]:
    for output in mapped_outputs(app.workspace.root):
        if why := stale_maps(output):
            yield Finding("maps", "warning", why, "Run `retinue generate` again with --maps.")


def _generators(app: AppContext) -> Iterator[Finding]:
    for name, version in generators.outdated_clones(app).items():
        message = f"The stock `{name}` has changed since it was cloned, under Retinue {version}."
        hint = (
            f"See `retinue generators diff {name}`. Move your clone away, clone again, and redo your edits."
        )
        yield Finding("generators", "warning", message, hint)


_CHECKS: dict[str, Callable[[AppContext], Iterable[Finding]]] = {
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
