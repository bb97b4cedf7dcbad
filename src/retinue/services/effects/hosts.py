"""Asking a person about the hosts that a run's sandboxed processes connect to."""

import asyncio

from retinue.core.permissions.effects import CONNECT, Capability, Effect, connection_effect
from retinue.core.permissions.hosts import Destination
from retinue.core.ports.tools import Action, ToolError
from retinue.core.runs.run import Stop
from retinue.sandbox.limits import PENDING_HOSTS
from retinue.sandbox.scope import UNAPPROVED
from retinue.services.context.journal import Journal
from retinue.services.effects.approval import can_wait_for_verdict, obtain_approval, withdraw_approval

_ASKED = "the user is being asked about it. Try again, which works if they have approved"


class HostApprovals:
    """A verdict on a host holds for the whole run.

    A connection waits for it if someone can give it meanwhile. If not, the connection is refused, and the run
    parks once the call is over, since a call that was cut off would have to be reconciled.
    """

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._approved: set[str] = set()
        self._asking: dict[str, asyncio.Task[str | None]] = {}
        self._later = dict.fromkeys(
            approval.effect.host
            for approval in journal.approvals.values()
            if approval.effect.tool == CONNECT
            and approval.effect.host
            and approval.id not in journal.verdicts
        )
        self.is_program_waiting = False
        """Whether the run has an agent program, which an executor may keep alive for a verdict."""

    @property
    def is_pending(self) -> bool:
        return bool(self._later or self._asking)

    def include(self, effect: Effect) -> None:
        """Allow the hosts that a permitted call names, so that nobody is asked twice."""
        self._approved.update(part.host for part in effect.parts or [effect] if part.host)

    async def ask(self, destination: Destination) -> str | None:
        """Return why a host that the policy asks about is refused, or None if it is approved."""
        journal, host = self._journal, str(destination)
        if host in self._approved:
            return None
        approval = journal.approvals.get(CONNECT + host)
        if approval and (verdict := journal.verdicts.get(approval.id)):
            return None if verdict.approved else "the user denied it"
        # What a program does between its calls, such as sending telemetry, is worth no question.
        causes = (Capability.EXEC, Capability.NETWORK, Capability.EXTERNAL)
        is_in_call = any(
            each in causes for intent in journal.intents.values() for each in intent.effect.capabilities
        )
        is_full = len(self._later) + len(self._asking) >= PENDING_HOSTS
        is_pending = host in self._asking or host in self._later
        if journal.spec.unattended or journal.app.secrets.hide(host) != host:
            return UNAPPROVED
        if not is_pending and (is_full or not is_in_call):
            return UNAPPROVED
        if host in self._later or not can_wait_for_verdict(journal, awaited=self.is_program_waiting):
            self._later[host] = None
            return _ASKED
        if host not in self._asking:
            self._asking[host] = asyncio.create_task(self._ask_now(host))
        return await asyncio.shield(self._asking[host])

    async def settle(self) -> None:
        """Get a verdict on each host that waits for one, or raise `Stop` to park the run."""
        await asyncio.gather(*map(asyncio.shield, self._asking.values()))
        for host in list(self._later):
            await self._obtain(host)
            self._later.pop(host, None)

    async def close(self) -> None:
        for task in (tasks := list(self._asking.values())):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _ask_now(self, host: str) -> str | None:
        try:
            return await self._obtain(host)
        except Stop:  # The person has left the question for later.
            withdraw_approval(self._journal, CONNECT + host)  # The run goes on until its call is over.
            self._later[host] = None
            return _ASKED
        finally:
            del self._asking[host]

    async def _obtain(self, host: str) -> str | None:
        journal, effect = self._journal, connection_effect(host)
        async with journal.approval_lock:
            try:
                # The answer about another host may have settled this one meanwhile.
                if journal.policy.decide(effect) != "allow":
                    await obtain_approval(
                        journal, CONNECT + host, Action(effect, None), awaited=self.is_program_waiting
                    )
            except ToolError:
                return "the user denied it"
        return None
