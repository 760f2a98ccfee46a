// What every page does: buttons, small forms and the sentence box send commands, and a dialog shows the reply.
import { Draft, forgetAllDrafts } from "./drafts.js";
import { $, ask, csrf, refresh, send } from "./server.js";

const dialog = $("dialog");

export function show(reply) {
  $("#answer").replaceChildren(reply);
  if (!dialog.open) dialog.showModal();
  (reply.querySelector("input:not([type=hidden]), select") ?? dialog.querySelector("[autofocus]")).focus();
}

// Disables a button while its request is on its way, so that a second press sends nothing.
export async function whileBusy(button, request) {
  button.disabled = true;
  const reply = await request;
  button.disabled = false;
  return reply;
}

export const isRefusal = (reply) => "refused" in reply.dataset;

document.addEventListener("click", async ({ target }) => {
  if (target === dialog) return dialog.close();
  const button = target.closest("button");
  if (!button) return;
  const { command, confirm: question, opens, fills } = button.dataset;
  if (fills) {
    const field = button.form.elements[fills];
    field.value = button.textContent;
    field.dispatchEvent(new Event("input", { bubbles: true }));
  } else if (opens) {
    show(await whileBusy(button, ask(opens)));
  } else if (command && (!question || confirm(question))) {
    show(await whileBusy(button, send("do", { command })));
    refresh();
  }
});

const box = $("#say");
const sentence = box && new Draft(box, "sentence");
sentence?.restore();

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.id === "log-out") {
    form.elements.csrf.value = csrf();
    return forgetAllDrafts();
  }
  const { command } = form.dataset;
  if (!command && !form.matches(".say")) return;
  event.preventDefault();
  const fields = new FormData(form);
  if (command) fields.set("command", command);
  const reply = await whileBusy(form.querySelector("button:not([type])"), send(command ? "do" : "say", fields));
  const place = form.querySelector(".refusal");
  if (isRefusal(reply) && place) return place.replaceChildren(reply);
  if (!isRefusal(reply)) form.reset();
  if (form === box) sentence.save();
  show(reply);
  refresh();
});

// A renamed job's page moves to its new address.
function followAddress() {
  const { address } = $("main").dataset;
  if (address) history.replaceState(null, "", address + location.search + location.hash);
}
document.addEventListener("refreshed", followAddress);
followAddress();
