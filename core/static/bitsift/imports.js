// The import pages.
"use strict";

// A new preview replaces the buttons, and a press that spans that moment is lost. So a press neither
// leaves the field that is being typed in, which would ask for one, nor waits for one that is due.
document.addEventListener("mousedown", (event) => {
  const button = event.target.closest(".preview button");
  if (!button || event.button) return;
  event.preventDefault();
  const form = button.closest("form");
  if (!form.matches(".htmx-request")) return;
  htmx.trigger(form, "htmx:abort");
  const released = ({ target }) => target === button || htmx.trigger(form, "change");
  document.addEventListener("mouseup", released, { once: true });
});

// The upload form: refuse a file that is too large before sending it, and show that one is on its way.
for (const form of document.querySelectorAll("form[data-upload]")) {
  const input = form.elements.file;
  const sending = (on) => {
    form.querySelector("progress").hidden = !on;
    form.querySelector("button").disabled = on;
  };
  input.addEventListener("change", () => {
    const tooLarge = input.files[0]?.size > Number(input.dataset.limit);
    input.setCustomValidity(tooLarge ? input.dataset.tooLarge : "");
    input.reportValidity();
  });
  form.addEventListener("submit", () => sending(true));
  addEventListener("pageshow", () => sending(false));
}
