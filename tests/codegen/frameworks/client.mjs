// Makes the calls on standard input with the `fetch` client in `gen`, and prints each status and body.
import { readFileSync } from "node:fs";
import * as client from "./gen/fetch/index.js";

const letters = (name) => name.replace(/[^a-z0-9]/gi, "").toLowerCase();
const revive = (_, value) => (value?.bytes ? new File([new Uint8Array(value.bytes)], "label.bin") : value);
const { address, scheme, calls } = JSON.parse(readFileSync(0, "utf8"), revive);
const outcomes = [];
for (const call of calls) {
  const name = Object.keys(client).find((name) => letters(name) === letters(call.id));
  const options = { baseUrl: address, auth: call.token ? { [scheme]: call.token } : {} };
  const { data, response, error } = await client[name](call.input, options).settled();
  if (error && error.kind !== "status") throw new Error(`${name}: ${error.message} ${JSON.stringify(error.issues)}`);
  outcomes.push(error ? [error.status, error.body ?? null] : [response.status, data ?? null]);
}
console.log(JSON.stringify(outcomes));
