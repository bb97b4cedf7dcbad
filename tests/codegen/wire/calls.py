"""Calls to every operation of a document, made up from its own text and with nothing of the generator."""

import json
from itertools import count

METHODS = ("get", "put", "post", "delete", "patch")
TEXT = {"type": "string"}
FILE = bytes(range(256))
PLACES = {"path": "path", "query": "query", "header": "headers", "cookie": "cookies"}
AWKWARD = "a/b?é&c=d,e;:f.g%20+#"
"""Every delimiter that can be escaped."""


def prepared(text):
    """Each operation gets an id, one tag, and a path that a router can tell from the others."""
    document, numbers = json.loads(text), count()
    document["paths"] = {path.replace("#", "/"): item for path, item in document["paths"].items()}
    for item in document["paths"].values():
        if "requestBody" in item.get("get", ()):  # which the Fetch standard forbids
            item["patch"] = item.pop("get")
    document["paths"].pop("/anything/and", None)  # it wants basic and bearer in the one header
    for operation in operations(document).values():
        operation |= {"operationId": f"call{next(numbers)}", "tags": ["all"]}
        operation["responses"] = {"204": {"description": "Taken."}}
    return document


def within_prisms_reach(document):
    """Without the values that Prism crashes on or misreads, whoever sends them."""
    for operation in operations(document).values():
        for parameter in operation.get("parameters", ()):
            style, kind = parameter.get("style", ""), parameter["schema"]["type"]
            has_commas = parameter["in"] == "path" and not (parameter.get("explode") and style != "simple")
            if has_commas or (style.endswith("Delimited") and kind == "object"):
                parameter["schema"] = (
                    {"type": "array", "items": TEXT} if style.endswith("Delimited") else TEXT
                )
        media = operation.get("requestBody", {}).get("content", {}).get("multipart/form-data", {})
        # In a multipart body it reads no JSON, takes only the last of several parts, and wants escapes.
        for name, part in media.get("schema", {}).get("properties", {}).items():
            if part["type"] in ("array", "object") and not media.get("encoding", {}).get(name, {}).get(
                "explode"
            ):
                media["schema"]["properties"][name] = part["items"] if part["type"] == "array" else TEXT
                media.get("encoding", {}).pop(name, None)
    return document


def operations(document):
    items = document["paths"].items()
    return {f"{method} {path}": item[method] for path, item in items for method in METHODS if method in item}


def calls(document, text):
    """What to send, where strings may be as awkward as `text`."""
    made = []
    for route, operation in operations(document).items():
        given = {}
        for parameter in operation.get("parameters", ()):
            place = PLACES[parameter["in"]]
            value = _value(document, parameter["schema"], "plain" if place == "headers" else text)
            given.setdefault(place, {})[parameter["name"]] = value
        for media_type, media in operation.get("requestBody", {}).get("content", {}).items():
            is_escaped = "multipart" not in media_type or "encoding" not in media
            given["body"] = _value(document, media["schema"], text if is_escaped else "plain")
        # The last alternative, so that a client has to pass over those for which it has nothing.
        names = next((list(one) for one in reversed(operation.get("security", ())) if one), [])
        names = [name for name in names if name != "mutualTLS"]  # which is no part of a request
        credentials = {
            name: _credential(document["components"]["securitySchemes"][name], name, text) for name in names
        }
        made.append(
            {"route": route, "id": operation["operationId"], "input": given, "credentials": credentials}
        )
    return made


def _credential(scheme, name, text):
    return ["user", text] if scheme.get("scheme") == "basic" else f"{name}-secret"


def _value(document, schema, text):
    if "$ref" in schema:
        schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    if schema.get("format") == "binary":
        return {"bytes": list(FILE)}
    match schema.get("type"):
        case "array":
            return [_value(document, schema["items"], f"{text}{index}") for index in range(2)]
        case "object":
            return {name: _value(document, part, text + name) for name, part in schema["properties"].items()}
        case "integer" | "number":
            return 7
        case "boolean":
            return True
    return schema["enum"][0] if "enum" in schema else text
