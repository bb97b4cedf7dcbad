"""A Vite and React app on the generated Express server, and what `sync` finds in it after a rename."""

import json
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.browser import chromium
from tests.support.generated import api, record, ref
from tests.support.node import TIMEOUT, node_environment, node_modules
from tests.support.pets import ALLOW

expect = pytest.importorskip("playwright.sync_api").expect

TEXT, INTEGER = {"type": "string"}, {"type": "integer"}


def schema(name):
    def content(model):
        return {"description": "", "content": {"application/json": {"schema": model}}}

    def sending(called, **more):
        parts = {"requestBody": content(ref("NewUser")) | {"required": True}}
        return (
            {"operationId": called, "tags": ["users"], "responses": {"200": content(ref("User"))}}
            | parts
            | more
        )

    own = {"email": TEXT | {"format": "email"}, name: TEXT | {"description": "As on a passport."}}
    page = record(data={"type": "array", "items": ref("User")}, next_cursor=TEXT) | {"required": ["data"]}
    listing = {
        "operationId": "listUsers",
        "tags": ["users"],
        "parameters": [{"name": "cursor", "in": "query", "schema": TEXT}],
        "responses": {"200": content(page)},
    }
    by_id = [{"name": "id", "in": "path", "required": True, "schema": INTEGER}]
    paths = {
        "/users": {"get": listing, "post": sending("addUser")},
        "/users/{id}": {"patch": sending("updateUser", parameters=by_id)},
    }
    models = {
        "NewUser": record(**own) | {"required": ["email"]},
        "User": record(id=INTEGER, **own) | {"required": ["id", "email"]},
    }
    return json.dumps(api(models, paths))


# A line that depends on `full_name` ends with a comment that says so.
FILES = {
    "retinue.toml": """
[apis.team]
source = "api.json"
generators = ["express", "react-form", "react-table"]
output = "src/gen"
""",
    ".gitignore": "node_modules\ndist\nserver.cjs\n",
    "index.html": """<!doctype html><html lang="en"><meta charset="utf-8"><title>Team</title>
<link rel="icon" href="data:,"><main id="root"></main><script type="module" src="/src/main.tsx"></script>""",
    "src/main.tsx": """
import { QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { useState } from "react";
import { createRoot } from "react-dom/client";
import { configure } from "./gen/fetch";
import { AddUserForm } from "./gen/forms";
import "./gen/forms/form.css";
import { listUsersKey } from "./gen/hooks";
import { ListUsersSelect, ListUsersTable, type RowOf } from "./gen/tables";
import "./gen/tables/table.css";
import { Rename } from "./Rename";

configure({ baseUrl: "/api" });
const client = new QueryClient();
const reload = () => client.invalidateQueries({ queryKey: listUsersKey() });

function App() {
  const [user, setUser] = useState<RowOf<typeof ListUsersTable>>();
  return (
    <>
      <AddUserForm
        defaultValues={{ full_name: "Nobody" }} // stale
        submitLabel="Add"
        onSuccess={reload}
      />
      <ListUsersTable
        caption="Users"
        columns={[
          { accessorKey: "full_name", header: "Name" }, // stale
          "email",
        ]}
      />
      <ListUsersSelect label="User" value={user?.id} onChange={(_, row) => setUser(row)} />
      {user && <Rename key={user.id} user={user} onDone={reload} />}
    </>
  );
}

createRoot(document.getElementById("root")!).render(
  <QueryClientProvider client={client}><App /></QueryClientProvider>,
);
""",
    "src/Rename.tsx": """
import { useForm } from "react-hook-form";
import { z } from "zod";
import { useUpdateUser } from "./gen/hooks";
import type { User } from "./gen/types";

const fields = z.object({
  email: z.string(),
  full_name: z.string(), // stale
});

export function Rename({ user, onDone }: { user: User; onDone: () => void }) {
  const form = useForm<z.infer<typeof fields>>({ defaultValues: { email: user.email } });
  const { mutate } = useUpdateUser({ onSuccess: onDone });
  const submit = form.handleSubmit((values) => {
    mutate({ path: { id: user.id }, body: fields.parse(values) }); // stale
  });
  const name = form.register("full_name"); // stale
  const before = user.full_name; // stale
  return (
    <form onSubmit={submit}>
      <input aria-label="New name" placeholder={before} {...name} /> <button>Rename</button>
    </form>
  );
}
""",
    "src/server.ts": """
import express from "express";
import { createRouter, type UsersService } from "./gen/express";
import type { User } from "./gen/types";

const all: User[] = [
  { id: 1, email: "ann@example.com", full_name: "Ann" }, // stale
  { id: 2, email: "bob@example.com" },
];
const users: UsersService = {
  listUsers({ query }) {
    const start = Number(query.cursor ?? 0);
    const more = start + 2 < all.length && { next_cursor: `${start + 2}` };
    return { status: 200, body: { data: all.slice(start, start + 2), ...more } };
  },
  addUser: ({ body }) => ({ status: 200, body: (all[all.length] = { ...body, id: all.length + 1 }) }),
  updateUser: ({ path, body }) => ({ status: 200, body: Object.assign(all[path.id - 1], body) }),
};
const app = express().use("/api", createRouter({ services: { users } })).use(express.static("dist"));
const server = app.listen(0, "127.0.0.1", () => console.log((server.address() as any).port));
""",
}


@contextmanager
def served(root):
    """Builds the app with Vite, and gives the address of its server."""
    (root / "node_modules").symlink_to(node_modules())
    options = {"cwd": root, "env": node_environment(), "text": True}
    for command in ("vite build", "esbuild src/server.ts --bundle --platform=node --outfile=server.cjs"):
        done = subprocess.run(
            f"node_modules/.bin/{command}".split(), capture_output=True, timeout=TIMEOUT, **options
        )
        assert done.returncode == 0, done.stdout + done.stderr
    with subprocess.Popen(["node", "server.cjs"], stdout=subprocess.PIPE, **options) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


def use(page):
    names = page.get_by_role("table", name="Users").locator("td:first-child")
    expect(names).to_have_text(["Ann", ""])
    page.get_by_role("button", name="Add").click()
    expect(page.get_by_label("Email")).to_have_accessible_description("This is required.")
    page.get_by_label("Email").fill("cy@example.com")
    page.get_by_label("Full name").fill("<i>Cy</i>")
    page.get_by_role("button", name="Add").click()
    page.get_by_role("button", name="Next").click()
    expect(names).to_have_text(["<i>Cy</i>"])

    select = page.get_by_role("combobox", name="User")
    expect(select.locator("option")).to_have_text(["", "Ann", "bob@example.com", "<i>Cy</i>"])
    select.select_option(label="<i>Cy</i>")
    page.get_by_label("New name").fill("Cyd")
    page.get_by_role("button", name="Rename").click()
    expect(names).to_have_text(["Cyd"])
    expect(select.locator("option:checked")).to_have_text("Cyd")


def test_the_app_works_and_sync_lists_every_place_that_a_rename_leaves_stale(project):
    for path, text in {**FILES, "api.json": schema("full_name")}.items():
        project.write(path, text)
    project.run("generate")
    project.commit()
    with served(project.root) as address, chromium() as browser:
        page, errors = browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(address)
        use(page)
        assert errors == []

    project.write("api.json", schema("display_name"))
    run = project.json("sync", *ALLOW, code=1)
    (report,) = run["apis"]
    lines = [(path, *line) for path, text in FILES.items() for line in enumerate(text.split("\n"), 1)]
    stale = {(path, number) for path, number, text in lines if text.endswith("// stale")}
    assert {(one["path"], one["line"]) for one in report["uses"] + report["unproven"]} == stale
    assert run["result"] == "unproven"
