// Keeps the parts of a page that are marked `data-live` as the server would render them now.
// Every page works without it.

const PAUSE_MILLISECONDS = 250;
// A card that has just moved ignores clicks this long, since they were meant for something else.
const SETTLING_MILLISECONDS = 700;
const connection = document.getElementById("connection");
let changes, isStale, isRefreshing, settling;

/** Changes only what differs, so that focus, drafts, open details and scrolling stay. */
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.nodeType !== Node.ELEMENT_NODE) return old.replaceWith(fresh);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    fresh.hasAttribute(name) ? old.setAttribute(name, fresh.getAttribute(name)) : old.removeAttribute(name);
  }
  const keyOf = (node) => node.getAttribute?.("id");
  const wanted = [...fresh.childNodes].filter(isSignificant);
  const keys = new Set(wanted.map(keyOf));
  const keyed = new Map([...old.children].map((child) => [keyOf(child), child]));
  for (const child of [...old.childNodes]) {
    if (!isSignificant(child) || (keyOf(child) && !keys.has(keyOf(child)))) child.remove();
  }
  wanted.forEach((child, index) => {
    const there = old.childNodes[index];
    const own = keyOf(child) ? keyed.get(keyOf(child)) : there && !keyOf(there) && there;
    if (!own || own !== there) old.insertBefore(own || child, there ?? null);
    if (own) patch(own, child);
  });
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
}

/** Tells whether a node is compared. White space between blocks is not: it would shift every sibling. */
function isSignificant(node) {
  const isBlank = node.nodeType === Node.TEXT_NODE && !node.data.trim();
  return !(isBlank && node.parentNode.matches("main, ol, ul, tbody, .stack, .grid"));
}

async function load(address, parts) {
  const response = await fetch(address);
  if (response.status === 401) return location.reload();
  if (!response.ok) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const layout = () => [...document.querySelectorAll(".pending")].map((each) => `${each.id} ${each.offsetTop}`).join();
  const before = layout();
  document.title = page.title;
  for (const part of parts) patch(part, page.getElementById(part.id) ?? part);
  if (layout() !== before) settle();
}

function settle() {
  document.body.toggleAttribute("data-settling", true);
  clearTimeout(settling);
  settling = setTimeout(() => document.body.removeAttribute("data-settling"), SETTLING_MILLISECONDS);
}

async function refresh() {
  isStale = true;
  if (isRefreshing) return;
  isRefreshing = true;
  while (isStale) {
    isStale = false;
    const started = performance.now();
    await load(location.href, document.querySelectorAll("[data-live]")).catch(() => {});
    // A page that is slow to make is asked for less often.
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MILLISECONDS + 2 * (performance.now() - started)));
  }
  isRefreshing = false;
}

/** Listens for changes. A hidden tab disconnects, since a browser has few connections to one server. */
function listen() {
  changes?.close();
  if (document.hidden || !document.querySelector("main[data-live], main [data-live]")) return;
  changes = new EventSource("/console/changes");
  changes.onmessage = () => {
    connection.textContent = "";
    refresh();
  };
  changes.onerror = () => {
    connection.textContent = "Not connected";
    refresh();
    if (changes.readyState === EventSource.CLOSED) setTimeout(listen, 2000);
  };
}

document.addEventListener("visibilitychange", listen);
document.addEventListener("submit", (event) => {
  if (event.target.closest(".pending") && document.body.hasAttribute("data-settling")) event.preventDefault();
});
for (const form of document.querySelectorAll("form[data-instant]")) {
  let searching = Promise.resolve();
  form.addEventListener("input", () => {
    searching = searching.catch(() => {}).then(() => {
      history.replaceState(null, "", `${form.action}?${new URLSearchParams(new FormData(form))}`);
      return load(location.href, [document.getElementById(form.dataset.instant)]);
    });
  });
}
// After a decision, the next card appears in the same place.
if (document.querySelector(".pending")) settle();
listen();
