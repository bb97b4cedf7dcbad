"""Converting the keywords of a Swagger 2 schema to OpenAPI 3.0."""

from typing import Any

_TAG_EXTENSIONS = ("x-discriminator-value", "x-ms-discriminator-value")


def upgraded_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of the schema with its own keywords converted. Its subschemas are left as they are."""
    schema = dict(schema)
    if schema.pop("x-nullable", None) is True:
        schema["nullable"] = True
    if isinstance(schema.get("discriminator"), str):
        schema["discriminator"] = {"propertyName": schema["discriminator"]}
    if "collectionFormat" in schema:
        schema["x-collectionFormat"] = schema.pop("collectionFormat")
    if isinstance(items := schema.get("items"), list):
        schema["items"] = items[0] if len(items) == 1 else {"anyOf": items} if items else {}
    if "type" in schema:
        _upgrade_type(schema)
    if schema.get("nullable") is True:
        if isinstance(choices := schema.get("enum"), list) and None not in choices:
            schema["enum"] = [*choices, None]
        if "$ref" in schema:  # 3.0 ignores the keys beside a reference.
            schema["allOf"] = [{"$ref": schema.pop("$ref")}]
    return schema


def map_subtype(written_name: str, name: str, schemas: dict[str, Any]) -> None:
    """Add a subtype to its bases' discriminator mappings if it was renamed or declares its own tag.

    Any other subtype needs no mapping, since its tag is its name.
    """
    if not isinstance(schema := schemas[name], dict):
        return
    tag = next((str(schema[key]) for key in _TAG_EXTENSIONS if key in schema), written_name)
    if tag == name:
        return
    for ancestor in _lineage(name, schemas):
        found = ancestor.get("discriminator")
        if isinstance(found, dict) and isinstance(mapping := found.get("mapping", {}), dict):
            ancestor["discriminator"] = found | {"mapping": mapping | {tag: f"#/components/schemas/{name}"}}


def _lineage(name: str, schemas: dict[str, Any]) -> list[dict[str, Any]]:
    """Return a schema, followed by all those that it extends through `allOf`."""
    found, seen = [schemas[name]], {name}
    for schema in found:
        parents = schema.get("allOf")
        for parent in parents if isinstance(parents, list) else ():
            if isinstance(parent, dict):
                extended = str(parent.get("$ref")).removeprefix("#/components/schemas/")
                if extended not in seen and isinstance(schemas.get(extended), dict):
                    seen.add(extended)
                    found.append(schemas[extended])
                elif "$ref" not in parent:
                    found.append(parent)
    return found


def _upgrade_type(schema: dict[str, Any]) -> None:
    written = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
    types = [each for each in written if each != "null"]
    nullable = {"nullable": True} if "null" in written or schema.get("nullable") is True else {}
    choices = [_typed(each) | nullable for each in types]
    if len(choices) == 1:
        schema.update(choices[0] | ({"items": schema["items"]} if "items" in schema else {}))
        return
    del schema["type"]
    schema.update(nullable)
    if choices and "anyOf" in schema and isinstance(schema.setdefault("allOf", []), list):
        schema["allOf"] = [*schema["allOf"], {"anyOf": choices}]
    elif choices:
        schema["anyOf"] = choices
    elif written:
        schema["enum"] = [None]


def _typed(name: object) -> dict[str, Any]:
    if name == "file":
        return {"type": "string", "format": "binary"}
    return {"type": name, "items": {}} if name == "array" else {"type": name}
