// The form that adds or edits a job.
import { Draft } from "./drafts.js";
import { isRefusal, show, whileBusy } from "./page.js";
import { $, send } from "./server.js";

const form = $("#job-form");
const draft = new Draft(form, location.pathname);

function fields() {
  const data = new FormData(form);
  const changed = draft.changed.filter((field) => !field.matches(":disabled"));
  data.set("changed", changed.map((field) => field.name).join("\n"));
  return data;
}

// Shows the chosen skill's parameters, and its defaults in the options that are left empty.
function followSkill() {
  let defaults = JSON.parse(form.dataset.defaults);
  for (const set of form.querySelectorAll("[data-skill]")) {
    const isChosen = set.dataset.skill === form.elements.skill.value;
    set.hidden = !isChosen;
    set.disabled = !isChosen;
    if (isChosen) defaults = { ...defaults, ...JSON.parse(set.dataset.defaults) };
  }
  for (const field of form.querySelectorAll("[data-option]")) {
    const text = defaults[field.dataset.option];
    if (field.matches("select")) field.options[0].text = form.dataset.defaultWord.replace("{}", text);
    else field.placeholder = text;
  }
}

let latest, pause;
async function explain() {
  const question = fields();
  latest = question;
  const reply = await send("explain", question);
  if (question !== latest) return;
  $("#explained").replaceChildren(reply);
}

form.addEventListener("input", () => {
  followSkill();
  $("#refused").replaceChildren();
  clearTimeout(pause);
  pause = setTimeout(explain, 250);
});

// A phone's keyboard offers Enter as the way to the next field, so only the button saves.
form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing || !event.target.matches("input, select")) return;
  event.preventDefault();
  const usable = [...form.querySelectorAll("input, select, textarea")].filter((each) => each.checkVisibility());
  usable[usable.indexOf(event.target) + 1]?.focus();
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const reply = await whileBusy($("#save"), send(form.getAttribute("action"), fields()));
  if (isRefusal(reply)) return $("#refused").replaceChildren(reply);
  draft.forget();
  const leave = () => location.assign(reply.dataset.go);
  if (!("mustBeRead" in reply.dataset)) return leave();
  $("dialog").addEventListener("close", leave);
  show(reply);
});

$("#discard").addEventListener("click", () => {
  draft.forget();
  location.reload();
});

$("#restored").hidden = !draft.restore();
for (const field of draft.changed) field.closest("details")?.setAttribute("open", "");
followSkill();
explain();
