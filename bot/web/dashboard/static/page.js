// Pages come whole from the server. This keeps them fresh, and sends commands.
const $ = (selector) => document.querySelector(selector);
const parse = (html) => new DOMParser().parseFromString(html, "text/html");

// Change only what differs, so that focus, scrolling and a click under way all survive a refresh.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.nodeType !== Node.ELEMENT_NODE) return old.replaceWith(fresh);
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  const [had, wanted] = [[...old.childNodes], [...fresh.childNodes]];
  wanted.forEach((child, n) => (had[n] ? morph(had[n], child) : old.append(child)));
  had.slice(wanted.length).forEach((child) => child.remove());
}

let timer, latest;
async function refresh() {
  clearTimeout(timer);
  if (!$("main").dataset.refresh || document.hidden) return;
  const began = (latest = performance.now());
  const response = await fetch(location.href).catch(() => null);
  const html = await response?.text().catch(() => "");
  if (began !== latest) return;
  if (response?.redirected || response?.status === 401) return location.reload();
  // A job that was removed gives its "not found" page.
  const fresh = response?.status < 500 && parse(html).querySelector("main");
  $("#offline").hidden = Boolean(fresh);
  if (fresh && !getSelection().toString()) morph($("main"), fresh);
  // A page that is slow to make is asked for less often.
  timer = setTimeout(refresh, Math.max($("main").dataset.refresh * 1000, (performance.now() - began) * 10));
}
document.addEventListener("visibilitychange", refresh);
timer = setTimeout(refresh, ($("main").dataset.refresh || 0) * 1000);

async function send(path, fields) {
  const body = new URLSearchParams(fields);
  body.set("csrf", document.body.dataset.csrf);
  const response = await fetch(path, { method: "POST", body }).catch(() => null);
  if (response?.status === 401) location.reload();
  const page = response?.headers.get("Content-Type")?.startsWith("text/html") && parse(await response.text());
  return (page && page.querySelector(".reply")) || $("#unreachable").content.firstElementChild.cloneNode(true);
}

document.addEventListener("click", async (event) => {
  if (event.target === $("dialog")) return $("dialog").close();
  const button = event.target.closest("button[data-command]");
  if (!button || (button.dataset.confirm && !confirm(button.dataset.confirm))) return;
  const { command } = button.dataset;
  button.disabled = true;
  $("#answer").replaceChildren(await send("do", { command }));
  button.disabled = false;
  if (!$("dialog").open) $("dialog").showModal();
  refresh();
});

const form = $("#add");
if (form) {
  let pause, asked;
  const explain = async () => {
    const question = (asked = new FormData(form));
    const reply = question.get("schedule").trim() ? [await send("explain", question)] : [];
    if (question === asked) $("#explained").replaceChildren(...reply);
  };
  const pickSkill = () => {
    for (const set of form.querySelectorAll("[data-skill]")) {
      set.hidden = set.disabled = set.dataset.skill !== form.elements.skill.value;
    }
  };
  form.addEventListener("input", ({ target }) => {
    if (target.name === "skill") pickSkill();
    if (target.name !== "schedule" && target.name !== "tz") return;
    clearTimeout(pause);
    pause = setTimeout(explain, 200);
  });
  form.addEventListener("click", ({ target }) => {
    if (!target.matches(".example")) return;
    form.elements.schedule.value = target.textContent;
    explain();
  });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const reply = await send("add", new FormData(form));
    if (reply.dataset.go) location.assign(reply.dataset.go);
    else $("#refused").replaceChildren(reply);
  });
  pickSkill();
}
