"""Iterators over the items of all of a list's pages."""

import re
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import httpx2
from pydantic import BaseModel

from ..python_http.runtime.hints import is_model
from ._calls import Call, value_at
from ._errors import InvalidResponseError
from ._sending import Message
from ._transports import run

_LINK = re.compile(r"<([^<>]*)>([^<]*)")
_RELATIONS = re.compile(r'(?i);\s*rel\s*=\s*(?:"([^"]*)"|([^\s;,]*))')


class Paging(NamedTuple):
    """How to get from one page to the next. Keys that are empty do not apply, except for `items`."""

    style: str
    """cursor, url, link, offset or page."""
    items: Sequence[str] = ()
    parameter: Sequence[str] = ()
    next: Sequence[str] = ()
    item_cursor: Sequence[str] = ()
    has_next: Sequence[str] = ()
    total_pages: Sequence[str] = ()
    first: int = 0

    def iterate(self, call: Call) -> Iterator[Any]:
        pager = _Pager(self, call)
        while not pager.is_done:
            yield from run(pager.next_page())

    async def iterate_async(self, call: Call) -> AsyncIterator[Any]:
        pager = _Pager(self, call)
        while not pager.is_done:
            for item in await pager.next_page():
                yield item


class _Pager:
    def __init__(self, paging: Paging, call: Call) -> None:
        self._paging, self._call = paging, call
        self._counts = paging.style in ("offset", "page")
        if self._counts and call.get(paging.parameter) is None:
            call.set(paging.parameter, paging.first)
        self._first = self._message = call.message()
        start = call.get(paging.parameter) if paging.parameter else str(httpx2.URL(self._first.url))
        self._seen = {str(start)}
        self._previous: list[Any] = []
        self._failure: InvalidResponseError | None = None
        self.is_done = False

    async def next_page(self) -> Sequence[Any]:
        """Fetch a page, and return its items."""
        if self._failure:
            raise self._failure
        paging, call = self._paging, self._call
        response = await call.send(self._message)
        data, page = call.read(response)
        items = value_at(data, paging.items)
        if not isinstance(items, list | None) or (paging.items and not isinstance(data, dict | None)):
            raise self._error(response, "a page without a list of items")
        items = items or []
        has_next = value_at(data, paging.has_next) if paging.has_next else None
        position = None if has_next is False else self._next_position(data, items, response)
        is_lost = has_next is True and position is None
        is_stuck = position is not None and str(position) in self._seen
        if items and items == self._previous and (self._counts or is_stuck):
            raise self._error(response, "the same page again")
        self._previous, self.is_done = items, position is None and not is_lost
        # A failure waits until this page's items have been taken, since they are new.
        if is_lost:
            self._failure = self._error(response, "more to come, but no way to the next page")
        elif is_stuck:
            self._failure = self._error(response, "a next page that has been fetched already")
        elif position is not None:
            self._seen.add(str(position))
            self._message = self._message_for(position)
        return _typed_at(page, paging.items) if items else []

    def _next_position(self, data: Any, items: list[Any], response: httpx2.Response) -> Any:
        """Return the next page's cursor, offset, number or address, or None if there is no such page."""
        paging = self._paging
        if self._counts:
            current = int(self._call.get(paging.parameter))
            total = value_at(data, paging.total_pages) if paging.total_pages else None
            if not items or (isinstance(total, int) and current - paging.first + 1 >= total):
                return None
            return current + (len(items) if paging.style == "offset" else 1)
        found = value_at(data, paging.next) if paging.next else None
        if paging.style != "cursor":
            return self._address(_next_link(response) if paging.style == "link" else found, response)
        if paging.item_cursor and not items:
            return None
        if found in (None, "") and paging.item_cursor:
            found = value_at(items[-1], paging.item_cursor)
        return None if found == "" else found

    def _address(self, text: Any, response: httpx2.Response) -> httpx2.URL | None:
        if not text:
            return None
        try:
            url = response.url.join(text) if isinstance(text, str) else None
        except (httpx2.InvalidURL, ValueError):
            url = None
        if url is None or url.scheme not in ("http", "https"):
            raise self._error(response, "a next page that is no HTTP address")
        return url

    def _message_for(self, position: Any) -> Message:
        if isinstance(position, httpx2.URL):
            message = self._first.as_get().moved_to(position)
        else:
            self._call.set(self._paging.parameter, position)
            message = self._call.message()
        # A key that the caller gave belongs to the first page, which a server would send again for it.
        name = self._call.operation.idempotency_header.lower()
        others = {key: text for key, text in message.call_headers.items() if key.lower() != name}
        return replace(message, call_headers=others | self._call.new_key())

    def _error(self, response: httpx2.Response, problem: str) -> InvalidResponseError:
        return InvalidResponseError(f"{self._call.operation.name} answered with {problem}.", response)


def _next_link(response: httpx2.Response) -> str:
    for address, parameters in _LINK.findall(response.headers.get("link", "")):
        found = _RELATIONS.search(parameters)
        if found and "next" in (found[1] or found[2] or "").lower().split():
            return str(address).strip()
    return ""


def _typed_at(value: Any, keys: Sequence[str]) -> Any:
    """Return what the names on the wire lead to in a model."""
    for key in keys:
        if is_model(type(value)):
            value = value.__layout__().members(value)[key]
        elif isinstance(value, BaseModel):  # a type of the user's
            names = {field.alias or name: name for name, field in type(value).model_fields.items()}
            value = getattr(value, names[key]) if key in names else (value.model_extra or {})[key]
        else:
            value = value[key]
    return value
