// Answers each line `[FOLDER, SECONDS]` with the faults of the generated Zod there, as a line of JSON.
// Files are compiled one by one. A bundle would turn `const` into `var`, and hide a use before its definition.
const { readdirSync } = require("node:fs");
const path = require("node:path");
const { createInterface } = require("node:readline");
const { compileFunction } = require("node:vm");
const esbuild = require("esbuild");
const zod = require("zod");

zod.config({ jitless: true });

async function load(root) {
  const { outputFiles } = await esbuild.build({
    entryPoints: readdirSync(root, { recursive: true })
      .filter((name) => name.endsWith(".ts"))
      .map((name) => path.join(root, name)),
    outbase: root,
    outdir: root,
    format: "cjs",
    write: false,
    logLevel: "silent",
  });
  const files = new Map(outputFiles.map((file) => [file.path, file]));
  const modules = new Map();
  function exportsOf(file) {
    if (!modules.has(file)) {
      if (!files.has(file)) throw new Error(`Cannot find module '${path.relative(root, file)}'`);
      modules.set(file, { exports: {} });
      const need = (name) => (name[0] === "." ? exportsOf(path.resolve(file, "..", name)) : require(name));
      compileFunction(files.get(file).text, ["module", "require"])(modules.get(file), need);
    }
    return modules.get(file).exports;
  }
  return exportsOf(path.join(root, "zod", "index.js"));
}

async function faults(folder) {
  let place = "zod";
  let built = 0;
  try {
    for (const [name, schema] of Object.entries(await load(folder))) {
      if (!name.endsWith("Schema")) continue;
      place = name;
      // Getters and lazy schemas wait for the first value.
      schema.safeParse(null);
      built += 1;
    }
  } catch (error) {
    return { error: String(error.errors?.[0]?.text ?? error).slice(0, 600), place };
  }
  return { built };
}

(async () => {
  for await (const line of createInterface({ input: process.stdin })) {
    console.log(JSON.stringify(await faults(JSON.parse(line)[0])));
  }
})();
