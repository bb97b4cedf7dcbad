"""The pane marker by which a program asks to be relaunched. It expires when the program ends."""

import json

import msgspec
from msgspec import Struct

from retinue.core.team.members import Process
from retinue.services.team.recovery.store import Relaunch
from retinue.system.process_info import is_alive


class _Marker(Struct, frozen=True):
    relaunch: Relaunch
    owner: Process


def marker_for(relaunch: Relaunch, owner: Process) -> str:
    return json.dumps(msgspec.to_builtins(_Marker(relaunch, owner)))


def parse_marker(text: str) -> Relaunch | None:
    """Return the relaunch that a marker asks for, or None if the marker is invalid or has expired."""
    try:
        marker = msgspec.convert(json.loads(text), _Marker)
    except (ValueError, RecursionError, msgspec.ValidationError):
        return None
    return marker.relaunch if marker.relaunch.command and is_alive(marker.owner) is not False else None
