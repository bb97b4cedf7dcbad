"""The description of an operation that the server works from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from fastapi import Response

from ..python_http.runtime.bodies import Body
from ..python_http.runtime.encoding import Slot


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    name: str
    """The name of the service's method."""
    selectors: Sequence[tuple[str, str, str | None]] = ()
    """The place, name and value of each query field or header that a request must have. None is any value."""
    parameters: Mapping[str, Slot] = field(default_factory=dict)
    """The parameters, by the name of their argument."""
    models: Mapping[str, Callable[[], Any]] = field(default_factory=dict)
    """For each place, a function that returns the model of its parameters."""
    bodies: Sequence[Body] = ()
    body_required: bool = False
    replies: Mapping[str, Sequence[Body]] = field(default_factory=dict)
    stream: Callable[..., Response] | None = None
    """Makes the response for a body that is sent piece by piece, if the operation has one."""
    switch: tuple[Sequence[str], object] | None = None
    """The argument that asks for a sequence, followed by the keys inside it, and the value that does."""
    security: Sequence[Mapping[str, Sequence[str]]] = ()
    """The alternative ways to authenticate, each with the scopes by scheme."""
    summary: str = ""
    deprecated: bool = False

    @property
    def usual_status(self) -> int:
        """The status of the first success, or else 200. It is sent when a service returns a bare body."""
        first = next((status for status in self.replies if status.startswith("2")), "")
        return int(first) if first.isdigit() else 200
