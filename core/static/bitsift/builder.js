// Keeps the builder's conditions, text and result in step, however slow or lost the answers are.
//
// Everything done since the last answer was drawn stays in `undrawn`, and each request carries all
// of it. A further edit cancels the request, so the only answer ever drawn is to the latest state.
"use strict";

const TYPING_MS = 250;
const MANY_LINES = 200;
const COMPLETED_FROM = 2000; // Characters before the caret.
const FIELDS = "select, .typed, .words > input[type=hidden]";
const CARRIERS = "#result :is(button, .button), #views a[href], .language button"; // Of the query.

const builder = document.querySelector(".builder");
const form = document.getElementById("builder");
const text = document.getElementById("text");
const conditions = () => document.getElementById("conditions");
const nothing = () => ({ clicks: [], fields: new Set(), text: false });

let undrawn = { ...nothing(), text: conditions().inert };
let pause; // The timer that waits for typing to stop.
let request; // The one whose answer is awaited.
let restoreFocus; // Set once that answer is being drawn.
let pressing = false;
let wanted; // The button or link that was clicked while the result was out of date.
let address = location.search;

// The state is "current", "waiting", "held" (see `occupied`) or "lost".
const is = (state) => builder.dataset.state === state;
function become(state) {
  builder.dataset.state = state;
  document.getElementById("lost").hidden = state !== "lost";
}

function cancel() {
  request = null;
  clearTimeout(pause);
  htmx.trigger(form, "htmx:abort"); // Also a dialog or a page of IDs for the earlier query.
  become("waiting");
}

function send() {
  cancel();
  htmx.trigger(form, "edited");
}

function edited(delay) {
  wanted = null;
  if (!delay) return send();
  cancel();
  pause = setTimeout(send, delay);
}

// Pasting over the whole text starts again.
text.addEventListener("beforeinput", () => {
  if (text.value && text.selectionEnd - text.selectionStart === text.value.length) undrawn = nothing();
});
form.addEventListener("input", ({ target }) => {
  if (target === text) undrawn.text = true;
  else if (target.matches(FIELDS)) {
    const bar = `replace:${target.closest(".line").dataset.path}:`;
    undrawn.clicks = undrawn.clicks.filter((click) => !click.startsWith(bar));
    undrawn.fields.add(target);
  } else return;
  edited(target.matches("select") ? 0 : TYPING_MS);
});

// A list pasted after "is" would run together into one value, so the line becomes "is one of".
form.addEventListener("paste", (event) => {
  const pasted = event.clipboardData.getData("text").trim();
  const words = event.target.closest(".words:has(.wide)");
  const test = words?.querySelector("select");
  if (test?.value !== "=" || !/[\r\n]|@.*@/.test(pasted)) return;
  event.preventDefault();
  for (const [field, value] of [[words.querySelector("[type=hidden]"), pasted], [test, "in"]]) {
    field.value = value;
    field.dispatchEvent(new Event("input", { bubbles: true }));
  }
});

// The second half of a double click would hit whatever has moved under the pointer.
form.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button[name=edit]")) event.preventDefault();
});
form.addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && event.target.matches("button")) event.preventDefault();
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  const button = event.submitter;
  undrawn.clicks.push(button.value);
  anticipate(button);
  edited();
});

// Show a click at once, or it would be made again.
function anticipate(button) {
  const picker = button.closest(".picker");
  if (picker) {
    picker.open = false;
    picker.querySelector("summary").focus();
  } else if (button.matches(".not")) {
    button.ariaPressed = button.ariaPressed !== "true";
  } else if (button.matches(".modes *")) {
    for (const mode of button.parentElement.children) mode.ariaPressed = mode === button;
  } else if (button.value.startsWith("remove")) {
    button.closest(".chip, .clause, .condition, .group").classList.add("leaving");
  }
}

form.addEventListener("htmx:configRequest", ({ target, detail: { parameters } }) => {
  if (target !== form) return;
  const { clicks, fields } = undrawn;
  // After the text has changed, it says what the untouched fields should be.
  const sent = undrawn.text ? [...fields] : [...form.querySelectorAll(FIELDS)];
  parameters.fields = JSON.stringify(Object.fromEntries(sent.map((field) => [field.name, field.value])));
  parameters.outline = form.elements.outline.value;
  if (undrawn.text) parameters.retyped = "yes";
  // Typing in a field redraws only the counts, so the field is left alone.
  const typing = !undrawn.text && [...fields].every((field) => field.matches(".typed"));
  if (clicks.length || fields.size) parameters.edit = clicks.length ? clicks : typing ? "typed::" : "chosen::";
});

form.addEventListener("htmx:beforeSend", ({ target, detail: { xhr } }) => {
  if (target !== form) return;
  request = xhr;
  restoreFocus = null;
  xhr.addEventListener("loadend", () => {
    if (request !== xhr || is("held")) return;
    if (restoreFocus) drawn();
    else become("lost");
    wanted = null;
  });
});
document.getElementById("retry").addEventListener("click", send);
addEventListener("online", () => is("lost") && send());

// Redrawing would swallow a click that has begun, or a search in a picker. Ask again after those.
const occupied = () => pressing || form.querySelector(".picker[open]");
const resume = () => setTimeout(() => is("held") && !occupied() && send());
addEventListener("pointerdown", ({ target, button }) => {
  pressing = button === 0 && Boolean(target.closest("button, a, summary"));
});
for (const end of ["pointerup", "pointercancel"]) {
  addEventListener(end, () => {
    pressing = false;
    resume();
  });
}
form.addEventListener("toggle", resume, true);

form.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.xhr !== request || !detail.shouldSwap) return;
  if (occupied()) {
    detail.shouldSwap = false;
    become("held");
  } else restoreFocus = rememberFocus();
});

// The lines' counts and faults come as one piece, since htmx would search the page for each.
document.getElementById("line-updates").addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
  detail.shouldSwap = false;
  for (const fresh of detail.fragment.children) {
    const old = document.getElementById(fresh.id);
    if (old && !old.isEqualNode(fresh)) old.replaceChildren(...fresh.childNodes);
  }
});

// htmx's own swap takes half a minute for 1,000 conditions: it searches the old ones for each new id.
form.addEventListener("htmx:oobBeforeSwap", ({ target, detail }) => {
  if (!target.closest("#conditions")) return;
  detail.shouldSwap = false;
  const fresh = detail.fragment.firstChild;
  for (const spread of fresh.querySelectorAll(".spread")) {
    const loaded = document.getElementById(spread.id);
    if (loaded?.childElementCount) spread.replaceWith(loaded);
  }
  if (fresh.querySelectorAll(".line").length < MANY_LINES) target.replaceWith(fresh);
  else withFormAside(() => target.replaceWith(fresh));
  htmx.process(fresh);
});

// For each button that enters a form on the page, Chromium goes through all the form's controls.
function withFormAside(change) {
  const focused = document.activeElement;
  const { scrollTop } = text;
  const place = new Comment();
  form.replaceWith(place);
  change();
  place.replaceWith(form);
  if (focused.isConnected) focused.focus({ preventScroll: true });
  text.scrollTop = scrollTop;
}

function drawn() {
  const answer = document.getElementById("answer").dataset;
  if ("text" in answer && text.value !== answer.text) text.value = answer.text;
  conditions().inert = "unread" in answer; // Its clicks stay undrawn until the text can be read.
  const step = undrawn.clicks.length || [...undrawn.fields].some((field) => field.matches("select"));
  const moved = answer.url !== location.pathname + location.search;
  history[step && moved && !conditions().inert ? "pushState" : "replaceState"](null, "", answer.url);
  address = location.search;
  if (!conditions().inert) undrawn = nothing();
  document.querySelector("#budget .amount")?.parentElement.classList.add("outdated"); // It asks by itself.
  become("current");
  restoreFocus();
  if (wanted) [...document.querySelectorAll(CARRIERS)].find((each) => each.textContent === wanted.textContent)?.click();
}

// The focus follows its line, which may have moved, so that further typing goes to the same field.
function rememberFocus() {
  const old = document.activeElement;
  const line = old.closest("#conditions .line");
  const kind = old.matches(FIELDS) ? FIELDS : old.value?.startsWith("raise:") ? ".not" : null;
  if (!line || !kind) return () => {};
  const index = Math.max([...line.querySelectorAll(kind)].indexOf(old), 0);
  const { selectionStart, selectionEnd } = old;
  return () => {
    const heir = form.querySelector(`.line[data-drawn-at="${line.dataset.path}"]`)?.querySelectorAll(kind)[index];
    if (old.isConnected) return;
    if (!heir) return document.activeElement.matches(FIELDS) && document.activeElement.blur();
    heir.focus();
    if (heir.type.startsWith("text") && heir.type === old.type) heir.setSelectionRange(selectionStart, selectionEnd);
    else if (heir.type === "number") {
      heir.value = ""; // Such a field has no selection to set, but a new value puts the caret last.
      heir.value = heir.defaultValue;
    }
  };
}

// Whatever carries the query waits for the answer to what is on screen.
for (const click of ["click", "auxclick"]) {
  addEventListener(click, (event) => {
    const carrier = event.target.closest(CARRIERS);
    if (!carrier || is("current")) return;
    event.preventDefault();
    event.stopPropagation();
    for (const picker of form.querySelectorAll(".picker[open]")) picker.open = false;
    wanted = click === "click" ? carrier : null;
    if (!request || !is("waiting")) send();
  }, true);
}

// Back and Forward load the page afresh. A link within the page also fires this.
addEventListener("htmx:pushedIntoHistory", () => (address = location.search));
addEventListener("popstate", () => {
  if (location.search === address) return;
  address = location.search;
  cancel();
  location.reload();
});
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

// Under the text stand the events, properties or values that could go at the caret.
const completions = document.getElementById("completions");
const beforeCaret = () => text.value.slice(0, text.selectionStart);
let completed; // The text that they are for.
completions.addEventListener("htmx:configRequest", (event) => {
  completed = beforeCaret();
  event.detail.parameters.before = completed.slice(-COMPLETED_FROM).toWellFormed();
  if (/[(（]/.test(completed)) return;
  event.preventDefault();
  completions.replaceChildren();
});
completions.addEventListener("click", ({ target }) => {
  if (!target.matches("button")) return;
  const fits = completed === beforeCaret();
  if (fits) text.setRangeText(target.value, completed.length - target.dataset.typed.length, completed.length, "end");
  text.focus();
  completions.replaceChildren();
  if (fits) text.dispatchEvent(new Event("input", { bubbles: true }));
});

// Going into an attribute, or back out of it, starts a new search.
document.addEventListener("click", ({ target }) => {
  const search = target.closest("[data-restart]")?.closest(".menu").querySelector("input");
  if (search) {
    search.value = "";
    search.focus();
  }
});
