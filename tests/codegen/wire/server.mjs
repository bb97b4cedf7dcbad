// Serves the generated `packages`. `/received` tells what their handlers got.
import { frameworks } from "./frameworks.mjs";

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
const options = { services: { all }, authenticate: ({ credentials }) => credentials };
frameworks[part](Object.entries(packages).map(([name, one]) => [`/${name}`, one, options]), received);
