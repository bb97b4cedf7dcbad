"""Reading the settings for calls: those in vendors' extensions, and the user's own."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from retinue.codegen.document.checking import convert_setting
from retinue.codegen.document.issues import DocumentError, Issue
from retinue.codegen.document.model.document import Document
from retinue.codegen.document.model.items import Operation
from retinue.codegen.document.model.settings import NO_CALL_SETTINGS, CallSettings
from retinue.codegen.document.read.keywords import Raw, text_of
from retinue.core.errors import suggest

_SETTING = "enrichments.clients"
_EVERY_OPERATION = "*"
_OF_PAGING = ("paging", "page_param", "next_page", "item_cursor")
_ROOT = re.compile(r"^\$(?:request|response)?\.?")
_LAST_ITEM = re.compile(r"\[(?:-1:?|\(@\.?length ?- ?1\))\]\.")


def extension_settings(operation: Raw, api: Raw) -> CallSettings:
    """Return what the extensions of Speakeasy, Fern and AutoRest say about an operation."""
    settings = NO_CALL_SETTINGS
    if isinstance(written := operation.get("x-speakeasy-pagination"), dict):
        settings = _speakeasy(written)
    elif isinstance(written := operation.get("x-ms-pageable"), dict):
        settings = _autorest(written)
    elif written := operation.get("x-fern-pagination"):
        written = api.get("x-fern-pagination") if written is True else written
        settings = _fern(written) if isinstance(written, dict) else settings
    if operation.get("x-fern-idempotent") is True:
        headers = api.get("x-fern-idempotency-headers")
        first = headers[0] if isinstance(headers, list) and headers else None
        name = first.get("header") if isinstance(first, dict) else first
        settings = replace(settings, idempotency_header=text_of(name))
    return settings


def with_call_settings(
    document: Document, tables: Mapping[str, dict[str, Any]], issues: list[Issue]
) -> Document:
    """Add the user's settings to the extensions', and check them all against their operations.

    A mistake of the user's raises `DocumentError`. An extension that does not fit is dropped, with a note.
    """
    known = {key for one in document.operations for key in (one.item, one.route)}
    for key, table in tables.items():
        convert_setting(table, CallSettings, "", f"{_SETTING}.{key}")
        if key not in (*known, _EVERY_OPERATION) and not document.is_pruned(key):
            raise DocumentError("", f"`{_SETTING}.{key}` names no operation. {suggest(key, known):.200}")
    operations = [_settled(document, operation, tables, issues) for operation in document.operations]
    return replace(document, operations=tuple(operations))


def _settled(
    document: Document, operation: Operation, tables: Mapping[str, dict[str, Any]], issues: list[Issue]
) -> Operation:
    keys = [key for key in (_EVERY_OPERATION, operation.item, operation.route) if key in tables]
    given = {name: value for key in keys for name, value in tables[key].items()}
    if operation.call_settings != NO_CALL_SETTINGS:
        header_alone = CallSettings(idempotency_header=operation.call_settings.idempotency_header)
        if not given.keys().isdisjoint(_OF_PAGING):
            operation = replace(operation, call_settings=header_alone)
        elif problem := _problem(document, operation):
            issues.append(Issue("info", operation.at, f"The extension for paging is ignored. {problem}"))
            operation = replace(operation, call_settings=header_alone)
    if given:
        operation = replace(
            operation, call_settings=CallSettings(**to_builtins(operation.call_settings) | given)
        )
        if problem := _problem(document, operation):
            raise DocumentError(operation.at, f"`{_SETTING}.{keys[-1]}`: {problem}")
    return operation


def _problem(document: Document, operation: Operation) -> str:
    try:
        document.call(operation)
    except ValueError as error:
        return str(error)
    return ""


def _path(node: object) -> str:
    return _ROOT.sub("", text_of(node))


def _speakeasy(written: Raw) -> CallSettings:
    listed, outputs = written.get("inputs"), written.get("outputs")
    inputs = {
        text_of(one.get("type") or one.get("name")): text_of(one.get("name"))
        for one in (listed if isinstance(listed, list) else ())
        if isinstance(one, dict)
    }
    paths = {name: _path(path) for name, path in outputs.items()} if isinstance(outputs, dict) else {}
    settings = CallSettings(items=paths.get("results", ""), total_pages=paths.get("numPages", ""))
    if "nextUrl" in paths:
        return replace(settings, paging="url", next_page=paths["nextUrl"])
    if "cursor" in inputs:
        following, *in_item = _LAST_ITEM.split(f"{paths.get('nextCursor', '')}", maxsplit=1)
        settings = replace(settings, paging="cursor", page_param=inputs["cursor"])
        if in_item:
            return replace(settings, items=following, item_cursor=in_item[0])
        return replace(settings, next_page=following)
    style = "page" if "page" in inputs else "offset"
    return replace(settings, paging=style, page_param=inputs.get(style, ""))


def _fern(written: Raw) -> CallSettings:
    paths = {name: _path(path) for name, path in written.items()}
    settings = CallSettings(items=paths.get("results", ""), has_next=paths.get("has-next-page", ""))
    if address := paths.get("next_uri") or paths.get("next_path"):
        return replace(settings, paging="url", next_page=address)
    if "offset" in paths:
        # Its `offset` may count items or pages, and `step` does not always tell which.
        counts_pages = "page" in paths["offset"].rpartition(".")[2].lower().replace("offset", "")
        is_offset = "offset" in paths["offset"].lower() or ("step" in paths and not counts_pages)
        return replace(settings, paging="offset" if is_offset else "page", page_param=paths["offset"])
    following = paths.get("next_cursor", "")
    return replace(settings, paging="cursor", page_param=paths.get("cursor", ""), next_page=following)


def _autorest(written: Raw) -> CallSettings:
    following = text_of(written.get("nextLinkName"))
    if not following or "operationName" in written:  # The next page would be another operation's.
        return CallSettings(paging="none")
    return CallSettings(paging="url", items=text_of(written.get("itemName")) or "value", next_page=following)
