"""Forms in real Chromium, through the generated hooks, against the generated mocks."""

import re

import pytest

from tests.support.browser import chromium, site
from tests.support.generated import api, generate, record, ref, write
from tests.support.node import check_types, node_modules

expect = pytest.importorskip("playwright.sync_api").expect

STRING, BINARY = {"type": "string"}, {"type": "string", "format": "binary"}


def array(items, **more):
    return {"type": "array", "items": items, **more}


def needing(*names, **properties):
    return record(**properties) | {"required": list(names)}


def post(name, schema, media_type="application/json"):
    replies = {"201": ref("Pet"), "409": record(message=STRING)}
    return {
        "post": {
            "operationId": name,
            "requestBody": {"required": True, "content": {media_type: {"schema": schema}}},
            "responses": {
                status: {"description": "", "content": {"application/json": {"schema": reply}}}
                for status, reply in replies.items()
            },
        }
    }


SCHEMAS = {
    "Pet": needing(
        "id",
        "name",
        "species",
        "vaccinated",
        id={"type": "integer", "readOnly": True},
        species={"enum": ["cat", "dog"]},
        name=STRING | {"minLength": 2, "description": "What it <b>hears</b>."},
        age={"type": "integer", "minimum": 0},
        born=STRING | {"format": "date"},
        seenAt=STRING | {"format": "date-time"},
        vaccinated={"type": "boolean"},
        neutered={"type": "boolean"},
        traits=array({"enum": ["calm", "loud"]}),
        nicknames=array(STRING, uniqueItems=True),
        owner=needing("email", email=STRING | {"format": "email"}, city=STRING),
        extra={"type": "object", "additionalProperties": {"type": "integer"}},
        source=STRING,
        **{"a.b[0]": STRING},
    ),
    "Card": needing("kind", "number", kind={"const": "card"}, number=STRING | {"pattern": r"^\d{4}$"}),
    "Bank": needing("kind", "iban", kind={"const": "bank"}, iban=STRING),
    "Folder": needing("name", name=STRING, children=array(ref("Folder"))),
}
DOCUMENT = api(
    SCHEMAS,
    {
        "/shops/{shop}/pets": post("addPet", ref("Pet")),
        "/photos": post("upload", needing("photo", photo=BINARY, more=array(BINARY)), "multipart/form-data"),
        "/pay": post("pay", {"oneOf": [ref("Card"), ref("Bank")]}),
        "/login": post("login", needing("user", user=STRING), "application/x-www-form-urlencoded"),
        "/folders": post("addFolder", ref("Folder")),
        "/wallet": post("wallet", record(ways=array({"oneOf": [ref("Card"), ref("Bank")]}))),
        "/names": post("names", array(STRING)),
    },
)
LAYOUT = {
    "labels": {"owner.email": "Contact", "a.b[0]": "Odd"},
    "order": ["name"],
    "hidden": ["source"],
    "submit_label": "Add the pet",
}
PAGE = """
import { QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { setupWorker } from "msw/browser";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { configure } from "./fetch/index.js";
import { AddPetForm, LoginForm, PayForm, UploadForm, WalletForm } from "./forms/index.js";
import * as mocks from "./msw/index.js";

const seen: unknown[] = [];
Object.assign(window, { seen });
async function fields({ request }: { request: { formData(): Promise<FormData> } }) {
  const parts = Array.from(await request.formData());
  seen.push(await Promise.all(parts.map(async ([k, v]) => [k, typeof v === "string" ? v : await v.text()])));
}
configure({ baseUrl: location.origin });
await setupWorker(
  mocks.mockAddPet(async ({ request, params }) => {
    const body = await request.json();
    seen.push([params.shop, body]);
    return body.name === "Taken" ? { status: 409, data: { message: "That name is taken." } } : {};
  }),
  mocks.mockPay(async ({ request }) => void seen.push(await request.json())),
  mocks.mockUpload(fields),
  mocks.mockLogin(fields),
  ...mocks.handlers,
).start({ quiet: true });

const owner = { email: "a@example.com" };
const given = { name: "Rex", species: "dog" as const, seenAt: "2024-01-15T09:30:00Z", owner };
const report = (id: number) => seen.push(id);
const forms: Record<string, React.ReactNode> = {
  add: <AddPetForm path={{ shop: "7" }} defaultValues={{ source: "web" }} onSuccess={(p) => report(p.id)} />,
  edit: <AddPetForm path={{ shop: "7" }} defaultValues={{ ...given, nicknames: ["R"], traits: ["loud"] }} />,
  pay: <PayForm defaultValues={{ kind: "bank", iban: "X" }} />,
  upload: <UploadForm />,
  wallet: <WalletForm />,
  login: <LoginForm />,
  // @ts-expect-error
  pathless: <AddPetForm />,
  // @ts-expect-error
  mistyped: <LoginForm defaultValues={{ user: 1 }} />,
};
createRoot(document.getElementById("root")!).render(
  <StrictMode>
    <QueryClientProvider client={new QueryClient()}>{forms[location.search.slice(1)]}</QueryClientProvider>
  </StrictMode>,
);
"""


def generated(layout=LAYOUT, **others):
    return generate(DOCUMENT, ["react-form", "msw"], enrichments={"react-form": {"addPet": layout}, **others})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write(generated(), folder := tmp_path_factory.mktemp("forms"))
    (folder / "page.tsx").write_text(PAGE)
    return folder


@pytest.fixture(scope="module")
def tab(folder):
    with site(folder / "page.tsx") as address, chromium() as browser:
        yield browser.new_context(base_url=address, timezone_id="Asia/Tokyo").new_page()


@pytest.fixture
def page(tab):
    complaints = []

    def listen(message):
        is_expected = "status of 409" in message.text or "GET /?" in message.text  # msw sees the next page
        if message.type in ("error", "warning") and not is_expected:
            complaints.append(message.text)

    tab.on("console", listen)
    tab.on("pageerror", lambda error: complaints.append(str(error)))
    yield tab
    tab.remove_listener("console", listen)
    assert complaints == []


def box(scope, name, role="textbox"):
    return scope.get_by_role(role, name=name, exact=True)


def press(page, name):
    box(page, name, "button").click()


def sent(page, button="Submit"):
    press(page, button)
    expect(page.get_by_role("status")).to_have_text("Sent.")
    return page.evaluate("seen")


def test_a_form_fails_validation_and_is_then_filled_in_and_submitted(page):
    page.goto("/?add")
    name, owner = box(page, "Name"), box(page, "Owner", "group")
    expect(name).to_have_attribute("required", "")
    box(owner, "City").fill("Oslo")
    box(page, "Age", "spinbutton").fill("-1")
    press(page, "Add the pet")
    expect(name).to_be_focused()
    expect(name).to_have_attribute("aria-invalid", "true")
    expect(name).to_have_accessible_description("What it <b>hears</b>. This is required.")
    expect(box(page, "Age", "spinbutton")).to_have_accessible_description("Enter at least 0.")
    expect(box(owner, "Contact")).to_have_accessible_description("This is required.")
    expect(page.get_by_role("alert")).to_have_text("Correct the marked fields.")
    assert page.evaluate("seen") == []
    assert [page.get_by_label(label, exact=True).count() for label in ("Id", "Source")] == [0, 0]

    name.fill("Rex")
    expect(name).not_to_have_attribute("aria-invalid", "true")
    box(page, "Species", "combobox").select_option(label="dog")
    box(page, "Age", "spinbutton").fill("3")
    page.get_by_label("Born").fill("2021-05-04")
    page.get_by_label("Seen at").fill("2024-01-15T18:30")
    box(page, "Vaccinated", "checkbox").check()
    box(box(page, "Traits", "group"), "loud", "checkbox").check()
    for number, nickname in enumerate(["R", "Gone", "Rexy"], 1):
        press(page, "Add to Nicknames")
        expect(box(page, f"Nicknames {number}")).to_be_focused()
        page.keyboard.type(nickname)
    press(page, "Remove Nicknames 2")
    expect(box(page, "Nicknames 2")).to_have_value("Rexy")
    box(owner, "Contact").fill("a@example.com")
    box(page, "Extra").fill('{"legs": 4}')
    box(page, "Odd").fill("odd")
    body = {
        "name": "Rex",
        "species": "dog",
        "age": 3,
        "born": "2021-05-04",
        "seenAt": "2024-01-15T09:30:00Z",
        "vaccinated": True,
        "traits": ["loud"],
        "nicknames": ["R", "Rexy"],
        "owner": {"email": "a@example.com", "city": "Oslo"},
        "extra": {"legs": 4},
        "source": "web",
        "a.b[0]": "odd",
    }
    assert sent(page, "Add the pet") == [["7", body], 1]


def test_a_servers_error_is_announced_and_empty_fields_are_absent(page):
    page.goto("/?add")
    box(page, "Name").fill("Taken")
    box(page, "Species", "combobox").select_option(label="cat")
    page.get_by_label("Born").press("Enter")
    expect(page.get_by_role("alert")).to_have_text("That name is taken.")
    body = {"name": "Taken", "species": "cat", "vaccinated": False, "source": "web"}
    assert page.evaluate("seen") == [["7", body]]


def test_default_values_are_shown_and_sent(page):
    page.goto("/?edit")
    expect(page.get_by_label("Seen at")).to_have_value("2024-01-15T18:30")
    body = {"name": "Rex", "species": "dog", "seenAt": "2024-01-15T09:30:00Z", "vaccinated": False}
    body |= {"owner": {"email": "a@example.com"}, "nicknames": ["R"], "traits": ["loud"]}
    assert sent(page, "Add the pet") == [["7", body]]


def test_input_that_cannot_be_read_is_an_error_and_not_absent(page):
    page.goto("/?edit")
    box(page, "Age", "spinbutton").press_sequentially("1e")
    page.get_by_label("Born").press_sequentially("05")
    box(page, "Contact").fill("nobody")
    box(page, "Extra").fill("{")
    press(page, "Add the pet")
    expect(box(page, "Age", "spinbutton")).to_be_focused()
    expect(page.get_by_label("Born")).to_have_accessible_description("Enter a complete date.")
    expect(box(page, "Contact")).to_have_accessible_description("Enter an email address.")
    expect(box(page, "Extra")).to_have_accessible_description("Enter this as JSON. Enter valid JSON.")
    box(page, "Extra").fill('{"legs": "four"}')
    expect(box(page, "Extra")).to_have_accessible_description(
        "Enter this as JSON. legs: This is not the right kind of value."
    )


def test_a_lists_own_error_takes_the_focus_and_goes_when_it_is_fixed(page):
    page.goto("/?edit")
    press(page, "Add to Nicknames")
    box(page, "Nicknames 2").fill("R")
    press(page, "Add the pet")
    nicknames = box(page, "Nicknames", "group")
    expect(nicknames).to_be_focused()
    expect(nicknames).to_have_accessible_description("Items must be unique")
    box(page, "Nicknames 2").fill("")
    expect(box(page, "Nicknames 2")).to_have_accessible_description("Fill this in, or remove it.")
    press(page, "Remove Nicknames 2")
    expect(page.get_by_role("alert")).to_be_empty()


def test_a_union_shows_the_fields_of_the_chosen_member(page):
    page.goto("/?pay")
    expect(box(page, "Iban")).to_have_value("X")
    box(page, "Kind", "combobox").select_option(label="Card")
    box(page, "Number").fill("12")
    press(page, "Submit")
    expect(box(page, "Number")).to_have_accessible_description("This is not in the right format.")
    box(page, "Number").fill("1234")
    assert sent(page) == [{"kind": "card", "number": "1234"}]


def test_a_union_in_a_list_asks_for_its_member_and_then_for_its_fields(page):
    page.goto("/?wallet")
    press(page, "Add to Ways")
    press(page, "Submit")
    expect(box(page, "Ways 1", "combobox")).to_have_accessible_description("Fill this in, or remove it.")
    box(page, "Ways 1", "combobox").select_option(label="Bank")
    expect(box(page, "Iban")).to_have_accessible_description("This is required.")
    box(page, "Iban").fill("X")
    sent(page)


def test_files_and_url_encoded_fields_arrive(page):
    def file(text):
        return {"name": f"{text}.txt", "mimeType": "text/plain", "buffer": text.encode()}

    page.goto("/?upload")
    press(page, "Submit")
    expect(page.get_by_label("Photo")).to_be_focused()
    page.get_by_label("Photo").set_input_files(file("one"))
    page.get_by_label("More").set_input_files([file("two"), file("three")])
    assert sent(page) == [[["photo", "one"], ["more", "two"], ["more", "three"]]]
    page.goto("/?login")
    box(page, "User").fill("a&b")
    assert sent(page) == [[["user", "a&b"]]]


def test_the_forms_their_props_and_those_of_real_documents_pass_tsc(folder):
    for name in ("petstore", "schema-types", "polymorphism", "file-uploads", "circular-request-bodies"):
        text = (node_modules() / f"@readme/oas-examples/3.0/json/{name}.json").read_text()
        artifacts = generate(text, ["react-form"])
        assert "success" in artifacts.manifest.results["react-form"].values()
        write(artifacts, folder / name)
    check_types(folder)


def test_a_body_that_is_no_object_and_a_query_get_no_form():
    results = generated(**{"tanstack-query": {"login": {"query": True}}}).manifest.results["react-form"]
    refused = {route: outcome for route, outcome in results.items() if outcome != "success"}
    assert refused == {"POST /login": "not_supported", "POST /names": "not_supported"}


def test_nobody_types_the_value_of_a_discriminator():
    member = record(by={"type": "string"}) | {"required": ["by"]}
    rule = {"propertyName": "by", "mapping": {"visa": "Card", "amex": "Card"}}
    schema = {"anyOf": [ref("Card"), ref("Cash")], "discriminator": rule}
    paths = {"/pay": {"post": {"requestBody": {"content": {"application/json": {"schema": schema}}}}}}
    files = generate(api({"Card": member, "Cash": member}, paths), ["react-form"]).files
    code = " ".join(files["forms/operations/pay.ts"].decode().split())
    assert 'kind: "select", options: ["visa", "amex"]' in code and 'kind: "hidden", default: "Cash"' in code


def test_a_choice_is_labelled_in_the_documents_words():
    closed, text = {"additionalProperties": False}, {"type": "string"}
    hidden = record(id=text | {"readOnly": True}, kind=text)
    schemas = {
        "Pet": hidden | closed | {"discriminator": {"propertyName": "kind", "mapping": {"tabby": "Cat"}}},
        "Cat": {"allOf": [ref("Pet"), record(name=text) | closed]},
        "Shop": hidden,
        "Home": hidden | {"title": "At home"},
    }
    body = record(pet=ref("Pet"), place={"anyOf": [ref("Shop"), ref("Home")]})
    add = {"operationId": "add", "requestBody": {"content": {"application/json": {"schema": body}}}}
    files = generate(api(schemas, {"/pets": {"post": add}}), ["react-form"]).files
    code = b"".join(
        content for path, content in files.items() if path.startswith("forms/operations/")
    ).decode()
    labels = re.findall(r'label: "([^"]+)",\s+kind: "group"', code)
    assert labels == ["Tabby", "Pet", "Shop", "At home"]


def test_a_variant_is_another_form_over_the_same_hook():
    files = generated({"variants": {"short": {"hidden": ["owner"]}}}).files
    code = b"".join(text for path, text in files.items() if path.startswith("forms/operations")).decode()
    assert "AddPetShortForm" in code and code.count("useSubmit: useAddPet,") == 2


@pytest.mark.parametrize(
    ("layout", "words"),
    [
        ({"labels": {"owner.emial": "x"}}, "names no field `owner.emial`. Did you mean `owner.email`?"),
        ({"order": ["nam"]}, "Did you mean `name`?"),
        ({"hidden": ["id"]}, "names no field `id`."),
        ({"controls": {"age": "textarea"}}, "it is not a string"),
    ],
)
def test_a_layout_that_does_not_fit_is_an_error(layout, words):
    [issue] = [one for one in generated(layout).manifest.issues if one.level == "error"]
    assert words in issue.message
