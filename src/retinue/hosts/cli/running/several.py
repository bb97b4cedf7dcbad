"""`retinue ask a,b`: one prompt, and a run for each agent."""

import asyncio
import math
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from msgspec import Raw
from msgspec.structs import replace

from retinue.core.errors import UsageError
from retinue.core.runs.budget import Pool
from retinue.core.runs.run import Run
from retinue.hosts.cli.display.outcome import exit_code, report
from retinue.hosts.cli.output import emit, emit_json, tell
from retinue.services.admission.request import RunRequest
from retinue.services.context.app import AppContext
from retinue.services.context.callers import enclosing_run
from retinue.services.history import queries
from retinue.services.runs.execution.process import detach
from retinue.services.runs.lifecycle import admit, submit
from retinue.services.runs.watching import follow


class FanOut:
    def __init__(self, app: AppContext, request: RunRequest, prompt: str, *, key: str | None) -> None:
        self._app = app
        self._names = [name.strip() for name in request.agent.split(",")]
        self._request = replace(request, pool=Pool(request.budget.cost) if request.budget.cost else None)
        self._prompt = prompt
        self._key = key
        if not all(self._names):
            raise UsageError("bad_usage", f"`{request.agent}` has an empty name.", "Write them as `a,b`.")

    def run(self, *, detaches: bool, wait: float | None, as_json: bool) -> int:
        """Ask every agent, and return the worst exit code. Not finished is worse than failed."""
        if enclosing := enclosing_run(self._app):
            runs = self._ask_as_children(enclosing, 0 if detaches else wait)
        else:
            runs = self._submit()
            if not detaches:
                with suppress(KeyboardInterrupt):
                    asyncio.run(self._wait(runs, math.inf if wait is None else wait, reads=False))
                # Mark replies as read only now, or a member whose command is killed would miss the early
                # ones.
                asyncio.run(self._wait(runs, 0, reads=True))
                runs = [queries.get_run(self._app, run.id) for run in runs]
        if as_json:
            emit_json(runs)
        elif detaches:
            for run in runs:
                emit(run.id)
        elif self._request.schema is not None:
            emit_json({run.agent: Raw(run.output) for run in runs if run.output})
            for run in runs:
                report(self._app, replace(run, output=None), as_json=False)
        else:
            for run in runs:
                emit(f"## {run.agent}")
                report(self._app, run, as_json=False)
        return 0 if detaches else max(map(exit_code, runs))

    def _submit(self) -> list[Run]:
        """Submit a run for each agent, once all of them have been admitted."""
        app, runs = self._app, []
        admitted = (admit(app, replace(self._request, agent=name)) for name in self._names)
        for name, admission in {each.spec.definition.name: each for each in admitted}.items():
            key = f"{self._key}/{name}" if self._key else self._key
            runs.append(detach(app, submit(app, admission, self._prompt, key=key)))
            tell(f"Asked {name}: run {runs[-1].id}")
        return runs

    async def _wait(self, runs: list[Run], seconds: float, *, reads: bool) -> None:
        async def wait_for_one(run: Run) -> None:
            async for _ in follow(self._app, run.id, timeout=seconds, reads=reads):
                pass

        await asyncio.gather(*map(wait_for_one, runs))

    def _ask_as_children(self, enclosing: Mapping[str, str], seconds: float | None) -> list[Run]:

        from retinue.services.runs.execution.callback.client import Ask, ask_from_inside

        def ask(name: str) -> Run:
            child = Ask(
                agent=name,
                prompt=self._prompt,
                budget=self._request.budget,
                pool=self._request.pool,
                schema=self._request.schema,
                wait_seconds=seconds,
            )
            return ask_from_inside(enclosing, child)

        with ThreadPoolExecutor(len(self._names)) as pool:
            return list(pool.map(ask, dict.fromkeys(self._names)))
