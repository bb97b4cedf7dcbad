"""Tables and selects in real Chromium, with plain elements and with stand-ins for shadcn/ui's."""

from urllib.parse import parse_qs, urlsplit

import pytest

from retinue.codegen.document.sources import Sources
from retinue.codegen.engine.pipeline import to_artifacts
from retinue.codegen.engine.settings import EngineSettings
from retinue.codegen.generators import react_table
from retinue.codegen.generators.react_table.limits import TABLE_COLUMNS, TABLE_FIELDS
from tests.support.browser import chromium, site
from tests.support.generated import api, generate, record, ref, write
from tests.support.node import check_types

expect = pytest.importorskip("playwright.sync_api").expect

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
MARKUP = '<img src=x onerror="alert(1)">'


def array(items):
    return {"type": "array", "items": items}


def content(schema):
    return {"content": {"application/json": {"schema": schema}}}


def get(name, schema, **query):
    parameters = [{"name": key, "in": "query", "schema": one} for key, one in query.items()]
    responses = {"200": {"description": "", **content(schema)}}
    return {"get": {"operationId": name, "parameters": parameters, "responses": responses}}


PET = record(
    id=INTEGER,
    name={"type": ["string", "null"]},
    price={"type": "number", "title": "<b>Price</b>"},
    sold={"type": "boolean"},
    tags=array(STRING),
    seenAt=STRING | {"format": "date-time"},
    owner=record(name=STRING),
    pin=STRING | {"writeOnly": True},
    api_key=STRING,
    **{"a.b": STRING},
) | {"required": ["id"]}
NEW = record(name=STRING, calm={"type": "boolean"}, kind={"enum": ["cat", "dog"]}, toys=array(STRING))
DOCUMENT = api(
    {"Pet": PET},
    {
        "/shops/{shop}/pets": get(
            "listPets", record(data=array(ref("Pet")), next_cursor=STRING), cursor=STRING
        ),
        "/counted": get("counted", array(ref("Pet")), offset=INTEGER, limit=INTEGER),
        "/all": get("allPets", array(ref("Pet"))),
        "/colors": get("colors", record(colors=array(STRING), total=INTEGER)),
        "/add": {"post": {"operationId": "add", "requestBody": content(NEW | {"required": ["name"]})}},
    },
)
SDL = """
type User { id: ID! login: String! }
type Edge { cursor: String! node: User }
type Info { endCursor: String hasNextPage: Boolean! }
type Users { edges: [Edge] pageInfo: Info! }
type Team { name: String! users(after: String): Users! }
type Query { team: Team users(label: String!, first: Int, after: String): Users! }
type Subscription { joined: User! }
"""
WRITTEN = b"""query Members($after: String) {
  team { name users(after: $after) { edges { node { login } } pageInfo { endCursor hasNextPage } } }
}"""
PETS = [
    {"id": 1, "name": MARKUP, "price": 10, "sold": True, "tags": ["a", "b"], "a.b": "dotted"}
    | {"seenAt": "2024-01-15T09:30:00Z", "owner": {"name": "Ann"}},
    {"id": 2, "name": "Rex", "price": 9.5, "sold": False},
    {"id": 3, "name": None, "price": -1},
]


def passing(name, tag, props=""):
    given = f'ComponentProps<"{tag}">{props}'
    return f'export const {name} = (props: {given}) => <{tag} data-slot="{name}" {{...props}} />;'


PARTS = {"": "table", "Header": "thead", "Body": "tbody", "Row": "tr", "Head": "th", "Cell": "td"}
# These take the props that shadcn/ui's components do. Its checkbox is a button, as Radix makes it.
STAND_INS = {
    "button": passing("Button", "button", ' & { variant?: "default" | "outline" | "ghost" | null }'),
    "input": passing("Input", "input"),
    "label": passing("Label", "label"),
    "textarea": passing("Textarea", "textarea"),
    "native-select": passing("NativeSelect", "select") + passing("NativeSelectOption", "option"),
    "table": "".join(passing(f"Table{part}", tag) for part, tag in (PARTS | {"Caption": "caption"}).items()),
    "checkbox": """
type State = boolean | "indeterminate";
type Props = ComponentProps<"button">
  & { checked?: State; required?: boolean; onCheckedChange?(checked: State): void };
export const Checkbox = ({ checked, required, onCheckedChange, ...props }: Props) => (
  <button data-slot="Checkbox" type="button" role="checkbox" aria-checked={checked === true}
    aria-required={required} onClick={() => onCheckedChange?.(!checked)} {...props} />
);""",
}
PAGE = """
import { QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { StrictMode, useState } from "react";
import { createRoot } from "react-dom/client";
import { configure } from "./plain/fetch/index.js";
import * as plain from "./plain/tables/index.js";
import { configure as configureStyled } from "./styled/fetch/index.js";
import { AddForm } from "./styled/forms/index.js";
import * as styled from "./styled/tables/index.js";
import { UsersSelect, UsersTable } from "./graph/tables/index.js";
import { MembersTable } from "./written/tables/index.js";

const seen: unknown[] = [];
Object.assign(window, { seen });
configure({ baseUrl: "/api" });
configureStyled({ baseUrl: "/api" });
const path = { shop: "7" };
const request = { baseUrl: "/api/graphql" };
const columns: plain.ColumnsOf<typeof plain.AllPetsTable> = [
  { accessorKey: "price", header: "Cost", cell: ({ getValue }) => getValue()?.toFixed(2) },
  "owner",
  { id: "double", header: "Double", accessorFn: (pet) => pet.id * 2 },
  { id: "open", header: "Open", cell: ({ row }) => <a href={`#${row.original.id}`}>Go</a> },
];
const first: plain.RowOf<typeof plain.AllPetsTable>["id"] = 1;

function Shops() {
  const [shop, setShop] = useState("7");
  return <><plain.ListPetsTable path={{ shop }} /><button onClick={() => setShop("8")}>Move</button></>;
}
const views: Record<string, React.ReactNode> = {
  paged: <Shops />,
  counted: <plain.CountedTable columns={["id"]} />,
  whole: <plain.AllPetsTable columns={columns} pageSize={2} caption="Stock" empty="Sold out." />,
  select: <plain.ListPetsSelect path={path} label="Pet" defaultValue={first + 2}
    onChange={(id, pet) => seen.push([id?.toFixed(), pet?.price])} />,
  colors: <><plain.ColorsTable /><plain.ColorsSelect onChange={(color) => color?.trim()} /></>,
  graph: <><UsersTable variables={{ label: "x" }} request={request} />
    <UsersSelect variables={{ label: "x" }} request={request} label="User" /></>,
  written: <MembersTable request={request} columns={["login"]} />,
  styled: <><styled.ListPetsTable path={path} caption="Pets" />
    <styled.ListPetsSelect path={path} label="Pet" /><AddForm /></>,
  // @ts-expect-error
  pathless: <plain.ListPetsTable />,
  // @ts-expect-error
  unknown: <plain.AllPetsTable columns={["nam"]} />,
  // @ts-expect-error
  unknownKey: <plain.AllPetsTable columns={[{ accessorKey: "nam", header: "Name" }]} />,
  // @ts-expect-error
  mistypedCell: <plain.AllPetsTable columns={[{ accessorKey: "id", cell: (c) => c.getValue().trim() }]} />,
  // @ts-expect-error
  mistyped: <plain.AllPetsSelect value="1" />,
  // @ts-expect-error
  noVariables: <UsersTable />,
};
const view = views[location.search.slice(1)];
const client = new QueryClient({ defaultOptions: { queries: { retry: false } } });
createRoot(document.getElementById("root")!).render(
  <StrictMode><QueryClientProvider client={client}>{view}</QueryClientProvider></StrictMode>,
);
"""
ALIASES = {"@/*": ["./src/*"]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    write(generate(DOCUMENT, ["react-table"]), folder / "plain")
    write(generate(SDL, ["react-table", "tanstack-query"]), folder / "graph")
    sources = Sources("api", {"api": SDL.encode()}, documents={"own.graphql": WRITTEN})
    write(to_artifacts(sources, EngineSettings(), [react_table.GENERATOR]), folder / "written")
    options = {"react-table": {"shadcn": "@/ui"}, "react-form": {"shadcn": "../ui/"}}
    write(generate(DOCUMENT, list(options), options=options), folder / "styled")
    (folder / "ui").mkdir()
    for name, code in STAND_INS.items():
        (folder / f"ui/{name}.tsx").write_text(f'import type {{ ComponentProps }} from "react";\n{code}')
    (folder / "tsconfig.json").write_text('{"compilerOptions": {"paths": {"@/*": ["./*"]}}}')
    (folder / "page.tsx").write_text(PAGE)
    return folder


@pytest.fixture(scope="module")
def context(folder):
    with site(folder / "page.tsx") as address, chromium() as browser:
        yield browser.new_context(base_url=address, timezone_id="Asia/Tokyo", locale="en-GB")


def answer(route):
    address = urlsplit(route.request.url)
    query, name = parse_qs(address.query), address.path.rpartition("/")[2]
    if name == "pets":
        body = {"data": PETS[2:]} if "cursor" in query else {"data": PETS[:2], "next_cursor": "c"}
    elif name == "counted":
        body = PETS[int(query.get("offset", [0])[0]) :][:2]
    elif name == "graphql":
        after = route.request.post_data_json.get("variables", {}).get("after")
        edges = [None, {"cursor": "c", "node": {"id": after or "a", "login": "bob" if after else "ann"}}]
        users = {"edges": edges, "pageInfo": {"endCursor": "c", "hasNextPage": not after}}
        body = {"data": {"users": users, "team": {"users": users}}}
    else:
        body = {"all": PETS, "colors": {"colors": ["red", "blue"]}, "add": {}}[name]
    route.fulfill(json=body)


@pytest.fixture
def page(context):
    page, complaints = context.new_page(), []
    page.route("**/api/**", answer)
    page.on("console", lambda one: one.type in ("error", "warning") and complaints.append(one.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    yield page
    page.close()
    assert [text for text in complaints if "status of 500" not in text] == []


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def shows(page, *texts, column=1):
    expect(page.locator(f"tbody td:nth-child({column})")).to_have_text(list(texts))


def test_the_output_and_its_types_compile(folder):
    strictest = {"noUncheckedIndexedAccess": True, "exactOptionalPropertyTypes": True, "noUnusedLocals": True}
    check_types(folder, module="preserve", paths=ALIASES, declaration=True, **strictest)


def test_a_table_shows_values_as_text_and_turns_pages(page):
    page.goto("/?paged")
    table = page.get_by_role("table", name="List pets")
    headers = ["Id", "Name", "<b>Price</b>", "Sold", "Tags", "Seen at", "A b"]
    expect(table.get_by_role("columnheader")).to_have_text(headers)
    cells = ["1", MARKUP, "10", "Yes", "a, b", "15/01/2024, 18:30:00", "dotted"]
    expect(table.get_by_role("row").nth(1).get_by_role("cell")).to_have_text(cells)
    expect(table.get_by_role("button")).to_have_count(0)
    expect(button(page, "Previous")).to_be_disabled()
    button(page, "Next").click()
    shows(page, "3")
    expect(page.get_by_role("status")).to_have_text("Page 2 of 2")
    expect(button(page, "Next")).to_be_focused()
    expect(button(page, "Next")).to_be_disabled()
    button(page, "Move").click()
    shows(page, "1", "2")
    expect(page.get_by_role("status")).to_have_text("Page 1")


def test_the_empty_page_that_ends_a_list_is_not_shown(page):
    page.goto("/?counted")
    for status in ("Page 2", "Page 2 of 2"):
        button(page, "Next").click()
        expect(page.get_by_role("status")).to_have_text(status)
        shows(page, "3")
    button(page, "Previous").click()
    shows(page, "1", "2")


def test_a_whole_list_has_the_columns_that_are_picked_and_sorts_across_pages(page):
    page.goto("/?whole")
    table = page.get_by_role("table", name="Stock")
    expect(table.get_by_role("columnheader")).to_have_text(["Cost", "Owner", "Double", "Open"])
    expect(table.get_by_role("row").nth(1).get_by_role("cell")).to_have_text(["10.00", "Ann", "2", "Go"])
    button(page, "Next").click()
    shows(page, "-1.00")
    button(page, "Cost").click()
    shows(page, "-1.00", "9.50")
    expect(table.get_by_role("columnheader").first).to_have_attribute("aria-sort", "ascending")


def test_loading_failure_and_no_rows(page):
    held = []
    page.route("**/api/all", lambda route: held.append(route))
    page.goto("/?whole")
    expect(page.get_by_role("status")).to_have_text("Loading…")
    for reply, text in (({"status": 500, "json": {"detail": MARKUP}}, MARKUP), ({"json": {}}, "with a list")):
        page.route("**/api/all", lambda route, _, reply=reply: route.fulfill(**reply))
        page.reload()
        expect(page.get_by_role("alert")).to_contain_text(text)
        expect(page.get_by_role("status")).to_be_empty()
    page.route("**/api/all", lambda route: route.fulfill(json=[]))
    button(page, "Try again").click()
    expect(page.get_by_role("status")).to_have_text("Sold out.")
    expect(page.get_by_role("alert")).to_be_empty()


def test_a_page_that_fails_leaves_the_rows_and_can_be_tried_again(page):
    page.route("**/*cursor=c", lambda route: route.fulfill(status=500, json={"message": "Busy."}), times=1)
    page.goto("/?paged")
    button(page, "Next").click()
    expect(page.get_by_role("alert")).to_contain_text("Busy.")
    shows(page, "1", "2")
    button(page, "Try again").click()
    shows(page, "3")


def test_a_select_keeps_a_value_from_a_later_page_and_gives_the_row(page):
    page.goto("/?select")
    select = page.get_by_label("Pet")
    expect(select.locator("option")).to_have_text(["", "3", MARKUP, "Rex"])
    button(page, "Load more").click()
    expect(select.locator("option")).to_have_text(["", MARKUP, "Rex", "3"])
    expect(select).to_have_value("3")
    select.select_option(label="Rex")
    select.select_option("")
    assert page.evaluate("seen") == [["2", 9.5], [None, None]]


def test_scalars_and_the_nodes_of_a_connection_are_rows(page):
    page.goto("/?colors")
    shows(page, "red", "blue")
    expect(page.get_by_role("combobox", name="Colors").locator("option")).to_have_text(["", "red", "blue"])
    page.goto("/?graph")
    button(page, "Next").click()
    shows(page, "bob", column=2)
    expect(page.get_by_label("User", exact=True).locator("option")).to_have_text(["", "ann", "bob"])


def test_a_written_query_pages_through_its_connection(page):
    page.goto("/?written")
    shows(page, "ann")
    button(page, "Next").click()
    shows(page, "bob")


def test_with_shadcn_every_element_is_the_projects_own(page, folder):
    page.goto("/?styled")
    button(page, "Next").click()
    shows(page, "3")
    button(page, "Submit").click()
    expect(page.get_by_role("textbox", name="Name")).to_be_focused()
    page.keyboard.type("Rex")
    page.get_by_role("checkbox", name="Calm").check()
    page.get_by_label("Kind").select_option(label="dog")
    with page.expect_request("**/api/add") as sent:
        button(page, "Submit").click()
    assert sent.value.post_data_json == {"name": "Rex", "calm": True, "kind": "dog"}
    elements = ", ".join([*PARTS.values(), "caption, button, input, label, select, option"])
    expect(page.locator(f":is({elements}):not([data-slot])")).to_have_count(0)
    assert (
        "shadcn@latest add button label native-select table\n"
        in (folder / "styled/tables/ui.tsx").read_text()
    )


def table_of(schema, layout=None, schemas=None, **enrichments):
    enrichments["react-table"] = {"a": layout or {}}
    document = api({"Pet": PET} | (schemas or {}), {"/a": get("a", schema, at=STRING)})
    artifacts = generate(document, ["react-table"], enrichments=enrichments)
    errors = [issue.message for issue in artifacts.manifest.issues if issue.level == "error"]
    return " ".join(artifacts.files.get("tables/operations/a.ts", b"").decode().split()) + "".join(errors)


@pytest.mark.parametrize(
    ("schema", "items"),
    [
        (array(ref("Pet")), "[]"),
        (record(pets=array(ref("Pet")), total_count=INTEGER, status=STRING), '["pets"]'),
        (record(data=array(ref("Pet")), took=INTEGER), '["data"]'),
        (record(result=record(pets=array(ref("Pet")))), '["result", "pets"]'),
        (ref("Pet"), None),
        (record(id=INTEGER, items=array(ref("Pet"))), None),
        (record(id=INTEGER, owner=record(pets=array(ref("Pet")))), None),
        (array({"type": "object"}), None),
    ],
)
def test_a_list_gets_a_table_and_a_record_that_has_one_does_not(schema, items):
    assert f"items: {items}," in table_of(schema) if items else table_of(schema) == ""


def test_the_settings_of_the_clients_and_the_hooks_apply():
    schema = record(id=INTEGER, pets=array(ref("Pet")), then=STRING)
    paging = {"tanstack-query": {"a": {"page_param": "at", "next_page": "then"}}}
    assert "options: aInfiniteOptions," in table_of(schema, clients={"a": {"items": "pets"}}, **paging)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["ownerId", "shopId", "title", "email"], 'value: ["shopId"], labels: [["title"], ["email"]],'),
        (["name", "slug"], 'value: ["slug"], labels: [["name"]],'),
        (["name", "value"], 'value: ["name"],'),
        (["label", "value"], 'value: ["value"], labels: [["label"]],'),
        (["ownerId", "text"], None),
    ],
)
def test_a_select_takes_the_items_own_identifier_and_name(names, expected):
    code = table_of(array(ref("Shop")), schemas={"Shop": record(**dict.fromkeys(names, STRING))})
    assert "ATable" in code
    assert expected in code if expected else "ASelect" not in code


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        ({"columns": ["owner", "id"]}, 'columns: ["owner", "id"],'),
        ({"headers": {"id": '"`${x}'}}, 'id: "\\"`${x}",'),
        ({"value": "a.b", "label": "owner.name"}, 'value: ["a.b"], labels: [["owner", "name"]],'),
        ({"columns": ["nam"]}, "`columns` names no property `nam`. Did you mean `name`"),
        ({"columns": ["pin"]}, "`columns` names no property `pin`."),
        ({"label": "owner"}, "`label` names `owner`, which is not a string or a number."),
    ],
)
def test_an_enrichment_applies_or_is_refused(layout, expected):
    assert expected in table_of(array(ref("Pet")), layout)


def test_a_wide_item_shows_its_first_properties_with_its_identifier():
    code = table_of(array(record(**{f"p{n}": STRING for n in range(TABLE_FIELDS + 1)}, id=INTEGER)))
    shown = [f"p{n}" for n in range(TABLE_COLUMNS - 1)] + ["id"]
    assert f"columns: {shown},".replace("'", '"') in code
    assert f"p{TABLE_FIELDS - 1}:" in code
    assert f"p{TABLE_FIELDS}:" not in code


def test_shadcn_must_name_a_folder():
    artifacts = generate(DOCUMENT, ["react-table"], options={"react-table": {"shadcn": "@/ui\n"}})
    assert not artifacts.files
    assert "`options.react-table`" in artifacts.manifest.issues[0].message
