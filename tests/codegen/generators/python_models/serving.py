"""Answers through the generated server, and through a route of the user's own."""

import asyncio
import warnings
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from types import SimpleNamespace
from uuid import UUID

import httpx2
from gen.client import AsyncClient
from gen.models import Closed, Dog, Owner, Pet
from gen.server import create_app
from pydantic import BaseModel

warnings.simplefilter("error")
WIRE = {"petName": "Rex", "object": "pet"}
SECRET = {"hashed_password": "x"}


class StoredPet(Pet):
    hashed_password: str = "x"


class StoredClosed(Closed):
    hashed_password: str = "x"


class StoredOwner(Owner):
    hashed_password: str = "x"


class Unrelated(BaseModel):
    pet_name: str = "Rex"
    is_good: bool | None = None
    hashed_password: str = "x"


@dataclass
class Row:
    nick_name: str = "Al"
    age: int | None = None
    hashed_password: str = "x"


AL, ROPE = {"nickName": "Al"}, {"kind": "rope"}
CASES = [
    ("pet", StoredPet(pet_name="Rex", owner=StoredOwner(nick_name="Al")), WIRE | {"owner": AL}),
    ("pet", WIRE | SECRET | {"toy": ROPE | SECRET, "owner": Row()}, WIRE | {"toy": ROPE, "owner": AL}),
    ("pet", SimpleNamespace(pet_name="Rex", toy=SimpleNamespace(**ROPE | SECRET)), WIRE | {"toy": ROPE}),
    ("pet", Unrelated(), WIRE),
    ("pet", WIRE | {"is_good": True, "owner": {"nick_name": "Al"}}, WIRE | {"isGood": True, "owner": AL}),
    ("pet", Pet.model_validate_json('{"petName": "Rex", "object": "pet", "is_good": true}'), WIRE),
    ("pet", Pet(pet_name="Rex", weight=Decimal("1.5"), tag=None), WIRE | {"weight": 1.5, "tag": None}),
    ("closed", StoredClosed(pet_name="Rex"), {"petName": "Rex"}),
    ("labels", {"name": "a", "more": {"deep": 1}}, {"name": "a", "more": {"deep": 1}}),
    ("owners", {"first": AL | SECRET, "second": Row()}, {"first": AL, "second": AL}),
    ("headers", {"name": "a", "x-b": "c"} | SECRET, {"name": "a", "x-b": "c"}),
    ("either", {"cD": "x"} | SECRET, {"cD": "x"}),
    ("either", SimpleNamespace(c_d="x", **SECRET), {"cD": "x"}),
    ("both", {"a": "1", "b": "2"} | SECRET, {"a": "1", "b": "2"}),
    ("both", {"a": "1", "b": 2}, {"a": "1"}),
    ("animal", Dog(type="Dog", bark="woof", pin="1"), {"type": "Dog", "bark": "woof"}),
    ("animal", {"type": "Cat", "bark": "woof"}, {"type": "Cat"}),
    ("tree", {"next": {"leaf": 1} | SECRET}, {"next": {"leaf": 1}}),
]


class Service:
    answer = None

    def __getattr__(self, name):
        async def method():
            return self.answer

        return method

    async def echo(self, *, id, since, price, weight, body, content_type):
        return [body, Pet(pet_name="Rex", id=id, seen=since, price=price, weight=weight)]


service = Service()
app = create_app(all=service)


@app.post("/own", response_model=list[Pet])
def own(pet: Pet):
    return [pet, StoredPet(pet_name="Rex"), SimpleNamespace(pet_name="Rex", is_good=None)]


async def main():
    http = httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://pets.test")
    for path, service.answer, sent in CASES:
        assert (await http.get(f"/{path}")).json() == sent, service.answer

    assert (await http.post("/own", json=WIRE)).json() == [WIRE] * 3
    for wrong in (WIRE | {"isGood": None}, {"pet_name": "Rex", "object": "pet"}):
        assert (await http.post("/own", json=wrong)).status_code == 422
    assert "petName" in str((await http.get("/openapi.json")).json()["components"])

    id = UUID(int=5)
    arrived = WIRE | SECRET | {"owner": AL | SECRET}
    assert (await http.post(f"/pets/{id}", json=arrived)).json()[0] == WIRE | {"owner": AL}
    assert (await http.post("/pets/5", json=WIRE)).status_code == 422

    spelt = {"id": str(id), "seen": "2024-05-06T07:08:09.000000001-03:30", "price": "0.000000010"}
    pet = Pet.model_validate(WIRE | spelt | {"born": date(2021, 3, 4), "weight": Decimal("0.25")})
    for content_type in ("application/json", "application/x-www-form-urlencoded"):
        echo = AsyncClient(http=http).all.echo
        found = await echo(id, pet, since=pet.seen, price=pet.price, content_type=content_type)
        assert [one.model_dump(mode="json") for one in found] == [pet.model_dump(mode="json"), WIRE | spelt]

    # A decimal keeps its digits in each place, both ways.
    for weight in map(Decimal, ("12345678901234567.89", "0.10000000000000000001")):
        for strict in (False, True):
            api = AsyncClient(http=http, strict=strict).all
            for body in (Pet(pet_name="Rex", weight=weight), WIRE | {"weight": weight}):
                for content_type in ("application/json", "application/x-www-form-urlencoded"):
                    found = await api.echo(id, body, weight=weight, content_type=content_type)
                    assert [one.weight for one in found] == [weight, weight]
            assert (await api.echo(id, found[0]))[0].weight == weight
        service.answer = WIRE | {"weight": weight, "debts": [weight, None], "speed": weight}
        pet = await AsyncClient(http=http).all.get_pet()
        assert (pet.debts, pet.speed) == ([weight, None], float(weight))
        assert f'"weight":{weight}' in (await http.get("/pet")).text

    # What a newer server sent can go back beside a decimal.
    bodies = []
    record = httpx2.MockTransport(lambda request: bodies.append(request.content) or httpx2.Response(200))
    newer = WIRE | {"size": "tiny", "price": Decimal("1.50"), "debts": (Decimal("2.50"),)}
    await AsyncClient("http://pets.test", http=httpx2.AsyncClient(transport=record)).all.echo(id, newer)
    assert bodies == [b'{"petName":"Rex","object":"pet","size":"tiny","price":"1.50","debts":[2.50]}']


asyncio.run(main())
