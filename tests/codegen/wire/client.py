"""Makes the calls on standard input with the generated Python client, and prints each status or result."""

import importlib
import json
import sys

from pydantic_core import to_jsonable_python

from retinue.codegen.authoring import snake


def revived(package, value, *, whole=False):
    if isinstance(value, dict) and value.keys() == {"bytes"}:
        content = bytes(value["bytes"])
        return content if whole else importlib.import_module(f"{package}.files").FilePart(content)
    if isinstance(value, dict):
        return {name: revived(package, part) for name, part in value.items()}
    return [revived(package, part) for part in value] if isinstance(value, list) else value


def status(call):
    module, given = importlib.import_module(f"{call['package']}.client"), dict(call["input"])
    arguments = {"body": revived(call["package"], given.pop("body"), whole=True)} if "body" in given else {}
    arguments |= {snake(name): value for place in given.values() for name, value in place.items()}
    credentials = {
        snake(name): tuple(one) if isinstance(one, list) else one for name, one in call["credentials"].items()
    }
    with module.Client(call["address"], **{"credentials": credentials} if credentials else {}) as client:
        try:
            method = getattr(getattr(client, call.get("tag", "all")), call["id"])
            result = module.with_response(method)(**arguments)
            return to_jsonable_python(result.data, by_alias=True) if "for_data" in call else result.status
        except module.ApiError as error:
            return f"{error.status} {error.response.text}"
        except ValueError:
            return "refused"


if __name__ == "__main__":
    sys.path.insert(0, "")
    print(json.dumps(list(map(status, json.load(sys.stdin)))))
