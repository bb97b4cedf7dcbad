"""An API of users and items, and a front end for it with forms that are typed by `z.infer`.

A comment at the end of a line gives the kind of unproven place that it is once `full_name` is renamed.
"""

import json

from tests.support.generated import api, ref

TEXT = {"type": "string"}


def schema(name="full_name", title="title", search="search_text", public=None):
    """`public` is what responses call the name, if that differs."""

    def body(model):
        return {"description": "", "content": {"application/json": {"schema": ref(model)}}}

    def operation(called, answer, sent=None, **more):
        more |= {"requestBody": body(sent) | {"required": True}} if sent else {}
        return {"operationId": called, "tags": ["app"], "responses": {"200": body(answer)}, **more}

    def model(**properties):
        return {"type": "object", "properties": properties}

    named = {"type": "string", "description": "The name"}
    schemas = {
        "UserCreate": model(email=TEXT, password=TEXT, **{name: named}),
        "UserUpdate": model(email=TEXT, **{name: named}),
        "UserPublic": model(id=TEXT, email=TEXT, title=TEXT, **{public or name: named}),
        "UsersPublic": model(data={"type": "array", "items": ref("UserPublic")}),
        "Invitation": model(note=TEXT, guests={"type": "array", "items": ref("UserCreate")}),
        "Item": model(id=TEXT, price=TEXT, stock=TEXT, **{title: named}),
    }
    query = [{"name": search, "in": "query", "schema": TEXT}]
    paths = {
        "/users": {
            "get": operation("readUsers", "UsersPublic", parameters=query),
            "post": operation("createUser", "UserPublic", "UserCreate"),
        },
        "/users/{id}": {
            "parameters": [{"name": "id", "in": "path", "required": True, "schema": TEXT}],
            "patch": operation("updateUser", "UserPublic", "UserUpdate"),
        },
        "/me": {"patch": operation("updateMe", "UserPublic", "UserUpdate")},
        "/invitations": {"post": operation("invite", "UserPublic", "Invitation")},
        "/items": {"post": operation("createItem", "Item", "Item")},
    }
    return json.dumps(api(schemas, paths))


FRONT_END = {
    "src/client.ts": """
export * from "./gen/fetch";
export * from "./gen/hooks";
export type * from "./gen/types";
""",
    "src/AddUser.tsx": """
import { zodResolver } from "@hookform/resolvers/zod";
import { useMutation } from "@tanstack/react-query";
import { Controller, useForm } from "react-hook-form";
import { z } from "zod";
import { createUser, type UserCreate } from "@/client";

const fields = z
  .object({
    email: z.email(),
    full_name: z.string().optional(), // name
    password: z.string(),
  })
  .refine((values) => values.password !== values.email);
type Values = z.infer<typeof fields>;

export function AddUser() {
  const form = useForm<Values>({
    resolver: zodResolver(fields),
    defaultValues: { email: "", full_name: "" }, // name
  });
  const adding = useMutation({
    mutationFn: (user: UserCreate) => createUser({ body: user }), // request
  });
  const submit = (values: Values) => adding.mutate(values); // request
  return (
    <form onSubmit={form.handleSubmit(submit)}>
      <Controller name="email" render={({ field }) => <input {...field} />} />
      <Controller
        name="full_name" // name
        render={({ field }) => <input {...field} placeholder="Your full_name" />}
      />
    </form>
  );
}
""",
    "src/schemas.ts": """
import { z } from "zod";

export const editing = z.object({ full_name: z.string(), again: z.string() }); // name
""",
    "src/EditUser.tsx": """
import { useForm } from "react-hook-form";
import type { z } from "zod";
import { useUpdateUser } from "@/client";
import { editing } from "./schemas";

export function EditUser({ id }: { id: string }) {
  const { register, handleSubmit, formState } = useForm<z.infer<typeof editing>>();
  const { mutate } = useUpdateUser();
  const submit = handleSubmit(({ again, ...rest }) => {
    mutate({ path: { id }, body: { ...rest } }); // request
  });
  const input = <input {...register("full_name")} />; // name
  const error = formState.errors.full_name?.message; // name
  return <form onSubmit={submit}>{input}{error}</form>;
}
""",
    "src/Profile.tsx": """
import { useForm } from "react-hook-form";
import { z } from "zod";
import { updateMe } from "@/client";

const profile = z.object({ full_name: z.string() }); // name

export function Profile() {
  const form = useForm<z.infer<typeof profile>>();
  return <form onSubmit={form.handleSubmit((body) => updateMe({ body }))} />; // request
}
""",
    "src/columns.ts": """
import type { ColumnDef } from "@tanstack/react-table";
import type { UserPublic } from "@/client";

export const columns: ColumnDef<UserPublic>[] = [
  { accessorKey: "full_name", header: "Name" }, // name
  { accessorKey: "email", header: "Email" },
];
""",
    "src/AddItem.tsx": """
import { createItem } from "@/client";

export const addItem = (body: any) => createItem({ body });
""",
    "backend/migrations/add_names.py": 'add_column("user", "full_name")\n',
}
