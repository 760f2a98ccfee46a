// Keeps what was typed into a form, so that a reload, Back or a new login loses none of it.
const PREFIX = "cronbeat draft ";
const LIFE = 86_400_000;

const valueOf = (field) => (field.type === "checkbox" ? field.checked : field.value);

// The value in the page's markup. On a slow link, people type before this script has arrived.
function initialValueOf(field) {
  if (field.type === "checkbox") return field.defaultChecked;
  if (field.options) return (field.querySelector("[selected]") ?? field.options[0]).value;
  return field.defaultValue;
}

export class Draft {
  constructor(form, name) {
    this.key = PREFIX + name;
    this.fields = [...form.elements].filter((field) => field.name && field.type !== "hidden");
    form.addEventListener("input", () => this.save());
  }

  // The fields that differ from how the page gave them. Only these are kept, so the rest stay current.
  get changed() {
    return this.fields.filter((field) => valueOf(field) !== initialValueOf(field));
  }

  save() {
    const values = Object.fromEntries(this.changed.map((field) => [idOf(field), valueOf(field)]));
    if (this.changed.length) localStorage.setItem(this.key, JSON.stringify({ at: Date.now(), values }));
    else this.forget();
  }

  // Returns whether there was anything to put back.
  restore() {
    const saved = JSON.parse(localStorage.getItem(this.key));
    if (!saved || Date.now() - saved.at > LIFE) return false;
    for (const field of this.fields.filter((each) => idOf(each) in saved.values)) {
      field[field.type === "checkbox" ? "checked" : "value"] = saved.values[idOf(field)];
    }
    return this.changed.length > 0;
  }

  forget() {
    localStorage.removeItem(this.key);
  }
}

// Several skills may have a parameter of one name.
function idOf(field) {
  return `${field.closest("[data-skill]")?.dataset.skill ?? ""} ${field.name}`;
}

export function forgetAllDrafts() {
  for (const key of Object.keys(localStorage)) {
    if (key.startsWith(PREFIX)) localStorage.removeItem(key);
  }
}
