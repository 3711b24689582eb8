// Keeps the builder's text in step with clicks, and its pickers tidy.
"use strict";

const text = document.getElementById("text");
const form = document.getElementById("builder");
let pause; // The timer that waits for typing to stop.
let waiting; // The button whose click has no answer yet.

// An answer to anything earlier is out of date as soon as a key is pressed, before the next request.
text.addEventListener("input", () => {
  clearTimeout(pause);
  htmx.trigger(form, "htmx:abort");
});

// A choice in a sentence redraws it. Typing redraws only the counts, so the field is left alone.
form.addEventListener("change", ({ target }) => {
  if (target.matches("select")) (waiting ?? document.getElementById("chosen")).click();
});
form.addEventListener("input", ({ target }) => {
  if (!target.matches(".typed")) return;
  // A click that is still unanswered is sent again, or its answer would undo this key.
  if (waiting) return waiting.click();
  htmx.trigger(form, "htmx:abort");
  clearTimeout(pause);
  pause = setTimeout(() => htmx.trigger("#typing", "typed"), 250);
});
form.addEventListener("submit", () => clearTimeout(pause));
form.addEventListener("htmx:beforeSend", ({ target, detail }) => {
  if (target === form) waiting = detail.requestConfig.triggeringEvent.submitter;
});
form.addEventListener("htmx:afterRequest", ({ target }) => {
  if (target === form) waiting = null;
});

htmx.onLoad((element) => {
  const outline = element.id === "outline" ? element : element.querySelector("#outline");
  if (outline && "text" in outline.dataset) text.value = outline.dataset.text;
});

// Going into an attribute, or back out of it, starts a new search.
document.addEventListener("click", ({ target }) => {
  const search = target.closest("[data-restart]")?.closest(".menu").querySelector("input");
  if (search) {
    search.value = "";
    search.focus();
  }
});

// The button that was clicked is replaced, so the focus goes back to where its picker opened, or
// follows the line that it moved up.
let heir;
document.addEventListener("submit", ({ submitter }) => {
  const raised = submitter?.value.match(/^raise:(.*?)(\d+):$/);
  heir = raised ? `not-${raised[1]}${raised[2] - 1}` : submitter?.closest(".picker")?.querySelector("summary").id;
});
document.addEventListener("htmx:afterSettle", ({ target }) => {
  const adrift = document.activeElement === document.body;
  if (target.id === "conditions" && heir && adrift) document.getElementById(heir)?.focus();
  if (target.id === "conditions") heir = null;
});
