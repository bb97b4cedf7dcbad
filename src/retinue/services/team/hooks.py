"""Hearing a hook: whose it is, what it changes, and what the program is told in return."""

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


class Hearing:
    def __init__(self, app: AppContext, provider: str, above: Sequence[ProcessStatus], at: datetime) -> None:
        """`above` is the hook's ancestors, nearest first."""
        self._app = app
        self._provider = provider
        self._above = above
        self._at = at
        self._member: TeamMember | None = None
        self._moment: HookEventKind | None = None
        self._request: str | None = None
        self._handed: mail.Mail | None = None
        self._is_new_session = False

    def handle(self, payload: Mapping[str, Any], answer_by: float) -> str:
        """What the hook prints. After `answer_by`, nobody is there to print it."""
        adapter = adapter_for(self._app, self._provider)
        if not (signal := adapter.parse_hook(payload)):
            return ""
        ledger = self._app.ledger
        if not (found := member_above(ledger, self._above)):
            return ""
        signal = replace(signal, reply=self._storable(signal.reply, found) if found.turn else None)
        with ledger.change(durable=signal.moment is HookEventKind.ANSWER):
            member = team.member(ledger, found.id)
            if not (member and member.seat == found.seat and self._is_its_own(member, signal)):
                return ""
            self._moment, self._request = signal.moment, member.turn.request if member.turn else None
            if self._was_overtaken(member):
                self._member = team.save(ledger, self._heard_late(member, signal))
                return ""
            member = replace(member, heard=self._at, speaker=self._speakers[0], provider=self._provider)
            member = turns.apply(ledger, member, signal, self._at)
            self._bind(member, signal)
            reminder = continuation = None
            if time.monotonic() < answer_by:
                member, reminder = self._remind(member, signal)
                member, continuation = self._continue(member, signal)
            self._member = team.save(ledger, member)
        return adapter.answer(payload, reminder, continuation) if reminder or continuation else ""

    def take_back(self) -> None:
        """The hook had gone before its answer was ready, so the program never saw it."""
        if not (answered := self._member):
            return
        ledger = self._app.ledger
        with ledger.change():
            if (member := team.member(ledger, answered.id)) != answered:
                return
            member = replace(answered, needs_reminder=True)
            if self._handed:
                member = replace(turns.doing(member, Activity.IDLE, self._at), turn=None)
                mail.take_back(ledger, member, self._handed, "A hook ran out of time.")
            self._member = team.save(ledger, member)

    def follow_up(self) -> None:
        """What the program need not wait for."""
        if not (member := self._member):
            return
        if self._moment is HookEventKind.EXIT:
            self._see_off(member)
        if (
            self._moment is not HookEventKind.ANSWER
            and member.activity is not Activity.IDLE
            and not self._is_new_session
        ):
            return
        from retinue.services.team.recovery import snapshots
        from retinue.services.team.replies import announce

        try_deliver(self._app, member.id)
        # A hook runs outside the sandbox in which it may have asked.
        is_offered = self._offer_what_it_asked(member)
        if self._request and self._app.ledger.knows(self._request):
            announce(self._app, self._app.ledger.stored_run(self._request))
        if self._is_new_session or snapshots.is_due(self._app):
            snapshots.capture(self._app)
        # A courier that was started in there may still hold the pane, and is about to give up.
        deadline = time.monotonic() + limits.LAST_BREATH_SECONDS
        while not is_offered and time.monotonic() < deadline:
            time.sleep(limits.RETRY_SECONDS)
            is_offered = self._offer_what_it_asked(member)

    def _offer_what_it_asked(self, member: TeamMember) -> bool:
        return retry_delivery(self._app, team.untold(self._app.ledger, member.id))

    def _see_off(self, member: TeamMember) -> None:
        """Nobody else may look, and its senders must hear if it has left."""
        if member.seat and team.open_requests(self._app.ledger, member.id):
            deadline = time.monotonic() + limits.LAST_BREATH_SECONDS
            while is_alive(member.seat.process) and time.monotonic() < deadline:
                time.sleep(limits.RETRY_SECONDS)
            try_deliver(self._app, member.id)

    @property
    def _speakers(self) -> list[Process]:
        programs = [each.process for each in self._above if each.name not in _SHELLS]
        return programs or [each.process for each in self._above]

    def _is_its_own(self, member: TeamMember, signal: HookEvent) -> bool:
        """An agent that the member has started may inherit its hooks. And two hooks may report one answer."""
        if member.seat and not member.seat.is_adopted and member.provider != self._provider:
            return False
        is_echo = (
            signal.moment is HookEventKind.ANSWER and signal.prompt is not None and member.reports_prompts
        )
        return not is_echo and member.speaker not in self._speakers[1:]

    def _was_overtaken(self, member: TeamMember) -> bool:
        """By a later hook. A longer gap is a clock that was set back."""
        linger = timedelta(seconds=limits.HOOK_LINGER_SECONDS)
        return bool(member.heard and member.heard - linger < self._at < member.heard)

    def _heard_late(self, member: TeamMember, signal: HookEvent) -> TeamMember:
        if signal.moment is not HookEventKind.PROMPT:
            return member
        member = turns.prompted(self._app.ledger, member, signal.prompt or "")
        return replace(member, turn=member.turn and replace(member.turn, is_mixed=True))

    def _bind(self, member: TeamMember, signal: HookEvent) -> None:
        """A session with no prompt yet cannot be resumed."""
        if signal.moment in (HookEventKind.PROMPT, HookEventKind.ANSWER) and signal.session:
            known = self._app.ledger.binding(member.id)
            if not known or (known.provider, known.reveal(known.provider)) != (
                self._provider,
                signal.session,
            ):
                team.bind(self._app.ledger, member.id, self._provider, signal.session)
                self._is_new_session = True

    def _remind(self, member: TeamMember, signal: HookEvent) -> tuple[TeamMember, str | None]:
        if not (member.needs_reminder and signal.can_remind):
            return member, None
        ledger = self._app.ledger
        others = [one for one in team.members(ledger) if one.id != member.id and not one.has_left]
        asked = [
            run
            for run in team.open_requests(ledger, member.id)
            if team.stage_of(ledger, run.id) is not Stage.UNSENT
        ]
        asking = [run for run in team.untold(ledger, member.id) if not run.state.ended]
        return replace(member, needs_reminder=False), messages.reminder(member, others, asked, asking)

    def _continue(self, member: TeamMember, signal: HookEvent) -> tuple[TeamMember, str | None]:
        """The next letter as the answer to a turn's end, which takes no keystroke."""
        if signal.moment is not HookEventKind.ANSWER:
            return member, None
        chain = member.continuations if signal.was_continued else 0
        is_pasting = member.turn and member.turn.step is not DeliveryStep.DOUBTED
        may = signal.can_continue and chain < limits.CONTINUATIONS and not is_pasting
        if not (may and (due := mail.next_mail(self._app.ledger, member))):
            return member, None
        self._handed = due
        member, letter = mail.hand_over(self._app.ledger, member, due, DeliveryStep.CONTINUED)
        return replace(turns.doing(member, Activity.WORKING, self._at), continuations=chain + 1), letter

    def _storable(self, reply: str | None, member: TeamMember) -> str | None:
        try:
            return reply and self._secrets(member).hide(storable_text(reply, "reply"))
        except UsageError:
            return None

    def _secrets(self, member: TeamMember) -> Secrets:
        app, seat = self._app, member.seat
        # The password in a shared ledger's address is no variable, so only the settings tell it.
        if seat and seat.secret_names is not None and not app.reader.address:
            with suppress(OSError):
                settings = app.folders.config / CONFIG_FILE
                if not settings.exists() or settings.stat().st_ctime < seat.taken.timestamp():
                    return Secrets(app.environ, seat.secret_names)
        return app.secrets
