"""Schemas that are read as their authors meant them, and similar ones that are read literally."""

import pytest

from tests.support.generated import REFUSED, api, check_python, generate, record, ref, verdicts, write
from tests.support.node import check_types

TEXT, WHOLE, OBJECT, NULL = ({"type": kind} for kind in ("string", "integer", "object", "null"))
NULLABLE = {"nullable": True}
DIGITS = {"pattern": r"^-?(?:0|[1-9]\d*)$", "format": "int32"}
PERSON = {"name": "x"}
SHARED = {
    "Person": record(name=TEXT),
    "Status": TEXT | {"enum": ["held", "sent"]},
    "OrNull": {"enum": ["held", None]},
    "Crate": record(slats=WHOLE),
    "Event": OBJECT
    | {"required": ["$type"], "anyOf": [ref("EventScan"), ref("EventLoss")]}
    | {"discriminator": {"propertyName": "$type", "mapping": {"scan": "EventScan", "loss": "EventLoss"}}},
    "EventScan": {"properties": {"$type": TEXT | {"enum": ["scan"]}, "place": TEXT}},
    "EventLoss": {"properties": {"$type": TEXT | {"enum": ["loss"]}}},
}


def one_of(*members):
    return {"oneOf": list(members)}


def array(items):
    return {"type": "array", "items": items}


def requiring(**properties):
    return record(**properties) | {"required": list(properties)}


def written_by(**operation):
    return api(paths={"/": {"get": {"responses": {}, **operation}}}, version="3.0.3")


# The schema of a property, values that fit it, and values that do not
MEANT = [
    (one_of(NULL, ref("OrNull")), [None, "held"], ["sent"]),
    (one_of(NULLABLE, ref("Person")), [None, PERSON], [1, {"name": 1}]),
    ({"anyOf": [TEXT, NULLABLE | {"description": "None"}]}, [None, "a"], [1]),
    (one_of(TEXT | NULLABLE, WHOLE | NULLABLE), [None, "a", 1], [True]),
    (WHOLE | {"enum": ["1", "2"]}, [1, 2], [3, "1"]),
    (WHOLE | {"enum": ["Low", 2]}, ["Low", 2], [1]),
    ({"type": "boolean", "enum": ["true"]}, [True], [False]),
    (TEXT | {"enum": [1, True, "a"]}, ["1", 1, "true", True, "a"], ["2", None]),
    (OBJECT | {"enum": ["a"]}, ["a"], [{}]),
    (TEXT | {"enum": ["a", None]}, ["a", None], ["b"]),
    ({"type": ["string", "null"], "enum": ["a"]}, ["a", None], ["b"]),
    (TEXT | {"enum": None}, ["a"], [1]),
    (TEXT | {"enum": []}, ["a"], [1]),
    (array(TEXT) | {"enum": ["a", "b"]}, [[], ["a", "b"]], ["a", ["c"]]),
    (WHOLE | {"enum": [1, 2], "x-enumFlags": True}, [3], ["1"]),
    (TEXT | {"enum": ["Read", "Write"], "x-enumFlags": True}, ["Read, Write"], [1]),
    (OBJECT | NULLABLE | {"allOf": [ref("Status")]}, ["held", None], [{}]),
    (OBJECT | one_of(TEXT, ref("Person")), ["a", PERSON], [1, None]),
    ({"type": ["null", "object"], "allOf": [ref("Person")]}, [None, PERSON], [1]),
    (NULL | {"allOf": [ref("Status")]}, [None, "held"], ["a"]),
    (record(name=TEXT) | NULL, [None, PERSON], [1]),
    (one_of(WHOLE, {"type": "number"}), [1, 1.5], ["1"]),
    (one_of(TEXT, ref("Status")), ["held", "a"], [1]),
    (one_of(ref("OrNull"), ref("Status")), ["held", "sent", None], ["a"]),
    (one_of(TEXT | {"format": "date"}, TEXT | {"format": "uuid"}), ["2030-01-02"], [1]),
    (one_of(array(TEXT), array(WHOLE)), [[], [1]], [[1, "a"]]),
    (one_of(ref("Person"), ref("Crate")), [PERSON, {"slats": 1}], [{"name": 1, "slats": "a"}]),
    (one_of(requiring(a=TEXT), requiring(a=TEXT, b=TEXT)), [{"a": "", "b": ""}], [{}]),
    (TEXT | {"maxLength": "2"}, ["ab"], ["abc"]),
    ({"type": "number", "minimum": "0.5", "exclusiveMinimum": "true"}, [0.6], [0.5]),
    (array(WHOLE) | {"uniqueItems": "true", "nullable": "true"}, [[1], None], [[1, 1]]),
    (TEXT | {"pattern": "/^a+$/i"}, ["aA"], ["b"]),
]
LITERAL = [
    (OBJECT, [{}], [1]),
    (NULLABLE, [None, 1], []),
    (OBJECT | {"allOf": [ref("Person")]}, [PERSON], [1, None]),
    (NULLABLE | {"allOf": [ref("Person")]}, [PERSON, None], [1]),
    (array(TEXT) | {"enum": [["a"]]}, [["a"]], [[]]),
    (one_of(requiring(a=TEXT), requiring(b=TEXT)), [{"a": ""}], [{"a": "", "b": ""}]),
    (one_of(record(a={"const": 1}), record(a={"const": 2})), [{"a": 1}], [{}]),
    (one_of(WHOLE | {"maximum": 5}, WHOLE | {"minimum": 3}), [1, 9], [4]),
    ({"minProperties": 1} | one_of({"maxProperties": 1}, {"required": ["a"]}), [{"b": 1}], ["a", [], None]),
    (WHOLE | {"default": "3"}, [1], ["3"]),
]
ANY = [(OBJECT, [1, "a", {}, None], []), (OBJECT | {"additionalProperties": OBJECT}, [{"a": 1}], [1])]
DOCUMENTS = {
    "v30": (
        api(version="3.0.4"),
        [
            *MEANT,
            (DIGITS | NULLABLE, [1, "1", None], ["a", 1.5, {}]),
            ({"format": "date-time"}, ["2030-01-02T03:04:05Z"], [1]),
            (one_of({}, ref("Person")), [None, PERSON], [1]),
        ],
        LITERAL,
    ),
    "v31": (
        api(),
        [*MEANT, (NULL | ref("Person"), [None, PERSON], [1]), (OBJECT | ref("Status"), ["held"], [{}])],
        [
            *LITERAL,
            ({"format": "date-time"}, [1], []),
            (DIGITS | {"type": ["integer", "string"]}, [1, "1"], ["a"]),
            (ref("Event"), [{"$type": "scan", "place": "a"}], [{}, 1, {"$type": "scan", "place": 1}]),
        ],
    ),
    "nest": (written_by(operationId="DepotController_find"), ANY, [(record(), [{}], [1])]),
    "springdoc": (written_by(tags=["depot-controller"]), ANY, []),
    "springfox": (written_by(operationId="findUsingGET_1"), ANY, []),
    "gateway": (
        api({"protobufAny": record()}, version="3.0.3"),
        [
            (record(a=ref("Person"), b=TEXT), [{"a": None, "b": None}], [{"a": 1}]),
            (record(a=ref("Status"), b=array(TEXT), c=TEXT), [{"c": None}], [{"a": None}, {"b": None}]),
        ],
        [],
    ),
}
TRIALS = [
    (package, f"Case{number}", {"value": value}, valid)
    for package, (_, meant, literal) in DOCUMENTS.items()
    for number, (_, *lists) in enumerate(meant + literal)
    for valid, values in zip((True, False), lists, strict=True)
    for value in values
]


@pytest.fixture(scope="module")
def generated():
    def with_cases(document, meant, literal):
        cases = {f"Case{number}": requiring(value=one[0]) for number, one in enumerate(meant + literal)}
        return document | {"components": {"schemas": document["components"]["schemas"] | SHARED | cases}}

    return {package: generate(with_cases(*parts)) for package, parts in DOCUMENTS.items()}


@pytest.fixture(scope="module")
def folder(generated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dialects")
    for package, artifacts in generated.items():
        write(artifacts, folder / package)
    return folder


@pytest.mark.parametrize("target", ["pydantic", "zod"])
def test_validators_take_the_evident_reading(folder, target):
    pairs = zip(TRIALS, verdicts(target, folder, [trial[:3] for trial in TRIALS]), strict=True)
    assert [trial for trial, verdict in pairs if verdict != ([trial[2]] if trial[3] else REFUSED)] == []


@pytest.mark.parametrize("package", DOCUMENTS)
def test_the_manifest_names_just_the_schemas_that_were_not_read_literally(generated, package):
    issues = generated[package].manifest.issues
    assert [issue for issue in issues if issue.level != "info"] == []
    noted = {issue.location.split("/")[3] for issue in issues if "is read as" in issue.message}
    assert noted - SHARED.keys() == {f"Case{number}" for number in range(len(DOCUMENTS[package][1]))}


def test_the_types_are_as_narrow_as_the_values(folder):
    (folder / "use.ts").write_text("""
        import type { Case1, Event, Person } from "./v31/types/index.js";
        export const sender = (parcel: Case1): Person | null => parcel.value;
        export const place = (event: Event): string | undefined => event.$type === "scan" ? event.place : "";
    """)
    (folder / "use.py").write_text(
        "from v31.models import Case1, Event, EventLoss, EventScan, Person\n\n\n"
        "def parts(parcel: Case1, event: EventScan | EventLoss) -> tuple[Person | None, Event]:\n"
        "    return parcel.value, event\n"
    )
    check_types(folder)
    check_python(folder, "use.py", "v30", "v31")
