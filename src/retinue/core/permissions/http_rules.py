"""Rules such as `http POST https://api.example.com/orders/*`, which judge a request as it is sent."""

import re
from urllib.parse import unquote, urlsplit

from retinue.core.permissions.effects import HttpRequest
from retinue.core.permissions.globs import literal, translate
from retinue.core.permissions.origins import origin_of

ANY_METHOD = "*"
QUERY = "QUERY"
"""In a rule, the method that also stands for a POST with a GraphQL query, which changes nothing."""


def check(words: tuple[str, ...]) -> None:
    """Raise `ValueError` with the problem unless the words are a valid `http` rule."""
    if len(words) != 2 or not re.fullmatch(r"[A-Z][A-Z0-9_-]*|\*", words[0]) or not _split(words[1])[0]:
        raise ValueError(
            "this looks like `http GET https://api.example.com/orders/*`, with `*` for any method"
        )
    if re.search(r"(?<!\\)[?#]", words[1]):
        raise ValueError("a rule ends with the path, and has no query")


def allows(words: tuple[str, ...], request: HttpRequest) -> bool:
    """Return whether an allow rule matches the request.

    Matching is strict: the origin must be equal, and the path must match whether or not the server decodes
    `%2F`.
    """
    origin, glob = _split(words[1])
    if not _has_method(words[0], request) or origin != request.origin:
        return False
    if glob in ("", literal(request.path)):
        return True
    paths = (unquote(request.path), unquote(re.sub("(?i)%2F", "%252F", request.path)))
    return all(_pattern(glob).fullmatch(path.strip("/")) for path in paths)


def denies(words: tuple[str, ...], request: HttpRequest) -> bool:
    """Return whether a deny rule matches the request.

    Matching is broad: either scheme, any letter case, any spelling of the path, and everything below it.
    """
    origin, glob = _split(words[1])
    rule_url, request_url = urlsplit(origin), urlsplit(request.origin)
    is_same_host = (rule_url.hostname or "").rstrip(".") == (request_url.hostname or "").rstrip(".")
    if not (_has_method(words[0], request) and is_same_host and rule_url.port in (None, request_url.port)):
        return False
    pattern = _pattern(re.sub("(?i)(/|%2F)+", "/", glob), re.IGNORECASE)
    return any(
        pattern.fullmatch("/".join(segments[:end]))
        for segments in _readings(request.path)
        for end in range(len(segments) + 1)
    )


def suggestion(request: HttpRequest, *, is_safe: bool) -> tuple[str, str]:
    """Return the words of a rule to suggest: any read of the request's origin, or this one write."""
    if is_safe and not request.is_query:
        return request.method, request.origin
    return QUERY if is_safe else request.method, request.origin + literal(request.path)


def _has_method(method: str, request: HttpRequest) -> bool:
    return method in (ANY_METHOD, request.method) or (method == QUERY and request.is_query)


def _split(url: str) -> tuple[str, str]:
    """Split a URL into its origin and path. The origin is empty if it is not valid."""
    found = re.fullmatch(r"([^/]*//[^/]*)(.*)", url, re.DOTALL)
    return (origin_of(found[1]) or "", found[2]) if found else ("", "")


def _pattern(glob: str, flags: int = 0) -> re.Pattern[str]:
    decoded = re.sub(r"(%[0-9A-Fa-f]{2})+", lambda found: literal(unquote(found[0])), glob)
    return re.compile(translate(decoded.strip("/")), re.DOTALL | flags)


def _readings(path: str) -> list[list[str]]:
    """Return each way that a server might split the path into segments.

    It may split before or after decoding, and may drop `;parameters`.
    """
    splits = (
        [unquote(each).replace("/", "%2F") for each in path.split("/")],
        re.split(r"[/\\]", unquote(path)),
    )
    bare = [[each.partition(";")[0] for each in segments] for segments in splits]
    return [list(filter(None, segments)) for segments in (*splits, *bare)]
