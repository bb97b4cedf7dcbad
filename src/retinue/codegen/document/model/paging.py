"""How a client gets from one page of a list to the next."""

import re
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct

from retinue.codegen.document.model.fields import Keys, fields_of, find_field, find_input, inputs_of
from retinue.codegen.document.model.items import Model, Operation
from retinue.codegen.document.model.schemas import Array, Number, Schema, String
from retinue.codegen.document.model.shapes import shape_of
from retinue.codegen.document.model.wire import Reply

if TYPE_CHECKING:
    from retinue.codegen.document.model.document import Document

# These match names in lower case, with all but their letters removed.
_ITEMS = ("nodes", "data", "items", "results", "value", "values", "records", "content", "entries")
_NOT_ITEMS = re.compile("errors|warnings|links|included|unreachable|sort")
_CURSOR = re.compile(
    "(page|next|start)?cursor|(next)?pagetoken|(next|continuation|pagination)token|marker|(page|starting)?after(id)?"
)
_AFTER_ITEM = re.compile("(starting)?after(id)?")
_NEXT_CURSOR = re.compile("next(page|continuation)?(cursor|token|marker)|endcursor|continuationtoken")
_NEXT_URL = re.compile("(odata)?next(page)?(link|url|uri|href)")
_NEXT = re.compile("next(page)?")
_HAS_NEXT = re.compile("has(more|next)(page|pages|items|results)?|istruncated")
_OFFSET = re.compile("(page)?offset|skip|startat")
_LIMIT = re.compile("(page)?(limit|size)|perpage|top|take|count|maxresults")
_PAGE = re.compile("page(number|num|no|index)?")
_TOTAL_PAGES = re.compile("totalpages|pagecount|numpages")
_ABOUT_PAGES = re.compile("pag|count|total|limit|offset|size|next|prev|first|last|link|meta|result|error")
_ENVELOPE = re.compile("status|success|ok|message|code|object|kind|etag|typename|requestid|hasmore|.*cursor")
_MAX_OTHER_FIELDS = 4
_SAYS_URL = re.compile(r"(?i)\b(ur[li]|link)\b")
_SAYS_CURSOR = re.compile(r"(?i)\b(cursor|token)\b")


class Paging(Struct, frozen=True, kw_only=True):
    """How to list all of an operation's items. Keys that are empty do not apply, except for `items`."""

    style: Literal["cursor", "url", "link", "offset", "page"]
    """What leads to the next page.

    `cursor` sends the value at `next`, or failing that the last item's `item_cursor`. `url` fetches the
    address at `next`, and `link` that of the `Link` header. `offset` counts items and `page` pages, from
    the caller's value or else from `first`, until a page is empty.
    """
    page: Model
    items: Keys
    """Where a page has its items. If there are no keys, the page is the list."""
    item: Schema
    parameter: Keys = ()
    """Where the request has the cursor, the offset or the page's number."""
    next: Keys = ()
    item_cursor: Keys = ()
    has_next: Keys = ()
    """Where a page has the flag that is false on the last one."""
    total_pages: Keys = ()
    first: int = 0


class ItemList(Struct, frozen=True):
    """Where an operation's response has its list, with or without pages."""

    items: Keys
    item: Schema


def listing_of(document: "Document", operation: Operation) -> ItemList | None:
    """Return the list that an operation answers with, unless that is only one of a record's properties."""
    if paging := document.call(operation).paging:
        return ItemList(paging.items, paging.item)
    finder = _finder(document, operation)
    return finder.listing() if finder else None


def paging_of(document: "Document", operation: Operation) -> Paging | None:
    """Return the paging that the operation's settings describe, or that its names leave no doubt of.

    Raises `ValueError` if the settings do not fit the operation.
    """
    settings = operation.call_settings
    is_set = bool(settings.paging or settings.page_param or settings.next_page or settings.item_cursor)
    if settings.paging == "none":
        return None
    finder = _finder(document, operation)
    paging = finder.paging() if finder else None
    if is_set and not paging:
        raise ValueError("This does not say enough to find the next page. Set `items` and `page_param` too.")
    return paging


def _finder(document: "Document", operation: Operation) -> "_Finder | None":
    replies = (reply for reply in document.wire(operation).replies if reply.success and reply.payloads)
    reply = None if operation.method == "subscription" else next(replies, None)
    page = reply.payloads[0].model if reply and not reply.payloads[0].framing else None
    return _Finder(document, operation, reply, page) if reply and page else None


@cache
def _bare(name: str) -> str:
    return re.sub("[^a-z]", "", name.lower())


class _Finder:
    def __init__(self, document: "Document", operation: Operation, reply: Reply, page: Model) -> None:
        self._document, self._operation, self._reply, self._page = document, operation, reply, page
        self._settings = operation.call_settings
        self._is_get = operation.method == "get"

    def paging(self) -> Paging | None:
        if not (self._is_get or self._settings.paging or self._cursor_parameter) or not self._list:
            return None
        styles = {
            "cursor": self._by_cursor,
            "url": self._by_url,
            "link": self._by_link,
            "offset": self._by_offset,
            "page": self._by_page,
        }
        if self._settings.paging:
            return styles[self._settings.paging]()
        chosen = [self._by_cursor] if self._is_a_record else styles.values()
        return next(filter(None, (find() for find in chosen)), None)

    def listing(self) -> ItemList | None:
        if not self._list or self._reply.payloads[0].medium != "json":
            return None
        keys, array = self._list
        # What stands beside the list, or beside the object that holds it
        beside = [
            one for one in self._outputs if one[:-1] in (self._root[0], keys[:-1]) and one != keys[: len(one)]
        ]
        names = {_bare(one[-1]) for one in beside}
        others = {name for name in names if not (_ABOUT_PAGES.search(name) or _ENVELOPE.fullmatch(name))}
        is_usual = bool(keys) and _bare(keys[-1]) in _ITEMS and others.isdisjoint(("id", "uuid", "name"))
        is_list = self._settings.items or len(others) <= (_MAX_OTHER_FIELDS if is_usual else 0)
        return ItemList(keys, array.items) if is_list else None

    def _by_cursor(self) -> Paging | None:
        settings, parameter = self._settings, self._cursor_parameter
        if not parameter or (settings.page_param and not settings.paging and not self._names_a_cursor):
            return None
        following = self._given(settings.next_page, "next_page")
        item_cursor = self._in_item(settings.item_cursor)
        if not (following or item_cursor):
            following = self._output(_NEXT_CURSOR, "string") or self._next_that_says(_SAYS_CURSOR)
        if not (following or item_cursor) and self._has_next:
            if _bare(parameter[-1]) == "page":
                following = self._output(_NEXT, "string")
            elif _AFTER_ITEM.fullmatch(_bare(parameter[-1])):
                following = self._output(re.compile("lastid"), "string")
                item_cursor = ("id",) if "id" in fields_of(self._document, self._item) else ()
        if not (following or item_cursor):
            return None
        return self._paging("cursor", parameter=parameter, next=following, item_cursor=item_cursor)

    def _by_url(self) -> Paging | None:
        if self._settings.page_param and not self._settings.paging:
            return None
        following = (
            self._given(self._settings.next_page, "next_page")
            or self._output(_NEXT_URL, "string")
            or self._next_that_says(_SAYS_URL)
            or self._among_links()
        )
        return self._paging("url", next=following) if following and self._may_count("url") else None

    def _by_link(self) -> Paging | None:
        is_declared = any(header.name.lower() == "link" for header in self._reply.headers)
        is_sure = is_declared and self._is_get and not self._settings.page_param
        return self._paging("link") if is_sure or self._settings.paging else None

    def _by_offset(self) -> Paging | None:
        parameter = self._counter(_OFFSET, "offset")
        is_sure = self._settings.paging or self._settings.page_param or self._input(_LIMIT, "integer")
        if not (parameter and is_sure):
            return None
        # With only a `minimum` of 1, the first item may have the offset 1, or none.
        first = self._first(parameter, by_minimum=False)
        if first is None and self._first(parameter) and not self._settings.paging:
            return None
        return self._paging("offset", parameter=parameter, first=first or 0)

    def _by_page(self) -> Paging | None:
        if not (parameter := self._counter(_PAGE, "page")):
            return None
        first = self._first(parameter)
        if first is None and not (self._settings.paging or self._settings.page_param):
            return None  # Pages may count from 0 or from 1.
        total = self._given(self._settings.total_pages, "total_pages")
        total = total or self._output(_TOTAL_PAGES, "integer")
        return self._paging(
            "page", parameter=parameter, first=1 if first is None else first, total_pages=total
        )

    def _paging(self, style: Literal["cursor", "url", "link", "offset", "page"], **parts: Any) -> Paging:
        assert self._list
        items, array = self._list
        return Paging(
            style=style, page=self._page, items=items, item=array.items, has_next=self._has_next, **parts
        )

    def _may_count(self, style: str) -> bool:
        """Whether a style may be used that, without a cursor, could mistake a write for a list."""
        return self._is_get or self._settings.paging == style

    def _counter(self, pattern: re.Pattern[str], style: str) -> Keys:
        if name := self._settings.page_param:
            keys = find_input(self._document, self._operation, name, "page_param")[0]
            return keys if self._settings.paging or pattern.fullmatch(_bare(keys[-1])) else ()
        return self._input(pattern, "integer") if self._may_count(style) else ()

    def _first(self, parameter: Keys, *, by_minimum: bool = True) -> int | None:
        if self._settings.first_page is not None or parameter not in self._inputs:
            return self._settings.first_page
        for schema in self._document.unfolded(self._inputs[parameter]):
            if schema.notes and type(schema.notes.default) is int and schema.notes.default in (0, 1):
                return schema.notes.default
            if by_minimum and isinstance(schema, Number) and schema.minimum == 1:
                return 1
        return None

    @cached_property
    def _names_a_cursor(self) -> bool:
        name, settings = _bare(self._settings.page_param), self._settings
        return bool(settings.next_page or settings.item_cursor or _CURSOR.fullmatch(name))

    @cached_property
    def _cursor_parameter(self) -> Keys:
        if name := self._settings.page_param:
            return find_input(self._document, self._operation, name, "page_param")[0]
        return self._input(_CURSOR, "string") or self._input(_PAGE, "string")

    @cached_property
    def _has_next(self) -> Keys:
        return self._given(self._settings.has_next, "has_next") or self._output(_HAS_NEXT, "boolean")

    @property
    def _is_a_record(self) -> bool:
        """Whether the list looks like one of a record's many properties, such as its tags."""
        keys, settings = self._list[0] if self._list else (), self._settings
        if (
            not keys
            or _bare(keys[-1]) in _ITEMS
            or settings.items
            or settings.page_param
            or settings.next_page
        ):
            return False
        beside = [one[-1] for one in self._outputs if one[:-1] == keys[:-1] and one != keys]
        return sum(not _ABOUT_PAGES.search(_bare(name)) for name in beside) > _MAX_OTHER_FIELDS

    @property
    def _item(self) -> Schema | None:
        return self._list[1].items if self._list else None

    @cached_property
    def _list(self) -> tuple[Keys, Array] | None:
        """The page's list of items, with its keys."""
        if path := self._settings.items:
            keys, schema = find_field(self._document, self._page.schema, path, "items")
            if not (array := self._array(schema)):
                raise ValueError(f"`items` names `{path}`, which is not a list.")
            return keys, array
        if array := self._array(self._page.schema):
            return (), array
        for depth in (len(self._root[0]) + 1, len(self._root[0]) + 2):
            lists = [keys for keys in self._outputs if len(keys) == depth and self._is_list(keys)]
            by_name = ([keys for keys in lists if _bare(keys[-1]) == name] for name in _ITEMS)
            if likeliest := next(filter(None, by_name), lists):
                array = self._array(self._outputs[likeliest[0]])
                return (likeliest[0], array) if array and len(likeliest) == 1 else None
        return None

    def _is_list(self, keys: Keys) -> bool:
        return not _NOT_ITEMS.fullmatch(_bare(keys[-1])) and self._array(self._outputs[keys]) is not None

    def _array(self, schema: Schema) -> Array | None:
        arrays = [one for one in self._document.unfolded(schema) if isinstance(one, Array)]
        return arrays[0] if len(arrays) == 1 and not self._document.objects(schema) else None

    @cached_property
    def _inputs(self) -> dict[Keys, Schema]:
        return inputs_of(self._document, self._operation)

    @cached_property
    def _root(self) -> tuple[Keys, Schema]:
        """The part of a response that is the page: all of it, or a written GraphQL query's connection."""
        whole: tuple[Keys, Schema] = ((), self._page.schema)
        if not self._operation.graphql or self._operation.path:
            return whole
        pending, connections, seen = [whole], [], set()
        while pending:
            keys, schema = pending.pop()
            fields = fields_of(self._document, schema)
            if "pageInfo" in fields:
                connections.append((keys, schema))
            elif (resolved := self._document.resolve(schema)) not in seen:
                seen.add(resolved)
                pending += [((*keys, name), part) for name, part in fields.items()]
        if given := self._settings.items:
            connections = [one for one in connections if ".".join(one[0]) == given.rpartition(".")[0]]
        return connections[0] if len(connections) == 1 else whole

    @cached_property
    def _outputs(self) -> dict[Keys, Schema]:
        """A page's properties, followed by theirs."""
        root, outer = self._root[0], fields_of(self._document, self._root[1])
        found: dict[Keys, Schema] = {(*root, name): part for name, part in outer.items()}
        for name, part in outer.items():
            found |= {(*root, name, inner): one for inner, one in fields_of(self._document, part).items()}
        return found

    @cached_property
    def _about_the_list(self) -> dict[Keys, Schema]:
        """The outputs, except those beside another list, which may be that one's own paging."""
        outputs = self._outputs
        others = {keys[:-1] for keys in outputs if len(keys) > 1 and self._is_list(keys)}
        others -= {self._list[0][:-1]} if self._list else set()
        return {keys: schema for keys, schema in outputs.items() if keys[:-1] not in others}

    def _input(self, pattern: re.Pattern[str], kind: str) -> Keys:
        return self._only(self._inputs, pattern, kind)

    def _output(self, pattern: re.Pattern[str], kind: str) -> Keys:
        return self._only(self._about_the_list, pattern, kind)

    def _only(self, fields: dict[Keys, Schema], pattern: re.Pattern[str], kind: str) -> Keys:
        """Return the keys of the field with such a name and type, unless there are several."""
        named = (keys for keys in fields if pattern.fullmatch(_bare(keys[-1])))
        found = [keys for keys in named if shape_of(self._document, fields[keys], 1).kind == kind]
        return found[0] if len(found) == 1 else ()

    def _given(self, path: str, setting: str) -> Keys:
        return find_field(self._document, self._page.schema, path, setting)[0] if path else ()

    def _in_item(self, path: str) -> Keys:
        return find_field(self._document, self._item, path, "item_cursor")[0] if path else ()

    def _next_that_says(self, pattern: re.Pattern[str]) -> Keys:
        """Return the keys of a text called `next`, if its format or description says what it holds."""
        if not (keys := self._output(_NEXT, "string")):
            return ()
        parts = list(self._document.unfolded(self._outputs[keys]))
        words = [one.notes.description for one in parts if one.notes]
        words += [one.format or "" for one in parts if isinstance(one, String)]
        said = [one for one in (_SAYS_URL, _SAYS_CURSOR) if one.search(" ".join(words))]
        return keys if said == [pattern] else ()

    def _among_links(self) -> Keys:
        """Return the keys of JSON:API's `links.next`, or of HAL's `_links.next.href`."""
        for keys, schema in self._outputs.items():
            if tuple(map(_bare, keys)) == ("links", "next"):
                if "href" in fields_of(self._document, schema):
                    return (*keys, "href")
                return keys if shape_of(self._document, schema, 1).kind == "string" else ()
        return ()
