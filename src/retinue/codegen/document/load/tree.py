"""A document as plain data with the structure of OpenAPI 3, whatever its version, format and files."""

from typing import Any, Literal, TypeAlias

from retinue.codegen.document.issues import DocumentError, Issue, child
from retinue.codegen.document.load.origins import Origins
from retinue.codegen.document.load.resolver import Resolver
from retinue.codegen.document.sources import Sources

Dialect: TypeAlias = Literal["2.0", "3.0", "3.1"]
"""What schemas mean. In OpenAPI 3.2 they mean the same as in 3.1."""

_DIALECTS: dict[str, Dialect] = {"2.0": "2.0", "3.0": "3.0", "3.1": "3.1", "3.2": "3.1"}
_SECTIONS = frozenset(
    {"info", "servers", "tags", "paths", "webhooks", "components"}
    | {"definitions", "parameters", "responses", "securityDefinitions"}
)
_SUPPORTED = "Retinue reads Swagger 2.0, and OpenAPI 3.0, 3.1 and 3.2."


class Tree:
    """A loaded OpenAPI document. Creating one raises `DocumentError` if nothing can be read."""

    def __init__(self, sources: Sources) -> None:
        self.issues: list[Issue] = []
        self._resolver = Resolver(sources, self.issues)
        self.resolve = self._resolver.resolve
        self.file_of = self._resolver.file_of
        self.resource_at = self._resolver.resource_at
        self.is_misrooted = self._resolver.is_misrooted
        self.mentions = self._resolver.mentions
        self.has_aliases = self._resolver.has_aliases
        self.may_have_aliases = len(sources.files) > 1 or self.has_aliases(sources.root)
        root = self._resolver.root
        if not isinstance(root, dict) or root.keys().isdisjoint(("openapi", "swagger")):
            raise DocumentError("", f"This is not an OpenAPI document: {_describe_content(root)}")
        self.dialect = _dialect(root, self.issues)
        if "$ref" in root:
            message = (
                "A document cannot be a reference, so this is ignored. Nothing is generated from its target."
            )
            self.issues.append(Issue("warning", "/$ref", message))
            root = {key: value for key, value in root.items() if key != "$ref"}
        self._origins = Origins()
        self.api = self._with_sections(root, "", is_top=True)
        if self.dialect == "2.0":
            from retinue.codegen.document.load.swagger.upgrade import SwaggerUpgrade

            self.api = SwaggerUpgrade(self.api, self._resolver, self._origins, self.issues).document()

    def locate(self, node: object, default: str) -> str:
        """Return where a node of `api` is in the user's files: at `default`, unless it was moved or made."""
        return self._origins.locate(node, default)

    def follow(self, node: object, at: str) -> tuple[object, str]:
        """Return the path item, parameter, body or response that `node` is or refers to, and its location."""
        return self._resolver.follow(node, self.locate(node, at))

    def _with_sections(self, owner: dict[str, Any], at: str, *, is_top: bool) -> dict[str, Any]:
        """Return `owner` with the sections that are references replaced by their targets.

        OpenAPI does not allow `paths: {$ref: paths.yaml}`, but many documents are split up that way.
        """
        replaced = {}
        for key, written in owner.items():
            if not isinstance(written, dict) or (is_top and key not in _SECTIONS) or key.startswith("x-"):
                continue
            section: object = written
            location = child(at, key)
            if isinstance(written.get("$ref"), str):
                section, location = self._section(written, location)
            if is_top and key == "components" and isinstance(section, dict):
                section = self._with_sections(section, location, is_top=False)
            if section is not written:
                replaced[key] = self._origins.note(section, location)
        return owner | replaced if replaced else owner

    def _section(self, written: dict[str, Any], at: str) -> tuple[object, str]:
        siblings = {key: value for key, value in written.items() if key != "$ref"}
        try:
            section, location = self._resolver.follow({"$ref": written["$ref"]}, at)
        except DocumentError as error:
            self.issues.append(error.issue)
            return siblings, at
        if not isinstance(section, dict):
            return section, location
        for entries, entries_at in ((section, location), (siblings, at)):
            for name, entry in entries.items():
                self._origins.note(entry, child(entries_at, name))
        return section | siblings, location


def _dialect(root: dict[str, Any], issues: list[Issue]) -> Dialect:
    key = "openapi" if "openapi" in root else "swagger"
    version = root[key]
    text = str(version).strip().removeprefix("v") if isinstance(version, str | int | float) else ""
    major, minor, *_ = [*text.split("."), "0"]
    if dialect := _DIALECTS.get(f"{major}.{minor}"):
        return dialect
    if major == "3" and minor.isdecimal():
        message = f"OpenAPI {text} is read as 3.2, so what it adds is ignored."
        issues.append(Issue("warning", f"/{key}", message))
        return "3.1"
    problem = f"Version {text[:40]!r} is not supported." if text else f"`{key}` does not hold a version."
    raise DocumentError(f"/{key}", f"{problem} {_SUPPORTED}")


def _describe_content(root: object) -> str:
    """Say what a file that is not OpenAPI seems to be, and what to do about it."""
    if not isinstance(root, dict):
        kind = "a list" if isinstance(root, list) else "plain text" if isinstance(root, str) else "one value"
        return f"it holds {kind}, not an object with an `openapi` version. Check that it is the right file."
    info = root.get("info")
    if "collection" in root or (isinstance(info, dict) and ("_postman_id" in info or "item" in root)):
        return "it is a Postman collection. Convert it to OpenAPI first."
    if isinstance(errors := root.get("errors"), list) and errors:
        message = errors[0].get("message", errors[0]) if isinstance(errors[0], dict) else errors[0]
        return f"it is a server's error, {str(message)[:200]!r}. Check the step that fetched it."
    if "queryType" in root:
        return 'it is the inside of an introspection result. Put it in {"__schema": ...}.'
    if "asyncapi" in root:
        return f"it is AsyncAPI. {_SUPPORTED}"
    if "swaggerVersion" in root:
        return f"it is Swagger 1. {_SUPPORTED}"
    if "paths" in root or "components" in root:
        return "it states no version. Add one at the top, such as `openapi: 3.1.0`."
    if not root.keys().isdisjoint(
        ("$schema", "$defs", "definitions", "properties", "allOf", "oneOf", "type")
    ):
        return "it looks like a bare JSON Schema. Put it under components/schemas in an OpenAPI 3.1 document."
    return "it has no `openapi` or `swagger` version at the top. Check that it is the right file."
