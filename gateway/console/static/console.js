// Keeps a page up to date, and keeps what is being typed. Every page and form also works without it.
"use strict";

const REFRESH_MS = 3000;
const PATIENCE_MS = 8000;
const { home, refresh: scope, operator, saved } = document.body.dataset;
let lastContact = new Date();
let submitting = false;

function reportZone() {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const cookie = `station_zone=${zone}`;
  const isSet = () => document.cookie.split("; ").includes(cookie);
  if (isSet()) return;
  document.cookie = `${cookie}; path=${home}; max-age=31536000; samesite=lax`;
  if (isSet() && scope && zone !== document.documentElement.dataset.zone) location.reload();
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

function showContact(isLost) {
  const banner = document.querySelector("#contact .banner");
  if (isLost && banner.hidden) {
    banner.querySelector("time").textContent = lastContact.toLocaleTimeString(document.documentElement.lang, { hourCycle: "h23" });
  }
  banner.hidden = !isLost;
  document.body.classList.toggle("stale", isLost);
  if (!isLost) lastContact = new Date();
}

async function refresh() {
  try {
    // A page that only keeps its header fresh does not run its search again.
    const response = await fetch(scope === "page" ? location.href : `${home}/standing`, {
      headers: { "X-Refresh": "1", "Accept-Language": document.documentElement.lang },
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    if (submitting) return;
    if (response.status === 401) return location.reload();
    if (!fresh.getElementById("standing")) return showContact(true);
    show(fresh, "links");
    show(fresh, "standing");
    if (response.ok && scope === "page") {
      show(fresh, "main");
      document.title = fresh.title;
      restoreDrafts();
    }
    showContact(false);
    document.body.classList.toggle("stale", !response.ok);
  } catch {
    showContact(true);
  }
}

async function keepFresh() {
  await refresh();
  setTimeout(keepFresh, REFRESH_MS);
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
if (scope && operator) setTimeout(keepFresh, REFRESH_MS);
