"""What `doctor` says about the sandbox, having started one."""

import sys

from retinue.core.health import Finding
from retinue.core.ports.sandbox import SandboxError
from retinue.sandbox.caps import Caps
from retinue.services.context.app import AppContext
from retinue.services.context.sandboxes import workspace_sandboxes

_CHECK = "confinement"
_NAMESPACES_HINT = (
    "Allow user namespaces. On Ubuntu: `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`. "
    "In Docker: `--security-opt seccomp=unconfined --security-opt systempaths=unconfined`."
)


async def finding(app: AppContext) -> Finding:
    sandbox = workspace_sandboxes(app).commands
    if sandbox.unconfined:
        return Finding(_CHECK, "warning", sandbox.unconfined, "Remove that line.")
    try:
        await sandbox.run(["/bin/sh", "-c", ""], seconds=10, limit=0)
    except SandboxError as error:
        hint = _NAMESPACES_HINT if sandbox.namespace_refusal and sys.platform == "linux" else None
        return Finding(_CHECK, "error", f"No command or agent program can run here: {error}", hint)
    finally:
        await sandbox.close()
    if refusal := sandbox.namespace_refusal:
        message = (
            f"Files and hosts are confined without namespaces ({refusal}). There are no caps, warm caches, "
            "commits or servers inside, and only a --worktree can get new files in its root."
        )
        return Finding(_CHECK, "warning", message, _NAMESPACES_HINT if sys.platform == "linux" else None)
    caps = Caps(app.config.confinement(app.workspace))
    message = (
        f"Namespaces confine files, processes and the network. The caps are {caps.memory_mb:,} MB of memory, "
        f"{caps.temporary_mb:,} MB of temporary files and {caps.processes:,} processes."
    )
    return Finding(_CHECK, "ok", message)
