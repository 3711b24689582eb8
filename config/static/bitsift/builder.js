// Keeps the builder's text in step with clicks, and its pickers tidy.
"use strict";

const text = document.getElementById("text");

// An answer to anything earlier is out of date as soon as a key is pressed, before the next request.
text.addEventListener("input", () => htmx.trigger("#builder", "htmx:abort"));

htmx.onLoad((element) => {
  if (element.id === "conditions" && "text" in element.dataset) text.value = element.dataset.text;
});

// Going into an attribute, or back out of it, starts a new search.
document.addEventListener("click", ({ target }) => {
  const search = target.closest("[data-restart]")?.closest(".menu").querySelector("input");
  if (search) {
    search.value = "";
    search.focus();
  }
});

// The option that was clicked is replaced, so the focus goes back to where the picker opened.
let opener;
document.addEventListener("submit", ({ submitter }) => {
  opener = submitter?.closest(".picker")?.querySelector("summary").id;
});
document.addEventListener("htmx:afterSettle", ({ target }) => {
  if (target.id === "conditions" && opener) document.getElementById(opener)?.focus();
  if (target.id === "conditions") opener = null;
});
