"""Constructs, changes and dumps models."""

import copy
import json
import pickle
import warnings
from datetime import UTC, date, datetime
from decimal import Decimal
from types import SimpleNamespace
from typing import Any
from uuid import UUID

from gen.models import Ball, Closed, Either, Labels, Owner, Pet, Rope
from pydantic import BaseModel, TypeAdapter, ValidationError, field_serializer

warnings.simplefilter("error")
WIRE = {"petName": "Rex", "object": "pet"}


class Home(BaseModel):
    pet: Pet
    anything: Any = None


def refused(attempt, error=ValidationError):
    try:
        attempt()
    except error:
        return True
    return False


def dumped(pet):
    """What every way of dumping gives."""
    home = Home(pet=pet, anything=pet)
    dumps = [
        pet.model_dump(mode="json"),
        pet.model_dump(mode="json", exclude_unset=True),
        json.loads(pet.model_dump_json()),
        json.loads(TypeAdapter(list[Pet | Owner]).dump_json([pet]))[0],
        *home.model_dump(mode="json").values(),
        copy.deepcopy(pet).model_dump(mode="json"),
        pickle.loads(pickle.dumps(pet)).model_dump(mode="json"),
    ]
    assert all(one == dumps[0] for one in dumps), dumps
    return dumps[0]


# Absent fields
pet = Pet(pet_name="Rex")
assert (pet.is_good, pet.tag, pet.legs, pet.tags, pet.toy) == (None, None, 4, [], None)
assert (pet.keeper, pet.born) == (Owner(nick_name="Kim"), date(2020, 2, 29))
assert (pet.size, pet.chipped) == (None, None), "a default that does not fit is not used"
assert pet.model_fields_set == {"pet_name", "object"}
assert dumped(pet) == WIRE
assert dumped(Pet(pet_name="Rex", legs=4)) == WIRE | {"legs": 4}

# Null
pet = Pet(pet_name="Rex", tag=None, is_good=None, legs=None, owner={"nick_name": None})
assert dumped(pet) == WIRE | {"tag": None, "owner": {}}
assert (pet.legs, pet.model_fields_set) == (4, {"pet_name", "object", "tag", "owner"})
assert refused(lambda: Pet.model_validate_json(json.dumps(WIRE | {"isGood": None})))
assert refused(lambda: Pet.model_validate(WIRE | {"isGood": None}))
assert Pet.model_json_schema()["properties"]["isGood"].keys() == {"title", "type"}
assert Pet.model_json_schema(mode="serialization")["properties"]["seen"]["format"] == "date-time"

# Changes
pet = Pet(pet_name="Rex", is_good=True, legs=3)
pet.tags.append("new")
pet.keeper.age = 30
pet.tag = pet.is_good = pet.legs = None
assert dumped(pet) == WIRE | {"tags": ["new"], "keeper": {"nickName": "Kim", "age": 30}, "tag": None}
del pet.tag, pet.tags, pet.keeper
assert (dumped(pet), pet.legs, Pet(pet_name="Tom").tags) == (WIRE, 4, [])
assert dumped(pet.model_copy(update={"is_good": None, "legs": 2})) == WIRE | {"legs": 2}

# Constants and keywords
assert Ball(size=1).model_dump() == {"kind": "ball", "size": 1}
assert refused(lambda: Ball.model_validate({"size": 1}))
assert refused(lambda: Pet(pet_name="Rex", is_god=True))
assert refused(lambda: setattr(pet, "is_god", True), ValueError)
assert Labels(name="a", more=1).model_dump() == {"name": "a", "more": 1}

# Formats
spelt = {
    "seen": "2024-05-06T07:08:09.123456789+02:00",
    "born": "2021-03-04",
    "id": "0a1b2c3d-0000-4000-8000-000000000000",
    "shouted": "0A1B2C3D-0000-4000-8000-000000000000",
    "price": "0.000000010",
    "weight": 0.1,
}
pet = Pet.model_validate_json(json.dumps(WIRE | spelt))
assert pet.seen == datetime(2024, 5, 6, 5, 8, 9, 123456, UTC)
assert (pet.id, pet.price, pet.weight) == (UUID(spelt["id"]), Decimal("1e-8"), Decimal("0.1"))
assert dumped(pet) == WIRE | spelt
assert dumped(Pet(pet_name="Rex", seen=datetime(2024, 1, 2, tzinfo=UTC)))["seen"] == "2024-01-02T00:00:00Z"
for wrong in [
    *({"seen": one} for one in (1700000000, "1700000000", "2024-01-02", "2024-13-01T00:00:00Z")),
    *({"price": one} for one in (1.5, "NaN", "1_0", "1e99999999999999999999")),
    *({"weight": one} for one in ("1", True, -1, Decimal(-1))),
    {"born": "2024-01-02T00:00:00"},
    {"id": "0a1b2c3d000040008000000000000000"},
]:
    assert refused(lambda: Pet.model_validate(WIRE | wrong)), wrong  # noqa: B023

third = Pet(pet_name="Rex", weight=Decimal(1) / 3)
assert third.model_dump()["weight"] == Decimal(1) / 3
assert refused(third.model_dump_json, ValueError), "pydantic cannot write all its digits"

# Names
pet = Pet(
    pet_name="Rex", tag=None, owner=Owner(nick_name="Al"), toy=Rope(knot_count=2), weight=Decimal("2.5")
)
by_name = pet.model_dump(by_alias=False)
assert by_name["owner"] == {"nick_name": "Al"}
for again in (Pet.model_validate(pet.model_dump()), Pet.model_validate(by_name), Pet(**by_name)):
    assert (again, again.model_fields_set) == (pet, pet.model_fields_set)
assert Home.model_validate(Home(pet=pet).model_dump()).pet == pet
assert refused(lambda: Pet.model_validate_json('{"pet_name": "Rex", "object": "pet"}'))
assert refused(lambda: TypeAdapter(Closed).validate_python({"pet_name": "Rex"}))
pet = TypeAdapter(Pet).validate_python(WIRE | {"is_good": "unknown"})
assert (pet.is_good, dumped(pet)) == (None, WIRE | {"is_good": "unknown"})

# Objects with attributes
row = SimpleNamespace(pet_name="Rex", is_good=None, tag=None, owner=SimpleNamespace(nick_name="Al"), secret=1)
pet = Pet.model_validate(row, from_attributes=True)
assert dumped(pet) == WIRE | {"tag": None, "owner": {"nickName": "Al"}}
assert refused(lambda: Pet.model_validate(row))
assert refused(lambda: Pet(pet_name="Rex", owner=Ball(size=1)))
either = TypeAdapter(Either).validate_python(SimpleNamespace(c_d="x"), from_attributes=True)
assert either.model_dump() == {"cD": "x"}


# A subclass is an ordinary pydantic model.
class Stored(Pet):
    row: int = 7

    @field_serializer("pet_name")
    def shout(self, name):
        return name.upper()


assert Stored(pet_name="Rex").model_dump() == WIRE | {"petName": "REX", "row": 7}
assert Home(pet=Stored(pet_name="Rex")).model_dump()["pet"] == WIRE
assert Stored(pet_name="Rex", legs=2).model_dump(exclude={"legs", "row", "pet_name"}) == {"object": "pet"}
