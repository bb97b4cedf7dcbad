"""Web origins in a normal form, so that credentials and rules can compare them."""

import re
from urllib.parse import urlsplit

_DEFAULT_PORTS = {"http": 80, "https": 443}
_HOST = re.compile(r"[a-z0-9_.-]+|[0-9a-f:.]+")


def origin_of(url: str) -> str | None:
    """Return a URL's origin, or None unless it is http or https with an ASCII host and no login."""
    if not url.isprintable() or re.search(r"[ \\]", url):
        return None
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port
    except ValueError:
        return None
    if parts.scheme not in _DEFAULT_PORTS or "@" in parts.netloc or port == 0 or not _HOST.fullmatch(host):
        return None
    origin = f"{parts.scheme}://[{host}]" if ":" in host else f"{parts.scheme}://{host}"
    return origin if port in (None, _DEFAULT_PORTS[parts.scheme]) else f"{origin}:{port}"


def is_base_url(url: str) -> bool:
    """Return whether the URL is valid and a path can be appended to it."""
    return bool(origin_of(url)) and not re.search("[?#{}]", url)
