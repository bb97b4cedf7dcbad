"""What a driver adds to the shared parts: its program's arguments, and its protocol."""

import re
import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any, Protocol, TypeAlias, TypeVar

from msgspec import Struct, convert, to_builtins

from retinue.core.ports.binding import Binding
from retinue.core.ports.drivers import Handler
from retinue.core.ports.models import Price
from retinue.core.ports.providers import Profile
from retinue.core.ports.turns import (
    ContinueRequest,
    DispatchRequest,
    Observation,
    ProviderFailure,
    Retrying,
    ToolUse,
)
from retinue.core.runs.run import Reason
from retinue.drivers.external.program import Program
from retinue.models.failures import Refusal

ENDLESS_SECONDS = 2_000_000
"""The value for a program's own timeouts, which the budget replaces. It is near JavaScript's maximum."""
MALFORMED_ERRORS = (LookupError, TypeError, AttributeError, ValueError, ArithmeticError, RecursionError)
"""The errors that reading a message of the wrong shape raises."""

_Report = TypeVar("_Report", bound=Struct)


def validated(report: _Report) -> _Report:
    """Check the types of fields from a program's JSON. A wrong one would make an event unreadable."""
    return convert(to_builtins(report), type(report))


class Observer(Protocol):
    """What a session reports to, and asks for permission."""

    def observe(self, observation: Observation) -> None: ...

    async def permit(self, use: ToolUse) -> str | None:
        """Return why the call is refused, or None once its intent is recorded."""
        ...

    def spawn(self, coroutine: Coroutine[Any, Any, object]) -> None:
        """Run a coroutine in the background. If it raises, the turn ends with that error."""
        ...

    def fail(self, error: BaseException) -> None:
        """End the turn with this error."""
        ...

    def prices(self, model: str) -> Sequence[Price]:
        """Return the prices of a model that is named as `KIND:MODEL`."""
        ...


class SessionContext(Struct, frozen=True):
    """What a session is built from."""

    profile: Profile
    request: DispatchRequest
    program: Program
    observer: Observer
    environ: Mapping[str, str]

    @property
    def session(self) -> str | None:
        """The provider's own id of the session to continue, if there is one."""
        if isinstance(self.request, ContinueRequest):
            return self.request.binding.reveal(self.profile.id)
        return None

    def require_version(self, text: str | None) -> str:
        """Return the version number in `text`. Raise if the profile needs a newer one."""
        found = re.search(r"\d+(\.\d+)+", text or "")
        if self.profile.oldest and not (
            found and tuple(map(int, found[0].split("."))) >= self.profile.oldest
        ):
            oldest = ".".join(map(str, self.profile.oldest))
            version = found[0] if found else "of no known version"
            message = f"{self.profile.title} is {version}, and {oldest} is needed."
            raise ProviderFailure(
                "permanent", "outdated", message, self.profile.install, Reason.PROVIDER_OUTDATED
            )
        return found[0] if found else ""

    def logged_out_error(self, detail: str = "") -> ProviderFailure:
        message = f"{self.profile.title} is not signed in. {detail}".strip()
        return ProviderFailure("permanent", "logged_out", message, self.profile.login, Reason.PROVIDER_AUTH)

    def unenforceable_error(self, why: str) -> ProviderFailure:
        message = f"{self.profile.title} cannot be held to the policy: {why}."
        return ProviderFailure("permanent", "policy_unenforceable", message, "Check its managed settings.")

    def report_retry(self, failure: ProviderFailure, delay: float = 0.0) -> None:
        """Report that the program will retry after a failure. Raise it if that is too far off, or in vain."""
        if failure.code in ("logged_out", "no_credit"):
            raise failure
        if failure.code == "quota" and delay and not failure.resets_at:
            failure.resets_at = time.time() + delay
        if delay > self.request.patience:
            raise failure
        self.observer.observe(Retrying(failure.message, round(delay, 2), failure.code))

    def turn_error(
        self, detail: str, status: int | None = None, resets_at: float | None = None
    ) -> ProviderFailure:
        """Return the failure for a turn's error. `status` is the model server's, if the program names it."""
        message = f"{self.profile.title} reports: {detail.rstrip().removesuffix('.')}."
        refusal = Refusal(detail, status)
        match "quota" if resets_at and status == 429 else refusal.kind if status else "rejected":
            case "auth":
                return self.logged_out_error(detail)
            case "credit":
                return ProviderFailure("retryable", "no_credit", message, "Add credit to its account.")
            case "quota":
                if not resets_at and (seconds := refusal.retry_after):
                    resets_at = time.time() + seconds
                return ProviderFailure("retryable", "quota", message, "Try again later.", resets_at=resets_at)
            case "transient":
                return ProviderFailure("retryable", "unavailable", message, "Its model may be back later.")
        return ProviderFailure("permanent", "rejected", message, "Run it by itself, to see more.")


class Session(Protocol):
    """One turn's exchange with one process. Constructing it starts nothing."""

    @property
    def arguments(self) -> Sequence[str]: ...

    @property
    def variables(self) -> Mapping[str, str]: ...

    @property
    def handlers(self) -> Mapping[str, Handler]:
        """The methods that the program's hooks call on the run's callback."""
        ...

    @property
    def version(self) -> str | None: ...

    async def open(self) -> Binding | None:
        """Get the program ready for the prompt."""
        ...

    async def run_turn(self, prompt: str) -> str:
        """Send the prompt, report what follows, and return the answer."""
        ...

    async def steer(self, text: str) -> None: ...

    def interrupt(self) -> None:
        """Ask for the turn to end."""
        ...


OpenSession: TypeAlias = Callable[[SessionContext], Session]
