// Selecting a piece of the code or a line of the schema highlights the other.

const code = document.getElementById("code");
const schema = document.getElementById("schema");
const origin = document.getElementById("origin");
const pieces = [...document.querySelectorAll("[data-pointer]")];
const lines = [...document.querySelectorAll("[data-place]")];
const extent = (piece) => [Number(piece.dataset.first), Number(piece.dataset.last)];
const size = (piece) => piece.dataset.last - piece.dataset.first;
let chosen;

function covers(piece, line) {
  const [first, last] = extent(piece);
  return first <= line.dataset.place && line.dataset.place <= last;
}

/** Scrolls one pane to an element, but only if that is out of sight. */
function reveal(pane, element) {
  if (!element) return;
  const frame = pane.getBoundingClientRect(), box = element.getClientRects()[0];
  if (box.top < frame.top || box.bottom > frame.bottom - 40) pane.scrollTop += box.top - frame.top - frame.height / 4;
}

function choose(piece) {
  if (!piece) return;
  chosen = piece;
  for (const each of pieces) each.classList.toggle("lit", each.dataset.pointer === piece.dataset.pointer);
  for (const line of lines) line.classList.toggle("lit", covers(piece, line));
  const first = schema.querySelector(".lit");
  origin.textContent = piece.dataset.pointer + (first ? `, line ${first.dataset.number}` : "");
  origin.classList.add("known");
  reveal(code, piece);
  reveal(schema, first);
}

function stepThrough(pane, order) {
  pane.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    choose(order[order.findIndex((each) => each === chosen || (pane === schema && each.dataset.pointer === chosen?.dataset.pointer)) + step]);
  });
}

if (code) {
  const onePerPlace = new Map(pieces.toReversed().map((piece) => [piece.dataset.pointer, piece]));
  const inSchemaOrder = [...onePerPlace.values()].sort((a, b) => a.dataset.first - b.dataset.first || size(b) - size(a));
  code.addEventListener("click", (event) => choose(event.target.closest("[data-pointer]")));
  schema.addEventListener("click", (event) => {
    const line = event.target.closest("[data-place]");
    if (line) choose(inSchemaOrder.filter((piece) => covers(piece, line)).sort((a, b) => size(a) - size(b))[0]);
  });
  stepThrough(code, pieces);
  stepThrough(schema, inSchemaOrder);
  for (const line of lines) line.classList.toggle("unused", !inSchemaOrder.some((piece) => covers(piece, line)));
  reveal(schema, schema.querySelector("[data-place]:not(.unused)"));
}
