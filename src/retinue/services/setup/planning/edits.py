"""Plans an edit to one file, such as the MCP server's entry in it. Planning writes nothing."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from msgspec import UNSET, Struct
from msgspec.structs import replace

from retinue.core.digests import digest, digest_of
from retinue.core.errors import ConflictError
from retinue.core.limits import MIB
from retinue.core.ports.registration import Registration
from retinue.services.setup.editors.settings import ParsedSettings
from retinue.services.setup.launcher import refreshed, runs_server
from retinue.services.setup.planning import target
from retinue.services.setup.planning.preview import entry_diff
from retinue.services.setup.receipts import Receipt, find_receipt, receipt_path

JSON_BYTES = 32 * MIB
"""The size of a provider's JSON settings, which may hold its history too. A larger file is left alone."""
TOML_BYTES = 1 * MIB
"""The size of a provider's TOML settings, which are far slower to parse. A larger file is left alone."""

Step = Literal["add", "update", "remove", "tidy", "nothing"]
SIZE_LIMITS = {"json": JSON_BYTES, "toml": TOML_BYTES}


class FilePlan(Struct, frozen=True, kw_only=True):
    """The plan for one file. It holds digests and never the file's content, so it is safe to show."""

    provider: str
    path: str
    """The file's absolute path, with symlinks resolved."""
    step: Step
    """What to do. `tidy` cleans up what a killed setup left behind."""
    needed: bool
    summary: str
    diff: str
    before: str | None
    """The file's digest now, or None if there is no file."""
    after: str | None
    """The file's digest after the edit, or None if there will be no file."""
    digest: str


class Edit(Struct, frozen=True):
    """A file's plan, with everything that is needed to apply it."""

    plan: FilePlan
    before: bytes | None
    after: bytes | None
    receipt: Receipt
    receipt_file: Path
    launcher: str | None = None
    """The program that the file names now."""
    new_mode: int = 0o600


Pending = Mapping[Path, bytes | None]
"""What files will hold once the earlier edits of the same plan are made."""


def plan_server_entry(
    provider: str,
    register: Callable[[Sequence[str]], Registration],
    command: Sequence[str],
    state: Path,
    *,
    remove: bool,
    pending: Pending,
) -> Edit:
    """Plan adding, updating or removing the MCP server's entry in a provider's settings."""
    ours = _where_registered(register(command), state)
    path = target.real_path(ours.path)
    keys, limit = ours.keys, SIZE_LIMITS[ours.format]
    receipt_file, receipt = find_receipt(state, ours.path, path, keys)
    edited = settings = ParsedSettings(ours, pending[path] if path in pending else target.read(path, limit))
    old = settings.get(keys)
    argv = [] if old is UNSET else _own_command(settings, ours)
    step: Step
    if remove and old is UNSET:
        step = "tidy" if receipt.leftovers(path) else "nothing"
    elif remove:
        step = "remove"
        edited = settings.remove(keys, receipt.origin)
    elif old is UNSET:
        step = "add"
        edited, origin = settings.add(keys, ours.entry)
        receipt = replace(receipt, origin=origin, made_file=settings.content is None, is_adopted=False)
    else:
        edited = _updated(settings, register(refreshed(argv, command)))
        step = "nothing" if edited is settings else "update"
        receipt = replace(receipt, is_adopted=receipt.is_adopted or not receipt_file.exists())
    before, after = settings.content, edited.content
    if step == "remove":
        after = remaining_content(after, receipt)
    if before != after:
        target.check_size(path, after or b"", limit)
        target.check_writable(path)
    diff = entry_diff(path, ours, old or None, edited.get(keys) or None, argv[0] if argv else command[0])
    plan = plan_of(provider, path, step, _summary(step, provider, path, remove), diff, (before, after))
    receipt = replace(receipt, provider=provider)
    return Edit(plan, before, after, receipt, receipt_file, argv[0] if argv else None)


def plan_of(
    provider: str, path: Path, step: Step, summary: str, diff: str, contents: Sequence[bytes | None]
) -> FilePlan:
    before, after = (None if content is None else digest(content) for content in contents)
    return FilePlan(
        provider=provider,
        path=str(path),
        step=step,
        needed=step != "nothing",
        summary=summary,
        diff=diff,
        before=before,
        after=after,
        digest=digest_of([provider, bytes(path), step, [before, after]]),
    )


def remaining_content(content: bytes | None, receipt: Receipt) -> bytes | None:
    """Return what is left of a file after a removal, or None if setup made it and it is now empty."""
    return None if receipt.made_file and (content or b"").strip() in (b"", b"{}") else content or b""


def _where_registered(ours: Registration, state: Path) -> Registration:
    for path in ours.other_paths:
        if path.exists() and receipt_path(state, path.resolve(), ours.keys).exists():
            return replace(ours, path=path)
    return ours


def _own_command(settings: ParsedSettings, ours: Registration) -> list[str]:
    """Return the command line of the existing entry, or raise if it is not Retinue's."""
    entry, location = settings.get(ours.keys), settings.place(ours.keys)
    argv: list[Any] = []
    for key in ours.command_keys:
        value = entry.get(key) if isinstance(entry, dict) else None
        argv += value if isinstance(value, list) else [value]
    if not all(isinstance(word, str) for word in argv) or not runs_server(argv):
        message = f"{location}: `{'.'.join(ours.keys)}` is there already, and does not run `retinue mcp`."
        raise ConflictError("foreign_entry", message, "It was left as it is. Rename it or remove it.")
    return argv


def _updated(settings: ParsedSettings, ours: Registration) -> ParsedSettings:
    """Update the entry's command and add its missing keys. All other values are the user's."""
    for key, value in ours.entry.items():
        keys = (*ours.keys, key)
        found = settings.get(keys)
        if found is UNSET:
            settings = settings.add(keys, value)[0]
        elif key in ours.command_keys and found != value:
            settings = settings.replace(keys, value)
    return settings


def _summary(step: Step, provider: str, path: Path, remove: bool) -> str:
    match step:
        case "add":
            return f"register `retinue mcp` with {provider} in {path}"
        case "update":
            return f"update {provider}'s entry for `retinue mcp` in {path}"
        case "remove":
            return f"remove `retinue mcp` from {provider}'s settings in {path}"
        case "tidy":
            return f"clear away what an interrupted setup left around {path}"
        case "nothing":
            return f"`retinue mcp` is {'not' if remove else 'already'} registered with {provider} in {path}"
