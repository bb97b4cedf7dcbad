"""Each program says in a comment which changes its line uses. Every other line must go unreported."""

import json
import re

from retinue.core.permissions.policy import DEFAULT_POLICY
from retinue.services.sync.generated.refresh import accept_baselines, refresh
from retinue.services.sync.uses.values import VARIABLE_VALUES
from tests.support.generated import api, ref

TEXT, INTEGER = {"type": "string"}, {"type": "integer"}
SUBJECTS = {
    "name": "Pet.name",
    "city": "Owner.homeCity",
    "sold": "Status",
    "limit": "listPets query parameter limit",
    "age": "NewPet.age",
    "delete": "deletePet",
}


def version(name, is_new):
    def body(schema):
        return {"description": "", "content": {"application/json": {"schema": schema}}}

    def operation(called, answer, **more):
        return {"operationId": called, "tags": ["pets"], "responses": {"200": body(answer)}, **more}

    pet = {"id": INTEGER, name: TEXT, "owner": ref("Owner"), "status": ref("Status")}
    schemas = {
        "Pet": {"type": "object", "required": list(pet), "properties": pet},
        "Owner": {"type": "object", "properties": {"name": TEXT, "homeCity": INTEGER if is_new else TEXT}},
        "Status": {"type": "string", "enum": ["free", "held"] + ["sold"] * (not is_new)},
        "NewPet": {
            "type": "object",
            "required": ["age"] * is_new,
            "properties": {"tag": TEXT, "age": INTEGER},
        },
    }
    limit = [{"name": "limit", "in": "query", "schema": INTEGER}] * (not is_new)
    status = {"name": "status", "in": "query", "schema": ref("Status")}
    paths = {
        "/pets": {
            "get": operation("listPets", {"type": "array", "items": ref("Pet")}, parameters=[*limit, status]),
            "post": operation("addPet", ref("Pet"), requestBody=body(ref("NewPet")) | {"required": True}),
        },
        "/pets/{id}": {
            "parameters": [{"name": "id", "in": "path", "required": True, "schema": INTEGER}],
            "get": operation("getPet", ref("Pet")),
            **({} if is_new else {"delete": operation("deletePet", TEXT)}),
        },
    }
    return json.dumps(api(schemas, paths))


SCHEMAS = version("name", False), version("title", True)


def check(project, generators, files, output="gen", source="api.json", schemas=SCHEMAS, more=""):
    settings = f'[apis.pets]\nsource = "{source}"\ngenerators = {generators}\noutput = "{output}"\n'
    project.write("retinue.toml", settings + more)
    for path, text in files.items():
        project.write(path, text)
    for schema in schemas:
        accept_baselines(project.root, project.environ)
        project.write(source, schema)
        (report,) = refresh(project.root, project.environ, DEFAULT_POLICY)
    expected = {
        (path, number, line.strip(), SUBJECTS.get(word, word))
        for path, text in files.items()
        for number, line in enumerate(text.split("\n"), 1)
        for marks in re.findall(r"(?:#|//) uses (.*)", line)
        for word in marks.split(", ")
    }
    found = {(one.path, one.line, one.text, one.change.partition(":")[0]) for one in report.uses}
    assert (report.error, report.notes) == (None, ())
    assert {"missed": sorted(expected - found), "wrong": sorted(found - expected)} == {
        "missed": [],
        "wrong": [],
    }


PYTHON = '''
import asyncio
from dataclasses import dataclass
from pathlib import Path

import gen.models as models
from gen.client import AsyncClient, Client, with_response
from gen.models import NewPet, Owner, Pet

from .labels import first, shout


@dataclass
class Person:
    name: str
    home_city: str


def look_alikes(person: Person, owner: Owner, path: Path, pet: Pet, unknown):
    """pet.name"""
    print(person.name, person.home_city, owner.name, path.name, unknown.name, pet.owner.name)
    print(Person(name="pet.name", home_city="sold").name, {"name": pet.id}, person.name == "sold")
    print(Path(str(pet.id)).name, open(pet.id).name)
    chosen = pet
    chosen = person
    return chosen.name


def typed(pet: Pet, pets: "list[models.Pet]", by_id: dict[int, Pet]):
    print(f"{pet.name}")  # uses name
    print(pet.owner.home_city)  # uses city
    print([one.name for one in pets])  # uses name
    print(sorted(pets, key=lambda one: one.name))  # uses name
    for key, each in by_id.items():
        print(each.name)  # uses name
    print(getattr(pet, "name"))  # uses name
    print(pet.model_dump()["name"])  # uses name
    print(pet.model_copy(update={"name": "Rex"}))  # uses name
    print(first(pets).name, shout(pet))  # uses name
    print(pet.status == "free")
    match pet:
        case Pet(name="Rex"):  # uses name
            return pet.status == "sold"  # uses sold


def calls(client: Client):
    client.pets.list_pets()
    client.pets.list_pets(
        limit=3,  # uses limit
        status="sold",  # uses sold
    )
    client.pets.add_pet(NewPet(tag="a", age=3))
    client.pets.add_pet(NewPet(tag="a"))  # uses age
    client.pets.delete_pet(1)  # uses delete
    print(with_response(client.pets.get_pet)(1).data.name)  # uses name
    for one in client.pets.list_pets_all(limit=3):  # uses limit
        print(one.name)  # uses name
    return Pet(
        id=1,
        name="Rex",  # uses name
        owner=Owner(name="Ada"),
    )


class Kennel:
    def __init__(self):
        self.client = AsyncClient()
        self.name = "Kennel"

    async def names(self):
        one, other = await asyncio.gather(self.client.pets.get_pet(1), self.client.pets.get_pet(2))
        print(self.name)
        return other.name  # uses name
'''
LABELS = """
def first(pets):
    return pets[0]


def shout(animal):
    return animal.name.upper()  # uses name


def whisper(animal):
    return animal.name.lower()
"""
FIXTURES = """
import pytest
from gen.client import Client


@pytest.fixture
def pet():
    with Client() as client:
        yield client.pets.get_pet(1)
"""
PYTHON_SERVER = """
from gen.server import PetsService


class Pets(PetsService):
    async def delete_pet(self, *, id):  # uses delete
        return ""

    async def list_pets(self, *, limit=None, status=None):  # uses limit
        return []


class Shelter:
    def delete_pet(self, limit):
        return self.name
"""


def test_python(project):
    files = {
        "app/__init__.py": "",
        "app/main.py": PYTHON,
        "app/labels.py": LABELS,
        "app/serving.py": PYTHON_SERVER,
        "tests/conftest.py": FIXTURES,
        "tests/test_pet.py": "def test_pet(pet, tmp_path):\n    tmp_path.name\n    pet.name  # uses name\n",
        "own.py": "class Pet:\n    name = ''\n\n\ndef greet(pet: Pet):\n    return pet.name\n",
        ".gitignore": "build/\n",
        "build/copy.py": "from gen.models import Pet\n\nPet().name\n",
    }
    check(project, ["python-client", "fastapi"], files)


TYPESCRIPT = """
import { addPet, getPet, listPets } from "./gen/fetch/index.js";
import { deletePet } from "./gen/fetch/index.js"; // uses delete
import * as api from "@/gen/fetch";
import type { NewPet, Owner, Pet } from "./gen/types/index.js";
import { PetSchema } from "./gen/zod/index.js";
import { shout } from "./labels";

interface Person { name: string; homeCity: string }

export function lookAlikes(person: Person, owner: Owner, file: File, pet: Pet, unknown: any) {
  // pet.name
  console.log(person.name, person.homeCity, owner.name, file.name, unknown.name, pet.owner.name);
  console.log({ name: pet.id }, "pet.name", person.name === "sold");
  return [person].map((pet) => pet.name);
}

export function typed(pet: Pet, pets: readonly Pet[], maybe?: Partial<Pet>) {
  console.log(`${pet.name}`); // uses name
  console.log(maybe?.owner?.homeCity); // uses city
  const { name: called, id } = pet; // uses name
  console.log(called, id, shout(pet));
  pets.filter((one) => one.id).map(({ name }) => name); // uses name
  for (const one of pets) console.log(one["name"]); // uses name
  switch (pet.status) {
    case "free":
    case "sold": // uses sold
  }
}

type Short = Pick<Pet, "id" | "name">; // uses name
const young: NewPet = { tag: "a" }; // uses age
const parsed = PetSchema.parse(JSON.parse("{}")).name; // uses name

interface Props { draft: { pet: NewPet }; onPick(pet: Pet): void; user: Person }
const props: Props = {
  draft: { pet: { tag: "a" } }, // uses age
  onPick: (picked) => picked.name, // uses name
  user: { name: "Ada", homeCity: "sold" },
};

export async function calls() {
  await listPets();
  await listPets({ query: { limit: 3 } }); // uses limit
  await addPet({ body: { tag: "a", age: 3 } });
  await addPet({ body: { tag: "a" } }); // uses age
  await deletePet({ path: { id: 1 } }); // uses delete
  getPet({ path: { id: 1 } }).then((pet) => pet.name); // uses name
  const found = await getPet({ path: { id: 1 } }).settled();
  if (found.ok) console.log(found.data.name); // uses name
  else console.log(found.error.name);
  const client = api.createClient({});
  await client.pets.deletePet({ path: { id: 1 } }); // uses delete
  console.log((await client.pets.getPet({ path: { id: 1 } })).name); // uses name
  for await (const one of client.pets.listPetsAll({ query: { limit: 3 } })) { // uses limit
    console.log(one.name); // uses name
  }
  return (await api.getPet({ path: { id: 1 } })).name; // uses name
}
"""
REACT = """
import { useState } from "react";
import { useAddPet, useListPets } from "./gen/hooks/index.js";
import { mockGetPet, samplePet } from "./gen/msw/index.js";
import type { Pet } from "./gen/types/index.js";

mockGetPet({ data: { ...samplePet(), name: "Rex" } }); // uses name
mockGetPet(async () => ({ data: { ...samplePet(), name: "Rex" } })); // uses name

function Card({ pet, user }) {
  const text = pet.name; // uses name
  return <input name="pet" title={user.name} value={text} />;
}

export function List({ user }) {
  const { data, error } = useListPets();
  const [chosen] = useState<Pet>();
  const add = useAddPet();
  add.mutate({ body: { tag: "a" } }); // uses age
  console.log(error?.name);
  console.log(chosen?.name); // uses name
  return data?.map((one) => <Card pet={one} user={user} />);
}
"""
HONO = """
import type { PetsService } from "./gen/hono/index.js";

export const pets: PetsService = {
  async listPets({ query }) {
    console.log(query.limit); // uses limit
    return { status: 200, body: [{ id: 1, name: "Rex" }] }; // uses name
  },
  deletePet: async () => ({ status: 200, body: "" }), // uses delete
};
"""


def test_typescript(project):
    files = {
        "src/main.ts": TYPESCRIPT,
        "src/labels.js": "export const shout = (pet) => pet.name; // uses name\n(pet) => pet.name;\n",
        "src/list.tsx": REACT,
        "src/serving.ts": HONO,
    }
    check(project, ["typescript", "zod", "tanstack-query", "msw", "hono"], files, "src/gen")


def test_a_function_that_is_given_many_things_hides_no_use(project):
    many = range(3 * VARIABLE_VALUES)
    program = [
        'import type { NewPet, Pet } from "./gen/types/index.js";',
        "function save(pet: NewPet) {}",
        "const show = (anything) => anything.name; // uses name",
        *(f'save({{ tag: "{n}" }}); // uses age' for n in many),
        *(f"show({{ number: {n} }});" for n in many),
        "const last = (pet: Pet) => show(pet);",
    ]
    check(project, ["typescript"], {"main.ts": "\n".join(program)})


KOTLIN = """
package app

import api.models.NewPet
import api.models.Owner
import api.models.Pet
import api.models.Status
import api.server.*
import java.io.File

data class Person(val name: String, val homeCity: String)

fun lookAlikes(person: Person, owner: Owner, file: File, pet: Pet) {
    // pet.name
    println(person.name + person.homeCity + owner.name + file.name + pet.owner.name)
    println(pet.status.name + "pet.name")
    listOf(person).map { it.name }
    println(Person(name = "Ada", homeCity = "sold"))
}

fun typed(pet: Pet, pets: List<Pet>, maybe: Pet?) {
    println("${pet.name}") // uses name
    println(maybe?.owner?.homeCity) // uses city
    pets.filter { it.id > 0 }.map { it.name } // uses name
    pets.map(Pet::name) // uses name
    for (one in pets) println(one.name) // uses name
    with(pet) { println(name) } // uses name
    println(pet.copy(name = "Rex")) // uses name
    println(favourite().name) // uses name
    when (pet.status) {
        Status.FREE -> println(NewPet(tag = "a", age = 3))
        Status.SOLD -> println(1) // uses sold
        else -> println(NewPet(tag = "a")) // uses age
    }
}

fun Pet.label(): String = name // uses name

class Pets(private val all: List<Pet>) : PetsService {
    override fun listPets(query: ListPetsQuery, call: Call): ListPetsReply {
        println(query.limit) // uses limit
        println(all.first().name) // uses name
        return ListPetsReply.Ok(all)
    }

    override fun deletePet(path: DeletePetPath, call: Call) = TODO() // uses delete
}
"""


def test_kotlin(project):
    files = {
        "src/Main.kt": KOTLIN,
        "src/Favourite.kt": "package app\n\nfun favourite(): api.models.Pet = TODO()\n",
        "src/Own.kt": "package own\n\nclass Pet(val name: String)\n\nfun greet(pet: Pet) = pet.name\n",
    }
    check(project, ["kotlin", "kotlin-spring"], files)


def test_graphql(project):
    old = "type Query { pet(id: ID!, tag: String): Pet } type Pet { name: String!, toy: Toy } "
    toy = "type Toy { name: String! }"
    new = old.replace("name", "fullName").replace("tag: String", "tag: String!")
    python = """
from gen.client import Client

pet = Client().query.pet(id="1", tag="a")
print(pet.name)  # uses name
print(pet.toy.name)
Client().query.pet(id="1")  # uses pet argument tag
"""
    typescript = """
import { pet } from "./gen/fetch/index.js";

const found = await pet({ id: "1", tag: "a" });
console.log(found?.name); // uses name
console.log(found?.toy?.name);
await pet({ id: "1" }); // uses pet argument tag
"""
    files = {"app.py": python, "app.ts": typescript}
    check(project, ["python-client", "fetch"], files, source="api.graphql", schemas=(old + toy, new + toy))


def test_uses_are_found_through_the_names_of_the_packages(project):
    python = """
from acme_pets.client import Client
print(Client().pets.get_pet(1).name)  # uses name
"""
    typescript = """
import { getPet } from "@acme/pets";
import type { Owner } from "@acme/pets/types";
export const name = async () => (await getPet({ path: { id: 1 } })).name; // uses name
export const city = (owner: Owner) => owner.homeCity; // uses city
"""
    files = {"app/main.py": python, "web/main.ts": typescript}
    check(
        project,
        ["python-client", "fetch"],
        files,
        more='package = { name = "@acme/pets", version = "1.0.0" }',
    )
