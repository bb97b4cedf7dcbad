// Makes the calls on standard input with the generated clients in `packages`, and prints each status or result.
import { readFileSync } from "node:fs";

const revive = (_, value) => (value?.bytes ? new Blob([new Uint8Array(value.bytes)]) : value);
const credential = (one) => (Array.isArray(one) ? { username: one[0], password: one[1] } : one);
const statuses = [];
for (const call of JSON.parse(readFileSync(0, "utf8"), revive)) {
  const auth = Object.fromEntries(Object.entries(call.credentials).map(([name, one]) => [name, credential(one)]));
  const { data, response, error } = await packages[call.package][call.id](call.input, { baseUrl: call.address, auth }).settled();
  if (error) statuses.push(error.kind === "request" ? "refused" : `${error.message} ${JSON.stringify(error.body)}`);
  else statuses.push(call.for_data ? (data?.[Symbol.asyncIterator] ? await Array.fromAsync(data) : data) : response.status);
}
console.log(JSON.stringify(statuses));
