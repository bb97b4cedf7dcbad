// Serves generated services with Hono or Express. `mounts` lists each prefix, package and options.
import { serve } from "@hono/node-server";
import express from "express";
import { Hono } from "hono";

const announce = ({ port }) => console.log(`http://127.0.0.1:${port}`);

export const frameworks = {
  hono(mounts, received) {
    const app = new Hono().get("/received", (c) => c.json(received?.splice(0)));
    for (const [prefix, one, options] of mounts) app.route(prefix, one.createApp(options));
    serve({ fetch: app.fetch, hostname: "127.0.0.1", port: 0 }, announce);
  },
  express(mounts, received) {
    const app = express().get("/received", (_, res) => res.json(received?.splice(0)));
    for (const [prefix, one, options] of mounts) app.use(prefix, one.createRouter(options));
    const server = app.listen(0, "127.0.0.1", () => announce(server.address()));
  },
};
