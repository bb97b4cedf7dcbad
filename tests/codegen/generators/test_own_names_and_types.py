"""The user's types and names, and names in any script, through each language's compiler."""

import json

import pytest

from retinue.codegen.document.model.settings import Names, OwnType, OwnTypes
from tests.support.generated import api, check_python, generate, record, ref, run_python, write
from tests.support.kotlin import compile_kotlin, start_kotlin
from tests.support.node import check_types, run_typescript

TEXT = {"type": "string"}
TIME = {"type": "string", "format": "date-time"}
ID = {"type": "string", "format": "uuid", "pattern": "^0"}
WORDS = ["用户", "ユーザー", "Питомец", "قائمة الكتب", "किताब", "ผู้ใช้"]
ORDER = {
    "id": "00000000-0000-0000-0000-000000000001",
    "ts": "2026-01-02T03:04:05Z",
    "total": {"cents": 5},
    "rate": 1.5,
}


def post(identifier, tag, schema, **more):
    content = {"content": {"application/json": {"schema": schema}}}
    operation = {"operationId": identifier, "tags": [tag], "requestBody": content | {"required": True}}
    return {"post": operation | {"responses": {"200": content}} | more}


SHOP = api(
    {
        "Money": record(cents={"type": "integer"}) | {"required": ["cents"]},
        "Order": record(id=ID, ts=TIME, total=ref("Money"), rate={"type": "number", "format": "decimal"})
        | {"required": list(ORDER)},
        "Price": {"oneOf": [ref("Money"), ID, ref("किताब"), ref("किताबें")]},
        "किताबें": {"type": "array", "items": ref("किताब")},
        **{word: record(**{word: {"enum": WORDS}}) for word in WORDS},
    },
    {
        "/orders": post(
            "add", "orders", ref("Order"), parameters=[{"name": "since", "in": "query", "schema": TIME}]
        ),
        **{f"/{index}": post(f"{word} {word}", word, ref(word)) for index, word in enumerate(WORDS)},
        "/rates": post("rate", "orders", {"type": "array", "items": {"type": "number", "format": "decimal"}}),
        "/books": post("सूची", "किताब", ref("किताबें")),
    },
) | {"tags": [{"name": "किताब", "parent": "orders"}, {"name": "orders", "parent": "sales"}]}
TYPES = OwnTypes(
    formats={
        "date-time": OwnType(python="datetime.datetime", typescript="../money.js#Time"),
        "uuid": OwnType(python="uuid.UUID", kotlin="java.util.UUID"),
        "decimal": OwnType(python="decimal.Decimal"),
    },
    models={"Money": OwnType("money.Money", "../money.js#Money", "../money.js#MoneySchema", "own.Money")},
)
NAMES = Names(operations={"add": ".create", "用户 用户": ".create"}, fields={"Order.ts": "placed"})


def generated(folder, *generators):
    artifacts = generate(SHOP, generators, types=TYPES, names=NAMES)
    assert [issue for issue in artifacts.manifest.issues if issue.level != "info"] == []
    write(artifacts, folder / "shop")
    return artifacts.files


def test_python_sends_and_serves_the_users_types(tmp_path):
    files = generated(tmp_path, "python-client", "fastapi")
    assert {
        "models/किताब_.py",
        "models/питомец.py",
        "client/ผู้ใช้_api.py",
        "server/用户_service.py",
    } <= files.keys()
    (tmp_path / "money.py").write_text(
        "from dataclasses import dataclass\n\n\n@dataclass\nclass Money:\n    cents: int\n"
    )
    script = f"""
import asyncio, datetime, decimal, json, uuid, fastapi, httpx2, money
from shop import client, models, operations, server

class Orders:
    async def create(self, body, since, **_):
        assert since == body.placed and body.total == money.Money(5)
        return body

    async def rate(self, body, **_):
        return body

class Books:
    async def सूची(self, body, **_):
        return body

app = fastapi.FastAPI()
unused = dict.fromkeys(["用户", "ユーザー", "питомец", "قائمة_الكتب", "ผู้ใช้"], object())
app.include_router(server.create_router(orders=Orders(), किताब=Books(), **unused))
when = datetime.datetime(2026, 1, 2, 3, 4, 5, tzinfo=datetime.UTC)
order = models.Order(id=uuid.UUID(int=1), placed=when, total=money.Money(5), rate=decimal.Decimal("1.5"))

async def main():
    http = httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://shop")
    shop = client.AsyncClient("http://shop", http=http)
    assert await shop.orders.create(body=order, since=when) == order
    assert await shop.orders.rate(body=[order.rate]) == [order.rate]
    books = [models.किताब(किताब_="用户")]
    assert await shop.sales.orders.किताब.सूची(body=books) == books
    changes = [{{}}, {{"ts": 5}}, {{"ts": "soon"}}, {{"id": str(uuid.UUID(int=2**127))}}, {{"rate": "1"}}]
    for change in changes:
        answer = await http.post("/orders?since=2026-01-02T03:04:05Z", json={ORDER} | change)
        print(answer.status_code if change else answer.json() == {ORDER})

asyncio.run(main())
app.openapi()
assert all(isinstance(getattr(models, name), type) for name in ["用户", "ユーザー", "ผู้ใช้", "किताब"])
"""
    assert run_python(tmp_path, script).split() == ["True", "422", "422", "422", "422"]
    check_python(tmp_path, "shop")


def test_a_decimal_that_is_a_graphql_variable_is_sent_as_its_scalar_says(tmp_path):
    types = OwnTypes(models={"Amount": OwnType(python="decimal.Decimal")})
    sdl = "scalar Amount type Query { convert(amount: Amount!): Boolean }"
    enrichments = {"graphql": {"Amount": {"type": "number"}}}
    write(generate(sdl, ["python-client"], types=types, enrichments=enrichments), tmp_path / "bank")
    script = """
import decimal, httpx2
from bank.client import Client

def answer(request):
    print(request.content.decode().partition('"variables":')[2])
    return httpx2.Response(200, json={"data": {"convert": True}})

bank = Client("http://bank", http=httpx2.Client(transport=httpx2.MockTransport(answer)))
bank.query.convert(amount=decimal.Decimal("1.5"))
"""
    assert run_python(tmp_path, script).strip() == '{"amount":1.5}}'


def test_typescript_uses_the_users_types_and_schemas(tmp_path):
    files = generated(tmp_path, "zod", "fetch", "hono", "tanstack-query", "msw", "react-form")
    assert b"  create: (" in files["hono/operations/orders.ts"]
    assert b"function ordersCreate(" in files["fetch/operations/orders.ts"]
    assert "types/models/किताब.ts" in files
    (tmp_path / "money.ts").write_text("""
import * as z from "zod";
export type Time = `${number}-${string}`;
export const MoneySchema = z.object({ cents: z.number().positive() });
export type Money = z.infer<typeof MoneySchema>;
""")
    (tmp_path / "use.ts").write_text("""
import type { Order } from "./shop/types/index.js";
// @ts-expect-error
export const time: Order["ts"] = "soon";
""")
    check_types(tmp_path)
    changes = [{}, {"total": {"cents": -1}}, {"total": {"cents": 0.5}}, {"ts": 5}]
    script = f"""
import {{ OrderSchema, ผู้ใช้Schema }} from "./shop/zod/index.js";
const orders = {json.dumps([ORDER | change for change in changes])};
orders.push({{ ...orders[0], ts: undefined }});
console.log(...orders.map((one) => OrderSchema.safeParse(one).success), ผู้ใช้Schema.safeParse({{}}).success);
"""
    assert run_typescript(tmp_path, script) == "true false false false false true\n"


KOTLIN = """
package own

import api.models.*
import com.fasterxml.jackson.annotation.JsonCreator
import com.fasterxml.jackson.annotation.JsonProperty
import com.fasterxml.jackson.databind.ObjectMapper

data class Money @JsonCreator constructor(@param:JsonProperty("cents") val cents: Int)

fun main(arguments: Array<String>) {
    val mapper = ObjectMapper()
    val order = mapper.readValue(arguments[0], Order::class.java)
    check(order.id == java.util.UUID(0, 1) && order.total == Money(5) && order.placed.endsWith("Z"))
    check(runCatching { mapper.readValue(arguments[0].replace("0001", "x"), Order::class.java) }.isFailure)
    val book = mapper.readValue("{\\"किताब\\": \\"ผู้ใช้\\"}", `किताब`::class.java)
    println(mapper.writeValueAsString(listOf(order, book, book.`किताब`)))
}
"""


def test_kotlin_reads_and_writes_the_users_classes(tmp_path):
    assert "kotlin/models/किताब.kt" in generated(tmp_path, "kotlin-spring")
    (tmp_path / "shop/Main.kt").write_text(KOTLIN)
    compile_kotlin(tmp_path / "shop", tmp_path / "classes")
    printed, _ = start_kotlin(tmp_path / "classes", "own.MainKt", json.dumps(ORDER)).communicate()
    assert json.loads(printed) == [ORDER, {"किताब": "ผู้ใช้"}, "ผู้ใช้"]


@pytest.mark.parametrize(
    ("types", "words"),
    [
        ({"formats": {"uid": OwnType()}}, "`types.formats.uid` is the format of no string"),
        ({"models": {"Cat": OwnType()}}, "`types.models.Cat` names no model"),
        ({"models": {"Pet": OwnType()}}, "replaces a model that this one extends"),
        ({"models": {"Dog": OwnType(python="os; x.y")}}, "`types.models.Dog.python` must be like"),
        ({"models": {"Dog": OwnType(zod='a";#b')}}, "`types.models.Dog.zod` must be like"),
    ],
)
def test_a_type_that_cannot_be_used_stops_the_generation(types, words):
    document = api({"Pet": record(id=ID), "Dog": {"allOf": [ref("Pet"), record(bark=TEXT)]}})
    manifest = generate(document, types=OwnTypes(**types)).manifest
    assert manifest.aborted
    assert words in manifest.issues[0].message
