"""The structure of an OpenAPI 3 document: which kind of object is found under which key.

A kind that can be a component is named after its section. `*kind` is a list or a map of that kind.
"""

OTHER = "other"

SECTIONS = (
    *("schemas", "responses", "parameters", "examples", "requestBodies", "headers"),
    *("securitySchemes", "links", "callbacks", "pathItems"),
)

METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
_ONE_SCHEMA = (
    *("items", "additionalItems", "unevaluatedItems", "contains", "additionalProperties", "propertyNames"),
    *("unevaluatedProperties", "not", "if", "then", "else", "contentSchema"),
)
_MANY_SCHEMAS = (
    *("properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"),
    *("allOf", "anyOf", "oneOf", "prefixItems"),
)
_PARAMETER = {"schema": "schemas", "content": "*media", "examples": "*examples"}
_FIELDS: dict[str, dict[str, str]] = {
    "document": {"paths": "paths", "webhooks": "*pathItems", "components": "components"},
    "components": {section: f"*{section}" for section in SECTIONS} | {"mediaTypes": "*media"},
    "pathItems": dict.fromkeys(METHODS, "operation")
    | {"parameters": "*parameters", "additionalOperations": "*operation"},
    "operation": {
        "parameters": "*parameters",
        "requestBody": "requestBodies",
        "responses": "statuses",
        "callbacks": "*callbacks",
    },
    "parameters": _PARAMETER,
    "headers": _PARAMETER,
    "requestBodies": {"content": "*media"},
    "responses": {"content": "*media", "headers": "*headers", "links": "*links"},
    "media": {"schema": "schemas", "itemSchema": "schemas", "examples": "*examples", "encoding": "*encoding"}
    | {"itemEncoding": "encoding", "prefixEncoding": "*encoding"},
    "encoding": {"headers": "*headers"},
    "schemas": dict.fromkeys(_ONE_SCHEMA, "schemas") | dict.fromkeys(_MANY_SCHEMAS, "*schemas"),
}
# Maps that may also hold extensions
_ENTRIES = {"paths": "pathItems", "callbacks": "pathItems", "statuses": "responses"}


def kind_under(kind: str, key: str) -> str:
    """Return the kind of the value under `key` in an object of the given kind."""
    if kind.startswith("*"):
        return kind[1:]
    if kind in _ENTRIES and not key.startswith("x-"):
        return _ENTRIES[kind]
    return _FIELDS.get(kind, {}).get(key, OTHER)
