// Writes JSON, in which a bigint is a number.

/** `JSON.stringify` refuses a bigint, so it is given one as a marked string, which then loses its quotes. */
export function stringify(value: unknown, replace = (one: unknown) => one): string {
  let mark = "";
  const written = JSON.stringify(value, (_, one) =>
    typeof one === "bigint" ? (mark ||= `${Math.random()}n`) + one : replace(one),
  );
  return mark ? written.replace(new RegExp(`"${mark}(-?\\d+)"`, "g"), "$1") : written;
}
