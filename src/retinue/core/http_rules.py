"""Rules such as `http POST https://api.example.com/orders/*`, which judge a request as it is sent."""

import re
from urllib.parse import unquote, urlsplit

from retinue.core.effects import HttpRequest
from retinue.core.globs import literal, translate
from retinue.core.origins import origin_of

ANY_METHOD = "*"
QUERY = "QUERY"
"""Stands for a POST that holds a GraphQL query, and so changes nothing."""


def check(words: tuple[str, ...]) -> None:
    """Raises ValueError with the fault."""
    if len(words) != 2 or not re.fullmatch(r"[A-Z]+|\*", words[0]) or not _split(words[1])[0]:
        raise ValueError(
            "this looks like `http GET https://api.example.com/orders/*`, with `*` for any method"
        )
    if re.search(r"(?<!\\)[?#]", words[1]):
        raise ValueError("a rule ends with the path, and has no query")


def allows(words: tuple[str, ...], request: HttpRequest) -> bool:
    """Read strictly: that origin, and a path that fits whether or not the server decodes `%2F`."""
    origin, glob = _split(words[1])
    if not _has_method(words[0], request) or origin != request.origin:
        return False
    paths = (unquote(request.path), unquote(re.sub("(?i)%2F", "%252F", request.path)))
    pattern = _pattern(glob)
    return not glob or glob == request.path.strip("/") or all(pattern.fullmatch(x.strip("/")) for x in paths)


def denies(words: tuple[str, ...], request: HttpRequest) -> bool:
    """Read generously: either scheme, any case, however the path is spelt, and all that lies below it."""
    origin, glob = _split(words[1])
    ruled, asked = urlsplit(origin), urlsplit(request.origin)
    is_there = (ruled.hostname or "").rstrip(".") == (asked.hostname or "").rstrip(".")
    if not (_has_method(words[0], request) and is_there and ruled.port in (None, asked.port)):
        return False
    pattern = _pattern(unquote(glob).casefold())
    return not glob or any(
        pattern.fullmatch("/".join(segments[:end]).casefold())
        for segments in _readings(request.path)
        for end in range(1, len(segments) + 1)
    )


def suggestion(request: HttpRequest, *, is_safe: bool) -> tuple[str, str]:
    """Any read of that origin, or this one write."""
    if not is_safe:
        return request.method, request.origin + re.sub(r"\\(?=~)", "", literal(request.path))
    return (
        (QUERY, request.origin + literal(request.path))
        if request.is_query
        else (request.method, request.origin)
    )


def _has_method(method: str, request: HttpRequest) -> bool:
    return method in (ANY_METHOD, request.method) or (method == QUERY and request.is_query)


def _split(url: str) -> tuple[str, str]:
    found = re.fullmatch(r"([^/]*//[^/]*)(.*)", url, re.DOTALL)
    origin = origin_of(found[1]) if found else None
    # With a slash alone it is the root, and with none every path.
    return (origin, found[2].strip("/") or found[2][:1]) if found and origin else ("", "")


def _pattern(glob: str) -> re.Pattern[str]:
    return re.compile(translate(glob.strip("/")), re.DOTALL)


def _readings(path: str) -> list[list[str]]:
    """The segments, as servers may take them: split before or after decoding, and without `;parameters`."""
    splits = (
        [unquote(each).replace("/", "%2F") for each in path.split("/")],
        re.split(r"[/\\]", unquote(path)),
    )
    bare = [[each.partition(";")[0] for each in segments] for segments in splits]
    return [list(filter(None, segments)) or [""] for segments in (*splits, *bare)]
