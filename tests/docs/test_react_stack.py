"""The examples for mocks, hooks, forms and tables, under the real tsc."""

import re

from tests.docs.pages import blocks
from tests.support.generated import api, generate, record, ref, write
from tests.support.node import check_types

TEXT, INTEGER = {"type": "string"}, {"type": "integer"}
# What each example takes for granted
PRELUDES = {
    "mocks.ts": """
        import { setupWorker } from "msw/browser";
        import { configureMocks, handlers, samplePet } from "./gen/msw/index.js";
        import { mockAddPet, mockListPets, mockShowPet } from "./gen/msw/index.js";
    """,
    "hooks.ts": """
        import { skipToken, type QueryClient } from "@tanstack/react-query";
        import { listPetsOptions, queryKeys, useAddPet, useListPets, useShowPet } from "./gen/hooks/index.js";
        declare const client: QueryClient, id: string | undefined;
    """,
    "form.tsx": """
        import { AddPetForm } from "./gen/forms/index.js";
        declare function open(id: number): void;
    """,
    "table.tsx": """
        import type { ReactNode } from "react";
        import { ListPetsSelect, ListPetsTable } from "./gen/tables/index.js";
        declare const id: number | undefined, setId: (id: number | undefined) => void;
        declare function euros(price: unknown): string;
        declare function EditButton(props: { id: number }): ReactNode;
    """,
}


def json_of(schema):
    return {"description": "", "content": {"application/json": {"schema": schema}}}


def operation(name, result, **more):
    responses = {"200": json_of(result), "404": json_of(record(detail=TEXT))}
    return {"operationId": name, "tags": ["pets"], "responses": responses, **more}


def parameter(name, place, schema):
    return [{"name": name, "in": place, "schema": schema, "required": place == "path"}]


SHOP = api(
    {"Pet": record(id=INTEGER | {"readOnly": True}, name=TEXT, price=INTEGER) | {"required": ["id", "name"]}},
    {
        "/pets": {
            "get": operation(
                "listPets",
                {"type": "array", "items": ref("Pet")},
                parameters=parameter("limit", "query", INTEGER),
            )
        },
        "/pets/{id}": {"get": operation("showPet", ref("Pet"), parameters=parameter("id", "path", TEXT))},
        "/shops/{shop}/pets": {
            "post": operation(
                "addPet",
                ref("Pet"),
                parameters=parameter("shop", "path", TEXT),
                requestBody=json_of(ref("Pet")) | {"required": True},
            )
        },
    },
)


def test_the_examples_pass_tsc_with_what_the_pages_command_generates(tmp_path):
    command = blocks("react-stack.md", "sh")[0]
    write(generate(SHOP, re.findall(r"-g (\S+)", command)), tmp_path / "gen")
    examples = blocks("react-stack.md", "tsx?")
    for (name, prelude), example in zip(PRELUDES.items(), examples, strict=True):
        (tmp_path / name).write_text(prelude + example.replace("\n/>\n", "\n/>;\n"))
    styles = re.findall(r'import "(.*\.css)"', "".join(examples))
    assert [(tmp_path / one).is_file() for one in styles] == [True, True]
    (tmp_path / "bundler.d.ts").write_text('declare module "*.css";')
    check_types(tmp_path)
