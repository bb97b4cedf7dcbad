"""From a confined command's failure to the line of settings that would let it work."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from retinue.core.permissions.effects import Capability
from retinue.core.permissions.policy import Decision
from retinue.core.ports.tools import ToolContext
from retinue.system.sandbox.layout import Layout, above, is_under
from retinue.tools import limits
from retinue.tools.exec.mounts import home_of

_REFUSED_FILE = re.compile(
    r"read-only file ?system|\bEROFS|permission denied|EACCES|resource busy|\bEBUSY", re.I
)
_READ_ONLY = re.compile(r"read-only file ?system|\bEROFS|resource busy|\bEBUSY", re.I)
_MISSING = re.compile(r"no such file|\bENOENT|unable to open", re.I)
_REFUSED_PORT = re.compile(r"connection refused|ECONNREFUSED|(couldn't|could not|failed to) connect", re.I)
_NO_NETWORK = re.compile(
    r"network is unreachable|ENETUNREACH|name resolution|could not resolve|EAI_AGAIN|\bENOTFOUND"
    r"|name or service not known|UnknownHostException|dial udp",
    re.I,
)
_PATH = re.compile(r"""['"\u2018`](/[^'"\u2019`]+)['"\u2019`]|(?<![\w./~-])(/[^\s'":,;()]+)""")
_NAME = re.compile(r"[\w.@+/-]+")
_PORT = re.compile(r"(?:localhost|127\.0\.0\.1|::1\]?)(?::|['\"], ?)(\d{2,5})\b|\bport[ =](\d{2,5})\b")


def hint_for(
    argv: Sequence[str], output: str, layout: Layout, context: ToolContext, *, whole: bool
) -> str | None:
    """`whole` is false where Landlock is alone, which leaves the network open and says `denied` to writes."""
    if advice := next(_about_files(output, layout, context, whole), None):
        return advice
    if layout.network or not whole:
        return None
    if _REFUSED_PORT.search(output):
        named = [int("".join(found)) for found in _PORT.findall(" ".join([output, *argv]))]
        likely = named or map(
            int, re.findall(r"\b\d{4,5}\b", " ".join([*argv, *context.environment.values()]))
        )
        listening = _listening_ports() - set(layout.ports)
        if port := next((port for port in likely if port in listening), None):
            line = f"ports = {sorted({*layout.ports, port})}"
            return _add(f"It cannot reach this machine's port {port}.", line, context)
        if not named and not _NO_NETWORK.search(output):
            cause = "It cannot reach this machine's ports, in case it meant to."
            return _add(cause, f"ports = [{', '.join([*map(str, layout.ports), 'PORT'])}]", context)
    if not _NO_NETWORK.search(output):
        return None
    if context.policy.decisions[Capability.NETWORK] is Decision.DENY:
        return "The command is confined. The policy denies it the network."
    return (
        "The command is confined. It has no network. The user can pass `--allow network`, "
        'or add to Retinue\'s config.toml, under [policy]: network = "allow"'
    )


def _about_files(output: str, layout: Layout, context: ToolContext, whole: bool) -> Iterator[str]:
    root, private = str(context.root), [str(folder) for folder in context.private]
    lines = (line[: limits.QUOTED_CHARACTERS] for line in reversed(output.splitlines()))
    signs = (line for line in lines if _REFUSED_FILE.search(line) or _MISSING.search(line))
    for line in islice(signs, limits.EXPLAINED_LINES):
        unwritable = (_READ_ONLY if whole else _REFUSED_FILE).search(line)
        paths = [os.path.realpath("".join(found)) for found in _PATH.findall(line) if "\0" not in line]
        # The program's own name usually comes first.
        for path in reversed(paths):
            if is_under(path, [root]):
                continue
            if is_under(path, private):
                yield "The command is confined. Nothing opens Retinue's own folders to it."
            elif secret := next((each for each in layout.hidden if is_under(path, [each])), None):
                yield _grant(f"{secret} is hidden from it, as credentials and sockets are.", secret, context)
            elif unwritable and not is_under(path, [*layout.writable, "/proc", "/sys", "/bin", "/usr/bin"]):
                yield _grant(f"It cannot write {path}.", _folder_for(path, context), context)
        inside = [os.path.normpath(os.path.join(root, name)) for name in _NAME.findall(line)]
        closed = [each for each in (*layout.read_only, *layout.hidden) if is_under(each, [root])]
        if whole and _REFUSED_FILE.search(line) and any(is_under(path, closed) for path in inside):
            yield (
                "The command is confined. It cannot change git's files or Retinue's settings, "
                "or use a path as the policy denies. Ask the user to do it."
            )


def _folder_for(path: str, context: ToolContext) -> str:
    """The least that would do: what was being made, or else the folder of the file."""
    parent = os.path.dirname(path)
    if not os.path.exists(parent):
        return next(folder for folder in above(path) if not os.path.exists(folder))
    is_wide = is_under(os.path.realpath(home_of(context.environment)), [parent])
    return path if is_wide or os.path.isdir(path) else parent


def _grant(cause: str, path: str, context: ToolContext) -> str:
    paths = json.dumps([*context.confinement.writable, path], ensure_ascii=False)
    return _add(cause, f"writable = {paths}", context)


def _add(cause: str, line: str, context: ToolContext) -> str:
    table = f"[workspaces.{json.dumps(str(context.workspace or context.root), ensure_ascii=False)}]"
    text = (
        f"The command is confined. {cause} The user can add to Retinue's config.toml, under {table}: {line}"
    )
    return text.encode(errors="replace").decode()


def _listening_ports() -> set[int]:
    ports = set()
    for table in filter(os.path.exists, ("/proc/net/tcp", "/proc/net/tcp6")):
        with open(table) as rows:
            ports |= {int(row[1][-4:], 16) for row in map(str.split, rows) if row[3] == "0A"}
    return ports
