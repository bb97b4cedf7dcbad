// Serves the generated Hono apps in `packages`. `/received` tells what their handlers got.
import { serve } from "@hono/node-server";
import { Hono } from "hono";

async function plain(value) {
  if (value instanceof Blob) return { bytes: [...new Uint8Array(await value.arrayBuffer())] };
  if (Array.isArray(value)) return Promise.all(value.map(plain));
  if (typeof value !== "object" || value === null) return value;
  if ("username" in value && "password" in value) return [value.username, value.password];
  return Object.fromEntries(await Promise.all(Object.entries(value).map(async ([name, part]) => [name, await plain(part)])));
}

const received = [];
const handler = (id) => async ({ path, query, headers, cookies, body, caller }) => {
  received.push(await plain({ id, arguments: { ...path, ...query, ...headers, ...cookies, body }, credentials: caller ?? {} }));
  return id.startsWith("echo") ? { status: 200, body } : { status: 204 };
};
const all = new Proxy({}, { get: (_, id) => handler(id) });
const app = new Hono().get("/received", (c) => c.json(received.splice(0)));
for (const [name, { createApp }] of Object.entries(packages)) {
  app.route(`/${name}`, createApp({ services: { all }, authenticate: ({ credentials }) => credentials }));
}
serve({ fetch: app.fetch, hostname: "127.0.0.1", port: 0 }, ({ port }) => console.log(`http://127.0.0.1:${port}`));
