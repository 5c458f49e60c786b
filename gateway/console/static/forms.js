// Sends the forms that have `data-send` from the page, so that none fails unseen, and clears away old notices.
"use strict";

(() => {
  const ANSWER_MS = 45000;
  const NOTICE_MS = 15000;
  const texts = document.currentScript.dataset;
  const notices = document.getElementById("notices");
  const sending = new Set();
  const entryState = () => document.querySelector("#state .badge")?.className ?? "";
  const clearNotices = () => notices.querySelectorAll("p:not(.busy)").forEach((old) => old.remove());
  // A failure is remembered in the tab, since the page may be reloaded or left for the login before it is read.
  const unheard = `unheard/${location.pathname}`;
  const remember = (text) => sessionStorage.setItem(unheard, JSON.stringify({ text, state: entryState() }));

  // A notice of a failure stays until it is dismissed or overtaken. Any other is soon out of date.
  function limitLife(notice) {
    if (!notice.matches(".bad")) return setTimeout(() => notice.remove(), NOTICE_MS);
    const button = notice.appendChild(document.createElement("button"));
    button.className = "dismiss";
    button.ariaLabel = texts.dismiss;
    button.onclick = () => {
      notice.remove();
      sessionStorage.removeItem(unheard);
    };
  }

  function tell(tone, text) {
    const notice = notices.appendChild(document.createElement("p"));
    Object.assign(notice, { className: `notice ${tone}`, role: tone === "bad" ? "alert" : "status", textContent: text });
    return notice;
  }

  function fail(text) {
    remember(text);
    limitLife(tell("bad", text));
    notices.scrollIntoView({ block: "center" });
  }

  const pageIn = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");
  const mayLeave = (form) => form.dataset.send !== "in-place";

  async function send(form, button) {
    if (mayLeave(form)) remember(texts.unanswered);
    const signal = AbortSignal.timeout(ANSWER_MS);
    const body = new URLSearchParams(new FormData(form, button));
    const response = await fetch(form.action, { method: "POST", body, headers: { "X-Form": "1" }, signal });
    const next = response.headers.get("Location");
    if (response.status !== 204) {
      return fail((await pageIn(response)).querySelector("#error h1")?.textContent ?? texts.unanswered);
    }
    if (next.startsWith(`${document.body.dataset.home}/login`)) return fail(texts.loggedOut);
    if (mayLeave(form)) sessionStorage.removeItem(unheard);
    // The page that the other form leads to will show this one's notice too.
    if ([...sending].some((other) => other !== form && mayLeave(other))) return;
    if (mayLeave(form)) return new Promise(() => location.assign(next)); // It stays busy until the page is gone.
    const told = [...(await pageIn(await fetch(next, { signal }))).querySelectorAll("#notices > p")];
    await refresh();
    notices.append(...told);
    told.forEach(limitLife);
    notices.scrollIntoView({ block: "center" });
  }

  // Each form is sent once at a time, and none waits for another.
  async function submit(event) {
    const form = event.target;
    if (!form.matches("[data-send]")) return;
    event.preventDefault();
    event.stopPropagation();
    if (sending.has(form)) return;
    sending.add(form);
    sessionStorage.removeItem(unheard);
    clearNotices();
    const waiting = tell("plain busy", `${event.submitter?.textContent ?? ""} · ${texts.waiting}`);
    await send(form, event.submitter).catch(() => fail(texts.unanswered));
    waiting.remove();
    sending.delete(form);
  }

  document.addEventListener("submit", submit, { capture: true });
  // A page that comes back from the browser's cache would show its old notices, and a form that is still busy.
  addEventListener("pageshow", ({ persisted }) => persisted && sending.size && location.reload());

  let state = entryState();
  new MutationObserver(() => {
    if (state !== entryState()) clearNotices();
    state = entryState();
  }).observe(document.getElementById("main"), { subtree: true, attributeFilter: ["class"] });

  [...notices.children].forEach(limitLife);
  const failure = JSON.parse(sessionStorage.getItem(unheard));
  sessionStorage.removeItem(unheard);
  if (failure?.state === state && !notices.children.length) limitLife(tell("bad", failure.text));
  if (notices.children.length) {
    history.scrollRestoration = "manual"; // The same address again would keep its place, below the notice.
    scrollTo(0, 0);
  }
})();
