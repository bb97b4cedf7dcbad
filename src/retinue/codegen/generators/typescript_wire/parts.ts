// Bodies that are a sequence of unnamed parts, such as `multipart/mixed`.

import { framing, MAX_ITEM_LENGTH, textOf, type Framing, type Parse, type Reader } from "./wire.js";

/** The media type of a part for each kind of value. It is absent for a kind that the part cannot be. */
type Part = { json?: string; text?: string; file?: string };
type Fields = Record<string, string>;
type RawPart = { headers: Fields; content: Uint8Array };

/** A file with the further headers of its part, such as `content-range`. */
type FilePart = Blob & { name?: string; headers?: Fields };

const MAX_PARTS = 10_000;
const PADDING = 100;
const BOUNDARY = /;\s*boundary=(?:"([^"]{1,200})"|([^;\s"]{1,200}))/i;
const FILE_NAME = /;\s*filename(?:\*=utf-8'[^']*'([^;\s]*)|="([^"]*)"|=([^;\s]*))/i;
const JSON_TYPE = /^[^;]*[/+.-]json\s*(?:;|$)/i;
const TEXT_TYPE = /^text\/|^[^;]*[/+](?:xml|ya?ml|javascript)\s*(?:;|$)/i;
/** These describe one sending of a file, and not the file. */
const OWN_HEADERS = /^content-(?:type|length|transfer-encoding|disposition)$/i;

/** Returns a character for each byte, so that bytes can be searched as text. */
function characters(bytes: Uint8Array): string {
  let text = "";
  for (let at = 0; at < bytes.length; at += 8192) {
    text += Reflect.apply(String.fromCharCode, null, bytes.subarray(at, at + 8192)) as string;
  }
  return text;
}

function bytesOf(text: string): Uint8Array {
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}

function rawPart(raw: string): RawPart {
  const blank = /\n\r?\n/.exec(raw);
  const head = new TextDecoder().decode(bytesOf(raw.slice(0, blank?.index)));
  const fields = head.replace(/\r?\n[ \t]/g, " ").split("\n").flatMap((line) => {
    const colon = line.indexOf(":");
    return colon < 0 ? [] : [[line.slice(0, colon).trim().toLowerCase(), line.slice(colon + 1).trim()] as const];
  });
  return { headers: Object.fromEntries(fields), content: bytesOf(blank ? raw.slice(blank.index + blank[0].length) : "") };
}

/** Cuts a multipart body into its parts as its chunks arrive. `finish` throws if it was cut off. */
function splitter(type: string): { feed(chunk: Uint8Array): Generator<RawPart>; finish(): void } {
  const [, quoted, boundary = quoted] = BOUNDARY.exec(type) ?? [];
  if (!boundary) throw new TypeError("Its Content-Type names no boundary.");
  const delimiter = new RegExp(`\\n--${boundary.replace(/[^\w]/g, "\\$&")}(?:(--)|[ \\t]{0,${PADDING}}(?=\\r?\\n))`);
  const overlap = boundary.length + PADDING + "\n--\r\n".length;
  let [searched, rest, isOpen, isClosed] = ["", "\n", false, false];
  return {
    *feed(chunk) {
      if (!isClosed) rest += characters(chunk);
      for (let found; !isClosed && (found = delimiter.exec(rest)); ) {
        const [raw, wasOpen] = [searched + rest.slice(0, found.index), isOpen];
        [searched, rest, isOpen, isClosed] = ["", rest.slice(found.index + found[0].length), true, Boolean(found[1])];
        if (wasOpen) yield rawPart(raw.endsWith("\r") ? raw.slice(0, -1) : raw);
      }
      [searched, rest] = [searched + rest.slice(0, -overlap), rest.slice(-overlap)];
      if (searched.length > MAX_ITEM_LENGTH) throw new RangeError(`A part is longer than ${MAX_ITEM_LENGTH} bytes.`);
    },
    finish() {
      const isEndless = isOpen && /^multipart\/x-mixed-replace/i.test(type);
      if (!isClosed && !isEndless) throw new TypeError("It lacks the closing boundary.");
    },
  };
}

function kindOf(part: Part, type: string): keyof Part {
  if (part.json && (JSON_TYPE.test(type) || (TEXT_TYPE.test(part.json) && TEXT_TYPE.test(type)))) return "json";
  if (part.text && (TEXT_TYPE.test(type) || !part.file)) return "text";
  return part.file ? "file" : "json";
}

function transferred({ headers, content }: RawPart): Uint8Array {
  const encoding = headers["content-transfer-encoding"]?.toLowerCase();
  if (encoding === "base64") return bytesOf(atob(characters(content)));
  if (encoding !== "quoted-printable") return content;
  const unescaped = (_: string, hex?: string) => (hex ? String.fromCharCode(parseInt(hex, 16)) : "");
  return bytesOf(characters(content).replace(/=(?:([\da-f]{2})|\r?\n)/gi, unescaped));
}

const others = (headers: Fields = {}) => Object.entries(headers).filter(([name]) => !OWN_HEADERS.test(name));

function decoded(part: Part, raw: RawPart, parse: Parse): unknown {
  const type = raw.headers["content-type"] ?? "text/plain";
  const named = FILE_NAME.exec(raw.headers["content-disposition"] ?? "");
  const kind = named && part.file ? "file" : kindOf(part, type);
  // A string that is not text is described in its encoded form, by `contentEncoding`.
  const bytes = (kind !== "text" || TEXT_TYPE.test(type) ? transferred(raw) : raw.content).buffer as ArrayBuffer;
  if (kind !== "file") return kind === "text" ? textOf(bytes, type) : parse(textOf(bytes, type));
  const name = named?.[1] ? decodeURIComponent(named[1]) : named?.[2] || named?.[3] || "file";
  const given = raw.headers["content-type"] ?? "";
  // The constructor would lowercase the type, and with it the boundary of a nested multipart body.
  const file = Object.defineProperty(new File([bytes], name, { type: given }), "type", { value: given });
  return Object.assign(file, { headers: Object.fromEntries(others(raw.headers)) });
}

function fromFile(part: Part, file: FilePart): Fields {
  if (!part.file) throw new TypeError("A file is given for a part that cannot be one.");
  const { name = "file" } = file;
  const escaped = encodeURIComponent(name).replace(/['()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16)}`);
  const parameter = escaped === name ? `filename="${name}"` : `filename*=UTF-8''${escaped}`;
  const isNamed = name !== "file" || part.json || part.text; // a name tells a file from the other kinds
  return {
    "Content-Type": file.type || part.file,
    ...(isNamed ? { "Content-Disposition": `attachment; ${parameter}` } : {}),
    ...Object.fromEntries(others(file.headers)),
  };
}

function encoded(part: Part, value: unknown, json: (value: unknown) => string): [Fields, string | Blob] {
  if (value instanceof Blob) return [fromFile(part, value), value];
  const text = value instanceof Date ? value.toISOString() : value;
  if (typeof text === "string" && part.text) {
    const type = part.text.replace(/;\s*charset=[^;]*/i, "");
    return [{ "Content-Type": type !== part.text || /[^\0-\x7f]/.test(text) ? `${type}; charset=utf-8` : type }, text];
  }
  if (!part.json) throw new TypeError(`A part must be ${part.text ? "a string" : "a file"}.`);
  return [{ "Content-Type": part.json }, json(value ?? null)];
}

function headerLine([name, text]: [string, string]): string {
  if (/^[\w!#$%&'*+.^`|~-]+$/.test(name) && /^[ -~]*$/.test(text)) return `${name}: ${text}\r\n`;
  throw new TypeError(`The header ${JSON.stringify(name)} of a part must be printable ASCII.`);
}

/** `positions` describes the first parts, and last all further ones. */
export function parts(...positions: Part[]): Framing {
  const at = (index: number) => positions[Math.min(index, positions.length - 1)] ?? {};

  function reader(type: string, parse: Parse): Reader {
    const { feed, finish } = splitter(type);
    let count = 0;
    return {
      *feed(chunk) {
        for (const raw of feed(chunk)) yield decoded(at(count++), raw, parse);
      },
      finish() {
        finish();
        return [];
      },
    };
  }

  const writer: Framing["writer"] = (declared, json, first) => {
    const boundary = crypto.getRandomValues(new Uint32Array(4)).join("-");
    const needsRoot = first !== undefined && /^multipart\/related(?!.*;\s*type=)/i.test(declared);
    const root = needsRoot && encoded(at(0), first, json)[0]["Content-Type"]?.split(";")[0];
    let count = 0;
    return {
      type: `${declared.replace(BOUNDARY, "")}${root ? `; type=${JSON.stringify(root)}` : ""}; boundary=${boundary}`,
      item(value) {
        const [headers, content] = encoded(at(count++), value, json);
        return new Blob([`--${boundary}\r\n${Object.entries(headers).map(headerLine).join("")}\r\n`, content, "\r\n"]);
      },
      end: `--${boundary}--\r\n`,
    };
  };

  return framing(reader, writer, MAX_PARTS);
}
