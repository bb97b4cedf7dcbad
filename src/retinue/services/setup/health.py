"""Checks that what setup recorded is still in place. It writes nothing and starts nothing."""

import os

from retinue.core.health import Finding
from retinue.services.context.app import AppContext
from retinue.services.setup.commands import SetupRequest, plan_for
from retinue.services.setup.plan import AREAS
from retinue.services.setup.planning.edits import Edit

_REFRESH = "Run `retinue setup --refresh`."


def findings(app: AppContext) -> list[Finding]:
    plan = plan_for(app, SetupRequest("refresh"))
    found = [*plan.findings, *dict.fromkeys(map(_stale, plan.edits))]
    for part, area in AREAS.items():
        if all(each.area != area for each in found):
            providers = sorted({receipt.provider for receipt in plan.recorded(part)})
            message = (
                f"In place for {', '.join(providers)}." if providers else "`retinue setup` has added none."
            )
            found.append(Finding(area, "ok", message))
    return found


def _stale(edit: Edit) -> Finding:
    area, path = AREAS[edit.receipt.part], edit.receipt.copy or edit.plan.path
    if edit.launcher and os.path.isabs(edit.launcher) and not os.access(edit.launcher, os.X_OK):
        return Finding(area, "error", f"{path} runs {edit.launcher}, which is gone.", _REFRESH)
    return Finding(area, "warning", f"What setup wrote in {path} is out of date.", _REFRESH)
