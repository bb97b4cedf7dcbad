"""The process that pastes for one member. It lives only while a letter is held back or on its way."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from retinue.core.limits import CHANGE_POLL_SECONDS
from retinue.core.team.members import Activity, Delivery, DeliveryStep, Presence, TeamMember
from retinue.core.team.panes import HostError, UnsureError
from retinue.drivers.pane import limits
from retinue.drivers.pane.paste import PaneWriter, program_in_front
from retinue.ledger import team
from retinue.services.context.app import AppContext
from retinue.services.team.adapters import adapter_for
from retinue.services.team.delivery import mail, transitions, turns
from retinue.services.team.delivery.absence import settle
from retinue.services.team.delivery.scheduling import (
    is_under_way,
    needs_courier,
    occupation,
    pane_lock,
    seconds_since,
)
from retinue.services.team.hosts import host_named
from retinue.services.team.presence import check_presence
from retinue.system.locks import Lock


class _Held(Exception):
    """Why nothing is typed now."""


class DeliveryWorker:
    def __init__(self, app: AppContext, identifier: str) -> None:
        self._app = app
        self._ledger = app.ledger
        self._id = identifier
        self._begun = time.monotonic()

    def serve(self, lock: Lock | None) -> None:
        deadline = self._begun + limits.COURIER_SECONDS
        while lock:
            while (member := self._in_need()) and time.monotonic() < deadline:
                if not self._attend(member):
                    break
            lock.release()
            # Whoever posted a letter or took a new seat just now found the lock taken, and started nobody.
            now = self._in_need()
            is_news = now and (not member or now.seat != member.seat)
            lock = pane_lock(self._app, self._id) if is_news and time.monotonic() < deadline else None

    def _in_need(self) -> TeamMember | None:
        if not (member := team.member(self._ledger, self._id)) or member.has_left:
            return None
        if needs_courier(self._ledger, member):
            return member
        if why := occupation(member):
            mail.hold_all(self._ledger, member, why)
        return None

    def _attend(self, member: TeamMember) -> bool:
        """False once this process cannot reach it."""
        if member.turn and is_under_way(member):
            if seconds_since(member.turn.sent) > limits.CONFIRM_SECONDS:
                self._doubt(member.turn, "No hook has reported it.")
            time.sleep(CHANGE_POLL_SECONDS)
            return True
        try:
            if typist := self._approach(member):
                self._deliver(member, typist)
            return bool(typist)
        except (_Held, HostError) as why:
            mail.hold_all(self._ledger, member, str(why))
            waited = time.monotonic() - self._begun
            time.sleep(min(limits.RETRY_SECONDS + waited / 100, limits.SLOWEST_RETRY_SECONDS))
            return True
        except Exception as error:  # nobody reads this process's output
            mail.hold_all(self._ledger, member, f"Delivery failed. {type(error).__name__}: {error}")
            raise

    def _approach(self, member: TeamMember) -> PaneWriter | None:
        sighting = check_presence(self._app, member)
        if sighting.may_pass:
            raise _Held(sighting.why)
        if sighting.presence is not Presence.ACTIVE:
            settle(self._app, member, sighting)
            return None
        assert member.seat and sighting.pane
        if not (provider := program_in_front(member)):
            raise _Held("No agent is in the foreground of its pane.")
        adapter, seat = adapter_for(self._app, provider), member.seat
        is_new = (
            adapter.GREETS and not seat.is_adopted and seconds_since(seat.taken) < limits.GREETING_SECONDS
        )
        if is_new and (
            member.activity is Activity.UNKNOWN or 0 <= seconds_since(member.since) < adapter.SETTLING_SECONDS
        ):
            raise _Held(f"{member.name} is starting.")
        typist = PaneWriter(host_named(self._app, seat.host), sighting.pane, adapter)
        if why := typist.veto(heeds_busy=not member.reports_prompts):
            raise _Held(why)
        return typist

    def _deliver(self, seen: TeamMember, typist: PaneWriter) -> None:
        with self._ledger.change():
            # A hook that spoke since the screen was looked at makes that look void.
            if team.member(self._ledger, self._id) != seen or not (due := mail.next_mail(self._ledger, seen)):
                return
            member, letter = mail.hand_over(self._ledger, seen, due, DeliveryStep.PASTING)
        assert member.turn
        try:
            refusal = None if typist.paste(letter) else "Its pane changed just before the paste."
        except UnsureError as error:
            self._doubt(member.turn, str(error))
            return
        except HostError as error:
            refusal = str(error)
        if refusal:
            with self._changing(member.turn) as now:
                if now:
                    mail.take_back(self._ledger, now, due, refusal)
            raise _Held(refusal)
        try:
            trouble = self._submit(member, letter, typist)
        except HostError as error:
            trouble = str(error)
        if trouble:
            self._doubt(member.turn, trouble)

    def _submit(self, member: TeamMember, letter: str, typist: PaneWriter) -> str | None:
        """Press Enter once, if all is still as it was. Returns what went wrong."""
        assert member.turn
        is_shown, now = typist.shows(letter), team.member(self._ledger, self._id)
        is_free = now and now.activity is not Activity.DIALOG and program_in_front(member)
        if not (is_shown and is_free and typist.enter()):
            return "Its pane changed after the paste, so Enter was not pressed. Look at its input box."
        if not member.reports_prompts and not typist.lets_go_of(letter):
            return "It is still in the input box."
        with self._changing(member.turn) as now:
            if now and now.turn:
                now = replace(now, turn=replace(now.turn, step=DeliveryStep.ENTERED))
                team.save(self._ledger, now if now.reports_prompts else self._taken_as_busy(now))
        return None

    def _taken_as_busy(self, member: TeamMember) -> TeamMember:
        """With no hook, it gets nothing more until it has replied."""
        if not (member.turn and (run := member.turn.request)) or self._ledger.stored_run(run).state.ended:
            return member
        team.set_detail(
            self._ledger, run, "It was pasted, and no hook can confirm that. It is not sent again."
        )
        return replace(member, activity=Activity.WORKING, since=datetime.now(UTC))

    def _doubt(self, turn: Delivery, why: str) -> None:
        with self._changing(turn) as now:
            if now and now.turn:
                team.save(self._ledger, replace(now, turn=replace(now.turn, step=DeliveryStep.DOUBTED)))
                for run in turns.concerned(self._ledger, now, turn):
                    if turn.request:
                        transitions.doubt(self._ledger, run, why)
                    else:
                        transitions.park(
                            self._ledger, run, f"Its reminder may not have reached {now.name}. {why}"
                        )

    @contextmanager
    def _changing(self, turn: Delivery) -> Iterator[TeamMember | None]:
        """The member, unless a hook has settled that letter meanwhile."""
        with self._ledger.change(durable=False):
            now = team.member(self._ledger, self._id)
            yield (
                now if now and now.turn and (now.turn.sent, now.turn.step) == (turn.sent, turn.step) else None
            )


def main() -> None:
    identifier, descriptor = sys.argv[1:]
    with AppContext(Path()) as app:
        DeliveryWorker(app, identifier).serve(Lock(int(descriptor)))
