// The two ways to talk to cronbeat: keep the page fresh, and send a form.
import { morph } from "./morph.js";

export const $ = (selector) => document.querySelector(selector);

const PAGE_TIMEOUT = 15_000;
const COMMAND_TIMEOUT = 120_000;

// A new login replaces the session of all tabs, so they share its CSRF token.
if (document.body.dataset.csrf) localStorage.setItem("cronbeat csrf", document.body.dataset.csrf);
export const csrf = () => document.body.dataset.csrf && localStorage.getItem("cronbeat csrf");

// Returns the document at an address, or null if none came in time. A lost session leads to the login page.
async function load(address, timeout, options = {}) {
  try {
    const headers = { Accept: "text/html" };
    const response = await fetch(address, { ...options, headers, signal: AbortSignal.timeout(timeout) });
    if (response.redirected || response.status === 401) location.reload();
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    return { page, status: response.status };
  } catch {
    return null;
  }
}

let timer, latest;
export async function refresh() {
  clearTimeout(timer);
  const main = $("main");
  if (!main.dataset.refresh || document.hidden) return;
  const began = performance.now();
  latest = began;
  const loaded = await load(location.href, PAGE_TIMEOUT);
  if (began !== latest) return;
  const fresh = loaded?.status < 500 ? loaded.page.querySelector("main") : null;
  $("#offline").hidden = Boolean(fresh);
  if (fresh) {
    $("#selected").hidden = morph(main, fresh);
    document.title = loaded.page.title;
    document.dispatchEvent(new Event("refreshed"));
  }
  // A page that is slow to make is asked for less often.
  const slowness = fresh ? (performance.now() - began) * 10 : 0;
  timer = setTimeout(refresh, Math.max(main.dataset.refresh * 1000, Math.min(slowness, PAGE_TIMEOUT)));
}
document.addEventListener("visibilitychange", refresh);
timer = setTimeout(refresh, $("main").dataset.refresh * 1000);

function replyIn(loaded) {
  return loaded?.page.querySelector(".reply") ?? $("#unreachable").content.firstElementChild.cloneNode(true);
}

// These two return the element that holds cronbeat's reply, or one that says that none came.
export async function ask(address) {
  return replyIn(await load(address, PAGE_TIMEOUT));
}

export async function send(address, fields) {
  const body = new URLSearchParams(fields);
  body.set("csrf", csrf());
  return replyIn(await load(address, COMMAND_TIMEOUT, { method: "POST", body }));
}
