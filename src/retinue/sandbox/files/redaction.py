"""Tools' settings without their credentials, and the values that a secret file holds."""

import json
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress

from retinue.sandbox import limits

_SECRET_NAME = r"token|passw|passphrase|secret|_auth|authident|api_?-?key|extraheader|cookie"
# Signing and credential helpers need what the sandbox hides.
_SECRET_LINE = re.compile(
    rf"^[ \t]*(?:[^\s=\[]*?(?:(?:{_SECRET_NAME})[^\s=]*|key)|helper|gpgsign)[ \t]*[=: ](?:.*\\\r?\n)*.*\n?",
    re.I | re.M,
)
_SECRET_FIELD = re.compile(rf"""((?:{_SECRET_NAME})\w*["']?[ \t]*[=:][ \t]*)(["']).*?\2""", re.I)
_TOKEN_IN_PATH = re.compile(r"(?<=\w)/t/[\w-]{8,}(?=/)")  # as conda has it
_PROXY_LINE = re.compile(r"^[ \t]*(?:https?-?)?proxy[ \t]*[=: ].*\n?", re.I | re.M)
_SECRET_ELEMENT = re.compile(r"<(password|passphrase|privateKey|httpHeaders)>.*?</\1>", re.S)
# An SSH address needs its user's name, while a token may stand alone before the `@` of a web address.
_LOGIN = re.compile(r"(?:(?<=http://)|(?<=https://))[^/\s\"']+@")

_ASSIGNMENT = re.compile(r"""([\w.-]+)["']?[ \t]*[=:][ \t]*(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|(\S+))""")
_KEY_NAME = re.compile(r"key|token|pass|pwd|secret|auth|credential|salt|private|signature", re.I)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s]+)@")
_RANDOM_WORD = re.compile(r"(?<![\w+/=-])(?=[\w+/=-]*\d)(?=[\w+/=-]*[A-Za-z])[\w+/=-]{20,}", re.A)
_ORDINARY_WORD = re.compile(r"[A-Za-z]{1,11}|[a-z]+://[^@]*|[/$.~].*")


def read_settings(path: str) -> str | None:
    """Return the text of a regular file, or None if there is none to read."""
    if not os.path.isfile(path):  # Opening a named pipe would disturb its writer.
        return None
    with suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            return os.fsdecode(file.read(limits.SETTINGS_BYTES))
    return None


def redacted(text: str, *, keeps_proxy: bool) -> str:
    """Return a tool's settings without credentials. A proxy there would bypass the sandbox's, and fail."""
    text = _LOGIN.sub("", _SECRET_ELEMENT.sub("", _SECRET_LINE.sub("", text)))
    text = _TOKEN_IN_PATH.sub("", _SECRET_FIELD.sub(r"\1\2\2", text))
    return text if keeps_proxy else _PROXY_LINE.sub("", text)


def secret_values(text: str, name: str) -> dict[str, str]:
    """Return the values in a secret file that look secret, each with its key, or else the file's `name`.

    Hiding an ordinary value, such as `development`, would damage all other text that has it.
    """
    found = dict.fromkeys([*_RANDOM_WORD.findall(text), *_URL_PASSWORD.findall(text)], name)
    for key, value in _assignments(text):
        if value in found or _KEY_NAME.search(key):
            found[value] = key
    found = {value: key for value, key in found.items() if not _ORDINARY_WORD.fullmatch(value)}
    return found | {json.dumps(value)[1:-1]: key for value, key in found.items()}


def _assignments(text: str) -> Iterator[tuple[str, str]]:
    for key, *values in _ASSIGNMENT.findall(text):
        value = "".join(values)
        yield key, value
        if "=" in value:  # `NAME=VALUE` would otherwise be taken for one random word.
            yield key, value.rstrip("=")
