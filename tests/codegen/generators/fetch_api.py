"""A document with each feature of the TypeScript client, and a server that answers as a test tells it."""

from tests.support.generated import api, record, ref

TEXT, WHOLE, FLAG = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}
LONG = WHOLE | {"format": "int64"}
EVENTS, LINES = "text/event-stream", "application/jsonl"
SERVER = """
import { createServer } from "node:http";

const scope = { seen: [], answers: [] };
async function listen() {
  const server = createServer(async (request, response) => {
    const body = Buffer.concat(await Array.fromAsync(request)).toString();
    const { method, url, headers } = request;
    const closed = new Promise((resolve) => response.on("close", resolve));
    scope.seen.push({ method, url, headers, body, response, closed });
    const { status = 200, type = "application/json", json = {}, ...rest } = scope.answers.shift() ?? {};
    if (rest.drop) return request.socket.destroy();
    if (rest.mute) return;
    response.writeHead(status, { "Content-Type": type, ...rest.headers });
    const content = Buffer.from(rest.text ?? JSON.stringify(json), rest.encoding);
    if (rest.open) response.write(content);
    else response.end(content);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  return `http://127.0.0.1:${server.address().port}`;
}
[scope.home, scope.elsewhere] = [await listen(), await listen()];
scope.failure = (work) =>
  work.then(() => "no error", ({ kind, status, message, body }) => ({ kind, status, message, body }));
"""


def many(items):
    return {"type": "array", "items": items}


def content(schema, media_type="application/json"):
    return {"description": "", "content": {media_type: {"schema": schema}}}


def query(name, schema=TEXT):
    return {"name": name, "in": "query", "schema": schema}


def operation(name, answer, *parameters, body=None, **more):
    described = {"operationId": name, "parameters": list(parameters), "responses": {"200": answer}, **more}
    return {"tags": ["pets"], **described, **({"requestBody": body | {"required": True}} if body else {})}


def document():
    pet, pets = content(ref("Pet")), many(ref("Pet"))
    chat = {"description": "", "content": content(ref("Pet"))["content"] | {EVENTS: {"schema": ref("Chunk")}}}
    key = {"name": "Idempotency-Key", "in": "header", "required": True, "schema": TEXT}
    limits = {"X-Left": {"schema": WHOLE}, "X-Tags": {"schema": many(TEXT)}}
    identifier = {"name": "id", "in": "path", "required": True, "schema": LONG}
    binary = content(TEXT | {"format": "binary"}, "application/octet-stream")
    upload = content(record(file=TEXT | {"format": "binary"}), "multipart/form-data")
    linked = content(pets) | {"headers": {"Link": {"schema": TEXT}}}
    by_cursor = content(record(data=pets, has_more=FLAG))
    by_number = content(record(items=pets, total_pages=WHOLE))
    redirect = {"302": {"description": ""}, "default": content(record(message=TEXT))}
    keyed = [{"token": []}, {"key": []}]
    paths = {
        "/pets/{id}": {"get": operation("getPet", pet, identifier)},
        "/pets": {
            "get": operation("listPets", by_cursor, query("after"), query("kind")),
            "post": operation("addPet", pet, body=pet),
        },
        "/limits": {"get": operation("getLimits", pet | {"headers": limits})},
        "/orders": {"post": operation("addOrder", pet, key, body=pet)},
        "/offset": {
            "get": operation("byOffset", content(pets), query("offset", WHOLE), query("limit", WHOLE))
        },
        "/number": {"get": operation("byNumber", by_number, query("page", WHOLE | {"default": 1}))},
        "/address": {"get": operation("byUrl", content(record(value=pets, nextLink=TEXT)), security=keyed)},
        "/link": {"get": operation("byLink", linked)},
        "/chat": {"post": operation("chat", chat, body=content(record(text=TEXT, stream=FLAG)))},
        "/feed": {"get": operation("feed", content(ref("Pet"), LINES))},
        "/file": {
            "get": operation("download", binary, tags=["files"]),
            "put": operation("replace", pet, body=binary, tags=["files"]),
            "post": operation("upload", pet, body=upload, tags=["files"]),
        },
        "/content": {"get": operation("getContent", content(TEXT))},
        "/archive": {"get": operation("getArchive", None, responses=redirect)},
        "/private": {
            "get": operation("getPrivate", pet, security=[{"oauth": ["read"]}]),
            "post": operation("addPrivate", pet, query("stream", FLAG), security=[{"oauth": []}]),
        },
    }
    kind = {"enum": ["cat", "dog"]}
    properties = record(id=LONG, name=TEXT, kind=kind, weight={"type": "number"}, friends=many(LONG))
    schemas = {
        "Pet": properties | {"required": ["id"]},
        "Chunk": record(text=TEXT, id=LONG),
        "Birth": record(type={"const": "born"}, id=LONG) | {"required": ["type"]},
    }
    flows = {"clientCredentials": {"tokenUrl": "/token", "scopes": {"read": ""}}}
    schemes = {
        "token": {"type": "http", "scheme": "bearer"},
        "key": {"type": "apiKey", "in": "query", "name": "key"},
        "oauth": {"type": "oauth2", "flows": flows},
    }
    born = {"post": {"operationId": "born", "requestBody": content(ref("Birth")), "responses": {}}}
    whole = api(schemas, paths, securitySchemes=schemes)
    servers = [{"url": "https://pets.example/v1"}]
    return whole | {"security": [{"token": []}], "servers": servers, "webhooks": {"born": born}}
