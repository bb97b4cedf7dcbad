"""Makes the calls on standard input with the Python client in `gen`, and prints each status and body."""

import json
import sys

from gen.client import ApiError, Client, with_response
from gen.files import FilePart
from pydantic_core import to_jsonable_python

from retinue.codegen.authoring import snake


def letters(name):
    return "".join(filter(str.isalnum, name)).lower()


def outcome(call, address, scheme):
    given = call["input"]
    arguments = {"body": given.pop("body")} if "body" in given else {}
    arguments |= {snake(name): value for part in given.values() for name, value in part.items()}
    with Client(address, credentials={snake(scheme): call["token"]} if call["token"] else {}) as client:
        group = getattr(client, call["group"])
        (name,) = (name for name in dir(group) if letters(name) == letters(call["id"]))
        try:
            result = with_response(getattr(group, name))(**arguments)
        except ApiError as error:
            return error.status, error.body
        return result.status, result.data


def revive(value):
    return FilePart(bytes(value["bytes"]), "label.bin") if "bytes" in value else value


if __name__ == "__main__":
    job = json.load(sys.stdin, object_hook=revive)
    outcomes = [outcome(call, job["address"], job["scheme"]) for call in job["calls"]]
    print(json.dumps(to_jsonable_python(outcomes, by_alias=True)))
