// Connects `serving.ts` to Hono.

import { Hono, type Context, type Env } from "hono";
import { basePath } from "hono/route";
import type { StatusCode } from "hono/utils/http-status";
import * as serving from "./serving.js";
import type { Scheme } from "./wire.js";

export type { Context, Env };
export type { Route } from "./serving.js";
export type { Bytes, Status } from "./wire.js";

/** What a handler returns: a reply that the document declares, or a `Response` of its own. */
export type Answer<Reply> = serving.Awaitable<serving.Declared<Reply> | Response>;
export type Authenticate<Credentials, Caller, E extends Env> = serving.Authenticate<Credentials, Caller, [c: Context<E>]>;
export type Settings<E extends Env> = serving.Settings<[c: Context<E>], Response>;

function exchangeOf<E extends Env>(c: Context<E>): serving.Exchange<[Context<E>], Response> {
  return {
    context: [c],
    get request() {
      return c.req.raw;
    },
    async body() {
      // Where a middleware has read the body, Hono has kept it.
      const stream = c.req.raw.bodyUsed ? new Blob([await c.req.arrayBuffer()]).stream() : c.req.raw.body;
      const reader = stream?.getReader();
      return { type: c.req.header("Content-Type") ?? "", read: async () => reader?.read() ?? { done: true } };
    },
    hasHeader: (name) => c.res.headers.has(name),
    setHeader: (name, value, append = false) => c.header(name, value, { append }),
    send(status, content) {
      // Hono drops the body.
      if (c.req.method === "HEAD" && typeof content === "object") content?.cancel().catch(() => {});
      return c.newResponse(content, status as StatusCode);
    },
    isOwn: (reply): reply is Response => "arrayBuffer" in (reply as object),
  };
}

/** Returns an app that serves the routes, which are tried in the given order. */
export function serve<E extends Env>(
  application: serving.Application<[Context<E>], Response>,
  routes: serving.Route[],
  schemes: Record<string, Scheme>,
): Hono<E> {
  const app = new Hono<E>();
  for (const route of routes) {
    const { method, segments, isOpen, match, answer } = serving.endpoint(application, route, schemes);
    // The pattern only finds candidates. An app that is mounted at `/api` gets `/api/` only through a wildcard.
    const steps = segments.map((one, index) => (/^[\w.~-]*$/.test(one) ? `/${one}` : `/:_${index}`)).join("");
    const pattern = route.path === "/" ? "/*" : isOpen ? `${steps}/*` : steps;
    // Hono routes HEAD as GET.
    app.on(method === "HEAD" ? "GET" : method, pattern, async (c, next) => {
      if (method === "HEAD" && c.req.method !== "HEAD") return next();
      const start = pattern.endsWith("*") ? basePath(c).replace(/\/$/, "").split("/").length : -segments.length;
      const below = new URL(c.req.url).pathname.split("/").slice(start);
      const texts = match(serving.normal(`/${below.join("/")}`), c.req.raw);
      return texts ? answer(exchangeOf(c), texts) : next();
    });
  }
  return app;
}
