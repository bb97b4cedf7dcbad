"""Kotlin models and Spring controllers, compiled once with kotlin_program.kt, and run under Jetty."""

import http.client
import json
import re
import shutil
import unicodedata
from pathlib import Path

import httpx2
import pytest

from tests.docs.test_examples import blocks
from tests.support.generated import REFUSED, api, generate, record, ref, write
from tests.support.kotlin import BOOT_JARS, compile_kotlin, start_kotlin

HERE = Path(__file__).parent
JACKSON, SERVER = (3, "kotlin_boot.kt") if BOOT_JARS else (2, "kotlin_jetty.kt")
CASES = [json.loads(line) for line in (HERE / "cases.jsonl").read_text().split("\n") if line]
TEXT, INTEGER = {"type": "string"}, {"type": "integer"}
CLOSED = {"additionalProperties": False}
HOSTILE = 'a /* b */ ${c} $d \\ \f " /*/ \u2028'
ODD_NAMES = ["class", "in", "fooBar", "foo_bar", "isFooBar", "$ref", "+1", "-1", "", "2", "名", "😀", HOSTILE]
ODD_NAMES += ["additionalProperties", "copy", "URL", "_"]
CLASHING = ["String", "List", "Any", "JsonNode", "Reader", "Con", "Companion", "PetKt", "OfLong", "Café"]


def array(items):
    return {"type": "array", "items": items}


def needing(**properties):
    return record(**properties) | {"required": list(properties)}


SCHEMAS = {
    "Cat": needing(kind={"const": "cat"}, lives=INTEGER | {"maximum": 9}),
    "Dog": record(kind={"enum": ["dog", "puppy"]}, name={"type": ["string", "null"]})
    | {"required": ["kind"]},
    "Pet": {"oneOf": [ref("Cat"), ref("Dog")]},
    "Thing": {"anyOf": [ref("Pet"), ref("Cat"), INTEGER, TEXT, array(ref("Thing")), record(a=INTEGER)]},
    "Nest": {"anyOf": [needing(next=ref("Nest"), **{name: TEXT}) for name in "abc"]},
    "Tree": array(ref("Tree")),
    "Odd": needing(**dict.fromkeys(ODD_NAMES, TEXT | {"description": HOSTILE, "deprecated": True})),
    "Word": {"enum": [*ODD_NAMES, "WORD", "word"], "description": HOSTILE},
    "Wide": record(**{f"p_{n}": INTEGER for n in range(450)}, additionalProperties=TEXT)
    | {"required": [f"p_{n}" for n in range(300, 450)]},
    "Full": needing(**{f"p{n}": INTEGER for n in range(121)}),
    "Code": TEXT | {"pattern": r"^[a-c&&\s]+\p{Lu}$"},
    "Clashes": record(**{name: ref(name) for name in CLASHING}, all=array(TEXT)),
    "Account": record(id=INTEGER | {"readOnly": True}, name=TEXT),
    "NotFound": needing(reason=TEXT),
    "Parcel": needing(kind=TEXT) | {"discriminator": {"propertyName": "kind"}},
    "Crate": {"allOf": [ref("Parcel"), record(v=INTEGER)]},
    "Letter": {"allOf": [ref("Parcel"), record(v=TEXT)]},
    "Post": {"oneOf": [ref("Crate"), ref("Letter")]},
    "Mail": {
        "oneOf": [ref("Crate"), ref("Letter")],
        "discriminator": {"propertyName": "kind", "defaultMapping": "Letter"},
    },
    "Tool": needing(kind=TEXT) | CLOSED | {"discriminator": {"propertyName": "kind"}},
    "Saw": {"allOf": [ref("Tool"), record(teeth=INTEGER) | CLOSED]},
    "Jigsaw": {"allOf": [ref("Saw"), record(watts=INTEGER) | CLOSED]},
    **{name: needing(n=INTEGER) for name in CLASHING},
}
# So many heirs that each holds its parent
MANY = {f"p{n}": INTEGER for n in range(100)}
ESTATE = {
    "Estate": record(**MANY, kind=TEXT, next=ref("Heir0"), id=TEXT | {"readOnly": True})
    | {"required": ["p0"]},
    "Vault": record(**MANY) | CLOSED,
    **{f"Heir{n}": {"allOf": [ref("Estate"), record(base=TEXT)]} for n in range(150)},
    "Eldest": {"allOf": [ref("Heir0"), needing(kind={"const": "eldest"}, age=INTEGER)]},
    "Richest": {"allOf": [ref("Estate"), needing(**{f"q{n}": INTEGER for n in range(130)})]},
    "Either": {"anyOf": [record(p0=INTEGER), ref("Heir1")]},
}
ESTATE |= {f"Box{n}": {"allOf": [ref("Vault"), record(code=TEXT) | CLOSED]} for n in range(120)}
ESTATE |= {"Last": {"allOf": [ref("Box119"), record(lid=TEXT) | CLOSED]}}
ESTATE_FILES = ["Estate", "Heir0", "Heir1", "Eldest", "Richest", "Either"]
ESTATE_FILES += ["VaultProperties", "Box119Properties", "Last"]
WIDE = {f"p_{n}": n for n in range(1, 450)} | {"more": None, "additionalProperties": "own"}
CAT = {"kind": "cat", "lives": 7}
COLORS, MIX = ["blue", "a,b c|.;=/"], {"R": 1, "G": 2}
ESCAPED = "a%2Cb%20c%7C%2E%3B%3D%2F"
# The place, style and `explode`, then COLORS and MIX as they are written.
STYLES = [
    ("path", "simple", False, f"blue,{ESCAPED}", "R,1,G,2"),
    ("path", "simple", True, f"blue,{ESCAPED}", "R=1,G=2"),
    ("path", "label", False, f".blue,{ESCAPED}", ".R,1,G,2"),
    ("path", "label", True, f".blue.{ESCAPED}", ".R=1.G=2"),
    ("path", "matrix", False, f";color=blue,{ESCAPED}", ";color=R,1,G,2"),
    ("path", "matrix", True, f";color=blue;color={ESCAPED}", ";R=1;G=2"),
    ("query", "form", False, f"color=blue,{ESCAPED}", "color=R,1,G,2"),
    ("query", "form", True, f"color=blue&color%5B%5D={ESCAPED}", "R=1&G=2&other=3"),
    ("query", "spaceDelimited", False, "color=blue%20black", "color=R%201+G%202"),
    ("query", "pipeDelimited", False, "color=blue%7Cblack", "color=R%7C1%7CG%7C2"),
    (
        "query",
        "deepObject",
        True,
        f"color%5B1%5D={ESCAPED}&color%5B0%5D=blue",
        "color%5BR%5D=1&color%5BG%5D=2",
    ),
    ("header", "simple", False, "blue, black", "R,1,G,2"),
    ("header", "simple", True, "blue,black", "R=1,G=2"),
    ("cookie", "form", False, f"other=1; color=blue,{ESCAPED}", "color=R,1,G,2"),
    ("cookie", "form", True, f"color=blue; color={ESCAPED}", "R=1; G=2"),
]
SHAPES = {"array": array(TEXT), "object": record(R=INTEGER, G=INTEGER)}


def content(schema, media_type="application/json"):
    return {"description": HOSTILE, "content": {media_type: {"schema": schema}}}


def operation(name, *parameters, tag="pets", **more):
    return {
        "operationId": name,
        "tags": [tag],
        "parameters": parameters,
        "responses": {"200": content({})},
    } | more


def parameter(name, place, schema, **more):
    return {"name": name, "in": place, "schema": schema} | more


FORM = {
    "schema": record(ids=array(INTEGER), pet=ref("Pet"), mix=SHAPES["object"], note=TEXT),
    "encoding": {"mix": {"style": "deepObject"}},
}
FILE = TEXT | {"format": "binary"}
UPLOAD = needing(files=array(FILE), pet=ref("Pet"), size=INTEGER)
CUT_UPLOAD = '--b\r\nContent-Disposition: form-data; name="size"\r\n\r\n3'
PET_BODY = content(ref("Pet")) | {"required": True}
PATHS = {
    "/pets": {
        "post": operation(
            "addPet",
            parameter("answer", "query", {"enum": ["empty", "text", "missing", "teapot", "new"]}),
            requestBody=PET_BODY,
            responses={
                "201": {"content": {"application/json": {"schema": ref("Pet")}, "text/plain": {}}},
                "204": {},
                "404": content(ref("NotFound")),
                "4XX": {},
            },
        ),
        "put": operation(
            "replace",
            requestBody={
                "content": {"application/x-www-form-urlencoded": FORM, "text/plain": {}, "image/*": {}}
            },
            responses={"200": {"content": {"application/json": {}, "image/*": {}}}, "204": {}},
        ),
    },
    "/pets/{name}": {"get": operation("byName", parameter("name", "path", TEXT))},
    "/pets/mine": {"get": operation("mine")},
    "/uploads": {
        "post": operation("upload", requestBody=content(UPLOAD, "multipart/form-data") | {"required": True})
    },
    "/post": {
        "post": operation(
            "send",
            tag="styles",
            requestBody=content(ref("Post"), "multipart/form-data") | {"required": True},
        )
    },
    "/album": {
        "post": operation(
            "album",
            requestBody=content({"type": "object", "additionalProperties": FILE}, "multipart/form-data")
            | {"required": True},
        )
    },
    "/classes": {
        "post": operation(
            "classes",
            requestBody=content(needing(post=ref("Post"), mail=ref("Mail"), tool=ref("Tool")))
            | {"required": True},
        )
    },
    "/guarded": {
        "post": operation(
            "guarded",
            requestBody=PET_BODY,
            security=[{"token": ["write"]}, {"basic": []}, {"key": [], "session": []}],
        )
    },
    "/files/{stem}.{end-ing}": {"get": operation("import", tag="styles")},
    "/mixed": {
        "get": operation(
            "serve",
            parameter("ids", "query", array(INTEGER), explode=False),
            parameter("on", "query", {"type": ["boolean", "string"]}),
            parameter("deep", "query", record(pets=array(ref("Cat"))), style="deepObject"),
            parameter("rest", "query", {"type": "object", "additionalProperties": INTEGER}),
            {"name": "pet", "in": "query", **content(ref("Pet"))},
            tag="styles",
        )
    },
    "/manual/{petId}": {
        "get": operation(
            "showPet",
            parameter("petId", "path", INTEGER),
            tag="manual",
            responses={"200": content(ref("Pet")), "404": {}},
            security=[{"token": ["read"]}],
        )
    },
    "/pets/{name}/twin": {"get": operation("twin", tag="styles")},
    "/pets/all/twin": {"additionalOperations": {"PURGE": operation("purge", tag="odd")}},
    "/{area}/all/twin": {"query": operation("search", tag="odd")},
    "/tree/{name=**}": {"get": operation("node", tag="odd")},
    "/tree/{name=**}:list": {"get": operation("children", tag="styles")},
    "/accounts": {"put": operation("save", tag="rest", requestBody=content(ref("Account")))},
    "/rest/${all}*": {"get": operation("toString", tag="rest", responses={"400": content(ref("String"))})},
    **{
        f"/{kind}{n}" + "/{color}" * (place == "path"): {
            "get": operation(
                f"{kind}{n}", parameter("color", place, schema, style=style, explode=explode), tag="styles"
            )
        }
        for n, (place, style, explode, *_) in enumerate(STYLES)
        for kind, schema in SHAPES.items()
    },
}
SCHEMES = {
    "token": {"type": "http", "scheme": "bearer"},
    "basic": {"type": "http", "scheme": "basic"},
    "key": {"type": "apiKey", "in": "query", "name": "key"},
    "session": {"type": "apiKey", "in": "cookie", "name": "id"},
}
SHOP = api(SCHEMAS, PATHS, "3.2.0", securitySchemes=SCHEMES)
VARIANTS = {
    "Cat": {"variants": {"new": {"omit": ["lives"], "closed": True}, "patch": {"partial": True}}},
    "Pet": {"variants": {"same": {"description": "Any pet."}}},
}
# Around the examples of the manual, which are for models and for a server
MANUAL = """package manual

import %s.jackson.databind.ObjectMapper
import org.springframework.context.annotation.Bean
import org.springframework.stereotype.Service
import shop.models.*
import shop.server.*
import shop.server.ManualService as PetsService

fun soundOf(json: String): String {
%s
    return sound
}

class Store {
    private val cat = Cat(lives = 7).also { check(soundOf(ObjectMapper().writeValueAsString(it)) == "purr") }

    fun find(id: Long) = cat.takeIf { id == 1L }
}

class Users {
    fun withToken(secret: String, scopes: List<String>) =
        "ann".takeIf { secret == "right" && "read" in scopes }
}

%s
"""


def generate_shop(jackson=JACKSON, **settings):
    options = {"kotlin": {"package": "shop", "jackson": jackson}}
    return generate(
        SHOP, ["kotlin", "kotlin-spring"], options=options, enrichments={"kotlin": VARIANTS}, **settings
    )


class Program:
    def __init__(self, process, client):
        self.process, self.http = process, client

    def verdict(self, model, value, package="shop"):
        print(f"{package}.models.{model}", json.dumps(value), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def get(self, target, **headers):
        """The target is sent as it is written."""
        connection = http.client.HTTPConnection("127.0.0.1", self.http.base_url.port, timeout=60)
        connection.request("GET", f"/v1{target}", headers=headers)
        response = connection.getresponse()
        status, body = response.status, response.read()
        connection.close()
        return json.loads(body) if status == 200 else status


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kotlin")
    shop = generate_shop()
    assert [issue for issue in shop.manifest.issues if issue.level != "info"] == []
    write(shop, folder / "src")
    shutil.copy(HERE / "kotlin_program.kt", folder / "src")
    shutil.copy(HERE / SERVER, folder / "src")
    group = "tools" if JACKSON == 3 else "com.fasterxml"
    (folder / "src/manual.kt").write_text(MANUAL % (group, *blocks("kotlin.md", "kotlin")))
    for n, case in enumerate(CASES):
        options = {"kotlin": {"package": f"case{n}.in", "jackson": JACKSON}}
        artifacts = generate(case["document"], ["kotlin"], options=options)
        assert artifacts.manifest.issues == []
        (folder / "src" / str(n)).mkdir()
        # One copy of the run-time files compiles much sooner than dozens.
        for path, code in artifacts.files.items():
            if "/models/" in path:
                shared = code.replace(f"import case{n}.`in`.json.".encode(), b"import shop.json.")
                (folder / "src" / str(n) / Path(path).name).write_bytes(shared)
    estate = generate(api(ESTATE), ["kotlin"], options={"kotlin": {"package": "estate", "jackson": JACKSON}})
    (folder / "src/estate").mkdir()
    for name in ESTATE_FILES:
        code = estate.files[f"kotlin/models/{name}.kt"].replace(b"import estate.json.", b"import shop.json.")
        (folder / f"src/estate/{name}.kt").write_bytes(code)
    compile_kotlin(folder / "src", folder / "classes")
    with start_kotlin(folder / "classes", "program.Kotlin_programKt") as process:
        address = f"http://127.0.0.1:{int(process.stdout.readline())}/v1"
        with httpx2.Client(base_url=address, timeout=60, trust_env=False) as client:
            yield Program(process, client)


def test_valid_values_come_back_unchanged(program):
    trials = [(n, case["name"], value) for n, case in enumerate(CASES) for value in case["accept"]]
    found = [(name, value, program.verdict("Subject", value, f"case{n}.in")) for n, name, value in trials]
    assert [one for one in found if one[2] != [one[1]]] == []


def test_the_output_imports_only_the_jackson_that_was_asked_for():
    def packages(artifacts):
        return set(re.findall(rb"import (\S+\.jackson\.\w+)", b"".join(artifacts.files.values())))

    shared = b"com.fasterxml.jackson.annotation"
    assert packages(generate_shop(3)) == {shared, b"tools.jackson.core", b"tools.jackson.databind"}
    by_default = packages(generate(SHOP, ["kotlin", "kotlin-spring"]))
    assert by_default == {shared, b"com.fasterxml.jackson.core", b"com.fasterxml.jackson.databind"}


@pytest.mark.parametrize(
    ("kinds", "classes"),
    [
        (["Letter", "Crate", "Saw"], ["Letter", "Crate", "SawBase"]),
        (["Crate", "Letter", "Tool"], ["Crate", "Letter", "ToolBase"]),
        (["other", "other", "Jigsaw"], ["Crate", "Letter", "Jigsaw"]),
    ],
)
def test_a_discriminator_selects_the_class(program, kinds, classes):
    body = {name: {"kind": kind} for name, kind in zip(["post", "mail", "tool"], kinds, strict=True)}
    assert program.http.post("/classes", json=body).json() == classes


def test_a_request_loses_what_is_read_only(program):
    assert program.verdict("AccountInput", {"id": 1, "name": "a", "more": 2}) == [{"name": "a", "more": 2}]


def test_invalid_values_are_refused_but_for_the_keywords_that_are_not_enforced(program):
    lenient = {
        case["name"]
        for n, case in enumerate(CASES)
        for value in case["reject"]
        if value is not None and program.verdict("Subject", value, f"case{n}.in") != REFUSED
    }
    assert lenient == {"prefix-items-closed"}


@pytest.mark.parametrize(
    ("model", "value"),
    [
        ("Pet", CAT | {"unknown": [1, None]}),
        ("Pet", {"kind": "puppy"}),
        ("Pet", {"kind": "dog", "name": None}),
        ("Thing", [1, "1", CAT, {"a": 1}, [[]]]),
        ("Tree", [[], [[]]]),
        ("Odd", {name: name for name in [*ODD_NAMES, "unknown"]}),
        *(("Word", word) for word in ODD_NAMES),
        ("Wide", WIDE),
        ("Full", {f"p{n}": n for n in range(121)}),
        ("Code", "a&\u00a0É"),
        ("Clashes", {name: {"n": 1} for name in CLASHING} | {"all": ["a"]}),
        ("CatNew", {"kind": "cat"}),
        ("CatPatch", {}),
        ("PetSame", CAT),
    ],
)
def test_a_value_round_trips(program, model, value):
    assert program.verdict(model, value) == [value]


@pytest.mark.parametrize(
    ("model", "value"),
    [
        ("Pet", {"kind": "cow"}),
        ("Pet", {"kind": "cat"}),
        ("Pet", CAT | {"lives": "7"}),
        ("Pet", CAT | {"lives": None}),
        ("Thing", [True]),
        ("Post", {"kind": "Letter", "v": 1}),
        ("Pet", {"kind": 7}),
        ("Pet", CAT | {"lives": 10**400}),
        ("Pet", CAT | {"lives": 1.5}),
        ("Wide", {name: n for name, n in WIDE.items() if name != "p_449"}),
        ("Code", "aA\n"),
        ("CatNew", CAT),
        ("Tree", json.loads("[" * 200 + "]" * 200)),
        ("Nest", json.loads('{"next":' * 60 + "1" + "}" * 60)),
    ],
)
def test_a_value_that_does_not_fit_is_refused(program, model, value):
    assert program.verdict(model, value) == REFUSED


@pytest.mark.parametrize(
    ("model", "value", "faults"),
    [
        (
            "Heir0",
            {"p0": 0, "base": "a", "more": [1], "next": {"p0": 1, "base": "b"}},
            [{"p0": None}, {"p9": "9"}, {"base": 1}, {"next": {}}],
        ),
        (
            "Eldest",
            {"p0": 0, "kind": "eldest", "base": "a", "age": 9, "x": 1},
            [{"kind": "other"}, {"p1": ""}],
        ),
        ("Richest", {"p0": 0, "more": 1} | {f"q{n}": n for n in range(130)}, [{"q129": ""}, {"p0": ""}]),
        ("Either", {"p0": 0, "p1": 1}, [{"p0": ""}]),
        ("Last", {"p7": 7, "code": "a", "lid": "b"}, [{"more": 1}, {"p7": ""}, {"code": 1}, {"lid": 1}]),
    ],
)
def test_a_class_that_holds_its_parent_reads_and_writes_one_object(program, model, value, faults):
    assert program.verdict(model, value, "estate") == [value]
    assert {program.verdict(model, value | fault, "estate") for fault in faults} == {REFUSED}


def test_a_class_holds_its_parent_only_where_repeating_would_multiply_the_code():
    few = {name: ESTATE[name] for name in ("Estate", "Heir0", "Heir1")}
    codes = [generate(api(one), ["kotlin"]).files["kotlin/models/Heir1.kt"] for one in (few, ESTATE)]
    assert [(b"val p0:" in code, b": Estate," in code) for code in codes] == [(True, False), (False, True)]


@pytest.mark.parametrize(
    ("method", "target", "answer"),
    [
        ("PURGE", "/pets/all/twin", "purge"),
        ("QUERY", "/pets/all/twin", {"area": "pets"}),
        ("GET", "/pets/all/twin", {"name": "all"}),
        ("GET", "/tree/a/b", {"name": "a/b"}),
        ("GET", "/tree/a/b:list", {"name": "a/b"}),
        ("DELETE", "/pets/all/twin", (405, "PURGE, GET, QUERY")),
        ("PURGE", "/cats/all/twin", (405, "QUERY")),
        ("GET", "/tree/", (404, None)),
    ],
)
def test_the_dispatcher_routes_what_spring_cannot(program, method, target, answer):
    reply = program.http.request(method, target)
    assert (reply.json() if reply.is_success else (reply.status_code, reply.headers.get("allow"))) == answer


@pytest.mark.parametrize("n", range(len(STYLES)), ids=lambda n: "-".join(map(str, STYLES[n][:3])))
def test_a_controller_reads_each_style(program, n):
    place, _, _, *texts = STYLES[n]
    values = [COLORS if ESCAPED in texts[0] else ["blue", "black"], MIX]
    for kind, text, value in zip(SHAPES, texts, values, strict=True):
        target = {"path": f"/{text}", "query": f"?{text}"}.get(place, "")
        headers = {"header": {"color": text}, "cookie": {"Cookie": text}}.get(place, {})
        assert program.get(f"/{kind}{n}{target}", **headers) == {"color": value}


def test_a_cookie_loses_the_quotes_around_it(program):
    cookie = 'color="blue"; color=%22a%22; color="'
    assert program.get(f"/array{len(STYLES) - 1}", Cookie=cookie) == {"color": ["blue", '"a"', '"']}


def test_parameters_share_a_query(program):
    query = "ids=1%2C2,3&on=true&deep[pets][0][kind]=cat&deep[pets][0][lives]=7&x=1"
    query += "&pet=%7B%22kind%22:%22dog%22%7D"
    expected = {
        "ids": [1, 2, 3],
        "on": True,
        "deep": {"pets": [CAT]},
        "rest": {"x": 1},
        "pet": {"kind": "dog"},
    }
    assert program.get(f"/mixed?{query}") == expected


def test_a_path_is_matched_as_it_is_written(program):
    assert program.get("/pets/mine") == "mine"
    assert program.get("/pets/a%2Fb+%C3%A9;c.json") == {"name": "a/b+é;c.json"}
    assert program.get("/files/a.b.txt") == {"stem": "a.b", "end-ing": "txt"}
    assert program.get("/mixed.json") == 404


def test_a_service_chooses_among_typed_replies(program):
    answers = ["new", "text", "empty", "missing", "teapot"]
    replies = [program.http.post("/pets", params={"answer": one}, json=CAT) for one in answers]
    assert [(one.status_code, one.headers.get("content-type", "").lower(), one.text) for one in replies] == [
        (201, "application/json", '{"kind":"cat","lives":9}'),
        (201, "text/plain;charset=utf-8", "très bien"),
        (204, "", ""),
        (404, "application/json", '{"reason":"gone"}'),
        (418, "", ""),
    ]
    assert replies[0].headers["x-seen"] == "a cat with 7 lives"


def test_a_body_is_read_by_its_media_type(program):
    def put(body, media_type):
        return program.http.put("/pets", content=body, headers={"content-type": media_type})

    form = put(
        'ids=1&ids=2&pet={"kind":"dog"}&mix[R]=1&note=a+b%26&more=x', "application/x-www-form-urlencoded"
    )
    assert form.json() == {
        "ids": [1, 2],
        "pet": {"kind": "dog"},
        "mix": {"R": 1},
        "note": "a b&",
        "more": "x",
    }
    assert put(b"\xe9", "text/plain; charset=iso-8859-1").json() == "é"
    image = put(iter([b"\0", b"\xff"]), "image/gif")
    assert (image.headers["content-type"], image.content) == ("image/png", b"\xff\0")
    assert program.http.put("/pets").status_code == 204


@pytest.mark.parametrize(("kind", "value"), [("Crate", 7), ("Letter", "7")])
def test_a_form_is_read_as_the_member_that_it_names(program, kind, value):
    reply = program.http.post("/post", files={"kind": (None, kind), "v": (None, "7")})
    assert reply.json() == {"kind": kind, "v": value}


def test_the_values_of_a_map_are_files(program):
    assert program.http.post("/album", files={"a": ("a.png", b"\xff")}).json() == {"a": "ff"}


def test_an_upload_arrives_whole(program):
    files = [("files", ("a.png", b"\0\xff\r\n", "image/png")), ("files", ("b.txt", b"", "text/plain"))]
    reply = program.http.post("/uploads", files=files, data={"pet": json.dumps(CAT), "size": "3"})
    assert reply.json() == [[["a.png", "image/png", "00ff0d0a"], ["b.txt", "text/plain", ""]], CAT, 3]


@pytest.mark.parametrize(
    ("target", "body", "media_type", "status"),
    [
        ("/pets", "{}", "text/plain", 415),
        ("/pets", "{}", "nonsense", 415),
        ("/pets", "{} {", "application/json", 400),
        ("/pets", b'"\xff"', "application/json", 400),
        ("/pets", " " * 10_001, "application/json", 413),
        ("/pets", "", None, 422),
        ("/pets", '{"kind": "cat", "lives": 1e999}', "application/json", 422),
        ("/uploads", CUT_UPLOAD, "multipart/form-data; boundary=b", 400),
        ("/guarded", "{", "text/plain", 401),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_gets_its_status(program, target, body, media_type, status):
    reply = program.http.post(
        target, content=body, headers={"content-type": media_type} if media_type else {}
    )
    assert (reply.status_code, list(reply.json())) == (status, ["message", "issues"])


def test_each_problem_is_listed_with_its_place(program):
    reply = program.http.post("/pets?answer=no", json=CAT | {"lives": 10})
    assert reply.status_code == 422
    assert reply.json()["issues"] == [
        {
            "path": ["query", "answer"],
            "message": 'must be one of "empty", "text", "missing", "teapot", "new"',
        },
        {"path": ["body", "lives"], "message": "must be at most 9"},
    ]


def test_the_check_gets_each_alternative_that_is_fully_presented(program):
    def principal(target="/guarded", **more):
        reply = program.http.post(target, json=CAT, **more)
        return reply.json() if reply.status_code == 200 else reply.headers["www-authenticate"]

    assert principal(headers={"authorization": "bearer right"}) == [["token", None, ["write"]]]
    assert principal(auth=("ann", "right")) == [["basic", "ann", []]]
    both = {"authorization": "Bearer wrong", "cookie": "id=right"}
    assert principal("/guarded?key=right", headers=both) == [["key", None, []], ["session", None, []]]
    assert principal("/guarded?key=right") == principal(headers=both) == 'Bearer, Basic realm="api"'


def test_the_manuals_examples_serve(program):
    trials = [(1, "right"), (2, "right"), (1, "wrong")]
    found = [program.get(f"/manual/{n}", Authorization=f"Bearer {token}") for n, token in trials]
    assert found == [CAT, 404, 401]


def test_the_code_is_the_same_with_maps_and_its_file_names_suit_any_file_system():
    files = generate_shop().files
    assert generate_shop(maps=True).files == files
    assert len({unicodedata.normalize("NFD", path).casefold() for path in files}) == len(files)
    assert "kotlin/models/Con_.kt" in files


def test_a_bad_package_is_an_error():
    issues = generate(SHOP, ["kotlin"], options={"kotlin": {"package": "my-shop"}}).manifest.issues
    (issue,) = (one for one in issues if one.level != "info")
    assert "`package` must be a name like com.example.shop" in issue.message


def test_only_an_api_that_needs_the_dispatcher_gets_it():
    plain = {"/a": {"get": operation("plain")}}
    matrix = {"/a{color}": {"get": operation("colored", parameter("color", "path", TEXT, style="matrix"))}}
    without, with_it = (generate(api(paths=one), ["kotlin-spring"]).files for one in (plain, plain | matrix))
    added = {path for path in with_it.keys() - without.keys() if "/server/" in path}
    assert added == {"kotlin/server/Dispatcher.kt", "kotlin/server/Routes.kt"}
