"""Schemas, each with a value that a service gives and what a server may send of it."""

from tests.support.generated import record, ref

TEXT = {"type": "string"}
TAG, MORE = ref("Badge"), {"text": "a", "more": 1}
SHOWN = {"text": "a"}


def needing(**properties):
    return record(**properties) | {"required": list(properties)}


SCHEMAS = {
    "Badge": record(text=TEXT),
    "Heir": {"allOf": [TAG, record(own=TAG)]},
    "Texted": {"type": "object", "required": ["text"]},
    "Chain": record(next=ref("Chain")),
    "Round": needing(kind={"const": "round"}, radius=TEXT),
    "Square": needing(kind={"const": "square"}, side=TEXT),
    "Vessel": needing(kind=TEXT) | {"discriminator": {"propertyName": "kind"}},
    "Ship": {"allOf": [ref("Vessel"), record(masts=TEXT, code=TEXT | {"writeOnly": True})]},
    "Ferry": {"allOf": [ref("Ship"), record(cars=TEXT)]},
}
FERRY = {"kind": "Ferry", "masts": "1", "cars": "2"}
CASES = {
    "closed": (TAG, MORE, SHOWN),
    "listed": ({"type": "array", "items": TAG}, [MORE], [SHOWN]),
    "heir": (ref("Heir"), MORE | {"own": MORE}, SHOWN | {"own": SHOWN}),
    "narrowed": ({"allOf": [ref("Heir"), {"required": ["own"]}]}, {"own": MORE}, {"own": SHOWN}),
    "chain": (ref("Chain"), {"next": {"next": {"more": 1}, "more": 1}}, {"next": {"next": {}}}),
    "open": (record(a=TAG) | {"additionalProperties": True}, {"a": MORE, "b": MORE}, {"a": SHOWN, "b": MORE}),
    "mapped": ({"type": "object", "additionalProperties": TAG}, {"a": MORE}, {"a": SHOWN}),
    "patterned": (record(a=TEXT) | {"patternProperties": {"^x-": TEXT}}, {"x-b": "b"}, {"x-b": "b"}),
    "matched": ({"type": "object", "patternProperties": {"^x-": TAG}}, {"x-b": MORE}, {"x-b": SHOWN}),
    "subtype": (ref("Vessel"), FERRY | {"code": "a", "more": 1}, FERRY),
    "bare": ({"type": "object"}, MORE, MORE),
    "required": ({"type": "object", "required": ["text"]}, MORE, MORE),
    "described": ({"allOf": [ref("Texted"), record(b=TEXT)]}, MORE | {"b": "b"}, SHOWN | {"b": "b"}),
    "untyped": (record(a={}), {"a": MORE, "b": 1}, {"a": MORE}),
    "tagged": (
        {"oneOf": [ref("Round"), ref("Square")]},
        {"kind": "round", "radius": "1", "side": "2"},
        {"kind": "round", "radius": "1"},
    ),
    "either": ({"anyOf": [TEXT, TAG, {"type": "array", "items": TAG}]}, MORE, SHOWN),
    "conditional": (
        record(text=TEXT) | {"if": {"required": ["text"]}, "then": record(then=TEXT)},
        MORE | {"then": "b"},
        SHOWN | {"then": "b"},
    ),
    "inherited": (record(constructor=TEXT), {"constructor": "a", "toString": "b"}, {"constructor": "a"}),
}
SCHEMAS["Declared"] = record(**{name: schema for name, (schema, _, _) in CASES.items()})
GIVEN = {name: given for name, (_, given, _) in CASES.items()}
SENT = {name: sent for name, (_, _, sent) in CASES.items()}
