// Connects `serving.ts` to Express.

import { Router, type Request, type Response as ExpressResponse } from "express";
import { bodyOf } from "./bodies.js";
import type { Head } from "./routing.js";
import * as serving from "./serving.js";
import type { Scheme } from "./wire.js";

export type { Request };
export type { Route } from "./serving.js";
export type { Bytes, Status } from "./wire.js";

/** The type of `res.locals`. */
export type Env = Record<string, any>;
export type Response<E extends Env = Env> = ExpressResponse<unknown, E>;
type Context<E extends Env> = [req: Request, res: Response<E>];

/** What a handler returns: a reply that the document declares, or `res` if it answers through that. */
export type Answer<Reply> = serving.Awaitable<serving.Declared<Reply> | Response<any>>;
export type Authenticate<Credentials, Caller, E extends Env> = serving.Authenticate<Credentials, Caller, Context<E>>;
export type Settings<E extends Env> = serving.Settings<Context<E>, unknown>;

/** Of the address, only the query is read. `req.query` would depend on the app's parser. */
function headOf(req: Request): Head {
  let headers: Headers | undefined;
  return {
    url: `http://localhost/${/\?.*/s.exec(req.url)?.[0] ?? ""}`,
    get headers() {
      const lines = () => Object.entries(req.headers).filter(([name, value]) => name[0] !== ":" && value !== undefined);
      return (headers ??= new Headers(lines().map(([name, value]): [string, string] => [name, [value].flat().join(", ")])));
    },
  };
}

/** Sends a stream as fast as the client reads it, and cancels it when the client leaves. */
async function pipe(stream: ReadableStream<Uint8Array>, res: Response<any>): Promise<void> {
  const reader = stream.getReader();
  const cancel = () => reader.cancel().catch(() => {});
  if (res.destroyed || res.req.method === "HEAD") return void (cancel(), res.end());
  let resume = () => {};
  res.on("drain", () => resume()).on("close", () => (cancel(), resume()));
  res.flushHeaders();
  try {
    for (let chunk = await reader.read(); !chunk.done && !res.destroyed; chunk = await reader.read()) {
      if (!res.write(chunk.value)) await new Promise<void>((resolve) => (resume = resolve));
    }
    res.end();
  } catch (error) {
    res.destroy(); // or else an error handler could end the body as if it were whole
    throw error;
  }
}

function exchangeOf<E extends Env>(request: Head, req: Request, res: Response<E>): serving.Exchange<Context<E>> {
  return {
    context: [req, res],
    request,
    body: (payloads) => bodyOf(req, payloads),
    hasHeader: (name) => res.hasHeader(name),
    // Unlike `set`, these add no charset to a media type.
    setHeader: (name, value, append) => void (append ? res.appendHeader(name, value) : res.setHeader(name, value)),
    send(status, content) {
      res.status(status);
      return content && typeof content === "object" ? pipe(content, res) : res.end(content ?? undefined);
    },
    isOwn: (reply): reply is unknown => reply === res || (reply === undefined && res.headersSent),
  };
}

/** Returns a router that serves the routes, which are tried in the given order. */
export function serve<E extends Env>(
  application: serving.Application<Context<E>, unknown>,
  routes: serving.Route[],
  schemes: Record<string, Scheme>,
): Router {
  const endpoints = routes.map((route) => serving.endpoint(application, route, schemes));
  return Router({ mergeParams: true }).use(async (req, res, next) => {
    // As in Express, `/%61dmin` is not `/admin`. Otherwise it would get round a middleware for that path.
    const path = req.path.replace(/%[\da-f]{2}/gi, (escape) => escape.toUpperCase());
    const request = headOf(req);
    for (const { method, match, answer } of endpoints) {
      const texts = (method === req.method || (method === "GET" && req.method === "HEAD")) && match(path, request);
      if (texts) return void (await answer(exchangeOf(request, req, res as Response<E>), texts));
    }
    next();
  });
}
