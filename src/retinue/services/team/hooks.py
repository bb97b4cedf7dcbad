"""Handles a hook event: finds its member, updates the ledger, and builds the answer to the program."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from msgspec.structs import replace

from retinue.core.errors import UsageError
from retinue.core.secrets import Secrets
from retinue.core.team.adapter import HookEvent, HookEventKind
from retinue.core.team.members import Activity, DeliveryStep, Process, Stage, TeamMember
from retinue.drivers.pane import limits, messages
from retinue.ledger import team
from retinue.services.context.app import AppContext
from retinue.services.context.identity import member_above
from retinue.services.context.texts import storable_text
from retinue.services.team.adapters import adapter_for
from retinue.services.team.delivery import mail, turns
from retinue.services.team.delivery.scheduling import retry_delivery, try_deliver
from retinue.system.folders import CONFIG_FILE
from retinue.system.process_info import ProcessStatus, is_alive

_SHELLS = frozenset({"sh", "bash", "dash", "zsh", "fish", "ksh", "ash"})


class HookHandler:
    """The handling of one hook invocation."""

    def __init__(
        self, app: AppContext, provider: str, ancestors: Sequence[ProcessStatus], at: datetime
    ) -> None:
        """`ancestors` holds the hook's ancestor processes, nearest first."""
        self._app = app
        self._provider = provider
        self._ancestors = ancestors
        self._at = at
        self._member: TeamMember | None = None
        self._event_kind: HookEventKind | None = None
        self._request: str | None = None
        self._handed_over: mail.PendingMessage | None = None
        self._is_new_session = False

    def handle(self, payload: Mapping[str, Any], answer_by: float) -> str:
        """Record the event, and return what the hook should print.

        After `answer_by` the hook has exited, so nothing is handed to the program.
        """
        adapter = adapter_for(self._app, self._provider)
        if not (event := adapter.parse_hook(payload)):
            return ""
        ledger = self._app.ledger
        if not (found := member_above(ledger, self._ancestors)):
            return ""
        event = replace(event, reply=self._storable_reply(event.reply, found) if found.turn else None)
        with ledger.change(durable=event.kind is HookEventKind.ANSWER):
            member = team.member(ledger, found.id)
            if not (member and member.seat == found.seat and self._is_own_event(member, event)):
                return ""
            self._event_kind = event.kind
            self._request = member.turn.request if member.turn else None
            if self._is_out_of_order(member):
                self._member = team.save(ledger, self._apply_late(member, event))
                return ""
            member = replace(member, heard=self._at, speaker=self._programs[0], provider=self._provider)
            member = turns.apply(ledger, member, event, self._at)
            self._record_session(member, event)
            reminder = continuation = None
            if time.monotonic() < answer_by:
                member, reminder = self._remind(member, event)
                member, continuation = self._continue(member, event)
            self._member = team.save(ledger, member)
        return adapter.answer(payload, reminder, continuation) if reminder or continuation else ""

    def take_back(self) -> None:
        """Undo the answer, which the program never saw because the hook had already exited."""
        if not (answered := self._member):
            return
        ledger = self._app.ledger
        with ledger.change():
            if team.member(ledger, answered.id) != answered:
                return
            member = replace(answered, needs_reminder=True)
            if self._handed_over:
                member = replace(turns.with_activity(member, Activity.IDLE, self._at), turn=None)
                mail.take_back(ledger, member, self._handed_over, "A hook ran out of time.")
            self._member = team.save(ledger, member)

    def follow_up(self) -> None:
        """Do the work that the program need not wait for: deliveries, notifications and snapshots."""
        if not (member := self._member):
            return
        if self._event_kind is HookEventKind.EXIT:
            self._await_exit(member)
        if (
            self._event_kind is not HookEventKind.ANSWER
            and member.activity is not Activity.IDLE
            and not self._is_new_session
        ):
            return
        from retinue.services.team.recovery import snapshots
        from retinue.services.team.replies import notify_sender

        try_deliver(self._app, member.id)
        # The member may have sent requests from a sandbox. A hook runs outside it, so it can deliver them.
        is_delivered = self._deliver_own_requests(member)
        if self._request and self._app.ledger.has_run(self._request):
            notify_sender(self._app, self._app.ledger.stored_run(self._request))
        if self._is_new_session or snapshots.is_due(self._app):
            snapshots.capture(self._app)
        # A delivery worker started in that sandbox may still hold the pane's lock, but will soon give up.
        deadline = time.monotonic() + limits.EXIT_WAIT_SECONDS
        while not is_delivered and time.monotonic() < deadline:
            time.sleep(limits.RETRY_SECONDS)
            is_delivered = self._deliver_own_requests(member)

    def _deliver_own_requests(self, member: TeamMember) -> bool:
        return retry_delivery(self._app, team.untold(self._app.ledger, member.id))

    def _await_exit(self, member: TeamMember) -> None:
        """Wait for an exiting agent to end, and tell its senders, since no other process may notice."""
        if member.seat and team.open_requests(self._app.ledger, member.id):
            deadline = time.monotonic() + limits.EXIT_WAIT_SECONDS
            while is_alive(member.seat.process) and time.monotonic() < deadline:
                time.sleep(limits.RETRY_SECONDS)
            try_deliver(self._app, member.id)

    @property
    def _programs(self) -> list[Process]:
        """The ancestors that are not shells, or all of them if every one is a shell."""
        programs = [each.process for each in self._ancestors if each.name not in _SHELLS]
        return programs or [each.process for each in self._ancestors]

    def _is_own_event(self, member: TeamMember, event: HookEvent) -> bool:
        """Return whether an event comes from the member's own agent and is not a duplicate.

        An agent that the member started may inherit its hooks, and two hooks may report one answer.
        """
        if member.seat and not member.seat.is_adopted and member.provider != self._provider:
            return False
        is_duplicate = (
            event.kind is HookEventKind.ANSWER and event.prompt is not None and member.reports_prompts
        )
        return not is_duplicate and member.speaker not in self._programs[1:]

    def _is_out_of_order(self, member: TeamMember) -> bool:
        """Return whether a later hook is already recorded. A longer gap means the clock was set back."""
        linger = timedelta(seconds=limits.HOOK_LINGER_SECONDS)
        return bool(member.heard and member.heard - linger < self._at < member.heard)

    def _apply_late(self, member: TeamMember, event: HookEvent) -> TeamMember:
        """Apply an event that arrived out of order. Only a prompt still matters."""
        if event.kind is not HookEventKind.PROMPT:
            return member
        member = turns.apply_prompt(self._app.ledger, member, event.prompt or "")
        return replace(member, turn=replace(member.turn, is_mixed=True) if member.turn else None)

    def _record_session(self, member: TeamMember, event: HookEvent) -> None:
        """Record the provider's session once it has a prompt, since it cannot be resumed before that."""
        if event.kind in (HookEventKind.PROMPT, HookEventKind.ANSWER) and event.session:
            known = self._app.ledger.binding(member.id)
            if not known or known.provider != self._provider or known.reveal(known.provider) != event.session:
                team.bind(self._app.ledger, member.id, self._provider, event.session)
                self._is_new_session = True

    def _remind(self, member: TeamMember, event: HookEvent) -> tuple[TeamMember, str | None]:
        if not (member.needs_reminder and event.can_remind):
            return member, None
        ledger = self._app.ledger
        others = [one for one in team.members(ledger) if one.id != member.id and not one.has_left]
        received = [
            run
            for run in team.open_requests(ledger, member.id)
            if team.stage_of(ledger, run.id) is not Stage.UNSENT
        ]
        sent = [run for run in team.untold(ledger, member.id) if not run.state.ended]
        return replace(member, needs_reminder=False), messages.reminder(member, others, received, sent)

    def _continue(self, member: TeamMember, event: HookEvent) -> tuple[TeamMember, str | None]:
        """Hand over the next message as the answer to a turn's end, which needs no keystroke."""
        if event.kind is not HookEventKind.ANSWER:
            return member, None
        chain = member.continuations if event.was_continued else 0
        is_pasting = member.turn and member.turn.step is not DeliveryStep.DOUBTED
        if not event.can_continue or chain >= limits.CONTINUATIONS or is_pasting:
            return member, None
        if not (due := mail.next_message(self._app.ledger, member)):
            return member, None
        self._handed_over = due
        member, message = mail.hand_over(self._app.ledger, member, due, DeliveryStep.CONTINUED)
        return replace(
            turns.with_activity(member, Activity.WORKING, self._at), continuations=chain + 1
        ), message

    def _storable_reply(self, reply: str | None, member: TeamMember) -> str | None:
        if not reply:
            return reply
        try:
            return self._secrets(member).hide(storable_text(reply, "reply"))
        except UsageError:
            return None

    def _secrets(self, member: TeamMember) -> Secrets:
        app, binding = self._app, member.seat
        # The password in a shared ledger's address is not in a variable, so it needs the settings.
        if binding and binding.secret_names is not None and not app.reader.address:
            with suppress(OSError):
                settings = app.folders.config / CONFIG_FILE
                if not settings.exists() or settings.stat().st_ctime < binding.taken.timestamp():
                    return Secrets(app.environ, binding.secret_names)
        return app.secrets
