import { readFileSync } from "node:fs";
import { createClient } from "./sdk/fetch/index.js";

const client = createClient({ baseUrl: readFileSync(0, "utf8"), auth: { ApiKeyAuth: "key" } });
const messages = [{ role: "user", content: "Hello" }];
const file = new File([readFileSync("notes.txt")], "notes.txt", { type: "text/plain" });
const speech = await client.audio.createSpeech({ body: { model: "small", input: "Hello", voice: "alloy" } });
const found = {
  speech: Buffer.from(await speech.arrayBuffer()).toString("hex"),
  chat: await client.chat.createChatCompletion({ body: { model: "small", messages } }),
  stream: await Array.fromAsync(await client.chat.createChatCompletion({ body: { model: "small", messages, stream: true } })),
  files: await Array.fromAsync(client.files.listFilesAll({ query: { limit: 2 } })),
  upload: await client.files.createFile({ body: { file, purpose: "user_data" } }),
  retried: await client.chat.createChatCompletion({ body: { model: "busy", messages } }),
  missing: await client.files
    .retrieveFile({ path: { file_id: "lost" } })
    .catch((error) => [error.status, error.message.includes("No such file.")]),
};
console.log(JSON.stringify(found));
