import { readFileSync } from "node:fs";
import OpenAI from "openai";

const client = new OpenAI({ baseURL: readFileSync(0, "utf8"), apiKey: "key" });
const messages = [{ role: "user", content: "Hello" }];
const file = new File([readFileSync("notes.txt")], "notes.txt", { type: "text/plain" });
const speech = await client.audio.speech.create({ model: "small", input: "Hello", voice: "alloy" });
const found = {
  speech: Buffer.from(await speech.arrayBuffer()).toString("hex"),
  chat: await client.chat.completions.create({ model: "small", messages }),
  stream: await Array.fromAsync(await client.chat.completions.create({ model: "small", messages, stream: true })),
  files: await Array.fromAsync(client.files.list({ limit: 2 })),
  upload: await client.files.create({ file, purpose: "user_data" }),
  retried: await client.chat.completions.create({ model: "busy", messages }),
  missing: await client.files.retrieve("lost").catch((error) => [error.status, error.message.includes("No such file.")]),
};
console.log(JSON.stringify(found));
