"""Deciding which hosts a sandbox may reach, and recording each one that it asks for."""

from contextlib import suppress

from retinue.core.permissions.effects import connection_effect
from retinue.core.permissions.hosts import LOOPBACK, Destination, parse_host_pattern
from retinue.core.permissions.policy import Decision
from retinue.core.permissions.rules import parse_rule
from retinue.core.ports.sandbox import SandboxRequest
from retinue.core.runs.events import HostRequested
from retinue.sandbox import limits
from retinue.sandbox.hints import Hints
from retinue.sandbox.network.addresses import is_public, listening_ports, look_up
from retinue.sandbox.scope import UNAPPROVED, SandboxScope


class RefusedError(Exception):
    """A connection is refused. The message says why, and how to allow it if that can be done."""


class Egress:
    def __init__(self, scope: SandboxScope, request: SandboxRequest, hints: Hints) -> None:
        self._scope = scope
        self._hints = hints
        self._is_closed = request.is_read_only
        self._own = [parse_host_pattern(host) for host in request.hosts]
        self._granted = [parse_host_pattern(host) for host in request.access.hosts]
        self._background = [parse_host_pattern(host) for host in request.background_hosts]
        self._recorded: set[HostRequested] = set()
        self._notes: dict[str, None] = {}

    def loopback_ports(self) -> list[int]:
        """Return the ports of the machine's loopback that are allowed without asking."""
        rules = (parse_rule(rule) for rule in self._scope.policy().allow)
        patterns = [*self._own, *self._granted]
        patterns += [parse_host_pattern(rule.words[0]) for rule in rules if rule.subject == "host"]
        named = [pattern.port for pattern in patterns if pattern.host == LOOPBACK]
        if 0 in named or self._decide(Destination(LOOPBACK, 1)) is Decision.ALLOW:
            named += sorted(listening_ports())
        return [
            port for port in named if port and self._decide(Destination(LOOPBACK, port)) is Decision.ALLOW
        ]

    async def admit(self, destination: Destination, *, has_upstream: bool) -> list[str]:
        """Return the addresses at which a host may be reached, or raise `RefusedError`.

        It is looked up once, and only when it is allowed, since a look-up already carries its name out.
        """
        await self._authorise(destination)
        addresses = []
        # An upstream proxy may know names that this machine does not.
        with suppress(*([OSError] if has_upstream else [])):
            addresses = await look_up(destination)
        usable = [each for each in addresses if self._is_usable(each, destination)]
        if addresses and not usable:
            address = _destination_at(addresses[0], destination.port)
            raise self._refuse(
                destination, f"it leads to {addresses[0]}, which is not public", fixed_by=address
            )
        self.record(destination)
        return usable

    def note_refused_port(self, port: int) -> None:
        """Record that a process has tried a loopback port on which only the machine has a server."""
        destination = Destination(LOOPBACK, port)
        if self._decide(destination) is Decision.DENY:
            self._refuse(destination, "the policy denies it")
        else:
            self._refuse(destination, UNAPPROVED, fixed_by=destination)

    def note(self, text: str) -> None:
        self._notes[text] = None

    def take_notes(self) -> list[str]:
        """Return what was refused since the last time."""
        notes, self._notes = list(self._notes), {}
        return notes[: limits.EXPLAINED_HOSTS]

    def record(self, destination: Destination, refusal: str | None = None) -> None:
        event = HostRequested(self._scope.secrets.hide(str(destination)), refusal)
        if event not in self._recorded and len(self._recorded) < limits.RECORDED_HOSTS:
            self._recorded.add(event)
            self._scope.record(event)

    async def _authorise(self, destination: Destination) -> None:
        is_known = HostRequested(str(destination)) in self._recorded
        if len(self._recorded) >= limits.RECORDED_HOSTS and not is_known:
            raise self._refuse(destination, f"over {limits.RECORDED_HOSTS:,} hosts were asked for")
        decision = self._decide(destination)
        if decision is Decision.ALLOW:
            return
        if any(pattern.covers(destination) for pattern in self._background):
            self.record(destination, "the program works without it")
            hint = self._hints.for_host(destination) if decision is Decision.ASK else ""
            raise RefusedError(f"The sandbox refused {destination}. {hint}".strip())
        if decision is Decision.DENY:
            raise self._refuse(destination, "the policy denies it")
        if refusal := await self._scope.ask(destination):
            raise self._refuse(destination, refusal, fixed_by=destination if refusal == UNAPPROVED else None)

    def _decide(self, destination: Destination) -> Decision:
        if self._is_closed:
            return Decision.DENY
        if any(pattern.covers(destination) for pattern in self._own):
            return Decision.ALLOW
        decision = self._scope.policy().decide(connection_effect(str(destination)))
        is_granted = any(pattern.covers(destination) for pattern in self._granted)
        return Decision.ALLOW if is_granted and decision is Decision.ASK else decision

    def _is_usable(self, address: str, destination: Destination) -> bool:
        """Return whether a host may be reached at an address. A private one must be allowed itself."""
        if destination.is_address or any(pattern.covers(destination) for pattern in self._own):
            return True
        decision = self._decide(literal := _destination_at(address, destination.port))
        if self._scope.policy().rules_out(connection_effect(str(literal))):
            return False
        return decision is Decision.ALLOW or is_public(address)

    def _refuse(
        self, destination: Destination, reason: str, fixed_by: Destination | None = None
    ) -> RefusedError:
        self.record(destination, reason)
        hint = self._hints.for_host(fixed_by) if fixed_by else ""
        message = f"The sandbox refused {destination}: {reason}. {hint}".strip()
        self.note(message)
        return RefusedError(message)


def _destination_at(address: str, port: int) -> Destination:
    return Destination.parse(str(Destination(address, port)))
