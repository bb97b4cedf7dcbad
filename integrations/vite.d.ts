import type { Plugin } from "vite";

export interface Options {
  /** The program and its first arguments, such as `["uv", "run", "retinue"]`. By default `retinue` on PATH. */
  command?: string[];
}

/** Generates the APIs of `retinue.toml` before a build, and on every change while the dev server runs. */
export default function retinue(options?: Options): Plugin;
