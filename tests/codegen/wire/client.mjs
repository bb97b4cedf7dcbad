// Makes the calls on standard input with the generated clients in `packages`, and prints each status.
import { readFileSync } from "node:fs";

const revive = (_, value) => (value?.bytes ? new Blob([new Uint8Array(value.bytes)]) : value);
const credential = (one) => (Array.isArray(one) ? { username: one[0], password: one[1] } : one);
const statuses = [];
for (const call of JSON.parse(readFileSync(0, "utf8"), revive)) {
  const auth = Object.fromEntries(Object.entries(call.credentials).map(([name, one]) => [name, credential(one)]));
  const { response, error } = await packages[call.package][call.id](call.input, { baseUrl: call.address, auth }).settled();
  statuses.push(error ? `${error.message} ${JSON.stringify(error.body)}` : response.status);
}
console.log(JSON.stringify(statuses));
