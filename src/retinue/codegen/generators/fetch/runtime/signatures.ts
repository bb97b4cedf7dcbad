// Verifies a webhook's signature, as Standard Webhooks describes it.

const TOLERANCE_SECONDS = 300;

/** A request's body, exactly as it arrived. */
export type RawBody = string | Uint8Array | ArrayBuffer;
export type ReceivedHeaders = { get(name: string): string | null } | Record<string, string | string[] | undefined>;

/** A webhook's signature or time is missing or wrong. */
export class WebhookVerificationError extends Error {
  override readonly name: string = "WebhookVerificationError";
}

function headerOf(headers: ReceivedHeaders, name: string): string {
  const text =
    typeof headers.get === "function"
      ? headers.get(name)
      : [Object.entries(headers).find(([key]) => key.toLowerCase() === name)?.[1] ?? []].flat().join(" ");
  if (!text) throw new WebhookVerificationError(`The header \`${name}\` is missing.`);
  return text;
}

function fromBase64(text: string) {
  try {
    return Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  } catch {
    return undefined;
  }
}

function bytesOf(body: RawBody): Uint8Array {
  if (typeof body === "string") return new TextEncoder().encode(body);
  if (typeof Object(body).byteLength !== "number") throw new TypeError("Give the body as it arrived, and not parsed.");
  return new Uint8Array(body);
}

export const textOf = (body: RawBody): string => new TextDecoder("utf-8", { fatal: true }).decode(bytesOf(body));

/** Throws unless the body was signed with `secret` at most `tolerance` seconds from now. */
export async function verify(body: RawBody, headers: ReceivedHeaders, secret: string, tolerance = TOLERANCE_SECONDS) {
  const raw = secret?.startsWith("whsec_") ? fromBase64(secret.slice(6)) : new TextEncoder().encode(secret ?? "");
  if (!raw?.length) throw new TypeError("The secret is empty, or is not Base64 after `whsec_`.");
  const [id, timestamp] = [headerOf(headers, "webhook-id"), headerOf(headers, "webhook-timestamp")];
  if (!/^\d+$/.test(timestamp) || !(Math.abs(Date.now() / 1000 - Number(timestamp)) <= tolerance)) {
    throw new WebhookVerificationError(`The timestamp is not within ${tolerance} seconds of now.`);
  }
  const key = await crypto.subtle.importKey("raw", raw, { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  const signed = await new Blob([`${id}.${timestamp}.`, bytesOf(body) as never]).arrayBuffer();
  const expected = new Uint8Array(await crypto.subtle.sign("HMAC", key, signed));
  // Every byte is compared, so that the time taken tells nothing.
  const matches = (given?: Uint8Array) =>
    given?.length === expected.length && !expected.reduce((differs, byte, at) => differs | (byte ^ given[at]!), 0);
  const signatures = headerOf(headers, "webhook-signature").split(/,?\s+/);
  if (!signatures.some((one) => one.startsWith("v1,") && matches(fromBase64(one.slice(3))))) {
    throw new WebhookVerificationError("No signature matches the body.");
  }
}
