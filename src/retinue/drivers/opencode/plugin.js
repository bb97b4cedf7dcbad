// Reports the conversation on opencode's screen to Retinue's hook, one event at a time and in order.
import { spawn } from "node:child_process";

const DIALOG = /^(permission|question)\.(asked|replied|rejected)$/;

export const Retinue = async ({ client }, { hook }) => {
  let reports = Promise.resolve();
  // The session that was prompted last, and its turn while that lasts
  let session, turn;
  // After compaction, the reminder is part of the system prompt until the next prompt can carry it.
  let recalled;

  const tell = (event, details) => {
    const payload = JSON.stringify({ event, session, ...details });
    return (reports = reports.then(() => run(hook, payload)).catch(() => ({})));
  };

  const end = async () => {
    const { asked, messages, parts } = turn;
    const id = session;
    turn = undefined;
    const { continuation: text } = await tell("idle", { messages: told(messages, parts) });
    if (text) await client.session.promptAsync({ path: { id }, body: { ...asked, parts: [{ type: "text", text }] } });
  };

  tell("start");
  return {
    "chat.message": async ({ sessionID, agent, model, variant }, { message, parts }) => {
      if (sessionID !== session) {
        const { data } = await client.session.get({ path: { id: sessionID } });
        if (data?.parentID) return;
        turn = undefined;
      }
      if (recalled || sessionID !== session) tell("unaware");
      [session, recalled] = [sessionID, undefined];
      turn ??= { asked: { agent, model, variant }, messages: new Map(), parts: new Map() };
      const { reminder: text } = await tell("prompt", { prompt: textOf(parts) });
      if (text) {
        const id = `${parts.at(-1).id}r`; // Parts are ordered by id.
        parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
      }
    },

    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const text = sessionID === session && (await recalled)?.reminder;
      if (text) system.push(text);
    },

    event: async ({ event: { type, properties } }) => {
      if (DIALOG.test(type)) tell(type.endsWith(".asked") ? "dialog" : "progress");
      if (!session || properties?.sessionID !== session) return;
      if (type === "session.compacted") recalled = tell("compacted");
      if (!turn) return;
      const { info, part } = properties;
      if (type === "message.updated" && info.role === "assistant") turn.messages.set(info.id, info);
      if (type === "message.part.updated") turn.parts.set(part.id, part);
      // An error before the first request, such as an unknown model, is all that ends that turn.
      if (type === "session.idle" || (type === "session.error" && !turn.messages.size)) await end().catch(() => {});
    },
  };
};

function told(messages, parts) {
  return [...messages.values()].map(({ id, finish, error, summary, tokens, cost }) => {
    const own = [...parts.values()].filter((part) => part.messageID === id);
    const calls = own.filter((part) => part.type === "tool").length;
    return { finish, failed: !!error, summary: !!summary, tokens, cost, calls, text: textOf(own) };
  });
}

function textOf(parts) {
  return parts
    .filter((part) => part.type === "text" && !part.synthetic)
    .map((part) => part.text)
    .join("\n");
}

function run([program, ...words], payload) {
  return new Promise((resolve, reject) => {
    const child = spawn(program, words, { stdio: ["pipe", "pipe", "ignore"] });
    const chunks = [];
    child.on("error", reject).on("close", () => resolve(Buffer.concat(chunks).toString()));
    child.stdout.on("data", (chunk) => chunks.push(chunk));
    child.stdin.on("error", reject).end(payload);
  }).then((output) => JSON.parse(output.trim() || "{}"));
}
