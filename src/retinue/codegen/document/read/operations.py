"""Reading operations, and naming the models of their parameters, bodies and responses."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from retinue.codegen.document.issues import DocumentError, Issue, child
from retinue.codegen.document.load.outline import METHODS
from retinue.codegen.document.load.tree import Tree
from retinue.codegen.document.model.items import Content, Operation, Parameter, Response
from retinue.codegen.document.model.paths import PLACEHOLDER, read_placeholder, template_of
from retinue.codegen.document.model.schemas import Array, Notes, Object, Schema
from retinue.codegen.document.model.settings import Names
from retinue.codegen.document.read.access import AccessReader
from retinue.codegen.document.read.arrangement import ModelEntry
from retinue.codegen.document.read.calls import extension_settings
from retinue.codegen.document.read.catalog import ModelCatalog
from retinue.codegen.document.read.headers import HeaderReader
from retinue.codegen.document.read.keywords import Raw, sequence, table, text_of
from retinue.codegen.document.read.naming import Naming, Unnamed, name_operations
from retinue.codegen.document.read.parameters import field_encodings, read_parameter
from retinue.codegen.document.read.sequences import Items, implied_items, items_of

_PLACES = {"path": "Path", "query": "Query", "header": "Headers", "cookie": "Cookies"}
# OpenAPI says that parameters with these names are to be ignored.
_IGNORED_HEADERS = ("accept", "content-type", "authorization")
_METHOD = re.compile(r"[A-Za-z][\w-]*", re.ASCII)
_ANY_TEXT: Raw = {"schema": {"type": "string"}}
_SHARED = re.compile(r"(?:.*#)?/(?:components/)?(responses|requestBodies|parameters)/([^/]+)")


class _RawOperation(Struct, frozen=True):
    at: str
    raw: Raw
    method: str
    path: str
    webhook: bool
    path_item: Raw
    path_at: str
    route: str
    tags: tuple[str, ...]


class OperationReader:
    """Reads a document's operations, adding their models to the catalog."""

    def __init__(self, tree: Tree, catalog: ModelCatalog, issues: list[Issue]) -> None:
        self._tree = tree
        self._catalog = catalog
        self._issues = issues
        self._parameter_schemas: dict[str, tuple[Schema, list[str]]] = {}
        self._shared_parameters: dict[str, tuple[Parameter, Raw]] = {}
        self._shared_responses: dict[tuple[str, str], Response] = {}
        self._headers = HeaderReader(tree, catalog.reader, issues)
        self.access = AccessReader(tree, issues)
        self.broken: list[str] = []

    def read_all(self, names: Names) -> Iterator[Operation]:
        found = {f"{one.webhook} {one.route}": one for one in self._find()}
        unnamed = {
            key: Unnamed(
                one.at, text_of(one.raw.get("operationId")), one.method, one.path, one.tags, one.webhook
            )
            for key, one in found.items()
        }
        namings = name_operations(unnamed, self._tree.api, names)
        for key, one in found.items():
            try:
                yield self._read(one, namings[key])
            except DocumentError as error:
                self._mark_broken(one.route, error)

    def _find(self) -> Iterator[_RawOperation]:
        for section in ("paths", "webhooks"):
            for path, node in table(self._tree.api, "", section).items():
                if section == "paths" and path.startswith("x-"):
                    continue
                try:
                    item, at = self._follow(node, child(f"/{section}", path))
                except DocumentError as error:
                    self._mark_broken(path, error)
                    continue
                for method, written, method_at in self._methods(item, at, path):
                    route = f"{method.upper()} {path}"
                    try:
                        raw, place = self._follow(written, method_at)
                    except DocumentError as error:
                        self._mark_broken(route, error)
                    else:
                        tags = tuple(map(str, raw["tags"])) if isinstance(raw.get("tags"), list) else ()
                        yield _RawOperation(
                            place, raw, method, path, section == "webhooks", item, at, route, tags
                        )

    def _methods(self, item: Raw, at: str, path: str) -> Iterator[tuple[str, object, str]]:
        """Yield the method, the operation and its location for each operation of a path item."""
        methods = [method for method in METHODS if item.get(method) is not None]
        yield from ((method, item[method], f"{at}/{method}") for method in methods)
        at = f"{at}/additionalOperations"
        if not isinstance(further := item.get("additionalOperations") or {}, dict):
            self._mark_broken(path, DocumentError(at, "An object is expected here."))
            return
        for name, node in further.items():
            if _METHOD.fullmatch(name) and name.lower() not in methods:
                methods.append(name.lower())
                yield name.lower(), node, child(at, name)
            else:
                message = "A method is one word of letters, digits, `-` and `_`, and comes once in a path."
                self._mark_broken(f"{name} {path}", DocumentError(child(at, name), message))

    def _mark_broken(self, item: str, error: DocumentError) -> None:
        self._issues.append(error.issue)
        self.broken.append(item)

    def _follow(self, node: object, at: str) -> tuple[Raw, str]:
        if isinstance(node, dict) and "$ref" in node:
            node, at = self._tree.follow(node, self._tree.locate(node, at))
        if node is not None and not isinstance(node, dict):
            raise DocumentError(at, "An object is expected here.")
        return node or {}, self._tree.locate(node, at)

    def _read(self, found: _RawOperation, naming: Naming) -> Operation:
        raw, at, name, tag = found.raw, found.at, naming.name, naming.tag
        owner = ModelEntry(at, text_of(raw.get("operationId")) or found.route, [name.pascal], 2, (name, tag))
        parameters = self._find_parameters(found)
        request, request_at = self._follow(raw.get("requestBody"), f"{at}/requestBody")
        body = self._read_contents(request, request_at, owner, "Body", own=True) if request else ()
        nearest, nearest_at = (raw, at) if "servers" in raw else (found.path_item, found.path_at)
        raw_responses = {
            status: node
            for status, node in table(raw, at, "responses").items()
            if not status.startswith("x-")
        }
        main = min((status for status in raw_responses if status.startswith("2")), default=None)
        responses = [
            self._read_response(status, node, owner, "Response" if status == main else f"{status} Response")
            for status, node in raw_responses.items()
        ]
        return Operation(
            at=at,
            item=owner.item,
            name=name,
            member=naming.member,
            method=found.method,
            path=found.path,
            webhook=found.webhook,
            tags=naming.tags,
            tag=tag,
            parents=naming.parents,
            summary=text_of(raw.get("summary")),
            description=text_of(raw.get("description")),
            deprecated=raw.get("deprecated") is True,
            parameters=tuple(parameters),
            parameter_models=self._group_parameters(parameters, owner),
            body=body,
            responses=tuple(responses),
            body_required=request.get("required") is True,
            servers=self.access.servers_of(nearest, nearest_at) if "servers" in nearest else (),
            security=self.access.security(raw, at),
            call_settings=extension_settings(raw, self._tree.api),
        )

    def _read_response(self, status: str, node: object, owner: ModelEntry, role: str) -> Response:
        key = (status, _shared_reference(node, owner.at))
        if known := self._shared_responses.get(key):
            return known
        raw, at = self._follow(node, child(f"{owner.at}/responses", status))
        contents = self._read_contents(raw, at, owner, role, own=status.startswith("2"))
        texts = dict.fromkeys([text_of(raw.get("summary")), text_of(raw.get("description"))])
        response = Response(
            status, "\n\n".join(filter(None, texts)), contents, self._headers.headers_of(raw, at)
        )
        if key[1] and not status.startswith("2") and _SHARED.match(at):
            self._shared_responses[key] = response
        return response

    def _find_parameters(self, found: _RawOperation) -> dict[Parameter, Raw]:
        """Return an operation's parameters. Its own override those of its path item."""
        chosen = {}
        for holder, at in ((found.path_item, found.path_at), (found.raw, found.at)):
            for index, node in enumerate(sequence(holder, at, "parameters")):
                ref = _shared_reference(node, at)
                known = self._shared_parameters.get(ref)
                if not known:
                    known = self._parameter(*self._follow(node, f"{at}/parameters/{index}"))
                    if ref:
                        self._shared_parameters[ref] = known
                place, name = known[0].place, known[0].name
                if place == "header":
                    name = name.lower()
                if place != "header" or name not in _IGNORED_HEADERS:
                    chosen[place, name] = known
        declared = {name for place, name in chosen if place == "path"}
        for text in PLACEHOLDER.findall("" if found.webhook else template_of(found.path)):
            name, _ = read_placeholder(text, declared)
            if ("path", name) not in chosen:  # the path needs it, though the document omits it
                chosen["path", name] = Parameter(f"{found.at}/{{{name}}}", name, "path", True), _ANY_TEXT
        return dict(chosen.values())

    def _parameter(self, raw: Raw, at: str) -> tuple[Parameter, Raw]:
        media_type, node = next(iter(table(raw, at, "content").items()), ("", None))
        media = self._follow(node, child(f"{at}/content", media_type))[0] if media_type else {}
        return read_parameter(raw, at, media_type, media), raw

    def _group_parameters(self, parameters: dict[Parameter, Raw], owner: ModelEntry) -> dict[str, str]:
        """Define an object model for the parameters of each place, and return their keys by place."""
        models = {}
        groups: dict[str, list[Parameter]] = {}
        for parameter in parameters:
            groups.setdefault(parameter.place, []).append(parameter)
        for place, role in _PLACES.items():
            if group := groups.get(place):

                def read(group: list[Parameter] = group) -> Schema:
                    properties = {one.name: self._read_parameter(one, parameters[one]) for one in group}
                    return Object(
                        owner.at,
                        False,
                        None,
                        properties,
                        frozenset(one.name for one in group if one.required),
                    )

                models[place] = self._define(owner, owner.at, role, read)
        return models

    def _read_parameter(self, parameter: Parameter, raw: Raw) -> Schema:
        """Read a parameter's schema, once for all the operations that share it."""
        reader, at = self._catalog.reader, parameter.at
        if known := self._parameter_schemas.get(at):
            reader.references += known[1]
            return known[0]
        holder = raw
        for media_type, media in table(raw, at, "content").items():
            holder, at = self._follow(media, child(f"{parameter.at}/content", media_type))
        before, node = len(reader.references), holder.get("schema", True)
        schema = reader.read(node, self._tree.locate(node, f"{at}/schema"))
        description, deprecated = text_of(raw.get("description")), raw.get("deprecated") is True
        if notes := schema.notes:
            notes = replace(notes, description=description or notes.description, deprecated=deprecated)
        schema = replace(schema, notes=notes or Notes(description, "", deprecated))
        self._parameter_schemas[parameter.at] = schema, reader.references[before:]
        return schema

    def _read_contents(
        self, raw: Raw, at: str, owner: ModelEntry, role: str, *, own: bool
    ) -> tuple[Content, ...]:
        """Read the media types of a request body or a response.

        With `own`, a schema that is only a reference still gets a model named after the operation.
        """
        media_types = table(raw, at, "content")
        contents: dict[str, Content] = {}
        read: list[tuple[Any, str]] = []
        for media_type in sorted(media_types, key=_preference) if len(media_types) > 1 else media_types:
            media, place = self._follow(media_types[media_type], child(f"{at}/content", media_type))
            items = self._items(media_type, media, place, is_response=role != "Body")
            node = items.identity if items else media.get("schema")
            key = next((key for earlier, key in read if earlier == node), None)
            if node is not None and not key:
                kind = f"{media_type.partition(';')[0].rpartition('/')[2]} " if read else ""
                if items:
                    key = self._define(owner, place, kind + role, partial(self._read_items, items, place))
                else:
                    schema_at = self._tree.locate(node, f"{place}/schema")
                    key = self._define_content(node, schema_at, owner, kind, role, own)
                read.append((node, key))
            framing = items.framing if items else None
            contents[media_type] = Content(media_type, key, field_encodings(media), framing)
        return tuple([contents[media_type] for media_type in media_types])

    def _items(self, media_type: str, media: Raw, at: str, *, is_response: bool) -> Items | None:
        items = items_of(self._tree, media_type, media, at)
        if is_response and not items:
            items = implied_items(self._tree, media_type, media, at)
        if "itemSchema" in media and not items:
            message = "Only JSON Lines, JSON text sequences, server-sent events and unnamed parts are items."
            self._issues.append(Issue("warning", f"{at}/itemSchema", message))
        return items

    def _read_items(self, items: Items, at: str) -> Schema:
        schema = self._catalog.reader.read(items.raw, items.at)
        return schema if items.is_whole else Array(at, False, None, schema)

    def _define_content(self, node: Any, at: str, owner: ModelEntry, kind: str, role: str, own: bool) -> str:
        reader = self._catalog.reader
        if isinstance(node, dict) and node.keys() == {"$ref"} and isinstance(node["$ref"], str):
            if not own:
                target, reader.targets[target] = self._tree.resolve(node["$ref"], at)
                return target
        elif shared := _SHARED.match(at):
            noun = "Response" if shared[1] == "responses" else "Body"
            candidate = f"{re.sub(f'(?i){noun}$', '', shared[2])} {kind}{noun}"
            return self._catalog.add_schema(ModelEntry(at, shared[2], [candidate], 1), node)
        return self._define(owner, at, kind + role, lambda: self._read_content(node, at))

    def _read_content(self, node: Any, at: str) -> Schema:
        reader = self._catalog.reader
        fields = node.get("properties") if self._tree.dialect == "2.0" and isinstance(node, dict) else None
        if not isinstance(fields, dict) or not any(self._tree.locate(field, "") for field in fields.values()):
            return reader.read(node, at)
        # This is a Swagger 2 form, whose fields are parameters in the user's file.
        properties = {
            name: reader.read(field, self._tree.locate(field, at)) for name, field in fields.items()
        }
        return Object(at, False, None, properties, frozenset(node.get("required", ())))

    def _define(self, owner: ModelEntry, at: str, role: str, read: Any) -> str:
        candidate = f"{owner.candidates[0]} {role}"
        entry = replace(owner, at=at, candidates=[candidate, f"{owner.candidates[0]} Operation {role}"])
        return self._catalog.add(f"{candidate} {at}", entry, read)


def _preference(media_type: str) -> tuple[bool, bool]:
    return media_type != "application/json", "json" not in media_type


def _shared_reference(node: object, at: str) -> str:
    """Return the text of a bare reference in the root file, which means the same anywhere, or else ""."""
    ref = node.get("$ref") if isinstance(node, dict) and len(node) == 1 and at.startswith("/") else None
    return ref if isinstance(ref, str) else ""
