"""What the run time knows of an operation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..python_http.runtime.bodies import Body
from ..python_http.runtime.encoding import Slot


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    name: str
    """Of the service's method."""
    parameters: Mapping[str, Slot] = field(default_factory=dict)
    """By the name of their argument."""
    models: Mapping[str, Callable[[], Any]] = field(default_factory=dict)
    """For the parameters of each place."""
    bodies: Sequence[Body] = ()
    body_required: bool = False
    replies: Mapping[str, Sequence[Body]] = field(default_factory=dict)
    security: Sequence[Mapping[str, Sequence[str]]] = ()
    """Alternatives, each with the scopes by scheme."""
    summary: str = ""
    deprecated: bool = False

    @property
    def usual_status(self) -> int:
        """Of the first success, which a service may answer with the body alone. Some documents name none."""
        first = next((status for status in self.replies if status.startswith("2")), "")
        return int(first) if first.isdigit() else 200
