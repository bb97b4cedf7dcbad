"""The keywords of JSON Schema, grouped by what they apply to."""

OF_TYPE: dict[str, set[str]] = {
    "object": {"properties", "required", "additionalProperties", "patternProperties", "propertyNames"}
    | {"minProperties", "maxProperties", "dependentRequired", "dependentSchemas", "dependencies"}
    | {"unevaluatedProperties"},
    "array": {"items", "prefixItems", "minItems", "maxItems", "uniqueItems", "contains", "unevaluatedItems"},
    "string": {"minLength", "maxLength", "pattern"},
    "number": {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"},
    "boolean": set(),
}
IN_PLACE = {"$ref", "$dynamicRef", "$recursiveRef", "allOf", "anyOf", "oneOf", "not", "if"}
EVALUATING = IN_PLACE - {"not"} | {"contains", "dependentSchemas", "dependencies"}
ASSERTIONS = frozenset({"type", "enum", "const"}.union(IN_PLACE, *OF_TYPE.values()))
