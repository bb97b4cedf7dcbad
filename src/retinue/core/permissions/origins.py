"""Web origins, in the one spelling that credentials and rules compare."""

import re
from urllib.parse import urlsplit

_USUAL_PORTS = {"http": 80, "https": 443}
_HOST = re.compile(r"[a-z0-9_.-]+|[0-9a-f:.]+")


def origin_of(url: str) -> str | None:
    """None unless it is an http or https address with an ASCII host and no login."""
    if not url.isprintable() or re.search(r"[ \\]", url):
        return None
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port
    except ValueError:
        return None
    if parts.scheme not in _USUAL_PORTS or "@" in parts.netloc or port == 0 or not _HOST.fullmatch(host):
        return None
    place = f"[{host}]" if ":" in host else host
    return f"{parts.scheme}://{place}" + ("" if port in (None, _USUAL_PORTS[parts.scheme]) else f":{port}")


def is_base_url(url: str) -> bool:
    """Whether a path can be added to it."""
    return bool(origin_of(url)) and not re.search("[?#{}]", url)
