"""Reads what a server that has moved on sends."""

import copy
import json
import pickle
import warnings
from datetime import date, datetime
from typing import Any

from gen._http.bodies import plain
from gen._http.reading import reader
from gen.models import Ball, Closed, Owner, Pet, Toy, Tree
from pydantic import TypeAdapter, ValidationError

warnings.simplefilter("error")
WIRE = {"petName": "Rex", "object": "pet", "seen": "2024-05-06T07:08:09Z", "weight": 0.5}


def read(annotation, data):
    """Read data, and check that nothing is lost whatever is done with the result."""
    value = reader(annotation, strict=False)(data)
    assert json.loads(TypeAdapter(Any).dump_json(value, by_alias=True)) == data
    for same in (value, copy.copy(value), copy.deepcopy(value), pickle.loads(pickle.dumps(value))):
        assert (same, plain(same), repr(same)) == (value, data, repr(value))
    return value


pet = read(Pet, WIRE)
assert (pet.legs, pet.born, pet.keeper.nick_name) == (4, date(2020, 2, 29), "Kim")
assert pet == reader(Pet, strict=True)(WIRE)
pet.tags.append("new")
assert (plain(pet), read(Pet, WIRE).tags) == (WIRE | {"tags": ["new"]}, [])

for change in [
    {"size": "giant"},
    {"object": "animal"},
    {"legs": -1},
    {"legs": "four"},
    {"petName": None},
    {"isGood": None},
    {"tags": ["a", 1, None]},
    {"owner": "Al"},
    {"owner": {"nickName": 3}},
    {"born": "long ago"},
    {"toy": {"kind": "kite", "tailLength": 2}},
    {"toy": {"kind": "ball"}},
    {"toy": []},
]:
    pet = read(Pet, WIRE | change)
    assert type(pet.seen) is datetime
    assert json.loads(TypeAdapter(list[Pet | Owner]).dump_json([pet])) == [WIRE | change]
    assert pet.model_dump(include={"pet_name"}, by_alias=False) == {"pet_name": pet.pet_name}
    try:
        reader(Pet, strict=True)(WIRE | change)
    except ValidationError:
        continue
    raise AssertionError(change)

pet = read(Pet, {"owner": {"nickName": "Al"}, "toy": {"kind": "ball", "size": 1.5}})
assert (pet.pet_name, pet.owner, type(pet.toy), pet.toy.size) == (None, Owner(nick_name="Al"), Ball, 1.5)
assert read(Closed, {"petName": "Rex", "added": 1}).added == 1

kite = read(Toy, {"kind": "kite", "tailLength": 2})
assert (kite, kite.kind, kite.tail_length) == ({"kind": "kite", "tailLength": 2}, "kite", 2)

# Each level has three members to try, so that trying them again at each would never end.
for leaf in (True, 1.5):
    data = {"leaf": leaf}
    for _ in range(60):
        data = {"next": data, "leaf": 1}
    tree = reader(Tree, strict=False)(data)
    for _ in range(60):
        assert type(tree).__name__ == type(reader(Tree, strict=True)({"leaf": 1})).__name__
        tree = tree.next
    assert tree.leaf == leaf
