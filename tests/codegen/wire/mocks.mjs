// Sends the requests on standard input to the generated `mocks`, and prints what answered each.
import { readFileSync } from "node:fs";
import { getResponse } from "msw";

const order = readFileSync("table/msw/handlers.ts", "utf8").match(/mock\w+(?=\(\))/g);
const seen = [];
for (const { id, url, init, data } of JSON.parse(readFileSync(0, "utf8"))) {
  const name = `mock${id[0].toUpperCase()}${id.slice(1)}`;
  let params;
  const own = mocks[name]((call) => ((params = call.params), { data }));
  // The operation's handler takes the place of its default one, among all the others.
  const handlers = mocks.handlers.map((one, index) => (order[index] === name ? own : one));
  const response = await getResponse(handlers, new Request(url, init));
  seen.push([id, params, await response?.text()]);
}
console.log(JSON.stringify(seen));
