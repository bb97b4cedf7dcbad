// A Vite plugin that runs `retinue generate`, and shows its errors in the overlay.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

const HOW_TO_INSTALL =
  "Install it with `uv tool install git+URL` or `pipx install git+URL`, where URL is the repository that this " +
  "plugin came from, or give its path in the plugin's option `command`.";
const SHOWN_ERRORS = 20;

/** Returns the errors in one line of `generate --json`, as text. It is empty if there are none. */
function errorsOf(line) {
  const { error, apis = {} } = JSON.parse(line);
  if (error) return [error.message, error.hint].filter(Boolean).join("\n");
  const errors = Object.values(apis).flatMap(({ source, issues }) =>
    issues
      .filter(({ level }) => level === "error")
      .map(({ location, message }) => `${location.startsWith("/") ? `${source}#${location}` : location || source}: ${message}`),
  );
  const more = errors.length - SHOWN_ERRORS;
  return [...errors.slice(0, SHOWN_ERRORS), ...(more > 0 ? [`and ${more} more`] : [])].join("\n");
}

/** Starts `retinue generate`. `onRound` gets the errors of each round, and `onEnd` those of the program. */
function generate([program, ...first], flags, cwd, onRound, onEnd) {
  const child = spawn(program, [...first, "generate", "--json", ...flags], { cwd, stdio: ["ignore", "pipe", "pipe"] });
  let said = "";
  child.stderr.setEncoding("utf8").on("data", (text) => (said = (said + text).slice(-2000)));
  createInterface({ input: child.stdout }).on("line", (line) => line.startsWith("{") && onRound(errorsOf(line)));
  child.on("error", ({ code, message }) => {
    said = code === "ENOENT" ? `Retinue is not installed: there is no \`${program}\`. ${HOW_TO_INSTALL}` : message;
  });
  child.on("close", (code, signal) => onEnd(code === 0 ? "" : said.trim() || `Retinue ended with ${code ?? signal}.`));
  return child;
}

export default function retinue({ command = ["retinue"] } = {}) {
  let config, built, stop;
  return {
    name: "retinue",

    configResolved(resolved) {
      config = resolved;
    },

    async buildStart() {
      if (config.command !== "build") return;
      const errors = await (built ??= new Promise((resolve) => {
        let found = "";
        generate(command, [], config.root, (text) => (found = text), (text) => resolve(found || text));
      }));
      if (this.meta.watchMode) built = undefined;
      if (errors) this.error(errors);
    },

    async configureServer({ ws }) {
      let errors = "";
      const show = (to) => errors && to.send({ type: "error", err: { message: errors, stack: "", plugin: "retinue" } });
      ws.on("connection", () => show(ws));
      // Nothing is served before the first round, since the code that it imports may not exist yet.
      await new Promise((resolve) => {
        const report = (text) => {
          if (errors && !text) ws.send({ type: "full-reload" }); // the output may not have changed
          if ((errors = text)) config.logger.error(text);
          show(ws);
          resolve();
        };
        const child = generate(command, ["--watch"], config.root, report, (text) => child.killed || report(errors || text));
        stop = () => {
          process.off("exit", stop);
          child.kill();
        };
        process.on("exit", stop);
      });
    },

    closeBundle() {
      stop?.();
    },
  };
}
