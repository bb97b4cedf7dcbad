// Serves the operations of `streams.py`.
import { createReadStream } from "node:fs";
import { frameworks } from "./frameworks.mjs";

let [proceed, stopped] = [Promise.withResolvers(), Promise.withResolvers()];
const visitor = (name) => ({ name, password: "a", hash: "b", pet: { kind: "cat", chip: "c" } });

async function* generated(mode, item) {
  [proceed, stopped] = [Promise.withResolvers(), Promise.withResolvers()];
  const own = stopped;
  try {
    yield item("Ada");
    if (mode === "fail") throw new Error("This is meant to fail.");
    while (mode === "endless") yield item("Ada");
    await proceed.promise;
    yield item("Bo");
  } finally {
    own.resolve();
  }
}

const feed = (item) => ({ query: { mode } }) => ({
  status: 200,
  body: mode === "list" ? [item("Ada"), item("Bo")] : generated(mode, item),
});
const streams = {
  feedevents: feed((name) => ({ event: "in", data: visitor(name) })),
  feeddata: feed(visitor),
  feedlines: feed(visitor),
  feedrecords: feed(visitor),
  proceed: () => (proceed.resolve(), { status: 204 }),
  stopped: () => stopped.promise.then(() => ({ status: 204 })),
  reflect: ({ body }) => ({ status: 200, body }),
  download: () => ({ status: 200, body: createReadStream("file.bin") }),
  chat: ({ body }) => ({ status: 200, body: body.stream ? [visitor("Ada")].values() : visitor("Ada") }),
  speak: ({ body }) => ({
    status: 200,
    body: ReadableStream.from(body.stream_format === "sse" ? [visitor("Ada")] : [Buffer.from("a"), Buffer.from("b")]),
  }),
};
frameworks[part]([["/", packages.table, { services: { streams } }]]);
