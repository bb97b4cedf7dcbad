// The same job as commands.py, with srt as a library. The arguments are the count, its module and its settings.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";

const [count, library, settings] = process.argv.slice(2);
const { SandboxManager } = await import(library);
let start = performance.now();
await SandboxManager.initialize(JSON.parse(readFileSync(settings, "utf8")));
for (let left = Number(count); left > 0; left--) {
  const [status] = await once(spawn(await SandboxManager.wrapWithSandbox("true"), { shell: true }), "exit");
  if (status !== 0) throw new Error(`It exited with status ${status}.`);
  SandboxManager.cleanupAfterCommand();
  console.log(performance.now() - start);
  start = performance.now();
}
await SandboxManager.reset();
process.exit(0);
