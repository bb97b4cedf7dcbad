"""`retinue doctor`."""

from pathlib import Path

import click

from retinue.hosts.cli.output import emit, emit_json, json_option
from retinue.services.admin.doctor import run_checks
from retinue.services.context.app import AppContext
from retinue.system.terminal import visible

_MARGIN = 24


@click.command()
@json_option
def doctor(as_json: bool) -> int:
    """Check the installation and this workspace, and say how to fix any problem.

    Each installed agent program is started, and sent no prompt. It exits 1 for an error, and 0 for warnings.
    """
    findings = []
    with AppContext(Path()) as app:
        for finding in run_checks(app):
            findings.append(finding)
            if not as_json:
                text = visible("\n".join(filter(None, [finding.message, finding.hint])))
                emit(
                    f"{finding.level:<9}{finding.area}".ljust(_MARGIN)
                    + text.replace("\n", "\n" + " " * _MARGIN)
                )
    if as_json:
        emit_json(findings)
    return int(any(finding.level == "error" for finding in findings))
