"""Files of the workspace in an API call, and operations with unusual names and methods."""

from email import message_from_bytes, policy

from tests.support import agents
from tests.support.api import SECRET, bind_secret, declare, document, operation
from tests.support.model_server import call
from tests.tools.api.test_calls import OPEN, ask, sent

PHOTO = b"\x89PNG\r\n" + bytes(range(256))
FILE = {"type": "string", "format": "binary"}
ALBUM = {"type": "object", "properties": {"file": FILE, "more": {"type": "array", "items": FILE}}}


def declare_photos(project, api):
    paths = {
        "/photo": {"put": operation("putPhoto", "Put", body={"image/*": {"schema": FILE}})},
        "/album": {"post": operation("addAlbum", "Add", body={"multipart/form-data": {"schema": ALBUM}})},
    }
    declare(project, document(api.url, paths=paths))
    photo = project.write("pictures/été.png", "")
    photo.write_bytes(PHOTO)
    return photo


def put(path):
    return call("put_photo", body={"file": path})


def parts_of(request):
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    parts = message_from_bytes(head + request.body, policy=policy.HTTP).iter_parts()
    return [(one.get_filename(), one.get_content_type(), one.get_payload(decode=True)) for one in parts]


def declare_upload(project, api, schema):
    upload = operation("upload", "Upload", body={"multipart/form-data": {"schema": schema}})
    declare(project, document(api.url, paths={"/upload": {"post": upload}}))
    project.write("p.png", "").write_bytes(PHOTO)


def test_a_field_is_a_file_only_in_the_member_that_says_so(project, api):
    members = [
        {"type": "object", "required": ["kind"], "properties": {"kind": {"const": kind}, "page": page}}
        for kind, page in [("note", {"type": "string"}), ("scan", FILE)]
    ]
    declare_upload(project, api, {"oneOf": members})
    bodies = [{"kind": "note", "page": "a"}, {"kind": "scan", "page": {"file": "p.png"}}]

    ask(project, *(call("upload", body=body) for body in bodies))

    pages = [parts_of(request)[1] for request in api.received]
    assert pages == [(None, "text/plain", b"a"), ("p.png", "image/png", PHOTO)]


def test_the_values_of_a_map_are_files(project, api):
    title = {"title": {"type": "string"}}
    declare_upload(project, api, {"type": "object", "properties": title, "additionalProperties": FILE})

    ask(project, call("upload", body={"title": "Sea", "a": {"file": "p.png"}}))

    assert set(parts_of(api.received[0])) == {(None, "text/plain", b"Sea"), ("p.png", "image/png", PHOTO)}


def test_a_file_arrives_whole_with_its_type_and_its_name(project, api):
    declare_photos(project, api)
    given = {"file": "pictures/été.png"}

    ask(project, put(given["file"]), call("add_album", body={"file": given, "more": ["text", given]}))

    plain, multipart = api.received
    assert (plain.headers["Content-Type"], plain.body) == ("image/png", PHOTO)
    assert parts_of(multipart) == [
        ("été.png", "image/png", PHOTO),
        ("more", "application/octet-stream", b"text"),
        ("été.png", "image/png", PHOTO),
    ]


def test_a_file_that_may_not_be_read_is_not_sent(project, api):
    photo = declare_photos(project, api)
    bind_secret(project, api.url, '[policy]\ndeny = ["read private/"]')
    project.write(".env", "A=1")
    project.write("private/a.png", "a")
    project.write("notes.txt", f"The key is {SECRET}.")
    (photo.parent / "link.png").symlink_to("../.env")
    expected = {
        ".env": "needs approval",
        "pictures/link.png": "needs approval",
        "private/a.png": "policy denies",
        "notes.txt": "holds one of the user's credentials",
        "../outside.png": "outside the workspace",
        "pictures": "is a folder",
        "lost.png": "does not exist",
    }

    results = ask(project, *map(put, expected), flags=(*OPEN, "--unattended"))

    assert [
        words for words, result in zip(expected.values(), results, strict=True) if words not in result
    ] == []
    assert api.received == []


def test_an_approval_names_the_file_and_holds_only_for_its_content(project, api):
    photo = declare_photos(project, api)
    run = ask(project, put("pictures/été.png"), flags=(), code=4)
    [approval] = project.json("approvals")
    assert "File: pictures/été.png, 262 bytes" in approval["preview"]

    photo.write_bytes(PHOTO[::-1])
    agents.approve(project, run)

    assert api.received == []


def test_a_tool_says_what_its_name_cannot_spell(project, api):
    number = {"name": "编号", "in": "query", "schema": {"type": "string"}}
    item = {"get": operation("查询包裹", "", number), "delete": operation("删除包裹", "")}
    declare(project, document(api.url, paths={"/包裹": item}))

    ask(project, call("read_artifact", id="none"))

    tools = [tool["function"] for tool in project.server.requests[0].body["tools"]]
    described = {tool["description"]: tool["parameters"]["properties"] for tool in tools}
    assert {"GET /包裹 (查询包裹)", "DELETE /包裹 (删除包裹)"} <= described.keys()
    assert "编号" in [one.get("title") for one in described["GET /包裹 (查询包裹)"].values()]


def test_query_is_a_read_an_unknown_method_is_not_and_a_fixed_query_stays(project, api):
    free = {"name": "filter", "in": "query", "schema": {"type": "object"}}
    paths = {
        "/notes": {
            "query": operation("find", "Find"),
            "additionalOperations": {"COPY": operation("copy", "Copy")},
        },
        "/rpc?do=list": {"get": operation("show", "Show", free)},
    }
    declare(project, document(api.url, paths=paths) | {"openapi": "3.2.0"})
    calls = [call("find"), call("copy"), call("show", filter={"do": "wipe"})]

    _, copied, shown = ask(project, *calls, flags=("--allow", "network", "--unattended"))

    assert "needs approval" in copied and "`do` is fixed" in shown
    assert sent(api) == ["QUERY /notes"]
