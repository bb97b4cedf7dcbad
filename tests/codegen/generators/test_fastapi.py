"""The generated server, called by the generated client and by hand over loopback."""

import asyncio
import re
import socket
import sys
import threading
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated

import httpx2
import pytest
import uvicorn
from fastapi import Depends, FastAPI, Response
from pydantic_core import to_jsonable_python

from tests.support.generated import api, check_python, generate, record, ref, write
from tests.support.waiting import wait_until

BOTH = ("python-client", "fastapi")
TEXT, INTEGER, FILE = {"type": "string"}, {"type": "integer"}, {"type": "string", "format": "binary"}
COLOR = record(R=INTEGER, G=INTEGER)
JSON, FORM, MULTIPART = "application/json", "application/x-www-form-urlencoded", "multipart/form-data"


def many(items):
    return {"type": "array", "items": items}


def content(schemas):
    return {"description": "", "content": {name: {"schema": schema} for name, schema in schemas.items()}}


def parameter(name, place, schema=TEXT, **more):
    return {"name": name, "in": place, "schema": schema, **more}


def operation(name, *parameters, body=None, responses=None, **more):
    made = {"operationId": name, "tags": ["zoo"], "parameters": parameters, **more}
    made["responses"] = responses or {"204": {"description": ""}}
    return made | ({"requestBody": {**content(body), "required": True}} if body else {})


def animal(kind, **properties):
    return record(kind={"const": kind}, **properties) | {"required": ["kind"]}


ZOO = api(
    {
        "User": record(
            id=INTEGER | {"readOnly": True},
            userName=TEXT,
            password=TEXT | {"writeOnly": True},
            friends=many(ref("User")),
            pets={"type": "object", "additionalProperties": {"oneOf": [ref("Cat"), ref("Dog")]}},
        ),
        "Cat": animal("cat", chip=TEXT | {"writeOnly": True}),
        "Dog": animal("dog", chip=TEXT),
        "Problem": record(detail=TEXT) | {"required": ["detail"]},
    },
    {
        "/things/{name}": {"get": operation("getThing", parameter("name", "path"))},
        "/things/mine": {"get": operation("getMine")},
        "/things/{other}": {"get": operation("hidden")},
        "/styles/{label}/{matrix}": {
            "get": operation(
                "styles",
                parameter("label", "path", many({"type": "number"}), style="label", explode=True),
                parameter("matrix", "path", COLOR, style="matrix", explode=True),
                parameter("limit", "query", INTEGER | {"maximum": 9}),
                parameter("tags", "query", many(TEXT), explode=False),
                parameter("filter", "query", record(size=record(least=INTEGER)), style="deepObject"),
                parameter("X-Flags", "header", many({"type": "boolean"})),
                parameter("limit", "cookie"),
            )
        },
        "/users": {
            "post": operation(
                "addUser",
                body={JSON: ref("User"), FORM: ref("User"), "text/plain": TEXT, "image/*": FILE},
                responses={
                    "200": content({JSON: ref("User"), "text/csv": TEXT}),
                    "204": {"description": ""},
                    "404": content({JSON: ref("Problem")}),
                    "5XX": content({JSON: many(ref("Problem"))}),
                },
            )
        },
        "/uploads": {
            "post": operation(
                "upload",
                body={MULTIPART: record(photo=FILE, more=many(FILE), count=INTEGER, colorCode=COLOR)},
                responses={"200": content({MULTIPART: record(count=INTEGER, note=TEXT)})},
            )
        },
        "/guarded": {
            "post": operation(
                "guarded",
                body={JSON: INTEGER},
                security=[{"key": [], "session": []}, {"token": ["read"]}, {"login": []}],
            )
        },
        "/open": {"get": operation("optional", security=[{}, {"token": []}])},
    },
    securitySchemes={
        "token": {"type": "http", "scheme": "bearer"},
        "login": {"type": "http", "scheme": "basic"},
        "key": {"type": "apiKey", "in": "query", "name": "api key"},
        "session": {"type": "apiKey", "in": "cookie", "name": "session"},
    },
)
NASTY = '"""\\ {x}\n\u2028'
HOSTILE = api(
    {
        name: record(a=TEXT, b=TEXT | {"writeOnly": True})
        for name in ("Response", "Body", "Client", "Options", "Slot")
    },
    {
        f"/{index}/é {{{word}}}": {
            "post": operation(
                word,
                *(
                    parameter(name, "query", many({"enum": [NASTY, 1]}), description=NASTY)
                    for name in (word, "body", "1", "$")
                ),
                parameter("caller", "query", ref("Options")),
                body={JSON: ref("Body"), "text/plain": TEXT},
                responses={
                    "200": content({JSON: ref("Response"), "text/plain": TEXT}),
                    "default": content({JSON: ref("Slot")}),
                },
                summary=NASTY,
                security=[{"class": [NASTY]}],
            )
            | {"tags": [tag]}
        }
        for index, (word, tag) in enumerate(
            [
                (word, NASTY)
                for word in ("list", "str", "import", "operations", "replies", "overload", "self", "options")
            ]
            + [("timeout", "client"), ("名前", "close"), ("models", "authorize"), ("call", "import")]
        )
    },
    securitySchemes={"class": {"type": "apiKey", "in": "header", "name": "X", "description": NASTY}},
)
# mypy --strict reports an `ignore` that is not needed, so each of these must be an error.
TYPED = """
from typing import assert_type

from zoo.client import AsyncClient, Client, Result, with_response
from zoo.models import Problem, UserInput, UserOutput
from zoo.server import Attempt, Credentials, ZooService, create_app
from zoo.server.replies import Conflict, NoContent, NotFound, Reply


async def calls(client: Client, other: AsyncClient) -> None:
    assert_type(client.zoo.add_user(UserInput()), UserOutput | None)
    assert_type(await other.zoo.add_user("", accept="text/csv"), str | None)
    assert_type(await with_response(other.zoo.get_thing)("a"), Result[None])
    client.zoo.get_thing(1)  # type: ignore[arg-type]
    Client(credentials={"login": "a"})  # type: ignore[arg-type]


class Zoo(ZooService[int]):
    async def add_user(self, **given: object) -> NotFound[Problem] | Reply[list[Problem]]:
        return NotFound(Problem(detail="")) if given else Reply(503, [Problem(detail="")])

    async def optional(self, *, caller: int | None) -> NoContent[None]:
        return NoContent(None)

    async def get_mine(self) -> Conflict[None]:  # type: ignore[override]
        return Conflict(None)


def as_number(attempt: Attempt[Credentials]) -> int | None:
    return len(attempt.credentials["token"])


async def as_text(attempt: Attempt[Credentials]) -> str | None:
    return attempt.credentials["token"]


def build(numbered: ZooService[int], named: ZooService[str]) -> None:
    create_app(zoo=numbered, authorize=as_number)
    create_app(zoo=named, authorize=as_text)
    create_app(zoo=named, authorize=as_number)  # type: ignore[arg-type]
    create_app(zoo=named)  # type: ignore[call-arg]
"""


@contextmanager
def serving(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, log_level="critical", ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            wait_until(lambda: server.started)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


class Recorder:
    """A service that notes its calls, and gives `answer`."""

    def __init__(self):
        self.calls, self.answer = [], None

    def __getattr__(self, name):
        async def method(**arguments):
            self.calls.append((name, arguments))
            return self.answer

        return method


def authorize(attempt):
    return "wrong" not in attempt.credentials.values() and (attempt.credentials, attempt.scopes)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stack")
    manual = (Path(__file__).parents[3] / "docs/guides/python-stack.md").read_text()
    for name, document in {
        "zoo": ZOO,
        "hostile": HOSTILE,
        "shop": re.findall("(?s)```yaml\n(.*?)```", manual)[0],
    }.items():
        write(generate(document, BOTH), folder / name)
    client, server, site = re.findall("(?s)```python\n(.*?)```", manual)
    imports, _, rest = site.partition("\n\npets")
    (folder / "shop_server.py").write_text(server)
    (folder / "shop_site.py").write_text(f"{imports}\nfrom shop_server import Pets, authorize\n\npets{rest}")
    (folder / "shop_client.py").write_text(client)
    (folder / "typed.py").write_text(TYPED)
    sys.path.insert(0, str(folder))
    yield folder
    sys.path.remove(str(folder))
    for name in [name for name in sys.modules if re.match(r"(zoo|hostile|shop\w*)(\.|$)", name)]:
        del sys.modules[name]


@pytest.fixture(scope="module")
def running(folder):
    names = ("client", "server", "models", "operations", "files", "server.replies")
    zoo = SimpleNamespace(**{name.rpartition(".")[2]: import_module(f"zoo.{name}") for name in names})
    zoo.service, app = Recorder(), FastAPI()

    def stamp(tenant: str, response: Response):
        response.headers["tenant"] = tenant

    def provide(_: Annotated[None, Depends(stamp)]):
        return zoo.service

    router = zoo.server.create_router(zoo=Depends(provide), authorize=authorize, max_body_bytes=2000)
    app.include_router(router, prefix="/{tenant}")
    with serving(app) as address, httpx2.Client(base_url=f"{address}/a%2Fb", trust_env=False) as zoo.http:
        zoo.address, zoo.api = address, zoo.client.Client(http=zoo.http).zoo
        yield zoo


@pytest.fixture
def zoo(running):
    running.service.calls, running.service.answer = [], None
    return running


def received(zoo):
    return zoo.service.calls[-1][1]


def test_the_output_and_code_that_uses_it_pass_mypy_and_ruff(folder):
    check_python(
        folder, "zoo", "hostile", "shop", "typed.py", "shop_server.py", "shop_site.py", "shop_client.py"
    )


@pytest.mark.parametrize(
    ("module", "app", "prefix"), [("shop_server", "app", ""), ("shop_site", "site", "/v1")]
)
def test_the_examples_of_the_manual_run(folder, capsys, module, app, prefix):
    with serving(getattr(import_module(module), app)) as address:
        import_module("shop_client").visit(address + prefix)
        asyncio.run(import_module("shop_client").visit_async(address + prefix))
    assert capsys.readouterr().out == "201 /pets/1 Rex\n404 No such pet.\nRex\n"


def test_parameters_of_every_place_arrive_typed(zoo):
    given = {"label": [1.5, 2], "matrix": {"R": 1}, "limit": 3, "tags": ["a,b", "c d"]}
    given |= {"filter": {"size": {"least": 2}}, "x_flags": [True, False], "limit_cookie": "a; b"}
    zoo.api.styles(**given)
    assert to_jsonable_python(received(zoo)) == given
    assert isinstance(received(zoo)["matrix"], zoo.operations.StylesPathMatrix)
    zoo.api.styles([1], {"G": 2})
    assert received(zoo)["limit"] is None


@pytest.mark.parametrize("name", ["a/b", "100%", "%2F", "é ?#", "a+b", "...", "{x}"])
def test_any_text_is_one_path_segment(zoo, name):
    zoo.api.get_thing(name)
    assert zoo.service.calls == [("get_thing", {"name": name})]


def test_a_literal_path_comes_first_and_dependencies_see_the_prefix(zoo):
    assert zoo.http.get("/things/mine").headers["tenant"] == "a/b"
    assert zoo.service.calls == [("get_mine", {})]


def test_each_problem_is_listed_with_its_place_and_without_the_input(zoo):
    response = zoo.http.get("/styles/.1.x/;R=1?limit=10&filter[size][least]=many")
    assert response.status_code == 422
    places = {tuple(problem["loc"]) for problem in response.json()["detail"]}
    assert places == {("path", "label", 1), ("query", "limit"), ("query", "filter", "size", "least")}
    assert "many" not in response.text


def test_a_body_arrives_in_each_of_its_media_types(zoo):
    zoo.service.answer = zoo.replies.NoContent(None)
    user = zoo.models.UserInput(user_name="é&", friends=[zoo.models.UserInput(password="p")])
    for body, chosen, content_type in [
        (user, None, JSON),
        (user, FORM, FORM),
        ("é", None, "text/plain"),
        (b"\xff", "image/png", "image/png"),
        (b"\xff", None, "application/octet-stream"),
    ]:
        assert zoo.api.add_user(body, content_type=chosen) is None
        assert received(zoo) == {"body": body, "content_type": content_type}


def test_files_and_fields_go_both_ways_in_multipart(zoo):
    photo = zoo.files.FilePart(b"\r\n--\xff", "é.png", "image/png")
    body = zoo.operations.UploadBody(photo=photo, more=[photo], count=2, color_code={"R": 1})
    zoo.service.answer = zoo.operations.UploadResponse(count=1, note="é")
    assert zoo.api.upload(body) == zoo.service.answer
    assert received(zoo) == {"body": body}
    zoo.api.upload(zoo.operations.UploadBody())
    assert received(zoo) == {"body": zoo.operations.UploadBody()}


@pytest.mark.parametrize(
    ("path", "content_type", "body", "status"),
    [
        ("/users", "application/pdf", b"x", 415),
        ("/users", "", b"{}", 415),
        ("/users", JSON, b"{", 400),
        ("/users", JSON, b"[" * 1500, 400),
        ("/users", "text/plain", b"\xff", 400),
        ("/users", "text/plain; charset=none", b"a", 400),
        ("/users", "text/plain; charset=Punycode", b"a-a", 400),
        ("/users", "text/plain; charset=unicode_escape", b"a", 400),
        ("/users", JSON, b"", 422),
        ("/users", JSON, b'{"userName": 1}', 422),
        ("/users", JSON, b" " * 2001, 413),
        ("/users", JSON, [b" " * 1500] * 2, 413),
        ("/uploads", MULTIPART, b"--b--", 400),
        (
            "/uploads",
            f"{MULTIPART}; boundary=b",
            b'--b\r\nContent-Disposition: form-data; name="a"\r\n\r\nx--',
            400,
        ),
        ("/guarded", "application/pdf", b" " * 2001, 401),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_never_reaches_the_service(zoo, path, content_type, body, status):
    response = zoo.http.post(path, content=body, headers={"content-type": content_type})
    assert (response.status_code, zoo.service.calls) == (status, [])


def test_hidden_properties_go_neither_way(zoo):
    pets = {"a": {"kind": "cat", "chip": "1"}, "b": {"kind": "dog", "chip": "2"}}
    user = {"id": 1, "password": "p", "friends": [{"id": 2, "password": "q", "pets": pets}]}
    shown = {"id": 1, "friends": [{"id": 2, "pets": pets | {"a": {"kind": "cat"}}}]}
    models = zoo.models
    for answer in (user, models.UserInput.model_validate(user), models.UserOutput.model_validate(user)):
        zoo.service.answer = answer
        assert zoo.http.post("/users", json=user).json() == shown
    assert received(zoo)["body"].model_dump() == {
        "password": "p",
        "friends": [{"password": "q", "pets": pets}],
    }
    assert b'"id"' not in zoo.client.with_response(zoo.api.add_user)(user).response.request.content


def test_a_service_chooses_status_media_type_and_headers(zoo):
    zoo.service.answer = zoo.replies.Ok("a,b", headers={"Link": ["1", "2"]})
    result = zoo.client.with_response(zoo.api.add_user)("", accept="text/csv")
    assert (result.status, result.data, result.headers.get_list("link")) == (200, "a,b", ["1", "2"])
    problem = zoo.models.Problem(detail="Gone.")
    for answer in (zoo.replies.NotFound(problem), zoo.replies.Reply(503, [problem])):
        zoo.service.answer = answer
        with pytest.raises(zoo.client.ApiError) as raised:
            zoo.api.add_user("")
        assert (raised.value.status, raised.value.body) == (
            zoo.service.answer.status,
            zoo.service.answer.body,
        )
    assert raised.value.body_as(list[zoo.models.Problem]) == [problem]


def test_an_answer_that_the_document_forbids_is_a_server_error(zoo):
    replies = zoo.replies
    wrong = [
        {"id": "1"},
        replies.Conflict(None),
        replies.NoContent("a"),
        replies.Ok("", media_type="text/html"),
    ]
    for answer in wrong:
        zoo.service.answer = answer
        assert zoo.http.post("/users", json={}, headers={"connection": "close"}).status_code == 500


@pytest.mark.parametrize(
    ("given", "caller"),
    [
        (
            {"key": "k&+", "session": "s;", "token": "t"},
            ({"key": "k&+", "session": "s;"}, {"key": [], "session": []}),
        ),
        ({"key": "k", "token": lambda: "t"}, ({"token": "t"}, {"token": ["read"]})),
        ({"login": ("é", "a:b")}, ({"login": ("é", "a:b")}, {"login": []})),
    ],
)
def test_the_caller_of_the_first_complete_alternative_reaches_the_service(zoo, given, caller):
    zoo.client.Client(http=zoo.http, credentials=given).zoo.guarded(1)
    assert received(zoo) == {"body": 1, "caller": caller}


def test_a_refused_caller_gets_401_unless_anybody_may_call(zoo):
    refused = zoo.client.Client(http=zoo.http, credentials={"token": "wrong"}).zoo
    with pytest.raises(zoo.client.ApiError, match="401") as raised:
        refused.guarded(1)
    assert "Bearer" in raised.value.response.headers["www-authenticate"]
    refused.optional()
    zoo.client.Client(http=zoo.http, credentials={"token": "t"}).zoo.optional()
    assert [one["caller"] for _, one in zoo.service.calls] == [None, ({"token": "t"}, {"token": []})]
    with pytest.raises(TypeError, match="authorize"):
        zoo.server.create_router(zoo=zoo.service, authorize=None)


def test_a_plain_method_runs_in_a_thread_and_a_missing_one_answers_501(zoo):
    class Partial(zoo.server.ZooService):
        def get_mine(self):
            return Response(threading.current_thread().name)

    with serving(zoo.server.create_app(zoo=Partial(), authorize=authorize)) as address:
        assert "worker" in zoo.http.get(f"{address}/things/mine").text
        assert zoo.http.get(f"{address}/things/a").status_code == 501


def test_the_applications_own_document_describes_the_routes(zoo):
    document = zoo.http.get(f"{zoo.address}/openapi.json").json()
    body = document["paths"]["/{tenant}/uploads"]["post"]["requestBody"]["content"][MULTIPART]["schema"]
    assert body["properties"]["photo"]["format"] == "binary"
    assert document["components"]["securitySchemes"]["token"] == {"type": "http", "scheme": "bearer"}


def test_hostile_names_and_text_change_nothing(folder):
    service = Recorder()
    service.answer = "a"
    app = import_module("hostile.server").create_app(import_=service, client=service, authorize=authorize)
    with (
        serving(app) as address,
        import_module("hostile.client").Client(address, credentials={"class_": "k"}) as client,
    ):
        assert client.client.timeout("p", "", timeout_=[NASTY], body_=[1], timeout=9) == "a"
    arguments = service.calls[0][1]
    assert (arguments["timeout_path"], arguments["timeout"], arguments["body_"]) == ("p", [NASTY], [1])


def test_what_no_router_can_serve_is_not_supported():
    artifacts = generate(ZOO | {"webhooks": {"born": {"post": operation("born")}}}, ["fastapi"])
    results = artifacts.manifest.results["fastapi"]
    assert {item for item, outcome in results.items() if outcome != "success"} == {
        "GET /things/{other}",
        "POST born",
    }


def test_the_option_sync_makes_plain_methods():
    files = generate(ZOO, ["fastapi"], options={"fastapi": {"sync": True}}).files
    assert b"    def get_mine(" in files["server/zoo_service.py"]
