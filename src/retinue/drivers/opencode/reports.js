// Adds to opencode's ACP output what that leaves out: each request's usage, each retry, and an error's status.
export const RetinueReports = async () => {
  const tell = (kind, params) =>
    process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", method: `_retinue/${kind}`, params })}\n`);
  let reply;

  return {
    // The variable is meant for opencode's own start, and npm ignores an empty one.
    "shell.env": async (_, { env }) => void (env.npm_config_fetch_retries = ""),

    event: async ({ event: { type, properties } }) => {
      const { info, part, status, error } = properties ?? {};
      if (type === "message.updated" && info.role === "assistant") {
        reply = { provider: info.providerID, model: info.modelID, summary: info.summary };
      }
      if (type === "message.part.updated" && part.type === "step-finish") tell("usage", { ...part, ...reply });
      if (type === "session.status" && status.type === "retry") tell("retry", status);
      if (type === "session.error" && error?.name === "APIError") tell("error", error.data);
    },
  };
};
