// Keeps a page up to date, and keeps what is being typed. Every page and form also works without it.
"use strict";

const REFRESH_MS = 3000;
const PATIENCE_MS = 8000;
const SINCE = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const { home, refresh: scope, method, operator, saved } = document.body.dataset;
let lastContact = new Date();
let refreshesBegun = 0;
let refreshShown = 0;
let submitting = false;

// Reloading the answer to a form would send that form again.
const reload = () => (method === "POST" ? location.replace(home) : location.reload());

function reportZone() {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const cookie = `station_zone=${zone}`;
  const isSet = () => document.cookie.split("; ").includes(cookie);
  if (isSet()) return;
  document.cookie = `${cookie}; path=${home}; max-age=31536000; samesite=lax`;
  if (isSet() && scope && zone !== document.documentElement.dataset.zone) reload();
}

// A note outlives a reload, a look and a new login in this tab, until the gateway has recorded it.
const draftName = (name) => `note/${operator}/${name}`;

function restoreDrafts() {
  for (const note of document.querySelectorAll("[data-draft]")) {
    note.value ||= sessionStorage.getItem(draftName(note.dataset.draft)) ?? "";
  }
}

// Makes `old` like `fresh` in place, so that focus, ticks, open details and typed text stay as they are.
function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep") || old.isEqualNode(fresh)) return;
  const users = old.matches("details") ? ["open"] : old.matches("input:not([type=hidden])") ? ["value", "checked"] : [];
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (users.includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  if (!old.matches("textarea")) patchChildren(old, fresh);
}

function patchChildren(old, fresh) {
  const kind = (node) => `${node.nodeName}#${node.id ?? ""}#${node.name ?? ""}`;
  const spare = [...old.childNodes];
  const pairs = [...fresh.childNodes].map((child) => {
    const index = spare.findIndex((node) => kind(node) === kind(child));
    return [index < 0 ? null : spare.splice(index, 1)[0], child];
  });
  for (const node of spare) node.remove();
  let previous = null;
  for (const [kept, child] of pairs) {
    const node = kept ?? child;
    // Moving an element would take its focus away, so one that is already in order stays where it is.
    const inOrder = kept && (!previous || previous.compareDocumentPosition(kept) & Node.DOCUMENT_POSITION_FOLLOWING);
    if (!inOrder) previous ? previous.after(node) : old.prepend(node);
    if (kept) patch(kept, child);
    previous = node;
  }
}

function show(fresh, id) {
  const ticked = [...document.querySelectorAll("[type=checkbox]:checked")].map((box) => box.value);
  const focused = document.activeElement;
  patch(document.getElementById(id), fresh.getElementById(id));
  // An entry that has become more urgent is a new row in another group.
  for (const box of document.querySelectorAll("[type=checkbox]")) box.checked = ticked.includes(box.value);
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

// `trouble` is "lost" without an answer, "failed" with one that lacks the page, and else null.
function showContact(trouble) {
  const banner = document.querySelector("#contact .banner");
  if (!trouble) lastContact = new Date();
  const since = lastContact.toLocaleString(document.documentElement.lang, SINCE);
  if (banner.querySelector("time").textContent !== since) banner.querySelector("time").textContent = since;
  for (const sentence of banner.querySelectorAll("[data-trouble]")) sentence.hidden = sentence.dataset.trouble !== trouble;
  banner.hidden = !trouble;
  document.body.classList.toggle("stale", Boolean(trouble));
  if (trouble !== "lost") return;
  // Only the gateway knows how things stand. Its next answer puts all this back.
  document.getElementById("standing").hidden = true;
  for (const link of document.querySelectorAll("#links li")) {
    link.className = "link unknown";
    link.querySelector("b").textContent = link.parentNode.dataset.unknown;
  }
}

async function refresh() {
  const turn = ++refreshesBegun;
  // A page that only keeps its header fresh does not run its search again.
  const [response, text] = await fetch(scope === "page" ? location.href : `${home}/standing`, {
    headers: { "X-Refresh": "1", "Accept-Language": document.documentElement.lang },
    signal: AbortSignal.timeout(PATIENCE_MS),
  })
    .then(async (response) => [response, await response.text()])
    .catch(() => [null, ""]);
  if (turn < refreshShown) return;
  refreshShown = turn;
  const fresh = new DOMParser().parseFromString(text, "text/html");
  if (submitting) return;
  if (response?.status === 401) return reload();
  if (!fresh.getElementById("standing")) return showContact("lost");
  // Another tab may have logged in anew, perhaps as someone else.
  if (fresh.body.dataset.operator !== operator) return reload();
  for (const field of document.getElementsByName("csrf")) field.value = fresh.querySelector("[name=csrf]").value;
  show(fresh, "links");
  show(fresh, "standing");
  if (response.ok && scope === "page") {
    show(fresh, "main");
    document.title = fresh.title;
    restoreDrafts();
  }
  showContact(response.ok || document.getElementById("error") ? null : "failed");
}

async function keepFresh() {
  await refresh().finally(() => setTimeout(keepFresh, REFRESH_MS));
}

document.addEventListener("input", ({ target }) => {
  if (target.dataset.draft) sessionStorage.setItem(draftName(target.dataset.draft), target.value);
});

// A second tap would abandon the first request and hide its answer.
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (submitting) return event.preventDefault();
  submitting = true;
  const button = event.submitter;
  button?.setAttribute("aria-busy", "true");
  const release = () => {
    submitting = false;
    button?.removeAttribute("aria-busy");
  };
  addEventListener("pageshow", release, { once: true });
  setTimeout(release, 2 * PATIENCE_MS); // The browser may have been told to stop loading.
});

reportZone();
if (saved) sessionStorage.removeItem(draftName(saved));
restoreDrafts();
if (scope && operator) {
  setTimeout(keepFresh, REFRESH_MS);
  // A tablet that wakes must not go on showing what was so when it fell asleep.
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
}
// The gateway never sees the part of an address after "#", and the browser carries it over a redirect.
const login = document.getElementById("login");
if (login) login.action += location.hash;
