"""The process that pastes messages for one member. It lives only while one is held back or being sent."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from retinue.core.limits import CHANGE_POLL_SECONDS
from retinue.core.team.members import Activity, Delivery, DeliveryStep, Presence, TeamMember
from retinue.core.team.panes import HostError, InputUncertainError
from retinue.drivers.pane import limits
from retinue.drivers.pane.paste import PaneWriter, foreground_provider
from retinue.ledger import team
from retinue.services.context.app import AppContext
from retinue.services.team.adapters import adapter_for
from retinue.services.team.delivery import mail, transitions, turns
from retinue.services.team.delivery.scheduling import (
    awaits_confirmation,
    busy_reason,
    handle_absence,
    needs_worker,
    pane_lock,
    seconds_since,
)
from retinue.services.team.hosts import host_named
from retinue.services.team.presence import check_presence
from retinue.system.locks import Lock


class _Held(Exception):
    """Nothing can be typed now, for the reason given."""


class DeliveryWorker:
    def __init__(self, app: AppContext, identifier: str) -> None:
        self._app = app
        self._ledger = app.ledger
        self._id = identifier
        self._started = time.monotonic()

    def serve(self, lock: Lock | None) -> None:
        deadline = self._started + limits.DELIVERY_SECONDS
        while lock:
            while (member := self._member_with_work()) and time.monotonic() < deadline:
                if not self._attempt(member):
                    break
            lock.release()
            # A process that just sent a message or rebound the member saw the lock, and started no worker.
            current = self._member_with_work()
            has_new_work = current and (not member or current.seat != member.seat)
            lock = pane_lock(self._app, self._id) if has_new_work and time.monotonic() < deadline else None

    def _member_with_work(self) -> TeamMember | None:
        """Return the member if there is delivery work to do for it."""
        member = team.member(self._ledger, self._id)
        if not member or member.has_left:
            return None
        if needs_worker(self._ledger, member):
            return member
        if why := busy_reason(member):
            mail.hold_all(self._ledger, member, why)
        return None

    def _attempt(self, member: TeamMember) -> bool:
        """Make one attempt at delivery, and return False if this process cannot reach the member."""
        if member.turn and awaits_confirmation(member):
            if seconds_since(member.turn.sent) > limits.CONFIRM_SECONDS:
                self._mark_uncertain(member.turn, "No hook has reported it.")
            time.sleep(CHANGE_POLL_SECONDS)
            return True
        try:
            if writer := self._ready_writer(member):
                self._deliver(member, writer)
            return bool(writer)
        except (_Held, HostError) as why:
            mail.hold_all(self._ledger, member, str(why))
            waited = time.monotonic() - self._started
            time.sleep(min(limits.RETRY_SECONDS + waited / 100, limits.SLOWEST_RETRY_SECONDS))
            return True
        except Exception as error:  # This process's output is discarded.
            mail.hold_all(self._ledger, member, f"Delivery failed. {type(error).__name__}: {error}")
            raise

    def _ready_writer(self, member: TeamMember) -> PaneWriter | None:
        """Return a writer for the member's pane, or None if it is absent.

        Raise `_Held` if it is not ready.
        """
        check = check_presence(self._app, member)
        if check.is_transient:
            raise _Held(check.why)
        if check.presence is not Presence.ACTIVE:
            handle_absence(self._app, member, check)
            return None
        assert member.seat and check.pane
        if not (provider := foreground_provider(member)):
            raise _Held("No agent is in the foreground of its pane.")
        adapter, binding = adapter_for(self._app, provider), member.seat
        is_new = (
            adapter.REPORTS_START
            and not binding.is_adopted
            and seconds_since(binding.taken) < limits.FIRST_HOOK_SECONDS
        )
        if is_new and (
            member.activity is Activity.UNKNOWN or 0 <= seconds_since(member.since) < adapter.SETTLING_SECONDS
        ):
            raise _Held(f"{member.name} is starting.")
        writer = PaneWriter(host_named(self._app, binding.host), check.pane, adapter)
        if why := writer.veto(check_busy=not member.reports_prompts):
            raise _Held(why)
        return writer

    def _deliver(self, seen: TeamMember, writer: PaneWriter) -> None:
        with self._ledger.change():
            # A hook event since the screen was checked invalidates that check.
            if team.member(self._ledger, self._id) != seen:
                return
            if not (due := mail.next_message(self._ledger, seen)):
                return
            member, message = mail.hand_over(self._ledger, seen, due, DeliveryStep.PASTING)
        assert member.turn
        try:
            refusal = None if writer.paste(message) else "Its pane changed just before the paste."
        except InputUncertainError as error:
            self._mark_uncertain(member.turn, str(error))
            return
        except HostError as error:
            refusal = str(error)
        if refusal:
            with self._changing(member.turn) as current:
                if current:
                    mail.take_back(self._ledger, current, due, refusal)
            raise _Held(refusal)
        try:
            problem = self._submit(member, message, writer)
        except HostError as error:
            problem = str(error)
        if problem:
            self._mark_uncertain(member.turn, problem)

    def _submit(self, member: TeamMember, message: str, writer: PaneWriter) -> str | None:
        """Press Enter once if nothing has changed since the paste. Return what went wrong, if anything."""
        assert member.turn
        is_shown = writer.shows(message)
        current = team.member(self._ledger, self._id)
        is_free = current and current.activity is not Activity.DIALOG and foreground_provider(member)
        if not (is_shown and is_free and writer.enter()):
            return "Its pane changed after the paste, so Enter was not pressed. Look at its input box."
        if not member.reports_prompts and not writer.wait_until_cleared(message):
            return "It is still in the input box."
        with self._changing(member.turn) as current:
            if current and current.turn:
                current = replace(current, turn=replace(current.turn, step=DeliveryStep.ENTERED))
                team.save(self._ledger, current if current.reports_prompts else self._assume_busy(current))
        return None

    def _assume_busy(self, member: TeamMember) -> TeamMember:
        """Mark a member without hooks as working, so that it gets nothing more until it replies."""
        run = member.turn.request if member.turn else None
        if not run or self._ledger.stored_run(run).state.ended:
            return member
        team.set_detail(
            self._ledger, run, "It was pasted, and no hook can confirm that. It is not sent again."
        )
        return replace(member, activity=Activity.WORKING, since=datetime.now(UTC))

    def _mark_uncertain(self, turn: Delivery, why: str) -> None:
        with self._changing(turn) as current:
            if current and current.turn:
                team.save(
                    self._ledger, replace(current, turn=replace(current.turn, step=DeliveryStep.DOUBTED))
                )
                for run in turns.requests_of(self._ledger, current, turn):
                    if turn.request:
                        transitions.mark_uncertain(self._ledger, run, why)
                    else:
                        transitions.park(
                            self._ledger, run, f"Its reminder may not have reached {current.name}. {why}"
                        )

    @contextmanager
    def _changing(self, turn: Delivery) -> Iterator[TeamMember | None]:
        """Open a ledger change and yield the member, or None if a hook has settled `turn` meanwhile."""
        with self._ledger.change(durable=False):
            current = team.member(self._ledger, self._id)
            is_same = (
                current and current.turn and (current.turn.sent, current.turn.step) == (turn.sent, turn.step)
            )
            yield current if is_same else None


def main() -> None:
    identifier, descriptor = sys.argv[1:]
    with AppContext(Path()) as app:
        DeliveryWorker(app, identifier).serve(Lock(int(descriptor)))
