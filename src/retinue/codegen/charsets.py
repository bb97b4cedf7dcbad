"""Which encoding a file is in, for the generator and the file tools alike.

It is kept with the generator, whose cache is keyed on this folder's source. It imports nothing for UTF-8.
"""

import re
from contextlib import suppress

# Most common first. The library knows about a hundred, and takes short files for the obscure ones.
LEGACY = {
    "cp1252": "Windows-1252",
    "cp1250": "Windows-1250",
    "cp1251": "Windows-1251",
    "cp932": "Shift-JIS",
    "euc_jp": "EUC-JP",
    "gb18030": "GB18030",
    "cp950": "Big5",
    "cp949": "EUC-KR",
    "iso8859_2": "ISO-8859-2",
    "koi8_r": "KOI8-R",
    "cp1253": "Windows-1253",
    "cp1254": "Windows-1254",
    "cp1255": "Windows-1255",
    "cp1256": "Windows-1256",
    "cp874": "Windows-874",
}
"""The usual name of each legacy encoding that a file can be taken for, by its codec."""
# A reading whose scores are this close to the best one's is as likely as that one.
_CHAOS_MARGIN = 0.005
_COHERENCE_MARGIN = 0.1


def likely_encodings(content: bytes) -> list[str]:
    """Return the codecs that fit `content` about equally well, the one to read it with first."""
    if b"\0" not in content:
        with suppress(UnicodeDecodeError):
            content.decode()
            return ["utf-8"]
    from json import detect_encoding

    unicode_form = detect_encoding(content)
    if unicode_form != "utf-8" or b"\0" in content or _is_damaged_utf8(content):
        return [unicode_form]
    return _legacy_encodings(content)


def _is_damaged_utf8(content: bytes) -> bool:
    """Whether valid characters outnumber stray bytes. The library rules out UTF-8 at the first stray."""
    valid = content.decode(errors="ignore")
    return len(valid) - len(valid.encode("ascii", "ignore")) >= len(content) - len(valid.encode())


def _legacy_encodings(content: bytes) -> list[str]:
    from charset_normalizer import from_bytes

    # The library scores a few samples, which in source code would mostly be ASCII.
    telling = filter(re.compile(rb"[\x80-\xff]|coding|charset").search, content.splitlines())
    matches = from_bytes(b"\n".join(telling), cp_isolation=list(LEGACY))
    best = matches.best()
    likely = {
        name
        for match in matches
        if best
        and match.chaos <= best.chaos + _CHAOS_MARGIN
        and match.coherence >= best.coherence - _COHERENCE_MARGIN
        for name in match.could_be_from_charset
    }
    return [name for name in LEGACY if name in likely]
