"""A comment at the end of a line gives its kind of unproven place. Every other line must go unlisted."""

import cProfile
import pstats
import re

import pytest

from retinue.core.permissions.policy import DEFAULT_POLICY
from retinue.services.sync import limits
from retinue.services.sync.generated.refresh import accept_baselines, refresh, search_again
from retinue.services.sync.reporting.rendering import as_text
from retinue.services.sync.reporting.report import SyncReport
from tests.support.model_server import call, say
from tests.support.pets import ALLOW
from tests.support.users_app import FRONT_END, schema

RENAMED = schema("display_name")
WEB = ["tanstack-query"]


def prepare(project, generators, files, new=RENAMED, output="src/gen", more="", source="api.json"):
    settings = f'[apis.app]\nsource = "{source}"\ngenerators = {generators}\noutput = "{output}"\n'
    for path, text in {"retinue.toml": settings + more, source: schema(), **files}.items():
        project.write(path, text)
    refresh(project.root, project.environ, DEFAULT_POLICY)
    accept_baselines(project.root, project.environ)
    project.write(source, new)


def expected(files):
    return {
        (path, number, kind)
        for path, text in files.items()
        for number, line in enumerate(text.split("\n"), 1)
        for kind in re.findall(r"(?:#|//) (use|name|request|file)$", line.rstrip())
    }


def check(project, generators, files, **options):
    prepare(project, generators, files, **options)
    (report,) = refresh(project.root, project.environ, DEFAULT_POLICY)
    found = {(one.path, one.line, one.kind) for one in report.unproven}
    assert report.error is None
    assert {"missed": sorted(expected(files) - found), "wrong": sorted(found - expected(files))} == {
        "missed": [],
        "wrong": [],
    }
    return report


TYPESCRIPT = """
import { useMutation } from "@tanstack/react-query";
import { createItem, createUser, invite, readUsers, updateUser } from "./gen/fetch";
import { useCreateUser, useReadUsers } from "./gen/hooks";
import type { UserCreate } from "./gen/types";

export function writtenOut(email: string, id: string, options: any, anything: any) {
  createUser({ body: { email } }, options);
  updateUser({ path: anything, body: email ? { email } : undefined });
  const body = { email, password: anything };
  createUser({ body });
  createUser({ body: { ...body, password: "" } satisfies UserCreate });
  invite({ body: { note: anything, guests: [{ email }, body] } });
  createItem({ body: anything });
  useReadUsers(anything);
}

export function hidden(body: UserCreate, key: string, anything: any) {
  createUser({ body }); // request
  createUser(anything); // request
  createUser({ ...anything }); // request
  createUser({ body: { email: "", ...anything } }); // request
  createUser({ body: { [key]: "" } }); // request
  createUser({ body: JSON.parse(key) as UserCreate }); // request
  createUser({ body: anything ?? { email: "" } }); // request
  invite({ body: { note: "", guests: anything } }); // request
  const filled = { email: "" };
  filled[key] = "";
  createUser({ body: filled }); // request
  const assigned = {};
  Object.assign(assigned, anything);
  createUser({ body: assigned }); // request
  const kinds = { admin: anything };
  createUser({ body: kinds[key] }); // request
  const guests = [];
  guests.push(anything);
  invite({ body: { guests } }); // request
}

export function handedOver(form: any) {
  const { mutate } = useCreateUser({ onSuccess() {} });
  form.handleSubmit(mutate); // request
  useEffect(() => {}, [mutate]);
  expect(createUser).toHaveBeenCalled();
  useMutation({ mutationFn: createUser }); // request
  const own = useMutation({ mutationFn: (body) => createUser({ body }) }); // request
  own.mutate({ email: "" });
  own.mutateAsync(form.values); // request
}

export function noCompilerNotices(form: any, index: number) {
  const body = { email: "", full_name: "" }; // use
  createUser({ body });
  form.register(`guests.${index}.full_name`); // name
  const order = ["email", "full_name"]; // name
  translate("users.full_name", "full_names");
}
"""


def test_typescript(project):
    check(project, WEB, {"src/main.ts": TYPESCRIPT})


PYTHON = """
from gen.client import Client, with_response
from gen.dicts import UserCreateDict
from gen.models import Invitation, UserCreate

app = Client().app


def written_out(email, user: UserCreate, users: list[UserCreate], anything):
    app.create_user({"email": email})
    app.create_user(UserCreate(email=anything))
    app.update_user(anything, body={"email": email})
    with_response(app.create_user)(user)
    app.invite(Invitation(guests=users))
    app.invite({"guests": [{"email": one} for one in anything]})
    body = dict(email=email)
    body["password"] = anything
    app.create_user(body=body)
    app.create_item(anything)
    print(anything.full_name, print(full_name=""))


def hidden(form, typed: UserCreateDict, either: UserCreate | dict, key, pool):
    app.create_user(form)  # request
    app.create_user(typed)  # request
    app.create_user(either)  # request
    app.update_user("1", {"email": "", **form})  # request
    app.update_user("1", **form)  # request
    app.create_user({key: "" for key in form})  # request
    app.create_user({key: ""})  # request
    user = UserCreate(**form)  # request
    app.create_user(user)
    UserCreate.model_validate(form)  # request
    body = {"email": ""}
    body.update(form)
    app.create_user(body)  # request
    filled = {}
    filled[key] = ""
    app.create_user(filled)  # request
    pool.submit(app.create_user, form)  # request


def by_name(row, user: UserCreate):
    app.create_user({"full_name": ""})  # use
    user.model_dump()["full_name"]  # use
    row["full_name"]  # name
    return {"full_name": ""}  # name
"""


def test_python(project):
    files = {"main.py": PYTHON, "broken.py": "import gen.client  # file\ndef (", "other.py": "'full_name'\n"}
    check(project, ["python-client"], files, output="gen")


def test_a_new_name_that_python_spells_like_the_old_leaves_only_the_keys(project):
    program = """
from gen.client import Client
from gen.models import UserCreate

Client().app.read_users(search_text="")
Client().app.create_user(UserCreate(full_name=""))
Client().app.create_user({"full_name": ""})  # use
"""
    new = schema("fullName", search="searchText")
    check(project, ["python-client"], {"main.py": program}, output="gen", new=new)


def test_kotlin(project):
    program = """
package app

import api.models.UserCreate

fun make(email: String, full_name: String) = UserCreate(email = email)
fun old() = UserCreate(fullName = "") // use
fun sorted(user: UserCreate) = mapOf("full_name" to 1) // name
"""
    check(project, ["kotlin"], {"src/Main.kt": program}, output="gen")


def test_vue_and_svelte(project):
    files = {
        "src/Add.vue": """<template>
  <input v-model="form.full_name" /> // name
  <!-- <input name="full_name" /> -->
  <input name="full_name" /> <!-- retinue: checked full_name -->
  <Fields title="full_name is gone" />
</template>
<script setup lang="ts" generic="T extends Record<string, string>">
import { createUser } from "@/gen/fetch";
import Fields from "./Fields.vue";
const submit = () => createUser({ body: form }); // request
</script>
<style>input.full_name { color: red }</style>
""",
        "src/Fields.vue": '<template>\n<Field name="guests[0].full_name" /> // name\n</template>',
        "src/Show.svelte": """<script>import { updateMe } from "./gen/fetch"</script>
<p>{user?.full_name}</p> // name
<script module>updateMe({ body })</script> // request
""",
    }
    check(project, ["fetch"], files)


def test_graphql_operations_and_their_documents(project):
    old = "type Query { a: ID } type Mutation { save(user: UserInput!): ID }"
    old += " input UserInput { fullName: String }"
    program = """
import { useMutation } from "@apollo/client/react";
import { save } from "./gen/fetch";
import { SaveDocument } from "./gen/documents";

save({ user: {} });
save({ user }); // request
useMutation(SaveDocument); // request
"""
    files = {
        "api.graphql": old,
        "src/main.ts": program,
        "src/save.graphql": "mutation Save($user: UserInput!) { save(user: $user) }",
    }
    new = old.replace("fullName", "displayName")
    more = 'documents = ["src/*.graphql"]\n'
    check(project, ["fetch", "typed-document-node"], files, new=new, more=more, source="api.graphql")


def test_a_renamed_parameter(project):
    program = """
import { readUsers } from "./gen/fetch";
import { ReadUsersTable } from "./gen/tables";

export const search = (query) => readUsers({ query }); // request
export const all = () => readUsers({ query: {} });
export const Users = ({ query }) => <ReadUsersTable query={query} />; // request
"""
    check(project, ["react-table"], {"src/main.tsx": program}, new=schema(search="q"))


def test_a_common_word_counts_only_as_a_field_of_its_model(project):
    files = {
        "src/items.tsx": """
import type { Item } from "./gen/types";
import { fields } from "./forms";

const columns = [{ accessorKey: "title" }]; // name
const input = <input name="title" />; // name
const page = { title: "Items", slot: "title" };
const heading = <h1 id="title" title="title">{document.title}</h1>;
""",
        "src/forms/index.ts": 'export * from "./item";\nexport * from "./note";\n',
        "src/forms/item.ts": "export const fields = z.object({ title: z.string() }); // name\n",
        "src/forms/note.ts": "export const note = z.object({ title: z.string() });\n",
        "src/forms/copy.ts": "export const copy = z.object({ title, price, stock }); // name\n",
        "src/users.tsx": """
import type { UserPublic } from "./gen/types";
import { note } from "./forms";
import { copy } from "./forms/copy";

const columns = [{ accessorKey: "title" }];
""",
    }
    check(project, ["typescript"], files, new=schema(title="label"))


def test_a_name_that_responses_keep_counts_only_beside_the_request(project):
    files = {
        "src/columns.ts": FRONT_END["src/columns.ts"].replace(" // name", ""),
        "src/Profile.tsx": FRONT_END["src/Profile.tsx"],
        "src/client.ts": FRONT_END["src/client.ts"],
    }
    check(project, WEB, files, new=schema("display_name", public="full_name"))


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_comment_closes_one_line_for_the_names_that_it_gives(project, line_end):
    program = """\ufeffimport { createUser } from "./gen/fetch";
createUser({ body }); // retinue: checked full_name
createUser({ body }); // request
// retinue: checked title, full_name (it comes from the form above)
createUser({ body });
createUser({ body }); /* retinue: checked full_names */ // request
const form = <form>
  {/* retinue: checked full_name */}
  <input name="full_name" />
</form>;
"""
    assert check(project, ["fetch"], {"src/main.tsx": program.replace("\n", line_end)}).marked == 3


def test_places_that_do_not_fit_are_counted(project):
    calls = "createUser({ body });\n" * (limits.REPORTED_USES + 2)
    prepare(project, ["fetch"], {"src/main.ts": 'import { createUser } from "./gen/fetch";\n' + calls})
    report = SyncReport(result=None, apis=tuple(refresh(project.root, project.environ, DEFAULT_POLICY)))
    assert report.unproven == limits.REPORTED_USES + 2
    assert "and 2 more" in as_text(report)


def commit_with_old_schema(project):
    project.git("config", "user.name", "Test")
    project.git("config", "user.email", "test@example.invalid")
    project.write("api.json", schema())
    project.commit()
    project.write("api.json", RENAMED)


def test_stale_forms_are_not_green_until_they_are_accepted(project):
    prepare(project, WEB, FRONT_END, more='[checks]\ntypes = "true"\n')
    commit_with_old_schema(project)
    run = project.json("sync", "--commit", "--report", "../r.md", *ALLOW, code=1)
    assert (run["result"], run["reason"], run["commit"]) == ("unproven", "unchecked", None)
    assert {(one["path"], one["line"], one["kind"]) for one in run["apis"][0]["unproven"]} == expected(
        FRONT_END
    )
    assert project.read("../r.md").startswith("## Result: unproven\n")
    assert "src/columns.ts:6" in project.read("../r.md")

    text = project.run("sync", *ALLOW, code=1).stdout
    assert "Result: unproven" in text
    assert f"{len(expected(FRONT_END))} places may still" in text

    run = project.json("sync", "--accept", "--commit", *ALLOW)
    assert (run["result"], run["notes"]) == ("green", ["Accepted without proof: 12 places."])
    assert "Accepted without proof:\n- src/AddUser.tsx:11" in project.git("log", "-1", "--format=%B")
    assert project.json("sync", *ALLOW)["result"] == "unchanged"


def test_accepting_passes_no_failed_check(project):
    prepare(project, WEB, FRONT_END, more='[checks]\ntypes = "false"\n')
    assert project.json("sync", "--accept", *ALLOW, code=1)["result"] == "failing"


def test_the_agent_gets_the_places_until_none_is_open(project):
    files = {path: FRONT_END[path] for path in ("src/client.ts", "src/Profile.tsx")}
    prepare(project, WEB, files)
    commit_with_old_schema(project)
    project.server.script = [say("All is well.")]
    run = project.json("sync", "--fix", "coder", *ALLOW, code=1)
    assert (run["result"], run["attempts"], len(run["apis"][0]["unproven"])) == ("unproven", 1, 2)

    path = "src/Profile.tsx"
    project.server.script = [
        call("read", path=path),
        call("edit", path=path, old="full_name", new="display_name"),
        say("Renamed."),
        call("edit", path=path, old="// request", new="// retinue: checked full_name"),
        say("Marked."),
    ]
    run = project.json("sync", "--fix", "coder", "--commit", *ALLOW)
    first, second = project.server.requests[-1].prompts
    assert [f"{path}:{line}:" in prompt for prompt in (first, second) for line in (6, 10)] == [1, 1, 0, 1]
    assert (run["result"], run["apis"][0]["unproven"], run["apis"][0]["marked"]) == ("fixed", [], 1)
    assert [(flag["kind"], flag["line"]) for flag in run["flags"]] == [("new_suppression", 10)]
    assert run["commit"]


def barrel(count):
    files = {"src/all/index.ts": 'export * from "../gen/fetch";\n'}
    for n in range(count):
        files["src/all/index.ts"] += f'export * from "./part{n}";\n'
        files[f"src/all/part{n}/index.ts"] = 'export * from "./code";\n'
        files[f"src/all/part{n}/code.ts"] = (
            f'import {{ createUser, send{n // 2} as other }} from "@/all";\n'
            f"export const send{n} = (body) => createUser({{ body }});\n"
            f"other({{ full_name: '' }});\n"
        )
    return files


def python_barrel(count):
    files = {"app/__init__.py": "", "app/all.py": "from gen.models import *\n"}
    for n in range(count):
        files["app/all.py"] += f"from app.part{n} import *\n"
        files[f"app/part{n}.py"] = f"def make{n}(form):\n    return form\n"
        files[f"app/user{n}.py"] = f"from app.all import *\nUserCreate(**make{n}(x))\nprint('full_name')\n"
    return files


@pytest.mark.parametrize(("generator", "make"), [("fetch", barrel), ("pydantic", python_barrel)])
def test_work_grows_linearly_behind_a_barrel(project, generator, make):
    prepare(project, [generator], {})
    reports = refresh(project.root, project.environ, DEFAULT_POLICY)

    def work(count):
        for path, text in make(count).items():
            project.write(path, text)
        with cProfile.Profile() as profile:
            (report,) = search_again(project.root, project.environ, reports)
        assert len(report.unproven) == 2 * count
        return pstats.Stats(profile).total_calls

    _, small, middle, large = map(work, (10, 20, 50, 80))  # The first fills the caches.
    assert large - middle < 1.1 * (middle - small)
