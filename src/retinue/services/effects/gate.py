"""The order of things for one call."""

import errno
from typing import Any

from retinue.core.effects import Capability, Effect
from retinue.core.events import CallFinished, CallStarted
from retinue.core.limits import INLINE_RESULT_BYTES, RESULT_BYTES
from retinue.core.policy import Decision, Policy
from retinue.core.runs import Reason, Stop
from retinue.core.tools import Action, Output, Tool, ToolContext, ToolError
from retinue.core.transcript import ToolCall, ToolResult
from retinue.core.usage import Usage
from retinue.services.effects.approval import obtain_approval
from retinue.services.effects.arguments import ArgumentReader
from retinue.services.journal import Journal
from retinue.system.environment import child_environment
from retinue.tools.artifacts import page


class Gate:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._site = site = journal.site
        self._arguments = ArgumentReader()
        root = journal.workspace.root
        own_folders = {
            folder.resolve() for folder in (site.folders.config, site.folders.state, site.folders.cache)
        }
        self._context = ToolContext(
            run=journal.run.id,
            root=root,
            private=tuple(own_folders),
            environment=child_environment(site.environ, journal.mandate.variables),
            seen=journal.seen,
            may_read=self._may_read,
            artifact=self._artifact,
        )

    async def call(self, call: ToolCall, tool: Tool) -> ToolResult:
        try:
            arguments = self._arguments.read(call.arguments, tool.spec)
            action = await self._authorise(call, tool, arguments)
            self._record_intent(call, action)
            output = await action.perform()
        except ToolError as error:
            output = Output(error.message, error.code)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise Stop(Reason.INTERRUPTED, f"`{call.name}` found the disk full.") from error
            output = Output(f"The system refused: {error.strerror or error}.", "os_error")
        return self.finish(call.id, output)

    def finish(self, call: str, output: Output) -> ToolResult:
        """Record a call's result, as the model will see it."""
        text, artifact = self._site.secrets.hide(output.text), None
        if len(content := text.encode()) > INLINE_RESULT_BYTES:
            content = _within_limit(content)
            artifact = self._site.ledger.store_artifact(content)
            text = page(_artifact_id(artifact), content, 1)
        result = ToolResult(call, text, output.error)
        self._journal.record(CallFinished(result, output.seen, artifact), usage=Usage(tool_calls=1))
        return result

    @property
    def _policy(self) -> Policy:
        return self._journal.mandate.policy.granting(self._journal.granted)

    async def _authorise(self, call: ToolCall, tool: Tool, arguments: dict[str, Any]) -> Action:
        action = tool.plan(arguments, self._context)
        decision = self._policy.decide(action.effect)
        if decision is Decision.DENY:
            raise ToolError(
                "denied", f"The policy denies this: {action.effect.summary}. Do not try it another way."
            )
        # A call that was put to a person stays bound to what they saw, whatever they have allowed since.
        if decision is Decision.ALLOW and call.id not in self._journal.approvals:
            return action
        approved = await obtain_approval(self._journal, call.id, action)
        action = tool.plan(arguments, self._context)
        if action.effect != approved:
            raise ToolError(
                "changed", "Not done: its target changed after it was approved. Look at it again."
            )
        return action

    def _record_intent(self, call: ToolCall, action: Action) -> None:
        backup = None
        if action.backup is not None:
            backup = self._site.ledger.store_artifact(self._site.secrets.hide_in_file(action.backup))
        self._journal.record(CallStarted(call.id, action.effect, backup))
        # Only now is every cancellation that came before the intent known.
        if self._journal.cancel_requested:
            raise ToolError("not_run", "Not run: the run was cancelled first.")

    def _may_read(self, path: str) -> bool:
        # The call that asks has been authorised to read, so only a denial of this path is left to find.
        return self._policy.decide(Effect("read", path, (Capability.READ,), path)) is not Decision.DENY

    def _artifact(self, identifier: str) -> bytes | None:
        names = (name for name in self._journal.artifacts if _artifact_id(name) == identifier)
        return next(map(self._site.ledger.artifact, names), None)


def _artifact_id(name: str) -> str:
    return name[:12]


def _within_limit(content: bytes) -> bytes:
    if len(content) <= RESULT_BYTES:
        return content
    gap = f"\n[The middle of this result of {len(content):,} bytes was left out.]\n".encode()
    half = (RESULT_BYTES - len(gap)) // 2
    return (content[:half] + gap + content[-half:]).decode(errors="ignore").encode()
